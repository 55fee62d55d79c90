//! The instant effects of button presses: teleports, viewpoints, and switching between flying and
//! walking.

use cave_geometry::extract_heading;
use cave_room::config::Button;
use glam::DVec3;

use super::NavigationState;
use super::input::NavigationInput;

/// A surface is a floor if the vertical component of its normal exceeds this.
const MIN_FLOOR_NORMAL_Y: f64 = 0.7;
/// A teleport to any other surface stops this many metres of the room before it.
const WALL_CLEARANCE: f64 = 1.0;
/// The room counts as level while the cosine of its tilt is within this of 1.
const LEVEL_TOLERANCE: f64 = 1e-12;

impl NavigationState {
    pub(super) fn handle_press(&mut self, button: Button, input: &NavigationInput) {
        match button {
            Button::Grab | Button::Tool => {}
            Button::Teleport => self.teleport_to_pointer(input),
            Button::Next => self.cycle_viewpoint(1, input),
            Button::Previous => self.cycle_viewpoint(-1, input),
            Button::Reset => self.reset(),
            Button::Mode => {
                self.is_walking = Some(!self.is_in_walk_mode());
                self.ground_height = None;
            }
        }
        if self.is_in_walk_mode() {
            self.level_room(input);
        }
    }

    /// Removes any tilt that grabbing has caused, by rotating the room about the head.
    fn level_room(&mut self, input: &NavigationInput) {
        let mut room = self.world_from_room;
        if (room.pose.rotation * DVec3::Y).y < 1.0 - LEVEL_TOLERANCE {
            let world_head = room.transform_point(input.head.position);
            room.pose.rotation = extract_heading(room.pose.rotation);
            self.world_from_room = room.pinned(input.head.position, world_head);
        }
    }

    fn cycle_viewpoint(&mut self, index_offset: isize, input: &NavigationInput) {
        let Some(scene) = input.scene else { return };
        let viewpoint_count = scene.viewpoints.len() as isize;
        let index = (self.viewpoint_index as isize + index_offset).rem_euclid(viewpoint_count);
        self.go_to_viewpoint(index as usize, input);
    }

    /// Moves the room to the viewpoint at `index`. Does nothing if there is no such viewpoint.
    pub(crate) fn go_to_viewpoint(&mut self, index: usize, input: &NavigationInput) {
        if let Some(scene) = input.scene
            && let Some(viewpoint) = scene.viewpoints.get(index)
        {
            self.viewpoint_index = index;
            self.set_world_from_room(viewpoint.world_from_room, input);
        }
    }

    fn teleport_to_pointer(&mut self, input: &NavigationInput) {
        let Some(hit) = self.cast_pointer_ray(input) else { return };
        let world_head = self.world_from_room.transform_point(input.head.position);
        self.level_room(input);
        let room = self.world_from_room;
        if hit.normal.y > MIN_FLOOR_NORMAL_Y {
            self.world_from_room = room.pinned(input.feet_position(), hit.point);
            self.ground_height = Some(hit.point.y);
        } else {
            let clearance = (world_head - hit.point).clamp_length_max(WALL_CLEARANCE * room.scale);
            self.world_from_room = room.pinned(input.head.position, hit.point + clearance);
            self.ground_height = None;
        }
    }
}
