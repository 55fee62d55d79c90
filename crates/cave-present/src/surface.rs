//! A window's surface.

use std::sync::Arc;

use wgpu::rwh::{HasDisplayHandle, RawWindowHandle};

use crate::error::PresentError;

/// The surface of one window. It keeps the window alive.
pub struct Surface {
    surface: wgpu::Surface<'static>,
    pub(crate) is_x11: bool,
}

impl Surface {
    /// Creates a surface for `window`, which must have no other.
    pub fn new(
        instance: &wgpu::Instance,
        window: Arc<impl wgpu::WindowHandle + HasDisplayHandle + 'static>,
    ) -> Result<Self, PresentError> {
        let is_x11 = window.window_handle().is_ok_and(|handle| {
            matches!(handle.as_raw(), RawWindowHandle::Xlib(_) | RawWindowHandle::Xcb(_))
        });
        Ok(Self { surface: instance.create_surface(window)?, is_x11 })
    }

    /// Returns the surface for adapter selection. It must not be configured.
    pub fn wgpu_surface(&self) -> &wgpu::Surface<'static> {
        &self.surface
    }
}
