//! Queries all screens of an X server. winit lists only the monitors of the default screen.

use anyhow::Result;
use glam::UVec2;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::randr::{self, ModeInfo};
use x11rb::protocol::xproto::{self, Window};
use x11rb::rust_connection::RustConnection;

use super::monitors::{Desktop, Monitor, WindowSystem, XScreen};

/// Only NVIDIA's X driver has this extension.
const NVIDIA_EXTENSION: &str = "NV-GLX";

/// Returns one desktop for each screen of the X server `server_name`, such as `:0`.
pub fn list_x_screens(server_name: &str) -> Result<Vec<Desktop>> {
    let (connection, _) = x11rb::connect(Some(server_name))?;
    let has_nvidia_driver = connection.extension_information(NVIDIA_EXTENSION)?.is_some();
    let mut desktops = Vec::new();
    for (screen_index, screen) in connection.setup().roots.iter().enumerate() {
        let x_screen = XScreen {
            size: UVec2::new(screen.width_in_pixels.into(), screen.height_in_pixels.into()),
            depth: screen.root_depth,
            has_compositor: has_compositor(&connection, screen_index)?,
            has_nvidia_driver,
        };
        desktops.push(Desktop {
            name: format!("{server_name}.{screen_index}"),
            window_system: WindowSystem::X11(x_screen),
            monitors: list_screen_monitors(&connection, screen.root)?,
        });
    }
    Ok(desktops)
}

/// A compositor owns the selection `_NET_WM_CM_Sn` of each screen that it manages.
fn has_compositor(connection: &RustConnection, screen_index: usize) -> Result<bool> {
    let name = format!("_NET_WM_CM_S{screen_index}");
    let selection = xproto::intern_atom(connection, false, name.as_bytes())?.reply()?.atom;
    Ok(xproto::get_selection_owner(connection, selection)?.reply()?.owner != x11rb::NONE)
}

/// Returns the monitors as winit finds them: one for each enabled CRTC, with the primary first.
fn list_screen_monitors(connection: &RustConnection, root: Window) -> Result<Vec<Monitor>> {
    let resources = randr::get_screen_resources_current(connection, root)?.reply()?;
    let primary_output = randr::get_output_primary(connection, root)?.reply()?.output;
    let mut monitors = Vec::new();
    for &crtc_id in &resources.crtcs {
        let crtc = randr::get_crtc_info(connection, crtc_id, x11rb::CURRENT_TIME)?.reply()?;
        let size = UVec2::new(crtc.width.into(), crtc.height.into());
        let Some(&output_id) = crtc.outputs.first() else { continue };
        if size.min_element() == 0 {
            continue;
        }
        let output = randr::get_output_info(connection, output_id, x11rb::CURRENT_TIME)?.reply()?;
        let mode = resources.modes.iter().find(|mode| mode.id == crtc.mode);
        let monitor = Monitor {
            name: String::from_utf8_lossy(&output.name).into_owned(),
            size,
            refresh_rate: mode.and_then(compute_refresh_rate),
        };
        let index = if output_id == primary_output { 0 } else { monitors.len() };
        monitors.insert(index, monitor);
    }
    Ok(monitors)
}

fn compute_refresh_rate(mode: &ModeInfo) -> Option<f64> {
    let pixel_count = f64::from(mode.htotal) * f64::from(mode.vtotal);
    (mode.dot_clock > 0 && pixel_count > 0.0).then(|| f64::from(mode.dot_clock) / pixel_count)
}
