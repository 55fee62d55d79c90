//! The interface between the Vulkan loader and a layer, from `vk_layer.h`, which ash lacks.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, RwLock};

use ash::vk::{self, Handle};

use crate::ffi::list_chain;

/// `VK_LAYER_LINK_INFO`.
const LINK_INFO_FUNCTION: u32 = 0;

#[repr(C)]
pub struct NegotiateLayerInterface {
    structure_type: u32,
    next: *mut c_void,
    pub version: u32,
    pub get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    get_physical_device_proc_addr: vk::PFN_vkVoidFunction,
}

/// The common start of `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LayerCreateInfo {
    structure_type: vk::StructureType,
    next: *const c_void,
    function: u32,
    link: *const LayerLink,
}

/// `VkLayerInstanceLink` or `VkLayerDeviceLink`: the entry points of the next layer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LayerLink {
    next: *const LayerLink,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// An instance link has another function here.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// Returns this layer's link, and advances the loader's list for the next layer.
///
/// # Safety
///
/// `head` must be the `pNext` of a create info that the loader has passed to this layer.
pub unsafe fn take_link(head: *const c_void, structure_type: vk::StructureType) -> LayerLink {
    // SAFETY: `sType` and `function` identify the structure whose union holds the list. The loader
    // has one link for each layer, and expects each layer to remove its own.
    unsafe {
        for structure in list_chain(head) {
            let info = structure.cast::<LayerCreateInfo>();
            if (*structure).s_type == structure_type && (*info).function == LINK_INFO_FUNCTION {
                let link = *(*info).link;
                (*info).link = link.next;
                return link;
            }
        }
    }
    panic!("the loader passed no VK_LAYER_LINK_INFO");
}

/// Returns the address of the loader's dispatch table for `handle`. An instance shares it with its
/// physical devices, and a device with its queues.
///
/// # Safety
///
/// `handle` must be a live dispatchable handle.
pub unsafe fn read_dispatch_key(handle: impl Handle) -> usize {
    // SAFETY: The loader requires every dispatchable object to start with this pointer.
    unsafe { *(handle.as_raw() as *const usize) }
}

/// The layer's data for each instance or device.
pub struct Registry<T>(RwLock<BTreeMap<usize, Arc<T>>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn insert(&self, dispatch_key: usize, value: Arc<T>) {
        self.0.write().unwrap().insert(dispatch_key, value);
    }

    /// # Safety
    ///
    /// As for [`read_dispatch_key`].
    pub unsafe fn get(&self, handle: impl Handle) -> Arc<T> {
        // SAFETY: Guaranteed by the caller.
        let dispatch_key = unsafe { read_dispatch_key(handle) };
        Arc::clone(&self.0.read().unwrap()[&dispatch_key])
    }

    /// # Safety
    ///
    /// As for [`read_dispatch_key`].
    pub unsafe fn remove(&self, handle: impl Handle) -> Arc<T> {
        // SAFETY: Guaranteed by the caller.
        let dispatch_key = unsafe { read_dispatch_key(handle) };
        self.0.write().unwrap().remove(&dispatch_key).expect("the handle is not registered")
    }
}
