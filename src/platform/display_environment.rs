//! Sets the environment variables from which Xlib, winit and the graphics driver select a display.
//!
//! They have no API for it, and changing a process's own environment is `unsafe`. So the process
//! replaces itself by `exec`, which keeps its id, arguments and standard streams.

use std::env;
use std::ffi::OsString;
use std::io;
use std::process::Command;

use anyhow::{Context, Result};
use cave_room::config::XDisplay;
use tracing::warn;

use super::bare_display::{COOKIE_FILE, find_bare_server};

/// NVIDIA's X11 driver synchronises all windows of a process to the monitor that this names.
const SYNC_DEVICE_VARIABLE: &str = "__GL_SYNC_DISPLAY_DEVICE";
/// winit prefers Wayland to X11 if either of these is set.
const WAYLAND_VARIABLES: [&str; 2] = ["WAYLAND_DISPLAY", "WAYLAND_SOCKET"];

/// What a node requires of its environment.
pub struct DisplayEnvironment<'a> {
    /// The X screen, which overrides `DISPLAY` and `WAYLAND_DISPLAY`.
    pub display: Option<XDisplay>,
    /// Whether to use X11 even in a Wayland session, provided that `DISPLAY` is set.
    pub prefers_x11: bool,
    /// The monitor that paces the windows, unless the environment names one already.
    pub sync_monitor: Option<&'a str>,
}

impl DisplayEnvironment<'_> {
    /// Returns at once if the environment needs no change. Otherwise it starts the process again
    /// from `main`, so it must be called before any side effect. It has no effect outside Linux.
    pub fn apply(&self) -> Result<()> {
        if !cfg!(target_os = "linux") {
            return Ok(());
        }
        let changes = self.list_changes();
        if changes.is_empty() {
            return Ok(());
        }
        let error = restart_process(&changes);
        if let Some(display) = self.display {
            return Err(error).context(format!("cannot restart the process on display {display}"));
        }
        warn!("cannot restart the process to set its display variables: {error}");
        Ok(())
    }

    fn list_changes(&self) -> Vec<VariableChange> {
        let mut changes = list_bare_display_changes(self.display);
        let current_display = get_variable("DISPLAY");
        if let Some(display) = self.display
            && current_display.as_deref().and_then(XDisplay::parse) != Some(display)
        {
            changes.push(VariableChange { name: "DISPLAY", value: Some(display.to_string()) });
        }
        if self.display.is_some() || (self.prefers_x11 && current_display.is_some()) {
            for name in WAYLAND_VARIABLES {
                if env::var_os(name).is_some() {
                    changes.push(VariableChange { name, value: None });
                }
            }
        }
        if let Some(monitor) = self.sync_monitor
            && env::var_os(SYNC_DEVICE_VARIABLE).is_none()
        {
            changes
                .push(VariableChange { name: SYNC_DEVICE_VARIABLE, value: Some(monitor.into()) });
        }
        changes
    }
}

/// Gives the process access to the bare X server, if one runs. Like [`DisplayEnvironment::apply`],
/// it may start the process again.
pub fn select_bare_display() -> Result<()> {
    DisplayEnvironment { display: None, prefers_x11: false, sync_monitor: None }.apply()
}

/// Selects the bare X server and its cookie, unless `display` or the environment selects another
/// local desktop. A display that `ssh` forwards is not local.
fn list_bare_display_changes(display: Option<XDisplay>) -> Vec<VariableChange> {
    let mut changes = Vec::new();
    let Some(server_name) = find_bare_server() else { return changes };
    let selected_name = display.map(|display| display.to_string()).or_else(get_default_x_display);
    match selected_name.filter(|name| name.starts_with(':')) {
        Some(name) if name.split('.').next() == Some(&server_name) => {}
        None if !is_wayland_session() => {
            changes.push(VariableChange { name: "DISPLAY", value: Some(server_name) });
        }
        _ => return changes,
    }
    if get_variable("XAUTHORITY").as_deref() != Some(COOKIE_FILE) {
        changes.push(VariableChange { name: "XAUTHORITY", value: Some(COOKIE_FILE.into()) });
    }
    changes
}

fn is_wayland_session() -> bool {
    WAYLAND_VARIABLES.into_iter().any(|name| get_variable(name).is_some())
}

struct VariableChange {
    name: &'static str,
    /// `None` removes the variable.
    value: Option<String>,
}

/// Returns the value of `DISPLAY`, or `None` if winit would not use X11.
#[cfg(target_os = "linux")]
pub fn get_default_x_display() -> Option<String> {
    if is_wayland_session() { None } else { get_variable("DISPLAY") }
}

/// Returns `None`, because only Linux uses X11.
#[cfg(not(target_os = "linux"))]
pub fn get_default_x_display() -> Option<String> {
    None
}

/// Like winit, it treats an empty variable as unset.
fn get_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns only if it fails.
fn restart_process(changes: &[VariableChange]) -> io::Error {
    // The path `/proc/self/exe` would change the process's name to `exe`.
    let mut command = match env::current_exe() {
        Ok(executable) => Command::new(executable),
        Err(error) => return error,
    };
    for VariableChange { name, value } in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let mut arguments = env::args_os();
    let program_name = arguments.next().unwrap_or_default();
    command.args(arguments);
    execute_command(command, program_name)
}

#[cfg(unix)]
fn execute_command(mut command: Command, program_name: OsString) -> io::Error {
    use std::os::unix::process::CommandExt;
    command.arg0(program_name).exec()
}

#[cfg(not(unix))]
fn execute_command(_: Command, _: OsString) -> io::Error {
    io::ErrorKind::Unsupported.into()
}
