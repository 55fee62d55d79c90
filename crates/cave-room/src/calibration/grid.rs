//! The grid of measurements that every calibration format is converted to.

use glam::{DAffine3, DVec2, DVec3, IVec2, UVec2, Vec2, Vec3};

use crate::config::{CalibrationFrustum, Region};

/// The size limit of a calibration file, before and after decompression. A grid point for each
/// pixel of an 8K projector takes 405 MiB.
pub(super) const MAX_FILE_BYTES: u64 = 512 << 20;
/// The number of grid points, of three `f32` each, that fit in [`MAX_FILE_BYTES`].
const MAX_GRID_POINTS: usize = MAX_FILE_BYTES as usize / 12;

/// One measurement of a calibration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GridPoint {
    /// The position in the projector's image, normalized, with the origin at the lower left.
    pub raster: Vec2,
    /// The content shown at `raster`, as defined by [`GridValueKind`]. It is not finite where
    /// nothing is shown.
    pub value: Vec3,
    /// The factor applied to linear light.
    pub intensity: f32,
}

impl GridPoint {
    pub(super) const MISSING: Self = Self { raster: Vec2::NAN, value: Vec3::NAN, intensity: 0.0 };

    /// Interpolates linearly from `self`, at `fraction` 0, to `other`, at 1.
    pub fn lerp(self, other: Self, fraction: f32) -> Self {
        Self {
            raster: self.raster.lerp(other.raster, fraction),
            value: self.value.lerp(other.value, fraction),
            intensity: self.intensity + (other.intensity - self.intensity) * fraction,
        }
    }
}

/// A rectangular grid of at least 2 × 2 points.
pub(crate) struct Grid {
    /// The column count and the row count.
    pub size: UVec2,
    /// The points in row-major order.
    pub points: Vec<GridPoint>,
}

/// The error for a grid size that is fractional, too small or too large.
#[derive(Debug, thiserror::Error)]
#[error(
    "the grid has {column_count} by {row_count} points; each side needs at least 2, and the limit \
     is {MAX_GRID_POINTS} in total"
)]
pub(super) struct GridSizeError {
    column_count: f64,
    row_count: f64,
}

impl Grid {
    /// Validates the size that a file declares, so that nothing is allocated for an invalid one.
    pub(super) fn validate_size(column_count: f64, row_count: f64) -> Result<UVec2, GridSizeError> {
        let is_valid_count = |count: f64| count >= 2.0 && count.fract() == 0.0;
        let is_within_limit = column_count * row_count <= MAX_GRID_POINTS as f64;
        if is_valid_count(column_count) && is_valid_count(row_count) && is_within_limit {
            Ok(DVec2::new(column_count, row_count).as_uvec2())
        } else {
            Err(GridSizeError { column_count, row_count })
        }
    }

    /// Returns the point at `index`, or [`GridPoint::MISSING`] if that is outside the grid.
    pub(super) fn get_point(&self, index: IVec2) -> GridPoint {
        // A negative index wraps to a large one.
        let index = index.as_uvec2();
        if index.cmplt(self.size).all() {
            self.points[(index.y * self.size.x + index.x) as usize]
        } else {
            GridPoint::MISSING
        }
    }

    /// Returns the grid whose values equal their raster positions.
    pub(super) fn identity() -> Self {
        let points = [Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE].map(|raster| GridPoint {
            raster,
            value: raster.extend(0.0),
            intensity: 1.0,
        });
        Self { size: UVec2::splat(2), points: points.into() }
    }
}

/// The meaning of the value at each point of a calibration grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum GridValueKind {
    /// UV coordinates, from the lower left, in this part of the projector's region.
    RegionUv(Region),
    /// UV coordinates in the image of a virtual camera.
    ViewUv {
        /// The camera's orientation and field of view.
        frustum: CalibrationFrustum,
        /// The camera's position in room space.
        eye: DVec3,
    },
    /// 3D points on the screen.
    Points {
        /// The transform from the file's coordinates to room space.
        room_from_file: DAffine3,
    },
}
