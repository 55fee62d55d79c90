//! glTF animations follow the cluster's clock.

use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::glb::{GlbBuilder, Instance};
use glam::{Mat4, dvec2, dvec3, vec3};
use serde_json::json;

use crate::render_fixture::{
    FRONT_WALL, PLAIN_SCENE, RenderFixture, compute_centroid, count_different_pixels,
};
use crate::support::TestSite;

/// The glTF `componentType` of unsigned bytes.
const UNSIGNED_BYTE: u32 = 5121;
/// The front wall is 3 m wide and has 150 pixels.
const PIXELS_PER_METRE: f64 = 50.0;

/// Returns a model whose node 0 is a small white quad in the middle of the front wall, and whose
/// node 1 is empty.
fn create_quad_model() -> GlbBuilder {
    let mut glb = GlbBuilder::new();
    let corners = [[-0.1, 1.4, -1.5], [0.1, 1.4, -1.5], [0.1, 1.6, -1.5], [-0.1, 1.6, -1.5]];
    let attributes = json!({ "POSITION": glb.add_float_accessor(corners) });
    let material = json!({ "extensions": { "KHR_materials_unlit": {} } });
    glb.add_instanced_mesh(attributes, &[0, 1, 2, 0, 2, 3], material, &[Instance::IDENTITY]);
    glb.json["nodes"] = json!([{ "mesh": 0 }, {}]);
    glb.json["scenes"][0]["nodes"] = json!([0, 1]);
    glb
}

/// Adds a two-second animation of the property `path` of `node`, with the keyframe values in the
/// accessor `output`. Each model below uses it to move the quad one metre to the right.
fn add_animation(glb: &mut GlbBuilder, node: usize, path: &str, output: usize) {
    let times = glb.add_float_accessor([[0.0], [2.0]]);
    let animation = json!({
        "name": "slide",
        "samplers": [{ "input": times, "output": output }],
        "channels": [{ "sampler": 0, "target": { "node": node, "path": path } }],
    });
    glb.push("animations", animation);
}

fn create_node_animation() -> GlbBuilder {
    let mut glb = create_quad_model();
    let translations = glb.add_float_accessor([[0.0; 3], [1.0, 0.0, 0.0]]);
    add_animation(&mut glb, 0, "translation", translations);
    glb
}

fn create_skin_animation() -> GlbBuilder {
    let mut glb = create_quad_model();
    let joints = glb.add_accessor(&[0; 16], 4, UNSIGNED_BYTE, "VEC4");
    let weights = glb.add_float_accessor([[1.0, 0.0, 0.0, 0.0]; 4]);
    let attributes = &mut glb.json["meshes"][0]["primitives"][0]["attributes"];
    attributes["JOINTS_0"] = joints.into();
    attributes["WEIGHTS_0"] = weights.into();
    // The joint is 7 m above the mesh's origin, which the inverse bind matrix must cancel.
    let inverse_bind_matrix = Mat4::from_translation(vec3(0.0, -7.0, 0.0));
    let matrices = glb.add_float_accessor([inverse_bind_matrix.to_cols_array()]);
    let skin = glb.push("skins", json!({ "joints": [1], "inverseBindMatrices": matrices }));
    glb.json["nodes"][0]["skin"] = skin.into();
    let translations = glb.add_float_accessor([[0.0, 7.0, 0.0], [1.0, 7.0, 0.0]]);
    add_animation(&mut glb, 1, "translation", translations);
    glb
}

fn create_morph_animation() -> GlbBuilder {
    let mut glb = create_quad_model();
    let offsets = glb.add_float_accessor([[2.0, 0.0, 0.0]; 4]);
    glb.json["meshes"][0]["primitives"][0]["targets"] = json!([{ "POSITION": offsets }]);
    let weights = glb.add_float_accessor([[0.0], [0.5]]);
    add_animation(&mut glb, 0, "weights", weights);
    glb
}

fn create_site(mut model: GlbBuilder, scene_keys: &str) -> TestSite {
    let walls = format_four_wall_config("resolution = [150, 150]");
    let site = TestSite::new(&format!("{PLAIN_SCENE}file = 'a.glb'\n{scene_keys}\n{walls}"));
    model.save(&site.path("a.glb"));
    site
}

#[track_caller]
fn assert_quad_offset(site: &TestSite, seconds: f64, expected_metres: f64) {
    let actual = compute_centroid(&site.render(&format!("front --time {seconds}")), 0);
    let expected = dvec2(75.0 + PIXELS_PER_METRE * expected_metres, 75.0);
    assert!(actual.distance(expected) < 0.3, "at {seconds} s: {actual}, expected {expected}");
}

#[track_caller]
fn check_animation_loops(model: GlbBuilder) {
    let site = create_site(model, "");
    assert_quad_offset(&site, 1.5, 0.75);
    assert_quad_offset(&site, 86_400.5, 0.25);
}

#[test]
fn node_animation_plays_in_a_loop() {
    check_animation_loops(create_node_animation());
}

#[test]
fn skin_animation_plays_in_a_loop() {
    check_animation_loops(create_skin_animation());
}

#[test]
fn morph_animation_plays_in_a_loop() {
    check_animation_loops(create_morph_animation());
}

#[test]
fn animation_none_keeps_the_rest_pose() {
    let site = create_site(create_morph_animation(), "animation = 'none'");
    assert_quad_offset(&site, 1.5, 0.0);
}

/// Returns a flat sheet of 20,000 triangles, which a morph target bends into a wave.
fn create_bending_sheet() -> GlbBuilder {
    const GRID_SIZE: u32 = 101;
    let cells = (0..GRID_SIZE * GRID_SIZE).map(|index| [index % GRID_SIZE, index / GRID_SIZE]);
    let positions = cells
        .clone()
        .map(|[column, row]| [column as f32 / 50.0 - 1.0, row as f32 / 100.0 + 1.0, -5.0]);
    let mut indices = Vec::new();
    for [column, row] in cells.filter(|cell| !cell.contains(&(GRID_SIZE - 1))) {
        let index = row * GRID_SIZE + column;
        indices.extend(
            [0, 1, GRID_SIZE + 1, 0, GRID_SIZE + 1, GRID_SIZE].map(|offset| index + offset),
        );
    }
    let mut glb = GlbBuilder::new();
    let attributes = json!({ "POSITION": glb.add_float_accessor(positions.clone()) });
    let material = json!({ "extensions": { "KHR_materials_unlit": {} } });
    glb.add_instanced_mesh(attributes, &indices, material, &[Instance::IDENTITY]);
    glb.json["nodes"] = json!([{ "mesh": 0 }]);
    let offsets =
        glb.add_float_accessor(positions.map(|[x, ..]| [0.0, 0.4 * (4.0 * x).sin(), 0.0]));
    glb.json["meshes"][0]["primitives"][0]["targets"] = json!([{ "POSITION": offsets }]);
    let weights = glb.add_float_accessor([[0.0], [2.0]]);
    add_animation(&mut glb, 0, "weights", weights);
    glb
}

#[test]
fn simplified_mesh_follows_a_deformation_of_its_flat_pose() {
    let site = TestSite::empty();
    let path = site.path("a.glb");
    create_bending_sheet().save(&path);
    let walls = format_four_wall_config("resolution = [150, 150]");
    let config_text = format!("{PLAIN_SCENE}file = {path:?}\nplace = 'as-is'\n{walls}");
    let mut fixture = RenderFixture::with_configured_scene(&config_text);
    let state = FrameState::standalone(Pose::at(dvec3(0.0, 1.5, 0.0)), Duration::from_secs(1));
    let (image, stats) = fixture.render_with_stats(FRONT_WALL, &state);
    let full_state = FrameState { lod_error_scale: 0.0, ..state };
    let (expected, full_stats) = fixture.render_with_stats(FRONT_WALL, &full_state);
    assert_eq!(full_stats.triangle_count, 20_000);
    assert!(stats.triangle_count < 2000, "{stats:?}");
    // The flat pose alone would allow two triangles, which cannot follow the wave.
    let count = count_different_pixels(&image, &expected, 200);
    assert!(count < 5, "{count} pixels differ");
}
