//! Creation of the wgpu instance.

use cave_render::Gpu;

/// Creates an instance from [`Gpu::instance_descriptor`]. It has only the Vulkan backend, unless
/// Vulkan has no adapter or `WGPU_BACKEND` excludes it.
pub fn create_instance() -> wgpu::Instance {
    let descriptor = Gpu::instance_descriptor();
    #[cfg(not(target_vendor = "apple"))]
    if descriptor.backends.contains(wgpu::Backends::VULKAN)
        && let Some(instance) = crate::vulkan::create_instance(&descriptor)
    {
        return instance;
    }
    wgpu::Instance::new(descriptor)
}
