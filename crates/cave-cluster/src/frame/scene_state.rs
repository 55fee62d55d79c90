//! The room's active scene, and the two-phase commit that changes it.

use cave_scene::SceneId;
use serde::{Deserialize, Serialize};

use super::runtime_settings::RuntimeSettings;
use crate::node_set::NodeSet;

/// The active scene, the runtime settings, and the last requested scene change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SceneState {
    /// The scene that every wall in frame lock shows.
    pub scene: SceneId,
    /// The settings that operators have made.
    pub settings: RuntimeSettings,
    /// The last scene change that a leader accepted, if any.
    pub change: Option<SceneChangeRecord>,
}

/// A request to show another scene.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SceneChange {
    /// The leader accepts only [`SceneState::next_serial`], so a repeated request takes effect once.
    pub serial: u64,
    /// The requested scene.
    pub scene: SceneId,
}

/// An accepted scene change and its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SceneChangeRecord {
    /// The request that the leader accepted.
    pub request: SceneChange,
    /// The progress of that request.
    pub status: SceneChangeStatus,
    /// The nodes that have begun to load the scene's files and have not finished. It is replicated
    /// so that a new leader also knows whether its predecessor was one of them.
    pub loading_nodes: NodeSet,
}

impl SceneChangeRecord {
    /// Returns the record of a request that has just been accepted.
    pub fn from_request(request: SceneChange) -> Self {
        Self { request, status: SceneChangeStatus::Pending, loading_nodes: NodeSet::EMPTY }
    }
}

/// The progress of a scene change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SceneChangeStatus {
    /// The nodes are loading the scene.
    Pending,
    /// All nodes have switched to the scene.
    Committed {
        /// The first frame that shows the scene.
        frame_number: u64,
    },
    /// No node has switched, because one node failed to load the scene.
    Rejected {
        /// The index of the node that failed.
        node: usize,
    },
    /// No node has switched, because one node ended or became unreachable while it was loading.
    NodeLost {
        /// The index of that node.
        node: usize,
    },
    /// No node has switched, because a client withdrew the request.
    Cancelled,
}

impl SceneState {
    /// Returns the serial number that the next [`SceneChange`] must have.
    pub fn next_serial(&self) -> u64 {
        self.change.map_or(0, |change| change.request.serial + 1)
    }

    /// Returns the scene change for which nodes must load a scene, if any.
    pub fn pending_change(&self) -> Option<SceneChange> {
        let change = self.change?;
        (change.status == SceneChangeStatus::Pending).then_some(change.request)
    }

    /// Returns whether `scene` is the active scene or the target of the pending change.
    pub fn is_active_or_pending(&self, scene: SceneId) -> bool {
        self.scene == scene || self.pending_change().is_some_and(|change| change.scene == scene)
    }
}
