//! The state that the event loop shares with the threads that draw into a window.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use glam::UVec2;
use winit::event_loop::EventLoopProxy;
use winit::window::Window;

/// The current state of an open window.
#[derive(Clone)]
pub struct WindowState {
    pub window: Arc<Window>,
    /// The inner size in pixels.
    pub size: UVec2,
    /// The position on the monitor in pixels, modulo 2. Interleaved stereo depends on it.
    pub origin_parity: UVec2,
    /// The monitor's refresh rate in Hz, if known.
    pub refresh_rate: Option<f64>,
}

#[derive(Default)]
enum WindowStatus {
    /// Closed, and about to be opened.
    #[default]
    Pending,
    Open(WindowState),
    /// Closed, with the error message of the last attempt to open it.
    Failed(String),
}

#[derive(Default)]
struct SharedWindow {
    status: Mutex<WindowStatus>,
    is_reopen_requested: AtomicBool,
    /// `None` in a default handle, which has no event loop and never opens.
    event_loop: Option<EventLoopProxy<()>>,
}

/// Access to a window that may be closed and reopened. Only the event loop writes its state.
#[derive(Clone, Default)]
pub struct WindowHandle(Arc<SharedWindow>);

impl WindowHandle {
    pub(super) fn new(event_loop: EventLoopProxy<()>) -> Self {
        Self(Arc::new(SharedWindow { event_loop: Some(event_loop), ..Default::default() }))
    }

    /// Returns `None` while the window is closed, for example because its monitor is unplugged.
    pub fn get_state(&self) -> Option<WindowState> {
        match &*self.lock_status() {
            WindowStatus::Open(state) => Some(state.clone()),
            WindowStatus::Pending | WindowStatus::Failed(_) => None,
        }
    }

    /// Returns the error that keeps the window closed, or `None` if it is open or about to open.
    pub fn get_error(&self) -> Option<String> {
        match &*self.lock_status() {
            WindowStatus::Failed(message) => Some(message.clone()),
            WindowStatus::Pending | WindowStatus::Open(_) => None,
        }
    }

    /// Makes the event loop replace the window by a new one in the same position, and hide the old
    /// one, which other threads may keep alive indefinitely. Any thread may call it.
    ///
    /// It does not block: [`Self::get_state`] returns the old window until the new one is open.
    /// Requests that arrive before the event loop wakes up are merged.
    pub fn request_reopen(&self) {
        self.0.is_reopen_requested.store(true, Ordering::SeqCst);
        if let Some(event_loop) = &self.0.event_loop {
            // It fails only after the event loop has exited.
            _ = event_loop.send_event(());
        }
    }

    /// Returns whether a reopen was requested since the last call.
    pub(super) fn take_reopen_request(&self) -> bool {
        self.0.is_reopen_requested.swap(false, Ordering::SeqCst)
    }

    pub(super) fn set_state(&self, state: WindowState) {
        *self.lock_status() = WindowStatus::Open(state);
    }

    pub(super) fn set_pending(&self) {
        *self.lock_status() = WindowStatus::Pending;
    }

    pub(super) fn set_error(&self, message: String) {
        *self.lock_status() = WindowStatus::Failed(message);
    }

    fn lock_status(&self) -> MutexGuard<'_, WindowStatus> {
        self.0.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
