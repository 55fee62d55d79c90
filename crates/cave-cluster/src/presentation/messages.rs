//! What a node's displays report to the leader, and what the leader tells them. Every time is on
//! the clock of the node that has the displays.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::refresh_grid::RefreshGrid;

/// The number of displays that one report lists, so that it fits in a datagram. Further displays
/// follow the schedule, but do not affect it.
const MAX_REPORTED_DISPLAYS: usize = 32;

/// The state of a node's displays at the time when it has drawn a frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PresentReport {
    /// The synchronized displays. Each `refresh_time` is the first that no earlier frame occupies.
    pub displays: Vec<RefreshGrid>,
    /// How long before a refresh the leader must release the frame.
    pub margin: Duration,
    /// The most significant state among the node's windows.
    pub hardware_barrier: HardwareBarrierReport,
}

impl PresentReport {
    /// Adds the report of another display of the same node.
    pub fn merge(&mut self, other: Self) {
        self.displays.extend(other.displays);
        self.displays.truncate(MAX_REPORTED_DISPLAYS);
        self.margin = self.margin.max(other.margin);
        self.hardware_barrier = self.hardware_barrier.max(other.hardware_barrier);
    }
}

/// A window's relation to the hardware barrier, in order of increasing significance to the leader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HardwareBarrierReport {
    /// The window cannot be a member.
    #[default]
    Unavailable,
    /// The window is a member.
    Joined,
    /// The window will become a member when the leader next activates the barrier.
    Joinable,
    /// The window has left the barrier, because a present timed out or its display stalled.
    Failed,
}

/// Permission to present the frame that was drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Release {
    /// Whether the room's barrier waited for this node.
    pub locked: bool,
    /// Whether the frame is presented through the hardware barrier.
    pub uses_hardware_barrier: bool,
    /// `None` if the room has already released a later frame, or the leader has changed.
    pub times: Option<FrameTimes>,
}

/// The schedule of one frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameTimes {
    /// When the leader sampled the poses.
    pub sampled_at: Duration,
    /// When the leader released the frame.
    pub released_at: Duration,
    /// `None` if the room has no synchronized display.
    pub interval: Option<ScanoutInterval>,
}

/// A time span that contains one refresh of each of the room's slowest displays. Every display
/// shows the frame at its first refresh in the span.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanoutInterval {
    /// The start of the span, which is as far as possible from any refresh.
    pub start: Duration,
    /// The earliest refresh in the span.
    pub first_refresh: Duration,
    /// The refresh period of the slowest display that the room waits for.
    pub period: Duration,
}

/// When one frame reached one or more displays of a node. Latencies start when the leader sampled
/// the poses. That is the same instant for all nodes, so a frame's latencies differ by its skew.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanoutTiming {
    /// The latency of the first display.
    pub min_latency: Duration,
    /// The latency of the last display.
    pub max_latency: Duration,
    /// For how many additional refreshes a display repeated the previous frame.
    pub missed_refreshes: u32,
}

impl ScanoutTiming {
    /// Returns the timing of the displays of both `self` and `other`.
    pub fn merge(self, other: Self) -> Self {
        Self {
            min_latency: self.min_latency.min(other.min_latency),
            max_latency: self.max_latency.max(other.max_latency),
            missed_refreshes: self.missed_refreshes.max(other.missed_refreshes),
        }
    }
}
