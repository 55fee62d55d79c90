//! Objects of several materials, and their glTF form: one mesh with a primitive for each material.

use std::collections::BTreeMap;
use std::path::Path;

use cave_test_support::glb::{GlbBuilder, Instance};
use glam::{Quat, Vec3};
use serde_json::{Value, json};
use strum::VariantArray;

use super::material::{Material, encode_leaf_card_png};
use super::shape::Shape;

/// The software driver's limit on a buffer's size allows this many instances of primitives.
const MAX_PRIMITIVE_INSTANCE_COUNT: usize = 1_900_000;
const COMPONENT_TYPE_U32: u32 = 5125;
const QUAD_UVS: [[f32; 2]; 4] = [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]];

#[derive(Default)]
pub struct Assembly {
    shapes: BTreeMap<Material, Shape>,
}

impl Assembly {
    /// Returns the shape of `material`, which is empty at first.
    pub fn get_shape(&mut self, material: Material) -> &mut Shape {
        self.shapes.entry(material).or_default()
    }
}

/// Returns an instance that is rotated by `yaw` radians about Y, and scaled uniformly.
pub fn create_upright_instance(translation: Vec3, yaw: f32, scale: f32) -> Instance {
    Instance { translation, rotation: Quat::from_rotation_y(yaw), scale: Vec3::splat(scale) }
}

pub struct AssemblyWriter {
    glb: GlbBuilder,
    primitive_instance_count: usize,
}

impl AssemblyWriter {
    /// Starts a scene with a square ground at height zero.
    pub fn with_ground(material: Material, half_width: f32) -> Self {
        let mut glb = GlbBuilder::new();
        for material in Material::VARIANTS {
            glb.push("materials", material.to_gltf());
        }
        let buffer_view = glb.add_buffer_view(&encode_leaf_card_png());
        let image =
            glb.push("images", json!({ "bufferView": buffer_view, "mimeType": "image/png" }));
        glb.push("textures", json!({ "source": image }));

        let mut writer = Self { glb, primitive_instance_count: 0 };
        let mut ground = Assembly::default();
        let shape = ground.get_shape(material);
        shape.add_rectangle(Vec3::ZERO, Vec3::X * half_width, Vec3::NEG_Z * half_width);
        writer.add_assembly(&ground, &[Instance::IDENTITY]);
        writer
    }

    /// A single instance becomes a plain node, and several use `EXT_mesh_gpu_instancing`.
    pub fn add_assembly(&mut self, assembly: &Assembly, instances: &[Instance]) {
        let mut node = match instances {
            [] => return,
            [Instance { translation, rotation, scale }] => {
                json!({ "translation": translation, "rotation": rotation, "scale": scale })
            }
            _ => self.create_instanced_node(instances),
        };
        let mut primitives = Vec::new();
        for (&material, shape) in &assembly.shapes {
            primitives.push(self.create_primitive(material, shape));
        }
        self.primitive_instance_count += primitives.len() * instances.len();
        node["mesh"] = self.glb.push("meshes", json!({ "primitives": primitives })).into();
        let node_index = self.glb.push("nodes", node);
        self.glb.json["scenes"][0]["nodes"].as_array_mut().unwrap().push(node_index.into());
    }

    pub fn save(mut self, path: &Path) {
        let count = self.primitive_instance_count;
        assert!(
            count <= MAX_PRIMITIVE_INSTANCE_COUNT,
            "{count} instances of primitives exceed the limit of {MAX_PRIMITIVE_INSTANCE_COUNT}"
        );
        self.glb.save(path);
    }

    fn create_instanced_node(&mut self, instances: &[Instance]) -> Value {
        let translations = instances.iter().map(|instance| instance.translation.to_array());
        let rotations = instances.iter().map(|instance| instance.rotation.to_array());
        let scales = instances.iter().map(|instance| instance.scale.to_array());
        let attributes = json!({
            "TRANSLATION": self.glb.add_float_accessor(translations),
            "ROTATION": self.glb.add_float_accessor(rotations),
            "SCALE": self.glb.add_float_accessor(scales),
        });
        json!({ "extensions": { "EXT_mesh_gpu_instancing": { "attributes": attributes } } })
    }

    fn create_primitive(&mut self, material: Material, shape: &Shape) -> Value {
        let glb = &mut self.glb;
        let mut attributes = json!({
            "POSITION": glb.add_float_accessor(shape.positions.iter().map(Vec3::to_array)),
            "NORMAL": glb.add_float_accessor(shape.normals.iter().map(Vec3::to_array)),
        });
        if material == Material::LeafCard {
            let uvs = QUAD_UVS.into_iter().cycle().take(shape.positions.len());
            attributes["TEXCOORD_0"] = glb.add_float_accessor(uvs).into();
        }
        let index_bytes = bytemuck::cast_slice(&shape.indices);
        let indices =
            glb.add_accessor(index_bytes, shape.indices.len(), COMPONENT_TYPE_U32, "SCALAR");
        json!({ "attributes": attributes, "indices": indices, "material": material as usize })
    }
}
