//! Instance creation and destruction.

use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::{mem, ptr};

use ash::{khr, vk};

use crate::loader::{Registry, read_dispatch_key, take_link};

pub static INSTANCES: Registry<Instance> = Registry::new();

/// The instance commands of the next layer.
pub struct Instance {
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub next: ash::Instance,
    pub surface: khr::surface::InstanceFn,
    pub surface2: khr::get_surface_capabilities2::InstanceFn,
}

pub unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    output: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: `info` comes from the loader.
    let link = unsafe { take_link((*info).p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO) };
    let get_proc_addr = link.get_instance_proc_addr;
    // SAFETY: `vkCreateInstance` is looked up without an instance, and has this signature. It gets
    // the caller's arguments.
    let result = unsafe {
        let function = get_proc_addr(vk::Instance::null(), c"vkCreateInstance".as_ptr()).unwrap();
        let create =
            mem::transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateInstance>(function);
        create(info, allocator, output)
    };
    if result != vk::Result::SUCCESS {
        return result;
    }
    // SAFETY: The next layer has written a live instance to `output`, and `load` returns that
    // instance's commands.
    unsafe {
        let handle = *output;
        let load = |name: &CStr| {
            get_proc_addr(handle, name.as_ptr())
                .map_or(ptr::null(), |function| function as *const c_void)
        };
        let instance = Instance {
            get_proc_addr,
            next: ash::Instance::load_with(load, handle),
            surface: khr::surface::InstanceFn::load(load),
            surface2: khr::get_surface_capabilities2::InstanceFn::load(load),
        };
        INSTANCES.insert(read_dispatch_key(handle), Arc::new(instance));
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn destroy_instance(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: The loader does not pass null on, so `handle` is live until the next layer returns.
    unsafe { INSTANCES.remove(handle).next.destroy_instance(allocator.as_ref()) }
}
