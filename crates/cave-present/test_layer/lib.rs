//! `VK_LAYER_CAVE_display`: a Vulkan layer that models vsync displays over lavapipe, for tests.
//!
//! The layer owns the swapchain images and flips them, first in first out, on a refresh grid on
//! `CLOCK_MONOTONIC`. Nothing reaches the window. [`config`] describes the settings and the
//! run-time controls, and [`flip_log`] the output.
//!
//! # Safety
//!
//! Every `extern "system"` function implements the Vulkan command of the same name. Its caller
//! must follow that command's valid usage rules, on which the `SAFETY` comments rely.

#![cfg(target_os = "linux")]

mod barrier;
mod clock;
mod config;
mod device;
mod fence;
mod ffi;
mod flip_log;
mod images;
mod instance;
mod loader;
mod physical_device;
mod present_queue;
mod queue;
mod scanout;
mod submission;
mod swapchain;

use std::ffi::{CStr, c_char};

use ash::vk;

use crate::loader::NegotiateLayerInterface;

const LOADER_INTERFACE_VERSION: u32 = 2;

/// The entry point that the Vulkan loader looks up in the library.
///
/// # Safety
///
/// `interface` must point to a writable `VkNegotiateLayerInterface`.
#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
unsafe extern "system" fn negotiate_interface(
    interface: &mut NegotiateLayerInterface,
) -> vk::Result {
    if interface.version < LOADER_INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    interface.version = LOADER_INTERFACE_VERSION;
    interface.get_instance_proc_addr = Some(get_instance_proc_addr);
    interface.get_device_proc_addr = Some(get_device_proc_addr);
    vk::Result::SUCCESS
}

/// Returns the function that `$name` selects, after checking it against the command's signature.
macro_rules! select_command {
    ($name:expr, { $($pattern:pat => $function:path as $signature:ident,)* }) => {
        match $name.to_bytes() {
            $($pattern => {
                let function: vk::$signature = $function;
                // SAFETY: Function pointers have one size, and the caller casts this one back to
                // the command's signature before calling it.
                Some(unsafe {
                    std::mem::transmute::<vk::$signature, unsafe extern "system" fn()>(function)
                })
            })*
            _ => None,
        }
    };
}

fn find_instance_command(name: &CStr) -> vk::PFN_vkVoidFunction {
    select_command!(name, {
        b"vkGetInstanceProcAddr" => get_instance_proc_addr as PFN_vkGetInstanceProcAddr,
        b"vkCreateInstance" => instance::create_instance as PFN_vkCreateInstance,
        b"vkDestroyInstance" => instance::destroy_instance as PFN_vkDestroyInstance,
        b"vkCreateDevice" => device::create_device as PFN_vkCreateDevice,
        b"vkEnumerateDeviceExtensionProperties" =>
            physical_device::enumerate_extensions as PFN_vkEnumerateDeviceExtensionProperties,
        b"vkGetPhysicalDeviceFeatures2" | b"vkGetPhysicalDeviceFeatures2KHR" =>
            physical_device::get_features2 as PFN_vkGetPhysicalDeviceFeatures2,
        b"vkGetPhysicalDeviceQueueFamilyProperties" =>
            physical_device::get_queue_families as PFN_vkGetPhysicalDeviceQueueFamilyProperties,
        b"vkGetPhysicalDeviceQueueFamilyProperties2"
        | b"vkGetPhysicalDeviceQueueFamilyProperties2KHR" =>
            physical_device::get_queue_families2 as PFN_vkGetPhysicalDeviceQueueFamilyProperties2,
        b"vkGetPhysicalDeviceSurfaceCapabilitiesKHR" =>
            physical_device::get_capabilities as PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR,
        b"vkGetPhysicalDeviceSurfaceCapabilities2KHR" =>
            physical_device::get_capabilities2 as PFN_vkGetPhysicalDeviceSurfaceCapabilities2KHR,
        b"vkGetPhysicalDeviceSurfacePresentModesKHR" =>
            physical_device::get_present_modes as PFN_vkGetPhysicalDeviceSurfacePresentModesKHR,
    })
}

fn find_device_command(name: &CStr) -> vk::PFN_vkVoidFunction {
    select_command!(name, {
        b"vkGetDeviceProcAddr" => get_device_proc_addr as PFN_vkGetDeviceProcAddr,
        b"vkDestroyDevice" => device::destroy_device as PFN_vkDestroyDevice,
        b"vkSetDebugUtilsObjectNameEXT" =>
            device::ignore_object_name as PFN_vkSetDebugUtilsObjectNameEXT,
        b"vkGetDeviceQueue" => queue::get_queue as PFN_vkGetDeviceQueue,
        b"vkGetDeviceQueue2" => queue::get_queue2 as PFN_vkGetDeviceQueue2,
        b"vkQueueSubmit" => queue::submit_batches as PFN_vkQueueSubmit,
        b"vkQueueSubmit2" | b"vkQueueSubmit2KHR" => queue::submit_batches2 as PFN_vkQueueSubmit2,
        b"vkQueueWaitIdle" => queue::wait_for_idle_queue as PFN_vkQueueWaitIdle,
        b"vkDeviceWaitIdle" => queue::wait_for_idle_device as PFN_vkDeviceWaitIdle,
        b"vkQueueBeginDebugUtilsLabelEXT" | b"vkQueueInsertDebugUtilsLabelEXT" =>
            queue::ignore_label as PFN_vkQueueBeginDebugUtilsLabelEXT,
        b"vkQueueEndDebugUtilsLabelEXT" =>
            queue::ignore_label_end as PFN_vkQueueEndDebugUtilsLabelEXT,
        b"vkDestroySemaphore" => queue::destroy_semaphore as PFN_vkDestroySemaphore,
        b"vkGetFenceStatus" => fence::get_fence_status as PFN_vkGetFenceStatus,
        b"vkWaitForFences" => fence::wait_for_fences as PFN_vkWaitForFences,
        b"vkResetFences" => fence::reset_fences as PFN_vkResetFences,
        b"vkDestroyFence" => fence::destroy_fence as PFN_vkDestroyFence,
        b"vkCreateSwapchainKHR" => swapchain::create_swapchain as PFN_vkCreateSwapchainKHR,
        b"vkDestroySwapchainKHR" => swapchain::destroy_swapchain as PFN_vkDestroySwapchainKHR,
        b"vkGetSwapchainImagesKHR" => swapchain::get_images as PFN_vkGetSwapchainImagesKHR,
        b"vkAcquireNextImageKHR" => swapchain::acquire_image as PFN_vkAcquireNextImageKHR,
        b"vkAcquireNextImage2KHR" => swapchain::acquire_image2 as PFN_vkAcquireNextImage2KHR,
        b"vkQueuePresentKHR" => swapchain::present_images as PFN_vkQueuePresentKHR,
        b"vkWaitForPresentKHR" => swapchain::wait_for_present as PFN_vkWaitForPresentKHR,
    })
}

unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    name_pointer: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: The caller passes a null-terminated string.
    let name = unsafe { CStr::from_ptr(name_pointer) };
    let command = find_instance_command(name).or_else(|| find_device_command(name));
    if command.is_some() || handle == vk::Instance::null() {
        return command;
    }
    // SAFETY: `handle` is a live instance, and the next layer gets the caller's arguments.
    unsafe { (instance::INSTANCES.get(handle).get_proc_addr)(handle, name_pointer) }
}

unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    name_pointer: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: The caller passes a null-terminated string.
    let name = unsafe { CStr::from_ptr(name_pointer) };
    // SAFETY: `handle` is a live device, and the next layer gets the caller's arguments.
    find_device_command(name)
        .or_else(|| unsafe { (device::DEVICES.get(handle).get_proc_addr)(handle, name_pointer) })
}
