//! Walks through a scan of 500 million points with a budget of 1 GB for geometry.

use std::fs;

use cave_render::Gpu;
use serde_json::Value;

use crate::harness::command::{create_cave_command, get_path_from_env, run_for_json};
use crate::models::scan::{self, ScanKind};

const GRID_SIZE: u32 = 22_361;
/// The walk covers this many metres of the valley, at 2 m/s and 60 Hz on a GPU.
const WALK_LENGTH: f32 = 40.0;
const GPU_FRAME_COUNT: u32 = 1200;
/// Fewer, longer steps need more pages in each frame.
const SOFTWARE_FRAME_COUNT: u32 = 300;

pub fn run() {
    let gpu = Gpu::open_headless().unwrap();
    let resolution = if gpu.is_software() { [640, 400] } else { [3840, 1920] };
    let frame_count = if gpu.is_software() { SOFTWARE_FRAME_COUNT } else { GPU_FRAME_COUNT };
    let directory = get_path_from_env("BENCH_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/bench"));
    fs::create_dir_all(&directory).unwrap();
    // The model and its cache take 19 GB.
    let directory = tempfile::tempdir_in(directory).unwrap();
    let directory = directory.path();
    let model_path = directory.join("model.ply");
    scan::write_ply(&model_path, scan::evaluate_valley, GRID_SIZE, ScanKind::PointCloud);
    let config_text = format!(
        "[room]\nwidth = 3\ndepth = 3\nheight = 3\n[view]\ngeometry_gb = 1\n\
         [walls.front]\nstereo = 'side-by-side'\nresolution = {resolution:?}\n\
         [scene]\nfile = 'model.ply'\nplace = 'as-is'\nup = 'y'\n"
    );
    fs::write(directory.join("cave.toml"), config_text).unwrap();
    fs::write(directory.join("path.csv"), format_walk(frame_count)).unwrap();

    println!("{}, {resolution:?} pixels, stereo, {frame_count} frames.\n", gpu.name());
    println!("| Cache | First frame | Frame | Longest | CPU time | Longest | Points | Peak MiB |");
    println!("{}|", "|---".repeat(8));
    for cache_state in ["Empty", "Filled"] {
        let mut command = create_cave_command();
        command
            .args(["bench", "--path", "path.csv"])
            .env("XDG_CACHE_HOME", directory.join("cache"));
        print_row(cache_state, &run_for_json(command.current_dir(directory)));
    }
}

/// Returns a path along the valley, on which the room turns once.
fn format_walk(frame_count: u32) -> String {
    let mut text = String::from("t,x,y,z,qx,qy,qz,qw\n");
    for frame in 0..frame_count {
        let progress = frame as f32 / frame_count as f32;
        let (sine, cosine) = (std::f32::consts::PI * progress).sin_cos();
        text += &format!(
            "{},0,0,{},0,{sine},0,{cosine}\n",
            frame as f32 / 60.0,
            -WALK_LENGTH * progress
        );
    }
    text
}

fn print_row(cache_state: &str, report: &Value) {
    let values = [
        &report["first_frame_ms"],
        &report["frame_ms"]["p50"],
        &report["max_frame_ms"],
        &report["cpu_ms"]["p50"],
        &report["max_cpu_ms"],
        &report["points"]["p50"],
        &report["peak_rss_mb"],
    ];
    println!("| {cache_state} | {} |", values.map(Value::to_string).join(" | "));
}
