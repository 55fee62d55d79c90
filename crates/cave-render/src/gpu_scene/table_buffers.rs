//! The storage buffers that describe a scene to the culling shader.

use cave_scene::ColorOverride;
use wgpu::BufferUsages;

use super::draw_tables::DrawTables;
use crate::error::RenderError;
use crate::gpu::Gpu;
use crate::shader_types::OverrideUniform;

pub(crate) struct TableBuffers {
    pub objects: wgpu::Buffer,
    pub mesh_groups: wgpu::Buffer,
    pub lods: wgpu::Buffer,
    pub draws: wgpu::Buffer,
    /// One `ColorOverride` for each object.
    pub color_overrides: wgpu::Buffer,
    /// One `OverrideUniform`.
    pub overrides: wgpu::Buffer,
    /// The length of `objects`, including the unused entries for the application's instances.
    pub object_capacity: usize,
    pub draw_count: usize,
    pub batch_count: usize,
    /// See [`DrawTables::visibility_bit_count`].
    pub visibility_bit_count: u64,
}

impl TableBuffers {
    pub(super) fn upload(gpu: &Gpu, tables: &DrawTables) -> Result<Self, RenderError> {
        let storage = BufferUsages::STORAGE;
        Ok(Self {
            objects: gpu.upload_buffer("objects", &tables.objects, storage)?,
            mesh_groups: gpu.upload_buffer("mesh groups", &tables.mesh_groups, storage)?,
            lods: gpu.upload_buffer("levels of detail", &tables.lods, storage)?,
            draws: gpu.upload_buffer("draws", &tables.draws, storage)?,
            color_overrides: gpu.create_buffer(
                "color overrides",
                size_of::<ColorOverride>() * tables.objects.len(),
                storage | BufferUsages::COPY_DST,
            )?,
            overrides: gpu.create_uniform_buffer::<OverrideUniform>("overrides")?,
            object_capacity: tables.objects.len(),
            draw_count: tables.draws.len(),
            batch_count: tables.batches.len(),
            visibility_bit_count: tables.visibility_bit_count,
        })
    }
}
