//! `cave track calibrate` and `cave track predict`.

use cave_geometry::Pose;
use cave_room::config::{CoordinateSystem, LengthUnit, TrackerSettings};
use cave_room::tracking::calibrate::select_landmarks;
use cave_room::tracking::protocols::text;
use cave_room::tracking::trace;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::random::RngExt;
use fastrand::Rng;
use glam::{DMat3, DQuat, DVec3, dvec3};

use crate::support::{TestSite, allocate_addresses, parse_config, send_udp};

const PREDICT_COMMAND: &str = "cave track predict trace.csv --ahead-ms 33";

/// Returns a left-handed tracker in inches, with an arbitrary origin and tip offset.
fn create_ground_truth_tracker(configured_tracker: &TrackerSettings) -> TrackerSettings {
    let mut tracker = configured_tracker.clone();
    tracker.coordinates.unit = LengthUnit::INCH;
    tracker.coordinates.room_from_axes = DMat3::from_diagonal(dvec3(1.0, 1.0, -1.0));
    tracker.origin = Pose {
        position: dvec3(3.1, -0.7, 4.2),
        rotation: DQuat::from_scaled_axis(dvec3(0.4, 2.1, -1.3)),
    };
    tracker.wand.offset.position = dvec3(0.03, -0.05, 0.08);
    tracker
}

#[test]
fn calibrate_prompts_for_each_point_and_saves_the_fit_with_comments_intact() {
    let [address] = allocate_addresses();
    let walls = format_four_wall_config("").replace("= 3", "= 300");
    let config_text = format!(
        "# Our room\nunits = 'cm'\nup = 'z'\n{walls}\
         [tracker] # ART\nlisten = '{address}'\n# Guessed\nUnits = 'ft' # or so\n"
    );
    let site = TestSite::new(&config_text);
    let config = parse_config(&config_text);
    let true_tracker = create_ground_truth_tracker(&config.tracker);
    let mut random = Rng::with_seed(4);

    let mut calibrate = site.spawn("calibrate", "cave track calibrate");
    calibrate.wait_for_stderr("listening");
    for (index, landmark) in select_landmarks(&config).iter().enumerate() {
        calibrate.wait_for_stderr(&format!("{} of 8: touch the", index + 1));
        let tip_pose = Pose { position: landmark.point, rotation: random.sample_rotation() };
        let tracker_pose = true_tracker.from_room(tip_pose * true_tracker.wand.offset.inverse());
        send_udp(address, text::encode_pose("wand", tracker_pose) + "input 1\ninput 0");
    }
    assert_eq!(calibrate.wait_for_exit().code(), Some(0));
    assert_contains_all(&calibrate.read_stdout_lines().join("\n"), &["RMS"]);

    let saved_text = site.read("cave.toml");
    let comments = ["# Our room", "[tracker] # ART", "# Guessed\nUnits = \"in\" # or so"];
    assert_contains_all(&saved_text, &comments);
    let saved_tracker = parse_config(&saved_text).tracker;
    for _ in 0..20 {
        let expected = DVec3::Y * 1.5 + random.sample_vector(1.5);
        let actual = saved_tracker.to_room(true_tracker.from_room(Pose::at(expected))).position;
        assert!(actual.distance(expected) < 1e-3, "expected {expected}, got {actual}");
    }
    let tip_length = saved_tracker.wand.offset.position.length();
    let expected_length = true_tracker.wand.offset.position.length();
    assert!((tip_length - expected_length).abs() < 1e-3, "{tip_length} m, not {expected_length} m");
}

#[test]
fn calibrate_rejects_collinear_points() {
    TestSite::new(&format_four_wall_config("")).assert_fails(
        "cave track calibrate --point 0,0,0 --point -1,0,0 --point 1,0,0 --point 2,0.1,0",
        2,
        &["collinear"],
    );
}

/// Returns a pose, in millimetres, that moves at about 0.5 m/s and 50°/s.
fn compute_walking_pose(time: f64) -> Pose {
    let position =
        dvec3((0.6 * time).sin(), 1.7 + 0.01 * (9.0 * time).sin(), 0.4 * (0.9 * time).cos());
    let rotation = DQuat::from_rotation_y(0.9 * time) * DQuat::from_rotation_x(0.3 * time.sin());
    Pose { position: position * 1e3, rotation }
}

/// Returns a site with a config in millimetres, and `row_count` rows at 100 Hz in `trace.csv`.
fn create_site_with_trace(row_count: u32) -> TestSite {
    let walls = format_four_wall_config("").replace("= 3", "= 3000");
    let site = TestSite::new(&format!("units = 'mm'\n{walls}"));
    let mut lines = vec![trace::POSE_HEADER.to_owned()];
    for step in 0..row_count {
        let time = f64::from(step) / 100.0;
        lines.push(trace::format_pose_columns(time, compute_walking_pose(time)));
    }
    site.write("trace.csv", lines.join("\n"));
    site
}

#[test]
fn predict_does_not_use_later_rows() {
    let short_output = create_site_with_trace(120).run(PREDICT_COMMAND);
    let long_output = create_site_with_trace(300).run(PREDICT_COMMAND);
    assert_eq!(short_output, long_output[..short_output.len()]);
}

#[test]
fn predict_prints_a_row_for_each_sample_in_the_config_unit() {
    let site = create_site_with_trace(300);
    let output = site.run(PREDICT_COMMAND);
    assert_eq!(output.lines().count(), 301);
    let predictions =
        trace::load_head_poses(&site.write("predicted.csv", output), CoordinateSystem::ROOM)
            .unwrap();
    let last = predictions.last().unwrap();
    assert_eq!(last.time, 2.99);
    let error = last.pose.position.distance(compute_walking_pose(last.time + 0.033).position);
    assert!(error < 3.0, "the last prediction has an error of {error} mm");
}

#[test]
fn predict_reports_a_smaller_error_than_holding_the_last_sample() {
    let score = create_site_with_trace(300).run_json(PREDICT_COMMAND);
    let predicted_error = score["predicted"]["rms_mm"].as_f64().unwrap();
    let held_error = score["held"]["rms_mm"].as_f64().unwrap();
    assert!(predicted_error < held_error / 5.0, "{score}");
}

#[test]
fn predict_rejects_a_horizon_above_the_limit() {
    let site = create_site_with_trace(10);
    site.assert_fails("cave track predict trace.csv --ahead-ms 5000", 2, &["200ms"]);
}
