//! The culling shader's intermediate results and outputs, which the shader documents.

use wgpu::BufferUsages;
use wgpu::util::{DispatchIndirectArgs, DrawIndexedIndirectArgs};

use super::cull_job::{DrawStats, compute_max_transparent_draws};
use crate::error::RenderError;
use crate::gpu::Gpu;
use crate::gpu_scene::GpuScene;
use crate::shader_types::GpuInstance;

// The levels of the bit set, as in `shaders/lib/compaction.wgsl`.
const BITS_PER_WORD: usize = 32;
const WORDS_PER_BLOCK: usize = 32;
const BLOCKS_PER_SUPERBLOCK: usize = 32;

pub(super) const WORD_SIZE: usize = size_of::<u32>();
/// An object index and a LOD index.
const WORDS_PER_SELECTION: usize = 2;
const WORK_LIST_COUNT: usize = 3;

/// The lists in `work_lists`, in the order of the shader's `dispatch_sizes`.
#[derive(Clone, Copy)]
pub(super) enum WorkList {
    DirtyBlocks,
    VisibleDraws,
    VisibleObjects,
}

pub(super) struct CullBuffers {
    pub visibility_bits: wgpu::Buffer,
    pub prefix_sums: wgpu::Buffer,
    pub work_lists: wgpu::Buffer,
    pub dispatch_sizes: wgpu::Buffer,
    pub instances: wgpu::Buffer,
    /// One [`DrawStats`], followed by the commands.
    pub draw_output: wgpu::Buffer,
    pub command_counts: wgpu::Buffer,
    /// The size of the bit set in superblocks.
    pub superblock_count: u32,
}

impl WorkList {
    /// Returns the offset in `dispatch_sizes` of the arguments for this list.
    pub fn get_dispatch_offset(self) -> u64 {
        self as u64 * size_of::<DispatchIndirectArgs>() as u64
    }
}

impl CullBuffers {
    pub fn new(gpu: &Gpu, scene: &GpuScene) -> Result<Self, RenderError> {
        // There is at least one unused bit, so that the end of the last draw has a rank too.
        let bits_per_superblock = BITS_PER_WORD * WORDS_PER_BLOCK * BLOCKS_PER_SUPERBLOCK;
        let superblock_count = scene.tables.visibility_bit_count as usize / bits_per_superblock + 1;
        let block_count = superblock_count * BLOCKS_PER_SUPERBLOCK;
        let word_count = block_count * WORDS_PER_BLOCK;
        let object_capacity = scene.tables.object_capacity;
        let draw_count = scene.tables.draw_count;
        let transparent_capacity = compute_max_transparent_draws(scene);
        let entry_count = block_count + draw_count + WORDS_PER_SELECTION * object_capacity;
        let command_count = (draw_count + transparent_capacity).max(1);
        let storage = BufferUsages::STORAGE;
        let indirect = storage | BufferUsages::INDIRECT | BufferUsages::COPY_DST;
        Ok(Self {
            visibility_bits: gpu.create_buffer(
                "visibility bits",
                WORD_SIZE * (word_count + superblock_count),
                storage,
            )?,
            prefix_sums: gpu.create_buffer(
                "prefix sums",
                WORD_SIZE * (word_count + block_count + superblock_count),
                storage,
            )?,
            work_lists: gpu.create_buffer(
                "work lists",
                WORD_SIZE * (WORK_LIST_COUNT + entry_count),
                storage | BufferUsages::COPY_DST,
            )?,
            dispatch_sizes: gpu.create_buffer(
                "dispatch sizes",
                size_of::<DispatchIndirectArgs>() * WORK_LIST_COUNT,
                indirect,
            )?,
            instances: gpu.create_buffer(
                "instances",
                size_of::<GpuInstance>() * (object_capacity + transparent_capacity),
                storage | BufferUsages::VERTEX,
            )?,
            draw_output: gpu.create_buffer(
                "draw commands",
                get_command_offset(command_count as u32) as usize,
                indirect | BufferUsages::COPY_SRC,
            )?,
            command_counts: gpu.create_buffer(
                "command counts",
                WORD_SIZE * scene.tables.batch_count.max(1),
                indirect | BufferUsages::COPY_SRC,
            )?,
            superblock_count: superblock_count as u32,
        })
    }

    /// Records the commands that reset the lengths of the work lists, the command counts and the
    /// statistics.
    pub fn clear_counters(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.clear_buffer(&self.work_lists, 0, Some((WORD_SIZE * WORK_LIST_COUNT) as u64));
        encoder.clear_buffer(&self.command_counts, 0, None);
        encoder.clear_buffer(&self.draw_output, 0, Some(get_command_offset(0)));
    }
}

/// Returns the offset in `draw_output` of the command with `command_index`.
pub(super) fn get_command_offset(command_index: u32) -> u64 {
    (size_of::<DrawStats>() + size_of::<DrawIndexedIndirectArgs>() * command_index as usize) as u64
}
