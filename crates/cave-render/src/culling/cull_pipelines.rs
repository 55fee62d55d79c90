//! The compute pipelines of the culling shader, and the order of their dispatches.

use std::sync::OnceLock;

use super::cull_bindings::{SceneBindGroup, SceneBindGroups};
use super::cull_buffers::{CullBuffers, WorkList};
use super::cull_job::{CullJob, CullJobLayouts};
use crate::gpu::{ComputePipelineBuilder, Gpu};
use crate::shader_types::WORKGROUP_SIZE;
use crate::shaders;

/// The workgroup size of `prefix_sum_blocks`, which has an invocation for each superblock.
const SUPERBLOCKS_PER_WORKGROUP: u32 = 64;

pub(super) struct CullPipelines {
    cull_objects: Kernel,
    write_dispatch_sizes: Kernel,
    prefix_sum_words: Kernel,
    prefix_sum_blocks: Kernel,
    prefix_sum_superblocks: Kernel,
    write_instances: Kernel,
    write_commands: Kernel,
    clear_dirty_blocks: Kernel,
    write_transparent_draws: Kernel,
    selection_builder: KernelBuilder,
    /// Created on first use, since only the simulator needs them.
    debug_kernels: OnceLock<DebugKernels>,
}

struct DebugKernels {
    color_all_as_outside: Kernel,
    color_candidates_by_containment: Kernel,
}

/// A pipeline and its bind group 1.
struct Kernel {
    pipeline: wgpu::ComputePipeline,
    scene_bind_group: wgpu::BindGroup,
}

/// Builds the kernels that have the same bindings.
struct KernelBuilder {
    pipeline_builder: ComputePipelineBuilder,
    scene_bind_group: wgpu::BindGroup,
}

impl CullPipelines {
    /// `sample_count` is that of the depth buffers for occlusion culling.
    pub fn new(
        gpu: &Gpu,
        job_layouts: &CullJobLayouts,
        scene_groups: SceneBindGroups,
        sample_count: u32,
    ) -> Self {
        let module = shaders::GPU_CULLING.select_variant(sample_count).create_module(&gpu.device);
        let create_builder = |job_layout, scene_group: SceneBindGroup| KernelBuilder {
            pipeline_builder: ComputePipelineBuilder::new(
                gpu,
                module.clone(),
                &[job_layout, &scene_group.layout],
                vec![("SAMPLE_COUNT", sample_count.into())],
            ),
            scene_bind_group: scene_group.bind_group,
        };
        let selection = create_builder(&job_layouts.selection, scene_groups.selection);
        let dispatch = create_builder(&job_layouts.params, scene_groups.dispatch);
        let instances = create_builder(&job_layouts.params, scene_groups.instances);
        let compaction = create_builder(&job_layouts.params, scene_groups.compaction);
        let transparency = create_builder(&job_layouts.transparency, scene_groups.transparency);
        Self {
            cull_objects: selection.build(gpu, "cull_objects"),
            write_dispatch_sizes: dispatch.build(gpu, "write_dispatch_sizes"),
            prefix_sum_words: compaction.build(gpu, "prefix_sum_words"),
            prefix_sum_blocks: compaction.build(gpu, "prefix_sum_blocks"),
            prefix_sum_superblocks: compaction.build(gpu, "prefix_sum_superblocks"),
            write_instances: instances.build(gpu, "write_instances"),
            write_commands: compaction.build(gpu, "write_commands"),
            clear_dirty_blocks: compaction.build(gpu, "clear_dirty_blocks"),
            write_transparent_draws: transparency.build(gpu, "write_transparent_draws"),
            selection_builder: selection,
            debug_kernels: OnceLock::new(),
        }
    }

    /// Records the pass that writes the instances and commands of `job`. The counters in `buffers`
    /// must be zero.
    pub fn record_culling(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        buffers: &CullBuffers,
        job: &CullJob,
    ) {
        let mut pass = begin_compute_pass(encoder);
        if job.candidate_count > 0 {
            pass.set_bind_group(0, &job.selection_bind_group, &[]);
            self.cull_objects.dispatch_items(&mut pass, job.candidate_count);
            pass.set_bind_group(0, &job.params_bind_group, &[]);
            self.record_compaction(&mut pass, buffers);
        }
        pass.set_bind_group(0, &job.transparency_bind_group, &[]);
        self.write_transparent_draws.dispatch_items(&mut pass, job.transparent_count);
    }

    /// Records a pass that gives each of the first `object_count` objects the containment colour
    /// for its result in the frustum test of `job`.
    pub fn record_containment_colors(
        &self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        job: &CullJob,
        object_count: u32,
    ) {
        let builder = &self.selection_builder;
        let kernels = self.debug_kernels.get_or_init(|| DebugKernels {
            color_all_as_outside: builder.build(gpu, "color_all_as_outside"),
            color_candidates_by_containment: builder.build(gpu, "color_candidates_by_containment"),
        });
        let mut pass = begin_compute_pass(encoder);
        pass.set_bind_group(0, &job.selection_bind_group, &[]);
        kernels.color_all_as_outside.dispatch_items(&mut pass, object_count);
        kernels.color_candidates_by_containment.dispatch_items(&mut pass, job.candidate_count);
    }

    fn record_compaction(&self, pass: &mut wgpu::ComputePass, buffers: &CullBuffers) {
        let superblock_workgroup_count =
            buffers.superblock_count.div_ceil(SUPERBLOCKS_PER_WORKGROUP);
        self.write_dispatch_sizes.dispatch_workgroups(pass, 1);
        self.prefix_sum_words.dispatch_list(pass, buffers, WorkList::DirtyBlocks);
        self.prefix_sum_blocks.dispatch_workgroups(pass, superblock_workgroup_count);
        self.prefix_sum_superblocks.dispatch_workgroups(pass, 1);
        self.write_instances.dispatch_list(pass, buffers, WorkList::VisibleObjects);
        self.write_commands.dispatch_list(pass, buffers, WorkList::VisibleDraws);
        self.clear_dirty_blocks.dispatch_list(pass, buffers, WorkList::DirtyBlocks);
    }
}

impl KernelBuilder {
    fn build(&self, gpu: &Gpu, entry_point: &str) -> Kernel {
        Kernel {
            pipeline: self.pipeline_builder.build(gpu, entry_point),
            scene_bind_group: self.scene_bind_group.clone(),
        }
    }
}

impl Kernel {
    /// Dispatches at least one invocation for each of `item_count` items.
    fn dispatch_items(&self, pass: &mut wgpu::ComputePass, item_count: u32) {
        self.dispatch_workgroups(pass, item_count.div_ceil(WORKGROUP_SIZE));
    }

    fn dispatch_workgroups(&self, pass: &mut wgpu::ComputePass, workgroup_count: u32) {
        if workgroup_count > 0 {
            self.bind_pipeline(pass);
            pass.dispatch_workgroups(workgroup_count, 1, 1);
        }
    }

    /// Dispatches at least one invocation for each entry of `list`.
    fn dispatch_list(&self, pass: &mut wgpu::ComputePass, buffers: &CullBuffers, list: WorkList) {
        self.bind_pipeline(pass);
        pass.dispatch_workgroups_indirect(&buffers.dispatch_sizes, list.get_dispatch_offset());
    }

    fn bind_pipeline(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(1, &self.scene_bind_group, &[]);
    }
}

fn begin_compute_pass(encoder: &mut wgpu::CommandEncoder) -> wgpu::ComputePass<'_> {
    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
        label: Some("culling"),
        timestamp_writes: None,
    })
}
