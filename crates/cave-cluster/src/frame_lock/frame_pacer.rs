//! Decides when the leader starts each frame, and when the frame will be displayed.
//!
//! If the room has synchronized displays, a frame starts as late as it can and still reach the
//! next free refresh of each. Otherwise a timer sets the rate.

use std::collections::VecDeque;
use std::time::Duration;

use super::clock_offset::{ClockOffset, RoundTrip};
use super::scanout_plan::{ScanoutPlan, ScheduledDisplay, plan_scanout};
use crate::node_set::{NodeId, NodeSet};
use crate::presentation::{FrameTimes, PresentReport, RefreshGrid, ScanoutInterval};

/// The number of frame durations that the time budget is computed from.
const DURATION_HISTORY_LENGTH: usize = 256;
/// The budget covers all but one frame and this fraction of them, so that a rare stall adds no latency.
const OUTLIER_FRACTION: f64 = 0.01;
/// The factor on the budget, and the time that is added to it, for a frame that is slower than any
/// recent one.
const BUDGET_FACTOR: f64 = 1.1;
const BUDGET_RESERVE: Duration = Duration::from_micros(250);
/// The next frame is expected to last as long as the median of this many.
const MEDIAN_FRAME_COUNT: usize = 5;
/// The weight of one frame in the smoothed latency. A latency estimate that fluctuated would make
/// the image shake while the head moves.
const LATENCY_GAIN: f64 = 0.05;
/// One frame's latency counts as differing from the smoothed latency by at most this much.
const MAX_LATENCY_STEP: Duration = Duration::from_millis(8);
/// Reports of other refresh periods are ignored.
const PERIOD_RANGE: std::ops::Range<Duration> = Duration::from_millis(1)..Duration::from_secs(1);

/// A larger margin, or a free refresh that is more periods ahead, is an error of a node's clock.
const MAX_MARGIN: Duration = Duration::from_millis(100);
const MAX_OCCUPIED_REFRESH_COUNT: u32 = 8;

/// When the frame that is being started will be seen.
#[derive(Clone, Copy)]
pub(super) struct FrameForecast {
    /// The time from now to the middle of the frame's display.
    pub time_to_display: Duration,
    /// The time since the previous frame's scan-out, if both are scheduled. Unlike the time between
    /// two steps, it has no jitter.
    pub scanout_spacing: Option<Duration>,
}

/// The room's displays after a release, on the leader's clock.
struct Schedule {
    /// Each `refresh_time` is the first after the released frame's.
    displays: Vec<ScheduledDisplay>,
    /// The earliest scan-out of the next frame.
    next_plan: ScanoutPlan,
}

/// The latency of one frame, from sampling its poses to the last member's `Presented`.
struct LatencySample {
    sampled_at: Duration,
    presented_at: Duration,
}

pub(super) struct FramePacer {
    timer_period: Duration,
    next_frame_time: Duration,
    /// Indexed by node.
    clock_offsets: Vec<ClockOffset>,
    /// Indexed by node.
    reports: Vec<PresentReport>,
    schedule: Option<Schedule>,
    /// The latest mean refresh that a forecast has expected.
    forecast_refresh: Option<Duration>,
    /// For the recent frames, the time from their scheduled start to their release.
    frame_durations: VecDeque<Duration>,
    has_missed_refresh: bool,
    latency_sample: Option<LatencySample>,
    smoothed_latency_seconds: Option<f64>,
}

impl FramePacer {
    pub fn new(first_frame_time: Duration, timer_period: Duration, node_count: usize) -> Self {
        Self {
            timer_period,
            next_frame_time: first_frame_time,
            clock_offsets: vec![ClockOffset::UNKNOWN; node_count],
            reports: vec![PresentReport::default(); node_count],
            schedule: None,
            forecast_refresh: None,
            frame_durations: VecDeque::new(),
            has_missed_refresh: false,
            latency_sample: None,
            smoothed_latency_seconds: None,
        }
    }

    pub fn next_frame_time(&self) -> Duration {
        self.next_frame_time
    }

    /// Returns whether the room has synchronized displays.
    pub fn has_schedule(&self) -> bool {
        self.schedule.is_some()
    }

    /// Returns the time between frames at the full rate.
    pub fn frame_period(&self) -> Duration {
        self.schedule
            .as_ref()
            .map_or(self.timer_period, |schedule| schedule.next_plan.interval.period)
    }

    /// Returns whether the last frame was released too late for the displays' next free refreshes.
    pub fn has_missed_refresh(&self) -> bool {
        self.has_missed_refresh
    }

    pub fn record_round_trip(&mut self, node: NodeId, trip: RoundTrip) {
        self.clock_offsets[node].update(trip);
    }

    pub fn record_report(&mut self, node: NodeId, mut report: PresentReport) {
        report.displays.retain(|display| PERIOD_RANGE.contains(&display.period));
        report.margin = report.margin.min(MAX_MARGIN);
        self.reports[node] = report;
    }

    /// Records that a member has passed the released frame to its displays.
    pub fn record_presented(&mut self, now: Duration) {
        if let Some(sample) = &mut self.latency_sample {
            sample.presented_at = now;
        }
    }

    /// Returns the forecast for a frame that starts at `now`. Call this once for each frame.
    pub fn forecast_frame(&mut self, now: Duration) -> FrameForecast {
        let present_latency = self.update_smoothed_latency();
        let release_time = now + self.estimate_duration();
        let schedule = self.schedule.as_ref();
        let plan = schedule.and_then(|schedule| plan_scanout(&schedule.displays, release_time));
        let refresh = plan.map(|plan| plan.mean_refresh);
        let previous_refresh = self.forecast_refresh;
        self.forecast_refresh = refresh.and(refresh.max(previous_refresh));
        let latency = refresh.map_or(present_latency, |time| time.saturating_sub(now));
        FrameForecast {
            time_to_display: latency + self.frame_period() / 2,
            scanout_spacing: refresh
                .zip(previous_refresh)
                .map(|(time, previous_time)| time.saturating_sub(previous_time)),
        }
    }

    /// Schedules the frame whose poses were sampled at `sampled_at` on the displays of `members`,
    /// and then the start of the next frame. Returns the frame's times on the leader's clock.
    pub fn release_frame(
        &mut self,
        now: Duration,
        sampled_at: Duration,
        members: NodeSet,
    ) -> FrameTimes {
        if self.frame_durations.len() >= DURATION_HISTORY_LENGTH {
            self.frame_durations.pop_front();
        }
        let started_at =
            if self.schedule.is_some() { self.next_frame_time.min(sampled_at) } else { sampled_at };
        self.frame_durations.push_back(now - started_at);
        self.latency_sample = Some(LatencySample { sampled_at, presented_at: now });

        let displays = self.collect_displays(now, members);
        let interval = plan_scanout(&displays, now).map(|plan| plan.interval);
        self.has_missed_refresh =
            interval.zip(self.schedule.take()).is_some_and(|(interval, schedule)| {
                let earliest = schedule.next_plan.interval;
                interval.first_refresh >= earliest.first_refresh + earliest.period / 2
            });
        self.schedule = interval.and_then(|interval| create_schedule(displays, interval));
        self.next_frame_time = match &self.schedule {
            Some(schedule) => {
                let budget = self.compute_budget(schedule.next_plan.interval.period);
                schedule.next_plan.release_deadline.saturating_sub(budget).max(now)
            }
            // A late timer does not shift the schedule, and a slow frame does not cause a burst.
            None => {
                (self.next_frame_time + self.timer_period).max(sampled_at + self.timer_period / 2)
            }
        };
        FrameTimes { sampled_at, released_at: now, interval }
    }

    /// Converts `times` from the leader's clock to that of `node`, which has made a round trip.
    pub fn convert_times(&self, times: FrameTimes, node: NodeId) -> FrameTimes {
        let offset = self.clock_offsets[node];
        FrameTimes {
            sampled_at: offset.to_node_time(times.sampled_at),
            released_at: offset.to_node_time(times.released_at),
            interval: times.interval.map(|interval| ScanoutInterval {
                start: offset.to_node_time(interval.start),
                first_refresh: offset.to_node_time(interval.first_refresh),
                period: interval.period,
            }),
        }
    }

    /// Returns the displays of `nodes` on the leader's clock.
    fn collect_displays(&self, now: Duration, nodes: NodeSet) -> Vec<ScheduledDisplay> {
        let mut displays = Vec::new();
        for node in nodes {
            let margin = self.reports[node].margin;
            for &display in &self.reports[node].displays {
                let refresh_time = self.clock_offsets[node].to_leader_time(display.refresh_time);
                if refresh_time <= now + display.period * MAX_OCCUPIED_REFRESH_COUNT {
                    let grid = RefreshGrid { refresh_time, ..display };
                    displays.push(ScheduledDisplay { grid, margin });
                }
            }
        }
        displays
    }

    /// Returns the most likely time from a frame's start to its release.
    fn estimate_duration(&self) -> Duration {
        let mut durations: Vec<_> =
            self.frame_durations.iter().rev().take(MEDIAN_FRAME_COUNT).copied().collect();
        durations.sort_unstable();
        durations.get(durations.len().saturating_sub(1) / 2).copied().unwrap_or_default()
    }

    /// Returns the time to allow from a frame's start to its release. It exceeds `period` only
    /// while frames take that long, in which case they run back to back.
    fn compute_budget(&self, period: Duration) -> Duration {
        let mut durations = Vec::from_iter(self.frame_durations.iter().copied());
        let last_duration = durations.last().copied().unwrap_or_default();
        // No budget would have prevented a stall, so it says nothing about the next frame.
        if self.estimate_duration() <= period {
            durations.retain(|&duration| duration <= period);
        }
        let outlier_count = (durations.len() as f64 * OUTLIER_FRACTION) as usize + 1;
        let rank = durations.len().saturating_sub(1 + outlier_count);
        let (_, high_quantile, _) = durations.select_nth_unstable(rank);
        let peak = last_duration.max(*high_quantile);
        let budget = (peak.mul_f64(BUDGET_FACTOR) + BUDGET_RESERVE).min(period);
        budget.max(self.estimate_duration().min(last_duration))
    }

    /// Adds the last released frame to the smoothed time from sampling to presenting, and returns it.
    fn update_smoothed_latency(&mut self) -> Duration {
        if let Some(sample) = self.latency_sample.take() {
            let measured = (sample.presented_at - sample.sampled_at).as_secs_f64();
            let max_step = MAX_LATENCY_STEP.as_secs_f64();
            let initial = measured.min(self.timer_period.as_secs_f64());
            let smoothed = self.smoothed_latency_seconds.get_or_insert(initial);
            *smoothed += LATENCY_GAIN * (measured - *smoothed).clamp(-max_step, max_step);
        }
        Duration::from_secs_f64(self.smoothed_latency_seconds.unwrap_or_default())
    }
}

/// Returns the schedule after a frame that `displays` show in `interval`.
fn create_schedule(
    mut displays: Vec<ScheduledDisplay>,
    interval: ScanoutInterval,
) -> Option<Schedule> {
    for ScheduledDisplay { grid, .. } in &mut displays {
        grid.refresh_time = grid.advance_to(interval.start).refresh_time + grid.period;
    }
    let next_plan = plan_scanout(&displays, Duration::ZERO)?;
    Some(Schedule { displays, next_plan })
}
