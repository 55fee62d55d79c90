//! Batches, and the keys by which draws are sorted into them.

use std::ops::Range;

use cave_scene::{AlphaMode, Topology};

use super::texture_layout::TextureSet;

/// The properties that select a mesh pipeline. Batches that are lit in the same way are drawn in
/// the derived order, so the order of the fields affects the result for coplanar surfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PipelineKey {
    pub alpha_mode: AlphaMode,
    pub topology: Topology,
    pub has_base_color_texture: bool,
    /// Whether there is an emissive, metallic-roughness, normal or occlusion texture.
    pub has_surface_textures: bool,
    pub unlit: bool,
    pub double_sided: bool,
    /// Whether the objects' transforms are reflections, which reverse the winding order.
    pub mirrored: bool,
    pub vertex_format: VertexFormat,
}

/// The layout of a mesh's vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum VertexFormat {
    Textured,
    /// It ends before the texture coordinates.
    Untextured,
    /// An untextured vertex, or a corner of a splat.
    Proxy,
}

/// The contents of a batch's bind group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BatchResources {
    /// An index into `TextureArrayLayout::texture_sets`.
    Textures(u32),
    Points,
}

/// The properties that all draws of a batch share. It is small, because a scene may have millions of draws.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BatchKey {
    /// Whether it has points that are rasterized in compute. Those batches come last.
    pub is_compute: bool,
    /// Whether it is lit for each vertex. Such triangles are distant, so they are drawn late.
    pub has_small_triangles: bool,
    pub pipeline_key: PipelineKey,
    pub resources: BatchResources,
    /// Whether indices have 32 bits, instead of 16.
    pub has_wide_indices: bool,
    pub has_app_meshes: bool,
    /// An index into `GeometryBuffers::buffers`.
    pub buffer_index: u32,
}

/// Everything needed to record one multi-draw call.
pub(crate) struct Batch {
    /// Indices into the draw table.
    pub draws: Range<u32>,
    pub pipeline_key: PipelineKey,
    /// Whether its triangles cover so few pixels that they are lit for each vertex.
    pub has_small_triangles: bool,
    /// Whether it draws the application's shapes, instead of the scene's meshes.
    pub has_app_meshes: bool,
    /// The buffer of [`GeometryBuffers`](super::geometry_buffers::GeometryBuffers) that it reads.
    pub buffer_index: usize,
    pub index_format: wgpu::IndexFormat,
    /// The material textures. Point clouds have none.
    pub(super) texture_set: Option<TextureSet>,
    /// The binding of `texture_set`.
    pub texture_bind_group: Option<wgpu::BindGroup>,
}

/// The draws of the points in one buffer that are rasterized in compute.
pub(crate) struct ComputePointBatch {
    /// It counts from the first [`Batch`].
    pub batch_index: usize,
    /// An index into the draw table.
    pub first_draw: u32,
    pub buffer_index: usize,
}
