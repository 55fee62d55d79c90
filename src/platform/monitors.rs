//! Enumerates the desktops of this machine and their monitors.

use std::fmt;

use anyhow::{Result, anyhow};
use glam::UVec2;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::monitor::MonitorHandle;
use winit::window::WindowId;

/// The monitors that one node can reach: an X screen, or all monitors of another window system.
#[derive(Clone)]
pub struct Desktop {
    /// Its name in messages, such as `:0.1`.
    pub name: String,
    pub window_system: WindowSystem,
    /// The enabled monitors, with the primary monitor first.
    pub monitors: Vec<Monitor>,
}

#[derive(Clone, PartialEq)]
pub enum WindowSystem {
    X11(XScreen),
    Wayland,
    Other,
}

/// The properties of an X screen that affect presentation.
#[derive(Clone, PartialEq)]
pub struct XScreen {
    /// The size of the root window in pixels.
    pub size: UVec2,
    /// The colour bits of a pixel: 24 for 8 bits a channel, or 30 for 10.
    pub depth: u8,
    pub has_compositor: bool,
    pub has_nvidia_driver: bool,
}

impl Desktop {
    pub fn format_monitors(&self) -> String {
        if self.monitors.is_empty() {
            return "no monitor".into();
        }
        Vec::from_iter(self.monitors.iter().map(Monitor::to_string)).join(", ")
    }
}

impl fmt::Display for Desktop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.name)?;
        if let WindowSystem::X11(screen) = &self.window_system {
            write!(formatter, " (depth {})", screen.depth)?;
        }
        write!(formatter, " has {}", self.format_monitors())
    }
}

/// An enabled monitor.
#[derive(Clone)]
pub struct Monitor {
    /// The output's name, as `xrandr` lists it.
    pub name: String,
    /// The resolution in pixels. Under Wayland it is that of the mode, before any rotation.
    pub size: UVec2,
    /// The refresh rate in Hz, if known.
    pub refresh_rate: Option<f64>,
}

impl From<&MonitorHandle> for Monitor {
    fn from(handle: &MonitorHandle) -> Self {
        let millihertz = handle.refresh_rate_millihertz().filter(|&millihertz| millihertz > 0);
        Self {
            name: handle.name().unwrap_or_default(),
            size: UVec2::new(handle.size().width, handle.size().height),
            refresh_rate: millihertz.map(|millihertz| f64::from(millihertz) / 1e3),
        }
    }
}

impl fmt::Display for Monitor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({}x{})", self.name, self.size.x, self.size.y)?;
        if let Some(refresh_rate) = self.refresh_rate {
            write!(formatter, " at {refresh_rate:.2} Hz")?;
        }
        Ok(())
    }
}

/// Returns whether `event_loop` is connected to a Wayland compositor.
#[cfg(target_os = "linux")]
pub(super) fn is_wayland(event_loop: &ActiveEventLoop) -> bool {
    winit::platform::wayland::ActiveEventLoopExtWayland::is_wayland(event_loop)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_wayland(_: &ActiveEventLoop) -> bool {
    false
}

/// Returns the desktop that winit selects. For X11, `list_x_screens` gives more detail.
///
/// It creates winit's event loop, so a process can call it only once, on the main thread.
pub fn query_default_desktop() -> Result<Desktop> {
    let event_loop = EventLoop::new().map_err(|_| anyhow!("there is no display"))?;
    let mut enumerator = MonitorEnumerator::default();
    event_loop.run_app(&mut enumerator)?;
    let monitors = enumerator.monitors;
    Ok(if enumerator.is_wayland {
        Desktop { name: "Wayland".into(), window_system: WindowSystem::Wayland, monitors }
    } else {
        Desktop { name: "the desktop".into(), window_system: WindowSystem::Other, monitors }
    })
}

#[derive(Default)]
struct MonitorEnumerator {
    monitors: Vec<Monitor>,
    is_wayland: bool,
}

impl ApplicationHandler for MonitorEnumerator {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let primary = event_loop.primary_monitor();
        let mut handles = Vec::from_iter(event_loop.available_monitors());
        handles.sort_by_key(|handle| Some(handle) != primary.as_ref());
        self.monitors = handles.iter().map(Monitor::from).collect();
        self.is_wayland = is_wayland(event_loop);
        event_loop.exit();
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, _: WindowEvent) {}
}
