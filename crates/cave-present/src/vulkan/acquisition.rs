//! The images that a window holds, and the inference of scan-out from their release.
//!
//! Each acquire has a fence, since some drivers return at once and release the image later. So the
//! wait for the display is always on the CPU.
//!
//! Without present timing, the window holds every image that it can get before it presents. The
//! next release is then caused by that present: of the previous image if the driver flips, or of
//! the presented image if it copies.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ash::vk;

use super::convert_error;
use super::deadline::Deadline;
use super::device::VulkanDevice;
use super::sync::Fence;
use crate::error::PresentError;

/// The sleep between acquires on drivers that ignore the timeout.
const RETRY_INTERVAL: Duration = Duration::from_micros(250);

struct AcquiredImage {
    index: u32,
    /// It is pending until the presentation engine has released the image.
    fence: Fence,
}

pub struct AcquiredImages {
    device: Arc<VulkanDevice>,
    swapchain: vk::SwapchainKHR,
    image_count: usize,
    /// In the order of acquisition.
    images: VecDeque<AcquiredImage>,
    idle_fences: Vec<Fence>,
}

impl AcquiredImages {
    /// # Safety
    ///
    /// `swapchain` must be a swapchain of `device` with `image_count` images. During each method
    /// call except [`Self::into_pending_fences`] it must be live, not retired, and used by no other
    /// thread.
    pub unsafe fn new(
        device: &Arc<VulkanDevice>,
        swapchain: vk::SwapchainKHR,
        image_count: usize,
    ) -> Self {
        let device = Arc::clone(device);
        Self { device, swapchain, image_count, images: VecDeque::new(), idle_fences: Vec::new() }
    }

    /// Returns the number of held images that are known to have been released.
    pub fn count_available(&self) -> usize {
        self.images.iter().take_while(|image| !image.fence.is_pending()).count()
    }

    /// Returns the index of the oldest image, if it is available.
    pub fn get_next_index(&self) -> Option<u32> {
        self.images.front().filter(|image| !image.fence.is_pending()).map(|image| image.index)
    }

    /// Forgets the oldest image, which is being presented.
    pub fn remove_next(&mut self) {
        self.idle_fences.extend(self.images.pop_front().map(|image| image.fence));
    }

    /// Returns whether at least `count` images are available by `deadline`.
    pub fn wait_for_available(
        &mut self,
        count: usize,
        deadline: Deadline,
    ) -> Result<bool, PresentError> {
        if count > self.image_count {
            return Ok(false);
        }
        for position in 0..count {
            while self.images.len() == position && !self.try_acquire(deadline)? {
                if deadline.has_passed() {
                    return Ok(false);
                }
                thread::sleep(RETRY_INTERVAL);
            }
            if !self.images[position].fence.wait_until(deadline)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Acquires every image that has been released, without waiting.
    pub fn acquire_all_released(&mut self) -> Result<(), PresentError> {
        self.wait_for_available(self.image_count, Deadline::after(Duration::ZERO))?;
        Ok(())
    }

    fn try_acquire(&mut self, deadline: Deadline) -> Result<bool, PresentError> {
        let mut fence = match self.idle_fences.pop() {
            Some(fence) => fence,
            None => Fence::new(&self.device)?,
        };
        let functions = &self.device.swapchain_functions;
        let timeout_ns = deadline.get_remaining_ns();
        // SAFETY: `new` requires a usable swapchain, and the fence is unsignalled. The timeout is
        // finite, so any number of images may already be held.
        let result = fence.start_signal(|fence| unsafe {
            functions.acquire_next_image(self.swapchain, timeout_ns, vk::Semaphore::null(), fence)
        });
        match result {
            // A suboptimal swapchain is reported by the present as well.
            Ok((index, _is_suboptimal)) => {
                self.images.push_back(AcquiredImage { index, fence });
                Ok(true)
            }
            Err(vk::Result::NOT_READY | vk::Result::TIMEOUT) => {
                self.idle_fences.push(fence);
                Ok(false)
            }
            Err(result) => Err(convert_error("vkAcquireNextImageKHR")(result)),
        }
    }

    /// Returns the fences that cannot be destroyed yet.
    pub fn into_pending_fences(self) -> Vec<Fence> {
        self.images.into_iter().map(|image| image.fence).filter(Fence::is_pending).collect()
    }
}
