//! Decodes FreeD's D1 message: a camera's pan, tilt, roll and position.

use bytes::Buf;
use cave_geometry::Pose;
use glam::{DQuat, DVec3, EulerRot};

use super::byte_reader::read_numbers;
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};

const MESSAGE_TYPE: u8 = 0xd1;
const MESSAGE_BYTES: usize = 29;
/// The sum of all bytes of a valid message, modulo 256.
const CHECKSUM: u8 = 0x40;
const STEPS_PER_DEGREE: f64 = 32768.0;
const STEPS_PER_MILLIMETRE: f64 = 64.0;

pub(super) fn decode(mut packet: &[u8]) -> DecodeResult {
    if packet.len() != MESSAGE_BYTES || packet[0] != MESSAGE_TYPE {
        return Err(PacketError::Malformed("it is not a 29-byte FreeD D1 message"));
    }
    if packet.iter().fold(0_u8, |sum, &byte| sum.wrapping_add(byte)) != CHECKSUM {
        return Err(PacketError::Malformed("its checksum is wrong"));
    }
    let _message_type = packet.try_get_u8()?;
    let camera_id = packet.try_get_u8()?;
    let angles = read_numbers(&mut packet, read_i24)?;
    let position = DVec3::from_array(read_numbers(&mut packet, read_i24)?) / STEPS_PER_MILLIMETRE;
    let [pan, tilt, roll] = angles.map(|steps| (steps / STEPS_PER_DEGREE).to_radians());
    let pose = Pose { position, rotation: DQuat::from_euler(EulerRot::ZXY, -pan, tilt, roll) };
    Ok(vec![BodyReport::new(BodyId::Numbered(camera_id.into()), BodyUpdate::Pose(pose))])
}

/// Reads a big-endian signed 24-bit integer.
fn read_i24(bytes: &mut &[u8]) -> Result<i32, bytes::TryGetError> {
    let mut buffer = [0; 4];
    bytes.try_copy_to_slice(&mut buffer[..3])?;
    Ok(i32::from_be_bytes(buffer) >> 8)
}
