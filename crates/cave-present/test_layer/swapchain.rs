//! The swapchain commands.

use ash::vk::{self, Handle};

use crate::clock::now_ns;
use crate::config::{Blocking, CONFIG};
use crate::device::{DEVICES, DeviceState};
use crate::ffi::{find_in_chain, view_array, write_array};
use crate::images::SwapchainImages;
use crate::queue::pair_with_values;
use crate::scanout::{PresentKey, Release};
use crate::submission::{Batch, Completion};

/// Returns the index of the swapchain's display, or what the modelled driver does not support.
fn find_display(info: &vk::SwapchainCreateInfoKHR, has_barrier: bool) -> Result<usize, String> {
    let driver = &CONFIG.driver;
    if info.min_image_count != driver.image_count {
        return Err(format!(
            "minImageCount {} is not {}",
            info.min_image_count, driver.image_count
        ));
    }
    if info.image_array_layers > driver.layer_count {
        return Err(format!("imageArrayLayers exceeds {}", driver.layer_count));
    }
    if info.present_mode != vk::PresentModeKHR::FIFO {
        return Err("presentMode is not FIFO".into());
    }
    if has_barrier && !driver.has_barrier {
        return Err("the present barrier is not offered".into());
    }
    let extent = [info.image_extent.width, info.image_extent.height];
    let mut displays = CONFIG.displays.iter();
    let index = displays.position(|display| display.extent.is_none_or(|size| size == extent));
    index.ok_or_else(|| format!("no display has the extent {extent:?}"))
}

pub unsafe extern "system" fn create_swapchain(
    handle: vk::Device,
    info: *const vk::SwapchainCreateInfoKHR,
    _: *const vk::AllocationCallbacks,
    output: *mut vk::SwapchainKHR,
) -> vk::Result {
    // SAFETY: `handle` is a live device.
    let device = unsafe { DEVICES.get(handle) };
    // SAFETY: `info` is readable during the call.
    let info = unsafe { &*info };
    // SAFETY: `info` has a valid chain.
    let has_barrier = unsafe {
        find_in_chain::<vk::SwapchainPresentBarrierCreateInfoNV>(info.p_next)
            .is_some_and(|barrier| (*barrier).present_barrier_enable != vk::FALSE)
    };
    device.lock_state().scanout.retire_swapchain(info.old_swapchain.as_raw());
    let display_index = match find_display(info, has_barrier) {
        Ok(index) => index,
        Err(reason) => {
            eprintln!("display layer: cannot create a swapchain: {reason}");
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        }
    };
    // SAFETY: The caller's `info` is valid for its device.
    let images = match unsafe { SwapchainImages::new(&device, info) } {
        Ok(images) => images,
        Err(error) => return error,
    };
    let id = device.lock_state().scanout.add_swapchain(display_index, images, has_barrier);
    device.notify_waiters();
    // SAFETY: `output` is writable.
    unsafe { output.write(vk::SwapchainKHR::from_raw(id)) };
    vk::Result::SUCCESS
}

/// Queued presents are discarded.
pub unsafe extern "system" fn destroy_swapchain(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    _: *const vk::AllocationCallbacks,
) {
    // SAFETY: `handle` is a live device.
    let device = unsafe { DEVICES.get(handle) };
    let mut state = device.lock_state();
    state.scanout.retire_swapchain(swapchain.as_raw());
    state.scanout.swapchains.remove(&swapchain.as_raw());
    device.notify_waiters();
}

pub unsafe extern "system" fn get_images(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    count: *mut u32,
    output: *mut vk::Image,
) -> vk::Result {
    // SAFETY: `handle` is a live device.
    let device = unsafe { DEVICES.get(handle) };
    let images = device.lock_state().scanout.swapchains[&swapchain.as_raw()].images.list_handles();
    // SAFETY: `count` and `output` are the caller's enumeration arguments.
    unsafe { write_array(&images, count, output) }
}

fn can_acquire_return(state: &DeviceState, swapchain_id: u64) -> bool {
    let Some(swapchain) = state.scanout.swapchains.get(&swapchain_id) else { return true };
    let has_image = match CONFIG.driver.blocking {
        Blocking::Acquire | Blocking::Present => swapchain.queue.has_released_image(),
        Blocking::Gpu => swapchain.queue.has_unacquired_image(),
    };
    has_image || swapchain.is_retired
}

pub unsafe extern "system" fn acquire_image(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    timeout_ns: u64,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
    output: *mut u32,
) -> vk::Result {
    // SAFETY: `handle` is a live device.
    let device = unsafe { DEVICES.get(handle) };
    let swapchain_id = swapchain.as_raw();
    let state = device.wait_until(timeout_ns, |state| can_acquire_return(state, swapchain_id));
    let Some(mut state) = state else {
        return if timeout_ns == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT };
    };
    let image = match state.scanout.swapchains.get_mut(&swapchain_id) {
        Some(swapchain) if !swapchain.is_retired => swapchain.queue.acquire_image().unwrap(),
        _ => return vk::Result::ERROR_OUT_OF_DATE_KHR,
    };
    let release = Release { swapchain_id, flip_count: image.release_flip_count };
    if !semaphore.is_null() {
        state.acquire_semaphores.insert(semaphore, release);
    }
    if !fence.is_null() {
        state.acquire_fences.insert(fence, release);
    }
    // SAFETY: `output` is writable.
    unsafe { output.write(image.image_index) };
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn acquire_image2(
    handle: vk::Device,
    info: *const vk::AcquireNextImageInfoKHR,
    output: *mut u32,
) -> vk::Result {
    // SAFETY: `info` is readable, and its fields are valid as for `vkAcquireNextImageKHR`.
    unsafe {
        let info = &*info;
        acquire_image(handle, info.swapchain, info.timeout, info.semaphore, info.fence, output)
    }
}

/// The arrays of a `VkPresentInfoKHR`.
struct PresentRequest<'a> {
    wait_semaphores: &'a [vk::Semaphore],
    swapchains: &'a [vk::SwapchainKHR],
    image_indices: &'a [u32],
    /// Empty if the application gave none.
    present_ids: &'a [u64],
}

impl<'a> PresentRequest<'a> {
    /// # Safety
    ///
    /// The arrays and the chain of `info` must be valid.
    unsafe fn new(info: &'a vk::PresentInfoKHR) -> Self {
        // SAFETY: Guaranteed by the caller. `pPresentIds` is read only if it is not null.
        unsafe {
            let present_ids = match find_in_chain::<vk::PresentIdKHR>(info.p_next) {
                Some(ids) if !(*ids).p_present_ids.is_null() => {
                    view_array((*ids).p_present_ids, (*ids).swapchain_count)
                }
                _ => &[],
            };
            Self {
                wait_semaphores: view_array(info.p_wait_semaphores, info.wait_semaphore_count),
                swapchains: view_array(info.p_swapchains, info.swapchain_count),
                image_indices: view_array(info.p_image_indices, info.swapchain_count),
                present_ids,
            }
        }
    }

    fn push_presents(&self, state: &mut DeviceState, call_ns: u64) -> Vec<PresentKey> {
        let mut keys = Vec::new();
        for (index, handle) in self.swapchains.iter().enumerate() {
            let swapchain_id = handle.as_raw();
            let swapchain = state.scanout.swapchains.get_mut(&swapchain_id);
            let queue = &mut swapchain.expect("the swapchain was destroyed").queue;
            let present_id = self.present_ids.get(index).copied().unwrap_or(0);
            let present_index = queue.push_present(self.image_indices[index], present_id, call_ns);
            keys.push(PresentKey { swapchain_id, present_index });
        }
        keys
    }

    fn has_full_queue(&self, state: &DeviceState) -> bool {
        let swapchains = &state.scanout.swapchains;
        let mut live = self.swapchains.iter().filter_map(|handle| swapchains.get(&handle.as_raw()));
        live.any(|swapchain| swapchain.queue.is_full())
    }
}

pub unsafe extern "system" fn present_images(
    queue: vk::Queue,
    info: *const vk::PresentInfoKHR,
) -> vk::Result {
    let call_ns = now_ns();
    // SAFETY: `queue` is live.
    let device = unsafe { DEVICES.get(queue) };
    // SAFETY: `info` is valid during the call.
    let request = unsafe { PresentRequest::new(&*info) };
    let keys = request.push_presents(&mut device.lock_state(), call_ns);
    let batch = Batch { waits: pair_with_values(request.wait_semaphores, &[]), ..Batch::default() };
    device.enqueue_submission(queue, vec![batch], Completion::MarkReady(keys));
    if CONFIG.driver.blocking == Blocking::Present {
        drop(device.block_until(|state| !request.has_full_queue(state)));
    }
    // SAFETY: `pResults` is null, or writable for one element for each swapchain.
    unsafe {
        let results = (*info).p_results;
        if !results.is_null() {
            for index in 0..request.swapchains.len() {
                results.add(index).write(vk::Result::SUCCESS);
            }
        }
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn wait_for_present(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    present_id: u64,
    timeout_ns: u64,
) -> vk::Result {
    assert!(CONFIG.driver.has_timing, "vkWaitForPresentKHR is not offered");
    // SAFETY: `handle` is a live device.
    let device = unsafe { DEVICES.get(handle) };
    let swapchain_id = swapchain.as_raw();
    let state = device.wait_until(timeout_ns, |state| {
        let swapchain = state.scanout.swapchains.get(&swapchain_id);
        swapchain.is_none_or(|swapchain| swapchain.queue.flipped_present_id >= present_id)
    });
    match state {
        None => vk::Result::TIMEOUT,
        Some(state) if state.scanout.swapchains.contains_key(&swapchain_id) => vk::Result::SUCCESS,
        Some(_) => vk::Result::ERROR_OUT_OF_DATE_KHR,
    }
}
