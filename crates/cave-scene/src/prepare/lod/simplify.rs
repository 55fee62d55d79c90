//! Mesh simplification by edge collapse, with meshoptimizer's attribute-aware quadrics.

use std::ops::Range;

use glam::{Vec2, Vec3};
use meshopt::{SimplifyOptions, SimplifyVertex};

use super::shared_positions::SharedPositions;
use super::valence::has_bounded_valence;
use crate::load_guard::reserve_memory;
use crate::model::{Mesh, PackedColor, Topology, Vertex};

/// The error of a mesh without normals is multiplied by this, because every facet is visible.
const FLAT_SHADING_PENALTY: f32 = 4.0;
/// A level must keep this fraction of the surface area, or foliage and railings would thin out.
pub(super) const MIN_AREA_FRACTION: f64 = 0.6;
/// Two normals belong to opposite sides of a sheet if their dot product is below this.
const OPPOSITE_NORMAL_COSINE: f32 = -0.99;
/// The working memory of one simplification, as a multiple of the size of the mesh. Most of it
/// holds the quadrics of the vertices.
const SCRATCH_MEMORY_FACTOR: usize = 8;

/// The normal (3 components), the linear colour (3) and both sets of texture coordinates (4).
type Attributes = [f32; 10];
/// The weight of each attribute, relative to position. Lower weights are faster, but visibly smear
/// patterns.
const ATTRIBUTE_WEIGHTS: Attributes = [0.1, 0.1, 0.1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5];
const COLOR_COMPONENTS: Range<usize> = 3..6;
/// The weights are relative to the mesh's size, but a colour smears over one triangle at most. So the
/// weight of colours falls with the size of the triangles, beyond this many of them.
const MAX_TRIANGLES_AT_FULL_COLOR_WEIGHT: f32 = 200.0;

/// A mesh, with its geometric deviation from the mesh that it approximates.
pub(super) struct SimplifiedMesh {
    pub mesh: Mesh,
    /// The deviation in mesh units.
    pub error: f32,
}

/// Whether the vertices on a mesh's open edges may move.
#[derive(Clone, Copy)]
pub(super) enum BorderMode<'a> {
    /// They stay exactly as they are, so that the mesh still joins its neighbours.
    Locked,
    /// Only the vertices that other meshes share stay as they are.
    Shared(&'a SharedPositions),
    Free,
}

/// The goal and the constraints of one simplification.
#[derive(Clone, Copy)]
pub(super) struct SimplifyTarget<'a> {
    pub triangle_count: usize,
    /// The largest permitted error, as a fraction of the diagonal of the mesh's bounding box.
    pub max_relative_error: f32,
    pub border_mode: BorderMode<'a>,
}

/// Simplifies a triangle mesh. Each remaining vertex moves to the mean position and attributes of
/// the vertices that it replaces. A mesh that consists of large fans is returned unchanged.
pub(super) fn simplify_mesh(mesh: &Mesh, target: SimplifyTarget) -> SimplifiedMesh {
    reserve_memory("the levels of detail", SCRATCH_MEMORY_FACTOR * mesh.count_bytes());
    let mut indices = mesh.indices.clone();
    let (mut positions, position_ids) = offset_backface_positions(&mesh.vertices);
    let corners = indices.iter().map(|&index| position_ids[index as usize]);
    if !has_bounded_valence(corners, positions.len()) {
        return SimplifiedMesh { mesh: mesh.clone(), error: 0.0 };
    }
    let mut attributes: Vec<_> = mesh.vertices.iter().map(extract_attributes).collect();
    let weights = choose_attribute_weights(&attributes, target.triangle_count);
    let mut options = SimplifyOptions::ErrorAbsolute | SimplifyOptions::Permissive;
    let vertex_locks = match target.border_mode {
        BorderMode::Locked => {
            options |= SimplifyOptions::LockBorder;
            Some(lock_border_vertices(&position_ids, &indices))
        }
        BorderMode::Shared(shared_positions) => {
            let get_lock = |vertex: &Vertex| to_lock(shared_positions.contains(vertex));
            Some(mesh.vertices.iter().map(get_lock).collect())
        }
        BorderMode::Free => None,
    };

    let mut error = 0.0;
    let index_count = meshopt::simplify_with_update(
        &mut indices,
        &mut positions,
        attributes.as_flattened_mut(),
        &weights,
        size_of::<Attributes>(),
        vertex_locks.as_deref(),
        3 * target.triangle_count,
        // This also replaces the NaN of a mesh without extent, on which the library would abort.
        (target.max_relative_error * mesh.bounds.size().length() as f32).max(0.0),
        options,
        Some(&mut error),
    );
    indices.truncate(index_count);
    if mesh.vertices.iter().all(|vertex| vertex.normal == 0) {
        error *= FLAT_SHADING_PENALTY;
    }

    // Locked vertices are not rewritten, so that they stay bitwise equal to their neighbours'.
    let mut is_final = match &vertex_locks {
        Some(locks) => locks.iter().map(|lock| !lock.is_empty()).collect(),
        None => vec![false; mesh.vertices.len()],
    };
    let mut vertices = mesh.vertices.clone();
    for index in indices.iter().map(|&index| index as usize) {
        if !is_final[index] {
            is_final[index] = true;
            vertices[index] = update_vertex(vertices[index], positions[index], &attributes[index]);
        }
    }
    SimplifiedMesh { mesh: Mesh::new(Topology::Triangles, vertices, indices, 0), error }
}

/// Returns about half of the triangles `indices` of `mesh`, and their error in mesh units. No vertex
/// moves, and those for which `is_locked` is true remain.
pub(super) fn simplify_indices(
    mesh: &Mesh,
    indices: &[u32],
    is_locked: &[bool],
) -> (Vec<u32>, f32) {
    reserve_memory("the levels of detail", SCRATCH_MEMORY_FACTOR * mesh.count_bytes());
    let (positions, position_ids) = offset_backface_positions(&mesh.vertices);
    let corners = indices.iter().map(|&index| position_ids[index as usize]);
    if !has_bounded_valence(corners, positions.len()) {
        return (indices.to_vec(), 0.0);
    }
    let attributes: Vec<_> = mesh.vertices.iter().map(extract_attributes).collect();
    let mut error = 0.0;
    let simplified = meshopt::simplify_with_attributes_and_locks_decoder(
        indices,
        &positions,
        attributes.as_flattened(),
        &choose_attribute_weights(&attributes, indices.len() / 6),
        size_of::<Attributes>(),
        is_locked,
        indices.len() / 6 * 3,
        f32::MAX,
        // Regular triangles follow a bend best.
        SimplifyOptions::ErrorAbsolute | SimplifyOptions::Regularize | SimplifyOptions::Sparse,
        Some(&mut error),
    );
    (simplified, error)
}

/// Returns whether `simplified` has at least one sixth fewer triangles than
/// `previous_triangle_count`, and keeps enough of `full_area`.
pub(super) fn is_useful_reduction(
    simplified: &Mesh,
    previous_triangle_count: usize,
    full_area: f64,
) -> bool {
    simplified.primitive_count() * 6 <= previous_triangle_count * 5
        && compute_surface_area(simplified) > MIN_AREA_FRACTION * full_area
}

pub(super) fn compute_surface_area(mesh: &Mesh) -> f64 {
    mesh.triangles()
        .map(|[first, second, third]| (second - first).cross(third - first).length() / 2.0)
        .sum()
}

/// Gives constant attributes a weight of zero, which lets the simplifier skip them.
fn choose_attribute_weights(attributes: &[Attributes], triangle_count: usize) -> Attributes {
    let color_scale = (MAX_TRIANGLES_AT_FULL_COLOR_WEIGHT / triangle_count as f32).sqrt().min(1.0);
    std::array::from_fn(|component| {
        let varies = attributes.iter().any(|values| values[component] != attributes[0][component]);
        let scale = if COLOR_COMPONENTS.contains(&component) { color_scale } else { 1.0 };
        if varies { scale * ATTRIBUTE_WEIGHTS[component] } else { 0.0 }
    })
}

/// Returns the vertex positions, with the back side of a two-sided sheet moved by one unit in the
/// last place. The simplifier would otherwise average the opposite normals of the two sides.
/// Also returns, for each vertex, the first vertex at the same position.
fn offset_backface_positions(vertices: &[Vertex]) -> (Vec<[f32; 3]>, Vec<u32>) {
    let mut positions: Vec<_> = vertices.iter().map(|vertex| vertex.position).collect();
    let mut position_ids = meshopt::generate_position_remap_decoder(&positions);
    let mut has_back_faces = false;
    for (index, &first_index) in position_ids.iter().enumerate() {
        let first_index = first_index as usize;
        if first_index != index
            && vertices[index].normal().dot(vertices[first_index].normal()) < OPPOSITE_NORMAL_COSINE
        {
            positions[index] = positions[index].map(f32::next_up);
            has_back_faces = true;
        }
    }
    if has_back_faces {
        position_ids = meshopt::generate_position_remap_decoder(&positions);
    }
    (positions, position_ids)
}

/// Returns a lock for each vertex on an open edge. A triangle that is present twice, once for each
/// side, counts once. `position_ids` has, for each vertex, the first vertex at the same position.
fn lock_border_vertices(position_ids: &[u32], indices: &[u32]) -> Vec<SimplifyVertex> {
    let (triangles, _) = indices.as_chunks::<3>();
    let mut unique_triangles = Vec::with_capacity(triangles.len());
    for triangle in triangles {
        let mut corner_ids = triangle.map(|index| position_ids[index as usize]);
        corner_ids.sort_unstable();
        unique_triangles.push(corner_ids);
    }
    unique_triangles.sort_unstable();
    unique_triangles.dedup();

    // Around an interior vertex each neighbour occurs in two triangles, so the XOR of the
    // neighbours' hashes is zero.
    let mut neighbor_hashes = vec![0_u64; position_ids.len()];
    for triangle in unique_triangles {
        let hashes = triangle.map(|position_id| (u64::from(position_id) + 1).wrapping_pow(5));
        for (corner, position_id) in triangle.into_iter().enumerate() {
            neighbor_hashes[position_id as usize] ^=
                hashes[(corner + 1) % 3] ^ hashes[(corner + 2) % 3];
        }
    }
    let get_lock = |&position_id: &u32| to_lock(neighbor_hashes[position_id as usize] != 0);
    position_ids.iter().map(get_lock).collect()
}

fn to_lock(is_locked: bool) -> SimplifyVertex {
    if is_locked { SimplifyVertex::Lock } else { SimplifyVertex::None }
}

fn extract_attributes(vertex: &Vertex) -> Attributes {
    let Vec3 { x, y, z } = vertex.normal();
    let [red, green, blue] = vertex.color.to_linear().into();
    let [[first_u, first_v], [second_u, second_v]] = vertex.uv;
    [x, y, z, red, green, blue, first_u, first_v, second_u, second_v]
}

/// Applies the simplifier's output to `vertex`. Alpha, and the absence of a normal, are preserved.
fn update_vertex(mut vertex: Vertex, position: [f32; 3], attributes: &Attributes) -> Vertex {
    let [x, y, z, red, green, blue, first_u, first_v, second_u, second_v] = *attributes;
    if Vec3::from(position).is_finite() {
        vertex.position = position;
    }
    if vertex.normal != 0 {
        vertex = vertex.with_normal(Vec3::new(x, y, z));
    }
    vertex.color =
        PackedColor::from_linear(Vec3::new(red, green, blue).extend(vertex.color.alpha()));
    vertex.with_uv(0, Vec2::new(first_u, first_v)).with_uv(1, Vec2::new(second_u, second_v))
}
