//! Windows open on the right monitors, and show exactly what `cave render` produces.

use std::fs;

use cave_test_support::configs::WALL_NAMES;
use image::{Rgb, imageops};
use serde_json::json;
use x11rb::protocol::xproto::{AtomEnum, ConnectionExt as _};

use super::desktop::{DEFAULT_HEAD, MONITORS, TestDesktop, WallView};
use crate::display::ScreenArea;
use crate::support::{Process, TestSite, compute_max_difference, wait_until_true};

const THREE_NODES: &str = "[walls.left]\n@0\nmonitor = 'DUMMY1'\n\
    [walls.front]\n@1\nmonitor = 'dummy0'\n\
    [walls.floor]\n@2\nmonitor = 'DUMMY2'\nstereo = 'side-by-side'";

fn check_nodes_fill_their_monitors(desktop: &TestDesktop) {
    let [left_node, _front_node, _floor_node] =
        ["left", "front", "floor"].map(|name| desktop.start_node(name, ""));
    let left_wall = WallView::new("left", MONITORS[1]);
    let floor = WallView { name: "floor", area: MONITORS[2], keys: "stereo = 'side-by-side'" };
    for wall in [WallView::new("front", MONITORS[0]), left_wall, floor] {
        desktop.wait_for_tracked_wall(wall, "0.6,1.2,-0.4");
    }

    // Losing the input focus must neither hide a window nor make its node skip a frame.
    let front_window = desktop.wait_for_window("front");
    desktop.site.run(&format!("xdotool windowfocus --sync {front_window}"));
    let first_index = left_node.count_frames();
    left_node.wait_for_locked_frames(10);
    for [previous, next] in left_node.read_frame_log_from(first_index).array_windows() {
        assert_eq!(next.frame, previous.frame + 1);
    }
    desktop.wait_for_tracked_wall(left_wall, DEFAULT_HEAD);
}

#[test]
fn nodes_fill_their_monitors_without_a_window_manager() {
    check_nodes_fill_their_monitors(&TestDesktop::new(THREE_NODES));
}

#[test]
fn nodes_fill_their_monitors_with_a_window_manager() {
    let desktop = TestDesktop::new(THREE_NODES);
    let _window_manager = desktop.start_window_manager();
    check_nodes_fill_their_monitors(&desktop);
}

/// Installs two copies of Mesa's software driver, which the Vulkan loader lists as two GPUs.
/// Returns the value for `VK_DRIVER_FILES`.
fn install_two_drivers(site: &TestSite) -> String {
    let driver = format!("/usr/lib/{}-linux-gnu/libvulkan_lvp.so", std::env::consts::ARCH);
    let manifest_paths = ["a", "b"].map(|name| {
        let library_path = site.write(&format!("{name}.so"), fs::read(&driver).unwrap());
        let manifest = json!({
            "file_format_version": "1.0.0",
            "ICD": { "library_path": library_path, "api_version": "1.1.0" },
        });
        site.write(&format!("{name}.json"), manifest.to_string()).display().to_string()
    });
    manifest_paths.join(":")
}

/// Suspends `node`, and returns whether all `walls` show the sync pattern of its last logged frame.
/// That can fail by chance, if the node is suspended between two windows or before it logs.
fn is_last_frame_on_all_walls(desktop: &TestDesktop, node: &Process, walls: [WallView; 3]) -> bool {
    node.send_signal("STOP");
    let screenshots = walls.map(|wall| desktop.display.capture_screenshot(wall.area));
    let last_frame = node.last_frame().unwrap();
    node.send_signal("CONT");

    let time = last_frame.frame as f64 / 60.0;
    let options = format!("--head {DEFAULT_HEAD} --pattern sync --time {time}");
    for (wall, screenshot) in walls.into_iter().zip(screenshots) {
        if compute_max_difference(&desktop.render_reference(wall, &options), &screenshot) != 0 {
            return false;
        }
    }
    true
}

#[test]
fn one_node_shows_the_same_frame_on_three_monitors_from_two_gpus() {
    let walls = [
        WallView { name: "front", area: MONITORS[0], keys: "stereo = 'side-by-side'" },
        WallView { name: "left", area: MONITORS[1], keys: "stereo = 'side-by-side'\nmirror = 'x'" },
        WallView { name: "floor", area: MONITORS[2], keys: "stereo = 'rows'\nrotate = 90" },
    ];
    let mut tables = "[nodes.pc]\n@0\n".to_owned();
    for (index, WallView { name, keys, .. }) in walls.into_iter().enumerate() {
        let gpu = index % 2;
        tables += &format!(
            "[walls.{name}]\nnode = 'pc'\nmonitor = 'DUMMY{index}'\ngpu = {gpu}\n{keys}\n"
        );
    }
    let desktop = TestDesktop::new(&tables);
    let driver_files = install_two_drivers(&desktop.site);
    let command_line =
        format!("env VK_DRIVER_FILES={driver_files} NODEVICE_SELECT=1 cave run pc --frame-log -");
    let node = desktop.site.spawn("pc", &command_line);
    node.wait_for_stderr(") and llvmpipe");

    for wall in walls {
        let image = desktop.wait_for_wall(wall);
        let half_width = image.width() / 2;
        let crop_half = |x| imageops::crop_imm(&image, x, 0, half_width, image.height()).to_image();
        let difference = compute_max_difference(&crop_half(0), &crop_half(half_width));
        assert!(difference > 20, "the halves of {} differ by only {difference}", wall.name);
    }

    desktop.site.run("cave pattern sync");
    node.wait_for_locked_frames(3);
    wait_until_true("one frame on all monitors", || {
        is_last_frame_on_all_walls(&desktop, &node, walls)
    });
}

#[test]
fn viewports_span_a_desktop_of_several_monitors() {
    let desktop = TestDesktop::new(
        "[walls.front]\n@0\nviewport = [0, 0, 320, 240]\n\
         [walls.left]\nnode = 'front'\nviewport = [320, 0, 400, 300]",
    );
    desktop.site.run("xrandr --output DUMMY0 --primary");
    let _window_manager = desktop.start_window_manager();
    let _node = desktop.start_node("front", "");
    desktop.wait_for_wall(WallView::new("front", MONITORS[0]));
    desktop.wait_for_wall(WallView::new("left", MONITORS[1]));
}

#[test]
fn two_walls_share_a_monitor_through_viewports() {
    let desktop = TestDesktop::new(
        "[nodes.pc]\n@0\n\
         [walls.left]\nnode = 'pc'\nmonitor = 'DUMMY2'\nviewport = [0, 0, 640, 720]\n\
         [walls.front]\nnode = 'pc'\nmonitor = 'DUMMY2'\nviewport = [640, 0, 640, 720]\n\
         [walls.floor]\nnode = 'pc'\nmonitor = 'DUMMY0'",
    );
    let _node = desktop.start_node("pc", "");
    for (wall_name, offset) in [("left", 0), ("front", 640)] {
        let expected = desktop.site.render(wall_name);
        let area = ScreenArea { left: MONITORS[2].left + offset, width: 640, height: 720 };
        wait_until_true(wall_name, || desktop.is_showing(area, &expected));
    }
    desktop.wait_for_wall(WallView::new("floor", MONITORS[0]));
}

#[test]
fn interleaved_stereo_stays_aligned_to_the_monitor_when_the_window_moves() {
    let desktop =
        TestDesktop::new("[walls.front]\n@0\nresolution = [200, 120]\nstereo = 'columns'");
    let _node = desktop.start_node("front", "--window");
    let window = desktop.wait_for_window("front");
    for left in [0, 7, 330] {
        desktop.site.run(&format!("xdotool windowmove {window} {left} 0"));
        let keys = format!("stereo = 'columns'\nswap_eyes = {}", left % 2 == 1);
        let area = ScreenArea { left, width: 200, height: 120 };
        desktop.wait_for_wall(WallView { name: "front", area, keys: &keys });
    }
}

#[test]
fn image_follows_the_window_size() {
    let desktop = TestDesktop::new("[walls.front]\n@0\nmonitor = 'elsewhere'");
    let _node = desktop.start_node("front", "--window");
    let window = desktop.wait_for_window("front");
    for (width, height) in [(200, 120), (1, 1), (301, 233)] {
        desktop
            .site
            .run(&format!("xdotool windowmove {window} 0 0 windowsize {window} {width} {height}"));
        desktop.wait_for_wall(WallView::new("front", ScreenArea { left: 0, width, height }));
    }
}

#[test]
fn only_fullscreen_windows_bypass_the_compositor() {
    let desktop = TestDesktop::new(THREE_NODES);
    let property = desktop.display.intern_atom("_NET_WM_BYPASS_COMPOSITOR");
    for (name, options, expected) in [("front", "", Some(1)), ("left", "--window", None)] {
        let node = desktop.start_node(name, options);
        node.wait_for_locked_frames(1);
        let window = desktop.wait_for_window(name).parse().unwrap();
        let connection = &desktop.display.connection;
        let request = connection.get_property(false, window, property, AtomEnum::CARDINAL, 0, 1);
        let reply = request.unwrap().reply().unwrap();
        assert_eq!(reply.value32().and_then(|mut values| values.next()), expected, "{name}");
    }
}

#[test]
fn sync_device_is_the_first_monitor_unless_the_environment_names_one() {
    let desktop = TestDesktop::new(
        "[walls.front]\n@0\nmonitor = 'DUMMY1'\n[walls.left]\nnode = 'front'\nmonitor = 'DUMMY0'",
    );
    let cases = [
        ("-u __GL_SYNC_DISPLAY_DEVICE", "__GL_SYNC_DISPLAY_DEVICE=DUMMY1"),
        ("__GL_SYNC_DISPLAY_DEVICE=DP-7", "__GL_SYNC_DISPLAY_DEVICE=DP-7"),
    ];
    for (env_arguments, expected) in cases {
        let command_line = format!("env {env_arguments} cave run front --frame-log -");
        let node = desktop.site.spawn("front", &command_line);
        node.wait_for_locked_frames(1);
        let read_process_file = |name| {
            let bytes = fs::read(format!("/proc/{}/{name}", node.id())).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        assert!(read_process_file("environ").split('\0').any(|entry| entry == expected));
        assert_eq!(read_process_file("comm"), "cave\n");
    }
}

#[test]
fn missing_monitor_is_reported_with_the_available_ones() {
    let desktop = TestDesktop::new("[walls.front]\n@0\nmonitor = 'DP-9'");
    desktop.site.assert_fails("cave run front", 2, &["DP-9", "DUMMY0 (320x240)", "DUMMY2"]);
}

#[test]
fn viewport_larger_than_its_monitor_is_rejected() {
    let desktop =
        TestDesktop::new("[walls.left]\n@0\nmonitor = 'DUMMY0'\nviewport = [0, 0, 640, 480]");
    desktop.site.assert_fails("cave run left", 2, &["viewport", "320"]);
}

#[test]
fn missing_display_is_reported() {
    let site = crate::cluster_fixture::create_room().site;
    site.assert_fails("cave run front", 1, &["display", "--headless"]);
}

#[test]
fn demo_opens_four_windows_until_escape_is_pressed() {
    let desktop = TestDesktop::new("");
    let mut demo = desktop.site.spawn("demo", "cave demo");
    let [front_window, ..] = WALL_NAMES.map(|name| desktop.wait_for_window(name));
    wait_until_true("a blue sky", || {
        let screenshot = desktop.display.capture_screenshot(MONITORS[0]);
        screenshot.pixels().any(|&Rgb([red, _, blue])| blue > red.saturating_add(60))
    });
    desktop.site.run(&format!("xdotool windowfocus --sync {front_window} key Escape"));
    assert_eq!(demo.wait_for_exit().code(), Some(0));
    assert_eq!(desktop.site.find_window("floor"), None);
}
