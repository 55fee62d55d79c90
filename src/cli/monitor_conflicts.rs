//! Finds the fullscreen windows that would cover each other on one monitor.

use cave_room::config::{Config, Projector};

use super::desktops::{
    ScreenName, describe_overlap_fix, find_monitor, find_screen_name, group_projectors,
};
use crate::net::get_remote_host;
use crate::platform::list_x_screens;
use crate::platform::monitors::{Desktop, query_default_desktop};

/// Several windows on one monitor.
pub struct MonitorConflict {
    /// The projectors, the monitor and a fix.
    pub message: String,
    /// Whether the desktop was queried. Otherwise the conflict follows from the config alone.
    pub is_confirmed: bool,
}

/// Identifies a desktop in the room.
#[derive(PartialEq)]
enum DesktopKey {
    Local(Option<ScreenName>),
    Remote { host: String, display: String },
}

/// Returns the conflicts among `projectors`. It may create winit's event loop, so a process can call
/// it only once, on the main thread.
pub fn find_monitor_conflicts<'a>(
    config: &Config,
    projectors: impl IntoIterator<Item = &'a Projector>,
) -> Vec<MonitorConflict> {
    let mut conflicts = Vec::new();
    for (key, projectors) in
        group_projectors(projectors, |projector| get_desktop_key(config, projector))
    {
        if count_windows(&projectors) < 2 {
            continue;
        }
        let desktop = query_desktop(&key);
        let get_monitor_name = |projector: &Projector| {
            let monitor =
                desktop.as_ref().and_then(|desktop| find_monitor(projector, &desktop.monitors));
            monitor.map(|monitor| monitor.name.clone()).or_else(|| projector.monitor.clone())
        };
        let get_monitor_key =
            |projector: &Projector| get_monitor_name(projector).map(|name| name.to_lowercase());
        for (_, group) in group_projectors(projectors, get_monitor_key) {
            if count_windows(&group) > 1 {
                let monitor_name = get_monitor_name(group[0]);
                let message = describe_conflict(&group, monitor_name.as_deref(), desktop.as_ref());
                conflicts.push(MonitorConflict { message, is_confirmed: desktop.is_some() });
            }
        }
    }
    conflicts
}

/// The projectors of one node that have the same `monitor` share a window.
fn count_windows(projectors: &[&Projector]) -> usize {
    let get_window_key = |projector: &Projector| {
        (projector.node_index, projector.monitor.as_deref().map(str::to_lowercase))
    };
    group_projectors(projectors.iter().copied(), get_window_key).len()
}

fn get_desktop_key(config: &Config, projector: &Projector) -> DesktopKey {
    let node = &config.cluster.nodes[projector.node_index];
    match get_remote_host(&node.address) {
        None => DesktopKey::Local(find_screen_name(config, projector)),
        Some(host) => {
            // The systemd unit sets `DISPLAY` to `:0`.
            let display = node.display.map_or(":0".into(), |display| display.to_string());
            DesktopKey::Remote { host, display: display.trim_end_matches(".0").into() }
        }
    }
}

fn query_desktop(key: &DesktopKey) -> Option<Desktop> {
    match key {
        DesktopKey::Local(Some(ScreenName { server_name, screen_number })) => {
            list_x_screens(server_name).ok()?.into_iter().nth(screen_number.parse().ok()?)
        }
        DesktopKey::Local(None) => query_default_desktop().ok(),
        DesktopKey::Remote { .. } => None,
    }
}

fn describe_conflict(
    projectors: &[&Projector],
    monitor_name: Option<&str>,
    desktop: Option<&Desktop>,
) -> String {
    let paths =
        Vec::from_iter(projectors.iter().map(|projector| format!("`{}`", projector.config_path)));
    let monitor =
        monitor_name.map_or("the primary monitor".into(), |name| format!("the monitor {name}"));
    let fix = desktop.map_or(
        "give each its own `monitor`, from those that `cave doctor` lists on their machine".into(),
        describe_overlap_fix,
    );
    format!("in fullscreen, {} cover each other on {monitor}; {fix}", paths.join(", "))
}
