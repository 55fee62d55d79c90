//! How the node's other threads read and write the store.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use cave_cluster::navigation::NavigationScene;
use cave_cluster::store::RoomData;
use cave_geometry::Similarity;
use cave_room::config::{ConfigEdits, Viewpoint};
use tokio::sync::{mpsc, oneshot, watch};

use crate::net::StoreStatus;

/// This exceeds the number of RPC clients, each of which has one command at a time.
const COMMAND_QUEUE_CAPACITY: usize = 128;
const STOPPED_MESSAGE: &str = "the store's thread has ended";

pub(super) enum StoreCommand {
    SaveViewpoint { serial: u64, scene: Arc<NavigationScene>, world_from_room: Similarity },
    Merge { data: RoomData, reply: oneshot::Sender<Arc<RoomData>> },
    RecordConfig { data: RoomData, text: String, reply: oneshot::Sender<Result<()>> },
}

/// The channel ends that only the store's thread has.
pub struct StoreChannels {
    pub(super) commands: mpsc::Receiver<StoreCommand>,
    pub(super) data: watch::Sender<Arc<RoomData>>,
    pub(super) status: watch::Sender<StoreStatus>,
}

/// Any thread may hold a clone.
#[derive(Clone)]
pub struct StoreHandle {
    commands: mpsc::Sender<StoreCommand>,
    data: watch::Receiver<Arc<RoomData>>,
    status: watch::Receiver<StoreStatus>,
    save_request_count: Arc<AtomicU64>,
}

impl StoreHandle {
    pub fn new() -> (Self, StoreChannels) {
        let (command_sender, commands) = mpsc::channel(COMMAND_QUEUE_CAPACITY);
        let channels =
            StoreChannels { commands, data: Default::default(), status: Default::default() };
        let handle = Self {
            commands: command_sender,
            data: channels.data.subscribe(),
            status: channels.status.subscribe(),
            save_request_count: Arc::default(),
        };
        (handle, channels)
    }

    pub fn get_data(&self) -> Arc<RoomData> {
        self.data.borrow().clone()
    }

    pub fn get_status(&self) -> StoreStatus {
        let save_request_count = self.save_request_count.load(Ordering::SeqCst);
        StoreStatus { save_request_count, ..self.status.borrow().clone() }
    }

    /// Queues a save, without blocking. The status reports its result.
    pub fn request_save(&self, scene: Arc<NavigationScene>, world_from_room: Similarity) {
        let serial = self.save_request_count.fetch_add(1, Ordering::SeqCst) + 1;
        _ = self.commands.try_send(StoreCommand::SaveViewpoint { serial, scene, world_from_room });
    }

    /// Adds the writes of `data`, and returns the result.
    pub async fn merge(&self, data: RoomData) -> Result<Arc<RoomData>> {
        let (reply, receiver) = oneshot::channel();
        _ = self.commands.send(StoreCommand::Merge { data, reply }).await;
        receiver.await.context(STOPPED_MESSAGE)
    }

    /// Stores `config_edits`, which include all changes of the config file up to its `text`.
    pub async fn record_config(&self, config_edits: ConfigEdits, text: String) -> Result<()> {
        let data = RoomData { config_edits, ..RoomData::default() };
        let (reply, receiver) = oneshot::channel();
        _ = self.commands.send(StoreCommand::RecordConfig { data, text, reply }).await;
        receiver.await.context(STOPPED_MESSAGE)?
    }
}

/// A scene's viewpoints including the saved ones, which are listed again only after a change. It
/// holds no reference to the scene, since the frame thread must not be the one to free that.
#[derive(Default)]
pub struct NavigationCache {
    scene: Weak<NavigationScene>,
    data: Weak<RoomData>,
    viewpoints: Vec<Viewpoint>,
}

impl NavigationCache {
    /// Returns a clone of `scene` that also offers its saved viewpoints in `data`.
    pub fn get_or_build(
        &mut self,
        scene: &Arc<NavigationScene>,
        data: Arc<RoomData>,
    ) -> NavigationScene {
        if self.scene.as_ptr() != Arc::as_ptr(scene) || self.data.as_ptr() != Arc::as_ptr(&data) {
            self.viewpoints = data.viewpoints.list_for_scene(scene);
            self.scene = Arc::downgrade(scene);
            self.data = Arc::downgrade(&data);
        }
        let mut combined = NavigationScene::clone(scene);
        combined.viewpoints.extend_from_slice(&self.viewpoints);
        combined
    }
}
