//! Ray-triangle intersection.

use glam::DVec3;

/// The margin of the barycentric coordinates, so that no ray passes between adjacent triangles.
const EDGE_TOLERANCE: f64 = 1e-7;

/// Intersects a ray with either side of a triangle, by Cramer's rule. Returns the distance from
/// `origin` in multiples of `direction`.
pub fn meet_triangle(origin: DVec3, direction: DVec3, vertices: [DVec3; 3]) -> Option<f64> {
    let [first, second, third] = vertices;
    let edge_u = second - first;
    let edge_v = third - first;
    let offset = origin - first;
    let normal = edge_u.cross(edge_v);
    let offset_cross_direction = offset.cross(direction);
    let determinant = direction.dot(normal);
    let u = -offset_cross_direction.dot(edge_v) / determinant;
    let v = offset_cross_direction.dot(edge_u) / determinant;
    let distance = -offset.dot(normal) / determinant;
    let is_inside = u >= -EDGE_TOLERANCE && v >= -EDGE_TOLERANCE && u + v <= 1.0 + EDGE_TOLERANCE;
    (is_inside && distance >= 0.0).then_some(distance)
}
