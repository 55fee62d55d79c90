//! Compares `cave bench` with OpenSceneGraph (OSG) and VTK on the same scene, camera path, wall,
//! eyes and image size.

mod camera_path;
mod case_files;
mod cases;
mod cave_runner;
mod export;
mod image_error;
mod measurement;
mod peer;
mod peer_runner;
mod plot;
mod report;

use std::env;

use cave_render::Gpu;

use self::case_files::CaseFiles;
use self::cases::{CASES, Case};
use self::cave_runner::{measure_cave, repeat_cave_measurement};
use self::measurement::Workload;
use self::peer::Peer;
use self::peer_runner::{export_levels, measure_peer, repeat_peer_measurement, select_faster_peer};
use self::report::Row;
use crate::harness::command::get_path_from_env;

/// `cave` and the faster peer run alternately this many times, because the host's speed varies.
const ROUND_COUNT: usize = 3;

/// Runs the cases that the command line names, or else all.
pub fn run() {
    let gpu = Gpu::open_headless().unwrap();
    let resolution = if gpu.is_software() { [640, 400] } else { [3840, 1920] };
    let frame_count = if gpu.is_software() { 30 } else { 120 };
    let pixel_count = resolution[0] / 2 * resolution[1];
    let output_directory =
        get_path_from_env("BENCH_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/bench"));
    println!("{}, {resolution:?} pixels, stereo, 4x MSAA, {frame_count} frames.", gpu.name());
    println!("Milliseconds: median (p99). Image error: RMS, in 8-bit levels.");
    println!("Images are in {}.\n", output_directory.display());
    report::print_time_header();

    let mut rows = Vec::new();
    for case in select_cases() {
        let files = &CaseFiles::create(case, output_directory.join(case.name));
        export_levels(files, resolution);
        for camera_path in &case.camera_paths() {
            let workload = Workload { files, camera_path, resolution, frame_count };
            let mut osg = measure_peer(Peer::OpenSceneGraph, &workload);
            let mut vtk = measure_peer(Peer::Vtk, &workload);
            let faster_peer = select_faster_peer(&mut osg, &mut vtk);
            let mut cave = measure_cave(&workload, faster_peer.measurement.image_error);
            for _ in 1..ROUND_COUNT {
                repeat_peer_measurement(&workload, faster_peer);
                repeat_cave_measurement(&workload, &mut cave);
            }
            let row = Row { case, path_name: camera_path.name, pixel_count, cave, osg, vtk };
            row.print_times();
            rows.push(row);
        }
    }
    report::print_summary(&rows);
    plot::write_svg(&output_directory.join("frames.svg"), &gpu.name(), &rows);
}

fn select_cases() -> Vec<&'static Case> {
    let arguments: Vec<_> = env::args().collect();
    let named_cases: Vec<_> =
        CASES.iter().filter(|case| arguments.iter().any(|name| name == case.name)).collect();
    if named_cases.is_empty() { CASES.iter().collect() } else { named_cases }
}
