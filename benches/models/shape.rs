//! A triangle mesh of one material, built from simple solids.

use std::f32::consts::{PI, TAU};

use fastrand::Rng;
use glam::{Quat, Vec2, Vec3, vec2, vec3};

#[derive(Default)]
pub struct Shape {
    pub positions: Vec<Vec3>,
    pub normals: Vec<Vec3>,
    pub indices: Vec<u32>,
}

impl Shape {
    /// `corners` are counter-clockwise as seen from the front.
    pub fn add_quad(&mut self, corners: [Vec3; 4]) {
        let normal = (corners[2] - corners[0]).cross(corners[3] - corners[1]).normalize();
        let first_vertex = self.positions.len() as u32;
        self.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first_vertex + corner));
        self.positions.extend(corners);
        self.normals.extend([normal; 4]);
    }

    /// Adds a quad whose normal is the cross product of its two half-edge vectors.
    pub fn add_rectangle(&mut self, center: Vec3, right: Vec3, up: Vec3) {
        let bottom = center - up;
        let top = center + up;
        self.add_quad([bottom - right, bottom + right, top + right, top - right]);
    }

    pub fn add_box(&mut self, center: Vec3, size: Vec3) {
        self.add_rotated_box(center, size, Quat::IDENTITY);
    }

    pub fn add_rotated_box(&mut self, center: Vec3, size: Vec3, rotation: Quat) {
        let half_edges = Vec3::AXES.map(|axis| rotation * (axis * size / 2.0));
        for axis in 0..3 {
            let outward = half_edges[axis];
            let right = half_edges[(axis + 1) % 3];
            let up = half_edges[(axis + 2) % 3];
            self.add_rectangle(center + outward, right, up);
            self.add_rectangle(center - outward, -right, up);
        }
    }

    /// Adds a bar with a square cross-section.
    pub fn add_beam(&mut self, start: Vec3, end: Vec3, thickness: f32) {
        let size = vec3(thickness, start.distance(end), thickness);
        self.add_rotated_box(start.midpoint(end), size, rotate_y_to(end - start));
    }

    /// Adds a cylinder without caps.
    pub fn add_tube(&mut self, start: Vec3, end: Vec3, radius: f32, side_count: u32) {
        let profile = [vec2(radius, 0.0), vec2(radius, start.distance(end))];
        self.add_revolution(start, end - start, &profile, side_count);
    }

    /// Revolves `profile`, whose points are a radius and a height along `axis`. The surface is
    /// smooth about the axis, and has a crease at each point of the profile.
    pub fn add_revolution(&mut self, origin: Vec3, axis: Vec3, profile: &[Vec2], side_count: u32) {
        let axis_rotation = rotate_y_to(axis);
        for [start, end] in profile.array_windows() {
            let profile_normal = -(end - start).perp().normalize();
            self.add_grid_indices(1, side_count);
            for point in [start, end] {
                for side in 0..side_count {
                    let angle = TAU * side as f32 / side_count as f32;
                    let rotation = axis_rotation * Quat::from_rotation_y(angle);
                    self.positions.push(origin + rotation * point.extend(0.0));
                    self.normals.push(rotation * profile_normal.extend(0.0));
                }
            }
        }
    }

    /// Adds a sphere whose vertices are displaced at random by up to 15% of `radius`.
    pub fn add_blob(&mut self, center: Vec3, radius: f32, side_count: u32, rng: &mut Rng) {
        let band_count = side_count / 2;
        self.add_grid_indices(band_count, side_count);
        for ring in 0..=band_count {
            let latitude = PI * (ring as f32 / band_count as f32 - 0.5);
            let ring_radius = latitude.cos().max(0.0);
            for side in 0..side_count {
                let rotation = Quat::from_rotation_y(TAU * side as f32 / side_count as f32);
                let normal = rotation * vec3(ring_radius, latitude.sin(), 0.0);
                let displacement = 0.3 * (rng.f32() - 0.5) * ring_radius;
                self.positions.push(center + normal * radius * (1.0 + displacement));
                self.normals.push(normal);
            }
        }
    }

    /// Adds the triangles between the `band_count + 1` rings of vertices that are added next.
    fn add_grid_indices(&mut self, band_count: u32, side_count: u32) {
        let first_vertex = self.positions.len() as u32;
        for band in 0..band_count {
            let ring_start = first_vertex + band * side_count;
            for side in 0..side_count {
                let left = ring_start + side;
                let right = ring_start + (side + 1) % side_count;
                self.indices.extend([left, right, right + side_count]);
                self.indices.extend([left, right + side_count, left + side_count]);
            }
        }
    }
}

fn rotate_y_to(direction: Vec3) -> Quat {
    Quat::from_rotation_arc(Vec3::Y, direction.normalize())
}
