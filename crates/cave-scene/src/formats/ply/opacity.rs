//! Applies the alpha of a PLY file's vertices or faces.

use crate::formats::alpha_modes::replace_placeholder_alpha;
use crate::{AlphaMode, CloudPoint, Material, Mesh, PackedColor};

fn get_alpha(PackedColor([.., alpha]): PackedColor) -> u8 {
    alpha
}

/// Removes the transparent points, and returns the alpha mode of the others.
pub(super) fn apply_point_alpha(points: &mut Vec<CloudPoint>) -> AlphaMode {
    replace_placeholder_alpha(points, |point| &mut point.color);
    points.retain(|point| get_alpha(point.color) > 0);
    let is_opaque = points.iter().all(|point| get_alpha(point.color) == u8::MAX);
    if is_opaque { AlphaMode::Opaque } else { AlphaMode::Blend }
}

/// Restores the opacity of a mesh whose alpha is only a placeholder.
pub(super) fn normalize_vertex_alpha(mesh: &mut Mesh) {
    replace_placeholder_alpha(&mut mesh.vertices, |vertex| &mut vertex.color);
}

/// Moves the translucent primitives of `mesh` to a second mesh, whose blended material is appended
/// to `materials`. The opaque primitives thus still write depth and cast shadows.
pub(super) fn split_by_opacity(mesh: Mesh, materials: &mut Vec<Material>) -> Vec<Mesh> {
    if mesh.vertices.iter().all(|vertex| get_alpha(vertex.color) == u8::MAX) {
        return vec![mesh];
    }
    let is_opaque = |&index: &u32| get_alpha(mesh.vertices[index as usize].color) == u8::MAX;
    let (opaque, translucent): (Vec<&[u32]>, Vec<&[u32]>) = mesh
        .indices
        .chunks(mesh.topology.indices_per_primitive())
        .partition(|primitive| primitive.iter().all(is_opaque));
    let material = materials.len();
    materials.push(Material { alpha_mode: AlphaMode::Blend, ..materials[mesh.material] });
    vec![
        mesh.extract_submesh(opaque.concat()),
        Mesh { material, ..mesh.extract_submesh(translucent.concat()) },
    ]
}
