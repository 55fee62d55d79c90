//! Estimates where most of a model is, from a sample of its vertices.

use cave_geometry::Aabb;
use glam::{DVec3, Vec3};

use super::{Model, Object};

/// The approximate number of vertices in the sample.
const SAMPLE_COUNT: usize = 4096;

impl Model {
    /// Returns the box that omits about `trimmed_fraction` of the vertices, which is below one
    /// half, at each end of each axis.
    pub fn estimate_trimmed_bounds(&self, trimmed_fraction: f64) -> Aabb {
        let mut points = self.sample_vertex_positions();
        let trimmed_count = (points.len() as f64 * trimmed_fraction) as usize;
        let mut bounds = Aabb { min: DVec3::ZERO, max: DVec3::ZERO };
        for axis in 0..3 {
            points.sort_by(|left, right| left[axis].total_cmp(&right[axis]));
            if let [min, .., max] = points[trimmed_count..points.len() - trimmed_count] {
                bounds.min[axis] = min[axis];
                bounds.max[axis] = max[axis];
            }
        }
        bounds
    }

    /// Returns the number of vertices and points over all of `objects`.
    pub(crate) fn count_vertices(&self) -> usize {
        self.objects.iter().map(|object| self.count_object_vertices(object)).sum()
    }

    fn count_object_vertices(&self, object: &Object) -> usize {
        let mesh = &self.meshes[object.mesh];
        mesh.vertices.len() + mesh.points.len()
    }

    /// Returns about [`SAMPLE_COUNT`] positions, evenly spaced through the vertices of all objects.
    fn sample_vertex_positions(&self) -> Vec<DVec3> {
        let stride = 1 + self.count_vertices() / SAMPLE_COUNT;
        let mut positions = Vec::new();
        let mut first_index = 0;
        for object in &self.objects {
            let mesh = &self.meshes[object.mesh];
            let vertex_count = self.count_object_vertices(object);
            for index in (first_index..vertex_count).step_by(stride) {
                let position = match mesh.vertices.get(index) {
                    Some(vertex) => vertex.position,
                    None => mesh.points[index - mesh.vertices.len()].position,
                };
                positions.push(object.transform.transform_point3(Vec3::from(position).as_dvec3()));
            }
            first_index = (first_index + stride - vertex_count % stride) % stride;
        }
        positions
    }
}
