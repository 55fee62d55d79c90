//! Packs the vertices, indices and points of all meshes into shared buffers.

use cave_scene::{
    AlphaMode, Material, PROXY_VERTEX_BYTES, RenderMesh, Topology, UNTEXTURED_VERTEX_BYTES,
};

use super::batch::{BatchResources, PipelineKey, VertexFormat};
use super::page_layout::{MeshOffsets, PageLayout, append_mesh_data, count_mesh_bytes};
use super::texture_layout::TextureArrayLayout;
use crate::gpu::BufferBuilder;

/// Points are stored in buffers of at most this many bytes, which every GPU can bind as storage.
const MAX_POINT_BUFFER_SIZE: usize = 64 << 20;
/// Every GPU can allocate a buffer of this many bytes. Only a single mesh can make one larger.
const MAX_MESH_BUFFER_SIZE: usize = 256 << 20;

/// The contents of the geometry buffers. Buffer indices count the pools of `page_layout` first, and
/// then `resident_buffers`.
pub(super) struct Geometry {
    pub page_layout: PageLayout,
    pub resident_buffers: Vec<ResidentBuffer>,
}

/// A buffer whose contents are uploaded with the scene.
pub(super) struct ResidentBuffer {
    pub contents: BufferBuilder,
    /// It has either points, or vertices and indices.
    pub has_points: bool,
}

/// Where a mesh is in the geometry buffers.
#[derive(Clone, Copy)]
pub(super) struct MeshLocation {
    pub buffer_index: usize,
    /// If the mesh is streamed, its offsets are relative to this page.
    pub page: Option<u32>,
    pub offsets: MeshOffsets,
}

impl Geometry {
    pub fn new(page_layout: PageLayout) -> Self {
        Self { page_layout, resident_buffers: Vec::new() }
    }

    /// Returns the location of the mesh with `mesh_index`, and appends it unless it is streamed.
    pub fn locate_mesh(&mut self, mesh_index: usize, mesh: &RenderMesh) -> MeshLocation {
        let pools = &self.page_layout.pools;
        if let Some(location) = self.page_layout.locations[mesh_index] {
            return MeshLocation {
                buffer_index: pools.get_pool(location.page),
                page: Some(location.page),
                offsets: location.offsets,
            };
        }
        let has_points = mesh.topology == Topology::Points;
        let max_size = if has_points { MAX_POINT_BUFFER_SIZE } else { MAX_MESH_BUFFER_SIZE };
        let buffers = &mut self.resident_buffers;
        let last_index = buffers.iter().rposition(|buffer| buffer.has_points == has_points);
        let index = last_index
            .filter(|&index| buffers[index].contents.size() + count_mesh_bytes(mesh) <= max_size)
            .unwrap_or_else(|| {
                buffers.push(ResidentBuffer { contents: BufferBuilder::default(), has_points });
                buffers.len() - 1
            });
        MeshLocation {
            buffer_index: pools.slot_counts.len() + index,
            page: None,
            offsets: append_mesh_data(&mut buffers[index].contents, mesh),
        }
    }
}

/// Returns the key for the objects of `mesh` that are not mirrored.
pub(super) fn create_pipeline_key(mesh: &RenderMesh, material: &Material) -> PipelineKey {
    if mesh.topology == Topology::Points {
        return PipelineKey {
            // Points are not sorted, so translucent ones use alpha-to-coverage.
            alpha_mode: material.alpha_mode.min(AlphaMode::Mask),
            topology: Topology::Points,
            has_base_color_texture: false,
            has_surface_textures: false,
            unlit: true,
            double_sided: true,
            mirrored: false,
            vertex_format: VertexFormat::Untextured,
        };
    }
    let [base_color_texture, surface_textures @ ..] = &material.textures;
    PipelineKey {
        alpha_mode: material.alpha_mode,
        topology: mesh.topology,
        has_base_color_texture: base_color_texture.is_some(),
        has_surface_textures: surface_textures.iter().any(Option::is_some),
        unlit: material.unlit,
        double_sided: material.double_sided,
        mirrored: false,
        vertex_format: match mesh.cluster.vertex_stride {
            UNTEXTURED_VERTEX_BYTES => VertexFormat::Untextured,
            PROXY_VERTEX_BYTES => VertexFormat::Proxy,
            _ => VertexFormat::Textured,
        },
    }
}

pub(super) fn select_batch_resources(
    mesh: &RenderMesh,
    texture_layout: &TextureArrayLayout,
) -> BatchResources {
    match mesh.topology {
        Topology::Points => BatchResources::Points,
        Topology::Triangles | Topology::Lines => {
            BatchResources::Textures(texture_layout.set_indices[mesh.material])
        }
    }
}
