//! A body's filtered motion, and its extrapolation to a later time.

use std::time::Duration;

use cave_geometry::Pose;
use glam::{DQuat, DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::kalman::transition_matrix;

/// The longest time over which a sample is extrapolated, however late it is, in seconds.
const MAX_EXTRAPOLATION_SECONDS: f64 = 0.3;
/// The limit of the extrapolated speed, in metres per second.
const MAX_LINEAR_SPEED: f64 = 5.0;
/// The limit of the extrapolated angular speed, in radians per second.
const MAX_ANGULAR_SPEED: f64 = 15.0;

/// The filtered state of a position or of a rotation vector, relative to the last sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KinematicState {
    /// The filtered value minus the measured one.
    pub offset: Vec3,
    pub velocity: Vec3,
    pub acceleration: Vec3,
}

impl KinematicState {
    /// Returns the displacement from the measured value. `weights` is the transition matrix's
    /// first row, and `max_distance` limits the part that comes from velocity and acceleration.
    fn extrapolate(&self, weights: DVec3, max_distance: f64) -> DVec3 {
        let displacement =
            self.velocity.as_dvec3() * weights.y + self.acceleration.as_dvec3() * weights.z;
        self.offset.as_dvec3() + displacement.clamp_length_max(max_distance)
    }
}

/// A body's motion at the time of its last packet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MotionEstimate {
    /// The last sample, unfiltered.
    pub measured: Pose,
    pub(super) position_trend: KinematicState,
    pub(super) rotation_trend: KinematicState,
    /// The time from the sample's measurement to the last packet, in seconds.
    pub(super) sample_lag: f32,
    /// For how many seconds before the last packet the tracker had been repeating the sample.
    pub(super) repeat_duration: f32,
    /// For how many seconds without a new sample the motion is extrapolated in full.
    pub(super) extrapolation_limit: f32,
}

impl MotionEstimate {
    /// Returns the estimate of a body that stays at `measured`.
    pub fn stationary(measured: Pose) -> Self {
        Self {
            measured,
            position_trend: KinematicState::default(),
            rotation_trend: KinematicState::default(),
            sample_lag: 0.0,
            repeat_duration: 0.0,
            extrapolation_limit: 0.0,
        }
    }

    /// Returns the pose `horizon` from now, given that the last packet arrived `age` ago.
    ///
    /// If no new sample arrives, the motion is extrapolated up to a limit, and over the same time
    /// again the pose returns to the last sample.
    pub fn predict_pose(&self, age: Duration, horizon: Duration) -> Pose {
        let gap_ratio = (age.as_secs_f32() + self.repeat_duration) / self.extrapolation_limit;
        if self.extrapolation_limit == 0.0 || gap_ratio >= 2.0 {
            return self.measured;
        }
        let confidence = f64::from(2.0 - gap_ratio).min(1.0);
        let seconds = ((age + horizon).as_secs_f64() + f64::from(self.sample_lag))
            .clamp(-MAX_EXTRAPOLATION_SECONDS, MAX_EXTRAPOLATION_SECONDS);
        let weights = transition_matrix(seconds).row(0);
        let translation =
            self.position_trend.extrapolate(weights, MAX_LINEAR_SPEED * seconds.abs()) * confidence;
        let rotation_vector =
            self.rotation_trend.extrapolate(weights, MAX_ANGULAR_SPEED * seconds.abs())
                * confidence;
        Pose {
            position: self.measured.position + translation,
            rotation: (DQuat::from_scaled_axis(rotation_vector) * self.measured.rotation)
                .normalize(),
        }
    }
}
