//! The queue that one window submits and presents on.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::convert_error;
use super::deadline::Deadline;
use super::device::VulkanDevice;
use super::present_batch::PresentRequest;
use super::sync::Fence;
use crate::error::PresentError;

/// Another window's present may hold the shared queue for a second, if its display is blanked.
const QUEUE_LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// A present call that takes longer is assumed to have waited for the display.
const BLOCKING_DURATION: Duration = Duration::from_millis(4);

/// A queue from the pool, or else wgpu's queue under its lock.
pub struct WindowQueue {
    device: Arc<VulkanDevice>,
    exclusive_queue: Option<vk::Queue>,
}

impl WindowQueue {
    pub fn new(device: &Arc<VulkanDevice>) -> Self {
        let exclusive_queue = device.free_queues.take_queue();
        if exclusive_queue.is_none() {
            device.batcher.add_window();
        }
        Self { device: Arc::clone(device), exclusive_queue }
    }

    pub fn is_shared(&self) -> bool {
        self.exclusive_queue.is_none()
    }

    /// Submits `batch`, which signals `fence`.
    ///
    /// # Safety
    ///
    /// `batch` must be valid for this device, and what it uses must live until `fence` signals.
    pub unsafe fn submit(
        &mut self,
        batch: vk::SubmitInfo,
        fence: &mut Fence,
    ) -> Result<(), PresentError> {
        let device = &self.device;
        let (queue, _guard) = match self.exclusive_queue {
            Some(queue) => (queue, None),
            None => (device.shared_queue, Some(device.gpu.lock_queue(QUEUE_LOCK_TIMEOUT)?)),
        };
        // SAFETY: `&mut self` or `_guard` gives exclusive access to `queue`, and `start_signal`
        // passes an unsignalled fence. The caller guarantees the rest.
        let submit = |fence| unsafe { device.raw.queue_submit(queue, &[batch], fence) };
        fence.start_signal(submit).map_err(convert_error("vkQueueSubmit"))
    }

    /// Presents `request`, and returns whether its swapchain is suboptimal.
    ///
    /// # Safety
    ///
    /// `request` must be valid as described by [`PresentRequest`].
    pub unsafe fn present(&mut self, request: PresentRequest) -> Result<bool, PresentError> {
        let device = &self.device;
        let result = match self.exclusive_queue {
            // SAFETY: `&mut self` gives exclusive access to `queue`, and `request` is valid.
            Some(queue) => unsafe { present_requests(device, queue, &[request])[0] },
            // SAFETY: The batcher gets requests only here, where they are valid, and blocks their
            // threads during the call.
            None => device
                .batcher
                .present(request, |requests| unsafe { present_on_shared_queue(device, requests) }),
        };
        match result {
            vk::Result::SUCCESS => Ok(false),
            vk::Result::SUBOPTIMAL_KHR => Ok(true),
            _ => Err(convert_error("vkQueuePresentKHR")(result)),
        }
    }

    /// Keeps an exclusive queue whose work never completes from returning to the pool.
    pub fn abandon(self) {
        if !self.is_shared() {
            std::mem::forget(self);
        }
    }
}

impl Drop for WindowQueue {
    fn drop(&mut self) {
        match self.exclusive_queue {
            Some(queue) => self.device.free_queues.return_queue(queue),
            None => self.device.batcher.remove_window(),
        }
    }
}

/// Like [`present_requests`], under the queue lock. The results are `TIMEOUT` if it stays locked.
///
/// # Safety
///
/// Each request must be valid for `device`.
unsafe fn present_on_shared_queue(
    device: &VulkanDevice,
    requests: &[PresentRequest],
) -> Vec<vk::Result> {
    let Ok(_guard) = device.gpu.lock_queue(QUEUE_LOCK_TIMEOUT) else {
        return vec![vk::Result::TIMEOUT; requests.len()];
    };
    let deadline = Deadline::after(BLOCKING_DURATION);
    // SAFETY: `_guard` gives exclusive access to the queue, and the requests are valid.
    let results = unsafe { present_requests(device, device.shared_queue, requests) };
    device.batcher.record_call(deadline.has_passed());
    results
}

/// Presents `requests` in one call, and returns the result of each.
///
/// # Safety
///
/// Each request must be valid, and the caller must have exclusive access to `queue`.
unsafe fn present_requests(
    device: &VulkanDevice,
    queue: vk::Queue,
    requests: &[PresentRequest],
) -> Vec<vk::Result> {
    let swapchains: Vec<_> = requests.iter().map(|request| request.swapchain).collect();
    let image_indices: Vec<_> = requests.iter().map(|request| request.image_index).collect();
    let semaphores: Vec<_> = requests.iter().map(|request| request.semaphore).collect();
    let present_ids: Vec<_> = requests.iter().map(|request| request.present_id).collect();
    let mut results = vec![vk::Result::SUCCESS; requests.len()];
    let mut id_info = vk::PresentIdKHR::default().present_ids(&present_ids);
    let mut info = vk::PresentInfoKHR::default()
        .wait_semaphores(&semaphores)
        .swapchains(&swapchains)
        .image_indices(&image_indices)
        .results(&mut results);
    if device.extensions.has_present_wait {
        info = info.push_next(&mut id_info);
    }
    // SAFETY: The arrays have equal lengths and outlive the call. Ids are chained only with their
    // extension. The caller guarantees the rest.
    let call_result = unsafe { device.swapchain_functions.queue_present(queue, &info) };
    // A failure of the whole call may leave `results` unwritten.
    if let Err(error) = call_result
        && !results.contains(&error)
    {
        results.fill(error);
    }
    results
}
