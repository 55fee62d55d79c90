//! `cave track predict`: runs the head predictor on a trace, and measures its error.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use cave_geometry::Pose;
use cave_room::config::{CoordinateSystem, MAX_PREDICTION_HORIZON};
use cave_room::tracking::trace::{self, POSE_HEADER, TimedPose};
use cave_room::tracking::{Predictor, SampleTiming};
use serde_json::json;
use tracing::info;

use crate::cli::Context;
use crate::control::Percentiles;

/// A row up to this many seconds older than the latest is a reordered packet. An older one means
/// that the trace's clock has restarted.
const MAX_REORDER_SECONDS: f64 = 1.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// A CSV file with the columns t,x,y,z,qx,qy,qz,qw, in the config's units or else in metres
    #[arg(value_name = "TRACE.csv")]
    file: PathBuf,
    /// How many milliseconds ahead of each row to predict
    #[arg(long = "ahead-ms", value_name = "N", value_parser = parse_horizon)]
    horizon: Duration,
}

fn parse_horizon(milliseconds: &str) -> Result<Duration> {
    let horizon = Duration::try_from_secs_f64(milliseconds.parse::<f64>()? / 1e3)?;
    ensure!(horizon <= MAX_PREDICTION_HORIZON, "the limit is {MAX_PREDICTION_HORIZON:?}");
    Ok(horizon)
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let horizon = arguments.horizon;
    let coordinates = match context.find_config_file() {
        Ok(_) => context.load_config(None)?.coordinates,
        Err(_) => CoordinateSystem::ROOM,
    };
    let samples = trace::load_head_poses(&arguments.file, coordinates)?;
    let predicted_poses = predict_poses(&samples, horizon);
    let held_poses: Vec<_> = samples.iter().map(|sample| sample.pose).collect();
    let predicted_error = measure_error(&samples, &predicted_poses, horizon);
    let held_error = measure_error(&samples, &held_poses, horizon);
    if context.json {
        let summary =
            json!({ "rows": samples.len(), "predicted": predicted_error, "held": held_error });
        return context.print(summary, "");
    }

    let mut output = BufWriter::new(io::stdout().lock());
    writeln!(output, "{POSE_HEADER}")?;
    for (sample, pose) in samples.iter().zip(predicted_poses) {
        let line = trace::format_pose_columns(sample.time, coordinates.from_room(pose));
        writeln!(output, "{line}")?;
    }
    output.flush()?;
    if let Some(predicted) = predicted_error
        && let Some(held) = held_error
    {
        info!(
            "{horizon:?} ahead, the error is {:.2} mm RMS, {:.2} mm p99 and {:.2}° RMS; \
             holding the last sample gives {:.2}, {:.2} and {:.2}°",
            predicted.rms_mm,
            predicted.p99_mm,
            predicted.rms_degrees,
            held.rms_mm,
            held.p99_mm,
            held.rms_degrees
        );
    }
    Ok(())
}

/// Returns, for each sample, the pose that is predicted `horizon` later from the samples so far.
fn predict_poses(samples: &[TimedPose], horizon: Duration) -> Vec<Pose> {
    let mut predictor = Predictor::for_head();
    let mut latest_time = f64::MIN;
    let mut poses = Vec::with_capacity(samples.len());
    for &TimedPose { time, pose } in samples {
        let is_reordered = (latest_time - MAX_REORDER_SECONDS..latest_time).contains(&time);
        if !is_reordered {
            latest_time = time;
            predictor.push_sample(time, SampleTiming::default(), pose);
        }
        let motion = predictor.estimate_motion();
        poses.push(motion.map_or(pose, |motion| motion.predict_pose(Duration::ZERO, horizon)));
    }
    poses
}

#[derive(Clone, Copy, serde::Serialize)]
struct ErrorStatistics {
    rms_mm: f64,
    p99_mm: f64,
    rms_degrees: f64,
}

/// Compares each of `poses` with the trace `horizon` after the corresponding sample. Returns `None`
/// if the trace is shorter than `horizon`.
fn measure_error(
    samples: &[TimedPose],
    poses: &[Pose],
    horizon: Duration,
) -> Option<ErrorStatistics> {
    let mut errors_mm = Vec::new();
    let mut errors_degrees = Vec::new();
    for (sample, pose) in samples.iter().zip(poses) {
        let target_time = sample.time + horizon.as_secs_f64();
        if let Some(actual) = trace::interpolate_pose(samples, target_time) {
            errors_mm.push(pose.position.distance(actual.position) * 1e3);
            errors_degrees.push(pose.rotation.angle_between(actual.rotation).to_degrees());
        }
    }
    Some(ErrorStatistics {
        rms_mm: compute_rms(&errors_mm),
        p99_mm: Percentiles::from_samples(errors_mm.iter().copied())?.p99,
        rms_degrees: compute_rms(&errors_degrees),
    })
}

fn compute_rms(values: &[f64]) -> f64 {
    let sum_of_squares: f64 = values.iter().map(|value| value * value).sum();
    (sum_of_squares / values.len() as f64).sqrt()
}
