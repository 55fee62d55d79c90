//! The warnings and reminders that `cave status` and the console show below the list of nodes.

use std::collections::{BTreeMap, BTreeSet};

use cave_cluster::frame::{RuntimeSettings, TestPattern};
use cave_room::config::SunSettings;

use super::display_warnings::collect_display_warnings;
use super::node_summary::NodeSummary;
use super::percentiles::Percentiles;
use crate::net::{DisplayState, NodeStatus, StatusResult};

/// The relative difference in refresh rate at which two 60 Hz monitors drift apart by one frame in
/// about 30 s.
const REFRESH_RATE_TOLERANCE: f64 = 0.0005;

/// The parts of a room's status that the notes are derived from.
pub(super) struct NoteSources<'a> {
    pub results: &'a [StatusResult],
    /// The leader of the largest partition.
    pub leader: Option<&'a NodeStatus>,
    pub nodes: &'a [NodeSummary],
    pub straggler: Option<&'a str>,
    pub raised_lod_error: Option<f64>,
    pub scanout_skew_ms: Option<Percentiles>,
}

/// Returns one sentence for each problem or pending change in the room.
pub(super) fn collect_warnings(sources: &NoteSources<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(name) = sources.straggler {
        notes.push(describe_straggler(name) + ".");
    }
    if let Some(pixels) = sources.raised_lod_error {
        notes.push(format!(
            "To maintain the frame rate, all walls draw less detail: `lod_error` is raised to {pixels}."
        ));
    }
    for warning in collect_display_warnings(sources.nodes, sources.scanout_skew_ms) {
        notes.push(warning.message + ".");
    }
    notes.extend(describe_config_warnings(sources.nodes));
    notes.extend(describe_application_errors(sources.results));
    notes.extend(sources.leader.and_then(describe_pending_scene_change));
    notes.extend(
        describe_application_mismatch(sources.nodes)
            .or_else(|| describe_partition(sources.results)),
    );
    notes.extend(describe_refresh_rate_mismatch(
        sources.nodes.iter().filter_map(RefreshRate::from_node),
    ));
    notes.extend(describe_room_mismatch(sources.results));
    notes
}

/// Describes the node that limits the room's frame rate.
pub fn describe_straggler(name: &str) -> String {
    format!("`{name}` limits the frame rate")
}

fn describe_config_warnings(nodes: &[NodeSummary]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut listed_warnings = BTreeSet::new();
    for node in nodes {
        for warning in node.config_warning.iter().chain(&node.store_warning) {
            // Nodes that share a file report the same warning.
            if listed_warnings.insert(warning) {
                notes.push(format!("On `{}`, {warning}", node.name));
            }
        }
    }
    notes
}

fn describe_application_errors(results: &[StatusResult]) -> Vec<String> {
    let statuses = results.iter().filter_map(StatusResult::as_status);
    let errors = BTreeSet::from_iter(statuses.flat_map(|status| &status.application_errors));
    errors.iter().map(|error| format!("There was an error {error}")).collect()
}

fn describe_pending_scene_change(leader: &NodeStatus) -> Option<String> {
    let loading_nodes = leader.cluster.membership?.loading;
    if loading_nodes.is_empty() {
        return None;
    }
    let names = Vec::from_iter(loading_nodes.iter().map(|node| leader.get_node_name(node)));
    Some(format!("A scene change is waiting for {}.", names.join(", ")))
}

fn describe_application_mismatch(nodes: &[NodeSummary]) -> Option<String> {
    let mut names_by_application = BTreeMap::<&str, Vec<&str>>::new();
    for node in nodes {
        if let Some(application) = &node.application {
            names_by_application.entry(application).or_default().push(&node.name);
        }
    }
    if names_by_application.len() <= 1 {
        return None;
    }
    let mut groups = Vec::new();
    for (application, names) in names_by_application {
        groups.push(format!("{application:?} on {}", names.join(", ")));
    }
    Some(format!("Nodes run different programs, and so cannot lock: {}.", groups.join("; ")))
}

fn describe_partition(results: &[StatusResult]) -> Option<String> {
    let statuses = results.iter().filter_map(StatusResult::as_status);
    let leader_count = statuses.filter(|status| status.cluster.membership.is_some()).count();
    (leader_count > 1).then(|| {
        format!(
            "The room is partitioned, with {leader_count} leaders: its nodes cannot all reach each \
             other, or their configs differ."
        )
    })
}

fn describe_room_mismatch(results: &[StatusResult]) -> Option<String> {
    let has_mismatch = results
        .iter()
        .any(|result| matches!(result, StatusResult::Ok { has_room_mismatch: true, .. }));
    has_mismatch.then(|| {
        "The walls, nodes or `view.head` of some nodes differ from this file's; a node reads these \
         only when it starts."
            .into()
    })
}

/// Returns one sentence for each runtime setting that alters the image.
pub(super) fn describe_active_settings(settings: RuntimeSettings) -> Vec<String> {
    let mut notes = Vec::new();
    if settings.pattern != TestPattern::Off {
        let pattern = settings.pattern;
        notes.push(format!("The pattern \"{pattern}\" is shown; `cave pattern off` disables it."));
    }
    if settings.dark {
        notes.push("The walls are dark; `cave set --dark off` disables that.".into());
    }
    if settings.frozen {
        notes.push("The head is frozen; `cave set --frozen off` disables that.".into());
    }
    if settings.swap_eyes {
        notes.push("The eyes are swapped; `cave set --swap-eyes off` disables that.".into());
    }
    if settings.sun != SunSettings::default() {
        notes.push("The sun has been moved; `cave set --reset-sun` moves it back.".into());
    }
    notes
}

/// The refresh rate of a monitor, with the name of that monitor or of its node.
#[derive(Clone, Copy)]
pub struct RefreshRate<'a> {
    pub name: &'a str,
    pub hertz: f64,
}

impl<'a> RefreshRate<'a> {
    /// Returns `None` if `node` has no monitor or did not respond. It also does if the node has a
    /// slow display, which has its own warning and makes no other display repeat frames.
    pub fn from_node(node: &'a NodeSummary) -> Option<Self> {
        if node.displays.iter().any(|display| display.state == DisplayState::Slow) {
            return None;
        }
        Some(Self { name: &node.name, hertz: node.refresh_rate? })
    }
}

/// Returns a warning if the highest and lowest of `rates` differ enough to cause visible judder.
pub fn describe_refresh_rate_mismatch<'a>(
    rates: impl Iterator<Item = RefreshRate<'a>>,
) -> Option<String> {
    let mut rates = Vec::from_iter(rates);
    rates.sort_by(|left, right| left.hertz.total_cmp(&right.hertz));
    let slowest = rates.first()?;
    let fastest = rates.last()?;
    let is_mismatch = fastest.hertz / slowest.hertz > 1.0 + REFRESH_RATE_TOLERANCE;
    is_mismatch.then(|| {
        format!(
            "The monitor of `{}` runs at {:.2} Hz and that of `{}` at {:.2} Hz, so the faster one \
             periodically repeats a frame.",
            slowest.name, slowest.hertz, fastest.name, fastest.hertz
        )
    })
}
