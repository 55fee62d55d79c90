//! The GPU time of the output pass at 4K, and the CPU time of a second eye.

use std::fs;
use std::path::Path;

use cave_render::Gpu;
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::warps::{encode_pfm, encode_png, encode_zip, format_mpcdi_manifest};
use glam::{DVec2, Vec2Swizzles};
use image::GrayImage;
use serde_json::Value;

use crate::harness::command::{create_cave_command, run_for_json};
use crate::models::city;

const RESOLUTION: [u32; 2] = [3840, 2160];
const CORNER_PIN: &str = "corner_pin = [[0.02, 0.01], [0.99, 0.03], [0.97, 0.98], [0.01, 0.99]]";
/// The host's load only adds time, so the smallest of this many medians is reported.
const STEREO_ROUND_COUNT: usize = 5;

pub fn run() {
    let gpu = Gpu::open_headless().unwrap();
    let directory = tempfile::tempdir().unwrap();
    measure_output_pass(&gpu, directory.path());
    measure_stereo_overhead(&gpu, directory.path());
}

/// Runs `cave bench` in `directory`, for the box room with `config_text`.
fn run_cave_bench(directory: &Path, config_text: &str, frame_count: u32) -> Value {
    fs::write(directory.join("cave.toml"), format!("{BOX_ROOM}{config_text}")).unwrap();
    let mut command = create_cave_command();
    command.current_dir(directory).args(["bench", "--frames", &frame_count.to_string()]);
    run_for_json(&mut command)
}

/// Writes a calibration with a barrel distortion that has one grid point for each pixel, and an
/// alpha map.
fn write_mpcdi(path: &Path) {
    let [width, height] = RESOLUTION;
    let distort = |uv: DVec2| (uv + 0.1 * uv.yx() * (1.0 - uv.yx()) * (uv - 0.5)).extend(0.0);
    let alpha_map = GrayImage::from_fn(width, height, |x, _| [x.min(255) as u8].into());
    let manifest = format_mpcdi_manifest("2d", "", "<alphaMap><path>a.png</path></alphaMap>");
    let archive = encode_zip(&[
        ("mpcdi.xml", manifest.as_bytes()),
        ("w.pfm", &encode_pfm(RESOLUTION, distort)),
        ("a.png", &encode_png(alpha_map)),
    ]);
    fs::write(path, archive).unwrap();
}

/// Returns the tables of a front wall with two overlapping projectors.
fn format_projector_pair(wall_keys: &str, projector_keys: &str) -> String {
    let mut text = format!("[walls.front]\n{wall_keys}\n");
    for region in ["[0, 0, 0.6, 1]", "[0.4, 0, 1, 1]"] {
        text += &format!(
            "[[walls.front.projectors]]\nmonitor = '{region}'\nregion = {region}\n\
             resolution = {RESOLUTION:?}\n{projector_keys}\n"
        );
    }
    text
}

fn measure_output_pass(gpu: &Gpu, directory: &Path) {
    write_mpcdi(&directory.join("a.mpcdi"));
    fs::write(directory.join("a.obj"), "v -1 1 -2\nv 1 1 -2\nv 0 2 -2\nf 1 2 3").unwrap();
    let frame_count = if gpu.is_software() { 10 } else { 200 };
    println!("{}, {RESOLUTION:?} pixels.\n", gpu.name());
    println!("| Output | Pass, ms | p99 | First frame, ms |\n|---|---|---|---|");
    let photometry_keys = format!("{CORNER_PIN}\ngamma = 2.2\nblack_level = 0.001");
    let mpcdi_keys = "calibration = { file = 'a.mpcdi' }";
    let cylinder_keys = "cylinder = { radius = 3, height = 2, arc = 100 }";
    for (name, wall_tables) in [
        ("Plain", format_projector_pair("", "blend = 'off'")),
        ("Corner pin and blend", format_projector_pair("", CORNER_PIN)),
        ("With gamma and black level", format_projector_pair("", &photometry_keys)),
        ("MPCDI, a grid point for each pixel", format_projector_pair("", mpcdi_keys)),
        ("Cylinder and blend", format_projector_pair(cylinder_keys, "")),
    ] {
        let config_text =
            format!("[view]\nmsaa = 1\n[scene]\nfile = 'a.obj'\nshadows = false\n{wall_tables}");
        let result = run_cave_bench(directory, &config_text, frame_count);
        let times = &result["gpu_output_ms"];
        println!("| {name} | {} | {} | {} |", times["p50"], times["p99"], result["first_frame_ms"]);
    }
}

fn measure_stereo_overhead(gpu: &Gpu, directory: &Path) {
    city::write_glb(&directory.join("city.glb"), 100_000, city::DEFAULT_LAYOUT);
    let resolution = if gpu.is_software() { [320, 200] } else { [3840, 1920] };
    let frame_count = if gpu.is_software() { 30 } else { 100 };
    println!("\n| Scene | Mono, CPU ms | Stereo | Ratio |\n|---|---|---|---|");
    for (name, scene_keys) in
        [("Built in", ""), ("City of 100,000", "file = 'city.glb'\nplace = 'as-is'")]
    {
        let measure_cpu_ms = |stereo_mode: &str| {
            let config_text = format!(
                "[scene]\n{scene_keys}\n\
                 [walls.front]\nresolution = {resolution:?}\nstereo = '{stereo_mode}'"
            );
            run_cave_bench(directory, &config_text, frame_count)["cpu_ms"]["p50"].as_f64().unwrap()
        };
        let mut mono_ms = f64::MAX;
        let mut stereo_ms = f64::MAX;
        for _ in 0..STEREO_ROUND_COUNT {
            mono_ms = mono_ms.min(measure_cpu_ms("mono"));
            stereo_ms = stereo_ms.min(measure_cpu_ms("side-by-side"));
        }
        println!("| {name} | {mono_ms:.3} | {stereo_ms:.3} | {:.2} |", stereo_ms / mono_ms);
    }
}
