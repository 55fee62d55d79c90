//! Navigation: computes the room's transform in the scene from the wand and the controls.
//!
//! *Room space* is the space in which the viewer stands, and *world space* is the scene's. A
//! [`NavigationState`] contains all of its history, so any node can resume from the last frame's.

mod controls;
mod input;
mod locomotion;
mod model_revision;
mod navigation_data;
mod navigation_scene;
mod picking;
mod scene_bvh;
mod teleport;
#[cfg(test)]
mod tests;
mod wand_ray;

use std::time::Duration;

use cave_geometry::{Pose, Similarity};
use cave_room::config::{Button, MAX_VIEWPOINT_SCALE, MIN_VIEWPOINT_SCALE};
use enum_map::EnumMap;
use glam::DVec3;
use serde::{Deserialize, Serialize};

pub use controls::{ButtonSet, Controls, DeviceControls, InputDevice};
pub(crate) use controls::{InputCapture, PressTimes, find_triggered_buttons};
pub(crate) use input::NavigationInput;
pub use input::compute_pointer_pose;
pub use model_revision::ModelRevision;
pub(crate) use navigation_data::NavigationData;
pub use navigation_scene::NavigationScene;
pub use picking::Hit;
pub use wand_ray::{RayState, WandRay};

/// A press this soon after the previous press of the same button is a duplicate: the contact
/// bounced, or two nodes received the same press.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(60);
/// A press that takes this long to reach a leader is dropped, since the viewer no longer expects it.
const MAX_PRESS_AGE: Duration = Duration::from_secs(2);

/// The wand, and the room's transform in the scene.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NavigationState {
    /// The transform from room space to world space.
    pub world_from_room: Similarity,
    /// The wand's pose in room space, while it is tracked.
    pub wand: Option<Pose>,
    /// The ray to draw from the wand.
    pub ray: Option<WandRay>,
    /// Whether the viewer walks rather than flies. It is `None` before the first frame.
    pub is_walking: Option<bool>,
    /// The index of the last viewpoint that was selected.
    pub viewpoint_index: usize,
    /// The index of the application's command whose tool is selected.
    pub tool_index: Option<usize>,
    /// The buttons that are held on each device.
    pub(crate) held: EnumMap<InputDevice, ButtonSet>,
    /// The buttons that were triggered in this frame.
    pub(crate) pressed: ButtonSet,
    /// The controls that the application read in this frame, and so has captured for the next.
    pub(crate) capture: InputCapture,
    /// Whether the leader must save this frame's `world_from_room` as a viewpoint.
    pub save_viewpoint_requested: bool,
    /// Whether the scene was attached to the wand in this frame.
    is_grabbing: bool,
    /// The time of the last accepted press of each button.
    #[serde(with = "crate::enum_map_serde")]
    accepted_press_times: PressTimes,
    /// The height in world space towards which a walker's feet move, once it is known.
    ground_height: Option<f64>,
    /// The time for which a stick has been fully deflected, which determines the speed.
    full_deflection_seconds: f64,
}

impl NavigationState {
    /// Moves the room back to the scene's origin.
    pub(crate) fn reset(&mut self) {
        self.world_from_room = Similarity::default();
        self.viewpoint_index = 0;
        self.ground_height = None;
        self.full_deflection_seconds = 0.0;
    }

    /// Keeps the room where it was on the model if `revision` allows that, and otherwise resets it.
    pub(crate) fn enter_scene(&mut self, revision: Option<&ModelRevision>, feet_position: DVec3) {
        let Some(revision) = revision.filter(|revision| !revision.has_new_placement_settings())
        else {
            return self.reset();
        };
        if revision.new_from_old != Similarity::default() {
            let mut room = revision.new_from_old * self.world_from_room;
            room.scale = room.scale.clamp(MIN_VIEWPOINT_SCALE, MAX_VIEWPOINT_SCALE);
            self.world_from_room = room;
            self.ground_height = Some(room.transform_point(feet_position).y);
        }
    }

    /// Returns the buttons whose entry in `press_times` is a new press at the cluster time `time`,
    /// and records those presses so that each is returned once.
    pub(crate) fn accept_presses(&mut self, time: Duration, press_times: &PressTimes) -> ButtonSet {
        let mut pressed = ButtonSet::empty();
        for (button, &press_time) in press_times {
            if press_time > self.accepted_press_times[button] + DEBOUNCE_INTERVAL
                && time < press_time + MAX_PRESS_AGE
            {
                self.accepted_press_times[button] = press_time;
                pressed.insert(button);
            }
        }
        pressed
    }

    /// Advances by one frame. Controls that the application has captured do not move the room.
    pub(crate) fn advance(&mut self, input: &NavigationInput) {
        let uncaptured_input = NavigationInput {
            controls: input.controls.map(|_, controls| self.capture.remove_from(controls)),
            ..*input
        };
        self.is_walking.get_or_insert(input.settings.starts_walking);
        for button in input.pressed - self.capture.buttons {
            self.handle_press(button, &uncaptured_input);
        }
        self.apply_grab(&uncaptured_input);
        self.apply_sticks(&uncaptured_input);

        self.wand = input.wand;
        self.ray = self.compute_wand_ray(&uncaptured_input);
        self.held = input.controls.map(|_, controls| controls.held);
        self.pressed = input.pressed;
        self.save_viewpoint_requested = false;
    }

    /// Moves the room to `world_from_room`. A walker stays at that height until a stick moves.
    pub(crate) fn set_world_from_room(
        &mut self,
        world_from_room: Similarity,
        input: &NavigationInput,
    ) {
        self.world_from_room = world_from_room;
        self.ground_height = Some(world_from_room.transform_point(input.feet_position()).y);
    }

    /// Returns the nearest surface that the viewer points at.
    pub(crate) fn cast_pointer_ray(&self, input: &NavigationInput) -> Option<Hit> {
        let pointer = self.world_from_room.transform_pose(input.pointer_pose());
        let direction = pointer.rotation * DVec3::NEG_Z;
        input.scene?.cast_ray(pointer.position, direction, input.draw_list)
    }

    fn compute_wand_ray(&self, input: &NavigationInput) -> Option<WandRay> {
        let is_aiming = input.is_held(Button::Teleport);
        let is_always_shown = input.wand.is_some() && input.settings.shows_ray;
        if !is_aiming && !is_always_shown {
            return None;
        }
        let hit = self.cast_pointer_ray(input);
        let state = if input.is_held(Button::Grab) {
            RayState::Grabbing
        } else if hit.is_none() {
            RayState::Miss
        } else if is_aiming {
            RayState::TeleportTarget
        } else {
            RayState::Hit
        };
        let hit_distance = hit.map(|hit| hit.distance / self.world_from_room.scale);
        Some(WandRay::from_pointer(input.pointer_pose(), hit_distance, state))
    }

    fn is_in_walk_mode(&self) -> bool {
        self.is_walking == Some(true)
    }
}
