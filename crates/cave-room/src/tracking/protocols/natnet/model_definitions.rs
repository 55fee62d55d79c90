//! Extracts the names of the rigid bodies from NatNet's model definitions.

use std::collections::BTreeMap;

use bytes::Buf;

use super::{SectionLayout, Version, skip_list};
use crate::tracking::protocols::byte_reader::{read_bytes, read_c_string};
use crate::tracking::protocols::report::PacketError;

// Definition types.
const MARKER_SET: u32 = 0;
const RIGID_BODY: u32 = 1;
const SKELETON: u32 = 2;

/// The size of a rigid body's parent id and offset.
const PARENT_AND_OFFSET_BYTES: usize = 16;
/// The size of a marker's position and label.
const MARKER_BYTES: usize = 16;

struct NamedId {
    name: String,
    id: u32,
}

/// Returns the names of the rigid bodies by their streaming ids.
pub(super) fn decode_body_names(
    mut bytes: &[u8],
    version: Version,
) -> Result<BTreeMap<u32, String>, PacketError> {
    let mut names = BTreeMap::new();
    let definition_count = bytes.try_get_u32_le()?;
    for _ in 0..definition_count {
        let definition_type = bytes.try_get_u32_le()?;
        if version.section_layout() == SectionLayout::Sized {
            let definition_size = bytes.try_get_u32_le()? as usize;
            let mut definition = read_bytes(&mut bytes, definition_size)?;
            if definition_type == RIGID_BODY {
                let body = read_named_id(&mut definition)?;
                names.insert(body.id, body.name);
            }
            continue;
        }
        match definition_type {
            MARKER_SET => skip_marker_set(&mut bytes)?,
            RIGID_BODY => {
                let body = read_unsized_rigid_body(&mut bytes, version)?;
                names.insert(body.id, body.name);
            }
            SKELETON => skip_skeleton(&mut bytes, version)?,
            // The size of any other definition is unknown, so nothing after it can be read.
            _ => break,
        }
    }
    Ok(names)
}

fn read_named_id(bytes: &mut &[u8]) -> Result<NamedId, PacketError> {
    let name = read_c_string(bytes)?;
    let id = bytes.try_get_u32_le()?;
    Ok(NamedId { name, id })
}

fn read_unsized_rigid_body(bytes: &mut &[u8], version: Version) -> Result<NamedId, PacketError> {
    let body = read_named_id(bytes)?;
    read_bytes(bytes, PARENT_AND_OFFSET_BYTES)?;
    let marker_count = skip_list(bytes, MARKER_BYTES)?;
    // Markers have names since NatNet 4.
    if version.major >= 4 {
        skip_strings(bytes, marker_count)?;
    }
    Ok(body)
}

fn skip_marker_set(bytes: &mut &[u8]) -> Result<(), PacketError> {
    let _name = read_c_string(bytes)?;
    let marker_count = bytes.try_get_u32_le()? as usize;
    skip_strings(bytes, marker_count)
}

fn skip_skeleton(bytes: &mut &[u8], version: Version) -> Result<(), PacketError> {
    read_named_id(bytes)?;
    let bone_count = bytes.try_get_u32_le()?;
    for _ in 0..bone_count {
        read_unsized_rigid_body(bytes, version)?;
    }
    Ok(())
}

fn skip_strings(bytes: &mut &[u8], count: usize) -> Result<(), PacketError> {
    for _ in 0..count {
        read_c_string(bytes)?;
    }
    Ok(())
}
