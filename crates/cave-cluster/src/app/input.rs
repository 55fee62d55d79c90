//! The input of an application's update, and the requests that an update can make.

use cave_geometry::{Pose, Similarity};
use cave_room::config::{Button, MAX_VIEWPOINT_SCALE, MIN_VIEWPOINT_SCALE, SunSettings, Viewpoint};
use cave_scene::Part;
use glam::{DVec3, Vec2};

use crate::navigation::{Hit, InputCapture, ModelRevision, NavigationInput, NavigationState};

/// The resolution of [`Input::true_length`] in metres, unless the scene is enlarged.
const LENGTH_RESOLUTION: f64 = 1e-3;
const MAX_LENGTH_DECIMALS: f64 = 9.0;

/// The events since the previous update.
pub(crate) struct UpdateEvents<'a> {
    /// The commands that operators have sent.
    pub commands: Vec<&'static str>,
    /// Whether the previous frame had another scene, or there was no previous frame.
    pub is_new_scene: bool,
    pub revision: Option<ModelRevision<'a>>,
}

/// One frame's head, wand, time and controls. Positions are in world space, in metres with Y up.
///
/// Reading a button or the stick captures it: it does not move the room until an update no longer
/// reads it.
pub struct Input<'a> {
    /// The room's clock, in seconds.
    pub time: f64,
    /// The seconds since the previous update.
    pub elapsed: f64,
    /// The pose between the viewer's eyes, which looks along its -Z axis.
    pub head: Pose,
    /// The pose of the wand's tip, which points along its -Z axis. Without a tracked wand, it is a
    /// typical hand pose relative to the head.
    pub wand: Pose,
    /// Whether a wand is tracked.
    pub has_wand: bool,
    /// Whether this is the first update with this scene. If so, every earlier [`Part`] is invalid.
    pub is_new_scene: bool,
    revision: Option<ModelRevision<'a>>,
    commands: Vec<&'static str>,
    navigation_input: &'a NavigationInput<'a>,
    navigation: &'a mut NavigationState,
    sun_changes: &'a mut SunSettings,
}

impl<'a> Input<'a> {
    pub(crate) fn new(
        navigation_input: &'a NavigationInput<'a>,
        navigation: &'a mut NavigationState,
        sun_changes: &'a mut SunSettings,
        events: UpdateEvents<'a>,
    ) -> Self {
        navigation.capture = InputCapture::default();
        let world_from_room = navigation.world_from_room;
        Self {
            time: navigation_input.time.as_secs_f64(),
            elapsed: navigation_input.elapsed.as_secs_f64(),
            head: world_from_room.transform_pose(navigation_input.head),
            wand: world_from_room.transform_pose(navigation_input.pointer_pose()),
            has_wand: navigation_input.wand.is_some(),
            is_new_scene: events.is_new_scene,
            revision: events.revision,
            commands: events.commands,
            navigation_input,
            navigation,
            sun_changes,
        }
    }

    pub(crate) fn set_tool_index(&mut self, tool_index: Option<usize>) {
        self.navigation.tool_index = tool_index;
    }

    /// Captures `button`, and returns whether it was pressed since the previous update, or released
    /// in the case of [`Button::Teleport`]. Each press changes the state once, even if packets are
    /// lost or the leader changes.
    pub fn pressed(&mut self, button: Button) -> bool {
        self.navigation.capture.buttons.insert(button);
        self.navigation.pressed.contains(button)
    }

    /// Captures `button`, and returns whether it is down or was pressed since the previous update.
    pub fn held(&mut self, button: Button) -> bool {
        let was_pressed = self.pressed(button);
        was_pressed || self.navigation.held.values().any(|held| held.contains(button))
    }

    /// Captures the stick, and returns its deflection to the right (X) and forward (Y), each from
    /// -1 to 1.
    pub fn stick(&mut self) -> Vec2 {
        self.navigation.capture.sticks = true;
        let mut deflection = Vec2::ZERO;
        for controls in self.navigation_input.controls.values() {
            deflection.x += controls.translation.x - controls.yaw_rate;
            deflection.y += controls.scale_rate - controls.translation.z;
        }
        deflection.clamp(Vec2::NEG_ONE, Vec2::ONE)
    }

    /// Returns whether an operator has sent `command` since the previous update. It is always false
    /// for a name that is not in [`App::COMMANDS`](super::App::COMMANDS).
    pub fn is_told(&self, command: &str) -> bool {
        self.commands.contains(&command)
    }

    /// Returns the nearest surface that the wand points at, out of the scene's triangles and the
    /// props with an id that the previous frame showed.
    pub fn pick(&self) -> Option<Hit> {
        self.navigation.cast_pointer_ray(self.navigation_input)
    }

    /// Returns whether [`pick`](Self::pick) can hit the scene. With
    /// [`App::LAZY_PICKING`](super::App::LAZY_PICKING), the first call to either method starts to
    /// build a large scene's picking data, and this returns false until that has finished.
    pub fn can_pick(&self) -> bool {
        self.navigation_input.scene.is_some_and(|scene| scene.poll_bvh())
    }

    /// Iterates over the scene's named parts, with their names.
    pub fn parts(&self) -> impl Iterator<Item = (Part, &'a str)> + use<'a> {
        self.navigation_input.scene.into_iter().flat_map(|scene| scene.parts.named_parts())
    }

    /// In the first update with a scene that shows the same model as the previous one, returns the
    /// mapping of that scene's positions and parts to this one's.
    pub fn revision(&self) -> Option<ModelRevision<'a>> {
        self.revision
    }

    /// Returns the name of `part`, which may be empty.
    pub fn name(&self, part: Part) -> &'a str {
        self.navigation_input.scene.map_or("", |scene| scene.parts.part_name(part))
    }

    /// Formats a `length` in world space at the model's true size, in the config's unit, with a
    /// resolution of one millimetre or better. If the model's unit is in doubt, the text says so.
    pub fn true_length(&self, length: f64) -> String {
        let Some(scene) = self.navigation_input.scene else { return String::new() };
        let unit = scene.unit;
        let true_metres = length / scene.display_scale;
        // A small model that is displayed enlarged gets a finer resolution.
        let resolution = LENGTH_RESOLUTION * (self.room().scale / scene.display_scale).min(1.0);
        let decimals = (unit.metres() / resolution).log10().round().clamp(0.0, MAX_LENGTH_DECIMALS);
        let suffix = if scene.is_unit_suspect { " (check the model's units)" } else { "" };
        format!("{:.*} {unit}{suffix}", decimals as usize, true_metres / unit.metres())
    }

    /// Returns the transform from room space to world space.
    pub fn room(&self) -> Similarity {
        self.navigation.world_from_room
    }

    /// Sets the transform from room space to world space. A transform that is not finite, or whose
    /// scale is not positive, is ignored.
    pub fn move_room(&mut self, world_from_room: impl Into<Similarity>) {
        let Similarity { pose, scale } = world_from_room.into();
        let pose = Pose { rotation: pose.rotation.normalize(), ..pose };
        if pose.position.is_finite() && pose.rotation.is_finite() && scale > 0.0 {
            let scale = scale.clamp(MIN_VIEWPOINT_SCALE, MAX_VIEWPOINT_SCALE);
            self.navigation.set_world_from_room(Similarity { pose, scale }, self.navigation_input);
        }
    }

    /// Moves the sun to the world-space `direction`, unless that is zero or not finite. If the sun
    /// has a location, this selects the time of day at which it is nearest to `direction`.
    pub fn aim_sun(&mut self, direction: DVec3) {
        if let Some(scene) = self.navigation_input.scene
            && let Some(direction) = direction.try_normalize()
        {
            let change = scene.sun.compute_changes_for_direction(self.sun_changes, direction);
            *self.sun_changes = self.sun_changes.with_changes(&change);
        }
    }

    /// Returns the sun to the position that the scene's settings give it. A location and a north that
    /// an operator has set stay.
    pub fn reset_sun(&mut self) {
        if let Some(scene) = self.navigation_input.scene {
            *self.sun_changes = scene.sun.remove_position(self.sun_changes);
        }
    }

    /// Formats the sun's local time if that determines it, and otherwise its azimuth and elevation.
    pub fn describe_sun(&self) -> String {
        let scene = self.navigation_input.scene;
        scene.map(|scene| scene.sun.format_position(self.sun_changes)).unwrap_or_default()
    }

    /// Returns the scene's viewpoints.
    pub fn viewpoints(&self) -> &'a [Viewpoint] {
        self.navigation_input.scene.map_or(&[], |scene| &scene.viewpoints)
    }

    /// Saves the room's transform as a viewpoint of this scene's model, on every machine.
    pub fn save_viewpoint(&mut self) {
        self.navigation.save_viewpoint_requested = true;
    }
}
