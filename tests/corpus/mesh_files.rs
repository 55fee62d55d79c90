//! The mesh files in `cases/`: their opacity, colour, lights, visibility and invalid vertices.

use std::path::Path;

use cave_room::config::Config;
use cave_scene::PlacedScene;
use cave_test_support::directory::TestDirectory;
use image::RgbImage;
use serde_json::Value;

use crate::{get_corpus_directory, run_cave_json};

const CONFIG_PATH: &str = "translucent-texture/cave.toml";
const BACKGROUND: [u8; 3] = [0, 255, 0];

fn get_case_path(relative_path: &str) -> String {
    get_corpus_directory().join("cases").join(relative_path).to_str().unwrap().to_owned()
}

fn describe_scene(relative_path: &str) -> Value {
    run_cave_json(&["scene", &get_case_path(relative_path)])
}

/// Renders the front wall, with 64 x 64 pixels.
fn render_scene(relative_path: &str) -> RgbImage {
    let directory = TestDirectory::empty();
    let output_path = directory.path("out.png");
    run_cave_json(&[
        "render",
        "front",
        "--head=0,1.5,0",
        &format!("--config={}", get_case_path(CONFIG_PATH)),
        &format!("--scene={}", get_case_path(relative_path)),
        &format!("--out={}", output_path.display()),
    ]);
    image::open(output_path).unwrap().into_rgb8()
}

/// Returns the middle pixel.
fn render_center(relative_path: &str) -> [u8; 3] {
    render_scene(relative_path).get_pixel(32, 32).0
}

#[test]
fn equivalent_files_render_alike() {
    for (actual_path, expected_path) in [
        ("gltf-specular-glossiness/factor.gltf", "gltf-specular-glossiness/metallic.gltf"),
        ("gltf-specular-glossiness/texture.gltf", "gltf-specular-glossiness/metallic.gltf"),
        ("gltf-transmission-texture/texture.gltf", "gltf-transmission-texture/factor.gltf"),
        ("specs/gold-specgloss.gltf", "specs/gold-metal.gltf"),
        ("specs/glass-map.gltf", "specs/glass.gltf"),
        ("specs/lux-29.gltf", "specs/lux-31.gltf"),
    ] {
        let [actual, expected] = [actual_path, expected_path].map(render_center);
        assert_ne!(expected, BACKGROUND, "{expected_path}");
        let is_close = (0..3).all(|channel| actual[channel].abs_diff(expected[channel]) <= 3);
        assert!(is_close, "{actual_path} is {actual:?}; expected {expected:?}");
    }
}

#[test]
fn daylight_leaves_grey_grey() {
    let color = render_center("specs/lux-100000.gltf");
    assert!(color.iter().all(|channel| (120..=200).contains(channel)), "{color:?}");
}

#[test]
fn dark_panes_have_the_opacity_of_their_textures() {
    for (file_name, expected) in [("alpha-76.obj", 0.3), ("map_d-178.obj", 0.7)] {
        let color = render_center(&format!("translucent-texture/{file_name}"));
        let linear = cave_room::color::linear_from_bytes(color);
        // The pane is grey, so the excess of green is the background that shows through.
        let opacity = 1.0 - (linear.y - linear.x);
        assert!((opacity - expected).abs() < 0.03, "{file_name} has the opacity {opacity}");
    }
}

#[test]
fn hidden_node_is_not_drawn() {
    for file_name in ["required.gltf", "optional.gltf"] {
        let image = render_scene(&format!("gltf-node-visibility/{file_name}"));
        let covered_pixels = image.enumerate_pixels().filter(|(.., pixel)| pixel.0 != BACKGROUND);
        let last_column = covered_pixels.map(|(x, ..)| x).max();
        assert!(matches!(last_column, Some(..=32)), "{file_name} ends at {last_column:?}");
    }
}

#[test]
fn nan_vertex_costs_one_triangle() {
    for file_name in ["windows.obj", "linux.obj", "mesh.ply", "mesh.stl"] {
        let scene = describe_scene(&format!("nan-vertex/{file_name}"));
        assert_eq!(scene["triangles"], 2, "{file_name}");
        assert_eq!(scene["warnings"].as_array().unwrap().len(), 1, "{file_name}");
    }
}

#[test]
fn second_joint_set_moves_the_mesh() {
    let config_text = std::fs::read_to_string(get_case_path(CONFIG_PATH)).unwrap();
    let mut config = Config::parse(&config_text, Path::new("corpus")).unwrap();
    config.scene.file = Some(get_case_path("specs/eight-joints.gltf").into());
    let scene = PlacedScene::load(&config, &|_| {}).unwrap();
    assert_eq!(scene.model.compute_bounds().min.x, 1.0);
}

#[test]
fn bounds_of_a_skinned_model_are_posed() {
    let min_x = describe_scene("specs/eight-joints.gltf")["bbox_min"][0].as_f64().unwrap();
    assert!((min_x - 1.0).abs() < 1e-5, "{min_x}");
}
