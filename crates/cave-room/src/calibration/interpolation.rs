//! Interpolation between the points of a calibration grid.

use std::ops::{Add, Mul};

use cave_geometry::{clip::SQUARE, homography};
use glam::{DVec2, IVec2, UVec2, Vec2, Vec3, ivec2};

use super::grid::{Grid, GridPoint};

/// Some files mark a point without data with a huge number. A spline does not use a neighbour with
/// a component of this size.
const MAX_NEIGHBOR_COMPONENT: f32 = 1e9;

/// How the points inside a grid's cells are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interpolation {
    /// Bilinear in each cell.
    Linear,
    /// A homography in each cell, which preserves straight lines as a tilted projector does.
    Keystone,
    /// A bicubic Catmull-Rom spline through the points.
    Smooth,
}

impl Interpolation {
    /// Returns the point at `fraction` of the cell whose first corner has the index `cell`. A point
    /// with zero weight has no effect, so it may be missing or out of bounds.
    pub fn evaluate(self, grid: &Grid, cell: UVec2, fraction: Vec2) -> GridPoint {
        let cell = cell.as_ivec2();
        match self {
            _ if fraction == Vec2::ZERO => grid.get_point(cell),
            Self::Linear => interpolate_bilinear(grid, cell, fraction),
            Self::Keystone => interpolate_projective(grid, cell, fraction)
                .unwrap_or_else(|| interpolate_bilinear(grid, cell, fraction)),
            Self::Smooth => interpolate_bicubic(grid, cell, fraction),
        }
    }
}

fn interpolate_bilinear(grid: &Grid, cell: IVec2, fraction: Vec2) -> GridPoint {
    let interpolate_row = |index: IVec2| {
        let left = grid.get_point(index);
        if fraction.x == 0.0 {
            left
        } else {
            left.lerp(grid.get_point(index + IVec2::X), fraction.x)
        }
    };
    let first_row = interpolate_row(cell);
    if fraction.y == 0.0 {
        first_row
    } else {
        first_row.lerp(interpolate_row(cell + IVec2::Y), fraction.y)
    }
}

/// Returns `None` if a corner of the cell is missing, or if the cell is not convex.
fn interpolate_projective(grid: &Grid, cell: IVec2, fraction: Vec2) -> Option<GridPoint> {
    // The last row and column are the far edges of the cells before them.
    let first_corner = cell.min(grid.size.as_ivec2() - 2);
    let fraction = fraction + (cell - first_corner).as_vec2();
    let corners = SQUARE.map(|corner| grid.get_point(first_corner + corner.as_ivec2()));
    let raster = map_to_quadrilateral(corners.map(|corner| corner.raster.extend(0.0)), fraction)?;
    Some(GridPoint {
        raster: raster.truncate(),
        value: map_to_quadrilateral(corners.map(|corner| corner.value), fraction)?,
        ..interpolate_bilinear(grid, first_corner, fraction)
    })
}

/// Maps `fraction` by the homography from the unit square to `corners`, which are roughly coplanar.
fn map_to_quadrilateral(corners: [Vec3; 4], fraction: Vec2) -> Option<Vec3> {
    let corners = corners.map(|corner| corner.as_dvec3());
    // The corners' homogeneous weights are the same in any affine coordinates of their plane.
    let diagonals = [corners[2] - corners[0], corners[3] - corners[1]];
    let plane_from_square = homography(corners.map(|corner| {
        DVec2::from(diagonals.map(|axis| (corner - corners[0]).dot(axis) / axis.length_squared()))
    }))?;
    let terms = corners.into_iter().zip(SQUARE).map(|(corner, square_corner)| {
        let bilinear_weight = (1.0 - (fraction.as_dvec2() - square_corner).abs()).element_product();
        corner.extend(1.0) * bilinear_weight * (plane_from_square * square_corner.extend(1.0)).z
    });
    let point = terms.reduce(Add::add)?.project().as_vec3();
    point.is_finite().then_some(point)
}

fn interpolate_bicubic(grid: &Grid, cell: IVec2, fraction: Vec2) -> GridPoint {
    const OFFSETS: [i32; 4] = [-1, 0, 1, 2];
    let rows = OFFSETS.map(|y| {
        interpolate_cubic(OFFSETS.map(|x| grid.get_point(cell + ivec2(x, y))), fraction.x)
    });
    interpolate_cubic(rows, fraction.y)
}

/// Interpolates between the two middle `points`. The outer two may be missing.
fn interpolate_cubic(points: [GridPoint; 4], fraction: f32) -> GridPoint {
    let [before, start, end, after] = points;
    if fraction == 0.0 {
        return start;
    }
    let is_present = |point: GridPoint| {
        point.raster.abs().cmplt(Vec2::splat(MAX_NEIGHBOR_COMPONENT)).all()
            && point.value.abs().cmplt(Vec3::splat(MAX_NEIGHBOR_COMPONENT)).all()
    };
    // The spline deviates from the chord according to the second differences at the chord's ends.
    // Where one is unknown, the other is used, which reproduces a parabola up to the grid's edge.
    let (start_triple, end_triple) = match (is_present(before), is_present(after)) {
        (true, true) => ([before, start, end], [start, end, after]),
        (true, false) => ([before, start, end], [before, start, end]),
        (false, true) => ([start, end, after], [start, end, after]),
        (false, false) => return start.lerp(end, fraction),
    };
    let triples = [start_triple, end_triple];
    let chord = start.lerp(end, fraction);
    let rasters = triples.map(|triple| triple.map(|point| point.raster));
    let values = triples.map(|triple| triple.map(|point| point.value));
    GridPoint {
        raster: chord.raster + compute_chord_deviation(rasters, fraction),
        value: chord.value + compute_chord_deviation(values, fraction),
        ..chord
    }
}

/// `triples` are the consecutive points that give the second difference at each end of the chord.
fn compute_chord_deviation<T>(triples: [[T; 3]; 2], fraction: f32) -> T
where
    T: Add<Output = T> + Mul<f32, Output = T>,
{
    let [at_start, at_end] = triples.map(|[first, middle, last]| first + middle * -2.0 + last);
    (at_start * (1.0 - fraction) + at_end * fraction) * (0.5 * fraction * (fraction - 1.0))
}
