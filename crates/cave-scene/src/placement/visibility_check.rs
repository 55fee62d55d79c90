//! Heuristics that detect a model which cannot be viewed usefully from the resting head position.

use std::ops::RangeInclusive;

use cave_geometry::{Aabb, Containment, meet_triangle};
use cave_room::config::Config;
use glam::{DVec3, Vec3Swizzles};
use rayon::prelude::*;

use crate::model::{Model, Object};

/// A model that subtends less than this many radians is too small to see.
const MIN_ANGULAR_SIZE: f64 = 0.007;
/// A model is seen edge-on if its projected area is less than this fraction of its largest side's.
const MIN_PROJECTED_AREA_FRACTION: f64 = 0.08;
/// Geometry within this many metres of the head obstructs the view.
const MIN_HEAD_CLEARANCE: f64 = 0.3;
/// A model that is at least this many metres wide may be a space that the viewer stands in.
pub(super) const MIN_WALKABLE_WIDTH: f64 = 2.5;
/// A model is at the viewer's feet if the centre of its base is within this many metres of them.
const MAX_FEET_DISTANCE: f64 = 0.5;
/// A larger model at the viewer's feet extends far enough to be seen.
const MAX_EXTENT_AT_FEET: f64 = 1.2;
/// A model whose extent in metres is in this range is best viewed at its true size. A larger one
/// with unknown units is probably not in metres.
pub(super) const TRUE_SIZE_RANGE: RangeInclusive<f64> = 0.3..=100.0;

/// The reason that a model cannot be viewed where it is. The text follows "the model".
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum VisibilityProblem {
    #[error("would be visible on no wall")]
    OutsideAllFrusta,
    #[error("would be too small to see")]
    TooSmall,
    #[error("would overlap the viewer")]
    OverlapsViewer,
    #[error("would be seen edge-on")]
    EdgeOn,
    #[error("would span {diagonal:.0} m (is `scene.units` missing?)")]
    ImplausiblyLarge { diagonal: f64 },
    #[error("would be half under the floor at the viewer's feet")]
    HalfBelowFloor,
    #[error("would surround the viewer, with no floor to stand on")]
    NoFloor,
    #[error("would have the viewer's head in a wall")]
    HeadInWall,
    #[error("would be on the floor directly below the viewer")]
    AtFeet,
}

/// Checks `model`, which is in room space and has the bounding box `bounds`.
pub(super) fn find_visibility_problem(
    model: &Model,
    bounds: &Aabb,
    config: &Config,
    has_known_units: bool,
) -> Option<VisibilityProblem> {
    if let Some(problem) = find_bounds_problem(bounds, config) {
        return Some(problem);
    }
    let head = config.view.head;
    let floor_height = config.room.floor_center.y;
    let size = bounds.size();
    let diagonal = size.length();
    let is_very_large = diagonal > *TRUE_SIZE_RANGE.end();
    if is_very_large && !has_known_units {
        return Some(VisibilityProblem::ImplausiblyLarge { diagonal });
    }

    let contains = |point: DVec3| find_nearest_point(bounds, point) == point;
    let depth_below_floor = floor_height - bounds.min.y;
    let third_of_height = size.y / 3.0;
    let straddles_floor =
        depth_below_floor > third_of_height && bounds.max.y > floor_height + third_of_height;
    if straddles_floor && contains(head.with_y(floor_height)) && is_narrow(bounds) {
        return Some(VisibilityProblem::HalfBelowFloor);
    }

    let is_deep = depth_below_floor > MIN_WALKABLE_WIDTH.max(third_of_height);
    if contains(head) && (is_very_large || is_deep) && !has_floor(model, config) {
        return Some(VisibilityProblem::NoFloor);
    }
    if intersects_segment(model, head, DVec3::X * MIN_HEAD_CLEARANCE)
        || intersects_segment(model, head, DVec3::Z * MIN_HEAD_CLEARANCE)
    {
        return Some(VisibilityProblem::HeadInWall);
    }
    None
}

/// Makes the checks that need only a model's bounding box, in room space.
pub(super) fn find_bounds_problem(bounds: &Aabb, config: &Config) -> Option<VisibilityProblem> {
    let view = &config.view;
    let is_outside_all_frusta = config.room.walls.iter().all(|wall| {
        let frustum = wall.shape.camera(view.head, view.near, view.far).frustum();
        frustum.classify_box(bounds) == Containment::Outside
    });
    if is_outside_all_frusta {
        return Some(VisibilityProblem::OutsideAllFrusta);
    }
    let size = bounds.size();
    if size.length() < MIN_ANGULAR_SIZE * bounds.center().distance(view.head) {
        return Some(VisibilityProblem::TooSmall);
    }
    let to_head = view.head - find_nearest_point(bounds, view.head);
    if to_head.length() < MIN_HEAD_CLEARANCE {
        return is_narrow(bounds).then_some(VisibilityProblem::OverlapsViewer);
    }
    let side_areas = size.yzx() * size.zxy();
    let projected_area = side_areas.dot(to_head.normalize().abs());
    if projected_area < MIN_PROJECTED_AREA_FRACTION * side_areas.max_element() {
        return Some(VisibilityProblem::EdgeOn);
    }
    None
}

/// Returns whether `model` has a surface within one metre above or below the viewer's feet.
pub(super) fn has_floor(model: &Model, config: &Config) -> bool {
    let feet = config.view.head.with_y(config.room.floor_center.y);
    intersects_segment(model, feet, DVec3::Y)
}

/// Returns whether a small model with `bounds` stands where the viewer does.
pub(super) fn is_at_feet(bounds: &Aabb, config: &Config) -> bool {
    let feet = config.view.head.with_y(config.room.floor_center.y);
    bounds.size().max_element() < MAX_EXTENT_AT_FEET
        && bounds.center().with_y(bounds.min.y).distance(feet) < MAX_FEET_DISTANCE
}

fn is_narrow(bounds: &Aabb) -> bool {
    let size = bounds.size();
    size.x.min(size.z) < MIN_WALKABLE_WIDTH
}

fn find_nearest_point(bounds: &Aabb, point: DVec3) -> DVec3 {
    point.clamp(bounds.min, bounds.max)
}

/// Returns whether a triangle crosses the segment from `center + half_extent` to
/// `center - half_extent`.
fn intersects_segment(model: &Model, center: DVec3, half_extent: DVec3) -> bool {
    let is_in_range = |object: &&Object| {
        let nearest_point = find_nearest_point(&model.object_bounds(object), center);
        center.distance(nearest_point) < half_extent.length()
    };
    model.objects.par_iter().filter(is_in_range).any(|object| {
        let mesh_from_room = object.transform.inverse();
        let origin = mesh_from_room.transform_point3(center + half_extent);
        let direction = mesh_from_room.transform_vector3(-half_extent);
        model.meshes[object.mesh].triangles().any(|corners| {
            meet_triangle(origin, direction, corners).is_some_and(|distance| distance < 2.0)
        })
    })
}
