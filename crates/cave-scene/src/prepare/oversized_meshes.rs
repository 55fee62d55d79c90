//! Finds the meshes that are too large to be streamed whole, but too small to be split by default.
//!
//! A few of them stay on the GPU, and get proxies. If there are many, as with the tiles of a scan,
//! they are split into clusters, so that the budget for geometry applies to them.

use std::collections::BTreeSet;

use super::lod::{LodOptions, MAX_STREAMED_CLUSTER_BYTES, needs_splitting};
use super::mesh_splitting::count_instances;
use crate::model::{Mesh, Model, Topology};

/// Oversized meshes are split if together they take more GPU memory than this.
pub(super) const MAX_OVERSIZED_BYTES: usize = 256 << 20;

/// Returns the indices of the oversized meshes if they take more than `max_bytes`, and otherwise none.
pub(super) fn select_meshes(
    model: &Model,
    options_by_mesh: &[Option<LodOptions>],
    max_bytes: usize,
) -> BTreeSet<usize> {
    let mut mesh_indices = BTreeSet::new();
    let mut total_bytes = 0;
    for (mesh_index, instance_count) in count_instances(model).into_iter().enumerate() {
        let mesh = &model.meshes[mesh_index];
        let Some(options) = options_by_mesh[mesh_index] else { continue };
        let is_chain = options.builds_lods
            && options.allows_splitting
            && mesh.topology == Topology::Triangles
            && !needs_splitting(mesh, options);
        let byte_count = estimate_chain_bytes(mesh, options);
        if is_chain && instance_count == 1 && byte_count > MAX_STREAMED_CLUSTER_BYTES {
            mesh_indices.insert(mesh_index);
            total_bytes += byte_count;
        }
    }
    if total_bytes <= max_bytes {
        mesh_indices.clear();
    }
    mesh_indices
}

/// Each level has about half the size of the previous one.
fn estimate_chain_bytes(mesh: &Mesh, options: LodOptions) -> usize {
    2 * (mesh.vertices.len() * options.get_vertex_stride() + mesh.indices.len() * size_of::<u16>())
}
