//! `cave check` and `cave up` for walls that would cover each other.

use cave_test_support::assertions::assert_contains_all;
use serde_json::json;

use super::desktop::{TestDesktop, create_site};
use crate::up_down::RoomGuard;

const TWO_WALLS: &str =
    "[walls.front]\nresolution = [64, 64]\n@0\n[walls.left]\nresolution = [64, 64]\n@1\n";
const CONFLICT: &str = "`walls.front`, `walls.left` cover each other";

#[test]
fn check_and_up_name_the_conflict_and_the_monitors() {
    let desktop = TestDesktop::new(&format!("{TWO_WALLS}monitor = 'dummy0'"));
    let site = &desktop.site;
    let _guard = RoomGuard(site);
    let expected = [CONFLICT, "on the monitor DUMMY0", "DUMMY1 (400x300)"];
    assert_contains_all(&site.run("cave check"), &expected);
    site.assert_fails("cave up", 2, &expected);
    site.run("cave up --window");

    site.replace_in_config("dummy0", "DUMMY1");
    assert_eq!(site.run_json("cave check")["monitor_conflicts"], json!([]));
}

#[test]
fn check_names_the_conflict_without_a_display() {
    let (site, _) = create_site(TWO_WALLS);
    assert_contains_all(&site.run("cave check"), &[CONFLICT, "the primary monitor"]);
}
