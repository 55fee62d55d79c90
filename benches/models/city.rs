//! A city of instanced meshes, as glTF.

use std::f32::consts::{PI, TAU};
use std::path::Path;

use cave_test_support::glb::{GlbBuilder, Instance};
use fastrand::Rng;
use glam::{Quat, Vec2, Vec3, vec2, vec3};
use serde_json::json;

#[derive(Clone, Copy)]
pub struct CityLayout {
    seed: u64,
    /// The distance between neighbouring streets, in metres.
    block_pitch: f32,
}

pub const DEFAULT_LAYOUT: CityLayout = CityLayout { seed: 5, block_pitch: 40.0 };
pub const SPARSE_LAYOUT: CityLayout = CityLayout { seed: 11, block_pitch: 55.0 };

/// Each block has towers in its centre, and trees and posts around its edge.
const OBJECTS_PER_BLOCK: usize = 25;
const TOWERS_PER_BLOCK: usize = 4;
const TOWER_MESH_COUNT: usize = 16;
const TREE_MESH_COUNT: usize = 12;
const POST_MESH_COUNT: usize = 12;
const STOREY_HEIGHT: f32 = 3.2;

/// Writes a city of `object_count` objects, whose central street runs along Z.
pub fn write_glb(path: &Path, object_count: usize, layout: CityLayout) {
    let mut rng = Rng::with_seed(layout.seed);
    let meshes = build_meshes(&mut rng);
    let instances_by_mesh = generate_instances(object_count, layout.block_pitch, &mut rng);
    let mut glb = GlbBuilder::new();
    for (mesh, instances) in meshes.iter().zip(&instances_by_mesh) {
        let mut add_attribute = |get_value: fn(&Vertex) -> Vec3| {
            glb.add_float_accessor(mesh.vertices.iter().map(|vertex| get_value(vertex).to_array()))
        };
        let attributes = json!({
            "POSITION": add_attribute(|vertex| vertex.position),
            "NORMAL": add_attribute(|vertex| vertex.normal),
            "COLOR_0": add_attribute(|vertex| vertex.color),
        });
        let material = json!({ "pbrMetallicRoughness": { "metallicFactor": 0 } });
        glb.add_instanced_mesh(attributes, &mesh.indices, material, instances);
    }
    glb.save(path);
}

struct Vertex {
    position: Vec3,
    normal: Vec3,
    /// Linear RGB.
    color: Vec3,
}

/// A point of the profile of a surface of revolution.
struct ProfilePoint {
    radius: f32,
    height: f32,
    /// The colour of the segment that starts at this point.
    color: Vec3,
}

#[derive(Default)]
struct Mesh {
    vertices: Vec<Vertex>,
    indices: Vec<u32>,
}

impl Mesh {
    fn add_quad(&mut self, corners: [Vec3; 4], color: Vec3) {
        let normal = (corners[2] - corners[0]).cross(corners[3] - corners[1]).normalize();
        let first_vertex = self.vertices.len() as u32;
        self.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first_vertex + corner));
        self.vertices.extend(corners.map(|position| Vertex { position, normal, color }));
    }

    /// Revolves `profile` about Y, with flat shading.
    fn from_faceted_profile(side_count: usize, profile: &[ProfilePoint]) -> Self {
        let get_corner = |side: usize, point: &ProfilePoint| {
            let turns = (side % side_count) as f32 / side_count as f32;
            revolve_point(turns, vec2(point.radius, point.height))
        };
        let mut mesh = Self::default();
        for [bottom, top] in profile.array_windows() {
            for side in 0..side_count {
                let corners = [
                    get_corner(side, bottom),
                    get_corner(side + 1, bottom),
                    get_corner(side + 1, top),
                    get_corner(side, top),
                ];
                mesh.add_quad(corners, bottom.color);
            }
        }
        mesh
    }

    /// Builds a smooth surface about Y. `evaluate_profile(u, v)` returns the radius and the height
    /// for a longitude and a latitude from 0 to 1.
    fn from_smooth_profile(
        side_count: u32,
        color: Vec3,
        evaluate_profile: impl Fn(f32, f32) -> Vec2,
    ) -> Self {
        const STEP: f32 = 0.001;
        let get_position = |u: f32, v: f32| revolve_point(u, evaluate_profile(u, v));
        let mut mesh = Self::default();
        for row in 0..=side_count {
            for side in 0..side_count {
                let u = side as f32 / side_count as f32;
                let v = row as f32 / side_count as f32;
                // The normal is undefined at the poles.
                let inner_v = v.clamp(0.002, 0.998);
                let tangent = get_position(u + STEP, inner_v) - get_position(u - STEP, inner_v);
                let bitangent = get_position(u, inner_v + STEP) - get_position(u, inner_v - STEP);
                let normal = tangent.cross(bitangent).normalize_or(Vec3::Y);
                mesh.vertices.push(Vertex { position: get_position(u, v), normal, color });
                if row < side_count {
                    let left = row * side_count + side;
                    let right = row * side_count + (side + 1) % side_count;
                    mesh.indices.extend([left, right, right + side_count]);
                    mesh.indices.extend([left, right + side_count, left + side_count]);
                }
            }
        }
        mesh
    }
}

/// Rotates a point of radius x and height y about Y. Unlike `cave_scene::revolve_point`, it does
/// not wrap `turns`, which would change the rounding of the generated file.
fn revolve_point(turns: f32, profile_point: Vec2) -> Vec3 {
    Quat::from_rotation_y(TAU * turns) * vec3(0.0, profile_point.y, profile_point.x)
}

/// Returns the towers, trees and posts, which have about 200 to 5,000 triangles each, and then the
/// ground.
fn build_meshes(rng: &mut Rng) -> Vec<Mesh> {
    let mut meshes = Vec::new();
    meshes.extend((0..TOWER_MESH_COUNT).map(|variant| build_tower(variant, rng)));
    meshes.extend((0..TREE_MESH_COUNT as u32).map(|variant| build_tree(variant, rng)));
    meshes.extend((0..POST_MESH_COUNT as u32).map(|variant| build_post(variant, rng)));
    let mut ground = Mesh::default();
    let corners =
        [vec3(-1.0, 0.0, 1.0), vec3(1.0, 0.0, 1.0), vec3(1.0, 0.0, -1.0), vec3(-1.0, 0.0, -1.0)];
    ground.add_quad(corners, Vec3::splat(0.12));
    meshes.push(ground);
    meshes
}

fn build_tower(variant: usize, rng: &mut Rng) -> Mesh {
    const SIDE_COUNTS: [usize; 4] = [4, 6, 12, 28];
    let wall_color = vec3(0.5, 0.42, 0.35) + 0.3 * vec3(rng.f32(), rng.f32(), rng.f32()) - 0.15;
    let glass_color = vec3(0.05, 0.1, 0.16);
    let storey_count = 6 + variant;
    let mut profile = Vec::new();
    for storey in 0..storey_count {
        let floor_height = STOREY_HEIGHT * storey as f32;
        let sill_height = floor_height + 1.2;
        profile.extend([
            ProfilePoint { radius: 7.5, height: floor_height, color: wall_color },
            ProfilePoint { radius: 7.5, height: sill_height, color: wall_color },
            ProfilePoint { radius: 7.25, height: sill_height, color: glass_color },
            ProfilePoint { radius: 7.25, height: floor_height + STOREY_HEIGHT, color: wall_color },
        ]);
    }
    let roof_height = STOREY_HEIGHT * storey_count as f32 + 0.01;
    for radius in [7.25, 0.01] {
        profile.push(ProfilePoint { radius, height: roof_height, color: wall_color * 0.5 });
    }
    Mesh::from_faceted_profile(SIDE_COUNTS[variant % SIDE_COUNTS.len()], &profile)
}

fn build_tree(variant: u32, rng: &mut Rng) -> Mesh {
    let color = vec3(0.05 + 0.1 * rng.f32(), 0.2 + 0.15 * rng.f32(), 0.04);
    Mesh::from_smooth_profile(17 + 3 * variant, color, |u, v| {
        let crown = (PI * ((v - 0.25) / 0.75).max(0.0)).sin().max(0.0).sqrt();
        let bumps = 1.0 + 0.12 * (5.0 * TAU * u + 9.0 * v).sin() * (17.0 * v).sin();
        vec2(0.18 * (1.0 - v) + 1.9 * crown * bumps, 6.0 * v)
    })
}

fn build_post(variant: u32, rng: &mut Rng) -> Mesh {
    let color = vec3(rng.f32(), rng.f32(), rng.f32()) * 0.6;
    let height = 1.0 + 0.25 * variant as f32;
    Mesh::from_smooth_profile(10 + variant, color, |_, v| {
        vec2((0.35 + 0.15 * (9.0 * v).cos()) * (1.0 - v.powi(8)), height * v)
    })
}

/// One object of a block.
struct BlockObject {
    mesh_index: usize,
    /// The position on the ground, relative to the block's centre.
    offset: Vec2,
    scale: f32,
}

/// Returns the object with the index `slot` within a block.
fn generate_block_object(slot: usize, rng: &mut Rng) -> BlockObject {
    if slot < TOWERS_PER_BLOCK {
        return BlockObject {
            mesh_index: rng.usize(..TOWER_MESH_COUNT),
            offset: vec2((slot % 2) as f32 - 0.5, (slot / 2) as f32 - 0.5) * 15.0,
            scale: 0.85 + 0.15 * rng.f32(),
        };
    }
    let edge_slot_count = (OBJECTS_PER_BLOCK - TOWERS_PER_BLOCK) as f32;
    let direction = Vec2::from_angle(TAU * (slot as f32 + 0.5 * rng.f32()) / edge_slot_count);
    BlockObject {
        mesh_index: TOWER_MESH_COUNT + rng.usize(..TREE_MESH_COUNT + POST_MESH_COUNT),
        offset: 16.5 * direction / direction.abs().max_element(),
        scale: 0.7 + 0.5 * rng.f32(),
    }
}

/// Returns the instances of each mesh of [`build_meshes`]. The ground counts as one object.
fn generate_instances(object_count: usize, block_pitch: f32, rng: &mut Rng) -> Vec<Vec<Instance>> {
    let blocks_per_row = (object_count as f32 / OBJECTS_PER_BLOCK as f32).sqrt().ceil() as usize;
    let mut instances_by_mesh =
        vec![Vec::new(); TOWER_MESH_COUNT + TREE_MESH_COUNT + POST_MESH_COUNT];
    for object_index in 0..object_count - 1 {
        let block_index = object_index / OBJECTS_PER_BLOCK;
        let cell =
            vec2((block_index % blocks_per_row) as f32, (block_index / blocks_per_row) as f32);
        let block_center = (cell - (blocks_per_row / 2) as f32 + 0.5) * block_pitch;
        let object = generate_block_object(object_index % OBJECTS_PER_BLOCK, rng);
        let position = block_center + object.offset;
        let translation = vec3(position.x, 0.0, position.y);
        let rotation = Quat::from_rotation_y(TAU * rng.f32());
        let scale = Vec3::splat(object.scale);
        instances_by_mesh[object.mesh_index].push(Instance { translation, rotation, scale });
    }
    let ground_scale = Vec3::splat((blocks_per_row / 2 + 1) as f32 * block_pitch);
    instances_by_mesh.push(vec![Instance { scale: ground_scale, ..Instance::IDENTITY }]);
    instances_by_mesh
}
