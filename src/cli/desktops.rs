//! Finds the desktop and the monitor on which a projector's window opens.

use cave_room::config::{Config, Projector};

use crate::platform::display_environment::get_default_x_display;
use crate::platform::monitors::{Desktop, Monitor, WindowSystem};

/// An X display name. Unlike the `display` key, `DISPLAY` may include a host.
#[derive(PartialEq)]
pub struct ScreenName {
    pub server_name: String,
    pub screen_number: String,
}

/// Returns `None` for the default desktop of another window system than X11.
pub fn find_screen_name(config: &Config, projector: &Projector) -> Option<ScreenName> {
    let name = match config.cluster.nodes[projector.node_index].display {
        Some(display) if cfg!(target_os = "linux") => display.to_string(),
        _ => get_default_x_display()?,
    };
    let (server_name, screen_number) = match name.rsplit_once('.') {
        // A dot before the colon belongs to the host.
        Some((server_name, number)) if !number.contains(':') => (server_name, number),
        _ => (name.as_str(), "0"),
    };
    Some(ScreenName { server_name: server_name.into(), screen_number: screen_number.into() })
}

/// Returns the fix for two nodes whose windows fill one monitor of `desktop`.
pub fn describe_overlap_fix(desktop: &Desktop) -> String {
    let separation = if desktop.monitors.len() > 1 {
        format!("give each its own `monitor`, from: {}", desktop.format_monitors())
    } else if matches!(desktop.window_system, WindowSystem::X11(_)) {
        format!(
            "X screen {} has only one monitor, so set each node's `display` to a separate X screen",
            desktop.name
        )
    } else {
        "connect another monitor, and give each its own `monitor`".into()
    };
    format!(
        "{separation}; or, to share the monitor, give both the same `node` and a `viewport` each"
    )
}

/// Returns the monitor that `projector` names, or else the primary one, which is listed first.
pub fn find_monitor<'a>(projector: &Projector, monitors: &'a [Monitor]) -> Option<&'a Monitor> {
    match &projector.monitor {
        Some(name) => monitors.iter().find(|monitor| monitor.name.eq_ignore_ascii_case(name)),
        None => monitors.first(),
    }
}

/// Groups `projectors` by equal keys, in the order of each key's first occurrence.
pub fn group_projectors<'a, K: PartialEq>(
    projectors: impl IntoIterator<Item = &'a Projector>,
    get_key: impl Fn(&Projector) -> K,
) -> Vec<(K, Vec<&'a Projector>)> {
    let mut groups: Vec<(K, Vec<&Projector>)> = Vec::new();
    for projector in projectors {
        let key = get_key(projector);
        match groups.iter_mut().find(|(other_key, _)| *other_key == key) {
            Some((_, members)) => members.push(projector),
            None => groups.push((key, vec![projector])),
        }
    }
    groups
}
