//! Windows on the Wayland compositor Weston, checked by its screenshots.

use std::fs;

use cave_test_support::assertions::assert_contains_all;
use image::{RgbImage, imageops};

use super::desktop::{DEFAULT_HEAD, TestDesktop, WallView, create_site, render_reference};
use crate::display::ScreenArea;
use crate::support::{Process, TestSite, compute_max_difference, wait_until_true};

/// The prefix of a command that connects to Weston.
const CLIENT: &str = "env WAYLAND_DISPLAY=weston";
/// One output, named `headless`.
const HEADLESS_BACKEND: &str = "--backend=headless-backend.so --width=160 --height=120";
/// The outputs `X1` and `X2` of [`WESTON_CONFIG`]. The headless backend cannot have two.
const X11_BACKEND: &str = "--backend=x11-backend.so --output-count=2 --no-input";
const WESTON_CONFIG: &str = "[core]\nidle-time=0\n\
    [shell]\npanel-position=none\nstartup-animation=none\n\
    [output]\nname=X1\nmode=320x240\n[output]\nname=X2\nmode=400x300\n";

fn start_weston(site: &TestSite, backend_options: &str) -> Process {
    let config_file = site.write("weston.ini", WESTON_CONFIG);
    // Only with --debug may a client take screenshots.
    let command_line = format!(
        "weston {backend_options} --use-pixman --debug --socket=weston --config={}",
        config_file.display()
    );
    let weston = site.spawn("weston", &command_line);
    wait_until_true("Weston's socket", || site.path("weston").exists());
    weston
}

fn start_node(site: &TestSite, name: &str) -> Process {
    site.spawn(name, &format!("{CLIENT} cave run {name}"))
}

/// Returns the framebuffers of all outputs, side by side.
fn capture_screenshot(site: &TestSite) -> RgbImage {
    site.run(&format!("{CLIENT} weston-screenshooter"));
    for entry in fs::read_dir(site.path("")).unwrap() {
        let entry = entry.unwrap();
        if entry.file_name().to_string_lossy().starts_with("wayland-screenshot") {
            let screenshot = image::open(entry.path()).unwrap().into_rgb8();
            fs::remove_file(entry.path()).unwrap();
            return screenshot;
        }
    }
    panic!("weston-screenshooter wrote no file");
}

fn render_wall(site: &TestSite, name: &str, width: u32, height: u32) -> RgbImage {
    let wall = WallView::new(name, ScreenArea { left: 0, width, height });
    render_reference(site, wall, &format!("--head {DEFAULT_HEAD}"))
}

/// Waits until the screenshot has `expected` at `left` pixels from its top left corner.
#[track_caller]
fn wait_for_image(site: &TestSite, left: u32, expected: &RgbImage) {
    wait_until_true("the wall's image", || {
        let screenshot = capture_screenshot(site);
        let actual = imageops::crop_imm(&screenshot, left, 0, expected.width(), expected.height());
        compute_max_difference(&actual.to_image(), expected) == 0
    });
}

#[test]
fn walls_fill_their_named_outputs() {
    let desktop = TestDesktop::with_xvfb(
        "-screen 0 800x600x24",
        "[walls.front]\n@0\nmonitor = 'X2'\n[walls.left]\nnode = 'front'\nmonitor = 'X1'",
    );
    let site = &desktop.site;
    let _weston = start_weston(site, X11_BACKEND);
    let _node = start_node(site, "front");
    wait_for_image(site, 0, &render_wall(site, "left", 320, 240));
    wait_for_image(site, 320, &render_wall(site, "front", 400, 300));
}

#[test]
fn wall_has_every_pixel_of_a_scaled_output() {
    let (site, _) = create_site("[walls.front]\n@0\nviewport = [0, 0, 320, 240]");
    // Weston multiplies the mode by the scale factor.
    let _weston = start_weston(&site, &format!("{HEADLESS_BACKEND} --scale=2"));
    let _node = start_node(&site, "front");
    wait_for_image(&site, 0, &render_wall(&site, "front", 320, 240));
}

#[test]
fn viewport_is_measured_on_the_rotated_output() {
    let (site, _) =
        create_site("[walls.front]\n@0\nmonitor = 'headless'\nviewport = [0, 0, 120, 160]");
    let _weston = start_weston(&site, &format!("{HEADLESS_BACKEND} --transform=rotate-90"));
    let node = start_node(&site, "front");
    wait_for_image(&site, 0, &imageops::rotate270(&render_wall(&site, "front", 120, 160)));
    drop(node);
    let findings = site.run(&format!("{CLIENT} cave doctor"));
    assert_contains_all(&findings, &["Wayland has headless (160x120)", "Wayland compositor"]);

    site.replace_in_config("120, 160]", "160, 120]");
    site.assert_fails(&format!("{CLIENT} cave run front"), 2, &["has [120, 160] pixels"]);
}

#[test]
fn node_reports_that_the_compositor_has_exited() {
    let (site, _) = create_site("[walls.front]\n@0");
    let weston = start_weston(&site, HEADLESS_BACKEND);
    let mut node = start_node(&site, "front");
    node.wait_for_stderr("drawing on");
    weston.send_signal("TERM");
    assert_eq!(node.wait_for_exit().code(), Some(1));
    assert_contains_all(&node.read_stderr(), &["connection to the display was lost", "compositor"]);
}

#[test]
fn layouts_that_need_window_positions_are_rejected() {
    let (site, _) = create_site("[walls.front]\n@0\nviewport = [160, 0, 160, 120]");
    let _weston = start_weston(&site, HEADLESS_BACKEND);
    site.assert_fails(&format!("{CLIENT} cave run front"), 2, &["Wayland", "span monitors"]);

    let output = site.run_for_output(&format!("{CLIENT} cave demo"));
    assert!(!output.status.success());
    assert_contains_all(&String::from_utf8_lossy(&output.stderr), &["Wayland", "cannot be tiled"]);
}

#[test]
fn demo_tiles_its_windows_on_the_x_server_of_a_wayland_session() {
    let desktop = TestDesktop::with_xvfb("-screen 0 320x240x24", "");
    let _weston = start_weston(&desktop.site, HEADLESS_BACKEND);
    let _demo = desktop.site.spawn("demo", &format!("{CLIENT} cave demo"));
    desktop.wait_for_window("front");
}
