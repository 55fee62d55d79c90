//! One window's submissions: at most one copy at a time, and what must outlive it.

use std::sync::Arc;

use ash::vk;
use wgpu::TextureFormat;
use wgpu::hal::api::Vulkan;

use super::convert_error;
use super::copy_commands::{CopySource, CopyTarget, record_fill};
use super::deadline::Deadline;
use super::device::{QUEUE_FAMILY_INDEX, VulkanDevice};
use super::queue::WindowQueue;
use super::sync::{Fence, Semaphore};
use crate::error::PresentError;
use crate::frame_image::FrameImage;

/// If it is dropped during a submission, everything that the submission uses is leaked.
pub struct Copier {
    device: Arc<VulkanDevice>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: Fence,
    /// The image that the pending submission reads.
    source: Option<Arc<FrameImage>>,
    /// The semaphores of destroyed swapchains. No fence reports the end of a present's wait, but it
    /// precedes the end of the queue's next submission.
    retired_semaphores: Vec<Semaphore>,
    /// The semaphores that were retired before the pending submission.
    expiring_semaphores: Vec<Semaphore>,
}

impl Copier {
    pub fn new(device: &Arc<VulkanDevice>) -> Result<Self, PresentError> {
        let fence = Fence::new(device)?;
        let pool_info = vk::CommandPoolCreateInfo::default()
            .queue_family_index(QUEUE_FAMILY_INDEX)
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        // SAFETY: The device is valid, and has queues of this family.
        let pool = unsafe { device.raw.create_command_pool(&pool_info, None) }
            .map_err(convert_error("vkCreateCommandPool"))?;
        let mut copier = Self {
            device: Arc::clone(device),
            pool,
            commands: vk::CommandBuffer::null(),
            fence,
            source: None,
            retired_semaphores: Vec::new(),
            expiring_semaphores: Vec::new(),
        };
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        // SAFETY: `pool` is live, and no other thread has it.
        copier.commands = unsafe { device.raw.allocate_command_buffers(&info) }
            .map_err(convert_error("vkAllocateCommandBuffers"))?[0];
        Ok(copier)
    }

    pub fn is_busy(&self) -> bool {
        self.fence.is_pending()
    }

    /// Returns whether the last submission has completed by `deadline`, and if so releases what it
    /// used.
    pub fn wait_until_idle(&mut self, deadline: Deadline) -> Result<bool, PresentError> {
        if !self.fence.wait_until(deadline)? {
            return Ok(false);
        }
        self.source = None;
        for semaphore in self.expiring_semaphores.drain(..) {
            // SAFETY: A submission that followed its last use on the same queue has completed.
            unsafe { semaphore.destroy(&self.device) };
        }
        Ok(true)
    }

    /// Submits a copy of `image` into `target`, or else a clear, which signals `semaphore`.
    ///
    /// # Safety
    ///
    /// `target` must be as its struct describes, and `semaphore` unsignalled. Both must belong to
    /// this device, and live until the copier is idle.
    pub unsafe fn submit_copy(
        &mut self,
        queue: &mut WindowQueue,
        image: Option<&Arc<FrameImage>>,
        target: CopyTarget,
        semaphore: vk::Semaphore,
    ) -> Result<(), PresentError> {
        if self.is_busy() {
            return Err(PresentError::InvalidUse("the previous copy is still pending"));
        }
        let source = image.map(|image| self.describe_source(image)).transpose()?;
        let device = &self.device.raw;
        let begin_info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: The buffer is not pending, and its pool lets `begin` reset it. `describe_source`
        // has checked the source, and the caller guarantees the target.
        unsafe {
            let result = device.begin_command_buffer(self.commands, &begin_info);
            result.map_err(convert_error("vkBeginCommandBuffer"))?;
            record_fill(device, self.commands, source, target);
            device
                .end_command_buffer(self.commands)
                .map_err(convert_error("vkEndCommandBuffer"))?;
        }
        let command_buffers = [self.commands];
        let semaphores = [semaphore];
        let batch = vk::SubmitInfo::default()
            .command_buffers(&command_buffers)
            .signal_semaphores(&semaphores);
        // SAFETY: `self` holds the buffer and the source until the fence signals, and the caller
        // holds the target and the semaphore.
        unsafe { queue.submit(batch, &mut self.fence) }?;
        self.source = image.cloned();
        self.expiring_semaphores.append(&mut self.retired_semaphores);
        Ok(())
    }

    fn describe_source(&self, image: &FrameImage) -> Result<CopySource, PresentError> {
        let texture = image.get_finished_texture(&self.device.gpu)?;
        let layout = image.layout();
        if !matches!(
            layout.format,
            TextureFormat::Bgra8Unorm | TextureFormat::Rgba8Unorm | TextureFormat::Rgb10a2Unorm
        ) {
            return Err(PresentError::InvalidUse("`image` has no swapchain's format"));
        }
        // SAFETY: The handle is not destroyed here, and is used only while `image` is held.
        let handle = unsafe { texture.as_hal::<Vulkan>().map(|texture| texture.raw_handle()) };
        let image = handle.ok_or(PresentError::InvalidUse("`image` has been destroyed"))?;
        Ok(CopySource { image, layout })
    }

    /// Destroys `semaphores` after the next submission.
    ///
    /// # Safety
    ///
    /// They must belong to this device, and have been used only on the queue of that submission.
    pub unsafe fn retire_semaphores(&mut self, semaphores: Vec<Semaphore>) {
        self.retired_semaphores.extend(semaphores);
    }

    /// Submits an empty batch, and returns whether it and so all earlier work on `queue` has
    /// completed by `deadline`. The copier must be idle.
    pub fn flush_queue(
        &mut self,
        queue: &mut WindowQueue,
        deadline: Deadline,
    ) -> Result<bool, PresentError> {
        // SAFETY: An empty batch is valid, and uses nothing.
        unsafe { queue.submit(vk::SubmitInfo::default(), &mut self.fence) }?;
        self.expiring_semaphores.append(&mut self.retired_semaphores);
        self.wait_until_idle(deadline)
    }
}

impl Drop for Copier {
    fn drop(&mut self) {
        if self.is_busy() {
            std::mem::forget(self.source.take());
            std::mem::forget(Arc::clone(&self.device));
            return;
        }
        // SAFETY: The pool's only buffer is not pending, and this is the pool's only owner.
        unsafe { self.device.raw.destroy_command_pool(self.pool, None) };
    }
}
