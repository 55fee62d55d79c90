//! Runs the application and the renderer without a cluster, for the subcommands that draw
//! offscreen.

use anyhow::Result;
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame::FrameState;
use cave_cluster::local_runner::{Interaction, LocalAppRunner};
use cave_cluster::scene_preparation::AppScene;
use cave_render::{Gpu, OffscreenTarget, RenderError, RenderSettings, Renderer};
use cave_room::config::Config;
use cave_room::warp::ProjectorOutput;
use cave_scene::{PlacedScene, SceneSource, run_load};
use image::RgbImage;

use crate::platform::create_progress_callback;

/// An application with its scene uploaded to one GPU.
pub struct HeadlessRenderer {
    runner: LocalAppRunner,
    pub renderer: Renderer,
}

impl HeadlessRenderer {
    pub fn new(
        app: &'static DynApp,
        gpu: &Gpu,
        config: &Config,
        source: SceneSource,
    ) -> Result<Self> {
        let check_limits = |scene: &PlacedScene| anyhow::Ok(gpu.check_scene_limits(scene)?);
        let AppScene { navigation_scene, render_scene } = AppScene::load(
            app,
            source,
            config,
            gpu.has_block_compression(),
            &create_progress_callback(),
            check_limits,
        )?;
        let runner = LocalAppRunner::new(app, navigation_scene, config, Interaction::None);
        let settings = RenderSettings::from_config(config);
        let renderer = run_load(|| Renderer::new(gpu, settings, render_scene))??;
        Ok(Self { runner, renderer })
    }

    /// Steps the application to `frame.time`, and uploads its draw list for `frame`.
    pub fn advance_to(&mut self, frame: &FrameState) {
        self.renderer.upload_draw_list(self.runner.advance_to(frame));
    }

    /// Draws `frame` with the current draw list into a new image that contains `outputs`.
    pub fn capture(
        &mut self,
        outputs: Vec<ProjectorOutput>,
        frame: &FrameState,
    ) -> Result<RgbImage, RenderError> {
        OffscreenTarget::new(&self.renderer, outputs)?.capture(&mut self.renderer, frame)
    }
}
