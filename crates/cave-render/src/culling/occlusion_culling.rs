//! Two-pass occlusion culling for one view group.
//!
//! The early pass draws objects that are likely to be visible. A depth pyramid is built from its
//! depth, all candidates are tested against that, and the late pass draws the visible ones that
//! remain. The test uses only the current frame's depth, so the history affects only the speed.

use cave_geometry::Pose;
use glam::UVec2;
use wgpu::BufferUsages;

use super::cull_job::{CullJob, CullParams, DrawStats, OcclusionInputs, OcclusionViews};
use super::depth_pyramid::{DepthPyramid, EyeDepthBuffers};
use super::gpu_culling::GpuCuller;
use crate::error::RenderError;
use crate::gpu::Gpu;
use crate::gpu_scene::GpuScene;
use crate::shader_types::SkipVisibility;

/// The last frame's visibility is not reused after the camera has moved by more room metres.
const MAX_COHERENT_TRANSLATION: f64 = 1.0;
/// The last frame's visibility is not reused after the camera has rotated by more radians.
const MAX_COHERENT_ROTATION: f64 = 0.3;
/// An object is a large occluder if the ratio of its radius to its distance is at least this.
const MIN_OCCLUDER_RADIUS_PER_DISTANCE: f64 = 0.15;
/// With fewer candidates than this, occlusion culling costs more time than it saves.
const MIN_CANDIDATE_COUNT: u32 = 500;

/// What the early pass draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EarlyPass {
    /// There is no early pass, and no occlusion culling.
    Disabled,
    /// Only the depth of large occluders, in a first frame. The late pass then draws all objects in
    /// their usual order, so that a still image does not depend on occlusion culling.
    OccluderDepth,
    /// The colour and depth of large occluders, after a jump.
    LargeOccluders,
    /// The colour and depth of the objects that were visible in the last frame.
    PreviouslyVisible,
}

impl EarlyPass {
    pub fn draws_color(self) -> bool {
        matches!(self, Self::LargeOccluders | Self::PreviouslyVisible)
    }

    /// Returns whether it leaves many occluded objects to the late pass.
    pub fn has_only_occluders(self) -> bool {
        matches!(self, Self::OccluderDepth | Self::LargeOccluders)
    }
}

/// The cameras of a frame in which occlusion culling is allowed.
pub(crate) struct OcclusionRequest {
    pub views: OcclusionViews,
    /// The world-space pose of one eye's camera, for detecting jumps.
    pub camera_pose: Pose,
    /// World metres for each room metre.
    pub room_scale: f64,
}

pub(crate) struct OcclusionCuller {
    early_pass: EarlyPass,
    early_job: CullJob,
    late_job: CullJob,
    depth_pyramid: DepthPyramid,
    /// The camera of the last frame, if that frame did occlusion culling.
    previous_camera_pose: Option<Pose>,
}

impl OcclusionCuller {
    /// `viewport_size` is the size of `depth_buffers` in pixels.
    pub fn new(
        gpu: &Gpu,
        culler: &GpuCuller,
        scene: &GpuScene,
        depth_buffers: EyeDepthBuffers,
        viewport_size: UVec2,
    ) -> Result<Self, RenderError> {
        let depth_pyramid =
            DepthPyramid::new(gpu, &culler.depth_pyramid_pipelines, depth_buffers, viewport_size)?;
        let inputs = OcclusionInputs {
            depth_pyramid: depth_pyramid.view.clone(),
            left_depth: depth_buffers.left.clone(),
            right_depth: depth_buffers.right.clone(),
            visible_last_frame: gpu.create_buffer(
                "object visibility",
                size_of::<u32>() * scene.tables.object_capacity,
                BufferUsages::STORAGE,
            )?,
        };
        Ok(Self {
            early_pass: EarlyPass::Disabled,
            early_job: culler.create_occlusion_job(gpu, scene, &inputs)?,
            late_job: culler.create_occlusion_job(gpu, scene, &inputs)?,
            depth_pyramid,
            previous_camera_pose: None,
        })
    }

    pub fn early_pass(&self) -> EarlyPass {
        self.early_pass
    }

    pub fn candidate_count(&self) -> u32 {
        self.late_job.candidate_count
    }

    /// Selects the frame's early pass, and writes the parameters of both passes. `params` has no
    /// occlusion settings. Without `request`, occlusion culling is disabled for the frame.
    pub fn prepare_frame(
        &mut self,
        gpu: &Gpu,
        params: &CullParams,
        request: Option<OcclusionRequest>,
    ) {
        let candidate_count: u32 = params.candidates.iter().map(|range| range.len() as u32).sum();
        let request = request.filter(|_| candidate_count >= MIN_CANDIDATE_COUNT);
        self.early_pass = select_early_pass(self.previous_camera_pose, request.as_ref());
        self.previous_camera_pose = request.as_ref().map(|request| request.camera_pose);

        let mut early_params = CullParams { transparent_draws: &[], ..*params };
        let mut late_params =
            CullParams { occlusion_views: request.map(|request| request.views), ..*params };
        if self.early_pass.has_only_occluders() {
            // The job then marks the objects that it selects as previously visible.
            early_params.min_radius_per_distance = MIN_OCCLUDER_RADIUS_PER_DISTANCE;
        } else {
            early_params.skip_visibility = SkipVisibility::PreviouslyInvisible;
        }
        if self.early_pass.draws_color() {
            late_params.skip_visibility = SkipVisibility::PreviouslyVisible;
        }
        if self.early_pass != EarlyPass::Disabled {
            self.early_job.write_params(gpu, &early_params);
        }
        self.late_job.write_params(gpu, &late_params);
    }

    /// Records the culling for the early pass, which must not be disabled.
    pub fn cull_early_pass(&self, encoder: &mut wgpu::CommandEncoder, culler: &GpuCuller) {
        culler.run_job(encoder, &self.early_job);
    }

    /// Records the depth pyramid of the early pass, if any, and the culling for the late pass.
    pub fn cull_late_pass(&self, encoder: &mut wgpu::CommandEncoder, culler: &GpuCuller) {
        if self.early_pass != EarlyPass::Disabled {
            self.depth_pyramid.build_levels(encoder);
        }
        culler.run_job(encoder, &self.late_job);
    }

    /// After a late pass that only large occluders have culled, tests all candidates against its
    /// complete depth. The next early pass would otherwise draw all that this frame has drawn.
    pub fn refine_visibility(&self, encoder: &mut wgpu::CommandEncoder, culler: &GpuCuller) {
        if self.early_pass.has_only_occluders() {
            self.depth_pyramid.build_levels(encoder);
            culler.run_job_without_stats(encoder, &self.late_job);
        }
    }

    /// Waits for the GPU, and returns what the last frame shaded in both passes.
    pub fn read_draw_stats(&self, gpu: &Gpu) -> Result<DrawStats, RenderError> {
        let mut stats = self.late_job.read_draw_stats(gpu)?;
        if self.early_pass.draws_color() {
            stats.accumulate(self.early_job.read_draw_stats(gpu)?);
        }
        Ok(stats)
    }
}

fn select_early_pass(previous_pose: Option<Pose>, request: Option<&OcclusionRequest>) -> EarlyPass {
    let Some(request) = request else {
        return EarlyPass::Disabled;
    };
    let Some(previous_pose) = previous_pose else {
        return EarlyPass::OccluderDepth;
    };
    let translation = previous_pose.position.distance(request.camera_pose.position);
    let rotation = previous_pose.rotation.angle_between(request.camera_pose.rotation);
    if translation <= MAX_COHERENT_TRANSLATION * request.room_scale
        && rotation <= MAX_COHERENT_ROTATION
    {
        EarlyPass::PreviouslyVisible
    } else {
        EarlyPass::LargeOccluders
    }
}

#[cfg(test)]
mod tests {
    use glam::{DQuat, DVec3};

    use super::*;

    #[track_caller]
    fn check_early_pass(previous_pose: Option<Pose>, room_scale: f64, expected: EarlyPass) {
        let request = OcclusionRequest {
            views: Default::default(),
            camera_pose: Pose::default(),
            room_scale,
        };
        assert_eq!(select_early_pass(previous_pose, Some(&request)), expected);
    }

    #[test]
    fn visibility_is_reused_after_a_small_movement_in_room_metres() {
        check_early_pass(Some(Pose::at(0.5 * DVec3::X)), 1.0, EarlyPass::PreviouslyVisible);
        check_early_pass(Some(Pose::at(5.0 * DVec3::X)), 10.0, EarlyPass::PreviouslyVisible);
    }

    #[test]
    fn large_occluders_are_drawn_in_the_first_frame_and_after_a_jump() {
        let rotated = Pose { rotation: DQuat::from_rotation_y(0.5), ..Pose::default() };
        check_early_pass(None, 1.0, EarlyPass::OccluderDepth);
        check_early_pass(Some(Pose::at(5.0 * DVec3::X)), 1.0, EarlyPass::LargeOccluders);
        check_early_pass(Some(rotated), 1.0, EarlyPass::LargeOccluders);
    }
}
