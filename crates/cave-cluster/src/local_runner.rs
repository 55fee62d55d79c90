//! Runs an application without a cluster, for the simulator and the off-screen commands.

#[cfg(test)]
mod tests;

use std::time::Duration;

use cave_geometry::Pose;
use cave_room::config::Config;
use cave_scene::DrawList;
use glam::DVec3;

use crate::dyn_app::DynApp;
use crate::frame::{FrameState, Snapshot, StepRequest, UserInput};
use crate::frame_stepper::FrameStepper;
use crate::navigation::{ButtonSet, Controls, DeviceControls, NavigationScene};

pub(crate) const STEPS_PER_SECOND: u32 = 60;
/// The most steps in one call. A longer time span is covered by longer steps.
const MAX_STEP_COUNT: f64 = 3600.0;

/// The input that a [`LocalAppRunner`] will receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interaction {
    /// No wand and no buttons. An event-driven application then needs no navigation data.
    None,
    /// A wand and its buttons.
    Wand,
}

/// The input of [`LocalAppRunner::step`].
#[derive(Clone, Debug, Default)]
pub struct LocalInput {
    /// The time to advance to. Sticks move the room only while it increases.
    pub time: Duration,
    /// The head's pose in room space.
    pub head: Pose,
    /// The wand's pose in room space.
    pub wand: Option<Pose>,
    /// The sticks and the held buttons.
    pub controls: DeviceControls,
    /// The buttons that are triggered, once, in the first step.
    pub pressed: ButtonSet,
    /// The indices into `App::COMMANDS` that are sent, once, in the first step.
    pub commands: Vec<usize>,
}

/// Steps and draws an application in one process, with the [`FrameStepper`] that a leader uses.
pub struct LocalAppRunner {
    app: &'static DynApp,
    stepper: FrameStepper,
    floor_height: f64,
    navigation_scene: Option<NavigationScene>,
    /// The scene that `frame` shows, until the first step after [`Self::continue_from`].
    replaced_scene: Option<NavigationScene>,
    frame: FrameState,
    next_frame_number: u64,
    snapshot: Snapshot,
    draw_list: DrawList,
    is_moving: bool,
}

impl LocalAppRunner {
    /// Returns a runner of `app`, for which `navigation_scene` was prepared.
    pub fn new(
        app: &'static DynApp,
        navigation_scene: NavigationScene,
        config: &Config,
        interaction: Interaction,
    ) -> Self {
        let needs_navigation = interaction == Interaction::Wand || !app.is_event_driven;
        Self::from_navigation_scene(app, needs_navigation.then_some(navigation_scene), config)
    }

    pub(crate) fn from_navigation_scene(
        app: &'static DynApp,
        navigation_scene: Option<NavigationScene>,
        config: &Config,
    ) -> Self {
        Self {
            app,
            stepper: FrameStepper::new(app, config),
            floor_height: config.navigation.floor_height,
            navigation_scene,
            replaced_scene: None,
            frame: FrameState::standalone(Pose::at(config.view.head), Duration::ZERO),
            next_frame_number: 0,
            snapshot: Snapshot::default(),
            draw_list: DrawList::default(),
            is_moving: false,
        }
    }

    /// Takes over the navigation and the application's state of `previous`. The next step handles the
    /// scene change as a room does.
    pub fn continue_from(&mut self, previous: &Self) {
        self.replaced_scene = previous.replaced_scene.clone().or(previous.navigation_scene.clone());
        self.frame = previous.frame;
        self.next_frame_number = previous.next_frame_number;
        self.snapshot = previous.snapshot.clone();
    }

    /// Returns the frame of the last step.
    pub fn frame(&self) -> &FrameState {
        &self.frame
    }

    /// Returns the application's state after the last step.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Returns the application's last drawing.
    pub fn draw_list(&self) -> &DrawList {
        &self.draw_list
    }

    /// Returns the scene that rays are cast against, if the application needs one.
    pub fn navigation_scene(&self) -> Option<&NavigationScene> {
        self.navigation_scene.as_ref()
    }

    /// Returns whether a further [`Self::step`] with the same controls may move the room.
    pub fn is_moving(&self) -> bool {
        self.is_moving
    }

    /// Moves the room back to the scene's origin.
    pub fn reset_navigation(&mut self) {
        self.frame.navigation.reset();
    }

    /// Returns the nearest point that a ray hits. The ray and the result are in room space, and
    /// `direction` is a unit vector.
    pub fn cast_room_ray(&self, origin: DVec3, direction: DVec3) -> Option<DVec3> {
        let room = self.frame.navigation.world_from_room;
        let hit = self.navigation_scene.as_ref()?.cast_ray(
            room.transform_point(origin),
            room.pose.rotation * direction,
            &self.draw_list,
        )?;
        Some(origin + direction * (hit.distance / room.scale))
    }

    /// Navigates and updates up to `input.time`, in at least one step. Then draws the last frame,
    /// and returns it.
    pub fn step(&mut self, input: &LocalInput) -> &FrameState {
        let initial_transform = self.frame.navigation.world_from_room;
        self.run_steps(input, None);
        self.app.draw(&self.snapshot, &self.frame, &mut self.draw_list);

        let navigation = &self.frame.navigation;
        let feet = input.head.position.with_y(self.floor_height);
        self.is_moving = navigation.world_from_room != initial_transform
            || input.controls.values().any(Controls::has_deflection)
            || (self.navigation_scene.is_some() && navigation.is_approaching_ground(feet));
        &self.frame
    }

    /// Updates up to `frame.time`, in at least one step and with no button pressed, and returns the
    /// drawing of `frame`. Every step has the head, the wand and the room transform of `frame`.
    pub fn advance_to(&mut self, frame: &FrameState) -> &DrawList {
        let mut fixed_frame = *frame;
        // In walk mode, the room would move to the height of the ground.
        fixed_frame.navigation.is_walking = Some(false);
        let input = LocalInput {
            time: frame.time,
            head: frame.head.pose,
            wand: frame.navigation.wand,
            ..LocalInput::default()
        };
        self.run_steps(&input, Some(fixed_frame));
        self.frame = FrameState { snapshot: self.snapshot.id, ..*frame };
        self.app.draw(&self.snapshot, frame, &mut self.draw_list);
        &self.draw_list
    }

    /// Runs equally long steps up to `input.time`. Each starts from `fixed_frame` if that is given,
    /// and otherwise from the result of the previous step.
    fn run_steps(&mut self, input: &LocalInput, fixed_frame: Option<FrameState>) {
        let span = input.time.saturating_sub(self.frame.time);
        let exact_step_count = span.as_secs_f64() * f64::from(STEPS_PER_SECOND);
        let step_count = exact_step_count.round().clamp(1.0, MAX_STEP_COUNT) as u32;
        let elapsed = span / step_count;
        let mut pressed = input.pressed;
        let mut command_indices = input.commands.clone();
        for remaining_steps in (0..step_count).rev() {
            let previous_frame = fixed_frame.unwrap_or(self.frame);
            let request = StepRequest {
                number: self.next_frame_number,
                scene_state: previous_frame.scene_state,
                time: input.time - elapsed * remaining_steps,
                elapsed,
                previous_frame: Some(previous_frame),
                previous_snapshot: self.snapshot.clone(),
                user_input: UserInput::Exact {
                    head: input.head,
                    wand: input.wand,
                    pressed: std::mem::take(&mut pressed),
                },
                controls: input.controls,
                viewpoint_indices: Vec::new(),
                command_indices: std::mem::take(&mut command_indices),
                prediction_horizon: Duration::ZERO,
                is_isolated: false,
                lod_error_scale: previous_frame.lod_error_scale,
            };
            let (scene, replaced_scene) =
                (self.navigation_scene.as_ref(), self.replaced_scene.take());
            let stepped =
                self.stepper.step(&request, scene, replaced_scene.as_ref(), &self.draw_list);
            self.frame = stepped.state;
            self.snapshot = stepped.snapshot;
            self.next_frame_number += 1;
        }
    }
}
