//! Splats: oriented boxes that replace geometry which is too small to resolve. They keep its
//! position, spread, projected area and mean colour.

use glam::{Affine3A, Mat3, Vec2, Vec3};
use serde::{Deserialize, Serialize};

/// A splat replaces the geometry in a grid cell whose side is this multiple of the LOD error.
pub(in crate::prepare) const CELL_SIZE_PER_ERROR: f32 = 4.0;
/// The smallest area of a splat, as a multiple of the squared LOD error. Smaller splats are combined.
const MIN_AREA_PER_SQUARED_ERROR: f32 = 1.0;
/// The largest area of a merged splat, as a multiple of the area of its box. Any more would be
/// hidden behind other geometry of the same cell. The excess over 1 closes gaps between neighbours.
pub(super) const MAX_FILL: f32 = 1.1;
/// A splat is sparse if its area is below this multiple of the area of its box.
const MAX_SPARSE_FILL: f32 = 0.5;
/// A splat is sparse if its area is below this multiple of the squared LOD error.
const MAX_SPARSE_AREA: f32 = 3.0;
/// A splat is one-sided if its [`Splat::front`] is at least this long.
pub(super) const MIN_ONE_SIDED_LENGTH: f32 = 0.98;
/// Axes whose correlation is below this are not rotated. The principal axes of a square are
/// arbitrary, and randomly rotated squares would not tile a wall.
const MIN_CORRELATION: f32 = 0.15;
/// Splats merge into a tile if parallel tiles have this fraction of their area.
const MIN_TILE_AREA_FRACTION: f32 = 0.75;
const MIN_PARALLEL_COSINE: f32 = 0.98;
/// A merged tile encloses its members, unless they would fill less of it than this.
const MIN_TILE_FILL: f32 = 0.6;
const JACOBI_SWEEP_COUNT: usize = 3;
/// The smallest ratio of a splat's variances along two axes.
const MIN_VARIANCE_RATIO: f32 = 1e-6;

/// A box of small or sparse geometry.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::prepare) struct Splat {
    pub center: Vec3,
    /// The box spans the sums of these columns with factors from -1 to 1.
    pub half_axes: Mat3,
    /// The geometry's projected area, averaged over all directions.
    pub area: f32,
    /// The mean normal of one-sided geometry that has not been merged yet, and otherwise zero.
    pub normal: Vec3,
    /// The mean normal of the flat, one-sided parts that it replaces. Other parts count as zero.
    pub front: Vec3,
    /// Whether it is a closed piece of a sheet of abutting boxes, whose normal is its Z axis. Its
    /// neighbours hide its other faces.
    pub is_tile: bool,
    /// The linear base colour.
    pub color: Vec3,
    pub emissive: Vec3,
    pub metallic_roughness: Vec2,
}

impl Splat {
    /// Returns the projected area of the box, averaged over all directions.
    pub fn compute_box_area(&self) -> f32 {
        let Mat3 { x_axis, y_axis, z_axis } = self.half_axes;
        let faces = [x_axis.cross(y_axis), y_axis.cross(z_axis), z_axis.cross(x_axis)];
        2.0 * faces.map(Vec3::length).iter().sum::<f32>()
    }

    /// Returns whether gaps around the splat are invisible at the LOD error `error`, because it is
    /// tiny or its geometry has gaps too.
    pub fn is_sparse(&self, error: f32) -> bool {
        !self.is_tile
            && self.area
                < (MAX_SPARSE_AREA * error * error).max(MAX_SPARSE_FILL * self.compute_box_area())
    }

    pub fn transform(&self, transform: &Affine3A) -> Self {
        let front_direction = transform.matrix3.inverse().transpose() * self.front;
        let transformed = Self {
            front: front_direction.normalize_or_zero() * self.front.length(),
            center: transform.transform_point3(self.center),
            half_axes: Mat3::from(transform.matrix3) * self.half_axes,
            ..*self
        };
        let area_ratio = transformed.compute_box_area() / self.compute_box_area();
        Self { area: self.area * area_ratio, ..transformed }
    }

    /// Returns a tile with this splat's material, which fills the given box.
    pub fn to_tile(self, center: Vec3, half_axes: Mat3) -> Self {
        let tile = Self { center, half_axes, is_tile: true, ..self };
        Self { area: MAX_FILL * tile.compute_box_area(), ..tile }
    }

    /// Returns one splat with the moments of `splats`, whose total area must be positive.
    pub fn merge(splats: &[Self]) -> Self {
        let origin = splats[0].center;
        let total_area: f32 = splats.iter().map(|splat| splat.area).sum();
        let mut mean = Vec3::ZERO;
        let mut second_moment = Mat3::ZERO;
        let mut normal = Vec3::ZERO;
        let mut front = Vec3::ZERO;
        let mut color = Vec3::ZERO;
        let mut emissive = Vec3::ZERO;
        let mut metallic_roughness = Vec2::ZERO;
        for splat in splats {
            let weight = splat.area / total_area;
            let offset = splat.center - origin;
            let own_covariance = splat.half_axes * splat.half_axes.transpose() / 3.0;
            mean += weight * offset;
            second_moment += weight * (compute_outer_product(offset) + own_covariance);
            normal += weight * splat.normal;
            front += weight * splat.front;
            color += weight * splat.color;
            emissive += weight * splat.emissive;
            metallic_roughness += weight * splat.metallic_roughness;
        }
        let merged = Self {
            center: origin + mean,
            half_axes: fit_box(second_moment - compute_outer_product(mean)),
            // The area counts both sides of the box, so a one-sided sheet needs twice its mean
            // area to be opaque from the front.
            area: total_area * (1.0 + normal.length()),
            normal: Vec3::ZERO,
            front,
            is_tile: false,
            color,
            emissive,
            metallic_roughness,
        };
        if let Some((center, half_axes)) = enclose_tiles(splats, total_area) {
            return merged.to_tile(center, half_axes);
        }
        let box_area = merged.compute_box_area();
        let area = merged.area - estimate_overlap(splats, total_area, box_area);
        Self { area: area.min(MAX_FILL * box_area), ..merged }
    }
}

/// Returns the centre and the half axes of a box around the tiles among `splats`, if they form most of
/// `total_area`. A box with their moments would leave gaps in the sheet.
fn enclose_tiles(splats: &[Splat], total_area: f32) -> Option<(Vec3, Mat3)> {
    let first = splats.iter().find(|splat| splat.is_tile)?;
    let axes = Mat3::from_cols_array_2d(
        &[0, 1, 2].map(|axis| first.half_axes.col(axis).normalize().into()),
    );
    let mut min = Vec3::INFINITY;
    let mut max = Vec3::NEG_INFINITY;
    let mut tile_area = 0.0;
    let mut face_area = 0.0;
    for tile in splats.iter().filter(|splat| splat.is_tile) {
        if tile.half_axes.z_axis.normalize().dot(axes.z_axis).abs() >= MIN_PARALLEL_COSINE {
            let center = axes.transpose() * (tile.center - first.center);
            let half_extent = (axes.transpose() * tile.half_axes).abs() * Vec3::ONE;
            min = min.min(center - half_extent);
            max = max.max(center + half_extent);
            tile_area += tile.area;
            face_area += tile.half_axes.x_axis.cross(tile.half_axes.y_axis).length();
        }
    }
    let half_extent = (max - min) / 2.0;
    let scale = (face_area / (MIN_TILE_FILL * half_extent.x * half_extent.y)).sqrt().min(1.0);
    let half_axes = axes * Mat3::from_diagonal(half_extent * Vec3::new(scale, scale, 1.0));
    let center = first.center + axes * min.midpoint(max);
    (tile_area >= MIN_TILE_AREA_FRACTION * total_area).then_some((center, half_axes))
}

/// Returns how much of `total_area` is hidden when `splats` share a box with `box_area`. Sparse
/// geometry overlaps at random, whereas filled splats are assumed to tile a surface.
fn estimate_overlap(splats: &[Splat], total_area: f32, box_area: f32) -> f32 {
    // Samples from images are visible by definition.
    if splats[0].normal != Vec3::ZERO {
        return 0.0;
    }
    let mut transmittance = 1.0;
    let mut total_box_area = 0.0;
    for splat in splats {
        transmittance *= (1.0 - splat.area / box_area).max(0.0);
        total_box_area += splat.compute_box_area();
    }
    let sparseness = (1.0 - total_area / total_box_area).max(0.0);
    sparseness * (total_area.min(box_area) - box_area * (1.0 - transmittance)).max(0.0)
}

/// Merges the splats in each cell of a grid, for the LOD error `error`. The result keeps the total
/// area: where it drops tiny splats, the next one gets their area.
pub(in crate::prepare) fn merge_in_grid(splats: &[Splat], error: f32) -> Vec<Splat> {
    let centers = splats.iter().map(|splat| splat.center);
    let min = centers.clone().fold(Vec3::INFINITY, Vec3::min);
    let size = centers.fold(Vec3::NEG_INFINITY, Vec3::max) - min;
    let cell_counts = (size / (CELL_SIZE_PER_ERROR * error)).ceil().max(Vec3::ONE);
    let cells_per_unit = cell_counts / size.max(Vec3::splat(error));
    // Each has the cell's coordinates in its high bits, and the splat's index in its low 32 bits.
    let mut cells = Vec::with_capacity(splats.len());
    for (index, splat) in (0_u32..).zip(splats).filter(|(_, splat)| splat.area > 0.0) {
        let cell = ((splat.center - min) * cells_per_unit).min(cell_counts - 1.0).as_uvec3();
        cells.push(
            (u128::from(cell.x) << 96 | u128::from(cell.y) << 64 | u128::from(cell.z) << 32)
                | u128::from(index),
        );
    }
    cells.sort_unstable();

    let min_area = MIN_AREA_PER_SQUARED_ERROR * error * error;
    let mut dropped_area = min_area / 2.0;
    let mut members = Vec::new();
    let mut merged = Vec::new();
    for cell in cells.chunk_by(|left, right| left >> 32 == right >> 32) {
        members.clear();
        members.extend(cell.iter().map(|&key| splats[key as u32 as usize]));
        let mut splat = Splat::merge(&members);
        if splat.area < min_area && !splat.is_tile {
            dropped_area += splat.area;
            if dropped_area < min_area {
                continue;
            }
            dropped_area -= min_area;
            splat.area = min_area;
            splat.half_axes *= (min_area / splat.compute_box_area()).sqrt().max(1.0);
        }
        merged.push(splat);
    }
    merged
}

fn compute_outer_product(vector: Vec3) -> Mat3 {
    Mat3::from_cols(vector * vector.x, vector * vector.y, vector * vector.z)
}

/// Returns the orthogonal, right-handed half axes of a solid box with `covariance`, by Jacobi's
/// eigenvalue method.
fn fit_box(mut covariance: Mat3) -> Mat3 {
    let mut axes = Mat3::IDENTITY;
    for _ in 0..JACOBI_SWEEP_COUNT {
        for [first, second] in [[0, 1], [0, 2], [1, 2]] {
            let first_variance = covariance.col(first)[first];
            let second_variance = covariance.col(second)[second];
            let cross_term = covariance.col(first)[second];
            if cross_term.abs() <= MIN_CORRELATION * (first_variance * second_variance).abs().sqrt()
            {
                continue;
            }
            let cotangent = (second_variance - first_variance) / (2.0 * cross_term);
            let tangent =
                cotangent.signum() / (cotangent.abs() + (cotangent * cotangent + 1.0).sqrt());
            let cosine = (tangent * tangent + 1.0).sqrt().recip();
            let mut rotation = Mat3::IDENTITY;
            rotation.col_mut(first)[first] = cosine;
            rotation.col_mut(first)[second] = -tangent * cosine;
            rotation.col_mut(second)[first] = tangent * cosine;
            rotation.col_mut(second)[second] = cosine;
            covariance = rotation.transpose() * covariance * rotation;
            axes *= rotation;
        }
    }
    let variances = covariance.diagonal();
    let variances = variances.max(Vec3::splat(MIN_VARIANCE_RATIO * variances.max_element()));
    axes * Mat3::from_diagonal((3.0 * variances).map(f32::sqrt))
}
