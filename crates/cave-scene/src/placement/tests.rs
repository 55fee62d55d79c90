use std::path::Path;

use cave_geometry::Aabb;
use cave_room::config::Config;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use cave_test_support::glb::{GlbBuilder, Instance};
use glam::{DVec3, dvec3};
use serde_json::json;

use super::{PlacedScene, apply_model_settings};
use crate::content::SceneId;

const UNIT_CUBE: Aabb = Aabb { min: DVec3::ZERO, max: DVec3::ONE };
/// Any cube, once it is fitted to the front wall.
const FITTED_CUBE: Aabb = Aabb { min: dvec3(-0.75, 0.75, -2.25), max: dvec3(0.75, 2.25, -0.75) };

pub(super) fn parse_config(scene_keys: &str) -> Config {
    let text = format!("{}[scene]\n{scene_keys}", format_four_wall_config(""));
    Config::parse(&text, Path::new("cave.toml")).unwrap()
}

fn load_obj(obj_text: &str, scene_keys: &str) -> PlacedScene {
    let directory = TestDirectory::empty();
    let mut config = parse_config(scene_keys);
    config.scene.file = Some(directory.write("model.obj", obj_text));
    PlacedScene::load(&config, &|_| {}).unwrap()
}

/// Loads a model that consists of the diagonal of `bounds`.
fn load_diagonal(Aabb { min, max }: Aabb, scene_keys: &str) -> PlacedScene {
    let obj_text =
        format!("v {} {} {}\nv {} {} {}\nl 1 2\n", min.x, min.y, min.z, max.x, max.y, max.z);
    load_obj(&obj_text, scene_keys)
}

#[track_caller]
fn assert_bounds(scene: &PlacedScene, expected: Aabb, tolerance: f64) {
    let actual = scene.model.compute_bounds();
    assert!(actual.min.abs_diff_eq(expected.min, tolerance), "{actual:?} is not {expected:?}");
    assert!(actual.max.abs_diff_eq(expected.max, tolerance), "{actual:?} is not {expected:?}");
}

#[test]
fn fit_centers_model_on_front_wall() {
    let scene = load_diagonal(UNIT_CUBE, "place = 'fit'");
    assert_bounds(&scene, FITTED_CUBE, 5e-5);
    assert_eq!(scene.display_scale, 1.5);
}

#[test]
fn units_and_up_axis_are_converted() {
    let bounds = Aabb { min: DVec3::ZERO, max: dvec3(100.0, 200.0, 300.0) };
    let scene = load_diagonal(bounds, "units = 'cm'\nup = 'z'\nplace = 'as-is'");
    assert_bounds(&scene, Aabb { min: dvec3(0.0, 0.0, -2.0), max: dvec3(1.0, 3.0, 0.0) }, 5e-5);
}

#[test]
fn rotation_scale_and_position_are_applied() {
    let bounds = Aabb { min: DVec3::ZERO, max: DVec3::Y };
    let scene = load_diagonal(bounds, "rotation = [90, 90, 0]\nscale = 2\nposition = [0, 1, -2]");
    assert_bounds(&scene, Aabb { min: dvec3(0.0, 1.0, -2.0), max: dvec3(2.0, 1.0, -2.0) }, 5e-5);
}

#[test]
fn auto_placement_leaves_visible_models_unchanged() {
    let open_ground = Aabb { min: dvec3(-1.0, 0.0, -60.0), max: dvec3(40.0, 0.0, 1.0) };
    let hall = Aabb { min: dvec3(-3.0, 0.0, -9.0), max: DVec3::splat(3.0) };
    let poster = Aabb { min: dvec3(0.0, 1.0, -2.0), max: dvec3(0.1, 1.1, -2.0) };
    for bounds in [UNIT_CUBE, open_ground, hall, poster] {
        let scene = load_diagonal(bounds, "");
        assert_bounds(&scene, bounds, 5e-5);
        assert_eq!(scene.model.warnings, [""; 0], "{bounds:?}");
    }
}

#[test]
fn auto_placement_names_the_visibility_problem() {
    for (min, max, expected_problem) in [
        (dvec3(-1.0, 0.0, 0.0), dvec3(1.0, 1.0, 0.0), "edge-on"),
        (DVec3::NEG_ONE, dvec3(1.0, 2.0, 1.0), "overlap the viewer"),
        (DVec3::NEG_ONE, DVec3::ONE, "half under"),
    ] {
        let scene = load_diagonal(Aabb { min, max }, "");
        assert_contains_all(&scene.model.warnings.concat(), &[expected_problem]);
    }
}

/// Returns cubes that cannot be seen as they are, each with a part of the expected warning.
fn list_invisible_cubes() -> [(Aabb, &'static str); 3] {
    let map_position = dvec3(4e5, 10.0, 5.6e6);
    [
        (Aabb { min: map_position, max: map_position + 0.3 }, "no wall"),
        (Aabb { min: DVec3::ZERO, max: DVec3::splat(1e-3) }, "too small"),
        (Aabb { min: DVec3::ZERO, max: DVec3::splat(900.0) }, "scene.units"),
    ]
}

#[test]
fn auto_placement_fits_invisible_models() {
    for (bounds, expected_problem) in list_invisible_cubes() {
        let scene = load_diagonal(bounds, "");
        assert_bounds(&scene, FITTED_CUBE, 1e-3);
        assert_contains_all(&scene.model.warnings.concat(), &[expected_problem, "fitted"]);
    }
}

#[test]
fn as_is_placement_leaves_invisible_models_unchanged() {
    for (bounds, _) in list_invisible_cubes() {
        assert_bounds(&load_diagonal(bounds, "place = 'as-is'"), bounds, 1e-3);
    }
}

#[test]
fn building_with_head_in_wall_is_moved_forward_at_true_size() {
    let floor = "v -4 0 4\nv 4 0 4\nv 0 0 -4\nf 1 2 3\n";
    let wall = "v 0.1 -2 4\nv 0.1 -2 -4\nv 0.1 5 0\nf 4 5 6\n";
    let scene = load_obj(&format!("{floor}{wall}"), "units = 'm'");
    assert_contains_all(&scene.model.warnings.concat(), &["in a wall", "true size"]);
    let bounds = scene.model.compute_bounds();
    assert_eq!(bounds.size(), dvec3(8.0, 7.0, 8.0));
    assert_eq!(bounds.min.y, -2.0, "the ground level must not change");
    assert!(bounds.max.z < -1.5, "{bounds:?} is not beyond the front wall");
}

fn compute_builtin_scene_id(scene_keys: &str) -> SceneId {
    let config = parse_config(scene_keys);
    PlacedScene::load(&config, &|_| {}).unwrap().to_descriptor(&config).compute_id()
}

#[test]
fn scene_id_ignores_explicit_default_values() {
    assert_eq!(compute_builtin_scene_id(""), compute_builtin_scene_id("scale = 1"));
}

#[test]
fn scene_id_depends_on_placement() {
    let moved_id = compute_builtin_scene_id("position = [0, 0.01, 0]");
    assert_ne!(compute_builtin_scene_id("").content_hash, moved_id.content_hash);
}

#[test]
fn path_in_a_fetched_model_opens_no_local_file() {
    let directory = TestDirectory::empty();
    let library_path = directory.write("local.mtl", "newmtl wood\nKd 1 0 0");
    let obj_text = format!(
        "mtllib {}\nusemtl wood\nv -1 1 -2\nv 1 1 -2\nv 0 2 -2\nf 1 2 3\n",
        library_path.display()
    );
    let mut config = parse_config("");
    config.scene.file = Some(directory.write("a.obj", obj_text));
    let PlacedScene { mut manifest, paths, .. } = PlacedScene::load(&config, &|_| {}).unwrap();
    let dependencies = &mut manifest.model.as_mut().unwrap().dependencies;
    assert_eq!(dependencies.len(), 1, "{dependencies:?}");
    dependencies.clear();

    let scene = PlacedScene::load_from_manifest(&manifest, &paths, &config, &|_| {}).unwrap();
    assert_contains_all(&scene.model.warnings.concat(), &["local.mtl", "not transferred"]);
}

#[test]
fn world_from_model_maps_file_coordinates_to_the_placed_model() {
    let bounds = Aabb { min: dvec3(5e3, 0.0, 0.0), max: dvec3(5.1e3, 200.0, 300.0) };
    let scene =
        load_diagonal(bounds, "units = 'cm'\nup = 'z'\nplace = 'fit'\nrotation = [0, 90, 0]");
    let corners =
        [bounds.min, bounds.max].map(|point| scene.world_from_model.transform_point(point));
    assert_bounds(&scene, Aabb::around(corners), 1e-9);
}

/// Returns OBJ text for a grid of 10,000 points that covers 10 m of the ground ahead.
fn format_scan() -> String {
    let format_point = |index: i32| {
        let (x, z) = (f64::from(index % 100) / 10.0 - 5.0, f64::from(index / 100) / -10.0 - 2.0);
        format!("v {x} {} {z}\n", f64::from(index % 7) / 3.0)
    };
    (0..10_000).map(format_point).collect()
}

#[test]
fn stray_points_do_not_change_the_placement() {
    let strays: String =
        (1..=10).map(|index| format!("v {} {} 500\n", index * 190 - 1000, index * 70)).collect();
    for scene_keys in ["", "place = 'fit'", "rotation = [0, 180, 0]\nunits = 'mm'"] {
        let expected = load_obj(&format_scan(), scene_keys);
        let actual = load_obj(&(format_scan() + &strays), scene_keys);
        let transforms = [&actual, &expected].map(|scene| scene.world_from_model.to_affine());
        assert!(transforms[0].abs_diff_eq(transforms[1], 1e-3), "{scene_keys}: {transforms:?}");
        assert_eq!(actual.model.warnings.len(), expected.model.warnings.len());
    }
    let version_1 = load_obj(&(format_scan() + &strays), "").version_1_world_from_model;
    assert!((version_1.scale - 1.5 / 1710.0).abs() < 1e-9, "{version_1:?}");
}

#[test]
fn distant_triangle_is_an_outlier_only_if_it_is_small() {
    let faces: String =
        (1..9000).map(|index| format!("f {index} {} {}\n", index + 1, index + 100)).collect();
    for (side, is_fitted) in [(0.1, false), (500.0, true)] {
        let triangle = format!("v 0 0 -900\nv {side} 0 -900\nv 0 {side} -900\nf -3 -2 -1\n");
        let scene = load_obj(&(format_scan() + &faces + &triangle), "");
        assert_eq!(scene.display_scale < 1.0, is_fitted, "side {side}");
    }
}

#[test]
fn small_model_on_its_origin_is_lifted_into_view_at_true_size() {
    let shoe = Aabb { min: dvec3(-0.149, 0.0, -0.06), max: dvec3(0.149, 0.15, 0.06) };
    let scene = load_diagonal(shoe, "units = 'm'");
    let offset = dvec3(0.0, 1.5, -1.5) - shoe.center();
    assert_bounds(&scene, Aabb { min: shoe.min + offset, max: shoe.max + offset }, 1e-6);
    assert_eq!(scene.version_1_world_from_model, Default::default());
}

#[test]
fn unit_is_suspect_if_an_implausible_size_is_rescaled() {
    for (radius, scene_keys, expected) in [
        (54.0, "", Some("108.0 m, or 108.0 mm")),
        (20.0, "", Some("40.0 m, or 40.0 mm")),
        (54.0, "units = 'm'", None),
        (54.0, "units = 'mm'", None),
        (1.0, "", None),
    ] {
        let mut glb = GlbBuilder::new();
        let corners = [
            [-radius; 3],
            [radius, -radius, -radius],
            [radius, radius, -0.5 * radius],
            [radius; 3],
        ];
        let attributes = json!({ "POSITION": glb.add_float_accessor(corners) });
        glb.add_instanced_mesh(attributes, &[0, 1, 2, 1, 2, 3], json!({}), &[Instance::IDENTITY]);
        let directory = TestDirectory::empty();
        glb.save(&directory.path("drive.glb"));
        let mut config = parse_config(scene_keys);
        config.scene.file = Some(directory.path("drive.glb"));
        let scene = PlacedScene::load(&config, &|_| {}).unwrap();
        assert_eq!(scene.is_unit_suspect, expected.is_some(), "{radius}, {scene_keys}");
        if let Some(sizes) = expected {
            assert_contains_all(
                &scene.model.warnings[0],
                &[sizes, "--units", "drive.glb.cave.toml"],
            );
        }
    }
}

#[test]
fn config_places_only_its_own_model_and_revisions_of_it() {
    let directory = TestDirectory::empty();
    let gearbox = "v 0 0 0\nv 900 0 0\nv 0 900 0\nf 1 2 3\n";
    let mut config = parse_config("units = 'mm'\nplace = 'as-is'");
    config.scene.file = Some(directory.write("a/scene.obj", gearbox));
    for (path, obj_text, expected_scale) in [
        ("b/scene.obj", "v 0 0 0\nv 9 0 0\nv 0 9 0\nf 1 2 3\n", 1.0),
        ("c/scene.obj", &format!("{gearbox}v 0 0 900\nf 1 2 4\n"), 1e-3),
    ] {
        let mut config = config.clone();
        config.scene.replace_models(Some(directory.write(path, obj_text)));
        let scene = PlacedScene::load(&apply_model_settings(&config).unwrap(), &|_| {}).unwrap();
        assert!((scene.world_from_model.scale - expected_scale).abs() < 1e-12, "{path}");
        assert!((scene.version_1_world_from_model.scale - 1e-3).abs() < 1e-12, "{path}");
    }
}
