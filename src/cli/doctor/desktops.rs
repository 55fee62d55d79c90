//! Finds the desktop of each local node, and checks its monitors and what could tear on it.

use std::path::Path;

use anyhow::{Result, anyhow};
use cave_room::config::{Config, Projector};

use super::findings::{Findings, Topic};
use super::monitors::{check_monitor_assignments, check_refresh_rates};
use super::tearing::check_tearing;
use crate::cli::desktops::{ScreenName, find_screen_name, group_projectors};
use crate::platform::bare_display::COOKIE_FILE;
use crate::platform::list_x_screens;
use crate::platform::monitors::{Desktop, query_default_desktop};

pub fn check_desktops(config: &Config, local_projectors: &[&Projector], findings: &mut Findings) {
    if local_projectors.is_empty() {
        findings.add_ok(Topic::Monitors, "no projector is on this machine");
        return;
    }
    let groups = group_projectors(local_projectors.iter().copied(), |projector| {
        find_screen_name(config, projector)
    });

    let mut desktops = Vec::new();
    let mut assignments = Vec::new();
    for (screen_name, projectors) in &groups {
        let Some(desktop) = find_desktop(screen_name.as_ref(), &mut desktops, findings) else {
            continue;
        };
        let desktop_assignments = check_monitor_assignments(projectors, &desktop, findings);
        check_tearing(config, &desktop, &desktop_assignments, findings);
        assignments.extend(desktop_assignments);
    }
    check_refresh_rates(&assignments, findings);
}

/// Returns the desktop of `screen_name`, or reports a problem. `known_desktops` has the screens of
/// the X servers that have been queried and reported already.
fn find_desktop(
    screen_name: Option<&ScreenName>,
    known_desktops: &mut Vec<Desktop>,
    findings: &mut Findings,
) -> Option<Desktop> {
    let Some(ScreenName { server_name, screen_number }) = screen_name else {
        let result = query_default_desktop().map(|desktop| vec![desktop]);
        return report_desktops(result, findings)?.pop();
    };
    let first_screen_name = format!("{server_name}.0");
    if known_desktops.iter().all(|desktop| desktop.name != first_screen_name) {
        let result = list_x_screens(server_name)
            .map_err(|error| anyhow!("cannot open the X display {server_name}: {error}"));
        known_desktops.extend(report_desktops(result, findings)?);
    }
    let name = format!("{server_name}.{screen_number}");
    let desktop = known_desktops.iter().find(|desktop| desktop.name == name);
    if desktop.is_none() {
        let message = format!("the X server {server_name} has no screen {screen_number}");
        let fix = "change `display` or DISPLAY, or add the screen to xorg.conf";
        findings.add_problem(Topic::Monitors, message, fix);
    }
    desktop.cloned()
}

fn report_desktops(result: Result<Vec<Desktop>>, findings: &mut Findings) -> Option<Vec<Desktop>> {
    match result {
        Ok(desktops) => {
            for desktop in &desktops {
                findings.add_ok(Topic::Monitors, desktop);
            }
            Some(desktops)
        }
        Err(error) => {
            let fix = if Path::new(COOKIE_FILE).exists() {
                &format!(
                    "run this as a member of the group `cave`, which may read the X server's cookie {COOKIE_FILE}"
                )
            } else {
                "run this in the desktop session that shows the walls, or set each node's `display`"
            };
            findings.add_problem(Topic::Monitors, error, fix);
            None
        }
    }
}
