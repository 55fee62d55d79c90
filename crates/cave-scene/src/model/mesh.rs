//! Indexed triangle and line meshes, and point clouds.

use std::collections::BTreeMap;

use cave_geometry::Aabb;
use glam::{DAffine3, DVec3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::vertex::{CloudPoint, Vertex};
use crate::load_guard::reserve_memory;

/// The smallest number of vertices or indices that is worth a parallel task.
pub(crate) const PARALLEL_CHUNK_SIZE: usize = 1 << 14;

/// The type of a mesh's primitives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Topology {
    /// A triangle list, wound counter-clockwise when seen from the front.
    Triangles,
    /// A list of separate line segments.
    Lines,
    /// A point cloud.
    Points,
}

impl Topology {
    /// Returns the number of indices that make up one primitive.
    pub fn indices_per_primitive(self) -> usize {
        match self {
            Self::Triangles => 3,
            Self::Lines => 2,
            Self::Points => 1,
        }
    }
}

/// Geometry with one topology and one material.
#[derive(Clone, Debug)]
pub struct Mesh {
    /// The type of its primitives.
    pub topology: Topology,
    /// The vertices of triangles or lines. `indices` refers to each at least once.
    pub vertices: Vec<Vertex>,
    /// Indices into `vertices`.
    pub indices: Vec<u32>,
    /// The points of a point cloud, which has no vertices or indices.
    pub points: Vec<CloudPoint>,
    /// The index of its material in the scene's materials.
    pub material: usize,
    /// The bounding box in mesh space. It is infinite if any position is not finite.
    pub bounds: Aabb,
}

impl Mesh {
    /// Builds a mesh from the vertices that `indices` refers to, and drops the others.
    ///
    /// # Panics
    ///
    /// Panics if an index is out of range.
    pub fn new(
        topology: Topology,
        mut vertices: Vec<Vertex>,
        mut indices: Vec<u32>,
        material: usize,
    ) -> Self {
        if topology == Topology::Points {
            let points = indices.iter().map(|&index| {
                let Vertex { position, color, .. } = vertices[index as usize];
                CloudPoint { position, color }
            });
            return Self::from_points(points.collect(), material);
        }
        if let Some(used_indices) = compact_indices(&mut indices, vertices.len()) {
            vertices = gather_vertices(&vertices, &used_indices);
        }
        Self::from_compacted(topology, vertices, indices, material)
    }

    /// Builds a point cloud.
    pub fn from_points(points: Vec<CloudPoint>, material: usize) -> Self {
        Self {
            topology: Topology::Points,
            bounds: compute_bounds(&points, |point| point.position),
            vertices: Vec::new(),
            indices: Vec::new(),
            points,
            material,
        }
    }

    /// Builds a triangle mesh with material 0, merging vertices that are bitwise equal.
    pub(crate) fn from_welded_vertices(vertices: &[Vertex], mut indices: Vec<u32>) -> Self {
        reserve_memory("the geometry", 2 * size_of_val(vertices));
        let (unique_count, remap) = meshopt::generate_vertex_remap(vertices, None);
        for index in &mut indices {
            *index = remap[*index as usize];
        }
        let unique_vertices = meshopt::remap_vertex_buffer(vertices, unique_count, &remap);
        Self::new(Topology::Triangles, unique_vertices, indices, 0)
    }

    fn from_compacted(
        topology: Topology,
        vertices: Vec<Vertex>,
        indices: Vec<u32>,
        material: usize,
    ) -> Self {
        let bounds = compute_bounds(&vertices, |vertex| vertex.position);
        Self { topology, vertices, indices, points: Vec::new(), material, bounds }
    }

    /// Copies the triangles or lines that `indices` lists into a new mesh.
    pub(crate) fn extract_submesh(&self, mut indices: Vec<u32>) -> Self {
        let vertices = match compact_indices(&mut indices, self.vertices.len()) {
            Some(used_indices) => gather_vertices(&self.vertices, &used_indices),
            None => self.vertices.clone(),
        };
        Self::from_compacted(self.topology, vertices, indices, self.material)
    }

    /// Returns a copy with `transform` applied to its vertices. A mirroring transform also reverses
    /// the winding order, so that front faces stay front faces.
    pub(crate) fn bake_transform(&self, transform: DAffine3) -> Self {
        reserve_memory("the geometry", self.count_bytes());
        let normal_matrix = transform.matrix3.inverse().transpose().as_mat3();
        let vertices = self.vertices.iter().map(|vertex| {
            let position = transform.transform_point3(Vec3::from(vertex.position).into());
            Vertex { position: position.as_vec3().into(), ..*vertex }
                .with_normal(normal_matrix * vertex.normal())
                .transform_tangent(transform.matrix3.as_mat3())
        });
        let mut indices = self.indices.clone();
        if transform.matrix3.determinant() < 0.0 {
            indices.reverse();
        }
        Self::new(self.topology, vertices.collect(), indices, self.material)
    }

    /// Returns the number of triangles, line segments or points.
    pub fn primitive_count(&self) -> usize {
        self.indices.len() / self.topology.indices_per_primitive() + self.points.len()
    }

    /// Returns the size of the vertices, indices and points in memory.
    pub fn count_bytes(&self) -> usize {
        size_of_val(&*self.vertices) + size_of_val(&*self.indices) + size_of_val(&*self.points)
    }

    /// Returns the position of each vertex or point, in mesh space.
    pub fn positions(&self) -> impl Iterator<Item = DVec3> + Clone {
        let vertex_positions = self.vertices.iter().map(|vertex| vertex.position);
        let point_positions = self.points.iter().map(|point| point.position);
        vertex_positions.chain(point_positions).map(|position| Vec3::from(position).into())
    }

    /// Returns the corner positions of each triangle, and nothing for other topologies.
    pub fn triangles(&self) -> impl Iterator<Item = [DVec3; 3]> {
        let triangles: &[[u32; 3]] = match self.topology {
            Topology::Triangles => self.indices.as_chunks().0,
            Topology::Lines | Topology::Points => &[],
        };
        triangles.iter().map(|triangle| {
            triangle.map(|index| Vec3::from(self.vertices[index as usize].position).into())
        })
    }
}

/// Concatenates the triangle and line meshes that have the same material and topology. The results
/// are sorted by those, and none is empty.
pub(crate) fn merge_meshes_by_material(meshes: impl IntoIterator<Item = Mesh>) -> Vec<Mesh> {
    let mut merged = BTreeMap::<_, (Vec<Vertex>, Vec<u32>)>::new();
    for mesh in meshes.into_iter().filter(|mesh| !mesh.indices.is_empty()) {
        let (vertices, indices) = merged.entry((mesh.material, mesh.topology)).or_default();
        let first_vertex = vertices.len() as u32;
        indices.extend(mesh.indices.iter().map(|index| index + first_vertex));
        vertices.extend(mesh.vertices);
    }
    let create_mesh = |((material, topology), (vertices, indices))| {
        Mesh::new(topology, vertices, indices, material)
    };
    merged.into_iter().map(create_mesh).collect()
}

fn gather_vertices(vertices: &[Vertex], indices: &[u32]) -> Vec<Vertex> {
    reserve_memory("the geometry", indices.len() * size_of::<Vertex>());
    indices.iter().map(|&index| vertices[index as usize]).collect()
}

/// Returns the bounding box of the items' positions, or an infinite box if one is not finite.
pub fn compute_bounds<T: Sync>(items: &[T], get_position: impl Fn(&T) -> [f32; 3] + Sync) -> Aabb {
    let compute_chunk_bounds = |chunk: &[T]| {
        let mut min = Vec3::INFINITY;
        let mut max = Vec3::NEG_INFINITY;
        // `min` and `max` may ignore NaN. This sum becomes NaN if any coordinate is not finite.
        let mut nan_detector = Vec3::ZERO;
        for item in chunk {
            let position = Vec3::from(get_position(item));
            min = min.min(position);
            max = max.max(position);
            nan_detector += position * 0.0;
        }
        if nan_detector.is_finite() {
            Aabb { min: min.into(), max: max.into() }
        } else {
            Aabb { min: DVec3::NEG_INFINITY, max: DVec3::INFINITY }
        }
    };
    items
        .par_chunks(PARALLEL_CHUNK_SIZE)
        .map(compute_chunk_bounds)
        .reduce(|| Aabb::EMPTY, Aabb::union)
}

/// Renumbers `indices` so that they skip no vertex, and returns the original indices of the used
/// vertices in ascending order. Returns `None`, and changes nothing, if all `vertex_count` are used.
pub(crate) fn compact_indices(indices: &mut [u32], vertex_count: usize) -> Option<Vec<u32>> {
    // Many meshes may each use a few vertices of one long list. The cost for each must then not
    // depend on the length of that list.
    if indices.len() < vertex_count / 8 {
        return Some(compact_sparse_indices(indices));
    }
    let mut is_used = vec![false; vertex_count];
    for &index in &*indices {
        is_used[index as usize] = true;
    }
    if !is_used.contains(&false) {
        return None;
    }
    let used_indices: Vec<u32> =
        (0..vertex_count as u32).filter(|&index| is_used[index as usize]).collect();
    let mut remap = vec![0; vertex_count];
    for (&old_index, new_index) in used_indices.iter().zip(0..) {
        remap[old_index as usize] = new_index;
    }
    indices
        .par_iter_mut()
        .with_min_len(PARALLEL_CHUNK_SIZE)
        .for_each(|index| *index = remap[*index as usize]);
    Some(used_indices)
}

fn compact_sparse_indices(indices: &mut [u32]) -> Vec<u32> {
    let mut used_indices = indices.to_vec();
    used_indices.sort_unstable();
    used_indices.dedup();
    indices.par_iter_mut().with_min_len(PARALLEL_CHUNK_SIZE).for_each(|index| {
        *index = used_indices.partition_point(|used_index| used_index < index) as u32;
    });
    used_indices
}
