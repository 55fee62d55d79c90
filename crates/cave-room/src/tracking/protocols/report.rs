//! The protocol-independent output of every decoder.

use std::fmt;
use std::net::IpAddr;

use cave_geometry::Pose;
use glam::{DQuat, DVec3};

use crate::config::{CoordinateSystem, Protocol};
use crate::tracking::SampleTiming;

/// A tracker's identifier of a body.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BodyId {
    /// A number, as it is in the packet.
    Numbered(u32),
    /// The number of a DTrack Flystick, which is independent of the bodies' numbers.
    Flystick(u32),
    /// A name, or an OSC address.
    Named(String),
    /// A sensor of a VRPN device.
    Sensor {
        /// The device's name.
        device: String,
        /// The sensor's index in the device.
        index: u32,
    },
}

/// Formats the id as the config's `id` accepts it.
impl fmt::Display for BodyId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered(number) => number.fmt(formatter),
            Self::Flystick(number) => write!(formatter, "flystick {number}"),
            Self::Named(name) => name.fmt(formatter),
            Self::Sensor { device, index } => write!(formatter, "{device}/{index}"),
        }
    }
}

/// New data for one body. Its numbers have not been validated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BodyUpdate {
    /// A position and a rotation.
    Pose(Pose),
    /// A position without a rotation.
    Position(DVec3),
    /// A rotation without a position.
    Rotation(DQuat),
    /// The tracker cannot see the body.
    Lost,
    /// The state of some buttons, with one bit for each.
    Buttons {
        /// The buttons that this update covers.
        mask: u32,
        /// The pressed buttons among those in `mask`.
        pressed: u32,
    },
    /// The stick's deflection to the right and forward.
    Stick([f64; 2]),
    /// A valid message whose content is not used.
    Other,
}

impl BodyUpdate {
    /// Returns the update of one button. An `index` of 32 or more yields an empty mask.
    pub(super) fn from_button(index: u32, is_pressed: bool) -> Self {
        let mask = 1_u32.checked_shl(index).unwrap_or(0);
        Self::Buttons { mask, pressed: if is_pressed { mask } else { 0 } }
    }

    /// Returns the update of all buttons.
    pub(super) fn from_button_bits(pressed: u32) -> Self {
        Self::Buttons { mask: u32::MAX, pressed }
    }
}

/// One item of a packet.
#[derive(Clone, Debug, PartialEq)]
pub struct BodyReport {
    /// The body that the report is about.
    pub body: BodyId,
    /// A second name of the body.
    pub alias: Option<String>,
    /// The new data.
    pub update: BodyUpdate,
    /// The time of the measurement.
    pub timing: SampleTiming,
    /// The unit and axes that the message's convention defines.
    pub implied_coordinates: Option<CoordinateSystem>,
}

impl BodyReport {
    pub(super) fn new(body: BodyId, update: BodyUpdate) -> Self {
        Self {
            body,
            alias: None,
            update,
            timing: SampleTiming::default(),
            implied_coordinates: None,
        }
    }
}

/// The reason why a packet, or a pose in it, is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PacketError {
    /// The packet violates the configured protocol in the way that the text describes.
    #[error("{0}")]
    Malformed(&'static str),
    /// The packet is valid in another protocol.
    #[error("its protocol is {0}; set `protocol = \"{0}\"` under [tracker]")]
    WrongProtocol(Protocol),
    /// A number is NaN or infinite.
    #[error("a number is not finite")]
    NotFinite,
    /// The position is too far from the origin to be in a room.
    #[error("the position is over 100 m from the origin; check `tracker.units`")]
    PositionOutOfRange,
    /// The quaternion is far from unit length.
    #[error("the rotation is not a unit quaternion")]
    InvalidRotation,
    /// `tracker.from` excludes the sender.
    #[error("its sender is not in `tracker.from`")]
    SenderNotAllowed,
    /// The sender with this address is sending already.
    #[error("{0} is sending already, and only one sender is used at a time")]
    OtherSenderActive(IpAddr),
}

/// A packet's reports, oldest first.
pub type DecodeResult = Result<Vec<BodyReport>, PacketError>;
