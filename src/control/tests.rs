//! Tests of the status summary, on synthetic status replies from a room with two nodes.

use std::path::Path;
use std::time::Duration;

use cave_cluster::frame::{SceneState, TestPattern};
use cave_cluster::frame_lock::{MembershipStatus, NodeSet};
use cave_room::config::Config;
use cave_room::tracking::TrackingStatus;
use serde_json::{Value, json};

use super::{NodeState, Percentiles, RoomSummary};
use crate::net::{ConnectError, FrameTiming, LoadStatus, NodeStatus, StatusResult};

const CONFIG: &str = "[room]\nwidth = 3\ndepth = 3\nheight = 3\n[walls.front]\n[walls.left]\n";
const LEADER: usize = 0;
pub(super) const FOLLOWER: usize = 1;

fn parse_config() -> Config {
    Config::parse(CONFIG, Path::new("cave.toml")).unwrap()
}

/// The replies of a leader and a follower, which are initially both in lock.
pub(super) struct Replies {
    pub leader: NodeStatus,
    pub follower: NodeStatus,
}

impl Replies {
    pub fn new() -> Self {
        let scene_state = SceneState::default();
        let node_names = parse_config().cluster.nodes.into_iter().map(|node| node.name).collect();
        let mut follower = NodeStatus { node_names, ..NodeStatus::default() };
        follower.cluster.leader = Some(LEADER);
        follower.cluster.scene_state = Some(scene_state);
        follower.availability.active = Some(scene_state.scene);
        follower.telemetry.frame_timings.push_back(FrameTiming {
            scanout: None,
            frame: 1,
            locked: true,
            isolated: false,
            tracking: TrackingStatus::Live,
            draw_time: Duration::ZERO,
            barrier_wait: Duration::ZERO,
            pose_age: None,
            presented_at: Duration::ZERO,
        });
        let mut leader = follower.clone();
        leader.cluster.membership = Some(MembershipStatus::default());
        Self { leader, follower }
    }

    pub fn membership(&mut self) -> &mut MembershipStatus {
        self.leader.cluster.membership.as_mut().unwrap()
    }

    pub fn summarize(self) -> RoomSummary {
        let results = [self.leader, self.follower]
            .map(|status| StatusResult::Ok { status: Box::new(status), has_room_mismatch: false });
        RoomSummary::new(&parse_config(), &results)
    }
}

#[track_caller]
fn check_follower_state(expected: NodeState, modify: impl FnOnce(&mut Replies)) {
    let mut replies = Replies::new();
    modify(&mut replies);
    assert_eq!(replies.summarize().nodes[FOLLOWER].state, expected);
}

#[test]
fn node_state_is_derived_from_status_replies() {
    check_follower_state(NodeState::Locked, |_| {});
    check_follower_state(NodeState::Loading, |replies| replies.follower.availability.active = None);
    check_follower_state(NodeState::NoScene, |replies| {
        replies.follower.availability.active = None;
        replies.follower.load_status = LoadStatus::Failed { error: "out of memory".into() };
    });
    check_follower_state(NodeState::Joining, |replies| {
        replies.follower.telemetry.frame_timings.clear();
    });
    check_follower_state(NodeState::Waiting, |replies| {
        replies.follower.now = Duration::from_secs(5);
    });
    check_follower_state(NodeState::Hung, |replies| {
        replies.membership().hung = NodeSet::single(FOLLOWER);
    });
    check_follower_state(NodeState::RejoinBackoff, |replies| {
        replies.membership().in_rejoin_backoff = NodeSet::single(FOLLOWER);
    });
    check_follower_state(NodeState::Partitioned, |replies| {
        replies.follower.cluster.leader = Some(FOLLOWER);
    });
    check_follower_state(NodeState::Isolated, |replies| {
        replies.follower.telemetry.frame_timings[0].isolated = true;
    });
}

#[test]
fn node_states_have_the_documented_names() {
    let cases = [
        (NodeState::Locked, "locked"),
        (NodeState::Loading, "loading"),
        (NodeState::Joining, "joining"),
        (NodeState::NoScene, "no scene"),
        (NodeState::Waiting, "waiting"),
        (NodeState::Hung, "hung"),
        (NodeState::RejoinBackoff, "probation"),
        (NodeState::Partitioned, "apart"),
        (NodeState::Isolated, "cut off"),
        (NodeState::Refused, "refused"),
        (NodeState::Missing, "missing"),
    ];
    for (state, expected) in cases {
        assert_eq!(json!(state), expected);
        assert_eq!(state.to_string(), expected);
    }
}

#[test]
fn summary_has_the_documented_json_fields() {
    let join_keys = |value: &Value| {
        Vec::from_iter(value.as_object().unwrap().keys().map(String::as_str)).join(" ")
    };
    let summary = json!(Replies::new().summarize());
    assert_eq!(
        join_keys(&summary),
        "leader frame rate scene scene_name scene_warnings pattern swap_eyes eye_separation_mm \
         configured_eye_separation_mm frozen dark sun tracking head viewpoint viewpoint_name \
         viewpoints commands tool holding_back raised_lod_error scanout_skew_ms nodes notes warnings"
    );
    assert_eq!(
        join_keys(&summary["nodes"][0]),
        "name address state detail leader frame rate draw_ms wait_ms frame_ms pose_age_ms \
         latency_ms missed_refreshes missed_per_100_frames displays scene refresh adapter \
         is_software version application config config_note store_note"
    );
}

#[test]
fn connect_errors_become_the_states_missing_and_refused() {
    let dns_error = ConnectError::Dns { address: "host:1".into(), reason: "not found".into() };
    let results = [
        StatusResult::Unreachable(dns_error.clone()),
        StatusResult::Rejected(ConnectError::KeyMismatch),
    ];
    let nodes = RoomSummary::new(&parse_config(), &results).nodes;
    assert_eq!(nodes[0].state, NodeState::Missing);
    assert_eq!(nodes[0].detail, Some(dns_error.to_string()));
    assert_eq!(nodes[1].state, NodeState::Refused);
}

#[test]
fn room_of_one_node_has_no_straggler() {
    let mut config = parse_config();
    let mut replies = Replies::new();
    replies.membership().straggler = Some(0);
    assert!(RoomSummary::from_leader(&config, &replies.leader).straggler.is_some());
    config.cluster.nodes.truncate(1);
    assert_eq!(RoomSummary::from_leader(&config, &replies.leader).straggler, None);
}

#[test]
fn notes_are_the_warnings_and_the_active_settings() {
    let mut replies = Replies::new();
    replies.membership().straggler = Some(FOLLOWER);
    replies.membership().loading = NodeSet::single(FOLLOWER);
    replies.leader.telemetry.refresh_rate = Some(60.0);
    replies.follower.telemetry.refresh_rate = Some(50.0);
    let settings = &mut replies.leader.cluster.scene_state.as_mut().unwrap().settings;
    settings.pattern = TestPattern::Grid;
    settings.dark = true;
    settings.frozen = true;
    settings.swap_eyes = true;

    let RoomSummary { notes, warnings, .. } = replies.summarize();
    assert_eq!(notes[..3], warnings);
    assert_eq!(notes.len(), 7, "{notes:#?}");
    for (note, setting) in notes[3..].iter().zip(["pattern", "dark", "frozen", "swap-eyes"]) {
        assert!(note.contains(setting), "expected {setting:?} in {note:?}");
    }
}

#[test]
fn percentiles_use_the_nearest_rank() {
    let percentiles = Percentiles::from_samples((0..=100).rev().map(f64::from));
    assert_eq!(percentiles, Some(Percentiles { p50: 50.0, p99: 99.0 }));
}

#[test]
fn percentiles_of_no_samples_are_none() {
    assert_eq!(Percentiles::from_samples([]), None);
}
