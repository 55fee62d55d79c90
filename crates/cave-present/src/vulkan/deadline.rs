//! One timeout over several consecutive waits.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    #[expect(clippy::disallowed_methods, reason = "a driver's waits take real time")]
    pub fn after(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    pub fn get_remaining(self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }

    /// Returns a Vulkan timeout. It is never `u64::MAX`, which means none, and drivers can add it
    /// to their clock without overflow.
    pub fn get_remaining_ns(self) -> u64 {
        self.get_remaining().min(Duration::from_hours(1)).as_nanos() as u64
    }

    pub fn has_passed(self) -> bool {
        self.get_remaining().is_zero()
    }

    pub fn select_earlier(self, other: Self) -> Self {
        if self.get_remaining() <= other.get_remaining() { self } else { other }
    }
}
