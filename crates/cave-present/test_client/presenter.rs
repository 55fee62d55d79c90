//! Presents numbered frames as fast as the swapchain allows, and prints when each call returned.
//!
//! Red is the frame's index modulo 256, and green is the index of the array layer.

use ash::{khr, nv, vk};

use crate::clock::now_ns;
use crate::context::Context;

const LAYER_COUNT: u32 = 2;
const HEIGHT: u32 = 16;
/// Shorter than a refresh, so that every wait also times out.
const POLL_TIMEOUT_NS: u64 = 5_000_000;

pub struct Presenter {
    context: Context,
    swapchain_commands: khr::swapchain::Device,
    wait_commands: khr::present_wait::Device,
    swapchain: vk::SwapchainKHR,
    images: Vec<vk::Image>,
}

/// The objects of one frame, which are never reused or destroyed.
struct AcquiredImage {
    index: u32,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
}

impl Presenter {
    pub fn new(width: u32, image_count: u32, has_barrier: bool) -> Self {
        let context = Context::new(&[
            khr::swapchain::NAME,
            khr::present_id::NAME,
            khr::present_wait::NAME,
            nv::present_barrier::NAME,
        ]);
        let swapchain_commands = khr::swapchain::Device::new(&context.instance, &context.device);
        let wait_commands = khr::present_wait::Device::new(&context.instance, &context.device);
        let mut barrier =
            vk::SwapchainPresentBarrierCreateInfoNV::default().present_barrier_enable(has_barrier);
        let info = vk::SwapchainCreateInfoKHR::default()
            .min_image_count(image_count)
            .image_format(vk::Format::B8G8R8A8_UNORM)
            .image_extent(vk::Extent2D { width, height: HEIGHT })
            .image_array_layers(LAYER_COUNT)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .present_mode(vk::PresentModeKHR::FIFO)
            .push_next(&mut barrier);
        // SAFETY: Only the display layer offers the extensions above without a window system, and it
        // does not read the surface, which is null.
        let swapchain = unsafe { swapchain_commands.create_swapchain(&info, None) }.unwrap();
        // SAFETY: The swapchain is live.
        let images = unsafe { swapchain_commands.get_swapchain_images(swapchain) }.unwrap();
        Self { context, swapchain_commands, wait_commands, swapchain, images }
    }

    pub fn present_frames(&self) {
        for frame_index in 0..u64::MAX {
            let image = self.acquire_image();
            let acquired_ns = now_ns();
            let drawn = self.submit_clear(&image, frame_index);
            self.wait_for_release(&image);
            let released_ns = now_ns();
            let shown_count = self.count_shown_frames(frame_index);
            let counted_ns = now_ns();
            self.present_image(&image, drawn, frame_index + 1);
            let times = serde_json::json!({
                "acquired_ns": acquired_ns,
                "released_ns": released_ns,
                "shown_count": shown_count,
                "counted_ns": counted_ns,
                "presented_ns": now_ns(),
            });
            println!("{times}");
        }
    }

    fn acquire_image(&self) -> AcquiredImage {
        let device = &self.context.device;
        // SAFETY: The swapchain is live, and the semaphore and the fence are new. An acquire that
        // times out leaves them unsignalled.
        unsafe {
            let semaphore = device.create_semaphore(&Default::default(), None).unwrap();
            let fence = device.create_fence(&Default::default(), None).unwrap();
            let commands = &self.swapchain_commands;
            loop {
                match commands.acquire_next_image(self.swapchain, POLL_TIMEOUT_NS, semaphore, fence)
                {
                    Ok((index, _)) => return AcquiredImage { index, semaphore, fence },
                    Err(error) => assert_eq!(error, vk::Result::TIMEOUT),
                }
            }
        }
    }

    fn wait_for_release(&self, image: &AcquiredImage) {
        let device = &self.context.device;
        loop {
            // SAFETY: The fence is live.
            match unsafe { device.wait_for_fences(&[image.fence], true, POLL_TIMEOUT_NS) } {
                Ok(()) => return,
                Err(error) => assert_eq!(error, vk::Result::TIMEOUT),
            }
        }
    }

    /// Returns how many of `presented_count` frames `vkWaitForPresentKHR` reports as shown.
    fn count_shown_frames(&self, presented_count: u64) -> u64 {
        let is_shown = |id: &u64| {
            // SAFETY: The swapchain is live.
            unsafe { self.wait_commands.wait_for_present(self.swapchain, *id, 0) }.is_ok()
        };
        (1..=presented_count).rfind(is_shown).unwrap_or(0)
    }

    fn record_clear(&self, image: vk::Image, frame_index: u64) -> vk::CommandBuffer {
        let device = &self.context.device;
        let commands = self.context.begin_commands();
        let all_layers = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(LAYER_COUNT);
        let transition_image = |old_layout, new_layout| {
            let barrier = vk::ImageMemoryBarrier::default()
                .image(image)
                .subresource_range(all_layers)
                .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
                .dst_access_mask(vk::AccessFlags::MEMORY_WRITE)
                .old_layout(old_layout)
                .new_layout(new_layout);
            let stage = vk::PipelineStageFlags::ALL_COMMANDS;
            let flags = vk::DependencyFlags::empty();
            // SAFETY: The command buffer is recording, and the image has these layers.
            unsafe {
                device.cmd_pipeline_barrier(commands, stage, stage, flags, &[], &[], &[barrier]);
            }
        };
        let layout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
        transition_image(vk::ImageLayout::UNDEFINED, layout);
        for layer_index in 0..LAYER_COUNT {
            let red = (frame_index % 256) as f32 / 255.0;
            let color =
                vk::ClearColorValue { float32: [red, layer_index as f32 / 255.0, 0.0, 1.0] };
            let range = all_layers.base_array_layer(layer_index).layer_count(1);
            // SAFETY: The command buffer is recording, and the layer is in `layout`.
            unsafe { device.cmd_clear_color_image(commands, image, layout, &color, &[range]) };
        }
        transition_image(layout, vk::ImageLayout::PRESENT_SRC_KHR);
        // SAFETY: The command buffer is recording.
        unsafe { device.end_command_buffer(commands) }.unwrap();
        commands
    }

    /// Returns a semaphore that signals when the image is cleared.
    fn submit_clear(&self, image: &AcquiredImage, frame_index: u64) -> vk::Semaphore {
        let device = &self.context.device;
        let command_buffers = [self.record_clear(self.images[image.index as usize], frame_index)];
        // SAFETY: The device is live.
        let signals = [unsafe { device.create_semaphore(&Default::default(), None) }.unwrap()];
        let waits = [image.semaphore];
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&waits)
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
            .command_buffers(&command_buffers)
            .signal_semaphores(&signals);
        // SAFETY: No other thread uses the queue, and the submitted objects are never destroyed.
        unsafe { device.queue_submit(self.context.queue, &[info], vk::Fence::null()) }.unwrap();
        signals[0]
    }

    fn present_image(&self, image: &AcquiredImage, drawn: vk::Semaphore, present_id: u64) {
        let present_ids = [present_id];
        let waits = [drawn];
        let swapchains = [self.swapchain];
        let image_indices = [image.index];
        let mut ids = vk::PresentIdKHR::default().present_ids(&present_ids);
        let info = vk::PresentInfoKHR::default()
            .wait_semaphores(&waits)
            .swapchains(&swapchains)
            .image_indices(&image_indices)
            .push_next(&mut ids);
        // SAFETY: No other thread uses the queue, the image is acquired, and the signal of `drawn`
        // has been submitted.
        unsafe { self.swapchain_commands.queue_present(self.context.queue, &info) }.unwrap();
    }
}
