//! The refresh times of one display.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The times `refresh_time + n * period`, for every integer `n`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefreshGrid {
    /// The start of one refresh.
    pub refresh_time: Duration,
    /// The time between two refreshes. It is not zero.
    pub period: Duration,
}

impl RefreshGrid {
    /// Returns the first refresh at or after `time`.
    pub fn find_next_refresh(&self, time: Duration) -> Duration {
        let period = self.period.as_nanos() as i128;
        let offset = self.refresh_time.as_nanos() as i128 - time.as_nanos() as i128;
        time + Duration::from_nanos(offset.rem_euclid(period) as u64)
    }

    /// Returns this grid with its `refresh_time` advanced, if necessary, to at least `time`.
    pub fn advance_to(self, time: Duration) -> Self {
        Self { refresh_time: self.find_next_refresh(time.max(self.refresh_time)), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::simulation::millis;

    const GRID: RefreshGrid = RefreshGrid { refresh_time: millis(105), period: millis(10) };

    #[test]
    fn next_refresh_is_found_on_both_sides_of_refresh_time() {
        for (time, expected) in [(0, 5), (95, 95), (96, 105), (105, 105), (1006, 1015)] {
            assert_eq!(GRID.find_next_refresh(millis(time)), millis(expected));
        }
    }

    #[test]
    fn advancing_never_moves_refresh_time_back() {
        assert_eq!(GRID.advance_to(millis(20)), GRID);
        assert_eq!(GRID.advance_to(millis(106)).refresh_time, millis(115));
    }
}
