//! The frame log format that `docs/commands.md` documents.

use cave_room::config::ViewpointConfig;
use cave_room::tracking::TrackingStatus;
use glam::DVec3;
use serde::Deserialize;

/// One line of a frame log. It is declared apart from the node's type, so that the tests fail if
/// a documented key changes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "every documented key is parsed, even if no test reads it")]
pub struct FrameLogEntry {
    pub frame: u64,
    pub leader: String,
    pub locked: bool,
    pub time: f64,
    pub head: DVec3,
    pub tracking: TrackingStatus,
    pub pose_age_ms: Option<f64>,
    pub ahead_ms: f64,
    pub wand: Option<DVec3>,
    pub viewpoint: ViewpointConfig,
    pub scene: String,
    pub revision: String,
    pub state: String,
    pub state_bytes: usize,
    pub props: usize,
    pub ordered_ns: u64,
    pub presented_ns: u64,
    pub scanout_ns: Option<u64>,
    pub latency_ms: Option<f64>,
    pub skew_ms: Option<f64>,
    pub missed_refreshes: Option<u32>,
}
