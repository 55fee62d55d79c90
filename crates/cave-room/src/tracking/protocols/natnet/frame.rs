//! Parses a NatNet frame: a frame number, a sequence of sections, and a fixed-size trailer.

use bytes::Buf;
use cave_geometry::Pose;

use super::{SectionLayout, skip_list};
use crate::tracking::protocols::byte_reader::{
    TRUNCATED, pose_from_array, read_bytes, read_c_string, read_numbers,
};
use crate::tracking::protocols::report::PacketError;

// Section indices. Force plates, devices and the additions of later versions follow.
const MARKER_SETS: u32 = 0;
const UNLABELED_MARKERS: u32 = 1;
const RIGID_BODIES: u32 = 2;
const SKELETONS: u32 = 3;
const LABELED_MARKERS: u32 = 4;

const MARKER_BYTES: usize = 12;
const LABELED_MARKER_BYTES: usize = 26;
const RIGID_BODY_BYTES: usize = 38;
/// The frame's flags are this far from the end of the trailer.
const FLAGS_OFFSET_FROM_END: usize = 6;
const MODELS_CHANGED_FLAG: u8 = 0x02;
const BODY_TRACKED_FLAG: u16 = 0x01;

/// The parts of a frame that are used.
pub(super) struct Frame<'a> {
    rigid_body_bytes: &'a [u8],
    /// The time of the frame on Motive's clock, in seconds.
    pub timestamp: f64,
    /// The time from the cameras' exposure until Motive sent the frame.
    pub latency_ticks: u64,
    /// Whether the model definitions, which include the bodies' names, have changed.
    pub have_models_changed: bool,
}

pub(super) struct RigidBody {
    pub id: u32,
    /// `None` if the body is not tracked.
    pub pose: Option<Pose>,
}

impl<'a> Frame<'a> {
    /// Parses a frame of a known layout. The sections after the rigid bodies are not read, since
    /// later versions add more of them.
    pub fn parse(mut bytes: &'a [u8], layout: SectionLayout) -> Result<Self, PacketError> {
        let rigid_body_bytes = read_through_rigid_bodies(&mut bytes, layout)?;
        let trailer_offset = bytes.len().checked_sub(get_trailer_size(layout)).ok_or(TRUNCATED)?;
        Self::from_trailer(rigid_body_bytes, &bytes[trailer_offset..])
    }

    /// Parses a frame, and fails unless the sections of `layout` end exactly at the trailer.
    pub fn parse_exact(mut bytes: &'a [u8], layout: SectionLayout) -> Result<Self, PacketError> {
        let rigid_body_bytes = read_through_rigid_bodies(&mut bytes, layout)?;
        let mut section_index = RIGID_BODIES + 1;
        while bytes.len() != get_trailer_size(layout) {
            read_section(&mut bytes, section_index, layout)?;
            section_index += 1;
        }
        Self::from_trailer(rigid_body_bytes, bytes)
    }

    fn from_trailer(rigid_body_bytes: &'a [u8], mut trailer: &[u8]) -> Result<Self, PacketError> {
        let flags = trailer[trailer.len() - FLAGS_OFFSET_FROM_END];
        let _timecode = trailer.try_get_u64()?;
        let timestamp = trailer.try_get_f64_le()?;
        let exposure_ticks = trailer.try_get_u64_le()?;
        let _reception_ticks = trailer.try_get_u64_le()?;
        let transmission_ticks = trailer.try_get_u64_le()?;
        Ok(Self {
            rigid_body_bytes,
            timestamp,
            latency_ticks: transmission_ticks.saturating_sub(exposure_ticks),
            have_models_changed: flags & MODELS_CHANGED_FLAG != 0,
        })
    }

    pub fn rigid_bodies(&self) -> impl Iterator<Item = Result<RigidBody, PacketError>> {
        self.rigid_body_bytes.chunks(RIGID_BODY_BYTES).map(parse_rigid_body)
    }
}

fn get_trailer_size(layout: SectionLayout) -> usize {
    match layout {
        SectionLayout::Unsized => 46,
        SectionLayout::Sized => 54,
    }
}

fn parse_rigid_body(mut bytes: &[u8]) -> Result<RigidBody, PacketError> {
    let id = bytes.try_get_u32_le()?;
    let pose = pose_from_array(read_numbers(&mut bytes, Buf::try_get_f32_le)?);
    let _mean_marker_error = bytes.try_get_f32_le()?;
    let is_tracked = bytes.try_get_u16_le()? & BODY_TRACKED_FLAG != 0;
    Ok(RigidBody { id, pose: is_tracked.then_some(pose) })
}

/// Reads from the start of a frame to the end of the rigid bodies, and returns their bytes.
fn read_through_rigid_bodies<'a>(
    bytes: &mut &'a [u8],
    layout: SectionLayout,
) -> Result<&'a [u8], PacketError> {
    let _frame_number = bytes.try_get_u32_le()?;
    read_section(bytes, MARKER_SETS, layout)?;
    read_section(bytes, UNLABELED_MARKERS, layout)?;
    read_section(bytes, RIGID_BODIES, layout)
}

/// Reads one section, and returns the bytes of its items.
fn read_section<'a>(
    bytes: &mut &'a [u8],
    section_index: u32,
    layout: SectionLayout,
) -> Result<&'a [u8], PacketError> {
    let item_count = bytes.try_get_u32_le()? as usize;
    if layout == SectionLayout::Sized {
        let section_size = bytes.try_get_u32_le()? as usize;
        if section_index == RIGID_BODIES && section_size / RIGID_BODY_BYTES != item_count {
            return Err(TRUNCATED);
        }
        return read_bytes(bytes, section_size);
    }
    let section_start = *bytes;
    for _ in 0..item_count {
        skip_item(bytes, section_index)?;
    }
    Ok(&section_start[..section_start.len() - bytes.len()])
}

fn skip_item(bytes: &mut &[u8], section_index: u32) -> Result<(), PacketError> {
    match section_index {
        MARKER_SETS => {
            let _name = read_c_string(bytes)?;
            skip_list(bytes, MARKER_BYTES)?;
        }
        UNLABELED_MARKERS => _ = read_bytes(bytes, MARKER_BYTES)?,
        RIGID_BODIES => _ = read_bytes(bytes, RIGID_BODY_BYTES)?,
        SKELETONS => {
            let _id = bytes.try_get_u32_le()?;
            skip_list(bytes, RIGID_BODY_BYTES)?;
        }
        LABELED_MARKERS => _ = read_bytes(bytes, LABELED_MARKER_BYTES)?,
        // Force plates and devices have a list of `f32` for each channel.
        _ => {
            let _id = bytes.try_get_u32_le()?;
            let channel_count = bytes.try_get_u32_le()?;
            for _ in 0..channel_count {
                skip_list(bytes, size_of::<f32>())?;
            }
        }
    }
    Ok(())
}
