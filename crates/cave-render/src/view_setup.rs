//! The CPU's work for each view group of a frame: cameras, view uniforms, BVH culling, the
//! transparency sort, and the parameters of GPU culling.

use cave_cluster::frame::FrameState;
use cave_geometry::{Camera, Frustum, Similarity};
use cave_room::warp::CameraSource;
use cave_scene::HierarchyQuery;
use glam::DVec2;

use crate::culling::{CullParams, OcclusionRequest, OcclusionViews};
use crate::gpu::Gpu;
use crate::gpu_scene::{Candidates, GpuScene, ObjectSet};
use crate::output::ViewGroupTargets;
use crate::passes::{MAX_RASTERIZED_POINT_PIXELS, SharedViewParams};
use crate::settings::RenderSettings;
use crate::streaming::{SceneStreamer, VIEW_POOL_FRACTION};

/// A point of a point cloud is at least this many pixels wide.
const MIN_POINT_PIXELS: f64 = 1.5;
/// A point of a point cloud subtends at most this many radians, unless the minimum is greater.
const MAX_POINT_ANGLE: f64 = 0.03;
/// Points are rasterized in compute up to this multiple of their least angle, and up to
/// [`MAX_COMPUTE_POINT_PIXELS`]. Wider ones are few, and need antialiased edges.
const MAX_COMPUTE_POINT_RATIO: f64 = 2.7;
const MAX_COMPUTE_POINT_PIXELS: f64 = 8.0;

/// The thresholds for LOD selection and point sizes in one frame. They are the same on every wall.
#[derive(Clone, Copy)]
pub(crate) struct LodThresholds {
    /// The head's position in world space and the maximum LOD errors, without frusta.
    pub query: HierarchyQuery<'static>,
    /// The factor by which the budget for geometry has raised the LOD error.
    pub budget_factor: f64,
    /// The angle in radians that a pixel subtends at the head.
    pub pixel_angle: f64,
    /// The least angle in radians that a point subtends at the head.
    pub min_point_angle: f64,
    /// The greatest angle in radians that a point subtends at the head.
    pub max_point_angle: f64,
    /// Points that subtend less than this angle in radians may be rasterized in compute.
    pub max_compute_point_angle: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CullingMode {
    Disabled,
    Frustum,
    FrustumAndOcclusion,
}

/// The inputs that all view groups of a frame share. World space is relative to the scene's origin.
pub(crate) struct FrameViews<'a> {
    pub settings: &'a RenderSettings,
    pub state: &'a FrameState,
    pub thresholds: LodThresholds,
    pub shared_params: SharedViewParams,
    pub culling_mode: CullingMode,
    /// Replaces the camera source of every view group.
    pub camera_source: Option<CameraSource>,
}

/// Scratch space, which is kept to avoid allocations in each frame.
#[derive(Default)]
pub(crate) struct ViewSetup {
    frusta: Vec<Frustum>,
    candidates: Candidates,
}

impl LodThresholds {
    /// Raises the LOD error as far as the scene's budget for geometry requires.
    pub fn new(settings: &RenderSettings, state: &FrameState, scene: &GpuScene) -> Self {
        let room_head = state.head.pose.position;
        let pixel_angle = settings.compute_pixel_angle(room_head);
        let configured_query = HierarchyQuery {
            frusta: &[],
            head_position: state.navigation.world_from_room.transform_point(room_head),
            lod_error_floor: 0.0,
            lod_error_per_metre: settings.lod_error
                * f64::from(state.lod_error_scale)
                * pixel_angle,
        };
        let query =
            scene.page_index.fit_query(configured_query, ObjectSet::All, VIEW_POOL_FRACTION);
        // A greater LOD error selects sparser clouds, which need larger points.
        let min_point_angle = MIN_POINT_PIXELS * query.lod_error_per_metre.max(pixel_angle);
        Self {
            query,
            budget_factor: query.lod_error_per_metre / configured_query.lod_error_per_metre,
            pixel_angle,
            min_point_angle,
            max_point_angle: MAX_POINT_ANGLE.max(min_point_angle),
            max_compute_point_angle: (MAX_COMPUTE_POINT_RATIO * min_point_angle)
                .min(MAX_COMPUTE_POINT_PIXELS * pixel_angle),
        }
    }
}

impl ViewSetup {
    /// Writes the uniforms of each eye of `targets`, and prepares one culling run for all its eyes.
    pub fn prepare_view_group(
        &mut self,
        gpu: &Gpu,
        scene: &GpuScene,
        streamer: &mut SceneStreamer,
        frame: &FrameViews,
        targets: &mut ViewGroupTargets,
    ) {
        // An enlarged point may be visible although its cluster's bounds are outside the frustum.
        let min_point_angle =
            if scene.has_point_clouds { frame.thresholds.min_point_angle } else { 0.0 };
        let occlusion_request = self.write_cameras(gpu, frame, targets, min_point_angle);
        let query = HierarchyQuery { frusta: &self.frusta, ..frame.thresholds.query };
        scene.find_candidates(&query, ObjectSet::All, &mut self.candidates);
        streamer.require_view(scene, &query, &self.candidates.pages);
        targets.transparent_draws.sort_objects(
            &scene.transparent_objects,
            scene.find_transparent_candidates(&query, &self.candidates),
            &query,
        );
        let params = CullParams {
            candidates: &self.candidates.objects,
            transparent_draws: targets.transparent_draws.entries(),
            query,
            min_point_angle,
            max_compute_point_angle: compute_max_compute_point_angle(frame, targets),
            ..Default::default()
        };
        let allows_occlusion = frame.culling_mode == CullingMode::FrustumAndOcclusion;
        let occlusion_request = allows_occlusion.then_some(occlusion_request);
        targets.occlusion_culler.prepare_frame(gpu, &params, occlusion_request);
    }

    /// Writes each eye's camera, and replaces `self.frusta` with their frusta, widened by
    /// `margin_angle` radians. Returns the cameras for occlusion culling.
    fn write_cameras(
        &mut self,
        gpu: &Gpu,
        frame: &FrameViews,
        targets: &mut ViewGroupTargets,
        margin_angle: f64,
    ) -> OcclusionRequest {
        let view_group = &targets.view_group;
        let camera_source = frame.camera_source.unwrap_or(view_group.camera_source);
        let room_state = frame.state.with_world_from_room(Similarity::default());
        let mut request = OcclusionRequest {
            views: OcclusionViews { viewport_size: view_group.size, ..Default::default() },
            camera_pose: Default::default(),
            room_scale: frame.state.navigation.world_from_room.scale,
        };
        self.frusta.clear();
        let compute_view =
            |eye_offset| frame.settings.compute_eye_view(frame.state, &camera_source, eye_offset);
        let last_view = compute_view(view_group.eye_offsets[view_group.eye_offsets.len() - 1]);
        for (eye_index, eye) in targets.eyes.iter_mut().enumerate() {
            let eye_offset = view_group.eye_offsets[eye_index];
            let view = compute_view(eye_offset);
            if let Some(pass) = targets.passes.get(eye_index) {
                pass.view_uniforms.write_views(gpu, &view, &last_view, &frame.shared_params);
            }
            let room_view =
                frame.settings.compute_eye_view(&room_state, &camera_source, eye_offset);
            eye.clip_from_room = room_view.camera.clip_from_world().as_mat4();

            // A mono view is both the left and the right one.
            let clip_from_world = view.camera.clip_from_world();
            if eye_index == 0 {
                request.views.left_clip_from_world = clip_from_world;
            }
            request.views.right_clip_from_world = clip_from_world;
            request.camera_pose = view.camera.pose;
            if frame.culling_mode != CullingMode::Disabled {
                self.frusta.push(widen_camera(view.camera, margin_angle).frustum());
            }
        }
        request
    }
}

/// Returns the angle in radians below which the points of `targets` are rasterized in compute.
fn compute_max_compute_point_angle(frame: &FrameViews, targets: &ViewGroupTargets) -> f64 {
    let view_group = &targets.view_group;
    let camera_source = frame.camera_source.unwrap_or(view_group.camera_source);
    // A free camera may be much nearer to a point than the head is.
    if targets.point_targets.is_none() || matches!(camera_source, CameraSource::Free(_)) {
        return 0.0;
    }
    let camera = frame.settings.compute_eye_view(frame.state, &camera_source, 0.0).camera;
    let near_plane_size = DVec2::new(camera.right - camera.left, camera.top - camera.bottom);
    let pixel_size = (near_plane_size / view_group.size.as_dvec2()).min_element();
    let max_angle = MAX_RASTERIZED_POINT_PIXELS * pixel_size / compute_max_stretch(&camera);
    max_angle.min(frame.thresholds.max_compute_point_angle)
}

/// Returns the largest distance on the camera's near plane for each radian of view direction.
fn compute_max_stretch(camera: &Camera) -> f64 {
    let Camera { left, right, bottom, top, near, .. } = *camera;
    let farthest_corner = DVec2::new(left, bottom).abs().max(DVec2::new(right, top).abs());
    near + farthest_corner.length_squared() / near
}

/// Returns a camera whose field of view is at least `angle` radians wider on each side.
fn widen_camera(camera: Camera, angle: f64) -> Camera {
    let Camera { left, right, bottom, top, .. } = camera;
    let margin = angle * compute_max_stretch(&camera);
    Camera {
        left: left - margin,
        right: right + margin,
        bottom: bottom - margin,
        top: top + margin,
        ..camera
    }
}
