//! Render targets of the node's renderer that egui can display as textures.

use std::sync::Arc;
use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_render::{DebugOptions, FrameStats, Gpu, OffscreenTarget, RenderError, Renderer};
use cave_room::config::Viewport;
use cave_room::warp::{CameraSource, ProjectorOutput};
use eframe::egui::mutex::RwLock;
use eframe::egui::{Color32, Rect, TextureId, Ui, pos2};
use eframe::egui_wgpu;
use glam::UVec2;

/// The GPU state that all pages draw with.
pub struct RenderContext {
    pub gpu: Gpu,
    pub egui_renderer: Arc<RwLock<egui_wgpu::Renderer>>,
    /// The total CPU time of drawing walls. That is the nodes' work, so it is excluded from the
    /// simulator's own CPU time.
    pub wall_cpu_time: Duration,
}

impl RenderContext {
    pub fn new(gpu: Gpu, egui_renderer: Arc<RwLock<egui_wgpu::Renderer>>) -> Self {
        Self { gpu, egui_renderer, wall_cpu_time: Duration::ZERO }
    }

    /// Returns the texture in `slot`, set up to draw from `camera_source`. Creates a new texture if
    /// `slot` is empty or its texture has another size.
    pub fn prepare_texture<'a>(
        &self,
        slot: &'a mut Option<ViewTexture>,
        renderer: &Renderer,
        camera_source: CameraSource,
        size: UVec2,
    ) -> Result<&'a mut ViewTexture, RenderError> {
        let mut texture = match slot.take().filter(|texture| texture.size == size) {
            Some(texture) => texture,
            None => self.create_texture(renderer, camera_source, size)?,
        };
        texture.camera_source = camera_source;
        Ok(slot.insert(texture))
    }

    fn create_texture(
        &self,
        renderer: &Renderer,
        camera_source: CameraSource,
        size: UVec2,
    ) -> Result<ViewTexture, RenderError> {
        let output = ProjectorOutput::mono(camera_source, Viewport::from_size(size));
        let target = OffscreenTarget::new(renderer, vec![output])?;
        let texture_id = self.egui_renderer.write().register_native_texture(
            &self.gpu.device,
            target.encoded_view(),
            wgpu::FilterMode::Nearest,
        );
        let egui_renderer = self.egui_renderer.clone();
        Ok(ViewTexture { target, size, camera_source, texture_id, egui_renderer })
    }
}

/// An offscreen target with one mono view, which is registered with egui until it is dropped.
pub struct ViewTexture {
    pub target: OffscreenTarget,
    pub size: UVec2,
    camera_source: CameraSource,
    texture_id: TextureId,
    egui_renderer: Arc<RwLock<egui_wgpu::Renderer>>,
}

impl ViewTexture {
    /// Submits a frame to the GPU, with this texture's camera source added to `options`.
    pub fn render_frame(
        &mut self,
        renderer: &mut Renderer,
        frame: &FrameState,
        options: DebugOptions,
    ) -> Result<FrameStats, RenderError> {
        let options = DebugOptions { camera_source: Some(self.camera_source), ..options };
        self.target.draw_with_debug_options(renderer, frame, &options)
    }

    /// Displays the last rendered frame in `rect`.
    pub fn show_image(&self, ui: &Ui, rect: Rect) {
        let full_uv_rect = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
        ui.painter().image(self.texture_id, rect, full_uv_rect, Color32::WHITE);
    }
}

impl Drop for ViewTexture {
    fn drop(&mut self) {
        self.egui_renderer.write().free_texture(&self.texture_id);
    }
}

/// Converts the size of `rect` from egui's points to physical pixels, at least one on each side.
pub fn compute_pixel_size(ui: &Ui, rect: Rect) -> UVec2 {
    let size = (rect.size() * ui.pixels_per_point()).round();
    UVec2::new(size.x as u32, size.y as u32).max(UVec2::ONE)
}
