//! Measures how far a mesh stretches its textures, which determines the mip levels that it samples.

use glam::{Vec2, Vec3};

use crate::model::{Mesh, Topology, Vertex};

/// This fraction of a mesh's area may be stretched further than the result. Slivers would otherwise
/// determine it.
const IGNORED_AREA_FRACTION: f32 = 0.01;
/// A histogram's bin is a length's bits without this many low ones, which leaves four bins an octave.
const DROPPED_BITS: u32 = 21;
const LAST_BIN: usize = (f32::INFINITY.to_bits() >> DROPPED_BITS) as usize;

/// The area of the triangles that have each length.
struct LengthHistogram([f32; LAST_BIN + 1]);

impl LengthHistogram {
    fn add_triangle(&mut self, length: f32, area: f32) {
        self.0[LAST_BIN.min((length.to_bits() >> DROPPED_BITS) as usize)] += area;
    }

    /// Returns the length that only [`IGNORED_AREA_FRACTION`] of the area exceeds.
    fn find_upper_bound(&self) -> f32 {
        let mut ignored_area = IGNORED_AREA_FRACTION * self.0.iter().sum::<f32>();
        let last_bin = self.0.iter().rposition(|area| {
            ignored_area -= area;
            ignored_area < 0.0
        });
        let end_bin = last_bin.map_or(LAST_BIN, |bin| LAST_BIN.min(bin + 1));
        f32::from_bits((end_bin as u32) << DROPPED_BITS)
    }
}

/// Returns the length in mesh units of one unit of U and of V, in the coordinates of `uv_set`. It is
/// infinite where the coordinates are constant, as with a palette.
pub(super) fn measure_uv_scale(mesh: &Mesh, uv_set: usize) -> Vec2 {
    let has_coordinates = mesh.vertices.iter().any(|vertex| vertex.uv[uv_set] != [0.0; 2]);
    if mesh.topology != Topology::Triangles || !has_coordinates {
        return Vec2::INFINITY;
    }
    let mut u_lengths = LengthHistogram([0.0; _]);
    let mut v_lengths = LengthHistogram([0.0; _]);
    for triangle in mesh.indices.as_chunks::<3>().0 {
        let [origin, first, second] = triangle.map(|index| &mesh.vertices[index as usize]);
        let compute_edge = |end: &Vertex| {
            let offset = Vec3::from(end.position) - Vec3::from(origin.position);
            (offset, Vec2::from(end.uv[uv_set]) - Vec2::from(origin.uv[uv_set]))
        };
        let (first_edge, first_uv) = compute_edge(first);
        let (second_edge, second_uv) = compute_edge(second);
        let area = first_edge.cross(second_edge).length();
        let uv_area = first_uv.perp_dot(second_uv).abs();
        let u_axis = first_edge * second_uv.y - second_edge * first_uv.y;
        let v_axis = second_edge * first_uv.x - first_edge * second_uv.x;
        u_lengths.add_triangle(u_axis.length() / uv_area, area);
        v_lengths.add_triangle(v_axis.length() / uv_area, area);
    }
    Vec2::new(u_lengths.find_upper_bound(), v_lengths.find_upper_bound())
}

#[cfg(test)]
mod tests {
    use glam::{vec2, vec3};

    use super::*;

    /// Each entry is the two legs of a right triangle, and the UV extent along them.
    fn measure_triangles(triangles: &[(Vec2, f32)]) -> Vec2 {
        let mut vertices = Vec::new();
        for &(legs, uv_extent) in triangles {
            for corner in [Vec2::ZERO, Vec2::X, Vec2::Y] {
                let position = vec3(legs.x * corner.x, 0.0, legs.y * corner.y);
                vertices.push(Vertex::from_position(position).with_uv(0, 0.5 + uv_extent * corner));
            }
        }
        let indices = (0..vertices.len() as u32).collect();
        measure_uv_scale(&Mesh::new(Topology::Triangles, vertices, indices, 0), 0)
    }

    #[test]
    fn scale_bounds_each_axis_of_the_most_stretched_triangle() {
        let scale = measure_triangles(&[(vec2(6.0, 1.0), 2.0), (vec2(1.0, 1.0), 8.0)]);
        assert_eq!(scale, vec2(3.5, 0.625));
    }

    #[test]
    fn constant_coordinates_have_an_infinite_scale_unless_they_are_on_a_sliver() {
        assert_eq!(measure_triangles(&[(Vec2::ONE, 1.0), (Vec2::ONE, 0.0)]), Vec2::INFINITY);
        let scale = measure_triangles(&[(Vec2::ONE, 1.0), (vec2(1.0, 0.001), 0.0)]);
        assert_eq!(scale, Vec2::splat(1.25));
    }
}
