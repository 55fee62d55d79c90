//! Estimates how long before a refresh the leader must release a frame for one display.

use std::time::Duration;

/// The shortest time before a refresh at which a driver is assumed to accept a present for it.
const MIN_LATCH_TIME: Duration = Duration::from_millis(1);
/// The factor on the latch time after a present that seemed early enough has missed its refresh.
const LATCH_GROWTH: f64 = 1.4;
/// The latch time shrinks by [`LATCH_DECAY`] after this many frames without a miss. For a
/// compositor that needs the whole time, each attempt costs one late frame.
const LATCH_DECAY_FRAME_COUNT: u32 = 2048;
const LATCH_DECAY: f64 = 0.85;
/// The largest latch time, as a fraction of the period. A present must follow the previous refresh.
const MAX_LATCH_FRACTION: f64 = 0.85;
const MISS_SCORE: u32 = 4;
const MAX_MISS_SCORE: u32 = 32;
/// The factor on earlier delivery times in each frame.
const DELIVERY_DECAY: f64 = 0.998;

pub(super) struct PresentMargin {
    /// The time that the driver or compositor needs between a present and its refresh.
    latch_time: Duration,
    frames_since_latch_change: u32,
    /// It rises with each miss at the largest latch time, and falls by 1 with each hit.
    miss_score: u32,
    /// The decaying maximum of the time from the leader's release to the present call.
    peak_delivery_time: Duration,
    /// The second-highest value, which the margin covers. One stall, as at a window's first frame,
    /// therefore adds no latency; a second one does.
    recurring_delivery_time: Duration,
}

impl Default for PresentMargin {
    fn default() -> Self {
        Self {
            latch_time: MIN_LATCH_TIME,
            frames_since_latch_change: 0,
            miss_score: 0,
            peak_delivery_time: Duration::ZERO,
            recurring_delivery_time: Duration::ZERO,
        }
    }
}

impl PresentMargin {
    pub fn total(&self) -> Duration {
        self.latch_time + self.recurring_delivery_time
    }

    /// Returns whether the display needs its frames earlier than any margin allows.
    pub fn is_exhausted(&self) -> bool {
        self.miss_score >= MAX_MISS_SCORE
    }

    /// Adds one frame's `delivery_time`. A stall adds at most a quarter of the refresh `period`.
    pub fn record_delivery(&mut self, delivery_time: Duration, period: Duration) {
        let sample = delivery_time.min(period / 4);
        let peak = self.peak_delivery_time.mul_f64(DELIVERY_DECAY);
        let recurring = self.recurring_delivery_time.mul_f64(DELIVERY_DECAY);
        self.recurring_delivery_time = recurring.max(sample.min(peak));
        self.peak_delivery_time = peak.max(sample);
    }

    /// Records that a present was shown at the refresh that it preceded.
    pub fn record_hit(&mut self) {
        self.miss_score = self.miss_score.saturating_sub(1);
        self.frames_since_latch_change += 1;
        if self.frames_since_latch_change >= LATCH_DECAY_FRAME_COUNT {
            self.frames_since_latch_change = 0;
            self.latch_time = self.latch_time.mul_f64(LATCH_DECAY).max(MIN_LATCH_TIME);
        }
    }

    /// Records that a present missed the refresh that it preceded by `lead_time`.
    pub fn record_miss(&mut self, lead_time: Duration, period: Duration) {
        let max_latch_time = period.mul_f64(MAX_LATCH_FRACTION);
        if self.latch_time >= max_latch_time.mul_f64(LATCH_DECAY) {
            self.miss_score += MISS_SCORE;
        }
        if lead_time >= self.latch_time {
            self.frames_since_latch_change = 0;
            self.latch_time = self.latch_time.mul_f64(LATCH_GROWTH).min(max_latch_time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::simulation::millis;

    /// Returns the margin in whole ms, without the latch time, after deliveries in ms.
    fn compute_delivery_margin(delivery_times: &[u64]) -> f64 {
        let mut margin = PresentMargin::default();
        for &delivery_time in delivery_times {
            margin.record_delivery(millis(delivery_time), millis(32));
        }
        (margin.total() - MIN_LATCH_TIME).div_duration_f64(millis(1)).round()
    }

    #[test]
    fn single_stall_does_not_raise_margin() {
        assert_eq!(compute_delivery_margin(&[26, 1, 1, 1]), 1.0);
        assert_eq!(compute_delivery_margin(&[1, 1, 6, 1]), 1.0);
    }

    #[test]
    fn recurring_stall_raises_margin_by_at_most_a_quarter_period() {
        assert_eq!(compute_delivery_margin(&[6, 1, 5, 1]), 5.0);
        assert_eq!(compute_delivery_margin(&[26, 1, 26, 1]), 8.0);
    }
}
