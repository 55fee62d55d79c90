//! The fence commands, which must know the fences that the layer signals for acquire.

use std::thread;
use std::time::Duration;

use ash::vk;

use crate::clock::now_ns;
use crate::device::{DEVICES, Device};
use crate::ffi::view_array;
use crate::scanout::Release;

/// How often a wait for any of both acquire fences and driver fences checks them.
const MIXED_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The fences of one wait, by what signals them.
#[derive(Default)]
struct FenceSet {
    releases: Vec<Release>,
    driver_fences: Vec<vk::Fence>,
}

impl FenceSet {
    fn new(device: &Device, fences: &[vk::Fence]) -> Self {
        let state = device.lock_state();
        let mut set = Self::default();
        for fence in fences {
            match state.acquire_fences.get(fence) {
                Some(release) => set.releases.push(*release),
                None => set.driver_fences.push(*fence),
            }
        }
        set
    }

    fn wait_for_releases(&self, device: &Device, wait_all: bool, timeout_ns: u64) -> vk::Result {
        let required_count = if wait_all { self.releases.len() } else { 1 };
        let state = device.wait_until(timeout_ns, |state| {
            let released =
                self.releases.iter().filter(|release| state.scanout.has_released(**release));
            released.count() >= required_count
        });
        if state.is_some() { vk::Result::SUCCESS } else { vk::Result::TIMEOUT }
    }

    /// # Safety
    ///
    /// The fences must be live fences of `device`.
    unsafe fn wait_for_driver(
        &self,
        device: &Device,
        wait_all: bool,
        timeout_ns: u64,
    ) -> vk::Result {
        // SAFETY: Guaranteed by the caller.
        let result =
            unsafe { device.next.wait_for_fences(&self.driver_fences, wait_all, timeout_ns) };
        result.err().unwrap_or(vk::Result::SUCCESS)
    }
}

pub unsafe extern "system" fn wait_for_fences(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    wait_all: vk::Bool32,
    timeout_ns: u64,
) -> vk::Result {
    // SAFETY: `handle` is a live device.
    let device = unsafe { DEVICES.get(handle) };
    // SAFETY: `fences` has `count` elements.
    let set = FenceSet::new(&device, unsafe { view_array(fences, count) });
    let wait_all = wait_all != vk::FALSE;
    // SAFETY: The caller keeps its fences alive during the call.
    let wait_for_driver =
        |timeout_ns| unsafe { set.wait_for_driver(&device, wait_all, timeout_ns) };
    if set.releases.is_empty() {
        return wait_for_driver(timeout_ns);
    }
    if set.driver_fences.is_empty() {
        return set.wait_for_releases(&device, wait_all, timeout_ns);
    }
    let deadline_ns = now_ns().saturating_add(timeout_ns);
    if wait_all {
        return match set.wait_for_releases(&device, wait_all, timeout_ns) {
            vk::Result::SUCCESS => wait_for_driver(deadline_ns.saturating_sub(now_ns())),
            result => result,
        };
    }
    loop {
        let result = match set.wait_for_releases(&device, wait_all, 0) {
            vk::Result::TIMEOUT => wait_for_driver(0),
            result => result,
        };
        if result != vk::Result::TIMEOUT || now_ns() >= deadline_ns {
            return result;
        }
        thread::sleep(MIXED_POLL_INTERVAL);
    }
}

pub unsafe extern "system" fn get_fence_status(handle: vk::Device, fence: vk::Fence) -> vk::Result {
    // SAFETY: `handle` is a live device, and `fence` one of its fences.
    match unsafe { wait_for_fences(handle, 1, &fence, vk::TRUE, 0) } {
        vk::Result::TIMEOUT => vk::Result::NOT_READY,
        result => result,
    }
}

pub unsafe extern "system" fn reset_fences(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
) -> vk::Result {
    // SAFETY: `handle` is a live device, `fences` has `count` elements, and the next layer gets the
    // caller's arguments.
    unsafe {
        let device = DEVICES.get(handle);
        for fence in view_array(fences, count) {
            device.lock_state().acquire_fences.remove(fence);
        }
        (device.next.fp_v1_0().reset_fences)(handle, count, fences)
    }
}

pub unsafe extern "system" fn destroy_fence(
    handle: vk::Device,
    fence: vk::Fence,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: `handle` is a live device, and the next layer gets the caller's arguments.
    unsafe {
        let device = DEVICES.get(handle);
        device.lock_state().acquire_fences.remove(&fence);
        device.next.destroy_fence(fence, allocator.as_ref());
    }
}
