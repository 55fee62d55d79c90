//! Primitive shapes. Each is white, centred on the origin, and one unit wide along every axis.

use glam::{DAffine3, DVec3, Vec3, vec2, vec3};

use super::mesh_builder::MeshBuilder;
use crate::model::{Mesh, Topology, Vertex};

/// The corners of each face, counter-clockwise from outside. Bits 0, 1 and 2 of a corner's index
/// select its side along X, Y and Z.
const CUBE_FACES: [[u32; 4]; 6] =
    [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];

pub(crate) fn build_sphere(side_count: u32) -> Mesh {
    let unit_sphere = MeshBuilder::default().add_sphere(side_count, |_, _| Vec3::ONE).into_mesh(0);
    unit_sphere.bake_transform(DAffine3::from_scale(DVec3::splat(0.5)))
}

/// The axis is Y.
pub(crate) fn build_cylinder(side_count: u32) -> Mesh {
    let profile = [vec2(0.0, -0.5), vec2(0.5, -0.5), vec2(0.5, 0.5), vec2(0.0, 0.5)];
    MeshBuilder::default().add_lathe(side_count, Vec3::ONE, &profile).into_mesh(0)
}

/// The tip points along +Y.
pub(crate) fn build_cone(side_count: u32) -> Mesh {
    let profile = [vec2(0.0, -0.5), vec2(0.5, -0.5), vec2(0.0, 0.5)];
    MeshBuilder::default().add_lathe(side_count, Vec3::ONE, &profile).into_mesh(0)
}

/// The cube has no normals and is shaded flat, so eight vertices are enough.
pub(crate) fn build_cube() -> Mesh {
    let vertices = (0..8_u8).map(|corner| {
        let get_bit = |bit_index: u8| f32::from(corner >> bit_index & 1);
        Vertex::from_position(vec3(get_bit(0), get_bit(1), get_bit(2)) - 0.5)
    });
    let mut indices = Vec::new();
    for [first, second, third, fourth] in CUBE_FACES {
        indices.extend([first, second, third, first, third, fourth]);
    }
    Mesh::new(Topology::Triangles, vertices.collect(), indices, 0)
}
