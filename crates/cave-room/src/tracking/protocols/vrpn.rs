//! Decodes the TCP stream of a VRPN server, which sends the reports of all of its devices to any
//! client that completes the handshake.

use std::collections::BTreeMap;

use bytes::Buf;
use glam::DVec3;

use super::byte_reader::{pose_from_array, read_bytes, read_c_string, read_numbers};
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};
use crate::tracking::SampleTiming;

/// The handshake that each side sends first.
pub(in crate::tracking) const COOKIE: &[u8; 24] = b"vrpn: ver. 07.38  0\0\0\0\0\0";
/// Only this prefix of the cookie, which ends with the major version, has to match.
const COOKIE_PREFIX_BYTES: usize = 14;
const HEADER_BYTES: usize = 24;
const MAX_MESSAGE_BYTES: usize = 64_000;
/// Messages are padded to a multiple of this many bytes.
const ALIGNMENT: usize = 8;
/// VRPN's own limit on the number of senders, and on that of message types.
const MAX_ID_COUNT: i32 = 2000;
/// VRPN's own limit on the length of a name.
const MAX_NAME_BYTES: usize = 100;
/// The type ids of the system messages that give a name to a sender id or to a type id.
const SENDER_DESCRIPTION: i32 = -1;
const TYPE_DESCRIPTION: i32 = -2;

/// The state of one connection. After an error, the stream cannot be decoded any further.
#[derive(Default)]
pub(super) struct Session {
    /// The start of a message whose end has not arrived yet.
    incomplete_message: Vec<u8>,
    has_received_cookie: bool,
    device_names: BTreeMap<i32, String>,
    type_names: BTreeMap<i32, String>,
}

impl Session {
    pub fn decode(&mut self, new_bytes: &[u8]) -> DecodeResult {
        let mut buffer = std::mem::take(&mut self.incomplete_message);
        buffer.extend(new_bytes);
        let mut bytes = &buffer[..];
        if !self.has_received_cookie {
            let compared_length = bytes.len().min(COOKIE_PREFIX_BYTES);
            if bytes[..compared_length] != COOKIE[..compared_length] {
                return Err(PacketError::Malformed("it is not the handshake of VRPN 7"));
            }
            self.has_received_cookie = read_bytes(&mut bytes, COOKIE.len()).is_ok();
        }
        let mut reports = Vec::new();
        while self.has_received_cookie
            && let Some(&length_field) = bytes.first_chunk()
        {
            let length = u32::from_be_bytes(length_field) as usize;
            if !(HEADER_BYTES..=MAX_MESSAGE_BYTES).contains(&length) {
                return Err(PacketError::Malformed("a message length is out of range"));
            }
            let Ok(padded_message) = read_bytes(&mut bytes, length.next_multiple_of(ALIGNMENT))
            else {
                break;
            };
            reports.extend(self.decode_message(&padded_message[length_field.len()..length])?);
        }
        self.incomplete_message = bytes.into();
        Ok(reports)
    }

    /// Decodes one message, without its length field and padding.
    fn decode_message(&mut self, mut bytes: &[u8]) -> Result<Option<BodyReport>, PacketError> {
        let seconds = f64::from(bytes.try_get_u32()?);
        let micros = f64::from(bytes.try_get_u32()?);
        let sender_id = bytes.try_get_i32()?;
        let type_id = bytes.try_get_i32()?;
        let _sequence_number = bytes.try_get_i32()?;
        let mut report = match type_id {
            SENDER_DESCRIPTION => {
                record_name(&mut self.device_names, sender_id, bytes)?;
                None
            }
            TYPE_DESCRIPTION => {
                record_name(&mut self.type_names, sender_id, bytes)?;
                None
            }
            _ => match (self.device_names.get(&sender_id), self.type_names.get(&type_id)) {
                (Some(device), Some(type_name)) => decode_payload(device, type_name, bytes)?,
                _ => None,
            },
        };
        if let Some(report) = &mut report {
            report.timing = SampleTiming { timestamp: Some(seconds + micros / 1e6), delay: 0.0 };
        }
        Ok(report)
    }
}

fn record_name(
    names: &mut BTreeMap<i32, String>,
    id: i32,
    mut payload: &[u8],
) -> Result<(), PacketError> {
    let _name_length = payload.try_get_u32()?;
    let name = read_c_string(&mut payload)?;
    if (0..MAX_ID_COUNT).contains(&id) && name.len() <= MAX_NAME_BYTES {
        names.insert(id, name);
    }
    Ok(())
}

/// Returns `None` for a message type that is not used.
fn decode_payload(
    device: &str,
    type_name: &str,
    mut payload: &[u8],
) -> Result<Option<BodyReport>, PacketError> {
    let update = match type_name {
        "vrpn_Tracker Pos_Quat" => return decode_sensor_pose(device, payload).map(Some),
        "vrpn_Button Change" => {
            let index = payload.try_get_u32()?;
            let is_pressed = payload.try_get_u32()? != 0;
            BodyUpdate::from_button(index, is_pressed)
        }
        "vrpn_Button States" => {
            let button_count = payload.try_get_u32()?.min(u32::BITS);
            let mut pressed = 0;
            for index in 0..button_count {
                pressed |= u32::from(payload.try_get_u32()? != 0) << index;
            }
            BodyUpdate::from_button_bits(pressed)
        }
        "vrpn_Analog Channel" => {
            let has_two_channels = payload.try_get_f64()? >= 2.0;
            if !has_two_channels {
                return Ok(None);
            }
            BodyUpdate::Stick(read_numbers(&mut payload, Buf::try_get_f64)?)
        }
        _ => return Ok(None),
    };
    Ok(Some(BodyReport::new(BodyId::Named(device.into()), update)))
}

fn decode_sensor_pose(device: &str, mut payload: &[u8]) -> Result<BodyReport, PacketError> {
    let index = payload.try_get_u32()?;
    let _padding = payload.try_get_u32()?;
    let pose = pose_from_array(read_numbers(&mut payload, Buf::try_get_f64)?);
    // Motive sends zeros for an occluded body if its option "Zero When Untracked" is set.
    let is_zero = pose.position == DVec3::ZERO && pose.rotation.xyz() == DVec3::ZERO;
    let update = if is_zero { BodyUpdate::Lost } else { BodyUpdate::Pose(pose) };
    Ok(BodyReport::new(BodyId::Sensor { device: device.into(), index }, update))
}
