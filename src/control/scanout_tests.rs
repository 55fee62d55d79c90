//! Tests of latency, skew, missed refreshes and display warnings, on synthetic status replies.

use std::ops::Range;
use std::time::Duration;

use cave_cluster::frame_lock::NodeSet;
use cave_test_support::assertions::assert_contains_all;
use serde_json::json;

use super::tests::{FOLLOWER, Replies};
use super::{NodeSummary, Percentiles, list_displays};
use crate::net::{
    DisplayState, DisplayStatus, FrameTiming, HardwareBarrierStatus, NodeStatus, ScanoutTiming,
};

fn create_display() -> DisplayStatus {
    DisplayStatus {
        walls: "floor".into(),
        state: DisplayState::Synchronized,
        refresh_rate: Some(50.0),
        ..DisplayStatus::default()
    }
}

/// Gives `status` one display, and replaces its history with `frame_numbers`.
fn set_history(status: &mut NodeStatus, frame_numbers: Range<u64>, latency_ms: u64) {
    let latency = Duration::from_millis(latency_ms);
    let scanout = ScanoutTiming { min_latency: latency, max_latency: latency, missed_refreshes: 0 };
    let telemetry = &mut status.telemetry;
    let template = FrameTiming { scanout: Some(scanout), ..telemetry.frame_timings[0] };
    telemetry.frame_timings =
        frame_numbers.map(|frame| FrameTiming { frame, ..template }).collect();
    telemetry.displays = vec![create_display()];
}

/// Returns 100 frames with a latency of 8 ms on the leader and 11 ms on the follower.
fn create_replies() -> Replies {
    let mut replies = Replies::new();
    set_history(&mut replies.leader, 0..100, 8);
    set_history(&mut replies.follower, 0..100, 11);
    replies
}

fn get_scanouts(status: &mut NodeStatus) -> impl Iterator<Item = &mut ScanoutTiming> {
    status.telemetry.frame_timings.iter_mut().filter_map(|timing| timing.scanout.as_mut())
}

fn compute_skew(modify: impl FnOnce(&mut Replies)) -> Option<Percentiles> {
    let mut replies = create_replies();
    modify(&mut replies);
    replies.summarize().scanout_skew_ms
}

/// Returns the room's warnings, one on each line, after `modify` has changed the follower.
fn collect_warnings(modify: impl FnOnce(&mut NodeStatus)) -> String {
    let mut replies = create_replies();
    modify(&mut replies.follower);
    replies.summarize().warnings.join("\n")
}

#[test]
fn node_reports_its_last_display_and_its_missed_refreshes() {
    let mut replies = create_replies();
    replies.follower.telemetry.missed_refreshes = 40;
    for scanout in get_scanouts(&mut replies.follower).take(2) {
        scanout.max_latency = Duration::from_millis(31);
        scanout.missed_refreshes = 2;
    }
    let node = json!(replies.summarize().nodes[FOLLOWER]);
    assert_eq!(node["latency_ms"], json!({ "p50": 11.0, "p99": 31.0 }));
    assert_eq!(node["missed_refreshes"], 40);
    assert_eq!(node["missed_per_100_frames"], 4.0);
    let expected_display = json!({
        "walls": "floor", "state": "synchronized", "refresh_rate": 50.0,
        "has_present_timing": false, "hardware_barrier": "off", "error": null,
    });
    assert_eq!(node["displays"], json!([expected_display]));
}

#[test]
fn headless_room_has_no_scanout_statistics() {
    let summary = Replies::new().summarize();
    assert_eq!(summary.scanout_skew_ms, None);
    assert_eq!(summary.nodes[FOLLOWER].latency_ms, None);
    assert_eq!(summary.nodes[FOLLOWER].missed_per_100_frames, None);
}

#[test]
fn skew_compares_the_same_locked_frame_on_all_nodes() {
    let skew = compute_skew(|replies| {
        set_history(&mut replies.follower, 90..190, 11);
        // The latency varies between frames, so comparing different frames changes the result.
        for status in [&mut replies.leader, &mut replies.follower] {
            for timing in &mut status.telemetry.frame_timings {
                let scanout = timing.scanout.as_mut().unwrap();
                scanout.min_latency += Duration::from_millis(timing.frame);
                scanout.max_latency += Duration::from_millis(timing.frame);
            }
        }
        let unlocked_timing = &mut replies.follower.telemetry.frame_timings[0];
        unlocked_timing.locked = false;
        unlocked_timing.scanout.as_mut().unwrap().max_latency = Duration::from_secs(1);
    });
    assert_eq!(skew, Some(Percentiles { p50: 3.0, p99: 3.0 }));
    assert_eq!(compute_skew(|replies| set_history(&mut replies.follower, 100..200, 11)), None);
}

#[test]
fn skew_covers_the_displays_of_a_single_node() {
    let skew = compute_skew(|replies| {
        replies.follower = Replies::new().follower;
        replies.leader.telemetry.displays.push(create_display());
        for scanout in get_scanouts(&mut replies.leader) {
            scanout.min_latency = Duration::from_millis(3);
        }
    });
    assert_eq!(skew, Some(Percentiles { p50: 5.0, p99: 5.0 }));
}

#[test]
fn skew_needs_two_displays_in_one_lock() {
    assert!(compute_skew(|_| {}).is_some());
    assert_eq!(compute_skew(|replies| replies.follower.cluster.leader = Some(FOLLOWER)), None);
    assert_eq!(compute_skew(|replies| replies.membership().hung = NodeSet::single(FOLLOWER)), None);
    let skew = compute_skew(|replies| {
        replies.follower.telemetry.displays[0].state = DisplayState::Stalled;
    });
    assert_eq!(skew, None);
}

#[test]
fn display_states_have_warnings() {
    let get_warnings = |state| collect_warnings(|node| node.telemetry.displays[0].state = state);
    for state in [DisplayState::Synchronized, DisplayState::Calibrating, DisplayState::NoVsync] {
        assert_eq!(get_warnings(state), "", "{state:?}");
    }
    let expected = ["`floor` on `left` has stopped refreshing", "rejoins"];
    assert_contains_all(&get_warnings(DisplayState::Stalled), &expected);
    assert_contains_all(&get_warnings(DisplayState::Slow), &["much slower", "rejoins"]);
    assert_contains_all(&get_warnings(DisplayState::Closed), &["monitor is missing"]);
}

#[test]
fn closed_window_has_one_warning_with_its_error() {
    let warnings = collect_warnings(|node| {
        let display = &mut node.telemetry.displays[0];
        display.state = DisplayState::Closed;
        display.hardware_barrier = HardwareBarrierStatus::Inactive;
        display.error = Some("surface\u{1b}lost".into());
    });
    assert_eq!(warnings, "The window of `floor` on `left` is closed: surface lost.");
}

#[test]
fn slow_display_replaces_the_refresh_rate_warning() {
    let mut replies = create_replies();
    replies.leader.telemetry.refresh_rate = Some(50.0);
    replies.follower.telemetry.refresh_rate = Some(24.0);
    replies.follower.telemetry.displays[0].state = DisplayState::Slow;
    let warnings = replies.summarize().warnings;
    assert_eq!(warnings.len(), 1, "{warnings:#?}");
}

#[test]
fn hardware_barrier_fallback_has_a_warning() {
    let get_warnings =
        |status| collect_warnings(|node| node.telemetry.displays[0].hardware_barrier = status);
    assert_eq!(get_warnings(HardwareBarrierStatus::Active), "");
    assert_contains_all(&get_warnings(HardwareBarrierStatus::Unsupported), &["offers no hardware"]);
    assert_contains_all(&get_warnings(HardwareBarrierStatus::Inactive), &["is inactive"]);
}

#[test]
fn only_recent_missed_refreshes_above_the_threshold_have_a_warning() {
    let get_warnings = |missed_count| {
        collect_warnings(|node| {
            node.telemetry.missed_refreshes = 1000;
            for scanout in get_scanouts(node).take(missed_count) {
                scanout.missed_refreshes = 1;
            }
        })
    };
    assert_eq!(get_warnings(2), "");
    assert_contains_all(&get_warnings(3), &["`left`", "3 refreshes per 100 frames"]);
    assert_eq!(
        collect_warnings(|node| get_scanouts(node).next().unwrap().missed_refreshes = 30),
        ""
    );
}

#[test]
fn node_with_only_a_slow_display_is_left_out() {
    let mut replies = create_replies();
    replies.follower.telemetry.displays[0].state = DisplayState::Slow;
    replies.follower.telemetry.frame_timings.back_mut().unwrap().locked = false;
    assert_eq!(json!(replies.summarize().nodes[FOLLOWER])["state"], "left out");
}

#[test]
fn open_window_with_an_error_has_a_warning() {
    let warnings =
        collect_warnings(|node| node.telemetry.displays[0].error = Some("no stereo".into()));
    assert_contains_all(&warnings, &["shows only one eye: no stereo"]);
}

#[test]
fn skew_above_one_refresh_has_a_warning() {
    assert_eq!(collect_warnings(|node| set_history(node, 0..100, 28)), "");
    let warnings = collect_warnings(|node| set_history(node, 0..100, 30));
    assert_contains_all(&warnings, &["22.0 ms apart", "one refresh of 20.0 ms"]);
}

#[test]
fn long_display_list_is_truncated() {
    let displays = vec![create_display(); 96];
    let nodes = [NodeSummary { name: "floor".into(), displays, ..NodeSummary::default() }];
    let expected = "`floor`, `floor`, `floor`, `floor` and 92 more";
    assert_eq!(list_displays(&nodes, |_| true).unwrap().to_string(), expected);
}
