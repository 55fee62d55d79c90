//! The passes of one frame, in order.

mod view_passes;

use std::sync::atomic::{AtomicU64, Ordering};

use cave_cluster::frame::{FrameState, TestPattern};
use cave_scene::{DrawList, RenderScene};
use glam::DVec3;

use self::view_passes::LatePassContents;
use crate::bind_groups::BindGroupLayouts;
use crate::culling::GpuCuller;
use crate::daylight::{Daylight, DaylightModel};
use crate::debug_options::DebugOptions;
use crate::debug_passes::DebugPasses;
use crate::error::RenderError;
use crate::gpu::{DEPTH_FORMAT, Gpu, GpuTimer, GpuTimes, TimestampPoint, ViewFormat};
use crate::gpu_scene::{GpuScene, Lighting};
use crate::output::{Compositor, OverlayMessage, ViewGroupTargets};
use crate::passes::{
    CulledScene, LabelPass, MeshPass, MeshShaderOptions, PointRasterizer, ShadowMaps,
    SharedViewParams, SkyPass, WandRayPass, set_wand_ray_uniforms,
};
use crate::settings::RenderSettings;
use crate::shader_types::ViewUniform;
use crate::streaming::SceneStreamer;
use crate::view_setup::{CullingMode, FrameViews, LodThresholds, ViewSetup};

/// The sRGB background of a frame that is drawn with [`DebugOptions::hide_scene`].
pub const BACKDROP_COLOR: [u8; 3] = [16, 18, 24];

static NEXT_SCENE_GENERATION: AtomicU64 = AtomicU64::new(0);

/// The CPU's statistics of one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameStats {
    /// The number of objects that the CPU passed to GPU culling, summed over all view groups.
    pub candidate_count: u32,
}

/// One scene on one GPU, with the pipelines that draw it.
pub struct Renderer {
    gpu: Gpu,
    settings: RenderSettings,
    /// The format that the pipelines were created with.
    view_format: ViewFormat,
    layouts: BindGroupLayouts,
    /// Unique in the process. A compositor's view targets are valid for one generation.
    scene_generation: u64,
    /// World positions on the GPU are relative to this point, so that `f32` is precise enough for a
    /// scene in map coordinates.
    scene_origin: DVec3,
    scene: GpuScene,
    streamer: SceneStreamer,
    fog_density: f32,
    daylight_model: DaylightModel,
    lighting_bind_group: wgpu::BindGroup,
    /// The current draw list's sRGB background, which takes precedence over the settings.
    app_background: Option<[u8; 3]>,

    culler: GpuCuller,
    is_culling_enabled: bool,
    view_setup: ViewSetup,
    shadow_maps: ShadowMaps,
    mesh_pass: MeshPass,
    /// Absent if all points are drawn as quads.
    point_rasterizer: Option<PointRasterizer>,
    wand_ray_pass: WandRayPass,
    /// Absent if the settings have a background colour.
    sky_pass: Option<SkyPass>,
    label_pass: LabelPass,
    debug_passes: DebugPasses,
    /// Present while GPU timing is enabled.
    timer: Option<GpuTimer>,
}

impl Renderer {
    /// Uploads `scene`, which must not be empty, and compiles its pipelines. The scene's memory is
    /// freed as it is uploaded, which limits the peak memory.
    pub fn new(
        gpu: &Gpu,
        settings: RenderSettings,
        scene: RenderScene,
    ) -> Result<Self, RenderError> {
        let mut view_format = settings.view_format;
        view_format.multiview_mask.take_if(|_| !gpu.supports_stereo_multiview());
        let sample_count = view_format.sample_count;
        check_sample_count(gpu, view_format)?;
        let layouts = BindGroupLayouts::new(gpu);
        let lighting = Lighting::new(gpu, &scene)?;
        let options = MeshShaderOptions {
            view_format,
            has_shadows: settings.scene.shadows,
            has_dynamic_shadows: !scene.rigs.is_empty() || scene.shape_ranges.casts_shadows,
            has_environment_map: lighting.has_environment_map,
            has_fog: scene.fog_density > 0.0,
            light_count: lighting.light_count,
        };
        let RenderScene { origin: scene_origin, fog_density, loose_bounds, .. } = scene;
        let daylight_model = DaylightModel::new(&settings.scene, scene.environment.as_ref());
        let label = scene.label.clone();
        let attribute_error = |error: RenderError| error.attribute_to_scene(label.as_deref());
        let gpu_scene =
            GpuScene::upload(gpu, &layouts, scene, &settings).map_err(attribute_error)?;
        let culler = GpuCuller::new(gpu, &gpu_scene, sample_count).map_err(attribute_error)?;

        let culled = CulledScene { scene: &gpu_scene, culler: &culler };
        let shadow_maps = ShadowMaps::new(gpu, &layouts, culled, options, &loose_bounds)?;
        let has_sky = settings.scene.background.is_none();
        let renderer = Self {
            lighting_bind_group: lighting.create_bind_group(gpu, &layouts, &shadow_maps.views()),
            mesh_pass: MeshPass::new(gpu, &layouts, &gpu_scene, options),
            point_rasterizer: PointRasterizer::new(gpu, &layouts, culled, view_format)?,
            streamer: SceneStreamer::new(&gpu_scene, &settings),
            wand_ray_pass: WandRayPass::new(gpu, &layouts, view_format),
            sky_pass: has_sky.then(|| SkyPass::new(gpu, &layouts, &lighting, view_format)),
            label_pass: LabelPass::new(gpu, &layouts, view_format)?,
            gpu: gpu.clone(),
            settings,
            view_format,
            layouts,
            scene_generation: NEXT_SCENE_GENERATION.fetch_add(1, Ordering::Relaxed),
            scene_origin,
            scene: gpu_scene,
            fog_density,
            daylight_model,
            app_background: None,
            culler,
            is_culling_enabled: true,
            view_setup: ViewSetup::default(),
            shadow_maps,
            timer: None,
            debug_passes: DebugPasses::new(gpu, view_format),
        };
        gpu.wait_idle()?;
        Ok(renderer)
    }

    /// Returns the device that it draws with.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Returns whether it draws both eyes in one pass.
    pub fn uses_multiview(&self) -> bool {
        self.view_format.multiview_mask.is_some()
    }

    /// Returns the current settings.
    pub fn settings(&self) -> &RenderSettings {
        &self.settings
    }

    /// Replaces the settings. The configs may differ only in `[view]`, and must agree on
    /// `view.msaa`, on the memory budgets and on whether `view.lod_error` is zero. The precision
    /// of the views does not change.
    pub fn set_settings(&mut self, settings: RenderSettings) {
        self.settings = settings;
    }

    /// Returns the number of objects. The scene's orbiting objects and then the draw list's
    /// instances come last, and the order of the others is unspecified.
    pub fn object_count(&self) -> u32 {
        self.scene.object_count()
    }

    /// Returns the GPU memory of the textures in bytes if they are streamed, and otherwise zero.
    pub fn count_streamed_texture_bytes(&self) -> u64 {
        self.scene.textures.count_streamed_bytes()
    }

    /// Disables frustum and occlusion culling in all later frames. This changes no pixel.
    pub fn disable_culling(&mut self) {
        self.is_culling_enabled = false;
    }

    /// Writes GPU timestamps in all later frames, if the device supports them.
    pub fn enable_gpu_timing(&mut self) -> Result<(), RenderError> {
        self.timer = GpuTimer::new(&self.gpu)?;
        Ok(())
    }

    /// Waits for the last frame, and returns its GPU times if timestamps are enabled.
    pub fn read_gpu_times(&self) -> Result<Option<GpuTimes>, RenderError> {
        self.timer.as_ref().map(|timer| timer.read_times(&self.gpu)).transpose()
    }

    /// Returns a task that compiles the pipelines for a clip plane, and can run on any thread.
    /// Otherwise the first frame with a clip plane compiles them.
    pub fn clipped_pipeline_warmup(&self) -> impl FnOnce() + Send + use<> {
        self.mesh_pass.clipped_pipeline_warmup()
    }

    /// Shows `draw_list` in all later frames, until the next call. The scene must have been
    /// prepared with the shape library that the list was recorded with.
    pub fn upload_draw_list(&mut self, draw_list: &DrawList) {
        let has_changed_geometry = self.scene.upload_draw_list(&self.gpu, draw_list);
        if has_changed_geometry {
            self.shadow_maps.invalidate();
        }
        self.app_background = draw_list.background;
        self.label_pass.upload_labels(
            &self.gpu,
            &self.layouts,
            &draw_list.labels,
            draw_list.head_position,
        );
    }

    /// Submits a frame of the outputs of `compositor` into `target`, which has one 2D view for
    /// each layer. A quad-buffer output draws its first eye into layer 0, and its second eye into
    /// layer 1 if that exists. Every other output draws the same image into all layers.
    ///
    /// It fails only if a resource that it allocates exceeds a device limit. [`Gpu::wait_idle`]
    /// waits for the frame, and reports failures of the device.
    pub fn draw(
        &mut self,
        state: &FrameState,
        compositor: &mut Compositor,
        overlay: Option<OverlayMessage>,
        target: &[wgpu::TextureView],
        debug_options: &DebugOptions,
    ) -> Result<FrameStats, RenderError> {
        let mut state = *state;
        state.navigation.world_from_room.pose.position -= self.scene_origin;
        let view_targets = self.get_or_allocate_view_targets(compositor)?;
        let contents = LatePassContents {
            shows_scene: !debug_options.hide_scene,
            has_wand_ray: state.navigation.ray.is_some(),
            textured_quads: self.debug_passes.upload_textured_quads(
                &self.layouts,
                debug_options.textured_quads,
                self.scene_origin,
            )?,
        };
        self.scene.animate_objects(&self.gpu, state.time, debug_options.orbiting_objects);
        if let Some(object_colors) = debug_options.object_colors {
            let culled = CulledScene { scene: &self.scene, culler: &self.culler };
            self.debug_passes.apply_object_colors(culled, &self.settings, &state, object_colors)?;
        }

        let thresholds = LodThresholds::new(&self.settings, &state, &self.scene);
        self.streamer.report_geometry_budget(thresholds.budget_factor);
        let head_position = thresholds.query.head_position;
        self.streamer.select_mip_levels(&self.scene, head_position, thresholds.pixel_angle);
        let daylight = self.daylight_model.compute_daylight(&state.scene_state.settings.sun);
        if self.settings.scene.shadows && daylight.sun_color.max_element() > 0.0 {
            let world_from_room = &state.navigation.world_from_room;
            self.shadow_maps.prepare_maps(
                &self.gpu,
                &self.scene,
                &mut self.streamer.pages,
                world_from_room,
                daylight.sun_direction,
            );
        }
        let shows_pattern = state.scene_state.settings.pattern != TestPattern::Off;
        let view_targets = if shows_pattern { &mut [] } else { view_targets };
        self.prepare_views(&state, thresholds, daylight, debug_options, view_targets);
        self.streamer.upload_required_data(&self.gpu, &self.layouts, &mut self.scene)?;

        let mut encoder = self.gpu.create_encoder("frame");
        self.write_timestamp(&mut encoder, TimestampPoint::FrameStart);
        self.scene.expand_app_instances(&mut encoder);
        let culled = CulledScene { scene: &self.scene, culler: &self.culler };
        self.shadow_maps.draw_maps(&mut encoder, &self.mesh_pass, culled);
        let mut stats = FrameStats::default();
        for targets in view_targets {
            stats.candidate_count += targets.occlusion_culler.candidate_count();
            self.draw_view_group(&mut encoder, targets, &contents);
        }
        self.write_timestamp(&mut encoder, TimestampPoint::OutputStart);
        compositor.record_output_pass(&self.gpu, &mut encoder, &state, overlay, target);
        self.write_timestamp(&mut encoder, TimestampPoint::FrameEnd);
        self.gpu.submit([encoder.finish()]);
        let shadow_pages = self.shadow_maps.list_upcoming_pages();
        self.streamer.end_frame(&self.gpu, &mut self.scene, &thresholds.query, shadow_pages)?;
        Ok(stats)
    }

    /// Returns the view targets of `compositor`, and replaces any that belong to another scene.
    pub(crate) fn get_or_allocate_view_targets<'a>(
        &self,
        compositor: &'a mut Compositor,
    ) -> Result<&'a mut [ViewGroupTargets], RenderError> {
        compositor.get_or_allocate_view_targets(self.scene_generation, |view_group| {
            let culled = self.culled_scene();
            let rasterizer = self.point_rasterizer.as_ref();
            ViewGroupTargets::new(
                &self.gpu,
                &self.layouts,
                culled,
                rasterizer,
                self.view_format,
                view_group,
            )
        })
    }

    /// Writes the cameras and the culling parameters of all view groups.
    fn prepare_views(
        &mut self,
        state: &FrameState,
        thresholds: LodThresholds,
        daylight: Daylight,
        debug_options: &DebugOptions,
        view_targets: &mut [ViewGroupTargets],
    ) {
        let mut uniform = ViewUniform {
            fog_density: self.fog_density,
            sun_direction: daylight.sun_direction.as_vec3(),
            sun_color: daylight.sun_color,
            sky_brightness: daylight.sky_brightness,
            exposure: self.settings.scene.exposure as f32,
            head_position: thresholds.query.head_position.as_vec3(),
            min_point_angle: thresholds.min_point_angle as f32,
            max_point_angle: thresholds.max_point_angle as f32,
            lod_error_per_metre: thresholds.query.lod_error_per_metre as f32,
            ..Default::default()
        };
        set_wand_ray_uniforms(&mut uniform, &state.navigation);
        let culling_mode = if !self.is_culling_enabled {
            CullingMode::Disabled
        } else if debug_options.hide_scene {
            CullingMode::Frustum
        } else {
            CullingMode::FrustumAndOcclusion
        };
        let frame = FrameViews {
            settings: &self.settings,
            state,
            thresholds,
            shared_params: SharedViewParams {
                shadow_projections: self.shadow_maps.compute_projections(),
                clip_plane: self.scene.clip_plane(),
                uniform,
            },
            culling_mode,
            camera_source: debug_options.camera_source,
        };
        for targets in view_targets {
            self.view_setup.prepare_view_group(
                &self.gpu,
                &self.scene,
                &mut self.streamer,
                &frame,
                targets,
            );
        }
    }

    fn culled_scene(&self) -> CulledScene<'_> {
        CulledScene { scene: &self.scene, culler: &self.culler }
    }

    fn write_timestamp(&self, encoder: &mut wgpu::CommandEncoder, point: TimestampPoint) {
        if let Some(timer) = &self.timer {
            timer.write_timestamp(encoder, point);
        }
    }
}

fn check_sample_count(gpu: &Gpu, view_format: ViewFormat) -> Result<(), RenderError> {
    let ViewFormat { color_format, sample_count, .. } = view_format;
    let is_supported = |count| {
        [color_format, DEPTH_FORMAT].into_iter().all(|format| {
            gpu.adapter.get_texture_format_features(format).flags.sample_count_supported(count)
        })
    };
    if is_supported(sample_count) {
        return Ok(());
    }
    Err(RenderError::UnsupportedSampleCount {
        sample_count,
        adapter_name: gpu.name(),
        supported_counts: [1, 2, 4, 8, 16]
            .into_iter()
            .filter(|&count| is_supported(count))
            .collect(),
    })
}
