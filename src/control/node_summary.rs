//! One node's state and timing statistics, derived from its status reply.

use std::time::Duration;

use cave_room::config::NodeSettings;
use cave_room::tracking::TrackingStatus;
use serde::Serialize;

use super::percentiles::Percentiles;
use super::scanout::compute_missed_per_100_frames;
use crate::net::{
    ConnectError, DisplayState, DisplayStatus, FrameTiming, LoadStatus, NodeStatus, StatusResult,
};

/// A node's last frame is stale when it is older than this plus two frame intervals.
const STALE_FRAME_AGE: Duration = Duration::from_secs(1);

/// A node's state. The serialized names are specified in `docs/commands.md`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(into = "&'static str")]
#[strum(serialize_all = "lowercase")]
pub enum NodeState {
    /// The node presents the room's frames, and the barrier waits for it.
    Locked,
    /// The node draws the room's frames, but all of its displays are slow or stalled.
    #[strum(serialize = "left out")]
    DisplaysExcluded,
    /// The node is fetching or decoding the scene.
    Loading,
    /// The node has the scene, and is about to be admitted to the barrier.
    Joining,
    /// The node cannot fetch or load the scene.
    #[strum(serialize = "no scene")]
    NoScene,
    /// The node has presented no recent frame, because the room is waiting for another node.
    Waiting,
    /// The node sends heartbeats but does not draw, and has been evicted from the barrier.
    Hung,
    /// The node has dropped out repeatedly, and may not rejoin until its backoff expires.
    #[strum(serialize = "probation")]
    RejoinBackoff,
    /// The node follows a different leader than the largest partition does.
    #[strum(serialize = "apart")]
    Partitioned,
    /// The node has neither peers nor tracker poses, and shows an overlay message.
    #[strum(serialize = "cut off")]
    Isolated,
    /// The node responds, but the handshake fails because of its key, version or name.
    Refused,
    /// The node does not respond, or its host name does not resolve.
    #[default]
    Missing,
}

/// An element of `nodes` in `cave status --json`. `docs/commands.md` specifies the JSON fields.
#[derive(Debug, Default, Serialize)]
pub struct NodeSummary {
    pub name: String,
    pub address: String,
    pub state: NodeState,
    /// An explanation of `state`, for display only.
    pub detail: Option<String>,
    /// The cause of the states `Refused` and `Missing`.
    #[serde(skip)]
    pub connect_error: Option<ConnectError>,
    pub leader: Option<String>,
    #[serde(rename = "frame")]
    pub frame_number: Option<u64>,
    #[serde(rename = "rate")]
    pub frame_rate: Option<f64>,
    pub draw_ms: Option<Percentiles>,
    pub wait_ms: Option<Percentiles>,
    pub frame_ms: Option<Percentiles>,
    pub pose_age_ms: Option<Percentiles>,
    /// The time from the sampling of the poses until the node's last display scans the frame out.
    pub latency_ms: Option<Percentiles>,
    /// The count since the node started.
    pub missed_refreshes: Option<u64>,
    /// The missed refreshes per 100 recent frames.
    pub missed_per_100_frames: Option<f64>,
    /// The number of recent frames that followed a missed refresh.
    #[serde(skip)]
    pub late_frame_count: usize,
    pub displays: Vec<DisplayStatus>,
    #[serde(rename = "scene")]
    pub scene_id: Option<String>,
    #[serde(rename = "refresh")]
    pub refresh_rate: Option<f64>,
    pub adapter: Option<String>,
    pub is_software: bool,
    pub version: Option<String>,
    pub application: Option<String>,
    #[serde(rename = "config")]
    pub config_digest: Option<String>,
    /// Why the last save of the node's config file was not fully applied.
    #[serde(rename = "config_note")]
    pub config_warning: Option<String>,
    /// Why the node cannot store edits and viewpoints, or read its viewpoint file.
    #[serde(rename = "store_note")]
    pub store_warning: Option<String>,
}

impl NodeSummary {
    /// `leader` is the status of the leader of the largest partition, if any node leads.
    pub(super) fn new(
        node: &NodeSettings,
        result: &StatusResult,
        leader: Option<&NodeStatus>,
    ) -> Self {
        let summary = match result {
            StatusResult::Ok { status, has_room_mismatch } => {
                let state = classify_node(&node.name, status, leader);
                let detail = format_detail(status, state, *has_room_mismatch);
                Self { state, detail, ..Self::from_status(status) }
            }
            StatusResult::Rejected(error) => Self::from_error(NodeState::Refused, error),
            StatusResult::Unreachable(error) => Self::from_error(NodeState::Missing, error),
        };
        Self { name: node.name.clone(), address: node.address.to_string(), ..summary }
    }

    fn from_error(state: NodeState, error: &ConnectError) -> Self {
        Self {
            state,
            detail: Some(error.to_string()),
            connect_error: Some(error.clone()),
            ..Self::default()
        }
    }

    fn from_status(status: &NodeStatus) -> Self {
        let telemetry = &status.telemetry;
        let timings = &telemetry.frame_timings;
        let tracked_timings =
            timings.iter().filter(|timing| timing.tracking == TrackingStatus::Live);
        let scanouts = timings.iter().filter_map(|timing| timing.scanout);
        Self {
            leader: get_leader_name(status).map(String::from),
            frame_number: timings.back().map(|timing| timing.frame),
            frame_rate: compute_frame_rate(status),
            draw_ms: compute_percentiles_ms(timings.iter().map(|timing| timing.draw_time)),
            wait_ms: compute_percentiles_ms(timings.iter().map(|timing| timing.barrier_wait)),
            frame_ms: compute_percentiles_ms(get_frame_intervals(status)),
            pose_age_ms: compute_percentiles_ms(
                tracked_timings.filter_map(|timing| timing.pose_age),
            ),
            late_frame_count: scanouts
                .clone()
                .filter(|scanout| scanout.missed_refreshes > 0)
                .count(),
            latency_ms: compute_percentiles_ms(scanouts.map(|scanout| scanout.max_latency)),
            missed_refreshes: Some(telemetry.missed_refreshes),
            missed_per_100_frames: compute_missed_per_100_frames(status),
            displays: telemetry.displays.clone(),
            scene_id: status.availability.active.map(|id| id.to_string()),
            refresh_rate: telemetry.refresh_rate,
            adapter: Some(telemetry.adapter.clone()),
            is_software: telemetry.is_software,
            version: Some(status.version.clone()),
            application: Some(status.application.clone()),
            config_digest: Some(status.config.digest.clone()),
            config_warning: status.config.warning.clone(),
            store_warning: status.store.warning.clone(),
            ..Self::default()
        }
    }
}

/// Returns the name of the node that the sender of `status` follows, which may be itself.
pub(super) fn get_leader_name(status: &NodeStatus) -> Option<&str> {
    status.cluster.leader.map(|leader| status.get_node_name(leader))
}

fn classify_node(name: &str, status: &NodeStatus, leader: Option<&NodeStatus>) -> NodeState {
    if let Some(state) = classify_missing_scene(status) {
        return state;
    }
    if let Some(state) = leader.and_then(|leader| classify_eviction(name, leader)) {
        return state;
    }
    let recent_frame = find_recent_frame(status);
    let has_other_leader = status.cluster.leader.is_some()
        && leader.is_some_and(|leader| get_leader_name(leader) != get_leader_name(status));
    if recent_frame.is_some_and(|timing| timing.isolated) {
        NodeState::Isolated
    } else if has_other_leader {
        NodeState::Partitioned
    } else if recent_frame.is_some_and(|timing| timing.locked) {
        NodeState::Locked
    } else if recent_frame.is_some() && has_only_excluded_displays(status) {
        NodeState::DisplaysExcluded
    } else if recent_frame.is_none() && !status.telemetry.frame_timings.is_empty() {
        NodeState::Waiting
    } else {
        NodeState::Joining
    }
}

fn has_only_excluded_displays(status: &NodeStatus) -> bool {
    let states = || status.telemetry.displays.iter().map(|display| display.state);
    states().any(|state| matches!(state, DisplayState::Slow | DisplayState::Stalled))
        && !states().any(DisplayState::is_in_lock)
}

/// Returns `None` if the node has the room's scene, or any scene while the room has none.
fn classify_missing_scene(status: &NodeStatus) -> Option<NodeState> {
    let has_failed = match status.cluster.scene_state {
        Some(state) if status.availability.contains(state.scene) => return None,
        Some(_) => matches!(status.load_status, LoadStatus::Failed { .. }),
        None if status.availability.active.is_some() => return None,
        None => status.availability.load_failed,
    };
    Some(if has_failed { NodeState::NoScene } else { NodeState::Loading })
}

/// Returns `None` unless `leader` excludes the node from the barrier.
fn classify_eviction(name: &str, leader: &NodeStatus) -> Option<NodeState> {
    let membership = leader.cluster.membership?;
    // Node ids index the leader's config, which may differ from the local one.
    let node = leader.node_names.iter().position(|other_name| other_name == name)?;
    if membership.hung.contains(node) {
        Some(NodeState::Hung)
    } else if membership.in_rejoin_backoff.contains(node) {
        Some(NodeState::RejoinBackoff)
    } else {
        None
    }
}

fn format_detail(status: &NodeStatus, state: NodeState, has_room_mismatch: bool) -> Option<String> {
    let mut parts = Vec::from_iter(status.load_status.to_message());
    if state == NodeState::Loading {
        // The node is retrying a load that has failed before.
        parts.extend(status.last_load_error.clone());
    }
    if has_room_mismatch {
        parts.push("its walls, nodes or `view.head` differ from this file's".into());
    }
    (!parts.is_empty()).then(|| parts.join("; ").replace('\n', ": "))
}

/// Returns the intervals between consecutive presents.
fn get_frame_intervals(status: &NodeStatus) -> impl Iterator<Item = Duration> {
    let timings = &status.telemetry.frame_timings;
    let pairs = timings.iter().zip(timings.iter().skip(1));
    pairs.map(|(previous, next)| next.presented_at - previous.presented_at)
}

/// Returns the last frame, unless it is stale.
fn find_recent_frame(status: &NodeStatus) -> Option<&FrameTiming> {
    let last_frame = status.telemetry.frame_timings.back()?;
    let max_interval = get_frame_intervals(status).max().unwrap_or_default();
    let stale_at = last_frame.presented_at + STALE_FRAME_AGE + 2 * max_interval;
    (status.now < stale_at).then_some(last_frame)
}

/// Returns the frames per second, rounded to two decimal places, or `None` without recent frames.
fn compute_frame_rate(status: &NodeStatus) -> Option<f64> {
    let elapsed: Duration = get_frame_intervals(status).sum();
    if elapsed.is_zero() || find_recent_frame(status).is_none() {
        return None;
    }
    let interval_count = get_frame_intervals(status).count();
    Some((100.0 * interval_count as f64 / elapsed.as_secs_f64()).round() / 100.0)
}

fn compute_percentiles_ms(durations: impl Iterator<Item = Duration>) -> Option<Percentiles> {
    Percentiles::from_samples(durations.map(|duration| duration.as_secs_f64() * 1e3))
}
