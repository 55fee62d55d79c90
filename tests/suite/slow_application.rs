//! Rooms whose application is slow or hangs, in `update` on the leader or in `draw` on a follower.

use std::io::ErrorKind;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use cave_test_support::assertions::assert_contains_all;

use crate::cluster_fixture::{create_room, wait_for_node_state};
use crate::support::{Process, TestSite, example_path, now, wait_until, wait_until_true};

/// The duration of `update` after `cave tell slow-update`.
const SLOW_UPDATE_DURATION: Duration = Duration::from_millis(500);
/// Three times the interval between a healthy node's watchdog messages.
const WATCHDOG_READ_TIMEOUT: Duration = Duration::from_secs(3);

/// Starts a node of `tests/apps/slow_app.rs` with the `NAME=value` settings of `variables`, and
/// waits until it is in lock. The first node that a test starts therefore leads.
fn start_slow_node(site: &TestSite, node_name: &str, variables: &[&str]) -> Process {
    let prefix = [&["env"], variables].concat().join(" ");
    let program = example_path("slow_app");
    let node = site
        .spawn(node_name, &format!("{prefix} {program} run {node_name} --headless --frame-log -"));
    node.wait_for_locked_frames(1);
    node
}

/// Makes the leader's `update` hang. `cave tell` gets no confirmation, so it is not awaited.
fn hang_update(site: &TestSite, leader: &Process) {
    let _tell = site.spawn("tell", "cave tell hang-update");
    leader.wait_for_stderr("slow_app: update hangs");
}

#[test]
fn update_of_500_ms_changes_no_leader() {
    let site = create_room().site;
    let nodes = ["front", "left", "right"].map(|name| start_slow_node(&site, name, &[]));
    site.run("cave tell slow-update");
    let first_indices = nodes.each_ref().map(Process::count_frames);
    let start_time = now();
    nodes[1].wait_for_locked_frames(8);
    let elapsed = now() - start_time;
    assert!(elapsed >= 6 * SLOW_UPDATE_DURATION, "8 frames took only {elapsed:?}");

    for (node, first_index) in nodes.iter().zip(first_indices) {
        let entries = node.read_frame_log_from(first_index);
        assert!(entries.len() >= 6, "too few frames: {entries:?}");
        for entry in &entries {
            assert_eq!(entry.leader, "front", "{entry:?}");
            assert!(entry.locked, "{entry:?}");
        }
    }
}

#[test]
fn update_that_never_returns_stops_watchdog_messages() {
    let site = create_room().site;
    let socket_path = site.path("notify");
    let service_manager = UnixDatagram::bind(&socket_path).unwrap();
    service_manager.set_nonblocking(true).unwrap();
    let mut message = [0; 64];
    let variable = format!("NOTIFY_SOCKET={}", socket_path.display());
    let mut node = start_slow_node(&site, "front", &[&variable]);
    for _ in 0..2 {
        let length = wait_until("a watchdog message", || service_manager.recv(&mut message).ok());
        assert_contains_all(&String::from_utf8_lossy(&message[..length]), &["WATCHDOG=1"]);
    }

    hang_update(&site, &node);
    wait_until_true("the queued messages to be read", || {
        service_manager.recv(&mut message).is_err()
    });
    service_manager.set_nonblocking(false).unwrap();
    service_manager.set_read_timeout(Some(WATCHDOG_READ_TIMEOUT)).unwrap();
    let result = service_manager.recv(&mut message).map_err(|error| error.kind());
    assert_eq!(result, Err(ErrorKind::WouldBlock), "{}", String::from_utf8_lossy(&message));
    assert_eq!(node.child.try_wait().unwrap(), None, "the node must hang, not exit");
}

#[test]
fn follower_takes_over_from_leader_whose_update_never_returns() {
    let site = create_room().site;
    let [front, left] = ["front", "left"].map(|name| start_slow_node(&site, name, &[]));
    hang_update(&site, &front);
    wait_until_true("`left` to lead", || left.last_frame().unwrap().leader == "left");
    left.wait_for_locked_frames(30);
}

#[test]
fn room_continues_without_node_whose_draw_hangs() {
    let site = create_room().site;
    let front = start_slow_node(&site, "front", &[]);
    let _left = start_slow_node(&site, "left", &["SLOW_APP_DRAW_DELAY_MS=1000000"]);
    site.run("cave tell slow-draw");
    wait_for_node_state(&site, "left", "hung");
    front.wait_for_stderr("`left` responds but does not draw");
    front.wait_for_locked_frames(60);
}

#[test]
fn status_names_straggler_and_raised_lod_error() {
    let site = create_room().site;
    let _front = start_slow_node(&site, "front", &[]);
    let _left = start_slow_node(&site, "left", &["SLOW_APP_DRAW_DELAY_MS=60"]);
    site.run("cave tell slow-draw");
    wait_until_true("`left` to be the straggler", || {
        wait_for_node_state(&site, "left", "locked")["holding_back"] == "left"
    });
    wait_until("a raised LOD error", || site.run_json("cave status")["raised_lod_error"].as_f64());
    assert_contains_all(&site.run("cave status"), &["`left` limits the frame rate", "less detail"]);
}
