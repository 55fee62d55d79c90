//! A swapchain on wgpu's surface, for backends other than Vulkan.

use std::sync::Arc;
use std::time::Duration;

use cave_render::{Gpu, begin_black_pass};
use wgpu::CurrentSurfaceTexture;
use wgpu::util::TextureBlitter;

use crate::error::PresentError;
use crate::frame_image::{FrameImage, ImageLayout, create_layer_view};
use crate::surface::Surface;
use crate::swapchain::{Capabilities, Scanout, Swapchain, SwapchainSettings};

/// The formats that store the output pass's values unchanged, in order of preference. That pass
/// applies the projector's transfer function itself, so an sRGB format would encode twice.
const FORMATS: [wgpu::TextureFormat; 3] = [
    wgpu::TextureFormat::Bgra8Unorm,
    wgpu::TextureFormat::Rgba8Unorm,
    wgpu::TextureFormat::Rgb10a2Unorm,
];
const QUEUE_LOCK_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct PortableSwapchain {
    acquired_image: Option<wgpu::SurfaceTexture>,
    /// It is `None` only during `drop`.
    surface: Option<Surface>,
    gpu: Gpu,
    format: wgpu::TextureFormat,
    blitter: TextureBlitter,
    is_configured: bool,
}

impl PortableSwapchain {
    pub fn new(gpu: &Gpu, surface: Surface) -> Result<Self, PresentError> {
        let offered_formats = surface.wgpu_surface().get_capabilities(&gpu.adapter).formats;
        let Some(format) = FORMATS.into_iter().find(|format| offered_formats.contains(format))
        else {
            let reason = "it has no UNORM format of 8 or 10 bits that wgpu supports";
            return Err(PresentError::SurfaceUnsupported { adapter_name: gpu.name(), reason });
        };
        Ok(Self {
            acquired_image: None,
            surface: Some(surface),
            gpu: gpu.clone(),
            format,
            blitter: TextureBlitter::new(&gpu.device, format),
            is_configured: false,
        })
    }

    fn get_surface(&self) -> Result<&wgpu::Surface<'static>, PresentError> {
        self.surface.as_ref().map(Surface::wgpu_surface).ok_or(PresentError::SurfaceLost)
    }

    /// Runs `operation` in an error scope, so that a surface error is not a device failure.
    fn capture_validation_error<T>(
        &self,
        operation: impl FnOnce() -> T,
    ) -> Result<T, PresentError> {
        let scope = self.gpu.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let output = operation();
        match pollster::block_on(scope.pop()) {
            Some(error) => Err(PresentError::Validation { message: error.to_string() }),
            None => Ok(output),
        }
    }

    fn encode_copy(
        &self,
        source: Option<&wgpu::Texture>,
        target: &wgpu::Texture,
    ) -> wgpu::CommandBuffer {
        let target = create_layer_view(target, 0);
        let device = &self.gpu.device;
        let descriptor = wgpu::CommandEncoderDescriptor { label: Some("present") };
        let mut encoder = device.create_command_encoder(&descriptor);
        match source {
            Some(source) => {
                self.blitter.copy(device, &mut encoder, &create_layer_view(source, 0), &target);
            }
            None => drop(begin_black_pass(&mut encoder, &target)),
        }
        encoder.finish()
    }
}

impl Swapchain for PortableSwapchain {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_present_timing: false,
            supports_hardware_barrier: false,
            max_layer_count: 1,
            shares_queue: true,
        }
    }

    fn configure(&mut self, settings: SwapchainSettings) -> Result<ImageLayout, PresentError> {
        settings.check_support(self.capabilities(), &self.gpu)?;
        self.acquired_image = None;
        self.is_configured = false;
        let size = settings.size;
        if size.min_element() == 0 {
            return Err(PresentError::OutOfDate);
        }
        let surface = self.get_surface()?;
        let defaults = surface.get_default_config(&self.gpu.adapter, size.x, size.y);
        let configuration = wgpu::SurfaceConfiguration {
            format: self.format,
            present_mode: wgpu::PresentMode::Fifo,
            desired_maximum_frame_latency: 1,
            ..defaults.ok_or(PresentError::SurfaceLost)?
        };
        // wgpu waits for an idle queue, and fails if another thread submits meanwhile.
        let queue = self.gpu.lock_queue(QUEUE_LOCK_TIMEOUT)?;
        self.capture_validation_error(|| surface.configure(&self.gpu.device, &configuration))?;
        drop(queue);
        self.is_configured = true;
        Ok(ImageLayout { size, format: self.format, layer_count: 1, swaps_red_and_blue: false })
    }

    /// wgpu applies its own timeout of one second.
    fn acquire(&mut self, timeout: Duration) -> Result<bool, PresentError> {
        if self.acquired_image.is_some() {
            return Ok(true);
        }
        if !self.is_configured {
            return Err(PresentError::OutOfDate);
        }
        let surface = self.get_surface()?;
        match self.capture_validation_error(|| surface.get_current_texture())? {
            CurrentSurfaceTexture::Success(image) => self.acquired_image = Some(image),
            CurrentSurfaceTexture::Suboptimal(image) => {
                self.acquired_image = Some(image);
                self.is_configured = false;
            }
            CurrentSurfaceTexture::Timeout => {}
            // This returns at once, and the caller would spin.
            CurrentSurfaceTexture::Occluded => std::thread::sleep(timeout),
            CurrentSurfaceTexture::Outdated => return Err(PresentError::OutOfDate),
            CurrentSurfaceTexture::Lost | CurrentSurfaceTexture::Validation => {
                return Err(PresentError::SurfaceLost);
            }
        }
        Ok(self.acquired_image.is_some())
    }

    /// wgpu orders later draws after the copy, so no clone of `image` is held.
    fn present(&mut self, image: Option<&Arc<FrameImage>>) -> Result<(), PresentError> {
        let source = image.map(|image| image.get_finished_texture(&self.gpu)).transpose()?;
        let Some(target) = self.acquired_image.take() else {
            return Err(PresentError::InvalidUse("no image has been acquired"));
        };
        let queue = self.gpu.lock_queue(QUEUE_LOCK_TIMEOUT)?;
        self.capture_validation_error(|| {
            queue.submit([self.encode_copy(source, &target.texture)]);
            self.gpu.queue.present(target);
        })
    }

    /// With a frame latency of 1, the next image becomes available when this one is displayed.
    fn wait_for_scanout(&mut self, timeout: Duration) -> Result<Scanout, PresentError> {
        Ok(if self.acquire(timeout)? { Scanout::Observed } else { Scanout::Pending })
    }
}

impl Drop for PortableSwapchain {
    fn drop(&mut self) {
        self.acquired_image = None;
        // wgpu waits for an idle queue when it destroys a configured surface.
        let _queue = self.gpu.lock_queue(QUEUE_LOCK_TIMEOUT);
        self.surface = None;
    }
}
