//! A forest of trees that each have thousands of separate leaves.

use std::f32::consts::TAU;
use std::path::Path;

use fastrand::Rng;
use glam::{Quat, Vec3, vec2, vec3};

use super::assembly::{Assembly, AssemblyWriter, create_upright_instance};
use super::material::Material;
use super::sampling::{Grid, sample_cube, sample_direction, sample_range};

#[derive(Clone, Copy)]
pub enum LeafKind {
    /// An opaque rhombus for each leaf.
    Geometry,
    /// An alpha-masked quad for every nine leaves.
    Card,
}

#[derive(Clone, Copy)]
pub struct Parameters {
    pub seed: u64,
    pub tree_count: usize,
    /// The mean distance between neighbouring trees, in metres.
    pub tree_pitch: f32,
    pub leaf_kind: LeafKind,
    /// The number of leaves or cards on each of a tree's 72 twigs.
    pub quads_per_twig: u32,
}

const TREE_VARIANT_COUNT: usize = 12;
const BRANCHES_PER_TREE: u32 = 18;
const TWIGS_PER_BRANCH: u32 = 4;

/// Writes a forest with a trail along Z.
pub fn write_glb(path: &Path, parameters: Parameters) {
    let mut rng = Rng::with_seed(parameters.seed);
    let grid = Grid::new(parameters.tree_count, parameters.tree_pitch);
    let mut instances_by_variant = vec![Vec::new(); TREE_VARIANT_COUNT];
    for tree_index in 0..parameters.tree_count {
        let jitter = sample_cube(&mut rng) * vec3(0.3, 0.0, 0.5) * parameters.tree_pitch;
        let translation = grid.get_cell_center(tree_index) + jitter;
        let yaw = TAU * rng.f32();
        let instance = create_upright_instance(translation, yaw, sample_range(&mut rng, 0.7..1.3));
        instances_by_variant[rng.usize(..TREE_VARIANT_COUNT)].push(instance);
    }
    let mut writer = AssemblyWriter::with_ground(Material::Soil, grid.get_half_width());
    for instances in &instances_by_variant {
        writer.add_assembly(&build_tree(parameters, &mut rng), instances);
    }
    writer.save(path);
}

fn build_tree(parameters: Parameters, rng: &mut Rng) -> Assembly {
    let height = sample_range(rng, 8.0..14.0);
    let trunk_profile = [vec2(0.32, 0.0), vec2(0.22, 0.7), vec2(0.04, height)];
    let mut tree = Assembly::default();
    tree.get_shape(Material::Wood).add_revolution(Vec3::ZERO, Vec3::Y, &trunk_profile, 10);
    for branch in 0..BRANCHES_PER_TREE {
        let fraction = branch as f32 / BRANCHES_PER_TREE as f32;
        let start = Vec3::Y * height * (0.35 + 0.65 * fraction);
        let length = sample_range(rng, 2.2..3.4) * (1.0 - 0.6 * fraction);
        let end = start + Quat::from_rotation_y(TAU * rng.f32()) * vec3(length, 0.4 * length, 0.0);
        tree.get_shape(Material::Wood).add_tube(start, end, 0.05, 5);
        for _ in 0..TWIGS_PER_BRANCH {
            let twig_start = start.lerp(end, sample_range(rng, 0.4..1.0));
            let twig_end = twig_start + sample_direction(rng);
            tree.get_shape(Material::Wood).add_tube(twig_start, twig_end, 0.015, 3);
            for _ in 0..parameters.quads_per_twig {
                let center = twig_start.lerp(twig_end, rng.f32()) + 0.4 * sample_cube(rng);
                add_leaf(&mut tree, parameters.leaf_kind, center, rng);
            }
        }
    }
    tree
}

fn add_leaf(tree: &mut Assembly, kind: LeafKind, center: Vec3, rng: &mut Rng) {
    let normal = (sample_direction(rng) + 0.5 * Vec3::Y).normalize();
    let rotation =
        Quat::from_rotation_arc(Vec3::Z, normal) * Quat::from_rotation_z(TAU * rng.f32());
    match kind {
        LeafKind::Geometry => {
            let right = rotation * Vec3::X * 0.07;
            let up = rotation * Vec3::Y * 0.12;
            let corners = [center - up, center + right, center + up, center - right];
            tree.get_shape(Material::Leaf).add_quad(corners);
        }
        LeafKind::Card => {
            let right = rotation * Vec3::X * 0.22;
            let up = rotation * Vec3::Y * 0.22;
            tree.get_shape(Material::LeafCard).add_rectangle(center, right, up);
        }
    }
}
