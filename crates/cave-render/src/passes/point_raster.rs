//! Rasterizes small points in compute, which is many times faster than drawing a quad for each.
//! `shaders/point_raster.wgsl` explains the method. It needs 64-bit atomics.

use glam::{UVec2, UVec4};
use wgpu::util::DispatchIndirectArgs;
use wgpu::{BufferUsages, Features};

use super::mesh::CulledScene;
use super::view_uniforms::ViewUniforms;
use crate::bind_groups::BindGroupLayouts;
use crate::error::RenderError;
use crate::gpu::{
    ComputePipelineBuilder, DepthAccess, Gpu, RenderPipelineBuilder, ViewFormat,
    create_depth_state, declare_bind_group,
};
use crate::gpu_scene::ComputePointBatch;
use crate::shaders;

/// The points of one cluster are interleaved among this many workgroups.
const WORKGROUPS_PER_CLUSTER: u32 = 8;
/// The widest point that the shader draws, in the pixels of its view.
pub(crate) const MAX_RASTERIZED_POINT_PIXELS: f64 = 64.0;

declare_bind_group! {
    struct TargetBindings in COMPUTE {
        0 => view: UniformBuffer,
        1 => target_size: UniformBuffer,
        2 => pixels: ReadWriteBuffer,
    }
}

declare_bind_group! {
    struct BatchBindings in COMPUTE {
        0 => materials: UnsignedTexture,
        1 => instances: ReadOnlyBuffer,
        2 => draw_output: ReadOnlyBuffer,
        3 => batch: UniformBuffer,
    }
}

declare_bind_group! {
    struct ResolveBindings in FRAGMENT {
        0 => target_size: UniformBuffer,
        1 => pixels: ReadOnlyBuffer,
    }
}

pub(crate) struct PointRasterizer {
    raster_pipeline: wgpu::ComputePipeline,
    resolve_pipeline: wgpu::RenderPipeline,
    target_layout: wgpu::BindGroupLayout,
    resolve_layout: wgpu::BindGroupLayout,
    batches: Vec<BatchDispatch>,
}

struct BatchDispatch {
    batch_index: usize,
    buffer_index: usize,
    bind_group: wgpu::BindGroup,
    /// One [`DispatchIndirectArgs`], whose `y` is the batch's number of commands.
    arguments: wgpu::Buffer,
}

/// The pixels of all eyes of one view group.
pub(crate) struct PointTargets {
    pixels: wgpu::Buffer,
    raster_bind_group: wgpu::BindGroup,
    resolve_pipeline: wgpu::RenderPipeline,
    resolve_bind_group: wgpu::BindGroup,
}

impl PointRasterizer {
    /// Returns `None` if the scene has no such points, or the device cannot rasterize them.
    pub fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        culled: CulledScene,
        view_format: ViewFormat,
    ) -> Result<Option<Self>, RenderError> {
        let features = Features::SHADER_INT64 | Features::SHADER_INT64_ATOMIC_ALL_OPS;
        let point_batches = &culled.scene.compute_point_batches;
        if point_batches.is_empty() || !gpu.device.features().contains(features) {
            return Ok(None);
        }
        let target_layout = gpu.create_bind_group_layout::<TargetBindings>();
        let batch_layout = gpu.create_bind_group_layout::<BatchBindings>();
        let resolve_layout = gpu.create_bind_group_layout::<ResolveBindings>();
        let raster_module = shaders::POINT_RASTER.create_module(&gpu.device);
        let raster_layouts = [&target_layout, &batch_layout, &layouts.points];
        let raster_builder =
            ComputePipelineBuilder::new(gpu, raster_module, &raster_layouts, Vec::new());
        let resolve_module =
            shaders::POINT_RESOLVE.create_view_module(&gpu.device, view_format.multiview_mask);
        let resolve_builder = RenderPipelineBuilder {
            bind_group_layouts: &[&layouts.view, &resolve_layout],
            fragment_entry_point: Some("fs_resolve"),
            color_target: Some(view_format.color_format.into()),
            depth: Some(create_depth_state(DepthAccess::TestAndWrite)),
            sample_count: view_format.sample_count,
            multiview_mask: view_format.multiview_mask,
            ..RenderPipelineBuilder::new("point resolve", &resolve_module, "vs_resolve")
        };
        let create_dispatch = |batch| BatchDispatch::new(gpu, &batch_layout, culled, batch);
        Ok(Some(Self {
            raster_pipeline: raster_builder.build(gpu, "rasterize_points"),
            resolve_pipeline: resolve_builder.build(gpu),
            batches: point_batches.iter().map(create_dispatch).collect::<Result<_, _>>()?,
            target_layout,
            resolve_layout,
        }))
    }

    /// `view_uniforms` has `eye_count` eyes of `size` pixels. Returns `None` if their pixels exceed the size
    /// of a buffer.
    pub fn create_targets(
        &self,
        gpu: &Gpu,
        view_uniforms: &ViewUniforms,
        size: UVec2,
        eye_count: usize,
    ) -> Result<Option<PointTargets>, RenderError> {
        let byte_count = size_of::<u64>() * eye_count * size.as_usizevec2().element_product();
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST;
        if gpu.check_buffer_size("point pixels", byte_count, usage).is_err() {
            return Ok(None);
        }
        let pixels = gpu.create_buffer("point pixels", byte_count, usage)?;
        let dimensions = UVec4::new(size.x, size.y, eye_count as u32, 0);
        let target_size = gpu.upload_buffer("target size", &[dimensions], BufferUsages::UNIFORM)?;
        let raster_bindings = TargetBindings {
            view: view_uniforms.buffer(),
            target_size: &target_size,
            pixels: &pixels,
        };
        let resolve_bindings = ResolveBindings { target_size: &target_size, pixels: &pixels };
        Ok(Some(PointTargets {
            raster_bind_group: gpu.create_bind_group(&self.target_layout, &raster_bindings),
            resolve_pipeline: self.resolve_pipeline.clone(),
            resolve_bind_group: gpu.create_bind_group(&self.resolve_layout, &resolve_bindings),
            pixels,
        }))
    }

    /// Records the pass that adds the points of the last culling job to `targets`.
    pub fn rasterize_points(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        culled: CulledScene,
        targets: &PointTargets,
    ) {
        let count_offset = std::mem::offset_of!(DispatchIndirectArgs, y) as u64;
        for BatchDispatch { batch_index, arguments, .. } in &self.batches {
            culled.culler.copy_command_count(encoder, *batch_index, arguments, count_offset);
        }
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some("points"),
            timestamp_writes: None,
        });
        pass.set_pipeline(&self.raster_pipeline);
        pass.set_bind_group(0, &targets.raster_bind_group, &[]);
        for batch in &self.batches {
            pass.set_bind_group(1, &batch.bind_group, &[]);
            pass.set_bind_group(2, culled.scene.geometry.point_bind_group(batch.buffer_index), &[]);
            pass.dispatch_workgroups_indirect(&batch.arguments, 0);
        }
    }
}

impl BatchDispatch {
    fn new(
        gpu: &Gpu,
        layout: &wgpu::BindGroupLayout,
        CulledScene { scene, culler }: CulledScene,
        batch: &ComputePointBatch,
    ) -> Result<Self, RenderError> {
        let first_command = UVec4::X * batch.first_draw;
        let bindings = BatchBindings {
            materials: &scene.materials,
            instances: culler.instances(),
            draw_output: culler.draw_output(),
            batch: &gpu.upload_buffer("point batch", &[first_command], BufferUsages::UNIFORM)?,
        };
        let arguments = [WORKGROUPS_PER_CLUSTER, 0, 1];
        Ok(Self {
            batch_index: batch.batch_index,
            buffer_index: batch.buffer_index,
            bind_group: gpu.create_bind_group(layout, &bindings),
            arguments: gpu.upload_buffer("point dispatch", &arguments, BufferUsages::INDIRECT)?,
        })
    }
}

impl PointTargets {
    pub fn clear_pixels(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.clear_buffer(&self.pixels, 0, None);
    }

    /// Draws the points so far, in a pass whose first eye has `eye_index`.
    pub fn draw_pixels(&self, pass: &mut wgpu::RenderPass, eye_index: u32) {
        pass.set_pipeline(&self.resolve_pipeline);
        pass.set_bind_group(1, &self.resolve_bind_group, &[]);
        pass.draw(0..3, eye_index..eye_index + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::assert_bindings_match;

    #[test]
    fn bindings_match_wgsl() {
        assert_bindings_match::<TargetBindings>(&shaders::POINT_RASTER, 0);
        assert_bindings_match::<BatchBindings>(&shaders::POINT_RASTER, 1);
        assert_bindings_match::<ResolveBindings>(&shaders::POINT_RESOLVE, 1);
    }
}
