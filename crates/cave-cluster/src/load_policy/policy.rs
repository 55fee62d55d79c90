//! The load policy's state machine.

use std::time::Duration;

use cave_scene::SceneId;

use super::cluster_status::ClusterStatus;
use crate::backoff::Backoff;
use crate::frame::{SceneChange, SceneState};
use crate::frame_lock::SceneAvailability;

/// How long a starting node waits to discover a running room before it loads its configured scene.
pub(super) const DISCOVERY_DELAY: Duration = Duration::from_millis(100);
/// How long a node whose configured scene failed waits for unreachable peers before it exits.
pub(super) const PEER_TIMEOUT: Duration = Duration::from_secs(3);
/// How often a node that is waiting for a peer reevaluates whether to exit.
const PEER_WAIT_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long a node stays before it exits, so that its heartbeats report the failure to its peers.
pub(super) const EXIT_DELAY: Duration = Duration::from_millis(100);
/// The delay before the room's scene is loaded again after a failure.
const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));

/// What the scene loader does next. No scene is staged when a load step is returned, so the active
/// scene cannot change during a load, and the GPU holds at most two scenes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadStep {
    /// Wait for an event or a new [`ClusterStatus`].
    Wait {
        /// The time at which to call [`LoadPolicy::next_step`] again if nothing happens.
        deadline: Option<Duration>,
    },
    /// Free the staged scene, then call [`LoadPolicy::handle_discarded`].
    DiscardStaged,
    /// Fetch and load the scene that the room displays. After an error, call
    /// [`LoadPolicy::handle_room_scene_failed`].
    LoadRoomScene(SceneId),
    /// Fetch and load the target of the room's pending change. After an error, call
    /// [`LoadPolicy::handle_change_failed`].
    LoadChange(SceneChange),
    /// Load the scene of the node's own config. After an error, call
    /// [`LoadPolicy::handle_local_scene_failed`].
    LoadConfiguredScene,
    /// Load a scene that a client has uploaded to a room without a leader. After an error, call
    /// [`LoadPolicy::handle_local_scene_failed`].
    LoadUploadedScene(SceneId),
    /// Exit with the error of the local scene, since no peer can supply another.
    Exit,
}

/// The state of the scene that the node uses when it has none from the room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LocalSceneState {
    /// It has not failed to load, though it may not have been tried.
    Usable,
    Failed {
        failed_at: Duration,
    },
    Exiting {
        exit_at: Duration,
    },
}

/// The retry schedule of a room scene that failed to load.
#[derive(Clone, Copy, Debug)]
struct RetrySchedule {
    scene: SceneId,
    retry_at: Duration,
    backoff: Backoff,
}

/// Tracks a node's active and staged scenes, and chooses its next [`LoadStep`].
#[derive(Debug)]
pub struct LoadPolicy {
    node_count: usize,
    discovery_deadline: Duration,
    availability: SceneAvailability,
    local_scene: LocalSceneState,
    retry: Option<RetrySchedule>,
    uploaded_scene: Option<SceneId>,
    waits_for_all_peers: bool,
}

impl LoadPolicy {
    /// Creates the policy of a node that joined a room of `node_count` nodes at `joined_at`.
    pub fn new(joined_at: Duration, node_count: usize) -> Self {
        Self {
            node_count,
            discovery_deadline: joined_at + DISCOVERY_DELAY,
            availability: SceneAvailability::default(),
            local_scene: LocalSceneState::Usable,
            retry: None,
            uploaded_scene: None,
            waits_for_all_peers: false,
        }
    }

    /// The scenes that the node can draw, and its load failures.
    pub fn availability(&self) -> SceneAvailability {
        self.availability
    }

    /// Sets whether a node without a scene waits indefinitely for unreachable peers, instead of
    /// exiting after 3 s. It exits in either case once all nodes are known to have no scene.
    pub fn set_waits_for_all_peers(&mut self, waits_for_all_peers: bool) {
        self.waits_for_all_peers = waits_for_all_peers;
    }

    /// Returns what the scene loader must do at time `now`.
    pub fn next_step(&mut self, now: Duration, cluster: &ClusterStatus) -> LoadStep {
        if let LocalSceneState::Exiting { exit_at } = self.local_scene {
            return if now >= exit_at { LoadStep::Exit } else { wait_until(exit_at) };
        }
        if let Some(staged) = self.availability.staged {
            return self.choose_step_with_staged_scene(staged, cluster);
        }
        let mut retry_at = None;
        if let Some(scene_state) = cluster.scene_state {
            if self.availability.active == Some(scene_state.scene) {
                return self.choose_change_step(scene_state);
            }
            retry_at = self.get_retry_time(now, scene_state.scene);
            if retry_at.is_none() {
                return LoadStep::LoadRoomScene(scene_state.scene);
            }
        }
        if self.availability.active.is_some() {
            return LoadStep::Wait { deadline: retry_at };
        }
        // A node without any scene falls back to its own, so that it can lead if no peer can.
        match self.choose_local_step(now, cluster) {
            LoadStep::Wait { deadline } => {
                LoadStep::Wait { deadline: deadline.into_iter().chain(retry_at).min() }
            }
            step => step,
        }
    }

    fn choose_step_with_staged_scene(&self, staged: SceneId, cluster: &ClusterStatus) -> LoadStep {
        // A frame loop without a scene activates whichever scene is staged first.
        let (Some(active), Some(scene_state)) = (self.availability.active, cluster.scene_state)
        else {
            return LoadStep::Wait { deadline: None };
        };
        let is_room_scene = staged == scene_state.scene;
        let is_next_scene = active == scene_state.scene && scene_state.is_active_or_pending(staged);
        if is_room_scene || is_next_scene {
            LoadStep::Wait { deadline: None }
        } else {
            LoadStep::DiscardStaged
        }
    }

    /// Chooses the step of a node whose active scene is the room's.
    fn choose_change_step(&self, scene_state: SceneState) -> LoadStep {
        match scene_state.pending_change() {
            Some(change)
                if !self.availability.contains(change.scene)
                    && self.availability.failed_change != Some(change) =>
            {
                LoadStep::LoadChange(change)
            }
            _ => LoadStep::Wait { deadline: None },
        }
    }

    /// Returns the time before which `scene` must not be loaded again, if that is after `now`.
    fn get_retry_time(&self, now: Duration, scene: SceneId) -> Option<Duration> {
        let retry = self.retry?;
        (retry.scene == scene && now < retry.retry_at).then_some(retry.retry_at)
    }

    /// Chooses the step of a node that has no scene and cannot load the room's now.
    fn choose_local_step(&mut self, now: Duration, cluster: &ClusterStatus) -> LoadStep {
        if now < self.discovery_deadline {
            return wait_until(self.discovery_deadline);
        }
        let LocalSceneState::Failed { failed_at } = self.local_scene else {
            return LoadStep::LoadConfiguredScene;
        };
        if self.is_scene_unobtainable(now, failed_at, cluster) {
            let exit_at = now + EXIT_DELAY;
            self.local_scene = LocalSceneState::Exiting { exit_at };
            return wait_until(exit_at);
        }
        if let Some(scene) = self.uploaded_scene.take() {
            self.availability.load_failed = false;
            return LoadStep::LoadUploadedScene(scene);
        }
        wait_until(now + PEER_WAIT_POLL_INTERVAL)
    }

    fn is_scene_unobtainable(
        &self,
        now: Duration,
        failed_at: Duration,
        cluster: &ClusterStatus,
    ) -> bool {
        let are_all_nodes_reachable = cluster.reachable_nodes.len() == self.node_count;
        let has_timed_out = !self.waits_for_all_peers && now >= failed_at + PEER_TIMEOUT;
        cluster.has_no_node_with_scene() && (are_all_nodes_reachable || has_timed_out)
    }

    /// Records that `scene` is loaded and waits for the frame loop.
    pub fn handle_staged(&mut self, scene: SceneId) {
        self.availability.staged = Some(scene);
        self.availability.load_failed = false;
    }

    /// Records that the frame loop has switched to the staged scene.
    pub fn handle_activated(&mut self) {
        if let Some(scene) = self.availability.staged.take() {
            self.availability.active = Some(scene);
        }
    }

    /// Records that the staged scene was freed without becoming active.
    pub fn handle_discarded(&mut self) {
        self.availability.staged = None;
    }

    /// Schedules another attempt at `scene`. The delay doubles with each failure of the same scene.
    pub fn handle_room_scene_failed(&mut self, now: Duration, scene: SceneId) {
        let mut backoff = match self.retry {
            Some(retry) if retry.scene == scene => retry.backoff,
            _ => RETRY_BACKOFF,
        };
        let retry_at = now + backoff.increase();
        self.retry = Some(RetrySchedule { scene, retry_at, backoff });
    }

    /// Records that `change` cannot be loaded, which makes the leader reject it.
    pub fn handle_change_failed(&mut self, change: SceneChange) {
        self.availability.failed_change = Some(change);
    }

    /// Records that the configured or the uploaded scene failed to load.
    pub fn handle_local_scene_failed(&mut self, now: Duration) {
        self.local_scene = LocalSceneState::Failed { failed_at: now };
        self.availability.load_failed = true;
    }

    /// Records that a client has uploaded `scene`. It is loaded only if the local scene has failed.
    pub fn handle_upload(&mut self, scene: SceneId) {
        self.uploaded_scene = Some(scene);
    }
}

fn wait_until(deadline: Duration) -> LoadStep {
    LoadStep::Wait { deadline: Some(deadline) }
}
