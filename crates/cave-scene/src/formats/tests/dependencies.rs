//! Which files a model may reference, and loading the same files again from a manifest.

use std::path::PathBuf;

use cave_room::config::Config;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use glam::dvec3;
use image::{Rgb32FImage, RgbImage};

use super::TRIANGLE_OBJ;
use crate::PlacedScene;
use crate::formats::{ModelSource, load_model};

/// The OBJ file and its MTL file.
const MODEL_FILE_COUNT: usize = 2;

/// Creates a directory for a model in `models/chair`, with files around it that it may reference.
fn create_model_directory() -> TestDirectory {
    let directory = TestDirectory::empty();
    for relative_path in [
        "private/photo.png",
        "models/textures/wood.png",
        "models/Context/a.png",
        "models/chair/.secret/b.png",
    ] {
        RgbImage::new(1, 1).save(directory.write(relative_path, "")).unwrap();
    }
    directory.write("models/chair/notes.txt", "");
    directory.write("models/chair/notes.png", "not an image");
    let link_path = directory.path("models/chair/link.png");
    std::os::unix::fs::symlink(directory.path("private/photo.png"), link_path).unwrap();
    directory
}

struct LoadResult {
    /// The number of files that would be sent to other nodes.
    file_count: usize,
    warnings: String,
}

fn load_with_texture(
    directory: &TestDirectory,
    texture_name: &str,
    search_directories: &[PathBuf],
) -> LoadResult {
    directory.write("models/chair/a.mtl", format!("newmtl \nnewmtl a\nmap_Kd {texture_name}"));
    let path = directory.write("models/chair/a.obj", format!("mtllib a.mtl\n{TRIANGLE_OBJ}"));
    let source = ModelSource::Disk { path: &path, search_directories };
    let (model, files) = load_model(source, &|_| {}).unwrap();
    LoadResult { file_count: files.paths.len(), warnings: model.warnings.concat() }
}

#[track_caller]
fn check_texture_rejected(directory: &TestDirectory, texture_name: &str, expected_warning: &str) {
    let result = load_with_texture(directory, texture_name, &[]);
    assert_contains_all(&result.warnings, &[expected_warning]);
    assert_eq!(result.file_count, MODEL_FILE_COUNT);
}

#[test]
fn file_outside_the_model_directory_is_not_read() {
    let directory = create_model_directory();
    let absolute_path = directory.path("private/photo.png");
    check_texture_rejected(&directory, absolute_path.to_str().unwrap(), "scene.folders");
    check_texture_rejected(&directory, "../../private/photo.png", "scene.folders");
    check_texture_rejected(&directory, "link.png", "scene.folders");
    check_texture_rejected(&directory, "../Context/a.png", "scene.folders");
}

#[test]
fn hidden_file_is_not_read() {
    check_texture_rejected(&create_model_directory(), ".secret/b.png", "hidden");
}

#[test]
fn file_that_is_not_an_image_is_not_recorded() {
    let directory = create_model_directory();
    check_texture_rejected(&directory, "notes.png", "invalid image");
    check_texture_rejected(&directory, "notes.txt", "its extension is not one of");
}

#[test]
fn url_is_not_fetched() {
    check_texture_rejected(&create_model_directory(), "http://127.0.0.1:0/a.png", "not fetched");
}

#[test]
fn sibling_texture_directory_is_allowed() {
    let result = load_with_texture(&create_model_directory(), "../textures/wood.png", &[]);
    assert_eq!(result.file_count, MODEL_FILE_COUNT + 1, "{}", result.warnings);
}

#[test]
fn configured_directory_is_allowed() {
    let directory = create_model_directory();
    directory.write("models/chair/a.mtl", "newmtl a\nmap_Kd ../../private/photo.png");
    directory.write("models/chair/a.obj", format!("mtllib a.mtl\n{TRIANGLE_OBJ}"));
    let config = load_config(&directory, "file = 'models/chair/a.obj'\nfolders = ['private']");
    let scene = PlacedScene::load(&config, &|_| {}).unwrap();
    assert_eq!(scene.paths.len(), MODEL_FILE_COUNT + 1, "{:?}", scene.model.warnings);
}

fn load_config(directory: &TestDirectory, scene_keys: &str) -> Config {
    let config_text = format!("{}[scene]\n{scene_keys}", format_four_wall_config(""));
    Config::load(&directory.write("cave.toml", config_text)).unwrap()
}

#[test]
fn scene_of_several_files_is_the_same_from_disk_and_from_its_manifest() {
    let directory = TestDirectory::empty();
    directory.write("a.obj", TRIANGLE_OBJ);
    directory.write("b.obj", TRIANGLE_OBJ);
    Rgb32FImage::from_pixel(8, 4, [1.0; 3].into()).save(directory.path("sky.hdr")).unwrap();
    let config = load_config(
        &directory,
        "position = [0, 0, -10]\nenvironment = 'sky.hdr'\n\
         [[scene.models]]\nfile = 'a.obj'\nunits = 'cm'\nposition = [-5, 0, 0]\n\
         [[scene.models]]\nfile = 'b.obj'\nup = 'z'\nscale = 2",
    );
    let local = PlacedScene::load(&config, &|_| {}).unwrap();
    let transferred =
        PlacedScene::load_from_manifest(&local.manifest, &local.paths, &config, &|_| {}).unwrap();
    for scene in [local, transferred] {
        let bounds = scene.model.compute_bounds();
        assert!(bounds.min.abs_diff_eq(dvec3(-5.0, 0.0, -12.0), 0.005), "{bounds:?}");
        assert!(bounds.max.abs_diff_eq(dvec3(2.0, 0.01, -10.0), 0.005), "{bounds:?}");
        assert!(scene.environment.is_some(), "the environment map is missing");
    }
}
