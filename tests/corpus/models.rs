//! Public models: their statistics, their rendering, and corrupted copies of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::{Gpu, OffscreenTarget, RenderSettings, Renderer};
use cave_room::config::Config;
use cave_room::warp::ProjectorOutput;
use cave_scene::{Model, PlacedScene, PrepareSettings, prepare_scene};
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use fastrand::Rng;
use serde_json::Value;

use crate::{get_corpus_directory, parse_vector, read_corpus_json, run_cave_json};

/// The number of corrupted copies of each model, unless `CAVE_DAMAGE_ROUNDS` sets it.
const DEFAULT_CORRUPTION_ROUNDS: u32 = 30;
/// Half of all corruptions are within this many bytes of a file's start, where its header is.
const HEADER_BYTES: usize = 400;

struct CorpusModel {
    path: PathBuf,
    /// The counts that `cave scene` must report, and the unposed bounds.
    expected: Value,
}

fn list_models() -> Vec<CorpusModel> {
    let directory = get_corpus_directory().join("scenes");
    let mut models = Vec::new();
    for (name, expected) in read_corpus_json("scenes/expected.json")["files"].as_object().unwrap() {
        models.push(CorpusModel { path: directory.join(name), expected: expected.clone() });
    }
    assert!(!models.is_empty(), "expected.json lists no models");
    models
}

#[test]
fn models_have_the_expected_counts_and_bounds() {
    let mut failures = Vec::new();
    for CorpusModel { path, expected } in list_models() {
        let actual = run_cave_json(&["scene", path.to_str().unwrap()]);
        let counts_match =
            ["triangles", "points", "line_segments"].iter().all(|key| actual[key] == expected[key]);
        let diagonal = parse_vector(&expected["bbox_max"]) - parse_vector(&expected["bbox_min"]);
        let tolerance = 1e-4 * diagonal.length();
        // The reference ignores skins and morph weights, which `cave scene` applies.
        let bounds = Model::load(&path, &|_| {}).unwrap().compute_bounds();
        let bounds_match = [("bbox_min", bounds.min), ("bbox_max", bounds.max)]
            .iter()
            .all(|(key, corner)| corner.abs_diff_eq(parse_vector(&expected[key]), tolerance));
        if !counts_match || !bounds_match {
            failures.push(format!("{}: {actual} in {bounds:?}, not {expected}", path.display()));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn every_model_is_visible_when_fitted() {
    const BACKGROUND: [u8; 3] = [255, 0, 255];
    let config_text = "[room]\nwidth = 3\ndepth = 3\nheight = 3\n\
        [scene]\nplace = 'fit'\nbackground = '#ff00ff'\nshadows = false\nrotation = [20, 30, 0]\n\
        [walls.front]\nresolution = [128, 128]";
    let mut config = Config::parse(config_text, Path::new("corpus")).unwrap();
    let prepare_settings = PrepareSettings { cache: None, ..PrepareSettings::from_config(&config) };
    let frame = FrameState::standalone(Pose::at(config.view.head), Duration::ZERO);
    let gpu = Gpu::open_headless().unwrap();
    for CorpusModel { path, .. } in list_models() {
        config.scene.file = Some(path.clone());
        let scene = PlacedScene::load(&config, &|_| {}).unwrap();
        let scene = prepare_scene(scene, None, &prepare_settings);
        let mut renderer =
            Renderer::new(&gpu, RenderSettings::from_config(&config), scene).unwrap();
        let outputs = ProjectorOutput::load_for_projectors(&config, &[&config.projectors[0]]);
        let mut target = OffscreenTarget::new(&renderer, outputs.unwrap()).unwrap();
        let image = target.capture(&mut renderer, &frame).unwrap();
        let covered_count = image.pixels().filter(|pixel| pixel.0 != BACKGROUND).count();
        assert!(covered_count > 50, "{} covers {covered_count} pixels", path.display());
    }
}

#[test]
fn corrupt_models_never_panic() {
    let round_count = std::env::var("CAVE_DAMAGE_ROUNDS")
        .map_or(DEFAULT_CORRUPTION_ROUNDS, |text| text.parse().unwrap());
    let directory = TestDirectory::empty();
    let get_copy_path = |path: &Path| directory.root().join(path.file_name().unwrap());
    let mut random = Rng::with_seed(1);
    for CorpusModel { path, .. } in list_models() {
        println!("corrupting {}", path.display());
        let mut original_paths = list_sibling_buffers(&path);
        original_paths.push(path.clone());
        let copy_path = get_copy_path(&path);
        for _ in 0..round_count {
            for original_path in &original_paths {
                let mut bytes = fs::read(original_path).unwrap();
                corrupt_bytes(&mut bytes, &mut random);
                fs::write(get_copy_path(original_path), bytes).unwrap();
            }
            match Model::load(&copy_path, &|_| {}) {
                Ok(model) => {
                    prepare_scene(
                        PlacedScene::from_model(model),
                        None,
                        &PrepareSettings::default(),
                    );
                }
                Err(error) => {
                    assert_contains_all(&error.to_string(), &[copy_path.to_str().unwrap()])
                }
            }
        }
    }
}

/// Returns the `.bin` files in the directory of the model at `model_path`.
fn list_sibling_buffers(model_path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(model_path.parent().unwrap()).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "bin")).collect()
}

/// Replaces up to three bytes. A digit stays a digit, so that text formats still parse.
fn corrupt_bytes(bytes: &mut [u8], random: &mut Rng) {
    for _ in 0..random.u8(..4) {
        let end = if random.bool() { HEADER_BYTES.min(bytes.len()) } else { bytes.len() };
        let byte = &mut bytes[random.usize(..end)];
        *byte = if byte.is_ascii_digit() { random.u8(b'0'..=b'9') } else { random.u8(..) };
    }
}
