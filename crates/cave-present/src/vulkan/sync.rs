//! Owned fences and semaphores.

use std::sync::Arc;

use ash::vk;

use super::convert_error;
use super::deadline::Deadline;
use super::device::VulkanDevice;
use crate::error::PresentError;

/// A fence that tracks whether a signal operation is pending. If it is dropped while one is, it is
/// leaked.
pub struct Fence {
    device: Arc<VulkanDevice>,
    handle: vk::Fence,
    is_pending: bool,
}

impl Fence {
    pub fn new(device: &Arc<VulkanDevice>) -> Result<Self, PresentError> {
        // SAFETY: The device is valid, and the default create info is.
        let handle = unsafe { device.raw.create_fence(&vk::FenceCreateInfo::default(), None) }
            .map_err(convert_error("vkCreateFence"))?;
        Ok(Self { device: Arc::clone(device), handle, is_pending: false })
    }

    pub fn is_pending(&self) -> bool {
        self.is_pending
    }

    /// Calls `operation` with the unsignalled handle. It must return `Ok` exactly if it has started
    /// a signal operation.
    pub fn start_signal<T>(
        &mut self,
        operation: impl FnOnce(vk::Fence) -> Result<T, vk::Result>,
    ) -> Result<T, vk::Result> {
        if self.is_pending {
            return Err(vk::Result::NOT_READY);
        }
        // SAFETY: No operation on the fence is pending, and `&mut self` excludes other threads.
        unsafe { self.device.raw.reset_fences(&[self.handle]) }?;
        let output = operation(self.handle)?;
        self.is_pending = true;
        Ok(output)
    }

    /// Returns whether no signal operation is pending by `deadline`.
    pub fn wait_until(&mut self, deadline: Deadline) -> Result<bool, PresentError> {
        if !self.is_pending {
            return Ok(true);
        }
        let timeout_ns = deadline.get_remaining_ns();
        // SAFETY: The fence is a live child of the device.
        match unsafe { self.device.raw.wait_for_fences(&[self.handle], true, timeout_ns) } {
            Ok(()) => self.is_pending = false,
            Err(vk::Result::TIMEOUT) => {}
            Err(result) => {
                // On a lost device, every pending operation counts as complete.
                self.is_pending = result != vk::Result::ERROR_DEVICE_LOST;
                return Err(convert_error("vkWaitForFences")(result));
            }
        }
        Ok(!self.is_pending)
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        if !self.is_pending {
            // SAFETY: No operation on the fence is pending, and this is its only owner.
            unsafe { self.device.raw.destroy_fence(self.handle, None) };
        }
    }
}

/// A binary semaphore. Dropping it leaks it, since only its user knows when it is idle.
pub struct Semaphore(vk::Semaphore);

impl Semaphore {
    pub fn new(device: &VulkanDevice) -> Result<Self, PresentError> {
        // SAFETY: The device is valid, and the default create info is.
        let result = unsafe { device.raw.create_semaphore(&Default::default(), None) };
        result.map(Self).map_err(convert_error("vkCreateSemaphore"))
    }

    pub fn get_handle(&self) -> vk::Semaphore {
        self.0
    }

    /// # Safety
    ///
    /// It must belong to `device`, and every queue operation that uses it must have completed.
    pub unsafe fn destroy(self, device: &VulkanDevice) {
        // SAFETY: Guaranteed by the caller.
        unsafe { device.raw.destroy_semaphore(self.0, None) };
    }
}
