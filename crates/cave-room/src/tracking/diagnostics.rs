//! Detects tracker misconfiguration, and describes it together with a fix.

use std::time::Duration;

use super::BodyRole;
use super::body_table::{BodyState, BodyTable};
use super::coordinate_check::{compute_height, is_in_room, is_plausible_head_position};
use super::pipeline::TrackerPipeline;
use super::protocols::BodyId;
use super::receiver::{TrackerReceiver, compute_room_pose};
use crate::config::{Config, TrackerSettings, Wall, rewrite};

const MAX_LISTED_BODIES: usize = 12;
/// A name from a packet is truncated to this many characters in messages.
const MAX_NAME_LENGTH: usize = 100;

/// The subject of a diagnostic. It stays the same while the values in the message change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DiagnosticKind {
    /// Nothing has arrived from the tracker.
    NoData,
    /// The head is missing, ambiguous or without a position.
    HeadSelection,
    /// The wand is missing or ambiguous.
    WandSelection,
    /// Buttons or a stick arrive from a body whose input is not used.
    UnusedInput,
    /// The head's position is implausible.
    HeadPosition,
    /// The head's position fits another unit or other axes, so the poses are not used.
    WrongCoordinates,
    /// Packets of senders other than the accepted ones are dropped.
    RejectedSenders,
}

/// A likely misconfiguration of the tracker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrackerDiagnostic {
    /// The subject.
    pub kind: DiagnosticKind,
    /// The symptom and a fix, for display to the user.
    pub message: String,
}

impl TrackerDiagnostic {
    /// Returns all diagnostics that apply to the state of `pipeline` at `now`.
    pub fn diagnose(pipeline: &TrackerPipeline, now: Duration) -> Vec<Self> {
        let receiver = pipeline.receiver();
        let position_result = match check_coordinates(pipeline) {
            None => {
                (DiagnosticKind::HeadPosition, check_head_position(receiver, &pipeline.config, now))
            }
            message => (DiagnosticKind::WrongCoordinates, message),
        };
        let results = [
            (DiagnosticKind::RejectedSenders, check_senders(pipeline, now)),
            (DiagnosticKind::NoData, check_data_arrival(receiver)),
            (DiagnosticKind::HeadSelection, check_body_selection(receiver, BodyRole::Head)),
            (DiagnosticKind::WandSelection, check_body_selection(receiver, BodyRole::Wand)),
            (DiagnosticKind::UnusedInput, check_unused_input(receiver)),
            position_result,
        ];
        results
            .into_iter()
            .filter_map(|(kind, message)| Some(Self { kind, message: message? }))
            .collect()
    }
}

/// Formats a body's id as the config's `id` accepts it, followed by its alias. Names are escaped,
/// so that a packet cannot send control sequences to a terminal.
pub fn format_body_label(id: &BodyId, state: &BodyState) -> String {
    let quote =
        |name: &str| format!("{:?}", name.chars().take(MAX_NAME_LENGTH).collect::<String>());
    let label = match id {
        BodyId::Numbered(number) => number.to_string(),
        _ => quote(&id.to_string()),
    };
    match &state.alias {
        Some(alias) => format!("{label} ({})", quote(alias)),
        None => label,
    }
}

fn format_body_list(body_table: &BodyTable, ids: &[&BodyId]) -> String {
    if ids.is_empty() {
        return "none".into();
    }
    let labels: Vec<String> = ids
        .iter()
        .take(MAX_LISTED_BODIES)
        .map(|id| format!("id {}", format_body_label(id, &body_table.bodies[id])))
        .collect();
    let suffix = if ids.len() > MAX_LISTED_BODIES { " and more" } else { "" };
    labels.join(", ") + suffix
}

fn check_data_arrival(receiver: &TrackerReceiver) -> Option<String> {
    let TrackerSettings { listen, server, .. } = &receiver.settings;
    if !receiver.body_table.bodies.is_empty() {
        return None;
    }
    if let Some(server) = server {
        return Some(format!(
            "no poses have arrived from {server}; check that it is streaming and tracking a body"
        ));
    }
    if receiver.packet_count > 0 {
        return None;
    }
    Some(if listen.ip().is_loopback() {
        format!(
            "no packets have arrived on {listen}, which only this machine can reach; for a tracker \
             on another machine, set `listen = \"0.0.0.0:{}\"`. `cave track simulate` sends test \
             packets",
            listen.port()
        )
    } else {
        format!(
            "no packets have arrived on {listen}; check that the tracker sends to this address and \
             that the firewall allows it"
        )
    })
}

fn check_body_selection(receiver: &TrackerReceiver, role: BodyRole) -> Option<String> {
    let TrackerReceiver { settings, body_table, .. } = receiver;
    let Some((id, state)) = body_table.body_for_role(role) else {
        return describe_missing_body(receiver, role);
    };
    let role_name = role.name();
    let label = format_body_label(id, state);
    let candidates = body_table.find_candidates(role, settings);
    if candidates.len() > 1 {
        return Some(format!(
            "the {role_name} matches {}; using {label}. Set `tracker.{role_name}.id` to select \
             another",
            format_body_list(body_table, &candidates)
        ));
    }
    if role == BodyRole::Head && state.position.is_none() {
        let positioned_bodies =
            body_table.bodies.iter().filter(|(_, state)| state.position.is_some());
        let positioned_ids: Vec<&BodyId> = positioned_bodies.map(|(id, _)| id).collect();
        return Some(format!(
            "packets arrive, but contain no position for the head, {label}; check that the tracker \
             can see it. Bodies with a position: {}",
            format_body_list(body_table, &positioned_ids)
        ));
    }
    None
}

fn describe_missing_body(receiver: &TrackerReceiver, role: BodyRole) -> Option<String> {
    let TrackerReceiver { settings, body_table, .. } = receiver;
    let configured_id = &role.settings(settings).id;
    let is_required = role == BodyRole::Head || configured_id.is_some();
    if !is_required || body_table.bodies.is_empty() {
        return None;
    }
    let role_name = role.name();
    let id_clause = configured_id.as_ref().map(|id| format!(", id {id},")).unwrap_or_default();
    let received_ids: Vec<&BodyId> = body_table.bodies.keys().collect();
    Some(format!(
        "packets arrive, but the {role_name}{id_clause} is not in them. They contain {}; set \
         `{role_name} = {{ id = ... }}` under [tracker]",
        format_body_list(body_table, &received_ids)
    ))
}

fn check_unused_input(receiver: &TrackerReceiver) -> Option<String> {
    let bodies = &receiver.body_table.bodies;
    let controls_state = receiver.find_input_body().and_then(|id| bodies.get(id));
    if controls_state.is_some_and(|state| state.input.is_some()) {
        return None;
    }
    let (id, state) = bodies.iter().find(|(_, state)| state.input.is_some())?;
    let label = format_body_label(id, state);
    Some(format!(
        "buttons or a stick arrive from {label}, but are not used; to use them, set \
         `wand = {{ controls = {label} }}` under [tracker]"
    ))
}

fn check_senders(pipeline: &TrackerPipeline, now: Duration) -> Option<String> {
    let senders = pipeline.list_rejected_senders(now);
    let labels = Vec::from_iter(senders.iter().map(|(ip, count)| format!("{ip} ({count} so far)")));
    let cause = if pipeline.config.tracker.allowed_senders.is_empty() {
        "another sender is active"
    } else {
        "`tracker.from` excludes them or another sender is active"
    };
    (!labels.is_empty())
        .then(|| format!("tracker packets from {} are dropped, because {cause}", labels.join(", ")))
}

fn check_coordinates(pipeline: &TrackerPipeline) -> Option<String> {
    let correction = pipeline.get_coordinate_correction()?;
    let TrackerReceiver { settings, body_table, .. } = pipeline.receiver();
    let (_, head_state) = body_table.body_for_role(BodyRole::Head)?;
    let configured = settings.resolve_coordinates(head_state.implied_coordinates);
    let mut keys = Vec::new();
    if correction.unit != configured.unit {
        keys.push(format!("`units = \"{}\"`", correction.unit));
    }
    if correction.room_from_axes != configured.room_from_axes {
        keys.push(format!("`axes = {}`", rewrite::format_axes(correction.room_from_axes)));
    }
    Some(format!(
        "the tracker's poses are not used, because the head is outside the room or not at eye \
         height; it fits with {} under [tracker]",
        keys.join(" and ")
    ))
}

fn check_head_position(
    receiver: &TrackerReceiver,
    config: &Config,
    now: Duration,
) -> Option<String> {
    let (_, head_state) = receiver.body_table.body_for_role(BodyRole::Head)?;
    head_state.live_pose(now)?;
    let position =
        compute_room_pose(&receiver.settings, Some(BodyRole::Head), head_state)?.position;
    if is_plausible_head_position(config, position) {
        return None;
    }
    let is_behind = |wall: &&Wall| wall.shape.plane().distance(position) < 0.0;
    let symptom = if let Some(wall) = config.room.walls.iter().find(is_behind) {
        format!("outside the room, behind the {} wall", wall.name)
    } else if is_in_room(config, position) {
        let rounded_height = (compute_height(config, position) * 100.0).round() / 100.0;
        format!("{} above the floor", config.coordinates.unit.format_length(rounded_height))
    } else {
        "outside the room".into()
    };
    let coordinates = config.coordinates;
    Some(format!(
        "the head is {symptom}, at {} {}. If that position is wrong, run `cave track calibrate`",
        coordinates.format_point(position),
        coordinates.unit
    ))
}
