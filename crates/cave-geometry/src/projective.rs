//! Homographies: projective transforms of the plane, which preserve straight lines.

use glam::{DMat3, DVec2};

/// Weights outside these limits indicate a concave or nearly degenerate quadrilateral.
const MIN_WEIGHT: f64 = 1e-3;
const MAX_WEIGHT: f64 = 1e3;

/// Returns the homography that maps the unit square's corners, anticlockwise from the origin, to
/// `corners`. Returns `None` unless `corners` form a convex quadrilateral, of either winding order.
pub fn homography(corners: [DVec2; 4]) -> Option<DMat3> {
    let [origin, right, opposite, up] = corners.map(|corner| corner.extend(1.0));
    // Solves for the homogeneous weights with which `right + up - origin` equals `opposite`.
    // A concave corner makes one of them negative.
    let weights = DMat3::from_cols(right, up, -origin).try_inverse()? * opposite;
    let is_convex = weights.min_element() > MIN_WEIGHT && weights.max_element() < MAX_WEIGHT;
    if !is_convex {
        return None;
    }
    let right = right * weights.x;
    let up = up * weights.y;
    let origin = origin * weights.z;
    Some(DMat3::from_cols(right - origin, up - origin, origin))
}
