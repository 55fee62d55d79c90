//! `cave demo`: runs the four-wall room as four node processes with a simulated tracker, and checks
//! that their frames agree.

mod log_checker;
mod node_processes;

use std::fmt::Write;
use std::net::UdpSocket;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Result, anyhow, ensure};
use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::Gpu;
use cave_room::config::Config;
use cave_room::config::key::ClusterKey;
use cave_room::warp::ProjectorOutput;
use cave_scene::SceneSource;
use glam::UVec2;
use serde_json::json;
use tracing::info;

use log_checker::FrameLogChecker;
use node_processes::{NodeExit, NodeProcesses};

use super::context::{Context, open_scene};
use super::headless_renderer::HeadlessRenderer;
use super::render::{parse_png_path, save_png};
use super::track::{SIMULATED_RATE, send_simulated_head};
use crate::node::FrameLogEntry;
use crate::platform::{CancellationToken, cancel_on_signals};

const WALL_NAMES: [&str; 4] = ["front", "left", "right", "floor"];
const ROOM_TABLE: &str = "[room]\nwidth = 3\ndepth = 3\nheight = 3\nfloor_offset = 0.6\n";
const HEADLESS_FRAME_COUNT: u64 = 180;
/// Headless nodes render 20 pixels per metre, because they may share two cores and have no GPU.
const HEADLESS_WALL_RESOLUTION: UVec2 = UVec2::new(60, 60);
const HEADLESS_FLOOR_RESOLUTION: UVec2 = UVec2::new(60, 48);
/// The pixels per metre of the saved image.
const IMAGE_DENSITY: f64 = 220.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// A model to show [default: the built-in scene]
    scene: Option<PathBuf>,
    /// Open no windows, even if there is a display
    #[arg(long)]
    headless: bool,
    /// Exit after this many frames in lock [default: 180 without windows]
    #[arg(long = "frames", value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frame_limit: Option<u64>,
    /// Save the last frame, unfolded [default: cave-demo.png without windows]
    #[arg(long = "out", value_name = "FILE.png", value_parser = parse_png_path)]
    output_file: Option<PathBuf>,
}

/// A request to save the last frame.
struct ImageRequest {
    scene: SceneSource,
    output_file: PathBuf,
}

pub fn run(context: &Context, mut arguments: Arguments) -> Result<()> {
    arguments.headless |= !has_display();
    if arguments.headless {
        arguments.frame_limit.get_or_insert(HEADLESS_FRAME_COUNT);
        arguments.output_file.get_or_insert_with(|| "cave-demo.png".into());
    }
    let mut config = Config::parse(&generate_config_text(arguments.headless)?, Path::new("demo"))?;
    config.scene.replace_models(arguments.scene.clone());
    // An invalid model or application is reported once here, rather than by every node.
    let config = cave_scene::apply_model_settings(&config)?;
    let scene = open_scene(&config)?;
    let image_request =
        arguments.output_file.clone().map(|output_file| ImageRequest { scene, output_file });
    context.program.validate()?;

    let checker = run_room(&config, &arguments)?;
    print_result(context, &config, &checker, image_request)
}

fn has_display() -> bool {
    let is_set = |variable| env::var_os(variable).is_some_and(|value| !value.is_empty());
    !cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// Returns a config on free loopback ports, so that the demo cannot interfere with a real room.
fn generate_config_text(headless: bool) -> Result<String> {
    // The sockets stay open until this function returns, so that their ports are distinct.
    let tracker_socket = UdpSocket::bind("127.0.0.1:0")?;
    let mut node_sockets = Vec::new();
    let mut text = ROOM_TABLE.to_owned();
    writeln!(text, "[cluster]\nkey_file = 'cave.key'\ncache_gb = 0")?;
    writeln!(text, "[tracker]\nlisten = '{}'", tracker_socket.local_addr()?)?;
    for name in WALL_NAMES {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        writeln!(text, "[walls.{name}]\naddress = '{}'", socket.local_addr()?)?;
        node_sockets.push(socket);
        if headless {
            let size =
                if name == "floor" { HEADLESS_FLOOR_RESOLUTION } else { HEADLESS_WALL_RESOLUTION };
            writeln!(text, "resolution = [{}, {}]", size.x, size.y)?;
        }
    }
    Ok(text)
}

/// Runs the nodes and the simulated tracker until the frame limit, a signal or a node's exit.
fn run_room(config: &Config, arguments: &Arguments) -> Result<FrameLogChecker> {
    let shutdown = cancel_on_signals()?;
    let directory = tempfile::tempdir()?;
    let config_file = directory.path().join("cave.toml");
    fs::write(&config_file, &config.text)?;
    ClusterKey::create(&directory.path().join("cave.key"))?;
    let suffix = if arguments.headless { " offscreen" } else { "; Escape or Ctrl-C exits" };
    info!("starting {}{suffix}", WALL_NAMES.join(", "));
    info!("`cave console --config {}` prints the console's link", config_file.display());

    thread::scope(|scope| {
        let tracker_thread =
            thread::Builder::new().name("tracker".into()).spawn_scoped(scope, || {
                send_simulated_head(config, None, SIMULATED_RATE, Duration::MAX, &shutdown)
            })?;
        let result = NodeProcesses::start(&config_file, config, arguments.headless)
            .and_then(|nodes| monitor_nodes(nodes, arguments.frame_limit, &shutdown));
        shutdown.cancel();
        tracker_thread.join().map_err(|_| anyhow!("the simulated tracker's thread panicked"))??;
        result
    })
}

fn monitor_nodes(
    mut nodes: NodeProcesses,
    frame_limit: Option<u64>,
    shutdown: &CancellationToken,
) -> Result<FrameLogChecker> {
    let mut checker = FrameLogChecker::new(WALL_NAMES.len());
    while !shutdown.is_cancelled() && checker.frame_count() < frame_limit.unwrap_or(u64::MAX) {
        if let Some(entry) = nodes.receive_entry() {
            checker.add_entry(entry)?;
        }
        let Some(NodeExit { name, status }) = nodes.take_exited()? else { continue };
        if status.success() {
            break;
        }
        // In an interactive demo, the user may kill a node to see the others continue.
        let is_failure_allowed = frame_limit.is_none() && checker.frame_count() > 0;
        ensure!(is_failure_allowed && !nodes.is_empty(), "node `{name}` ended with {status}");
        info!("node `{name}` ended with {status}; the others continue");
    }
    Ok(checker)
}

fn print_result(
    context: &Context,
    config: &Config,
    checker: &FrameLogChecker,
    image_request: Option<ImageRequest>,
) -> Result<()> {
    let Some((last_entry, spread)) = checker.last_entry().zip(checker.compute_spread_ms()) else {
        let text = "Stopped before all four walls were in lock.";
        return context.print(json!({ "frames": 0 }), text);
    };
    let frame_count = checker.frame_count();
    let frame_rate = checker.compute_frame_rate();
    let node_count = WALL_NAMES.len();
    let mut text = format!(
        "{frame_count} frames in lock on {node_count} nodes, at {frame_rate:.1} frames/s, with the \
         same head and time on every wall.\n\
         Milliseconds between the first and last wall's present: {spread}\n"
    );
    let mut result = json!({
        "nodes": WALL_NAMES,
        "frames": frame_count,
        "rate": frame_rate,
        "present_spread_ms": spread,
    });
    if let Some(request) = image_request {
        let file_name = request.output_file.display().to_string();
        save_unfolded_image(context, config, last_entry, request)?;
        write!(text, "The last frame, unfolded, is in {file_name}.")?;
        result["out"] = file_name.into();
    }
    context.print(result, text)
}

/// Renders the frame of `entry` again, with all walls in one image.
fn save_unfolded_image(
    context: &Context,
    config: &Config,
    entry: &FrameLogEntry,
    request: ImageRequest,
) -> Result<()> {
    let mut config = config.clone();
    // The image has a higher resolution than the nodes, so their levels of detail are too coarse.
    config.view.lod_error = 0.0;
    let gpu = Gpu::open_headless()?;
    let mut headless = HeadlessRenderer::new(context.program, &gpu, &config, request.scene)?;
    let frame = FrameState::standalone(Pose::at(entry.head), Duration::from_secs_f64(entry.time));
    headless.advance_to(&frame);
    let outputs = ProjectorOutput::for_unfolded_walls(&config, IMAGE_DENSITY, UVec2::MAX);
    Ok(save_png(&headless.capture(outputs, &frame)?, &request.output_file)?)
}
