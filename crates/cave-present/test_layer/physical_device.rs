//! Reports the modelled driver's extensions, features, queues and surface capabilities.

use std::ffi::{CStr, c_char};

use ash::{khr, nv, vk};

use crate::config::CONFIG;
use crate::ffi::{find_in_chain, write_array};
use crate::instance::INSTANCES;

/// The extensions that the layer implements, and hides from the driver.
pub const LAYER_EXTENSIONS: [&CStr; 3] =
    [khr::present_id::NAME, khr::present_wait::NAME, nv::present_barrier::NAME];
/// The feature structures of [`LAYER_EXTENSIONS`].
pub const LAYER_FEATURES: [vk::StructureType; 3] = [
    vk::StructureType::PHYSICAL_DEVICE_PRESENT_ID_FEATURES_KHR,
    vk::StructureType::PHYSICAL_DEVICE_PRESENT_WAIT_FEATURES_KHR,
    vk::StructureType::PHYSICAL_DEVICE_PRESENT_BARRIER_FEATURES_NV,
];

fn is_offered(extension: &CStr) -> bool {
    if extension == nv::present_barrier::NAME {
        CONFIG.driver.has_barrier
    } else {
        CONFIG.driver.has_timing
    }
}

pub unsafe extern "system" fn enumerate_extensions(
    handle: vk::PhysicalDevice,
    layer_name: *const c_char,
    count: *mut u32,
    output: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: `handle` is a live physical device.
    let next = &unsafe { INSTANCES.get(handle) }.next;
    if !layer_name.is_null() {
        let enumerate = next.fp_v1_0().enumerate_device_extension_properties;
        // SAFETY: The next layer gets the caller's arguments.
        return unsafe { enumerate(handle, layer_name, count, output) };
    }
    // SAFETY: `handle` belongs to the instance `next`.
    let mut extensions = match unsafe { next.enumerate_device_extension_properties(handle) } {
        Ok(extensions) => extensions,
        Err(error) => return error,
    };
    extensions.retain(|extension| {
        extension.extension_name_as_c_str().is_ok_and(|name| !LAYER_EXTENSIONS.contains(&name))
    });
    for name in LAYER_EXTENSIONS.into_iter().filter(|name| is_offered(name)) {
        let extension = vk::ExtensionProperties::default().spec_version(1);
        extensions.push(extension.extension_name(name).unwrap());
    }
    // SAFETY: `count` and `output` are the caller's enumeration arguments.
    unsafe { write_array(&extensions, count, output) }
}

pub unsafe extern "system" fn get_features2(
    handle: vk::PhysicalDevice,
    features: *mut vk::PhysicalDeviceFeatures2,
) {
    // SAFETY: `handle` is a live physical device, and `features` a writable chain.
    unsafe {
        INSTANCES.get(handle).next.get_physical_device_features2(handle, &mut *features);
        let chain = (*features).p_next;
        if let Some(feature) = find_in_chain::<vk::PhysicalDevicePresentIdFeaturesKHR>(chain) {
            (*feature).present_id = CONFIG.driver.has_timing.into();
        }
        if let Some(feature) = find_in_chain::<vk::PhysicalDevicePresentWaitFeaturesKHR>(chain) {
            (*feature).present_wait = CONFIG.driver.has_timing.into();
        }
        if let Some(feature) = find_in_chain::<vk::PhysicalDevicePresentBarrierFeaturesNV>(chain) {
            (*feature).present_barrier = CONFIG.driver.has_barrier.into();
        }
    }
}

pub unsafe extern "system" fn get_queue_families(
    handle: vk::PhysicalDevice,
    count: *mut u32,
    output: *mut vk::QueueFamilyProperties,
) {
    // SAFETY: `handle` is a live physical device, and `count` and `output` are the caller's
    // enumeration arguments.
    unsafe {
        let families =
            INSTANCES.get(handle).next.get_physical_device_queue_family_properties(handle);
        _ = write_array(&[families[0].queue_count(CONFIG.driver.queue_count)], count, output);
    }
}

pub unsafe extern "system" fn get_queue_families2(
    handle: vk::PhysicalDevice,
    count: *mut u32,
    output: *mut vk::QueueFamilyProperties2,
) {
    // SAFETY: At most one family is written, and only if `output` has room for it.
    unsafe {
        if output.is_null() || *count == 0 {
            count.write(output.is_null().into());
        } else {
            get_queue_families(handle, count, &raw mut (*output).queue_family_properties);
        }
    }
}

fn override_capabilities(capabilities: &mut vk::SurfaceCapabilitiesKHR) {
    capabilities.min_image_count = CONFIG.driver.image_count;
    capabilities.max_image_count = CONFIG.driver.image_count;
    capabilities.max_image_array_layers = CONFIG.driver.layer_count;
}

pub unsafe extern "system" fn get_capabilities(
    handle: vk::PhysicalDevice,
    surface: vk::SurfaceKHR,
    output: *mut vk::SurfaceCapabilitiesKHR,
) -> vk::Result {
    // SAFETY: The next layer gets the caller's arguments, and on success has initialised `output`.
    unsafe {
        let query = INSTANCES.get(handle).surface.get_physical_device_surface_capabilities_khr;
        let result = query(handle, surface, output);
        if result == vk::Result::SUCCESS {
            override_capabilities(&mut *output);
        }
        result
    }
}

pub unsafe extern "system" fn get_capabilities2(
    handle: vk::PhysicalDevice,
    info: *const vk::PhysicalDeviceSurfaceInfo2KHR,
    output: *mut vk::SurfaceCapabilities2KHR,
) -> vk::Result {
    // SAFETY: The next layer gets the caller's arguments, and on success has initialised `output`,
    // which is a writable chain.
    unsafe {
        let query = INSTANCES.get(handle).surface2.get_physical_device_surface_capabilities2_khr;
        let result = query(handle, info, output);
        if result != vk::Result::SUCCESS {
            return result;
        }
        override_capabilities(&mut (*output).surface_capabilities);
        let chain = (*output).p_next;
        if let Some(barrier) = find_in_chain::<vk::SurfaceCapabilitiesPresentBarrierNV>(chain) {
            (*barrier).present_barrier_supported = CONFIG.driver.has_barrier.into();
        }
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn get_present_modes(
    _: vk::PhysicalDevice,
    _: vk::SurfaceKHR,
    count: *mut u32,
    output: *mut vk::PresentModeKHR,
) -> vk::Result {
    // SAFETY: `count` and `output` are the caller's enumeration arguments.
    unsafe { write_array(&[vk::PresentModeKHR::FIFO], count, output) }
}
