//! The latest state of every body that a tracker has reported, and the selection of the head and
//! the wand among them.

use std::collections::BTreeMap;
use std::time::Duration;

use cave_geometry::Pose;
use enum_map::EnumMap;
use glam::{DQuat, DVec3};

use super::head::LIVE_TIMEOUT;
use super::protocols::{BodyId, BodyReport, BodyUpdate, vmc};
use super::{BodyRole, WandInput};
use crate::config::{BodyNaming, CoordinateSystem, TrackerSettings};

/// The ids that select the head if `head.id` is not set, in order of preference.
const DEFAULT_HEAD_IDS: [&str; 4] = ["head", "0", vmc::HEADSET_ADDRESS, "/tracking/trackers/head"];
/// Beyond this count, a new body evicts the least recently reported one that has no role.
const MAX_BODY_COUNT: usize = 256;
/// The minimum duration over which a sample rate is measured.
const RATE_WINDOW: Duration = Duration::from_millis(500);
/// After a gap of this length between positions, the sample rate is measured anew.
const RATE_RESET_GAP: Duration = Duration::from_secs(2);

/// The latest state of one body, in the tracker's own units and axes.
#[derive(Clone, Debug, Default)]
pub struct BodyState {
    /// A second name by which the body can be selected.
    pub alias: Option<String>,
    /// The unit and axes that the body's messages imply.
    pub implied_coordinates: Option<CoordinateSystem>,
    /// The last position.
    pub position: Option<DVec3>,
    /// The last rotation.
    pub rotation: DQuat,
    /// The arrival time of `position`.
    pub position_received_at: Duration,
    /// Whether the tracker has reported the body as lost since `position_received_at`.
    pub is_occluded: bool,
    /// The buttons and the stick, if the body has reported either.
    pub input: Option<WandInput>,
    /// The number of positions per second.
    pub sample_rate: f64,
    pub(super) stick_received_at: Duration,
    rate_window_start: Duration,
    rate_window_sample_count: u32,
    first_received_at: Duration,
    last_received_at: Duration,
}

impl BodyState {
    /// Returns the pose, unless the body is occluded or its position is older than
    /// [`LIVE_TIMEOUT`].
    pub fn live_pose(&self, now: Duration) -> Option<Pose> {
        if self.is_occluded || now > self.position_received_at + LIVE_TIMEOUT {
            return None;
        }
        Some(Pose { position: self.position?, rotation: self.rotation })
    }

    fn apply_update(&mut self, now: Duration, update: BodyUpdate) {
        self.last_received_at = now;
        match update {
            BodyUpdate::Pose(Pose { position, rotation }) => {
                self.rotation = rotation;
                self.set_position(now, position);
            }
            BodyUpdate::Position(position) => self.set_position(now, position),
            BodyUpdate::Rotation(rotation) => self.rotation = rotation,
            BodyUpdate::Lost => self.is_occluded = true,
            BodyUpdate::Buttons { mask, pressed } => {
                let input = self.input.get_or_insert_default();
                input.buttons = input.buttons & !mask | pressed;
            }
            BodyUpdate::Stick(stick) => {
                self.input.get_or_insert_default().stick =
                    stick.map(|axis| if axis.is_finite() { axis.clamp(-1.0, 1.0) } else { 0.0 });
                self.stick_received_at = now;
            }
            BodyUpdate::Other => {}
        }
    }

    fn set_position(&mut self, now: Duration, position: DVec3) {
        if self.position.is_none() || now > self.position_received_at + RATE_RESET_GAP {
            self.sample_rate = 0.0;
            self.start_rate_window(now);
        } else if now >= self.rate_window_start + RATE_WINDOW {
            let window_seconds = (now - self.rate_window_start).as_secs_f64();
            self.sample_rate = f64::from(self.rate_window_sample_count) / window_seconds;
            self.start_rate_window(now);
        }
        self.rate_window_sample_count += 1;
        self.position = Some(position);
        self.position_received_at = now;
        self.is_occluded = false;
    }

    fn start_rate_window(&mut self, now: Duration) {
        self.rate_window_start = now;
        self.rate_window_sample_count = 0;
    }
}

/// The bodies of one tracker.
#[derive(Default)]
pub struct BodyTable {
    /// The most recently reported bodies.
    pub bodies: BTreeMap<BodyId, BodyState>,
    role_assignments: EnumMap<BodyRole, Option<BodyId>>,
}

/// A body that matches a role's id. The derived order puts the preferred one first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate<'a> {
    /// The index of the first accepted id that matches the body.
    rank: usize,
    first_received_at: Duration,
    id: &'a BodyId,
}

impl BodyTable {
    /// Returns the body that is assigned to `role`.
    pub fn body_for_role(&self, role: BodyRole) -> Option<(&BodyId, &BodyState)> {
        self.bodies.get_key_value(self.role_assignments[role].as_ref()?)
    }

    /// Returns the role that the body `id` is assigned to.
    pub fn role_for_body(&self, id: &BodyId) -> Option<BodyRole> {
        BodyRole::ALL.into_iter().find(|&role| self.role_assignments[role].as_ref() == Some(id))
    }

    /// Adds the bodies of one packet. Roles are assigned only once all of them are in the table.
    pub(super) fn register_bodies(
        &mut self,
        now: Duration,
        reports: &[BodyReport],
        settings: &TrackerSettings,
    ) {
        let mut has_changed = false;
        for BodyReport { body: id, alias, implied_coordinates, .. } in reports {
            if self.bodies.get(id).is_some_and(|state| state.alias == *alias) {
                continue;
            }
            // When Motive moves a name to another streaming id, the old id is obsolete.
            if alias.is_some() && matches!(id, BodyId::Numbered(_)) {
                self.bodies.retain(|other_id, state| {
                    state.alias != *alias || reports.iter().any(|report| report.body == *other_id)
                });
            }
            let new_state =
                BodyState { first_received_at: now, last_received_at: now, ..BodyState::default() };
            let state = self.bodies.entry(id.clone()).or_insert(new_state);
            state.alias = alias.clone();
            state.implied_coordinates = *implied_coordinates;
            has_changed = true;
        }
        if has_changed {
            self.assign_roles(settings);
        }
        self.evict_excess_bodies();
    }

    /// Applies `update` to the body `id` and returns its new state, unless it has been evicted.
    pub(super) fn apply_update(
        &mut self,
        now: Duration,
        id: &BodyId,
        update: BodyUpdate,
    ) -> Option<&BodyState> {
        let state = self.bodies.get_mut(id)?;
        state.apply_update(now, update);
        Some(state)
    }

    /// Returns the bodies that match the id of `role` best, in the order of their first report.
    pub(super) fn find_candidates(
        &self,
        role: BodyRole,
        settings: &TrackerSettings,
    ) -> Vec<&BodyId> {
        let accepted_ids = list_accepted_ids(role, settings);
        let mut candidates: Vec<Candidate> = self
            .bodies
            .iter()
            .filter(|(id, _)| self.role_for_body(id).is_none_or(|assigned| assigned == role))
            .filter_map(|(id, state)| {
                let rank = accepted_ids
                    .iter()
                    .position(|accepted_id| matches_id(accepted_id, id, state, settings))?;
                Some(Candidate { rank, first_received_at: state.first_received_at, id })
            })
            .collect();
        candidates.sort();
        candidates
            .iter()
            .take_while(|candidate| candidate.rank == candidates[0].rank)
            .map(|candidate| candidate.id)
            .collect()
    }

    fn assign_roles(&mut self, settings: &TrackerSettings) {
        self.role_assignments = EnumMap::default();
        for role in BodyRole::ALL {
            let best_candidate = self.find_candidates(role, settings).first().copied().cloned();
            self.role_assignments[role] = best_candidate;
        }
        let needs_head = settings.head.id.is_none() && self.body_for_role(BodyRole::Head).is_none();
        if needs_head && settings.protocol.traits().lists_all_bodies {
            self.role_assignments[BodyRole::Head] = self.find_sole_unassigned_body(settings);
        }
    }

    fn find_sole_unassigned_body(&self, settings: &TrackerSettings) -> Option<BodyId> {
        let mut unassigned = self.unassigned_bodies();
        let (id, state) = unassigned.next()?;
        let is_alone = unassigned.next().is_none();
        // Until Motive has sent the body's name, it may still turn out to be the wand.
        let is_awaiting_name = settings.server.is_some() && state.alias.is_none();
        (is_alone && !is_awaiting_name).then(|| id.clone())
    }

    fn unassigned_bodies(&self) -> impl Iterator<Item = (&BodyId, &BodyState)> {
        self.bodies.iter().filter(|(id, _)| self.role_for_body(id).is_none())
    }

    fn evict_excess_bodies(&mut self) {
        let excess_count = self.bodies.len().saturating_sub(MAX_BODY_COUNT);
        if excess_count == 0 {
            return;
        }
        let mut oldest_first: Vec<(Duration, BodyId)> = self
            .unassigned_bodies()
            .map(|(id, state)| (state.last_received_at, id.clone()))
            .collect();
        oldest_first.sort();
        for (_, id) in oldest_first.iter().take(excess_count) {
            self.bodies.remove(id);
        }
    }
}

/// Returns the ids that select a body for `role`, in order of preference.
fn list_accepted_ids(role: BodyRole, settings: &TrackerSettings) -> Vec<String> {
    let naming = settings.protocol.traits().body_naming;
    match (&role.settings(settings).id, role, naming) {
        (_, _, BodyNaming::ByRole) => vec![role.name().into()],
        (Some(id), BodyRole::Wand, BodyNaming::BodiesAndFlysticks) => {
            vec![format!("flystick {id}"), id.clone(), id.replace("body ", "")]
        }
        (Some(id), _, _) => {
            let address = id.trim_end_matches("/position").trim_end_matches(vmc::LOCAL_SUFFIX);
            vec![id.clone(), address.replace("body ", "")]
        }
        (None, BodyRole::Head, _) => DEFAULT_HEAD_IDS.map(String::from).into(),
        (None, BodyRole::Wand, BodyNaming::DeviceSensors) => vec!["wand".into(), "1".into()],
        (None, BodyRole::Wand, _) => vec!["wand".into(), "flystick 0".into()],
    }
}

/// Returns whether `accepted_id` names the body, ignoring letter case and leading slashes.
fn matches_id(
    accepted_id: &str,
    id: &BodyId,
    state: &BodyState,
    settings: &TrackerSettings,
) -> bool {
    let matches_name = |name: &str| {
        name.trim_start_matches('/').eq_ignore_ascii_case(accepted_id.trim_start_matches('/'))
    };
    match id {
        // A VRPN device's bare name carries its buttons and analog channels, and never a pose.
        BodyId::Named(_) if settings.protocol.traits().body_naming == BodyNaming::DeviceSensors => {
            false
        }
        BodyId::Sensor { device, index: 0 } if matches_name(device) => true,
        BodyId::Sensor { device, index } if matches_name(&index.to_string()) => settings
            .device
            .as_ref()
            .is_none_or(|configured| configured.eq_ignore_ascii_case(device)),
        _ => matches_name(&id.to_string()) || state.alias.as_deref().is_some_and(matches_name),
    }
}
