//! A simulated node's clock, which has its own offset and rate, as a real one does.

use std::time::Duration;

use fastrand::Rng;

use super::millis;

#[derive(Clone, Copy, Default)]
pub struct SimulatedClock {
    offset: Duration,
    rate: f64,
}

impl SimulatedClock {
    pub fn new(random: &mut Rng) -> Self {
        Self { offset: millis(random.u64(..1_000_000)), rate: 1.0 + 2e-4 * (random.f64() - 0.5) }
    }

    /// Returns the clock's time at the simulation time `now`.
    pub fn read(self, now: Duration) -> Duration {
        self.offset + now.mul_f64(self.rate)
    }

    pub fn to_simulation_time(self, local_time: Duration) -> Duration {
        let seconds = local_time.saturating_sub(self.offset).as_secs_f64() / self.rate;
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }
}
