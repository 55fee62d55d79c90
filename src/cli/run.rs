//! `cave run`: runs one node.

use std::path::PathBuf;

use anyhow::Result;
use cave_room::config::Config;

use super::context::Context;
use super::started_configs::save_config_copy;
use crate::node::{self, DisplayMode, NodeOptions};
use crate::platform::display_environment::DisplayEnvironment;
use crate::platform::{cancel_on_signals, cancel_on_stdin_close};
use crate::store::record_config_file;

#[derive(clap::Args)]
pub struct Arguments {
    /// The node's name, which by default is the name of its wall
    node: String,
    /// Render and join the frame lock as usual, but offscreen
    #[arg(long, conflicts_with = "window")]
    headless: bool,
    /// Open an ordinary window, regardless of the configured monitor
    #[arg(long)]
    window: bool,
    /// Exit after this many frames
    #[arg(long = "frames", value_name = "N")]
    frame_limit: Option<u64>,
    /// Write one line of JSON for each frame; - is standard output
    #[arg(long, value_name = "FILE")]
    frame_log: Option<PathBuf>,
    /// A model to show instead of the configured scene
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    /// Run as a node of `cave demo`: tile the desktop, and exit when standard input closes
    #[arg(long, hide = true)]
    in_demo: bool,
}

impl Arguments {
    fn display_mode(&self) -> DisplayMode {
        if self.headless {
            DisplayMode::Headless
        } else if self.in_demo {
            DisplayMode::Tiled
        } else if self.window {
            DisplayMode::Window
        } else {
            DisplayMode::Fullscreen
        }
    }
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    // This may start the process again, so it precedes all log output and signal handlers.
    select_display(context, &arguments)?;
    let shutdown = cancel_on_signals()?;
    if arguments.in_demo {
        cancel_on_stdin_close(&shutdown)?;
    }
    let options = NodeOptions {
        program: context.program,
        display_mode: arguments.display_mode(),
        frame_limit: arguments.frame_limit,
        frame_log: arguments.frame_log,
        // --scene and --frames imply an interactive or scripted run. Such a node exits if it cannot
        // load its scene, instead of waiting for a peer to supply one.
        waits_for_scene: arguments.scene.is_none() && arguments.frame_limit.is_none(),
    };
    if !arguments.in_demo {
        // The node's status reports a store that cannot be written.
        _ = record_config_file(&Config::load(context.find_config_file()?)?, &arguments.node);
    }
    let config = context.load_config(arguments.scene)?;
    let node_id = config.find_node_index(&arguments.node)?;
    save_config_copy(&config);
    node::run(config, node_id, options, &shutdown)
}

/// Applies the display environment of the node that `arguments` names, unless it is headless.
fn select_display(context: &Context, arguments: &Arguments) -> Result<()> {
    let display_mode = arguments.display_mode();
    if display_mode == DisplayMode::Headless {
        return Ok(());
    }
    let config = Config::load(context.find_config_file()?)?;
    let node_index = config.find_node_index(&arguments.node)?;
    apply_display_environment(&config, node_index, display_mode)
}

/// Gives the process the X screen and the sync device of a node. It may start the process again.
pub fn apply_display_environment(
    config: &Config,
    node_index: usize,
    display_mode: DisplayMode,
) -> Result<()> {
    let first_projector =
        config.projectors.iter().find(|projector| projector.node_index == node_index);
    let first_monitor = first_projector.and_then(|projector| projector.monitor.as_deref());
    let environment = DisplayEnvironment {
        display: config.cluster.nodes[node_index].display,
        // Wayland cannot position the tiles.
        prefers_x11: display_mode == DisplayMode::Tiled,
        sync_monitor: first_monitor.filter(|_| display_mode == DisplayMode::Fullscreen),
    };
    environment.apply()
}
