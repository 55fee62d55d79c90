//! `cave sim`: runs the simulator in a window, or renders it to an image.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use glam::UVec2;
use serde_json::json;

use super::context::Context;
use super::model_options::ModelOptions;
use super::render::{parse_png_path, save_png};
use super::value_parsers::{parse_eye_position, parse_seconds};
use crate::control::Percentiles;
use crate::sim::{self, RoomOptions, RoomSource, SimMode, SimOptions, SimResult, ViewMode};

/// The limits on the width and the height of `--size`, in pixels.
const MIN_SIDE: u32 = 64;
const MAX_SIDE: u32 = 8192;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show the culling lab
    #[arg(long, conflicts_with_all = ["view", "head", "track", "trace", "units", "up"])]
    lab: bool,
    /// A model that replaces the config's, or the lab's teapot
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    #[command(flatten)]
    model_options: ModelOptions,
    /// Save the window's image instead of opening a window
    #[arg(long, requires = "out")]
    headless: bool,
    /// The image to write
    #[arg(long, value_name = "FILE.png", value_parser = parse_png_path, requires = "headless")]
    out: Option<PathBuf>,
    /// The initial view of the room
    #[arg(long, value_enum, default_value = "room", ignore_case = true)]
    view: ViewMode,
    /// The head's position, in the config's units and axes [default: view.head]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, group = "head_source")]
    head: Option<String>,
    /// Follow the config's tracker
    #[arg(long, group = "head_source")]
    track: bool,
    /// Follow a recorded head: a header, then rows of t,x,y,z,qx,qy,qz,qw
    #[arg(long, value_name = "FILE.csv", group = "head_source")]
    trace: Option<PathBuf>,
    /// Keys to press before the first frame, in order; the window lists them
    #[arg(long, allow_hyphen_values = true)]
    keys: Option<String>,
    /// The clock's time at the first frame, in seconds
    #[arg(long, value_name = "S", default_value = "0", value_parser = parse_seconds)]
    time: Duration,
    /// The size of the window or the image
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = parse_size)]
    size: UVec2,
    /// Exit after this many frames
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
}

fn parse_size(text: &str) -> Result<UVec2> {
    let parse_side =
        |text: &str| text.trim().parse().ok().filter(|side| (MIN_SIDE..=MAX_SIDE).contains(side));
    text.split_once(['x', 'X', ','])
        .and_then(|(width, height)| Some(UVec2::new(parse_side(width)?, parse_side(height)?)))
        .with_context(|| {
            format!("expected a size like 1280x720, with each side from {MIN_SIDE} to {MAX_SIDE}")
        })
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let mode = if arguments.lab {
        SimMode::Lab { model_path: arguments.scene.clone() }
    } else {
        SimMode::Room(create_room_options(context, &arguments)?)
    };
    let options = SimOptions {
        mode,
        size: arguments.size,
        keys: arguments.keys.unwrap_or_default(),
        start_time: arguments.time,
        frame_limit: arguments.frames,
    };
    let Some(output_path) = arguments.out else {
        return print_result(context, sim::run_window(options)?, Vec::new());
    };
    let (image, mut result) = sim::render_headless(options)?;
    save_png(&image, &output_path)?;
    result.report["out"] = output_path.display().to_string().into();
    let message = format!("Wrote {}, {}x{}.", output_path.display(), image.width(), image.height());
    print_result(context, result, vec![message])
}

fn create_room_options(context: &Context, arguments: &Arguments) -> Result<RoomOptions> {
    let source = RoomSource {
        app: context.program,
        config_path: context.find_config_file().ok().map(PathBuf::from),
        model_path: arguments.scene.clone(),
        model_axes: arguments.model_options.to_axes(),
    };
    let config = source.read_config()?;
    let head_position = match &arguments.head {
        Some(text) => Some(parse_eye_position(&config, "--head", text)?),
        None => None,
    };
    Ok(RoomOptions {
        source,
        view_mode: arguments.view,
        head_position,
        follows_tracker: arguments.track,
        trace_path: arguments.trace.clone(),
    })
}

/// Prints the JSON report, or else `lines`. Both get the simulator's CPU time per frame.
fn print_result(context: &Context, mut result: SimResult, mut lines: Vec<String>) -> Result<()> {
    let cpu_milliseconds = result.own_cpu_times.iter().map(|time| time.as_secs_f64() * 1e3);
    let percentiles = Percentiles::from_samples(cpu_milliseconds);
    result.report["own_cpu_ms"] = json!(percentiles);
    if let Some(percentiles) = percentiles {
        lines.push(format!("The simulator's own CPU time per frame, in ms: {percentiles}"));
    }
    context.print(result.report, lines.join("\n"))
}
