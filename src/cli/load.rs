//! `cave load`: changes the scene of the running room.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::Context;
use super::model_options::ModelOptions;
use super::status::format_scene_warnings;
use crate::control::{self, LoadedScene, SceneFiles};
use crate::net::{ClusterClient, create_runtime};
use crate::platform::{cancel_on_signals, create_progress_callback};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model [default: the configured scene]
    file: Option<PathBuf>,
    #[command(flatten)]
    model_options: ModelOptions,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let mut config = context.load_config(arguments.file)?;
    config.scene.own.options = arguments.model_options.to_axes();
    let client = ClusterClient::new(&config)?;
    let runtime = create_runtime()?;
    // An invalid file is reported once here, rather than by every node.
    let read = control::read_scene_until_superseded(&client, config, create_progress_callback());
    let files = runtime.block_on(read)?;
    let loaded = runtime.block_on(load_until_interrupted(&client, files))?;
    let text = format!(
        "The room shows {} from frame {}.\n{}",
        loaded.scene_name,
        loaded.frame_number,
        format_scene_warnings(&loaded.warnings)
    );
    context.print(json!(loaded), text)
}

/// Changes the scene. SIGINT and SIGTERM cancel the change, unless the room has already switched.
async fn load_until_interrupted(client: &ClusterClient, files: SceneFiles) -> Result<LoadedScene> {
    let interrupt = cancel_on_signals()?;
    let load = control::load_scene(client, files.clone());
    if let Some(result) = interrupt.run_until_cancelled(load).await {
        return Ok(result?);
    }
    let frame_number = control::cancel_scene_change(client, files.descriptor.compute_id())
        .await
        .context("interrupted, but cannot cancel the load")?
        .context("interrupted; the room keeps its scene")?;
    Ok(files.into_loaded_scene(frame_number))
}
