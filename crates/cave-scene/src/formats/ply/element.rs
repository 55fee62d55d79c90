//! Splits the body of a PLY file into its elements, and decodes their rows in parallel.

use std::ops::Range;

use bytemuck::Zeroable;
use ply_rs_bw::ply::{ElementDef, PropertyType, ScalarType};
use rayon::prelude::*;

use super::error::PlyError;
use super::header::Header;
use super::rows::{CHUNK_ROW_COUNT, PlyRow, PlyRowReader};
use crate::formats::parallel::collect_in_order;
use crate::formats::progress::ProgressReporter;
use crate::formats::text;
use crate::load_guard::reserve_memory;

/// The range of a property is detected from at most this many chunks.
const SAMPLE_CHUNK_COUNT: usize = 3;

/// A PLY element, such as `vertex` or `face`, with its undecoded rows.
pub(super) struct Element<'a> {
    definition: &'a ElementDef,
    reader: PlyRowReader,
    /// Each chunk is freed once it is decoded, so the file and its mesh are never both in memory.
    chunks: Vec<Vec<u8>>,
    progress: &'a ProgressReporter<'a>,
}

/// Moves the body of the file `bytes` into the chunks of its elements, and returns those in file
/// order.
pub(super) fn split_elements<'a>(
    mut bytes: Vec<u8>,
    header: &'a Header,
    progress: &'a ProgressReporter<'a>,
) -> Result<Vec<Element<'a>>, PlyError> {
    let mut body = &bytes[header.byte_count..];
    let mut elements = Vec::new();
    let mut chunk_lengths_by_element = Vec::new();
    for definition in &header.elements {
        let reader = PlyRowReader::new(definition, header.encoding);
        let Some(chunk_lengths) = reader.measure_chunks(&mut body, definition.count) else {
            return Err(PlyError::MissingRows {
                element_name: definition.name.clone(),
                declared_count: definition.count,
            });
        };
        chunk_lengths_by_element.push(chunk_lengths);
        elements.push(Element { definition, reader, chunks: Vec::new(), progress });
    }
    bytes.truncate(bytes.len() - body.len());

    // Chunks are split off from the end, so that `bytes` can shrink as they are copied.
    for (element, chunk_lengths) in elements.iter_mut().zip(chunk_lengths_by_element).rev() {
        for length in chunk_lengths.into_iter().rev() {
            element.chunks.push(bytes.split_off(bytes.len() - length));
            bytes.shrink_to_fit();
        }
        element.chunks.reverse();
    }
    Ok(elements)
}

impl Element<'_> {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// Returns the index of the first property that has one of `names`, in any letter case.
    pub fn find_property(&self, names: &[&str]) -> Option<usize> {
        let mut property_names = self.definition.properties.keys();
        property_names.position(|actual| names.iter().any(|name| actual.eq_ignore_ascii_case(name)))
    }

    /// Applies [`Self::find_property`] to each entry of `names`. Returns `None` if one is missing.
    pub fn find_properties<const N: usize>(&self, names: [&[&str]; N]) -> Option<[usize; N]> {
        let mut indices = [0; N];
        for (index, synonyms) in indices.iter_mut().zip(names) {
            *index = self.find_property(synonyms)?;
        }
        Some(indices)
    }

    pub fn create_missing_properties_error(&self, property_names: &'static str) -> PlyError {
        PlyError::MissingProperties { element_name: self.name().to_owned(), property_names }
    }

    pub fn is_float_property(&self, index: usize) -> bool {
        self.definition.properties.values().nth(index).is_some_and(|property| {
            matches!(
                property.data_type,
                PropertyType::Scalar(ScalarType::Float | ScalarType::Double)
            )
        })
    }

    /// Returns the least and the greatest value of the properties `indices` in a sample of the rows.
    pub fn sample_value_range(&self, indices: &[usize]) -> Range<f64> {
        let mut range = f64::INFINITY..f64::NEG_INFINITY;
        for chunk in self.chunks.iter().step_by(1 + self.chunks.len() / SAMPLE_CHUNK_COUNT) {
            // An invalid row is reported later, when all rows are decoded.
            _ = self.reader.read_chunk(chunk, |row| {
                for value in indices.iter().map(|&index| row.get_scalar(index)) {
                    range = range.start.min(value)..range.end.max(value);
                }
            });
        }
        range
    }

    /// Returns the first result of `convert_row` that is not `None`.
    pub fn find_map_row<T>(&self, convert_row: impl Fn(&PlyRow) -> Option<T>) -> Option<T> {
        self.chunks.iter().find_map(|chunk| {
            let mut result = None;
            // An invalid row is reported later, when all rows are decoded.
            _ = self.reader.read_chunk(chunk, |row| {
                if result.is_none() {
                    result = convert_row(row);
                }
            });
            result
        })
    }

    /// Returns a warning that lists the properties other than `used_indices`, if there are any.
    /// Numbered properties, such as `f_rest_0` to `f_rest_44`, are listed once.
    pub fn describe_unused_properties(
        &self,
        used_indices: impl IntoIterator<Item = usize>,
    ) -> Option<String> {
        let used_indices = Vec::from_iter(used_indices);
        let unused_names: Vec<&str> = (self.definition.properties.keys().enumerate())
            .filter(|(index, _)| !used_indices.contains(index))
            .map(|(_, name)| name.as_str())
            .collect();
        let get_stem = |name: &str| name.trim_end_matches(char::is_numeric).to_owned();
        let groups = unused_names.chunk_by(|first, second| get_stem(first) == get_stem(second));
        let descriptions = Vec::from_iter(groups.map(|group| match group {
            [first, _, .., last] => format!("`{first}` to `{last}`"),
            _ => format!("`{}`", group.join("`, `")),
        }));
        (!descriptions.is_empty()).then(|| {
            format!("these `{}` properties are not shown: {}", self.name(), descriptions.join(", "))
        })
    }

    /// Converts each row to one value.
    pub fn map_rows<T: Zeroable + Send>(
        self,
        convert_row: impl Fn(&PlyRow) -> T + Sync,
    ) -> Result<Vec<T>, PlyError> {
        reserve_memory("the geometry", self.definition.count * size_of::<T>());
        let mut values = bytemuck::zeroed_vec(self.definition.count);
        let slots_by_chunk = values.par_chunks_mut(CHUNK_ROW_COUNT).map(|slots| slots.iter_mut());
        self.decode_chunks(slots_by_chunk, |row, slots| {
            if let Some(slot) = slots.next() {
                *slot = convert_row(row);
            }
        })?;
        Ok(values)
    }

    /// Accumulates the rows of each chunk into one value, and returns these in file order.
    pub fn fold_chunks<T: Default + Send>(
        self,
        add_row: impl Fn(&PlyRow, &mut T) + Sync,
    ) -> Result<Vec<T>, PlyError> {
        let accumulators = (0..self.chunks.len()).into_par_iter().map(|_| T::default());
        self.decode_chunks(accumulators, add_row)
    }

    /// Calls `visit_row` with each row and the state of its chunk, and returns the final states.
    fn decode_chunks<S: Send>(
        self,
        states: impl IndexedParallelIterator<Item = S>,
        visit_row: impl Fn(&PlyRow, &mut S) + Sync,
    ) -> Result<Vec<S>, PlyError> {
        let Self { definition, reader, chunks, progress } = self;
        collect_in_order(chunks.into_par_iter().zip(states).map(|(chunk, mut state)| {
            progress.add_completed(chunk.len() as u64);
            match reader.read_chunk(&chunk, |row| visit_row(row, &mut state)) {
                Ok(()) => Ok(state),
                Err(line) => Err(PlyError::InvalidRow {
                    element_name: definition.name.clone(),
                    excerpt: text::extract_excerpt(line),
                }),
            }
        }))
    }
}
