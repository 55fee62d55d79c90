//! The predictor on synthetic motion. The corpus tests score it on recorded motion.

use std::time::Duration;

use cave_geometry::Pose;
use cave_test_support::random::{RngExt, for_each_seed};
use cave_test_support::statistics::compute_rms;
use fastrand::Rng;
use glam::{DQuat, DVec3, dvec3};

use super::Predictor;
use crate::tracking::SampleTiming;

const HORIZON_SECONDS: f64 = 0.033;
const SAMPLE_RATES: [f64; 5] = [30.0, 60.0, 120.0, 360.0, 1000.0];
/// Errors are not counted for this many seconds, while the filters converge.
const WARM_UP_SECONDS: f64 = 2.0;

struct ArrivingSample {
    arrival_time: f64,
    timing: SampleTiming,
    pose: Pose,
}

impl ArrivingSample {
    fn new(arrival_time: f64, pose: Pose) -> Self {
        Self { arrival_time, timing: SampleTiming::default(), pose }
    }
}

#[derive(Debug)]
struct PredictionErrors {
    rms_millimetres: f64,
    max_millimetres: f64,
    rms_degrees: f64,
}

/// Moves at about 0.5 m/s and 50°/s, through more than a full rotation in 20 s.
fn compute_walking_pose(time: f64) -> Pose {
    Pose {
        position: dvec3(
            (0.6 * time).sin(),
            1.7 + 0.01 * (9.0 * time).sin(),
            0.4 * (0.9 * time).cos(),
        ),
        rotation: DQuat::from_rotation_y(0.9 * time) * DQuat::from_rotation_x(0.3 * time.sin()),
    }
}

/// Adds 0.2 mm RMS of noise on each axis, and gives the quaternion a random sign.
fn add_noise(pose: Pose, random: &mut Rng) -> Pose {
    Pose {
        position: pose.position + random.sample_vector(3.5e-4),
        rotation: if random.bool() { -pose.rotation } else { pose.rotation },
    }
}

/// Predicts 20 s of motion. `create_sample` maps each measurement time to what arrives.
fn measure_errors(
    sample_rate: f64,
    compute_true_pose: fn(f64) -> Pose,
    mut create_sample: impl FnMut(f64) -> Option<ArrivingSample>,
) -> PredictionErrors {
    let mut predictor = Predictor::for_head();
    let mut position_errors = Vec::new();
    let mut angle_errors = Vec::new();
    for step in 0..(20.0 * sample_rate) as u32 {
        let Some(sample) = create_sample(f64::from(step) / sample_rate) else { continue };
        predictor.push_sample(sample.arrival_time, sample.timing, sample.pose);
        if sample.arrival_time > WARM_UP_SECONDS {
            let motion = predictor.estimate_motion().unwrap();
            let actual =
                motion.predict_pose(Duration::ZERO, Duration::from_secs_f64(HORIZON_SECONDS));
            let expected = compute_true_pose(sample.arrival_time + HORIZON_SECONDS);
            position_errors.push(actual.position.distance(expected.position) * 1e3);
            angle_errors.push(actual.rotation.angle_between(expected.rotation).to_degrees());
        }
    }
    PredictionErrors {
        rms_millimetres: compute_rms(&position_errors),
        max_millimetres: position_errors.iter().copied().fold(0.0, f64::max),
        rms_degrees: compute_rms(&angle_errors),
    }
}

fn measure_regular_stream(
    sample_rate: f64,
    compute_true_pose: fn(f64) -> Pose,
) -> PredictionErrors {
    let random = &mut Rng::with_seed(1);
    measure_errors(sample_rate, compute_true_pose, |time| {
        Some(ArrivingSample::new(time, add_noise(compute_true_pose(time), random)))
    })
}

fn predict_pose(predictor: &Predictor, age_millis: u64, horizon_millis: u64) -> Pose {
    let motion = predictor.estimate_motion().unwrap();
    motion.predict_pose(Duration::from_millis(age_millis), Duration::from_millis(horizon_millis))
}

/// Returns a predictor that has received the first 2 s of the walk at 100 Hz.
fn create_walking_predictor() -> Predictor {
    let mut predictor = Predictor::for_head();
    for step in 0..=200 {
        let time = f64::from(step) / 100.0;
        predictor.push_sample(time, SampleTiming::default(), compute_walking_pose(time));
    }
    predictor
}

#[test]
fn walking_is_predicted_at_any_sample_rate() {
    for sample_rate in SAMPLE_RATES {
        // Holding the last sample has errors of 17 mm and 1.8°.
        let errors = measure_regular_stream(sample_rate, compute_walking_pose);
        assert!(errors.rms_millimetres < 2.2, "{sample_rate} Hz: {errors:?}");
        assert!(errors.rms_degrees < 0.2, "{sample_rate} Hz: {errors:?}");
    }
}

#[test]
fn jitter_at_rest_is_reduced_at_any_sample_rate() {
    for sample_rate in SAMPLE_RATES {
        // The samples have a jitter of 0.35 mm.
        let errors = measure_regular_stream(sample_rate, |_| Pose::at(DVec3::Y));
        assert!(errors.rms_millimetres < 0.15, "{sample_rate} Hz: {errors:?}");
    }
}

#[derive(Clone, Copy, Debug)]
enum StreamFault {
    NetworkJitter,
    IrregularSampling,
    DelayWithTimestamps,
    Repeats,
    Drops,
    Gaps,
    Outliers,
}

fn create_faulty_sample(
    fault: StreamFault,
    time: f64,
    previous_pose: Pose,
    random: &mut Rng,
) -> Option<ArrivingSample> {
    let pose = add_noise(compute_walking_pose(time), random);
    let jitter = random.sample_range(-0.003..0.003);
    let mut sample = ArrivingSample::new(time, pose);
    match fault {
        StreamFault::NetworkJitter => sample.arrival_time += jitter,
        StreamFault::IrregularSampling => {
            sample.arrival_time += jitter;
            sample.pose = add_noise(compute_walking_pose(time + jitter), random);
        }
        StreamFault::DelayWithTimestamps => {
            sample.arrival_time += 0.02 + jitter;
            sample.timing = SampleTiming { timestamp: Some(time + 1e9), delay: 0.02 };
        }
        StreamFault::Repeats => {
            if random.f64() < 0.2 {
                sample.pose = previous_pose;
            }
        }
        StreamFault::Drops => return (random.f64() >= 0.2).then_some(sample),
        StreamFault::Gaps => return (time % 1.7 >= 0.15).then_some(sample),
        StreamFault::Outliers => {
            if time % 0.5 > 0.49 {
                sample.pose.position += random.sample_vector(2.0);
                sample.pose.rotation = random.sample_rotation();
            }
        }
    }
    Some(sample)
}

#[test]
fn stream_faults_add_little_error() {
    for fault in [
        StreamFault::NetworkJitter,
        StreamFault::IrregularSampling,
        StreamFault::DelayWithTimestamps,
        StreamFault::Repeats,
        StreamFault::Drops,
        StreamFault::Gaps,
        StreamFault::Outliers,
    ] {
        for_each_seed(3, |random| {
            let mut previous_pose = Pose::default();
            let errors = measure_errors(120.0, compute_walking_pose, |time| {
                let sample = create_faulty_sample(fault, time, previous_pose, random)?;
                previous_pose = sample.pose;
                Some(sample)
            });
            assert!(errors.rms_millimetres < 3.0, "{fault:?}: {errors:?}");
            assert!(errors.max_millimetres < 20.0, "{fault:?}: {errors:?}");
        });
    }
}

#[test]
fn slow_or_quantized_stream_does_not_overshoot_when_motion_stops() {
    for (sample_rate, speed) in [(60.0, 0.005), (8.0, 0.1), (4.5, 0.1)] {
        let mut predictor = Predictor::for_head();
        for step in 0..(10.0 * sample_rate) as u32 {
            let time = f64::from(step) / sample_rate;
            let x = (time.min(6.0) * speed * 1e3).round() / 1e3;
            predictor.push_sample(time, SampleTiming::default(), Pose::at(DVec3::X * x));
            let max_error = (0..1500)
                .step_by(20)
                .map(|age_millis| (predict_pose(&predictor, age_millis, 50).position.x - x).abs())
                .fold(0.0, f64::max);
            assert!(max_error < 0.006 + 0.3 * speed, "{max_error} m at {sample_rate} Hz, {time} s");
        }
    }
}

#[test]
fn stopped_stream_is_extrapolated_briefly_and_then_held() {
    let predictor = create_walking_predictor();
    let last_pose = compute_walking_pose(2.0);
    let measure_distance =
        |age_millis| predict_pose(&predictor, age_millis, 33).position.distance(last_pose.position);
    assert!(measure_distance(20) > 0.015, "extrapolated by {} m", measure_distance(20));
    let max_distance = (0..100).map(measure_distance).fold(0.0, f64::max);
    assert!(max_distance < 0.05, "extrapolated by {max_distance} m");
    assert_eq!(predict_pose(&predictor, 100, 33), last_pose);
}

fn create_predictor_with_final_outlier() -> Predictor {
    let mut predictor = create_walking_predictor();
    predictor.push_sample(2.01, SampleTiming::default(), Pose::at(DVec3::ONE));
    predictor
}

#[track_caller]
fn assert_ignores_outlier(predictor: &Predictor, age_millis: u64) {
    let position = predict_pose(predictor, age_millis, 0).position;
    let error = position.distance(compute_walking_pose(2.01).position);
    assert!(error < 0.002, "{position} is {error} m from the path");
}

#[test]
fn outlier_is_ignored_at_first_and_held_if_no_sample_follows() {
    let predictor = create_predictor_with_final_outlier();
    assert_ignores_outlier(&predictor, 0);
    assert_eq!(predict_pose(&predictor, 100, 0).position, DVec3::ONE);
}

#[test]
fn outlier_before_an_occlusion_is_not_held() {
    let mut predictor = create_predictor_with_final_outlier();
    predictor.mark_occluded();
    assert_ignores_outlier(&predictor, 100);
}

#[test]
fn final_outlier_is_not_held_if_silence_signals_loss() {
    let mut predictor = create_predictor_with_final_outlier();
    predictor.signals_loss_by_silence = true;
    assert_ignores_outlier(&predictor, 100);
}

/// Continues the walk for 1 s, displaced by `offset`, and asserts that each prediction is near
/// either the sample or the original path.
fn check_prediction_stays_near(offset: DVec3, compute_arrival_time: fn(f64) -> f64) {
    let mut predictor = create_walking_predictor();
    for step in 201..300 {
        let time = f64::from(step) / 100.0;
        let arrival_time = compute_arrival_time(time);
        let sample_position = compute_walking_pose(time).position + offset;
        predictor.push_sample(arrival_time, SampleTiming::default(), Pose::at(sample_position));
        let position = predict_pose(&predictor, 0, 50).position;
        let path_position = compute_walking_pose(arrival_time).position;
        let error = position.distance(sample_position).min(position.distance(path_position));
        assert!(error < 0.04, "{position} has an error of {error} m at {time} s");
    }
}

#[test]
fn position_discontinuity_causes_no_overshoot() {
    check_prediction_stays_near(DVec3::X, |time| time);
}

#[test]
fn backlog_of_samples_causes_no_overshoot() {
    check_prediction_stays_near(DVec3::ZERO, |time| time.max(2.5 + time * 1e-3));
}
