//! Decodes the rows of a PLY element, from ASCII or binary.
//!
//! `ply-rs-bw` can do this too, but it looks up each value by name, which is many times slower.

use bytemuck::pod_read_unaligned;
use ply_rs_bw::ply::{ElementDef, Encoding, PropertyType, ScalarType};

use crate::formats::text;

/// The number of rows in each of the chunks that threads decode.
pub(super) const CHUNK_ROW_COUNT: usize = 1 << 14;

/// The values of one row, as `f64`, which represents every PLY type exactly.
#[derive(Default)]
pub(super) struct PlyRow {
    values: Vec<f64>,
    /// The index in `values` at which each property starts, followed by the length of `values`.
    property_offsets: Vec<usize>,
}

impl PlyRow {
    pub fn get_list(&self, property: usize) -> &[f64] {
        &self.values[self.property_offsets[property]..self.property_offsets[property + 1]]
    }

    pub fn get_scalar(&self, property: usize) -> f64 {
        self.values.get(self.property_offsets[property]).copied().unwrap_or_default()
    }
}

/// Decodes the rows of one element.
pub(super) struct PlyRowReader {
    property_types: Vec<PropertyType>,
    encoding: Encoding,
}

impl PlyRowReader {
    pub fn new(element: &ElementDef, encoding: Encoding) -> Self {
        let properties = element.properties.values();
        let property_types = properties.map(|property| property.data_type.clone()).collect();
        Self { property_types, encoding }
    }

    /// Consumes `row_count` rows from `bytes`, and returns the length in bytes of each chunk of
    /// [`CHUNK_ROW_COUNT`] rows. Returns `None` if `bytes` ends too early.
    pub fn measure_chunks(&self, bytes: &mut &[u8], row_count: usize) -> Option<Vec<usize>> {
        let mut chunk_lengths = Vec::new();
        if self.property_types.is_empty() {
            return Some(chunk_lengths);
        }
        for first_row in (0..row_count).step_by(CHUNK_ROW_COUNT) {
            let length_before = bytes.len();
            for _ in 0..CHUNK_ROW_COUNT.min(row_count - first_row) {
                self.skip_row(bytes)?;
            }
            chunk_lengths.push(length_before - bytes.len());
        }
        Some(chunk_lengths)
    }

    fn skip_row(&self, bytes: &mut &[u8]) -> Option<()> {
        if self.encoding == Encoding::Ascii {
            let line_start = bytes.trim_ascii_start();
            if line_start.is_empty() {
                return None;
            }
            let line_length = memchr::memchr(b'\n', line_start).unwrap_or(line_start.len());
            *bytes = &line_start[line_length..];
            return Some(());
        }
        for property_type in &self.property_types {
            let byte_count = match property_type {
                PropertyType::Scalar(scalar_type) => get_scalar_size(scalar_type),
                PropertyType::List(length_type, item_type) => {
                    let item_count = self.take_scalar(bytes, length_type)? as usize;
                    item_count.checked_mul(get_scalar_size(item_type))?
                }
            };
            *bytes = bytes.get(byte_count..)?;
        }
        Some(())
    }

    /// Calls `visit_row` with each row of `chunk`. The error is an ASCII line that is not a valid row.
    pub fn read_chunk<'a>(
        &self,
        mut chunk: &'a [u8],
        mut visit_row: impl FnMut(&PlyRow),
    ) -> Result<(), &'a [u8]> {
        let mut row = PlyRow::default();
        if self.encoding == Encoding::Ascii {
            for line in text::split_lines(chunk).filter(|line| !line.trim_ascii().is_empty()) {
                let mut remaining = line;
                self.take_row(&mut remaining, &mut row).ok_or(line)?;
                visit_row(&row);
            }
            return Ok(());
        }
        while !chunk.is_empty() {
            let Some(()) = self.take_row(&mut chunk, &mut row) else { break };
            visit_row(&row);
        }
        Ok(())
    }

    /// Consumes one row from `bytes`, and replaces the content of `row` with it.
    fn take_row(&self, bytes: &mut &[u8], row: &mut PlyRow) -> Option<()> {
        row.values.clear();
        row.property_offsets.clear();
        for property_type in &self.property_types {
            row.property_offsets.push(row.values.len());
            match property_type {
                PropertyType::Scalar(scalar_type) => {
                    row.values.push(self.take_scalar(bytes, scalar_type)?);
                }
                PropertyType::List(length_type, item_type) => {
                    // Some exporters declare a list property for vertices, and omit it in the rows.
                    let is_omitted = self.encoding == Encoding::Ascii
                        && !row.values.is_empty()
                        && bytes.trim_ascii().is_empty();
                    if is_omitted {
                        continue;
                    }
                    let item_count = self.take_scalar(bytes, length_type)? as usize;
                    for _ in 0..item_count {
                        row.values.push(self.take_scalar(bytes, item_type)?);
                    }
                }
            }
        }
        row.property_offsets.push(row.values.len());
        Some(())
    }

    #[inline(always)]
    fn take_scalar(&self, bytes: &mut &[u8], scalar_type: &ScalarType) -> Option<f64> {
        if self.encoding == Encoding::Ascii {
            return text::take_number(bytes);
        }
        match scalar_type {
            ScalarType::Char => take_binary::<i8>(bytes, self.encoding),
            ScalarType::UChar => take_binary::<u8>(bytes, self.encoding),
            ScalarType::Short => take_binary::<i16>(bytes, self.encoding),
            ScalarType::UShort => take_binary::<u16>(bytes, self.encoding),
            ScalarType::Int => take_binary::<i32>(bytes, self.encoding),
            ScalarType::UInt => take_binary::<u32>(bytes, self.encoding),
            ScalarType::Float => take_binary::<f32>(bytes, self.encoding),
            ScalarType::Double => take_binary::<f64>(bytes, self.encoding),
        }
    }
}

fn take_binary<T: bytemuck::Pod + Into<f64>>(bytes: &mut &[u8], encoding: Encoding) -> Option<f64> {
    let mut value: T = pod_read_unaligned(bytes.split_off(..size_of::<T>())?);
    if (encoding == Encoding::BinaryBigEndian) != cfg!(target_endian = "big") {
        bytemuck::bytes_of_mut(&mut value).reverse();
    }
    Some(value.into())
}

fn get_scalar_size(scalar_type: &ScalarType) -> usize {
    match scalar_type {
        ScalarType::Char | ScalarType::UChar => 1,
        ScalarType::Short | ScalarType::UShort => 2,
        ScalarType::Int | ScalarType::UInt | ScalarType::Float => 4,
        ScalarType::Double => 8,
    }
}
