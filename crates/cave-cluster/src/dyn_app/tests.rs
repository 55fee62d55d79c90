//! Failed updates, and the application's identity.

use std::io;

use cave_geometry::{Pose, Similarity};
use cave_test_support::assertions::assert_contains_all;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::DynApp;
use crate::app::{App, Drawing, Input, Viewer};
use crate::app_harness::AppHarness;
use crate::frame::Snapshot;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u8),
}

/// Each command moves the room and saves a viewpoint. All but the first then make the update fail.
#[derive(Default, Serialize, Deserialize)]
struct FailingApp {
    update_count: u32,
    text: String,
    /// This can be deserialised only while it is empty.
    untagged_values: Vec<Untagged>,
}

impl App for FailingApp {
    const COMMANDS: &[&str] = &["succeed", "panic", "grow", "corrupt"];

    fn update(&mut self, input: &mut Input) {
        self.update_count += 1;
        if Self::COMMANDS.iter().any(|command| input.is_told(command)) {
            input.move_room(Pose::at(DVec3::X));
            input.save_viewpoint();
        }
        assert!(!input.is_told("panic"), "test panic");
        if input.is_told("grow") {
            self.text = "x".repeat(Snapshot::MAX_BYTES);
        }
        if input.is_told("corrupt") {
            self.untagged_values.push(Untagged::Number(1));
        }
    }

    fn draw(&self, _: &mut Drawing) {}
}

/// Runs one update without a command, and a second with `command`.
fn run_command(command: &str) -> AppHarness<FailingApp> {
    let mut harness = AppHarness::new().unwrap();
    harness.step();
    harness.send_command(command);
    harness.step();
    harness
}

#[test]
fn successful_update_moves_room_and_saves_viewpoint() {
    let harness = run_command("succeed");
    assert_eq!(harness.room().pose.position, DVec3::X);
    assert!(harness.runner().frame().navigation.save_viewpoint_requested, "no save is requested");
    assert_eq!(harness.errors(), [""; 0]);
}

#[test]
fn failed_update_keeps_previous_state_and_logs_cause() {
    for (command, cause) in [("panic", "test panic"), ("grow", "16 MiB"), ("corrupt", "`untagged`")]
    {
        let harness = run_command(command);
        assert_eq!(harness.state().update_count, 1, "after {command}");
        assert_contains_all(&harness.errors().concat(), &["`update`", cause]);
    }
}

#[test]
fn failed_update_neither_moves_room_nor_saves_viewpoint() {
    for command in ["panic", "grow", "corrupt"] {
        let harness = run_command(command);
        let navigation = harness.runner().frame().navigation;
        assert_eq!(navigation.world_from_room, Similarity::default(), "after {command}");
        assert!(!navigation.save_viewpoint_requested, "a save is requested after {command}");
    }
}

#[test]
fn identity_contains_type_name_and_build_hash() {
    let build_hash = blake3::Hash::from_bytes([0xab; 32]);
    let identity = DynApp::new::<FailingApp>().format_identity(|| Ok(build_hash)).unwrap();
    assert_eq!(identity, "cave_cluster::dyn_app::tests::FailingApp, build abababab");
}

#[test]
fn identity_is_error_if_executable_is_unreadable() {
    let app = DynApp::new::<FailingApp>();
    let result = app.format_identity(|| Err(io::ErrorKind::PermissionDenied.into()));
    assert!(result.is_err(), "{result:?}");
}

#[test]
fn viewer_identity_is_stable_across_builds() {
    let identity = DynApp::new::<Viewer>().compute_identity().unwrap();
    assert_eq!(identity, "cave_node::app::viewer::Viewer");
}
