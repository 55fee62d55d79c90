//! A swapchain's images, in mapped linear memory so that a flip can read them.

use ash::prelude::VkResult;
use ash::vk;

use crate::device::Device;

const BYTES_PER_PIXEL: u64 = 4;

/// The images are destroyed on drop, which must happen before the device is destroyed.
pub struct SwapchainImages {
    device: ash::Device,
    format: vk::Format,
    pub extent: vk::Extent2D,
    pub layer_count: u32,
    images: Vec<MappedImage>,
}

#[derive(Default)]
struct MappedImage {
    handle: vk::Image,
    memory: vk::DeviceMemory,
    address: usize,
    /// One for each array layer.
    layouts: Vec<vk::SubresourceLayout>,
}

impl SwapchainImages {
    /// # Safety
    ///
    /// `info` must be valid for `device`.
    pub unsafe fn new(device: &Device, info: &vk::SwapchainCreateInfoKHR) -> VkResult<Self> {
        let mut flags = vk::ImageCreateFlags::empty();
        if info.flags.contains(vk::SwapchainCreateFlagsKHR::MUTABLE_FORMAT) {
            flags = vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE;
        }
        let image_info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(vk::ImageType::TYPE_2D)
            .format(info.image_format)
            .extent(info.image_extent.into())
            .mip_levels(1)
            .array_layers(info.image_array_layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .tiling(vk::ImageTiling::LINEAR)
            .usage(info.image_usage);
        let mut images = Self {
            device: device.next.clone(),
            format: info.image_format,
            extent: info.image_extent,
            layer_count: info.image_array_layers,
            images: Vec::new(),
        };
        for _ in 0..info.min_image_count {
            // SAFETY: `image_info` has the valid parameters of `info`, and lavapipe supports the
            // same images with linear as with optimal tiling.
            unsafe { images.add_image(&image_info, find_host_memory_type(device))? };
        }
        Ok(images)
    }

    /// # Safety
    ///
    /// `info` must describe a supported linear colour image.
    unsafe fn add_image(&mut self, info: &vk::ImageCreateInfo, memory_type: u32) -> VkResult<()> {
        let device = &self.device;
        let image = self.images.push_mut(MappedImage::default());
        // SAFETY: The memory is host-visible, has the size that the image requires, and is bound
        // and mapped once. The layouts are of layers that the image has.
        unsafe {
            image.handle = device.create_image(info, None)?;
            let allocation = vk::MemoryAllocateInfo::default()
                .allocation_size(device.get_image_memory_requirements(image.handle).size)
                .memory_type_index(memory_type);
            image.memory = device.allocate_memory(&allocation, None)?;
            device.bind_image_memory(image.handle, image.memory, 0)?;
            let flags = vk::MemoryMapFlags::empty();
            image.address = device.map_memory(image.memory, 0, vk::WHOLE_SIZE, flags)? as usize;
            for layer_index in 0..info.array_layers {
                let subresource = vk::ImageSubresource::default()
                    .aspect_mask(vk::ImageAspectFlags::COLOR)
                    .array_layer(layer_index);
                image.layouts.push(device.get_image_subresource_layout(image.handle, subresource));
            }
        }
        Ok(())
    }

    pub fn list_handles(&self) -> Vec<vk::Image> {
        self.images.iter().map(|image| image.handle).collect()
    }

    /// Returns the red, green and blue of a pixel of the image that is on screen, in 8 bits.
    pub fn read_pixel(&self, image_index: u32, layer_index: u32, x: u32, y: u32) -> [u8; 3] {
        assert!(x < self.extent.width && y < self.extent.height, "pixel {x},{y} is out of range");
        let image = &self.images[image_index as usize];
        let layout = image.layouts[layer_index as usize];
        let offset =
            layout.offset + u64::from(y) * layout.row_pitch + u64::from(x) * BYTES_PER_PIXEL;
        let bit_offsets = get_channel_offsets(self.format).expect("unsupported swapchain format");
        // SAFETY: The format has 4 bytes a pixel and the pixel is in range, so the address is
        // aligned and inside the mapping. The device does not write to an image that is on screen.
        let pixel = unsafe { ((image.address + offset as usize) as *const u32).read_volatile() };
        bit_offsets.map(|bit_offset| (pixel >> bit_offset) as u8)
    }
}

impl Drop for SwapchainImages {
    fn drop(&mut self) {
        for image in &self.images {
            // SAFETY: An application destroys a swapchain before its device, and after all use of
            // its images. A handle that was not created is null, which both commands accept.
            unsafe {
                self.device.destroy_image(image.handle, None);
                self.device.free_memory(image.memory, None);
            }
        }
    }
}

/// Returns the bit offsets of the 8 most significant bits of red, green and blue.
fn get_channel_offsets(format: vk::Format) -> Option<[u32; 3]> {
    match format {
        vk::Format::B8G8R8A8_UNORM | vk::Format::B8G8R8A8_SRGB => Some([16, 8, 0]),
        vk::Format::R8G8B8A8_UNORM | vk::Format::R8G8B8A8_SRGB => Some([0, 8, 16]),
        vk::Format::A2R10G10B10_UNORM_PACK32 => Some([22, 12, 2]),
        vk::Format::A2B10G10R10_UNORM_PACK32 => Some([2, 12, 22]),
        _ => None,
    }
}

fn find_host_memory_type(device: &Device) -> u32 {
    let required = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let mut memory_types = device.memory_properties.memory_types_as_slice().iter();
    let index = memory_types.position(|memory_type| memory_type.property_flags.contains(required));
    index.expect("the device has no coherent host-visible memory") as u32
}
