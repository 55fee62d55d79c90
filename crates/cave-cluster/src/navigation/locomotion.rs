//! Continuous movement: flying, walking, turning, scaling and grabbing.
//!
//! Lengths are in metres of the room, and times in seconds, unless stated otherwise.

use cave_geometry::{Pose, Similarity, extract_heading};
use cave_room::config::{Button, MAX_VIEWPOINT_SCALE, MIN_VIEWPOINT_SCALE};
use glam::{DQuat, DVec3};

use super::NavigationState;
use super::controls::InputDevice;
use super::input::NavigationInput;

/// The longest integration step. Short steps make the path independent of the frame rate.
const MAX_STEP_SECONDS: f64 = 0.01;
/// A longer frame moves the room only as far as a frame of this length.
const MAX_FRAME_SECONDS: f64 = 0.5;
/// The speed at which a movement starts.
const INITIAL_SPEED: f64 = 1.4;
/// The lower limit of the automatic top speed.
const MIN_TOP_SPEED: f64 = 0.5;
/// The upper limit of the automatic top speed in walk mode.
const MAX_WALKING_SPEED: f64 = 3.0;
/// The upper limit of the automatic top speed in fly mode.
const MAX_FLYING_SPEED: f64 = 1000.0;
/// The automatic top speed crosses the scene in this time.
const SCENE_CROSSING_SECONDS: f64 = 10.0;
/// A stick accelerates while its deflection exceeds this.
const FULL_DEFLECTION: f64 = 0.8;
/// A fully deflected stick doubles the speed in this time.
const SPEED_DOUBLING_SECONDS: f64 = 1.0;
/// A partly deflected stick loses speed this many times as fast as a fully deflected one gains it.
const DECELERATION_FACTOR: f64 = 4.0;
/// The scene doubles or halves in size in this time.
const SCALE_DOUBLING_SECONDS: f64 = 1.0;
/// The height that a walker can step up: a stair, but not a table.
const MAX_STEP_HEIGHT: f64 = 0.45;
/// The time constant with which a walker approaches the ground height.
const HEIGHT_TIME_CONSTANT: f64 = 0.12;
/// The limit of a walker's vertical speed. It is higher at a large distance from the ground.
const MAX_VERTICAL_SPEED: f64 = 3.0;
/// A walker within this distance of the ground height stays at the current height.
const HEIGHT_TOLERANCE: f64 = 1e-5;
/// Without a wand, scaling in fly mode is centred this far in front of the head.
const DEFAULT_PIVOT_DISTANCE: f64 = 1.5;
/// The room stays within this many metres of the scene's origin on each world axis.
const MAX_WORLD_COORDINATE: f64 = 1e8;

/// The sum of all devices' axes. Each has a magnitude of at most 1.
struct StickInput {
    /// The movement in room space.
    direction: DVec3,
    yaw_rate: f64,
    scale_rate: f64,
}

impl NavigationState {
    /// Moves the room so that the wand keeps its pose in the scene while [`Button::Grab`] is held.
    /// In walk mode, the room stays level.
    pub(super) fn apply_grab(&mut self, input: &NavigationInput) {
        // A wand that reappears after an occlusion starts a new grab, so that the scene does not
        // jump by the distance that the wand moved meanwhile.
        let was_grabbing = self.is_grabbing;
        self.is_grabbing = input.is_wand_live && input.is_held(Button::Grab);
        if was_grabbing
            && self.is_grabbing
            && let Some(previous_wand) = self.wand
            && let Some(wand) = input.wand
        {
            let rotation = if self.is_in_walk_mode() {
                extract_heading(previous_wand.rotation) * extract_heading(wand.rotation).conjugate()
            } else {
                previous_wand.rotation * wand.rotation.conjugate()
            };
            let grab_point = self.world_from_room.transform_point(previous_wand.position);
            let room = self.compute_rotated_room(rotation).pinned(wand.position, grab_point);
            self.set_world_from_room(room, input);
        }
    }

    fn compute_rotated_room(&self, rotation: DQuat) -> Similarity {
        let Similarity { pose, scale } = self.world_from_room;
        let rotation = (pose.rotation * rotation).normalize();
        Similarity { pose: Pose { rotation, ..pose }, scale }
    }

    /// Integrates the movement of the sticks over the frame.
    pub(super) fn apply_sticks(&mut self, input: &NavigationInput) {
        let frame_seconds = input.elapsed.as_secs_f64().min(MAX_FRAME_SECONDS);
        let step_count = (frame_seconds / MAX_STEP_SECONDS).ceil();
        let sticks = self.combine_sticks(input);
        for _ in 0..step_count as u32 {
            let seconds = frame_seconds / step_count;
            // Translating between two half turns is the midpoint rule for a curved path.
            let half_angle = sticks.yaw_rate * input.settings.turn_speed * seconds / 2.0;
            self.turn_room(half_angle, input);
            self.translate_room(sticks.direction, seconds, input);
            self.turn_room(half_angle, input);
            self.scale_scene(sticks.scale_rate * seconds / SCALE_DOUBLING_SECONDS, input);
            if self.is_in_walk_mode() {
                // Only stick movement looks for new ground, so that a viewer who leans over a
                // railing does not fall.
                if sticks.direction != DVec3::ZERO || self.ground_height.is_none() {
                    self.update_ground_height(input);
                }
                self.approach_ground(seconds, input);
            }
        }
    }

    fn combine_sticks(&self, input: &NavigationInput) -> StickInput {
        let wand_rotation = input.wand.map_or(DQuat::IDENTITY, |wand| wand.rotation);
        let mut direction = DVec3::ZERO;
        let mut yaw_rate = 0.0;
        let mut scale_rate = 0.0;
        for (device, controls) in &input.controls {
            let rotation = match device {
                InputDevice::Wand | InputDevice::Gamepad => wand_rotation,
                InputDevice::Keyboard => DQuat::IDENTITY,
            };
            let translation = controls.translation.as_dvec3();
            direction += if self.is_in_walk_mode() {
                extract_heading(rotation) * translation.with_y(0.0)
            } else {
                rotation * translation.with_y(0.0) + DVec3::Y * translation.y
            };
            yaw_rate += f64::from(controls.yaw_rate);
            scale_rate += f64::from(controls.scale_rate);
        }
        StickInput {
            direction: direction.clamp_length_max(1.0),
            yaw_rate: yaw_rate.clamp(-1.0, 1.0),
            scale_rate: scale_rate.clamp(-1.0, 1.0),
        }
    }

    /// Turns by `angle` radians about the head, so that the viewer does not orbit the room's centre.
    fn turn_room(&mut self, angle: f64, input: &NavigationInput) {
        if angle != 0.0 {
            let world_head = self.world_from_room.transform_point(input.head.position);
            let room = self.compute_rotated_room(DQuat::from_rotation_y(angle));
            self.world_from_room = room.pinned(input.head.position, world_head);
        }
    }

    fn translate_room(&mut self, direction: DVec3, seconds: f64, input: &NavigationInput) {
        let top_speed = input.settings.speed.unwrap_or_else(|| self.compute_top_speed(input));
        let deflection_change = if direction.length() > FULL_DEFLECTION {
            seconds
        } else {
            -DECELERATION_FACTOR * seconds
        };
        let midpoint_seconds = self.full_deflection_seconds + deflection_change.max(0.0) / 2.0;
        let speed =
            top_speed.min(INITIAL_SPEED * (midpoint_seconds / SPEED_DOUBLING_SECONDS).exp2());

        let seconds_to_top_speed =
            (SPEED_DOUBLING_SECONDS * (top_speed / INITIAL_SPEED).log2()).max(0.0);
        self.full_deflection_seconds = if direction == DVec3::ZERO {
            0.0
        } else {
            (self.full_deflection_seconds + deflection_change).clamp(0.0, seconds_to_top_speed)
        };

        let Similarity { pose, scale } = self.world_from_room;
        let position = pose.position + pose.rotation * direction * (speed * seconds * scale);
        let limit = DVec3::splat(MAX_WORLD_COORDINATE);
        self.world_from_room.pose.position = position.clamp(-limit, limit);
    }

    /// Returns the top speed that suits the size of the scene at its current scale.
    fn compute_top_speed(&self, input: &NavigationInput) -> f64 {
        let extent = input.scene.map_or(0.0, |scene| scene.extent / self.world_from_room.scale);
        let max_speed = if self.is_in_walk_mode() { MAX_WALKING_SPEED } else { MAX_FLYING_SPEED };
        (extent / SCENE_CROSSING_SECONDS).clamp(MIN_TOP_SPEED, max_speed)
    }

    /// Enlarges the scene by a factor of 2 to the power of `exponent`.
    fn scale_scene(&mut self, exponent: f64, input: &NavigationInput) {
        if exponent == 0.0 {
            return;
        }
        let pivot = if self.is_in_walk_mode() {
            input.feet_position()
        } else if let Some(wand) = input.wand {
            wand.position
        } else {
            input.head.position + DVec3::NEG_Z * DEFAULT_PIVOT_DISTANCE
        };
        let room = self.world_from_room;
        let scale = (room.scale / exponent.exp2()).clamp(MIN_VIEWPOINT_SCALE, MAX_VIEWPOINT_SCALE);
        self.world_from_room =
            Similarity { scale, ..room }.pinned(pivot, room.transform_point(pivot));
    }

    /// Casts a ray down to find the ground. Where there is none, the walker keeps the same height.
    fn update_ground_height(&mut self, input: &NavigationInput) {
        let Some(scene) = input.scene else { return };
        if !scene.poll_bvh() {
            return;
        }
        let room = self.world_from_room;
        let feet = room.transform_point(input.feet_position());
        let origin = match self.ground_height {
            Some(height) => feet.with_y(height + MAX_STEP_HEIGHT * room.scale),
            None => room.transform_point(input.head.position),
        };
        self.ground_height = Some(match scene.cast_ray(origin, DVec3::NEG_Y, input.draw_list) {
            Some(hit) => origin.y - hit.distance,
            None => self.ground_height.unwrap_or(feet.y),
        });
    }

    fn approach_ground(&mut self, seconds: f64, input: &NavigationInput) {
        let Some(height_error) = self.compute_height_error(input.feet_position()) else { return };
        let max_speed =
            (MAX_VERTICAL_SPEED * self.world_from_room.scale).max(height_error.abs() / 2.0);
        let max_change = seconds * max_speed;
        let change = height_error * (1.0 - (-seconds / HEIGHT_TIME_CONSTANT).exp());
        self.world_from_room.pose.position.y += change.clamp(-max_change, max_change);
    }

    /// Returns the height in world space of the ground above the room-space point `feet`, or `None`
    /// if the ground height is unknown or has been reached.
    fn compute_height_error(&self, feet: DVec3) -> Option<f64> {
        let height_error = self.ground_height? - self.world_from_room.transform_point(feet).y;
        let is_reached = height_error.abs() < HEIGHT_TOLERANCE * self.world_from_room.scale;
        (!is_reached).then_some(height_error)
    }

    /// Returns whether a walker at the room-space point `feet` has yet to reach the ground.
    pub(crate) fn is_approaching_ground(&self, feet: DVec3) -> bool {
        self.is_in_walk_mode()
            && (self.ground_height.is_none() || self.compute_height_error(feet).is_some())
    }
}
