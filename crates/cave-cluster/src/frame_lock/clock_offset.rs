//! The offset between the leader's clock and one node's, from the times of their messages.
//!
//! A message is never received before it is sent, so each one bounds the offset on one side. The
//! bounds widen with the possible drift, and the estimate is their midpoint.

use std::time::Duration;

/// The largest difference in rate that two clocks are assumed to have.
const MAX_DRIFT: f64 = 2e-4;

/// The times of a message to a node and of its reply.
#[derive(Clone, Copy)]
pub(super) struct RoundTrip {
    /// On the leader's clock.
    pub request_sent_at: Duration,
    /// On the node's clock.
    pub request_received_at: Duration,
    /// On the node's clock.
    pub reply_sent_at: Duration,
    /// On the leader's clock.
    pub reply_received_at: Duration,
}

/// Bounds on the node's time minus the leader's time, in seconds.
#[derive(Clone, Copy)]
pub(super) struct ClockOffset {
    min: f64,
    max: f64,
    updated_at: Duration,
}

impl ClockOffset {
    pub const UNKNOWN: Self =
        Self { min: f64::NEG_INFINITY, max: f64::INFINITY, updated_at: Duration::ZERO };

    pub fn update(&mut self, trip: RoundTrip) {
        let min = trip.reply_sent_at.as_secs_f64() - trip.reply_received_at.as_secs_f64();
        let max = trip.request_received_at.as_secs_f64() - trip.request_sent_at.as_secs_f64();
        let drift = MAX_DRIFT * (trip.reply_received_at - self.updated_at).as_secs_f64();
        self.min = min.max(self.min - drift);
        self.max = max.min(self.max + drift);
        self.updated_at = trip.reply_received_at;
        // The bounds contradict each other if a clock has jumped, or a machine has restarted.
        if self.min > self.max {
            self.min = min;
            self.max = max;
        }
    }

    pub fn to_node_time(self, leader_time: Duration) -> Duration {
        add_seconds(leader_time, self.estimate())
    }

    pub fn to_leader_time(self, node_time: Duration) -> Duration {
        add_seconds(node_time, -self.estimate())
    }

    fn estimate(self) -> f64 {
        self.min.midpoint(self.max)
    }
}

/// Returns zero if the sum is negative, as it is for a time before a machine started.
fn add_seconds(time: Duration, seconds: f64) -> Duration {
    Duration::try_from_secs_f64(time.as_secs_f64() + seconds).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use cave_test_support::random::for_each_seed;
    use fastrand::Rng;

    use super::*;
    use crate::frame_lock::simulation::millis;

    /// Exchanges messages for a second from `start`, and returns the error of the estimate.
    fn measure_error(
        offset: &mut ClockOffset,
        start: Duration,
        true_offset: Duration,
        random: &mut Rng,
    ) -> Duration {
        let read_node_clock = |time: Duration| true_offset + time.mul_f64(1.0001);
        for index in 0..60 {
            let sent_at = start + millis(16 * index);
            let received_at = sent_at + Duration::from_micros(random.u64(50..1000));
            let replied_at = received_at + millis(5);
            offset.update(RoundTrip {
                request_sent_at: sent_at,
                request_received_at: read_node_clock(received_at),
                reply_sent_at: read_node_clock(replied_at),
                reply_received_at: replied_at + Duration::from_micros(random.u64(50..1000)),
            });
        }
        let end = start + millis(960);
        offset.to_node_time(end).abs_diff(read_node_clock(end))
    }

    #[test]
    fn estimate_follows_drift_and_jumps_despite_jitter() {
        for_each_seed(20, |random| {
            let mut offset = ClockOffset::UNKNOWN;
            for (start, true_offset) in [(0, 500_000), (1000, 7), (2000, 9000)] {
                let error = measure_error(&mut offset, millis(start), millis(true_offset), random);
                assert!(error < Duration::from_micros(150), "{error:?}");
            }
        });
    }
}
