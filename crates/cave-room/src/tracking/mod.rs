//! Converts tracker packets to the head and wand poses that a frame is drawn for.
//!
//! This module opens no socket and reads no clock: the current time is an argument.
//! [`TrackerPipeline`] connects the stages:
//!
//! 1. If the sender is the active one, a [`protocols::Decoder`] parses its packet into reports in the
//!    tracker's coordinates.
//! 2. The [`BodyTable`] records every body and selects the head and the wand.
//! 3. The [`TrackerReceiver`] validates their poses and converts them to room space.
//! 4. A [`Predictor`] filters each of them into a [`MotionEstimate`], unless the head's position
//!    shows that the unit or the axes are wrong.
//!
//! On the leader, [`HeadState`] then handles interruptions of the tracker's stream.

mod body_table;
pub mod calibrate;
mod coordinate_check;
mod diagnostics;
mod head;
mod natnet_client;
mod pipeline;
mod predict;
pub mod protocols;
mod receiver;
mod sender_filter;
mod simulated_head;
#[cfg(test)]
mod tests;
pub mod trace;

use serde::Serialize;

pub use body_table::{BodyState, BodyTable};
pub use coordinate_check::is_in_room;
pub use diagnostics::{DiagnosticKind, TrackerDiagnostic, format_body_label};
pub use head::{HOLD_TIMEOUT, HeadState, LIVE_TIMEOUT, PoseSample, TrackingStatus};
pub use natnet_client::NatNetClientEvent;
pub use pipeline::{BodyMotions, Packet, ReceivedMotion, TrackerPipeline};
pub use predict::{MotionEstimate, Predictor};
pub use receiver::{TrackerEvent, TrackerReceiver, compute_room_pose};
pub use simulated_head::simulate_head_pose;

use crate::config::{BodySettings, TrackerSettings};

/// What a tracked body is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, enum_map::Enum)]
pub enum BodyRole {
    /// The viewer's head.
    Head,
    /// The device that the viewer points with.
    Wand,
}

impl BodyRole {
    /// All roles, in the order of their discriminants.
    pub const ALL: [Self; 2] = [Self::Head, Self::Wand];

    /// Returns the role's table of `[tracker]`.
    pub fn settings(self, tracker: &TrackerSettings) -> &BodySettings {
        match self {
            Self::Head => &tracker.head,
            Self::Wand => &tracker.wand,
        }
    }

    /// Returns the role's name in the config, in traces and in the text protocol.
    pub fn name(self) -> &'static str {
        match self {
            Self::Head => "head",
            Self::Wand => "wand",
        }
    }
}

/// The state of the wand's buttons and stick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct WandInput {
    /// A bit mask of the pressed buttons.
    pub buttons: u32,
    /// The stick's deflection to the right and forward, each from -1 to 1.
    pub stick: [f64; 2],
}

/// The timing that a tracker reports for a sample, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SampleTiming {
    /// The time of the measurement on the tracker's clock.
    pub timestamp: Option<f64>,
    /// The time from the measurement until the tracker sent it.
    pub delay: f64,
}
