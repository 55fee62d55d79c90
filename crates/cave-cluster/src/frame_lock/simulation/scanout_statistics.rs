//! Measures a simulated room at its displays' flips, independently of what the nodes report.

use std::collections::BTreeMap;
use std::time::Duration;

use super::SimulatedCluster;
use super::display::Flip;

/// Frames that were sampled this recently may still be on their way to a display.
const IN_FLIGHT_DURATION: Duration = Duration::from_millis(150);
/// Flips that are this close are on the same refresh.
const SAME_REFRESH_TOLERANCE: Duration = Duration::from_micros(1);

/// The result of a simulated scenario. A frame's walls are those that claimed to show it in lock.
/// Fields that end in `refreshes` are in units of the longest refresh period among those walls.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanoutStatistics {
    /// The number of frames that any wall showed in lock.
    pub frame_count: usize,
    /// The mean fraction of all windows that were among a frame's walls.
    pub locked_fraction: f64,
    /// The fraction of the frames that all their walls showed within one refresh.
    pub within_refresh_fraction: f64,
    /// The fraction of the frames that all their walls showed on the same refresh.
    pub same_refresh_fraction: f64,
    /// The fraction of the frames that went through the hardware barrier.
    pub hardware_barrier_fraction: f64,
    /// The number of frames for each refresh.
    pub relative_frame_rate: f64,
    /// The median over the frames of the time from the pose to the mean scan-out.
    pub mean_latency_refreshes: f64,
    /// The median over the frames of the time from the pose to the last scan-out.
    pub last_latency_refreshes: f64,
    /// The mean over all frames and walls of the absolute error of the prediction horizon.
    pub horizon_error_refreshes: f64,
    /// The longest time for which a running wall showed no new frame.
    pub max_gap: Duration,
}

/// What the walls of one frame did with it.
#[derive(Default)]
struct FrameFlips {
    flips: Vec<Flip>,
    wall_count: usize,
    period: Duration,
}

impl SimulatedCluster {
    /// Measures the frames whose poses were sampled since `start_time`.
    pub fn measure_scanout(&self, start_time: Duration) -> ScanoutStatistics {
        let sample_times = start_time..self.now - IN_FLIGHT_DURATION;
        let window_count = self.nodes.iter().map(|node| node.windows.len()).sum::<usize>() as f64;
        let duration = sample_times.end - sample_times.start;
        let mut statistics = ScanoutStatistics::default();
        let mut mean_latencies = Vec::new();
        let mut last_latencies = Vec::new();
        for (frame_number, frame) in self.collect_flips() {
            let step = self.steps[&frame_number];
            if !sample_times.contains(&step.sampled_at) {
                continue;
            }
            statistics.frame_count += 1;
            statistics.locked_fraction += frame.wall_count as f64 / window_count;
            statistics.relative_frame_rate += frame.period.div_duration_f64(duration);
            let times = || frame.flips.iter().map(|flip| flip.time - step.sampled_at);
            let (Some(first), Some(last)) = (times().min(), times().max()) else { continue };
            if frame.flips.len() == frame.wall_count {
                statistics.within_refresh_fraction += f64::from(last - first < frame.period);
                statistics.same_refresh_fraction +=
                    f64::from(last - first < SAME_REFRESH_TOLERANCE);
            }
            statistics.hardware_barrier_fraction +=
                f64::from(frame.flips.iter().all(|flip| flip.uses_hardware_barrier));
            let summed_period = frame.period * frame.flips.len() as u32;
            let errors = times().map(|time| (time + frame.period / 2).abs_diff(step.horizon));
            statistics.horizon_error_refreshes +=
                errors.sum::<Duration>().div_duration_f64(summed_period);
            mean_latencies.push(times().sum::<Duration>().div_duration_f64(summed_period));
            last_latencies.push(last.div_duration_f64(frame.period));
        }
        let frame_count = statistics.frame_count as f64;
        ScanoutStatistics {
            locked_fraction: statistics.locked_fraction / frame_count,
            within_refresh_fraction: statistics.within_refresh_fraction / frame_count,
            same_refresh_fraction: statistics.same_refresh_fraction / frame_count,
            hardware_barrier_fraction: statistics.hardware_barrier_fraction / frame_count,
            horizon_error_refreshes: statistics.horizon_error_refreshes / frame_count,
            mean_latency_refreshes: compute_median(mean_latencies),
            last_latency_refreshes: compute_median(last_latencies),
            max_gap: self.measure_max_flip_gap(start_time),
            ..statistics
        }
    }

    fn collect_flips(&self) -> BTreeMap<u64, FrameFlips> {
        let mut frames = BTreeMap::<u64, FrameFlips>::new();
        for window in self.nodes.iter().flat_map(|node| &node.windows) {
            let flips: BTreeMap<_, _> =
                window.display.flips.iter().map(|flip| (flip.frame_number, *flip)).collect();
            for frame_number in &window.locked_frames {
                let frame = frames.entry(*frame_number).or_default();
                frame.wall_count += 1;
                frame.period = frame.period.max(window.display.grid.period);
                frame.flips.extend(flips.get(frame_number));
            }
        }
        frames
    }

    /// Returns the longest gap since `start_time` on the unblanked displays of the running nodes. A
    /// gap that began earlier counts from `start_time`.
    fn measure_max_flip_gap(&self, start_time: Duration) -> Duration {
        let mut max_gap = Duration::ZERO;
        let running_nodes = self.nodes.iter().filter(|node| node.is_running());
        for window in running_nodes.flat_map(|node| &node.windows) {
            if window.display.is_blanked {
                continue;
            }
            let mut previous_time = start_time;
            for time in window.display.flips.iter().map(|flip| flip.time).chain([self.now]) {
                max_gap = max_gap.max(time.saturating_sub(previous_time));
                previous_time = previous_time.max(time);
            }
        }
        max_gap
    }
}

fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
