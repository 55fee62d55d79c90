//! Checks that the monitors of one desktop match the projectors that the config assigns to it.

use cave_room::config::Projector;
use glam::{UVec2, Vec2Swizzles};

use super::findings::{Findings, Topic};
use crate::cli::desktops::{describe_overlap_fix, find_monitor};
use crate::control::{RefreshRate, describe_refresh_rate_mismatch};
use crate::platform::monitors::{Desktop, Monitor, WindowSystem};

/// A projector, and the monitor that its window would open on.
pub struct Assignment<'a> {
    pub projector: &'a Projector,
    pub monitor: Monitor,
    /// Whether the projector's viewport makes its window cover all monitors of the desktop.
    pub spans_desktop: bool,
}

/// Returns an assignment for each of `projectors` whose monitor exists.
pub fn check_monitor_assignments<'a>(
    projectors: &[&'a Projector],
    desktop: &Desktop,
    findings: &mut Findings,
) -> Vec<Assignment<'a>> {
    let monitor_list = desktop.format_monitors();
    let mut assignments: Vec<Assignment<'_>> = Vec::new();
    for &projector in projectors {
        let config_path = &projector.config_path;
        let Some(monitor) = find_monitor(projector, &desktop.monitors) else {
            let required = projector.monitor.as_deref().unwrap_or("a monitor");
            let message = format!(
                "`{config_path}` requires {required}, but {} has only: {monitor_list}",
                desktop.name
            );
            let fix = "switch the projector on and check its cable, or change `monitor`";
            findings.add_problem(Topic::Monitors, message, fix);
            continue;
        };
        // The projectors of one node share a window, but two nodes cannot share a monitor.
        let conflict = assignments.iter().find(|other| {
            other.monitor.name == monitor.name && other.projector.node_index != projector.node_index
        });
        if let Some(other) = conflict {
            let other_path = &other.projector.config_path;
            let message = format!("`{config_path}` and `{other_path}` overlap on {}", monitor.name);
            let fix = describe_overlap_fix(desktop);
            findings.add_problem(Topic::Monitors, message, &fix);
        }
        let sizes = list_possible_sizes(monitor, desktop);
        let exceeds_monitor = projector
            .viewport
            .is_some_and(|viewport| sizes.iter().all(|&size| viewport.end().cmpgt(size).any()));
        // Without a named monitor, a viewport may span the whole desktop, except under Wayland.
        let spans_desktop = exceeds_monitor
            && projector.monitor.is_none()
            && desktop.window_system != WindowSystem::Wayland;
        if exceeds_monitor && !spans_desktop {
            let message = format!("the viewport of `{config_path}` does not fit {monitor}");
            let fix = "raise the monitor's resolution, or change `viewport`";
            findings.add_problem(Topic::Monitors, message, fix);
        }
        check_resolution(projector, monitor, &sizes, findings);
        assignments.push(Assignment { projector, monitor: monitor.clone(), spans_desktop });
    }
    assignments
}

pub fn check_refresh_rates(assignments: &[Assignment<'_>], findings: &mut Findings) {
    let refresh_rates = assignments.iter().filter_map(|Assignment { monitor, .. }| {
        Some(RefreshRate { name: &monitor.name, hertz: monitor.refresh_rate? })
    });
    if let Some(message) = describe_refresh_rate_mismatch(refresh_rates) {
        findings.add_warning(Topic::Monitors, message, "set all monitors to one refresh rate");
    }
}

/// Returns the sizes that a fullscreen window may have. Under Wayland, the rotation is unknown.
fn list_possible_sizes(monitor: &Monitor, desktop: &Desktop) -> Vec<UVec2> {
    match desktop.window_system {
        WindowSystem::Wayland => vec![monitor.size, monitor.size.yx()],
        WindowSystem::X11(_) | WindowSystem::Other => vec![monitor.size],
    }
}

fn check_resolution(
    projector: &Projector,
    monitor: &Monitor,
    possible_sizes: &[UVec2],
    findings: &mut Findings,
) {
    if projector.viewport.is_none()
        && let Some(size) = projector.resolution
        && !possible_sizes.contains(&size)
    {
        let config_path = &projector.config_path;
        let message =
            format!("`{config_path}` is drawn at {}x{} and scaled to {monitor}", size.x, size.y);
        let fix = "set the monitor to that resolution, or remove `resolution`";
        findings.add_warning(Topic::Monitors, message, fix);
    }
}
