//! Builds a model from the points that a loader has read.

use std::ops::Range;

use glam::{DVec3, Vec3, vec3};
use rayon::prelude::*;

use super::default_material::{ColorSource, create_default_material};
use super::origin::add_mesh_at_origin;
use crate::model::is_within_coordinate_limit;
use crate::{CloudPoint, Mesh, Model, PARALLEL_CHUNK_SIZE, PackedColor};

/// The linear colours of the height ramp, from the lowest to the highest.
const HEIGHT_RAMP: [Vec3; 4] =
    [vec3(0.02, 0.06, 0.25), vec3(0.02, 0.3, 0.25), vec3(0.55, 0.45, 0.04), vec3(0.8, 0.25, 0.08)];
const PALETTE_SIZE: usize = 256;
/// A range is estimated from at most this many points.
const RANGE_SAMPLE_COUNT: usize = 1000;
/// A ramp spans these percentiles of its values, so that a few outliers, such as returns from
/// birds or from below the ground, do not compress it.
const MIN_PERCENTILE: usize = 1;
const MAX_PERCENTILE: usize = 99;

/// Where the colours of a point cloud come from. In one colour its shape would not be visible.
#[derive(Clone, Copy)]
pub(super) enum PointColoring {
    /// The loader has set the colours.
    FromFile,
    /// A colour ramp along Z.
    RampAlongZ,
    /// A colour ramp along the axis on which the cloud is thinnest, which is probably its height.
    RampAlongThinnestAxis,
}

/// Returns a model with one mesh of `points`, whose positions are relative to `origin`.
pub(super) fn build_point_cloud(
    mut points: Vec<CloudPoint>,
    origin: DVec3,
    coloring: PointColoring,
) -> Model {
    let mut model = Model {
        materials: vec![create_default_material(ColorSource::Geometry)],
        ..Model::default()
    };

    // Scanners write NaN, infinity or the largest `f32` for a ray without a measurement.
    let original_count = points.len();
    let is_valid =
        |point: &CloudPoint| is_within_coordinate_limit(Vec3::from(point.position).into());
    if !points.par_iter().all(is_valid) {
        points.retain(is_valid);
    }
    let invalid_count = original_count - points.len();
    if invalid_count > 0 {
        model.warnings.push(format!("{invalid_count} points are NaN or infinite, and are skipped"));
    }

    let mut mesh = Mesh::from_points(points, 0);
    match coloring {
        PointColoring::FromFile => {}
        PointColoring::RampAlongZ => apply_height_ramp(&mut mesh.points, 2),
        PointColoring::RampAlongThinnestAxis => {
            apply_height_ramp(&mut mesh.points, mesh.bounds.size().min_position());
        }
    }
    add_mesh_at_origin(&mut model, origin, mesh);
    model
}

/// Returns the range of the finite values of `items` without its outliers, from a sample.
pub(super) fn estimate_range<T>(
    items: impl ExactSizeIterator<Item = T>,
    get_value: impl Fn(T) -> f32,
) -> Range<f32> {
    let sample_stride = 1 + items.len() / RANGE_SAMPLE_COUNT;
    let mut values: Vec<_> =
        items.step_by(sample_stride).map(get_value).filter(|value| value.is_finite()).collect();
    values.sort_by(f32::total_cmp);
    let get_percentile =
        |percent: usize| values.get(values.len() * percent / 100).copied().unwrap_or(0.0);
    get_percentile(MIN_PERCENTILE)..get_percentile(MAX_PERCENTILE)
}

/// Colours each point by its coordinate with the index `axis`.
fn apply_height_ramp(points: &mut [CloudPoint], axis: usize) {
    let heights = estimate_range(points.iter(), |point| point.position[axis]);
    let min_height = heights.start;
    let height_range = heights.end - min_height;

    let palette = create_palette();
    points.par_iter_mut().with_min_len(PARALLEL_CHUNK_SIZE).for_each(|point| {
        let index = PALETTE_SIZE as f32 * (point.position[axis] - min_height) / height_range;
        // The cast saturates, which clamps heights outside the range.
        point.color = palette[usize::from(index as u8)];
    });
}

fn create_palette() -> [PackedColor; PALETTE_SIZE] {
    std::array::from_fn(|index| {
        let ramp_position = index as f32 / PALETTE_SIZE as f32 * (HEIGHT_RAMP.len() - 1) as f32;
        let segment = ramp_position as usize;
        let color = HEIGHT_RAMP[segment].lerp(HEIGHT_RAMP[segment + 1], ramp_position.fract());
        PackedColor::from_linear(color.extend(1.0))
    })
}
