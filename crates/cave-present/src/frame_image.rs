//! The image that a frame is drawn into, and that a swapchain copies.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cave_render::{Gpu, RenderError, SubmissionId};
use glam::UVec2;

use crate::channel_swap::ChannelSwap;
use crate::error::PresentError;

/// The size, format and layers of a swapchain's frame images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    /// In pixels.
    pub size: UVec2,
    /// A UNORM format, which stores the output pass's values unchanged.
    pub format: wgpu::TextureFormat,
    /// 1, or 2 for quad-buffer stereo.
    pub layer_count: u32,
    /// Whether [`FrameImage::finish`] exchanges red and blue, because the driver cannot convert
    /// `format` to the swapchain's. It does not affect drawing.
    pub swaps_red_and_blue: bool,
}

/// A render target for one window.
///
/// For each frame, draw into [`Self::layer_views`], call [`Self::finish`], and wait with
/// [`Gpu::wait_idle`]. A swapchain rejects an image for which a step is missing. The image must not
/// be drawn into while a swapchain holds a clone of its `Arc`.
pub struct FrameImage {
    device: wgpu::Device,
    layout: ImageLayout,
    /// What a swapchain copies: the target of `channel_swap`, or else that of `layer_views`.
    texture: wgpu::Texture,
    channel_swap: Option<ChannelSwap>,
    layer_views: Vec<wgpu::TextureView>,
    /// The submission of `finish`, or `None` if the image may have been drawn into since.
    transition: Mutex<Option<SubmissionId>>,
}

impl FrameImage {
    /// Creates an image. It fails if `layout` exceeds the device's limits or memory.
    pub fn new(gpu: &Gpu, layout: ImageLayout) -> Result<Self, RenderError> {
        gpu.with_error_scope(|| {
            let mut texture = create_texture(gpu, layout)?;
            let layer_views = create_layer_views(&texture);
            let mut channel_swap = None;
            if layout.swaps_red_and_blue {
                texture = create_texture(gpu, layout)?;
                let targets = create_layer_views(&texture);
                channel_swap =
                    Some(ChannelSwap::new(&gpu.device, &layer_views, targets, layout.format));
            }
            let device = gpu.device.clone();
            let transition = Mutex::new(None);
            Ok(Self { device, layout, texture, channel_swap, layer_views, transition })
        })
    }

    /// Returns the layout that it was created with.
    pub fn layout(&self) -> ImageLayout {
        self.layout
    }

    /// Returns a view of each layer to draw into. After this call the image cannot be presented
    /// until the next [`Self::finish`].
    pub fn layer_views(&self) -> &[wgpu::TextureView] {
        *self.lock_transition() = None;
        &self.layer_views
    }

    /// Submits the transition of all layers to the copy-source state.
    pub fn finish(&self, gpu: &Gpu) {
        let descriptor = wgpu::CommandEncoderDescriptor { label: Some("frame image transition") };
        let mut encoder = gpu.device.create_command_encoder(&descriptor);
        if let Some(channel_swap) = &self.channel_swap {
            channel_swap.record_passes(&mut encoder);
        }
        let transition = wgpu::TextureTransition {
            texture: &self.texture,
            selector: None,
            state: wgpu::TextureUses::COPY_SRC,
        };
        encoder.transition_resources(std::iter::empty(), std::iter::once(transition));
        let submission = gpu.submit([encoder.finish()]);
        *self.lock_transition() = submission;
    }

    /// Returns the texture, if `gpu` has completed the transition of [`Self::finish`].
    pub(crate) fn get_finished_texture(&self, gpu: &Gpu) -> Result<&wgpu::Texture, PresentError> {
        if self.device != gpu.device {
            return Err(PresentError::InvalidUse("`image` belongs to another device"));
        }
        gpu.check_device()?;
        let Some(submission) = *self.lock_transition() else {
            return Err(PresentError::InvalidUse("`finish` was not called after drawing `image`"));
        };
        if !gpu.has_completed(submission) {
            return Err(PresentError::InvalidUse("the GPU has not completed `image`"));
        }
        Ok(&self.texture)
    }

    fn lock_transition(&self) -> MutexGuard<'_, Option<SubmissionId>> {
        self.transition.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn create_texture(gpu: &Gpu, layout: ImageLayout) -> Result<wgpu::Texture, RenderError> {
    let usage = wgpu::TextureUsages::COPY_SRC | wgpu::TextureUsages::TEXTURE_BINDING;
    gpu.create_texture_array("frame image", layout.size, layout.layer_count, layout.format, usage)
}

fn create_layer_views(texture: &wgpu::Texture) -> Vec<wgpu::TextureView> {
    (0..texture.depth_or_array_layers()).map(|layer| create_layer_view(texture, layer)).collect()
}

pub(crate) fn create_layer_view(texture: &wgpu::Texture, layer: u32) -> wgpu::TextureView {
    texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(wgpu::TextureViewDimension::D2),
        base_array_layer: layer,
        array_layer_count: Some(1),
        ..Default::default()
    })
}
