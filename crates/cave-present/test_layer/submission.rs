//! Forwards the submissions of all virtual queues to lavapipe's only queue, from one thread.
//!
//! A submission that waits for an unreleased image stalls its own virtual queue and whatever waits
//! for its semaphores, as on a GPU. It blocks neither its caller nor the other queues.

use ash::vk;

use crate::device::Device;
use crate::scanout::{PresentKey, Release, Scanout};

#[derive(Clone, Copy)]
pub struct SemaphoreValue {
    pub semaphore: vk::Semaphore,
    pub value: u64,
}

/// An owned `VkSubmitInfo`.
#[derive(Clone, Default)]
pub struct Batch {
    pub waits: Vec<SemaphoreValue>,
    pub command_buffers: Vec<vk::CommandBuffer>,
    pub signals: Vec<SemaphoreValue>,
}

/// What happens when a submission's batches have executed.
#[derive(Clone)]
pub enum Completion {
    /// The application's fence, which may be null, is signalled.
    SignalFence(vk::Fence),
    /// The submission, which stays pending until then, is removed.
    Wait,
    /// These presents become eligible for a flip.
    MarkReady(Vec<PresentKey>),
}

#[derive(Clone)]
struct Submission {
    id: u64,
    queue: vk::Queue,
    /// These replace the waits for acquire semaphores.
    releases: Vec<Release>,
    batches: Vec<Batch>,
    completion: Completion,
}

impl Submission {
    fn depends_on(&self, earlier: &Self) -> bool {
        let mut waits = self.batches.iter().flat_map(|batch| &batch.waits);
        let is_signalled_by_earlier = |wait: &SemaphoreValue| {
            let mut signals = earlier.batches.iter().flat_map(|batch| &batch.signals);
            signals.any(|signal| signal.semaphore == wait.semaphore)
        };
        self.queue == earlier.queue || waits.any(is_signalled_by_earlier)
    }
}

/// The submissions that the driver has not received, oldest first.
#[derive(Default)]
pub struct PendingSubmissions {
    submissions: Vec<Submission>,
    next_id: u64,
}

impl PendingSubmissions {
    pub fn contains(&self, id: u64) -> bool {
        self.submissions.iter().any(|submission| submission.id == id)
    }

    fn find_runnable(&self, scanout: &Scanout) -> Option<&Submission> {
        for (index, submission) in self.submissions.iter().enumerate() {
            let is_released =
                submission.releases.iter().all(|release| scanout.has_released(*release));
            let mut earlier_submissions = self.submissions[..index].iter();
            if is_released && !earlier_submissions.any(|earlier| submission.depends_on(earlier)) {
                return Some(submission);
            }
        }
        None
    }
}

impl Device {
    /// Returns the submission's id.
    pub fn enqueue_submission(
        &self,
        queue: vk::Queue,
        mut batches: Vec<Batch>,
        completion: Completion,
    ) -> u64 {
        let mut state = self.lock_state();
        let mut releases = Vec::new();
        for batch in &mut batches {
            batch.waits.retain(|wait| {
                let release = state.acquire_semaphores.remove(&wait.semaphore);
                releases.extend(release);
                release.is_none()
            });
        }
        let pending = &mut state.submissions;
        let id = pending.next_id;
        pending.next_id += 1;
        pending.submissions.push(Submission { id, queue, releases, batches, completion });
        drop(state);
        self.notify_waiters();
        id
    }
}

/// The driver's queue, and a fence to wait for it.
struct DriverQueue<'a> {
    device: &'a ash::Device,
    queue: vk::Queue,
    fence: vk::Fence,
}

impl<'a> DriverQueue<'a> {
    /// Only one may exist for each device.
    fn new(device: &'a ash::Device) -> Self {
        // SAFETY: The device is live, and was created with one queue of family 0.
        unsafe {
            let fence = device.create_fence(&vk::FenceCreateInfo::default(), None);
            let fence = fence.expect("vkCreateFence failed");
            Self { device, queue: device.get_device_queue(0, 0), fence }
        }
    }

    fn submit_batch(&self, batch: &Batch, fence: vk::Fence) {
        let split_pairs = |pairs: &[SemaphoreValue]| -> (Vec<_>, Vec<_>) {
            pairs.iter().map(|pair| (pair.semaphore, pair.value)).unzip()
        };
        let (wait_semaphores, wait_values) = split_pairs(&batch.waits);
        let (signal_semaphores, signal_values) = split_pairs(&batch.signals);
        let wait_stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; batch.waits.len()];
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&wait_semaphores)
            .wait_dst_stage_mask(&wait_stages)
            .command_buffers(&batch.command_buffers)
            .signal_semaphores(&signal_semaphores)
            .push_next(&mut timeline);
        // SAFETY: No other thread uses the driver's queue. The application keeps the batch's
        // objects alive until it has executed, which cannot be before this call.
        unsafe { self.device.queue_submit(self.queue, &[info], fence) }
            .expect("vkQueueSubmit failed");
    }

    fn submit_batches(&self, batches: &[Batch], fence: vk::Fence) {
        let Some((last_batch, other_batches)) = batches.split_last() else {
            return self.submit_batch(&Batch::default(), fence);
        };
        for batch in other_batches {
            self.submit_batch(batch, vk::Fence::null());
        }
        self.submit_batch(last_batch, fence);
    }

    fn execute_batches(&self, batches: &[Batch]) {
        self.submit_batches(batches, self.fence);
        // SAFETY: No other thread uses the fence, and it is reset only after it has signalled.
        unsafe {
            self.device
                .wait_for_fences(&[self.fence], true, u64::MAX)
                .expect("vkWaitForFences failed");
            self.device.reset_fences(&[self.fence]).expect("vkResetFences failed");
        }
    }
}

impl Drop for DriverQueue<'_> {
    fn drop(&mut self) {
        // SAFETY: `execute_batches` leaves no submission that uses the fence.
        unsafe { self.device.destroy_fence(self.fence, None) }
    }
}

/// Runs until the device is destroyed.
pub fn run_submission_loop(device: &Device) {
    let queue = DriverQueue::new(&device.next);
    loop {
        let state = device.block_until(|state| {
            state.is_destroyed || state.submissions.find_runnable(&state.scanout).is_some()
        });
        if state.is_destroyed {
            return;
        }
        let submission = state.submissions.find_runnable(&state.scanout).unwrap().clone();
        drop(state);
        match submission.completion {
            Completion::SignalFence(fence) => queue.submit_batches(&submission.batches, fence),
            Completion::Wait | Completion::MarkReady(_) => {
                queue.execute_batches(&submission.batches);
            }
        }
        let mut state = device.lock_state();
        state.submissions.submissions.retain(|pending| pending.id != submission.id);
        match submission.completion {
            Completion::SignalFence(_) => {}
            Completion::Wait => device.notify_waiters(),
            Completion::MarkReady(presents) => state.scanout.mark_ready(&presents),
        }
    }
}
