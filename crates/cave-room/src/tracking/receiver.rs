//! Converts the reports of any protocol to validated head, wand and input events in room space.

use std::ops::RangeInclusive;
use std::time::Duration;

use cave_geometry::Pose;

use super::body_table::{BodyState, BodyTable};
use super::protocols::vmc::ScaledPoseFilter;
use super::protocols::{self, BodyId, BodyReport, BodyUpdate, Decoder, PacketError, text};
use super::{BodyRole, SampleTiming, WandInput};
use crate::config::{TrackerSettings, Transport};

/// The maximum distance of a body from the room's origin, in metres. More usually means that the
/// unit is wrong.
const MAX_DISTANCE: f64 = 100.0;
/// The lengths of the quaternions that are normalized. Others are rejected.
const QUATERNION_LENGTH_RANGE: RangeInclusive<f64> = 0.5..=2.0;
/// The plausible values of a tracker's reported delay, in seconds. Others indicate a clock error.
const DELAY_RANGE: RangeInclusive<f64> = 0.0..=0.05;
/// If only changes are sent over UDP, the packet that centres a stick can be lost. The stick then
/// keeps its deflection for this long.
const STICK_TIMEOUT: Duration = Duration::from_secs(10);
/// A rotation that arrives within this time after a position belongs to the same sample.
const SAME_SAMPLE_WINDOW: Duration = Duration::from_millis(50);

/// A change of the head, the wand or the wand's input. Poses are in room space, and are those of
/// the point between the eyes or of the wand's tip.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrackerEvent {
    /// A new sample.
    Pose(BodyRole, Pose, SampleTiming),
    /// The previous sample again, with a rotation that arrived in a later message.
    RotationAmended(BodyRole, Pose),
    /// The tracker reports that it cannot see the body.
    Lost(BodyRole),
    /// The current state of the wand's buttons and stick.
    Input(WandInput),
}

/// Decodes one tracker's packets and keeps the state of its bodies.
pub struct TrackerReceiver {
    /// The config's `[tracker]` section.
    pub settings: TrackerSettings,
    /// The bodies that the tracker has reported.
    pub body_table: BodyTable,
    /// The number of packets received, including invalid ones.
    pub packet_count: u64,
    pub(super) decoder: Decoder,
    scaled_pose_filter: ScaledPoseFilter,
}

impl TrackerReceiver {
    /// Creates a receiver that knows no bodies.
    pub fn new(settings: &TrackerSettings) -> Self {
        Self {
            settings: settings.clone(),
            body_table: BodyTable::default(),
            packet_count: 0,
            decoder: Decoder::new(settings.protocol),
            scaled_pose_filter: ScaledPoseFilter::default(),
        }
    }

    /// Handles a UDP datagram like [`Self::handle_bytes`], but also accepts room-space text in
    /// any protocol.
    pub(super) fn handle_datagram(
        &mut self,
        now: Duration,
        packet: &[u8],
        events: &mut Vec<TrackerEvent>,
    ) -> Result<(), PacketError> {
        if let Some(lines) = packet.strip_prefix(text::ROOM_SPACE_PREFIX.as_bytes()) {
            self.packet_count += 1;
            return convert_room_space_reports(text::decode(lines)?, events);
        }
        match self.settings.protocol.traits().transport {
            Transport::Udp => self.handle_bytes(now, packet, events),
            Transport::Tcp => Err(match protocols::detect_protocol(packet) {
                Some(protocol) => PacketError::WrongProtocol(protocol),
                None => PacketError::Malformed("the configured protocol uses TCP, not UDP"),
            }),
        }
    }

    /// Decodes `bytes` in the configured protocol and appends the result to `events`. An invalid
    /// pose is skipped, and the first such error is returned after the other reports are handled.
    pub fn handle_bytes(
        &mut self,
        now: Duration,
        bytes: &[u8],
        events: &mut Vec<TrackerEvent>,
    ) -> Result<(), PacketError> {
        self.packet_count += 1;
        let mut reports = self.decode_reports(bytes)?;
        self.scaled_pose_filter.filter_reports(&mut reports);
        self.body_table.register_bodies(now, &reports, &self.settings);
        let controls_id = self.find_input_body().cloned();
        let mut first_error = None;
        let mut has_input_report = false;
        for (index, report) in reports.iter().enumerate() {
            match self.apply_report(now, report) {
                Ok(event) => events.extend(event),
                Err(error) => first_error = first_error.or(Some(error)),
            }
            if controls_id.as_ref() == Some(&report.body)
                && completes_input_state(report, reports.get(index + 1))
            {
                events.extend(self.create_input_event(now, &report.body));
                has_input_report = true;
            }
        }
        // Where only changes are sent, any other report confirms that the input is unchanged.
        let confirms_input = self.settings.protocol.traits().sends_only_input_changes
            && !reports.is_empty()
            && !has_input_report;
        if confirms_input && let Some(id) = &controls_id {
            events.extend(self.create_input_event(now, id));
        }
        first_error.map_or(Ok(()), Err)
    }

    /// Returns the body whose buttons and stick are used as the wand's.
    pub fn find_input_body(&self) -> Option<&BodyId> {
        let name = match (&self.settings.controls_id, self.body_table.body_for_role(BodyRole::Wand))
        {
            (Some(configured_name), _) => configured_name,
            (None, Some((BodyId::Sensor { device, .. }, _))) => device,
            (None, Some((wand_id, _))) => return Some(wand_id),
            (None, None) => self.settings.device.as_ref()?,
        };
        self.body_table.bodies.keys().find(|id| id.to_string().eq_ignore_ascii_case(name))
    }

    fn decode_reports(&mut self, bytes: &[u8]) -> Result<Vec<BodyReport>, PacketError> {
        self.decoder.decode(bytes).map_err(|error| match protocols::detect_protocol(bytes) {
            Some(protocol) if protocol != self.settings.protocol => {
                PacketError::WrongProtocol(protocol)
            }
            _ => error,
        })
    }

    pub(super) fn create_input_event(&self, now: Duration, id: &BodyId) -> Option<TrackerEvent> {
        let state = self.body_table.bodies.get(id)?;
        let mut input = state.input?;
        let is_lossy = self.settings.protocol.traits().transport == Transport::Udp;
        if is_lossy && now >= state.stick_received_at + STICK_TIMEOUT {
            input.stick = [0.0; 2];
        }
        Some(TrackerEvent::Input(input))
    }

    /// Updates the body table, and returns a pose event if the report is of the head or the wand.
    fn apply_report(
        &mut self,
        now: Duration,
        report: &BodyReport,
    ) -> Result<Option<TrackerEvent>, PacketError> {
        let validated_update = validate_update(report.update);
        let Some(role) = self.body_table.role_for_body(&report.body) else {
            // An invalid pose of a body that the room does not use is not worth a log message.
            let update = validated_update.unwrap_or(BodyUpdate::Lost);
            self.body_table.apply_update(now, &report.body, update);
            return Ok(None);
        };
        let update = validated_update?;
        let Some(state) = self.body_table.apply_update(now, &report.body, update) else {
            return Ok(None);
        };
        let is_amendment = match update {
            BodyUpdate::Pose(_) | BodyUpdate::Position(_) => false,
            BodyUpdate::Rotation(_) => now < state.position_received_at + SAME_SAMPLE_WINDOW,
            BodyUpdate::Lost => return Ok(Some(TrackerEvent::Lost(role))),
            BodyUpdate::Buttons { .. } | BodyUpdate::Stick(_) | BodyUpdate::Other => {
                return Ok(None);
            }
        };
        let Some(pose) = compute_room_pose(&self.settings, Some(role), state) else {
            return Ok(None);
        };
        let pose = check_distance(pose)?;
        Ok(Some(if is_amendment {
            TrackerEvent::RotationAmended(role, pose)
        } else {
            TrackerEvent::Pose(role, pose, sanitize_timing(report.timing))
        }))
    }
}

/// Returns the last pose of a body in room space, or `None` if it has had no position. With a `role`,
/// that is the pose of the eyes or of the wand's tip, and otherwise that of the markers.
pub fn compute_room_pose(
    settings: &TrackerSettings,
    role: Option<BodyRole>,
    state: &BodyState,
) -> Option<Pose> {
    let tracker_pose = Pose { position: state.position?, rotation: state.rotation };
    let coordinates = settings.resolve_coordinates(state.implied_coordinates);
    let offset = role.map_or(Pose::default(), |role| role.settings(settings).offset);
    Some(settings.convert_to_room(coordinates, tracker_pose) * offset)
}

/// Returns whether an input event is due after `report`. A press and its release may share a
/// packet, so each yields an event, but buttons followed by the same body's stick are one state.
fn completes_input_state(report: &BodyReport, next_report: Option<&BodyReport>) -> bool {
    let is_input = matches!(report.update, BodyUpdate::Buttons { .. } | BodyUpdate::Stick(_));
    let is_followed_by_stick = next_report.is_some_and(|next| {
        next.body == report.body && matches!(next.update, BodyUpdate::Stick(_))
    });
    is_input && !is_followed_by_stick
}

/// Converts the reports of a replay or simulation, which bypass the body table and calibration.
fn convert_room_space_reports(
    reports: Vec<BodyReport>,
    events: &mut Vec<TrackerEvent>,
) -> Result<(), PacketError> {
    let mut buttons = 0;
    for BodyReport { body, update, timing, .. } in reports {
        match update {
            BodyUpdate::Pose(pose) => {
                let is_head = body.to_string() == BodyRole::Head.name();
                let role = if is_head { BodyRole::Head } else { BodyRole::Wand };
                let pose = check_distance(normalize_pose(pose)?)?;
                events.push(TrackerEvent::Pose(role, pose, timing));
            }
            BodyUpdate::Buttons { pressed, .. } => buttons = pressed,
            BodyUpdate::Stick(stick) => {
                let stick = stick.map(|axis| axis.clamp(-1.0, 1.0));
                events.push(TrackerEvent::Input(WandInput { buttons, stick }));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Rejects non-finite values, and normalizes the rotation.
fn validate_update(update: BodyUpdate) -> Result<BodyUpdate, PacketError> {
    match update {
        BodyUpdate::Pose(pose) => Ok(BodyUpdate::Pose(normalize_pose(pose)?)),
        BodyUpdate::Position(position) if !position.is_finite() => Err(PacketError::NotFinite),
        BodyUpdate::Rotation(rotation) => {
            let pose = normalize_pose(Pose { rotation, ..Pose::default() })?;
            Ok(BodyUpdate::Rotation(pose.rotation))
        }
        _ => Ok(update),
    }
}

fn normalize_pose(Pose { position, rotation }: Pose) -> Result<Pose, PacketError> {
    if !position.is_finite() || !rotation.is_finite() {
        return Err(PacketError::NotFinite);
    }
    if !QUATERNION_LENGTH_RANGE.contains(&rotation.length()) {
        return Err(PacketError::InvalidRotation);
    }
    Ok(Pose { position, rotation: rotation.normalize() })
}

fn check_distance(pose: Pose) -> Result<Pose, PacketError> {
    if pose.position.length() <= MAX_DISTANCE {
        Ok(pose)
    } else {
        Err(PacketError::PositionOutOfRange)
    }
}

fn sanitize_timing(SampleTiming { timestamp, delay }: SampleTiming) -> SampleTiming {
    SampleTiming {
        timestamp: timestamp.filter(|timestamp| timestamp.is_finite()),
        delay: if DELAY_RANGE.contains(&delay) { delay } else { 0.0 },
    }
}
