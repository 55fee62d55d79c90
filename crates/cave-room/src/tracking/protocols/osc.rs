//! Decodes OSC 1.0, and the common conventions for sending a pose in it.
//!
//! The `rosc` crate is not used, since it does not limit nesting and accepts truncated bundles.

use bytes::Buf;
use glam::{DMat3, DQuat, DVec3, EulerRot};

use super::byte_reader::{pose_from_array, read_bytes, read_c_string, to_exact_u32};
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};
use super::vmc;
use crate::config::{CoordinateSystem, LengthUnit};

const MAX_BUNDLE_DEPTH: u32 = 8;
/// Strings and blobs are padded to a multiple of this many bytes.
const ALIGNMENT: usize = 4;
const MALFORMED: PacketError = PacketError::Malformed("it is not an OSC message or bundle");
/// The address prefixes of VMC and VRChat, which both use Unity's coordinates.
const UNITY_ADDRESS_PREFIXES: [&str; 2] = [vmc::ADDRESS_PREFIX, "/tracking/trackers/"];
/// Metres, and left-handed axes with X right, Y up and Z forward.
const UNITY_COORDINATES: CoordinateSystem = CoordinateSystem {
    unit: LengthUnit::METRE,
    room_from_axes: DMat3::from_diagonal(DVec3::new(1.0, 1.0, -1.0)),
};

/// The arguments of a message that are used.
#[derive(Default)]
struct Arguments {
    numbers: Vec<f64>,
    first_string: Option<String>,
}

pub(super) fn decode(packet: &[u8]) -> DecodeResult {
    let mut reports = Vec::new();
    decode_element(packet, MAX_BUNDLE_DEPTH, &mut reports)?;
    Ok(reports)
}

/// Decodes a message, or recursively the elements of a bundle.
fn decode_element(
    mut bytes: &[u8],
    remaining_depth: u32,
    reports: &mut Vec<BodyReport>,
) -> Result<(), PacketError> {
    let address = read_padded_string(&mut bytes)?;
    if address.starts_with('/') {
        let is_unity = UNITY_ADDRESS_PREFIXES.iter().any(|prefix| address.starts_with(prefix));
        reports.push(BodyReport {
            implied_coordinates: is_unity.then_some(UNITY_COORDINATES),
            ..interpret_message(&address, decode_arguments(bytes)?)
        });
        return Ok(());
    }
    if address != "#bundle" || remaining_depth == 0 {
        return Err(MALFORMED);
    }
    let _time_tag = bytes.try_get_u64()?;
    while bytes.has_remaining() {
        let element_size = bytes.try_get_u32()? as usize;
        decode_element(read_bytes(&mut bytes, element_size)?, remaining_depth - 1, reports)?;
    }
    Ok(())
}

fn read_padded_string(bytes: &mut &[u8]) -> Result<String, PacketError> {
    let initial_length = bytes.len();
    let text = read_c_string(bytes)?;
    let consumed_length = initial_length - bytes.len();
    read_bytes(bytes, consumed_length.next_multiple_of(ALIGNMENT) - consumed_length)?;
    Ok(text)
}

fn decode_arguments(mut bytes: &[u8]) -> Result<Arguments, PacketError> {
    let type_tags = read_padded_string(&mut bytes)?;
    let mut arguments = Arguments::default();
    for type_tag in type_tags.strip_prefix(',').ok_or(MALFORMED)?.chars() {
        match type_tag {
            'i' => arguments.numbers.push(bytes.try_get_i32()?.into()),
            'h' => arguments.numbers.push(bytes.try_get_i64()? as f64),
            'f' => arguments.numbers.push(bytes.try_get_f32()?.into()),
            'd' => arguments.numbers.push(bytes.try_get_f64()?),
            'T' => arguments.numbers.push(1.0),
            'F' => arguments.numbers.push(0.0),
            's' | 'S' => {
                arguments.first_string.get_or_insert(read_padded_string(&mut bytes)?);
            }
            // Time tags, characters, colours, MIDI messages and blobs are skipped.
            't' => _ = bytes.try_get_u64()?,
            'c' | 'r' | 'm' => _ = bytes.try_get_u32()?,
            'b' => {
                let blob_size = bytes.try_get_u32()? as usize;
                read_bytes(&mut bytes, blob_size.next_multiple_of(ALIGNMENT))?;
            }
            // Nil, infinitum and array delimiters have no data.
            'N' | 'I' | '[' | ']' => {}
            _ => return Err(PacketError::Malformed("it has an unknown OSC type tag")),
        }
    }
    Ok(arguments)
}

/// Interprets a message as `BODY/PROPERTY values`, or else as `BODY position [rotation]`.
fn interpret_message(address: &str, arguments: Arguments) -> BodyReport {
    if address.starts_with(vmc::ADDRESS_PREFIX) && !vmc::is_device_address(address) {
        return BodyReport::new(BodyId::Named(address.into()), BodyUpdate::Other);
    }
    let (parent_address, property) = address.rsplit_once('/').unwrap_or_default();
    if let Some(update) = interpret_property(property, &arguments.numbers) {
        let body_address = if parent_address.is_empty() { address } else { parent_address };
        return BodyReport::new(BodyId::Named(body_address.into()), update);
    }
    let update = if let [x, y, z] = arguments.numbers[..] {
        BodyUpdate::Position(DVec3::new(x, y, z))
    } else if let Ok(numbers) = arguments.numbers[..].try_into() {
        BodyUpdate::Pose(pose_from_array(numbers))
    } else {
        BodyUpdate::Other
    };
    match (update, arguments.first_string) {
        // The VMC protocol sends all trackers to one address, each with its serial number.
        (BodyUpdate::Pose(_), Some(serial_number)) => BodyReport {
            alias: Some(address.into()),
            ..BodyReport::new(BodyId::Named(serial_number), update)
        },
        _ => BodyReport::new(BodyId::Named(address.into()), update),
    }
}

/// Returns `None` unless `property` is a known name with a matching count of `numbers`.
fn interpret_property(property: &str, numbers: &[f64]) -> Option<BodyUpdate> {
    Some(match (property, numbers) {
        ("position", &[x, y, z]) => BodyUpdate::Position(DVec3::new(x, y, z)),
        ("rotation", &[x, y, z, w]) | ("quat", &[w, x, y, z]) => {
            BodyUpdate::Rotation(DQuat::from_xyzw(x, y, z, w))
        }
        // Euler angles in degrees, in Unity's order.
        ("rotation", &[x, y, z]) => BodyUpdate::Rotation(DQuat::from_euler(
            EulerRot::YXZ,
            y.to_radians(),
            x.to_radians(),
            z.to_radians(),
        )),
        ("axes" | "stick", &[x, y, ..]) => BodyUpdate::Stick([x, y]),
        ("buttons", &[bits]) => {
            to_exact_u32(bits).map_or(BodyUpdate::Other, BodyUpdate::from_button_bits)
        }
        ("button", &[index, state]) => match to_exact_u32(index) {
            Some(index) => BodyUpdate::from_button(index, state != 0.0),
            None => BodyUpdate::Other,
        },
        // A numbered button, such as `b0`.
        (_, &[state]) => {
            let index = property.strip_prefix('b')?.parse().ok()?;
            BodyUpdate::from_button(index, state != 0.0)
        }
        _ => return None,
    })
}
