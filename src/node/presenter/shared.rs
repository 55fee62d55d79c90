//! The state that a window's presenter thread shares with the frame loop.

use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cave_cluster::presentation::{DisplayScheduler, ShownFrame};
use cave_present::{Capabilities, FrameImage, ImageLayout};
use cave_render::QueueReservation;

/// A released frame, as one window presents it.
pub struct WindowFrame {
    pub image: Arc<FrameImage>,
    /// Receives the frame's scan-out. It is `None` if the room does not wait for the display.
    pub scanout_sender: Option<SyncSender<ShownFrame>>,
    /// Keeps scene uploads off a shared queue until the frame has been presented.
    pub queue_reservation: Option<QueueReservation>,
}

#[derive(Default)]
pub(super) struct PresenterState {
    pub scheduler: DisplayScheduler<WindowFrame>,
    /// The number of layers that the window's projectors need.
    pub layer_count: u32,
    /// What the frame loop must draw, or `None` while there is no swapchain.
    pub layout: Option<ImageLayout>,
    /// The image to repeat on a new swapchain, and during a calibration.
    pub last_image: Option<Arc<FrameImage>>,
    pub capabilities: Option<Capabilities>,
    /// Why there is no swapchain, or why it has too few layers.
    pub error: Option<String>,
    /// Whether the thread configures, acquires or presents. Some of those calls have no timeout.
    pub is_in_driver: bool,
    /// Identifies the current presenter thread. A thread with another value must end.
    pub generation: u64,
    /// Whether the frame loop has dropped its handle.
    pub is_dropped: bool,
    /// Whether the thread of the last generation has released its swapchain.
    pub has_stopped: bool,
}

impl PresenterState {
    pub fn shares_queue(&self) -> bool {
        self.capabilities.is_some_and(|capabilities| capabilities.shares_queue)
    }
}

/// No thread calls the driver while it holds the lock.
#[derive(Default)]
pub(super) struct SharedState {
    state: Mutex<PresenterState>,
    changed: Condvar,
}

impl SharedState {
    pub fn lock(&self) -> MutexGuard<'_, PresenterState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies `change`, and wakes the waiting threads.
    pub fn update<T>(&self, change: impl FnOnce(&mut PresenterState) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Releases `guard`, and waits for the next update or for `timeout`.
    pub fn wait_for_update(&self, guard: MutexGuard<'_, PresenterState>, timeout: Duration) {
        drop(self.changed.wait_timeout(guard, timeout));
    }

    /// Waits until `condition` holds, or for `timeout`.
    pub fn wait_until(&self, timeout: Duration, condition: impl Fn(&PresenterState) -> bool) {
        drop(self.changed.wait_timeout_while(self.lock(), timeout, |state| !condition(state)));
    }
}
