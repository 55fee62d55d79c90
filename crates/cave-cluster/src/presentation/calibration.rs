//! Measures whether a display has vsync, and its refresh period, from a burst of presents.
//!
//! With vsync, consecutive presents complete a whole number of periods apart. Without it, they
//! complete after the time of a copy, which can be just as regular. Every second present is
//! therefore delayed by a fraction of the last interval, which only vsync absorbs.

use std::time::Duration;

use super::display_clock::DisplayClock;

const OBSERVATION_COUNT: usize = 12;
/// A display whose present takes this long is stalled, and the present is not a sample.
pub(super) const MAX_PRESENT_DURATION: Duration = Duration::from_millis(250);
/// The period of a 500 Hz display.
const MIN_PERIOD: Duration = Duration::from_millis(2);
/// The delays of every second present, in turn, as fractions of the shortest recent interval. The
/// longer one reveals a compositor that takes two refreshes for each present.
const DELAY_FRACTIONS: [f64; 2] = [0.7, 0.45];
/// An observation is regular if it is within this fraction of a period from a fitted refresh.
const MAX_ERROR_FRACTION: f64 = 0.08;
/// The number of observations that must be regular. Without vsync, about half are.
const MIN_REGULAR_COUNT: usize = 9;

pub(super) enum CalibrationResult {
    Vsync(DisplayClock),
    NoVsync,
}

#[derive(Default)]
pub(super) struct Calibration {
    /// The scan-outs since the last gap of [`MAX_PRESENT_DURATION`].
    observations: Vec<Duration>,
    /// The presents that completed promptly, including those before a gap.
    prompt_present_count: usize,
}

impl Calibration {
    /// Returns the earliest time of the next present.
    pub fn get_next_present_time(&self) -> Duration {
        match self.observations[..] {
            [.., first, second, last] if !self.observations.len().is_multiple_of(2) => {
                let fraction = DELAY_FRACTIONS[self.observations.len() / 2 % 2];
                last + (last - second).min(second - first).mul_f64(fraction)
            }
            _ => Duration::ZERO,
        }
    }

    /// Adds a present that was called at `presented_at` and observed at `now`. Returns the result
    /// once there are enough observations.
    pub fn observe_scanout(
        &mut self,
        now: Duration,
        presented_at: Duration,
    ) -> Option<CalibrationResult> {
        if self.observations.last().is_some_and(|&last| now >= last + MAX_PRESENT_DURATION) {
            self.observations.clear();
        }
        if now < presented_at + MAX_PRESENT_DURATION {
            self.observations.push(now);
            self.prompt_present_count += 1;
        }
        // Presents that queue behind very slow draws never form a burst.
        if self.prompt_present_count >= 2 * OBSERVATION_COUNT
            && self.observations.len() < OBSERVATION_COUNT
        {
            return Some(CalibrationResult::NoVsync);
        }
        (self.observations.len() >= OBSERVATION_COUNT).then(|| self.classify_observations())
    }

    fn classify_observations(&self) -> CalibrationResult {
        let mut intervals: Vec<_> =
            self.observations.array_windows().map(|[earlier, later]| *later - *earlier).collect();
        intervals.sort_unstable();
        // A late observation shortens the next interval, and a missed refresh doubles one.
        let period = intervals[intervals.len() / 3];
        if period < MIN_PERIOD {
            return CalibrationResult::NoVsync;
        }
        let clock = DisplayClock::new(&self.observations, period);
        let is_regular = |time: &&Duration| clock.compute_error(**time) <= MAX_ERROR_FRACTION;
        if self.observations.iter().filter(is_regular).count() < MIN_REGULAR_COUNT {
            return CalibrationResult::NoVsync;
        }
        CalibrationResult::Vsync(clock)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::simulation::millis;
    use crate::presentation::RefreshGrid;

    /// Calibrates a display that completes a present at `get_completion_time(present_time)`.
    fn measure_period(get_completion_time: impl Fn(Duration) -> Duration) -> Option<Duration> {
        let mut calibration = Calibration::default();
        let mut now = millis(1000);
        for _ in 0..100 {
            let presented_at = now.max(calibration.get_next_present_time());
            now = get_completion_time(presented_at);
            match calibration.observe_scanout(now, presented_at) {
                Some(CalibrationResult::Vsync(clock)) => return Some(clock.period()),
                Some(CalibrationResult::NoVsync) => return None,
                None => {}
            }
        }
        Some(Duration::MAX)
    }

    #[test]
    fn period_is_measured_without_nominal_rate() {
        for rate in [24, 30, 60, 120, 360] {
            let period = Duration::from_secs(1) / rate;
            let grid = RefreshGrid { refresh_time: millis(3), period };
            let measured = measure_period(|time| grid.find_next_refresh(time + period / 3));
            assert!(measured.unwrap().abs_diff(period) < Duration::from_micros(1), "{measured:?}");
        }
    }

    #[test]
    fn constant_copy_time_is_not_vsync() {
        for copy_time in [Duration::ZERO, millis(1), millis(8), millis(40)] {
            assert_eq!(measure_period(|time| time + copy_time), None, "{copy_time:?}");
        }
    }

    #[test]
    fn blanked_display_gives_no_result() {
        assert_eq!(measure_period(|time| time + millis(1000)), Some(Duration::MAX));
    }
}
