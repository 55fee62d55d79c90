//! A cluster: the unit of culling and drawing, with its levels packed into GPU buffer data.

use std::ops::Range;

use bytes::Bytes;
use cave_geometry::{Aabb, Sphere};
use glam::{Affine3A, Vec2, Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::LodOptions;
use super::simplify::SimplifiedMesh;
use super::splat::Splat;
use super::triangle_sizes::TriangleSizes;
use super::uv_scale::measure_uv_scale;
use super::valence::has_bounded_valence;
use crate::load_guard::reserve_memory;
use crate::model::{Mesh, Topology, Vertex};

/// The stride of vertices that are stored without their texture coordinates.
pub const UNTEXTURED_VERTEX_BYTES: usize = std::mem::offset_of!(Vertex, uv);
/// The renderer can stream a cluster whose vertices and indices take up to this many bytes.
pub const MAX_STREAMED_CLUSTER_BYTES: usize = 524_336;

/// Triangles are ordered for a cache of this many vertices. The general method takes three times as long.
const VERTEX_CACHE_SIZE: u32 = 16;
/// A parent's sphere and error exceed those of its children by this factor, so that LOD selection
/// stays monotonic despite rounding on the GPU.
const MONOTONICITY_MARGIN: f32 = 1.001;

/// One level of detail of a cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LodLevel {
    /// The geometric deviation from the full mesh, in mesh units.
    pub error: f32,
    /// The level's range of the cluster's indices or, for a point cloud, from zero to its point count.
    pub range: Range<u32>,
    /// The base vertex of those indices, or the first point, within the cluster's vertices.
    pub first_vertex: u32,
    /// How far it may extend beyond the cluster's bounding box, in mesh units. Only proxies do.
    pub padding: f32,
    /// The typical length of the longest edge of its triangles, in mesh units. Splats do not count. It
    /// is infinite if the level cannot be lit for each vertex, as when a vertex has no normal.
    pub edge_length: f32,
}

/// The LOD selection data of the coarser clusters that replace a cluster.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ParentLod {
    /// Their [`MeshCluster::lod_sphere`].
    pub sphere: Vec4,
    /// The error of their finest level, in mesh units.
    pub error: f32,
}

/// What materials and aggregates need of a proxy.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::prepare) struct ProxySummary {
    /// Its coarsest level.
    pub splat: Splat,
    /// Maps the cube from -1 to 1 to an oriented box around the prototype.
    pub mesh_from_cube: Affine3A,
    /// Whether its material is double-sided.
    pub is_double_sided: bool,
}

/// Geometry that is culled and drawn as a unit. Spheres hold the centre in xyz and the radius in w.
///
/// The clusters of a large mesh cover it several times, each time more coarsely. A cluster is drawn
/// if its own projected error is acceptable and that of its `parent_lod` is not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MeshCluster {
    pub(super) bounds_min: Vec3,
    pub(super) bounds_max: Vec3,
    /// The sphere that contains all of its levels, for culling.
    pub bounding_sphere: Vec4,
    /// Errors are projected to the screen from the nearest point of this sphere.
    pub lod_sphere: Vec4,
    /// The clusters that replace this one at a distance, if there are any.
    pub parent_lod: Option<ParentLod>,
    /// The levels, from finest to coarsest.
    pub levels: Vec<LodLevel>,
    /// A proxy's input to the LOD hierarchy. It is dropped once that has been built.
    pub(in crate::prepare) proxy_summary: Option<Box<ProxySummary>>,
    /// The typical distance between neighbouring points of a point cloud, in mesh units.
    pub point_spacing: f32,
    /// For each set of texture coordinates, the length of one unit of U and of V in mesh units. It is
    /// infinite for constant coordinates, and zero if the mesh has no textures.
    pub uv_scales: [Vec2; 2],
    /// The size of one vertex or point in `vertex_data`, in bytes.
    pub vertex_stride: usize,
    /// Whether the indices in `index_data` have 32 bits instead of 16.
    pub has_wide_indices: bool,
    /// The vertices of all levels, or the points.
    #[serde(with = "crate::bulk_data::shared_bytes")]
    pub vertex_data: Bytes,
    /// The indices of all levels. A point cloud has none.
    #[serde(with = "crate::bulk_data::shared_bytes")]
    pub index_data: Bytes,
}

impl LodOptions {
    /// Returns the size in bytes of a stored vertex.
    pub(in crate::prepare) fn get_vertex_stride(self) -> usize {
        if self.keeps_uvs { size_of::<Vertex>() } else { UNTEXTURED_VERTEX_BYTES }
    }
}

impl LodLevel {
    pub(super) fn new(error: f32, range: Range<u32>, first_vertex: u32) -> Self {
        Self { error, range, first_vertex, padding: 0.0, edge_length: f32::INFINITY }
    }
}

impl ParentLod {
    /// Returns a sphere that contains those of `children`, and an error that exceeds theirs.
    pub(super) fn enclose(children: impl Iterator<Item = Self> + Clone) -> Self {
        let spheres = children.clone().map(|Self { sphere, .. }| Sphere {
            center: sphere.truncate().into(),
            radius: sphere.w.into(),
        });
        Self {
            sphere: Sphere::around_spheres(spheres).as_vec4()
                * Vec3::ONE.extend(MONOTONICITY_MARGIN),
            error: MONOTONICITY_MARGIN * children.map(|child| child.error).fold(0.0, f32::max),
        }
    }
}

impl MeshCluster {
    /// Returns the box that contains all of its levels.
    pub(in crate::prepare) fn bounds(&self) -> Aabb {
        Aabb { min: self.bounds_min.into(), max: self.bounds_max.into() }
    }

    /// Returns a cluster without geometry, whose bounding volumes contain `meshes`.
    pub(super) fn with_bounds_of<'a>(meshes: impl Iterator<Item = &'a Mesh> + Clone) -> Self {
        let bounds = meshes.clone().map(|mesh| mesh.bounds).fold(Aabb::EMPTY, Aabb::union);
        let sphere =
            Sphere::tight(meshes.flat_map(Mesh::positions)).unwrap_or(Sphere::around_box(&bounds));
        Self::with_bounding_volumes(bounds, sphere)
    }

    /// Returns a cluster without geometry.
    pub(super) fn with_bounding_volumes(bounds: Aabb, sphere: Sphere) -> Self {
        let sphere = sphere.as_vec4();
        Self {
            bounds_min: bounds.min.as_vec3(),
            bounds_max: bounds.max.as_vec3(),
            bounding_sphere: sphere,
            lod_sphere: sphere,
            ..Self::default()
        }
    }

    /// Concatenates the vertices and indices of `source_levels`, ordered from finest to coarsest.
    pub(super) fn pack_levels(source_levels: Vec<SimplifiedMesh>, options: LodOptions) -> Self {
        let vertex_stride = options.get_vertex_stride();
        let has_wide_indices =
            source_levels.iter().any(|level| level.mesh.vertices.len() > u16::MAX.into());
        let bounding_volumes = Self::with_bounds_of(source_levels.iter().map(|level| &level.mesh));

        let textured_level = source_levels.first().filter(|_| options.keeps_uvs);
        let uv_scales = [0, 1].map(|uv_set| {
            textured_level.map_or(Vec2::ZERO, |level| measure_uv_scale(&level.mesh, uv_set))
        });

        let mut vertex_data = Vec::<u8>::new();
        let mut indices = Vec::new();
        let mut levels = Vec::new();
        for SimplifiedMesh { mut mesh, error } in source_levels {
            reserve_memory("the levels of detail", 2 * mesh.count_bytes());
            if mesh.topology == Topology::Triangles
                && has_bounded_valence(mesh.indices.iter().copied(), mesh.vertices.len())
            {
                meshopt::optimize_vertex_cache_fifo_in_place(
                    &mut mesh.indices,
                    mesh.vertices.len(),
                    VERTEX_CACHE_SIZE,
                );
            }
            let first_vertex = (vertex_data.len() / vertex_stride) as u32;
            vertex_data.reserve_exact(mesh.vertices.len() * vertex_stride);
            for vertex in &mesh.vertices {
                vertex_data.extend(&bytemuck::bytes_of(vertex)[..vertex_stride]);
            }
            let first_index = indices.len() as u32;
            indices.extend(&mesh.indices);
            let mut level = LodLevel::new(error, first_index..indices.len() as u32, first_vertex);
            // A level without an error is drawn at any size.
            if error > 0.0 {
                level.edge_length = measure_edge_length(&[mesh]);
            }
            levels.push(level);
        }
        Self {
            levels,
            uv_scales,
            vertex_stride,
            has_wide_indices,
            vertex_data: vertex_data.into(),
            index_data: pack_indices(&indices, has_wide_indices),
            ..bounding_volumes
        }
    }
}

/// Returns the [`LodLevel::edge_length`] of `meshes`.
pub(super) fn measure_edge_length(meshes: &[Mesh]) -> f32 {
    let mut sizes = TriangleSizes::default();
    for mesh in meshes {
        if mesh.vertices.iter().any(|vertex| vertex.normal == 0) {
            return f32::INFINITY;
        }
        sizes.add_triangles(mesh, mesh.indices.as_chunks().0);
    }
    sizes.compute_edge_length()
}

/// Returns `indices` with 32 bits each if `has_wide_indices`, and otherwise with 16.
pub(super) fn pack_indices(indices: &[u32], has_wide_indices: bool) -> Bytes {
    let index_data: Vec<u8> = if has_wide_indices {
        bytemuck::pod_collect_to_vec(indices)
    } else {
        let narrow_indices: Vec<_> = indices.iter().map(|&index| index as u16).collect();
        bytemuck::pod_collect_to_vec(&narrow_indices)
    };
    index_data.into()
}
