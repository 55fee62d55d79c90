//! glTF nodes: visibility, the Cesium centre, skins and lights.

use glam::{DVec3, dvec3};
use serde_json::{Value, json};

use super::fixtures::{TRIANGLE, add_attribute, add_texture, create_gltf, create_image, load_gltf};

#[test]
fn hidden_node_hides_the_meshes_and_lights_of_its_descendants() {
    let mut glb = create_gltf(&TRIANGLE, json!({}));
    glb.json["extensionsRequired"] = json!(["KHR_node_visibility"]);
    glb.json["extensions"] = json!({ "KHR_lights_punctual": { "lights": [{ "type": "point" }] } });
    let hidden = json!({ "KHR_node_visibility": { "visible": false } });
    glb.push("nodes", json!({ "mesh": 0, "children": [2], "extensions": hidden }));
    let visible = json!({ "KHR_node_visibility": { "visible": true }, "KHR_lights_punctual": { "light": 0 } });
    glb.push("nodes", json!({ "mesh": 0, "camera": 0, "extensions": visible }));
    glb.json["scenes"][0]["nodes"] = json!([0, 1]);
    let model = load_gltf(glb);
    assert_eq!([model.objects.len(), model.lights.len(), model.cameras.len()], [1, 0, 1]);
    assert_eq!(model.warnings, [""; 0]);
}

#[test]
fn cesium_center_translates_the_model_precisely() {
    let mut glb = create_gltf(&TRIANGLE, json!({}));
    glb.json["extensionsRequired"] = json!(["CESIUM_RTC"]);
    glb.json["extensions"] = json!({ "CESIUM_RTC": { "center": [4_000_000.125, 20, 30] } });
    assert_eq!(load_gltf(glb).compute_bounds().min, dvec3(4_000_000.125, 30.0, -20.0));
}

#[test]
fn every_joint_set_moves_the_valid_vertices() {
    let invalid_triangle = [[f32::NAN; 3], [5.0; 3], [6.0; 3]];
    let mut glb = create_gltf(&[invalid_triangle, TRIANGLE].concat(), json!({}));
    for (set, joint) in [0.0, 0.0, 1.0].into_iter().enumerate() {
        let joints = [[[0.0; 4]; 3], [[joint, 0.0, 0.0, 0.0]; 3]];
        add_attribute(&mut glb, &format!("JOINTS_{set}"), joints.as_flattened());
        add_attribute(&mut glb, &format!("WEIGHTS_{set}"), &[[1.0 / 3.0, 0.0, 0.0, 0.0]; 6]);
    }
    glb.json["nodes"] = json!([{ "mesh": 0, "skin": 0 }, {}, { "translation": [3, 0, 0] }]);
    glb.json["scenes"][0]["nodes"] = json!([0, 1, 2]);
    glb.push("skins", json!({ "joints": [1, 2] }));
    let mut model = load_gltf(glb);
    model.apply_rest_pose();
    let bounds = model.compute_bounds();
    assert!(bounds.min.abs_diff_eq(DVec3::X, 1e-5), "{bounds:?}");
    assert!(bounds.max.abs_diff_eq(dvec3(2.0, 1.0, 0.0), 1e-5), "{bounds:?}");
}

/// Returns the loaded intensities of `lights`, which are 2 m in front of a triangle of `size` metres.
fn load_intensities(lights: Value, size: f32) -> Vec<f32> {
    let mut glb = create_gltf(&TRIANGLE.map(|corner| corner.map(|x| x * size)), json!({}));
    for index in 0..lights.as_array().unwrap().len() {
        let extensions = json!({ "KHR_lights_punctual": { "light": index } });
        glb.push("nodes", json!({ "translation": [0, 0, 2], "extensions": extensions }));
    }
    glb.json["extensions"] = json!({ "KHR_lights_punctual": { "lights": lights } });
    let node_count = glb.json["nodes"].as_array().unwrap().len();
    glb.json["scenes"][0]["nodes"] = (0..node_count).collect();
    load_gltf(glb).lights.iter().map(|light| light.color.x).collect()
}

#[test]
fn illuminance_is_compressed_continuously() {
    let load =
        |lux: f32| load_intensities(json!([{ "type": "directional", "intensity": lux }]), 1.0)[0];
    assert_eq!(load(1.0), 1.0);
    assert!((1.0..1.01).contains(&(load(31.0) / load(29.0))));
    assert!((load(683.0)..4.0).contains(&load(100_000.0)));
}

#[test]
fn candela_are_exposed_by_their_distance_and_keep_their_ratio() {
    let lights =
        json!([{ "type": "point", "intensity": 30_000 }, { "type": "point", "intensity": 10_000 }]);
    let intensities = load_intensities(lights, 0.01);
    assert!((intensities[0] / intensities[1] - 3.0).abs() < 1e-4, "{intensities:?}");
    let illuminance = (intensities[0] + intensities[1]) / 4.0;
    assert!((3.0..4.0).contains(&illuminance), "{intensities:?}");
}

#[test]
fn morph_target_displaces_tangents() {
    let mut glb = create_gltf(&TRIANGLE, json!({ "normalTexture": { "index": 0 } }));
    add_texture(&mut glb, &create_image(&[[128, 128, 255, 255]]));
    add_attribute(&mut glb, "NORMAL", &[[0.0, 0.0, 1.0]; 3]);
    add_attribute(&mut glb, "TANGENT", &[[1.0, 0.0, 0.0, -1.0]; 3]);
    let offsets = glb.add_float_accessor([[-2.0, 2.0, 0.0]; 3]);
    glb.json["meshes"][0]["primitives"][0]["targets"] = json!([{ "TANGENT": offsets }]);
    glb.json["meshes"][0]["weights"] = json!([0.5]);
    let mut model = load_gltf(glb);
    model.apply_rest_pose();
    let tangent = model.meshes[model.objects[0].mesh].vertices[0].tangent();
    assert!(tangent.abs_diff_eq(glam::vec4(0.0, 1.0, 0.0, -1.0), 0.01), "{tangent}");
    assert_eq!(model.warnings, [""; 0]);
}
