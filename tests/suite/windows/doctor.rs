//! What `cave doctor` finds on X servers.

use cave_test_support::assertions::assert_contains_all;
use x11rb::protocol::xproto::ConnectionExt as _;

use super::desktop::TestDesktop;
use super::x_screens::{ONE_NODE_PER_SCREEN, TWO_SCREENS};
use crate::doctor::run_doctor;

#[test]
fn doctor_lists_every_screen_with_its_depth() {
    let desktop =
        TestDesktop::with_xvfb("-screen 0 160x120x24 -screen 1 200x100x30", "[walls.front]\n@0");
    let findings = run_doctor(&desktop.site, "cave.toml");
    let expected = [".0 (depth 24) has screen (160x120)", ".1 (depth 30) has screen (200x100)"];
    assert_contains_all(&findings, &expected);
}

#[test]
fn doctor_checks_each_node_on_its_own_screen() {
    let mut desktop = TestDesktop::with_xvfb(TWO_SCREENS, ONE_NODE_PER_SCREEN);
    desktop.site.display = None;
    let findings = run_doctor(&desktop.site, "cave.toml");
    assert_eq!(findings.matches("ok monitors").count(), 2, "{findings}");
    assert!(!findings.contains("problem") && !findings.contains("warning vsync"), "{findings}");

    desktop.site.replace_in_config(".1'", ".0'");
    let expected = ["overlap on screen", "`display` to a separate X screen", "the same `node`"];
    assert_contains_all(&run_doctor(&desktop.site, "cave.toml"), &expected);
}

#[test]
fn doctor_reports_a_missing_screen() {
    let desktop = TestDesktop::with_xvfb(TWO_SCREENS, "[walls.front]\n@0\ndisplay = '@X.2'");
    let findings = run_doctor(&desktop.site, "cave.toml");
    assert_contains_all(&findings, &["problem monitors the X server", "has no screen 2"]);
}

#[test]
fn doctor_warns_of_a_window_that_is_not_flipped() {
    let desktop = TestDesktop::new("[walls.front]\n@0\nmonitor = 'DUMMY1'");
    let findings = run_doctor(&desktop.site, "cave.toml");
    let expected = ["DUMMY1 (400x300) at 30.00 Hz", "not flipped, and can tear: `walls.front`"];
    assert_contains_all(&findings, &expected);
}

#[test]
fn doctor_warns_of_a_compositor() {
    let desktop = TestDesktop::with_xvfb(TWO_SCREENS, ONE_NODE_PER_SCREEN);
    let display = &desktop.display;
    let selection = display.intern_atom("_NET_WM_CM_S1");
    let owner = display.root_window();
    let request = display.connection.set_selection_owner(owner, selection, x11rb::CURRENT_TIME);
    request.unwrap().check().unwrap();

    let findings = run_doctor(&desktop.site, "cave.toml");
    let server_name = desktop.site.display.as_deref().unwrap();
    assert_contains_all(
        &findings,
        &[&format!("warning vsync a compositor runs on {server_name}.1")],
    );
    assert_eq!(findings.matches("a compositor runs").count(), 1, "{findings}");
}
