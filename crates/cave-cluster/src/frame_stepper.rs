//! Computes the next frame from the previous frame and the input: the head, navigation, the
//! application's update, and the fades.
//!
//! The cluster's leader, the simulator and the off-screen commands all use this one stepper. It
//! has no state between frames, so any node can compute the next frame.

use std::time::Duration;

use cave_geometry::Pose;
use cave_room::config::{Config, NavigationSettings, SunSettings};
use cave_room::tracking::{HOLD_TIMEOUT, HeadState, LIVE_TIMEOUT, PoseSample, TrackingStatus};
use cave_scene::DrawList;

use crate::app::UpdateEvents;
use crate::dyn_app::DynApp;
use crate::frame::{FrameState, StepRequest, SteppedFrame, UserInput};
use crate::navigation::{
    ButtonSet, ModelRevision, NavigationInput, NavigationScene, NavigationState,
};

/// The duration of a complete fade to or from black, or to or from the isolation message.
const FADE_DURATION: Duration = Duration::from_millis(1500);
/// A head sample is ignored if it is this much older than the one that the previous frame used.
const MAX_SAMPLE_REGRESSION: Duration = Duration::from_millis(75);

/// Runs navigation and the application for one frame at a time.
pub struct FrameStepper {
    app: &'static DynApp,
    navigation_settings: NavigationSettings,
    /// The pose of the head while it is not tracked.
    rest_pose: Pose,
}

impl FrameStepper {
    /// Creates a stepper for `app`, with the navigation settings and the resting head of `config`.
    pub fn new(app: &'static DynApp, config: &Config) -> Self {
        Self::from_settings(app, config.navigation, Pose::at(config.view.head))
    }

    pub(crate) fn from_settings(
        app: &'static DynApp,
        navigation_settings: NavigationSettings,
        rest_pose: Pose,
    ) -> Self {
        Self { app, navigation_settings, rest_pose }
    }

    /// Computes the frame that `request` describes. This blocks for the application's `update`.
    ///
    /// `scene` is the data of `request.scene_state.scene`, if this node has loaded that scene.
    /// `replaced_scene` is likewise that of [`StepRequest::find_replaced_scene`].
    /// Rays hit the scene as `previous_draw_list`, the draw list of the previous frame, shows it.
    pub fn step(
        &self,
        request: &StepRequest,
        scene: Option<&NavigationScene>,
        replaced_scene: Option<&NavigationScene>,
        previous_draw_list: &DrawList,
    ) -> SteppedFrame {
        let previous = request.previous_frame.unwrap_or_else(|| FrameState {
            scene_state: request.scene_state,
            ..FrameState::standalone(self.rest_pose, Duration::ZERO)
        });
        let has_scene_changed = replaced_scene.is_some() || request.find_replaced_scene().is_some();
        let revision =
            replaced_scene.zip(scene).and_then(|(old, new)| ModelRevision::between(old, new));
        let head = self.advance_head(request, &previous.head);

        let mut navigation = previous.navigation;
        let pressed = accept_presses(request, &mut navigation);
        let wand = get_wand_sample(&request.user_input);
        // The previous frame's draw list refers to the parts of the previous scene.
        let empty_draw_list = DrawList::default();
        let input = NavigationInput {
            time: request.time,
            elapsed: request.elapsed,
            head: head.pose,
            wand: wand.filter(|sample| sample.age <= HOLD_TIMEOUT).map(|sample| sample.pose),
            is_wand_live: wand.is_some_and(|sample| sample.age <= LIVE_TIMEOUT),
            controls: request.controls,
            pressed,
            scene,
            draw_list: if has_scene_changed { &empty_draw_list } else { previous_draw_list },
            settings: &self.navigation_settings,
        };
        if has_scene_changed {
            navigation.enter_scene(revision.as_ref(), input.feet_position());
        }
        for &index in &request.viewpoint_indices {
            navigation.go_to_viewpoint(index, &input);
        }
        navigation.advance(&input);

        let events = UpdateEvents {
            commands: self.resolve_commands(&request.command_indices),
            is_new_scene: has_scene_changed || request.number == 0,
            revision,
        };
        let mut scene_state = request.scene_state;
        let sun = &mut scene_state.settings.sun;
        if has_scene_changed && !has_same_sun(replaced_scene, scene) {
            *sun = SunSettings::default();
        }
        let snapshot =
            self.app.update(&request.previous_snapshot, &input, &mut navigation, sun, events);
        let state = FrameState {
            number: request.number,
            time: request.time,
            head,
            prediction_horizon: request.prediction_horizon,
            navigation,
            scene_state,
            snapshot: snapshot.id,
            isolation_fade: advance_isolation_fade(request, &head, previous.isolation_fade),
            blackout_fade: advance_blackout_fade(request, previous.blackout_fade),
            lod_error_scale: request.lod_error_scale,
        };
        SteppedFrame { state, snapshot }
    }

    fn advance_head(&self, request: &StepRequest, previous: &HeadState) -> HeadState {
        let received_sample = match request.user_input {
            UserInput::Tracked { head, .. } => head,
            UserInput::Exact { head, .. } => return HeadState::at_rest(head),
        };
        // A new leader may never have received the sample that the previous frame used.
        let previous_sample =
            previous.age.map(|age| PoseSample { pose: previous.pose, age: age + request.elapsed });
        let is_current = |received: &PoseSample| {
            previous_sample.is_none_or(|used| received.age < used.age + MAX_SAMPLE_REGRESSION)
        };
        let sample = received_sample.filter(is_current).or(previous_sample);
        let head = previous.advance(request.elapsed, sample, self.rest_pose);
        if request.scene_state.settings.frozen { head.frozen_at(previous.pose) } else { head }
    }

    /// Returns the names of the commands at `indices`, without those that are out of range.
    fn resolve_commands(&self, indices: &[usize]) -> Vec<&'static str> {
        indices.iter().filter_map(|&index| self.app.commands.get(index).copied()).collect()
    }
}

/// Returns the buttons that are triggered in this frame, and records them in `navigation`.
fn accept_presses(request: &StepRequest, navigation: &mut NavigationState) -> ButtonSet {
    match &request.user_input {
        UserInput::Tracked { press_times, .. } => {
            navigation.accept_presses(request.time, press_times)
        }
        UserInput::Exact { pressed, .. } => *pressed,
    }
}

/// Returns false if only one of the scenes is loaded.
fn has_same_sun(first: Option<&NavigationScene>, second: Option<&NavigationScene>) -> bool {
    first.map(|scene| scene.sun.settings) == second.map(|scene| scene.sun.settings)
}

fn get_wand_sample(user_input: &UserInput) -> Option<PoseSample> {
    match *user_input {
        UserInput::Tracked { wand, .. } => wand,
        UserInput::Exact { wand, .. } => wand.map(|pose| PoseSample { pose, age: Duration::ZERO }),
    }
}

/// An isolated node without poses shows a message, because the other walls may be following a
/// viewer whose poses no longer reach it.
fn advance_isolation_fade(request: &StepRequest, head: &HeadState, previous_fade: f32) -> f32 {
    let shows_message = request.is_isolated && head.tracking == TrackingStatus::Lost;
    advance_fade(previous_fade, shows_message, request.elapsed)
}

fn advance_blackout_fade(request: &StepRequest, previous_fade: f32) -> f32 {
    advance_fade(previous_fade, request.scene_state.settings.dark, request.elapsed)
}

fn advance_fade(previous_fade: f32, is_rising: bool, elapsed: Duration) -> f32 {
    let change = elapsed.div_duration_f32(FADE_DURATION);
    let fade = if is_rising { previous_fade + change } else { previous_fade - change };
    fade.clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use cave_geometry::Similarity;
    use cave_scene::SceneId;
    use glam::DVec3;

    use super::*;
    use crate::app::Viewer;
    use crate::frame::{SceneState, Snapshot};

    /// Returns a request half a second after a frame whose room is at X = 1 and whose head is at
    /// the origin. The tracker reports the head at Y = 1.
    fn create_request() -> StepRequest {
        let previous_frame = FrameState::standalone(Pose::default(), Duration::ZERO);
        let head = Some(PoseSample { pose: Pose::at(DVec3::Y), age: Duration::ZERO });
        StepRequest {
            number: 1,
            scene_state: SceneState::default(),
            time: Duration::from_millis(500),
            elapsed: Duration::from_millis(500),
            previous_frame: Some(previous_frame.with_world_from_room(Pose::at(DVec3::X))),
            previous_snapshot: Snapshot::default(),
            user_input: UserInput::Tracked { head, wand: None, press_times: Default::default() },
            controls: Default::default(),
            viewpoint_indices: Vec::new(),
            command_indices: Vec::new(),
            prediction_horizon: Duration::ZERO,
            is_isolated: false,
            lod_error_scale: 1.0,
        }
    }

    fn run_step(request: &StepRequest) -> FrameState {
        let settings = NavigationSettings::default();
        let stepper =
            FrameStepper::from_settings(DynApp::new::<Viewer>(), settings, Pose::default());
        stepper.step(request, None, None, &DrawList::default()).state
    }

    #[test]
    fn new_scene_content_resets_room() {
        let mut request = create_request();
        request.scene_state.scene = SceneId { content_hash: [1; 16], ..SceneId::default() };
        assert_eq!(run_step(&request).navigation.world_from_room, Similarity::default());
    }

    #[test]
    fn new_config_revision_keeps_room() {
        let mut request = create_request();
        request.scene_state.scene = SceneId { revision_hash: [1; 8], ..SceneId::default() };
        assert_eq!(run_step(&request).navigation.world_from_room.pose.position, DVec3::X);
    }

    #[test]
    fn head_follows_tracker_unless_frozen() {
        let mut request = create_request();
        assert_eq!(run_step(&request).head.pose.position, DVec3::Y);
        request.scene_state.settings.frozen = true;
        assert_eq!(run_step(&request).head.pose.position, DVec3::ZERO);
    }

    #[test]
    fn blackout_fades_in_proportion_to_elapsed_time() {
        let mut request = create_request();
        request.scene_state.settings.dark = true;
        assert_eq!(run_step(&request).blackout_fade, 1.0 / 3.0);
    }
}
