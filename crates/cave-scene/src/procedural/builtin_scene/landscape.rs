//! The terrain and its trees: a hill that descends to a lake, surrounded by mountains.

use fastrand::Rng;
use glam::{DAffine3, FloatExt, Vec2, Vec3, Vec3Swizzles, uvec2, vec2};

use super::TERRACE_RADIUS;
use super::scene_builder::{
    MaterialKind, SceneBuilder, linear_from_hex, rotate_about_y, translate_and_scale,
};
use crate::procedural::mesh_builder::{MeshBuilder, SurfacePoint, revolve_point};

/// The height of the water, in metres.
const LAKE_HEIGHT: f32 = -14.0;
/// The terrain is divided into sectors and rings, so that each patch is culled and simplified
/// separately.
const SECTOR_COUNT: u32 = 12;
const RING_COUNT: u32 = 3;
const TREE_CANDIDATE_COUNT: usize = 420;
const TREE_COLORS: [u32; 4] = [0x2c5e34, 0x3f7a38, 0x2c5e34, 0xc9822b];
const TRUNK_PROFILE: [Vec2; 2] = [vec2(0.035, -0.3), vec2(0.03, 0.15)];
const CROWN_PROFILE: [Vec2; 5] =
    [vec2(0.03, 0.14), vec2(0.24, 0.14), vec2(0.09, 0.48), vec2(0.17, 0.46), vec2(0.0, 1.0)];

pub(super) fn add_terrain(builder: &mut SceneBuilder) {
    for ring in 0..RING_COUNT {
        for sector in 0..SECTOR_COUNT {
            let patch = build_terrain_patch(ring, sector);
            builder.add_object(patch, MaterialKind::Diffuse, DAffine3::IDENTITY);
        }
    }
    let lake_profile = [vec2(900.0, LAKE_HEIGHT), vec2(40.0, LAKE_HEIGHT)];
    let lake = MeshBuilder::default().add_lathe(24, linear_from_hex(0x14688c), &lake_profile);
    builder.add_object(lake, MaterialKind::Glossy, DAffine3::IDENTITY);
}

fn build_terrain_patch(ring: u32, sector: u32) -> MeshBuilder {
    let patch = MeshBuilder::default().add_surface(uvec2(8, 11), |u, v| {
        // The radius grows exponentially, so that distant triangles are larger.
        let radial_fraction = (ring as f32 + 1.0 - v) / RING_COUNT as f32;
        let radius = TERRACE_RADIUS * 260_f32.powf(radial_fraction.max(0.0).powf(0.62));
        let position = find_ground_point((sector as f32 + u) / SECTOR_COUNT as f32, radius);
        SurfacePoint { position, color: compute_ground_color(position.y) }
    });
    patch.with_flat_shading()
}

/// Returns the point of the terrain at `radius` metres from the centre, `turns` around from +Z.
fn find_ground_point(turns: f32, radius: f32) -> Vec3 {
    let position = revolve_point(turns, vec2(radius, 0.0));
    position.with_y(compute_ground_height(position.xz()))
}

fn compute_ground_height(position: Vec2) -> f32 {
    let distance = position.length();
    let ridges: f32 = (0..5).map(|octave| compute_ridge_noise(position, octave)).sum();
    let hill_descent = 16.0 * distance.smoothstep(8.0, 110.0);
    let foothills = 7.0 * ridges * distance.smoothstep(20.0, 200.0);
    let mountains = (210.0 + 150.0 * ridges) * distance.smoothstep(260.0, 1400.0);
    -0.6 - hill_descent + foothills + mountains
}

/// Returns one octave of ridged noise. Each octave is rotated, so that the ridges do not align.
fn compute_ridge_noise(position: Vec2, octave: i32) -> f32 {
    let frequency = 1.9_f32.powi(octave);
    let Vec2 { x, y } = Vec2::from_angle(1.1 * octave as f32).rotate(position) * frequency / 330.0;
    (1.0 - ((x + 1.7).sin() + (y + 1.3 * x.cos()).sin()).abs()) / frequency
}

/// Blends from sand through grass, forest and rock to snow as `height` increases.
fn compute_ground_color(height: f32) -> Vec3 {
    linear_from_hex(0xc9b98a)
        .lerp(linear_from_hex(0x6f9a3c), linear_step(LAKE_HEIGHT, LAKE_HEIGHT + 2.0, height))
        .lerp(linear_from_hex(0x35602f), linear_step(0.0, 50.0, height))
        .lerp(linear_from_hex(0x6d6670), linear_step(70.0, 140.0, height))
        .lerp(Vec3::ONE, linear_step(225.0, 260.0, height))
}

fn linear_step(start: f32, end: f32, value: f32) -> f32 {
    ((value - start) / (end - start)).clamp(0.0, 1.0)
}

pub(super) fn add_forest(builder: &mut SceneBuilder, rng: &mut Rng) {
    let mut tree_meshes = Vec::new();
    for crown_color in TREE_COLORS {
        let tree = MeshBuilder::default()
            .add_lathe(3, linear_from_hex(0x5a4030), &TRUNK_PROFILE)
            .add_lathe(6, linear_from_hex(crown_color), &CROWN_PROFILE)
            .with_flat_shading();
        tree_meshes.push(builder.add_mesh(tree, MaterialKind::Diffuse));
    }
    for _ in 0..TREE_CANDIDATE_COUNT {
        let turns = rng.f32();
        let distance = 17.0 * 36_f32.powf(rng.f32().sqrt());
        let position = find_ground_point(turns, distance);
        let scale = (4.0 + 4.0 * rng.f32()) * (1.0 + distance / 250.0);
        let blocks_front_view = (turns - 0.5).abs() < 0.07 && distance < 120.0;
        if position.y > LAKE_HEIGHT + 1.0 && !blocks_front_view {
            let mesh = tree_meshes[rng.usize(..tree_meshes.len())];
            let rotation = rotate_about_y(rng.f32());
            builder.add_instance(mesh, translate_and_scale(position, scale) * rotation);
        }
    }
}
