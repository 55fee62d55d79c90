//! Fits a box to a prototype, whose rotation may be baked into its vertices.

use cave_geometry::Aabb;
use glam::{Affine3A, DAffine3, DMat3, DVec3, Vec3Swizzles};

use super::surface::Surface;

/// A rotated box is used if its area is below this fraction of that of the axis-aligned one.
const MAX_ROTATED_AREA_FRACTION: f64 = 0.99;

/// Returns the transform from the cube from -1 to 1 to a box that contains `surfaces`. `bounds` is
/// their axis-aligned box. The box is tight if they form a cuboid.
pub(super) fn fit_oriented_box(surfaces: &[Surface], bounds: &Aabb) -> Affine3A {
    let Some(axes) = find_face_axes(surfaces) else {
        return compute_box_transform(DMat3::IDENTITY, bounds);
    };
    let mut rotated_bounds = Aabb::EMPTY;
    for position in surfaces.iter().flat_map(|surface| surface.mesh.positions()) {
        let rotated = axes.transpose() * position;
        rotated_bounds = rotated_bounds.union(Aabb { min: rotated, max: rotated });
    }
    let compute_area = |bounds: &Aabb| bounds.size().dot(bounds.size().yzx());
    if compute_area(&rotated_bounds) < MAX_ROTATED_AREA_FRACTION * compute_area(bounds) {
        compute_box_transform(axes, &rotated_bounds)
    } else {
        compute_box_transform(DMat3::IDENTITY, bounds)
    }
}

/// Returns orthonormal axes along the normal and the shortest edge of the largest triangle. In half
/// of a rectangle, that edge is a side of the rectangle.
fn find_face_axes(surfaces: &[Surface]) -> Option<DMat3> {
    let compute_normal = |[first, second, third]: [DVec3; 3]| (second - first).cross(third - first);
    let triangles = surfaces.iter().flat_map(|surface| surface.mesh.triangles());
    let largest =
        triangles.max_by_key(|&triangle| compute_normal(triangle).length_squared().to_bits())?;
    let [first, second, third] = largest;
    let edges = [second - first, third - second, first - third];
    let tangent = edges.into_iter().min_by_key(|edge| edge.length_squared().to_bits())?;
    let tangent = tangent.try_normalize()?;
    let normal = compute_normal(largest).try_normalize()?;
    Some(DMat3::from_cols(tangent, normal.cross(tangent), normal))
}

fn compute_box_transform(axes: DMat3, bounds: &Aabb) -> Affine3A {
    let matrix = axes * DMat3::from_diagonal(bounds.size() / 2.0);
    DAffine3::from_mat3_translation(matrix, axes * bounds.center()).as_affine3a()
}
