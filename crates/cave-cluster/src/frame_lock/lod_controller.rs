//! Adaptive level of detail: raises the LOD error on all walls alike while the room cannot hold
//! its frame rate, and lowers it again when there is time to spare.

use std::time::Duration;

use crate::backoff::Backoff;

/// The error is raised once the time in late frames exceeds the time in other frames by this much.
const OVERLOAD_THRESHOLD: Duration = Duration::from_millis(500);
/// The most that one frame adds to either total, so that a single stall does not reduce detail.
const MAX_FRAME_WEIGHT: Duration = Duration::from_millis(100);
/// A frame whose utilization is below this value counts towards lowering the error.
const UNDERLOAD_UTILIZATION: f64 = 0.8;
/// The underload time after which the error is lowered. It increases each time that lowering the
/// error causes an overload, which limits oscillation between two levels.
const RECOVERY_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(16));

/// The factor on the weight of a frame that was drawn within a period but missed its refresh. The
/// error then rises if about one frame in eight does so.
const MISSED_REFRESH_WEIGHT: u32 = 4;

/// How much of its time one frame needed.
#[derive(Clone, Copy)]
pub(super) struct FrameLoad {
    /// The fraction of the frame period that the slowest node took to draw.
    pub utilization: f64,
    /// Whether the displays had to repeat the previous frame.
    pub has_missed_refresh: bool,
}

pub(super) struct LodController {
    max_error_scale: f32,
    overload_time: Duration,
    underload_time: Duration,
    recovery_backoff: Backoff,
    /// Whether the last adjustment lowered the error.
    has_just_recovered: bool,
}

impl LodController {
    pub fn new(max_error_scale: f32) -> Self {
        let mut recovery_backoff = RECOVERY_BACKOFF;
        recovery_backoff.restart();
        Self {
            max_error_scale,
            overload_time: Duration::ZERO,
            underload_time: Duration::ZERO,
            recovery_backoff,
            has_just_recovered: false,
        }
    }

    /// Returns the next frame's LOD error scale. The previous frame had `error_scale`, lasted
    /// `elapsed`, and caused `load`.
    ///
    /// Each adjustment changes the scale by √2, which about halves or doubles the triangle count.
    pub fn update(&mut self, error_scale: f32, load: FrameLoad, elapsed: Duration) -> f32 {
        self.record_load(load, elapsed);
        let is_underloaded = self.underload_time >= self.recovery_backoff.delay();
        if !is_underloaded && self.overload_time < OVERLOAD_THRESHOLD {
            return error_scale;
        }

        if self.has_just_recovered && is_underloaded {
            self.recovery_backoff.restart();
        } else if self.has_just_recovered {
            self.recovery_backoff.increase();
        }
        self.has_just_recovered = is_underloaded && error_scale > 1.0;
        self.overload_time = Duration::ZERO;
        self.underload_time = Duration::ZERO;

        let level = (2.0 * error_scale.log2()).round();
        let next_level = if is_underloaded { level - 1.0 } else { level + 1.0 };
        (next_level / 2.0).exp2().clamp(1.0, self.max_error_scale)
    }

    fn record_load(&mut self, load: FrameLoad, elapsed: Duration) {
        let weight = elapsed.min(MAX_FRAME_WEIGHT);
        if load.utilization > 1.0 {
            self.overload_time += weight;
        } else if load.has_missed_refresh {
            self.overload_time += (weight * MISSED_REFRESH_WEIGHT).min(MAX_FRAME_WEIGHT);
        } else {
            self.overload_time = self.overload_time.saturating_sub(weight);
        }
        if load.utilization < UNDERLOAD_UTILIZATION && !load.has_missed_refresh {
            self.underload_time += weight;
        } else {
            self.underload_time = self.underload_time.saturating_sub(weight);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::SQRT_2;

    use super::*;
    use crate::frame_lock::simulation::millis;

    const FRAME_DURATION: Duration = millis(10);
    const OVERLOAD: f64 = 1.5;
    const UNDERLOAD: f64 = 0.5;

    struct Fixture {
        controller: LodController,
        error_scale: f32,
    }

    impl Fixture {
        fn new(error_scale: f32) -> Self {
            Self { controller: LodController::new(4.0), error_scale }
        }

        /// Returns the time until the scale changes, or `None` if it is constant for a minute.
        fn run_until_change(&mut self, utilization: f64) -> Option<Duration> {
            let initial_scale = self.error_scale;
            let load = FrameLoad { utilization, has_missed_refresh: false };
            for frame_count in 1..=6000 {
                self.error_scale = self.controller.update(initial_scale, load, FRAME_DURATION);
                if self.error_scale != initial_scale {
                    return Some(FRAME_DURATION * frame_count);
                }
            }
            None
        }
    }

    #[test]
    fn overload_raises_scale_stepwise_to_maximum() {
        let mut fixture = Fixture::new(1.0);
        for expected in [SQRT_2, 2.0, 2.0 * SQRT_2, 4.0] {
            assert_eq!(fixture.run_until_change(OVERLOAD), Some(OVERLOAD_THRESHOLD));
            assert!((fixture.error_scale - expected).abs() < 1e-6, "{}", fixture.error_scale);
        }
        assert_eq!(fixture.run_until_change(OVERLOAD), None);
    }

    #[test]
    fn underload_lowers_scale_stepwise_to_one() {
        let mut fixture = Fixture::new(2.0);
        for expected in [Some(millis(1000)), Some(millis(1000)), None] {
            assert_eq!(fixture.run_until_change(UNDERLOAD), expected);
        }
        assert_eq!(fixture.error_scale, 1.0);
    }

    #[test]
    fn utilization_between_thresholds_keeps_scale() {
        assert_eq!(Fixture::new(2.0).run_until_change(0.9), None);
    }

    #[test]
    fn single_long_frame_keeps_scale() {
        let load = FrameLoad { utilization: 600.0, has_missed_refresh: true };
        assert_eq!(LodController::new(4.0).update(1.0, load, millis(10_000)), 1.0);
    }

    #[test]
    fn recovery_delay_doubles_while_scale_oscillates() {
        let mut fixture = Fixture::new(2.0);
        for expected_seconds in [1, 2, 4, 8, 16, 16] {
            let expected = Duration::from_secs(expected_seconds);
            assert_eq!(fixture.run_until_change(UNDERLOAD), Some(expected));
            fixture.run_until_change(OVERLOAD);
        }
    }
}
