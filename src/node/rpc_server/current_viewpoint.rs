//! Determines which viewpoint the room is at.

use cave_room::config::Viewpoint;
use glam::DVec3;

use crate::net::NodeTelemetry;

/// The room is at a viewpoint if it is within this distance, in metres of the room.
const TOLERANCE: f64 = 0.01;

/// Returns the index of the viewpoint at which the last frame was drawn. If several are there, it
/// prefers the one that was selected.
pub fn find_current_viewpoint(
    viewpoints: &[Viewpoint],
    telemetry: &NodeTelemetry,
) -> Option<usize> {
    let world_from_room = telemetry.world_from_room;
    let is_match = |viewpoint: &Viewpoint| {
        DVec3::AXES.into_iter().all(|point| {
            let expected = viewpoint.world_from_room.transform_point(point);
            let error = expected.distance(world_from_room.transform_point(point));
            error < TOLERANCE * world_from_room.scale
        })
    };
    if viewpoints.get(telemetry.viewpoint_index).is_some_and(is_match) {
        return Some(telemetry.viewpoint_index);
    }
    viewpoints.iter().position(is_match)
}
