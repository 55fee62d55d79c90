use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use cave_room::config::Config;
use cave_room::file_io::InputError;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use cave_test_support::samples::SampleTerrain;
use glam::DVec3;
use image::{Rgb, RgbImage};

use super::tests::hash_value;
use super::{PrepareSettings, RenderScene, prepare_scene};
use crate::content::{CacheIndex, PreparedCache};
use crate::placement::{PlacedScene, SceneSource};

const MATERIAL_LIBRARY: &str = "newmtl wood\nKd 1 1 1\nmap_Kd wood.png\n";
const TRIANGLE: &str =
    "mtllib a.mtl\nusemtl wood\nv 0 0 0\nv 1 0 0\nv 1 1 0\nvt 0 0\nf 1/1 2/1 3/1\n";

struct Fixture {
    directory: TestDirectory,
    config: Config,
}

struct LoadResult {
    scene: RenderScene,
    warnings: Vec<String>,
    was_decoded: bool,
}

impl Fixture {
    fn new(model_name: &str) -> Self {
        let directory = TestDirectory::empty();
        let mut config =
            Config::parse(&format_four_wall_config(""), Path::new("cave.toml")).unwrap();
        config.scene.file = Some(directory.write(model_name, ""));
        Self { directory, config }
    }

    /// Has a textured triangle, in a file that a comment makes large enough to be cached.
    fn with_textured_model() -> Self {
        let fixture = Self::new("model/a.obj");
        fixture
            .directory
            .write("model/a.obj", TRIANGLE.to_owned() + &"# padding\n".repeat(110_000));
        fixture.directory.write("model/a.mtl", MATERIAL_LIBRARY);
        fixture.write_texture("model/textures/wood.png", 10);
        fixture
    }

    fn with_terrain() -> Self {
        let fixture = Self::new("a.glb");
        SampleTerrain::new(102, DVec3::ZERO).save(&fixture.directory.path("a.glb"));
        fixture
    }

    fn write_texture(&self, path: &str, gray: u8) {
        RgbImage::from_pixel(2, 2, Rgb([gray; 3])).save(self.directory.write(path, "")).unwrap();
    }

    fn load(&self) -> LoadResult {
        let index = CacheIndex::new(self.directory.path("cache"));
        let was_decoded = AtomicBool::new(false);
        let on_progress = |_: crate::LoadProgress| was_decoded.store(true, Ordering::Relaxed);
        let source = SceneSource::open_with_index(&index, &self.config, &on_progress).unwrap();
        let cache = PreparedCache::new(index, u64::MAX);
        let settings = PrepareSettings {
            builds_lods: true,
            compresses_images: true,
            cache: Some(cache.clone()),
        };
        let prepare = |scene| Ok::<_, InputError>(prepare_scene(scene, None, &settings));
        let prepared = source.load_or_prepare(&cache, &(), &on_progress, prepare).unwrap();
        let warnings = prepared.list_warnings();
        LoadResult { scene: prepared.value, warnings, was_decoded: was_decoded.into_inner() }
    }

    /// Asserts that a load decodes the scene or not, and gives what a load without a cache does.
    #[track_caller]
    fn check_load(&self, expects_decoding: bool) {
        let result = self.load();
        let placed_scene = PlacedScene::load(&self.config, &|_| {}).unwrap();
        assert_eq!(result.warnings, placed_scene.list_warnings());
        let settings = PrepareSettings { builds_lods: true, compresses_images: true, cache: None };
        let expected_scene = prepare_scene(placed_scene, None, &settings);
        assert_eq!(hash_value(&result.scene), hash_value(&expected_scene));
        assert_eq!(result.was_decoded, expects_decoding);
    }

    fn list_entry_sizes(&self) -> Vec<u64> {
        let entries = fs::read_dir(self.directory.path("cache/prepared")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().metadata().unwrap().len()).collect()
    }
}

#[test]
fn unchanged_scene_is_not_decoded_again() {
    for fixture in [Fixture::with_textured_model(), Fixture::with_terrain()] {
        fixture.check_load(true);
        fixture.check_load(false);
    }
}

#[test]
fn small_scene_is_not_cached() {
    let fixture = Fixture::new("a.obj");
    fixture.directory.write("a.obj", TRIANGLE);
    fixture.check_load(true);
    assert!(!fixture.directory.path("cache").exists());
}

#[test]
fn edit_that_keeps_the_size_and_modification_time_is_noticed() {
    let fixture = Fixture::with_textured_model();
    fixture.load();
    let path = fixture.directory.path("model/a.obj");
    let modified = path.metadata().unwrap().modified().unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("v 1 1 0", "v 1 2 0")).unwrap();
    File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    fixture.check_load(true);
}

#[test]
fn dependency_that_changes_appears_or_vanishes_is_noticed() {
    let fixture = Fixture::with_textured_model();
    fixture.load();
    let edits: [&dyn Fn(); 6] = [
        &|| fixture.write_texture("model/textures/wood.png", 20),
        // This file takes precedence over the first one.
        &|| fixture.write_texture("model/WOOD.PNG", 30),
        &|| _ = fixture.directory.write("model/WOOD.PNG", "not an image"),
        &|| fixture.write_texture("model/WOOD.PNG", 40),
        &|| fs::remove_file(fixture.directory.path("model/a.mtl")).unwrap(),
        &|| _ = fixture.directory.write("model/a.mtl", MATERIAL_LIBRARY),
    ];
    for edit in edits {
        edit();
        fixture.check_load(true);
        fixture.check_load(false);
    }
}

#[test]
fn new_search_directory_is_noticed() {
    let mut fixture = Fixture::with_textured_model();
    fixture.write_texture("library/wood.png", 50);
    fixture.load();
    fixture.config.scene.search_directories.push(fixture.directory.path("library"));
    fixture.check_load(true);
}

#[test]
fn new_placement_shares_the_stored_clusters() {
    let mut fixture = Fixture::with_terrain();
    fixture.load();
    let cluster_entry_size = fixture.list_entry_sizes().into_iter().max().unwrap();
    let previous_total: u64 = fixture.list_entry_sizes().into_iter().sum();
    fixture.config.scene.placement.scale = 2.0;
    fixture.check_load(true);
    let added_bytes = fixture.list_entry_sizes().into_iter().sum::<u64>() - previous_total;
    assert!(added_bytes < cluster_entry_size / 10, "{added_bytes} of {cluster_entry_size}");
}

#[test]
fn new_resting_head_position_places_the_scene_again() {
    let mut fixture = Fixture::with_textured_model();
    fixture.load();
    fixture.config.view.head.y += 0.2;
    fixture.check_load(true);
}

#[test]
fn deletion_of_any_entry_only_costs_a_rebuild() {
    let fixture = Fixture::with_terrain();
    fixture.load();
    let entries = Vec::from_iter(fs::read_dir(fixture.directory.path("cache/prepared")).unwrap());
    assert_eq!(entries.len(), 2);
    for entry in entries {
        fs::remove_file(entry.unwrap().path()).unwrap();
        fixture.check_load(true);
        fixture.check_load(false);
    }
}
