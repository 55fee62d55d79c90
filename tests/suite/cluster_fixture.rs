//! A room of headless node processes with 16 x 16 pixel walls, and waits on its state.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use cave_room::tracking::TrackingStatus;
use cave_test_support::configs::{BOX_ROOM, WALL_NAMES};
use glam::DVec3;
use serde_json::Value;

use crate::support::{Process, TestSite, allocate_addresses, wait_until, wait_until_true};

/// How many frames [`wait_for_frame_lock`] requires from all nodes.
const LOCKED_FRAME_COUNT: usize = 30;

/// A site with the config and key of a four-wall room on its own loopback IP address.
pub struct TestRoom {
    pub site: TestSite,
    /// The nodes' addresses, in the order of [`WALL_NAMES`].
    pub node_addresses: [SocketAddr; 4],
    pub tracker_address: SocketAddr,
}

/// Creates a room and starts no node. `[tracker]` is the last table of its config.
pub fn create_room() -> TestRoom {
    let [tracker_address, console_address, node_addresses @ ..] = allocate_addresses::<6>();
    let mut config_text = BOX_ROOM.to_owned();
    for (wall, address) in WALL_NAMES.iter().zip(node_addresses) {
        config_text += &format!("[walls.{wall}]\naddress = '{address}'\nresolution = [16, 16]\n");
    }
    config_text += &format!(
        "[cluster]\nkey_file = 'cave.key'\n\
         [console]\nlisten = '{console_address}'\n\
         [scene]\nshadows = false\n\
         [tracker]\nlisten = '{tracker_address}'\n"
    );
    let site = TestSite::new(&config_text);
    site.run("cave init");
    TestRoom { site, node_addresses, tracker_address }
}

/// Creates another machine of the same room, which has only the config and the key.
pub fn create_other_machine(site: &TestSite) -> TestSite {
    let machine = TestSite::new(&site.read("cave.toml"));
    machine.write("cave.key", site.read("cave.key"));
    machine
}

/// Starts a headless node that writes its frame log to standard output.
pub fn start_node(site: &TestSite, node_name: &str) -> Process {
    site.spawn(node_name, &format!("cave run {node_name} --headless --frame-log -"))
}

/// Waits for new frames that all of `nodes` present in lock while the head is tracked live.
#[track_caller]
pub fn wait_for_frame_lock(nodes: &[&Process]) {
    let mut next_indices: Vec<usize> = nodes.iter().map(|node| node.count_frames()).collect();
    let mut node_count_by_frame = BTreeMap::<u64, usize>::new();
    wait_until_true("all nodes to present the same frames in lock", || {
        for (node, next_index) in nodes.iter().zip(&mut next_indices) {
            for entry in node.read_frame_log_from(*next_index) {
                *next_index += 1;
                if entry.locked && entry.tracking == TrackingStatus::Live {
                    *node_count_by_frame.entry(entry.frame).or_default() += 1;
                }
            }
        }
        let complete_frames = node_count_by_frame.values().filter(|&&count| count == nodes.len());
        complete_frames.count() >= LOCKED_FRAME_COUNT
    });
}

/// The logged values that must be equal on all nodes that present a frame in lock.
#[derive(Clone, Debug, PartialEq)]
struct ReplicatedValues {
    head: DVec3,
    time: f64,
    scene: String,
    leader: String,
}

/// Asserts that each node's locked frames are in order, that all `nodes` logged the same values for
/// each locked frame, and that the head moved.
#[track_caller]
pub fn assert_frames_agree(nodes: &[&Process]) {
    assert_frames_agree_from(nodes, 0);
}

/// Runs the checks of [`assert_frames_agree`] on the frames from `first_frame` on.
#[track_caller]
pub fn assert_frames_agree_from(nodes: &[&Process], first_frame: u64) {
    let mut values_by_frame = BTreeMap::new();
    for node in nodes {
        let mut entries = node.read_frame_log();
        entries.retain(|entry| entry.locked && entry.frame >= first_frame);
        for [previous, next] in entries.array_windows() {
            assert!(previous.frame < next.frame, "frame order: {previous:?}, then {next:?}");
            assert!(previous.time <= next.time, "time order: {previous:?}, then {next:?}");
        }
        for entry in entries {
            let values = ReplicatedValues {
                head: entry.head,
                time: entry.time,
                scene: entry.scene,
                leader: entry.leader,
            };
            let expected = values_by_frame.entry(entry.frame).or_insert_with(|| values.clone());
            assert_eq!(values, *expected, "frame {}", entry.frame);
        }
    }
    let max_head_x = values_by_frame.values().map(|values| values.head.x).fold(0.0, f64::max);
    assert!(max_head_x > 0.05, "the head never moved: its largest x is {max_head_x}");
}

/// Waits until `cave status --json` reports `state` for a node, and returns that whole report.
#[track_caller]
pub fn wait_for_node_state(site: &TestSite, node_name: &str, state: &str) -> Value {
    wait_until(&format!("node `{node_name}` to have the state {state:?}"), || {
        let output = site.run_for_output("cave status --json");
        let status: Value = serde_json::from_slice(&output.stdout).unwrap();
        let nodes = status["nodes"].as_array().unwrap();
        let has_state =
            nodes.iter().any(|node| node["name"] == node_name && node["state"] == state);
        has_state.then_some(status)
    })
}
