//! An office building that contains each of the 820 models of Debian's `sweethome3d-furniture`.
//!
//! Rooms open onto both sides of a corridor that runs along -Z, on three storeys. The floor of the
//! middle storey is at height zero.

use std::collections::BTreeMap;
use std::f32::consts::TAU;
use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::process::Command;

use cave_scene::{AlphaMode, Material, Model, TextureSlot};
use cave_test_support::glb::{GlbBuilder, Instance};
use fastrand::Rng;
use glam::{Mat3, Quat, Vec3, vec3};
use image::RgbaImage;
use serde_json::{Value, json};

use crate::harness::command::run_for_stdout;

const LIBRARY_NAMES: [&str; 5] =
    ["BlendSwap-CC-0", "BlendSwap-CC-BY", "KatorLegaz", "Reallusion", "Scopia"];
const STOREY_HEIGHT: f32 = 3.2;
const CORRIDOR_WIDTH: f32 = 2.4;
/// Two sides of the corridor times three storeys.
const ROOMS_PER_SECTION: usize = 6;
/// Each piece of furniture stands in a square cell of this width, and is scaled down if it is larger.
const CELL_WIDTH: f32 = 2.0;

/// One model of a furniture library.
struct Furniture {
    model: Model,
    /// Rotates the model upright.
    rotation: Mat3,
    /// The length of its longest side in the building, in metres.
    max_extent: f32,
}

/// Writes a building whose rooms each hold `cells_per_side` by `cells_per_side` pieces of furniture.
pub fn write_glb(path: &Path, cells_per_side: usize, seed: u64) {
    let directory = tempfile::tempdir().unwrap();
    let mut rng = Rng::with_seed(seed);
    let mut catalog = Vec::new();
    for library_name in LIBRARY_NAMES {
        catalog.extend(load_library(library_name, &directory.path().join(library_name)));
    }
    rng.shuffle(&mut catalog);

    let cells_per_room = cells_per_side * cells_per_side;
    let room_width = cells_per_side as f32 * CELL_WIDTH;
    let room_count = catalog.len().div_ceil(cells_per_room).next_multiple_of(ROOMS_PER_SECTION);
    let mut glb = GlbBuilder::new();
    for (index, furniture) in catalog.into_iter().enumerate() {
        let column = index % cells_per_side;
        let row = index / cells_per_side % cells_per_side;
        let cell_center = vec3(column as f32 + 0.5, 0.0, row as f32 + 0.5) * CELL_WIDTH;
        let translation = transform_room_point(index / cells_per_room, room_width, cell_center);
        let rotation = Quat::from_rotation_y(TAU * rng.f32());
        add_furniture(&mut glb, &furniture, Instance { translation, rotation, scale: Vec3::ONE });
    }
    add_structure(&mut glb, room_count, room_width);
    glb.save(path);
}

/// Converts `point` from a room's coordinates, in which X leads away from the corridor and Z along
/// it, to the building's.
fn transform_room_point(room_index: usize, room_width: f32, point: Vec3) -> Vec3 {
    let side_sign = if room_index.is_multiple_of(2) { 1.0 } else { -1.0 };
    let storey = (room_index / 2 % 3) as f32 - 1.0;
    let section_offset = (room_index / ROOMS_PER_SECTION) as f32 * room_width;
    let origin = vec3(side_sign * CORRIDOR_WIDTH / 2.0, storey * STOREY_HEIGHT, 0.0);
    origin + vec3(side_sign * point.x, point.y, -point.z - section_offset)
}

/// Extracts a Sweet Home 3D library into `directory`, and loads every model of its catalogue.
fn load_library(library_name: &str, directory: &Path) -> Vec<Furniture> {
    let archive_path = format!("/usr/share/sweethome3d/furniture/{library_name}.sh3f");
    run_for_stdout(Command::new("unzip").args(["-q", &archive_path, "-d"]).arg(directory));
    let bytes = fs::read(directory.join("PluginFurnitureCatalog.properties")).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    let properties: BTreeMap<_, _> = text.lines().filter_map(|line| line.split_once('=')).collect();
    properties
        .keys()
        .filter_map(|key| key.strip_prefix("model#"))
        .map(|entry_id| load_furniture(&properties, entry_id, directory))
        .collect()
}

/// The keys of one catalogue entry have the form `NAME#entry_id`.
fn load_furniture(
    properties: &BTreeMap<&str, &str>,
    entry_id: &str,
    directory: &Path,
) -> Furniture {
    let get_value = |name: &str| {
        properties.get(format!("{name}#{entry_id}").as_str()).map_or("", |value| value.trim())
    };
    let parse_numbers = |name: &str| -> Vec<f32> {
        get_value(name).split_whitespace().flat_map(str::parse).collect()
    };
    let rotation = match &parse_numbers("modelRotation")[..] {
        [] => Mat3::IDENTITY,
        row_major_elements => Mat3::from_cols_slice(row_major_elements).transpose(),
    };
    let max_extent_cm =
        ["width", "depth", "height"].into_iter().flat_map(parse_numbers).fold(0.0, f32::max);
    let model_path = directory.join(get_value("model").trim_start_matches('/'));
    Furniture {
        model: Model::load(&model_path, &|_| {}).unwrap(),
        rotation,
        max_extent: (max_extent_cm / 100.0).min(CELL_WIDTH),
    }
}

/// Adds the triangle meshes of `furniture`, upright, scaled, and standing on the origin of `instance`.
fn add_furniture(glb: &mut GlbBuilder, furniture: &Furniture, instance: Instance) {
    let Furniture { model, rotation, max_extent } = furniture;
    let bounds = model.compute_bounds();
    let scale = max_extent / bounds.size().max_element() as f32;
    let height = (*rotation * bounds.size().as_vec3()).y.abs();
    let texture_indices: Vec<_> =
        model.images.iter().map(|image| add_texture(glb, image)).collect();
    for object in &model.objects {
        let mesh = &model.meshes[object.mesh];
        if mesh.triangles().next().is_none() {
            continue;
        }
        let positions = mesh.positions().map(|position| {
            let centered =
                (object.transform.transform_point3(position) - bounds.center()).as_vec3();
            ((*rotation * centered + Vec3::Y * height / 2.0) * scale).to_array()
        });
        let mut attributes = json!({
            "POSITION": glb.add_float_accessor(positions),
            "TEXCOORD_0": glb.add_float_accessor(mesh.vertices.iter().map(|vertex| vertex.uv[0])),
        });
        if mesh.vertices.iter().any(|vertex| vertex.normal != 0) {
            let normals = mesh.vertices.iter().map(|vertex| (*rotation * vertex.normal()).into());
            attributes["NORMAL"] = glb.add_float_accessor(normals).into();
        }
        let material = convert_material(&model.materials[mesh.material], &texture_indices);
        glb.add_instanced_mesh(attributes, &mesh.indices, material, &[instance]);
    }
}

/// Returns the index of the new texture, or `None` for an empty image, which no material uses.
fn add_texture(glb: &mut GlbBuilder, image: &RgbaImage) -> Option<usize> {
    if image.width() == 0 {
        return None;
    }
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, image::ImageFormat::Png).unwrap();
    let buffer_view = glb.add_buffer_view(png.get_ref());
    let source = glb.push("images", json!({ "bufferView": buffer_view, "mimeType": "image/png" }));
    Some(glb.push("textures", json!({ "source": source })))
}

/// `texture_indices` has the glTF texture of each of the model's images.
fn convert_material(material: &Material, texture_indices: &[Option<usize>]) -> Value {
    let mut pbr_parameters = json!({
        "baseColorFactor": material.color,
        "metallicFactor": 0,
        "roughnessFactor": material.roughness,
    });
    if let Some(texture) = material.texture(TextureSlot::BaseColor) {
        pbr_parameters["baseColorTexture"] = json!({ "index": texture_indices[texture.image] });
    }
    let alpha_mode = match material.alpha_mode {
        AlphaMode::Opaque => "OPAQUE",
        AlphaMode::Mask => "MASK",
        AlphaMode::Blend => "BLEND",
    };
    json!({
        "pbrMetallicRoughness": pbr_parameters,
        "alphaMode": alpha_mode,
        "doubleSided": material.double_sided,
    })
}

/// Adds the floors, ceilings and walls, as instances of one cube.
fn add_structure(glb: &mut GlbBuilder, room_count: usize, width: f32) {
    const CUBE_FACES: [[u32; 4]; 6] =
        [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];
    let corridor_center = -CORRIDOR_WIDTH / 2.0;
    let height = STOREY_HEIGHT - 0.3;
    // Each box is a pair of opposite corners, in the room's coordinates.
    let floor = [vec3(corridor_center, -0.2, 0.0), vec3(width, 0.0, width)];
    let ceiling = [vec3(corridor_center, height, 0.0), vec3(width, height + 0.1, width)];
    let partition = [vec3(0.0, 0.0, width - 0.1), vec3(width, height, width)];
    let lintel = [vec3(0.0, 2.4, 0.0), vec3(0.1, height, width - 0.1)];
    let parapet = [vec3(width - 0.1, 0.0, 0.0), vec3(width, 1.0, width - 0.1)];
    let mut instances = Vec::new();
    for room_index in 0..room_count {
        for corners in [floor, ceiling, partition, lintel, parapet] {
            let [start, end] =
                corners.map(|corner| transform_room_point(room_index, width, corner));
            let translation = start.midpoint(end);
            let scale = (end - start).abs();
            instances.push(Instance { translation, scale, ..Instance::IDENTITY });
        }
    }

    let corners =
        (0..8).map(|corner| [1, 2, 4].map(|bit| if corner & bit == 0 { -0.5 } else { 0.5 }));
    let attributes = json!({ "POSITION": glb.add_float_accessor(corners) });
    let mut indices = Vec::new();
    for [first, second, third, fourth] in CUBE_FACES {
        indices.extend([first, second, third, first, third, fourth]);
    }
    let material = json!({
        "pbrMetallicRoughness": { "baseColorFactor": [0.7, 0.68, 0.62, 1], "metallicFactor": 0 },
    });
    glb.add_instanced_mesh(attributes, &indices, material, &instances);
}
