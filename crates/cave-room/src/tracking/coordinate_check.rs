//! Detects from the head's position that poses are interpreted with the wrong unit or up axis.
//!
//! Most protocols do not state their axes. A position is evidence against the configured ones if it
//! is implausible with them, and plausible with others. Many positions are plausible with both, so
//! a result holds until there is evidence to the contrary.

use std::ops::Range;

use cave_geometry::{Aabb, Pose};
use glam::DVec3;

use super::body_table::BodyState;
use crate::config::{Config, CoordinateSystem, LengthUnit, Protocol, UpAxis};

/// The plausible heights of the eyes above the floor, sitting or standing, in metres.
const EYE_HEIGHT_RANGE: Range<f64> = 0.6..2.3;
/// The heights in metres that are no evidence against the unit, even if they are implausible.
const REACHABLE_HEIGHT_RANGE: Range<f64> = 0.2..3.5;
/// A head may be up to this many metres beyond the open sides of a room.
const MAX_DISTANCE_FROM_ROOM: f64 = 1.0;
/// The axes are confirmed once positions that fit only them are this many metres apart. Glasses
/// that lie on the floor therefore confirm nothing.
const CONFIRMATION_DISTANCE: f64 = 0.3;

fn is_in_front_of_walls(config: &Config, position: DVec3) -> bool {
    config.room.walls.iter().all(|wall| wall.shape.plane().distance(position) >= 0.0)
}

/// Returns whether the room-space `position` is in front of every wall, and near the room.
pub fn is_in_room(config: &Config, position: DVec3) -> bool {
    let corners = config.room.walls.iter().flat_map(|wall| wall.shape.corners());
    let bounds = Aabb::around(corners.chain([config.view.head]));
    is_in_front_of_walls(config, position)
        && position.distance(position.clamp(bounds.min, bounds.max)) < MAX_DISTANCE_FROM_ROOM
}

/// Returns whether the room-space `position` is in the room, and at eye height.
pub(super) fn is_plausible_head_position(config: &Config, position: DVec3) -> bool {
    EYE_HEIGHT_RANGE.contains(&compute_height(config, position)) && is_in_room(config, position)
}

pub(super) fn compute_height(config: &Config, position: DVec3) -> f64 {
    position.y - config.room.floor_center.y
}

/// Returns each unit with the axes of `coordinates`, with Z up and with Y up.
pub(super) fn list_alternatives(coordinates: CoordinateSystem) -> Vec<CoordinateSystem> {
    let all_axes =
        [coordinates.room_from_axes, UpAxis::Z.room_from_axes(), UpAxis::Y.room_from_axes()];
    let mut alternatives = Vec::new();
    for unit in [coordinates.unit].into_iter().chain(LengthUnit::ALL.map(|(_, unit)| unit)) {
        alternatives
            .extend(all_axes.map(|room_from_axes| CoordinateSystem { unit, room_from_axes }));
    }
    alternatives
}

/// The accumulated evidence for and against the tracker's unit and axes.
#[derive(Default)]
pub(super) struct CoordinateCheck {
    correction: Option<CoordinateSystem>,
    /// The first position that was plausible only with the configured axes.
    first_confirming_position: Option<DVec3>,
    are_axes_confirmed: bool,
}

impl CoordinateCheck {
    /// Returns the coordinate system that fits the head, if the configured one is known not to.
    pub fn get_correction(&self) -> Option<CoordinateSystem> {
        self.correction
    }

    /// Adds the last pose of `head` to the evidence.
    pub fn record_head(&mut self, config: &Config, head: &BodyState) {
        // If the rest position is implausible too, as at a desk, the floor's height is unknown.
        let has_floor = is_plausible_head_position(config, config.view.head);
        let Some(position) = head.position.filter(|_| has_floor) else { return };
        let settings = &config.tracker;
        let tracker_pose = Pose { position, rotation: head.rotation };
        let compute_position = |coordinates| {
            (settings.convert_to_room(coordinates, tracker_pose) * settings.head.offset).position
        };
        let fits = |coordinates| is_plausible_head_position(config, compute_position(coordinates));
        let configured = settings.resolve_coordinates(head.implied_coordinates);
        let room_position = compute_position(configured);

        if fits(configured) {
            self.correction = self.correction.filter(|&correction| fits(correction));
            let is_other_up_axis = |other: &CoordinateSystem| {
                other.unit == configured.unit
                    && other.room_from_axes.row(1) != configured.room_from_axes.row(1)
            };
            if !self.are_axes_confirmed
                && !list_alternatives(configured).into_iter().filter(is_other_up_axis).any(fits)
            {
                let first_position = *self.first_confirming_position.get_or_insert(room_position);
                self.are_axes_confirmed =
                    first_position.distance(room_position) > CONFIRMATION_DISTANCE;
            }
            return;
        }
        // A head at eye height may be a viewer who has stepped back from a single wall. With known
        // axes, a head that is low but inside the room is a viewer who crouches.
        let is_at_eye_height = EYE_HEIGHT_RANGE.contains(&compute_height(config, room_position));
        let suspects_axes = if self.are_axes_known(config, head) {
            !is_at_eye_height && !is_in_room(config, room_position)
        } else {
            !is_at_eye_height || !is_in_front_of_walls(config, room_position)
        };
        let suspects_unit =
            !REACHABLE_HEIGHT_RANGE.contains(&compute_height(config, room_position));
        let correction = list_alternatives(configured).into_iter().find(|&other| {
            (suspects_axes || other.room_from_axes == configured.room_from_axes)
                && (suspects_unit || other.unit == configured.unit)
                && fits(other)
        });
        self.correction = correction.or(self.correction);
    }

    fn are_axes_known(&self, config: &Config, head: &BodyState) -> bool {
        let settings = &config.tracker;
        self.are_axes_confirmed
            || settings.has_explicit_axes
            || settings.protocol == Protocol::Text
            || settings.protocol.traits().default_room_from_axes.is_some()
            || head.implied_coordinates.is_some()
    }
}
