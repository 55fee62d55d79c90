//! The inputs of one run of the culling shader.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cave_scene::{ColorOverride, HierarchyQuery};
use glam::{DMat4, UVec2, Vec4};
use wgpu::BufferUsages;

use crate::error::RenderError;
use crate::gpu::{Gpu, declare_bind_group};
use crate::gpu_scene::GpuScene;
use crate::shader_types::{CullUniform, GpuCandidateRange, SkipVisibility, encode_plane};

/// A double-sided transparent object is drawn twice.
const MAX_DRAWS_PER_TRANSPARENT_OBJECT: usize = 2;

declare_bind_group! {
    struct ParamsBindings in COMPUTE {
        0 => params: UniformBuffer,
    }
}

declare_bind_group! {
    struct SelectionJobBindings in COMPUTE {
        0 => params: UniformBuffer,
        1 => candidate_ranges: ReadOnlyBuffer,
        3 => visible_last_frame: ReadWriteBuffer,
        4 => depth_pyramid: UnfilterableTexture,
        5 => left_depth: DepthTexture,
        6 => right_depth: DepthTexture,
    }
}

declare_bind_group! {
    struct TransparencyJobBindings in COMPUTE {
        0 => params: UniformBuffer,
        2 => transparent_draws: ReadOnlyBuffer,
        4 => depth_pyramid: UnfilterableTexture,
        5 => left_depth: DepthTexture,
        6 => right_depth: DepthTexture,
    }
}

/// The layouts of bind group 0.
pub(super) struct CullJobLayouts {
    pub params: wgpu::BindGroupLayout,
    pub selection: wgpu::BindGroupLayout,
    pub transparency: wgpu::BindGroupLayout,
}

/// What a job culls, and against what. Positions are in world space.
#[derive(Clone, Copy, Default)]
pub(crate) struct CullParams<'a> {
    /// The objects to test.
    pub candidates: &'a [Range<u32>],
    /// The entries of a `SortedDrawList`. Without them, no transparent object is drawn.
    pub transparent_draws: &'a [u32],
    /// It has at most two frusta.
    pub query: HierarchyQuery<'a>,
    /// Objects with a smaller ratio of radius to distance are culled.
    pub min_radius_per_distance: f64,
    /// The angle in radians to which a point of a point cloud may be enlarged.
    pub min_point_angle: f64,
    /// Points that subtend less than this angle in radians get the draws for compute.
    pub max_compute_point_angle: f64,
    /// Enables the test against the job's [`OcclusionInputs`].
    pub occlusion_views: Option<OcclusionViews>,
    pub skip_visibility: SkipVisibility,
    /// Used only by `GpuCuller::color_by_containment`.
    pub containment_colors: ContainmentColors,
}

/// The cameras that the depth buffers were drawn with.
#[derive(Clone, Copy, Default)]
pub(crate) struct OcclusionViews {
    /// The size of each depth buffer in pixels.
    pub viewport_size: UVec2,
    pub left_clip_from_world: DMat4,
    pub right_clip_from_world: DMat4,
}

/// A debug colour for each result of the frustum test.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ContainmentColors {
    pub inside: ColorOverride,
    pub intersecting: ColorOverride,
    pub outside: ColorOverride,
}

/// The resources of the occlusion test.
pub(super) struct OcclusionInputs {
    pub depth_pyramid: wgpu::TextureView,
    pub left_depth: wgpu::TextureView,
    pub right_depth: wgpu::TextureView,
    /// One `u32` for each object: whether it passed its last occlusion test.
    pub visible_last_frame: wgpu::Buffer,
}

/// The amount of geometry that passed culling.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DrawStats {
    /// Each cluster of a large mesh or point cloud counts as an object.
    pub object_count: u32,
    /// For one eye. A point that is drawn as a quad counts as two triangles.
    pub triangle_count: u32,
    /// The points that are rasterized in compute, for both eyes at once.
    pub point_count: u32,
}

/// The input buffers of one culling run. Buffer writes take effect before the frame's submission,
/// so each run within a frame needs its own job.
pub(crate) struct CullJob {
    pub(super) params_bind_group: wgpu::BindGroup,
    pub(super) selection_bind_group: wgpu::BindGroup,
    pub(super) transparency_bind_group: wgpu::BindGroup,
    /// Receives the run's [`DrawStats`].
    pub(super) stats_readback: wgpu::Buffer,
    pub(super) candidate_count: u32,
    pub(super) transparent_count: u32,
    /// The length of the scene's draw table.
    draw_count: u32,
    params: wgpu::Buffer,
    candidate_ranges: wgpu::Buffer,
    transparent_draws: wgpu::Buffer,
    /// Scratch space, which is kept to avoid an allocation in each frame.
    packed_ranges: Vec<GpuCandidateRange>,
}

impl DrawStats {
    pub(crate) fn accumulate(&mut self, other: Self) {
        self.object_count += other.object_count;
        self.triangle_count = self.triangle_count.saturating_add(other.triangle_count);
        self.point_count = self.point_count.saturating_add(other.point_count);
    }
}

impl CullJobLayouts {
    /// `sample_count` is that of the depth buffers for occlusion culling.
    pub fn new(gpu: &Gpu, sample_count: u32) -> Self {
        Self {
            params: gpu.create_bind_group_layout::<ParamsBindings>(),
            selection: gpu
                .create_multisampled_bind_group_layout::<SelectionJobBindings>(sample_count),
            transparency: gpu
                .create_multisampled_bind_group_layout::<TransparencyJobBindings>(sample_count),
        }
    }
}

impl CullJob {
    pub(super) fn new(
        gpu: &Gpu,
        layouts: &CullJobLayouts,
        scene: &GpuScene,
        occlusion_inputs: &OcclusionInputs,
    ) -> Result<Self, RenderError> {
        let storage = BufferUsages::STORAGE | BufferUsages::COPY_DST;
        let params = gpu.create_uniform_buffer::<CullUniform>("culling parameters")?;
        let ranges_size = size_of::<GpuCandidateRange>() * scene.max_range_count();
        let candidate_ranges = gpu.create_buffer("candidate ranges", ranges_size, storage)?;
        let draws_size = size_of::<u32>() * compute_max_transparent_draws(scene).max(1);
        let transparent_draws = gpu.create_buffer("transparent draws", draws_size, storage)?;
        let selection = SelectionJobBindings {
            params: &params,
            candidate_ranges: &candidate_ranges,
            visible_last_frame: &occlusion_inputs.visible_last_frame,
            depth_pyramid: &occlusion_inputs.depth_pyramid,
            left_depth: &occlusion_inputs.left_depth,
            right_depth: &occlusion_inputs.right_depth,
        };
        let transparency = TransparencyJobBindings {
            params: &params,
            transparent_draws: &transparent_draws,
            depth_pyramid: &occlusion_inputs.depth_pyramid,
            left_depth: &occlusion_inputs.left_depth,
            right_depth: &occlusion_inputs.right_depth,
        };
        Ok(Self {
            params_bind_group: gpu
                .create_bind_group(&layouts.params, &ParamsBindings { params: &params }),
            selection_bind_group: gpu.create_bind_group(&layouts.selection, &selection),
            transparency_bind_group: gpu.create_bind_group(&layouts.transparency, &transparency),
            stats_readback: gpu.create_buffer(
                "draw statistics",
                size_of::<DrawStats>(),
                BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            )?,
            candidate_count: 0,
            transparent_count: 0,
            draw_count: scene.tables.draw_count as u32,
            params,
            candidate_ranges,
            transparent_draws,
            packed_ranges: Vec::with_capacity(scene.max_range_count()),
        })
    }

    /// Sets the inputs of the job's next run.
    pub fn write_params(&mut self, gpu: &Gpu, params: &CullParams) {
        self.packed_ranges.clear();
        self.candidate_count = 0;
        for range in params.candidates.iter().filter(|range| !range.is_empty()) {
            self.packed_ranges.push(GpuCandidateRange {
                first_object: range.start,
                first_candidate: self.candidate_count,
            });
            self.candidate_count += range.end - range.start;
        }
        self.transparent_count = params.transparent_draws.len() as u32;
        gpu.write_buffer(&self.params, 0, &[self.create_uniform(params)]);
        gpu.write_buffer(&self.transparent_draws, 0, params.transparent_draws);
        gpu.write_buffer(&self.candidate_ranges, 0, &self.packed_ranges);
    }

    /// Waits for the GPU, and returns the result of the job's last run.
    pub(super) fn read_draw_stats(&self, gpu: &Gpu) -> Result<DrawStats, RenderError> {
        Ok(bytemuck::pod_read_unaligned(&gpu.read_buffer(&self.stats_readback)?))
    }

    fn create_uniform(&self, params: &CullParams) -> CullUniform {
        // The shader subtracts the rounded position, so the planes and matrices must use it too.
        let head_position = params.query.head_position.as_vec3();
        let world_from_relative = DMat4::from_translation(head_position.into());
        let mut planes = [Vec4::ZERO; 12];
        let frustum_planes = params.query.frusta.iter().flat_map(|frustum| &frustum.planes);
        for (encoded, &plane) in planes.iter_mut().zip(frustum_planes) {
            *encoded = encode_plane(Some(plane), head_position.into());
        }
        let views = params.occlusion_views.unwrap_or_default();
        CullUniform {
            planes,
            head_position,
            frustum_count: params.query.frusta.len() as u32,
            lod_error_floor: params.query.lod_error_floor as f32,
            lod_error_per_metre: params.query.lod_error_per_metre as f32,
            range_count: self.packed_ranges.len() as u32,
            candidate_count: self.candidate_count,
            containment_colors: bytemuck::cast(params.containment_colors),
            transparent_count: self.transparent_count,
            clip_from_relative: [views.left_clip_from_world, views.right_clip_from_world]
                .map(|clip_from_world| (clip_from_world * world_from_relative).as_mat4()),
            viewport_size: views.viewport_size.as_vec2(),
            min_radius_per_distance: params.min_radius_per_distance as f32,
            min_point_angle: params.min_point_angle as f32,
            skip_visibility: params.skip_visibility as u32,
            draw_count: self.draw_count,
            max_compute_point_angle: params.max_compute_point_angle as f32,
            padding: 0,
        }
    }
}

pub(super) fn compute_max_transparent_draws(scene: &GpuScene) -> usize {
    MAX_DRAWS_PER_TRANSPARENT_OBJECT * scene.transparent_objects.len()
}
