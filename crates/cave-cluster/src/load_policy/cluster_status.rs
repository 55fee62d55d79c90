//! One node's view of the cluster.

use cave_scene::SceneId;
use serde::{Deserialize, Serialize};

use crate::frame::SceneState;
use crate::frame_lock::{FrameLock, MembershipStatus, NodeId, NodeSet};

/// A copy of the [`FrameLock`] state that the node's other threads and its RPC clients read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterStatus {
    /// The node that the local node follows, which may be itself.
    pub leader: Option<NodeId>,
    /// The local node, and the nodes from which it or its leader receives heartbeats.
    pub reachable_nodes: NodeSet,
    /// Those of the local node and its direct peers that have failed to load any scene.
    pub nodes_without_scene: NodeSet,
    /// The room's scene and pending change, as of the last leader. `None` before the first frame.
    pub scene_state: Option<SceneState>,
    /// The state of the barrier's members, if the local node leads.
    pub membership: Option<MembershipStatus>,
}

impl ClusterStatus {
    /// Copies the current status from `lock`.
    pub fn from_frame_lock(lock: &FrameLock) -> Self {
        Self {
            leader: lock.leader(),
            reachable_nodes: lock.reachable_nodes(),
            nodes_without_scene: lock.nodes_without_scene(),
            scene_state: lock.scene_state(),
            membership: lock.membership_status(),
        }
    }

    /// Returns whether `scene` is the room's scene or the target of its pending change.
    pub fn requires_scene(&self, scene: SceneId) -> bool {
        self.scene_state.is_some_and(|state| state.is_active_or_pending(scene))
    }

    /// Returns whether every reachable node has failed to load a scene.
    pub fn has_no_node_with_scene(&self) -> bool {
        self.reachable_nodes == self.nodes_without_scene
    }
}
