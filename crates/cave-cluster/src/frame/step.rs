//! The input and the output of one step of the frame stepper.
//!
//! Both own their data, so that they can pass between the network thread and the frame thread.

use std::time::Duration;

use cave_geometry::Pose;
use cave_room::tracking::PoseSample;
use cave_scene::SceneId;

use super::scene_state::SceneState;
use super::snapshot::Snapshot;
use super::state::FrameState;
use crate::navigation::{ButtonSet, DeviceControls, PressTimes};

/// Everything that the next frame is computed from, except for the scene's geometry.
#[derive(Clone, Debug, PartialEq)]
pub struct StepRequest {
    /// The number of the frame to compute.
    pub number: u64,
    /// The scene and the settings of that frame.
    pub scene_state: SceneState,
    /// The frame's time on the cluster's clock.
    pub(crate) time: Duration,
    /// The time since `previous_frame`.
    pub(crate) elapsed: Duration,
    /// `None` for the first frame of a cluster.
    pub(crate) previous_frame: Option<FrameState>,
    pub(crate) previous_snapshot: Snapshot,
    pub(crate) user_input: UserInput,
    pub(crate) controls: DeviceControls,
    /// The viewpoints that operators selected since the previous frame, oldest first.
    pub(crate) viewpoint_indices: Vec<usize>,
    /// The indices into `App::COMMANDS` that operators sent since the previous frame.
    pub(crate) command_indices: Vec<usize>,
    pub(crate) prediction_horizon: Duration,
    /// Whether the leader has no follower because its peers timed out.
    pub(crate) is_isolated: bool,
    pub(crate) lod_error_scale: f32,
}

impl StepRequest {
    /// Returns the scene of the previous frame, if this frame is the first with other content.
    pub fn find_replaced_scene(&self) -> Option<SceneId> {
        let previous_scene = self.previous_frame?.scene_state.scene;
        (!previous_scene.has_same_content(self.scene_state.scene)).then_some(previous_scene)
    }
}

/// The poses and button presses of one step, in room space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UserInput {
    /// Input from trackers and devices. The stepper handles stale poses and debounces presses.
    Tracked { head: Option<PoseSample>, wand: Option<PoseSample>, press_times: PressTimes },
    /// Input from the simulator, a command line or a test, which the stepper uses unchanged.
    Exact { head: Pose, wand: Option<Pose>, pressed: ButtonSet },
}

/// The result of one step.
#[derive(Clone, Debug, PartialEq)]
pub struct SteppedFrame {
    /// The new frame.
    pub state: FrameState,
    /// The application's state in that frame.
    pub snapshot: Snapshot,
}
