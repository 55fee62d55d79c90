//! Measures `cave bench`.

use std::fs;

use serde_json::Value;

use super::case_files::{CAMERA_PATH_FILE_NAME, CaseFiles};
use super::image_error::{SUPERSAMPLING_FACTOR, compute_rms_error};
use super::measurement::{Measurement, TIME_LIMIT_SECONDS, Workload};
use crate::harness::command::{create_cave_command, run_for_json};

const CACHE_DIRECTORY_NAME: &str = "cache";
/// The values of `view.lod_error` that are bisected to match a peer's image error. The default is 1.
const LOD_ERRORS: [f64; 16] =
    [8.0, 6.5, 5.0, 4.0, 3.4, 2.8, 2.4, 2.0, 1.7, 1.4, 1.2, 1.0, 0.85, 0.7, 0.5, 0.25];

pub struct CaveResults {
    /// The report of one frame, with an empty cache of prepared scenes.
    pub cold_report: Value,
    pub report_with_shadows: Value,
    /// The longest frame after a jump, in the run where it is shortest.
    pub jump_frame_ms: f64,
    /// With default settings but without shadows, as the peers draw.
    pub measurement: Measurement,
    /// The largest LOD error at which the image error is within the faster peer's, or else the
    /// smallest that was tried.
    pub matched_lod_error: f64,
    pub matched_measurement: Measurement,
}

/// `max_image_error` is that of the faster peer.
pub fn measure_cave(workload: &Workload, max_image_error: f64) -> CaveResults {
    let files = workload.files;
    workload.select_last_frame();
    files.write_config(workload.resolution, &format_view_config(0.0));
    let scale = SUPERSAMPLING_FACTOR.to_string();
    run_cave(files, &["--out", &format_reference_name(workload), "--scale", &scale]);
    _ = fs::remove_dir_all(files.directory.join(CACHE_DIRECTORY_NAME));
    files.write_config(workload.resolution, "shadows = false");
    let cold_report = run_cave(files, &[]);
    let jump_frame_ms = measure_jumps(workload);

    workload.select_last_frame();
    let exceeds_error =
        |lod_error: &f64| measure_frames(workload, *lod_error).image_error > max_image_error;
    let matched_index = LOD_ERRORS.partition_point(exceeds_error);
    let matched_lod_error = LOD_ERRORS[matched_index.min(LOD_ERRORS.len() - 1)];

    workload.select_all_frames();
    let matched_measurement = measure_frames(workload, matched_lod_error);
    let measurement = measure_frames(workload, 1.0);
    files.write_config(workload.resolution, "shadows = true");
    CaveResults {
        cold_report,
        report_with_shadows: run_cave(files, &[]),
        jump_frame_ms,
        measurement,
        matched_lod_error,
        matched_measurement,
    }
}

/// Runs the jumps and the paths without shadows again, and keeps the faster run of each.
pub fn repeat_cave_measurement(workload: &Workload, results: &mut CaveResults) {
    results.jump_frame_ms = results.jump_frame_ms.min(measure_jumps(workload));
    workload.select_all_frames();
    for (lod_error, measurement) in [
        (1.0, &mut results.measurement),
        (results.matched_lod_error, &mut results.matched_measurement),
    ] {
        workload.files.write_config(workload.resolution, &format_view_config(lod_error));
        measurement.keep_faster_report(run_cave(workload.files, &[]));
    }
}

/// Returns the longest frame after a jump, in milliseconds.
fn measure_jumps(workload: &Workload) -> f64 {
    workload.select_frames_after_jumps();
    workload.files.write_config(workload.resolution, &format_view_config(1.0));
    run_cave(workload.files, &[])["max_frame_ms"].as_f64().unwrap()
}

/// Draws the selected frames, and compares the last one with the reference.
fn measure_frames(workload: &Workload, lod_error: f64) -> Measurement {
    let files = workload.files;
    let image_name = format!("{}-cave.png", workload.camera_path.name);
    files.write_config(workload.resolution, &format_view_config(lod_error));
    let report = run_cave(files, &["--out", &image_name]);
    let reference_path = files.directory.join(format_reference_name(workload));
    let image_error = compute_rms_error(&files.directory.join(image_name), &reference_path);
    Measurement { report, image_error }
}

fn format_view_config(lod_error: f64) -> String {
    format!("shadows = false\n[view]\nlod_error = {lod_error}")
}

fn format_reference_name(workload: &Workload) -> String {
    format!("{}-cave-reference.png", workload.camera_path.name)
}

fn run_cave(files: &CaseFiles, arguments: &[&str]) -> Value {
    let mut command = create_cave_command();
    command.args(["bench", "--path", CAMERA_PATH_FILE_NAME, "--seconds", TIME_LIMIT_SECONDS]);
    command.args(arguments).env("XDG_CACHE_HOME", files.directory.join(CACHE_DIRECTORY_NAME));
    run_for_json(command.current_dir(&files.directory))
}
