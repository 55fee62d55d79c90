//! The tracker problems of a whole room.

use crate::net::{StatusResult, TrackerWarning};

/// Returns the warnings of all nodes. Those with the same fix are listed once, and each message
/// names the nodes that report it.
pub(super) fn collect_tracker_warnings(
    node_names: &[&str],
    results: &[StatusResult],
) -> Vec<TrackerWarning> {
    let mut groups: Vec<(&TrackerWarning, Vec<String>)> = Vec::new();
    for (name, result) in node_names.iter().zip(results) {
        for warning in result.as_status().into_iter().flat_map(|status| &status.tracker_warnings) {
            let label = format!("`{name}`");
            match groups.iter_mut().find(|(first, _)| first.fix == warning.fix) {
                Some((_, labels)) => labels.push(label),
                None => groups.push((warning, vec![label])),
            }
        }
    }
    let add_labels = |(warning, labels): (&TrackerWarning, Vec<String>)| TrackerWarning {
        message: format!("{}: {}", labels.join(", "), warning.message),
        ..warning.clone()
    };
    groups.into_iter().map(add_labels).collect()
}
