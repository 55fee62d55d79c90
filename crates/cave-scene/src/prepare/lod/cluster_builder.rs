//! Selects the LOD algorithm for a mesh.

use super::cluster_hierarchy::build_cluster_hierarchy;
use super::deformable_chain::build_deformable_chain;
use super::lod_chain::build_lod_chain;
use super::mesh_cluster::MeshCluster;
use super::point_cloud::build_point_clusters;
use super::simplify::SimplifiedMesh;
use super::{LodInput, LodOptions};
use crate::model::{Mesh, Topology};

/// A mesh with up to this many triangles is simplified as a whole, and not split.
pub(in crate::prepare) const MAX_UNSPLIT_TRIANGLES: usize = 32_768;

/// Returns the clusters of one mesh. There is at least one.
pub(super) fn build_clusters(LodInput { mut mesh, options }: LodInput) -> Vec<MeshCluster> {
    if !options.keeps_uvs {
        // Unused coordinates would otherwise prevent welding and constrain simplification.
        for vertex in &mut mesh.vertices {
            vertex.uv = Default::default();
        }
    }
    let levels = match mesh.topology {
        Topology::Points => {
            let builds_lods = options.builds_lods && !options.is_deformed;
            return build_point_clusters(mesh, LodOptions { builds_lods, ..options });
        }
        Topology::Triangles if needs_splitting(&mesh, options) => {
            return build_cluster_hierarchy(mesh, options);
        }
        Topology::Triangles if options.builds_lods && options.is_deformed => {
            return vec![build_deformable_chain(mesh, options)];
        }
        Topology::Triangles if options.builds_lods => {
            let mesh = Mesh::from_welded_vertices(&mesh.vertices, mesh.indices);
            build_lod_chain(SimplifiedMesh { mesh, error: 0.0 }, options)
        }
        Topology::Triangles | Topology::Lines => vec![SimplifiedMesh { mesh, error: 0.0 }],
    };
    vec![MeshCluster::pack_levels(levels, options)]
}

pub(in crate::prepare) fn needs_splitting(mesh: &Mesh, options: LodOptions) -> bool {
    options.allows_splitting
        && (options.is_split_for_streaming || mesh.primitive_count() > MAX_UNSPLIT_TRIANGLES)
}
