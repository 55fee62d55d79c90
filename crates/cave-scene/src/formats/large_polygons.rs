//! Triangulates polygons with many corners in O(n log n) time, by monotone decomposition.

use glam::{DVec2, DVec3, I64Vec2, Vec3};
use i_overlay::core::fill_rule::FillRule;
use i_overlay::core::overlay::IntOverlayOptions;
use i_overlay::core::simplify::Simplify;
use i_overlay::i_float::int::point::IntPoint;

use super::monotone_sweep::{list_edges, triangulate_contours};
use crate::load_guard::reserve_memory;

/// The polygon is scaled to this size on the triangulator's integer grid.
const GRID_SIZE: f64 = (1 << 28) as f64;
/// An estimate of the size of a corner's two sweep events, frontier nodes and triangle.
const SCRATCH_BYTES_PER_CORNER: usize = 400;
/// The number of self-intersections is estimated from all pairs of this many edges.
const SAMPLED_EDGE_COUNT: usize = 256;
/// Resolving self-intersections takes time and memory for each, and their number can be quadratic.
const MAX_INTERSECTIONS_PER_CORNER: usize = 10;
/// Resolving self-intersections may compare all pairs of edges whose ranges of X overlap.
const MAX_OVERLAPPING_EDGE_PAIRS: usize = 100_000_000;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "a polygon of {corner_count} corners touches or crosses itself, and is too complex to \
     triangulate; export the model as triangles"
)]
pub(super) struct PolygonTooComplex {
    corner_count: usize,
}

/// Returns three indices into `polygon` for each triangle, wound like the polygon. Returns no
/// indices if `polygon` has no area, or intersects itself so often that it has no useful interior.
pub(super) fn triangulate_by_sweep(polygon: &[[f32; 3]]) -> Result<Vec<usize>, PolygonTooComplex> {
    reserve_memory("the geometry", polygon.len() * SCRATCH_BYTES_PER_CORNER);
    let corners = project_to_grid(polygon);
    if estimate_intersection_count(&corners) > MAX_INTERSECTIONS_PER_CORNER * corners.len() {
        return Ok(Vec::new());
    }
    let triangles = match triangulate_simple_polygon(&corners) {
        Some(triangles) => triangles,
        None if count_overlapping_edge_pairs(&corners) > MAX_OVERLAPPING_EDGE_PAIRS => {
            return Err(PolygonTooComplex { corner_count: corners.len() });
        }
        None => triangulate_contours(&resolve_intersections(&corners)).unwrap_or_default(),
    };

    // The contours have a new point at each self-intersection.
    let mut sorted_corners: Vec<_> = corners.into_iter().zip(0..).collect();
    sorted_corners.sort_unstable_by_key(|&(corner, index)| (corner.to_array(), index));
    Ok(triangles.as_flattened().iter().map(|&point| find_nearest(&sorted_corners, point)).collect())
}

/// Returns `None` unless the triangles have the count and the exact area of a simple polygon's.
fn triangulate_simple_polygon(corners: &[I64Vec2]) -> Option<Vec<[I64Vec2; 3]>> {
    let edges = list_edges(corners).filter(|[start, end]| start != end);
    let outline: Vec<_> = edges.map(|[start, _]| start).collect();
    let triangles = triangulate_contours(std::slice::from_ref(&outline))?;
    let area: i128 = triangles.iter().map(|triangle| compute_double_area(triangle)).sum();
    let has_expected_count = triangles.len() + 2 == outline.len();
    (has_expected_count && area == compute_double_area(&outline)).then_some(triangles)
}

fn compute_double_area(outline: &[I64Vec2]) -> i128 {
    list_edges(outline).map(|[start, end]| i128::from(start.perp_dot(end))).sum()
}

/// Counts the pairs of edges whose ranges of X overlap.
fn count_overlapping_edge_pairs(corners: &[I64Vec2]) -> usize {
    let to_range = |[start, end]: [I64Vec2; 2]| (start.x.min(end.x), start.x.max(end.x));
    let mut ranges: Vec<_> = list_edges(corners).map(to_range).collect();
    ranges.sort_unstable();
    let count_later_overlaps = |(index, &(_, max_x)): (usize, &(i64, i64))| {
        ranges[index + 1..].partition_point(|&(min_x, _)| min_x < max_x)
    };
    ranges.iter().enumerate().map(count_later_overlaps).sum()
}

/// Returns contours that meet only at their points, with the polygon's interior to their left.
fn resolve_intersections(corners: &[I64Vec2]) -> Vec<Vec<I64Vec2>> {
    let outline: Vec<_> =
        corners.iter().map(|corner| IntPoint::new(corner.x as i32, corner.y as i32)).collect();
    let options = IntOverlayOptions {
        preserve_input_collinear: true,
        preserve_output_collinear: true,
        ..IntOverlayOptions::default()
    };
    let contours = outline.simplify(FillRule::NonZero, options).into_iter().flatten();
    let to_vector = |point: IntPoint<i32>| I64Vec2::new(point.x.into(), point.y.into());
    contours.map(|contour| contour.into_iter().map(to_vector).collect()).collect()
}

/// Projects `polygon` along the axis nearest to its normal, so that it is counter-clockwise.
fn project_to_grid(polygon: &[[f32; 3]]) -> Vec<I64Vec2> {
    let origin = Vec3::from(polygon[0]).as_dvec3();
    let offsets: Vec<_> =
        polygon.iter().map(|&corner| Vec3::from(corner).as_dvec3() - origin).collect();
    let normal: DVec3 = offsets.array_windows().map(|&[start, end]| start.cross(end)).sum();
    let axis = normal.abs().max_position();
    let extent = offsets.iter().map(|offset| offset.abs().max_element()).fold(0.0, f64::max);
    let scale = DVec2::new(1.0, normal[axis].signum()) * GRID_SIZE / extent;
    let project = |offset: &DVec3| DVec2::new(offset[(axis + 1) % 3], offset[(axis + 2) % 3]);
    offsets.iter().map(|offset| (project(offset) * scale).round().as_i64vec2()).collect()
}

fn estimate_intersection_count(corners: &[I64Vec2]) -> usize {
    let stride = corners.len().div_ceil(SAMPLED_EDGE_COUNT);
    let edges: Vec<[I64Vec2; 2]> = corners.array_windows().step_by(stride).copied().collect();
    let separates = |[start, end]: [I64Vec2; 2], points: [I64Vec2; 2]| {
        let [first, second] = points.map(|point| (end - start).perp_dot(point - start).signum());
        first * second < 0
    };
    let mut sampled_count = 0;
    for (index, &edge) in edges.iter().enumerate() {
        let crosses = |&&other: &&[I64Vec2; 2]| separates(edge, other) && separates(other, edge);
        sampled_count += edges[..index].iter().filter(crosses).count();
    }
    sampled_count * stride * stride
}

/// Returns the index of the corner nearest to `point`. `sorted_corners` is sorted by X, then Y.
fn find_nearest(sorted_corners: &[(I64Vec2, usize)], point: I64Vec2) -> usize {
    let split = sorted_corners.partition_point(|(corner, _)| corner.to_array() < point.to_array());
    let (before, after) = sorted_corners.split_at(split);
    let mut nearest = (i64::MAX, 0);
    let mut visit_corner = |&(corner, index): &(I64Vec2, usize)| {
        nearest = nearest.min((corner.distance_squared(point), index));
        let can_improve = (corner.x - point.x).pow(2) < nearest.0;
        can_improve.then_some(())
    };
    after.iter().try_for_each(&mut visit_corner);
    before.iter().rev().try_for_each(&mut visit_corner);
    nearest.1
}
