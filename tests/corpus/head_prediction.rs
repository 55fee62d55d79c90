//! Scores the predictor on the recorded head motion in `traces/`.

use std::f64::consts::TAU;
use std::time::Duration;

use cave_geometry::Pose;
use cave_room::config::CoordinateSystem;
use cave_room::tracking::trace::{self, TimedPose};
use cave_room::tracking::{Predictor, SampleTiming};
use cave_test_support::statistics::compute_rms;
use fastrand::Rng;
use glam::DVec3;

use crate::get_corpus_directory;

/// The predictor's constants were tuned on these traces, and on the first half of [`LEAN_TRACE`].
const TUNING_TRACES: [&str; 3] = ["walk-room-103", "walk-room-109", "walk-room-117"];
const VALIDATION_TRACES: [&str; 4] =
    ["walk-room-105", "walk-room-115", "walk-room-119", "walk-treehill-107"];
const LEAN_TRACE: &str = "lean-optitrack-0";
const HORIZONS_MILLIS: [u64; 3] = [16, 33, 50];
/// The standard deviation of the noise that is added on each axis, in metres.
const NOISE_SIGMA: f64 = 2e-4;

/// Position errors in millimetres.
#[derive(Debug)]
struct Score {
    /// The RMS error of holding the last sample.
    held_rms: f64,
    predicted_rms: f64,
    predicted_p99: f64,
}

fn load_trace(name: &str) -> Vec<TimedPose> {
    let file = get_corpus_directory().join(format!("traces/{name}.csv"));
    trace::load_head_poses(&file, CoordinateSystem::ROOM).unwrap()
}

/// Returns a normally distributed number, by the Box-Muller transform.
fn sample_noise(random: &mut Rng) -> f64 {
    NOISE_SIGMA * (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

fn score_traces(traces: &[Vec<TimedPose>], horizon_millis: u64) -> Score {
    let horizon = Duration::from_millis(horizon_millis);
    let mut random = Rng::with_seed(1);
    let mut held_errors = Vec::new();
    let mut predicted_errors = Vec::new();
    for poses in traces {
        let mut predictor = Predictor::for_head();
        for &TimedPose { time, mut pose } in poses {
            pose.position += DVec3::from_array(std::array::from_fn(|_| sample_noise(&mut random)));
            predictor.push_sample(time, SampleTiming::default(), pose);
            let Some(expected) = trace::interpolate_pose(poses, time + horizon.as_secs_f64())
            else {
                continue;
            };
            let predicted =
                predictor.estimate_motion().unwrap().predict_pose(Duration::ZERO, horizon);
            held_errors.push(pose.position.distance(expected.position) * 1e3);
            predicted_errors.push(predicted.position.distance(expected.position) * 1e3);
        }
    }
    predicted_errors.sort_by(f64::total_cmp);
    let score = Score {
        held_rms: compute_rms(&held_errors),
        predicted_rms: compute_rms(&predicted_errors),
        predicted_p99: predicted_errors[predicted_errors.len() * 99 / 100],
    };
    println!("{} traces, {horizon_millis} ms ahead: {score:.2?}", traces.len());
    score
}

#[test]
fn recorded_heads_are_predicted_to_a_few_millimetres() {
    let names = TUNING_TRACES.into_iter().chain(VALIDATION_TRACES).chain([LEAN_TRACE]);
    let traces: Vec<_> = names.map(load_trace).collect();
    for (horizon_millis, max_rms, max_p99) in [(16, 1.1, 3.5), (33, 1.9, 6.3), (50, 2.9, 9.5)] {
        let score = score_traces(&traces, horizon_millis);
        assert!(score.predicted_rms <= max_rms, "{horizon_millis} ms: {score:?}");
        assert!(score.predicted_p99 <= max_p99, "{horizon_millis} ms: {score:?}");
    }
}

#[test]
fn prediction_beats_holding_on_validation_traces_at_full_and_half_rate() {
    let lean_trace = load_trace(LEAN_TRACE);
    let mut traces = VALIDATION_TRACES.map(load_trace).to_vec();
    traces.push(lean_trace[lean_trace.len() / 2..].to_vec());
    for step in [1, 2] {
        let decimated_traces: Vec<Vec<TimedPose>> =
            traces.iter().map(|poses| poses.iter().step_by(step).copied().collect()).collect();
        for horizon_millis in HORIZONS_MILLIS {
            let score = score_traces(&decimated_traces, horizon_millis);
            let max_rms = score.held_rms / 4.5;
            assert!(score.predicted_rms < max_rms, "step {step}, {horizon_millis} ms: {score:?}");
        }
    }
}

#[test]
fn prediction_does_not_amplify_noise_at_rest() {
    let create_pose = |step| TimedPose { time: f64::from(step) / 120.0, pose: Pose::default() };
    let traces = [(0..7200_u32).map(create_pose).collect()];
    for horizon_millis in HORIZONS_MILLIS {
        let score = score_traces(&traces, horizon_millis);
        assert!(score.predicted_rms < 0.35, "{horizon_millis} ms: {score:?}");
    }
}
