//! Filters one 3D vector, with outlier gating and an online estimate of the measurement noise.
//!
//! The innovation is a sample's difference from the filter's prediction. A sample with a large
//! innovation is rejected until later samples confirm it.

use glam::{DMat3, DVec3};

use super::kalman::{ImmFilter, NoiseModel};

/// An innovation of more than this many standard deviations is outside the gate.
const GATE_SIGMAS: f64 = 14.0;
/// An innovation of this many times the minimum noise is a discontinuity, not motion.
const DISCONTINUITY_FACTOR: f64 = 400.0;
/// An innovation of this many times the gate's radius is a discontinuity as well.
const DISCONTINUITY_GATE_RATIO: f64 = 3.0;
/// An innovation confirms the previous one if they differ by less than this fraction of its length.
const CONFIRMATION_TOLERANCE: f64 = 0.8;
/// After this many consecutive rejections, the next sample is accepted without confirmation.
const MAX_REJECTED_SAMPLES: u32 = 4;
/// The minimum weight of a new sample in the estimate of the noise variance.
const MIN_NOISE_GAIN: f64 = 0.012;

#[derive(Clone, Copy)]
struct Sample {
    time: f64,
    value: DVec3,
}

#[derive(Clone, Copy)]
pub(super) struct GatedFilter {
    noise_model: NoiseModel,
    filter: ImmFilter,
    /// The last three samples, newest first.
    recent_samples: [Option<Sample>; 3],
    last_sample_time: f64,
    /// The number of consecutive samples, up to the last, that were rejected.
    rejected_count: u32,
    /// The innovation of the last sample if it was rejected, and otherwise zero.
    rejected_innovation: DVec3,
    /// The estimated variance of the measurement noise on each axis.
    noise_variance: f64,
    /// The number of samples that `noise_variance` is based on.
    noise_sample_count: f64,
}

impl GatedFilter {
    pub fn new(noise_model: NoiseModel) -> Self {
        Self {
            noise_model,
            filter: ImmFilter::new(DVec3::ZERO, &noise_model),
            recent_samples: [None; 3],
            last_sample_time: 0.0,
            rejected_count: 0,
            rejected_innovation: DVec3::ZERO,
            noise_variance: (3.0 * noise_model.min_measurement_noise).powi(2),
            noise_sample_count: 1.0,
        }
    }

    /// Discards the motion, but keeps the noise estimate.
    pub fn restart(&mut self, time: f64, value: DVec3) {
        self.filter = ImmFilter::new(value, &self.noise_model);
        self.recent_samples = [Some(Sample { time, value }), None, None];
        self.last_sample_time = time;
        self.clear_rejections();
    }

    /// Returns the value, velocity and acceleration at the time of the last sample, as columns.
    pub fn state(&self) -> DMat3 {
        self.filter.state()
    }

    pub fn has_rejected_last_sample(&self) -> bool {
        self.rejected_count > 0
    }

    /// Returns the variance of the samples about a smooth curve.
    pub fn noise_variance(&self) -> f64 {
        self.noise_variance
    }

    pub fn push_sample(&mut self, time: f64, value: DVec3) {
        let elapsed_seconds = (time - self.last_sample_time).max(0.0);
        self.last_sample_time = time;
        self.filter = self.filter.predict(elapsed_seconds, &self.noise_model);
        let noise_variance = self.bounded_noise_variance();
        self.update_noise_estimate(Sample { time, value });

        let innovation = value - self.state().x_axis;
        let distance = innovation.length();
        let gate_radius = GATE_SIGMAS * (self.filter.max_value_variance() + noise_variance).sqrt();
        let discontinuity_distance = DISCONTINUITY_FACTOR * self.noise_model.min_measurement_noise
            + GATE_SIGMAS * noise_variance.sqrt();
        let is_discontinuity =
            distance > discontinuity_distance || distance > DISCONTINUITY_GATE_RATIO * gate_radius;
        if is_discontinuity || distance > gate_radius {
            let required_rejections = if is_discontinuity { 2 } else { 1 };
            let is_confirmed = self.rejected_count >= required_rejections
                && innovation.distance(self.rejected_innovation)
                    < CONFIRMATION_TOLERANCE * distance;
            if !is_confirmed && self.rejected_count < MAX_REJECTED_SAMPLES {
                self.rejected_innovation = innovation;
                self.rejected_count += 1;
                return;
            }
        }

        self.clear_rejections();
        if is_discontinuity {
            self.filter = ImmFilter::new(value, &self.noise_model);
        } else {
            // Real noise is not quite white, and the estimate misses its low-frequency part.
            self.filter.correct(value, 2.0 * noise_variance);
        }
    }

    fn clear_rejections(&mut self) {
        self.rejected_count = 0;
        self.rejected_innovation = DVec3::ZERO;
    }

    fn bounded_noise_variance(&self) -> f64 {
        self.noise_variance.max(self.noise_model.min_measurement_noise.powi(2))
    }

    fn update_noise_estimate(&mut self, sample: Sample) {
        if let [Some(newest), Some(middle), Some(oldest)] = self.recent_samples {
            // The limit keeps an outlier from inflating the estimate.
            let max_variance = 4.0 * self.bounded_noise_variance();
            let variance =
                measure_noise_variance([sample, newest, middle, oldest]).min(max_variance);
            self.noise_sample_count += 1.0;
            let gain = MIN_NOISE_GAIN.max(1.0 / self.noise_sample_count);
            self.noise_variance += (variance - self.noise_variance) * gain;
        }
        self.recent_samples.rotate_right(1);
        self.recent_samples[0] = Some(sample);
    }
}

/// Estimates the noise variance on each axis from the third divided difference of four samples,
/// newest first. That difference is zero for a parabola, so nearly all of it is noise.
fn measure_noise_variance(samples: [Sample; 4]) -> f64 {
    let weights: [f64; 4] = std::array::from_fn(|index| {
        // The small term keeps the weights finite if two samples have the same time.
        let time_differences = (0..4).filter(|&other| other != index).map(|other| {
            samples[index].time - samples[other].time + 1e-6 * (other as f64 - index as f64)
        });
        1.0 / time_differences.product::<f64>()
    });
    let divided_difference: DVec3 = samples
        .iter()
        .zip(weights)
        .map(|(sample, weight)| (sample.value - samples[0].value) * weight)
        .sum();
    let squared_weight_sum: f64 = weights.iter().map(|weight| weight * weight).sum();
    divided_difference.length_squared() / (3.0 * squared_weight_sum)
}
