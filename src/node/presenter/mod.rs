//! One window's presenter: a thread that makes every call that can wait for the display.
//!
//! The frame loop draws into its own images and queues them here, so no window waits for another.

mod shared;
mod thread;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use cave_cluster::presentation::{BarrierExitCause, DisplayState, PresentReport, Release};
use cave_present::{ImageLayout, PresentError};
use tracing::warn;

use shared::SharedState;
pub use shared::WindowFrame;
pub use thread::PresenterContext;
use thread::PresenterThread;

use crate::net::{DisplayStatus, HardwareBarrierStatus};
use crate::platform::clock;

/// How long a starting node waits for a window's first swapchain.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long it then waits for the calibration, which is most accurate on an idle machine.
const CALIBRATION_TIMEOUT: Duration = Duration::from_millis(700);
/// The longest time for which a window can hold back the frame loop.
const FRAME_LOOP_WAIT_TIMEOUT: Duration = Duration::from_millis(250);
/// How often a present in the hardware barrier is checked for a timeout.
const SUPERVISION_INTERVAL: Duration = Duration::from_millis(10);
/// How long an exiting node waits for the swapchain to be destroyed.
const STOP_TIMEOUT: Duration = Duration::from_millis(300);

/// The frame loop's handle to a presenter. Dropping it ends the thread.
pub struct Presenter {
    context: PresenterContext,
    shared: Arc<SharedState>,
}

impl Presenter {
    /// Starts the thread, which presents black until it receives a frame with `layer_count` layers.
    pub fn spawn(context: PresenterContext, layer_count: u32) -> Result<Self> {
        let shared = Arc::new(SharedState::default());
        shared.lock().layer_count = layer_count;
        PresenterThread::spawn(context.clone(), shared.clone(), None)?;
        let presenter = Self { context, shared };
        if presenter.context.allows_hardware_barrier {
            let context = presenter.context.clone();
            let shared = presenter.shared.clone();
            let builder = std::thread::Builder::new().name("swap-barrier".into());
            builder.spawn(move || supervise_presents(&context, &shared))?;
        }
        Ok(presenter)
    }

    /// Waits for the first swapchain and its calibration. Unlike later, an error is returned, unless
    /// the window's monitor is missing.
    pub fn wait_until_started(&self) -> Result<()> {
        let has_window = self.context.window.get_state().is_some();
        self.shared.wait_until(OPEN_TIMEOUT, |state| {
            state.layout.is_some() || state.error.is_some() || !has_window
        });
        if has_window && let Some(error) = &self.shared.lock().error {
            bail!("{}: {error}", self.context.walls);
        }
        self.shared.wait_until(CALIBRATION_TIMEOUT, |state| {
            state.scheduler.get_state(clock::now()) != DisplayState::Calibrating
        });
        Ok(())
    }

    /// Returns the size, format and layers to draw, or `None` while there is no swapchain.
    pub fn get_layout(&self) -> Option<ImageLayout> {
        self.shared.lock().layout
    }

    /// Returns whether the window presents on the queue that draws and uploads.
    pub fn shares_queue(&self) -> bool {
        self.shared.lock().shares_queue()
    }

    /// Returns the error that quad-buffer stereo would cause in this window.
    pub fn find_stereo_error(&self) -> Option<String> {
        let capabilities = self.shared.lock().capabilities?;
        let adapter_name = self.context.device.gpu().name();
        (capabilities.max_layer_count < 2)
            .then(|| PresentError::StereoUnsupported { adapter_name }.to_string())
    }

    pub fn set_layer_count(&self, layer_count: u32) {
        self.shared.update(|state| state.layer_count = layer_count);
    }

    pub fn request_hardware_barrier(&self, is_requested: bool) {
        if self.context.allows_hardware_barrier {
            self.shared.update(|state| {
                state.scheduler.request_hardware_barrier(clock::now(), is_requested);
            });
        }
    }

    /// Waits until the hardware barrier, if it is in use, has shown the previous frame.
    pub fn wait_until_ready_for_release(&self) {
        self.shared.wait_until(FRAME_LOOP_WAIT_TIMEOUT, |state| {
            state.scheduler.is_ready_for_release(clock::now())
        });
    }

    pub fn create_report(&self) -> PresentReport {
        self.shared.lock().scheduler.create_report(clock::now())
    }

    /// Queues `frame`. Nothing waits for a display that is not in lock.
    pub fn submit_frame(&self, mut frame: WindowFrame, release: Release) {
        self.shared.update(|state| {
            let now = clock::now();
            if !state.scheduler.get_state(now).is_in_lock() {
                frame.scanout_sender = None;
                frame.queue_reservation = None;
            }
            state.scheduler.submit_frame(now, frame, release);
        });
    }

    /// Waits until a due frame has been presented, if the next draw would otherwise delay it.
    pub fn wait_for_shared_queue(&self) {
        self.shared.wait_until(FRAME_LOOP_WAIT_TIMEOUT, |state| {
            let now = clock::now();
            let is_presenting = state.is_in_driver && state.scheduler.get_state(now).is_in_lock();
            !state.shares_queue() || !(is_presenting || state.scheduler.has_due_frame(now))
        });
    }

    pub fn get_barrier_exit_cause(&self) -> Option<BarrierExitCause> {
        self.shared.lock().scheduler.barrier_exit_cause()
    }

    pub fn get_status(&self) -> DisplayStatus {
        let state = self.shared.lock();
        let capabilities = state.capabilities;
        let hardware_barrier = if !self.context.allows_hardware_barrier {
            HardwareBarrierStatus::Off
        } else if state.scheduler.is_in_hardware_barrier() {
            HardwareBarrierStatus::Active
        } else if capabilities.is_none_or(|capabilities| capabilities.supports_hardware_barrier) {
            HardwareBarrierStatus::Inactive
        } else {
            HardwareBarrierStatus::Unsupported
        };
        DisplayStatus {
            walls: self.context.walls.clone(),
            state: state.scheduler.get_state(clock::now()),
            refresh_rate: state.scheduler.refresh_period().map(|period| 1.0 / period.as_secs_f64()),
            has_present_timing: capabilities.is_some_and(|value| value.has_present_timing),
            hardware_barrier,
            error: state.error.clone(),
        }
    }
}

impl Drop for Presenter {
    fn drop(&mut self) {
        self.shared.update(|state| {
            state.generation += 1;
            state.is_dropped = true;
            state.has_stopped = false;
            state.scheduler.handle_closed();
        });
        self.shared.wait_until(STOP_TIMEOUT, |state| state.has_stopped);
    }
}

/// Replaces a presenter thread whose driver call waits for a hung member of the hardware barrier.
///
/// That call has no timeout, and its window accepts no other swapchain until it returns. The new
/// thread therefore gets a new window and another queue. The old one ends when its call returns.
fn supervise_presents(context: &PresenterContext, shared: &Arc<SharedState>) {
    loop {
        std::thread::sleep(SUPERVISION_INTERVAL);
        let mut state = shared.lock();
        if state.is_dropped {
            return;
        }
        // A blocked call on the shared queue would block a new thread too.
        if !state.is_in_driver
            || state.shares_queue()
            || !state.scheduler.has_barrier_timed_out(clock::now())
        {
            continue;
        }
        state.generation += 1;
        state.is_in_driver = false;
        state.scheduler.abandon_swapchain(clock::now());
        drop(state);
        let blocked_window = context.window.get_state().map(|state| Arc::downgrade(&state.window));
        context.window.request_reopen();
        if let Err(error) = PresenterThread::spawn(context.clone(), shared.clone(), blocked_window)
        {
            warn!("{}: cannot start a presenter thread: {error}", context.walls);
        }
    }
}
