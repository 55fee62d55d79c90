//! One window's life cycle.

use std::sync::Arc;

use anyhow::Result;
use glam::{IVec2, UVec2};
use tracing::info;
use winit::dpi::PhysicalSize;
use winit::event::InnerSizeWriter;
use winit::event_loop::{ActiveEventLoop, EventLoopProxy};
use winit::window::{Window, WindowId};

#[cfg(target_os = "linux")]
use super::compositor_bypass::request_compositor_bypass;
use super::handle::{WindowHandle, WindowState};
use super::placement::{DesktopArea, WindowPlacement, to_ivec2, to_uvec2};
use crate::platform::monitors::Monitor;

/// A window to open.
pub struct WindowRequest {
    pub title: String,
    pub placement: WindowPlacement,
}

/// A window that is reopened on request, and whenever its fullscreen area changes.
pub(super) struct ManagedWindow {
    request: WindowRequest,
    handle: WindowHandle,
    /// The area that a fullscreen window covered at the last update.
    fullscreen_area: Option<DesktopArea>,
}

impl ManagedWindow {
    pub fn new(request: WindowRequest, event_loop: EventLoopProxy<()>) -> Self {
        Self { request, handle: WindowHandle::new(event_loop), fullscreen_area: None }
    }

    pub fn title(&self) -> &str {
        &self.request.title
    }

    pub fn handle(&self) -> &WindowHandle {
        &self.handle
    }

    /// Returns `None` while the window is closed.
    pub fn id(&self) -> Option<WindowId> {
        self.handle.get_state().map(|state| state.window.id())
    }

    pub fn has_monitor(&self, event_loop: &ActiveEventLoop) -> bool {
        self.request.placement.find_target(event_loop).is_ok()
    }

    /// Overrides the size that winit proposes for a new scale factor. Under X11 without a window
    /// manager, winit takes that factor from the monitor that was under the pointer.
    pub fn keep_size(&self, mut writer: InnerSizeWriter) {
        if let Some(state) = self.handle.get_state() {
            let size = self.fullscreen_area.map_or(state.size, |area| area.size);
            // It fails only after the event has been handled.
            _ = writer.request_inner_size(PhysicalSize::new(size.x, size.y));
        }
    }

    pub fn handle_destroyed(&self) {
        self.handle.set_pending();
        self.handle.request_reopen();
    }

    pub fn handle_resized(&self, size: PhysicalSize<u32>) {
        if let Some(state) = self.handle.get_state() {
            self.handle.set_state(WindowState { size: to_uvec2(size), ..state });
        }
    }

    /// Opens, reopens or closes the window to match the current monitor configuration.
    pub fn update(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let placement = &self.request.placement;
        let fullscreen_area = match placement.find_target(event_loop) {
            Ok(target) if placement.is_fullscreen() => Some(target.area),
            _ => None,
        };
        if fullscreen_area == self.fullscreen_area
            && let Some(state) = self.handle.get_state()
        {
            // The position is polled, because winit reports no move without a window manager.
            if !placement.is_fullscreen() {
                let origin_parity = get_origin_parity(&state.window);
                self.handle.set_state(WindowState { origin_parity, ..state });
            }
            return Ok(());
        }
        self.reopen(event_loop)
    }

    /// Replaces the window, if there is one, by a new one. After an error, the window is closed.
    pub fn reopen(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let old_window = self.handle.get_state().map(|state| state.window);
        let result = match self.create_window(event_loop, old_window.as_deref()) {
            Ok(state) => {
                self.handle.set_state(state);
                Ok(())
            }
            Err(error) => {
                self.handle.set_error(format!("{error:#}"));
                Err(error)
            }
        };
        // Dropping it is not enough, because a thread that hangs in the driver keeps it alive.
        if let Some(old_window) = old_window {
            old_window.set_visible(false);
        }
        result
    }

    fn create_window(
        &mut self,
        event_loop: &ActiveEventLoop,
        old_window: Option<&Window>,
    ) -> Result<WindowState> {
        let placement = &self.request.placement;
        let target = placement.find_target(event_loop)?;
        let mut attributes = placement.create_attributes(&target)?.with_title(self.title());
        // The user may have moved or resized an ordinary window.
        if !placement.is_fullscreen()
            && let Some(old_window) = old_window
        {
            attributes = attributes.with_inner_size(old_window.inner_size());
            if let Ok(position) = old_window.outer_position() {
                attributes = attributes.with_position(position);
            }
        }
        let window = Arc::new(event_loop.create_window(attributes)?);
        placement.validate_window(&target, &window)?;
        window.set_cursor_visible(!placement.is_fullscreen());
        #[cfg(target_os = "linux")]
        if placement.is_fullscreen()
            && let Err(error) = request_compositor_bypass(event_loop, &window)
        {
            tracing::warn!("{}: cannot bypass the compositor: {error}", self.title());
        }
        self.fullscreen_area = placement.is_fullscreen().then_some(target.area);
        let monitor = Monitor::from(&target.monitor);
        info!("{}: opened on {}", self.title(), monitor.name);
        Ok(WindowState {
            size: to_uvec2(window.inner_size()),
            origin_parity: UVec2::ZERO,
            window,
            refresh_rate: monitor.refresh_rate,
        })
    }
}

fn get_origin_parity(window: &Window) -> UVec2 {
    let offset = match (window.inner_position(), window.current_monitor()) {
        (Ok(position), Some(monitor)) => to_ivec2(position) - to_ivec2(monitor.position()),
        _ => IVec2::ZERO,
    };
    (offset & 1).as_uvec2()
}
