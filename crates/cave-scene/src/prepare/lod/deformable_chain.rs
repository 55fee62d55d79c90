//! Levels of detail for skinned and morphed meshes. All levels share the mesh's vertices, which are
//! replaced in every frame.

use super::LodOptions;
use super::mesh_cluster::{LodLevel, MeshCluster, pack_indices};
use super::simplify::{MIN_AREA_FRACTION, SimplifiedMesh, simplify_indices};
use super::triangle_sizes::TriangleSizes;
use crate::model::Mesh;

/// A mesh with at most this many triangles is not simplified further.
const MIN_TRIANGLES: usize = 32;
/// A surface that is flat in the initial pose may bend later. An edge across a bend of 100° deviates
/// by this fraction of its length, so that is the least error of a level.
const ERROR_PER_EDGE_LENGTH: f32 = 0.25;

/// Returns a cluster whose vertices are those of `mesh`, in the same order.
pub(super) fn build_deformable_chain(mesh: Mesh, options: LodOptions) -> MeshCluster {
    // A triangle without area may open in another pose, so every level keeps it.
    let (open_triangles, collapsed_triangles): (Vec<[u32; 3]>, Vec<[u32; 3]>) = mesh
        .indices
        .as_chunks()
        .0
        .iter()
        .partition(|&&triangle| TriangleSizes::measure(&mesh, &[triangle]).area > 0.0);
    let mut is_locked = vec![false; mesh.vertices.len()];
    for &index in collapsed_triangles.as_flattened() {
        is_locked[index as usize] = true;
    }

    let full_area = TriangleSizes::measure(&mesh, &open_triangles).area;
    let finest_level = SimplifiedMesh { mesh: mesh.clone(), error: 0.0 };
    let mut cluster = MeshCluster::pack_levels(vec![finest_level], options);
    let mut index_data = cluster.index_data.to_vec();
    let mut indices = open_triangles.into_flattened();
    let mut end_index = mesh.indices.len() as u32;
    let mut error = 0.0_f32;
    while indices.len() > 3 * MIN_TRIANGLES {
        let (simplified, step_error) = simplify_indices(&mesh, &indices, &is_locked);
        let sizes = TriangleSizes::measure(&mesh, simplified.as_chunks().0);
        let keeps_area = f64::from(sizes.area / full_area) > MIN_AREA_FRACTION;
        if simplified.len() * 6 > indices.len() * 5 || !keeps_area {
            break;
        }
        let edge_length = sizes.compute_edge_length();
        error = error.hypot(step_error).max(ERROR_PER_EDGE_LENGTH * edge_length);
        indices = simplified;
        let level_indices = [&indices[..], collapsed_triangles.as_flattened()].concat();
        let range = end_index..end_index + level_indices.len() as u32;
        end_index = range.end;
        index_data.extend(pack_indices(&level_indices, cluster.has_wide_indices));
        cluster.levels.push(LodLevel::new(error, range, 0));
    }
    MeshCluster { index_data: index_data.into(), ..cluster }
}
