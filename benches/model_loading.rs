//! The time and peak memory of `cave scene`, compared with `assimp info -r` on the same files.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use cave_test_support::samples::{MESH_FILE_NAMES, POINT_CLOUD_FILE_NAMES, SampleTerrain};
use glam::DVec3;

use crate::harness::command::get_cave_path;
use crate::support::now;

/// The number of points along each side of the two terrains. The large one has ten times as many
/// points in total.
const SMALL_GRID_SIZE: u32 = 450;
const LARGE_GRID_SIZE: u32 = 1423;
const RUN_COUNT: usize = 3;

struct ResourceUsage {
    seconds: f64,
    peak_mib: f64,
}

pub fn run() {
    println!(
        "| File | MB | Seconds | MiB | assimp seconds | assimp MiB | Faster | Time for 10x \
         | Memory for 10x |"
    );
    println!("{}|", "|---".repeat(9));
    let directory = tempfile::tempdir().unwrap();
    let small_terrain = SampleTerrain::new(SMALL_GRID_SIZE, DVec3::ZERO);
    let large_terrain = SampleTerrain::new(LARGE_GRID_SIZE, DVec3::ZERO);
    for file_name in MESH_FILE_NAMES.into_iter().chain(POINT_CLOUD_FILE_NAMES) {
        let path = directory.path().join(file_name);
        let small = measure_cave(&small_terrain, &path);
        let large = measure_cave(&large_terrain, &path);
        let assimp_arguments = ["assimp".as_ref(), "info".as_ref(), path.as_ref(), "-r".as_ref()];
        let assimp_cells = match measure_min_usage(&assimp_arguments) {
            Some(ResourceUsage { seconds, peak_mib }) => {
                format!("{seconds:.2} | {peak_mib:.0} | {:.1}x", seconds / large.seconds)
            }
            None => "not read | | ".into(),
        };
        println!(
            "| {file_name} | {} | {:.2} | {:.0} | {assimp_cells} | {:.1}x | {:.1}x |",
            path.metadata().unwrap().len() / 1_000_000,
            large.seconds,
            large.peak_mib,
            large.seconds / small.seconds,
            large.peak_mib / small.peak_mib,
        );
        fs::remove_file(path).unwrap();
    }
}

/// Saves `terrain` at `path`, in the format of its extension, and measures loading it.
fn measure_cave(terrain: &SampleTerrain, path: &Path) -> ResourceUsage {
    terrain.save(path);
    measure_min_usage(&[get_cave_path().as_ref(), "scene".as_ref(), path.as_ref()]).unwrap()
}

/// Returns the minimum of each resource over [`RUN_COUNT`] runs, or `None` if a run fails.
fn measure_min_usage(command_line: &[&OsStr]) -> Option<ResourceUsage> {
    let mut min_usage = measure_usage(command_line)?;
    for _ in 1..RUN_COUNT {
        let usage = measure_usage(command_line)?;
        min_usage.seconds = min_usage.seconds.min(usage.seconds);
        min_usage.peak_mib = min_usage.peak_mib.min(usage.peak_mib);
    }
    Some(min_usage)
}

fn measure_usage(command_line: &[&OsStr]) -> Option<ResourceUsage> {
    // GNU time prints the peak resident set size in KiB as the last line of standard error.
    let mut command = Command::new("time");
    command.args(["-f", "%M"]).args(command_line).stdout(Stdio::null());
    let start_time = now();
    let output = command.output().unwrap();
    let seconds = (now() - start_time).as_secs_f64();
    if !output.status.success() {
        return None;
    }
    let peak_kib: f64 = String::from_utf8_lossy(&output.stderr).lines().last()?.parse().unwrap();
    Some(ResourceUsage { seconds, peak_mib: peak_kib / 1024.0 })
}
