//! The swapchain on raw Vulkan, beside wgpu on the same device.

mod acquisition;
mod copy;
mod copy_commands;
mod deadline;
mod device;
mod image_set;
mod instance;
mod present_batch;
mod queue;
mod queue_pool;
mod surface;
mod swapchain;
mod sync;

use ash::vk;
pub(crate) use device::VulkanDevice;
pub(crate) use instance::create_instance;
pub(crate) use swapchain::VulkanSwapchain;

use crate::error::PresentError;

/// Returns a function that converts an error code of the Vulkan command named `command`.
fn convert_error(command: &'static str) -> impl Fn(vk::Result) -> PresentError {
    move |result| match result {
        vk::Result::ERROR_OUT_OF_DATE_KHR => PresentError::OutOfDate,
        vk::Result::ERROR_SURFACE_LOST_KHR => PresentError::SurfaceLost,
        _ => PresentError::Vulkan { command, result },
    }
}
