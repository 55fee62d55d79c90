//! The runs. Each starts one room, and yields several rows.

use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use super::settings::Settings;
use super::statistics::{Interval, Outage, OutageKind, Samples};
use crate::harness::cluster::start_simulated_tracker;
use crate::harness::now_ns;
use crate::harness::packet_loss::run_with_packet_loss;
use crate::modelled_room::layer::{Control, Driver, set_control};
use crate::modelled_room::room::{ModelledRoom, Program, REFRESH_RATE, RoomOptions};
use crate::support::Process;

/// The time for the last frames of a run to flip and be logged.
const LOG_FLUSH_DELAY: Duration = Duration::from_millis(500);
/// How long a node stays killed or hung.
const OUTAGE_DURATION: Duration = Duration::from_secs(1);
/// An outage's interval starts this much earlier, to include the frames that it interrupts.
const IN_FLIGHT_DURATION: Duration = Duration::from_millis(100);
const BLANK_DURATION: Duration = Duration::from_secs(3);

pub struct Run {
    pub name: &'static str,
    pub measure: fn(&Settings, Driver) -> Vec<Row>,
}

pub struct Row {
    pub name: &'static str,
    pub samples: Samples,
}

pub const RUNS: [Run; 4] = [
    Run { name: "free", measure: measure_free_running },
    Run { name: "genlocked", measure: measure_genlocked },
    Run { name: "barrier", measure: measure_hardware_barrier },
    Run { name: "windows", measure: measure_three_windows },
];

/// A running room, and the intervals that have been recorded in it.
struct Recorder {
    _tracker: Process,
    room: ModelledRoom,
    steady_duration: Duration,
    intervals: Vec<(&'static str, Interval)>,
}

impl Recorder {
    fn start(settings: &Settings, options: RoomOptions) -> Self {
        let program = Program::FrameCodeApp { draw_delay_ms: settings.draw_delay_ms };
        let mut room = ModelledRoom::start(RoomOptions { program, ..options });
        let tracker = start_simulated_tracker(&room.site);
        room.wait_until_steady();
        let steady_duration =
            Duration::from_secs_f64(f64::from(settings.frame_count) / REFRESH_RATE);
        Self { _tracker: tracker, room, steady_duration, intervals: Vec::new() }
    }

    fn record_steady_state(&mut self, row_name: &'static str) {
        let times_ns = sleep_for(self.steady_duration);
        self.intervals.push((row_name, Interval { times_ns, outage: None }));
    }

    fn record_packet_loss(&mut self, row_name: &'static str) {
        let times_ns = run_with_packet_loss(&self.room.site, || sleep_for(self.steady_duration));
        self.intervals.push((row_name, Interval { times_ns, outage: None }));
    }

    /// Records from the start of an outage of `wall` until the room is steady again.
    fn record_outage(&mut self, row_name: &'static str, wall: &'static str, kind: OutageKind) {
        let room = &mut self.room;
        let interval_start_ns = sleep_for(IN_FLIGHT_DURATION).start;
        let start_ns = now_ns();
        match kind {
            OutageKind::Kill => room.processes[wall].send_signal("KILL"),
            OutageKind::Stop => room.processes[wall].send_signal("STOP"),
            OutageKind::Blank => {
                set_control(&room.site, &Control { blanked: &[wall], ..Control::default() });
            }
            OutageKind::Hang => {
                set_control(&room.site, &Control { hung: &[wall], ..Control::default() });
            }
        }
        sleep(if kind == OutageKind::Blank { BLANK_DURATION } else { OUTAGE_DURATION });
        let repair_ns = now_ns();
        match kind {
            OutageKind::Kill => room.start_node(wall),
            OutageKind::Stop => room.processes[wall].send_signal("CONT"),
            OutageKind::Blank | OutageKind::Hang => set_control(&room.site, &Control::default()),
        }
        room.wait_until_steady();
        let outage = Some(Outage { kind, wall, start_ns, repair_ns });
        self.intervals.push((row_name, Interval { times_ns: interval_start_ns..now_ns(), outage }));
    }

    fn wait_for_steady_barrier(&mut self) {
        self.room.wait_for_hardware_barrier();
        self.room.wait_until_steady();
    }

    fn finish(mut self) -> Vec<Row> {
        sleep(LOG_FLUSH_DELAY);
        let frames = self.room.read_frames();
        let mut rows = Vec::new();
        for (name, interval) in &self.intervals {
            rows.push(Row {
                name,
                samples: Samples::collect(&frames, interval, &self.room.options),
            });
        }
        rows
    }
}

fn sleep_for(duration: Duration) -> Range<u64> {
    let start_ns = now_ns();
    sleep(duration);
    start_ns..now_ns()
}

fn measure_free_running(settings: &Settings, driver: Driver) -> Vec<Row> {
    let options = RoomOptions { driver, is_genlocked: false, ..RoomOptions::DEFAULT };
    let mut recorder = Recorder::start(settings, options);
    recorder.record_steady_state("free-running");
    let (leader, follower) = recorder.room.find_leader_and_follower();
    recorder.record_outage("free-running, follower restarts", follower, OutageKind::Kill);
    recorder.record_outage("free-running, leader restarts", leader, OutageKind::Kill);
    recorder.record_packet_loss("free-running, 5% loss");
    recorder.finish()
}

fn measure_genlocked(settings: &Settings, driver: Driver) -> Vec<Row> {
    let mut recorder = Recorder::start(settings, RoomOptions { driver, ..RoomOptions::DEFAULT });
    recorder.record_steady_state("genlocked");
    let (leader, follower) = recorder.room.find_leader_and_follower();
    recorder.record_outage("genlocked, follower blanked", follower, OutageKind::Blank);
    recorder.record_outage("genlocked, leader blanked", leader, OutageKind::Blank);
    recorder.finish()
}

fn measure_hardware_barrier(settings: &Settings, driver: Driver) -> Vec<Row> {
    let cluster_keys = "swap_barrier = 'hardware'";
    let mut recorder =
        Recorder::start(settings, RoomOptions { driver, cluster_keys, ..RoomOptions::DEFAULT });
    recorder.wait_for_steady_barrier();
    recorder.record_steady_state("hardware barrier");
    let (_, follower) = recorder.room.find_leader_and_follower();
    recorder.record_outage("hardware barrier, follower stopped", follower, OutageKind::Stop);
    recorder.wait_for_steady_barrier();
    let (leader, _) = recorder.room.find_leader_and_follower();
    recorder.record_outage("hardware barrier, leader stopped", leader, OutageKind::Stop);
    recorder.wait_for_steady_barrier();
    let (_, follower) = recorder.room.find_leader_and_follower();
    recorder.record_outage("hardware barrier, presents hang", follower, OutageKind::Hang);
    recorder.finish()
}

fn measure_three_windows(settings: &Settings, driver: Driver) -> Vec<Row> {
    let wall_nodes = &["front", "front", "front", "floor"];
    let options = RoomOptions { driver, wall_nodes, is_genlocked: false, ..RoomOptions::DEFAULT };
    let mut recorder = Recorder::start(settings, options);
    recorder.record_steady_state("free-running, three windows on a node");
    recorder.finish()
}
