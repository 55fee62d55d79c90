//! The tracker protocols, and the one table of how they differ apart from their packet formats.
//!
//! The decoders are in `tracking::protocols`. The table is here because the config's defaults
//! come from it, and `tracking` depends on `config`.

use glam::{DMat3, DVec3};

use super::coordinates::UpAxis;
use super::length::LengthUnit;

/// A tracker's wire protocol.
///
/// Protocol detection tries the variants in order, so those whose packets are hardest to
/// distinguish from random bytes come last.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray, strum::IntoStaticStr, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
pub enum Protocol {
    /// This program's own line-based text protocol.
    Text,
    /// ART DTrack.
    Dtrack,
    /// VRPN, as a client.
    Vrpn,
    /// OptiTrack NatNet 3 and 4.
    Natnet,
    /// Open Sound Control.
    Osc,
    /// FreeD D1.
    Freed,
    /// Vicon's UDP object stream.
    Vicon,
    /// opentrack's "UDP over network".
    Opentrack,
}

/// How a protocol's packets are carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// Datagrams.
    Udp,
    /// A byte stream from `tracker.server`, which is therefore required.
    Tcp,
}

/// How a protocol identifies its bodies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BodyNaming {
    /// The bodies are always called `head` and `wand`, so configured ids are ignored.
    ByRole,
    /// A body has a number, a name, or both.
    NumberOrName,
    /// Bodies and Flysticks are numbered separately.
    BodiesAndFlysticks,
    /// Poses come from a device's numbered sensors, and input from the device itself.
    DeviceSensors,
}

/// The defaults and the behaviour of one protocol.
#[derive(Clone, Copy, Debug)]
pub struct ProtocolTraits {
    /// The UDP port that the tracker usually sends to.
    pub default_listen_port: u16,
    /// The usual port of `tracker.server`, or `None` if the protocol has no server.
    pub default_server_port: Option<u16>,
    /// The length unit, if the protocol defines one.
    pub default_unit: Option<LengthUnit>,
    /// The axes, if the protocol defines them.
    pub default_room_from_axes: Option<DMat3>,
    /// How the packets are carried.
    pub transport: Transport,
    /// Whether the server tells its client which multicast group to join.
    pub server_announces_multicast_group: bool,
    pub(crate) body_naming: BodyNaming,
    /// Whether packets list occluded bodies too, or can carry only one. A body that is alone in
    /// them is then the only one that exists, and is used as the head.
    pub(crate) lists_all_bodies: bool,
    /// Whether the tracker may stop reporting an occluded body instead of marking it as lost.
    pub(crate) signals_loss_by_silence: bool,
    /// Whether buttons and sticks are reported only when they change.
    pub(crate) sends_only_input_changes: bool,
}

/// The entry of the text protocol. Every other entry lists its differences from this one.
const TEXT_TRAITS: ProtocolTraits = ProtocolTraits {
    default_listen_port: 5000,
    default_server_port: None,
    default_unit: None,
    default_room_from_axes: None,
    transport: Transport::Udp,
    server_announces_multicast_group: false,
    body_naming: BodyNaming::ByRole,
    lists_all_bodies: false,
    signals_loss_by_silence: false,
    sends_only_input_changes: false,
};

impl Protocol {
    /// Returns the protocol's entry in the table.
    pub fn traits(self) -> ProtocolTraits {
        let z_up_traits = |default_listen_port| ProtocolTraits {
            default_listen_port,
            default_unit: Some(LengthUnit::MILLIMETRE),
            default_room_from_axes: Some(UpAxis::Z.room_from_axes()),
            body_naming: BodyNaming::NumberOrName,
            lists_all_bodies: true,
            signals_loss_by_silence: true,
            ..TEXT_TRAITS
        };
        match self {
            Self::Text => TEXT_TRAITS,
            Self::Dtrack => ProtocolTraits {
                default_unit: Some(LengthUnit::MILLIMETRE),
                body_naming: BodyNaming::BodiesAndFlysticks,
                ..TEXT_TRAITS
            },
            Self::Vrpn => ProtocolTraits {
                default_server_port: Some(3883),
                default_unit: Some(LengthUnit::METRE),
                transport: Transport::Tcp,
                body_naming: BodyNaming::DeviceSensors,
                signals_loss_by_silence: true,
                sends_only_input_changes: true,
                ..TEXT_TRAITS
            },
            Self::Natnet => ProtocolTraits {
                default_listen_port: 1511,
                default_server_port: Some(1510),
                default_unit: Some(LengthUnit::METRE),
                server_announces_multicast_group: true,
                body_naming: BodyNaming::NumberOrName,
                lists_all_bodies: true,
                ..TEXT_TRAITS
            },
            Self::Osc => ProtocolTraits {
                default_listen_port: 9000,
                body_naming: BodyNaming::NumberOrName,
                sends_only_input_changes: true,
                ..TEXT_TRAITS
            },
            Self::Freed => z_up_traits(40000),
            Self::Vicon => z_up_traits(51001),
            Self::Opentrack => ProtocolTraits {
                default_listen_port: 4242,
                default_unit: Some(LengthUnit::CENTIMETRE),
                default_room_from_axes: Some(DMat3::from_diagonal(DVec3::new(-1.0, 1.0, 1.0))),
                ..TEXT_TRAITS
            },
        }
    }
}
