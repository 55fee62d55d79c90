//! The window event loop. It runs on the main thread and passes window handles to the frame loop.
//!
//! A window whose monitor is unplugged is closed, so that the display server cannot move it onto
//! another wall. It is opened whenever the monitor is connected.

#[cfg(target_os = "linux")]
mod compositor_bypass;
mod handle;
mod managed_window;
mod placement;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tracing::{debug, warn};
use winit::application::ApplicationHandler;
use winit::error::EventLoopError;
use winit::event::{KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::window::WindowId;

pub use handle::{WindowHandle, WindowState};
use managed_window::ManagedWindow;
pub use managed_window::WindowRequest;
pub use placement::WindowPlacement;

use super::clock;
use super::display_environment::get_default_x_display;
use super::keyboard::Keyboard;
use super::monitors::is_wayland;
use super::screen_saver::inhibit_screen_saver;
use super::shutdown::{CancellationToken, spawn_on_cancellation};

const MONITOR_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Opens a window for each request, passes their handles to `on_opened`, and handles window events
/// until `shutdown` is cancelled. Closing a window or pressing Escape cancels `shutdown`.
pub fn run_event_loop(
    requests: Vec<WindowRequest>,
    shutdown: &CancellationToken,
    keyboard: Keyboard,
    on_opened: impl FnOnce(Vec<WindowHandle>),
) -> Result<()> {
    let event_loop = EventLoop::new().map_err(|error| {
        debug!("{error}");
        match get_default_x_display() {
            Some(name) => anyhow!(
                "cannot open the X display {name}; check `display` and DISPLAY, or use --headless"
            ),
            None => {
                anyhow!("cannot open a display; set DISPLAY or WAYLAND_DISPLAY, or use --headless")
            }
        }
    })?;
    let proxy = event_loop.create_proxy();
    spawn_on_cancellation(shutdown, move || _ = proxy.send_event(()))?;

    let has_fullscreen_window = requests.iter().any(|request| request.placement.is_fullscreen());
    let _screen_saver_guard = has_fullscreen_window.then(inhibit_screen_saver);
    let create_window = |request| ManagedWindow::new(request, event_loop.create_proxy());
    let mut manager = WindowManager {
        windows: requests.into_iter().map(create_window).collect(),
        shutdown,
        keyboard,
        on_opened: Some(on_opened),
        next_monitor_poll: Duration::ZERO,
        result: Ok(()),
    };
    match event_loop.run_app(&mut manager) {
        Ok(()) => manager.result,
        // `WindowManager` never sets an exit code, so it is the error number of a failed dispatch.
        Err(EventLoopError::ExitFailure(code)) => {
            debug!("the event loop has exited with code {code}");
            bail!(
                "the connection to the display was lost: the compositor or X server has exited, or has disconnected this node"
            )
        }
        Err(error) => Err(error).context("the window event loop has failed"),
    }
}

struct WindowManager<'a, F> {
    windows: Vec<ManagedWindow>,
    shutdown: &'a CancellationToken,
    keyboard: Keyboard,
    /// `None` after the first `resumed` event.
    on_opened: Option<F>,
    next_monitor_poll: Duration,
    /// The result of opening the windows for the first time.
    result: Result<()>,
}

impl<F> WindowManager<'_, F> {
    /// A missing monitor is an error only if no window has its monitor.
    fn open_windows(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let has_any_monitor = self.windows.iter().any(|window| window.has_monitor(event_loop));
        for window in &mut self.windows {
            match window.update(event_loop) {
                Err(error) if has_any_monitor && !window.has_monitor(event_loop) => {
                    log_closed_window(window, &error);
                }
                result => result.with_context(|| window.title().to_owned())?,
            }
        }
        Ok(())
    }

    fn poll_monitors(&mut self, event_loop: &ActiveEventLoop) {
        for window in &mut self.windows {
            let previous_error = window.handle().get_error();
            if let Err(error) = window.update(event_loop)
                && previous_error.is_none()
            {
                log_closed_window(window, &error);
            }
        }
    }

    fn reopen_requested_windows(&mut self, event_loop: &ActiveEventLoop) {
        for window in &mut self.windows {
            if window.handle().take_reopen_request()
                && let Err(error) = window.reopen(event_loop)
            {
                log_closed_window(window, &error);
            }
        }
    }
}

fn log_closed_window(window: &ManagedWindow, error: &anyhow::Error) {
    warn!("{}: closed until its monitor is connected: {error:#}", window.title());
}

impl<F: FnOnce(Vec<WindowHandle>)> ApplicationHandler for WindowManager<'_, F> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let Some(on_opened) = self.on_opened.take() else { return };
        #[cfg(target_os = "linux")]
        if let Err(error) = super::hotplug::relay_monitor_changes(event_loop) {
            warn!("monitor hotplug detection is unavailable: {error}");
        }
        self.result = self.open_windows(event_loop);
        match self.result {
            Ok(()) => {
                on_opened(self.windows.iter().map(|window| window.handle().clone()).collect());
            }
            Err(_) => self.shutdown.cancel(),
        }
    }

    fn window_event(
        &mut self,
        event_loop: &ActiveEventLoop,
        window_id: WindowId,
        event: WindowEvent,
    ) {
        self.keyboard.handle_event(&event);
        let Some(window) = self.windows.iter().find(|window| window.id() == Some(window_id)) else {
            return;
        };
        match event {
            WindowEvent::Resized(size) => window.handle_resized(size),
            // Under Wayland the new size in pixels is the one that fills the monitor.
            WindowEvent::ScaleFactorChanged { inner_size_writer, .. }
                if !is_wayland(event_loop) =>
            {
                window.keep_size(inner_size_writer);
            }
            WindowEvent::Destroyed => window.handle_destroyed(),
            WindowEvent::CloseRequested
            | WindowEvent::KeyboardInput {
                event: KeyEvent { logical_key: Key::Named(NamedKey::Escape), .. },
                is_synthetic: false,
                ..
            } => self.shutdown.cancel(),
            _ => {}
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if self.shutdown.is_cancelled() {
            event_loop.exit();
            return;
        }
        self.reopen_requested_windows(event_loop);
        self.keyboard.resend_held_controls();
        if clock::now() >= self.next_monitor_poll {
            self.next_monitor_poll = clock::now() + MONITOR_POLL_INTERVAL;
            self.poll_monitors(event_loop);
        }
        let next_resend = self.keyboard.next_resend_time().unwrap_or(Duration::MAX);
        let timeout = self.next_monitor_poll.min(next_resend).saturating_sub(clock::now());
        event_loop.set_control_flow(ControlFlow::wait_duration(timeout));
    }
}
