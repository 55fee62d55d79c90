//! A process plant of lattices and pipes: thin parts, which occlude little.

use std::f32::consts::{FRAC_PI_2, PI, TAU};
use std::path::Path;

use fastrand::Rng;
use glam::{Quat, Vec3, vec2, vec3};

use super::assembly::{Assembly, AssemblyWriter, create_upright_instance};
use super::material::Material;
use super::sampling::{Grid, sample_range};
use super::shape::Shape;

#[derive(Clone, Copy)]
pub struct Parameters {
    pub seed: u64,
    /// The number of stacks of modules.
    pub stack_count: usize,
    /// The distance between neighbouring stacks, in metres.
    pub stack_pitch: f32,
    pub max_storey_count: u32,
    /// The number of pipes in each module.
    pub pipe_count: u32,
}

const MODULE_VARIANT_COUNT: usize = 32;
const MODULE_HALF_WIDTH: f32 = 4.0;
const MODULE_HEIGHT: f32 = 5.0;
const PIPE_MATERIALS: [Material; 3] =
    [Material::Aluminium, Material::RedPaint, Material::BluePaint];

/// Writes a plant with an aisle along Z. Each object is one storey of a stack.
pub fn write_glb(path: &Path, parameters: Parameters) {
    let mut rng = Rng::with_seed(parameters.seed);
    let grid = Grid::new(parameters.stack_count, parameters.stack_pitch);
    let mut instances_by_variant = vec![Vec::new(); MODULE_VARIANT_COUNT];
    for stack_index in 0..parameters.stack_count {
        for storey in 0..rng.u32(1..=parameters.max_storey_count) {
            let height = MODULE_HEIGHT * storey as f32;
            let translation = grid.get_cell_center(stack_index) + Vec3::Y * height;
            let yaw = FRAC_PI_2 * rng.u32(..4) as f32;
            let instance = create_upright_instance(translation, yaw, 1.0);
            instances_by_variant[rng.usize(..MODULE_VARIANT_COUNT)].push(instance);
        }
    }
    let mut writer = AssemblyWriter::with_ground(Material::Concrete, grid.get_half_width());
    for instances in &instances_by_variant {
        writer.add_assembly(&build_module(parameters, &mut rng), instances);
    }
    writer.save(path);
}

fn build_module(parameters: Parameters, rng: &mut Rng) -> Assembly {
    let mut module = Assembly::default();
    let bay_count = rng.u32(6..12);
    for side in 0..4 {
        let rotation = Quat::from_rotation_y(FRAC_PI_2 * side as f32);
        let start = rotation * vec3(-MODULE_HALF_WIDTH, 0.0, MODULE_HALF_WIDTH);
        let end = rotation * vec3(MODULE_HALF_WIDTH, 0.0, MODULE_HALF_WIDTH);
        let top = Vec3::Y * MODULE_HEIGHT;
        let frame = module.get_shape(Material::DarkSteel);
        add_truss(frame, start, start + top, rotation * Vec3::X * 0.4, bay_count);
        add_truss(frame, start + top, end + top, Vec3::NEG_Y * 0.6, bay_count);
        frame.add_beam(start, end + top, 0.05);
        add_handrail(module.get_shape(Material::YellowPaint), start + top, end + top);
    }
    for _ in 0..parameters.pipe_count {
        let material = PIPE_MATERIALS[rng.usize(..PIPE_MATERIALS.len())];
        add_pipe(module.get_shape(material), parameters.stack_pitch, rng);
    }
    if rng.u32(..3) == 0 {
        let radius = sample_range(rng, 0.7..1.5);
        let profile =
            [vec2(radius, 0.0), vec2(radius, 3.2), vec2(0.7 * radius, 3.6), vec2(0.0, 3.8)];
        module.get_shape(Material::Aluminium).add_revolution(Vec3::ZERO, Vec3::Y, &profile, 32);
    }
    module
}

/// Adds two chords that are `depth` apart, and the diagonals between them.
fn add_truss(shape: &mut Shape, start: Vec3, end: Vec3, depth: Vec3, bay_count: u32) {
    shape.add_beam(start, end, 0.1);
    shape.add_beam(start + depth, end + depth, 0.1);
    let step = (end - start) / bay_count as f32;
    for bay in 0..bay_count {
        let bay_start = start + step * bay as f32;
        let apex = bay_start + step / 2.0 + depth;
        shape.add_beam(bay_start, apex, 0.04);
        shape.add_beam(apex, bay_start + step, 0.04);
    }
}

fn add_handrail(shape: &mut Shape, start: Vec3, end: Vec3) {
    const POST_COUNT: u32 = 8;
    for post in 0..POST_COUNT {
        let foot = start.lerp(end, post as f32 / POST_COUNT as f32);
        shape.add_tube(foot, foot + Vec3::Y * 1.1, 0.02, 6);
    }
    for height in [0.55, 1.1] {
        shape.add_tube(start + Vec3::Y * height, end + Vec3::Y * height, 0.02, 6);
    }
}

/// Adds a riser with a valve, an elbow, and a flanged horizontal run that ends half a `stack_pitch`
/// from the module's centre.
fn add_pipe(shape: &mut Shape, stack_pitch: f32, rng: &mut Rng) {
    const SIDE_COUNT: u32 = 12;
    const ELBOW_SEGMENT_COUNT: u32 = 4;
    let radius = sample_range(rng, 0.03..0.16);
    let bend_radius = 3.0 * radius;
    let rotation = Quat::from_rotation_y(FRAC_PI_2 * rng.u32(..4) as f32);
    let foot = vec3(sample_range(rng, -3.5..2.0), 0.0, sample_range(rng, -3.5..3.5));
    let bend_center = foot + vec3(bend_radius, sample_range(rng, 2.8..4.2), 0.0);
    let mut points = vec![foot];
    for segment in 0..=ELBOW_SEGMENT_COUNT {
        let angle = PI - FRAC_PI_2 * segment as f32 / ELBOW_SEGMENT_COUNT as f32;
        points.push(bend_center + bend_radius * vec3(angle.cos(), angle.sin(), 0.0));
    }
    let outlet = vec3(stack_pitch / 2.0, bend_center.y + bend_radius, foot.z);
    points.push(outlet);
    for &[start, end] in points.array_windows() {
        shape.add_tube(rotation * start, rotation * end, radius, SIDE_COUNT);
    }

    let flange_radius = 1.7 * radius;
    let flange =
        [vec2(radius, 0.0), vec2(flange_radius, 0.0), vec2(flange_radius, 0.06), vec2(0.0, 0.06)];
    let valve_center = rotation * (foot + Vec3::Y * 1.3);
    shape.add_revolution(rotation * outlet, rotation * Vec3::X, &flange, SIDE_COUNT);
    shape.add_revolution(valve_center, Vec3::Y, &flange, SIDE_COUNT);
    add_handwheel(shape, valve_center, rotation * Vec3::Z * (radius + 0.2));
}

fn add_handwheel(shape: &mut Shape, valve_center: Vec3, stem: Vec3) {
    const SPOKE_COUNT: u32 = 6;
    let hub = valve_center + stem;
    let get_rim_point = |spoke: u32| {
        let angle = TAU * spoke as f32 / SPOKE_COUNT as f32;
        hub + Quat::from_axis_angle(stem.normalize(), angle) * Vec3::Y * 0.16
    };
    shape.add_tube(valve_center, hub, 0.015, 4);
    for spoke in 0..SPOKE_COUNT {
        shape.add_tube(hub, get_rim_point(spoke), 0.008, 4);
        shape.add_tube(get_rim_point(spoke), get_rim_point(spoke + 1), 0.012, 4);
    }
}
