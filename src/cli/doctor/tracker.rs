//! Checks that head poses arrive and are used, and that the head is inside the room.

use std::time::Duration;

use anyhow::{Result, anyhow};
use cave_room::config::Config;
use cave_room::tracking::{BodyRole, TrackerDiagnostic, TrackerEvent, TrackingStatus, is_in_room};
use glam::DVec3;

use super::findings::{Findings, Topic};
use crate::control::RoomSummary;
use crate::net::{TrackerListener, TrackerWarning};
use crate::platform::{CancellationToken, clock};

const TRACKER_TIMEOUT: Duration = Duration::from_millis(1500);
/// The listening continues for this long after the first pose, until the warnings are up to date.
const WARNING_DELAY: Duration = Duration::from_millis(300);

/// What the running room or this process has received.
struct Observation {
    /// The head's position, or the likeliest cause of its absence.
    head_position: Result<DVec3>,
    warnings: Vec<TrackerWarning>,
}

pub fn check_tracker(config: &Config, summary: &RoomSummary, findings: &mut Findings) {
    let Observation { head_position, warnings } = match observe_tracker(config, summary) {
        Ok(observation) => observation,
        Err(error) => {
            let message = format!("cannot listen on {}: {error:#}", config.tracker.listen);
            let fix = "end any other program that uses the port, or change `tracker.listen`";
            findings.add_warning(Topic::Tracker, message, fix);
            return;
        }
    };
    for TrackerWarning { message, fix, blocks_tracking } in &warnings {
        if *blocks_tracking {
            findings.add_problem(Topic::Tracker, message, fix);
        } else {
            findings.add_warning(Topic::Tracker, message, fix);
        }
    }
    match head_position {
        _ if warnings.iter().any(|warning| warning.blocks_tracking) => {}
        Ok(position) => check_head_position(config, position, findings),
        Err(error) => {
            let fix = "start the tracker and move the glasses into its range; `cave track` shows \
                       what arrives";
            findings.add_warning(Topic::Tracker, format!("{error:#}"), fix);
        }
    }
}

fn check_head_position(config: &Config, head_position: DVec3, findings: &mut Findings) {
    let source = config.tracker.describe_source();
    findings.add_ok_if_no_findings(Topic::Tracker, format!("poses arrive from {source}"));

    let coordinates = config.coordinates;
    let position = format!("{} {}", coordinates.format_point(head_position), coordinates.unit);
    if is_in_room(config, head_position) {
        findings.add_ok_if_no_findings(Topic::Head, format!("inside the room, at {position}"));
    } else {
        let fix = "if the glasses are inside the room, run `cave track calibrate`";
        findings.add_problem(Topic::Head, format!("outside the room, at {position}"), fix);
    }
}

/// Returns the state of the running room, or else listens to the tracker.
fn observe_tracker(config: &Config, summary: &RoomSummary) -> Result<Observation> {
    let head_position = match (summary.tracking, summary.head) {
        (None, _) => return listen_to_tracker(config),
        (Some(TrackingStatus::Live), Some(head)) => Ok(head.position),
        (Some(_), _) => {
            Err(anyhow!("the room receives no head pose from {}", config.tracker.describe_source()))
        }
    };
    Ok(Observation { head_position, warnings: summary.tracker_warnings.clone() })
}

fn listen_to_tracker(config: &Config) -> Result<Observation> {
    let listener = TrackerListener::for_command(config)?.without_position_checks();
    let warnings = listener.subscribe_to_warnings();
    let done = CancellationToken::new();
    let mut deadline = clock::now() + TRACKER_TIMEOUT;
    let mut head_position = None;
    let mut likely_cause = "no head pose was received".to_owned();
    listener.run(&done, |now, pipeline, events| {
        if let Some(position) = events.iter().find_map(get_head_position) {
            head_position = Some(position);
            deadline = deadline.min(now + WARNING_DELAY);
        } else if let Some(diagnostic) =
            TrackerDiagnostic::diagnose(pipeline, now).into_iter().next()
        {
            likely_cause = diagnostic.message;
        }
        if now >= deadline {
            done.cancel();
        }
        Ok(())
    })?;
    let warnings = warnings.borrow().clone();
    Ok(Observation { head_position: head_position.ok_or_else(|| anyhow!(likely_cause)), warnings })
}

fn get_head_position(event: &TrackerEvent) -> Option<DVec3> {
    match event {
        TrackerEvent::Pose(BodyRole::Head, pose, _) => Some(pose.position),
        _ => None,
    }
}
