//! A wgpu device with presentation extensions and extra queues, and its raw handles.

use std::ffi::CStr;

use ash::{khr, nv, vk};
use cave_render::{Gpu, RenderError};
use tracing::debug;
use wgpu::hal;
use wgpu::hal::api::Vulkan;

use super::present_batch::PresentBatcher;
use super::queue_pool::QueuePool;
use crate::device_options::DeviceOptions;

/// wgpu always uses queue 0 of this family. Queues of one family share images without a transfer
/// of ownership.
pub const QUEUE_FAMILY_INDEX: u32 = 0;
/// Queues for the windows that replace those whose present call never returns.
const SPARE_QUEUE_COUNT: usize = 4;

/// The optional extensions that a device has enabled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extensions {
    /// `VK_KHR_present_id` and `VK_KHR_present_wait`.
    pub has_present_wait: bool,
    /// `VK_NV_present_barrier`.
    pub has_present_barrier: bool,
}

/// wgpu owns the instance and the device, and `gpu` keeps them alive. So every handle and function
/// table in this struct is valid for as long as the struct is.
pub struct VulkanDevice {
    pub gpu: Gpu,
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical_device: vk::PhysicalDevice,
    pub raw: ash::Device,
    pub swapchain_functions: khr::swapchain::Device,
    pub present_wait_functions: khr::present_wait::Device,
    pub extensions: Extensions,
    /// wgpu's queue. It may be used only under [`Gpu::lock_queue`].
    pub shared_queue: vk::Queue,
    pub free_queues: QueuePool,
    pub batcher: PresentBatcher,
}

impl VulkanDevice {
    /// Returns `None` if `adapter` belongs to another backend.
    pub fn open(
        adapter: &wgpu::Adapter,
        options: DeviceOptions,
    ) -> Result<Option<Self>, RenderError> {
        // SAFETY: No handle of the adapter is destroyed here.
        let Some(hal_adapter) = (unsafe { adapter.as_hal::<Vulkan>() }) else { return Ok(None) };
        let extensions = select_extensions(&hal_adapter, options);
        let queue_count = select_queue_count(&hal_adapter, options);
        debug!("opening a Vulkan device with {queue_count} queues and {extensions:?}");
        let descriptor = Gpu::device_descriptor(adapter, wgpu::Features::empty());
        let create_error =
            |source| RenderError::DeviceRequest { adapter_name: adapter.get_info().name, source };
        let missing_features = descriptor.required_features - adapter.features();
        if !missing_features.is_empty() {
            return Err(create_error(format!("it lacks {missing_features}").into()));
        }
        // SAFETY: The features were checked above, and the limits are the adapter's own.
        // `extensions` and `queue_count` were selected from what it supports.
        let opened = unsafe { open_hal_device(&hal_adapter, &descriptor, extensions, queue_count) }
            .map_err(|error| create_error(error.into()))?;
        let raw = opened.device.raw_device().clone();
        let shared_queue = opened.queue.as_raw();
        // SAFETY: `opened` was created from this adapter, with the features of `descriptor`.
        let (device, queue) = unsafe { adapter.create_device_from_hal(opened, &descriptor) }
            .map_err(|error| create_error(error.into()))?;
        // SAFETY: The device was created with `queue_count` queues of this family.
        let get_queue = |index| unsafe { raw.get_device_queue(QUEUE_FAMILY_INDEX, index) };
        let instance = hal_adapter.shared_instance().raw_instance();
        Ok(Some(Self {
            gpu: Gpu::from_device(adapter.clone(), device, queue),
            entry: hal_adapter.shared_instance().entry().clone(),
            instance: instance.clone(),
            physical_device: hal_adapter.raw_physical_device(),
            swapchain_functions: khr::swapchain::Device::new(instance, &raw),
            present_wait_functions: khr::present_wait::Device::new(instance, &raw),
            extensions,
            shared_queue,
            free_queues: QueuePool::new((1..queue_count).map(get_queue).collect()),
            batcher: PresentBatcher::default(),
            raw,
        }))
    }
}

fn select_extensions(adapter: &hal::vulkan::Adapter, options: DeviceOptions) -> Extensions {
    let instance = adapter.shared_instance();
    let capabilities = adapter.physical_device_capabilities();
    let api_version = instance.instance_api_version().min(capabilities.properties().api_version);
    if options.window_count == 0 || api_version < vk::API_VERSION_1_1 {
        return Extensions::default();
    }
    let has_extension = |name: &CStr| capabilities.supports_extension(name);
    let mut present_id = vk::PhysicalDevicePresentIdFeaturesKHR::default();
    let mut present_wait = vk::PhysicalDevicePresentWaitFeaturesKHR::default();
    let mut barrier = vk::PhysicalDevicePresentBarrierFeaturesNV::default();
    let mut features = vk::PhysicalDeviceFeatures2::default();
    if has_extension(khr::present_id::NAME) && has_extension(khr::present_wait::NAME) {
        features = features.push_next(&mut present_id).push_next(&mut present_wait);
    }
    if options.uses_hardware_barrier
        && has_extension(nv::present_barrier::NAME)
        && instance.extensions().contains(&khr::get_surface_capabilities2::NAME)
    {
        features = features.push_next(&mut barrier);
    }
    let physical_device = adapter.raw_physical_device();
    // SAFETY: Vulkan 1.1 has this command, and the chain has only structs of supported extensions.
    unsafe {
        instance.raw_instance().get_physical_device_features2(physical_device, &mut features);
    }
    Extensions {
        has_present_wait: present_id.present_id == vk::TRUE
            && present_wait.present_wait == vk::TRUE,
        has_present_barrier: barrier.present_barrier == vk::TRUE,
    }
}

/// Returns the number of queues to create, including wgpu's.
fn select_queue_count(adapter: &hal::vulkan::Adapter, options: DeviceOptions) -> u32 {
    if options.window_count == 0 {
        return 1;
    }
    let instance = adapter.shared_instance().raw_instance();
    let physical_device = adapter.raw_physical_device();
    // SAFETY: `physical_device` belongs to `instance`, which `adapter` keeps alive.
    let families = unsafe { instance.get_physical_device_queue_family_properties(physical_device) };
    let family = families.get(QUEUE_FAMILY_INDEX as usize);
    let available_count = family.map_or(1, |family| family.queue_count as usize);
    available_count.min(options.window_count.saturating_add(1 + SPARE_QUEUE_COUNT)) as u32
}

/// # Safety
///
/// `adapter` must support `descriptor`, `extensions` and `queue_count`.
unsafe fn open_hal_device(
    adapter: &hal::vulkan::Adapter,
    descriptor: &wgpu::DeviceDescriptor,
    extensions: Extensions,
    queue_count: u32,
) -> Result<hal::OpenDevice<Vulkan>, hal::DeviceError> {
    let priorities = vec![1.0; queue_count as usize];
    let queue_info = vk::DeviceQueueCreateInfo::default()
        .queue_family_index(QUEUE_FAMILY_INDEX)
        .queue_priorities(&priorities);
    let mut present_id = vk::PhysicalDevicePresentIdFeaturesKHR::default().present_id(true);
    let mut present_wait = vk::PhysicalDevicePresentWaitFeaturesKHR::default().present_wait(true);
    let mut barrier = vk::PhysicalDevicePresentBarrierFeaturesNV::default().present_barrier(true);
    let callback: Box<hal::vulkan::CreateDeviceCallback> = Box::new(|arguments| {
        *arguments.queue_create_infos = vec![queue_info];
        let info = arguments.create_info;
        if extensions.has_present_wait {
            arguments.extensions.extend([khr::present_id::NAME, khr::present_wait::NAME]);
            *info = info.push_next(&mut present_id).push_next(&mut present_wait);
        }
        if extensions.has_present_barrier {
            arguments.extensions.push(nv::present_barrier::NAME);
            *info = info.push_next(&mut barrier);
        }
    });
    // SAFETY: The callback keeps wgpu's queue, extensions and features, and adds only what the
    // caller guarantees to be supported. The structs that it chains outlive the call.
    unsafe {
        adapter.open_with_callback(
            descriptor.required_features,
            &descriptor.required_limits,
            &descriptor.memory_hints,
            Some(callback),
        )
    }
}
