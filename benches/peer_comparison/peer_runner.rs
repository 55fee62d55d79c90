//! Finds a peer's fastest settings, and measures it with them.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use super::case_files::CaseFiles;
use super::image_error::{SUPERSAMPLING_FACTOR, compute_rms_error};
use super::measurement::{Measurement, TIME_LIMIT_SECONDS, Workload, get_median_frame_ms};
use super::peer::{LEVELS_FILE_NAME, OSG_CACHE_DIRECTORY_NAME, Peer, list_scene_file_names};
use crate::harness::command::{run_for_json, run_for_stdout};
use crate::support::now;

/// The peers' default width of a point, in pixels.
const POINT_SIZE: u32 = 2;
/// A trial is stopped after this many times the duration of the first, which includes loading.
const TRIAL_TIMEOUT_FACTOR: u32 = 4;
/// The exit code of `timeout` for a command that it has stopped.
const TIMEOUT_EXIT_CODE: i32 = 124;

/// The value of each tunable option, by its flag.
pub type Settings = BTreeMap<&'static str, &'static str>;

pub struct PeerResults {
    peer: Peer,
    pub settings: Settings,
    pub measurement: Measurement,
}

/// Rebuilds the cache of OSG, and writes the levels of detail that VTK draws.
/// Their distances depend on `resolution`.
pub fn export_levels(files: &CaseFiles, resolution: [u32; 2]) {
    let cache_directory = files.directory.join(OSG_CACHE_DIRECTORY_NAME);
    _ = fs::remove_dir_all(&cache_directory);
    fs::create_dir(cache_directory).unwrap();
    let command_line = Peer::OpenSceneGraph.create_command_line(resolution);
    // Each scene file fills its cache here, outside the trials' timeout. VTK's file comes last, so
    // that its levels remain.
    for scene_file_name in list_scene_file_names(files).into_iter().rev() {
        let mut command = Command::new(&command_line[0]);
        command.args(&command_line[1..]).args(["--scene", scene_file_name]);
        command.args(["--export-levels", LEVELS_FILE_NAME]);
        run_for_stdout(command.current_dir(&files.directory));
    }
}

pub fn measure_peer(peer: Peer, workload: &Workload) -> PeerResults {
    let directory = &workload.files.directory;
    let image_stem = format!("{}-{}", workload.camera_path.name, peer.name().to_lowercase());
    let image_name = format!("{image_stem}.{}", peer.image_extension());
    let reference_name = format!("{image_stem}-reference.{}", peer.image_extension());
    let settings = find_fastest_settings(peer, workload);
    workload.select_all_frames();
    let mut command = create_command(peer, workload.files, workload.resolution, &settings);
    let report = run_for_json(command.args(["--dump", &image_name]));

    workload.select_last_frame();
    let point_size = (POINT_SIZE * SUPERSAMPLING_FACTOR).to_string();
    let mut command =
        create_command(peer, workload.files, workload.reference_resolution(), &settings);
    command.args(["--full-detail", "--point-size", &point_size, "--dump", &reference_name]);
    run_for_stdout(&mut command);
    let image_error =
        compute_rms_error(&directory.join(image_name), &directory.join(reference_name));
    PeerResults { peer, settings, measurement: Measurement { report, image_error } }
}

/// Runs the path again, and keeps the faster run.
pub fn repeat_peer_measurement(workload: &Workload, results: &mut PeerResults) {
    workload.select_all_frames();
    let mut command =
        create_command(results.peer, workload.files, workload.resolution, &results.settings);
    results.measurement.keep_faster_report(run_for_json(&mut command));
}

pub fn select_faster_peer<T: Deref<Target = PeerResults>>(first: T, second: T) -> T {
    let get_frame_ms = |results: &PeerResults| get_median_frame_ms(&results.measurement.report);
    if get_frame_ms(&first) <= get_frame_ms(&second) { first } else { second }
}

/// Tries each value of one option after another, and keeps every change that is faster.
fn find_fastest_settings(peer: Peer, workload: &Workload) -> Settings {
    workload.select_trial_frames();
    let create_trial =
        |settings: &Settings| create_command(peer, workload.files, workload.resolution, settings);
    let options = peer.list_tunable_options(workload.files);
    let mut best_settings: Settings =
        options.iter().map(|option| (option.flag, option.values[0])).collect();
    let start_time = now();
    let mut best_ms = get_median_frame_ms(&run_for_json(&mut create_trial(&best_settings)));
    let timeout_seconds = ((now() - start_time) * TRIAL_TIMEOUT_FACTOR).as_secs_f64();
    for option in &options {
        for value in &option.values[1..] {
            let mut settings = best_settings.clone();
            settings.insert(option.flag, value);
            if let Some(frame_ms) = run_trial(&create_trial(&settings), timeout_seconds)
                && frame_ms < best_ms
            {
                best_ms = frame_ms;
                best_settings = settings;
            }
        }
    }
    best_settings
}

/// Returns the median frame time in milliseconds, or `None` after `timeout_seconds`.
fn run_trial(trial: &Command, timeout_seconds: f64) -> Option<f64> {
    let mut command = Command::new("timeout");
    command.arg(timeout_seconds.to_string()).arg(trial.get_program()).args(trial.get_args());
    let output = command.current_dir(trial.get_current_dir().unwrap()).output().unwrap();
    if output.status.code() == Some(TIMEOUT_EXIT_CODE) {
        return None;
    }
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    Some(get_median_frame_ms(&report))
}

fn create_command(
    peer: Peer,
    files: &CaseFiles,
    resolution: [u32; 2],
    settings: &Settings,
) -> Command {
    let command_line = peer.create_command_line(resolution);
    let mut command = Command::new(&command_line[0]);
    command.args(&command_line[1..]).args(["--seconds", TIME_LIMIT_SECONDS]);
    for (flag, value) in settings {
        command.args([flag, value]);
    }
    command.current_dir(&files.directory);
    command
}
