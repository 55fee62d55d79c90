//! Changes the scene or config revision of a running room, on all walls in the same frame.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use cave_cluster::frame::{SceneChange, SceneChangeStatus, SceneState};
use cave_cluster::frame_lock::{NodeId, NodeSet};
use cave_room::config::Config;
use cave_room::file_io::InputError;
use cave_scene::{
    ContentPaths, FileCache, LoadProgress, ProgressCallback, SceneDescriptor, SceneId, SceneSource,
    apply_model_settings, run_cancellable_load,
};
use serde::Serialize;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::info;
use tracing::subscriber::{NoSubscriber, with_default};

use crate::net::{
    ClusterClient, FindLeaderError, NodeStatus, RpcConnection, RpcError, SceneStore, serve_scene,
};
use crate::platform::{CancellationToken, clock};

const POLL_INTERVAL: Duration = Duration::from_millis(30);
/// The time that the leader has to accept a request before the request is sent again.
const RESEND_INTERVAL: Duration = Duration::from_secs(1);
const ANNOUNCEMENT_DELAY: Duration = Duration::from_millis(5);
const PROGRESS_LOG_INTERVAL: Duration = Duration::from_secs(3);
/// The number of leaders that are tried. An attempt fails when its leader is lost.
const MAX_ATTEMPTS: usize = 5;

/// A scene's descriptor, and the local paths of its files.
#[derive(Clone)]
pub struct SceneFiles {
    pub descriptor: SceneDescriptor,
    pub paths: ContentPaths,
    /// The warnings from decoding the scene.
    warnings: Vec<String>,
}

/// The output of `cave load --json`, and the console's response to a load.
#[derive(Serialize)]
pub struct LoadedScene {
    #[serde(rename = "scene")]
    pub scene_id: String,
    pub scene_name: String,
    /// The first frame that shows the scene.
    #[serde(rename = "frame")]
    pub frame_number: u64,
    pub warnings: Vec<String>,
}

impl SceneFiles {
    pub fn new(descriptor: SceneDescriptor, paths: ContentPaths) -> Self {
        Self { descriptor, paths, warnings: Vec::new() }
    }

    /// Decodes the scene of `config`, to validate it and to find all files that it references,
    /// unless the cache has a record of them. The descriptor includes the model's own settings.
    pub fn read(config: &Config, on_progress: ProgressCallback) -> Result<Self, InputError> {
        let config = &apply_model_settings(config)?;
        let scene = SceneSource::open(config, on_progress)?;
        let warnings = scene.list_warnings();
        Ok(Self { descriptor: scene.to_descriptor(config), paths: scene.paths, warnings })
    }

    /// Returns the report of a load that the room shows from `frame_number`.
    pub fn into_loaded_scene(self, frame_number: u64) -> LoadedScene {
        LoadedScene {
            scene_id: self.descriptor.compute_id().to_string(),
            scene_name: self.descriptor.display_name(),
            warnings: self.warnings,
            frame_number,
        }
    }
}

/// The reason why the room did not change its scene.
#[derive(Debug, thiserror::Error)]
pub enum SceneChangeError {
    /// The room had no scene, and could not load this one either.
    #[error("{reason}")]
    InitialLoadFailed { reason: String },
    #[error("the room keeps its scene; on the leader: {reason}")]
    RejectedByLeader { reason: String },
    #[error("the room keeps its scene; on `{node_name}`: {reason}")]
    RejectedByNode { node_name: String, reason: String },
    #[error(
        "the room keeps its scene; `{node_name}` ended or stopped responding while it loaded the \
         new one"
    )]
    NodeLost { node_name: String },
    #[error("the room keeps its scene; the load was cancelled")]
    Cancelled,
    #[error("the room keeps its scene; a file was modified during the transfer")]
    FileModified,
    #[error("another `cave load` has superseded this one")]
    Superseded,
    #[error("the node is no longer the leader")]
    LeadershipLost,
    #[error("the scene change failed after {MAX_ATTEMPTS} attempts; see `cave status`")]
    TooManyAttempts(#[source] Box<Self>),
    #[error(transparent)]
    FindLeader(#[from] FindLeaderError),
    #[error(transparent)]
    Rpc(#[from] RpcError),
}

impl SceneChangeError {
    /// Returns whether the room did not respond, so that the same change may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::TooManyAttempts(_)
                | Self::FindLeader(
                    FindLeaderError::NoNodeResponds | FindLeaderError::NoLeader { .. }
                )
        )
    }

    fn is_retryable(&self) -> bool {
        match self {
            Self::LeadershipLost => true,
            Self::Rpc(error) => !matches!(error, RpcError::Permanent(_)),
            _ => false,
        }
    }
}

/// Runs [`SceneFiles::read`] on threads that frames do not use. A lack of memory or a panic is an
/// error of the input. Dropping the future cancels the read.
pub async fn read_scene(
    config: Config,
    on_progress: impl Fn(LoadProgress<'_>) + Send + Sync + 'static,
) -> anyhow::Result<SceneFiles> {
    let cancellation = CancellationToken::new();
    let _cancel_on_drop = cancellation.clone().drop_guard();
    // The warnings are part of the result, so they are not logged too.
    let read =
        move || with_default(NoSubscriber::new(), || SceneFiles::read(&config, &on_progress));
    let result =
        spawn_blocking(move || run_cancellable_load(|| cancellation.is_cancelled(), read)).await?;
    Ok(result.map_err(|abort| InputError::new(format!("cannot read the model: {abort}")))??)
}

/// Runs [`read_scene`], unless another load starts meanwhile. A slow read therefore cannot replace
/// the model of a later load.
pub async fn read_scene_until_superseded(
    client: &ClusterClient,
    config: Config,
    on_progress: impl Fn(LoadProgress<'_>) + Send + Sync + 'static,
) -> anyhow::Result<SceneFiles> {
    let mut read = pin!(read_scene(config, on_progress));
    // An invalid model is reported at once, even if the room does not respond.
    let mut files = None;
    let mut connect = pin!(client.connect_to_leader());
    let leader = loop {
        tokio::select! {
            result = &mut read, if files.is_none() => files = Some(result?),
            result = &mut connect => break result,
        }
    };
    let announcement = async {
        if let Ok(leader) = &leader
            && leader.wait_for_next_load().await.is_ok()
        {
            return SceneChangeError::Superseded;
        }
        pending().await
    };
    let remaining_read = async {
        // The announcement must reach the leader, even if the read has already ended.
        sleep(ANNOUNCEMENT_DELAY).await;
        match files {
            Some(files) => Ok(files),
            None => read.await,
        }
    };
    let result = tokio::select! {
        result = remaining_read => result,
        error = announcement => Err(error.into()),
    };
    let files = result?;
    leader?.close().await;
    Ok(files)
}

/// Changes the scene, and keeps the room's current config revision.
pub async fn load_scene(
    client: &ClusterClient,
    files: SceneFiles,
) -> Result<LoadedScene, SceneChangeError> {
    let frame_number = change_scene_files(client, files.clone()).await?;
    Ok(files.into_loaded_scene(frame_number))
}

/// Returns the number of the first frame that shows `files` with the room's latest config revision.
async fn change_scene_files(
    client: &ClusterClient,
    mut files: SceneFiles,
) -> Result<u64, SceneChangeError> {
    let mut active = fetch_latest_descriptor(client).await?;
    loop {
        if let Some(active) = &active {
            files.descriptor.revision = active.revision.clone();
        }
        let result = change_scene(client, files.clone(), None).await;
        if !matches!(result, Err(SceneChangeError::Superseded)) {
            return result;
        }
        // A config edit keeps the room's files. Unlike another load, it does not cancel this one.
        let previous = std::mem::replace(&mut active, fetch_latest_descriptor(client).await?);
        let is_config_edit = previous.zip(active.as_ref()).is_some_and(|(previous, active)| {
            previous.content_ids() == active.content_ids() && previous.revision != active.revision
        });
        if !is_config_edit {
            return result;
        }
    }
}

/// Returns the descriptor of the room's pending scene, or else of its active one.
async fn fetch_latest_descriptor(
    client: &ClusterClient,
) -> Result<Option<SceneDescriptor>, FindLeaderError> {
    let leader = client.connect_to_leader().await?;
    let mut descriptor = None;
    if let Ok(status) = leader.fetch_status().await
        && let Some(state) = status.cluster.scene_state
    {
        let scene = state.pending_change().map_or(state.scene, |change| change.scene);
        descriptor = leader.fetch_descriptor(scene).await.ok();
    }
    leader.close().await;
    Ok(descriptor)
}

/// Changes the scene and the config revision to those of `files`. Returns the number of the first
/// frame that shows them. With a `serial`, the request yields to any change that has taken it.
pub async fn change_scene(
    client: &ClusterClient,
    files: SceneFiles,
    serial: Option<u64>,
) -> Result<u64, SceneChangeError> {
    let SceneFiles { descriptor, paths, .. } = files;
    let scene_id = descriptor.compute_id();
    // This store only serves files, so its cache needs no capacity.
    let store = SceneStore::new(FileCache::for_scene_files(0));
    store.insert(descriptor, paths, None);

    let mut request = ChangeRequest { scene_id, serial };
    let mut attempt = 1;
    loop {
        let leader = client.connect_to_leader().await?;
        let result = tokio::select! {
            result = request_scene_change(client, &leader, &mut request) => result,
            error = serve_scene(&leader, &store, scene_id) => Err(error.into()),
        };
        leader.close().await;
        match result {
            Err(error) if error.is_retryable() && attempt == MAX_ATTEMPTS => {
                return Err(SceneChangeError::TooManyAttempts(Box::new(error)));
            }
            Err(error) if error.is_retryable() => attempt += 1,
            result => return result,
        }
    }
}

/// A scene change request. It keeps its serial across leader changes, so that it takes effect once.
struct ChangeRequest {
    scene_id: SceneId,
    serial: Option<u64>,
}

impl ChangeRequest {
    /// Chooses or revises the serial from the leader's `state`, and returns the change to request.
    fn update_serial(&mut self, state: &SceneState) -> SceneChange {
        let next_serial = state.next_serial();
        // A serial beyond `next_serial` came from a leader whose last changes were lost.
        let mut serial = self.serial.map_or(next_serial, |serial| serial.min(next_serial));
        // Nodes that watch the same config file all request the same scene. A later request for it
        // counts as this one.
        if let Some(record) = state.change
            && record.request.scene == self.scene_id
        {
            serial = serial.max(record.request.serial);
        }
        self.serial = Some(serial);
        SceneChange { serial, scene: self.scene_id }
    }
}

/// Sends `request` to `leader` and polls until it is decided. Returns the number of the first frame
/// that shows the scene.
async fn request_scene_change(
    client: &ClusterClient,
    leader: &RpcConnection,
    request: &mut ChangeRequest,
) -> Result<u64, SceneChangeError> {
    let mut sent_at = None;
    let mut next_progress_log = clock::now() + PROGRESS_LOG_INTERVAL;
    loop {
        let status = leader.fetch_status().await?;
        let is_overdue = sent_at.is_some_and(|sent_at| clock::now() >= sent_at + RESEND_INTERVAL);
        let Some(scene_state) = status.cluster.scene_state else {
            // No node can lead without a scene, so this one becomes the room's initial scene.
            if sent_at.is_none() {
                send_load_request(leader, SceneChange { serial: 0, scene: request.scene_id })
                    .await?;
                sent_at = Some(clock::now());
            } else if is_overdue && status.availability.load_failed {
                let reason = status.load_status.to_message().unwrap_or_default();
                return Err(SceneChangeError::InitialLoadFailed { reason });
            } else {
                sleep(POLL_INTERVAL).await;
            }
            continue;
        };
        let membership = status.cluster.membership.ok_or(SceneChangeError::LeadershipLost)?;

        let change = request.update_serial(&scene_state);
        let record = scene_state.change.filter(|record| record.request == change);
        match record.map(|record| record.status) {
            Some(SceneChangeStatus::Committed { frame_number }) => return Ok(frame_number),
            Some(SceneChangeStatus::Rejected { node }) => {
                return Err(fetch_rejection(client, &status, node).await);
            }
            Some(SceneChangeStatus::NodeLost { node }) => {
                let node_name = status.get_node_name(node).to_owned();
                return Err(SceneChangeError::NodeLost { node_name });
            }
            Some(SceneChangeStatus::Cancelled) => return Err(SceneChangeError::Cancelled),
            None if change.serial != scene_state.next_serial() => {
                return Err(SceneChangeError::Superseded);
            }
            Some(SceneChangeStatus::Pending) | None => {}
        }
        // Each leader gets the request once, because it may know the change but lack its files.
        if sent_at.is_none() || (record.is_none() && is_overdue) {
            send_load_request(leader, change).await?;
            sent_at = Some(clock::now());
        }
        if clock::now() >= next_progress_log && !membership.loading.is_empty() {
            log_loading_nodes(&status, membership.loading);
            next_progress_log = clock::now() + PROGRESS_LOG_INTERVAL;
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Requests `change`, and returns once `leader` has downloaded the scene's files.
async fn send_load_request(
    leader: &RpcConnection,
    change: SceneChange,
) -> Result<(), SceneChangeError> {
    leader.request_scene_change(change).await.map_err(|error| match error {
        RpcError::Permanent(reason) => SceneChangeError::RejectedByLeader { reason },
        RpcError::NotFound => SceneChangeError::FileModified,
        error => error.into(),
    })
}

/// Asks `node` why it could not load the scene.
async fn fetch_rejection(
    client: &ClusterClient,
    leader_status: &NodeStatus,
    node: NodeId,
) -> SceneChangeError {
    let node_name = leader_status.get_node_name(node).to_owned();
    let reason = client.fetch_load_error(&node_name).await;
    let reason = reason.unwrap_or_else(|| "the node reported no error".into());
    SceneChangeError::RejectedByNode { node_name, reason }
}

fn log_loading_nodes(leader_status: &NodeStatus, nodes: NodeSet) {
    let names = Vec::from_iter(nodes.iter().map(|node| leader_status.get_node_name(node)));
    info!("waiting for {} to load the scene", names.join(", "));
}

#[cfg(test)]
mod tests {
    use cave_cluster::frame::SceneChangeRecord;

    use super::*;

    const REQUESTED: SceneId = SceneId { content_hash: [1; 16], revision_hash: [0; 8] };
    const OTHER: SceneId = SceneId { content_hash: [2; 16], revision_hash: [0; 8] };

    /// Returns the serial chosen when the leader's last change is `last_change`.
    fn choose_serial(previous_serial: Option<u64>, last_change: SceneChange) -> u64 {
        let record = SceneChangeRecord::from_request(last_change);
        let state = SceneState { change: Some(record), ..SceneState::default() };
        ChangeRequest { scene_id: REQUESTED, serial: previous_serial }.update_serial(&state).serial
    }

    #[test]
    fn new_request_takes_the_next_serial() {
        assert_eq!(choose_serial(None, SceneChange { serial: 4, scene: OTHER }), 5);
        assert_eq!(choose_serial(None, SceneChange { serial: 4, scene: REQUESTED }), 5);
    }

    #[test]
    fn request_keeps_its_serial_when_another_scene_supersedes_it() {
        assert_eq!(choose_serial(Some(3), SceneChange { serial: 4, scene: OTHER }), 3);
    }

    #[test]
    fn request_adopts_a_later_request_for_the_same_scene() {
        assert_eq!(choose_serial(Some(3), SceneChange { serial: 4, scene: REQUESTED }), 4);
    }

    #[test]
    fn request_lowers_its_serial_for_a_leader_that_lost_changes() {
        assert_eq!(choose_serial(Some(9), SceneChange { serial: 4, scene: OTHER }), 5);
    }
}
