//! Queries of a Vulkan surface, and the choice of a swapchain's parameters.

use std::sync::Arc;

use ash::{khr, vk};
use glam::UVec2;
use wgpu::TextureFormat;
use wgpu::hal::api::Vulkan;

use super::convert_error;
use super::device::{QUEUE_FAMILY_INDEX, VulkanDevice};
use crate::error::PresentError;
use crate::frame_image::ImageLayout;
use crate::surface::Surface;

/// With three images, one is free while one is on screen and one is queued, so present need not
/// block.
const PREFERRED_IMAGE_COUNT: u32 = 3;

/// A swapchain's format, and the format of the frame images that are copied into it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FormatPair {
    pub swapchain: vk::Format,
    pub frame_image: TextureFormat,
    /// Whether `swapchain` can be the target of a blit.
    pub supports_blit: bool,
}

impl FormatPair {
    /// Returns `None` unless `swapchain` stores the output pass's values unchanged. That pass
    /// applies the projector's transfer function itself, so an sRGB format would encode twice.
    fn from_swapchain_format(swapchain: vk::Format, supports_blit: bool) -> Option<Self> {
        let frame_image = match swapchain {
            vk::Format::B8G8R8A8_UNORM => TextureFormat::Bgra8Unorm,
            vk::Format::R8G8B8A8_UNORM => TextureFormat::Rgba8Unorm,
            vk::Format::A2B10G10R10_UNORM_PACK32 | vk::Format::A2R10G10B10_UNORM_PACK32 => {
                TextureFormat::Rgb10a2Unorm
            }
            _ => return None,
        };
        Some(Self { swapchain, frame_image, supports_blit })
    }

    /// Returns whether the frame images must exchange red and blue themselves.
    pub fn needs_channel_swap(self) -> bool {
        self.swapchain == vk::Format::A2R10G10B10_UNORM_PACK32 && !self.supports_blit
    }

    /// Returns whether a frame image with `layout` has the same bits as the swapchain's images.
    pub fn has_same_encoding(self, layout: ImageLayout) -> bool {
        let is_swapped = self.swapchain == vk::Format::A2R10G10B10_UNORM_PACK32;
        layout.format == self.frame_image && layout.swaps_red_and_blue == is_swapped
    }
}

/// A surface that `device` can present to. `surface` keeps `handle` valid.
pub struct VulkanSurface {
    pub handle: vk::SurfaceKHR,
    surface: Surface,
    device: Arc<VulkanDevice>,
    functions: khr::surface::Instance,
}

impl VulkanSurface {
    pub fn new(device: &Arc<VulkanDevice>, surface: Surface) -> Result<Self, PresentError> {
        // SAFETY: The handle is not destroyed here, and is stored together with its owner.
        let handle = unsafe {
            let hal_surface = surface.wgpu_surface().as_hal::<Vulkan>();
            hal_surface.and_then(|hal_surface| hal_surface.raw_native_handle())
        };
        let Some(handle) = handle else {
            return Err(create_unsupported_error(device, "it has no Vulkan surface"));
        };
        let functions = khr::surface::Instance::new(&device.entry, &device.instance);
        // SAFETY: Both handles are live and of one instance, and the device has this queue family.
        let result = unsafe {
            let physical_device = device.physical_device;
            functions.get_physical_device_surface_support(
                physical_device,
                QUEUE_FAMILY_INDEX,
                handle,
            )
        };
        if !result.map_err(convert_error("vkGetPhysicalDeviceSurfaceSupportKHR"))? {
            return Err(create_unsupported_error(device, "its graphics queue does not support it"));
        }
        Ok(Self { handle, surface, device: Arc::clone(device), functions })
    }

    pub fn query_limits(&self) -> Result<vk::SurfaceCapabilitiesKHR, PresentError> {
        let physical_device = self.device.physical_device;
        // SAFETY: Both handles are live, and `new` checked that the device supports the surface.
        let result = unsafe {
            self.functions.get_physical_device_surface_capabilities(physical_device, self.handle)
        };
        let limits = result.map_err(convert_error("vkGetPhysicalDeviceSurfaceCapabilitiesKHR"))?;
        if !limits.supported_usage_flags.contains(vk::ImageUsageFlags::TRANSFER_DST) {
            return Err(create_unsupported_error(&self.device, "its images cannot be copied to"));
        }
        Ok(limits)
    }

    pub fn query_barrier_support(&self) -> Result<bool, PresentError> {
        let device = &self.device;
        if !device.extensions.has_present_barrier {
            return Ok(false);
        }
        let functions =
            khr::get_surface_capabilities2::Instance::new(&device.entry, &device.instance);
        let info = vk::PhysicalDeviceSurfaceInfo2KHR::default().surface(self.handle);
        let mut barrier = vk::SurfaceCapabilitiesPresentBarrierNV::default();
        let mut output = vk::SurfaceCapabilities2KHR::default().push_next(&mut barrier);
        // SAFETY: As in `query_limits`. The barrier is enabled only with this command's extension.
        let result = unsafe {
            let physical_device = device.physical_device;
            functions.get_physical_device_surface_capabilities2(physical_device, &info, &mut output)
        };
        result.map_err(convert_error("vkGetPhysicalDeviceSurfaceCapabilities2KHR"))?;
        Ok(barrier.present_barrier_supported == vk::TRUE)
    }

    /// Returns an offered format in the sRGB color space.
    pub fn select_format(&self) -> Result<FormatPair, PresentError> {
        let physical_device = self.device.physical_device;
        // SAFETY: As in `query_limits`.
        let offered = unsafe {
            self.functions.get_physical_device_surface_formats(physical_device, self.handle)
        };
        let candidates: Vec<FormatPair> = offered
            .map_err(convert_error("vkGetPhysicalDeviceSurfaceFormatsKHR"))?
            .iter()
            .filter(|offer| offer.color_space == vk::ColorSpaceKHR::SRGB_NONLINEAR)
            .map(|offer| offer.format)
            .filter_map(|format| {
                FormatPair::from_swapchain_format(format, self.supports_blit_to(format))
            })
            .collect();
        select_preferred_format(&candidates, self.surface.is_x11).ok_or_else(|| {
            create_unsupported_error(&self.device, "it has no UNORM format of 8 or 10 bits")
        })
    }

    fn supports_blit_to(&self, format: vk::Format) -> bool {
        let device = &self.device;
        // SAFETY: The physical device is live, and `format` is one that it has listed.
        let properties = unsafe {
            device.instance.get_physical_device_format_properties(device.physical_device, format)
        };
        properties.optimal_tiling_features.contains(vk::FormatFeatureFlags::BLIT_DST)
    }
}

fn create_unsupported_error(device: &VulkanDevice, reason: &'static str) -> PresentError {
    PresentError::SurfaceUnsupported { adapter_name: device.gpu.name(), reason }
}

/// On X11, drivers list the format of the window's visual first. Elsewhere the order says nothing
/// of the display, and 8 bits are preferred.
fn select_preferred_format(candidates: &[FormatPair], is_x11: bool) -> Option<FormatPair> {
    let is_preferred =
        |pair: &&FormatPair| is_x11 || pair.frame_image != TextureFormat::Rgb10a2Unorm;
    candidates.iter().find(is_preferred).or(candidates.first()).copied()
}

/// Returns the surface's own size if it has one, and else `window_size` within `limits`.
pub fn select_size(limits: &vk::SurfaceCapabilitiesKHR, window_size: UVec2) -> UVec2 {
    let to_size = |extent: vk::Extent2D| UVec2::new(extent.width, extent.height);
    if limits.current_extent.width != u32::MAX {
        return to_size(limits.current_extent);
    }
    window_size.max(to_size(limits.min_image_extent)).min(to_size(limits.max_image_extent))
}

pub fn select_image_count(limits: &vk::SurfaceCapabilitiesKHR) -> u32 {
    let image_count = PREFERRED_IMAGE_COUNT.max(limits.min_image_count);
    // A maximum of 0 means that there is none.
    if limits.max_image_count == 0 { image_count } else { image_count.min(limits.max_image_count) }
}

/// Returns the supported mode with the lowest bit, which is `OPAQUE` where that is supported.
pub fn select_alpha_mode(limits: &vk::SurfaceCapabilitiesKHR) -> vk::CompositeAlphaFlagsKHR {
    let modes = limits.supported_composite_alpha.as_raw();
    vk::CompositeAlphaFlagsKHR::from_raw(modes.isolate_lowest_one())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_bits_are_selected_only_for_an_x11_visual_or_without_alternative() {
        let candidates = [vk::Format::A2R10G10B10_UNORM_PACK32, vk::Format::B8G8R8A8_UNORM]
            .map(|format| FormatPair::from_swapchain_format(format, true).unwrap());
        assert_eq!(select_preferred_format(&candidates, true), Some(candidates[0]));
        assert_eq!(select_preferred_format(&candidates, false), Some(candidates[1]));
        assert_eq!(select_preferred_format(&candidates[..1], false), Some(candidates[0]));
    }

    #[test]
    fn image_count_is_three_within_the_limits() {
        for (min_image_count, max_image_count, expected) in [(2, 0, 3), (2, 2, 2), (4, 8, 4)] {
            let limits = vk::SurfaceCapabilitiesKHR {
                min_image_count,
                max_image_count,
                ..Default::default()
            };
            assert_eq!(select_image_count(&limits), expected);
        }
    }
}
