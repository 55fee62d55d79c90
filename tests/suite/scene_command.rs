//! `cave scene`: the statistics of valid models, and the errors of invalid ones.

use std::f32::consts::FRAC_PI_4;
use std::f64::consts::SQRT_2;

use cave_test_support::glb::{GlbBuilder, Instance};
use glam::{DVec3, Quat, Vec3, dvec3, vec3};
use serde_json::{Value, json};

use crate::support::TestSite;

const INPUT_ERROR_EXIT_CODE: i32 = 2;

/// Returns a model with two instances of a right triangle: one untransformed, and one that is
/// scaled, rotated and translated.
fn create_two_triangles() -> GlbBuilder {
    let mut glb = GlbBuilder::new();
    let positions = glb.add_float_accessor([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    let transformed = Instance {
        translation: vec3(5.0, 0.0, 1.0),
        rotation: Quat::from_rotation_z(-FRAC_PI_4),
        scale: Vec3::splat(2.0),
    };
    let instances = [Instance::IDENTITY, transformed];
    glb.add_instanced_mesh(json!({ "POSITION": positions }), &[0, 1, 2], json!({}), &instances);
    glb
}

fn describe_two_triangles() -> Value {
    let site = TestSite::empty();
    create_two_triangles().save(&site.path("two.GLB"));
    site.run_json("cave scene two.GLB")
}

#[test]
fn every_instance_is_counted() {
    let statistics = describe_two_triangles();
    assert_eq!(statistics["objects"], 2);
    assert_eq!(statistics["triangles"], 2);
    assert_eq!(statistics["points"], 0);
    assert_eq!(statistics["warnings"], json!([]));
}

#[test]
fn bounds_of_rotated_instance_are_tight() {
    let max: DVec3 = serde_json::from_value(describe_two_triangles()["bbox_max"].take()).unwrap();
    assert!(max.abs_diff_eq(dvec3(5.0 + SQRT_2, SQRT_2, 1.0), 1e-6), "bbox_max is {max}");
}

#[test]
fn obj_with_bare_carriage_returns_is_loaded() {
    let site = TestSite::empty();
    site.write("old.obj", "v 0 0 0\rv 1 0 0\rv 1 1 0\rv 0 1 0\rvt 0 0\rf 1/1 2/1 3/1 4/1\r");
    assert_eq!(site.run_json("cave scene old.obj")["triangles"], 2);
}

#[track_caller]
fn check_corrupt_gltf(expected_cause: &str, corrupt: impl FnOnce(&mut GlbBuilder)) {
    let site = TestSite::empty();
    let mut glb = create_two_triangles();
    corrupt(&mut glb);
    glb.save(&site.path("bad.glb"));
    site.assert_fails("cave scene bad.glb", INPUT_ERROR_EXIT_CODE, &["bad.glb", expected_cause]);
}

#[test]
fn corrupt_gltf_is_rejected_with_its_cause() {
    check_corrupt_gltf("its own ancestor", |glb| glb.json["nodes"][0]["children"] = json!([0]));
    check_corrupt_gltf("mesh 7", |glb| glb.json["nodes"][0]["mesh"] = json!(7));
    check_corrupt_gltf("accessor 99", |glb| {
        glb.json["meshes"][0]["primitives"][0]["attributes"]["POSITION"] = json!(99);
    });
    check_corrupt_gltf("more data", |glb| glb.json["accessors"][0]["count"] = json!(1_u64 << 60));
    check_corrupt_gltf("far more data", |glb| {
        glb.json["accessors"][1]["count"] = json!(1_u64 << 40);
    });
    check_corrupt_gltf("index 2", |glb| glb.json["accessors"][0]["count"] = json!(2));
    check_corrupt_gltf("truncated", |glb| glb.bytes.truncate(8));
    check_corrupt_gltf("ACME_voxels", |glb| {
        glb.json["extensionsRequired"] = json!(["ACME_voxels"]);
    });
    check_corrupt_gltf("nothing to draw", |glb| glb.json["scenes"][0]["nodes"] = json!([]));
}

#[track_caller]
fn check_invalid_file(file_name: &str, content: &str, expected_cause: &str) {
    let site = TestSite::empty();
    site.write(file_name, content);
    let command_line = format!("cave scene {file_name}");
    site.assert_fails(&command_line, INPUT_ERROR_EXIT_CODE, &[file_name, expected_cause]);
}

#[test]
fn invalid_text_model_is_rejected_with_its_cause() {
    check_invalid_file("a.obj", "v 0 0 0\nf 1 2 3\n", "index");
    check_invalid_file("a.obj", "v nan 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "not finite");
    check_invalid_file("a.obj", "# a\nv 0 0 0\nv 1,000.5 0 0\nv 0 1 0\nf 1 2 3\n", "line 3");
    check_invalid_file("a.obj", "Dear visitor\n", "nothing to draw");
    check_invalid_file("a.gltf", "{\n\"asset\": }", "line 2");
}

#[test]
fn remote_buffer_is_not_fetched() {
    let gltf = json!({
        "asset": { "version": "2.0" },
        "buffers": [{ "byteLength": 1, "uri": "http://127.0.0.1:0/a.bin" }],
        "bufferViews": [{ "buffer": 0, "byteLength": 1 }],
    });
    check_invalid_file("a.gltf", &gltf.to_string(), "not fetched");
}

#[test]
fn unsupported_format_is_rejected_with_conversion_advice() {
    check_invalid_file("a.step", "", ".glb");
}

#[test]
fn missing_file_is_reported() {
    let expected = ["absent.obj", "No such file"];
    TestSite::empty().assert_fails("cave scene absent.obj", INPUT_ERROR_EXIT_CODE, &expected);
}
