//! Fetches the room's scene from whichever peer has it, with retries.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use cave_cluster::frame_lock::{NodeId, NodeSet};
use cave_cluster::load_policy::ClusterStatus;
use cave_scene::{ContentPaths, SceneDescriptor, SceneId};
use tokio::sync::watch;
use tokio::time::sleep;

use super::download::download_files;
use super::store::SceneStore;
use crate::net::rpc::{ClusterClient, RpcConnection, RpcError};
use crate::platform::clock;

/// A fetch fails once it has made no progress for this long.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(8);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Why a scene could not be fetched.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// The room no longer requires the scene, or the node has left the room.
    #[error("the fetch was cancelled")]
    Cancelled,
    #[error("cannot fetch scene {scene}: no peer was reachable for {PROGRESS_TIMEOUT:?}")]
    NoPeer { scene: SceneId },
    #[error(
        "cannot fetch scene {scene}: no progress from any peer for {PROGRESS_TIMEOUT:?}; \
         last error, from `{node_name}`: {error}"
    )]
    Timeout { scene: SceneId, node_name: String, error: RpcError },
    /// No retry can succeed, for example because the cache is too small.
    #[error(transparent)]
    Permanent(RpcError),
}

/// Downloads scenes from the node's peers into its [`SceneStore`]'s cache.
pub struct SceneFetcher {
    pub client: ClusterClient,
    pub local_node: NodeId,
    pub store: Arc<SceneStore>,
    pub cluster: watch::Receiver<ClusterStatus>,
}

impl SceneFetcher {
    /// Returns the descriptor of `scene` from the store, or else from a peer.
    pub async fn fetch_descriptor(&self, scene: SceneId) -> Result<SceneDescriptor, FetchError> {
        if let Some(descriptor) = self.store.get_descriptor(scene) {
            return Ok(descriptor);
        }
        let last_progress_at = Cell::new(clock::now());
        let request = async |connection: &RpcConnection| connection.fetch_descriptor(scene).await;
        let fetch = self.request_from_peers(scene, &last_progress_at, request);
        self.run_until_cancelled(scene, fetch).await
    }

    /// Returns the local paths of all files of `descriptor`, downloading those that are missing.
    /// `on_progress` is called each time the whole percentage of present bytes increases.
    pub async fn fetch_files(
        &self,
        descriptor: &SceneDescriptor,
        on_progress: impl FnMut(u8),
    ) -> Result<ContentPaths, FetchError> {
        let fetch = self.find_or_download_files(descriptor, on_progress);
        self.run_until_cancelled(descriptor.compute_id(), fetch).await
    }

    async fn find_or_download_files(
        &self,
        descriptor: &SceneDescriptor,
        mut on_progress: impl FnMut(u8),
    ) -> Result<ContentPaths, FetchError> {
        let mut paths = self.store.find_local_files(descriptor).await;
        if paths.len() == descriptor.content_ids().len() {
            return Ok(paths);
        }
        let scene_state = self.cluster.borrow().scene_state;
        self.store.reserve_cache_space(descriptor, scene_state).map_err(FetchError::Permanent)?;

        let last_progress_at = Cell::new(clock::now());
        let mut max_fraction = -1.0_f64;
        // Only a new maximum counts as progress. Otherwise a file that always arrives corrupt would
        // be downloaded indefinitely.
        let mut record_progress = |fraction: f64| {
            if fraction > max_fraction {
                let percent = (100.0 * fraction).floor();
                if percent > (100.0 * max_fraction).floor() {
                    on_progress(percent as u8);
                }
                max_fraction = fraction;
                last_progress_at.set(clock::now());
            }
        };
        let cache = &self.store.cache;
        let request = async |connection: &RpcConnection| {
            download_files(connection, descriptor, cache, &mut paths, &mut record_progress).await
        };
        self.request_from_peers(descriptor.compute_id(), &last_progress_at, request).await?;
        Ok(paths)
    }

    /// Abandons `fetch` once the room no longer requires `scene`. A room that has never had a scene
    /// does not cancel it.
    async fn run_until_cancelled<T>(
        &self,
        scene: SceneId,
        fetch: impl Future<Output = Result<T, FetchError>>,
    ) -> Result<T, FetchError> {
        let mut cluster = self.cluster.clone();
        let is_superseded =
            |status: &ClusterStatus| status.scene_state.is_some() && !status.requires_scene(scene);
        tokio::select! {
            result = fetch => result,
            _ = cluster.wait_for(is_superseded) => Err(FetchError::Cancelled),
        }
    }

    /// Repeats `request` until it succeeds, alternating between the leader, which usually has the
    /// scene, and a random peer.
    async fn request_from_peers<T>(
        &self,
        scene: SceneId,
        last_progress_at: &Cell<Duration>,
        mut request: impl AsyncFnMut(&RpcConnection) -> Result<T, RpcError>,
    ) -> Result<T, FetchError> {
        let mut last_error = FetchError::NoPeer { scene };
        let mut prefers_leader = true;
        while clock::now() < last_progress_at.get() + PROGRESS_TIMEOUT {
            if let Some(node) = self.choose_peer(prefers_leader)
                && let Ok(connection) = self.client.connect(node).await
            {
                let result = request(&connection).await;
                connection.close().await;
                match result {
                    Ok(value) => return Ok(value),
                    Err(error @ RpcError::Permanent(_)) => {
                        return Err(FetchError::Permanent(error));
                    }
                    // A busy peer is sending the scene to others, so the room is making progress.
                    Err(RpcError::Busy) => last_progress_at.set(clock::now()),
                    Err(error) => {
                        let node_name = self.client.get_node_name(node).to_owned();
                        last_error = FetchError::Timeout { scene, node_name, error };
                    }
                }
            }
            prefers_leader = !prefers_leader;
            sleep(RETRY_INTERVAL).await;
        }
        Err(last_error)
    }

    fn choose_peer(&self, prefers_leader: bool) -> Option<NodeId> {
        let cluster = *self.cluster.borrow();
        if prefers_leader && cluster.leader.is_some_and(|leader| leader != self.local_node) {
            return cluster.leader;
        }
        let peers = cluster.reachable_nodes - NodeSet::single(self.local_node);
        fastrand::choice(Vec::from_iter(peers))
    }
}
