//! Tracking latency: in one thread, and in real nodes under a backlog and under packet floods.

mod pipeline_latency;

use std::net::UdpSocket;
use std::thread::sleep;
use std::time::Duration;

use cave_geometry::Pose;
use cave_test_support::packets::{
    encode_dtrack_blocks, encode_dtrack_body, encode_dtrack_flystick,
};
use fastrand::Rng;
use glam::{DVec3, dvec3};

use crate::harness::cluster::{TRACKER_ADDRESS, create_site, find_wall_index, start_wall_nodes};
use crate::harness::frame_statistics::FrameRecording;
use crate::harness::{ms_from_ns, now_ns};
use crate::percentiles::Percentiles;
use crate::support::{FrameLogEntry, Process, TestSite, now};

/// The backlog case sends this many poses, one every millisecond.
const BACKLOG_POSE_COUNT: usize = 20_000;
/// Each of those poses has its index divided by this as its X coordinate, which identifies it in
/// the frame log.
const POSE_INDICES_PER_METRE: f64 = 1e5;
const FLOOD_DURATION: Duration = Duration::from_secs(10);

pub fn run() {
    println!("| Case | Result |\n|---|---|");
    pipeline_latency::run();
    measure_backlog("auto");
    measure_backlog("off");
    measure_floods();
    measure_pose_after_silence();
}

/// Four nodes in frame lock, and a socket that sends to their tracker port.
struct TrackedRoom {
    nodes: [Process; 4],
    socket: UdpSocket,
    _site: TestSite,
}

impl TrackedRoom {
    fn start(tracker_keys: &str, frame_rate: u32) -> Self {
        let site = create_site(0, "");
        // `[cluster]` is the table before `[tracker]`.
        let replacement = format!("rate = {frame_rate}\n[tracker]\n{tracker_keys}");
        site.replace_in_config("[tracker]", &replacement);
        let nodes = start_wall_nodes(&site);
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.connect(TRACKER_ADDRESS).unwrap();
        Self { nodes, socket, _site: site }
    }

    fn send_head_position(&self, DVec3 { x, y, z }: DVec3) {
        self.socket.send(format!("{x} {y} {z}").as_bytes()).unwrap();
    }

    /// Sends one pose, and counts the frames up to the first that has it, on the slowest node.
    fn measure_pose_delay_in_frames(&self) -> usize {
        let head_position = dvec3(0.4, 1.6, 0.0);
        let sent_ns = now_ns();
        self.send_head_position(head_position);
        sleep(Duration::from_millis(500));
        let count_frames = |node: &Process| {
            let log = node.read_frame_log();
            let mut later_frames = log.iter().skip_while(|entry| entry.ordered_ns < sent_ns);
            1 + later_frames.position(|entry| entry.head == head_position).unwrap()
        };
        self.nodes.iter().map(count_frames).max().unwrap()
    }

    fn read_leader_log(&self) -> Vec<FrameLogEntry> {
        let leader_name = self.nodes[0].last_frame().unwrap().leader;
        self.nodes[find_wall_index(&leader_name)].read_frame_log()
    }
}

/// Sends poses far faster than the frame rate. If they queued up, the pose age would grow.
fn measure_backlog(prediction_mode: &str) {
    let room = TrackedRoom::start(&format!("predict = '{prediction_mode}'"), 30);
    let mut send_times_ns = Vec::new();
    let start_time = now();
    for pose_index in 0..BACKLOG_POSE_COUNT {
        sleep((start_time + Duration::from_millis(pose_index as u64)).saturating_sub(now()));
        room.send_head_position(dvec3(pose_index as f64 / POSE_INDICES_PER_METRE, 1.7, 0.0));
        send_times_ns.push(now_ns());
    }
    let delay_in_frames = room.measure_pose_delay_in_frames();

    let steady_interval_ns = send_times_ns[100]..send_times_ns[BACKLOG_POSE_COUNT - 100];
    let mut log = room.read_leader_log();
    log.retain(|entry| steady_interval_ns.contains(&entry.ordered_ns));
    let summarize_pose_ages = |entries: &[FrameLogEntry]| {
        Percentiles::from_samples(entries.iter().filter_map(|entry| entry.pose_age_ms)).unwrap()
    };
    print!(
        "| 1,000 poses a second for 20 s at 30 Hz, `predict = \"{prediction_mode}\"` | the last is \
         shown in frame {delay_in_frames}; pose age {} at the start, {} at the end",
        summarize_pose_ages(&log[..100]),
        summarize_pose_ages(&log[log.len() - 100..])
    );
    // Without prediction, a frame's head position identifies the pose that it used.
    if prediction_mode == "off" {
        let unused_pose_ages_ms = log.iter().map(|entry| {
            let used_index = (entry.head.x * POSE_INDICES_PER_METRE).round() as usize;
            ms_from_ns(entry.ordered_ns.saturating_sub(send_times_ns[used_index + 1]))
        });
        print!(
            "; the first pose that a frame did not use was sent {} before it",
            Percentiles::from_samples(unused_pose_ages_ms).unwrap()
        );
    }
    println!(" |");
}

fn measure_floods() {
    let room = TrackedRoom::start("protocol = 'dtrack'", 60);
    measure_flood(&room, "poses", &encode_pose_packets());
    measure_flood(&room, "random bytes", &create_random_packets());
    measure_flood(&room, "400 bodies each", &[encode_400_bodies()]);
}

fn encode_pose_packets() -> Vec<Vec<u8>> {
    let encode_packet = |index: u32| {
        let head = encode_dtrack_body(0, Pose::at(dvec3(f64::from(index), 1700.0, 0.0)));
        let wand = encode_dtrack_flystick(Pose::default(), 0, [0.0, f64::from(index) / 1e3]);
        (head + &wand).into_bytes()
    };
    (0..1000).map(encode_packet).collect()
}

fn create_random_packets() -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    (0..1000).map(|_| (0..1200).map(|_| rng.u8(..)).collect()).collect()
}

fn encode_400_bodies() -> Vec<u8> {
    let mut packet = String::from("6d 400 ");
    for body_id in 0..400 {
        packet += &format!("[{body_id} 1]{}", encode_dtrack_blocks(Pose::default(), ""));
    }
    packet.into_bytes()
}

/// Sends `packets` repeatedly, in bursts of 20.
fn measure_flood(room: &TrackedRoom, description: &str, packets: &[Vec<u8>]) {
    let mut sent_count = 0;
    let recording = FrameRecording::record(&room.nodes, || {
        let mut repeated_packets = packets.iter().cycle();
        let end_time = now() + FLOOD_DURATION;
        while now() < end_time {
            for packet in repeated_packets.by_ref().take(20) {
                if room.socket.send(packet).is_ok() {
                    sent_count += 1;
                }
            }
            sleep(Duration::from_micros(300));
        }
    });
    let packet_rate = sent_count / FLOOD_DURATION.as_secs();
    println!(
        "| {packet_rate} packets a second, of {description} | {} |",
        recording.format_summary()
    );
}

fn measure_pose_after_silence() {
    let room = TrackedRoom::start("predict = 'off'", 60);
    room.send_head_position(dvec3(-0.5, 1.2, 0.3));
    sleep(Duration::from_secs(60));
    let delay_in_frames = room.measure_pose_delay_in_frames();
    println!("| A pose after 60 s without packets | shown in frame {delay_in_frames} |");
}
