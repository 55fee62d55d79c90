//! Rings of tiles around a compass rose. Their joints make any misalignment of the walls visible.

use std::f32::consts::TAU;

use fastrand::Rng;
use glam::{DAffine3, UVec2, Vec3, uvec2, vec2};

use super::TERRACE_RADIUS;
use super::scene_builder::{MaterialKind, SceneBuilder, linear_from_hex, rotate_about_y};
use crate::procedural::mesh_builder::{MeshBuilder, SurfacePoint, revolve_point};

const CREAM: u32 = 0xe9dcc3;
const SAND: u32 = 0xcdb48c;
const TEAL: u32 = 0x1f6f78;
const CLAY: u32 = 0xb5532f;
const STONE: u32 = 0x7d705e;

/// Half the width of the joint between two tiles, in metres.
const JOINT_HALF_WIDTH: f32 = 0.006;
/// One sector of tiles is built, and instanced this many times.
const SECTOR_COUNT: u32 = 4;
const INNER_RADIUS: f32 = 0.92;
const OUTER_RADIUS: f32 = TERRACE_RADIUS + 0.3;
/// The height of the surface that is visible through the joints.
const FOUNDATION_HEIGHT: f32 = -0.004;

pub(super) fn add_paving(builder: &mut SceneBuilder, rng: &mut Rng) {
    builder.add_object(build_compass_rose(), MaterialKind::Glossy, DAffine3::IDENTITY);
    let sector_mesh = builder.add_mesh(build_tile_sector(rng), MaterialKind::Glossy);
    for sector in 0..SECTOR_COUNT {
        builder.add_instance(sector_mesh, rotate_about_y(sector as f32 / SECTOR_COUNT as f32));
    }
    // The foundation is drawn after the tiles, so that the depth test rejects what they cover.
    builder.add_object(build_foundation(), MaterialKind::Diffuse, DAffine3::IDENTITY);
}

fn build_compass_rose() -> MeshBuilder {
    const POINT_COUNT: usize = 16;
    const POINT_LENGTHS: [f32; 4] = [0.9, 0.5, 0.68, 0.5];
    const BASE_RADIUS: f32 = 0.3;
    let half_width_turns = 0.5 / POINT_COUNT as f32;
    let mut rose = MeshBuilder::default();
    for index in 0..POINT_COUNT {
        let turns = index as f32 / POINT_COUNT as f32;
        let tip = revolve_point(turns, vec2(POINT_LENGTHS[index % POINT_LENGTHS.len()], 0.0));
        let left_base = revolve_point(turns - half_width_turns, vec2(BASE_RADIUS, 0.0));
        let right_base = revolve_point(turns + half_width_turns, vec2(BASE_RADIUS, 0.0));
        let right_color = if index % 2 == 0 { CREAM } else { CLAY };
        rose = add_fan_triangle(rose, left_base, tip, linear_from_hex(TEAL));
        rose = add_fan_triangle(rose, tip, right_base, linear_from_hex(right_color));
    }
    rose
}

/// Adds the triangle between `left`, `right` and the origin.
fn add_fan_triangle(geometry: MeshBuilder, left: Vec3, right: Vec3, color: Vec3) -> MeshBuilder {
    geometry.add_surface(UVec2::ONE, |u, v| SurfacePoint {
        position: left.lerp(right, u) * (1.0 - v),
        color,
    })
}

fn build_foundation() -> MeshBuilder {
    let outer_profile = [
        vec2(OUTER_RADIUS, -3.0),
        vec2(OUTER_RADIUS, FOUNDATION_HEIGHT),
        vec2(INNER_RADIUS, FOUNDATION_HEIGHT),
    ];
    let inner_profile = [vec2(INNER_RADIUS, FOUNDATION_HEIGHT), vec2(0.0, FOUNDATION_HEIGHT)];
    MeshBuilder::default().add_lathe(48, linear_from_hex(STONE), &outer_profile).add_lathe(
        48,
        linear_from_hex(SAND),
        &inner_profile,
    )
}

/// One ring of tiles. Radii are in metres.
struct TileRing {
    index: u32,
    inner_radius: f32,
    outer_radius: f32,
}

/// Every fourth ring is a narrow band in strong colours.
fn is_accent_ring(ring_index: u32) -> bool {
    ring_index.is_multiple_of(4)
}

fn build_tile_sector(rng: &mut Rng) -> MeshBuilder {
    let mut sector = MeshBuilder::default();
    let mut inner_radius = INNER_RADIUS;
    let mut index = 0;
    while inner_radius < TERRACE_RADIUS {
        let width = if is_accent_ring(index) { 0.14 } else { 0.26 + 0.07 * inner_radius };
        let outer_radius = (inner_radius + width).min(OUTER_RADIUS);
        sector = add_tile_ring(sector, &TileRing { index, inner_radius, outer_radius }, rng);
        inner_radius = outer_radius;
        index += 1;
    }
    sector
}

fn add_tile_ring(mut sector: MeshBuilder, ring: &TileRing, rng: &mut Rng) -> MeshBuilder {
    let tile_count = 2 * (2.0 + 1.6 * ring.inner_radius) as u32;
    let tile_turns = 1.0 / (tile_count * SECTOR_COUNT) as f32;
    let joint_turns = JOINT_HALF_WIDTH / (TAU * ring.inner_radius);
    let tile_depth = ring.outer_radius - ring.inner_radius - 2.0 * JOINT_HALF_WIDTH;
    // Tiles near the centre are visibly curved.
    let cell_counts = uvec2(if ring.inner_radius < 2.5 { 3 } else { 1 }, 1);
    let stagger = 0.5 * (ring.index % 2) as f32;
    for tile_index in 0..tile_count {
        let color = choose_tile_color(ring.index, tile_index) * (0.88 + 0.12 * rng.f32());
        let start_turns = (tile_index as f32 + stagger) * tile_turns + joint_turns;
        sector = sector.add_surface(cell_counts, |u, v| {
            let radius = ring.outer_radius - JOINT_HALF_WIDTH - v * tile_depth;
            let turns = start_turns + u * (tile_turns - 2.0 * joint_turns);
            SurfacePoint { position: revolve_point(turns, vec2(radius, 0.0)), color }
        });
    }
    sector
}

fn choose_tile_color(ring_index: u32, tile_index: u32) -> Vec3 {
    let is_even_tile = tile_index.is_multiple_of(2);
    if !is_accent_ring(ring_index) {
        let cream = linear_from_hex(CREAM);
        return if is_even_tile { cream } else { cream.lerp(linear_from_hex(SAND), 0.7) };
    }
    if is_even_tile {
        linear_from_hex(TEAL)
    } else if ring_index.is_multiple_of(8) {
        linear_from_hex(CLAY)
    } else {
        linear_from_hex(TEAL) * 1.6
    }
}
