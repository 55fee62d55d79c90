//! Checks of the running nodes' displays: their states, vsync, and the source of scan-out times.

use super::findings::{Findings, Topic};
use crate::control::{
    DisplayWarning, DisplayWarningKind, NodeSummary, RefreshRate, RoomSummary,
    collect_display_warnings, describe_refresh_rate_mismatch, list_displays,
};
use crate::net::{DisplayState, DisplayStatus};

pub const BARRIER_FIX: &str =
    "use a card and driver with VK_NV_present_barrier, or `swap_barrier = \"software\"`";

pub fn check_displays(summary: &RoomSummary, findings: &mut Findings) {
    let nodes = &summary.nodes;
    let refresh_rates = nodes.iter().filter_map(RefreshRate::from_node);
    if let Some(message) = describe_refresh_rate_mismatch(refresh_rates) {
        findings.add_warning(Topic::Vsync, message, "set all monitors to one refresh rate");
    }
    if nodes.iter().all(|node| node.displays.is_empty()) {
        findings.add_ok_if_no_findings(Topic::Vsync, "no running node has a display");
        return;
    }
    check_vsync(nodes, findings);
    for warning in collect_display_warnings(nodes, summary.scanout_skew_ms) {
        report_warning(warning, findings);
    }
    findings
        .add_ok_if_no_findings(Topic::Displays, "every window is open, and keeps up with the room");
    report_timing_source(nodes, findings);
}

fn check_vsync(nodes: &[NodeSummary], findings: &mut Findings) {
    if let Some(names) = list_displays(nodes, |display| display.state == DisplayState::NoVsync) {
        let noun = names.select_form("image", "images");
        let message = format!("the {noun} of {names} can tear: presents do not wait for a refresh");
        let fix = "enable vsync in the graphics driver's settings";
        findings.add_warning(Topic::Vsync, message, fix);
    }
    if let Some(names) = list_displays(nodes, |display| display.state == DisplayState::Calibrating)
    {
        let noun = names.select_form("rate", "rates");
        let verb = names.select_form("is", "are");
        let message = format!("the refresh {noun} of {names} {verb} still being measured");
        findings.add_warning(Topic::Vsync, message, "wait, then run `cave doctor` again");
    }
    findings.add_ok_if_no_findings(Topic::Vsync, "presents wait for a refresh");
}

fn report_warning(warning: DisplayWarning, findings: &mut Findings) {
    let fix = match warning.kind {
        DisplayWarningKind::Closed => "connect the monitor, and read that node's log",
        DisplayWarningKind::Degraded => "enable stereo in the driver, or change `stereo`",
        DisplayWarningKind::Stalled => "check the projector's power, and disable screen blanking",
        DisplayWarningKind::Slow => "set all monitors to one refresh rate",
        DisplayWarningKind::BarrierUnsupported => BARRIER_FIX,
        DisplayWarningKind::BarrierInactive => {
            "check that all nodes are in frame lock; the leader retries after 1 to 64 s, or 20 times \
             that while a node is absent"
        }
        DisplayWarningKind::MissedRefreshes | DisplayWarningKind::Skew => {
            "compare the draw times in `cave status`; check the network, or raise `view.lod_error`"
        }
    };
    if matches!(warning.kind, DisplayWarningKind::Closed | DisplayWarningKind::Degraded) {
        findings.add_problem(Topic::Displays, warning.message, fix);
    } else {
        findings.add_warning(Topic::Displays, warning.message, fix);
    }
}

fn report_timing_source(nodes: &[NodeSummary], findings: &mut Findings) {
    let is_open = |display: &DisplayStatus| display.state != DisplayState::Closed;
    let is_estimated = |display: &DisplayStatus| is_open(display) && !display.has_present_timing;
    if let Some(names) = list_displays(nodes, is_estimated) {
        let message = format!("scan-out times of {names} are estimated: the driver reports none");
        findings.add_ok_if_no_findings(Topic::Timing, message);
    } else if list_displays(nodes, is_open).is_some() {
        findings.add_ok_if_no_findings(Topic::Timing, "the drivers report scan-out times");
    }
}
