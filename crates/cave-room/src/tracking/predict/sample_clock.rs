//! Estimates when samples were measured, by removing network jitter from their arrival times.

/// An estimate that differs from the arrival time by more than this many seconds is restarted.
const RESYNC_THRESHOLD: f64 = 0.1;
/// Dropped samples are detected only after this many samples.
const WARM_UP_SAMPLE_COUNT: f64 = 16.0;
/// The minimum weight of a new sample in the estimate of the period.
const MIN_GAIN: f64 = 0.01;

/// A phase-locked loop on the sample stream. Times are seconds on the local clock, except for
/// timestamps, which are on the tracker's.
#[derive(Clone, Copy, Default)]
pub(super) struct SampleClock {
    last_arrival_time: f64,
    last_timestamp: Option<f64>,
    last_sample_time: f64,
    sample_count: f64,
    period: f64,
    /// The mean absolute difference between arrival times and their predictions.
    jitter: f64,
}

impl SampleClock {
    pub fn restart(&mut self, arrival_time: f64, timestamp: Option<f64>) {
        *self = Self {
            last_arrival_time: arrival_time,
            last_timestamp: timestamp,
            last_sample_time: arrival_time,
            ..Self::default()
        };
    }

    /// Returns whether `timestamp` is slightly earlier than that of the last sample.
    pub fn is_out_of_order(&self, timestamp: Option<f64>) -> bool {
        self.seconds_since_last(timestamp)
            .is_some_and(|seconds| (-RESYNC_THRESHOLD..0.0).contains(&seconds))
    }

    /// Returns the measurement time of the next sample. It advances by the difference of the
    /// timestamps if there are any, and otherwise by whole periods.
    pub fn estimate_sample_time(&mut self, arrival_time: f64, timestamp: Option<f64>) -> f64 {
        self.sample_count += 1.0;
        let step = match self.seconds_since_last(timestamp) {
            Some(seconds) if seconds > 0.0 => seconds,
            _ => {
                let period_count = self.count_elapsed_periods(arrival_time);
                self.update_period(arrival_time, period_count);
                period_count * self.period
            }
        };
        let error = arrival_time - self.last_sample_time - step;
        if error.abs() > RESYNC_THRESHOLD {
            self.restart(arrival_time, timestamp);
        } else {
            let gain = (2.0 * MIN_GAIN).max(1.0 / self.sample_count);
            self.jitter += gain * (error.abs() - self.jitter);
            self.last_sample_time += (step + gain * error).max(0.0);
            self.last_arrival_time = arrival_time;
            self.last_timestamp = timestamp;
        }
        self.last_sample_time
    }

    fn seconds_since_last(&self, timestamp: Option<f64>) -> Option<f64> {
        Some(timestamp? - self.last_timestamp?)
    }

    /// Returns 1 plus the number of samples that appear to have been dropped.
    fn count_elapsed_periods(&self, arrival_time: f64) -> f64 {
        let lateness = arrival_time - self.last_sample_time - self.period;
        let tolerance = (4.0 * self.jitter).max(0.5 * self.period);
        let dropped_count = ((lateness - tolerance) / self.period).ceil().max(0.0);
        if self.sample_count > WARM_UP_SAMPLE_COUNT && dropped_count.is_finite() {
            1.0 + dropped_count
        } else {
            1.0
        }
    }

    fn update_period(&mut self, arrival_time: f64, period_count: f64) {
        let gain = MIN_GAIN.max(1.0 / self.sample_count);
        let error = arrival_time - self.last_arrival_time - period_count * self.period;
        self.period += gain * error / period_count;
    }
}
