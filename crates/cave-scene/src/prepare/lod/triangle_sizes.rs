//! Measures the triangles of a level.

use glam::Vec3;

use crate::model::Mesh;

/// The sizes of some triangles, in mesh units.
#[derive(Default)]
pub(super) struct TriangleSizes {
    pub area: f32,
    /// The sum of each triangle's area times the square of its longest edge.
    weighted_squared_length: f32,
}

impl TriangleSizes {
    /// `triangles` refer to the vertices of `mesh`.
    pub fn measure(mesh: &Mesh, triangles: &[[u32; 3]]) -> Self {
        let mut sizes = Self::default();
        sizes.add_triangles(mesh, triangles);
        sizes
    }

    pub fn add_triangles(&mut self, mesh: &Mesh, triangles: &[[u32; 3]]) {
        for triangle in triangles {
            let [first, second, third] =
                triangle.map(|index| Vec3::from(mesh.vertices[index as usize].position));
            let edges = [second - first, third - second, first - third];
            let area = edges[0].cross(edges[1]).length() / 2.0;
            self.area += area;
            self.weighted_squared_length +=
                area * Vec3::from(edges.map(Vec3::length_squared)).max_element();
        }
    }

    /// Returns the root mean square of the triangles' longest edges, weighted by their areas. It is
    /// zero without any area.
    pub fn compute_edge_length(&self) -> f32 {
        (self.weighted_squared_length / self.area.max(f32::MIN_POSITIVE)).sqrt()
    }
}
