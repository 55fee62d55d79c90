//! Submission to the device's queue, which the renderer shares with the scene loader and with raw
//! Vulkan presentation.

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::thread;
use std::time::Duration;

use super::device::Gpu;
use super::upload_gate::QueueReservation;
use crate::error::RenderError;

/// The sleep between a background thread's checks for completed work.
const POLL_INTERVAL: Duration = Duration::from_micros(250);

/// Identifies one submission, for [`Gpu::has_completed`].
#[derive(Clone, Copy, Debug)]
pub struct SubmissionId(u64);

/// Exclusive access to the device's queue. wgpu's own locks do not cover raw use of the queue.
pub struct QueueGuard<'a> {
    gpu: &'a Gpu,
}

impl QueueGuard<'_> {
    /// Submits `command_buffers`, regardless of any [`QueueReservation`].
    #[expect(clippy::disallowed_methods, reason = "the guard holds the queue lock")]
    pub fn submit(
        &self,
        command_buffers: impl IntoIterator<Item = wgpu::CommandBuffer>,
    ) -> SubmissionId {
        let state = &self.gpu.queue_state;
        self.gpu.queue.submit(command_buffers);
        let count = state.submitted_count.fetch_add(1, Ordering::SeqCst) + 1;
        let completed_count = Arc::clone(&state.completed_count);
        self.gpu.queue.on_submitted_work_done(move || {
            completed_count.fetch_max(count, Ordering::SeqCst);
        });
        SubmissionId(count)
    }

    /// Starts mapping `buffer` for reading. wgpu submits the buffer's pending writes first.
    #[expect(clippy::disallowed_methods, reason = "the guard holds the queue lock")]
    pub(super) fn map_for_reading(&self, buffer: &wgpu::Buffer) {
        buffer.map_async(wgpu::MapMode::Read, .., drop);
    }
}

impl Drop for QueueGuard<'_> {
    fn drop(&mut self) {
        let state = &self.gpu.queue_state;
        *state.is_locked.lock().unwrap_or_else(PoisonError::into_inner) = false;
        state.unlocked.notify_one();
    }
}

impl Gpu {
    /// Submits `command_buffers`, after waiting for any other thread's [`QueueReservation`].
    ///
    /// Returns `None` if the queue stays locked, as by a present call that never returns. That is
    /// a failure of the device, which [`Self::check_device`] and [`Self::wait_idle`] report.
    pub fn submit(
        &self,
        command_buffers: impl IntoIterator<Item = wgpu::CommandBuffer>,
    ) -> Option<SubmissionId> {
        let _admission = self.queue_state.gate.wait_for_admission();
        match self.lock_queue(self.get_work_timeout()) {
            Ok(queue) => Some(queue.submit(command_buffers)),
            Err(error) => {
                self.record_error(error.to_string());
                None
            }
        }
    }

    /// Reserves the queue for a frame that the calling thread is about to draw, so that no upload
    /// gets between the frame and its present. One waiting submission is let through first.
    pub fn reserve_queue(&self) -> QueueReservation {
        self.queue_state.gate.reserve()
    }

    /// Takes the queue lock, regardless of any [`QueueReservation`]. It is not reentrant.
    pub fn lock_queue(&self, timeout: Duration) -> Result<QueueGuard<'_>, RenderError> {
        let state = &self.queue_state;
        let is_locked = state.is_locked.lock().unwrap_or_else(PoisonError::into_inner);
        let result = state.unlocked.wait_timeout_while(is_locked, timeout, |is_locked| *is_locked);
        let (mut is_locked, _) = result.unwrap_or_else(PoisonError::into_inner);
        if *is_locked {
            return Err(RenderError::QueueLocked { timeout });
        }
        *is_locked = true;
        Ok(QueueGuard { gpu: self })
    }

    /// Returns whether `submission` is known to be complete, as it is after [`Self::wait_idle`].
    pub fn has_completed(&self, submission: SubmissionId) -> bool {
        self.queue_state.completed_count.load(Ordering::SeqCst) >= submission.0
    }

    /// Waits for all submitted work. Fails on a timeout, and wherever [`Self::check_device`] does.
    pub fn wait_idle(&self) -> Result<(), RenderError> {
        let state = &self.queue_state;
        let timeout = self.get_work_timeout();
        let submission = SubmissionId(state.submitted_count.load(Ordering::SeqCst));
        let result = if state.gate.is_background_thread() {
            self.poll_until_completed(submission, timeout)
        } else {
            let wait = wgpu::PollType::Wait { submission_index: None, timeout: Some(timeout) };
            self.device.poll(wait).map(drop)
        };
        self.check_device()?;
        result.map_err(|source| RenderError::Timeout { timeout, source })?;
        // Another thread's poll may have taken the completion callback, and not yet run it.
        state.completed_count.fetch_max(submission.0, Ordering::SeqCst);
        Ok(())
    }

    /// A blocking poll holds wgpu's snatch lock for reading, and a present through wgpu needs it
    /// for writing. So a thread that works beside the frame thread sleeps outside wgpu instead.
    fn poll_until_completed(
        &self,
        submission: SubmissionId,
        timeout: Duration,
    ) -> Result<(), wgpu::PollError> {
        for _ in 0..timeout.as_micros() / POLL_INTERVAL.as_micros() {
            self.device.poll(wgpu::PollType::Poll)?;
            if self.has_completed(submission) || self.check_device().is_err() {
                return Ok(());
            }
            thread::sleep(POLL_INTERVAL);
        }
        Err(wgpu::PollError::Timeout)
    }
}
