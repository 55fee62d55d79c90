//! Uploads a scene to a GPU, and warms up its pipelines.

use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_cluster::navigation::WandRay;
use cave_geometry::Pose;
use cave_render::{OffscreenTarget, RenderError, RenderSettings, Renderer};
use cave_room::config::{Config, Viewport};
use cave_room::warp::{CameraSource, ProjectorOutput};
use cave_scene::{PlacedScene, PrepareSettings, RenderScene, prepare_scene};
use glam::{UVec2, Vec3};

use crate::node::render_targets::SceneGpu;

/// The size in pixels of the image that the warm-up frame is drawn into.
const WARMUP_IMAGE_SIZE: UVec2 = UVec2::splat(16);

/// Compiles pipelines that a scene's first frames do not need.
pub(super) type PipelineWarmup = Box<dyn FnOnce() + Send>;

/// Returns a renderer of `scene` for each of `gpus`.
pub(super) fn create_warm_renderers(
    gpus: &[SceneGpu],
    config: &Config,
    scene: RenderScene,
) -> Result<Vec<Renderer>, RenderError> {
    let copies = gpus.iter().zip(repeat_n(scene, gpus.len()));
    copies.map(|(gpu, copy)| create_warm_renderer(gpu, config, copy)).collect()
}

/// Returns a renderer of a preview of `scene` for each of `gpus`, or none if it needs no preview.
pub(super) fn create_preview_renderers(
    gpus: &[SceneGpu],
    config: &Config,
    scene: &PlacedScene,
) -> Result<Vec<Renderer>, RenderError> {
    let Some(preview) = scene.create_preview(config.view.head) else { return Ok(Vec::new()) };
    let mut config = config.clone();
    // The preview has holes when it is seen from the sun.
    config.scene.shadows = false;
    create_warm_renderers(gpus, &config, prepare_scene(preview, None, &PrepareSettings::default()))
}

/// Uploads `scene`, and draws one small frame of the GPU's walls. A renderer's first frame compiles
/// shaders, loads streamed geometry and draws the shadow maps, and the room must not wait for that.
fn create_warm_renderer(
    target: &SceneGpu,
    config: &Config,
    scene: RenderScene,
) -> Result<Renderer, RenderError> {
    let gpu = &target.gpu;
    let settings = RenderSettings::from_config(config)
        .with_target_format(target.target_format)
        .with_projectors(&target.projectors);
    gpu.with_error_scope(|| {
        let mut renderer = Renderer::new(gpu, settings, scene)?;
        let mut wall_indices =
            BTreeSet::from_iter(target.projectors.iter().map(|projector| projector.wall_index));
        if wall_indices.is_empty() {
            wall_indices.insert(config.room.main_wall_index());
        }
        let create_output = |wall_index: usize| {
            let camera_source = CameraSource::from_wall(config.room.walls[wall_index].shape);
            ProjectorOutput::mono(camera_source, Viewport::from_size(WARMUP_IMAGE_SIZE))
        };
        let outputs = wall_indices.into_iter().map(create_output).collect();
        let mut state = FrameState::standalone(Pose::at(config.view.head), Duration::ZERO);
        // The wand ray and the thumbnails have pipelines of their own.
        state.navigation.ray = Some(WandRay { end: Vec3::NEG_ONE, ..WandRay::default() });
        let mut target = OffscreenTarget::new(&renderer, outputs)?;
        target.draw(&mut renderer, &state)?;
        target.compositor.capture_thumbnails(gpu, &state)?;
        gpu.wait_idle()?;
        Ok(renderer)
    })
}
