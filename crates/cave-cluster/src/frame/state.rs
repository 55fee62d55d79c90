//! The replicated state of one frame.

use std::time::Duration;

use cave_geometry::{Pose, Similarity};
use cave_room::tracking::HeadState;
use serde::{Deserialize, Serialize};

use super::scene_state::SceneState;
use super::snapshot::SnapshotId;
use crate::navigation::NavigationState;

/// Everything that the leader computes for one frame. A node can draw it, or compute the next
/// frame from it, without any earlier frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameState {
    /// The cluster's frame number.
    pub number: u64,
    /// The cluster's clock, which drives animation.
    pub time: Duration,
    /// The viewer's head pose and tracking status.
    pub head: HeadState,
    /// The expected time from sampling the poses to displaying the frame; zero without prediction.
    pub prediction_horizon: Duration,
    /// The wand, and the room's transform in the scene.
    pub navigation: NavigationState,
    /// The active scene, the runtime settings and the last scene change.
    pub scene_state: SceneState,
    /// The id of the application's state, which is sent separately because it can be large.
    pub snapshot: SnapshotId,
    /// The opacity, from 0 to 1, of the message that the node is isolated from the cluster.
    pub isolation_fade: f32,
    /// The progress, from 0 to 1, of the fade to black.
    pub blackout_fade: f32,
    /// The factor on `view.lod_error`. It exceeds 1 while the room cannot hold its frame rate.
    pub lod_error_scale: f32,
}

impl FrameState {
    /// Creates a frame outside any cluster, with an untracked head at `head_pose`.
    pub fn standalone(head_pose: Pose, time: Duration) -> Self {
        Self {
            number: 0,
            time,
            head: HeadState::at_rest(head_pose),
            prediction_horizon: Duration::ZERO,
            navigation: NavigationState::default(),
            scene_state: SceneState::default(),
            snapshot: SnapshotId::default(),
            isolation_fade: 0.0,
            blackout_fade: 0.0,
            lod_error_scale: 1.0,
        }
    }

    /// Returns this frame with the room's transform replaced by `world_from_room`.
    pub fn with_world_from_room(mut self, world_from_room: impl Into<Similarity>) -> Self {
        self.navigation.world_from_room = world_from_room.into();
        self
    }
}
