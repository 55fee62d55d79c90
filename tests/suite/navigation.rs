//! Navigation in running nodes, driven by tracker packets.

use cave_test_support::configs::format_four_wall_config;

use crate::cluster_fixture::{TestRoom, create_room, start_node, wait_for_node_state};
use crate::support::{FrameLogEntry, Process, parse_config, send_udp, wait_until, wait_until_true};

/// A wand that points along -X, with its stick pushed forward.
const FLIGHT_PACKET: &str = "wand 0 1 0 0 0.7071068 0 0.7071068\ninput 0 0 1";

fn start_locked_nodes<const COUNT: usize>(
    room: &TestRoom,
    node_names: [&str; COUNT],
) -> [Process; COUNT] {
    let nodes = node_names.map(|name| start_node(&room.site, name));
    for name in node_names {
        wait_for_node_state(&room.site, name, "locked");
    }
    nodes
}

/// Flies more than one metre, stops sending packets, and returns the first frame at rest.
fn fly_until_controls_time_out(room: &TestRoom, node: &Process) -> FrameLogEntry {
    wait_until_true("a flight of one metre", || {
        send_udp(room.tracker_address, FLIGHT_PACKET);
        node.last_frame().is_some_and(|frame| frame.viewpoint.position.x < -1.0)
    });
    wait_until("the room to stop", || {
        let log = node.read_frame_log();
        let [previous, last] = log.last_chunk()?;
        (previous.viewpoint == last.viewpoint).then(|| last.clone())
    })
}

#[test]
fn nodes_fly_in_lock_and_stop_when_controls_time_out() {
    let room = create_room();
    let [front, left] = start_locked_nodes(&room, ["front", "left"]);
    let position = fly_until_controls_time_out(&room, &front).viewpoint.position;
    assert_eq!([position.y, position.z], [0.0; 2]);

    let front_log = front.read_frame_log();
    let mut common_frame_count = 0;
    for left_frame in left.read_frame_log() {
        let is_same_frame = |entry: &&FrameLogEntry| {
            entry.frame == left_frame.frame && entry.leader == left_frame.leader
        };
        if let Some(front_frame) = front_log.iter().find(is_same_frame) {
            assert_eq!(left_frame.viewpoint, front_frame.viewpoint);
            assert_eq!(left_frame.wand, front_frame.wand);
            common_frame_count += 1;
        }
    }
    assert!(common_frame_count > 10, "only {common_frame_count} frames are in both logs");
}

#[test]
fn status_prints_room_position_as_config_viewpoint() {
    let room = create_room();
    let [node] = start_locked_nodes(&room, ["front"]);
    let expected_position = fly_until_controls_time_out(&room, &node).viewpoint.position;

    let status = room.site.run("cave status");
    let table_start = status.find("[[viewpoints]]").unwrap_or_else(|| panic!("{status}"));
    let table_lines: Vec<_> = status[table_start..].lines().take(4).collect();
    let config = parse_config(&(format_four_wall_config("") + &table_lines.join("\n")));
    assert_eq!(config.viewpoints[0].world_from_room.pose.position, expected_position);
}
