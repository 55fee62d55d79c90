//! Finds the variable length records (VLRs) that describe a LAS file's coordinate system.
//!
//! The `las` crate reads only the first extended VLR, and allocates whatever size that declares.

use std::borrow::Cow;
use std::ops::Range;

use super::header_validation::{VLR_COUNT, is_version_1_4, read_integer};

const HEADER_SIZE: Range<usize> = 94..96;
const EXTENDED_VLR_OFFSET: Range<usize> = 235..243;
const EXTENDED_VLR_COUNT: Range<usize> = 243..247;

// The fields of a record's header. Its description follows the payload length.
const USER_ID: Range<usize> = 2..18;
const RECORD_ID: Range<usize> = 18..20;
const PAYLOAD_LENGTH: Range<usize> = 20..22;
const EXTENDED_PAYLOAD_LENGTH: Range<usize> = 20..28;
const DESCRIPTION_BYTES: usize = 32;

/// libLAS stores WKT under its own user id.
const PROJECTION_USER_IDS: [&[u8]; 2] = [b"lasf_projection", b"liblas"];

/// The ids and payloads of a file's projection records, in file order.
pub(super) struct ProjectionRecords<'a>(Vec<(u16, &'a [u8])>);

impl<'a> ProjectionRecords<'a> {
    /// Reads the records before and after the points. A truncated record ends its list.
    pub fn read(bytes: &'a [u8]) -> Self {
        let mut records = Self(Vec::new());
        records.read_list(bytes, HEADER_SIZE, VLR_COUNT, PAYLOAD_LENGTH);
        if is_version_1_4(bytes).is_ok_and(|is_version_1_4| is_version_1_4) {
            records.read_list(
                bytes,
                EXTENDED_VLR_OFFSET,
                EXTENDED_VLR_COUNT,
                EXTENDED_PAYLOAD_LENGTH,
            );
        }
        records
    }

    /// Returns `None` if the list is truncated.
    fn read_list(
        &mut self,
        bytes: &'a [u8],
        offset_field: Range<usize>,
        count_field: Range<usize>,
        length_field: Range<usize>,
    ) -> Option<()> {
        let mut remaining = bytes.get(read_integer(bytes, offset_field).ok()?..)?;
        for _ in 0..read_integer(bytes, count_field).ok()? {
            let header = remaining.split_off(..length_field.end + DESCRIPTION_BYTES)?;
            let payload =
                remaining.split_off(..read_integer(header, length_field.clone()).ok()?)?;
            let user_id = header[USER_ID].to_ascii_lowercase();
            if PROJECTION_USER_IDS.iter().any(|expected| user_id.starts_with(expected)) {
                self.0.push((read_integer(header, RECORD_ID).ok()? as u16, payload));
            }
        }
        Some(())
    }

    /// Returns whether any record has content.
    pub fn has_content(&self) -> bool {
        self.0.iter().any(|(_, payload)| payload.iter().any(|&byte| byte != 0))
    }

    /// Returns the payload of the last record with `record_id`, since an appended record replaces
    /// an earlier one. It is empty if there is none.
    pub fn get_payload(&self, record_id: u16) -> &'a [u8] {
        self.0.iter().rfind(|(id, _)| *id == record_id).map_or(&[], |(_, payload)| payload)
    }

    /// Returns [`Self::get_payload`] as text, without trailing null characters.
    pub fn get_text(&self, record_id: u16) -> Cow<'a, str> {
        let payload = self.get_payload(record_id);
        let length = payload.iter().rposition(|&byte| byte != 0).map_or(0, |index| index + 1);
        String::from_utf8_lossy(&payload[..length])
    }
}
