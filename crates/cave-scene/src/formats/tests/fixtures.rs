//! Writers of small models, and accessors for what was loaded from them.

use std::io::Cursor;

use cave_test_support::directory::TestDirectory;
use cave_test_support::glb::GlbBuilder;
use image::{ImageFormat, RgbaImage};
use serde_json::{Value, json};

use super::{TRIANGLE_OBJ, write_and_load};
use crate::{Material, Mesh, Model, TextureSlot};

pub const TRIANGLE: [[f32; 3]; 3] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];

pub fn get_base_color_image<'a>(model: &'a Model, mesh: &Mesh) -> &'a RgbaImage {
    &model.images[model.materials[mesh.material].texture(TextureSlot::BaseColor).unwrap().image]
}

pub fn get_first_material(model: &Model) -> Material {
    model.materials[model.meshes[0].material]
}

/// Returns an image of one row.
pub fn create_image(texels: &[[u8; 4]]) -> RgbaImage {
    RgbaImage::from_raw(texels.len() as u32, 1, texels.concat()).unwrap()
}

/// Loads an OBJ triangle whose material has the MTL `statements`, beside `images` as `0.png`, ...
pub fn load_mtl(statements: &str, images: &[RgbaImage]) -> Model {
    let directory = TestDirectory::empty();
    for (index, image) in images.iter().enumerate() {
        image.save(directory.path(&format!("{index}.png"))).unwrap();
    }
    directory.write("a.mtl", format!("newmtl A\n{statements}"));
    write_and_load(&directory, "a.obj", format!("mtllib a.mtl\n{TRIANGLE_OBJ}")).unwrap()
}

/// Returns a glTF whose one node draws the triangle list `positions` with `material`.
pub fn create_gltf(positions: &[[f32; 3]], material: Value) -> GlbBuilder {
    let mut glb = GlbBuilder::new();
    let attributes = json!({ "POSITION": glb.add_float_accessor(positions.iter().copied()) });
    let primitive =
        json!({ "attributes": attributes, "material": glb.push("materials", material) });
    glb.push("meshes", json!({ "primitives": [primitive] }));
    glb.push("nodes", json!({ "mesh": 0 }));
    glb.json["scenes"][0]["nodes"] = json!([0]);
    glb
}

/// Adds a vertex attribute to the primitive of [`create_gltf`].
pub fn add_attribute<const N: usize>(glb: &mut GlbBuilder, name: &str, elements: &[[f32; N]]) {
    let accessor = glb.add_float_accessor(elements.iter().copied());
    glb.json["meshes"][0]["primitives"][0]["attributes"][name] = accessor.into();
}

/// Embeds `image` as a PNG, and adds a texture for it.
pub fn add_texture(glb: &mut GlbBuilder, image: &RgbaImage) {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png).unwrap();
    let view = glb.add_buffer_view(bytes.get_ref());
    let source = glb.push("images", json!({ "bufferView": view, "mimeType": "image/png" }));
    glb.push("textures", json!({ "source": source }));
}

/// Loads a glTF triangle whose base colour is the image `bytes` of the required `extension`.
pub fn load_extension_texture(extension: &str, bytes: &[u8]) -> Model {
    let material = json!({ "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } } });
    let mut glb = create_gltf(&TRIANGLE, material);
    let view = glb.add_buffer_view(bytes);
    let source = glb.push("images", json!({ "bufferView": view }));
    glb.push("textures", json!({ "extensions": { extension: { "source": source } } }));
    glb.json["extensionsRequired"] = json!([extension]);
    load_gltf(glb)
}

pub fn load_gltf(mut glb: GlbBuilder) -> Model {
    let directory = TestDirectory::empty();
    glb.save(&directory.path("a.glb"));
    Model::load(&directory.path("a.glb"), &|_| {}).unwrap()
}

/// Returns a binary STL with the start of a `header`, and a facet for each triangle and attribute.
pub fn encode_stl(header: &[u8], facets: &[([[f32; 3]; 3], u16)]) -> Vec<u8> {
    let mut bytes = header.to_vec();
    bytes.resize(80, b' ');
    bytes.extend((facets.len() as u32).to_le_bytes());
    for (corners, attribute) in facets {
        bytes.extend([0; 12]);
        bytes.extend(bytemuck::bytes_of(corners));
        bytes.extend(attribute.to_le_bytes());
    }
    bytes
}

/// A text FBX with one mesh, one Phong material, and optionally the texture `0.png`.
pub struct TextFbx<'a> {
    pub coordinates: &'a str,
    pub polygon_indices: &'a str,
    /// The name and the comma-separated values of each layer element, such as `Color` or `Normal`.
    pub layers: &'a [(&'a str, &'a str)],
    /// The name and the comma-separated values of each material property.
    pub properties: &'a [(&'a str, &'a str)],
    /// The material property that the texture is connected to.
    pub textured_property: Option<&'a str>,
}

impl TextFbx<'_> {
    pub const TRIANGLE: Self = Self {
        coordinates: "0,0,0,1,0,0,0,1,0",
        polygon_indices: "0,1,-3",
        layers: &[],
        properties: &[],
        textured_property: None,
    };

    pub fn load(&self, image: Option<RgbaImage>) -> Model {
        let directory = TestDirectory::empty();
        if let Some(image) = image {
            image.save(directory.path("0.png")).unwrap();
        }
        write_and_load(&directory, "a.fbx", self.encode()).unwrap()
    }

    pub fn encode(&self) -> String {
        let format_array = |name: &str, values: &str| {
            format!("{name}: *{} {{\na: {values}\n}}\n", values.split(',').count())
        };
        let mut geometry = format_array("Vertices", self.coordinates)
            + &format_array("PolygonVertexIndex", self.polygon_indices);
        let mut layer_list = String::new();
        for (name, values) in self.layers {
            let array_name = if *name == "UV" { "UV".to_owned() } else { format!("{name}s") };
            geometry += &format!(
                "LayerElement{name}: 0 {{\nMappingInformationType: \"ByPolygonVertex\"\n\
                 ReferenceInformationType: \"Direct\"\n{}}}\n",
                format_array(&array_name, values)
            );
            layer_list +=
                &format!("LayerElement: {{\nType: \"LayerElement{name}\"\nTypedIndex: 0\n}}\n");
        }
        let format_property = |(name, values): &(&str, &str)| {
            format!("P: \"{name}\", \"Number\", \"\", \"A\",{values}\n")
        };
        let properties: String = self.properties.iter().map(format_property).collect();
        let connection = self.textured_property.map(|name| format!("C: \"OP\",4,3,\"{name}\"\n"));
        format!(
            "; FBX 7.4.0 project file\nFBXHeaderExtension: {{\nFBXVersion: 7400\n}}\nObjects: {{\n\
             Geometry: 1, \"Geometry::\", \"Mesh\" {{\n{geometry}Layer: 0 {{\n{layer_list}}}\n}}\n\
             Model: 2, \"Model::a\", \"Mesh\" {{\nVersion: 232\n}}\n\
             Material: 3, \"Material::a\", \"\" {{\nShadingModel: \"phong\"\n\
             Properties70: {{\n{properties}}}\n}}\n\
             Texture: 4, \"Texture::a\", \"\" {{\nRelativeFilename: \"0.png\"\n}}\n}}\n\
             Connections: {{\nC: \"OO\",2,0\nC: \"OO\",1,2\nC: \"OO\",3,2\n{}}}\n",
            connection.unwrap_or_default()
        )
    }
}
