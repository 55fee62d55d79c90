//! Keyboard and pointer behaviour of the walls' windows.

use x11rb::protocol::xfixes::ConnectionExt as _;

use super::desktop::{MONITORS, TestDesktop, WallView};
use crate::support::wait_until_true;

#[test]
fn keys_in_a_follower_window_move_the_whole_room() {
    let desktop = TestDesktop::new(
        "[walls.front]\n@0\nmonitor = 'DUMMY0'\n[walls.left]\n@1\nmonitor = 'DUMMY1'",
    );
    let leader = desktop.start_node("front", "");
    leader.wait_for_locked_frames(3);
    let follower = desktop.start_node("left", "");
    follower.wait_for_locked_frames(3);
    let window = desktop.wait_for_window("left");
    desktop.site.run(&format!("xdotool windowfocus --sync {window}"));
    let read_room_z = || leader.last_frame().unwrap().viewpoint.position.z;

    desktop.site.run("xdotool keydown w");
    wait_until_true("the room to move 1 m forward", || read_room_z() < -1.0);
    desktop.site.run("xdotool keyup w key r");
    wait_until_true("the room to be reset", || read_room_z() == 0.0);
    desktop.wait_for_wall(WallView::new("left", MONITORS[1]));
}

#[test]
fn escape_stops_the_node() {
    let desktop = TestDesktop::new("[walls.front]\n@0\nmonitor = 'DUMMY1'");
    let mut node = desktop.start_node("front", "");
    node.wait_for_locked_frames(1);
    // A key press that arrives together with the focus may be reported as synthetic, and ignored.
    wait_until_true("Escape to close the window", || {
        let Some(window) = desktop.site.find_window("front") else { return true };
        desktop.site.run_for_output(&format!("xdotool windowfocus {window} key Escape"));
        false
    });
    assert_eq!(node.wait_for_exit().code(), Some(0));
}

#[test]
fn fullscreen_window_hides_the_cursor() {
    let desktop = TestDesktop::new("[walls.front]\n@0\nmonitor = 'DUMMY0'");
    let node = desktop.start_node("front", "");
    node.wait_for_locked_frames(1);
    let connection = &desktop.display.connection;
    connection.xfixes_query_version(4, 0).unwrap().reply().unwrap();
    desktop.site.run("xdotool mousemove 100 100");
    let cursor = connection.xfixes_get_cursor_image().unwrap().reply().unwrap();
    let max_alpha = cursor.cursor_image.iter().map(|argb| argb >> 24).max().unwrap_or(0);
    assert_eq!(max_alpha, 0);
}
