//! Checks of one desktop for setups that can tear or that add latency.

use std::collections::{BTreeMap, BTreeSet};

use cave_room::config::{Config, StereoMode, SwapBarrier};

use super::findings::{Findings, Topic};
use super::monitors::Assignment;
use crate::platform::monitors::{Desktop, WindowSystem, XScreen};

pub fn check_tearing(
    config: &Config,
    desktop: &Desktop,
    assignments: &[Assignment<'_>],
    findings: &mut Findings,
) {
    match &desktop.window_system {
        WindowSystem::X11(screen) => {
            if screen.has_compositor {
                let message = format!(
                    "a compositor runs on {}; unless it bypasses the walls' windows, it adds \
                     latency and shows only one eye of quad-buffered stereo",
                    desktop.name
                );
                let fix = "switch compositing off, or use a bare X server";
                findings.add_warning(Topic::Vsync, message, fix);
            }
            check_page_flipping(&desktop.name, screen, assignments, findings);
            if screen.has_nvidia_driver {
                check_sync_devices(config, desktop, assignments, findings);
            }
        }
        WindowSystem::Wayland => {
            let message = "the Wayland compositor may add a refresh of latency";
            let fix = "for the lowest latency, use a bare X server";
            findings.add_warning(Topic::Vsync, message, fix);
            check_wayland_features(config, assignments, findings);
        }
        WindowSystem::Other => {}
    }
}

fn check_wayland_features(
    config: &Config,
    assignments: &[Assignment<'_>],
    findings: &mut Findings,
) {
    let has_quad_buffer =
        assignments.iter().any(|assignment| assignment.projector.stereo == StereoMode::QuadBuffer);
    if has_quad_buffer || config.cluster.swap_barrier == SwapBarrier::Hardware {
        let message = "Wayland has neither quad-buffer stereo nor the hardware swap barrier";
        findings.add_problem(Topic::Vsync, message, "use an X server");
    }
}

/// The X server flips only a window that covers its whole screen.
fn check_page_flipping(
    screen_name: &str,
    screen: &XScreen,
    assignments: &[Assignment<'_>],
    findings: &mut Findings,
) {
    let mut config_paths = Vec::new();
    for Assignment { projector, monitor, .. } in assignments {
        let is_in_spanning_window = assignments
            .iter()
            .any(|other| other.spans_desktop && other.projector.shares_monitor_with(projector));
        if !is_in_spanning_window && monitor.size != screen.size {
            config_paths.push(format!("`{}`", projector.config_path));
        }
    }
    if config_paths.is_empty() {
        return;
    }
    let message = format!(
        "a window that covers only part of X screen {screen_name} is copied, not flipped, and can \
         tear: {}",
        config_paths.join(", ")
    );
    let fix = "give each projector its own X screen and node, and set `display`; or draw all in \
        one window, with one `node`, no `monitor` and a `viewport` each";
    findings.add_warning(Topic::Vsync, message, fix);
}

/// NVIDIA's driver synchronises all windows of a process to one monitor.
fn check_sync_devices(
    config: &Config,
    desktop: &Desktop,
    assignments: &[Assignment<'_>],
    findings: &mut Findings,
) {
    let mut monitor_names_by_node = BTreeMap::<usize, BTreeSet<&str>>::new();
    for assignment in assignments {
        let names = monitor_names_by_node.entry(assignment.projector.node_index).or_default();
        if assignment.spans_desktop {
            names.extend(desktop.monitors.iter().map(|monitor| monitor.name.as_str()));
        } else {
            names.insert(&assignment.monitor.name);
        }
    }
    for (node_index, monitor_names) in monitor_names_by_node {
        if monitor_names.len() < 2 {
            continue;
        }
        let message = format!(
            "node `{}` draws on {}, but NVIDIA's driver synchronises it to only one of them, so \
             the others can tear",
            config.cluster.nodes[node_index].name,
            Vec::from_iter(monitor_names).join(", ")
        );
        let fix = "give each monitor its own node, unless the monitors are genlocked";
        findings.add_warning(Topic::Vsync, message, fix);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use cave_test_support::assertions::assert_contains_all;
    use cave_test_support::configs::BOX_ROOM;
    use glam::UVec2;

    use super::*;
    use crate::cli::doctor::monitors::check_monitor_assignments;
    use crate::platform::monitors::Monitor;

    /// Returns the findings for `wall_tables` on an NVIDIA X screen with two monitors side by side.
    fn check_on_nvidia(wall_tables: &str) -> String {
        let text = format!("{BOX_ROOM}{wall_tables}");
        let config = Config::parse(&text, Path::new("cave.toml")).unwrap();
        let create_monitor =
            |name: &str| Monitor { name: name.into(), size: UVec2::splat(100), refresh_rate: None };
        let desktop = Desktop {
            name: ":0.0".into(),
            window_system: WindowSystem::X11(XScreen {
                size: UVec2::new(200, 100),
                depth: 24,
                has_compositor: false,
                has_nvidia_driver: true,
            }),
            monitors: vec![create_monitor("DP-0"), create_monitor("DP-1")],
        };
        let mut findings = Findings::default();
        let projectors = Vec::from_iter(&config.projectors);
        let assignments = check_monitor_assignments(&projectors, &desktop, &mut findings);
        check_tearing(&config, &desktop, &assignments, &mut findings);
        findings.to_string()
    }

    #[test]
    fn node_with_two_monitors_has_one_sync_device() {
        let findings = check_on_nvidia(
            "[walls.front]\nmonitor = 'DP-0'\n[walls.left]\nnode = 'front'\nmonitor = 'DP-1'",
        );
        assert_contains_all(&findings, &["node `front` draws on DP-0, DP-1", "not flipped"]);
    }

    #[test]
    fn node_with_one_monitor_has_its_own_sync_device() {
        let findings =
            check_on_nvidia("[walls.front]\nmonitor = 'DP-0'\n[walls.left]\nmonitor = 'DP-1'");
        assert!(!findings.contains("NVIDIA"), "{findings}");
    }

    #[test]
    fn spanning_window_is_flipped_but_has_one_sync_device() {
        let findings = check_on_nvidia(
            "[walls.front]\nviewport = [0, 0, 100, 100]\n\
             [walls.left]\nnode = 'front'\nviewport = [100, 0, 100, 100]",
        );
        assert_contains_all(&findings, &["node `front` draws on DP-0, DP-1"]);
        assert!(!findings.contains("not flipped"), "{findings}");
    }
}
