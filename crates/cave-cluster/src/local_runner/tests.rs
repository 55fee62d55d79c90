//! Stepping with navigation, and with a fixed room.

use std::path::Path;
use std::time::Duration;

use cave_geometry::Pose;
use cave_room::config::{Button, Config};
use cave_scene::PlacedScene;
use cave_test_support::configs::format_four_wall_config;
use glam::{DVec3, Vec3, dvec3};
use serde::{Deserialize, Serialize};

use super::{LocalAppRunner, LocalInput};
use crate::app::{App, Drawing, Input, Viewer};
use crate::dyn_app::DynApp;
use crate::frame::FrameState;
use crate::navigation::{ButtonSet, InputDevice, NavigationScene};

const HEAD: DVec3 = dvec3(0.0, 1.7, 0.0);

/// Records what its updates receive, and tries to move the room in each.
#[derive(Default, Serialize, Deserialize)]
struct RecordingApp {
    head_positions: Vec<DVec3>,
    new_scene_count: u32,
    press_count: u32,
}

impl App for RecordingApp {
    fn update(&mut self, input: &mut Input) {
        self.head_positions.push(input.head.position);
        self.new_scene_count += u32::from(input.is_new_scene);
        self.press_count += u32::from(input.pressed(Button::Grab));
        input.move_room(Pose::at(DVec3::X));
    }

    fn draw(&self, _: &mut Drawing) {}
}

/// Creates a runner in the built-in scene.
fn create_runner<A: App>(navigation_keys: &str) -> LocalAppRunner {
    let text = format!("{}[navigation]\n{navigation_keys}", format_four_wall_config(""));
    let config = Config::parse(&text, Path::new("cave.toml")).unwrap();
    let scene = NavigationScene::new(&PlacedScene::load(&config, &|_| {}).unwrap(), &config);
    scene.build_bvh();
    LocalAppRunner::from_navigation_scene(DynApp::new::<A>(), Some(scene), &config)
}

fn create_input(seconds: u64) -> LocalInput {
    LocalInput { time: Duration::from_secs(seconds), head: Pose::at(HEAD), ..LocalInput::default() }
}

fn read_recording(runner: &LocalAppRunner) -> RecordingApp {
    postcard::from_bytes_exact(&runner.snapshot().bytes).unwrap()
}

#[test]
fn step_moves_room_with_stick() {
    let mut runner = create_runner::<Viewer>("speed = '1 m'");
    let mut input = create_input(2);
    input.controls[InputDevice::Keyboard].translation = Vec3::NEG_Z;
    let position = runner.step(&input).navigation.world_from_room.pose.position;
    assert!(position.abs_diff_eq(dvec3(0.0, 0.0, -2.0), 1e-6), "the room is at {position}");
}

#[test]
fn runner_is_moving_only_while_stick_is_deflected() {
    let mut runner = create_runner::<Viewer>("");
    let mut input = create_input(0);
    input.controls[InputDevice::Keyboard].yaw_rate = 1.0;
    runner.step(&input);
    assert!(runner.is_moving(), "not moving with a deflected stick");
    runner.step(&create_input(1));
    assert!(!runner.is_moving(), "moving without input");
}

#[test]
fn step_delivers_press_once() {
    let mut runner = create_runner::<RecordingApp>("");
    runner.step(&LocalInput { pressed: ButtonSet::only(Button::Grab), ..create_input(1) });
    assert_eq!(read_recording(&runner).press_count, 1);
}

#[test]
fn only_first_update_has_new_scene() {
    let mut runner = create_runner::<RecordingApp>("");
    runner.step(&create_input(1));
    runner.step(&create_input(2));
    assert_eq!(read_recording(&runner).new_scene_count, 1);
}

#[test]
fn advance_to_runs_60_updates_per_second_with_fixed_room() {
    let mut runner = create_runner::<RecordingApp>("mode = 'walk'");
    let frame = FrameState::standalone(Pose::at(HEAD), Duration::from_secs(1));
    runner.advance_to(&frame.with_world_from_room(Pose::at(DVec3::Y)));
    assert_eq!(read_recording(&runner).head_positions, [HEAD + DVec3::Y; 60]);
}
