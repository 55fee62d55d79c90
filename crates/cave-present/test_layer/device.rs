//! A device: its creation, its two threads, and the state that they share with the application.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{mem, process, ptr};

use ash::vk;

use crate::config::CONFIG;
use crate::ffi::{list_chain, view_array};
use crate::instance::INSTANCES;
use crate::loader::{Registry, read_dispatch_key, take_link};
use crate::physical_device::{LAYER_EXTENSIONS, LAYER_FEATURES};
use crate::queue::VirtualQueue;
use crate::scanout::{Release, Scanout, run_refresh_loop};
use crate::submission::{PendingSubmissions, run_submission_loop};

pub static DEVICES: Registry<Device> = Registry::new();

pub struct Device {
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// The device commands of the next layer.
    pub next: ash::Device,
    pub memory_properties: vk::PhysicalDeviceMemoryProperties,
    pub queues: Vec<VirtualQueue>,
    state: Mutex<DeviceState>,
    state_changed: Condvar,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

#[derive(Default)]
pub struct DeviceState {
    pub scanout: Scanout,
    pub submissions: PendingSubmissions,
    /// The semaphores that were passed to acquire and have not been waited for. The layer emulates
    /// their signal, since a signal from lavapipe's only queue would wait for unrelated rendering.
    pub acquire_semaphores: BTreeMap<vk::Semaphore, Release>,
    /// The fences that were passed to acquire and have not been reset. The layer emulates their signal.
    pub acquire_fences: BTreeMap<vk::Fence, Release>,
    pub is_destroyed: bool,
}

impl Device {
    pub fn lock_state(&self) -> MutexGuard<'_, DeviceState> {
        self.state.lock().unwrap()
    }

    pub fn notify_waiters(&self) {
        self.state_changed.notify_all();
    }

    /// Locks the state once `condition` holds. Returns `None` after `timeout_ns`.
    pub fn wait_until(
        &self,
        timeout_ns: u64,
        mut condition: impl FnMut(&DeviceState) -> bool,
    ) -> Option<MutexGuard<'_, DeviceState>> {
        let timeout = Duration::from_nanos(timeout_ns);
        let (state, result) = self
            .state_changed
            .wait_timeout_while(self.lock_state(), timeout, |state| !condition(state))
            .unwrap();
        (!result.timed_out()).then_some(state)
    }

    /// Locks the state once `condition` holds.
    pub fn block_until(
        &self,
        mut condition: impl FnMut(&DeviceState) -> bool,
    ) -> MutexGuard<'_, DeviceState> {
        self.state_changed.wait_while(self.lock_state(), |state| !condition(state)).unwrap()
    }

    /// A panic of the thread aborts the process, which would otherwise hang.
    fn spawn_thread(self: &Arc<Self>, name: &str, run: fn(&Self)) {
        let device = Arc::clone(self);
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| run(&device))).is_err() {
                process::abort();
            }
        });
        self.threads.lock().unwrap().push(thread.expect("cannot start a thread"));
    }
}

/// Calls `create` with a copy of `info` that has one queue and none of the layer's extensions.
///
/// # Safety
///
/// `info` must be valid, and no other thread may use its chain.
unsafe fn call_with_driver_info(
    info: &vk::DeviceCreateInfo,
    create: impl FnOnce(&vk::DeviceCreateInfo) -> vk::Result,
) -> vk::Result {
    // SAFETY: The arrays, strings and chain of `info` are valid. The chain is relinked in place,
    // because structures of unknown types cannot be copied, and is restored before returning.
    unsafe {
        let mut extensions =
            view_array(info.pp_enabled_extension_names, info.enabled_extension_count).to_vec();
        extensions.retain(|&name| !LAYER_EXTENSIONS.contains(&CStr::from_ptr(name)));
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut driver_info = info.enabled_extension_names(&extensions).queue_create_infos(&queues);

        let link_chain = |structures: &[*mut vk::BaseOutStructure]| {
            let mut head = ptr::null_mut();
            for &structure in structures.iter().rev() {
                (*structure).p_next = head;
                head = structure.cast();
            }
            head.cast::<c_void>()
        };
        let original_chain = list_chain(info.p_next);
        let mut driver_chain = original_chain.clone();
        driver_chain.retain(|&structure| !LAYER_FEATURES.contains(&(*structure).s_type));
        driver_info.p_next = link_chain(&driver_chain);
        let result = create(&driver_info);
        link_chain(&original_chain);
        result
    }
}

pub unsafe extern "system" fn create_device(
    physical_device: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    output: *mut vk::Device,
) -> vk::Result {
    // SAFETY: `physical_device` is live.
    let instance = unsafe { INSTANCES.get(physical_device) };
    // SAFETY: `info` comes from the loader.
    let link = unsafe { take_link((*info).p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO) };
    let get_proc_addr = link.get_device_proc_addr.expect("the link has no vkGetDeviceProcAddr");
    let create = instance.next.fp_v1_0().create_device;
    // SAFETY: The next layer gets the caller's arguments, with a subset of what `info` requests.
    let result = unsafe {
        call_with_driver_info(&*info, |info| create(physical_device, info, allocator, output))
    };
    if result != vk::Result::SUCCESS {
        return result;
    }
    // SAFETY: The next layer has written a live device to `output`, and `load` returns that
    // device's commands.
    let device = unsafe {
        let handle = *output;
        let load = |name: &CStr| {
            get_proc_addr(handle, name.as_ptr())
                .map_or(ptr::null(), |function| function as *const c_void)
        };
        let dispatch_key = read_dispatch_key(handle);
        let queue_indices = 0..CONFIG.driver.queue_count;
        let device = Arc::new(Device {
            get_proc_addr,
            next: ash::Device::load_with(load, handle),
            memory_properties: instance.next.get_physical_device_memory_properties(physical_device),
            queues: queue_indices.map(|_| VirtualQueue::new(dispatch_key)).collect(),
            state: Mutex::default(),
            state_changed: Condvar::new(),
            threads: Mutex::default(),
        });
        DEVICES.insert(dispatch_key, Arc::clone(&device));
        device
    };
    device.spawn_thread("layer-submit", run_submission_loop);
    device.spawn_thread("layer-refresh", run_refresh_loop);
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn destroy_device(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: The loader does not pass null on, so `handle` is live.
    let device = unsafe { DEVICES.remove(handle) };
    device.lock_state().is_destroyed = true;
    device.notify_waiters();
    for thread in mem::take(&mut *device.threads.lock().unwrap()) {
        thread.join().unwrap();
    }
    // The images of a leaked swapchain must not outlive the device.
    device.lock_state().scanout.swapchains.clear();
    // SAFETY: The layer's threads, the only other users of the device, have ended.
    unsafe { device.next.destroy_device(allocator.as_ref()) }
}

/// The driver must not see the layer's swapchain and queue handles, which it would dereference.
pub extern "system" fn ignore_object_name(
    _: vk::Device,
    _: *const vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    vk::Result::SUCCESS
}
