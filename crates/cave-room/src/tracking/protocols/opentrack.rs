//! Decodes opentrack's "UDP over network": a position, then yaw, pitch and roll in degrees, as six
//! little-endian `f64`. Its X axis points left.
//!
//! As in opentrack's SteamVR input, a positive yaw turns right, a positive pitch looks up, and a
//! positive roll tilts the head to the left.

use bytes::Buf;
use cave_geometry::Pose;
use glam::{DQuat, EulerRot, dvec3};

use super::byte_reader::read_numbers;
use super::osc;
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};

const PACKET_BYTES: usize = 48;

pub(super) fn decode(mut packet: &[u8]) -> DecodeResult {
    // Any 48 bytes decode as six numbers, and a line of text or an OSC pose can have that length.
    let is_text = packet.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    if packet.len() != PACKET_BYTES || is_text || osc::decode(packet).is_ok() {
        return Err(PacketError::Malformed("it is not opentrack's six 8-byte numbers"));
    }
    let numbers: [f64; 6] = read_numbers(&mut packet, Buf::try_get_f64_le)?;
    if !numbers.iter().all(|number| number.is_finite()) {
        return Err(PacketError::NotFinite);
    }
    let [x, y, z, yaw, pitch, roll] = numbers;
    let rotation =
        DQuat::from_euler(EulerRot::YXZ, yaw.to_radians(), pitch.to_radians(), -roll.to_radians());
    let pose = Pose { position: dvec3(x, y, z), rotation };
    Ok(vec![BodyReport::new(BodyId::Named("head".into()), BodyUpdate::Pose(pose))])
}
