//! glTF materials that are converted to the renderer's model, and stored tangents.

use glam::{Vec3, Vec4, vec3, vec4};
use serde_json::{Value, json};

use super::fixtures::{
    TRIANGLE, TextFbx, add_attribute, add_texture, create_gltf, create_image, get_base_color_image,
    get_first_material, load_gltf,
};
use crate::{AlphaMode, Model, TextureSlot};

/// Loads `material`, whose texture `n` is the row `rows[n]`.
fn load_material(material: Value, rows: &[&[[u8; 4]]]) -> Model {
    let mut glb = create_gltf(&TRIANGLE, material);
    for row in rows {
        add_texture(&mut glb, &create_image(row));
    }
    load_gltf(glb)
}

fn load_specular_glossiness(extension: Value, rows: &[&[[u8; 4]]]) -> Model {
    let extensions = json!({ "KHR_materials_pbrSpecularGlossiness": extension });
    load_material(json!({ "extensions": extensions }), rows)
}

#[test]
fn specular_factor_is_the_color_of_a_metal() {
    let extension = json!({
        "diffuseFactor": [0, 0, 0, 1], "specularFactor": [1, 0.77, 0.34], "glossinessFactor": 0.75,
    });
    let material = get_first_material(&load_specular_glossiness(extension, &[]));
    assert!(material.color.abs_diff_eq(vec4(1.0, 0.77, 0.34, 1.0), 1e-3), "{material:?}");
    assert!(material.metallic > 0.999, "{material:?}");
    assert_eq!(material.roughness, 0.25);
}

#[test]
fn specular_glossiness_texture_separates_metal_from_dielectric() {
    let extension =
        json!({ "diffuseTexture": { "index": 0 }, "specularGlossinessTexture": { "index": 1 } });
    // An sRGB value of 56 is the dielectric reflectance of 0.04.
    let rows: [&[_]; 2] =
        [&[[0, 0, 0, 255], [200, 0, 0, 128]], &[[255, 227, 158, 204], [56, 56, 56, 51]]];
    let model = load_specular_glossiness(extension, &rows);
    let expected = create_image(&[[255, 227, 158, 255], [200, 0, 0, 128]]);
    assert_eq!(*get_base_color_image(&model, &model.meshes[0]), expected);
    let material = get_first_material(&model);
    let image = &model.images[material.texture(TextureSlot::MetallicRoughness).unwrap().image];
    assert_eq!(*image, create_image(&[[255, 51, 255, 255], [255, 204, 0, 255]]));
    assert_eq!((material.color, material.metallic, material.roughness), (Vec4::ONE, 1.0, 1.0));
}

#[test]
fn transmission_texture_multiplies_the_factor_and_ignores_opaque_alpha() {
    let transmission = json!({ "transmissionFactor": 0.5, "transmissionTexture": { "index": 1 } });
    let material = json!({
        "pbrMetallicRoughness": { "metallicFactor": 0, "baseColorTexture": { "index": 0 } },
        "extensions": { "KHR_materials_transmission": transmission },
    });
    let model =
        load_material(material, &[&[[10, 20, 30, 0]], &[[255, 0, 0, 255], [0, 255, 0, 255]]]);
    let expected = create_image(&[[10, 20, 30, 153], [10, 20, 30, 255]]);
    assert_eq!(*get_base_color_image(&model, &model.meshes[0]), expected);
    assert_eq!(get_first_material(&model).alpha_mode, AlphaMode::Blend);
}

#[test]
fn only_dielectrics_transmit() {
    for (metallic, expected_alpha) in [(0, 0.2), (1, 1.0)] {
        let material = json!({
            "pbrMetallicRoughness": { "metallicFactor": metallic },
            "extensions": { "KHR_materials_transmission": { "transmissionFactor": 1 } },
        });
        let alpha = get_first_material(&load_material(material, &[])).color.w;
        assert!((alpha - expected_alpha).abs() < 1e-6, "metallic {metallic}: alpha {alpha}");
    }
}

#[test]
fn oversized_texture_is_scaled_down() {
    let row: Vec<_> = (0..20_000).map(|x| [if x < 10_000 { 0 } else { 200 }, 0, 0, 255]).collect();
    let material = json!({ "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } } });
    let model = load_material(material, &[&row]);
    let image = get_base_color_image(&model, &model.meshes[0]);
    assert_eq!(image.dimensions(), (16_384, 1));
    assert_eq!([image.get_pixel(8190, 0).0, image.get_pixel(8194, 0).0], [row[0], row[19_999]]);
}

#[track_caller]
fn check_tangent(model: &Model, expected: Vec4) {
    let tangent = model.meshes[0].vertices[0].tangent();
    assert!(tangent.abs_diff_eq(expected, 0.01), "the tangent is {tangent}");
}

#[test]
fn gltf_tangents_are_read() {
    let mut glb = create_gltf(&TRIANGLE, json!({ "normalTexture": { "index": 0 } }));
    add_texture(&mut glb, &create_image(&[[128, 128, 255, 255]]));
    add_attribute(&mut glb, "NORMAL", &[Vec3::Z.to_array(); 3]);
    add_attribute(&mut glb, "TANGENT", &[[0.6, 0.8, 0.0, -1.0]; 3]);
    check_tangent(&load_gltf(glb), vec3(0.6, 0.8, 0.0).extend(-1.0));
}

#[test]
fn fbx_tangents_are_read() {
    let layers = &[
        ("Normal", "0,0,1,0,0,1,0,0,1"),
        ("UV", "0,0,1,0,0,1"),
        ("Tangent", "0,1,0,0,1,0,0,1,0"),
        ("Binormal", "1,0,0,1,0,0,1,0,0"),
    ];
    let fbx = TextFbx { layers, textured_property: Some("NormalMap"), ..TextFbx::TRIANGLE };
    check_tangent(&fbx.load(Some(create_image(&[[128, 128, 255, 255]]))), Vec3::Y.extend(-1.0));
}
