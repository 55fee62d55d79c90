//! The replies to status and thumbnail requests. Changing these types requires a new
//! `PROTOCOL_VERSION`.

use std::collections::VecDeque;
use std::time::Duration;

use cave_cluster::frame_lock::{NodeId, SceneAvailability};
use cave_cluster::load_policy::ClusterStatus;
use cave_cluster::sun::SceneSun;
use cave_geometry::{Pose, Similarity};
use cave_room::tracking::TrackingStatus;
use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::display_status::{DisplayStatus, ScanoutTiming};
use crate::net::tracker::TrackerWarning;

/// How many frames [`NodeTelemetry::frame_timings`] holds.
const TIMING_HISTORY_LENGTH: usize = 120;

/// A node's reply to a status request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeStatus {
    /// The names that this status's node ids index. The client's config may list other nodes.
    pub node_names: Vec<String>,
    /// The package version of the node's executable.
    pub version: String,
    /// The names of the active scene's viewpoints.
    pub viewpoint_names: Vec<String>,
    /// The index of the viewpoint that the room is at, unless it has moved away.
    pub current_viewpoint: Option<usize>,
    /// What the loader passed over or changed in the room's scene, once the node shows it.
    pub scene_warnings: Vec<String>,
    /// The sun of the room's scene, once the node shows it.
    pub sun: Option<SceneSun>,
    /// The application's identity.
    pub application: String,
    /// The commands that the application accepts.
    pub commands: Vec<String>,
    pub application_errors: Vec<String>,
    pub tracker_warnings: Vec<TrackerWarning>,
    /// The node's clock when it replied.
    pub now: Duration,
    pub cluster: ClusterStatus,
    pub availability: SceneAvailability,
    /// The display name of the room's scene, if the node has its descriptor.
    pub scene_label: Option<String>,
    pub load_status: LoadStatus,
    /// The error of the last failed load. It stays set during retries, until a load succeeds.
    pub last_load_error: Option<String>,
    pub config: ConfigStatus,
    pub store: StoreStatus,
    pub telemetry: NodeTelemetry,
}

impl NodeStatus {
    /// Returns the name of a node id in this status, or "?" if the id is out of range.
    pub fn get_node_name(&self, node: NodeId) -> &str {
        self.node_names.get(node).map_or("?", String::as_str)
    }
}

/// What a node's scene loader is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoadStatus {
    #[default]
    Idle,
    /// `label` is the scene's display name, once its descriptor is known.
    Loading { label: Option<String> },
    /// The scene's files are being downloaded from a peer.
    Fetching { label: String, percent: u8 },
    /// The scene of the node's own config failed to load, and no peer has supplied another.
    WaitingForPeer { error: String },
    /// The room's scene failed to load.
    Failed { error: String },
}

impl LoadStatus {
    /// Returns the text that the wall and `cave status` display, or `None` while idle.
    pub fn to_message(&self) -> Option<String> {
        Some(match self {
            Self::Idle => return None,
            Self::Loading { label: None } => "Loading".into(),
            Self::Loading { label: Some(label) } => format!("Loading {label}"),
            Self::Fetching { label, percent } => format!("Fetching {label}: {percent}%"),
            Self::WaitingForPeer { error } => {
                format!("Waiting for a node that has the scene\n{error}")
            }
            Self::Failed { error } => error.clone(),
        })
    }
}

/// The state of a node's config file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ConfigStatus {
    /// The digest of the last version that parsed.
    pub digest: String,
    /// Which part of the last saved version the room has not applied, and why.
    pub warning: Option<String>,
}

/// The state of a node's copy of the replicated store.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoreStatus {
    /// Why the store cannot be written, or the scene's viewpoint file cannot be read.
    pub warning: Option<String>,
    /// The number of viewpoints that this node was asked to save.
    pub save_request_count: u64,
    pub last_save: Option<SaveResult>,
}

/// The outcome of a request to save a viewpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveResult {
    /// The request's number, from 1.
    pub serial: u64,
    /// The viewpoint's name, or the error.
    pub result: Result<String, String>,
}

/// A node's graphics adapter and its most recent frames.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeTelemetry {
    /// The names of the node's graphics adapters.
    pub adapter: String,
    /// Whether any adapter is a software rasteriser.
    pub is_software: bool,
    /// The lowest refresh rate of the node's monitors, in Hz.
    pub refresh_rate: Option<f64>,
    /// One entry for each window. A headless node has none.
    pub displays: Vec<DisplayStatus>,
    /// The sum of [`ScanoutTiming::missed_refreshes`] since the node started.
    pub missed_refreshes: u64,
    /// The head pose of the last frame, in room space.
    pub head: Pose,
    /// The configured eye separation of the last frame, in metres.
    pub eye_separation: f64,
    /// The navigation transform of the last frame.
    pub world_from_room: Similarity,
    /// The index of the last viewpoint that was selected.
    pub viewpoint_index: usize,
    /// The index of the command whose tool is selected.
    pub tool_index: Option<usize>,
    /// The LOD error of the last frame in pixels, if it exceeded `view.lod_error`.
    pub raised_lod_error: Option<f64>,
    /// The most recent frames, oldest first.
    pub frame_timings: VecDeque<FrameTiming>,
}

impl NodeTelemetry {
    /// Appends `timing`, and drops the oldest frame if the history is full.
    pub fn record_frame(&mut self, timing: FrameTiming) {
        if self.frame_timings.len() >= TIMING_HISTORY_LENGTH {
            self.frame_timings.pop_front();
        }
        self.frame_timings.push_back(timing);
    }
}

/// The timing of one frame on one node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FrameTiming {
    /// The cluster's frame number.
    pub frame: u64,
    /// Whether the frame was presented in lock.
    pub locked: bool,
    /// Whether the frame displayed the message that the node is isolated.
    pub isolated: bool,
    pub tracking: TrackingStatus,
    /// The time from the draw command until the GPU finished.
    pub draw_time: Duration,
    /// The time from the end of `draw_time` until the release.
    pub barrier_wait: Duration,
    /// The age of the head pose when the leader computed the frame.
    pub pose_age: Option<Duration>,
    /// The time of the call to present, on the node's clock.
    pub presented_at: Duration,
    /// `None` if no display that the room waits for has shown the frame.
    pub scanout: Option<ScanoutTiming>,
}

/// A small image of what one projector displays.
#[derive(Serialize, Deserialize)]
pub struct Thumbnail {
    pub wall_index: usize,
    /// The lower left corner of the projector's area, in the wall's UV coordinates.
    pub area_min: DVec2,
    /// The upper right corner of the projector's area, in the wall's UV coordinates.
    pub area_max: DVec2,
    pub jpeg: Vec<u8>,
}
