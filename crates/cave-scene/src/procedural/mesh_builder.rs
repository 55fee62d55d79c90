//! Builds triangle meshes from parametric surfaces.

use std::f32::consts::{PI, TAU};

use glam::{Quat, UVec2, Vec2, Vec3, uvec2, vec2, vec3};

use crate::model::{Mesh, Topology, Vertex};

/// The parameter step of the central differences from which normals are computed.
const DIFFERENCE_STEP: f32 = 1e-3;

/// The value of a parametric surface at one pair of parameters.
#[derive(Clone, Copy, Debug)]
pub struct SurfacePoint {
    /// The position in mesh space.
    pub position: Vec3,
    /// The linear RGB colour.
    pub color: Vec3,
}

/// Accumulates the vertices and triangles of one mesh.
#[derive(Default)]
pub struct MeshBuilder {
    vertices: Vec<Vertex>,
    indices: Vec<u32>,
}

impl MeshBuilder {
    /// Tessellates `evaluate(u, v)` over the unit square into a grid of `cell_counts` quads.
    ///
    /// Seen from the front, `u` increases to the right and `v` upwards. `evaluate` must also be
    /// smooth slightly outside the square, because normals are computed by finite differences.
    pub fn add_surface(
        mut self,
        cell_counts: UVec2,
        evaluate: impl Fn(f32, f32) -> SurfacePoint,
    ) -> Self {
        let first_vertex = self.vertices.len() as u32;
        let vertices_per_row = cell_counts.x + 1;
        for row in 0..=cell_counts.y {
            for column in 0..=cell_counts.x {
                let u = column as f32 / cell_counts.x as f32;
                let v = row as f32 / cell_counts.y as f32;
                let SurfacePoint { position, color } = evaluate(u, v);
                let normal = compute_normal(|u, v| evaluate(u, v).position, u, v);
                self.vertices.push(Vertex::new(position, normal, Vec2::ZERO, color.extend(1.0)));
                if row < cell_counts.y && column < cell_counts.x {
                    let bottom_left = first_vertex + row * vertices_per_row + column;
                    let top_left = bottom_left + vertices_per_row;
                    self.indices.extend([bottom_left, bottom_left + 1, top_left + 1]);
                    self.indices.extend([bottom_left, top_left + 1, top_left]);
                }
            }
        }
        self
    }

    /// Adds a surface of revolution about Y, with a crease at each point of `profile`.
    /// The profile lists the radius (x) and height (y) from the bottom up.
    pub fn add_lathe(mut self, side_count: u32, color: Vec3, profile: &[Vec2]) -> Self {
        for &[start, end] in profile.array_windows() {
            self = self.add_surface(uvec2(side_count, 1), |u, v| SurfacePoint {
                position: revolve_point(u, start.lerp(end, v)),
                color,
            });
        }
        self
    }

    /// Adds a sphere of radius one. `get_color` takes the longitude and the latitude, from 0 to 1.
    pub fn add_sphere(self, side_count: u32, get_color: impl Fn(f32, f32) -> Vec3) -> Self {
        self.add_surface(uvec2(side_count, side_count / 2), |u, v| SurfacePoint {
            position: revolve_point(u, Vec2::from_angle(PI * (v - 0.5))),
            color: get_color(u, v),
        })
    }

    /// Adds an arc of a torus about Y that covers `sweep_turns` of a full turn. The cross-section is
    /// an ellipse with the horizontal and vertical radii `minor_radii`.
    pub fn add_torus(
        self,
        cell_counts: UVec2,
        sweep_turns: f32,
        major_radius: f32,
        minor_radii: Vec2,
        color: Vec3,
    ) -> Self {
        self.add_surface(cell_counts, |u, v| {
            let profile_point = vec2(major_radius, 0.0) + minor_radii * Vec2::from_angle(TAU * v);
            SurfacePoint { position: revolve_point(u * sweep_turns, profile_point), color }
        })
    }

    /// Removes the normals of all vertices so far, so that each face is shaded flat.
    pub fn with_flat_shading(mut self) -> Self {
        for vertex in &mut self.vertices {
            vertex.normal = 0;
        }
        self
    }

    /// Returns the mesh, with the material index `material`.
    pub fn into_mesh(self, material: usize) -> Mesh {
        Mesh::new(Topology::Triangles, self.vertices, self.indices, material)
    }
}

fn compute_normal(get_position: impl Fn(f32, f32) -> Vec3, u: f32, v: f32) -> Vec3 {
    // At a pole every `u` gives the same position, so the normal is taken slightly away from it.
    let v = v.clamp(DIFFERENCE_STEP, 1.0 - DIFFERENCE_STEP);
    let tangent = get_position(u + DIFFERENCE_STEP, v) - get_position(u - DIFFERENCE_STEP, v);
    let bitangent = get_position(u, v + DIFFERENCE_STEP) - get_position(u, v - DIFFERENCE_STEP);
    tangent.normalize_or_zero().cross(bitangent.normalize_or_zero())
}

/// Rotates a point with the radius `profile_point.x` and the height `profile_point.y` about Y.
/// `turns` is the angle from +Z, in full turns.
pub fn revolve_point(turns: f32, profile_point: Vec2) -> Vec3 {
    Quat::from_rotation_y(TAU * turns.rem_euclid(1.0)) * vec3(0.0, profile_point.y, profile_point.x)
}
