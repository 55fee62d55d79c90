//! Polygon triangulation, and welding of face corners into shared vertices.

use earcut::Earcut;
use earcut::utils3d::project3d_to_2d;
use glam::Vec3;

use super::invalid_vertices::is_valid_position;
use super::large_polygons::{PolygonTooComplex, triangulate_by_sweep};

/// Larger polygons are triangulated by a sweep line, because ear clipping can take quadratic time.
const MAX_EAR_CLIPPING_CORNERS: usize = 1000;
/// Welding compares a corner with at most this many vertices at its position. A missed match only
/// duplicates a vertex.
const MAX_WELD_CANDIDATES: usize = 8;
const NO_VERTEX: u32 = u32::MAX;

/// Triangulates a polygon of at least three corners, and returns three indices into `polygon` for
/// each triangle. If a corner is invalid, every triangle uses it, so the whole face is removed later.
pub(super) fn triangulate(polygon: &[[f32; 3]]) -> Result<Vec<usize>, PolygonTooComplex> {
    if let Some(corner) = polygon.iter().position(|&position| !is_valid_position(position)) {
        return Ok(triangulate_fan(polygon.len(), corner));
    }
    if let Some(quad) = polygon.as_array() {
        return Ok(triangulate_quad(quad.map(Vec3::from)));
    }
    let uses_sweep = polygon.len() > MAX_EAR_CLIPPING_CORNERS;
    let mut indices = if uses_sweep { triangulate_by_sweep(polygon)? } else { clip_ears(polygon) };
    if indices.is_empty() {
        return Ok(triangulate_fan(polygon.len(), 0));
    }
    // Collinear corners produce no triangle, so degenerate triangles fill up the count.
    indices.resize(indices.len().max(3 * (polygon.len() - 2)), 0);
    Ok(indices)
}

fn triangulate_fan(corner_count: usize, apex: usize) -> Vec<usize> {
    let offsets = (2..corner_count).flat_map(|last| [0, last - 1, last]);
    offsets.map(|offset| (apex + offset) % corner_count).collect()
}

/// Splits a quad along a diagonal that lies inside it.
fn triangulate_quad([first, second, third, fourth]: [Vec3; 4]) -> Vec<usize> {
    let diagonal = third - first;
    let first_normal = (second - first).cross(diagonal);
    let second_normal = diagonal.cross(fourth - first);
    if first_normal.dot(second_normal) >= 0.0 {
        vec![0, 1, 2, 0, 2, 3]
    } else {
        vec![1, 2, 3, 1, 3, 0]
    }
}

/// Returns no indices if `polygon` is degenerate.
fn clip_ears(polygon: &[[f32; 3]]) -> Vec<usize> {
    let mut indices = Vec::new();
    let mut projected = Vec::new();
    let has_plane = project3d_to_2d(polygon, polygon.len(), &mut projected);
    if has_plane {
        Earcut::new().earcut(projected, &[], &mut indices);
    }
    indices
}

/// Merges the face corners that have the same position index and equal attributes into one vertex.
///
/// One welder serves all meshes that share a position list, so that a small mesh does not pay for a
/// table over the whole list.
pub(super) struct VertexWelder {
    /// For each position index, the head of a linked list of the vertices at that position. Every
    /// entry is [`NO_VERTEX`] between calls.
    last_vertex_by_position: Vec<u32>,
}

struct WeldedVertex {
    first_corner: u32,
    /// The previous vertex at the same position, or [`NO_VERTEX`].
    previous_vertex: u32,
}

impl VertexWelder {
    pub fn new(position_count: usize) -> Self {
        Self { last_vertex_by_position: vec![NO_VERTEX; position_count] }
    }

    /// Replaces each corner index in `indices` with a vertex index, and returns the first corner of
    /// each vertex. Both callbacks take corner indices.
    pub fn weld_corners(
        &mut self,
        indices: &mut [u32],
        get_position_index: impl Fn(u32) -> u32,
        have_equal_attributes: impl Fn(u32, u32) -> bool,
    ) -> Vec<u32> {
        let mut vertices = Vec::new();
        for index in indices {
            let corner = *index;
            let last_vertex =
                &mut self.last_vertex_by_position[get_position_index(corner) as usize];
            let is_match = |other_corner| have_equal_attributes(other_corner, corner);
            if let Some(vertex) = find_vertex(&vertices, *last_vertex, is_match) {
                *index = vertex;
            } else {
                *index = vertices.len() as u32;
                vertices.push(WeldedVertex { first_corner: corner, previous_vertex: *last_vertex });
                *last_vertex = *index;
            }
        }
        for vertex in &vertices {
            let position_index = get_position_index(vertex.first_corner);
            self.last_vertex_by_position[position_index as usize] = NO_VERTEX;
        }
        vertices.into_iter().map(|vertex| vertex.first_corner).collect()
    }
}

/// Searches the linked list that starts at `last_vertex` for a vertex whose first corner matches.
fn find_vertex(
    vertices: &[WeldedVertex],
    last_vertex: u32,
    is_match: impl Fn(u32) -> bool,
) -> Option<u32> {
    let mut candidate = last_vertex;
    for _ in 0..MAX_WELD_CANDIDATES {
        // `NO_VERTEX` is out of range, which ends the list.
        let vertex = vertices.get(candidate as usize)?;
        if is_match(vertex.first_corner) {
            return Some(candidate);
        }
        candidate = vertex.previous_vertex;
    }
    None
}
