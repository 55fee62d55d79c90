//! A hall of machines whose parts are all distinct meshes, as a CAD export without instancing has.

use std::f32::consts::FRAC_PI_2;
use std::path::Path;

use cave_test_support::glb::Instance;
use fastrand::Rng;
use glam::{Quat, Vec3, vec2, vec3};

use super::assembly::{Assembly, AssemblyWriter};
use super::material::Material;
use super::sampling::{Grid, sample_cube, sample_range};
use super::shape::Shape;

#[derive(Clone, Copy)]
pub struct Parameters {
    pub seed: u64,
    pub part_count: usize,
    pub parts_per_machine: usize,
    /// The box that contains the origins of one machine's parts, in metres.
    pub machine_size: Vec3,
}

const AISLE_WIDTH: f32 = 3.0;
/// The range of a part's size, in metres. Small parts are the most frequent.
const MIN_PART_SIZE: f32 = 0.04;
const MAX_PART_SIZE: f32 = 0.9;
const PART_MATERIALS: [Material; 5] = [
    Material::Aluminium,
    Material::DarkSteel,
    Material::BluePaint,
    Material::YellowPaint,
    Material::RedPaint,
];

/// Writes a hall with an aisle along Z.
pub fn write_glb(path: &Path, parameters: Parameters) {
    let Parameters { seed, part_count, parts_per_machine, machine_size } = parameters;
    let mut rng = Rng::with_seed(seed);
    let machine_pitch = machine_size.x.max(machine_size.z) + AISLE_WIDTH;
    let grid = Grid::new(part_count.div_ceil(parts_per_machine), machine_pitch);
    let mut writer = AssemblyWriter::with_ground(Material::Concrete, grid.get_half_width());
    for part_index in 0..part_count {
        let offset = (sample_cube(&mut rng) + Vec3::Y) * machine_size / 2.0;
        let translation = grid.get_cell_center(part_index / parts_per_machine) + offset;
        let rotation = Quat::from_axis_angle(Vec3::AXES[rng.usize(..3)], FRAC_PI_2);
        let instance = Instance { translation, rotation, scale: Vec3::ONE };
        writer.add_assembly(&build_part(&mut rng), &[instance]);
    }
    writer.save(path);
}

fn build_part(rng: &mut Rng) -> Assembly {
    let size = MIN_PART_SIZE * (MAX_PART_SIZE / MIN_PART_SIZE).powf(rng.f32());
    let mut part = Assembly::default();
    let shape = part.get_shape(PART_MATERIALS[rng.usize(..PART_MATERIALS.len())]);
    match rng.u32(..4) {
        0 => add_shaft(shape, size, rng),
        1 => add_bushing(shape, size, rng),
        2 => add_bracket(shape, size, rng),
        _ => add_finned_housing(shape, size, rng),
    }
    part
}

fn add_shaft(shape: &mut Shape, length: f32, rng: &mut Rng) {
    let radius = length * sample_range(rng, 0.04..0.12);
    let head_radius = radius * sample_range(rng, 1.4..2.2);
    let head_height = length * sample_range(rng, 0.1..0.4);
    let profile = [
        vec2(0.0, 0.0),
        vec2(head_radius, 0.0),
        vec2(head_radius, head_height),
        vec2(radius, head_height),
        vec2(radius, length),
        vec2(0.0, length),
    ];
    shape.add_revolution(Vec3::ZERO, Vec3::Y, &profile, rng.u32(8..14));
}

fn add_bushing(shape: &mut Shape, diameter: f32, rng: &mut Rng) {
    let radius = diameter / 2.0;
    let bore_radius = radius * sample_range(rng, 0.3..0.85);
    let height = diameter * sample_range(rng, 0.08..0.6);
    let profile = [
        vec2(bore_radius, 0.0),
        vec2(radius, 0.0),
        vec2(radius, height),
        vec2(bore_radius, height),
        vec2(bore_radius, 0.0),
    ];
    shape.add_revolution(Vec3::ZERO, Vec3::Y, &profile, rng.u32(12..20));
}

fn add_bracket(shape: &mut Shape, length: f32, rng: &mut Rng) {
    let width = length * sample_range(rng, 0.3..0.9);
    let height = length * sample_range(rng, 0.3..0.9);
    let thickness = length * sample_range(rng, 0.03..0.08);
    shape.add_box(Vec3::X * length / 2.0, vec3(length, thickness, width));
    shape.add_box(Vec3::Y * height / 2.0, vec3(thickness, height, width));
    shape.add_beam(Vec3::X * length * 0.8, Vec3::Y * height * 0.8, thickness);
}

fn add_finned_housing(shape: &mut Shape, length: f32, rng: &mut Rng) {
    let size = length * vec3(1.0, sample_range(rng, 0.3..0.7), sample_range(rng, 0.3..0.7));
    let fin_count = rng.u32(3..8);
    shape.add_box(Vec3::ZERO, size);
    for fin in 0..fin_count {
        let x = length * ((fin as f32 + 0.5) / fin_count as f32 - 0.5);
        shape.add_box(Vec3::X * x, size * vec3(0.03, 1.3, 1.3));
    }
}
