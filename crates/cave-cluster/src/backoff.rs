//! Exponential backoff.

use std::time::Duration;

/// A delay that starts at zero, and then doubles from an initial value up to a maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    initial_delay: Duration,
    max_delay: Duration,
    delay: Duration,
}

impl Backoff {
    /// Creates a backoff whose delay is zero until the first [`increase`](Self::increase).
    pub const fn new(initial_delay: Duration, max_delay: Duration) -> Self {
        Self { initial_delay, max_delay, delay: Duration::ZERO }
    }

    /// Returns the current delay.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// Doubles the delay, within `initial_delay..=max_delay`, and returns the result.
    pub fn increase(&mut self) -> Duration {
        self.delay = self.delay.saturating_mul(2).max(self.initial_delay).min(self.max_delay);
        self.delay
    }

    /// Sets the delay to zero, so that the next [`increase`](Self::increase) returns `initial_delay`.
    pub fn reset(&mut self) {
        self.delay = Duration::ZERO;
    }

    /// Sets the delay to `initial_delay`, and returns it.
    pub fn restart(&mut self) -> Duration {
        self.reset();
        self.increase()
    }

    /// Shortens the current delay to at most `limit`. Later increases start from the result.
    pub fn limit_to(&mut self, limit: Duration) {
        self.delay = self.delay.min(limit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));

    #[test]
    fn delay_doubles_up_to_maximum() {
        let mut backoff = BACKOFF;
        assert_eq!(backoff.delay(), Duration::ZERO);
        let delays: Vec<_> = (0..5).map(|_| backoff.increase().as_secs()).collect();
        assert_eq!(delays, [1, 2, 4, 5, 5]);
    }

    #[test]
    fn restart_returns_initial_delay() {
        let mut backoff = BACKOFF;
        backoff.increase();
        backoff.increase();
        assert_eq!(backoff.restart(), Duration::from_secs(1));
    }

    #[test]
    fn increase_continues_from_limited_delay() {
        let mut backoff = BACKOFF;
        for _ in 0..4 {
            backoff.increase();
        }
        backoff.limit_to(Duration::from_secs(1));
        assert_eq!(backoff.increase(), Duration::from_secs(2));
    }
}
