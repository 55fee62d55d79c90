//! The values and requests that a node's threads exchange. The channels between the frame loop and
//! the frame lock are in `network_thread.rs`.

use cave_cluster::load_policy::{ClusterStatus, LoadedScenes};
use cave_room::config::{Config, Region};
use cave_scene::SceneId;
use image::RgbImage;
use tokio::sync::{mpsc, oneshot, watch};

use super::store_handle::{StoreChannels, StoreHandle};
use crate::control::RevocationStore;
use crate::net::{ConfigStatus, LoadStatus, NodeTelemetry, OperatorCommand, TrackerWarning};

const COMMAND_QUEUE_CAPACITY: usize = 16;

/// The scene loader's progress.
#[derive(Clone, Debug, Default)]
pub struct LoadReport {
    pub status: LoadStatus,
    /// The error of the last failed load of a room scene. A successful load clears it.
    pub last_error: Option<String>,
}

/// A request to the scene loader. Senders never block on it.
pub enum LoaderCommand {
    /// The frame loop has switched to the staged scene.
    Activated,
    /// A client has uploaded a scene to a node whose room has none.
    LoadUploaded(SceneId),
}

/// An unencoded thumbnail of one projector's image.
#[derive(Clone)]
pub struct RawThumbnail {
    pub wall_index: usize,
    /// The projector's area on its wall.
    pub area: Region,
    pub image: RgbImage,
}

/// Asks the frame loop for thumbnails of its next frame.
pub type ThumbnailRequest = oneshot::Sender<Vec<RawThumbnail>>;

/// The read ends of all shared values. Any thread may hold a clone.
#[derive(Clone)]
pub struct StateReaders {
    pub cluster: watch::Receiver<ClusterStatus>,
    pub loaded_scenes: watch::Receiver<LoadedScenes>,
    pub load_report: watch::Receiver<LoadReport>,
    pub telemetry: watch::Receiver<NodeTelemetry>,
    pub tracker_warnings: watch::Receiver<Vec<TrackerWarning>>,
    pub config_status: watch::Receiver<ConfigStatus>,
    pub revocations: RevocationStore,
    pub room_store: StoreHandle,
}

/// The send ends of all request channels. Any thread may hold a clone.
#[derive(Clone)]
pub struct RequestSenders {
    pub operator_commands: mpsc::Sender<OperatorCommand>,
    pub loader_commands: mpsc::Sender<LoaderCommand>,
    pub thumbnail_requests: mpsc::Sender<ThumbnailRequest>,
}

/// The channel ends that only the network thread has.
pub struct NetworkChannels {
    pub cluster: watch::Sender<ClusterStatus>,
    /// Passed on to the tracker thread.
    pub tracker_warnings: watch::Sender<Vec<TrackerWarning>>,
    /// Passed on to the tracker thread.
    pub applied_config: watch::Receiver<Config>,
    pub operator_commands: mpsc::Receiver<OperatorCommand>,
}

/// The channel ends that only the config watcher has.
pub struct ConfigChannels {
    pub status: watch::Sender<ConfigStatus>,
    /// The last version of the file that the room has applied, with the room's edits.
    pub applied_config: watch::Sender<Config>,
}

/// The channel ends that only the scene loader has.
pub struct LoaderChannels {
    pub loaded_scenes: watch::Sender<LoadedScenes>,
    pub load_report: watch::Sender<LoadReport>,
    pub commands: mpsc::Receiver<LoaderCommand>,
}

/// The channel ends that only the frame loop has.
pub struct FrameLoopChannels {
    pub telemetry: watch::Sender<NodeTelemetry>,
    pub thumbnail_requests: mpsc::Receiver<ThumbnailRequest>,
}

/// All channel ends of a node, grouped by the thread that takes them.
pub struct NodeChannels {
    pub readers: StateReaders,
    pub senders: RequestSenders,
    pub network: NetworkChannels,
    pub loader: LoaderChannels,
    pub frame_loop: FrameLoopChannels,
    pub room_store: StoreChannels,
    pub config: ConfigChannels,
}

impl NodeChannels {
    /// `config` is the one that the node started with.
    pub fn new(config: &Config) -> Self {
        // This parses the file again, without any `--scene` override, for comparison with its saves.
        let applied_config = watch::Sender::new(config.with_edits(&config.revision.edits));
        let cluster = watch::Sender::<ClusterStatus>::default();
        let loaded_scenes = watch::Sender::<LoadedScenes>::default();
        let load_report = watch::Sender::<LoadReport>::default();
        let telemetry = watch::Sender::<NodeTelemetry>::default();
        let tracker_warnings = watch::Sender::<Vec<TrackerWarning>>::default();
        let config_status =
            watch::Sender::new(ConfigStatus { digest: config.digest(), warning: None });
        let (operator_sender, operator_commands) = mpsc::channel(COMMAND_QUEUE_CAPACITY);
        let (loader_sender, commands) = mpsc::channel(COMMAND_QUEUE_CAPACITY);
        let (thumbnail_sender, thumbnail_requests) = mpsc::channel(COMMAND_QUEUE_CAPACITY);
        let (store_handle, room_store) = StoreHandle::new();
        Self {
            readers: StateReaders {
                cluster: cluster.subscribe(),
                loaded_scenes: loaded_scenes.subscribe(),
                load_report: load_report.subscribe(),
                telemetry: telemetry.subscribe(),
                tracker_warnings: tracker_warnings.subscribe(),
                config_status: config_status.subscribe(),
                revocations: RevocationStore::for_user(),
                room_store: store_handle,
            },
            senders: RequestSenders {
                operator_commands: operator_sender,
                loader_commands: loader_sender,
                thumbnail_requests: thumbnail_sender,
            },
            network: NetworkChannels {
                cluster,
                tracker_warnings,
                applied_config: applied_config.subscribe(),
                operator_commands,
            },
            loader: LoaderChannels { loaded_scenes, load_report, commands },
            frame_loop: FrameLoopChannels { telemetry, thumbnail_requests },
            room_store,
            config: ConfigChannels { status: config_status, applied_config },
        }
    }
}
