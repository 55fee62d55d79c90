//! The warnings about displays and scan-out timing, for `cave status`, `doctor` and the console.

use super::name_list::NameList;
use super::node_summary::{NodeState, NodeSummary};
use super::percentiles::Percentiles;
use crate::net::{DisplayState, DisplayStatus, HardwareBarrierStatus};

const MAX_MISSED_PER_100_FRAMES: f64 = 2.0;
/// Fewer late frames are a pause, as at the start of a room, and not judder.
const MIN_LATE_FRAME_COUNT: usize = 3;
/// The skew of free-running displays reaches one refresh period, and measurement error adds to it.
const SKEW_TOLERANCE_MS: f64 = 1.0;

/// The cause of a [`DisplayWarning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisplayWarningKind {
    Closed,
    /// The window is open, but not as the config describes it.
    Degraded,
    Stalled,
    Slow,
    BarrierUnsupported,
    BarrierInactive,
    MissedRefreshes,
    Skew,
}

#[derive(Debug)]
pub struct DisplayWarning {
    pub kind: DisplayWarningKind,
    /// One sentence, without the final period.
    pub message: String,
}

/// `skew_ms` is the room's scan-out skew.
pub fn collect_display_warnings(
    nodes: &[NodeSummary],
    skew_ms: Option<Percentiles>,
) -> Vec<DisplayWarning> {
    let mut warnings = describe_window_errors(nodes);
    warnings.extend(describe_excluded_displays(nodes));
    warnings.extend(describe_barrier_fallbacks(nodes));
    warnings.extend(describe_missed_refreshes(nodes));
    warnings.extend(describe_excessive_skew(nodes, skew_ms));
    warnings
}

/// Lists the displays that `predicate` accepts, or returns `None` if there are none.
pub fn list_displays(
    nodes: &[NodeSummary],
    predicate: impl Fn(&DisplayStatus) -> bool,
) -> Option<NameList> {
    let mut names = Vec::new();
    for node in nodes {
        for display in node.displays.iter().filter(|display| predicate(display)) {
            names.push(format_display_name(node, display));
        }
    }
    NameList::new(names)
}

fn format_display_name(node: &NodeSummary, display: &DisplayStatus) -> String {
    if display.walls == node.name {
        format!("`{}`", display.walls)
    } else {
        format!("`{}` on `{}`", display.walls, node.name)
    }
}

fn describe_window_errors(nodes: &[NodeSummary]) -> Vec<DisplayWarning> {
    let mut warnings = Vec::new();
    for node in nodes {
        for display in &node.displays {
            let (kind, condition) = match (display.state, &display.error) {
                (DisplayState::Closed, _) => (DisplayWarningKind::Closed, "is closed"),
                (_, Some(_)) => (DisplayWarningKind::Degraded, "shows only one eye"),
                (_, None) => continue,
            };
            let name = format_display_name(node, display);
            let default_cause = "its monitor is missing, or it has no pixels";
            let cause = display.error.as_deref().unwrap_or(default_cause);
            // The error comes from a driver, so terminal escape sequences are removed.
            let cause = cause.trim_end_matches('.').replace(char::is_control, " ");
            let message = format!("The window of {name} {condition}: {cause}");
            warnings.push(DisplayWarning { kind, message });
        }
    }
    warnings
}

fn describe_excluded_displays(nodes: &[NodeSummary]) -> Vec<DisplayWarning> {
    let mut warnings = Vec::new();
    for (state, kind, singular, plural) in [
        (
            DisplayState::Stalled,
            DisplayWarningKind::Stalled,
            "has stopped refreshing",
            "have stopped refreshing",
        ),
        (
            DisplayState::Slow,
            DisplayWarningKind::Slow,
            "is much slower than the others",
            "are much slower than the others",
        ),
    ] {
        if let Some(names) = list_displays(nodes, |display| display.state == state) {
            let noun = names.select_form("display", "displays");
            let condition = names.select_form(singular, plural);
            let consequence = names.select_form(
                "it; it rejoins by itself when it recovers",
                "them; each rejoins by itself when it recovers",
            );
            let message = format!(
                "The {noun} of {names} {condition}, so the room does not wait for {consequence}"
            );
            warnings.push(DisplayWarning { kind, message });
        }
    }
    warnings
}

fn describe_barrier_fallbacks(nodes: &[NodeSummary]) -> Vec<DisplayWarning> {
    let list_open_displays = |status| {
        list_displays(nodes, |display| {
            display.hardware_barrier == status && display.state != DisplayState::Closed
        })
    };
    let mut warnings = Vec::new();
    if let Some(names) = list_open_displays(HardwareBarrierStatus::Unsupported) {
        let message = format!(
            "The driver offers no hardware swap barrier for {names}, so the software barrier is used"
        );
        warnings.push(DisplayWarning { kind: DisplayWarningKind::BarrierUnsupported, message });
    }
    if let Some(names) = list_open_displays(HardwareBarrierStatus::Inactive) {
        let message = format!(
            "The hardware swap barrier is inactive for {names}, so the software barrier is used"
        );
        warnings.push(DisplayWarning { kind: DisplayWarningKind::BarrierInactive, message });
    }
    warnings
}

fn describe_missed_refreshes(nodes: &[NodeSummary]) -> Option<DisplayWarning> {
    let mut names = Vec::new();
    let mut highest_rate = 0.0;
    // The history of a node outside the lock may be stale.
    for node in nodes.iter().filter(|node| node.state == NodeState::Locked) {
        if let Some(rate) = node.missed_per_100_frames
            && rate > MAX_MISSED_PER_100_FRAMES
            && node.late_frame_count >= MIN_LATE_FRAME_COUNT
        {
            names.push(format!("`{}`", node.name));
            highest_rate = rate.max(highest_rate);
        }
    }
    let names = NameList::new(names)?;
    let message = format!(
        "Motion judders on {names}: up to {highest_rate:.0} refreshes per 100 frames are missed"
    );
    Some(DisplayWarning { kind: DisplayWarningKind::MissedRefreshes, message })
}

fn describe_excessive_skew(
    nodes: &[NodeSummary],
    skew_ms: Option<Percentiles>,
) -> Option<DisplayWarning> {
    let skew_ms = skew_ms?.p99;
    let displays = nodes.iter().flat_map(|node| &node.displays);
    let synchronized = displays.filter(|display| display.state == DisplayState::Synchronized);
    let lowest_rate = synchronized.filter_map(|display| display.refresh_rate).reduce(f64::min)?;
    let period_ms = 1e3 / lowest_rate;
    if skew_ms <= period_ms + SKEW_TOLERANCE_MS {
        return None;
    }
    let message = format!(
        "Frames reach the displays {skew_ms:.1} ms apart (p99), which exceeds one refresh of \
         {period_ms:.1} ms"
    );
    Some(DisplayWarning { kind: DisplayWarningKind::Skew, message })
}
