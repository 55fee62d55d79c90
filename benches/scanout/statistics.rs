//! Computes a row's figures from the frames that started in an interval.
//!
//! A frame counts if a required wall showed it, or that wall's node logged it. It fails unless all
//! required walls showed it. Every wall is required, with one exception: the wall of a planted
//! outage, from the frames in flight when it starts until the first frame that its node logs as
//! locked after the repair. The start-up of a room lies outside all intervals. A repeated frame
//! counts with its first flip.

use std::ops::Range;

use crate::harness::ms_from_ns;
use crate::modelled_room::frames::Frame;
use crate::modelled_room::room::{REFRESH_RATE, RoomOptions};

const REFRESH_MS: f64 = 1e3 / REFRESH_RATE;
/// One refresh of the slowest free-running display, rounded up.
const MAX_REFRESH_MS: f64 = REFRESH_MS * 1.0006;
/// Allows for the rounding of the refresh grid.
const SAME_REFRESH_TOLERANCE_MS: f64 = 0.001;

#[derive(Clone, Copy, PartialEq)]
pub enum OutageKind {
    Kill,
    Stop,
    Blank,
    /// The wall's presents do not reach the hardware barrier.
    Hang,
}

pub struct Outage {
    pub kind: OutageKind,
    /// Also the name of the wall's node.
    pub wall: &'static str,
    pub start_ns: u64,
    /// When the node was restarted or resumed, or the control was lifted.
    pub repair_ns: u64,
}

pub struct Interval {
    pub times_ns: Range<u64>,
    pub outage: Option<Outage>,
}

/// The measurements of one interval, or of several.
#[derive(Default)]
pub struct Samples {
    pub seconds: f64,
    pub frame_count: usize,
    /// The frames that all required walls showed.
    pub complete_count: usize,
    pub within_refresh_count: usize,
    pub same_refresh_count: usize,
    /// From the first wall's flip to the last one's, in refreshes.
    pub skews: Vec<f64>,
    /// From the leader's draw command to the last wall's flip, in refreshes.
    pub latencies: Vec<f64>,
    /// `ahead_ms` minus the walls' mean true horizon, which ends half a refresh after the flip.
    pub horizon_errors_ms: Vec<f64>,
    /// The absolute difference between `ahead_ms` and each wall's true horizon.
    pub wall_horizon_errors_ms: Vec<f64>,
    /// The longest time without a new frame on a wall that has no outage.
    pub longest_gap_ms: f64,
    /// From a hang until the last of the other walls flips a frame that started after it, outside
    /// the full barrier. One that never does counts with the whole interval.
    pub resume_ms: Option<f64>,
    /// From the repair of an outage until that node's first locked frame.
    pub rejoin_ms: Option<f64>,
}

impl Samples {
    pub fn collect(frames: &[Frame], interval: &Interval, options: &RoomOptions) -> Self {
        let Interval { times_ns, outage } = interval;
        let all_walls: Vec<_> = options.list_walls().collect();
        let mut other_walls = all_walls.clone();
        other_walls.retain(|(wall, _)| outage.as_ref().is_none_or(|outage| outage.wall != *wall));
        let mut samples =
            Self { seconds: (times_ns.end - times_ns.start) as f64 / 1e9, ..Self::default() };
        let mut rejoin_ns = 0;
        if let Some(outage) = outage {
            rejoin_ns = find_rejoin_ns(frames, outage);
            samples.rejoin_ms = Some(ms_from_ns(rejoin_ns - outage.repair_ns));
        }
        for frame in frames.iter().filter(|frame| times_ns.contains(&frame.start_ns)) {
            samples.add_frame(
                frame,
                if frame.start_ns < rejoin_ns { &other_walls } else { &all_walls },
            );
        }
        let hang = outage
            .as_ref()
            .filter(|outage| matches!(outage.kind, OutageKind::Stop | OutageKind::Hang));
        for (wall, _) in other_walls {
            let gap_ms = find_longest_gap_ms(frames, wall, times_ns);
            samples.longest_gap_ms = samples.longest_gap_ms.max(gap_ms);
            if let Some(hang) = hang {
                let hang_times_ns = hang.start_ns..times_ns.end;
                let resume_ms = measure_resume_ms(frames, wall, &hang_times_ns, all_walls.len());
                samples.resume_ms = find_max(samples.resume_ms, Some(resume_ms));
            }
        }
        samples
    }

    /// `required_walls` has each wall's name with its node's name.
    fn add_frame(&mut self, frame: &Frame, required_walls: &[(&str, &str)]) {
        let flips = required_walls.iter().filter_map(|(wall, _)| frame.flips.get(*wall));
        let mut flip_times_ms: Vec<_> = flips.map(|flip| ms_from_ns(flip.flip_ns)).collect();
        let is_logged = required_walls.iter().any(|(_, node)| frame.entries.contains_key(*node));
        if flip_times_ms.is_empty() && !is_logged {
            return;
        }
        self.frame_count += 1;
        if flip_times_ms.len() < required_walls.len() {
            return;
        }
        flip_times_ms.sort_by(f64::total_cmp);
        let last_flip_ms = flip_times_ms[flip_times_ms.len() - 1];
        let skew_ms = last_flip_ms - flip_times_ms[0];
        self.complete_count += 1;
        self.within_refresh_count += usize::from(skew_ms <= MAX_REFRESH_MS);
        self.same_refresh_count += usize::from(skew_ms <= SAME_REFRESH_TOLERANCE_MS);
        self.skews.push(skew_ms / REFRESH_MS);

        let Some(entry) = frame.find_leader_entry() else { return };
        let pose_ms = ms_from_ns(entry.ordered_ns);
        self.latencies.push((last_flip_ms - pose_ms) / REFRESH_MS);
        let mut error_sum_ms = 0.0;
        for flip_ms in &flip_times_ms {
            let error_ms = entry.ahead_ms - (flip_ms + REFRESH_MS / 2.0 - pose_ms);
            self.wall_horizon_errors_ms.push(error_ms.abs());
            error_sum_ms += error_ms;
        }
        self.horizon_errors_ms.push(error_sum_ms / flip_times_ms.len() as f64);
    }

    /// Pools the counts and samples, and keeps the worst of the durations.
    pub fn merge(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.frame_count += other.frame_count;
        self.complete_count += other.complete_count;
        self.within_refresh_count += other.within_refresh_count;
        self.same_refresh_count += other.same_refresh_count;
        self.skews.extend(other.skews);
        self.latencies.extend(other.latencies);
        self.horizon_errors_ms.extend(other.horizon_errors_ms);
        self.wall_horizon_errors_ms.extend(other.wall_horizon_errors_ms);
        self.longest_gap_ms = self.longest_gap_ms.max(other.longest_gap_ms);
        self.resume_ms = find_max(self.resume_ms, other.resume_ms);
        self.rejoin_ms = find_max(self.rejoin_ms, other.rejoin_ms);
    }
}

fn find_max(first: Option<f64>, second: Option<f64>) -> Option<f64> {
    first.into_iter().chain(second).reduce(f64::max)
}

/// Returns the start of the first frame after the repair that the node shares with another in lock.
fn find_rejoin_ns(frames: &[Frame], outage: &Outage) -> u64 {
    let is_rejoined = |frame: &&Frame| {
        let is_locked = frame.entries.get(outage.wall).is_some_and(|entry| entry.locked);
        frame.start_ns >= outage.repair_ns && is_locked && frame.entries.len() > 1
    };
    frames.iter().find(is_rejoined).expect("the node did not rejoin").start_ns
}

fn find_longest_gap_ms(frames: &[Frame], wall: &str, times_ns: &Range<u64>) -> f64 {
    let flips = frames.iter().filter_map(|frame| frame.flips.get(wall));
    let mut flip_times_ns: Vec<_> = flips.map(|flip| flip.flip_ns).collect();
    flip_times_ns.push(times_ns.end);
    flip_times_ns.sort();
    let overlapping = flip_times_ns
        .array_windows()
        .filter(|[start, end]| *end > times_ns.start && *start < times_ns.end);
    ms_from_ns(overlapping.map(|[start, end]| end - start).max().unwrap_or(0))
}

fn measure_resume_ms(
    frames: &[Frame],
    wall: &str,
    times_ns: &Range<u64>,
    wall_count: usize,
) -> f64 {
    let new_frames = frames.iter().filter(|frame| times_ns.contains(&frame.start_ns));
    let mut flips = new_frames.filter_map(|frame| frame.flips.get(wall));
    let first_flip = flips.find(|flip| flip.barrier_member_count < wall_count);
    ms_from_ns(first_flip.map_or(times_ns.end, |flip| flip.flip_ns) - times_ns.start)
}
