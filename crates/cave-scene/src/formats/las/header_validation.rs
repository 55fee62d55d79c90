//! Checks the sizes that a LAS or LAZ file declares against its actual length.
//!
//! The `las` and `laz` crates allocate memory for whatever a header declares, so this runs first.
//! Offsets are those of the public header block in the ASPRS LAS 1.4 specification.

use std::io::Cursor;
use std::ops::Range;

use laz::laszip::ChunkTable;
use laz::{LazItem, LazItemType, LazVlr};

const SIGNATURE: &[u8] = b"LASF";
const GLOBAL_ENCODING: Range<usize> = 6..8;
/// The bit of the global encoding that selects WKT instead of GeoTIFF keys.
const WKT_BIT: usize = 1 << 4;
const MINOR_VERSION: Range<usize> = 25..26;
const POINT_DATA_OFFSET: Range<usize> = 96..100;
/// The number of variable length records (VLRs), which lie between the header and the points.
pub(super) const VLR_COUNT: Range<usize> = 100..104;
const POINT_FORMAT: Range<usize> = 104..105;
const POINT_RECORD_LENGTH: Range<usize> = 105..107;
const LEGACY_POINT_COUNT: Range<usize> = 107..111;
/// The offset and number of the extended VLRs, which follow the points. Since LAS 1.4.
const EXTENDED_VLR_FIELDS: Range<usize> = 235..247;
/// Since LAS 1.4.
const POINT_COUNT: Range<usize> = 247..255;

/// One of these bits of the point format is set if the points are compressed.
const COMPRESSION_BITS: usize = 0xc0;
const VLR_HEADER_BYTES: usize = 54;
/// The user id of the VLR that describes the compression, and its offset in that VLR's header.
const LASZIP_USER_ID: &[u8] = b"laszip encoded";
const VLR_USER_ID_OFFSET: usize = 2;
const MAX_POINT_RECORD_BYTES: usize = 1024;
/// The limit on the points in one compressed chunk. 50,000 is typical.
const MAX_CHUNK_POINT_COUNT: u64 = 1 << 23;
const MIN_CHUNK_BYTES: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error(
    "the file is truncated or is not a LAS file: its header declares more data than it contains"
)]
pub(in crate::formats) struct InvalidHeader;

/// Clears the header's reference to the extended VLRs, so that the `las` crate does not copy
/// waveforms and spatial indexes that are not needed.
pub(super) fn remove_extended_records(bytes: &mut [u8]) -> Result<(), InvalidHeader> {
    if is_version_1_4(bytes)? {
        bytes.get_mut(EXTENDED_VLR_FIELDS).ok_or(InvalidHeader)?.fill(0);
    }
    Ok(())
}

pub(super) fn validate_sizes(bytes: &[u8]) -> Result<(), InvalidHeader> {
    let point_data_offset = read_integer(bytes, POINT_DATA_OFFSET)?;
    let point_record_length = read_integer(bytes, POINT_RECORD_LENGTH)?;
    require(bytes.starts_with(SIGNATURE))?;
    require(point_data_offset <= bytes.len())?;
    require(read_integer(bytes, VLR_COUNT)? <= point_data_offset / VLR_HEADER_BYTES)?;
    require(point_record_length <= MAX_POINT_RECORD_BYTES)?;
    if read_integer(bytes, POINT_FORMAT)? & COMPRESSION_BITS == 0 {
        return Ok(());
    }

    let laszip_record = read_laszip_record(&bytes[..point_data_offset])?;
    require(laszip_record.items().iter().all(has_standard_size))?;
    require(laszip_record.items_size() == point_record_length as u64)?;
    let point_capacity = count_chunk_points(bytes, point_data_offset, &laszip_record)?;
    require(read_integer(bytes, LEGACY_POINT_COUNT)? as u64 <= point_capacity)?;
    if is_version_1_4(bytes)? {
        require(read_integer(bytes, POINT_COUNT)? as u64 <= point_capacity)?;
    }
    Ok(())
}

/// `header_bytes` is the part of the file before the points.
fn read_laszip_record(header_bytes: &[u8]) -> Result<LazVlr, InvalidHeader> {
    let user_id_offset = memchr::memmem::find(header_bytes, LASZIP_USER_ID).ok_or(InvalidHeader)?;
    let payload_offset = user_id_offset + VLR_HEADER_BYTES - VLR_USER_ID_OFFSET;
    let payload = header_bytes.get(payload_offset..).ok_or(InvalidHeader)?;
    LazVlr::from_buffer(payload).map_err(|_| InvalidHeader)
}

fn has_standard_size(item: &LazItem) -> bool {
    match item.item_type() {
        LazItemType::Byte(_) | LazItemType::Byte14(_) => item.size() > 0,
        LazItemType::RGB12 | LazItemType::RGB14 => item.size() == 6,
        LazItemType::GpsTime | LazItemType::RGBNIR14 => item.size() == 8,
        LazItemType::Point10 => item.size() == 20,
        LazItemType::WavePacket13 | LazItemType::WavePacket14 => item.size() == 29,
        LazItemType::Point14 => item.size() == 30,
    }
}

/// Validates the chunk table of a LAZ file, and returns the total number of points in its chunks.
fn count_chunk_points(
    bytes: &[u8],
    point_data_offset: usize,
    laszip_record: &LazVlr,
) -> Result<u64, InvalidHeader> {
    // The points start with the table's offset. A writer that cannot seek stores -1 there, and
    // appends the offset to the file.
    let table_offset = match read_integer(bytes, point_data_offset..point_data_offset + 8) {
        Ok(offset) if offset != usize::MAX => offset,
        _ => read_integer(bytes, bytes.len() - 8..bytes.len())?,
    };
    // The table starts with a 32-bit version and a 32-bit chunk count.
    let table = bytes.get(table_offset..).ok_or(InvalidHeader)?;
    require(read_integer(table, 4..8)? <= bytes.len() / MIN_CHUNK_BYTES)?;

    let mut reader = Cursor::new(bytes);
    reader.set_position(point_data_offset as u64);
    let chunks = ChunkTable::read_from(reader, laszip_record).map_err(|_| InvalidHeader)?;
    let mut point_count = 0;
    let mut remaining_bytes = bytes.len() as u64;
    for chunk in chunks.as_ref() {
        require(chunk.point_count <= MAX_CHUNK_POINT_COUNT)?;
        point_count += chunk.point_count;
        remaining_bytes = remaining_bytes.checked_sub(chunk.byte_count).ok_or(InvalidHeader)?;
    }
    Ok(point_count)
}

pub(super) fn is_version_1_4(bytes: &[u8]) -> Result<bool, InvalidHeader> {
    Ok(read_integer(bytes, MINOR_VERSION)? >= 4)
}

/// Reads the unsigned little-endian integer at `range`.
pub(super) fn read_integer(bytes: &[u8], range: Range<usize>) -> Result<usize, InvalidHeader> {
    let field = bytes.get(range).ok_or(InvalidHeader)?;
    Ok(field.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

pub(super) fn prefers_wkt(bytes: &[u8]) -> Result<bool, InvalidHeader> {
    Ok(read_integer(bytes, GLOBAL_ENCODING)? & WKT_BIT != 0)
}

fn require(condition: bool) -> Result<(), InvalidHeader> {
    if condition { Ok(()) } else { Err(InvalidHeader) }
}
