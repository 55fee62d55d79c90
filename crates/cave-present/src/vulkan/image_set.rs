//! One `VkSwapchainKHR`, from its creation until the next `configure`.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::acquisition::AcquiredImages;
use super::convert_error;
use super::copy::Copier;
use super::copy_commands::CopyTarget;
use super::deadline::Deadline;
use super::device::VulkanDevice;
use super::present_batch::PresentRequest;
use super::queue::WindowQueue;
use super::surface::FormatPair;
use super::sync::{Fence, Semaphore};
use crate::error::PresentError;
use crate::frame_image::{FrameImage, ImageLayout};
use crate::swapchain::Scanout;

/// A present releases nothing if the driver changes from copying to flipping with it.
const COPY_RELEASE_TIMEOUT: Duration = Duration::from_millis(100);

/// The event that shows that the last present has reached the display.
#[derive(Clone, Copy)]
enum ScanoutSignal {
    /// `vkWaitForPresentKHR` returns.
    PresentWait,
    /// `available_count` images are available. After `expiry`, that is no longer expected.
    Release { available_count: usize, expiry: Option<Deadline> },
}

/// Dropping it leaks the swapchain; see [`Self::destroy`].
pub struct ImageSet {
    device: Arc<VulkanDevice>,
    pub handle: vk::SwapchainKHR,
    layout: ImageLayout,
    format: FormatPair,
    images: Vec<vk::Image>,
    /// For each image, the semaphore that orders its present after its copy. It is unsignalled
    /// whenever its image is available.
    semaphores: Vec<Semaphore>,
    acquired: AcquiredImages,
    /// Also the id of the last present.
    present_count: u64,
    scanout_signal: Option<ScanoutSignal>,
    has_been_optimal: bool,
    /// Whether no more images may be acquired or presented.
    is_out_of_date: bool,
}

impl ImageSet {
    /// # Safety
    ///
    /// `info` must be valid for `device`, match `layout` and `format`, and allow transfers to the
    /// images. Its surface must outlive the set. After the set has been an `old_swapchain`, only
    /// [`Self::destroy`] may be called.
    pub unsafe fn new(
        device: &Arc<VulkanDevice>,
        info: &vk::SwapchainCreateInfoKHR,
        layout: ImageLayout,
        format: FormatPair,
    ) -> Result<Self, PresentError> {
        let functions = &device.swapchain_functions;
        // SAFETY: Guaranteed by the caller.
        let handle = unsafe { functions.create_swapchain(info, None) }
            .map_err(convert_error("vkCreateSwapchainKHR"))?;
        // SAFETY: `handle` is live.
        let images = unsafe { functions.get_swapchain_images(handle) }.map_err(|result| {
            // SAFETY: Nothing has used the swapchain.
            unsafe { functions.destroy_swapchain(handle, None) };
            convert_error("vkGetSwapchainImagesKHR")(result)
        })?;
        Ok(Self {
            device: Arc::clone(device),
            handle,
            layout,
            format,
            // SAFETY: The set owns the swapchain, and calls `acquired` only through `&mut self`.
            acquired: unsafe { AcquiredImages::new(device, handle, images.len()) },
            images,
            semaphores: Vec::new(),
            present_count: 0,
            scanout_signal: None,
            has_been_optimal: false,
            is_out_of_date: false,
        })
    }

    pub fn acquire(&mut self, deadline: Deadline) -> Result<bool, PresentError> {
        if self.is_out_of_date {
            return Err(PresentError::OutOfDate);
        }
        let is_available = self.acquired.wait_for_available(1, deadline)?;
        if is_available && !self.device.extensions.has_present_wait {
            // `present` repeats this. Starting now gives slow fences the time to signal.
            self.acquired.acquire_all_released()?;
        }
        Ok(is_available)
    }

    /// # Safety
    ///
    /// `copier` and `queue` must belong to the set's device, and be the same in every call.
    pub unsafe fn present(
        &mut self,
        copier: &mut Copier,
        queue: &mut WindowQueue,
        image: Option<&Arc<FrameImage>>,
    ) -> Result<(), PresentError> {
        if self.is_out_of_date {
            return Err(PresentError::OutOfDate);
        }
        let Some(image_index) = self.acquired.get_next_index() else {
            return Err(PresentError::InvalidUse("no image has been acquired"));
        };
        while self.semaphores.len() < self.images.len() {
            self.semaphores.push(Semaphore::new(&self.device)?);
        }
        let signal = self.prepare_scanout_signal()?;
        let semaphore = self.semaphores[image_index as usize].get_handle();
        let target = CopyTarget {
            image: self.images[image_index as usize],
            layout: self.layout,
            format: self.format,
        };
        // SAFETY: The image is available, so its last present has consumed `semaphore`. `destroy`
        // requires an idle copier.
        unsafe { copier.submit_copy(queue, image, target, semaphore) }?;
        self.acquired.remove_next();
        self.present_count += 1;
        let present_id = self.present_count;
        let request = PresentRequest { swapchain: self.handle, image_index, semaphore, present_id };
        // SAFETY: The copy above leaves the acquired image in the present layout, and signals
        // `semaphore`. `&mut self` excludes other threads, and `present_id` has increased.
        let result = unsafe { queue.present(request) };
        // A swapchain that is suboptimal from its creation would be so again after recreation.
        self.is_out_of_date = match result {
            Ok(is_suboptimal) => is_suboptimal && self.has_been_optimal,
            Err(_) => true,
        };
        self.has_been_optimal |= matches!(result, Ok(false));
        self.scanout_signal = signal.filter(|_| result.is_ok());
        result.map(drop)
    }

    /// Returns the signal of the present that follows, or `None` if it has no reliable one.
    fn prepare_scanout_signal(&mut self) -> Result<Option<ScanoutSignal>, PresentError> {
        if self.device.extensions.has_present_wait {
            return Ok(Some(ScanoutSignal::PresentWait));
        }
        self.acquired.acquire_all_released()?;
        if self.present_count == 0 {
            return Ok(None);
        }
        // The present takes one image, and its scan-out releases one.
        let available_count = self.acquired.count_available();
        let is_copying = available_count == self.images.len();
        let expiry = is_copying.then(|| Deadline::after(COPY_RELEASE_TIMEOUT));
        Ok(Some(ScanoutSignal::Release { available_count, expiry }))
    }

    pub fn wait_for_scanout(&mut self, deadline: Deadline) -> Result<Scanout, PresentError> {
        let scanout = match self.scanout_signal {
            None => Scanout::Unknown,
            Some(ScanoutSignal::PresentWait) => self.wait_for_present(deadline)?,
            Some(ScanoutSignal::Release { available_count, expiry }) => {
                let earlier = deadline.select_earlier(expiry.unwrap_or(deadline));
                if self.acquired.wait_for_available(available_count, earlier)? {
                    Scanout::Observed
                } else if expiry.is_some_and(Deadline::has_passed) {
                    Scanout::Unknown
                } else {
                    Scanout::Pending
                }
            }
        };
        if scanout != Scanout::Pending {
            self.scanout_signal = None;
        }
        Ok(scanout)
    }

    fn wait_for_present(&mut self, deadline: Deadline) -> Result<Scanout, PresentError> {
        let functions = &self.device.present_wait_functions;
        let timeout_ns = deadline.get_remaining_ns();
        // SAFETY: `PresentWait` is used only with its extension. The swapchain is live and not
        // retired, and `&mut self` excludes other threads.
        match unsafe { functions.wait_for_present(self.handle, self.present_count, timeout_ns) } {
            Ok(()) | Err(vk::Result::SUBOPTIMAL_KHR) => Ok(Scanout::Observed),
            Err(vk::Result::TIMEOUT) => Ok(Scanout::Pending),
            Err(result) => Err(convert_error("vkWaitForPresentKHR")(result)),
        }
    }

    /// Destroys the swapchain without waiting for its presents. Returns the acquire fences that are
    /// still pending.
    ///
    /// # Safety
    ///
    /// `copier` must be idle, and be the one that was passed to [`Self::present`].
    pub unsafe fn destroy(self, copier: &mut Copier) -> Vec<Fence> {
        // SAFETY: Only the copier uses the images, and it is idle. It always submits on the queue
        // that the semaphores were used on.
        unsafe {
            self.device.swapchain_functions.destroy_swapchain(self.handle, None);
            copier.retire_semaphores(self.semaphores);
        }
        self.acquired.into_pending_fences()
    }
}
