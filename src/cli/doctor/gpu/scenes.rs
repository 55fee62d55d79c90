//! The scenes that several checks draw.

use std::f64::consts::TAU;

use anyhow::Result;
use cave_scene::{Material, Mesh, Model, Object, PlacedScene, Topology, Vertex};
use fastrand::Rng;
use glam::{DAffine3, DQuat, DVec3, Vec3, Vec4, dvec3, vec2, vec4};

use super::test_room::parse_room;

const SCATTERED_MESH_COUNT: usize = 20;

/// Returns the scene that a room without a model shows.
pub fn load_built_in_scene() -> Result<PlacedScene> {
    Ok(PlacedScene::load(&parse_room("[walls.front]")?, &|_| {})?)
}

/// Returns `object_count` small lit quads behind the front wall, partly hidden by two occluders.
pub fn create_scattered_quads(object_count: usize) -> PlacedScene {
    let mut model = Model::default();
    let mut rng = Rng::with_seed(1);
    for _ in 0..SCATTERED_MESH_COUNT {
        let color = vec4(rng.f32(), rng.f32(), rng.f32(), 1.0);
        let mut transforms = Vec::new();
        for _ in 0..object_count / SCATTERED_MESH_COUNT {
            let offset = dvec3(rng.f64(), rng.f64(), rng.f64()) * dvec3(40.0, 20.0, 15.0);
            let rotation = DQuat::from_rotation_y(rng.f64() * TAU);
            let center = dvec3(-20.0, -8.5, -20.0) + offset;
            transforms.push(create_quad_transform(center, 0.08) * DAffine3::from_quat(rotation));
        }
        let material = Material { color, double_sided: true, ..Material::default() };
        add_quads(&mut model, material, transforms);
    }
    let occluders = [-1.8, 1.8].map(|x| create_quad_transform(dvec3(x, 1.5, -3.0), 1.5));
    add_quads(&mut model, Material::default(), occluders);
    PlacedScene::from_model(model)
}

pub fn create_unlit_material(color: Vec3) -> Material {
    Material { color: color.extend(1.0), unlit: true, ..Material::default() }
}

/// Adds a quad mesh that spans -1 to 1 in X and Y and faces +Z, with one object for each transform.
pub fn add_quads(
    model: &mut Model,
    material: Material,
    transforms: impl IntoIterator<Item = DAffine3>,
) {
    let corners = [vec2(-1.0, -1.0), vec2(1.0, -1.0), vec2(1.0, 1.0), vec2(-1.0, 1.0)];
    let vertices = corners
        .map(|corner| Vertex::new(corner.extend(0.0), Vec3::Z, corner / 2.0 + 0.5, Vec4::ONE));
    for transform in transforms {
        model.objects.push(Object { mesh: model.meshes.len(), transform });
    }
    let indices = vec![0, 1, 2, 0, 2, 3];
    let mesh = Mesh::new(Topology::Triangles, vertices.into(), indices, model.materials.len());
    model.meshes.push(mesh);
    model.materials.push(material);
}

pub fn create_quad_transform(center: DVec3, half_size: f64) -> DAffine3 {
    DAffine3::from_scale_rotation_translation(DVec3::splat(half_size), DQuat::IDENTITY, center)
}
