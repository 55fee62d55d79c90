//! Levels of detail (LOD): converts a mesh into clusters, each with progressively simpler versions.
//!
//! Every node must compute the same clusters, so no result here depends on the number of threads,
//! on their timing, or on random numbers.

mod cache;
mod cluster_builder;
mod cluster_hierarchy;
mod deformable_chain;
mod lod_chain;
mod mesh_cluster;
mod point_cloud;
mod point_grid;
mod proxy;
mod shared_positions;
mod simplify;
mod splat;
#[cfg(test)]
mod tests;
mod triangle_sizes;
mod uv_scale;
mod valence;

use serde::Serialize;

pub(super) use self::cache::{LodCache, load_or_build_clusters};
pub(super) use self::cluster_builder::{MAX_UNSPLIT_TRIANGLES, needs_splitting};
pub use self::mesh_cluster::{
    LodLevel, MAX_STREAMED_CLUSTER_BYTES, MeshCluster, ParentLod, UNTEXTURED_VERTEX_BYTES,
};
pub use self::point_cloud::MAX_CLUSTER_POINTS;
pub use self::proxy::PROXY_VERTEX_BYTES;
pub(super) use self::proxy::{
    OPAQUE_ALPHA_CUTOFF, ProxyInput, ProxyInputs, ProxyLevel, compute_polygon_bounds,
    pack_proxy_levels,
};
pub(super) use self::splat::{Splat, merge_in_grid};
use crate::model::Mesh;

/// The changes that may be made to one mesh.
#[derive(Clone, Copy, Serialize)]
pub(super) struct LodOptions {
    /// Whether it gets simplified levels.
    pub builds_lods: bool,
    /// Whether its vertices are replaced in every frame, so that all levels must share them.
    pub is_deformed: bool,
    /// Whether a large triangle mesh may be split into clusters.
    pub allows_splitting: bool,
    /// Whether it is then split whatever its size, so that it can be streamed.
    pub is_split_for_streaming: bool,
    /// Whether its vertices keep their texture coordinates, which the shader for textured and
    /// alpha-tested materials reads.
    pub keeps_uvs: bool,
    /// Whether it has so many instances that more closely spaced levels are worth their build time
    /// and memory.
    pub is_heavily_instanced: bool,
}

/// Everything that determines the clusters of one mesh.
#[derive(Clone)]
pub(super) struct LodInput {
    pub mesh: Mesh,
    pub options: LodOptions,
}
