//! `cave bench`: measures the frame times of one projector, offscreen and without frame pacing.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::{DrawStats, Gpu, GpuTimes, OffscreenTarget};
use cave_room::config::Config;
use cave_room::tracking::simulate_head_pose;
use cave_room::tracking::trace::{self, TimedPose};
use glam::{DQuat, DVec3};
use serde_json::json;

use super::context::{Context, open_scene};
use super::headless_renderer::HeadlessRenderer;
use super::render::{load_outputs, parse_png_path, save_png};
use super::value_parsers::parse_seconds;
use crate::control::Percentiles;
use crate::platform::{clock, read_peak_memory_mb};

const DEFAULT_FRAME_COUNT: usize = 300;
/// The frame rate of the default camera path, in Hz.
const DEFAULT_PATH_FRAME_RATE: f64 = 60.0;
/// The amplitude of the room's sideways oscillation on the default path, in metres.
const TRANSLATION_AMPLITUDE: f64 = 0.5;
/// The amplitude of the room's yaw oscillation on the default path, in radians.
const YAW_AMPLITUDE: f64 = 0.4;

#[derive(clap::Args)]
pub struct Arguments {
    /// The wall [default: front, else the first]
    #[arg(long, value_name = "W")]
    wall: Option<String>,
    /// A model to show instead of the configured scene
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    /// The number of frames [default: the path's row count, else 300]
    #[arg(long = "frames", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frame_count: Option<u32>,
    /// The room's pose in the scene: a header, then t,x,y,z,qx,qy,qz,qw for each frame
    #[arg(long = "path", value_name = "FILE.csv")]
    path_file: Option<PathBuf>,
    /// Stop early after this many seconds
    #[arg(long = "seconds", value_name = "S", value_parser = parse_seconds)]
    time_limit: Option<Duration>,
    /// Save the last frame, even if the run stops early
    #[arg(long = "out", value_name = "FILE.png", value_parser = parse_png_path)]
    output_file: Option<PathBuf>,
    /// Save it at N times the width and height, with unchanged levels of detail and point sizes
    #[arg(long = "scale", value_name = "N", requires = "output_file", value_parser = clap::value_parser!(u32).range(1..=8))]
    output_scale: Option<u32>,
}

/// The measurements of one frame. The durations all begin at the start of the frame.
struct FrameSample {
    /// Until the GPU has finished.
    frame_time: Duration,
    /// Until the commands have been submitted.
    cpu_time: Duration,
    /// Until the application's draw list has been uploaded.
    app_time: Duration,
    /// The monotonic time at which the GPU finished.
    finished_at: Duration,
    gpu_times: Option<GpuTimes>,
    candidate_count: u32,
    draw_stats: DrawStats,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let config = context.load_scene_config(arguments.scene, Default::default())?;
    let wall_index = match &arguments.wall {
        Some(name) => config.find_wall_index(name)?,
        None => config.room.main_wall_index(),
    };
    let load_path = |file| trace::load_head_poses(file, config.coordinates);
    let path = arguments.path_file.as_deref().map(load_path).transpose()?;
    let frame_count = match arguments.frame_count {
        Some(count) => count as usize,
        None => path.as_ref().map_or(DEFAULT_FRAME_COUNT, Vec::len),
    };

    let (scene, gpu) = rayon::join(|| open_scene(&config), Gpu::open_headless);
    let scene = scene?;
    let gpu = gpu?;
    let mut headless = HeadlessRenderer::new(context.program, &gpu, &config, scene)?;
    headless.renderer.enable_gpu_timing()?;
    let first_projector = Vec::from_iter(config.wall_projectors(wall_index).take(1));
    let outputs = load_outputs(&config, &first_projector)?;
    let mut target = OffscreenTarget::new(&headless.renderer, outputs.clone())?;

    let time_limit = arguments.time_limit.unwrap_or(Duration::MAX);
    let mut samples = Vec::new();
    for frame_index in 0..frame_count {
        let frame = create_frame_state(&config, path.as_deref(), frame_index);
        samples.push(measure_frame(&gpu, &mut headless, &mut target, &frame)?);
        if samples[frame_index].finished_at - samples[0].finished_at > time_limit {
            break;
        }
    }
    // The peak is read before the capture, which allocates memory of its own.
    let peak_rss_mb = read_peak_memory_mb();

    if let Some(output_file) = arguments.output_file {
        let frame = create_frame_state(&config, path.as_deref(), frame_count - 1);
        headless.advance_to(&frame);
        if let Some(scale) = arguments.output_scale {
            let scaled_outputs = outputs.iter().map(|output| output.to_scaled(scale)).collect();
            target = OffscreenTarget::new(&headless.renderer, scaled_outputs)?;
        }
        save_png(&target.capture(&mut headless.renderer, &frame)?, &output_file)?;
    }
    print_report(context, &gpu, &samples, peak_rss_mb)
}

fn measure_frame(
    gpu: &Gpu,
    headless: &mut HeadlessRenderer,
    target: &mut OffscreenTarget,
    frame: &FrameState,
) -> Result<FrameSample> {
    let started_at = clock::now();
    headless.advance_to(frame);
    let uploaded_at = clock::now();
    let stats = target.draw(&mut headless.renderer, frame)?;
    let submitted_at = clock::now();
    gpu.wait_idle()?;
    let finished_at = clock::now();
    Ok(FrameSample {
        frame_time: finished_at - started_at,
        cpu_time: submitted_at - started_at,
        app_time: uploaded_at - started_at,
        finished_at,
        gpu_times: headless.renderer.read_gpu_times()?,
        candidate_count: stats.candidate_count,
        draw_stats: target.read_draw_stats(gpu)?,
    })
}

/// Returns a frame of `path`, which repeats, or of the default path.
fn create_frame_state(
    config: &Config,
    path: Option<&[TimedPose]>,
    frame_index: usize,
) -> FrameState {
    let mut frame = match path {
        Some(rows) => {
            let row = &rows[frame_index % rows.len()];
            let time = Duration::try_from_secs_f64(row.time).unwrap_or_default();
            FrameState::standalone(Pose::at(config.view.head), time).with_world_from_room(row.pose)
        }
        None => create_default_path_frame(config, frame_index),
    };
    frame.number = frame_index as u64;
    frame
}

/// On the default path, the simulated head moves while the room oscillates sideways and in yaw.
pub(super) fn create_default_path_frame(config: &Config, frame_index: usize) -> FrameState {
    let time = Duration::from_secs_f64(frame_index as f64 / DEFAULT_PATH_FRAME_RATE);
    let oscillation = time.as_secs_f64().sin();
    let world_from_room = Pose {
        position: DVec3::X * TRANSLATION_AMPLITUDE * oscillation,
        rotation: DQuat::from_rotation_y(YAW_AMPLITUDE * oscillation),
    };
    FrameState::standalone(simulate_head_pose(config, time), time)
        .with_world_from_room(world_from_room)
}

fn print_report(
    context: &Context,
    gpu: &Gpu,
    samples: &[FrameSample],
    peak_rss_mb: Option<f64>,
) -> Result<()> {
    let time_to_first_frame =
        samples.first().map_or(Duration::ZERO, |sample| sample.finished_at - context.start_time);
    let first_frame_ms = to_milliseconds(time_to_first_frame).round();
    let frame_count = samples.len();
    let adapter = gpu.name();
    let mut report = json!({
        "first_frame_ms": first_frame_ms,
        "peak_rss_mb": peak_rss_mb.map(f64::round),
        "frames": frame_count,
        "adapter": adapter,
    });
    let mut text =
        format!("{frame_count} frames on {adapter}, the first after {first_frame_ms} ms\n");

    // The first frame is reported separately, unless it is the only one.
    let steady_samples = if frame_count > 1 { &samples[1..] } else { samples };
    let compute = |get_value: fn(&FrameSample) -> Option<f64>| {
        Percentiles::from_samples(steady_samples.iter().filter_map(get_value))
    };
    for (name, percentiles) in [
        ("frame_ms", compute(|sample| Some(to_milliseconds(sample.frame_time)))),
        ("cpu_ms", compute(|sample| Some(to_milliseconds(sample.cpu_time)))),
        ("app_ms", compute(|sample| Some(to_milliseconds(sample.app_time)))),
        ("gpu_ms", compute(|sample| Some(sample.gpu_times?.frame_ms))),
        ("gpu_select_ms", compute(|sample| Some(sample.gpu_times?.culling_ms))),
        ("gpu_output_ms", compute(|sample| Some(sample.gpu_times?.output_ms))),
        ("candidates", compute(|sample| Some(sample.candidate_count.into()))),
        ("triangles", compute(|sample| Some(sample.draw_stats.triangle_count.into()))),
        ("points", compute(|sample| Some(sample.draw_stats.point_count.into()))),
    ] {
        report[name] = json!(percentiles);
        match percentiles {
            Some(percentiles) => writeln!(text, "{name:<15}{percentiles}")?,
            None => writeln!(text, "{name:<15}not measured")?,
        }
    }
    let find_longest = |get_time: fn(&FrameSample) -> Duration| {
        steady_samples.iter().map(get_time).max().map(|time| time.as_micros() as f64 / 1e3)
    };
    report["max_frame_ms"] = json!(find_longest(|sample| sample.frame_time));
    report["max_cpu_ms"] = json!(find_longest(|sample| sample.cpu_time));
    for name in ["max_frame_ms", "max_cpu_ms", "peak_rss_mb"] {
        writeln!(text, "{name:<15}{}", report[name])?;
    }
    context.print(report, text)
}

fn to_milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
