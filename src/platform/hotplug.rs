//! A workaround that makes winit detect monitor hotplug under X11.
//!
//! winit 0.30 caches the monitor list and misses the RandR events that should refresh it. It also
//! refreshes the list when the X resources change, so each RandR event is forwarded as that event.

use std::thread;

use anyhow::Result;
use winit::event_loop::ActiveEventLoop;
use winit::platform::x11::ActiveEventLoopExtX11;
use winit::window::Window;
use x11rb::connection::Connection;
use x11rb::protocol::randr::{self, NotifyMask};
use x11rb::protocol::xproto::{self, AtomEnum, EventMask, PropertyNotifyEvent};

/// Spawns a thread that forwards RandR events to `event_loop`. It has no effect under Wayland.
pub fn relay_monitor_changes(event_loop: &ActiveEventLoop) -> Result<()> {
    if !event_loop.is_x11() {
        return Ok(());
    }
    let (connection, screen_index) = x11rb::connect(None)?;
    let root = connection.setup().roots[screen_index].root;
    randr::select_input(&connection, root, NotifyMask::CRTC_CHANGE | NotifyMask::OUTPUT_CHANGE)?
        .check()?;
    // A wall's window cannot be the target, because it is closed while its monitor is unplugged.
    let hidden_window =
        event_loop.create_window(Window::default_attributes().with_visible(false))?;
    thread::Builder::new().name("monitors".into()).spawn(move || -> Result<()> {
        let window = u64::from(hidden_window.id()).try_into()?;
        let event = PropertyNotifyEvent {
            response_type: xproto::PROPERTY_NOTIFY_EVENT,
            window,
            atom: AtomEnum::RESOURCE_MANAGER.into(),
            ..Default::default()
        };
        loop {
            connection.wait_for_event()?;
            xproto::send_event(&connection, false, window, EventMask::PROPERTY_CHANGE, event)?
                .check()?;
        }
    })?;
    Ok(())
}
