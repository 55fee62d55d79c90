//! What a wall shows when its monitor, window, scene or peers are lost.

use std::ops::Range;

use cave_test_support::assertions::assert_contains_all;
use image::Rgb;
use x11rb::protocol::xproto::ConnectionExt as _;

use super::desktop::{MODEL, MONITORS, TestDesktop, WallView};
use crate::cluster_fixture::wait_for_node_state;
use crate::support::wait_until_true;

const TWO_NODES: &str =
    "[walls.front]\n@0\nmonitor = 'DUMMY2'\n[walls.left]\n@1\nmonitor = 'DUMMY0'";

#[test]
fn window_reopens_when_its_monitor_is_reconnected() {
    let desktop = TestDesktop::new("[walls.front]\n@0\nmonitor = 'DUMMY1'");
    let wall = WallView::new("front", MONITORS[1]);
    let node = desktop.start_node("front", "");
    desktop.wait_for_wall(wall);

    desktop.site.run("xrandr --output DUMMY1 --off");
    wait_until_true("the window to close", || desktop.site.find_window("front").is_none());
    node.wait_for_locked_frames(5);
    desktop.enable_monitor(1);
    desktop.wait_for_wall(wall);
}

#[test]
fn monitor_that_is_missing_at_the_start_costs_only_its_own_wall() {
    let desktop = TestDesktop::new(
        "[walls.front]\n@0\nmonitor = 'DUMMY1'\n[walls.left]\nnode = 'front'\nmonitor = 'DUMMY0'",
    );
    desktop.site.run("xrandr --output DUMMY1 --off");
    let node = desktop.start_node("front", "");
    node.wait_for_stderr("cave front: closed until its monitor is connected: `monitor` is");
    desktop.wait_for_wall(WallView::new("left", MONITORS[0]));

    desktop.enable_monitor(1);
    desktop.wait_for_wall(WallView::new("front", MONITORS[1]));
    assert_eq!(node.read_stderr().matches("closed until").count(), 1);
}

#[test]
fn pixel_density_of_another_monitor_does_not_resize_a_wall() {
    let desktop = TestDesktop::new(
        "[walls.front]\n@0\nmonitor = 'DUMMY1'\n[walls.left]\nnode = 'front'\nmonitor = 'DUMMY2'",
    );
    let set_millimetres = |size: u32| {
        let options = format!("--set WIDTH_MM {size} --set HEIGHT_MM {size}");
        desktop.site.run(&format!("xrandr --output DUMMY0 {options}"));
        // A query makes the server read the new size.
        desktop.site.run("xrandr");
    };
    set_millimetres(30);
    desktop.site.run("xdotool mousemove 10 10");
    let _node = desktop.start_node("front", "");
    let wall = WallView::new("front", MONITORS[1]);
    desktop.wait_for_wall(wall);

    set_millimetres(0);
    // The node handles events in order, so it has seen the new size once this window closes.
    desktop.site.run("xrandr --output DUMMY2 --off");
    wait_until_true("the window to close", || desktop.site.find_window("left").is_none());
    let window = desktop.wait_for_window("front").parse().unwrap();
    let geometry = desktop.display.connection.get_geometry(window).unwrap().reply().unwrap();
    assert_eq!(u32::from(geometry.width), wall.area.width);
    assert_eq!(u32::from(geometry.height), wall.area.height);
}

#[test]
fn window_reopens_when_it_is_destroyed() {
    let desktop = TestDesktop::new("[walls.front]\n@0\nmonitor = 'DUMMY1'");
    let wall = WallView::new("front", MONITORS[1]);
    let _node = desktop.start_node("front", "");
    desktop.wait_for_wall(wall);

    let old_window = desktop.wait_for_window("front");
    let request = desktop.display.connection.destroy_window(old_window.parse().unwrap());
    request.unwrap().check().unwrap();
    wait_until_true("a new window", || {
        desktop.site.find_window("front").is_some_and(|window| window != old_window)
    });
    desktop.wait_for_wall(wall);
}

/// Waits until `DUMMY2` has bright text only across its middle, and the brightest channel of a
/// pixel at its bottom is in `background_range`.
#[track_caller]
fn wait_for_overlay_message(desktop: &TestDesktop, background_range: Range<u8>) {
    wait_until_true("an overlay message", || {
        let screenshot = desktop.display.capture_screenshot(MONITORS[2]);
        let mut text_rows = Vec::new();
        for (_, y, Rgb(channels)) in screenshot.enumerate_pixels() {
            if channels.iter().all(|&channel| channel > 150) {
                text_rows.push(y);
            }
        }
        let has_text = text_rows.len() > 500;
        let is_centered = text_rows.iter().all(|y| (200..520).contains(y));
        let background = screenshot.get_pixel(640, 715).0.into_iter().max().unwrap();
        has_text && is_centered && background_range.contains(&background)
    });
}

#[test]
fn wall_shows_a_message_until_a_peer_supplies_its_scene() {
    let desktop = TestDesktop::new(TWO_NODES);
    let site = &desktop.site;
    site.write("no_model.toml", site.read("cave.toml").replace("a.obj", "absent.obj"));
    let _front = desktop.start_node("front", "--config no_model.toml");
    wait_for_overlay_message(&desktop, 0..1);

    let _left = desktop.start_node("left", "");
    desktop.wait_for_wall(WallView::new("front", MONITORS[2]));

    // The window also shows the scene that is loaded next. The reference is rendered from `a.obj`.
    site.write("b.obj", MODEL.replace("0 3 -4", "1 2 -5"));
    site.run("cave load b.obj");
    site.write("a.obj", site.read("b.obj"));
    desktop.wait_for_wall(WallView::new("front", MONITORS[2]));
}

#[test]
fn isolated_wall_dims_and_shows_a_message_until_its_peer_returns() {
    let desktop = TestDesktop::new(TWO_NODES);
    let wall = WallView::new("front", MONITORS[2]);
    // The node that starts first becomes the leader.
    let left = desktop.start_node("left", "");
    left.wait_for_locked_frames(1);
    let _front = desktop.start_node("front", "");
    desktop.wait_for_wall(wall);
    wait_for_node_state(&desktop.site, "front", "locked");

    left.send_signal("STOP");
    wait_for_overlay_message(&desktop, 1..80);
    wait_for_node_state(&desktop.site, "front", "cut off");
    left.send_signal("CONT");
    desktop.wait_for_wall(wall);
}

#[test]
fn status_notes_a_refresh_rate_mismatch() {
    let desktop = TestDesktop::new(TWO_NODES);
    desktop.add_mode(0, "slow", 29.97);
    desktop.site.run("xrandr --output DUMMY0 --mode slow");
    let _nodes = ["front", "left"].map(|name| desktop.start_node(name, ""));
    wait_for_node_state(&desktop.site, "left", "locked");
    let status = wait_for_node_state(&desktop.site, "front", "locked");
    assert_contains_all(&status["notes"].to_string(), &["`left` runs at 29.97", "30.00"]);
}
