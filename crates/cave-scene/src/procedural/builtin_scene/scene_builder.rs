//! The materials of the built-in scene, and helpers that add meshes and objects to it.

use std::f32::consts::TAU;

use cave_room::color::linear_from_bytes;
use glam::{DAffine3, DQuat, DVec3, Vec3, vec3};

use crate::model::{Material, Model, Object, OrbitingObject};
use crate::procedural::mesh_builder::MeshBuilder;

/// A material of the built-in scene. The discriminant is its index in the model's materials.
#[derive(Clone, Copy)]
pub(super) enum MaterialKind {
    Diffuse,
    Glossy,
    Metallic,
    Emissive,
}

pub(super) struct SceneBuilder {
    model: Model,
}

impl SceneBuilder {
    pub fn new() -> Self {
        let white = Material::default();
        let materials = vec![
            Material { roughness: 0.9, ..white },
            Material { roughness: 0.3, ..white },
            Material { roughness: 0.28, metallic: 1.0, ..white },
            Material { emissive: vec3(0.9, 0.42, 0.08), ..white },
        ];
        Self { model: Model { materials, ..Model::default() } }
    }

    /// Adds a mesh without any instance, and returns its index.
    pub fn add_mesh(&mut self, geometry: MeshBuilder, material: MaterialKind) -> usize {
        self.model.meshes.push(geometry.into_mesh(material as usize));
        self.model.meshes.len() - 1
    }

    pub fn add_instance(&mut self, mesh: usize, transform: DAffine3) {
        self.model.objects.push(Object { mesh, transform });
    }

    /// Adds a mesh with exactly one instance.
    pub fn add_object(
        &mut self,
        geometry: MeshBuilder,
        material: MaterialKind,
        transform: DAffine3,
    ) {
        let mesh = self.add_mesh(geometry, material);
        self.add_instance(mesh, transform);
    }

    /// The parameters are the fields of [`OrbitingObject`].
    pub fn add_orbiting_instance(
        &mut self,
        mesh: usize,
        transform: DAffine3,
        axis: DAffine3,
        period: f64,
    ) {
        let object = Object { mesh, transform };
        self.model.orbiting_objects.push(OrbitingObject { object, axis, period });
    }

    pub fn into_model(self) -> Model {
        self.model
    }
}

/// Converts an sRGB colour of the form `0xRRGGBB` to linear RGB.
pub(super) fn linear_from_hex(hex: u32) -> Vec3 {
    let [_, red, green, blue] = hex.to_be_bytes();
    linear_from_bytes([red, green, blue])
}

/// Returns the transform that scales uniformly by `scale`, and then translates to `position`.
pub(super) fn translate_and_scale(position: Vec3, scale: f32) -> DAffine3 {
    DAffine3::from_scale_rotation_translation(
        DVec3::splat(scale.into()),
        DQuat::IDENTITY,
        position.into(),
    )
}

/// Returns the rotation about Y by an angle in full turns.
pub(super) fn rotate_about_y(turns: f32) -> DAffine3 {
    DAffine3::from_rotation_y((TAU * turns).into())
}
