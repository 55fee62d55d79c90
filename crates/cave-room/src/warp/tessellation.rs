//! Adaptive tessellation: approximates a grid, which may have a point for each pixel, with few
//! triangles.
//!
//! The grid is bisected until each patch is bilinear within a tolerance. Each patch then becomes a
//! triangle fan through all vertices on its boundary, including those of smaller neighbours, so
//! that the mesh has no T-junctions.

use cave_geometry::clip;
use glam::{DVec2, DVec3, UVec2, uvec2};

use super::Triangle;
use super::error::WarpError;
use super::grid_sampler::{GridSample, GridSampler};

/// The permitted position errors, as fractions of the image, in the order in which they are tried.
/// The first is a tenth of a pixel at 4K. The others are for grids so noisy that they would exceed
/// [`MAX_PATCH_COUNT`].
const POSITION_TOLERANCES: [f64; 3] = [0.1 / 3840.0, 0.3 / 3840.0, 1.0 / 3840.0];
const INTENSITY_TOLERANCE: f64 = 0.002;
const MAX_PATCH_COUNT: usize = 300_000;

/// An indexed triangle mesh over the grid. No triangle touches a missing grid point.
pub(super) struct Tessellation {
    pub samples: Vec<GridSample>,
    pub triangles: Vec<Triangle>,
}

pub(super) fn tessellate_grid(sampler: &GridSampler) -> Result<Tessellation, WarpError> {
    let screen_extent = estimate_screen_extent(sampler);
    let whole_grid = Patch { min: UVec2::ZERO, max: sampler.size - 1 };
    for position_tolerance in POSITION_TOLERANCES {
        let tessellator = Tessellator { sampler, position_tolerance, screen_extent };
        let patches = tessellator.subdivide(whole_grid);
        if patches.len() <= MAX_PATCH_COUNT {
            return Ok(triangulate_patches(sampler, &patches));
        }
    }
    Err(WarpError::TooNoisy { max_patch_count: MAX_PATCH_COUNT })
}

/// Returns the longest side of the screen's bounding box, in metres.
fn estimate_screen_extent(sampler: &GridSampler) -> f64 {
    let mut min = DVec3::MAX;
    let mut max = DVec3::MIN;
    for sample in sampler.coarse_samples() {
        min = min.min(sample.point);
        max = max.max(sample.point);
    }
    (max - min).max_element().max(1e-3)
}

fn triangulate_patches(sampler: &GridSampler, patches: &[Patch]) -> Tessellation {
    let mut samples = Vec::new();
    let mut vertex_indices: Vec<Option<u32>> = vec![None; sampler.size.element_product() as usize];
    let to_offset = |index: UVec2| (index.y * sampler.size.x + index.x) as usize;
    for corner in patches.iter().flat_map(|patch| patch.corners()) {
        let vertex_index = &mut vertex_indices[to_offset(corner)];
        if vertex_index.is_none() {
            samples.extend(sampler.sample(corner));
            *vertex_index = Some(samples.len() as u32 - 1);
        }
    }

    let mut triangles = Vec::new();
    for &patch in patches {
        let boundary: Vec<u32> =
            patch.boundary().filter_map(|index| vertex_indices[to_offset(index)]).collect();
        let center_index = samples.len() as u32;
        if let Some(corners) = CornerSamples::from_patch(sampler, patch) {
            samples.push(corners.interpolate(DVec2::splat(0.5)));
        }
        triangles.extend(clip::edges(&boundary).map(|(start, end)| [center_index, start, end]));
    }
    Tessellation { samples, triangles }
}

/// A rectangle of grid points. Both bounds are inclusive.
#[derive(Clone, Copy)]
struct Patch {
    min: UVec2,
    max: UVec2,
}

#[derive(Clone, Copy)]
enum Axis {
    Horizontal,
    Vertical,
}

impl Patch {
    fn cell_counts(self) -> UVec2 {
        self.max - self.min
    }

    fn center(self) -> UVec2 {
        (self.min + self.max) / 2
    }

    fn longer_axis(self) -> Axis {
        let cell_counts = self.cell_counts();
        if cell_counts.x > cell_counts.y { Axis::Horizontal } else { Axis::Vertical }
    }

    /// Returns the corners in row-major order.
    fn corners(self) -> [UVec2; 4] {
        let Self { min, max } = self;
        [min, uvec2(max.x, min.y), uvec2(min.x, max.y), max]
    }

    fn points(self) -> impl Iterator<Item = UVec2> {
        let Self { min, max } = self;
        (min.y..=max.y).flat_map(move |y| (min.x..=max.x).map(move |x| uvec2(x, y)))
    }

    /// Returns the points on the boundary, in order around the patch.
    fn boundary(self) -> impl Iterator<Item = UVec2> {
        let Self { min, max } = self;
        let first_row = (min.x..max.x).map(move |x| uvec2(x, min.y));
        let last_column = (min.y..max.y).map(move |y| uvec2(max.x, y));
        let last_row = (min.x..max.x).rev().map(move |x| uvec2(x + 1, max.y));
        let first_column = (min.y..max.y).rev().map(move |y| uvec2(min.x, y + 1));
        first_row.chain(last_column).chain(last_row).chain(first_column)
    }

    /// Halves the patch's extent along `axis`.
    fn bisect(self, axis: Axis) -> [Self; 2] {
        let Self { min, max } = self;
        let center = self.center();
        match axis {
            Axis::Horizontal => {
                [Self { min, max: max.with_x(center.x) }, Self { min: min.with_x(center.x), max }]
            }
            Axis::Vertical => {
                [Self { min, max: max.with_y(center.y) }, Self { min: min.with_y(center.y), max }]
            }
        }
    }
}

/// The samples at a patch's corners. "Lower" is the row with the smaller index.
struct CornerSamples {
    lower_left: GridSample,
    lower_right: GridSample,
    upper_left: GridSample,
    upper_right: GridSample,
}

impl CornerSamples {
    /// Returns `None` if any corner is missing.
    fn from_patch(sampler: &GridSampler, patch: Patch) -> Option<Self> {
        let [lower_left, lower_right, upper_left, upper_right] = patch.corners();
        Some(Self {
            lower_left: sampler.sample(lower_left)?,
            lower_right: sampler.sample(lower_right)?,
            upper_left: sampler.sample(upper_left)?,
            upper_right: sampler.sample(upper_right)?,
        })
    }

    fn interpolate(&self, fraction: DVec2) -> GridSample {
        let lower = self.lower_left * (1.0 - fraction.x) + self.lower_right * fraction.x;
        let upper = self.upper_left * (1.0 - fraction.x) + self.upper_right * fraction.x;
        lower * (1.0 - fraction.y) + upper * fraction.y
    }
}

enum PatchAction {
    Keep,
    Discard,
    Bisect(Axis),
}

struct Tessellator<'a> {
    sampler: &'a GridSampler,
    /// The permitted error, as a fraction of the image and of `screen_extent`.
    position_tolerance: f64,
    /// The size of the screen in metres.
    screen_extent: f64,
}

impl Tessellator<'_> {
    /// Returns the parts of `patch` that are bilinear within the tolerances.
    fn subdivide(&self, patch: Patch) -> Vec<Patch> {
        match self.choose_action(patch) {
            PatchAction::Keep => vec![patch],
            PatchAction::Discard => Vec::new(),
            PatchAction::Bisect(axis) => {
                let [first_half, second_half] = patch.bisect(axis);
                let (mut patches, second_patches) =
                    rayon::join(|| self.subdivide(first_half), || self.subdivide(second_half));
                patches.extend(second_patches);
                patches
            }
        }
    }

    fn choose_action(&self, patch: Patch) -> PatchAction {
        let is_single_cell = patch.cell_counts() == UVec2::ONE;
        let Some(corners) = CornerSamples::from_patch(self.sampler, patch) else {
            let is_missing = |index| self.sampler.sample(index).is_none();
            return if is_single_cell || patch.points().all(is_missing) {
                PatchAction::Discard
            } else {
                PatchAction::Bisect(patch.longer_axis())
            };
        };
        let Patch { min, max } = patch;
        let error_at = |index: UVec2| {
            let fraction = (index - min).as_dvec2() / patch.cell_counts().as_dvec2();
            match self.sampler.sample(index) {
                Some(sample) => self.measure_error(sample, corners.interpolate(fraction)),
                None => f64::INFINITY,
            }
        };

        let center = patch.center();
        let horizontal_error =
            error_at(uvec2(center.x, min.y)).max(error_at(uvec2(center.x, max.y)));
        let vertical_error = error_at(uvec2(min.x, center.y)).max(error_at(uvec2(max.x, center.y)));
        if horizontal_error.max(vertical_error) > 1.0 && horizontal_error != vertical_error {
            let axis =
                if horizontal_error > vertical_error { Axis::Horizontal } else { Axis::Vertical };
            return PatchAction::Bisect(axis);
        }

        // A triangle fan deviates from a twisted bilinear patch by this much.
        let twist_error = self.measure_error(
            corners.lower_left + corners.upper_right,
            corners.lower_right + corners.upper_left,
        ) / 16.0;
        if is_single_cell
            || (twist_error <= 1.0 && patch.points().all(|index| error_at(index) <= 1.0))
        {
            PatchAction::Keep
        } else {
            PatchAction::Bisect(patch.longer_axis())
        }
    }

    /// Returns the largest difference between two samples, as a multiple of its tolerance.
    fn measure_error(&self, first: GridSample, second: GridSample) -> f64 {
        let raster_error_squared = first.raster.distance_squared(second.raster);
        let point_error_squared =
            first.point.distance_squared(second.point) / self.screen_extent.powi(2);
        let position_error = raster_error_squared.max(point_error_squared).sqrt();
        let intensity_error = (first.intensity - second.intensity).abs();
        (position_error / self.position_tolerance).max(intensity_error / INTENSITY_TOLERANCE)
    }
}
