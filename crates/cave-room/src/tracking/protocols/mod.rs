//! Decoders for the tracker protocols, one file each. Poses stay in the tracker's units and axes.
//!
//! How the protocols differ apart from their packet formats is tabulated in
//! [`ProtocolTraits`](crate::config::ProtocolTraits).

mod byte_reader;
mod dtrack;
mod freed;
pub mod natnet;
mod opentrack;
mod osc;
mod report;
pub mod text;
mod vicon;
pub(super) mod vmc;
pub(super) mod vrpn;

use strum::VariantArray;

pub use report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};

use crate::config::Protocol;

/// Decodes one protocol, and keeps the state of the session with a server.
pub struct Decoder {
    protocol: Protocol,
    natnet_session: natnet::Session,
    vrpn_session: vrpn::Session,
}

impl Decoder {
    /// Creates the decoder for a new session.
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            natnet_session: natnet::Session::default(),
            vrpn_session: vrpn::Session::default(),
        }
    }

    /// Decodes a datagram, or for VRPN the next bytes of the stream.
    pub fn decode(&mut self, bytes: &[u8]) -> DecodeResult {
        match self.protocol {
            Protocol::Text => text::decode(bytes),
            Protocol::Dtrack => dtrack::decode(bytes),
            Protocol::Vrpn => self.vrpn_session.decode(bytes),
            Protocol::Natnet => self.natnet_session.decode(bytes),
            Protocol::Osc => osc::decode(bytes),
            Protocol::Opentrack => opentrack::decode(bytes),
            Protocol::Freed => freed::decode(bytes),
            Protocol::Vicon => vicon::decode(bytes),
        }
    }

    /// Returns what Motive has reported about itself. It is empty for other protocols.
    pub fn natnet_session(&self) -> &natnet::Session {
        &self.natnet_session
    }
}

/// Returns the first protocol in which `packet` decodes to at least one report.
pub(super) fn detect_protocol(packet: &[u8]) -> Option<Protocol> {
    Protocol::VARIANTS.iter().copied().find(|&protocol| {
        Decoder::new(protocol).decode(packet).is_ok_and(|reports| !reports.is_empty())
    })
}
