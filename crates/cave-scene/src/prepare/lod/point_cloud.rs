//! Hierarchical levels of detail for point clouds.
//!
//! A cloud is split into spatially compact clusters. In each round, a group of neighbouring clusters
//! gets one parent, which has the mean of their points in each cell of a grid.

use bytes::Bytes;
use cave_geometry::{Aabb, Sphere};
use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::LodOptions;
use super::mesh_cluster::{LodLevel, MeshCluster, ParentLod};
use super::point_grid::merge_points_in_grid;
use crate::bulk_data::SharedArray;
use crate::bvh::sort_spatially;
use crate::load_guard::reserve_memory;
use crate::model::{CloudPoint, Mesh, compute_bounds};

/// The maximum number of points in one level of a cluster. A parent may have more than a leaf,
/// because a slanted surface occupies more cells than a level one.
pub const MAX_CLUSTER_POINTS: usize = 10_900;
/// It must be a power of two, as must [`CLUSTERS_PER_GROUP`], because of how `sort_spatially` splits.
const POINTS_PER_LEAF: usize = 1 << 13;
const CLUSTERS_PER_GROUP: usize = 4;
/// The spacing is measured on patches of this many neighbouring points.
const POINTS_PER_PATCH: usize = 32;
/// For every this many points of a cluster, one more patch is skipped between measured patches.
const POINTS_PER_SKIPPED_PATCH: usize = 1024;
/// The spacing is at most the cloud's diagonal divided by this, so that a few outliers are not drawn
/// as huge squares.
const MIN_POINTS_PER_DIAGONAL: f32 = 150.0;

/// A cluster whose parent is not known yet.
struct PendingCluster {
    points: Bytes,
    bounds: Aabb,
    /// The spacing of the sparsest source points that it represents.
    source_spacing: f32,
    /// The cell size of its grid, or zero for source points.
    error: f32,
    lod_sphere: Vec4,
}

pub(super) fn build_point_clusters(mut mesh: Mesh, options: LodOptions) -> Vec<MeshCluster> {
    let max_spacing = mesh.bounds.size().length() as f32 / MIN_POINTS_PER_DIAGONAL;
    sort_spatially(&mut mesh.points, POINTS_PER_PATCH, |point| Vec3::from(point.position));
    let points = SharedArray::from(mesh.points).into_bytes();
    let mut pending: Vec<_> = points
        .par_chunks(POINTS_PER_LEAF * size_of::<CloudPoint>())
        .map(|leaf| PendingCluster::from_source_points(points.slice_ref(leaf), max_spacing))
        .collect();
    if !options.builds_lods {
        return pending.par_iter().map(|cluster| cluster.finish(None)).collect();
    }

    let mut finished = Vec::new();
    while pending.len() > 1 {
        let groups = pending.par_chunks(CLUSTERS_PER_GROUP);
        let parents: Vec<_> = groups.map(merge_clusters).collect();
        finished.par_extend(pending.par_iter().enumerate().map(|(index, cluster)| {
            let parent = &parents[index / CLUSTERS_PER_GROUP];
            cluster.finish(Some(ParentLod { sphere: parent.lod_sphere, error: parent.error }))
        }));
        pending = parents;
    }
    finished.extend(pending.iter().map(PendingCluster::finish_as_root));
    finished
}

impl PendingCluster {
    fn from_source_points(points: Bytes, max_spacing: f32) -> Self {
        let typed_points: &[CloudPoint] = bytemuck::cast_slice(&points);
        let bounds = compute_bounds(typed_points, |point| point.position);
        Self {
            bounds,
            source_spacing: estimate_spacing(typed_points).min(max_spacing),
            error: 0.0,
            lod_sphere: Sphere::around_box(&bounds).as_vec4(),
            points,
        }
    }

    fn points(&self) -> &[CloudPoint] {
        bytemuck::cast_slice(&self.points)
    }

    fn spacing(&self) -> f32 {
        self.error.max(self.source_spacing)
    }

    fn finish(&self, parent_lod: Option<ParentLod>) -> MeshCluster {
        MeshCluster {
            levels: vec![create_level(self.error, 0, self.points().len())],
            lod_sphere: self.lod_sphere,
            parent_lod,
            point_spacing: self.source_spacing,
            vertex_stride: size_of::<CloudPoint>(),
            vertex_data: self.points.clone(),
            ..MeshCluster::with_bounding_volumes(self.bounds, Sphere::around_box(&self.bounds))
        }
    }

    /// Returns the cluster with a chain of coarser levels, which ends with one point.
    fn finish_as_root(&self) -> MeshCluster {
        let mut root = self.finish(None);
        let mut points = self.points().to_vec();
        let mut level_start = 0;
        let mut cell_size = self.spacing();
        while points.len() - level_start > 1 {
            let previous_level = &points[level_start..];
            let grid = merge_points_in_grid(previous_level, 2.0 * cell_size);
            cell_size = grid.cell_size;
            if 2 * grid.points.len() <= previous_level.len() {
                level_start = points.len();
                root.levels.push(create_level(cell_size, level_start, grid.points.len()));
                points.extend(grid.points);
            }
        }
        MeshCluster { vertex_data: SharedArray::from(points).into_bytes(), ..root }
    }
}

fn create_level(error: f32, first_point: usize, point_count: usize) -> LodLevel {
    LodLevel::new(error, 0..point_count as u32, first_point as u32)
}

/// Returns the parent of `group`, whose cells are about twice the spacing of the group's points.
fn merge_clusters(group: &[PendingCluster]) -> PendingCluster {
    let points = Vec::from_iter(group.iter().map(PendingCluster::points)).concat();
    reserve_memory("the levels of detail", size_of_val(&*points));
    let child_lods =
        group.iter().map(|child| ParentLod { sphere: child.lod_sphere, error: child.spacing() });
    let bound = ParentLod::enclose(child_lods.clone());
    let min_spacing = child_lods.map(|lod| lod.error).fold(f32::INFINITY, f32::min);

    let mut grid = merge_points_in_grid(&points, bound.error.max(2.0 * min_spacing));
    while grid.points.len() > MAX_CLUSTER_POINTS {
        let excess_ratio = grid.points.len() as f32 / POINTS_PER_LEAF as f32;
        grid = merge_points_in_grid(&points, excess_ratio.sqrt() * grid.cell_size);
    }
    PendingCluster {
        bounds: compute_bounds(&grid.points, |point| point.position),
        points: SharedArray::from(grid.points).into_bytes(),
        source_spacing: group.iter().map(|child| child.source_spacing).fold(0.0, f32::max),
        error: grid.cell_size,
        lod_sphere: bound.sphere,
    }
}

/// Returns the median spacing of a sample of the patches of `points`.
fn estimate_spacing(points: &[CloudPoint]) -> f32 {
    let patch_stride = 1 + points.len() / POINTS_PER_SKIPPED_PATCH;
    let mut spacings: Vec<_> =
        points.chunks(POINTS_PER_PATCH).step_by(patch_stride).map(estimate_patch_spacing).collect();
    spacings.sort_by(f32::total_cmp);
    spacings[spacings.len() / 2]
}

/// Assumes that the points lie on a surface that spans their bounding box, or else along a line.
fn estimate_patch_spacing(patch: &[CloudPoint]) -> f32 {
    let mut sides = compute_bounds(patch, |point| point.position).size().as_vec3().to_array();
    sides.sort_by(f32::total_cmp);
    let [shortest, intermediate, longest] = sides;
    let point_count = patch.len() as f32;
    let surface_spacing = (longest * intermediate.hypot(shortest) / point_count).sqrt();
    let line_spacing = longest / point_count;
    surface_spacing.max(line_spacing)
}
