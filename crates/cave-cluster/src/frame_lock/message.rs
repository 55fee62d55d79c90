//! The messages between nodes. Each message is self-contained and idempotent.

use std::time::Duration;

use cave_scene::SceneId;
use serde::{Deserialize, Serialize};

use super::delta::SnapshotDelta;
use super::input_replication::InputState;
use super::snapshot_store::KnownSnapshots;
use crate::frame::{FrameState, SceneChange};
use crate::node_set::{NodeId, NodeSet};
use crate::presentation::{PresentReport, Release};

/// Nodes with different versions reject each other. Increment it when the encoding of a message,
/// of an RPC or of the stock viewer's state changes.
pub const PROTOCOL_VERSION: u32 = 13;

/// One node's period as leader. The nodes that follow one term form one frame lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Term {
    /// Greater than the number of every term that the leader knew of at `start_time`.
    pub number: u64,
    /// The node that leads this term.
    pub leader: NodeId,
    /// The term's start on the leader's clock. It distinguishes the terms of a restarted node,
    /// which can reuse a `number`.
    pub start_time: Duration,
}

/// A node's state in the leader election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ElectionState {
    /// The node listens for a leader and is not a candidate: it has just started, or cannot lead.
    Discovering,
    /// The node knows of no leader, and can lead.
    Candidate,
    /// The node follows this term, which may be its own.
    Following(Term),
}

/// The scenes that a node can draw without loading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SceneAvailability {
    /// The scene that the node draws.
    pub active: Option<SceneId>,
    /// A loaded scene that the node can switch to.
    pub staged: Option<SceneId>,
    /// The last scene change whose scene the node failed to load.
    pub failed_change: Option<SceneChange>,
    /// Whether the node failed to load its configured scene, and has no other.
    pub load_failed: bool,
}

impl SceneAvailability {
    /// Returns whether `scene` is the active or the staged scene.
    pub fn contains(&self, scene: SceneId) -> bool {
        self.active == Some(scene) || self.staged == Some(scene)
    }
}

/// The state of a node's frame loop, as its heartbeats report it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameLoopStatus {
    /// The frame loop is starting, or is working on a frame.
    Busy,
    /// The frame loop waits for a frame.
    Idle,
    /// One step, draw or present has exceeded `FRAME_LOOP_TIMEOUT`.
    Stalled,
}

/// The payload of a heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// The send time on the sender's clock, used only to order the sender's heartbeats.
    pub sent_at: Duration,
    /// The sender's start time on its own clock, which identifies its process.
    pub process_start_time: Duration,
    pub election_state: ElectionState,
    /// The number of nodes in the sender's frame lock.
    pub lock_size: usize,
    /// The nodes that the sender receives from, which reveals links that work in one direction.
    pub reachable_nodes: NodeSet,
    /// Whether the sender exchanges heartbeats with all nodes, rather than with its leader only.
    /// It does so while it leads, has no leader, or suspects that its leader has failed.
    pub broadcasts_heartbeats: bool,
    pub frame_loop: FrameLoopStatus,
    pub scenes: SceneAvailability,
    /// The latest frame whose snapshot the sender has. Any node can resume from that frame.
    pub latest_frame: Option<FrameState>,
}

/// What a node measured while it drew a frame. Times are on that node's clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawReport {
    /// When the frame's `Draw` arrived.
    pub received_at: Duration,
    pub draw_duration: Duration,
    pub presentation: PresentReport,
}

/// A message from one node to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// The sender's periodic status.
    Heartbeat(Box<Heartbeat>),
    /// To the leader: the latest input from the sender's own tracker and devices.
    Input {
        /// The send time on the sender's clock, which is the clock of the times in `input`.
        sent_at: Duration,
        /// The poses, controls and button presses.
        input: Box<InputState>,
    },
    /// From the leader: draw a frame.
    Draw {
        /// The leader's term.
        term: Term,
        /// The frame to draw.
        state: Box<FrameState>,
        /// Whether the recipient's windows must be in the hardware barrier for the frame.
        uses_hardware_barrier: bool,
    },
    /// To the leader: the sender has drawn a frame.
    Ready {
        /// The term of the frame.
        term: Term,
        /// The number of the frame.
        frame_number: u64,
        /// The send time on the sender's clock.
        sent_at: Duration,
        /// The sender's timing and displays.
        report: Box<DrawReport>,
    },
    /// From the leader: present a frame.
    Release {
        /// The term of the frame.
        term: Term,
        /// The number of the frame.
        frame_number: u64,
        /// How and when to present it.
        release: Release,
    },
    /// To the leader: the sender has presented the last released frame.
    Presented {
        /// The term that the sender follows.
        term: Term,
    },
    /// To a node that announced a frame: the sender lacks that frame's snapshot.
    SnapshotRequest {
        /// The snapshots that the sender has, which can be the base of a delta.
        known_snapshots: KnownSnapshots,
    },
    /// A frame, and the delta that produces its snapshot.
    SnapshotDelta {
        /// The sender's latest frame.
        state: Box<FrameState>,
        /// The difference from a snapshot that the recipient has.
        delta: Box<SnapshotDelta>,
    },
}

impl Message {
    /// Returns whether the message is too large for a datagram, and must be sent on a stream.
    pub fn exceeds_datagram(&self) -> bool {
        matches!(self, Self::SnapshotDelta { delta, .. } if delta.exceeds_datagram())
    }

    /// Returns the term of a barrier message. Other messages are valid in any term.
    pub(super) fn term(&self) -> Option<Term> {
        match *self {
            Self::Draw { term, .. }
            | Self::Ready { term, .. }
            | Self::Release { term, .. }
            | Self::Presented { term } => Some(term),
            Self::Heartbeat(_)
            | Self::Input { .. }
            | Self::SnapshotRequest { .. }
            | Self::SnapshotDelta { .. } => None,
        }
    }
}
