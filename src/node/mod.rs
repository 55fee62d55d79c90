//! The node process, which draws the walls of one machine.
//!
//! Each status value has one writer, and its readers hold a `watch::Receiver`. Requests go over
//! bounded channels. `channels.rs` declares both, and `docs/architecture.md` has a diagram.
//!
//! | Thread | File | Work |
//! |---|---|---|
//! | main | this file | Windows and the keyboard |
//! | `frames` | `frame_loop.rs` | Steps and draws frames |
//! | `presenter` | `presenter/` | One for each window: presents frames, and times their scan-out |
//! | `swap-barrier` | `presenter/` | Replaces a presenter that the hardware barrier blocks |
//! | `recorder` | `frame_recorder.rs` | Publishes each frame's telemetry after its scan-out |
//! | `network` | `network_thread.rs` | QUIC and the frame lock protocol |
//! | `scene-loader` | `scene_loader/` | Fetches, decodes and uploads scenes |
//! | `rpc` | `rpc_server/` | One thread for each RPC client |
//! | `control` | `control_thread.rs` | The console and the config watcher |
//! | `store` | `store_service/` | Stores and replicates viewpoints and config edits |
//! | `frame-log` | `frame_log.rs` | Writes the frame log |

mod channels;
mod config_saves;
mod config_watcher;
mod control_thread;
mod driver_probe;
mod frame_lock_handle;
mod frame_log;
mod frame_loop;
mod frame_recorder;
mod local_projectors;
mod membership_log;
mod network_thread;
mod presenter;
mod render_targets;
mod rpc_server;
mod scene_handoff;
mod scene_loader;
mod startup;
mod store_handle;
mod store_service;
mod telemetry;
mod window_surface;

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame_lock::NodeId;
use cave_cluster::navigation::InputDevice;
use cave_room::config::{Config, Viewport};
use cave_room::warp::unfold_walls;
use glam::UVec2;

pub use driver_probe::{DriverFeature, FeatureSupport};
pub use frame_log::FrameLogEntry;

use crate::net::{ControlsSender, Credentials, bind_node_socket};
use crate::platform::windows::{self, WindowHandle, WindowPlacement, WindowRequest};
use crate::platform::{CancellationToken, Keyboard, gamepad, wait_for_cancellation};
use frame_log::FrameLog;
use local_projectors::{
    LocalProjector, compute_viewport_extent, format_wall_names, load_local_projectors,
};
use startup::NodeSetup;
use window_surface::ViewportScaling;

/// How long the frame thread gets to end after a shutdown request. It never ends if the GPU or the
/// application hangs.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);
/// The resolution at which the room is unfolded to lay out tiled windows.
const TILE_PIXELS_PER_METRE: f64 = 1000.0;

/// Where a node presents its frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DisplayMode {
    /// In a fullscreen window on each projector's monitor.
    Fullscreen,
    /// In ordinary windows.
    Window,
    /// In windows that are arranged on the desktop like the unfolded room.
    Tiled,
    /// Nowhere. Frames are drawn to offscreen targets, and take part in the frame lock.
    Headless,
}

/// The options of `cave run`.
pub struct NodeOptions {
    /// The application.
    pub program: &'static DynApp,
    pub display_mode: DisplayMode,
    /// The number of frames after which the node exits.
    pub frame_limit: Option<u64>,
    /// The path of the frame log, or `-` for standard output.
    pub frame_log: Option<PathBuf>,
    /// Whether a node whose model file is missing waits indefinitely for a peer that has it.
    pub waits_for_scene: bool,
}

/// Runs a node until `shutdown` is cancelled, it reaches its frame limit, or it fails.
pub fn run(
    config: Config,
    local_node: NodeId,
    options: NodeOptions,
    shutdown: &CancellationToken,
) -> Result<()> {
    options.program.validate()?;
    let app_identity = options.program.compute_identity()?;
    let projectors = load_local_projectors(&config, local_node)?;
    // The key and the address are checked before any window opens.
    let credentials = Credentials::load(&config)?;
    let node = &config.cluster.nodes[local_node];
    let socket = bind_node_socket(node.address.bind_address()).with_context(|| {
        format!(
            "node `{}` cannot listen on {}: is it already running, or is this another machine?",
            node.name, node.address
        )
    })?;
    let (controls_sender, controls) = ControlsSender::new();
    start_gamepad_thread(&config, controls_sender.clone(), shutdown)?;
    let frame_log = options.frame_log.as_deref().map(FrameLog::start).transpose()?;
    let window_requests: Vec<_> = projectors
        .iter()
        .filter_map(|group| create_window_request(&config, group, options.display_mode))
        .collect();

    let setup = NodeSetup {
        app: options.program,
        app_identity,
        config,
        local_node,
        projectors: projectors.into(),
        viewport_scaling: match options.display_mode {
            DisplayMode::Fullscreen => ViewportScaling::ShrinkOnly,
            _ => ViewportScaling::FitWindow,
        },
        credentials,
        socket,
        controls_sender: controls_sender.clone(),
        controls,
        frame_log: frame_log.clone(),
        frame_limit: options.frame_limit,
        waits_for_scene: options.waits_for_scene,
    };
    let result = run_threads(setup, window_requests, controls_sender, shutdown);
    if let Some(frame_log) = frame_log {
        frame_log.flush_entries();
    }
    result
}

/// Briefly opens the fullscreen windows of `local_node`, and returns whether the driver offers the
/// features that `config` requires for them. It creates winit's event loop, so a process can call it
/// only once, on the main thread.
pub fn probe_driver(config: &Config, local_node: NodeId) -> Result<Vec<FeatureSupport>> {
    let projectors = load_local_projectors(config, local_node)?;
    let window_requests = projectors
        .iter()
        .filter_map(|group| create_window_request(config, group, DisplayMode::Fullscreen))
        .collect();
    driver_probe::probe_windows(config, &projectors.into(), window_requests)
}

fn start_gamepad_thread(
    config: &Config,
    controls_sender: ControlsSender,
    shutdown: &CancellationToken,
) -> Result<()> {
    if config.navigation.gamepads_enabled {
        gamepad::spawn_gamepad_thread(shutdown, config.navigation.dead_zone, move |controls| {
            controls_sender.send_controls(InputDevice::Gamepad, controls);
        })?;
    }
    Ok(())
}

/// Starts the frame thread, and runs the window event loop on the calling thread until shutdown.
fn run_threads(
    setup: NodeSetup,
    window_requests: Vec<WindowRequest>,
    controls_sender: ControlsSender,
    shutdown: &CancellationToken,
) -> Result<()> {
    let (window_sender, window_receiver) = sync_channel(1);
    let result_receiver = spawn_frame_thread(setup, window_receiver, shutdown.clone())?;
    if window_requests.is_empty() {
        _ = window_sender.send(Vec::new());
        wait_for_cancellation(shutdown);
    } else {
        let keyboard = Keyboard::new(move |controls| {
            controls_sender.send_controls(InputDevice::Keyboard, controls);
        });
        let on_opened = move |windows| _ = window_sender.send(windows);
        windows::run_event_loop(window_requests, shutdown, keyboard, on_opened)?;
    }
    match result_receiver.recv_timeout(SHUTDOWN_TIMEOUT) {
        Ok(result) => result,
        Err(RecvTimeoutError::Timeout) => Ok(()),
        Err(RecvTimeoutError::Disconnected) => anyhow::bail!("the frame thread has panicked"),
    }
}

/// Spawns the thread that waits for the node's windows and then runs the node. Returns the channel
/// on which its result arrives.
fn spawn_frame_thread(
    setup: NodeSetup,
    window_receiver: Receiver<Vec<WindowHandle>>,
    shutdown: CancellationToken,
) -> Result<Receiver<Result<()>>> {
    let (result_sender, result_receiver) = sync_channel(1);
    thread::Builder::new().name("frames".into()).spawn(move || {
        // The process must end with this thread, even after a panic, or its walls would freeze.
        let _cancel_on_exit = shutdown.clone().drop_guard();
        let result = match window_receiver.recv() {
            Ok(windows) => setup.run(windows, &shutdown),
            Err(_) => Ok(()),
        };
        _ = result_sender.send(result);
    })?;
    Ok(result_receiver)
}

/// Describes the window of `projectors`, which share a monitor. Returns `None` in headless mode.
fn create_window_request(
    config: &Config,
    projectors: &[LocalProjector],
    display_mode: DisplayMode,
) -> Option<WindowRequest> {
    let first = &projectors[0].projector;
    let extent = compute_viewport_extent(projectors);
    let placement = match display_mode {
        DisplayMode::Headless => return None,
        DisplayMode::Fullscreen => WindowPlacement::Fullscreen {
            monitor: first.monitor.clone(),
            min_size: extent.unwrap_or_default(),
        },
        DisplayMode::Window => WindowPlacement::Sized(extent.unwrap_or(first.offscreen_size)),
        DisplayMode::Tiled => {
            let tiles = unfold_walls(&config.room, TILE_PIXELS_PER_METRE, UVec2::MAX);
            WindowPlacement::Tile {
                viewport: tiles[first.wall_index],
                layout_size: tiles.iter().map(Viewport::end).fold(UVec2::ONE, UVec2::max),
            }
        }
    };
    Some(WindowRequest {
        title: format!("cave {}", format_wall_names(config, projectors)),
        placement,
    })
}
