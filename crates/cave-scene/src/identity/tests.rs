use std::fmt::Write;
use std::path::Path;

use cave_room::config::Config;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use glam::{DVec3, dvec3};

use super::ModelIdentity;
use crate::PlacedScene;

/// Returns OBJ text for a strip of `vertex_count` vertices that starts at `start`.
fn format_strip(name: &str, start: DVec3, vertex_count: usize) -> String {
    let mut text = format!("o {name}\n");
    for index in 0..vertex_count {
        let position = start + dvec3(index as f64 * 0.013, (index % 2) as f64, 0.0);
        writeln!(text, "v {} {} {}", position.x, position.y, position.z).unwrap();
        if index >= 2 {
            text += "f -3 -2 -1\n";
        }
    }
    text
}

fn create_config(directory: &TestDirectory, path: &str, obj_text: &str) -> Config {
    let mut config = Config::parse(&format_four_wall_config(""), Path::new("cave.toml")).unwrap();
    config.scene.file = Some(directory.write(path, obj_text));
    config
}

fn identify(directory: &TestDirectory, path: &str, obj_text: &str) -> ModelIdentity {
    PlacedScene::load(&create_config(directory, path, obj_text), &|_| {}).unwrap().identity
}

#[test]
fn same_name_with_other_geometry_is_another_model() {
    let directory = TestDirectory::empty();
    let first = identify(&directory, "a/scene.obj", &format_strip("a", DVec3::ZERO, 500));
    let second = identify(&directory, "b/scene.obj", &format_strip("a", DVec3::Z, 500));
    assert!(!first.is_same_model(&second));
    assert_ne!(first.to_short_id(), second.to_short_id());
}

#[test]
fn copy_is_the_same_model_only_under_the_same_name() {
    let directory = TestDirectory::empty();
    let text = format_strip("house", DVec3::ZERO, 10);
    let original = identify(&directory, "a/plant a.obj", &text);
    assert!(original.is_same_model(&identify(&directory, "b/plant a.obj", &text)));
    assert!(!original.is_same_model(&identify(&directory, "a/plant_a.obj", &text)));
}

#[test]
fn overwritten_file_is_the_same_model() {
    let directory = TestDirectory::empty();
    let first = identify(&directory, "house.obj", &format_strip("a", DVec3::ZERO, 10));
    let second = identify(&directory, "house.obj", &format_strip("a", DVec3::Z, 10));
    assert!(first.is_same_model(&second));
}

#[test]
fn revision_with_a_larger_site_is_the_same_model() {
    let directory = TestDirectory::empty();
    let house = format_strip("house", DVec3::ZERO, 500);
    let original = identify(&directory, "old/house.obj", &house);
    // The distant first vertex changes the loader's local origin.
    let site = format_strip("site", dvec3(-900.0, 0.0, 700.0), 4000);
    let revision = identify(&directory, "new/house.obj", &(site + &house));
    assert!(original.is_same_model(&revision));
    assert!(revision.is_same_model(&original));
}

#[test]
fn identity_survives_transfer_and_json() {
    let directory = TestDirectory::empty();
    let config = create_config(&directory, "house.obj", &format_strip("a", DVec3::ZERO, 5000));
    let PlacedScene { manifest, paths, identity, .. } =
        PlacedScene::load(&config, &|_| {}).unwrap();
    let received = PlacedScene::load_from_manifest(&manifest, &paths, &config, &|_| {}).unwrap();
    assert_eq!(received.identity, identity);
    let json = serde_json::to_string(&identity).unwrap();
    assert!(json.len() < 1500, "{json}");
    assert_eq!(serde_json::from_str::<ModelIdentity>(&json).unwrap(), identity);
}
