//! Real nodes at 60 Hz under packet loss, invalid traffic, node outages and a scene transfer.

use std::net::UdpSocket;
use std::thread::sleep;
use std::time::Duration;

use cave_test_support::configs::{BOX_ROOM, WALL_NAMES};
use cave_test_support::glb::{GlbBuilder, Instance};
use fastrand::Rng;
use glam::Vec3;
use serde_json::json;

use crate::harness::cluster::{
    FIRST_NODE_PORT, create_site, find_wall_index, format_wallless_name, read_resident_mib,
    start_node, start_simulated_tracker, start_wall_nodes, wait_for_frame_lock,
};
use crate::harness::frame_statistics::FrameRecording;
use crate::harness::packet_loss::run_with_packet_loss;
use crate::harness::{ms_from_ns, now_ns};
use crate::percentiles::Percentiles;
use crate::support::{Process, TestSite, now};

const OUTAGE_TRIAL_COUNT: usize = 10;
const PACKET_LOSS_DURATION: Duration = Duration::from_secs(30);
const FLOOD_DURATION: Duration = Duration::from_secs(10);

pub fn run() {
    println!("| Case | Result |\n|---|---|");
    measure_loss_and_invalid_packets();
    for role in [Role::Follower, Role::Leader] {
        for outage in [Outage::Kill, Outage::Suspend] {
            measure_outages(role, outage);
        }
    }
    measure_barrier_latency();
    measure_scene_transfer();
}

fn record_with_packet_loss(site: &TestSite, nodes: &[Process]) -> FrameRecording {
    run_with_packet_loss(site, || FrameRecording::record(nodes, || sleep(PACKET_LOSS_DURATION)))
}

fn measure_loss_and_invalid_packets() {
    let site = create_site(0, "");
    let _tracker = start_simulated_tracker(&site);
    let nodes = start_wall_nodes(&site);
    let recording = record_with_packet_loss(&site, &nodes);
    println!("| 5% of all packets lost | {} |", recording.format_summary());

    let socket = UdpSocket::bind("127.0.0.1:40998").unwrap();
    let foreign_packet = capture_foreign_handshake(&site, &socket);
    let read_total_mib = || nodes.iter().map(read_resident_mib).sum::<f64>();
    let initial_mib = read_total_mib();
    let mut sent_count = 0;
    let recording = FrameRecording::record(&nodes, || {
        sent_count = send_invalid_packets(&socket, &foreign_packet);
    });
    let growth_mib = (read_total_mib() - initial_mib) / nodes.len() as f64;
    println!(
        "| {} invalid packets a second | {}; memory {growth_mib:+.1} MiB a node |",
        sent_count / FLOOD_DURATION.as_secs(),
        recording.format_summary()
    );
}

/// Returns the first packet that a client with a different cluster key sends to `socket`.
fn capture_foreign_handshake(site: &TestSite, socket: &UdpSocket) -> Vec<u8> {
    let address = socket.local_addr().unwrap();
    site.write("other-key.toml", format!("{BOX_ROOM}[walls.front]\naddress = '{address}'"));
    site.run_for_output("cave status --config other-key.toml");
    socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    let mut packet = vec![0; 1500];
    let length = socket.recv(&mut packet).unwrap();
    packet.truncate(length);
    packet
}

/// Sends the four nodes a mix of `foreign_packet` and random bytes, and returns the packet count.
fn send_invalid_packets(socket: &UdpSocket, foreign_packet: &[u8]) -> u64 {
    let mut rng = Rng::with_seed(1);
    let mut random_bytes = [0; 1400];
    let mut sent_count = 0;
    let end_time = now() + FLOOD_DURATION;
    while now() < end_time {
        for port in (FIRST_NODE_PORT..).take(WALL_NAMES.len()).cycle().take(20) {
            rng.fill(&mut random_bytes);
            let random_packet = &random_bytes[..rng.usize(..random_bytes.len())];
            let packet = if rng.usize(..2) == 0 { foreign_packet } else { random_packet };
            if socket.send_to(packet, ("127.0.0.1", port)).is_ok() {
                sent_count += 1;
            }
        }
        sleep(Duration::from_micros(700));
    }
    sent_count
}

/// The role of the node that fails.
#[derive(Clone, Copy, Debug)]
enum Role {
    Follower,
    Leader,
}

#[derive(Clone, Copy)]
enum Outage {
    Kill,
    Suspend,
}

#[derive(Default)]
struct OutageResult {
    /// The other nodes' longest interval between presents, when the node fails.
    failure_gap_ms: f64,
    /// The other nodes' longest interval between presents, when the node returns.
    rejoin_gap_ms: f64,
    /// The time from the node's restart or resumption to its first frame in lock.
    rejoin_seconds: f64,
}

fn measure_outages(role: Role, outage: Outage) {
    let mut worst = OutageResult::default();
    for trial_index in 0..OUTAGE_TRIAL_COUNT {
        let result = run_outage_trial(role, outage, trial_index);
        worst.failure_gap_ms = worst.failure_gap_ms.max(result.failure_gap_ms);
        worst.rejoin_gap_ms = worst.rejoin_gap_ms.max(result.rejoin_gap_ms);
        worst.rejoin_seconds = worst.rejoin_seconds.max(result.rejoin_seconds);
    }
    let (failure, recovery) = match outage {
        Outage::Kill => ("killed", "restarted"),
        Outage::Suspend => ("suspended", "resumed"),
    };
    println!(
        "| {role:?} {failure}, worst of {OUTAGE_TRIAL_COUNT} | gap {:.0} ms; {recovery}, in lock \
         after {:.2} s, with a gap of {:.0} ms on the others |",
        worst.failure_gap_ms, worst.rejoin_seconds, worst.rejoin_gap_ms
    );
}

/// `trial_index` selects the follower that fails and the duration of the outage.
fn run_outage_trial(role: Role, outage: Outage, trial_index: usize) -> OutageResult {
    let site = create_site(0, "");
    let _tracker = start_simulated_tracker(&site);
    let node_count = WALL_NAMES.len();
    let mut nodes = Vec::from(WALL_NAMES.map(|name| start_node(&site, name)));
    let leader_index = find_wall_index(&wait_for_frame_lock(&site, node_count));
    let failing_index = match role {
        Role::Leader => leader_index,
        Role::Follower => (leader_index + 1 + trial_index % (node_count - 1)) % node_count,
    };
    let mut failing_node = nodes.remove(failing_index);
    let failure_recording = FrameRecording::record(&nodes, || {
        match outage {
            Outage::Kill => failing_node.send_signal("KILL"),
            Outage::Suspend => failing_node.send_signal("STOP"),
        }
        sleep(Duration::from_millis(300 + 200 * trial_index as u64));
    });
    failure_recording.assert_frames_agree();

    let recovery_start_ns = now_ns();
    let rejoin_recording = FrameRecording::record(&nodes, || {
        match outage {
            Outage::Kill => {
                failing_node.wait_for_exit();
                failing_node = start_node(&site, WALL_NAMES[failing_index]);
            }
            Outage::Suspend => failing_node.send_signal("CONT"),
        }
        wait_for_frame_lock(&site, node_count);
    });
    let first_locked_frame = failing_node
        .read_frame_log()
        .into_iter()
        .find(|entry| entry.locked && entry.ordered_ns > recovery_start_ns)
        .unwrap();
    assert_eq!(first_locked_frame.leader, rejoin_recording.logs[0][0].leader);
    OutageResult {
        failure_gap_ms: failure_recording.find_longest_gap_ms(),
        rejoin_gap_ms: rejoin_recording.find_longest_gap_ms(),
        rejoin_seconds: (first_locked_frame.presented_ns - recovery_start_ns) as f64 / 1e9,
    }
}

/// Uses nodes that draw nothing, so that only the barrier takes time.
fn measure_barrier_latency() {
    const NODE_COUNT: usize = 16;
    let site = create_site(NODE_COUNT, "");
    let _tracker = start_simulated_tracker(&site);
    let nodes: Vec<_> =
        (0..NODE_COUNT).map(|index| start_node(&site, &format_wallless_name(index))).collect();
    wait_for_frame_lock(&site, NODE_COUNT);
    let recording = record_with_packet_loss(&site, &nodes);

    let mut leader_latencies_ms = Vec::new();
    let mut room_latencies_ms = Vec::new();
    for entries in recording.find_complete_frames() {
        // The leader is the first to receive the draw command.
        let leader = entries.iter().min_by_key(|entry| entry.ordered_ns).unwrap();
        let last_present_ns = entries.iter().map(|entry| entry.presented_ns).max().unwrap();
        leader_latencies_ms.push(ms_from_ns(leader.presented_ns - leader.ordered_ns));
        room_latencies_ms.push(ms_from_ns(last_present_ns - leader.ordered_ns));
    }
    println!(
        "| Barrier, {NODE_COUNT} nodes, 5% loss | ms until the leader presents: {}; until all have: \
         {}; {} |",
        Percentiles::from_samples(leader_latencies_ms).unwrap(),
        Percentiles::from_samples(room_latencies_ms).unwrap(),
        recording.format_summary()
    );
}

/// Writes a model of about 500 MB that costs little to draw, and returns its size in MB.
fn write_large_model(site: &TestSite, file_name: &str) -> usize {
    let mut glb = GlbBuilder::new();
    let mut rng = Rng::with_seed(1);
    let mut add_random_triangles = |vertex_count: u32, height: f32| {
        let positions = (0..vertex_count).map(|_| [rng.f32(), rng.f32(), rng.f32()]);
        let attributes = json!({ "POSITION": glb.add_float_accessor(positions) });
        let indices: Vec<_> = (0..vertex_count).collect();
        let instance = Instance { translation: Vec3::new(0.0, height, -3.0), ..Instance::IDENTITY };
        glb.add_instanced_mesh(attributes, &indices, json!({}), &[instance]);
    };
    add_random_triangles(30, 1.0);
    // The other meshes are far overhead, where no wall shows them.
    for _ in 0..200 {
        add_random_triangles(156_252, 1000.0);
    }
    glb.save(&site.path(file_name));
    glb.bytes.len() / 1_000_000
}

/// Starts the fourth node in a directory without the model, so that it must fetch the scene.
fn measure_scene_transfer() {
    let site = create_site(0, "[view]\nlod_error = 0");
    let _tracker = start_simulated_tracker(&site);
    site.replace_in_config("a.obj", "large.glb");
    let megabytes = write_large_model(&site, "large.glb");
    let [initial_names @ .., joining_name] = WALL_NAMES;
    let nodes = initial_names.map(|name| start_node(&site, name));
    wait_for_frame_lock(&site, nodes.len());
    sleep(Duration::from_secs(5));

    let joining_site = TestSite::new(&site.read("cave.toml"));
    joining_site.write("cave.key", site.read("cave.key"));
    let start_ns = now_ns();
    let mut joining_node = None;
    let recording = FrameRecording::record(&nodes, || {
        let node = start_node(&joining_site, joining_name);
        node.wait_for_locked_frames(30);
        joining_node = Some(node);
    });
    let first_present_ns = joining_node.unwrap().read_frame_log()[0].presented_ns;
    println!(
        "| A {megabytes} MB scene sent to a joining node | it presents after {:.1} s; on the \
         others, {} |",
        (first_present_ns - start_ns) as f64 / 1e9,
        recording.format_summary()
    );
}
