//! Selects a window's monitor, position and size.

use cave_room::config::Viewport;
use cave_room::file_io::InputError;
use glam::{IVec2, UVec2, Vec2Swizzles};
use winit::dpi::{PhysicalPosition, PhysicalSize};
use winit::event_loop::ActiveEventLoop;
use winit::monitor::MonitorHandle;
use winit::window::{Fullscreen, Window, WindowAttributes};

use crate::platform::monitors::{Monitor, is_wayland};

/// The fraction of the monitor's width or height that a tiled layout fills.
const TILED_LAYOUT_FRACTION: f64 = 0.85;

/// Where a window is opened. Sizes are in pixels.
pub enum WindowPlacement {
    /// Covers the named `monitor`, which must have at least `min_size`. If `monitor` is `None`, it
    /// covers the primary monitor, or the whole desktop if that monitor is too small.
    Fullscreen { monitor: Option<String>, min_size: UVec2 },
    /// A decorated window of the given size.
    Sized(UVec2),
    /// Covers `viewport` within a layout of `layout_size` that is scaled to the primary monitor.
    Tile { viewport: Viewport, layout_size: UVec2 },
}

/// A rectangle in desktop pixel coordinates.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct DesktopArea {
    origin: IVec2,
    pub size: UVec2,
}

impl DesktopArea {
    fn from_monitor(monitor: &MonitorHandle) -> Self {
        Self { origin: to_ivec2(monitor.position()), size: to_uvec2(monitor.size()) }
    }

    fn union(self, other: Self) -> Self {
        let origin = self.origin.min(other.origin);
        let end = (self.origin + self.size.as_ivec2()).max(other.origin + other.size.as_ivec2());
        Self { origin, size: (end - origin).as_uvec2() }
    }
}

/// The part of the display that a placement currently resolves to.
pub(super) struct PlacementTarget {
    pub monitor: MonitorHandle,
    /// The area of `monitor`, or of all monitors if `spans_desktop` is set.
    pub area: DesktopArea,
    spans_desktop: bool,
    /// Under Wayland, windows cannot be positioned, and `area` ignores the monitor's rotation.
    is_wayland: bool,
}

impl PlacementTarget {
    /// Returns whether a fullscreen window may have at least `min_size`.
    fn can_contain(&self, min_size: UVec2) -> bool {
        let size = self.area.size;
        min_size.cmple(size).all() || (self.is_wayland && min_size.cmple(size.yx()).all())
    }
}

impl WindowPlacement {
    pub(super) fn is_fullscreen(&self) -> bool {
        matches!(self, Self::Fullscreen { .. })
    }

    pub(super) fn find_target(
        &self,
        event_loop: &ActiveEventLoop,
    ) -> Result<PlacementTarget, InputError> {
        let monitor = match self {
            Self::Fullscreen { monitor: Some(name), .. } => find_named_monitor(event_loop, name)?,
            _ => find_primary_monitor(event_loop)?,
        };
        let mut target = PlacementTarget {
            area: DesktopArea::from_monitor(&monitor),
            monitor,
            spans_desktop: false,
            is_wayland: is_wayland(event_loop),
        };
        if let Self::Fullscreen { monitor: None, min_size } = *self
            && !target.can_contain(min_size)
        {
            target.spans_desktop = true;
            for other in event_loop.available_monitors() {
                target.area = target.area.union(DesktopArea::from_monitor(&other));
            }
        }
        Ok(target)
    }

    /// Checks a new `window` under Wayland, where only its shape shows the monitor's rotation.
    pub(super) fn validate_window(
        &self,
        target: &PlacementTarget,
        window: &Window,
    ) -> Result<(), InputError> {
        let Self::Fullscreen { min_size, .. } = *self else { return Ok(()) };
        if !target.is_wayland {
            return Ok(());
        }
        // The window's own size is not used, because it may still lack the scale factor.
        let is_portrait = |size: UVec2| size.y > size.x;
        let mode_size = target.area.size;
        let is_rotated = is_portrait(to_uvec2(window.inner_size())) != is_portrait(mode_size);
        let size = if is_rotated { mode_size.yx() } else { mode_size };
        if min_size.cmpgt(size).any() {
            return Err(create_viewport_error(min_size, "monitor", size));
        }
        Ok(())
    }

    pub(super) fn create_attributes(
        &self,
        target: &PlacementTarget,
    ) -> Result<WindowAttributes, InputError> {
        match *self {
            Self::Fullscreen { min_size, .. } => create_fullscreen_attributes(target, min_size),
            Self::Sized(size) => {
                Ok(Window::default_attributes().with_inner_size(PhysicalSize::new(size.x, size.y)))
            }
            Self::Tile { .. } if target.is_wayland => Err(InputError::new(
                "Wayland cannot position windows, so they cannot be tiled; \
                 set DISPLAY to an X server such as Xwayland, or use --headless",
            )),
            Self::Tile { viewport, layout_size } => {
                Ok(create_tile_attributes(target.area, viewport, layout_size))
            }
        }
    }
}

fn find_primary_monitor(event_loop: &ActiveEventLoop) -> Result<MonitorHandle, InputError> {
    let monitor = event_loop.primary_monitor().or_else(|| event_loop.available_monitors().next());
    monitor.ok_or_else(|| InputError::new("the display has no monitor; use --headless"))
}

fn find_named_monitor(
    event_loop: &ActiveEventLoop,
    name: &str,
) -> Result<MonitorHandle, InputError> {
    let mut available = Vec::new();
    for handle in event_loop.available_monitors() {
        let monitor = Monitor::from(&handle);
        if monitor.name.eq_ignore_ascii_case(name) {
            return Ok(handle);
        }
        available.push(monitor.to_string());
    }
    let available = if available.is_empty() { "no monitor".into() } else { available.join(", ") };
    Err(InputError::new(format!("`monitor` is \"{name}\", but this display has: {available}")))
}

fn create_fullscreen_attributes(
    target: &PlacementTarget,
    min_size: UVec2,
) -> Result<WindowAttributes, InputError> {
    let DesktopArea { origin, size } = target.area;
    if target.spans_desktop && target.is_wayland {
        return Err(InputError::new(format!(
            "`viewport` extends to {min_size}, beyond the monitor {}, and a Wayland window cannot \
             span monitors; give each projector its `monitor`, or use X11",
            Monitor::from(&target.monitor)
        )));
    }
    if !target.can_contain(min_size) {
        let target_kind = if target.spans_desktop { "desktop" } else { "monitor" };
        return Err(create_viewport_error(min_size, target_kind, size));
    }
    // The position and size are explicit, because only a window manager handles `Fullscreen`.
    let attributes = Window::default_attributes()
        .with_position(PhysicalPosition::new(origin.x, origin.y))
        .with_inner_size(PhysicalSize::new(size.x, size.y));
    if target.spans_desktop {
        return Ok(allow_desktop_span(attributes));
    }
    let fullscreen = Fullscreen::Borderless(Some(target.monitor.clone()));
    Ok(attributes.with_decorations(false).with_fullscreen(Some(fullscreen)))
}

fn create_viewport_error(extent: UVec2, target_kind: &str, size: UVec2) -> InputError {
    InputError::new(format!(
        "`viewport` extends to {extent}, but the {target_kind} has {size} pixels"
    ))
}

/// Bypasses the window manager, which would confine the window to one monitor.
#[cfg(target_os = "linux")]
fn allow_desktop_span(attributes: WindowAttributes) -> WindowAttributes {
    winit::platform::x11::WindowAttributesExtX11::with_override_redirect(attributes, true)
}

#[cfg(not(target_os = "linux"))]
fn allow_desktop_span(attributes: WindowAttributes) -> WindowAttributes {
    attributes.with_decorations(false)
}

fn create_tile_attributes(
    monitor_area: DesktopArea,
    viewport: Viewport,
    layout_size: UVec2,
) -> WindowAttributes {
    let monitor_size = monitor_area.size.as_dvec2();
    let layout_size = layout_size.as_dvec2();
    let scale = TILED_LAYOUT_FRACTION * (monitor_size / layout_size).min_element();
    let margin = (monitor_size - layout_size * scale) / 2.0;
    // Both corners are rounded, so that adjacent tiles have no gap.
    let min = (margin + viewport.origin.as_dvec2() * scale).round();
    let max = (margin + viewport.end().as_dvec2() * scale).round();
    let position = monitor_area.origin.as_dvec2() + min;
    let size = max - min;
    Window::default_attributes()
        .with_position(PhysicalPosition::new(position.x, position.y))
        .with_inner_size(PhysicalSize::new(size.x, size.y))
        .with_decorations(false)
}

pub(super) fn to_uvec2(size: PhysicalSize<u32>) -> UVec2 {
    UVec2::new(size.width, size.height)
}

pub(super) fn to_ivec2(position: PhysicalPosition<i32>) -> IVec2 {
    IVec2::new(position.x, position.y)
}
