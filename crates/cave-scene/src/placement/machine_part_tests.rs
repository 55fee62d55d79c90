//! Large glTF models that stand on the floor, and so have no visibility problem.

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use cave_test_support::glb::{GlbBuilder, Instance};
use glam::{Vec3, vec3};
use serde_json::json;

use super::PlacedScene;
use super::tests::parse_config;

/// Returns the triangle corners of a box that stands on `base`, with a grid of `cell_count` squared
/// cells on each face. The first sixth of them is the bottom face.
fn create_box(base: Vec3, size: Vec3, cell_count: u16) -> Vec<Vec3> {
    let mut corners = Vec::new();
    for (axis, level) in [1, 0, 2].into_iter().flat_map(|axis| [(axis, 0), (axis, cell_count)]) {
        for cell in 0..cell_count * cell_count {
            let mut offsets = [(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)];
            if level == 0 {
                offsets.reverse();
            }
            for (column, row) in offsets {
                let mut indices = [level, cell % cell_count + column, cell / cell_count + row];
                indices.rotate_right(axis);
                let fractions = Vec3::from(indices.map(f32::from)) / f32::from(cell_count);
                corners.push(base + size * (fractions - vec3(0.5, 0.0, 0.5)));
            }
        }
    }
    corners
}

fn load_triangles(corners: &[Vec3], scene_keys: &str) -> PlacedScene {
    let mut glb = GlbBuilder::new();
    let positions = glb.add_float_accessor(corners.iter().map(Vec3::to_array));
    let indices = Vec::from_iter(0..corners.len() as u32);
    let attributes = json!({ "POSITION": positions });
    glb.add_instanced_mesh(attributes, &indices, json!({}), &[Instance::IDENTITY]);
    let directory = TestDirectory::empty();
    glb.save(&directory.path("a.glb"));
    let mut config = parse_config(scene_keys);
    config.scene.file = Some(directory.path("a.glb"));
    PlacedScene::load(&config, &|_| {}).unwrap()
}

/// Returns a plate of 300 by 400, with `solids` on it.
fn add_base_plate(solids: impl IntoIterator<Item = Vec<Vec3>>) -> Vec<Vec3> {
    let plate = create_box(Vec3::ZERO, vec3(300.0, 10.0, 400.0), 20);
    plate.into_iter().chain(solids.into_iter().flatten()).collect()
}

#[test]
fn part_in_millimetres_gets_a_unit_hint_unless_its_unit_is_stated() {
    let create_upright = |x| create_box(vec3(x, 10.0, 0.0), vec3(20.0, 190.0, 300.0), 20);
    let part = add_base_plate([-100.0, 30.0, 100.0].map(create_upright));
    let scene = load_triangles(&part, "");
    assert!(scene.is_unit_suspect);
    assert_eq!(scene.display_scale, 1.0);
    assert_contains_all(&scene.model.warnings.concat(), &["400.0 m, or 400.0 mm"]);
    assert!(!load_triangles(&part, "units = 'm'").is_unit_suspect);
}

#[test]
fn buildings_and_sites_get_no_unit_hint() {
    let create_block = |index: u16| {
        let base = vec3(f32::from(index % 9) - 4.5, 0.0, f32::from(index / 9) - 4.5) * 30.0;
        create_box(base, vec3(20.0, 40.0 + 2.0 * f32::from(index), 20.0), 1)
    };
    let create_storey =
        |index: u16| create_box(Vec3::Y * 1.5 * f32::from(index), vec3(60.0, 0.3, 60.0), 4);
    let hill = create_box(Vec3::NEG_Y * 200.0, vec3(300.0, 200.0, 400.0), 20);
    for (name, corners) in [
        ("hall", create_box(Vec3::ZERO, vec3(300.0, 30.0, 400.0), 20)),
        ("house", create_box(Vec3::ZERO, vec3(30.0, 20.0, 40.0), 20)),
        ("city", add_base_plate((0..81).map(create_block))),
        ("tower", add_base_plate((0..120).map(create_storey))),
        ("terrain", hill[hill.len() / 6..].to_vec()),
    ] {
        let scene = load_triangles(&corners, "");
        assert_eq!(scene.model.warnings, [""; 0], "{name}");
        assert!(!scene.is_unit_suspect, "{name}");
    }
}
