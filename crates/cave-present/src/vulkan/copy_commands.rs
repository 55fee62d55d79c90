//! Records the commands that fill a swapchain image.

use ash::vk;
use glam::UVec2;

use super::surface::FormatPair;
use crate::frame_image::ImageLayout;

const SOURCE_LAYOUT: vk::ImageLayout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
const TARGET_LAYOUT: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;

/// A frame image, all of whose layers are in the transfer-source layout.
#[derive(Clone, Copy)]
pub struct CopySource {
    pub image: vk::Image,
    pub layout: ImageLayout,
}

/// An acquired swapchain image that the presentation engine has released.
#[derive(Clone, Copy)]
pub struct CopyTarget {
    pub image: vk::Image,
    pub layout: ImageLayout,
    pub format: FormatPair,
}

impl CopyTarget {
    fn can_copy_from(self, source: CopySource) -> bool {
        source.layout.size == self.layout.size && self.format.has_same_encoding(source.layout)
    }

    fn can_blit_from(self, source: CopySource) -> bool {
        self.format.supports_blit && !source.layout.swaps_red_and_blue
    }
}

/// Records a copy or blit of `source`, or else a clear, and leaves `target` in the present layout.
///
/// # Safety
///
/// `commands` must be recording, and the images must be live images of `device` as described by
/// their structs.
pub unsafe fn record_fill(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    source: Option<CopySource>,
    target: CopyTarget,
) {
    let source =
        source.filter(|&source| target.can_copy_from(source) || target.can_blit_from(source));
    let range = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(target.layout.layer_count);
    let barrier = vk::ImageMemoryBarrier::default()
        .image(target.image)
        .subresource_range(range)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED);
    let to_transfer =
        barrier.new_layout(TARGET_LAYOUT).dst_access_mask(vk::AccessFlags::TRANSFER_WRITE);
    let to_present = barrier
        .old_layout(TARGET_LAYOUT)
        .new_layout(vk::ImageLayout::PRESENT_SRC_KHR)
        .src_access_mask(vk::AccessFlags::TRANSFER_WRITE);
    // The host has waited for the draws. This makes their writes visible to this queue's transfer.
    let visibility = vk::MemoryBarrier::default().dst_access_mask(vk::AccessFlags::TRANSFER_READ);
    let transfer = vk::PipelineStageFlags::TRANSFER;
    let end = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
    let flags = vk::DependencyFlags::empty();
    let black = vk::ClearColorValue { float32: [0.0, 0.0, 0.0, 1.0] };
    // SAFETY: The caller guarantees the handles. `range` is exactly the target's subresources, and
    // the first barrier gives them the layout that the following commands name.
    unsafe {
        let before = [to_transfer];
        device.cmd_pipeline_barrier(
            commands,
            transfer,
            transfer,
            flags,
            &[visibility],
            &[],
            &before,
        );
        match source {
            Some(source) => {
                for layer in 0..target.layout.layer_count {
                    record_layer_copy(device, commands, source, target, layer);
                }
            }
            None => {
                device.cmd_clear_color_image(
                    commands,
                    target.image,
                    TARGET_LAYOUT,
                    &black,
                    &[range],
                );
            }
        }
        device.cmd_pipeline_barrier(commands, transfer, end, flags, &[], &[], &[to_present]);
    }
}

/// Fills `layer` of `target`. If `source` has fewer layers, its last is repeated.
///
/// # Safety
///
/// As for [`record_fill`]. `target` must have `layer`, in the transfer-destination layout, and
/// must allow a copy or a blit from `source`.
unsafe fn record_layer_copy(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    source: CopySource,
    target: CopyTarget,
    layer: u32,
) {
    let layers = vk::ImageSubresourceLayers::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .layer_count(1);
    let source_layer = layers.base_array_layer(layer.min(source.layout.layer_count - 1));
    let target_layer = layers.base_array_layer(layer);
    let size = target.layout.size;
    if target.can_copy_from(source) {
        let regions = [vk::ImageCopy::default()
            .src_subresource(source_layer)
            .dst_subresource(target_layer)
            .extent(vk::Extent3D { width: size.x, height: size.y, depth: 1 })];
        let (source, target) = (source.image, target.image);
        // SAFETY: The texel sizes and extents are equal, and the region is one whole layer of each.
        unsafe {
            device.cmd_copy_image(commands, source, SOURCE_LAYOUT, target, TARGET_LAYOUT, &regions);
        }
        return;
    }
    let regions = [vk::ImageBlit::default()
        .src_subresource(source_layer)
        .src_offsets(compute_corners(source.layout.size))
        .dst_subresource(target_layer)
        .dst_offsets(compute_corners(size))];
    let filter = vk::Filter::NEAREST;
    let (source, target) = (source.image, target.image);
    // SAFETY: The region is one whole layer of each image. Vulkan requires blits from the formats
    // of frame images, and the caller guarantees that the target's format supports them.
    unsafe {
        device.cmd_blit_image(
            commands,
            source,
            SOURCE_LAYOUT,
            target,
            TARGET_LAYOUT,
            &regions,
            filter,
        );
    }
}

fn compute_corners(size: UVec2) -> [vk::Offset3D; 2] {
    [vk::Offset3D::default(), vk::Offset3D { x: size.x as i32, y: size.y as i32, z: 1 }]
}
