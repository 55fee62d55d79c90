//! Estimates a display's refresh times from the times at which a thread observed its scan-outs.
//!
//! A thread wakes late by a varying delay, and never early. The estimate therefore follows a low
//! quantile of the observations instead of their mean.

use std::collections::VecDeque;
use std::time::Duration;

use super::refresh_grid::RefreshGrid;

const MAX_SAMPLE_COUNT: usize = 128;
/// The fraction of the observations that precede the estimated refresh.
const FITTED_QUANTILE: f64 = 0.2;
/// An observation belongs to a refresh if it precedes it by at most this fraction of the period.
const MAX_EARLY_FRACTION: f64 = 0.25;
/// An observation that is further than this fraction of the period from its refresh is an outlier.
const OUTLIER_FRACTION: f64 = 0.125;
/// The score at which the display's rate or phase counts as changed. An outlier adds 1.
const MAX_MISMATCH_SCORE: u32 = 12;
/// What a second scan-out for one refresh adds to the score. A display whose rate has doubled has
/// one for every matching observation.
const DUPLICATE_SCORE: u32 = 4;
/// What a matching observation subtracts from the score.
const MATCH_SCORE: u32 = 2;

#[derive(Clone, Copy)]
struct Sample {
    /// The number of refreshes since the first sample.
    refresh_index: f64,
    seconds: f64,
}

pub(super) struct DisplayClock {
    samples: VecDeque<Sample>,
    /// The estimated time of refresh 0, in seconds.
    origin: f64,
    /// The estimated refresh period, in seconds.
    period: f64,
    last_refresh_index: f64,
    mismatch_score: u32,
}

impl DisplayClock {
    /// Fits a clock to `observations`, which are at least two increasing times whose differences are
    /// near multiples of `approximate_period`.
    pub fn new(observations: &[Duration], approximate_period: Duration) -> Self {
        let origin = observations[0].as_secs_f64();
        let mut samples = VecDeque::from([Sample { refresh_index: 0.0, seconds: origin }]);
        let mut refresh_index = 0.0;
        for [earlier, later] in observations.array_windows() {
            refresh_index += (*later - *earlier).div_duration_f64(approximate_period).round();
            samples.push_back(Sample { refresh_index, seconds: later.as_secs_f64() });
        }
        let period = approximate_period.as_secs_f64();
        let mut clock =
            Self { samples, origin, period, last_refresh_index: refresh_index, mismatch_score: 0 };
        // Each fit selects its quantiles relative to the previous estimate.
        for _ in 0..4 {
            clock.fit_samples();
        }
        clock
    }

    /// Returns the refresh times around `time`.
    pub fn get_grid(&self, time: Duration) -> RefreshGrid {
        let refresh_index = ((time.as_secs_f64() - self.origin) / self.period).ceil();
        RefreshGrid {
            refresh_time: self.compute_refresh_time(refresh_index),
            period: self.period(),
        }
    }

    pub fn period(&self) -> Duration {
        Duration::from_secs_f64(self.period)
    }

    /// Returns whether the recent observations agree with the estimate.
    pub fn is_valid(&self) -> bool {
        self.mismatch_score < MAX_MISMATCH_SCORE
    }

    /// Returns the distance of `time` from the nearest refresh, in periods.
    pub fn compute_error(&self, time: Duration) -> f64 {
        let position = (time.as_secs_f64() - self.origin) / self.period;
        (position - position.round()).abs()
    }

    /// Adds a scan-out that was observed at `time`, and returns the time of its refresh.
    pub fn observe_scanout(&mut self, time: Duration) -> Duration {
        let seconds = time.as_secs_f64();
        let position = (seconds - self.origin) / self.period;
        let refresh_index = (position + MAX_EARLY_FRACTION).floor();
        let previous_index = std::mem::replace(&mut self.last_refresh_index, refresh_index);
        if refresh_index <= previous_index {
            self.mismatch_score += DUPLICATE_SCORE;
        } else if self.compute_error(time) > OUTLIER_FRACTION {
            self.mismatch_score += 1;
        } else {
            self.mismatch_score = self.mismatch_score.saturating_sub(MATCH_SCORE);
            if self.samples.len() >= MAX_SAMPLE_COUNT {
                self.samples.pop_front();
            }
            self.samples.push_back(Sample { refresh_index, seconds });
            self.fit_samples();
        }
        self.compute_refresh_time(refresh_index).min(time)
    }

    fn compute_refresh_time(&self, refresh_index: f64) -> Duration {
        Duration::from_secs_f64((self.origin + refresh_index * self.period).max(0.0))
    }

    /// Moves the estimate onto the line through the low quantiles of the samples' two halves.
    fn fit_samples(&mut self) {
        let middle = self.samples.len() / 2;
        let older = self.summarize_samples(0..middle);
        let newer = self.summarize_samples(middle..self.samples.len());
        let refresh_count = newer.refresh_index - older.refresh_index;
        if refresh_count >= 1.0 && newer.seconds > older.seconds {
            self.period = (newer.seconds - older.seconds) / refresh_count;
            self.origin = newer.seconds - newer.refresh_index * self.period;
        }
    }

    /// Returns the point that represents the samples in `range`: their mean index, and the time at
    /// which [`FITTED_QUANTILE`] of them are earlier than a line with the estimated period.
    fn summarize_samples(&self, range: std::ops::Range<usize>) -> Sample {
        let mut origins = Vec::with_capacity(range.len());
        let mut index_sum = 0.0;
        for sample in self.samples.range(range) {
            origins.push(sample.seconds - sample.refresh_index * self.period);
            index_sum += sample.refresh_index;
        }
        let refresh_index = index_sum / origins.len() as f64;
        let rank = (origins.len() as f64 * FITTED_QUANTILE) as usize;
        let (_, origin, _) = origins.select_nth_unstable_by(rank, f64::total_cmp);
        Sample { refresh_index, seconds: *origin + refresh_index * self.period }
    }
}

#[cfg(test)]
mod tests {
    use cave_test_support::random::for_each_seed;

    use super::*;
    use crate::frame_lock::simulation::millis;

    fn create_exact_clock() -> DisplayClock {
        let observations: Vec<_> = (0..12).map(|index| millis(1000 + 10 * index)).collect();
        DisplayClock::new(&observations, millis(10))
    }

    #[test]
    fn estimate_ignores_late_wakeups() {
        for_each_seed(20, |random| {
            let period = Duration::from_secs_f64(1.0 / 59.94);
            let mut observe = |index: u32| {
                let max_delay_micros = if random.u8(..5) == 0 { 6000 } else { 200 };
                millis(5000)
                    + period * index
                    + Duration::from_micros(random.u64(..max_delay_micros))
            };
            let observations: Vec<_> = (0..12).map(&mut observe).collect();
            let mut clock = DisplayClock::new(&observations, Duration::from_secs(1) / 60);
            for index in 12..300 {
                clock.observe_scanout(observe(index));
            }
            let expected = millis(5000) + period * 301;
            let estimate = clock.get_grid(expected - period / 2).refresh_time;
            assert!(estimate.abs_diff(expected) < Duration::from_micros(120), "{estimate:?}");
            assert!(clock.period().abs_diff(period) < Duration::from_micros(1));
        });
    }

    #[test]
    fn late_observation_is_assigned_to_its_refresh() {
        let refresh_time = create_exact_clock().observe_scanout(millis(1206));
        assert!(refresh_time.abs_diff(millis(1200)) < Duration::from_micros(1), "{refresh_time:?}");
    }

    #[test]
    fn phase_change_invalidates_clock() {
        let mut clock = create_exact_clock();
        for index in 0..u64::from(MAX_MISMATCH_SCORE) {
            assert!(clock.is_valid());
            clock.observe_scanout(millis(1204 + 10 * index));
        }
        assert!(!clock.is_valid());
    }
}
