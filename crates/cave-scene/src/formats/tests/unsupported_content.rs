//! Content that is not read is named in a warning, and a file that is not read gets advice.

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::samples::{MESH_FILE_NAMES, POINT_CLOUD_FILE_NAMES};
use serde_json::json;

use super::fixtures::{
    TRIANGLE, TextFbx, add_attribute, add_texture, create_gltf, create_image, get_base_color_image,
    load_gltf, load_mtl,
};
use super::{check_rejected, load_content};

#[test]
fn empty_file_is_rejected_as_empty() {
    for file_name in MESH_FILE_NAMES.into_iter().chain(POINT_CLOUD_FILE_NAMES) {
        check_rejected(file_name, "", &["is empty"]);
    }
}

#[test]
fn unsupported_format_gets_advice_for_its_kind() {
    for (file_name, expected) in [
        ("a.DCM", "3D Slicer"),
        ("a.vtu", "ParaView"),
        ("a.jpg", "scene.environment"),
        ("a.stp", "FreeCAD"),
        ("a.ifc", "IfcConvert"),
        ("a.rvt", "the program that made it"),
    ] {
        check_rejected(file_name, "content", &[expected]);
    }
}

#[test]
fn ignored_gltf_attributes_and_undeclared_extensions_are_listed() {
    let mut glb = create_gltf(&TRIANGLE, json!({ "extensions": { "KHR_materials_sheen": {} } }));
    for name in ["_PRESSURE", "_BATCHID", "COLOR_0", "COLOR_1"] {
        add_attribute(&mut glb, name, &TRIANGLE);
    }
    let expected = ["KHR_materials_sheen", "ignored: COLOR_1, _BATCHID, _PRESSURE"];
    assert_contains_all(&load_gltf(glb).warnings.concat(), &expected);
}

#[test]
fn corrupt_avif_texture_uses_its_fallback_or_is_named() {
    let material = json!({
        "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } },
        "normalTexture": { "index": 1 },
    });
    let mut glb = create_gltf(&TRIANGLE, material);
    let fallback = create_image(&[[1, 2, 3, 255]]);
    add_texture(&mut glb, &fallback);
    let view = glb.add_buffer_view(b"\0\0\0\x1cftypavif\0\0\0\0avifmif1miaf");
    glb.push("images", json!({ "name": "bricks", "bufferView": view, "mimeType": "image/avif" }));
    let extensions = json!({ "EXT_texture_avif": { "source": 1 } });
    glb.json["textures"] =
        json!([{ "source": 0, "extensions": extensions }, { "extensions": extensions }]);
    let model = load_gltf(glb);
    assert_eq!(*get_base_color_image(&model, &model.meshes[0]), fallback);
    assert_contains_all(&model.warnings.concat(), &["texture bricks", "invalid AVIF"]);
}

#[test]
fn ignored_mtl_and_fbx_maps_are_listed() {
    let grey = create_image(&[[99, 99, 99, 255]]);
    let model = load_mtl("map_Ks a.png\ndisp b.png\nbump 0.png", std::slice::from_ref(&grey));
    assert_contains_all(&model.warnings.concat(), &["Ks, disp", "height maps"]);
    let fbx = TextFbx { textured_property: Some("SpecularColor"), ..TextFbx::TRIANGLE };
    assert_contains_all(&fbx.load(Some(grey)).warnings.concat(), &["SpecularColor"]);
}

#[test]
fn obj_free_form_surfaces_are_listed() {
    let model = load_content("a.obj", "v 0 0 0\nv 1 0 0\ncstype bezier\nsurf 0 1 0 1 1 2\nend");
    assert_contains_all(&model.warnings.concat(), &["`surf`"]);
}

#[test]
fn morph_target_attributes_that_are_not_morphed_are_listed() {
    let mut glb = create_gltf(&TRIANGLE, json!({}));
    glb.json["meshes"][0]["primitives"][0]["targets"] = json!([{ "POSITION": 0, "COLOR_0": 0 }]);
    let expected = "these vertex attributes are ignored: COLOR_0 of morph targets";
    assert_eq!(load_gltf(glb).warnings, [expected]);
}

#[test]
fn fbx_blend_shapes_are_listed() {
    let deformer = "Objects: {\nDeformer: 5, \"Deformer::a\", \"BlendShape\" {\nVersion: 100\n}";
    let text = TextFbx::TRIANGLE.encode().replace("Objects: {", deformer);
    assert_contains_all(&load_content("a.fbx", text).warnings.concat(), &["blend shapes"]);
}
