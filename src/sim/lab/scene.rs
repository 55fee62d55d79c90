//! Builds the lab's scenes, and the renderer that draws them.

use std::path::Path;

use anyhow::Result;
use cave_geometry::Sphere;
use cave_render::{BACKDROP_COLOR, Gpu, RenderSettings, Renderer};
use cave_room::config::{Config, DEFAULT_CONFIG};
use cave_scene::{
    Material, Mesh, Model, Object, OrbitingObject, PlacedScene, PrepareSettings, prepare_scene,
};
use glam::{DAffine3, DQuat, DVec3};
use serde_json::{Value, json};

/// An uploaded scene whose orbiting objects a page moves freely.
pub struct LabScene {
    pub renderer: Renderer,
    /// The page sets the `axis` of each, and passes them to every draw.
    pub movable_objects: Vec<OrbitingObject>,
}

impl LabScene {
    /// Uploads `scene` to a node's renderer, without the sky and shadows, which would only distract.
    pub fn new(gpu: &Gpu, scene: PlacedScene) -> Result<Self> {
        let mut config = Config::parse(DEFAULT_CONFIG, Path::new(""))?;
        config.scene.background = Some(BACKDROP_COLOR);
        config.scene.shadows = false;
        let scene = prepare_scene(scene, None, &PrepareSettings::from_config(&config));
        let movable_objects = scene.orbiting_objects.clone();
        let renderer = Renderer::new(gpu, RenderSettings::from_config(&config), scene)?;
        Ok(Self { renderer, movable_objects })
    }
}

/// Adds `mesh` with its own material to `model`, and returns the mesh's index.
pub fn add_mesh(model: &mut Model, mesh: Mesh, material: Material) -> usize {
    model.meshes.push(Mesh { material: model.materials.len(), ..mesh });
    model.materials.push(material);
    model.meshes.len() - 1
}

/// Returns an orbiting object with an infinite period, whose transform is therefore its `axis`.
pub fn create_movable_object(mesh: usize) -> OrbitingObject {
    let object = Object { mesh, transform: DAffine3::IDENTITY };
    OrbitingObject { object, axis: DAffine3::IDENTITY, period: f64::INFINITY }
}

/// Returns the transform that maps the cube from -1 to 1 to an axis-aligned box.
pub fn create_box_transform(center: DVec3, half_extent: DVec3) -> DAffine3 {
    DAffine3::from_scale_rotation_translation(half_extent, DQuat::IDENTITY, center)
}

/// Returns the form of `sphere` in the JSON report.
pub fn serialize_sphere(sphere: &Sphere) -> Value {
    json!({ "center": sphere.center, "radius": sphere.radius })
}
