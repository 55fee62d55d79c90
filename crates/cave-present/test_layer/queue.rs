//! The queue commands. The application's queues are virtual, and feed [`crate::submission`].

use std::ptr;
use std::sync::atomic::AtomicUsize;

use ash::vk::{self, Handle};

use crate::device::{DEVICES, Device};
use crate::ffi::{find_in_chain, view_array};
use crate::submission::{Batch, Completion, SemaphoreValue};

/// The object that a `VkQueue` of the application points to.
#[repr(C)]
pub struct VirtualQueue {
    /// The loader reads and writes the first word of every dispatchable object.
    dispatch_key: AtomicUsize,
}

impl VirtualQueue {
    pub fn new(dispatch_key: usize) -> Self {
        Self { dispatch_key: AtomicUsize::new(dispatch_key) }
    }

    fn get_handle(&self) -> vk::Queue {
        vk::Queue::from_raw(ptr::from_ref(self) as u64)
    }
}

pub unsafe extern "system" fn get_queue(
    handle: vk::Device,
    _family_index: u32,
    queue_index: u32,
    output: *mut vk::Queue,
) {
    // SAFETY: `handle` is a live device, and `output` is writable.
    unsafe { output.write(DEVICES.get(handle).queues[queue_index as usize].get_handle()) }
}

pub unsafe extern "system" fn get_queue2(
    handle: vk::Device,
    info: *const vk::DeviceQueueInfo2,
    output: *mut vk::Queue,
) {
    // SAFETY: `info` is readable, and the other arguments are as for `vkGetDeviceQueue`.
    unsafe { get_queue(handle, (*info).queue_family_index, (*info).queue_index, output) }
}

/// Pairs semaphores with their timeline values. Binary semaphores need none.
pub fn pair_with_values(semaphores: &[vk::Semaphore], values: &[u64]) -> Vec<SemaphoreValue> {
    let mut pairs = Vec::new();
    for (index, &semaphore) in semaphores.iter().enumerate() {
        pairs.push(SemaphoreValue { semaphore, value: values.get(index).copied().unwrap_or(0) });
    }
    pairs
}

/// # Safety
///
/// The arrays and the chain of `info` must be valid.
unsafe fn copy_batch(info: &vk::SubmitInfo) -> Batch {
    // SAFETY: Guaranteed by the caller.
    unsafe {
        let timeline = find_in_chain::<vk::TimelineSemaphoreSubmitInfo>(info.p_next)
            .map(|timeline| *timeline)
            .unwrap_or_default();
        Batch {
            waits: pair_with_values(
                view_array(info.p_wait_semaphores, info.wait_semaphore_count),
                view_array(timeline.p_wait_semaphore_values, timeline.wait_semaphore_value_count),
            ),
            command_buffers: view_array(info.p_command_buffers, info.command_buffer_count).to_vec(),
            signals: pair_with_values(
                view_array(info.p_signal_semaphores, info.signal_semaphore_count),
                view_array(
                    timeline.p_signal_semaphore_values,
                    timeline.signal_semaphore_value_count,
                ),
            ),
        }
    }
}

/// # Safety
///
/// The arrays of `info` must be valid.
unsafe fn copy_batch2(info: &vk::SubmitInfo2) -> Batch {
    let copy_semaphores = |infos: &[vk::SemaphoreSubmitInfo]| {
        infos
            .iter()
            .map(|info| SemaphoreValue { semaphore: info.semaphore, value: info.value })
            .collect()
    };
    // SAFETY: Guaranteed by the caller.
    unsafe {
        let waits = view_array(info.p_wait_semaphore_infos, info.wait_semaphore_info_count);
        let commands = view_array(info.p_command_buffer_infos, info.command_buffer_info_count);
        let signals = view_array(info.p_signal_semaphore_infos, info.signal_semaphore_info_count);
        Batch {
            waits: copy_semaphores(waits),
            command_buffers: commands.iter().map(|info| info.command_buffer).collect(),
            signals: copy_semaphores(signals),
        }
    }
}

pub unsafe extern "system" fn submit_batches(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: `queue` is live, and `infos` has `count` valid elements.
    unsafe {
        let batches = view_array(infos, count).iter().map(|info| copy_batch(info)).collect();
        DEVICES.get(queue).enqueue_submission(queue, batches, Completion::SignalFence(fence));
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn submit_batches2(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: `queue` is live, and `infos` has `count` valid elements.
    unsafe {
        let batches = view_array(infos, count).iter().map(|info| copy_batch2(info)).collect();
        DEVICES.get(queue).enqueue_submission(queue, batches, Completion::SignalFence(fence));
    }
    vk::Result::SUCCESS
}

fn drain_queue(device: &Device, queue: vk::Queue) {
    let id = device.enqueue_submission(queue, vec![Batch::default()], Completion::Wait);
    drop(device.block_until(|state| !state.submissions.contains(id)));
}

pub unsafe extern "system" fn wait_for_idle_queue(queue: vk::Queue) -> vk::Result {
    // SAFETY: `queue` is live.
    let device = unsafe { DEVICES.get(queue) };
    drain_queue(&device, queue);
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn wait_for_idle_device(handle: vk::Device) -> vk::Result {
    // SAFETY: `handle` is a live device.
    let device = unsafe { DEVICES.get(handle) };
    for queue in &device.queues {
        drain_queue(&device, queue.get_handle());
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn destroy_semaphore(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: `handle` is a live device, and the next layer gets the caller's arguments.
    unsafe {
        let device = DEVICES.get(handle);
        device.lock_state().acquire_semaphores.remove(&semaphore);
        device.next.destroy_semaphore(semaphore, allocator.as_ref());
    }
}

/// The driver must not see a virtual queue, which it would dereference.
pub extern "system" fn ignore_label(_: vk::Queue, _: *const vk::DebugUtilsLabelEXT) {}

pub extern "system" fn ignore_label_end(_: vk::Queue) {}
