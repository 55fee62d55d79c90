//! Composites the projector outputs of one window or image.

use cave_cluster::frame::{FrameState, TestPattern};
use cave_room::warp::{ProjectorOutput, ViewGroup};
use glam::UVec2;
use image::RgbImage;
use wgpu::TextureUsages;

use super::output_pass::{GridSpacing, OutputDraw, OverlayMessage};
use super::view_targets::ViewGroupTargets;
use crate::culling::DrawStats;
use crate::error::RenderError;
use crate::gpu::{COLOR_FORMAT, Gpu, begin_black_pass};
use crate::settings::RenderSettings;

/// The length of a thumbnail's longer side in pixels.
const THUMBNAIL_SIZE: u32 = 256;

/// The outputs of one window or image, and the render targets of their views. It can be drawn by
/// any [`Renderer`](crate::Renderer) on the same device.
pub struct Compositor {
    output_draws: Vec<OutputDraw>,
    /// One for each output, created on the first request.
    thumbnails: Vec<Thumbnail>,
    grid_spacing: GridSpacing,
    /// One for each facet of each output, or none while there is no scene.
    view_targets: Vec<ViewGroupTargets>,
    /// The scene generation that `view_targets` were allocated for.
    scene_generation: Option<u64>,
}

struct Thumbnail {
    output_draw: OutputDraw,
    /// Draws the pattern `eyes`, which differs between the eyes and needs no views.
    stereo_draw: OutputDraw,
    texture: wgpu::Texture,
}

impl Compositor {
    /// Prepares to draw `outputs` into a target with `format`, which must not do sRGB encoding.
    pub fn new(
        gpu: &Gpu,
        settings: &RenderSettings,
        outputs: Vec<ProjectorOutput>,
        format: wgpu::TextureFormat,
    ) -> Result<Self, RenderError> {
        let grid_spacing =
            if settings.uses_metric_grid { GridSpacing::METRIC } else { GridSpacing::IMPERIAL };
        let output_draws = outputs
            .into_iter()
            .map(|output| OutputDraw::new(gpu, output, format, grid_spacing))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            output_draws,
            thumbnails: Vec::new(),
            grid_spacing,
            view_targets: Vec::new(),
            scene_generation: None,
        })
    }

    /// Returns the outputs in the order that [`Self::new`] received them.
    pub fn outputs(&self) -> impl Iterator<Item = &ProjectorOutput> {
        self.output_draws.iter().map(|output_draw| &output_draw.output)
    }

    /// Sets the window's position on its monitor in pixels. Interleaved stereo depends on it.
    pub fn set_window_position(&mut self, position: UVec2) {
        for output_draw in &mut self.output_draws {
            output_draw.output.monitor_offset = position;
        }
    }

    /// Submits a frame without a scene: the test pattern of `state` or black, under `overlay`.
    /// `target` is as for [`Renderer::draw`](crate::Renderer::draw).
    pub fn draw_without_scene(
        &mut self,
        gpu: &Gpu,
        state: &FrameState,
        overlay: Option<OverlayMessage>,
        target: &[wgpu::TextureView],
    ) {
        self.release_view_targets();
        let mut encoder = gpu.create_encoder("frame without a scene");
        self.record_output_pass(gpu, &mut encoder, state, overlay, target);
        gpu.submit([encoder.finish()]);
    }

    /// Waits for the GPU, and returns a thumbnail of each output's last frame, whose state is
    /// `state`.
    pub fn capture_thumbnails(
        &mut self,
        gpu: &Gpu,
        state: &FrameState,
    ) -> Result<Vec<RgbImage>, RenderError> {
        for output_draw in &self.output_draws[self.thumbnails.len()..] {
            self.thumbnails.push(Thumbnail::new(gpu, &output_draw.output, self.grid_spacing)?);
        }
        let mut encoder = gpu.create_encoder("thumbnails");
        let mut remaining_views = self.view_targets.as_slice();
        for Thumbnail { output_draw, stereo_draw, texture } in &mut self.thumbnails {
            let views = take_output_views(&mut remaining_views, &output_draw.output);
            let mut pass =
                begin_black_pass(&mut encoder, &texture.create_view(&Default::default()));
            if state.scene_state.settings.pattern == TestPattern::Eyes {
                stereo_draw.draw_output(gpu, &mut pass, 0, state, None, &[]);
            } else {
                output_draw.draw_output(gpu, &mut pass, 0, state, None, views);
            }
        }
        gpu.submit([encoder.finish()]);
        self.thumbnails.iter().map(|thumbnail| gpu.read_image(&thumbnail.texture)).collect()
    }

    /// Allocates targets for each view group with `create_targets`, unless those for
    /// `scene_generation` exist. Returns them.
    pub(crate) fn get_or_allocate_view_targets(
        &mut self,
        scene_generation: u64,
        create_targets: impl Fn(ViewGroup) -> Result<ViewGroupTargets, RenderError>,
    ) -> Result<&mut [ViewGroupTargets], RenderError> {
        if self.scene_generation != Some(scene_generation) {
            // The old targets are freed first, so that both sets never occupy memory together.
            self.release_view_targets();
            let view_groups = self.outputs().flat_map(ProjectorOutput::view_groups);
            self.view_targets = view_groups.map(create_targets).collect::<Result<_, _>>()?;
            self.scene_generation = Some(scene_generation);
        }
        Ok(&mut self.view_targets)
    }

    /// Records an output pass for each layer of `target`. Pixels that no output covers are black.
    pub(crate) fn record_output_pass(
        &mut self,
        gpu: &Gpu,
        encoder: &mut wgpu::CommandEncoder,
        state: &FrameState,
        overlay: Option<OverlayMessage>,
        target: &[wgpu::TextureView],
    ) {
        for (layer_index, layer) in target.iter().enumerate() {
            let mut pass = begin_black_pass(encoder, layer);
            let mut remaining_views = self.view_targets.as_slice();
            for output_draw in &mut self.output_draws {
                let views = take_output_views(&mut remaining_views, &output_draw.output);
                output_draw.draw_output(gpu, &mut pass, layer_index, state, overlay, views);
            }
        }
    }

    /// Waits for the GPU, and returns the sum over all view groups of what the last frame drew.
    pub(crate) fn read_draw_stats(&self, gpu: &Gpu) -> Result<DrawStats, RenderError> {
        let mut total = DrawStats::default();
        for targets in &self.view_targets {
            total.accumulate(targets.occlusion_culler.read_draw_stats(gpu)?);
        }
        Ok(total)
    }

    fn release_view_targets(&mut self) {
        self.view_targets.clear();
        self.scene_generation = None;
    }
}

impl Thumbnail {
    fn new(
        gpu: &Gpu,
        output: &ProjectorOutput,
        grid_spacing: GridSpacing,
    ) -> Result<Self, RenderError> {
        let stereo_output = output.to_stereo_thumbnail(THUMBNAIL_SIZE);
        let output = output.to_thumbnail(THUMBNAIL_SIZE);
        let format = COLOR_FORMAT.remove_srgb_suffix();
        let texture =
            gpu.create_texture("thumbnail", output.viewport.size, format, TextureUsages::COPY_SRC)?;
        Ok(Self {
            output_draw: OutputDraw::new(gpu, output, format, grid_spacing)?,
            stereo_draw: OutputDraw::new(gpu, stereo_output, format, grid_spacing)?,
            texture,
        })
    }
}

/// Removes the targets of the facets of `output` from the start of `remaining_views`, and returns
/// them. The result is empty while there is no scene.
fn take_output_views<'a>(
    remaining_views: &mut &'a [ViewGroupTargets],
    output: &ProjectorOutput,
) -> &'a [ViewGroupTargets] {
    remaining_views.split_off(..output.warp.facets.len()).unwrap_or_default()
}
