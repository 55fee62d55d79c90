//! Chooses the refresh at which each display shows a frame.
//!
//! The refreshes of free-running displays lie anywhere in a period, and drift. Each frame's
//! refreshes must span less than one period, and preferably much less, since the first display
//! determines when the frame is drawn and the last one its latency. Moving the earliest displays to
//! their following refresh changes that span, but makes them show a frame twice.

use std::time::Duration;

use crate::presentation::{RefreshGrid, ScanoutInterval};

/// A display whose period exceeds the median by this factor is left out. A 50 Hz display in a 60 Hz
/// room is not.
const MAX_PERIOD_RATIO: f64 = 1.25;
/// The displays whose periods are within this factor of the longest one set the room's pace. The
/// others have a refresh in any interval.
const PACING_PERIOD_RATIO: f64 = 1.01;
/// A frame's refreshes span at most one period minus this, which covers the errors of the clocks.
/// Among hundreds of displays such a gap is rare, and half of the largest one suffices.
const MIN_GAP: Duration = Duration::from_micros(200);
/// Displays repeat a frame if that shortens the span by this fraction of a period.
const HYSTERESIS: f64 = 0.15;

/// One display, on the leader's clock.
#[derive(Clone, Copy)]
pub(super) struct ScheduledDisplay {
    /// Its `refresh_time` is the first that no earlier frame occupies.
    pub grid: RefreshGrid,
    /// How long before a refresh the leader must release the frame for it.
    pub margin: Duration,
}

/// When a frame is scanned out, on the leader's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ScanoutPlan {
    pub interval: ScanoutInterval,
    /// The mean of the refreshes of the displays that set the pace.
    pub mean_refresh: Duration,
    /// The latest release that leaves every display its margin.
    pub release_deadline: Duration,
}

/// The refreshes that result when the earliest `delayed_count` displays use their following one.
#[derive(Clone, Copy)]
struct Candidate {
    delayed_count: usize,
    first_refresh: Duration,
    span: Duration,
}

/// Plans a frame that is released at `release_time`. Returns `None` without displays.
pub(super) fn plan_scanout(
    displays: &[ScheduledDisplay],
    release_time: Duration,
) -> Option<ScanoutPlan> {
    let period = find_room_period(displays)?;
    let pacing_periods = period.div_f64(PACING_PERIOD_RATIO)..=period;
    let mut pacing_displays: Vec<_> = displays
        .iter()
        .filter(|display| pacing_periods.contains(&display.grid.period))
        .map(|display| display.grid.advance_to(release_time + display.margin))
        .collect();
    let min_period = pacing_displays.iter().map(|display| display.period).min()?;
    let last_refresh = pacing_displays.iter().map(|display| display.refresh_time).max()?;
    for display in &mut pacing_displays {
        *display = display.advance_to(last_refresh.saturating_sub(period));
    }
    pacing_displays.sort_by_key(|display| display.refresh_time);

    let candidate = select_candidate(&pacing_displays, min_period)?;
    let mut offset_sum = Duration::ZERO;
    for (index, display) in pacing_displays.iter().enumerate() {
        let delay = if index < candidate.delayed_count { display.period } else { Duration::ZERO };
        offset_sum += (display.refresh_time + delay).saturating_sub(candidate.first_refresh);
    }
    let first_refresh = candidate.first_refresh;
    let start = first_refresh.saturating_sub(min_period.saturating_sub(candidate.span) / 2);
    let deadlines = displays.iter().map(|display| {
        display.grid.find_next_refresh(start).max(first_refresh).saturating_sub(display.margin)
    });
    Some(ScanoutPlan {
        release_deadline: deadlines.min()?,
        interval: ScanoutInterval { start, first_refresh, period },
        mean_refresh: first_refresh + offset_sum / pacing_displays.len() as u32,
    })
}

/// Returns the longest period among the displays that are not left out.
fn find_room_period(displays: &[ScheduledDisplay]) -> Option<Duration> {
    let mut periods: Vec<_> = displays.iter().map(|display| display.grid.period).collect();
    periods.sort_unstable();
    let median = periods.get(periods.len().checked_sub(1)? / 2)?;
    let max_period = median.mul_f64(MAX_PERIOD_RATIO);
    periods.into_iter().rfind(|&period| period <= max_period)
}

/// Returns the earliest candidate that leaves [`MIN_GAP`], unless another has a much shorter span.
fn select_candidate(sorted_displays: &[RefreshGrid], period: Duration) -> Option<Candidate> {
    let mut candidates = Vec::with_capacity(sorted_displays.len());
    let mut last_refresh = sorted_displays.last()?.refresh_time;
    for (delayed_count, display) in sorted_displays.iter().enumerate() {
        let first_refresh = display.refresh_time;
        let span = last_refresh - first_refresh;
        candidates.push(Candidate { delayed_count, first_refresh, span });
        last_refresh = last_refresh.max(first_refresh + display.period);
    }
    let shortest = *candidates.iter().min_by_key(|candidate| candidate.span)?;
    let min_gap = MIN_GAP.min(period.saturating_sub(shortest.span) / 2);
    let earliest = candidates.into_iter().find(|candidate| candidate.span + min_gap <= period);
    let max_span = shortest.span + period.mul_f64(HYSTERESIS);
    Some(earliest.filter(|candidate| candidate.span <= max_span).unwrap_or(shortest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::simulation::millis;

    /// Creates a display from its next free refresh, its period and its margin, in ms.
    fn create_display(refresh_time: u64, period: u64, margin: u64) -> ScheduledDisplay {
        let grid = RefreshGrid { refresh_time: millis(refresh_time), period: millis(period) };
        ScheduledDisplay { grid, margin: millis(margin) }
    }

    /// Returns the refresh of each display, given as its next free refresh and its period in ms.
    fn plan_refreshes(displays: &[(u64, u64)], release_time: u64) -> Vec<u128> {
        let displays: Vec<_> =
            displays.iter().map(|&(time, period)| create_display(time, period, 0)).collect();
        let start = plan_scanout(&displays, millis(release_time)).unwrap().interval.start;
        displays.iter().map(|display| display.grid.find_next_refresh(start).as_millis()).collect()
    }

    #[test]
    fn margin_counts_from_the_refresh_of_its_own_display() {
        for (late_margin, expected_deadline) in [(1, 99), (7, 99), (9, 97)] {
            let displays = [create_display(100, 20, 1), create_display(106, 20, late_margin)];
            let deadline = plan_scanout(&displays, Duration::ZERO).unwrap().release_deadline;
            assert_eq!(deadline, millis(expected_deadline));

            let plan = |release_time| plan_scanout(&displays, release_time).unwrap().interval;
            assert_eq!(plan(deadline).first_refresh, millis(100));
            assert_eq!(plan(deadline + millis(1)).first_refresh, millis(120));
        }
    }

    #[test]
    fn room_without_displays_has_no_plan() {
        assert_eq!(plan_scanout(&[], millis(5)), None);
    }

    #[test]
    fn late_display_delays_all_genlocked_displays() {
        assert_eq!(plan_refreshes(&[(100, 20), (140, 20), (100, 20)], 0), [140, 140, 140]);
    }

    #[test]
    fn release_between_nearly_equal_refreshes_delays_both() {
        assert_eq!(plan_refreshes(&[(100, 20), (102, 20)], 101), [120, 122]);
    }

    #[test]
    fn display_repeats_frame_only_if_span_becomes_much_shorter() {
        assert_eq!(plan_refreshes(&[(100, 20), (111, 20)], 0), [100, 111]);
        assert_eq!(plan_refreshes(&[(100, 20), (112, 20)], 0), [120, 112]);
    }

    #[test]
    fn much_slower_display_does_not_affect_plan() {
        assert_eq!(plan_refreshes(&[(100, 20), (500, 40)], 0)[0], 100);
    }

    #[test]
    fn slightly_slower_display_sets_pace() {
        assert_eq!(plan_refreshes(&[(100, 17), (100, 17), (130, 20)], 0), [134, 134, 130]);
    }
}
