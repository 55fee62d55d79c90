//! Asks an X compositor not to redirect a window, which would add a copy and a refresh of latency.

use anyhow::Result;
use winit::event_loop::ActiveEventLoop;
use winit::platform::x11::ActiveEventLoopExtX11;
use winit::window::Window;
use x11rb::protocol::xproto::{self, AtomEnum, PropMode};
use x11rb::wrapper::ConnectionExt as _;

const PROPERTY_NAME: &[u8] = b"_NET_WM_BYPASS_COMPOSITOR";
const DISABLE_COMPOSITING: u32 = 1;

/// Sets the EWMH hint on `window`. It has no effect under Wayland.
pub fn request_compositor_bypass(event_loop: &ActiveEventLoop, window: &Window) -> Result<()> {
    if !event_loop.is_x11() {
        return Ok(());
    }
    let window_id = u64::from(window.id()).try_into()?;
    let (connection, _) = x11rb::connect(None)?;
    let property = xproto::intern_atom(&connection, false, PROPERTY_NAME)?.reply()?.atom;
    let value = [DISABLE_COMPOSITING];
    connection
        .change_property32(PropMode::REPLACE, window_id, property, AtomEnum::CARDINAL, &value)?
        .check()?;
    Ok(())
}
