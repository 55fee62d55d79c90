//! `cave doctor`.

use std::process::Output;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::BOX_ROOM;
use serde_json::{Value, json};

use crate::cluster_fixture::{TestRoom, start_node};
use crate::support::{Process, TestSite, send_udp, wait_until};
use crate::triangle_room::create_triangle_room;
use crate::up_down::create_unresolvable_room;

/// Returns one line for each finding, as `VERDICT TOPIC FINDING; FIX`.
#[track_caller]
pub fn run_doctor(site: &TestSite, config_file: &str) -> String {
    format_findings(&site.run_for_output(&format!("cave doctor --json --config {config_file}")))
}

#[track_caller]
fn format_findings(output: &Output) -> String {
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["ok"], output.status.success(), "{report:#}");
    let mut text = String::new();
    for finding in report["findings"].as_array().unwrap() {
        assert_eq!(finding["fix"].is_null(), finding["verdict"] == "ok", "{finding:#}");
        let [verdict, topic, message, fix] = ["verdict", "topic", "finding", "fix"]
            .map(|key| finding[key].as_str().unwrap_or_default());
        text += &format!("{verdict} {topic} {message}; {fix}\n");
    }
    text
}

/// Creates a room and starts its node `front`.
fn start_room() -> (TestRoom, Process) {
    let room = create_triangle_room();
    let node = start_node(&room.site, "front");
    node.wait_for_locked_frames(1);
    (room, node)
}

#[test]
fn doctor_checks_the_machine_of_a_stopped_room() {
    let findings = run_doctor(&create_triangle_room().site, "cave.toml");
    let expected = [
        "warning gpu llvmpipe",
        "problem monitors there is no display",
        "warning nodes no node",
        "warning tracker no packets",
    ];
    assert_contains_all(&findings, &expected);
}

#[test]
fn doctor_accepts_the_key_config_and_tracker_of_a_running_node() {
    let (room, _node) = start_room();
    let _tracker = room.site.spawn("tracker", "cave track simulate");
    let findings = wait_until("the head to be tracked", || {
        Some(run_doctor(&room.site, "cave.toml")).filter(|findings| findings.contains("ok head"))
    });
    let expected =
        ["ok key", "ok versions", "ok copies", "ok tracker", "problem nodes `left` is missing"];
    assert_contains_all(&findings, &expected);
}

#[test]
fn doctor_reports_a_key_mismatch() {
    let (TestRoom { site, .. }, _node) = start_room();
    site.write("other.key", "an altogether different secret");
    site.write("other.toml", site.read("cave.toml").replace("cave.key", "other.key"));
    assert_contains_all(&run_doctor(&site, "other.toml"), &["problem key `front` has another key"]);
}

#[test]
fn doctor_reports_a_config_mismatch() {
    let (TestRoom { site, .. }, _node) = start_room();
    site.write("edited.toml", site.read("cave.toml") + "# edited");
    let findings = run_doctor(&site, "edited.toml");
    assert_contains_all(&findings, &["warning copies the config of `front` differs"]);
}

#[test]
fn doctor_reports_a_head_outside_the_room() {
    let (room, _node) = start_room();
    wait_until("doctor to report the head", || {
        for _ in 0..20 {
            send_udp(room.tracker_address, "0 1.7 -9");
        }
        run_doctor(&room.site, "cave.toml").contains("problem head").then_some(())
    });
}

#[test]
fn doctor_reports_an_unresolvable_host_as_an_address_problem() {
    let findings = run_doctor(&create_unresolvable_room(), "cave.toml");
    assert_contains_all(&findings, &["problem nodes `front` is missing", "resolve", "`address`"]);
    assert!(!findings.contains("problem versions"), "{findings}");
}

/// Creates a site whose larger wall is `left`.
fn create_small_site() -> TestSite {
    TestSite::new(&format!(
        "{BOX_ROOM}[walls.front]\nresolution = [32, 32]\n[walls.left]\nresolution = [64, 48]\n\
         [scene]\nshadows = false"
    ))
}

#[test]
fn gpu_check_passes_and_times_the_largest_projector() {
    let output = create_small_site().run_for_output("cave doctor --gpu --json");
    let findings = format_findings(&output);
    assert!(output.status.success(), "{findings}");
    assert_contains_all(
        &findings,
        &["ok pixels", "ok instances", "ok culling", "ok points", "ok seams"],
    );
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let timings = report["timings"].as_array().unwrap();
    assert_eq!(timings.len(), 2);
    for timing in timings {
        assert_eq!(timing["wall"], "left");
        assert_eq!(timing["resolution"], json!([64, 48]));
        assert!(timing["frame_ms"]["p50"].is_number(), "{timing}");
    }
}

/// `LP_PERF` makes Mesa's software driver skip parts of the pipeline.
#[test]
fn gpu_check_reports_a_driver_that_does_not_blend() {
    let command_line = "env LP_PERF=no_blend cave doctor --gpu --json";
    let output = create_small_site().run_for_output(command_line);
    assert_eq!(output.status.code(), Some(1));
    let expected = ["problem pixels blending", "ok pixels stereo projection", "ok instances"];
    assert_contains_all(&format_findings(&output), &expected);
}
