//! Infers from the measured refresh rates and skew whether the displays are genlocked.

use super::findings::{Findings, Topic};
use crate::control::{NodeState, RoomSummary, list_displays};
use crate::net::{DisplayState, DisplayStatus, HardwareBarrierStatus};

/// The largest difference between the measured refresh rates of genlocked displays.
const MAX_RATE_DIFFERENCE_PPM: f64 = 100.0;
/// The largest median skew of genlocked displays.
const MAX_MEDIAN_SKEW_MS: f64 = 1.0;

const REPEAT_FIX: &str = "run `cave doctor` again when all displays show the room's frames";

enum Verdict {
    Genlocked,
    FreeRunning,
    /// A display follows no refresh of the room, so its rate and skew cannot be compared.
    Asynchronous,
    Unknown,
}

struct Measurement {
    verdict: Verdict,
    message: String,
}

/// `has_quad_buffer` is whether any projector uses quad-buffer stereo.
pub fn check_genlock(summary: &RoomSummary, has_quad_buffer: bool, findings: &mut Findings) {
    let displays = Vec::from_iter(summary.nodes.iter().flat_map(|node| &node.displays));
    if displays.len() < 2 {
        // If every node is in lock, the room has no second display, and genlock does not apply.
        if summary.nodes.len() > 1
            && summary.nodes.iter().any(|node| node.state != NodeState::Locked)
        {
            let message = "genlock is not measured: the running nodes have fewer than two displays";
            findings.add_warning(Topic::Genlock, message, REPEAT_FIX);
        }
        return;
    }
    let Measurement { verdict, message } = measure_genlock(summary, &displays);
    let dependent_feature = if has_quad_buffer {
        Some("quad-buffer stereo")
    } else if displays.iter().any(|display| uses_hardware_barrier(display)) {
        Some("the hardware swap barrier")
    } else {
        None
    };
    match (verdict, dependent_feature) {
        (Verdict::Genlocked, _) | (Verdict::FreeRunning, None) => {
            findings.add_ok(Topic::Genlock, message);
        }
        (Verdict::Asynchronous, None) => {
            let fix = "enable vsync, and set all monitors to one refresh rate";
            findings.add_warning(
                Topic::Genlock,
                format!("genlock is not measured: {message}"),
                fix,
            );
        }
        (Verdict::Unknown, None) => {
            findings.add_warning(
                Topic::Genlock,
                format!("genlock is not measured: {message}"),
                REPEAT_FIX,
            );
        }
        (Verdict::FreeRunning | Verdict::Asynchronous, Some(feature)) => {
            let fix = "connect the sync cards, and enable frame lock for every display in the \
                       graphics driver's settings";
            let message = format!("{feature} needs genlock, but {message}");
            findings.add_problem(Topic::Genlock, message, fix);
        }
        (Verdict::Unknown, Some(feature)) => {
            let message = format!("{feature} needs genlock, which is not measured: {message}");
            findings.add_warning(Topic::Genlock, message, REPEAT_FIX);
        }
    }
}

fn uses_hardware_barrier(display: &DisplayStatus) -> bool {
    match display.hardware_barrier {
        HardwareBarrierStatus::Active | HardwareBarrierStatus::Inactive => true,
        HardwareBarrierStatus::Off | HardwareBarrierStatus::Unsupported => false,
    }
}

fn measure_genlock(summary: &RoomSummary, displays: &[&DisplayStatus]) -> Measurement {
    if let Some(measurement) = find_unmeasurable_display(summary) {
        return measurement;
    }
    let (Some(difference_ppm), Some(skew_ms)) =
        (compute_rate_difference_ppm(displays), summary.scanout_skew_ms)
    else {
        let message = "the displays have no common frames or measured rates to compare".into();
        return Measurement { verdict: Verdict::Unknown, message };
    };
    let is_genlocked =
        difference_ppm <= MAX_RATE_DIFFERENCE_PPM && skew_ms.p50 <= MAX_MEDIAN_SKEW_MS;
    let verdict = if is_genlocked { Verdict::Genlocked } else { Verdict::FreeRunning };
    let label = if is_genlocked { "genlocked" } else { "free-running" };
    let has_estimates = displays.iter().any(|display| !display.has_present_timing);
    let source = if has_estimates { ", by estimated scan-out times" } else { "" };
    let message = format!(
        "the {} displays measure as {label}: their rates differ by {difference_ppm:.0} ppm, and \
         their median skew is {:.1} ms{source}",
        displays.len(),
        skew_ms.p50
    );
    Measurement { verdict, message }
}

/// Returns the result if the state of a display or of its node prevents the measurement.
fn find_unmeasurable_display(summary: &RoomSummary) -> Option<Measurement> {
    let nodes = &summary.nodes;
    let is_asynchronous = |display: &DisplayStatus| {
        matches!(display.state, DisplayState::NoVsync | DisplayState::Slow)
    };
    if let Some(names) = list_displays(nodes, is_asynchronous) {
        let predicate = names.select_form("is slow or has no vsync", "are slow or have no vsync");
        let message = format!("{names} {predicate}");
        return Some(Measurement { verdict: Verdict::Asynchronous, message });
    }
    let is_unmeasured = |display: &DisplayStatus| display.state != DisplayState::Synchronized;
    if let Some(names) = list_displays(nodes, is_unmeasured) {
        let message = format!("{names} {} not synchronized", names.select_form("is", "are"));
        return Some(Measurement { verdict: Verdict::Unknown, message });
    }
    // The skew covers only the nodes in frame lock.
    let unlocked_node =
        nodes.iter().find(|node| node.state != NodeState::Locked && !node.displays.is_empty())?;
    let name = &unlocked_node.name;
    let message = format!("`{name}` is not in frame lock");
    Some(Measurement { verdict: Verdict::Unknown, message })
}

/// Returns by how much the highest refresh rate exceeds the lowest, or `None` if one is unknown.
fn compute_rate_difference_ppm(displays: &[&DisplayStatus]) -> Option<f64> {
    let mut lowest_rate = f64::INFINITY;
    let mut highest_rate = 0.0;
    for display in displays {
        let rate = display.refresh_rate?;
        lowest_rate = rate.min(lowest_rate);
        highest_rate = rate.max(highest_rate);
    }
    Some((highest_rate / lowest_rate - 1.0) * 1e6)
}
