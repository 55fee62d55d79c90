//! The thread that owns the node's replica of the store. It saves viewpoints, merges with peers, and
//! keeps the viewpoint files current, so that neither a slow disk nor a load delays any of that.

mod peer_sync;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use cave_cluster::frame_lock::NodeId;
use cave_cluster::navigation::NavigationScene;
use cave_cluster::store::{Replica, RoomData};
use cave_geometry::Similarity;
use cave_room::config::Config;
use cave_room::replicated_map::Author;
use tokio::sync::{mpsc, watch};
use tracing::{info, warn};

use super::channels::StateReaders;
use super::store_handle::{StoreChannels, StoreCommand};
use crate::net::{ClusterClient, SaveResult, StoreStatus, create_runtime};
use crate::platform::{FileWatcher, clock};
use crate::store::{StoreFile, ViewpointFile, create_author};
use peer_sync::PeerSync;

/// The time until a failed write is repeated.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// A save is confirmed once the peers have it, or after this time.
const REPLICATION_TIMEOUT: Duration = Duration::from_secs(1);

/// The viewpoint file of a loaded scene.
struct OpenFile {
    scene: Arc<NavigationScene>,
    watcher: FileWatcher,
    /// The data that the file was last compared with.
    data: Arc<RoomData>,
    error: Option<String>,
    opened_at: Duration,
}

struct StoreService {
    replica: Replica<StoreFile>,
    author: Author,
    peers: PeerSync,
    readers: StateReaders,
    commands: mpsc::Receiver<StoreCommand>,
    data: watch::Sender<Arc<RoomData>>,
    status: watch::Sender<StoreStatus>,
    open_files: Vec<OpenFile>,
    /// The error of the last write, and the time from which to write again.
    write_failure: Option<(String, Duration)>,
    /// The last save, and the time at which it is confirmed at the latest.
    unconfirmed_save: Option<(SaveResult, Duration)>,
}

/// Reads the store, and spawns its thread, which runs until the node leaves the room.
pub fn spawn_store_thread(
    config: &Config,
    local_node: NodeId,
    client: &ClusterClient,
    readers: &StateReaders,
    channels: StoreChannels,
) -> Result<()> {
    let mut service = StoreService {
        replica: Replica::new(StoreFile::for_config(&config.file)),
        author: create_author(&config.cluster.nodes[local_node].name)?,
        peers: PeerSync::new(client.clone(), local_node),
        readers: readers.clone(),
        commands: channels.commands,
        data: channels.data,
        status: channels.status,
        open_files: Vec::new(),
        write_failure: None,
        unconfirmed_save: None,
    };
    service.flush();
    service.publish();
    let runtime = create_runtime()?;
    thread::Builder::new().name("store".into()).spawn(move || runtime.block_on(service.run()))?;
    Ok(())
}

impl StoreService {
    async fn run(mut self) {
        while self.readers.cluster.has_changed().is_ok() {
            tokio::select! {
                Some(command) = self.commands.recv() => self.handle_command(command),
                () = self.peers.receive_reply(&mut self.replica) => {}
                Ok(()) = self.readers.loaded_scenes.changed() => {}
                () = tokio::time::sleep(FileWatcher::POLL_INTERVAL) => {}
            }
            self.flush();
            self.synchronize_viewpoint_files();
            let cluster = *self.readers.cluster.borrow();
            self.peers.send_requests(&self.replica, &cluster);
            self.publish();
        }
    }

    fn handle_command(&mut self, command: StoreCommand) {
        match command {
            StoreCommand::SaveViewpoint { serial, scene, world_from_room } => {
                let result = self.save_viewpoint(&scene, world_from_room);
                let result = result.map_err(|error| format!("{error:#}"));
                match &result {
                    Ok(name) => info!("saved the viewpoint {name:?}"),
                    Err(error) => warn!("the viewpoint was not saved: {error}"),
                }
                let deadline = clock::now() + REPLICATION_TIMEOUT;
                self.unconfirmed_save = Some((SaveResult { serial, result }, deadline));
            }
            StoreCommand::Merge { data, reply } => {
                self.replica.merge(&data);
                self.flush();
                self.publish();
                _ = reply.send(self.replica.data().clone());
            }
            StoreCommand::RecordConfig { data, text, reply } => {
                self.replica.merge(&data);
                let result = self.replica.commit(|_, baselines| baselines.config = Some(text));
                self.publish();
                _ = reply.send(result);
            }
        }
    }

    fn save_viewpoint(&mut self, scene: &NavigationScene, pose: Similarity) -> Result<String> {
        let id = format!("{:016x}", getrandom::u64()?);
        let author = &mut self.author;
        self.replica.commit(|data, baselines| {
            // The name must follow those in the file. An error is reported with the next poll.
            let file = ViewpointFile::for_scene(scene);
            _ = file.synchronize(scene, &mut data.viewpoints, baselines, author);
            data.viewpoints.save(&id, scene, pose, author)
        })
    }

    fn flush(&mut self) {
        if self.write_failure.as_ref().is_some_and(|(_, retry_at)| clock::now() < *retry_at) {
            return;
        }
        let error = self.replica.flush().err();
        self.write_failure =
            error.map(|error| (format!("{error:#}"), clock::now() + RETRY_INTERVAL));
    }

    /// Synchronizes the file of each loaded scene, if the file or the store has changed.
    fn synchronize_viewpoint_files(&mut self) {
        let scenes = self.readers.loaded_scenes.borrow().clone();
        let mut previous_files = std::mem::take(&mut self.open_files);
        for scene in [scenes.active_navigation, scenes.staged_navigation].into_iter().flatten() {
            let is_current = |file: &mut OpenFile| {
                Arc::ptr_eq(&file.scene, &scene)
                    && Arc::ptr_eq(&file.data, self.replica.data())
                    && (file.error.is_none() || clock::now() < file.opened_at + RETRY_INTERVAL)
                    && !file.watcher.poll_change()
            };
            let current_file = previous_files.extract_if(.., is_current).next();
            let file = current_file.unwrap_or_else(|| self.open_viewpoint_file(scene));
            self.open_files.push(file);
        }
    }

    fn open_viewpoint_file(&mut self, scene: Arc<NavigationScene>) -> OpenFile {
        let author = &mut self.author;
        let mut watcher = FileWatcher::default();
        let result = self.replica.commit(|data, baselines| {
            let file = ViewpointFile::for_scene(&scene);
            watcher.add_paths([file.path.clone()]);
            file.synchronize(&scene, &mut data.viewpoints, baselines, author)
        });
        let error = result.flatten().err().map(|error| format!("{error:#}"));
        OpenFile {
            scene,
            watcher,
            data: self.replica.data().clone(),
            error,
            opened_at: clock::now(),
        }
    }

    fn publish(&mut self) {
        if !Arc::ptr_eq(&self.data.borrow(), self.replica.data()) {
            self.data.send_replace(self.replica.data().clone());
        }
        let mut status = self.status.borrow().clone();
        let is_confirmed = |(_, deadline): &mut (SaveResult, Duration)| {
            self.peers.is_idle() || clock::now() >= *deadline
        };
        if let Some((save, _)) = self.unconfirmed_save.take_if(is_confirmed) {
            status.last_save = Some(save);
        }
        let write_error = self.write_failure.as_ref().map(|(error, _)| error.clone());
        let warning =
            write_error.or_else(|| self.open_files.iter().find_map(|file| file.error.clone()));
        if let Some(warning) = &warning
            && status.warning.as_ref() != Some(warning)
        {
            warn!("{warning}");
        }
        self.status.send_replace(StoreStatus { warning, ..status });
    }
}
