//! The scan-out of a display's previous frame, from which its missed refreshes are counted.

use std::time::Duration;

use super::messages::ScanoutInterval;

/// Two refresh periods whose ratio exceeds this belong to different rates.
pub(super) const MAX_SAME_RATE_RATIO: f64 = 1.02;

#[derive(Default)]
pub(super) struct ScanoutHistory {
    /// The scan-out of the last frame, if the display has been synchronized since then.
    pub last_scanout: Option<Duration>,
    /// The first refresh of the last frame's interval.
    last_first_refresh: Duration,
}

impl ScanoutHistory {
    /// Records a frame's scan-out on a display with `refresh_period`. Returns the number of
    /// additional refreshes that showed the previous frame.
    pub fn record_scanout(
        &mut self,
        scanout_time: Duration,
        interval: Option<ScanoutInterval>,
        refresh_period: Option<Duration>,
    ) -> u32 {
        let previous_scanout = self.last_scanout.replace(scanout_time);
        let Some(interval) = interval else { return 0 };
        let previous_first_refresh =
            std::mem::replace(&mut self.last_first_refresh, interval.first_refresh);
        let Some(previous_scanout) = previous_scanout else { return 0 };
        // A display that is faster than the room repeats frames without missing any.
        let is_faster = refresh_period
            .is_some_and(|period| period.mul_f64(MAX_SAME_RATE_RATIO) < interval.period);
        let frame_duration = if is_faster {
            interval.first_refresh.saturating_sub(previous_first_refresh)
        } else {
            scanout_time.saturating_sub(previous_scanout)
        };
        (frame_duration.div_duration_f64(interval.period).round() as u32).saturating_sub(1)
    }
}
