//! A GPU that can create swapchains.

use cave_render::{Gpu, RenderError};

use crate::device_options::DeviceOptions;
use crate::error::PresentError;
use crate::portable_swapchain::PortableSwapchain;
use crate::surface::Surface;
use crate::swapchain::Swapchain;
#[cfg(not(target_vendor = "apple"))]
use crate::vulkan::{VulkanDevice, VulkanSwapchain};

/// A device for drawing and presenting. Clones refer to the same device.
#[derive(Clone)]
pub struct PresentDevice {
    gpu: Gpu,
    #[cfg(not(target_vendor = "apple"))]
    vulkan: Option<std::sync::Arc<VulkanDevice>>,
}

impl PresentDevice {
    /// Opens a device on `adapter`, with the presentation extensions and queues that it has.
    pub fn open(adapter: wgpu::Adapter, options: DeviceOptions) -> Result<Self, RenderError> {
        #[cfg(not(target_vendor = "apple"))]
        if let Some(device) = VulkanDevice::open(&adapter, options)? {
            return Ok(Self { gpu: device.gpu.clone(), vulkan: Some(device.into()) });
        }
        Self::open_portable(adapter)
    }

    /// Opens a device that presents through wgpu's surface, as on backends other than Vulkan.
    pub fn open_portable(adapter: wgpu::Adapter) -> Result<Self, RenderError> {
        Ok(Self {
            gpu: Gpu::from_adapter(adapter, wgpu::Features::empty())?,
            #[cfg(not(target_vendor = "apple"))]
            vulkan: None,
        })
    }

    /// Returns the device to draw with.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Creates an unconfigured swapchain. `surface` must come from the adapter's instance.
    pub fn create_swapchain(&self, surface: Surface) -> Result<Box<dyn Swapchain>, PresentError> {
        #[cfg(not(target_vendor = "apple"))]
        if let Some(device) = &self.vulkan {
            return Ok(Box::new(VulkanSwapchain::new(device, surface)?));
        }
        Ok(Box::new(PortableSwapchain::new(&self.gpu, surface)?))
    }
}
