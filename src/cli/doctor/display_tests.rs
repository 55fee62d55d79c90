//! Tests of the display and genlock checks, on synthetic summaries.

use cave_test_support::assertions::assert_contains_all;

use super::displays::check_displays;
use super::findings::Findings;
use super::genlock::check_genlock;
use crate::control::{NodeState, NodeSummary, Percentiles, RoomSummary};
use crate::net::{DisplayState, DisplayStatus, HardwareBarrierStatus};

/// A room with the nodes `front` and `left`, whose displays are initially genlocked.
struct TestRoom {
    summary: RoomSummary,
    has_quad_buffer: bool,
}

impl TestRoom {
    fn new() -> Self {
        let summary = RoomSummary {
            nodes: vec![create_node("front", 60.0), create_node("left", 60.003)],
            scanout_skew_ms: Some(Percentiles { p50: 0.2, p99: 16.7 }),
            ..RoomSummary::default()
        };
        Self { summary, has_quad_buffer: false }
    }

    fn get_left_display(&mut self) -> &mut DisplayStatus {
        &mut self.summary.nodes[1].displays[0]
    }

    /// Returns the text of the findings, with single spaces between all words.
    fn run_checks(&self) -> String {
        let mut findings = Findings::default();
        check_displays(&self.summary, &mut findings);
        check_genlock(&self.summary, self.has_quad_buffer, &mut findings);
        Vec::from_iter(findings.to_string().split_whitespace()).join(" ")
    }
}

fn create_node(name: &str, refresh_rate: f64) -> NodeSummary {
    let display = DisplayStatus {
        walls: name.into(),
        state: DisplayState::Synchronized,
        refresh_rate: Some(refresh_rate),
        has_present_timing: true,
        ..DisplayStatus::default()
    };
    NodeSummary {
        name: name.into(),
        state: NodeState::Locked,
        displays: vec![display],
        ..NodeSummary::default()
    }
}

#[test]
fn genlocked_displays_pass_with_quad_buffer_stereo() {
    let room = TestRoom { has_quad_buffer: true, ..TestRoom::new() };
    let expected = [
        "ok vsync",
        "ok displays",
        "ok timing the drivers report",
        "ok genlock the 2 displays measure as genlocked",
        "50 ppm",
        "0.2 ms",
    ];
    assert_contains_all(&room.run_checks(), &expected);
}

#[test]
fn rate_difference_or_skew_means_free_running() {
    let mut room = TestRoom::new();
    room.get_left_display().refresh_rate = Some(60.012);
    let expected = ["ok genlock the 2 displays measure as free-running", "200 ppm"];
    assert_contains_all(&room.run_checks(), &expected);

    let mut room = TestRoom::new();
    room.summary.scanout_skew_ms = Some(Percentiles { p50: 1.5, p99: 1.6 });
    assert_contains_all(&room.run_checks(), &["free-running", "1.5 ms"]);
}

#[test]
fn free_running_is_a_problem_for_features_that_need_genlock() {
    let mut room = TestRoom::new();
    room.get_left_display().refresh_rate = Some(60.06);
    room.get_left_display().hardware_barrier = HardwareBarrierStatus::Unsupported;
    assert_contains_all(&room.run_checks(), &["warning displays", "ok genlock"]);
    room.get_left_display().hardware_barrier = HardwareBarrierStatus::Active;
    assert_contains_all(&room.run_checks(), &["PROBLEM genlock the hardware swap barrier"]);
    room.has_quad_buffer = true;
    assert_contains_all(&room.run_checks(), &["PROBLEM genlock quad-buffer stereo"]);
}

#[test]
fn unmeasured_genlock_is_only_a_warning() {
    let modifications: [fn(&mut TestRoom); 4] = [
        |room| room.get_left_display().state = DisplayState::Calibrating,
        |room| room.get_left_display().refresh_rate = None,
        |room| room.summary.nodes[1].state = NodeState::Hung,
        |room| room.summary.scanout_skew_ms = None,
    ];
    for modify in modifications {
        let mut room = TestRoom { has_quad_buffer: true, ..TestRoom::new() };
        modify(&mut room);
        assert_contains_all(&room.run_checks(), &["warning genlock quad-buffer stereo"]);
        room.has_quad_buffer = false;
        assert_contains_all(&room.run_checks(), &["warning genlock genlock is not measured"]);
    }
}

#[test]
fn single_display_needs_no_genlock() {
    let mut room = TestRoom { has_quad_buffer: true, ..TestRoom::new() };
    room.summary.nodes.pop();
    let findings = room.run_checks();
    assert!(!findings.contains("genlock"), "{findings}");
}

#[test]
fn genlock_is_not_measured_while_the_second_display_is_missing() {
    let mut room = TestRoom::new();
    room.summary.nodes[1] = NodeSummary { state: NodeState::Missing, ..NodeSummary::default() };
    assert_contains_all(&room.run_checks(), &["warning genlock genlock is not measured"]);
}

#[test]
fn messages_about_several_displays_are_plural() {
    let cases = [
        (DisplayState::Stalled, "The displays of `front`, `left` have stopped refreshing"),
        (DisplayState::Slow, "`front`, `left` are slow or have no vsync"),
        (DisplayState::NoVsync, "the images of `front`, `left` can tear"),
        (DisplayState::Calibrating, "rates of `front`, `left` are still being measured"),
    ];
    for (state, expected) in cases {
        let mut room = TestRoom::new();
        for node in &mut room.summary.nodes {
            node.displays[0].state = state;
        }
        assert_contains_all(&room.run_checks(), &[expected]);
    }
}

#[test]
fn display_without_vsync_is_a_problem_only_if_genlock_is_needed() {
    let mut room = TestRoom::new();
    room.get_left_display().state = DisplayState::NoVsync;
    let findings = room.run_checks();
    assert_contains_all(&findings, &["warning vsync the image of `left` can tear"]);
    assert_contains_all(&findings, &["warning genlock genlock is not measured"]);
    assert!(!findings.contains("PROBLEM"), "{findings}");
    room.has_quad_buffer = true;
    assert_contains_all(&room.run_checks(), &["PROBLEM genlock"]);
}

#[test]
fn estimated_scanout_times_are_reported() {
    let mut room = TestRoom::new();
    room.get_left_display().has_present_timing = false;
    let expected = ["ok timing scan-out times of `left` are estimated", "by estimated scan-out"];
    assert_contains_all(&room.run_checks(), &expected);
}

#[test]
fn closed_window_is_a_problem() {
    let mut room = TestRoom::new();
    room.get_left_display().state = DisplayState::Closed;
    assert_contains_all(&room.run_checks(), &["PROBLEM displays The window of `left` is closed"]);
}
