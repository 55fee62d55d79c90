//! A wgpu instance on a Vulkan instance with one more extension than wgpu enables.

use ash::khr;
use tracing::debug;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::CreateInstanceCallbackArgs;
use wgpu::{hal, wgc};

/// Returns `None` if Vulkan is not installed or has no adapter.
pub fn create_instance(descriptor: &wgpu::InstanceDescriptor) -> Option<wgpu::Instance> {
    let hal_descriptor = hal::InstanceDescriptor {
        name: "cave",
        flags: descriptor.flags,
        memory_budget_thresholds: descriptor.memory_budget_thresholds,
        backend_options: descriptor.backend_options.clone(),
        telemetry: None,
        display: None,
    };
    // SAFETY: The callback removes nothing, and adds only an extension that the loader lists.
    let result = unsafe {
        hal::vulkan::Instance::init_with_callback(&hal_descriptor, Some(Box::new(add_extension)))
    };
    let hal_instance = result.inspect_err(|error| debug!("Vulkan is unavailable: {error}")).ok()?;
    let instance = wrap_instance(hal_instance, descriptor.flags);
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
    (!adapters.is_empty()).then_some(instance)
}

/// Adds the extension that `VK_NV_present_barrier` depends on, if it is available.
fn add_extension(arguments: CreateInstanceCallbackArgs) {
    let name = khr::get_surface_capabilities2::NAME;
    // SAFETY: `entry` is a loaded Vulkan library, and the query has no other precondition.
    let available = unsafe { arguments.entry.enumerate_instance_extension_properties(None) };
    let is_available = available
        .unwrap_or_default()
        .iter()
        .any(|extension| extension.extension_name_as_c_str() == Ok(name));
    if is_available && !arguments.extensions.contains(&name) {
        arguments.extensions.push(name);
    }
}

/// Unlike `wgpu::Instance::from_hal`, this applies `flags`. The default flags would validate every
/// indirect draw.
fn wrap_instance(instance: hal::vulkan::Instance, flags: wgpu::InstanceFlags) -> wgpu::Instance {
    // SAFETY: wgpu-hal created `instance`, and nothing else owns it.
    let mut global = unsafe { wgc::global::Global::from_hal_instance::<Vulkan>("cave", instance) };
    let mut empty_descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    empty_descriptor.backends = wgpu::Backends::empty();
    let placeholder = wgc::instance::Instance::new("placeholder", empty_descriptor, None);
    let mut core_instance = std::mem::replace(&mut global.instance, placeholder);
    core_instance.flags = flags;
    // SAFETY: Nothing has been created from `core_instance`, and its ownership moves to wgpu.
    unsafe { wgpu::Instance::from_core(core_instance) }
}
