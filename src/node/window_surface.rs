//! One window as a render target: its presenter, its images, and the compositor of its projectors.
//!
//! The window may be resized, recreated or lost at any time. That costs this window frames, but
//! never removes the node from the frame lock.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use anyhow::Result;
use cave_cluster::frame::FrameState;
use cave_cluster::presentation::{Release, ShownFrame};
use cave_present::{FrameImage, ImageLayout};
use cave_render::{
    Compositor, DebugOptions, Gpu, OverlayMessage, QueueReservation, RenderSettings, Renderer,
};
use cave_room::config::Viewport;
use glam::{DVec2, UVec2};

use super::local_projectors::{LocalProjector, compute_viewport_extent, count_layers};
use super::presenter::{Presenter, PresenterContext, WindowFrame};
use crate::platform::windows::WindowHandle;

/// How the configured viewports are scaled to a window of another size.
#[derive(Clone, Copy)]
pub enum ViewportScaling {
    /// They grow and shrink with the window.
    FitWindow,
    /// They keep their size, unless the window is too small for them.
    ShrinkOnly,
}

/// A compositor, and the images that it draws into.
struct LayoutResources {
    layout: ImageLayout,
    compositor: Compositor,
    /// An image is free if the presenter has no reference to it. It holds a few at most.
    images: Vec<Arc<FrameImage>>,
}

pub struct WindowSurface {
    pub presenter: Presenter,
    gpu: Gpu,
    handle: WindowHandle,
    projectors: Vec<LocalProjector>,
    scaling: ViewportScaling,
    resources: Option<LayoutResources>,
    viewport_sizes: Vec<UVec2>,
    /// The frame that waits for its release.
    drawn_image: Option<Arc<FrameImage>>,
}

impl WindowSurface {
    pub fn new(
        context: PresenterContext,
        projectors: Vec<LocalProjector>,
        scaling: ViewportScaling,
    ) -> Result<Self> {
        Ok(Self {
            gpu: context.device.gpu().clone(),
            handle: context.window.clone(),
            presenter: Presenter::spawn(context, count_layers(&projectors))?,
            projectors,
            scaling,
            resources: None,
            viewport_sizes: Vec::new(),
            drawn_image: None,
        })
    }

    /// The size of each projector's viewport in the last frame. It is empty before the first.
    pub fn viewport_sizes(&self) -> &[UVec2] {
        &self.viewport_sizes
    }

    /// The compositor of the last frame.
    pub fn compositor_mut(&mut self) -> Option<&mut Compositor> {
        self.resources.as_mut().map(|resources| &mut resources.compositor)
    }

    /// Replaces the projectors by the same ones with other settings.
    pub fn set_projectors(&mut self, projectors: Vec<LocalProjector>) {
        self.presenter.set_layer_count(count_layers(&projectors));
        self.projectors = projectors;
        self.resources = None;
    }

    /// Submits a frame to the GPU, unless the window has no swapchain. Without a `renderer`, the
    /// frame has no scene.
    pub fn draw(
        &mut self,
        settings: &RenderSettings,
        renderer: Option<&mut Renderer>,
        state: &FrameState,
        overlay: Option<OverlayMessage>,
    ) -> Result<()> {
        self.drawn_image = None;
        let Some(layout) = self.presenter.get_layout() else { return Ok(()) };
        let resources = match self.resources.take().filter(|resources| resources.layout == layout) {
            Some(resources) => resources,
            None => {
                let compositor = self.create_compositor(settings, layout)?;
                LayoutResources { layout, compositor, images: Vec::new() }
            }
        };
        let LayoutResources { compositor, images, .. } = self.resources.insert(resources);
        let image = match images.iter().find(|image| Arc::strong_count(image) == 1) {
            Some(image) => image.clone(),
            None => images.push_mut(Arc::new(FrameImage::new(&self.gpu, layout)?)).clone(),
        };
        let window = self.handle.get_state();
        compositor.set_window_position(window.map_or(UVec2::ZERO, |window| window.origin_parity));
        let layers = image.layer_views();
        match renderer {
            Some(renderer) => {
                renderer.draw(state, compositor, overlay, layers, &DebugOptions::default())?;
            }
            None => compositor.draw_without_scene(&self.gpu, state, overlay, layers),
        }
        image.finish(&self.gpu);
        self.drawn_image = Some(image);
        Ok(())
    }

    /// Passes the frame that was drawn, and that the GPU has finished, to the presenter.
    pub fn present(
        &mut self,
        release: Release,
        scanout_sender: &SyncSender<ShownFrame>,
        queue_reservation: Option<QueueReservation>,
    ) {
        let Some(image) = self.drawn_image.take() else { return };
        let scanout_sender = Some(scanout_sender.clone());
        self.presenter
            .submit_frame(WindowFrame { image, scanout_sender, queue_reservation }, release);
    }

    fn create_compositor(
        &mut self,
        settings: &RenderSettings,
        layout: ImageLayout,
    ) -> Result<Compositor> {
        let image_size = layout.size;
        let extent = compute_viewport_extent(&self.projectors).unwrap_or(image_size);
        let fit_scale = image_size.as_dvec2() / extent.as_dvec2();
        let scale = match self.scaling {
            ViewportScaling::FitWindow => fit_scale,
            ViewportScaling::ShrinkOnly => fit_scale.min(DVec2::ONE),
        };
        let mut outputs = Vec::new();
        self.viewport_sizes.clear();
        for local in &self.projectors {
            let viewport = match local.projector.viewport {
                Some(viewport) => scale_viewport(viewport, scale),
                None => Viewport::from_size(image_size),
            };
            self.viewport_sizes.push(viewport.size);
            let output = local.output.with_viewport(viewport);
            // In a very small window, a viewport may have no pixels left.
            if output.eye_viewport(0).size.min_element() > 0 {
                outputs.push(output);
            }
        }
        Ok(Compositor::new(&self.gpu, settings, outputs, layout.format)?)
    }
}

/// Scales and rounds both corners of `viewport`, so that adjacent viewports stay adjacent.
fn scale_viewport(viewport: Viewport, scale: DVec2) -> Viewport {
    let scale_corner = |corner: UVec2| (corner.as_dvec2() * scale).round().as_uvec2();
    let origin = scale_corner(viewport.origin);
    Viewport { origin, size: scale_corner(viewport.end()) - origin }
}
