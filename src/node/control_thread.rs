//! Runs the console's HTTP server and the config watcher on a thread of low priority.

use std::sync::Arc;
use std::thread;

use anyhow::Result;
use cave_cluster::frame_lock::NodeId;
use cave_room::config::Config;

use super::channels::{ConfigChannels, StateReaders};
use super::config_watcher::ConfigWatcher;
use crate::net::{ClusterClient, SceneStore, create_runtime};
use crate::platform::lower_thread_priority;
use crate::store::create_author;
use crate::web::ConsoleServer;

/// Spawns the control thread, which runs until the process exits.
pub fn spawn_control_thread(
    config: &Config,
    local_node: NodeId,
    client: &ClusterClient,
    store: &Arc<SceneStore>,
    readers: &StateReaders,
    channels: ConfigChannels,
) -> Result<()> {
    let ConfigChannels { status, applied_config } = channels;
    let startup_config = applied_config.borrow().clone();
    let console =
        ConsoleServer::new(client, applied_config.subscribe(), readers.revocations.clone())?;
    let watcher = ConfigWatcher {
        startup_config,
        applied_config,
        status,
        cluster: readers.cluster.clone(),
        scenes: store.clone(),
        store: readers.room_store.clone(),
        author: create_author(&config.cluster.nodes[local_node].name)?,
        client: client.clone(),
    };
    let runtime = create_runtime()?;
    thread::Builder::new().name("control".into()).spawn(move || {
        lower_thread_priority();
        runtime.block_on(async { tokio::join!(watcher.run(), console.serve()) });
    })?;
    Ok(())
}
