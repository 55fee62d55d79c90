//! Runs `shaders/gpu_culling.wgsl`, which explains the method, and records the indirect draws that
//! it writes. There is one set of outputs, so each run must be drawn before the next is recorded.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use glam::UVec2;
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use super::cull_bindings::SceneBindGroups;
use super::cull_buffers::{CullBuffers, WORD_SIZE, get_command_offset};
use super::cull_job::{
    CullJob, CullJobLayouts, DrawStats, OcclusionInputs, compute_max_transparent_draws,
};
use super::cull_pipelines::CullPipelines;
use super::depth_pyramid::DepthPyramidPipelines;
use crate::error::{LimitError, RenderError};
use crate::gpu::{DEPTH_FORMAT, Gpu, TextureOptions};
use crate::gpu_scene::GpuScene;
use crate::shader_types::WORKGROUP_SIZE;

pub(crate) struct GpuCuller {
    pub(super) depth_pyramid_pipelines: DepthPyramidPipelines,
    pipelines: CullPipelines,
    job_layouts: CullJobLayouts,
    buffers: CullBuffers,
    /// Bound by jobs that do no occlusion culling.
    placeholder_inputs: OcclusionInputs,
    /// An indirect count that is at least the length of any range of transparent draws.
    max_transparent_count: wgpu::Buffer,
    /// Without this feature every command of a batch is drawn, so the unused ones must be cleared.
    has_indirect_count: bool,
    draw_count: u32,
    /// That of the last job. No batch has more commands.
    candidate_count: AtomicU32,
}

impl GpuCuller {
    /// `sample_count` is that of the depth buffers for occlusion culling.
    pub fn new(gpu: &Gpu, scene: &GpuScene, sample_count: u32) -> Result<Self, RenderError> {
        check_draw_count(gpu, scene.tables.draw_count)?;
        let buffers = CullBuffers::new(gpu, scene)?;
        let job_layouts = CullJobLayouts::new(gpu, sample_count);
        let scene_groups = SceneBindGroups::new(gpu, scene, &buffers);
        Ok(Self {
            depth_pyramid_pipelines: DepthPyramidPipelines::new(gpu, sample_count),
            pipelines: CullPipelines::new(gpu, &job_layouts, scene_groups, sample_count),
            job_layouts,
            buffers,
            placeholder_inputs: create_placeholder_inputs(gpu, sample_count)?,
            max_transparent_count: gpu.upload_buffer(
                "maximum transparent draw count",
                &[compute_max_transparent_draws(scene) as u32],
                BufferUsages::INDIRECT,
            )?,
            has_indirect_count: gpu
                .device
                .features()
                .contains(wgpu::Features::MULTI_DRAW_INDIRECT_COUNT),
            draw_count: scene.tables.draw_count as u32,
            candidate_count: AtomicU32::new(0),
        })
    }

    /// Returns the vertex buffer of `GpuInstance`s that the indirect draws refer to.
    pub fn instances(&self) -> &wgpu::Buffer {
        &self.buffers.instances
    }

    /// Returns the buffer that has one [`DrawStats`], followed by the commands.
    pub fn draw_output(&self) -> &wgpu::Buffer {
        &self.buffers.draw_output
    }

    /// Records a copy of the number of commands of the batch with `batch_index` to `target_offset`.
    pub fn copy_command_count(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        batch_index: usize,
        target: &wgpu::Buffer,
        target_offset: u64,
    ) {
        let counts = &self.buffers.command_counts;
        let offset = (WORD_SIZE * batch_index) as u64;
        encoder.copy_buffer_to_buffer(counts, offset, target, target_offset, WORD_SIZE as u64);
    }

    /// Creates a job that does no occlusion culling.
    pub fn create_job(&self, gpu: &Gpu, scene: &GpuScene) -> Result<CullJob, RenderError> {
        self.create_occlusion_job(gpu, scene, &self.placeholder_inputs)
    }

    pub(super) fn create_occlusion_job(
        &self,
        gpu: &Gpu,
        scene: &GpuScene,
        inputs: &OcclusionInputs,
    ) -> Result<CullJob, RenderError> {
        CullJob::new(gpu, &self.job_layouts, scene, inputs)
    }

    /// Records the compute pass that replaces the indirect draws with the result of `job`.
    pub fn run_job(&self, encoder: &mut wgpu::CommandEncoder, job: &CullJob) {
        self.run_job_without_stats(encoder, job);
        let stats_size = size_of::<DrawStats>() as u64;
        encoder.copy_buffer_to_buffer(self.draw_output(), 0, &job.stats_readback, 0, stats_size);
    }

    /// Like [`Self::run_job`], but keeps the statistics of the job's previous run.
    pub(super) fn run_job_without_stats(&self, encoder: &mut wgpu::CommandEncoder, job: &CullJob) {
        self.candidate_count.store(job.candidate_count, Ordering::Relaxed);
        self.buffers.clear_counters(encoder);
        if !self.has_indirect_count {
            encoder.clear_buffer(self.draw_output(), get_command_offset(0), None);
        }
        self.pipelines.record_culling(encoder, &self.buffers, job);
    }

    /// Records a pass that gives each of the first `object_count` objects the containment colour
    /// for its result in the frustum test of `job`.
    pub fn color_by_containment(
        &self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        job: &CullJob,
        object_count: u32,
    ) {
        self.pipelines.record_containment_colors(gpu, encoder, job, object_count);
    }

    /// Draws the visible objects of the batch with `batch_index`, whose range in the draw table is
    /// `draws`.
    pub fn draw_batch(&self, pass: &mut wgpu::RenderPass, batch_index: usize, draws: &Range<u32>) {
        let count_offset = (WORD_SIZE * batch_index) as u64;
        // Some drivers spend time on each command up to the maximum count.
        let max_count = self.candidate_count.load(Ordering::Relaxed).max(1);
        let commands = draws.start..draws.end.min(draws.start.saturating_add(max_count));
        self.draw_indirect(pass, &commands, &self.buffers.command_counts, count_offset);
    }

    /// Draws a range of the entries of the last job's `transparent_draws`.
    pub fn draw_transparent_range(&self, pass: &mut wgpu::RenderPass, entries: &Range<u32>) {
        let commands = self.draw_count + entries.start..self.draw_count + entries.end;
        // These draws need no count buffer. But lavapipe 22 applies the last count buffer to a
        // later draw that has none, and so omits transparent objects.
        self.draw_indirect(pass, &commands, &self.max_transparent_count, 0);
    }

    fn draw_indirect(
        &self,
        pass: &mut wgpu::RenderPass,
        commands: &Range<u32>,
        count_buffer: &wgpu::Buffer,
        count_offset: u64,
    ) {
        let buffer = &self.buffers.draw_output;
        let offset = get_command_offset(commands.start);
        let max_count = commands.end - commands.start;
        if self.has_indirect_count {
            pass.multi_draw_indexed_indirect_count(
                buffer,
                offset,
                count_buffer,
                count_offset,
                max_count,
            );
        } else {
            pass.multi_draw_indexed_indirect(buffer, offset, max_count);
        }
    }
}

fn check_draw_count(gpu: &Gpu, draw_count: usize) -> Result<(), LimitError> {
    let max_workgroup_count = gpu.device.limits().max_compute_workgroups_per_dimension;
    let max_draw_count = max_workgroup_count as usize * WORKGROUP_SIZE as usize;
    if draw_count > max_draw_count {
        return Err(LimitError::DrawCount { draw_count, max_draw_count, adapter_name: gpu.name() });
    }
    Ok(())
}

fn create_placeholder_inputs(gpu: &Gpu, sample_count: u32) -> Result<OcclusionInputs, RenderError> {
    let describe_texture = |format| {
        TextureOptions::new("placeholder", UVec2::ONE, format, TextureUsages::TEXTURE_BINDING)
    };
    let depth_buffer = gpu
        .create_texture_view(&TextureOptions { sample_count, ..describe_texture(DEPTH_FORMAT) })?;
    Ok(OcclusionInputs {
        depth_pyramid: gpu.create_texture_view(&describe_texture(TextureFormat::R8Unorm))?,
        left_depth: depth_buffer.clone(),
        right_depth: depth_buffer,
        visible_last_frame: gpu.create_buffer("placeholder", WORD_SIZE, BufferUsages::STORAGE)?,
    })
}
