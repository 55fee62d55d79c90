//! Decodes Vicon Tracker's UDP object stream.
//!
//! Its angles compose as `Rx * Ry * Rz`, like those of `MatrixToEulerXYZ` in Vicon's DataStream SDK.

use bytes::Buf;
use cave_geometry::Pose;
use glam::{DQuat, EulerRot, dvec3};

use super::byte_reader::{read_bytes, read_numbers, trim_at_nul};
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};

const NAME_BYTES: usize = 24;
const OBJECT_ITEM_TYPE: u8 = 0;

pub(super) fn decode(mut packet: &[u8]) -> DecodeResult {
    let _frame_number = packet.try_get_u32_le()?;
    let item_count = packet.try_get_u8()?;
    let mut reports = Vec::new();
    for _ in 0..item_count {
        let item_type = packet.try_get_u8()?;
        let item_size = packet.try_get_u16_le()?;
        let item = read_bytes(&mut packet, item_size.into())?;
        if item_type == OBJECT_ITEM_TYPE {
            reports.push(decode_object(item)?);
        }
    }
    let is_empty_frame = item_count == 0 && packet.iter().all(|&byte| byte == 0);
    if reports.is_empty() && !is_empty_frame {
        return Err(PacketError::Malformed("it contains no Vicon object"));
    }
    Ok(reports)
}

fn decode_object(mut item: &[u8]) -> Result<BodyReport, PacketError> {
    let name = String::from_utf8_lossy(trim_at_nul(read_bytes(&mut item, NAME_BYTES)?));
    let update = match read_numbers(&mut item, Buf::try_get_f64_le)? {
        [0.0, 0.0, 0.0, 0.0, 0.0, 0.0] => BodyUpdate::Lost,
        [x, y, z, x_angle, y_angle, z_angle] => BodyUpdate::Pose(Pose {
            position: dvec3(x, y, z),
            rotation: DQuat::from_euler(EulerRot::XYZ, x_angle, y_angle, z_angle),
        }),
    };
    Ok(BodyReport::new(BodyId::Named(name.into()), update))
}
