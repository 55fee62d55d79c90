//! Node processes under packet loss, suspension, crashes and misconfiguration, and what
//! `cave status` reports about them.

use std::fs::File;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::WALL_NAMES;
use serde_json::json;

use crate::cluster_fixture::{
    TestRoom, assert_frames_agree, assert_frames_agree_from, create_room, start_node,
    wait_for_frame_lock, wait_for_node_state,
};
use crate::support::{Process, allocate_addresses, send_udp, wait_until};

const PROXY_LOSS_RATE: f64 = 0.1;
/// How often an idle proxy checks whether its test has ended.
const PROXY_READ_TIMEOUT: Duration = Duration::from_millis(50);

/// Forwards UDP packets between one client and a target, and drops [`PROXY_LOSS_RATE`] of them.
/// Its thread ends when it is dropped.
struct LossyProxy {
    socket: Arc<UdpSocket>,
}

impl LossyProxy {
    fn start(target: SocketAddr) -> Self {
        let [address] = allocate_addresses();
        let socket = Arc::new(UdpSocket::bind(address).unwrap());
        socket.set_read_timeout(Some(PROXY_READ_TIMEOUT)).unwrap();
        let weak_socket = Arc::downgrade(&socket);
        let forward = move || forward_packets(&weak_socket, target);
        thread::Builder::new().name("lossy-proxy".into()).spawn(forward).unwrap();
        Self { socket }
    }
}

fn forward_packets(socket: &Weak<UdpSocket>, target: SocketAddr) {
    let mut packet = [0; 2000];
    let mut client = None;
    let mut random = fastrand::Rng::with_seed(1);
    while let Some(socket) = socket.upgrade() {
        let Ok((length, source)) = socket.recv_from(&mut packet) else { continue };
        let destination = if source == target {
            client
        } else {
            client = Some(source);
            Some(target)
        };
        let is_dropped = random.f64() < PROXY_LOSS_RATE;
        if !is_dropped && let Some(destination) = destination {
            _ = socket.send_to(&packet[..length], destination);
        }
    }
}

#[track_caller]
fn assert_no_connect_error_logged(node: &Process) {
    let stderr = node.read_stderr();
    assert!(!stderr.contains("cannot lock"), "unexpected connection error in:\n{stderr}");
}

/// The stages run in sequence on one room, and the last assertion covers the frames of all of them.
#[test]
fn four_nodes_stay_in_lock_as_nodes_are_suspended_killed_and_restarted() {
    let site = create_room().site;
    let _simulated_tracker = site.spawn("tracker", "cave track simulate");
    // The first node leads and binds the tracker's port, so killing it removes both.
    let mut floor = start_node(&site, "floor");
    floor.wait_for_locked_frames(5);
    let [right, left, mut front] = ["right", "left", "front"].map(|name| start_node(&site, name));
    wait_for_frame_lock(&[&front, &left, &right, &floor]);

    left.send_signal("STOP");
    wait_for_frame_lock(&[&front, &right, &floor]);
    left.send_signal("CONT");
    wait_for_frame_lock(&[&front, &left, &right, &floor]);

    floor.send_signal("KILL");
    floor.wait_for_exit();
    wait_for_frame_lock(&[&front, &left, &right]);
    front.wait_for_stderr("missing: floor");
    let mut restarted = site.spawn("restarted", "cave run floor --headless --frame-log -");
    wait_for_frame_lock(&[&front, &left, &right, &restarted]);
    let last_frame = floor.last_frame().unwrap().frame;
    let first_frame = restarted.read_frame_log()[0].frame;
    assert!(first_frame > last_frame, "frame {first_frame} follows frame {last_frame}");

    for (node, signal_name) in [(&mut front, "TERM"), (&mut restarted, "INT")] {
        node.send_signal(signal_name);
        assert_eq!(node.wait_for_exit().code(), Some(0), "after SIG{signal_name}");
        assert_no_connect_error_logged(node);
    }
    wait_for_frame_lock(&[&left, &right]);
    assert_frames_agree(&[&front, &left, &right, &floor, &restarted]);
}

#[test]
fn nodes_stay_in_lock_after_malformed_packets() {
    let TestRoom { site, node_addresses, tracker_address, .. } = create_room();
    let _simulated_tracker = site.spawn("tracker", "cave track simulate");
    let [front, left] = ["front", "left"].map(|name| start_node(&site, name));
    wait_for_frame_lock(&[&front, &left]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        for address in [node_addresses[0], node_addresses[1], tracker_address] {
            let mut packet = vec![0; random.usize(..1400)];
            random.fill(&mut packet);
            send_udp(address, packet);
        }
    }
    wait_for_frame_lock(&[&front, &left]);
    assert_frames_agree(&[&front, &left]);
}

#[test]
fn nodes_stay_in_lock_under_packet_loss() {
    let TestRoom { site, node_addresses, .. } = create_room();
    let _simulated_tracker = site.spawn("tracker", "cave track simulate");
    // Each node's config gives a proxy as the other node's address.
    let peer_addresses = [node_addresses[1], node_addresses[0]];
    let proxies = peer_addresses.map(LossyProxy::start);
    let [front, left] = [0, 1].map(|index| {
        let name = WALL_NAMES[index];
        let peer_address = peer_addresses[index].to_string();
        let proxy_address = proxies[index].socket.local_addr().unwrap().to_string();
        site.write(name, site.read("cave.toml").replace(&peer_address, &proxy_address));
        site.spawn(name, &format!("cave run {name} --headless --frame-log - --config {name}"))
    });
    // While their connection is down, both nodes lead, and their frames differ.
    wait_for_frame_lock(&[&front, &left]);
    let first_frame = wait_until("five periods of frame lock under one leader", || {
        let first_frame = front.last_frame()?.frame.max(left.last_frame()?.frame);
        for _ in 0..5 {
            wait_for_frame_lock(&[&front, &left]);
        }
        let mut entries = front.read_frame_log();
        entries.extend(left.read_frame_log());
        entries.retain(|entry| entry.frame >= first_frame);
        entries.iter().all(|entry| entry.leader == entries[0].leader).then_some(first_frame)
    });
    assert_frames_agree_from(&[&front, &left], first_frame);
}

#[test]
fn tracking_continues_while_leader_that_binds_tracker_port_is_suspended() {
    let site = create_room().site;
    let _simulated_tracker = site.spawn("tracker", "cave track simulate");
    let floor = start_node(&site, "floor");
    floor.wait_for_locked_frames(1);
    let [front, left] = ["front", "left"].map(|name| start_node(&site, name));
    wait_for_frame_lock(&[&front, &left, &floor]);
    floor.send_signal("STOP");
    wait_for_node_state(&site, "floor", "missing");
    wait_for_frame_lock(&[&front, &left]);
    floor.send_signal("CONT");
    wait_for_frame_lock(&[&front, &left, &floor]);
    assert_ne!(floor.last_frame().unwrap().leader, "floor");
    assert_frames_agree(&[&front, &left, &floor]);
}

#[test]
fn status_fails_if_no_node_runs() {
    let output = create_room().site.run_for_output("cave status");
    assert_contains_all(&String::from_utf8_lossy(&output.stderr), &["no node responds"]);
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn status_reports_node_that_failed_without_display_as_missing() {
    let site = create_room().site;
    let nodes = ["front", "left", "right"].map(|name| start_node(&site, name));
    site.assert_fails("cave run floor", 1, &["display"]);
    for node in &nodes {
        node.wait_for_locked_frames(30);
    }
    let status = wait_for_node_state(&site, "right", "locked");
    assert_eq!(status["leader"], json!(nodes[0].last_frame().unwrap().leader));
    assert_eq!(status["nodes"][3]["state"], "missing");
    let draw_ms = status["nodes"][2]["draw_ms"]["p50"].as_f64().unwrap();
    let frame_ms = status["nodes"][2]["frame_ms"]["p50"].as_f64().unwrap();
    assert!(draw_ms > 0.0, "draw_ms is {draw_ms}");
    assert!(draw_ms < frame_ms, "draw_ms is {draw_ms}, frame_ms is {frame_ms}");
    assert_contains_all(&site.run("cave status"), &["leads", "floor  missing"]);
}

#[test]
fn second_process_on_same_address_cannot_bind() {
    let site = create_room().site;
    let left = start_node(&site, "left");
    left.wait_for_locked_frames(1);
    site.assert_fails("cave run left --headless", 1, &["`left`", "already running"]);
}

#[test]
fn second_process_with_same_node_name_is_rejected() {
    let TestRoom { site, node_addresses, .. } = create_room();
    let _simulated_tracker = site.spawn("tracker", "cave track simulate");
    let [front, left] = ["front", "left"].map(|name| start_node(&site, name));
    wait_for_frame_lock(&[&front, &left]);
    let left_address = node_addresses[1].to_string();
    let [other_address] = allocate_addresses();
    let config_text = site.read("cave.toml").replace(&left_address, &other_address.to_string());
    site.write("duplicate.toml", config_text);
    site.assert_fails(
        "cave run left --headless --config duplicate.toml",
        1,
        &["`left` is already running", &left_address],
    );
    front.wait_for_stderr("refused a second node `left`");
    wait_for_frame_lock(&[&front, &left]);
    assert_frames_agree(&[&front, &left]);
    assert_no_connect_error_logged(&front);
    assert_no_connect_error_logged(&left);
}

#[test]
fn node_stays_in_lock_while_its_frame_log_is_blocked() {
    let site = create_room().site;
    let front = start_node(&site, "front");
    front.wait_for_locked_frames(1);
    site.run("mkfifo unread");
    let _unread = File::options().read(true).write(true).open(site.path("unread")).unwrap();
    let _left = site.spawn("left", "cave run left --headless --frame-log unread");
    wait_for_node_state(&site, "left", "locked");
    // The pipe's 64 KiB hold fewer than 200 lines.
    front.wait_for_locked_frames(250);
    let front_frame = front.last_frame().unwrap().frame;
    let status = wait_for_node_state(&site, "left", "locked");
    let left_frame = status["nodes"][1]["frame"].as_u64().unwrap();
    assert!(left_frame + 1 >= front_frame, "`left` is at frame {left_frame} of {front_frame}");
}
