//! The sun's shadow maps. They are fixed in world space, so they are the same for every wall and
//! every head position.
//!
//! The static objects have a near and a far cascade, which are redrawn only after the sun has moved
//! or the room has moved far. The rigs' objects and the application's instances near the room have a
//! dynamic map, which is redrawn in every frame.

use std::f64::consts::SQRT_2;

use cave_cluster::frame::EyeView;
use cave_geometry::{Aabb, Camera, Pose, Similarity, Sphere};
use cave_scene::HierarchyQuery;
use glam::{DVec3, UVec2};
use wgpu::TextureUsages;

use super::mesh::{CulledScene, MeshPass};
use super::mesh_pipelines::MeshShaderOptions;
use super::view_uniforms::{ShadowProjection, SharedViewParams, ViewUniforms};
use crate::bind_groups::BindGroupLayouts;
use crate::culling::{CullJob, CullParams};
use crate::error::RenderError;
use crate::gpu::{DEPTH_FORMAT, Gpu, TextureOptions, begin_depth_pass};
use crate::gpu_scene::{Candidates, GpuScene, ObjectSet, ShadowMapViews};
use crate::streaming::{PageStreamer, SHADOW_POOL_FRACTION};

// The side of each map in texels.
const NEAR_MAP_RESOLUTION: u32 = 4096;
const FAR_MAP_RESOLUTION: u32 = 2048;
const DYNAMIC_MAP_RESOLUTION: u32 = 1024;

// A cascade covers this many room metres around the room, or the whole scene if that is smaller.
const NEAR_CASCADE_RADIUS: f64 = 14.0;
const FAR_CASCADE_RADIUS: f64 = 168.0;

/// The distance from which the sun sees splats, in radii of the shadow map.
const SUN_DISTANCE_IN_RADII: f64 = 1000.0;
/// A cascade follows the room in steps of this fraction of its radius.
const CASCADE_STEP_FRACTION: f64 = 2.0 / 7.0;
/// Objects that are up to this many radii towards the sun cast shadows into a cascade.
const CASCADE_DEPTH_IN_RADII: f64 = 20.0;
/// The application's instances cast shadows in a cube around the room's centre, which has this
/// half extent in room metres.
const APP_SHADOW_HALF_EXTENT: f64 = 4.0;
/// The shader fades a map's shadows out beyond this fraction of its radius.
const UNFADED_FRACTION: f64 = 0.9;
/// The smallest radius in metres, which keeps the projection finite.
const MIN_RADIUS: f64 = 1e-6;

pub(crate) struct ShadowMaps {
    near: ShadowMap,
    far: ShadowMap,
    dynamic: ShadowMap,
    scene_sphere: Sphere,
}

struct ShadowMap {
    casters: ObjectSet,
    depth_buffer: wgpu::TextureView,
    resolution: f64,
    cull_job: CullJob,
    view_uniforms: ViewUniforms,
    candidates: Candidates,
    /// The pages that it may need after its next step in any direction.
    upcoming_pages: Vec<u32>,
    /// The LOD error of its contents, in metres.
    lod_error: f64,
    /// Whether this frame draws it.
    is_prepared: bool,
    /// The camera that the map's contents were drawn with, or `None` if they are not valid.
    camera: Option<Camera>,
}

/// The region that a map covers.
struct ShadowVolume {
    sphere: Sphere,
    /// The distance from the sphere's centre to the near and to the far plane.
    depth_in_radii: f64,
}

impl ShadowMaps {
    /// `scene_bounds` contains the scene's static objects.
    pub fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        culled: CulledScene,
        options: MeshShaderOptions,
        scene_bounds: &Aabb,
    ) -> Result<Self, RenderError> {
        let create_map = |casters, resolution| {
            let is_used = options.has_shadows
                && (casters == ObjectSet::StaticCasters || options.has_dynamic_shadows);
            // An unused map must still be bound, so it has one texel.
            ShadowMap::new(gpu, layouts, culled, casters, if is_used { resolution } else { 1 })
        };
        Ok(Self {
            near: create_map(ObjectSet::StaticCasters, NEAR_MAP_RESOLUTION)?,
            far: create_map(ObjectSet::StaticCasters, FAR_MAP_RESOLUTION)?,
            dynamic: create_map(ObjectSet::DynamicCasters, DYNAMIC_MAP_RESOLUTION)?,
            scene_sphere: Sphere::around_box(scene_bounds),
        })
    }

    pub fn views(&self) -> ShadowMapViews<'_> {
        ShadowMapViews {
            near: &self.near.depth_buffer,
            far: &self.far.depth_buffer,
            dynamic: &self.dynamic.depth_buffer,
        }
    }

    /// Returns the projections of the near, the far and the dynamic map.
    pub fn compute_projections(&self) -> [ShadowProjection; 3] {
        [&self.near, &self.far, &self.dynamic].map(ShadowMap::compute_projection)
    }

    /// Makes the next update redraw all maps.
    pub fn invalidate(&mut self) {
        for map in [&mut self.near, &mut self.far, &mut self.dynamic] {
            map.camera = None;
        }
    }

    /// Selects the casters of the maps that are out of date for a room at `world_from_room`.
    pub fn prepare_maps(
        &mut self,
        gpu: &Gpu,
        scene: &GpuScene,
        streamer: &mut PageStreamer,
        world_from_room: &Similarity,
        sun_direction: DVec3,
    ) {
        // The cascades grow with the room's scale. Rounding it to a power of two means that a
        // continuous change of scale rarely redraws them.
        let scale = world_from_room.scale.log2().round().exp2();
        let room_position = world_from_room.pose.position;
        let near_radius = NEAR_CASCADE_RADIUS * scale;
        let near_volume = Some(self.fit_cascade(room_position, near_radius));
        let far_volume = (self.scene_sphere.radius >= near_radius)
            .then(|| self.fit_cascade(room_position, FAR_CASCADE_RADIUS * scale));
        let dynamic_volume = fit_dynamic_casters(scene, world_from_room);

        for (map, volume) in [
            (&mut self.near, near_volume),
            (&mut self.far, far_volume),
            (&mut self.dynamic, dynamic_volume),
        ] {
            let camera = volume.map(|volume| map.create_camera(sun_direction, &volume));
            let is_outdated = map.casters == ObjectSet::DynamicCasters || map.camera != camera;
            map.camera = camera;
            if is_outdated && let Some(camera) = camera {
                map.prepare_casters(gpu, scene, camera);
                streamer.require_pages(&map.candidates.pages);
            }
        }
    }

    /// Returns the pages that the cascades may need when they next follow the room.
    pub fn list_upcoming_pages(&self) -> impl Iterator<Item = u32> {
        self.near.upcoming_pages.iter().chain(&self.far.upcoming_pages).copied()
    }

    /// Records the passes for the maps that have been prepared.
    pub fn draw_maps(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        mesh_pass: &MeshPass,
        culled: CulledScene,
    ) {
        for map in [&mut self.near, &mut self.far, &mut self.dynamic] {
            if std::mem::take(&mut map.is_prepared) {
                culled.culler.run_job(encoder, &map.cull_job);
                let mut pass = begin_depth_pass(encoder, "shadow map", &map.depth_buffer, None);
                map.view_uniforms.bind_to_pass(&mut pass);
                mesh_pass.draw_shadow_casters(&mut pass, culled);
            }
        }
    }

    fn fit_cascade(&self, room_position: DVec3, radius: f64) -> ShadowVolume {
        if self.scene_sphere.radius < radius {
            let radius = self.scene_sphere.radius.max(MIN_RADIUS) / UNFADED_FRACTION;
            let sphere = Sphere { radius, ..self.scene_sphere };
            return ShadowVolume { sphere, depth_in_radii: 1.0 };
        }
        let step_counts = (room_position / (CASCADE_STEP_FRACTION * radius)).round();
        let center = step_counts * CASCADE_STEP_FRACTION * radius;
        ShadowVolume { sphere: Sphere { center, radius }, depth_in_radii: CASCADE_DEPTH_IN_RADII }
    }
}

/// Returns the volume of the dynamic map, or `None` if no dynamic object casts a shadow.
fn fit_dynamic_casters(scene: &GpuScene, world_from_room: &Similarity) -> Option<ShadowVolume> {
    let room_center = world_from_room.transform_point(DVec3::Y);
    let half_extent = APP_SHADOW_HALF_EXTENT * world_from_room.scale;
    let app_bounds = scene
        .has_app_shadow_casters()
        .then_some(Aabb { min: room_center - half_extent, max: room_center + half_extent });
    let bounds = [scene.rig_bounds(), app_bounds].into_iter().flatten().reduce(Aabb::union)?;
    let Sphere { center, radius } = Sphere::around_box(&bounds);
    // The radius is a power of two, so that shadow edges do not shimmer as the bounds change.
    let radius = (radius.max(MIN_RADIUS) / UNFADED_FRACTION).log2().ceil().exp2();
    Some(ShadowVolume { sphere: Sphere { center, radius }, depth_in_radii: 1.0 })
}

impl ShadowMap {
    fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        culled: CulledScene,
        casters: ObjectSet,
        resolution: u32,
    ) -> Result<Self, RenderError> {
        let size = UVec2::splat(resolution);
        let options =
            TextureOptions::new("shadow map", size, DEPTH_FORMAT, TextureUsages::TEXTURE_BINDING);
        Ok(Self {
            casters,
            depth_buffer: gpu.create_texture_view(&options)?,
            resolution: resolution.into(),
            cull_job: culled.culler.create_job(gpu, culled.scene)?,
            view_uniforms: ViewUniforms::new(gpu, layouts, culled.scene)?,
            candidates: Candidates::default(),
            upcoming_pages: Vec::new(),
            lod_error: 0.0,
            is_prepared: false,
            camera: None,
        })
    }

    fn compute_projection(&self) -> ShadowProjection {
        let Some(camera) = self.camera else {
            return ShadowProjection::default();
        };
        ShadowProjection {
            clip_from_world: camera.clip_from_world(),
            // This is the true size, unless the budget for geometry has raised the error.
            texel_size: 2.0 * self.lod_error,
        }
    }

    fn create_camera(&self, sun_direction: DVec3, volume: &ShadowVolume) -> Camera {
        let Sphere { center, radius } = volume.sphere;
        let rotation = Pose::look_at(sun_direction, DVec3::ZERO, DVec3::Y).rotation;
        // The position is snapped to whole texels, so that shadow edges are stable as the map
        // moves.
        let texel_size = 2.0 * radius / self.resolution;
        let position = rotation * ((rotation.inverse() * center / texel_size).round() * texel_size);
        let depth = volume.depth_in_radii * radius;
        Camera::orthographic(Pose { position, rotation }, 2.0 * radius, 1.0, -depth, depth)
    }

    fn prepare_casters(&mut self, gpu: &Gpu, scene: &GpuScene, camera: Camera) {
        let frusta = [camera.frustum()];
        let query = HierarchyQuery {
            frusta: &frusta,
            head_position: camera.pose.position,
            lod_error_floor: camera.top / self.resolution,
            lod_error_per_metre: 0.0,
        };
        let query = scene.page_index.fit_query(query, self.casters, SHADOW_POOL_FRACTION);
        self.lod_error = query.lod_error_floor;
        if self.casters == ObjectSet::StaticCasters {
            let frusta = [widen_cascade_camera(camera).frustum()];
            let upcoming_query = HierarchyQuery { frusta: &frusta, ..query };
            self.upcoming_pages = scene.page_index.list_fitting_pages(
                &upcoming_query,
                self.casters,
                SHADOW_POOL_FRACTION,
            );
        }
        scene.find_candidates(&query, self.casters, &mut self.candidates);
        let candidates = &self.candidates.objects;
        let cull_params = CullParams { candidates, query, ..Default::default() };
        self.cull_job.write_params(gpu, &cull_params);
        let mut shared = SharedViewParams { clip_plane: scene.clip_plane(), ..Default::default() };
        // Splats face the head, so it is placed towards the sun.
        let to_sun = DVec3::Z * SUN_DISTANCE_IN_RADII * camera.top;
        shared.uniform.head_position =
            (camera.pose.position + camera.pose.rotation * to_sun).as_vec3();
        let view = EyeView { eye: camera.pose.position, camera };
        self.view_uniforms.write_views(gpu, &view, &view, &shared);
        self.is_prepared = true;
    }
}

/// Returns a camera that sees what a cascade's `camera` may see after its next step.
fn widen_cascade_camera(camera: Camera) -> Camera {
    let half_width = camera.top * (1.0 + SQRT_2 * CASCADE_STEP_FRACTION);
    Camera { left: -half_width, right: half_width, bottom: -half_width, top: half_width, ..camera }
}
