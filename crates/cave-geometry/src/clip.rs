//! Sutherland-Hodgman polygon clipping, against one boundary at a time.
//!
//! Polygons are lists of vertices, and keep their winding order. A polygon that is entirely clipped
//! is returned empty. If a concave polygon is split, its parts stay joined along the boundary.

use std::ops::{Add, Mul, Sub};

use glam::{DVec2, DVec3, dvec2};

use super::{Camera, Plane};

/// The screen's corners in normalised device coordinates, anticlockwise, such that its edges come
/// in the order left, bottom, right, top.
pub const SCREEN: [DVec2; 4] =
    [dvec2(-1.0, 1.0), dvec2(-1.0, -1.0), dvec2(1.0, -1.0), dvec2(1.0, 1.0)];

/// The unit square, anticlockwise from the origin.
pub const SQUARE: [DVec2; 4] = [DVec2::ZERO, DVec2::X, DVec2::ONE, DVec2::Y];

/// Returns the part of `polygon` that is in front of `plane`.
pub fn to_plane(polygon: &[DVec3], plane: &Plane) -> Vec<DVec3> {
    clip_to_half_space(polygon, |point| plane.distance(point))
}

/// Returns the part of a world-space `polygon` that is beyond the near plane of `camera`, for which
/// the perspective divide is safe.
pub fn to_near_plane(polygon: &[DVec3], camera: &Camera) -> Vec<DVec3> {
    let [.., near, _far] = camera.frustum().planes;
    to_plane(polygon, &near)
}

/// Returns the part of `polygon` to the left of the line from `start` through `end`.
pub fn to_edge(polygon: &[DVec2], start: DVec2, end: DVec2) -> Vec<DVec2> {
    clip_to_half_space(polygon, |point| (end - start).perp_dot(point - start))
}

/// Returns the part of `polygon`, in normalised device coordinates, that is inside [`SCREEN`].
pub fn to_screen(polygon: &[DVec2]) -> Vec<DVec2> {
    to_convex(polygon, &SCREEN)
}

/// Returns the part of `polygon` inside the polygon `convex`, which may have either winding order.
pub fn to_convex(polygon: &[DVec2], convex: &[DVec2]) -> Vec<DVec2> {
    let area = signed_area(convex);
    if area == 0.0 {
        return Vec::new();
    }
    let is_anticlockwise = area > 0.0;
    let mut clipped = polygon.to_vec();
    for (start, end) in edges(convex) {
        clipped = if is_anticlockwise {
            to_edge(&clipped, start, end)
        } else {
            to_edge(&clipped, end, start)
        };
    }
    clipped
}

/// Returns the area of `polygon`, which is negative if it is clockwise.
pub fn signed_area(polygon: &[DVec2]) -> f64 {
    edges(polygon).map(|(start, end)| start.perp_dot(end)).sum::<f64>() / 2.0
}

/// Returns the start and end vertex of each edge of `polygon`, including the closing edge.
pub fn edges<P: Copy>(polygon: &[P]) -> impl Iterator<Item = (P, P)> {
    polygon.iter().copied().zip(polygon.iter().copied().cycle().skip(1))
}

/// Returns the part of `polygon` where `signed_distance` is not negative.
fn clip_to_half_space<P>(polygon: &[P], signed_distance: impl Fn(P) -> f64) -> Vec<P>
where
    P: Copy + Add<Output = P> + Sub<Output = P> + Mul<f64, Output = P>,
{
    let mut clipped = Vec::with_capacity(polygon.len() + 1);
    for (start, end) in edges(polygon) {
        let start_distance = signed_distance(start);
        let end_distance = signed_distance(end);
        if start_distance >= 0.0 {
            clipped.push(start);
        }
        // A vertex on the boundary is not an intersection, or it would be emitted twice.
        if start_distance.min(end_distance) < 0.0 && start_distance.max(end_distance) > 0.0 {
            let fraction = start_distance / (start_distance - end_distance);
            clipped.push(start + (end - start) * fraction);
        }
    }
    clipped
}
