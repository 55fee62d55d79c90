//! Selects the head's rest position for an imported layout.

use cave_geometry::Rectangle;
use glam::{DVec2, DVec3};

use super::layout::{Layout, Screen};
use crate::config::DEFAULT_EYE_HEIGHT;

/// The preferred minimum distance in metres from an estimated head position to every wall.
const HEAD_CLEARANCE: f64 = 0.3;
/// The distance in metres up to which a point is considered to lie in a wall's plane.
const PLANE_TOLERANCE: f64 = 1e-5;
/// The distance in metres by which the screens of a room may extend below its floor.
const FLOOR_TOLERANCE: f64 = 0.1;
/// Bounds the search for a point that is in front of all walls.
const MAX_SEARCH_PASSES: usize = 100;

/// Returns whether `screens` stand above the origin like the walls of a room above its floor.
pub(super) fn is_origin_on_floor(screens: &[Screen]) -> bool {
    let heights =
        || screens.iter().flat_map(|screen| screen.corners.to_array()).map(|point| point.y);
    heights().all(|height| height > -FLOOR_TOLERANCE)
        && heights().any(|height| height > DEFAULT_EYE_HEIGHT)
}

/// Returns the layout's head position if it is in front of every screen, and otherwise an estimate.
/// If there is no such position, fails with the line of a screen that faces away.
pub(super) fn select_head_position(layout: &mut Layout) -> Result<DVec3, usize> {
    let (shapes, line_numbers): (Vec<_>, Vec<_>) = layout
        .screens
        .iter()
        .filter_map(|screen| Some((screen.corners.to_rectangle()?, screen.line_number)))
        .unzip();
    let find_closer_shape = |point: DVec3, clearance: f64| {
        shapes.iter().position(|shape| shape.plane().distance(point) <= clearance)
    };
    if let Some(head) = layout.head
        && find_closer_shape(head, PLANE_TOLERANCE).is_none()
    {
        return Ok(head);
    }
    layout
        .notes
        .add("`view.head` is a guess, because the layout has no viewer in front of all walls.");

    let eye_height = if is_origin_on_floor(&layout.screens) { DEFAULT_EYE_HEIGHT } else { 0.0 };
    let above_origin = DVec3::Y * eye_height;
    let position_sum: DVec3 = shapes.iter().map(compute_viewing_position).sum();
    let mean_position = position_sum / shapes.len().max(1) as f64;
    let candidates = [
        (above_origin, HEAD_CLEARANCE),
        (mean_position, HEAD_CLEARANCE),
        (move_in_front_of_all(mean_position, &shapes), PLANE_TOLERANCE),
        (above_origin, PLANE_TOLERANCE),
    ];
    let mut shape_index = 0;
    for (candidate, clearance) in candidates {
        match find_closer_shape(candidate, clearance) {
            Some(index) => shape_index = index,
            None => return Ok(candidate),
        }
    }
    Err(line_numbers[shape_index])
}

/// Returns the point in front of the centre of `shape`, as far from it as its longer side is long.
fn compute_viewing_position(shape: &Rectangle) -> DVec3 {
    shape.point(DVec2::splat(0.5)) + shape.plane().normal * shape.size().max_element()
}

/// Projects `point` onto the half-space in front of each of `shapes` in turn. The result converges to
/// a point in all half-spaces if there is one.
fn move_in_front_of_all(mut point: DVec3, shapes: &[Rectangle]) -> DVec3 {
    for _ in 0..MAX_SEARCH_PASSES {
        for plane in shapes.iter().map(Rectangle::plane) {
            point += plane.normal * (HEAD_CLEARANCE - plane.distance(point)).max(0.0);
        }
    }
    point
}
