//! Writes binary glTF files.

use std::path::Path;

use glam::{Quat, Vec3};
use serde_json::{Value, json};

/// The values of an accessor's `componentType`.
const COMPONENT_TYPE_U32: u32 = 5125;
const COMPONENT_TYPE_F32: u32 = 5126;

/// The transform of one instance of a mesh.
#[derive(Clone, Copy)]
pub struct Instance {
    /// Applied last.
    pub translation: Vec3,
    /// Applied after `scale`.
    pub rotation: Quat,
    /// Applied first.
    pub scale: Vec3,
}

impl Instance {
    /// Leaves the mesh unchanged.
    pub const IDENTITY: Self =
        Self { translation: Vec3::ZERO, rotation: Quat::IDENTITY, scale: Vec3::ONE };
}

/// Builds a `.glb` file with one scene and one buffer. A test may edit both fields directly.
pub struct GlbBuilder {
    /// The glTF document, without `buffers`, which [`Self::save`] adds.
    pub json: Value,
    /// The content of the buffer.
    pub bytes: Vec<u8>,
}

impl Default for GlbBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl GlbBuilder {
    /// Creates a document with an empty scene.
    pub fn new() -> Self {
        let json = json!({
            "asset": { "version": "2.0" },
            "scene": 0,
            "scenes": [{ "nodes": [] }],
            "nodes": [],
            "meshes": [],
            "materials": [],
            "accessors": [],
            "bufferViews": [],
            "extensionsUsed": ["EXT_mesh_gpu_instancing"],
        });
        Self { json, bytes: Vec::new() }
    }

    /// Appends `item` to the top-level array `array_name`, and returns its index.
    pub fn push(&mut self, array_name: &str, item: Value) -> usize {
        let document = self.json.as_object_mut().unwrap();
        let items = document.entry(array_name).or_insert(json!([])).as_array_mut().unwrap();
        items.push(item);
        items.len() - 1
    }

    /// Appends `bytes` to the buffer, aligned to four bytes, and returns the index of their view.
    pub fn add_buffer_view(&mut self, bytes: &[u8]) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        let view =
            json!({ "buffer": 0, "byteOffset": self.bytes.len(), "byteLength": bytes.len() });
        self.bytes.extend(bytes);
        self.push("bufferViews", view)
    }

    /// Adds an accessor of `count` elements in a new buffer view, and returns its index.
    /// `element_type` is the accessor's `type`, such as `VEC3`.
    pub fn add_accessor(
        &mut self,
        bytes: &[u8],
        count: usize,
        component_type: u32,
        element_type: &str,
    ) -> usize {
        let accessor = json!({
            "bufferView": self.add_buffer_view(bytes),
            "count": count,
            "componentType": component_type,
            "type": element_type,
        });
        self.push("accessors", accessor)
    }

    /// Adds an accessor of scalars, vectors or 4x4 matrices, and returns its index.
    pub fn add_float_accessor<const N: usize>(
        &mut self,
        elements: impl IntoIterator<Item = [f32; N]>,
    ) -> usize {
        let elements: Vec<_> = elements.into_iter().collect();
        let element_type = match N {
            1 => "SCALAR".to_owned(),
            16 => "MAT4".to_owned(),
            _ => format!("VEC{N}"),
        };
        let bytes = bytemuck::cast_slice(elements.as_flattened());
        self.add_accessor(bytes, elements.len(), COMPONENT_TYPE_F32, &element_type)
    }

    /// Adds a mesh with its material, and a node in the scene that draws its `instances`.
    /// `attributes` maps each semantic, such as `POSITION`, to an accessor's index.
    pub fn add_instanced_mesh(
        &mut self,
        attributes: Value,
        indices: &[u32],
        material: Value,
        instances: &[Instance],
    ) {
        let index_bytes = bytemuck::cast_slice(indices);
        let primitive = json!({
            "attributes": attributes,
            "indices": self.add_accessor(index_bytes, indices.len(), COMPONENT_TYPE_U32, "SCALAR"),
            "material": self.push("materials", material),
        });
        let mesh = self.push("meshes", json!({ "primitives": [primitive] }));

        let translations = instances.iter().map(|instance| instance.translation.to_array());
        let rotations = instances.iter().map(|instance| instance.rotation.to_array());
        let scales = instances.iter().map(|instance| instance.scale.to_array());
        let instance_attributes = json!({
            "TRANSLATION": self.add_float_accessor(translations),
            "ROTATION": self.add_float_accessor(rotations),
            "SCALE": self.add_float_accessor(scales),
        });
        let extensions =
            json!({ "EXT_mesh_gpu_instancing": { "attributes": instance_attributes } });
        let node = self.push("nodes", json!({ "mesh": mesh, "extensions": extensions }));
        self.json["scenes"][0]["nodes"].as_array_mut().unwrap().push(node.into());
    }

    /// Writes the document and its buffer to `path`.
    pub fn save(&mut self, path: &Path) {
        self.json["buffers"] = json!([{ "byteLength": self.bytes.len() }]);
        let glb = gltf::Glb {
            // The writer computes the length.
            header: gltf::binary::Header { magic: *b"glTF", version: 2, length: 0 },
            json: self.json.to_string().into_bytes().into(),
            bin: Some((&self.bytes).into()),
        };
        std::fs::write(path, glb.to_vec().unwrap()).unwrap();
    }
}
