//! Emulates a wand with the mouse and the keyboard, and feeds it to the local runner, which
//! navigates and updates the application with the same frame stepper as a cluster's leader.

use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_cluster::local_runner::{LocalAppRunner, LocalInput};
use cave_cluster::navigation::{
    ButtonSet, Controls, DeviceControls, InputDevice, compute_pointer_pose,
};
use cave_geometry::Pose;
use cave_room::config::Button;
use eframe::egui::{Key, Ui};
use glam::{DVec3, Vec3};
use strum::VariantArray;

use super::loader::LoadedRoom;
use crate::sim::key_bindings::{KeyBinding, read_key_axis};
use crate::sim::page::SimClock;

/// The key of each button, in the order of [`Button::VARIANTS`]. Each digit is the button's default
/// number on a real wand.
const BUTTON_KEYS: [Key; Button::VARIANTS.len()] =
    [Key::Num0, Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5, Key::Num6];
/// One key press deflects the stick for this long. Auto-repeat renews it while the key is held.
const STICK_PULSE_DURATION: Duration = Duration::from_millis(250);
/// If the mouse points at nothing, the wand aims at a point this many metres from the head.
const DEFAULT_AIM_DISTANCE: f64 = 100.0;

/// A full deflection of the stick that ends by itself.
#[derive(Default)]
struct StickPulse {
    controls: Controls,
    remaining_time: Duration,
}

/// The emulated wand.
#[derive(Default)]
pub struct SimulatedWand {
    /// Without this, the wand has no pose. The viewer gets one only after a button is pressed, so
    /// that moving the mouse does not redraw the walls.
    is_tracked: bool,
    /// The buttons whose keys were typed since the last frame, in order.
    typed_buttons: Vec<Button>,
    held_buttons: ButtonSet,
    stick: StickPulse,
    /// The distance from the head to the point that the wand aimed at in the last frame.
    aim_distance: f64,
    /// Whether a grab has begun to move the scene. The aim distance is then constant; otherwise
    /// the scene's movement would change the aim, which would move the scene again.
    is_dragging_scene: bool,
    /// The simulator's clock in the last frame.
    previous_clock_time: Duration,
}

impl SimulatedWand {
    pub fn new(room: &LoadedRoom) -> Self {
        Self { is_tracked: !room.source.app.is_event_driven, ..Self::default() }
    }

    pub fn is_tracked(&self) -> bool {
        self.is_tracked
    }

    pub fn list_key_bindings() -> [KeyBinding; 2] {
        [
            KeyBinding::new("0123456", "wand buttons"),
            KeyBinding::new("ynzc", "stick: forward, back, left, right"),
        ]
    }

    /// Handles a digit, which presses the button with that number.
    pub fn handle_button_key(&mut self, key: char) {
        let button = key.to_digit(10).and_then(|index| Button::VARIANTS.get(index as usize));
        self.typed_buttons.extend(button);
        self.is_tracked = true;
    }

    /// Handles `y` and `n`, which move forward and back, or `z` and `c`, which turn left and right.
    pub fn handle_stick_key(&mut self, key: char) {
        let controls = Controls {
            translation: Vec3::Z * read_key_axis(key, 'y', 'n') as f32,
            yaw_rate: read_key_axis(key, 'c', 'z') as f32,
            ..Controls::default()
        };
        self.stick = StickPulse { controls, remaining_time: STICK_PULSE_DURATION };
    }

    /// Steps navigation and the application, and returns the frame to draw. `hovered_point` is the
    /// point on a wall that the mouse is over, and is in room space like `head`.
    pub fn step_room(
        &mut self,
        ui: &Ui,
        room: &mut LoadedRoom,
        head: Pose,
        hovered_point: Option<DVec3>,
        clock: SimClock,
    ) -> FrameState {
        let runner = &mut room.runner;
        // An idle window draws no frames, so the time since its last frame must not move the room.
        let elapsed = if runner.is_moving() {
            clock.time.saturating_sub(self.previous_clock_time)
        } else {
            Duration::ZERO
        };
        self.previous_clock_time = clock.time;

        // A held key repeats, but a held button is pressed only once.
        let mut new_presses = std::mem::take(&mut self.typed_buttons);
        new_presses.retain(|&button| !self.held_buttons.contains(button));
        self.held_buttons = read_held_buttons(ui);
        let mut input = LocalInput {
            time: if room.is_animated { clock.time } else { runner.frame().time + elapsed },
            head,
            wand: self.compute_pose(runner, head, hovered_point),
            controls: self.advance_controls(elapsed),
            ..LocalInput::default()
        };
        // Each press gets its own step, so that presses act in order and none is merged.
        for button in new_presses {
            input.pressed = ButtonSet::only(button);
            runner.step(&input);
        }
        input.pressed = ButtonSet::empty();
        runner.step(&input);

        self.is_dragging_scene = self.held_buttons.contains(Button::Grab)
            && (self.is_dragging_scene || runner.is_moving());
        if room.is_animated || runner.is_moving() {
            clock.request_animation_frame(ui);
        }
        let scene_time = if room.is_animated { clock.time } else { Duration::ZERO };
        extract_drawn_state(runner.frame(), scene_time)
    }

    /// Returns the controls for the next step, and uses up `elapsed` of the stick's pulse.
    fn advance_controls(&mut self, elapsed: Duration) -> DeviceControls {
        if self.stick.remaining_time.is_zero() {
            self.stick = StickPulse::default();
        }
        self.stick.remaining_time = self.stick.remaining_time.saturating_sub(elapsed);
        let mut controls = DeviceControls::default();
        controls[InputDevice::Wand] = Controls { held: self.held_buttons, ..self.stick.controls };
        controls
    }

    /// Returns a pose that aims at the surface that the head sees through `hovered_point`.
    fn compute_pose(
        &mut self,
        runner: &LocalAppRunner,
        head: Pose,
        hovered_point: Option<DVec3>,
    ) -> Option<Pose> {
        if !self.is_tracked {
            return None;
        }
        let direction = (hovered_point? - head.position).normalize_or(DVec3::NEG_Z);
        if !self.is_dragging_scene {
            let hit = runner.cast_room_ray(head.position, direction);
            self.aim_distance =
                hit.map_or(DEFAULT_AIM_DISTANCE, |point| point.distance(head.position));
        }
        let target = head.position + direction * self.aim_distance;
        Some(Pose::look_at(compute_pointer_pose(head, None).position, target, DVec3::Y))
    }
}

fn read_held_buttons(ui: &Ui) -> ButtonSet {
    let mut held_buttons = ButtonSet::empty();
    for (&button, key) in Button::VARIANTS.iter().zip(BUTTON_KEYS) {
        if ui.input(|input| input.key_down(key)) {
            held_buttons.insert(button);
        }
    }
    held_buttons
}

/// Copies only what the walls' images depend on. The walls are redrawn whenever the result changes,
/// so it must not contain the frame number. The mouse cursor replaces the wand's ray.
fn extract_drawn_state(stepped: &FrameState, scene_time: Duration) -> FrameState {
    let mut frame = FrameState::standalone(stepped.head.pose, scene_time)
        .with_world_from_room(stepped.navigation.world_from_room);
    frame.navigation.wand = stepped.navigation.wand;
    frame.snapshot = stepped.snapshot;
    frame
}
