//! The Vulkan implementation of [`Swapchain`]: configuration and destruction.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use tracing::warn;

use super::copy::Copier;
use super::deadline::Deadline;
use super::device::VulkanDevice;
use super::image_set::ImageSet;
use super::queue::WindowQueue;
use super::surface::{VulkanSurface, select_alpha_mode, select_image_count, select_size};
use super::sync::Fence;
use crate::error::PresentError;
use crate::frame_image::{FrameImage, ImageLayout};
use crate::surface::Surface;
use crate::swapchain::{Capabilities, Scanout, Swapchain, SwapchainSettings};

/// How long the replacement or destruction of a swapchain waits for its copy. A copy never waits
/// for the display, so this passes only if the queue hangs.
const COPY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long `drop` waits for the acquire fences of destroyed swapchains, before it leaks them.
const ACQUIRE_FENCE_TIMEOUT: Duration = Duration::from_millis(100);

pub struct VulkanSwapchain {
    device: Arc<VulkanDevice>,
    /// Shared only so that `drop` can leak it.
    surface: Arc<VulkanSurface>,
    capabilities: Capabilities,
    /// It is `None` only during `drop`.
    queue: Option<WindowQueue>,
    copier: Copier,
    image_set: Option<ImageSet>,
    /// The pending acquire fences of destroyed image sets.
    retired_fences: Vec<Fence>,
}

impl VulkanSwapchain {
    pub fn new(device: &Arc<VulkanDevice>, surface: Surface) -> Result<Self, PresentError> {
        let surface = VulkanSurface::new(device, surface)?;
        let queue = WindowQueue::new(device);
        let capabilities = Capabilities {
            has_present_timing: device.extensions.has_present_wait,
            supports_hardware_barrier: surface.query_barrier_support()?,
            max_layer_count: surface.query_limits()?.max_image_array_layers,
            shares_queue: queue.is_shared(),
        };
        Ok(Self {
            device: Arc::clone(device),
            surface: Arc::new(surface),
            capabilities,
            queue: Some(queue),
            copier: Copier::new(device)?,
            image_set: None,
            retired_fences: Vec::new(),
        })
    }

    fn create_image_set(
        &mut self,
        settings: SwapchainSettings,
        old_swapchain: vk::SwapchainKHR,
    ) -> Result<(ImageSet, ImageLayout), PresentError> {
        let limits = self.surface.query_limits()?;
        self.capabilities.max_layer_count = limits.max_image_array_layers;
        self.capabilities.supports_hardware_barrier = self.surface.query_barrier_support()?;
        settings.check_support(self.capabilities, &self.device.gpu)?;
        let size = select_size(&limits, settings.size);
        if size.min_element() == 0 {
            return Err(PresentError::OutOfDate);
        }
        let format = self.surface.select_format()?;
        let layer_count = settings.layer_count;
        let layout = ImageLayout {
            size,
            format: format.frame_image,
            layer_count,
            swaps_red_and_blue: format.needs_channel_swap(),
        };
        let mut barrier =
            vk::SwapchainPresentBarrierCreateInfoNV::default().present_barrier_enable(true);
        let mut info = vk::SwapchainCreateInfoKHR::default()
            .surface(self.surface.handle)
            .min_image_count(select_image_count(&limits))
            .image_format(format.swapchain)
            .image_color_space(vk::ColorSpaceKHR::SRGB_NONLINEAR)
            .image_extent(vk::Extent2D { width: size.x, height: size.y })
            .image_array_layers(layer_count)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(limits.current_transform)
            .composite_alpha(select_alpha_mode(&limits))
            .present_mode(vk::PresentModeKHR::FIFO)
            .clipped(true)
            .old_swapchain(old_swapchain);
        if settings.hardware_barrier {
            info = info.push_next(&mut barrier);
        }
        // SAFETY: Every field is within the limits queried above, and FIFO is always supported. The
        // surface has no swapchain but `old_swapchain`, and `drop` destroys the set before it.
        let image_set = unsafe { ImageSet::new(&self.device, &info, layout, format) }?;
        Ok((image_set, layout))
    }

    fn wait_for_copy(&mut self) -> Result<(), PresentError> {
        if !self.copier.wait_until_idle(Deadline::after(COPY_TIMEOUT))? {
            return Err(PresentError::CopyTimeout { timeout: COPY_TIMEOUT });
        }
        Ok(())
    }

    /// Destroys the image set, unless a copy into it is pending.
    fn destroy_idle_image_set(&mut self) {
        if let Some(image_set) = self.image_set.take_if(|_| !self.copier.is_busy()) {
            // SAFETY: The copier is idle, and is the only one that the set has seen.
            self.retired_fences.extend(unsafe { image_set.destroy(&mut self.copier) });
        }
    }

    /// Destroys the retired fences that have signalled by `deadline`.
    fn destroy_retired_fences(&mut self, deadline: Deadline) {
        self.retired_fences.retain_mut(|fence| matches!(fence.wait_until(deadline), Ok(false)));
    }
}

impl Swapchain for VulkanSwapchain {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn configure(&mut self, settings: SwapchainSettings) -> Result<ImageLayout, PresentError> {
        self.wait_for_copy()?;
        let old_swapchain = self.image_set.as_ref().map(|image_set| image_set.handle);
        let result = self.create_image_set(settings, old_swapchain.unwrap_or_default());
        // Even a failed creation retires the old swapchain.
        self.destroy_idle_image_set();
        self.destroy_retired_fences(Deadline::after(Duration::ZERO));
        let (image_set, layout) = result?;
        self.image_set = Some(image_set);
        Ok(layout)
    }

    fn acquire(&mut self, timeout: Duration) -> Result<bool, PresentError> {
        let deadline = Deadline::after(timeout);
        let image_set = self.image_set.as_mut().ok_or(PresentError::OutOfDate)?;
        Ok(self.copier.wait_until_idle(deadline)? && image_set.acquire(deadline)?)
    }

    fn present(&mut self, image: Option<&Arc<FrameImage>>) -> Result<(), PresentError> {
        let (Some(image_set), Some(queue)) = (&mut self.image_set, &mut self.queue) else {
            return Err(PresentError::OutOfDate);
        };
        // SAFETY: All three were created for `self.device`, and neither argument is ever replaced.
        unsafe { image_set.present(&mut self.copier, queue, image) }
    }

    fn wait_for_scanout(&mut self, timeout: Duration) -> Result<Scanout, PresentError> {
        let deadline = Deadline::after(timeout);
        let image_set = self.image_set.as_mut().ok_or(PresentError::OutOfDate)?;
        // The copy precedes the scan-out, so this releases the frame image at no cost.
        if !self.copier.wait_until_idle(deadline)? {
            return Ok(Scanout::Pending);
        }
        image_set.wait_for_scanout(deadline)
    }
}

impl Drop for VulkanSwapchain {
    fn drop(&mut self) {
        let Some(mut queue) = self.queue.take() else { return };
        let copy_result = self.wait_for_copy();
        self.destroy_idle_image_set();
        if self.image_set.is_some() {
            std::mem::forget(Arc::clone(&self.surface));
        }
        let flush_result = copy_result
            .and_then(|()| self.copier.flush_queue(&mut queue, Deadline::after(COPY_TIMEOUT)));
        self.destroy_retired_fences(Deadline::after(ACQUIRE_FENCE_TIMEOUT));
        if !matches!(flush_result, Ok(true)) {
            warn!("a window's queue did not become idle, so its Vulkan objects are leaked");
            queue.abandon();
        }
    }
}
