//! Decodes buffer views with `EXT_meshopt_compression` or `KHR_meshopt_compression`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytemuck::cast_slice_mut;
use gltf::json::buffer::View;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::error::GltfError;
use super::extensions::{EXT_MESHOPT_COMPRESSION, KHR_MESHOPT_COMPRESSION};
use crate::load_guard::reserve_memory;

/// The codec cannot produce this many bytes from one compressed byte.
const MAX_EXPANSION_RATIO: usize = 1100;

/// The extension's properties on a buffer view.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CompressedView {
    buffer: usize,
    #[serde(default)]
    byte_offset: usize,
    byte_length: usize,
    byte_stride: usize,
    count: usize,
    mode: String,
    filter: Option<String>,
}

/// Decodes the compressed ones of `views` in parallel, and returns their bytes by view index.
pub(super) fn decompress_views(
    views: &[View],
    buffers: &[Cow<[u8]>],
) -> Result<BTreeMap<usize, Vec<u8>>, GltfError> {
    let compressed_views = views
        .par_iter()
        .enumerate()
        .filter_map(|(index, view)| Some((index, find_extension(view)?)));
    compressed_views
        .map(|(index, extension)| {
            let bytes = CompressedView::deserialize(extension)
                .ok()
                .and_then(|view| view.decode(buffers))
                .ok_or(GltfError::InvalidMeshoptData { index })?;
            Ok((index, bytes))
        })
        .collect()
}

fn find_extension(view: &View) -> Option<&Value> {
    let extensions = &view.extensions.as_ref()?.others;
    extensions.get(EXT_MESHOPT_COMPRESSION).or(extensions.get(KHR_MESHOPT_COMPRESSION))
}

impl CompressedView {
    /// Returns `None` if the properties or the data are invalid.
    fn decode(&self, buffers: &[Cow<[u8]>]) -> Option<Vec<u8>> {
        let encoded = buffers.get(self.buffer)?.get(self.byte_offset..)?.get(..self.byte_length)?;
        let byte_count = self.count.checked_mul(self.byte_stride)?;
        if self.byte_stride == 0 || byte_count > encoded.len() * MAX_EXPANSION_RATIO {
            return None;
        }
        // Elements are decoded to at least 32 bits each, and then copied to bytes.
        let decoded_byte_count = self.count * self.byte_stride.max(size_of::<u32>());
        reserve_memory("the meshopt data", decoded_byte_count + byte_count);
        match self.mode.as_str() {
            "TRIANGLES" if self.count.is_multiple_of(3) => {
                self.pack_indices(&meshopt::decode_index_buffer(encoded, self.count).ok()?)
            }
            "INDICES" => {
                self.pack_indices(&meshopt::decode_index_sequence(encoded, self.count).ok()?)
            }
            "ATTRIBUTES" => self.apply_filter(self.decode_vertices(encoded)?),
            _ => None,
        }
    }

    /// Returns `indices` as little-endian integers of `byte_stride` bytes.
    fn pack_indices(&self, indices: &[u32]) -> Option<Vec<u8>> {
        match self.byte_stride {
            2 => Some(indices.iter().flat_map(|&index| (index as u16).to_le_bytes()).collect()),
            4 => Some(bytemuck::cast_slice(indices).to_vec()),
            _ => None,
        }
    }

    /// Returns the vertex data as 32-bit words, which keeps it aligned for the filters.
    fn decode_vertices(&self, encoded: &[u8]) -> Option<Vec<u32>> {
        // The `meshopt` crate takes the vertex size from a type, so each stride needs its own call.
        macro_rules! decode_with_word_counts {
            ($($word_count:literal)+) => {
                match self.byte_stride {
                    $(stride if stride == 4 * $word_count => {
                        meshopt::decode_vertex_buffer::<[u32; $word_count]>(encoded, self.count)
                            .ok()
                            .map(Vec::into_flattened)
                    })+
                    _ => None,
                }
            };
        }
        decode_with_word_counts!(
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
        )
    }

    fn apply_filter(&self, mut vertex_data: Vec<u32>) -> Option<Vec<u8>> {
        let data = vertex_data.as_mut_slice();
        match (self.filter.as_deref().unwrap_or("NONE"), self.byte_stride) {
            ("NONE", _) => {}
            ("OCTAHEDRAL", 4) => meshopt::decode_filter_oct::<i8>(cast_slice_mut(data)),
            ("OCTAHEDRAL", 8) => meshopt::decode_filter_oct::<i16>(cast_slice_mut(data)),
            ("QUATERNION", 8) => meshopt::decode_filter_quat(cast_slice_mut(data)),
            ("EXPONENTIAL", _) => meshopt::decode_filter_exp::<1>(cast_slice_mut(data)),
            ("COLOR", 4) => meshopt::decode_filter_color::<u8>(cast_slice_mut(data)),
            ("COLOR", 8) => meshopt::decode_filter_color::<u16>(cast_slice_mut(data)),
            _ => return None,
        }
        Some(bytemuck::cast_slice(&vertex_data).to_vec())
    }
}
