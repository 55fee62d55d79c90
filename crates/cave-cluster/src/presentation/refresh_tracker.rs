//! What is known about a display's refresh: nothing yet, its clock, or that it has no vsync.

use std::time::Duration;

use super::calibration::{Calibration, CalibrationResult};
use super::display_clock::DisplayClock;
use crate::backoff::Backoff;

/// The time until a display that seemed to have no vsync is calibrated again. A busy machine can
/// make the refreshes of any display seem irregular.
const RECALIBRATION_BACKOFF: Backoff =
    Backoff::new(Duration::from_secs(1), Duration::from_secs(256));
/// Presents that complete sooner than this have not waited for a refresh.
const MIN_VSYNC_WAIT: Duration = Duration::from_millis(2);
/// A display is not calibrated again while its frames are further apart than this, since the burst
/// would queue behind their draws.
const MAX_RECALIBRATION_SPACING: Duration = Duration::from_millis(100);
/// After a present of this duration, the display may have restarted with another rate or phase.
const MAX_STALL_DURATION: Duration = Duration::from_millis(500);
/// A clock that becomes invalid sooner than this after its calibration does not describe the display.
const MIN_CLOCK_LIFETIME: Duration = Duration::from_secs(30);
const MAX_WRONG_CLOCK_COUNT: u32 = 2;

pub(super) enum RefreshMode {
    Unknown,
    Vsync(DisplayClock),
    NoVsync { recalibration_time: Duration },
}

pub(super) struct RefreshTracker {
    pub mode: RefreshMode,
    /// It runs while the mode is `Unknown`, and at times while it is `NoVsync`.
    pub calibration: Option<Calibration>,
    recalibration_backoff: Backoff,
    last_observation_time: Duration,
    calibrated_at: Duration,
    /// The number of consecutive clocks that became invalid within [`MIN_CLOCK_LIFETIME`].
    wrong_clock_count: u32,
}

impl Default for RefreshTracker {
    fn default() -> Self {
        Self {
            mode: RefreshMode::Unknown,
            calibration: Some(Calibration::default()),
            recalibration_backoff: RECALIBRATION_BACKOFF,
            last_observation_time: Duration::ZERO,
            calibrated_at: Duration::ZERO,
            wrong_clock_count: 0,
        }
    }
}

impl RefreshTracker {
    pub fn clock(&self) -> Option<&DisplayClock> {
        match &self.mode {
            RefreshMode::Vsync(clock) => Some(clock),
            RefreshMode::Unknown | RefreshMode::NoVsync { .. } => None,
        }
    }

    /// Adds a present that was called at `presented_at` and observed at `now`. Returns the best
    /// estimate of its scan-out time.
    pub fn observe_scanout(&mut self, now: Duration, presented_at: Duration) -> Duration {
        let previous_time = std::mem::replace(&mut self.last_observation_time, now);
        if let Some(calibration) = &mut self.calibration {
            if let Some(result) = calibration.observe_scanout(now, presented_at) {
                self.finish_calibration(now, result);
            }
            return now;
        }
        match &mut self.mode {
            RefreshMode::Vsync(clock) => {
                let scanout_time = clock.observe_scanout(now);
                let has_stalled = now >= presented_at + MAX_STALL_DURATION;
                if clock.is_valid() && !has_stalled {
                    return scanout_time;
                }
                self.discard_clock(now, has_stalled);
            }
            RefreshMode::NoVsync { recalibration_time } => {
                if now >= *recalibration_time
                    && now >= presented_at + MIN_VSYNC_WAIT
                    && now < previous_time + MAX_RECALIBRATION_SPACING
                {
                    self.calibration = Some(Calibration::default());
                }
            }
            RefreshMode::Unknown => {}
        }
        now
    }

    /// Starts a new calibration, unless the clocks of this display keep proving wrong. That happens
    /// with a variable refresh rate, and with a driver that hides when it releases an image.
    fn discard_clock(&mut self, now: Duration, has_stalled: bool) {
        if has_stalled || now >= self.calibrated_at + MIN_CLOCK_LIFETIME {
            *self = Self::default();
            return;
        }
        self.wrong_clock_count += 1;
        if self.wrong_clock_count > MAX_WRONG_CLOCK_COUNT {
            self.stop_tracking(now);
        } else {
            self.mode = RefreshMode::Unknown;
            self.calibration = Some(Calibration::default());
        }
    }

    /// Discards the clock of a display that cannot follow a schedule.
    pub fn stop_tracking(&mut self, now: Duration) {
        self.finish_calibration(now, CalibrationResult::NoVsync);
    }

    /// Returns whether the display has no clock, and none is being measured.
    pub fn is_untracked(&self) -> bool {
        self.calibration.is_none() && matches!(self.mode, RefreshMode::NoVsync { .. })
    }

    fn finish_calibration(&mut self, now: Duration, result: CalibrationResult) {
        self.calibration = None;
        self.calibrated_at = now;
        self.mode = match result {
            CalibrationResult::Vsync(clock) => RefreshMode::Vsync(clock),
            CalibrationResult::NoVsync => RefreshMode::NoVsync {
                recalibration_time: now + self.recalibration_backoff.increase(),
            },
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::simulation::millis;

    #[test]
    fn variable_refresh_rate_ends_as_no_vsync() {
        let min_period = millis(10);
        let mut tracker = RefreshTracker::default();
        let mut last_scanout = millis(1000);
        let mut calibration_present_count = 0;
        for _ in 0..1000 {
            let presented_at = match &tracker.calibration {
                Some(calibration) => {
                    calibration_present_count += 1;
                    calibration.get_next_present_time().max(last_scanout)
                }
                None => {
                    let grid =
                        tracker.clock().map(|clock| clock.get_grid(last_scanout + min_period * 2));
                    grid.map_or(last_scanout + millis(17), |grid| grid.refresh_time - millis(3))
                }
            };
            last_scanout = presented_at.max(last_scanout + min_period);
            tracker.observe_scanout(last_scanout, presented_at);
        }
        assert!(matches!(tracker.mode, RefreshMode::NoVsync { .. }));
        assert_eq!(calibration_present_count, 36);
    }
}
