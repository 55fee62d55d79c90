//! The frame lock protocol, as a state machine without I/O.
//!
//! A [`FrameLock`] receives messages, poses, controls and the time, and produces [`Action`]s and
//! its next deadline. It runs no application or navigation code: it requests each frame with
//! [`Action::Step`], and receives the result through [`FrameLock::submit_frame`].
//!
//! Times are durations on the local node's monotonic clock. The leader measures each node's clock
//! offset, so the clocks need not agree. `docs/frame-lock.md` specifies the protocol.

mod barrier;
mod barrier_client;
mod clock_offset;
mod delta;
mod election;
mod frame_pacer;
mod hardware_barrier;
mod input_replication;
mod leader;
mod lod_controller;
mod membership;
mod message;
mod peers;
mod scanout_plan;
#[cfg(any(test, feature = "simulation"))]
pub mod simulation;
mod snapshot_store;
mod state_machine;
mod straggler;
#[cfg(test)]
mod tests;

use std::time::Duration;

use cave_room::config::PredictionMode;
use serde::{Deserialize, Serialize};

pub use message::{Message, PROTOCOL_VERSION, SceneAvailability, Term};
pub use state_machine::FrameLock;

use crate::frame::{FrameState, Snapshot, StepRequest};
pub use crate::node_set::{NodeId, NodeSet, NodeSetIter};
use crate::presentation::Release;

/// The time between heartbeats. It exceeds the frame period at 60 Hz, so that each heartbeat can
/// share a packet with a frame's messages.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(18);
/// The barrier stops waiting for a follower from which nothing has been received for this long.
const FOLLOWER_TIMEOUT: Duration = Duration::from_millis(75);
/// A leader from which nothing has been received for this long is replaced.
const LEADER_TIMEOUT: Duration = Duration::from_millis(170);
/// A frame loop that spends this long on one step, draw or present is stalled. Its node cannot
/// become the leader, and a leader whose step takes this long resigns.
pub const FRAME_LOOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The fixed parameters of a [`FrameLock`].
#[derive(Clone, Copy, Debug)]
pub struct FrameLockSettings {
    /// The index of this node in the config.
    pub local_node: NodeId,
    /// The number of nodes in the config.
    pub node_count: usize,
    /// The time between frames while this node leads a room without a synchronized display.
    pub frame_period: Duration,
    /// How far ahead the head and wand poses are predicted.
    pub prediction: PredictionMode,
    /// The upper limit of [`FrameState::lod_error_scale`] while this node leads.
    pub max_lod_error_scale: f32,
}

/// Work that a [`FrameLock`] requests from its node.
///
/// `Step`, `Draw`, `Present` and `Discard` go to the frame loop. At most one of them is outstanding.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Send a message. It may be lost, duplicated or reordered.
    Send {
        /// The recipient.
        recipient: NodeId,
        /// The message.
        message: Message,
    },
    /// Send a message in two separate packets, because its loss would delay every wall.
    SendTwice {
        /// The recipient.
        recipient: NodeId,
        /// The message.
        message: Message,
    },
    /// Compute the next frame, then call [`FrameLock::submit_frame`], however long that took.
    Step(Box<StepRequest>),
    /// Draw a frame, then call [`FrameLock::handle_drawn`].
    Draw {
        /// The frame to draw.
        state: Box<FrameState>,
        /// The application's state in that frame.
        snapshot: Snapshot,
        /// The term whose leader computed the frame.
        term: Term,
        /// Whether this node's windows must be in the hardware barrier for the frame.
        uses_hardware_barrier: bool,
    },
    /// Present the frame that was drawn, then call [`FrameLock::handle_idle`].
    Present(Release),
    /// Drop the frame that was drawn, because its term has ended without a release. Then call
    /// [`FrameLock::handle_idle`].
    Discard,
}

/// The leader's view of the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MembershipStatus {
    /// The leader and its followers.
    pub connected: NodeSet,
    /// The nodes that send heartbeats, but whose frame loop has timed out.
    pub hung: NodeSet,
    /// The nodes that dropped out repeatedly, and wait to rejoin the barrier.
    pub in_rejoin_backoff: NodeSet,
    /// The nodes that the pending scene change waits for.
    pub loading: NodeSet,
    /// The node that delays the room most, if the delay is significant.
    pub straggler: Option<NodeId>,
}
