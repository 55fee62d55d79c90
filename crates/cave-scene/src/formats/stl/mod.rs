//! Loads binary and ASCII STL. `stl_io` is not used, because it drops every solid after the first.
//!
//! Facet normals are ignored, because they are often wrong. The renderer then shades faces flat.

mod colors;

use std::ops::Range;

use cave_room::file_io::decode_lines;
use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::alpha_modes::apply_vertex_alpha;
use super::default_material::{ColorSource, create_default_material};
use super::invalid_vertices::{format_removal_warning, remove_invalid_primitives};
use super::origin::{add_mesh_at_origin, choose_origin};
use super::parallel::concatenate_chunks;
use super::progress::ProgressReporter;
use super::text::{self, InvalidLine, SourceLine};
use crate::model::is_within_coordinate_limit;
use crate::{Mesh, Model, PackedColor, Topology, Vertex};
use colors::FacetColors;

const HEADER_BYTES: usize = 84;
/// The location of the facet count in the header.
const FACET_COUNT_RANGE: Range<usize> = 80..HEADER_BYTES;
const FACET_BYTES: usize = 50;
/// The location of the three corners in a facet, after its normal.
const CORNERS_RANGE: Range<usize> = 12..48;
/// Corners are welded within batches of this many facets, so that the hash table fits in the cache.
const BATCH_FACET_COUNT: usize = 1 << 13;
/// A file is binary if there is a zero byte among this many at its start.
const BINARY_DETECTION_BYTES: usize = 1024;
/// `endsolid` must be in one of this many lines at the end of an ASCII file.
const TRAILER_LINE_COUNT: usize = 3;
/// 2^64 divided by the golden ratio, for Fibonacci hashing.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug, thiserror::Error)]
pub(super) enum StlError {
    #[error(
        "the file is truncated: it declares {declared_count} triangles, but contains {actual_count}"
    )]
    MissingFacets { declared_count: usize, actual_count: usize },
    #[error("the file is truncated: `endsolid` is missing")]
    MissingEndSolid,
    #[error("{0}: a vertex needs three numbers with decimal points")]
    InvalidVertex(SourceLine),
    #[error("a facet does not have three vertices: the file has {vertex_count} vertices")]
    IncompleteFacet { vertex_count: usize },
}

/// The triangles of a whole file, in independently indexed batches.
struct Triangles {
    origin: DVec3,
    batches: Vec<Batch>,
    color_source: ColorSource,
}

struct Batch {
    vertices: Vec<Vertex>,
    indices: Vec<u32>,
}

pub(super) fn load(bytes: Vec<u8>, progress: &ProgressReporter) -> Result<Model, StlError> {
    let declared_count = bytes
        .get(FACET_COUNT_RANGE)
        .map(|count| bytemuck::pod_read_unaligned::<u32>(count) as usize);
    let actual_count = bytes.len().saturating_sub(HEADER_BYTES) / FACET_BYTES;
    // Binary files often start with "solid" too, so that word does not identify ASCII.
    let has_zero_byte = bytes.iter().take(BINARY_DETECTION_BYTES).any(|&byte| byte == 0);
    let is_binary = has_zero_byte || declared_count == Some(actual_count);
    let triangles = if is_binary {
        let facet_count = match declared_count {
            // Some exporters never fill in the count.
            Some(0) => actual_count,
            Some(count) if count <= actual_count => count,
            _ => {
                let declared_count = declared_count.unwrap_or(0);
                return Err(StlError::MissingFacets { declared_count, actual_count });
            }
        };
        parse_binary(bytes, facet_count, progress)
    } else {
        parse_ascii(&decode_lines(bytes), progress)?
    };
    let mut model = Model {
        materials: vec![create_default_material(triangles.color_source)],
        ..Model::default()
    };
    let mut mesh = merge_batches(triangles.batches);
    let removal = remove_invalid_primitives(&mut mesh);
    model.warnings.extend(format_removal_warning(removal.primitive_count));
    add_mesh_at_origin(&mut model, triangles.origin, mesh);
    if matches!(triangles.color_source, ColorSource::Geometry) {
        apply_vertex_alpha(&mut model);
    }
    Ok(model)
}

/// Takes ownership of `bytes` in order to free them before the batches are merged.
fn parse_binary(bytes: Vec<u8>, facet_count: usize, progress: &ProgressReporter) -> Triangles {
    let (facets, _) = bytes[HEADER_BYTES..].as_chunks::<FACET_BYTES>();
    let facets = &facets[..facet_count];
    let colors = FacetColors::detect(&bytes[..FACET_COUNT_RANGE.start], facets);
    let parse_batch = |facets: &[[u8; FACET_BYTES]]| {
        progress.add_completed(size_of_val(facets) as u64);
        let triangles: Vec<[[f32; 3]; 3]> = facets
            .iter()
            .map(|facet| bytemuck::pod_read_unaligned(&facet[CORNERS_RANGE]))
            .collect();
        match &colors {
            Some(colors) => weld_corners(triangles.as_flattened(), |corner| {
                colors.read_color(&facets[corner / 3])
            }),
            None => weld_corners(triangles.as_flattened(), |_| PackedColor::WHITE),
        }
    };
    let batches = facets.par_chunks(BATCH_FACET_COUNT).map(parse_batch).collect();
    let color_source = if colors.is_some() { ColorSource::Geometry } else { ColorSource::Material };
    Triangles { origin: DVec3::ZERO, batches, color_source }
}

fn parse_ascii(bytes: &[u8], progress: &ProgressReporter) -> Result<Triangles, StlError> {
    let first_position = text::split_lines(bytes)
        .filter_map(strip_vertex_keyword)
        .filter_map(|mut arguments| text::take_vector(&mut arguments))
        .find(|&position| is_within_coordinate_limit(position));
    let origin = choose_origin(first_position.unwrap_or_default());
    let parse_line = |line: &[u8], corners: &mut Vec<[f32; 3]>| {
        if let Some(mut arguments) = strip_vertex_keyword(line) {
            let position = text::take_vector(&mut arguments).ok_or(InvalidLine)?;
            corners.push((position - origin).as_vec3().into());
        }
        Ok(())
    };
    let chunks = text::parse_lines_in_parallel(bytes, progress, parse_line)
        .map_err(|line| StlError::InvalidVertex(SourceLine::locate(bytes, line)))?;
    let vertex_count: usize = chunks.iter().map(Vec::len).sum();
    if vertex_count > 0 && !has_endsolid(bytes) {
        return Err(StlError::MissingEndSolid);
    }
    if !vertex_count.is_multiple_of(3) {
        return Err(StlError::IncompleteFacet { vertex_count });
    }
    let batches = chunks
        .into_par_iter()
        .map(|corners| weld_corners(&corners, |_| PackedColor::WHITE))
        .collect();
    Ok(Triangles { origin, batches, color_source: ColorSource::Material })
}

/// Returns the remainder of `line` if it starts with `vertex`, in any letter case.
fn strip_vertex_keyword(line: &[u8]) -> Option<&[u8]> {
    const KEYWORD: &[u8] = b"vertex";
    let (prefix, arguments) = line.trim_ascii_start().split_at_checked(KEYWORD.len())?;
    prefix.eq_ignore_ascii_case(KEYWORD).then_some(arguments)
}

/// Also accepts the spelling `end solid`.
fn has_endsolid(bytes: &[u8]) -> bool {
    let last_lines = bytes.trim_ascii_end().rsplit(|&byte| byte == b'\n');
    last_lines.take(TRAILER_LINE_COUNT).any(|line| {
        let first_words: Vec<_> = text::split_words(line).take(2).collect();
        first_words.concat().to_ascii_lowercase().starts_with(b"endsolid")
    })
}

/// Merges equal corners through a direct-mapped hash table. A collision only duplicates a vertex.
/// `get_color` takes an index into `corners`.
fn weld_corners(corners: &[[f32; 3]], get_color: impl Fn(usize) -> PackedColor) -> Batch {
    let table_size = corners.len().next_power_of_two() * 2;
    let mut vertex_by_hash = vec![u32::MAX; table_size];
    let mut vertices = Vec::<Vertex>::new();
    let mut indices = vec![0; corners.len()];
    for (corner, (index, &position)) in indices.iter_mut().zip(corners).enumerate() {
        let color = get_color(corner);
        let slot = &mut vertex_by_hash[hash_position(position) & (table_size - 1)];
        if vertices
            .get(*slot as usize)
            .is_none_or(|vertex| vertex.position != position || vertex.color != color)
        {
            *slot = vertices.len() as u32;
            vertices.push(Vertex { color, ..Vertex::from_position(Vec3::from(position)) });
        }
        *index = *slot;
    }
    Batch { vertices, indices }
}

/// Returns a 24-bit hash: the upper bits of the product, which are the well-mixed ones.
fn hash_position(position: [f32; 3]) -> usize {
    let mut hash = 0_u64;
    for coordinate in position {
        hash = (hash ^ u64::from(coordinate.to_bits())).wrapping_mul(HASH_MULTIPLIER);
    }
    (hash >> 40) as usize
}

fn merge_batches(batches: Vec<Batch>) -> Mesh {
    let mut vertex_chunks = Vec::with_capacity(batches.len());
    let mut index_chunks = Vec::with_capacity(batches.len());
    let mut first_vertex = 0;
    for Batch { vertices, mut indices } in batches {
        for index in &mut indices {
            *index += first_vertex;
        }
        first_vertex += vertices.len() as u32;
        vertex_chunks.push(vertices);
        index_chunks.push(indices);
    }
    let (vertices, indices) =
        rayon::join(|| concatenate_chunks(vertex_chunks), || concatenate_chunks(index_chunks));
    Mesh::new(Topology::Triangles, vertices, indices, 0)
}
