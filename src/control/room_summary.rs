//! The state of a whole room, derived from the status replies of its nodes.

use cave_cluster::frame::TestPattern;
use cave_geometry::{Pose, Similarity};
use cave_room::config::{Config, SunSettings, ViewpointConfig};
use cave_room::tracking::TrackingStatus;
use serde::Serialize;

use super::node_summary::{NodeState, NodeSummary, get_leader_name};
use super::notes::{NoteSources, collect_warnings, describe_active_settings};
use super::percentiles::Percentiles;
use super::scanout::compute_skew_ms;
use super::tracker_warnings::collect_tracker_warnings;
use crate::net::{NodeStatus, StatusResult, TrackerWarning};

/// The output of `cave status --json` and `GET /api/status`. `docs/commands.md` specifies the JSON
/// fields. If the room is partitioned, they describe its largest partition.
#[derive(Default, Serialize)]
pub struct RoomSummary {
    pub leader: Option<String>,
    #[serde(rename = "frame")]
    pub frame_number: Option<u64>,
    #[serde(rename = "rate")]
    pub frame_rate: Option<f64>,
    #[serde(rename = "scene")]
    pub scene_id: Option<String>,
    pub scene_name: Option<String>,
    /// What the loader passed over or changed in the scene.
    pub scene_warnings: Vec<String>,
    pub pattern: Option<TestPattern>,
    pub swap_eyes: bool,
    pub eye_separation_mm: Option<f64>,
    /// The config's value, which `eye_separation_mm` may override.
    pub configured_eye_separation_mm: Option<f64>,
    pub frozen: bool,
    pub dark: bool,
    /// The settings in effect, with the resulting azimuth and elevation.
    pub sun: Option<SunSettings>,
    pub tracking: Option<TrackingStatus>,
    /// These are also among `warnings`.
    #[serde(skip)]
    pub tracker_warnings: Vec<TrackerWarning>,
    pub head: Option<Pose>,
    pub viewpoint: Option<ViewpointConfig>,
    /// Whether `viewpoint` differs from the identity transform.
    #[serde(skip)]
    pub has_moved: bool,
    /// The name of the viewpoint that the room is at, unless it has moved away.
    pub viewpoint_name: Option<String>,
    pub viewpoints: Vec<String>,
    pub commands: Vec<String>,
    /// The command whose tool is selected.
    pub tool: Option<String>,
    /// The name of the node that limits the room's frame rate.
    #[serde(rename = "holding_back")]
    pub straggler: Option<String>,
    pub raised_lod_error: Option<f64>,
    /// The time between the first and the last display's scan-out of a frame.
    pub scanout_skew_ms: Option<Percentiles>,
    pub nodes: Vec<NodeSummary>,
    /// `warnings`, followed by one sentence for each active runtime setting.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl RoomSummary {
    /// `results` must be in the order of `config.cluster.nodes`.
    pub fn new(config: &Config, results: &[StatusResult]) -> Self {
        let leader = find_main_leader(results);
        let mut summary =
            leader.map(|leader| Self::from_leader(config, leader)).unwrap_or_default();
        let mut locked_statuses = Vec::new();
        for (node, result) in config.cluster.nodes.iter().zip(results) {
            let node = NodeSummary::new(node, result, leader);
            if summary.leader.as_ref() == Some(&node.name) {
                summary.frame_number = node.frame_number;
                summary.frame_rate = node.frame_rate;
            }
            if node.state == NodeState::Locked && node.leader == summary.leader {
                locked_statuses.extend(result.as_status());
            }
            summary.nodes.push(node);
        }
        summary.scanout_skew_ms = compute_skew_ms(&locked_statuses);
        summary.warnings = collect_warnings(&NoteSources {
            results,
            leader,
            nodes: &summary.nodes,
            straggler: summary.straggler.as_deref(),
            raised_lod_error: summary.raised_lod_error,
            scanout_skew_ms: summary.scanout_skew_ms,
        });
        let node_names = Vec::from_iter(config.cluster.nodes.iter().map(|node| node.name.as_str()));
        summary.tracker_warnings = collect_tracker_warnings(&node_names, results);
        for TrackerWarning { message, fix, .. } in &summary.tracker_warnings {
            summary.warnings.push(format!("{message}; {fix}."));
        }
        summary.notes = summary.warnings.clone();
        if let Some(scene_state) = leader.and_then(|leader| leader.cluster.scene_state) {
            summary.notes.extend(describe_active_settings(scene_state.settings));
        }
        summary
    }

    pub(super) fn from_leader(config: &Config, leader: &NodeStatus) -> Self {
        let telemetry = &leader.telemetry;
        let scene_state = leader.cluster.scene_state;
        let settings = scene_state.unwrap_or_default().settings;
        let eye_separation_mm =
            settings.eye_separation_mm.map_or(telemetry.eye_separation * 1e3, f64::from);
        // A straggler delays other nodes, so a room of one node has none.
        let straggler = leader
            .cluster
            .membership
            .and_then(|membership| membership.straggler)
            .filter(|_| config.cluster.nodes.len() > 1);
        let world_from_room = telemetry.world_from_room;
        Self {
            leader: get_leader_name(leader).map(String::from),
            scene_id: scene_state.map(|state| state.scene.to_string()),
            scene_name: leader.scene_label.clone(),
            scene_warnings: leader.scene_warnings.clone(),
            pattern: scene_state.map(|state| state.settings.pattern),
            swap_eyes: settings.swap_eyes,
            eye_separation_mm: Some(round_to_hundredths(eye_separation_mm)),
            configured_eye_separation_mm: Some(round_to_hundredths(telemetry.eye_separation * 1e3)),
            frozen: settings.frozen,
            dark: settings.dark,
            sun: leader.sun.map(|sun| sun.resolve_settings(&settings.sun)),
            tracking: telemetry.frame_timings.back().map(|timing| timing.tracking),
            head: Some(telemetry.head),
            viewpoint: Some(ViewpointConfig::from_transform(world_from_room, config.coordinates)),
            has_moved: world_from_room != Similarity::default(),
            viewpoint_name: leader
                .current_viewpoint
                .and_then(|index| leader.viewpoint_names.get(index).cloned()),
            viewpoints: leader.viewpoint_names.clone(),
            commands: leader.commands.clone(),
            tool: telemetry.tool_index.and_then(|index| leader.commands.get(index).cloned()),
            straggler: straggler.map(|node| leader.get_node_name(node).to_owned()),
            raised_lod_error: telemetry.raised_lod_error.map(round_to_hundredths),
            ..Self::default()
        }
    }
}

/// Returns the status of the leader that the most responding nodes follow.
fn find_main_leader(results: &[StatusResult]) -> Option<&NodeStatus> {
    let statuses = Vec::from_iter(results.iter().filter_map(StatusResult::as_status));
    let count_followers = |leader: &NodeStatus| {
        let leader_name = get_leader_name(leader);
        statuses.iter().filter(|status| get_leader_name(status) == leader_name).count()
    };
    let leaders = statuses.iter().copied().filter(|status| status.cluster.membership.is_some());
    leaders.max_by_key(|leader| count_followers(leader))
}

fn round_to_hundredths(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
