//! The buffers of a scene's vertices, indices and points, and the table of its resident pages.

use std::sync::Arc;

use cave_scene::MAX_CLUSTER_POINTS;
use glam::uvec2;
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use super::geometry::{Geometry, ResidentBuffer};
use super::page_layout::PAGE_BYTES;
use crate::bind_groups::{BindGroupLayouts, PointBindings};
use crate::error::RenderError;
use crate::gpu::{BufferBuilder, Gpu, TextureOptions};

/// The entry of the page table for a page that is not on the GPU, as in `gpu_culling.wgsl`.
pub(crate) const NO_SLOT: u32 = u32::MAX;
/// The page table is a texture, because the culling shader has no storage binding to spare.
const PAGE_TABLE_WIDTH: usize = 256;
/// Each point is drawn as a quad of two triangles.
pub(super) const QUAD_INDICES: [u16; 6] = [0, 1, 2, 2, 1, 3];
const VERTICES_PER_QUAD: u16 = 4;

pub(crate) struct GeometryBuffers {
    /// The pools of pages, followed by the buffers that are always resident.
    buffers: Vec<BoundBuffer>,
    /// The quads of one point cluster, which all point clouds share.
    pub quad_indices: wgpu::Buffer,
    /// The contents of each page.
    pub pages: Arc<[BufferBuilder]>,
    /// For each page, its slot within its pool, or [`NO_SLOT`].
    pub page_table: wgpu::TextureView,
}

/// A buffer of which only the start is bound. wgpu clears whatever is bound, which would make the
/// unused slots of a pool occupy memory, and delay the first frame.
struct BoundBuffer {
    buffer: wgpu::Buffer,
    size: u64,
    /// It is present if the buffer has points.
    point_bind_group: Option<wgpu::BindGroup>,
}

impl BoundBuffer {
    fn new(gpu: &Gpu, layouts: &BindGroupLayouts, buffer: wgpu::Buffer, size: u64) -> Self {
        let point_bind_group = buffer.usage().contains(BufferUsages::STORAGE).then(|| {
            let points = wgpu::BufferBinding {
                buffer: &buffer,
                offset: 0,
                size: wgpu::BufferSize::new(size),
            };
            gpu.create_bind_group(&layouts.points, &PointBindings { points: &points })
        });
        Self { buffer, size, point_bind_group }
    }
}

impl GeometryBuffers {
    /// Uploads the resident buffers, and allocates empty pools.
    pub(super) fn upload(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        geometry: Geometry,
    ) -> Result<Self, RenderError> {
        let Geometry { page_layout, resident_buffers } = geometry;
        let mut buffers = Vec::new();
        for slot_count in &page_layout.pools.slot_counts {
            let size = slot_count * PAGE_BYTES;
            gpu.reserve_resource_memory("the geometry on the GPU", size);
            let usage = select_usage(page_layout.has_points) | BufferUsages::COPY_DST;
            let pool = gpu.create_buffer("streamed geometry", size, usage)?;
            buffers.push(BoundBuffer::new(gpu, layouts, pool, PAGE_BYTES as u64));
        }
        for ResidentBuffer { contents, has_points } in resident_buffers {
            let buffer = contents.upload(gpu, "geometry", select_usage(has_points))?;
            let size = buffer.size();
            buffers.push(BoundBuffer::new(gpu, layouts, buffer, size));
        }
        let quad_indices: Vec<u16> = (0..MAX_CLUSTER_POINTS as u16)
            .flat_map(|quad| QUAD_INDICES.map(|corner| VERTICES_PER_QUAD * quad + corner))
            .collect();
        let row_count = page_layout.pages.len() / PAGE_TABLE_WIDTH + 1;
        Ok(Self {
            buffers,
            quad_indices: gpu.upload_buffer("quad indices", &quad_indices, BufferUsages::INDEX)?,
            pages: page_layout.pages.into(),
            page_table: gpu.create_texture_view(&TextureOptions::new(
                "page table",
                uvec2(PAGE_TABLE_WIDTH as u32, row_count as u32),
                TextureFormat::R32Uint,
                TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
            ))?,
        })
    }

    pub fn buffer(&self, buffer_index: usize) -> &wgpu::Buffer {
        &self.buffers[buffer_index].buffer
    }

    /// Returns the part of a buffer that draws may read.
    pub fn bound_slice(&self, buffer_index: usize) -> wgpu::BufferSlice<'_> {
        let BoundBuffer { buffer, size, .. } = &self.buffers[buffer_index];
        buffer.slice(..size)
    }

    /// Returns `None` if the buffer has no points.
    pub fn point_bind_group(&self, buffer_index: usize) -> Option<&wgpu::BindGroup> {
        self.buffers[buffer_index].point_bind_group.as_ref()
    }

    /// Extends the bound part of each pool to its entry of `slot_counts`.
    pub fn set_used_slot_counts(
        &mut self,
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        slot_counts: impl Iterator<Item = usize>,
    ) {
        for (pool, slot_count) in self.buffers.iter_mut().zip(slot_counts) {
            let size = (slot_count * PAGE_BYTES) as u64;
            if size > pool.size {
                *pool = BoundBuffer::new(gpu, layouts, pool.buffer.clone(), size);
            }
        }
    }

    /// Replaces the page table by `slots`, which has an entry for each page.
    pub fn write_page_table(&self, gpu: &Gpu, slots: &[u32]) {
        let texture = self.page_table.texture();
        let mut texels = slots.to_vec();
        texels.resize(PAGE_TABLE_WIDTH * texture.height() as usize, NO_SLOT);
        gpu.write_texture(texture, 0, bytemuck::cast_slice(&texels));
    }
}

fn select_usage(has_points: bool) -> BufferUsages {
    let mesh_usage = BufferUsages::VERTEX | BufferUsages::INDEX;
    if has_points { mesh_usage | BufferUsages::STORAGE } else { mesh_usage }
}
