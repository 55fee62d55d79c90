//! Filters the samples of one body into a motion estimate.
//!
//! Times are seconds on a monotonic clock. Irregular arrival may be caused by the network or by the
//! sender, so two tracks are filtered, one for each assumption, and the smoother one is used.

use cave_geometry::Pose;
use glam::{DMat3, DQuat, DVec3};

use super::gated_filter::GatedFilter;
use super::kalman::NoiseModel;
use super::motion_estimate::{KinematicState, MotionEstimate};
use super::sample_clock::SampleClock;
use crate::tracking::SampleTiming;

/// After a gap of this many seconds, earlier samples are discarded and the filters restart.
const RESTART_GAP: f64 = 0.25;
/// Motion is extrapolated over a gap of three sample intervals plus this many seconds.
const EXTRAPOLATION_MARGIN: f64 = 0.015;
/// The upper limit of that gap, in seconds.
const MAX_EXTRAPOLATION_LIMIT: f64 = 0.15;
/// After a delay, samples that are less than this fraction of an interval apart are a backlog.
const BACKLOG_INTERVAL_FRACTION: f64 = 0.2;
/// The weight of a new interval in the moving average of the sample interval.
const INTERVAL_GAIN: f64 = 0.05;
/// The noise model of a head's position, in metres.
const HEAD_POSITION_NOISE: NoiseModel =
    NoiseModel { slow_jerk: 1.5, fast_jerk: 10.0, min_measurement_noise: 1e-4 };
/// The noise model of a head's rotation, in radians.
const HEAD_ROTATION_NOISE: NoiseModel =
    NoiseModel { slow_jerk: 100.0, fast_jerk: 700.0, min_measurement_noise: 5e-4 };
/// The jerk density of a hand relative to that of a head.
const WAND_JERK_SCALE: f64 = 20.0;

/// A body's position and rotation, filtered under one assumption about the sample times.
#[derive(Clone, Copy)]
struct Track {
    position: GatedFilter,
    /// Filters the rotation vector that [`AccumulatedRotation`] defines.
    rotation: GatedFilter,
    sample_time: f64,
}

impl Track {
    fn restart(&mut self, time: f64, position: DVec3, rotation_vector: DVec3) {
        self.sample_time = time;
        self.position.restart(time, position);
        self.rotation.restart(time, rotation_vector);
    }

    fn push_sample(&mut self, time: f64, position: DVec3, rotation_vector: DVec3) {
        self.sample_time = time;
        self.position.push_sample(time, position);
        self.rotation.push_sample(time, rotation_vector);
    }
}

/// A recent rotation, and the sum of the incremental rotation vectors that led to it. Unlike a
/// quaternion, that sum can be filtered linearly, and does not wrap around.
#[derive(Clone, Copy, Default)]
struct AccumulatedRotation {
    reference: DQuat,
    sum: DVec3,
}

impl AccumulatedRotation {
    fn to_vector(self, rotation: DQuat) -> DVec3 {
        self.sum + rotation_vector_between(self.reference, rotation)
    }

    fn to_quaternion(self, rotation_vector: DVec3) -> DQuat {
        DQuat::from_scaled_axis(rotation_vector - self.sum) * self.reference
    }
}

#[derive(Clone, Copy)]
struct ReceivedPose {
    pose: Pose,
    arrival_time: f64,
}

/// Estimates the motion of one body.
#[derive(Clone, Copy)]
pub struct Predictor {
    /// The track that assumes each sample was measured when it arrived.
    arrival_track: Track,
    /// The track that takes its sample times from `sample_clock`.
    clock_track: Track,
    sample_clock: SampleClock,
    /// The last sample that differed from its predecessor.
    last_sample: Option<ReceivedPose>,
    accumulated_rotation: AccumulatedRotation,
    mean_interval: f64,
    /// The arrival time of the last sample, including repeated ones.
    last_received_at: f64,
    is_occluded: bool,
    /// Whether the last sample arrived late, or as part of a backlog.
    was_delayed: bool,
    /// Whether the tracker stops sending when it loses the body, so that any sample may be the
    /// outlier that often precedes a loss.
    pub(in crate::tracking) signals_loss_by_silence: bool,
}

impl Predictor {
    /// Returns a predictor that is tuned for head motion.
    pub fn for_head() -> Self {
        Self::new(1.0)
    }

    /// Returns a predictor that is tuned for hand motion.
    pub fn for_wand() -> Self {
        Self::new(WAND_JERK_SCALE)
    }

    fn new(jerk_scale: f64) -> Self {
        let track = Track {
            position: GatedFilter::new(HEAD_POSITION_NOISE.scale_jerk(jerk_scale)),
            rotation: GatedFilter::new(HEAD_ROTATION_NOISE.scale_jerk(jerk_scale)),
            sample_time: 0.0,
        };
        Self {
            arrival_track: track,
            clock_track: track,
            sample_clock: SampleClock::default(),
            last_sample: None,
            accumulated_rotation: AccumulatedRotation::default(),
            mean_interval: 0.0,
            last_received_at: 0.0,
            is_occluded: false,
            was_delayed: false,
            signals_loss_by_silence: false,
        }
    }

    /// Adds a sample that arrived at `arrival_time`, in seconds on any monotonic clock. Repeated
    /// and reordered samples are ignored.
    pub fn push_sample(&mut self, arrival_time: f64, timing: SampleTiming, pose: Pose) {
        self.last_received_at = arrival_time;
        self.is_occluded = false;
        let interval =
            self.last_sample.map_or(f64::INFINITY, |sample| arrival_time - sample.arrival_time);
        // Delayed samples arrive in a burst, whose arrival times would imply a huge velocity.
        let is_backlog =
            self.was_delayed && interval < BACKLOG_INTERVAL_FRACTION * self.mean_interval;
        let is_continuous = (0.0..RESTART_GAP).contains(&interval) && !is_backlog;
        let is_repeat = self.last_sample.is_some_and(|sample| sample.pose == pose);
        if is_repeat || (is_continuous && self.sample_clock.is_out_of_order(timing.timestamp)) {
            return;
        }
        self.last_sample = Some(ReceivedPose { pose, arrival_time });
        self.was_delayed = is_backlog || interval > self.extrapolation_limit();

        let measurement_time = arrival_time - timing.delay;
        if !is_continuous {
            self.accumulated_rotation =
                AccumulatedRotation { reference: pose.rotation, sum: DVec3::ZERO };
        }
        let rotation_vector = self.accumulated_rotation.to_vector(pose.rotation);
        if is_continuous {
            let clock_time =
                self.sample_clock.estimate_sample_time(measurement_time, timing.timestamp);
            self.arrival_track.push_sample(measurement_time, pose.position, rotation_vector);
            self.clock_track.push_sample(clock_time, pose.position, rotation_vector);
            let gain = if self.mean_interval == 0.0 { 1.0 } else { INTERVAL_GAIN };
            self.mean_interval += (interval - self.mean_interval) * gain;
        } else {
            self.sample_clock.restart(measurement_time, timing.timestamp);
            self.arrival_track.restart(measurement_time, pose.position, rotation_vector);
            self.clock_track.restart(measurement_time, pose.position, rotation_vector);
        }
        if !self.select_smoothest_track().rotation.has_rejected_last_sample() {
            self.accumulated_rotation =
                AccumulatedRotation { reference: pose.rotation, sum: rotation_vector };
        }
    }

    /// Replaces the last sample's rotation with one that arrived in a separate message.
    pub fn amend_rotation(&mut self, rotation: DQuat) {
        if let Some(sample) = &mut self.last_sample {
            sample.pose.rotation = rotation;
        }
    }

    /// Records that the tracker has lost the body. A marker that is becoming occluded often
    /// produces an outlier first, which must not become the held pose.
    pub fn mark_occluded(&mut self) {
        self.is_occluded = true;
    }

    /// Returns the motion at the time of the last packet, or `None` before the first sample.
    pub fn estimate_motion(&self) -> Option<MotionEstimate> {
        let last_sample = self.last_sample?;
        let track = self.select_smoothest_track();
        let position_state = track.position.state();
        let rotation_state = track.rotation.state();
        let filtered_pose = Pose {
            position: position_state.x_axis,
            rotation: self.accumulated_rotation.to_quaternion(rotation_state.x_axis),
        };

        let is_repeated = self.last_received_at != last_sample.arrival_time;
        let may_be_lost = self.is_occluded || (self.signals_loss_by_silence && !is_repeated);
        let is_outlier =
            track.position.has_rejected_last_sample() || track.rotation.has_rejected_last_sample();
        let measured = if may_be_lost && is_outlier { filtered_pose } else { last_sample.pose };

        let position_offset = filtered_pose.position - measured.position;
        let rotation_offset = rotation_vector_between(measured.rotation, filtered_pose.rotation);
        Some(MotionEstimate {
            measured,
            position_trend: create_trend(position_state, position_offset),
            rotation_trend: create_trend(rotation_state, rotation_offset),
            sample_lag: (self.last_received_at - track.sample_time) as f32,
            repeat_duration: (self.last_received_at - last_sample.arrival_time) as f32,
            extrapolation_limit: self.extrapolation_limit() as f32,
        })
    }

    fn extrapolation_limit(&self) -> f64 {
        MAX_EXTRAPOLATION_LIMIT.min(3.0 * self.mean_interval + EXTRAPOLATION_MARGIN)
    }

    fn select_smoothest_track(&self) -> &Track {
        let clock_noise = self.clock_track.position.noise_variance();
        let arrival_noise = self.arrival_track.position.noise_variance();
        if clock_noise < arrival_noise { &self.clock_track } else { &self.arrival_track }
    }
}

fn create_trend(filter_state: DMat3, offset: DVec3) -> KinematicState {
    KinematicState {
        offset: offset.as_vec3(),
        velocity: filter_state.y_axis.as_vec3(),
        acceleration: filter_state.z_axis.as_vec3(),
    }
}

/// Returns the shortest rotation from `start` to `end`, as an axis scaled by the angle.
fn rotation_vector_between(start: DQuat, end: DQuat) -> DVec3 {
    let difference = end * start.conjugate();
    let shortest = if difference.w < 0.0 { -difference } else { difference };
    shortest.to_scaled_axis()
}
