//! Scan-out statistics, derived from the frame timings of the nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use super::percentiles::Percentiles;
use crate::net::{DisplayState, NodeStatus, ScanoutTiming};

/// Returns the missed refreshes per 100 recent frames, or `None` if no frame has reached a display.
pub(super) fn compute_missed_per_100_frames(status: &NodeStatus) -> Option<f64> {
    let mut frame_count = 0.0;
    let mut missed_count = 0.0;
    for scanout in status.telemetry.frame_timings.iter().filter_map(|timing| timing.scanout) {
        frame_count += 1.0;
        missed_count += f64::from(scanout.missed_refreshes);
    }
    (frame_count > 0.0).then(|| 100.0 * missed_count / frame_count)
}

/// Returns the time between the first and the last display's scan-out of a frame, in milliseconds.
///
/// `statuses` must belong to one frame lock. Only frames that all of its nodes with displays have
/// presented in lock are samples, because a subset of the nodes would understate the skew. The
/// result is `None` without such a frame, or with fewer than two displays.
pub(super) fn compute_skew_ms(statuses: &[&NodeStatus]) -> Option<Percentiles> {
    let mut histories = Vec::new();
    let mut display_count = 0;
    for status in statuses {
        let history = collect_locked_scanouts(status);
        let node_display_count = count_scheduled_displays(status);
        if node_display_count > 0 && !history.is_empty() {
            histories.push(history);
            display_count += node_display_count;
        }
    }
    if display_count < 2 {
        return None;
    }
    let frame_numbers = histories.first()?.keys();
    let skews = frame_numbers.filter_map(|&number| compute_frame_skew(&histories, number));
    Percentiles::from_samples(skews.map(|skew| skew.as_secs_f64() * 1e3))
}

/// Returns the scan-out timing of each locked frame, by frame number.
fn collect_locked_scanouts(status: &NodeStatus) -> BTreeMap<u64, ScanoutTiming> {
    let locked_timings = status.telemetry.frame_timings.iter().filter(|timing| timing.locked);
    locked_timings.filter_map(|timing| Some((timing.frame, timing.scanout?))).collect()
}

/// Returns the number of the node's displays that the room waits for.
fn count_scheduled_displays(status: &NodeStatus) -> usize {
    let is_scheduled = |state| match state {
        DisplayState::Calibrating | DisplayState::Synchronized | DisplayState::NoVsync => true,
        DisplayState::Closed | DisplayState::Slow | DisplayState::Stalled => false,
    };
    status.telemetry.displays.iter().filter(|display| is_scheduled(display.state)).count()
}

/// Returns `None` if any of `histories` lacks the frame.
fn compute_frame_skew(
    histories: &[BTreeMap<u64, ScanoutTiming>],
    frame_number: u64,
) -> Option<Duration> {
    let mut min_latency = Duration::MAX;
    let mut max_latency = Duration::ZERO;
    for history in histories {
        let scanout = history.get(&frame_number)?;
        min_latency = min_latency.min(scanout.min_latency);
        max_latency = max_latency.max(scanout.max_latency);
    }
    Some(max_latency.saturating_sub(min_latency))
}
