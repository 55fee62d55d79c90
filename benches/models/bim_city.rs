//! A city whose objects are built as in building information models (BIM): each has several
//! materials and many small, separate parts.

use std::f32::consts::{FRAC_PI_2, TAU};
use std::ops::Range;
use std::path::Path;

use cave_test_support::glb::Instance;
use fastrand::Rng;
use glam::{Quat, Vec3, vec2, vec3};

use super::assembly::{Assembly, AssemblyWriter, create_upright_instance};
use super::material::Material;
use super::sampling::{Grid, sample_cube, sample_range};

#[derive(Clone, Copy)]
pub struct Parameters {
    pub seed: u64,
    pub object_count: usize,
    /// The distance between neighbouring streets, in metres. A block is 56 m wide.
    pub block_pitch: f32,
    pub max_storey_count: u32,
    /// The number of shading slats above each window.
    pub slat_count: u32,
}

/// The ranges of the list that [`build_assemblies`] returns.
const BUILDINGS: Range<usize> = 0..20;
const TREES: Range<usize> = 20..30;
const FURNITURE: Range<usize> = 30..45;
/// Each of a block's four sides has one building, and then trees and furniture along the kerb.
const OBJECTS_PER_SIDE: usize = 11;
const OBJECTS_PER_BLOCK: usize = 4 * OBJECTS_PER_SIDE;
const STOREY_HEIGHT: f32 = 3.3;

/// Writes a city whose central street runs along Z.
pub fn write_glb(path: &Path, parameters: Parameters) {
    let mut rng = Rng::with_seed(parameters.seed);
    let assemblies = build_assemblies(parameters, &mut rng);
    let block_count = parameters.object_count.div_ceil(OBJECTS_PER_BLOCK);
    let grid = Grid::new(block_count, parameters.block_pitch);
    let mut instances_by_assembly = vec![Vec::new(); assemblies.len()];
    for object_index in 0..parameters.object_count {
        let block_center = grid.get_cell_center(object_index / OBJECTS_PER_BLOCK);
        let (assembly_index, instance) =
            generate_object(object_index % OBJECTS_PER_BLOCK, block_center, &mut rng);
        instances_by_assembly[assembly_index].push(instance);
    }
    let mut writer = AssemblyWriter::with_ground(Material::Asphalt, grid.get_half_width());
    for (assembly, instances) in assemblies.iter().zip(&instances_by_assembly) {
        writer.add_assembly(assembly, instances);
    }
    writer.save(path);
}

/// Returns the assembly index and the transform of the object with the index `slot` in a block.
fn generate_object(slot: usize, block_center: Vec3, rng: &mut Rng) -> (usize, Instance) {
    let side_yaw = FRAC_PI_2 * (slot / OBJECTS_PER_SIDE) as f32;
    let index_on_side = slot % OBJECTS_PER_SIDE;
    let kerb_offset = vec3(5.2 * (index_on_side as f32 - 5.5), 0.0, 28.0);
    let (assemblies, offset, yaw) = match index_on_side {
        0 => (BUILDINGS, vec3(12.5, 0.0, 12.5), side_yaw),
        2 | 5 | 8 => (TREES, kerb_offset, TAU * rng.f32()),
        _ => (FURNITURE, kerb_offset, side_yaw),
    };
    let translation = block_center + Quat::from_rotation_y(side_yaw) * offset;
    let scale = sample_range(rng, 0.9..1.1);
    (rng.usize(assemblies), create_upright_instance(translation, yaw, scale))
}

fn build_assemblies(parameters: Parameters, rng: &mut Rng) -> Vec<Assembly> {
    let mut assemblies = Vec::new();
    assemblies.extend(BUILDINGS.map(|_| build_building(parameters, rng)));
    assemblies.extend(TREES.map(|_| build_tree(rng)));
    for index in FURNITURE {
        let width = sample_range(rng, 1.6..3.2);
        assemblies.push(match index % 5 {
            0 => build_bench(width),
            1 => build_lamp(2.0 * width),
            2 => build_bicycle_rack(width),
            _ => build_fence(width),
        });
    }
    assemblies
}

fn build_building(parameters: Parameters, rng: &mut Rng) -> Assembly {
    let storey_count = rng.u32(2..=parameters.max_storey_count);
    let column_count = rng.u32(3..=5);
    let width = sample_range(rng, 15.0..20.0);
    let height = STOREY_HEIGHT * storey_count as f32 + 0.6;
    let wall_material = if rng.bool() { Material::Brick } else { Material::Plaster };
    let mut building = Assembly::default();
    building.get_shape(wall_material).add_box(Vec3::Y * height / 2.0, vec3(width, height, width));
    let roof_size = vec3(width + 0.6, 0.4, width + 0.6);
    building.get_shape(Material::Concrete).add_box(Vec3::Y * (height + 0.2), roof_size);
    for side in 0..4 {
        let rotation = Quat::from_rotation_y(FRAC_PI_2 * side as f32);
        for window_index in 0..storey_count * column_count {
            let column = (window_index % column_count) as f32;
            let x = width * ((column + 0.5) / column_count as f32 - 0.5);
            let y = STOREY_HEIGHT * (window_index / column_count) as f32 + 1.9;
            let center = rotation * vec3(x, y, width / 2.0 + 0.03);
            add_window(&mut building, center, rotation, parameters.slat_count);
        }
    }
    building
}

/// Adds a pane, a sill, a mullion and slats. `rotation` turns +Z to the wall's normal.
fn add_window(building: &mut Assembly, center: Vec3, rotation: Quat, slat_count: u32) {
    building.get_shape(Material::Glass).add_rectangle(center, rotation * Vec3::X, Vec3::Y * 0.85);
    let mut add_part = |material: Material, offset: Vec3, size: Vec3| {
        building.get_shape(material).add_rotated_box(center + rotation * offset, size, rotation);
    };
    add_part(Material::Concrete, vec3(0.0, -0.9, 0.1), vec3(2.2, 0.1, 0.3));
    add_part(Material::Aluminium, vec3(0.0, 0.0, 0.03), vec3(0.07, 1.7, 0.06));
    for slat in 0..slat_count {
        let offset = vec3(0.0, 0.95 - 0.16 * slat as f32, 0.25);
        add_part(Material::Aluminium, offset, vec3(2.1, 0.04, 0.2));
    }
}

fn build_tree(rng: &mut Rng) -> Assembly {
    let trunk_top = Vec3::Y * sample_range(rng, 2.8..4.2);
    let mut tree = Assembly::default();
    tree.get_shape(Material::Wood).add_tube(Vec3::ZERO, trunk_top, 0.18, 9);
    for _ in 0..rng.u32(4..9) {
        let center = trunk_top + Vec3::Y + 1.2 * sample_cube(rng);
        tree.get_shape(Material::Wood).add_tube(trunk_top * 0.8, center, 0.07, 5);
        let radius = sample_range(rng, 0.9..1.5);
        tree.get_shape(Material::Foliage).add_blob(center, radius, 14, rng);
    }
    tree
}

fn build_bench(width: f32) -> Assembly {
    let mut bench = Assembly::default();
    let slats = bench.get_shape(Material::Wood);
    for slat in 0..6 {
        let offset = 0.08 * slat as f32;
        slats.add_box(vec3(0.0, 0.46, offset), vec3(width, 0.03, 0.06));
        slats.add_box(vec3(0.0, 0.54 + offset, -0.06), vec3(width, 0.06, 0.03));
    }
    let frame = bench.get_shape(Material::DarkSteel);
    for x in [-0.4 * width, 0.4 * width] {
        frame.add_beam(vec3(x, 0.0, -0.1), vec3(x, 0.95, -0.1), 0.05);
        frame.add_beam(vec3(x, 0.0, 0.4), vec3(x, 0.44, 0.4), 0.05);
    }
    bench
}

fn build_lamp(height: f32) -> Assembly {
    let mut lamp = Assembly::default();
    let post_profile = [vec2(0.13, 0.0), vec2(0.12, 0.9), vec2(0.06, 1.0), vec2(0.04, height)];
    lamp.get_shape(Material::DarkSteel).add_revolution(Vec3::ZERO, Vec3::Y, &post_profile, 12);
    let shade_profile = [vec2(0.04, 0.0), vec2(0.25, 0.4), vec2(0.35, 0.42), vec2(0.0, 0.6)];
    lamp.get_shape(Material::Plaster).add_revolution(Vec3::Y * height, Vec3::Y, &shade_profile, 16);
    lamp
}

fn build_bicycle_rack(width: f32) -> Assembly {
    let mut rack = Assembly::default();
    for hoop in 0..5 {
        let x = width * (hoop as f32 / 4.0 - 0.5);
        let corners =
            [vec3(x, 0.0, -0.4), vec3(x, 0.8, -0.3), vec3(x, 0.8, 0.3), vec3(x, 0.0, 0.4)];
        for &[start, end] in corners.array_windows() {
            rack.get_shape(Material::Aluminium).add_tube(start, end, 0.025, 8);
        }
    }
    rack
}

fn build_fence(width: f32) -> Assembly {
    const BAR_COUNT: u32 = 21;
    let mut fence = Assembly::default();
    let shape = fence.get_shape(Material::DarkSteel);
    for bar in 0..BAR_COUNT {
        let x = width * (bar as f32 / (BAR_COUNT - 1) as f32 - 0.5);
        shape.add_beam(vec3(x, 0.0, 0.0), vec3(x, 1.2, 0.0), 0.025);
    }
    for y in [0.15, 1.1] {
        shape.add_box(Vec3::Y * y, vec3(width, 0.04, 0.04));
    }
    fence
}
