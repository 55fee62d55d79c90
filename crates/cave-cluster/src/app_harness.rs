//! A test harness for applications, which needs no GPU, window or network.

use std::error::Error;
use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use cave_geometry::{Pose, Similarity};
use cave_room::config::{Config, DEFAULT_CONFIG, LOCAL_CONFIG};
use cave_scene::{PlacedScene, apply_model_settings};
use glam::{Vec2, vec3};

use crate::app::{App, Button};
use crate::dyn_app::DynApp;
use crate::local_runner::{LocalAppRunner, LocalInput, STEPS_PER_SECOND};
use crate::navigation::{ButtonSet, InputDevice, NavigationScene, find_triggered_buttons};

/// Runs the application `A` frame by frame with scripted input, for its tests.
///
/// Each [`step`](Self::step) runs navigation, `update` and `draw` as the leader of a room does,
/// including the serialisation of the state. Input stays as it is set until it is changed.
pub struct AppHarness<A> {
    app: &'static DynApp,
    runner: LocalAppRunner,
    input: LocalInput,
    stick: Vec2,
    held_buttons: ButtonSet,
    app_type: PhantomData<fn() -> A>,
}

impl<A: App> AppHarness<A> {
    /// Creates a harness with the built-in room and scene, the head at rest, and no tracked wand.
    ///
    /// # Errors
    ///
    /// Fails if one of the application's models cannot be loaded, or if its default state cannot
    /// be serialised and deserialised.
    pub fn new() -> Result<Self, Box<dyn Error>> {
        Self::from_config(&Config::parse(DEFAULT_CONFIG, Path::new(LOCAL_CONFIG))?)
    }

    /// Creates a harness with the room and the scene of the config file at `path`.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, or if the config or its scene cannot be loaded.
    pub fn with_config_file(path: impl AsRef<Path>) -> Result<Self, Box<dyn Error>> {
        Self::from_config(&Config::load(path.as_ref())?)
    }

    fn from_config(config: &Config) -> Result<Self, Box<dyn Error>> {
        let app = DynApp::new::<A>();
        app.validate()?;
        Ok(Self {
            app,
            runner: create_runner(app, config)?,
            input: LocalInput { head: Pose::at(config.view.head), ..LocalInput::default() },
            stick: Vec2::ZERO,
            held_buttons: ButtonSet::empty(),
            app_type: PhantomData,
        })
    }

    /// Changes to the scene of the config file at `path` in the next step, as `cave load` does.
    ///
    /// # Errors
    ///
    /// Fails if the config or its scene cannot be loaded.
    pub fn load_scene(&mut self, path: impl AsRef<Path>) -> Result<(), Box<dyn Error>> {
        let mut runner = create_runner(self.app, &Config::load(path.as_ref())?)?;
        runner.continue_from(&self.runner);
        self.runner = runner;
        Ok(())
    }

    /// Sets the head's pose in room space.
    pub fn set_head(&mut self, pose: Pose) {
        self.input.head = pose;
    }

    /// Sets the wand's pose in room space. With `None`, no wand is tracked.
    pub fn set_wand(&mut self, pose: Option<Pose>) {
        self.input.wand = pose;
    }

    /// Sets the deflection of the wand's stick to the right (X) and forward (Y), each from -1 to 1.
    /// No dead zone or response curve is applied.
    pub fn set_stick(&mut self, deflection: Vec2) {
        self.stick = deflection.clamp(Vec2::NEG_ONE, Vec2::ONE);
    }

    /// Presses `button`, and holds it until [`release_button`](Self::release_button).
    pub fn press_button(&mut self, button: Button) {
        self.set_held_buttons(self.held_buttons | ButtonSet::only(button));
    }

    /// Releases `button`.
    pub fn release_button(&mut self, button: Button) {
        self.set_held_buttons(self.held_buttons - ButtonSet::only(button));
    }

    /// Presses `button`, steps, releases it, and steps again.
    pub fn click_button(&mut self, button: Button) {
        self.press_button(button);
        self.step();
        self.release_button(button);
        self.step();
    }

    fn set_held_buttons(&mut self, held_buttons: ButtonSet) {
        self.input.pressed |= find_triggered_buttons(self.held_buttons, held_buttons);
        self.held_buttons = held_buttons;
    }

    /// Sends `command` in the next step, as `cave tell` does.
    ///
    /// # Panics
    ///
    /// Panics if `command` is not in [`App::COMMANDS`].
    #[track_caller]
    pub fn send_command(&mut self, command: &str) {
        let Some(index) = A::COMMANDS.iter().position(|&name| name == command) else {
            panic!("command {command:?} is not in the application's COMMANDS {:?}", A::COMMANDS);
        };
        self.input.commands.push(index);
    }

    /// Runs one frame of 1/60 s: navigation, `update`, and then `draw`.
    pub fn step(&mut self) {
        let controls = &mut self.input.controls[InputDevice::Wand];
        controls.held = self.held_buttons;
        controls.translation = vec3(0.0, 0.0, -self.stick.y);
        controls.yaw_rate = -self.stick.x;
        self.input.time += Duration::from_secs(1) / STEPS_PER_SECOND;
        self.runner.step(&self.input);
        self.input.pressed.clear();
        self.input.commands.clear();
    }

    /// Returns a copy of the application's state, which is its default before the first step.
    pub fn state(&self) -> A {
        // Only the empty snapshot can fail, because an update verifies the state that it produces.
        postcard::from_bytes_exact(&self.runner.snapshot().bytes).unwrap_or_default()
    }

    /// Returns the transform from room space to world space.
    pub fn room(&self) -> Similarity {
        self.runner.frame().navigation.world_from_room
    }

    /// Returns the number of objects that the last `draw` added, counted as for
    /// [`App::MAX_OBJECTS`], but without shifted parts.
    pub fn object_count(&self) -> usize {
        self.runner.draw_list().instances.len()
    }

    /// Returns the text of each label that the last `draw` added.
    pub fn labels(&self) -> Vec<&str> {
        self.runner.draw_list().labels.iter().map(|label| label.text.as_str()).collect()
    }

    /// Returns the errors that a room would have logged, such as a panic in `update` or `draw`. A
    /// panic does not propagate out of [`step`](Self::step), so check that this is empty.
    pub fn errors(&self) -> Vec<String> {
        self.app.errors()
    }

    #[cfg(test)]
    pub(crate) fn runner(&self) -> &LocalAppRunner {
        &self.runner
    }
}

fn create_runner(app: &'static DynApp, config: &Config) -> Result<LocalAppRunner, Box<dyn Error>> {
    let config = apply_model_settings(config)?;
    let scene = NavigationScene::new(&PlacedScene::load(&config, &|_| {})?, &config);
    // A test's picks must not depend on timing, even with `App::LAZY_PICKING`.
    scene.build_bvh();
    Ok(LocalAppRunner::from_navigation_scene(app, Some(scene), &config))
}
