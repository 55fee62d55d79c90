//! Finds the bounds of a model without its outliers, such as a scanner's stray returns.

use cave_geometry::Aabb;
use glam::DVec3;
use rayon::prelude::*;

use crate::model::{Model, Object};

/// The fraction of the vertices that the core omits at each end of each axis.
const TRIMMED_FRACTION: f64 = 0.02;
/// A vertex is an outlier beyond this distance from the core, as a multiple of the core's extent.
const MAX_INLIER_DISTANCE: f64 = 0.5;
/// Outliers are ignored only if they enlarge the model by more than this factor.
const MIN_EXTENT_RATIO: f64 = 3.0;
/// Outliers are part of the model if they exceed this fraction of its vertices, or if their
/// triangles exceed this fraction of the core's squared extent, as a ground plane does.
const MAX_OUTLIER_FRACTION: f64 = 0.01;
const OBJECTS_PER_TASK: usize = 256;

/// The vertices of some objects, divided into inliers and outliers.
#[derive(Clone, Copy)]
struct Partition {
    inlier_bounds: Aabb,
    outlier_count: usize,
    outlier_area: f64,
}

impl Partition {
    const EMPTY: Self = Self { inlier_bounds: Aabb::EMPTY, outlier_count: 0, outlier_area: 0.0 };

    fn from_object(model: &Model, object: &Object, inlier_region: &Aabb) -> Self {
        let bounds = model.object_bounds(object);
        if inlier_region.union(bounds) == *inlier_region {
            return Self { inlier_bounds: bounds, ..Self::EMPTY };
        }
        let mesh = &model.meshes[object.mesh];
        let to_world = |position| object.transform.transform_point3(position);
        let is_inlier = |point: &DVec3| point.clamp(inlier_region.min, inlier_region.max) == *point;
        let mut partition = Self::EMPTY;
        for point in mesh.positions().map(to_world) {
            if is_inlier(&point) {
                partition.inlier_bounds = partition.inlier_bounds.union(Aabb::around([point]));
            } else {
                partition.outlier_count += 1;
            }
        }
        for corners in mesh.triangles().map(|corners| corners.map(to_world)) {
            // A triangle with one outlier is a spike, whose area says nothing.
            if corners.iter().filter(|corner| is_inlier(corner)).count() < 2 {
                let [first, second, third] = corners;
                partition.outlier_area += (second - first).cross(third - first).length() / 2.0;
            }
        }
        partition
    }

    fn merge(self, other: Self) -> Self {
        Self {
            inlier_bounds: self.inlier_bounds.union(other.inlier_bounds),
            outlier_count: self.outlier_count + other.outlier_count,
            outlier_area: self.outlier_area + other.outlier_area,
        }
    }
}

/// Returns the bounds of `model` without its outliers, or `None` if it has none that matter.
/// `bounds` are those of the whole model.
pub(super) fn find_inlier_bounds(model: &Model, bounds: &Aabb) -> Option<Aabb> {
    let get_extent = |bounds: &Aabb| bounds.size().max_element();
    let is_much_smaller = |inner: &Aabb| get_extent(inner) * MIN_EXTENT_RATIO < get_extent(bounds);
    let core = model.estimate_trimmed_bounds(TRIMMED_FRACTION);
    let core_extent = get_extent(&core);
    if core_extent <= 0.0 || !is_much_smaller(&core) {
        return None;
    }
    let margin = MAX_INLIER_DISTANCE * core_extent;
    let inlier_region = Aabb { min: core.min - margin, max: core.max + margin };
    // The sums are added in a fixed order, so that all nodes get the same result.
    let chunk_partitions: Vec<_> = model
        .objects
        .par_chunks(OBJECTS_PER_TASK)
        .map(|objects| {
            let partitions =
                objects.iter().map(|object| Partition::from_object(model, object, &inlier_region));
            partitions.fold(Partition::EMPTY, Partition::merge)
        })
        .collect();
    let partition = chunk_partitions.into_iter().fold(Partition::EMPTY, Partition::merge);
    let is_negligible = partition.outlier_count as f64
        <= MAX_OUTLIER_FRACTION * model.count_vertices() as f64
        && partition.outlier_area <= MAX_OUTLIER_FRACTION * core_extent.powi(2);
    (is_negligible && is_much_smaller(&partition.inlier_bounds)).then_some(partition.inlier_bounds)
}
