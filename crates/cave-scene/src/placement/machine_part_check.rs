//! Recognises a machine part that was drawn in millimetres and read in metres, by its geometry.
//!
//! Such a model consists of a few closed, finely tessellated solids, and is large along all three
//! axes. A site is flat, a terrain or a scan has no underside, and a building or a city consists of
//! many solids or of coarse ones.

use std::ops::RangeInclusive;

use cave_geometry::Aabb;
use glam::Vec3;

use crate::load_guard::reserve_memory;
use crate::model::{Model, Topology};

/// The range in metres of the longest side of the bounding box.
const EXTENT_RANGE: RangeInclusive<f64> = 100.0..=2000.0;
/// The shortest side has at least this many metres, and this fraction of the longest.
const MIN_THICKNESS: f64 = 50.0;
const MIN_ASPECT_RATIO: f64 = 0.2;
const MAX_SOLID_COUNT: usize = 100;
const MIN_TRIANGLES_PER_SOLID: usize = 100;
/// A model with more triangles is not analysed.
const MAX_TRIANGLE_COUNT: u64 = 2_000_000;
/// The areas that face up and down differ by at most this fraction of their sum.
const MAX_AREA_IMBALANCE: f32 = 0.1;
/// The corners, their welded indices and the hash table that welds them.
const SCRATCH_BYTES_PER_TRIANGLE: usize = 80;

/// Returns whether `model`, whose bounding box in metres is `bounds`, is probably in millimetres.
pub(super) fn is_oversized_machine_part(model: &Model, bounds: &Aabb) -> bool {
    let extent = bounds.size().max_element();
    let thickness = bounds.size().min_element();
    if !EXTENT_RANGE.contains(&extent) || thickness < MIN_THICKNESS.max(MIN_ASPECT_RATIO * extent) {
        return false;
    }
    let triangle_count = model.count_primitives(Topology::Triangles);
    if !(1..=MAX_TRIANGLE_COUNT).contains(&triangle_count) {
        return false;
    }
    reserve_memory("the geometry", triangle_count as usize * SCRATCH_BYTES_PER_TRIANGLE);
    let mut triangles = Vec::with_capacity(triangle_count as usize);
    for object in &model.objects {
        let to_room = |corner| object.transform.transform_point3(corner).as_vec3();
        triangles.extend(model.meshes[object.mesh].triangles().map(|corners| corners.map(to_room)));
    }
    let max_solid_count = MAX_SOLID_COUNT.min(triangles.len() / MIN_TRIANGLES_PER_SOLID);
    has_underside(&triangles) && count_connected_components(&triangles) <= max_solid_count
}

fn has_underside(triangles: &[[Vec3; 3]]) -> bool {
    let upward_areas =
        triangles.iter().map(|&[first, second, third]| (second - first).cross(third - first).y);
    let total_area: f32 = upward_areas.clone().map(f32::abs).sum();
    upward_areas.sum::<f32>().abs() <= MAX_AREA_IMBALANCE * total_area
}

/// Counts the sets of triangles that are connected by equal corners, with a union-find structure.
fn count_connected_components(triangles: &[[Vec3; 3]]) -> usize {
    let (vertex_count, indices) = meshopt::generate_vertex_remap(triangles.as_flattened(), None);
    let mut parents = Vec::from_iter(0..vertex_count);
    for &[first, second, third] in indices.as_chunks().0 {
        let root = find_root(&mut parents, first as usize);
        for vertex in [second, third] {
            let other_root = find_root(&mut parents, vertex as usize);
            parents[other_root] = root;
        }
    }
    (0..vertex_count).filter(|&vertex| parents[vertex] == vertex).count()
}

fn find_root(parents: &mut [usize], mut vertex: usize) -> usize {
    while parents[vertex] != vertex {
        parents[vertex] = parents[parents[vertex]];
        vertex = parents[vertex];
    }
    vertex
}
