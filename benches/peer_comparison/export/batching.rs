//! Merges small, neighbouring meshes that have one instance each, which saves the peers draw calls.

use std::collections::BTreeMap;

use glam::{Mat4, Vec3};

use super::mesh::ExportedMesh;

const MAX_TRIANGLES_PER_BATCH: usize = 20_000;
/// With fewer batchable meshes than this, draw calls are not a significant cost.
const MIN_BATCHABLE_MESH_COUNT: usize = 500;

/// Returns `None` if too few of `meshes` can be batched.
pub fn batch_meshes(meshes: Vec<ExportedMesh>) -> Option<Vec<ExportedMesh>> {
    let (batchable_meshes, mut output): (Vec<_>, Vec<_>) =
        meshes.into_iter().partition(is_batchable);
    if batchable_meshes.len() < MIN_BATCHABLE_MESH_COUNT {
        return None;
    }
    let mut meshes_by_state: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for mesh in batchable_meshes {
        meshes_by_state.entry(mesh.state).or_default().push(mesh);
    }
    for meshes in meshes_by_state.values_mut() {
        split_into_batches(meshes, &mut output);
    }
    Some(output)
}

fn is_batchable(mesh: &ExportedMesh) -> bool {
    // A mesh of one quad is a ground or a wall, whose size would keep its batch at full detail.
    mesh.points.is_empty()
        && (3..=MAX_TRIANGLES_PER_BATCH).contains(&mesh.primitive_count())
        && matches!(mesh.transforms[..], [transform] if transform.determinant() > 0.0)
}

fn get_position(mesh: &ExportedMesh) -> Vec3 {
    mesh.transforms[0].transform_point3(mesh.vertices[0].position)
}

/// Splits `meshes` at the median of their longest axis until each half fits in a batch.
fn split_into_batches(meshes: &mut [ExportedMesh], batches: &mut Vec<ExportedMesh>) {
    let min = meshes.iter().map(get_position).fold(Vec3::MAX, Vec3::min);
    let max = meshes.iter().map(get_position).fold(Vec3::MIN, Vec3::max);
    let triangle_count: usize = meshes.iter().map(ExportedMesh::primitive_count).sum();
    if triangle_count <= MAX_TRIANGLES_PER_BATCH {
        batches.push(create_batch(meshes, min.midpoint(max)));
        return;
    }
    let axis = (max - min).max_position();
    let median_index = meshes.len() / 2;
    meshes.select_nth_unstable_by(median_index, |left, right| {
        get_position(left)[axis].total_cmp(&get_position(right)[axis])
    });
    let (lower_half, upper_half) = meshes.split_at_mut(median_index);
    split_into_batches(lower_half, batches);
    split_into_batches(upper_half, batches);
}

fn create_batch(meshes: &[ExportedMesh], center: Vec3) -> ExportedMesh {
    let mut batch = ExportedMesh::empty(meshes[0].state);
    batch.transforms.push(Mat4::from_translation(center));
    for mesh in meshes {
        batch.append_triangles(mesh, Mat4::from_translation(-center) * mesh.transforms[0]);
    }
    batch
}
