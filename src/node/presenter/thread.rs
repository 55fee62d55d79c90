//! The thread that owns one window's swapchain, and executes its scheduler's actions.

use std::io;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Error, Result};
use cave_cluster::presentation::{PresenterAction, ShownFrame};
use cave_present::{
    FrameImage, PresentDevice, PresentError, Scanout, Surface, Swapchain, SwapchainSettings,
};
use glam::UVec2;
use tracing::warn;
use winit::window::Window;

use super::shared::{PresenterState, SharedState};
use crate::platform::clock;
use crate::platform::windows::{WindowHandle, WindowState};

/// The longest wait between two checks of the window.
const WINDOW_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How often a thread that replaces another checks whether its new window is open.
const REOPEN_POLL_INTERVAL: Duration = Duration::from_millis(1);
const REOPEN_TIMEOUT: Duration = Duration::from_secs(1);
/// The time between attempts to create a swapchain that has failed.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// A swapchain that releases no image for this long is replaced.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(2);

/// What every thread of one window needs.
#[derive(Clone)]
pub struct PresenterContext {
    pub instance: wgpu::Instance,
    pub device: PresentDevice,
    pub window: WindowHandle,
    /// The names of the window's walls, for messages.
    pub walls: String,
    /// Whether the config asks for the hardware barrier.
    pub allows_hardware_barrier: bool,
}

struct WindowSwapchain {
    swapchain: Box<dyn Swapchain>,
    window: Arc<Window>,
    /// The window size and layer count that it was last configured for.
    requested_shape: (UVec2, u32),
}

pub(super) struct PresenterThread {
    context: PresenterContext,
    shared: Arc<SharedState>,
    generation: u64,
    current: Option<WindowSwapchain>,
    /// Receives the scan-out of the outstanding present.
    scanout_sender: Option<SyncSender<ShownFrame>>,
}

impl PresenterThread {
    /// Starts the thread of the current generation. If it replaces a thread that is blocked in the
    /// driver, it first waits for a window other than `blocked_window`.
    pub fn spawn(
        context: PresenterContext,
        shared: Arc<SharedState>,
        blocked_window: Option<Weak<Window>>,
    ) -> io::Result<()> {
        let generation = shared.lock().generation;
        let presenter = Self { context, shared, generation, current: None, scanout_sender: None };
        thread::Builder::new().name("presenter".into()).spawn(move || {
            if let Some(window) = blocked_window {
                presenter.wait_for_other_window(&window);
            }
            presenter.run();
        })?;
        Ok(())
    }

    fn wait_for_other_window(&self, blocked_window: &Weak<Window>) {
        let deadline = clock::now() + REOPEN_TIMEOUT;
        let is_other = |state: WindowState| Arc::as_ptr(&state.window) != blocked_window.as_ptr();
        while clock::now() < deadline && !self.context.window.get_state().is_some_and(is_other) {
            thread::sleep(REOPEN_POLL_INTERVAL);
        }
    }

    fn run(mut self) {
        while self.shared.lock().generation == self.generation {
            let window = self.context.window.get_state();
            let Some(window) = window.filter(|window| window.size.min_element() > 0) else {
                self.close_swapchain(self.context.window.get_error(), WINDOW_POLL_INTERVAL);
                continue;
            };
            let Err(error) = self.run_next_action(&window) else { continue };
            if is_out_of_date(&error) {
                self.update(|state| state.scheduler.invalidate_swapchain(clock::now()));
                continue;
            }
            let message = format!("{error:#}");
            if self.shared.lock().error.as_ref() != Some(&message) {
                warn!("{}: cannot present: {message}", self.context.walls);
            }
            self.close_swapchain(Some(message), RETRY_INTERVAL);
        }
        let Self { shared, generation, current, context, .. } = self;
        drop((current, context));
        shared.update(|state| state.has_stopped |= state.generation == generation + 1);
    }

    /// Applies `change` unless this thread has been replaced.
    fn update<T>(&self, change: impl FnOnce(&mut PresenterState) -> T) -> Option<T> {
        self.shared.update(|state| (state.generation == self.generation).then(|| change(state)))
    }

    /// Destroys the swapchain, publishes `error`, and waits for `retry_delay`.
    fn close_swapchain(&mut self, error: Option<String>, retry_delay: Duration) {
        self.current = None;
        self.scanout_sender = None;
        self.update(|state| {
            state.scheduler.handle_closed();
            state.layout = None;
            state.error = error;
        });
        self.shared.wait_until(retry_delay, |state| state.generation != self.generation);
    }

    fn run_next_action(&mut self, window: &WindowState) -> Result<()> {
        // A reopened window may be on a display with another mode.
        if self
            .current
            .as_ref()
            .is_some_and(|current| !Arc::ptr_eq(&current.window, &window.window))
        {
            self.close_swapchain(None, Duration::ZERO);
        }
        let mut state = self.shared.lock();
        if state.generation != self.generation {
            return Ok(());
        }
        let shape = (window.size, state.layer_count);
        if self.current.as_ref().is_none_or(|current| current.requested_shape != shape) {
            state.scheduler.invalidate_swapchain(clock::now());
        }
        let now = clock::now();
        let limit_wait =
            |deadline: Duration| deadline.saturating_sub(now).min(WINDOW_POLL_INTERVAL);
        match state.scheduler.poll_action(now) {
            PresenterAction::Sleep { deadline } => {
                self.shared.wait_for_update(state, limit_wait(deadline));
                Ok(())
            }
            PresenterAction::Configure { hardware_barrier } => {
                state.is_in_driver = true;
                drop(state);
                let (size, layer_count) = shape;
                let settings = SwapchainSettings { size, layer_count, hardware_barrier };
                let result = self.configure(window, settings);
                self.update(|state| state.is_in_driver = false);
                if result.as_ref().is_err_and(is_out_of_date) {
                    self.close_swapchain(None, WINDOW_POLL_INTERVAL);
                }
                result
            }
            PresenterAction::Present(frame) => {
                state.is_in_driver = true;
                if let Some(frame) = &frame {
                    state.last_image = Some(frame.image.clone());
                }
                let image = state.last_image.clone();
                drop(state);
                self.scanout_sender = frame.as_ref().and_then(|frame| frame.scanout_sender.clone());
                let result = self.present(image.as_ref());
                // This ends the frame's reservation of the queue.
                drop(frame);
                self.update(|state| {
                    state.is_in_driver = false;
                    if state.shares_queue() {
                        state.scheduler.handle_shared_queue_present(clock::now());
                    }
                });
                result
            }
            PresenterAction::WaitForScanout { deadline } => {
                drop(state);
                self.wait_for_scanout(limit_wait(deadline))
            }
        }
    }

    fn configure(&mut self, window: &WindowState, settings: SwapchainSettings) -> Result<()> {
        self.scanout_sender = None;
        let mut swapchain = match self.current.take() {
            Some(current) => current.swapchain,
            None => {
                let surface = Surface::new(&self.context.instance, window.window.clone())?;
                self.context.device.create_swapchain(surface)?
            }
        };
        let mut error = None;
        let layout = match swapchain.configure(settings) {
            // On a monitor that is connected later, one eye is better than no image.
            Err(stereo_error @ PresentError::StereoUnsupported { .. }) => {
                error = Some(stereo_error.to_string());
                swapchain.configure(SwapchainSettings { layer_count: 1, ..settings })
            }
            result => result,
        }?;
        let capabilities = swapchain.capabilities();
        let requested_shape = (settings.size, settings.layer_count);
        self.current =
            Some(WindowSwapchain { swapchain, window: window.window.clone(), requested_shape });
        self.update(|state| {
            state.scheduler.set_hardware_barrier_support(
                self.context.allows_hardware_barrier && capabilities.supports_hardware_barrier,
            );
            state.scheduler.handle_configured(clock::now(), settings.hardware_barrier);
            state.layout = Some(layout);
            state.capabilities = Some(capabilities);
            state.error = error;
        });
        Ok(())
    }

    fn present(&mut self, image: Option<&Arc<FrameImage>>) -> Result<()> {
        let Some(current) = &mut self.current else { return Ok(()) };
        let deadline = clock::now() + ACQUIRE_TIMEOUT;
        while !current.swapchain.acquire(WINDOW_POLL_INTERVAL)? {
            if clock::now() >= deadline {
                return Err(PresentError::OutOfDate.into());
            }
        }
        Ok(current.swapchain.present(image)?)
    }

    fn wait_for_scanout(&mut self, timeout: Duration) -> Result<()> {
        let Some(current) = &mut self.current else { return Ok(()) };
        let scanout = current.swapchain.wait_for_scanout(timeout)?;
        let now = clock::now();
        let shown_frame = match scanout {
            Scanout::Pending => return Ok(()),
            Scanout::Observed => self.update(|state| state.scheduler.handle_scanout(now)),
            Scanout::Unknown => {
                let end_time = self.shared.lock().scheduler.estimate_scanout_end();
                thread::sleep(end_time.unwrap_or_default().saturating_sub(now));
                self.update(|state| state.scheduler.assume_scanout(clock::now()))
            }
        };
        if let Some((sender, frame)) = self.scanout_sender.take().zip(shown_frame.flatten()) {
            _ = sender.try_send(frame);
        }
        Ok(())
    }
}

fn is_out_of_date(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(PresentError::OutOfDate))
}
