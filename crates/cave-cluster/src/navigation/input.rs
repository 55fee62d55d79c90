//! The input of one frame's navigation.

use std::time::Duration;

use cave_geometry::Pose;
use cave_room::config::{Button, NavigationSettings};
use cave_scene::DrawList;
use glam::{DQuat, DVec3, dvec3};

use super::controls::{ButtonSet, DeviceControls};
use super::navigation_scene::NavigationScene;

/// The position, relative to the head, from which the viewer points without a tracked wand.
const DEFAULT_HAND_OFFSET: DVec3 = dvec3(0.15, -0.35, -0.2);
/// The angle in radians below the view direction at which the viewer points without a tracked wand.
const DEFAULT_HAND_PITCH: f64 = 0.3;

/// Everything that one frame's navigation is computed from.
#[derive(Clone, Copy)]
pub(crate) struct NavigationInput<'a> {
    /// The frame's time on the cluster's clock.
    pub time: Duration,
    /// The time since the previous frame.
    pub elapsed: Duration,
    /// The head's pose in room space.
    pub head: Pose,
    /// The wand's pose in room space, while it is tracked.
    pub wand: Option<Pose>,
    /// Whether `wand` is current, rather than the last pose before the wand was occluded.
    pub is_wand_live: bool,
    pub controls: DeviceControls,
    /// The buttons that are triggered in this frame.
    pub pressed: ButtonSet,
    /// `None` while the leader has not loaded the room's scene.
    pub scene: Option<&'a NavigationScene>,
    /// The application's props and part overrides in the previous frame.
    pub draw_list: &'a DrawList,
    pub settings: &'a NavigationSettings,
}

impl NavigationInput<'_> {
    /// Returns whether `button` is held on any device.
    pub(super) fn is_held(&self, button: Button) -> bool {
        self.controls.values().any(|controls| controls.held.contains(button))
    }

    /// Returns the point of the room's floor below the head.
    pub(crate) fn feet_position(&self) -> DVec3 {
        self.head.position.with_y(self.settings.floor_height)
    }

    pub fn pointer_pose(&self) -> Pose {
        compute_pointer_pose(self.head, self.wand)
    }
}

/// Returns the pose in room space with which the viewer points: the `wand` if it is tracked, and
/// otherwise a typical hand pose relative to the `head`.
pub fn compute_pointer_pose(head: Pose, wand: Option<Pose>) -> Pose {
    wand.unwrap_or_else(|| {
        let rotation = DQuat::from_rotation_x(-DEFAULT_HAND_PITCH);
        head * Pose { position: DEFAULT_HAND_OFFSET, rotation }
    })
}
