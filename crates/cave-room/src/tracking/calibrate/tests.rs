//! Calibration of synthetic trackers.

use cave_geometry::Pose;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::random::{RngExt, for_each_seed};
use fastrand::Rng;
use glam::{DMat3, DQuat, DVec3, dvec3};

use super::{CalibrationError, PointSample, TrackerCalibration, fit_calibration, select_landmarks};
use crate::config::tests::parse_config;
use crate::config::{BodySettings, Config, LengthUnit, TrackerSettings};

fn create_four_wall_config() -> Config {
    parse_config(&format_four_wall_config(""))
}

/// Returns a tracker with a random unit, handedness, origin and tip offset.
fn create_random_tracker(config: &Config, random: &mut Rng) -> TrackerSettings {
    let mut tracker = config.tracker.clone();
    let (_, unit) = LengthUnit::ALL[random.usize(..LengthUnit::ALL.len())];
    let handedness = if random.bool() { 1.0 } else { -1.0 };
    tracker.coordinates.unit = unit;
    tracker.coordinates.room_from_axes = DMat3::from_diagonal(dvec3(1.0, 1.0, handedness));
    tracker.origin =
        Pose { position: random.sample_vector(5.0), rotation: random.sample_rotation() };
    tracker.wand.offset.position = random.sample_vector(0.1);
    tracker
}

/// Returns what `tracker` reports while each landmark is touched, with a random orientation and an
/// error of up to `max_error` metres on each axis.
fn touch_landmarks(
    config: &Config,
    tracker: &TrackerSettings,
    max_error: f64,
    random: &mut Rng,
) -> Vec<PointSample> {
    let mut samples = Vec::new();
    for landmark in select_landmarks(config) {
        let position = landmark.point + random.sample_vector(max_error);
        let tip_pose = Pose { position, rotation: random.sample_rotation() };
        let tracker_pose = tracker.from_room(tip_pose * tracker.wand.offset.inverse());
        samples.push(PointSample { room_point: landmark.point, tracker_pose });
    }
    samples
}

/// Returns the largest position error of `calibration` at random points of the room.
fn measure_max_error(
    true_tracker: &TrackerSettings,
    calibration: &TrackerCalibration,
    random: &mut Rng,
) -> f64 {
    let calibrated_tracker = TrackerSettings {
        coordinates: calibration.coordinates,
        origin: calibration.origin,
        ..true_tracker.clone()
    };
    let mut max_error: f64 = 0.0;
    for _ in 0..20 {
        let position = DVec3::Y * 1.5 + random.sample_vector(1.5);
        let measured = calibrated_tracker.to_room(true_tracker.from_room(Pose::at(position)));
        max_error = max_error.max(measured.position.distance(position));
    }
    max_error
}

#[test]
fn random_tracker_is_recovered_to_a_millimetre() {
    let config = create_four_wall_config();
    for_each_seed(100, |random| {
        let tracker = create_random_tracker(&config, random);
        let samples = touch_landmarks(&config, &tracker, 3.5e-4, random);
        let calibration = fit_calibration(&samples, &config.tracker, DVec3::ZERO).unwrap();
        assert!(calibration.rms_residual() < 1e-3, "{calibration:?}");
        let max_error = measure_max_error(&tracker, &calibration, random);
        assert!(max_error < 1e-3, "{max_error} m with {calibration:?}");
    });
}

#[test]
fn coplanar_points_keep_the_configured_handedness() {
    let config = parse_config("[room]\nwidth = 4\ndepth = 3\nheight = 2.5\n[walls.front]");
    for_each_seed(20, |random| {
        let mut tracker = create_random_tracker(&config, random);
        tracker.wand = BodySettings::default();
        let samples = touch_landmarks(&config, &tracker, 0.0, random);
        let calibration = fit_calibration(&samples, &tracker, DVec3::ZERO).unwrap();
        assert!(calibration.is_coplanar, "{calibration:?}");
        let max_error = measure_max_error(&tracker, &calibration, random);
        assert!(max_error < 1e-6, "{max_error} m with {calibration:?}");
    });
}

#[test]
fn collinear_points_are_rejected() {
    let samples = [0.0, 1.0, 2.0, 3.0].map(|x: f64| {
        let room_point = dvec3(x, 0.05 * (x % 2.0), 0.0);
        PointSample { room_point, tracker_pose: Pose::at(room_point) }
    });
    let result = fit_calibration(&samples, &create_four_wall_config().tracker, DVec3::ZERO);
    assert_eq!(result.unwrap_err(), CalibrationError::CollinearPoints);
}

#[test]
fn samples_with_similar_orientations_are_rejected() {
    let config = create_four_wall_config();
    let mut random = Rng::with_seed(1);
    let mut samples = Vec::new();
    for landmark in select_landmarks(&config) {
        let tracker_pose = Pose {
            position: landmark.point + DVec3::Z * 0.15,
            rotation: DQuat::from_scaled_axis(random.sample_vector(0.05)),
        };
        samples.push(PointSample { room_point: landmark.point, tracker_pose });
    }
    let result = fit_calibration(&samples, &config.tracker, DVec3::ZERO);
    assert_eq!(result.unwrap_err(), CalibrationError::SimilarOrientations);
}

#[test]
fn error_identifies_a_single_outlier() {
    let config = create_four_wall_config();
    for_each_seed(8, |random| {
        let tracker = create_random_tracker(&config, random);
        let mut samples = touch_landmarks(&config, &tracker, 0.002, random);
        let expected_index = random.usize(..samples.len());
        samples[expected_index].room_point.y += 0.2;
        let error = fit_calibration(&samples, &config.tracker, DVec3::ZERO).unwrap_err();
        let CalibrationError::ResidualTooLarge { outlier_index, .. } = error else {
            panic!("expected a large residual, got {error:?}");
        };
        assert_eq!(outlier_index, Some(expected_index));
    });
}
