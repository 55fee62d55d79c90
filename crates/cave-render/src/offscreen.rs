//! A render target without a window, whose pixels can be read back.

use cave_cluster::frame::FrameState;
use cave_room::warp::ProjectorOutput;
use glam::UVec2;
use image::RgbImage;
use wgpu::TextureUsages;

use crate::culling::DrawStats;
use crate::debug_options::DebugOptions;
use crate::error::RenderError;
use crate::gpu::{COLOR_FORMAT, Gpu, create_encoded_view};
use crate::output::Compositor;
use crate::renderer::{FrameStats, Renderer};
use crate::settings::RenderSettings;

/// An sRGB image that is just large enough for the viewports of its outputs. Like a swapchain image,
/// it has a second layer if an output is quad-buffered.
pub struct OffscreenTarget {
    /// Draws the outputs into the image.
    pub compositor: Compositor,
    /// The first layer, with sRGB decoding.
    color_view: wgpu::TextureView,
    /// One texture for each layer, without sRGB decoding. There is at least one.
    encoded_views: Vec<wgpu::TextureView>,
}

impl OffscreenTarget {
    /// Creates the image, and the view targets for the scene of `renderer`, so that allocating
    /// them does not count towards the first frame's time.
    pub fn new(renderer: &Renderer, outputs: Vec<ProjectorOutput>) -> Result<Self, RenderError> {
        let mut target = Self::without_scene(renderer.gpu(), renderer.settings(), outputs)?;
        renderer.get_or_allocate_view_targets(&mut target.compositor)?;
        Ok(target)
    }

    /// Creates the image. View targets are allocated when a scene is first drawn.
    pub fn without_scene(
        gpu: &Gpu,
        settings: &RenderSettings,
        outputs: Vec<ProjectorOutput>,
    ) -> Result<Self, RenderError> {
        let size = outputs.iter().map(|output| output.viewport.end()).fold(UVec2::ONE, UVec2::max);
        let usage = TextureUsages::COPY_SRC | TextureUsages::TEXTURE_BINDING;
        let layer_count =
            outputs.iter().map(|output| output.stereo.layer_count()).fold(1, u32::max);
        let mut textures = Vec::new();
        for _ in 0..layer_count {
            textures.push(gpu.create_texture("offscreen image", size, COLOR_FORMAT, usage)?);
        }
        Ok(Self {
            compositor: Compositor::new(gpu, settings, outputs, COLOR_FORMAT.remove_srgb_suffix())?,
            color_view: textures[0].create_view(&Default::default()),
            encoded_views: textures.iter().map(create_encoded_view).collect(),
        })
    }

    /// Returns a view of the first layer that decodes sRGB to linear light.
    pub fn color_view(&self) -> &wgpu::TextureView {
        &self.color_view
    }

    /// Returns a view of the first layer that does not decode sRGB.
    pub fn encoded_view(&self) -> &wgpu::TextureView {
        &self.encoded_views[0]
    }

    /// Submits a frame with [`Renderer::draw`], without an overlay or debug options.
    pub fn draw(
        &mut self,
        renderer: &mut Renderer,
        state: &FrameState,
    ) -> Result<FrameStats, RenderError> {
        self.draw_with_debug_options(renderer, state, &DebugOptions::default())
    }

    /// Submits a frame with [`Renderer::draw`], without an overlay.
    pub fn draw_with_debug_options(
        &mut self,
        renderer: &mut Renderer,
        state: &FrameState,
        debug_options: &DebugOptions,
    ) -> Result<FrameStats, RenderError> {
        renderer.draw(state, &mut self.compositor, None, &self.encoded_views, debug_options)
    }

    /// Draws a frame, waits for it, and returns the sRGB pixels of its first layer.
    pub fn capture(
        &mut self,
        renderer: &mut Renderer,
        state: &FrameState,
    ) -> Result<RgbImage, RenderError> {
        self.draw(renderer, state)?;
        renderer.gpu().read_image(self.color_view.texture())
    }

    /// Submits the test pattern of `state` without a scene.
    pub fn draw_pattern(&mut self, gpu: &Gpu, state: &FrameState) {
        self.compositor.draw_without_scene(gpu, state, None, &self.encoded_views);
    }

    /// Draws the test pattern of `state` without a scene, waits for it, and returns the sRGB
    /// pixels of its first layer.
    pub fn capture_pattern(
        &mut self,
        gpu: &Gpu,
        state: &FrameState,
    ) -> Result<RgbImage, RenderError> {
        self.draw_pattern(gpu, state);
        gpu.read_image(self.color_view.texture())
    }

    /// Waits for the last frame, and returns the sRGB pixels of each layer.
    pub fn read_layers(&self, gpu: &Gpu) -> Result<Vec<RgbImage>, RenderError> {
        self.encoded_views.iter().map(|view| gpu.read_image(view.texture())).collect()
    }

    /// Waits for the last frame, and returns what it drew, summed over all view groups.
    pub fn read_draw_stats(&self, gpu: &Gpu) -> Result<DrawStats, RenderError> {
        self.compositor.read_draw_stats(gpu)
    }
}
