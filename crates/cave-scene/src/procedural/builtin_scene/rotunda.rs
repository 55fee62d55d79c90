//! A circle of columns that are joined by arches, with a metal sphere above each arch.

use std::f32::consts::TAU;

use glam::{DAffine3, DVec3, Vec2, Vec3, uvec2, vec2, vec3};

use super::scene_builder::{
    MaterialKind, SceneBuilder, linear_from_hex, rotate_about_y, translate_and_scale,
};
use crate::procedural::mesh_builder::MeshBuilder;

const COLUMN_COUNT: u32 = 14;
/// The distance of the columns from the centre, in metres.
const RADIUS: f32 = 6.2;
const COLUMN_HEIGHT: f32 = 3.7;
const COLUMN_PROFILE: [Vec2; 10] = [
    vec2(0.40, 0.0),
    vec2(0.40, 0.16),
    vec2(0.31, 0.20),
    vec2(0.31, 0.30),
    vec2(0.24, 0.36),
    vec2(0.20, COLUMN_HEIGHT - 0.36),
    vec2(0.26, COLUMN_HEIGHT - 0.30),
    vec2(0.36, COLUMN_HEIGHT - 0.12),
    vec2(0.36, COLUMN_HEIGHT),
    vec2(0.0, COLUMN_HEIGHT),
];
const MARBLE: u32 = 0xf3ead9;
const BRASS: u32 = 0xffd27a;

pub(super) fn add_rotunda(builder: &mut SceneBuilder) {
    let marble = linear_from_hex(MARBLE);
    let arch_radius = RADIUS * (TAU / COLUMN_COUNT as f32 / 2.0).sin();
    let column = MeshBuilder::default().add_lathe(18, marble, &COLUMN_PROFILE);
    let arch =
        MeshBuilder::default().add_torus(uvec2(14, 8), 0.5, arch_radius, vec2(0.15, 0.22), marble);
    let sphere = MeshBuilder::default().add_sphere(12, |_, _| linear_from_hex(BRASS));
    let column_mesh = builder.add_mesh(column, MaterialKind::Diffuse);
    let arch_mesh = builder.add_mesh(arch, MaterialKind::Diffuse);
    let sphere_mesh = builder.add_mesh(sphere, MaterialKind::Metallic);

    // The half torus runs from +Z through +X. This stands it up across the gap between two columns.
    let arch_rotation = DAffine3::from_cols(DVec3::Y, DVec3::Z, DVec3::X, DVec3::ZERO);
    let arch_center =
        vec3(0.0, COLUMN_HEIGHT, (RADIUS * RADIUS - arch_radius * arch_radius).sqrt());
    let arch_translation = translate_and_scale(arch_center, 1.0);
    let column_translation = translate_and_scale(Vec3::Z * RADIUS, 1.0);
    let sphere_transform = translate_and_scale(arch_center + Vec3::Y * (arch_radius + 0.28), 0.16);
    for index in 0..COLUMN_COUNT {
        let arch_turns = index as f32 / COLUMN_COUNT as f32;
        let column_turns = arch_turns + 0.5 / COLUMN_COUNT as f32;
        let rotation = rotate_about_y(arch_turns);
        builder.add_instance(column_mesh, rotate_about_y(column_turns) * column_translation);
        builder.add_instance(arch_mesh, rotation * arch_translation * arch_rotation);
        builder.add_instance(sphere_mesh, rotation * sphere_transform);
    }
}
