//! Removes the primitives that have a NaN, infinite or excessively large vertex position.

use glam::Vec3;

use crate::model::is_within_coordinate_limit;
use crate::{Mesh, Topology, compact_indices};

pub(super) fn is_valid_position(position: [f32; 3]) -> bool {
    is_within_coordinate_limit(Vec3::from(position).into())
}

/// Returns whether all positions of `mesh` are valid, without reading them.
fn has_only_valid_positions(mesh: &Mesh) -> bool {
    is_within_coordinate_limit(mesh.bounds.min) && is_within_coordinate_limit(mesh.bounds.max)
}

/// What [`remove_invalid_primitives`] has changed.
#[derive(Default)]
pub(super) struct Removal {
    pub primitive_count: usize,
    /// The previous index of each remaining vertex, or `None` if the vertices are unchanged.
    pub remaining_vertices: Option<Vec<u32>>,
}

/// Removes each primitive that has an invalid position. `mesh` may become empty.
pub(super) fn remove_invalid_primitives(mesh: &mut Mesh) -> Removal {
    if has_only_valid_positions(mesh) {
        return Removal::default();
    }
    let original_count = mesh.primitive_count();
    let mut remaining_vertices = None;
    if mesh.topology == Topology::Points {
        mesh.points.retain(|point| is_valid_position(point.position));
        *mesh = Mesh::from_points(std::mem::take(&mut mesh.points), mesh.material);
    } else {
        let is_valid = |&index: &u32| is_valid_position(mesh.vertices[index as usize].position);
        let primitives = mesh.indices.chunks(mesh.topology.indices_per_primitive());
        let indices: Vec<u32> =
            primitives.filter(|indices| indices.iter().all(is_valid)).flatten().copied().collect();
        remaining_vertices = compact_indices(&mut indices.clone(), mesh.vertices.len());
        *mesh = mesh.extract_submesh(indices);
    }
    Removal { primitive_count: original_count - mesh.primitive_count(), remaining_vertices }
}

/// Returns the warning for `primitive_count` removed primitives, or `None` if that is zero.
pub(super) fn format_removal_warning(primitive_count: usize) -> Option<String> {
    (primitive_count > 0).then(|| {
        format!(
            "{primitive_count} triangle(s), line(s) or point(s) are skipped, because a vertex \
             position is not finite or is out of range"
        )
    })
}
