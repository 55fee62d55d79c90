//! The interacting multiple model (IMM) filter of Blom and Bar-Shalom (1988).
//!
//! Three Kalman filters model rest, slow motion and fast motion, and are mixed by the likelihood of
//! the samples under each. A state is a matrix whose columns are value, velocity and acceleration.
//! The three spatial axes have the same dynamics and noise, so they share one covariance matrix.

use glam::{DMat3, DVec3, dvec3};

/// The indices of the motion models.
const REST_MODEL: usize = 0;
const SLOW_MODEL: usize = 1;
const MODEL_COUNT: usize = 3;

/// The rates, per second, of switching from the row's motion model to the column's.
const TRANSITION_RATES: [[f64; MODEL_COUNT]; MODEL_COUNT] =
    [[0.0, 1.0, 0.7], [0.05, 0.0, 12.0], [0.0, 0.05, 0.0]];
/// The limit of each switching probability in one step, so that two of them sum to less than 1.
const MAX_SWITCH_PROBABILITY: f64 = 0.45;
/// The spectral densities of sudden velocity changes, relative to that of jerk.
const SLOW_VELOCITY_NOISE: f64 = 1e-3;
const FAST_VELOCITY_NOISE: f64 = 3.6e-3;
/// The time constant with which acceleration decays, in seconds.
const ACCELERATION_TIME_CONSTANT: f64 = 0.02;
/// The jerk that opposes each unit of velocity, per second squared.
const VELOCITY_DAMPING: f64 = 45.0;
/// The initial variances of value, velocity and acceleration, relative to the minimum noise's.
const INITIAL_VARIANCE_FACTORS: DVec3 = dvec3(1.0, 1e7, 1e8);

/// The process and measurement noise, in the units of the filtered vector.
#[derive(Clone, Copy)]
pub(super) struct NoiseModel {
    /// The spectral density of jerk in slow motion.
    pub slow_jerk: f64,
    /// The spectral density of jerk in fast motion.
    pub fast_jerk: f64,
    /// The lower limit of the standard deviation that is assumed for a tracker.
    pub min_measurement_noise: f64,
}

impl NoiseModel {
    pub fn scale_jerk(self, factor: f64) -> Self {
        Self { slow_jerk: self.slow_jerk * factor, fast_jerk: self.fast_jerk * factor, ..self }
    }
}

/// The Kalman filter of one motion model.
#[derive(Clone, Copy)]
struct ModelEstimate {
    state: DMat3,
    covariance: DMat3,
    /// The probability that this model is the active one.
    probability: f64,
}

#[derive(Clone, Copy)]
pub(super) struct ImmFilter {
    models: [ModelEstimate; MODEL_COUNT],
}

/// Returns the matrix that advances value, velocity and acceleration by `seconds`.
pub(super) fn transition_matrix(seconds: f64) -> DMat3 {
    let dynamics = DMat3::from_cols(
        DVec3::ZERO,
        dvec3(1.0, 0.0, -VELOCITY_DAMPING),
        dvec3(0.0, 1.0, -1.0 / ACCELERATION_TIME_CONSTANT),
    );
    // The matrix exponential by scaling and squaring, which is accurate for up to one second.
    let scaled = dynamics * (seconds / 32.0);
    let mut transition = DMat3::IDENTITY + scaled + scaled * scaled / 2.0;
    for _ in 0..5 {
        transition = transition * transition;
    }
    transition
}

impl ImmFilter {
    /// Returns a filter at `value`, with unknown velocity and acceleration.
    pub fn new(value: DVec3, noise_model: &NoiseModel) -> Self {
        let variances = INITIAL_VARIANCE_FACTORS * noise_model.min_measurement_noise.powi(2);
        let model = ModelEstimate {
            state: DMat3::from_cols(value, DVec3::ZERO, DVec3::ZERO),
            covariance: DMat3::from_diagonal(variances),
            probability: 1.0 / MODEL_COUNT as f64,
        };
        Self { models: [model; MODEL_COUNT] }
    }

    /// Returns the probability-weighted mean of the models' states.
    pub fn state(&self) -> DMat3 {
        self.models.iter().map(|model| model.state * model.probability).sum()
    }

    /// Returns the largest variance of the value, on one axis, among the models.
    pub fn max_value_variance(&self) -> f64 {
        self.models.iter().map(|model| model.covariance.x_axis.x).fold(0.0, f64::max)
    }

    /// The prediction step: returns the filter advanced by `seconds`.
    pub fn predict(&self, seconds: f64, noise_model: &NoiseModel) -> Self {
        let motion_transition = transition_matrix(seconds);
        let jerk_covariance = compute_jerk_covariance(seconds);
        let velocity_covariance = compute_velocity_covariance(seconds);
        let compute_motion_noise = |jerk: f64, velocity_noise: f64| {
            (jerk_covariance + velocity_covariance * velocity_noise) * jerk
        };
        let models = std::array::from_fn(|model_index| {
            // At rest, velocity and acceleration are zero, and the value only drifts.
            let transition = match model_index {
                REST_MODEL => DMat3::from_diagonal(DVec3::X),
                _ => motion_transition,
            };
            let process_noise = match model_index {
                REST_MODEL => DMat3::from_diagonal(
                    DVec3::X * noise_model.min_measurement_noise.powi(2) * seconds,
                ),
                SLOW_MODEL => compute_motion_noise(noise_model.slow_jerk, SLOW_VELOCITY_NOISE),
                _ => compute_motion_noise(noise_model.fast_jerk, FAST_VELOCITY_NOISE),
            };
            let mixed = self.mix_models(model_index, seconds);
            ModelEstimate {
                state: mixed.state * transition.transpose(),
                covariance: transition * mixed.covariance * transition.transpose() + process_noise,
                probability: mixed.probability,
            }
        });
        Self { models }
    }

    /// The interaction step: returns the initial estimate of the model `target_index`, given that
    /// the active model may have switched within `seconds`.
    fn mix_models(&self, target_index: usize, seconds: f64) -> ModelEstimate {
        let joint_probabilities: [f64; MODEL_COUNT] = std::array::from_fn(|source_index| {
            let switch_probabilities = TRANSITION_RATES[source_index]
                .map(|rate| (rate * seconds).min(MAX_SWITCH_PROBABILITY));
            let transition_probability = if source_index == target_index {
                1.0 - switch_probabilities.iter().sum::<f64>()
            } else {
                switch_probabilities[target_index]
            };
            (transition_probability * self.models[source_index].probability).max(1e-30)
        });
        let probability: f64 = joint_probabilities.iter().sum();
        let weights = joint_probabilities.map(|joint_probability| joint_probability / probability);
        let weighted_models = || self.models.iter().zip(weights);
        let state: DMat3 = weighted_models().map(|(model, weight)| model.state * weight).sum();
        let covariances = weighted_models().map(|(model, weight)| {
            let deviation = model.state - state;
            // The spread of the means is averaged over the three spatial axes.
            (model.covariance + deviation.transpose() * deviation / 3.0) * weight
        });
        ModelEstimate { state, covariance: covariances.sum(), probability }
    }

    /// The update step, for a measured `value` with `noise_variance` on each axis.
    pub fn correct(&mut self, value: DVec3, noise_variance: f64) {
        let mut log_posteriors = DVec3::ZERO;
        for (model_index, model) in self.models.iter_mut().enumerate() {
            let innovation = value - model.state.x_axis;
            let cross_covariance = model.covariance.x_axis;
            let innovation_variance = cross_covariance.x + noise_variance;
            let kalman_gain = cross_covariance / innovation_variance;
            model.state += outer_product(innovation, kalman_gain);
            model.covariance -=
                outer_product(cross_covariance, cross_covariance) / innovation_variance;
            log_posteriors[model_index] = model.probability.ln()
                - 0.5 * innovation.length_squared() / innovation_variance
                - 1.5 * innovation_variance.ln();
        }
        let weights = (log_posteriors - log_posteriors.max_element()).exp();
        for (model, weight) in self.models.iter_mut().zip(weights.to_array()) {
            model.probability = weight / weights.element_sum();
        }
    }
}

/// Returns the covariance that white jerk of unit spectral density adds in `seconds`.
fn compute_jerk_covariance(seconds: f64) -> DMat3 {
    let squared = seconds * seconds;
    let cubed = seconds.powi(3);
    let fourth_power = seconds.powi(4);
    let fifth_power = seconds.powi(5);
    DMat3::from_cols(
        dvec3(fifth_power / 20.0, fourth_power / 8.0, cubed / 6.0),
        dvec3(fourth_power / 8.0, cubed / 3.0, squared / 2.0),
        dvec3(cubed / 6.0, squared / 2.0, seconds),
    )
}

/// Returns the covariance that white acceleration of unit spectral density adds in `seconds`.
fn compute_velocity_covariance(seconds: f64) -> DMat3 {
    let squared = seconds * seconds;
    DMat3::from_cols(
        dvec3(seconds.powi(3) / 3.0, squared / 2.0, 0.0),
        dvec3(squared / 2.0, seconds, 0.0),
        DVec3::ZERO,
    )
}

fn outer_product(column: DVec3, row: DVec3) -> DMat3 {
    DMat3::from_cols(column * row.x, column * row.y, column * row.z)
}
