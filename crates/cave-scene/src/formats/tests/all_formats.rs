//! Properties that hold for every format, tested on one terrain that is saved in each.

use std::cell::Cell;
use std::fs;
use std::sync::Mutex;

use cave_geometry::Aabb;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use cave_test_support::random::for_each_seed;
use cave_test_support::samples::{MESH_FILE_NAMES, POINT_CLOUD_FILE_NAMES, SampleTerrain};
use fastrand::Rng;
use glam::{DVec3, dvec3};

use super::write_and_load;
use crate::{
    LoadProgress, Model, PackedColor, PlacedScene, PrepareSettings, Topology, prepare_scene,
};

/// A terrain with this many points on a side is parsed in several chunks.
const LARGE_SIDE_COUNT: u32 = 200;

fn list_file_names() -> impl Iterator<Item = &'static str> {
    MESH_FILE_NAMES.into_iter().chain(POINT_CLOUD_FILE_NAMES)
}

/// Returns the content of a 4x4 terrain in the format that `file_name` selects.
fn encode_small_terrain(file_name: &str) -> Vec<u8> {
    let directory = TestDirectory::empty();
    SampleTerrain::new(4, DVec3::ZERO).save(&directory.path(file_name));
    fs::read(directory.path(file_name)).unwrap()
}

/// Saves and loads a large terrain, and checks the bounds of the result.
#[track_caller]
fn round_trip_large_terrain(file_name: &str) -> Model {
    let directory = TestDirectory::empty();
    let terrain = SampleTerrain::new(LARGE_SIDE_COUNT, dvec3(10.0, -20.0, 3.0));
    terrain.save(&directory.path(file_name));
    let model = Model::load(&directory.path(file_name), &|_| {}).unwrap();
    let actual = model.compute_bounds();
    let expected = Aabb::around(terrain.points.iter().copied());
    assert!(actual.min.abs_diff_eq(expected.min, 1e-4), "{file_name}: {actual:?} != {expected:?}");
    assert!(actual.max.abs_diff_eq(expected.max, 1e-4), "{file_name}: {actual:?} != {expected:?}");
    model
}

#[test]
fn every_mesh_format_loads_the_same_triangles() {
    let cell_count = u64::from(LARGE_SIDE_COUNT - 1).pow(2);
    for file_name in MESH_FILE_NAMES {
        let model = round_trip_large_terrain(file_name);
        assert_eq!(model.count_primitives(Topology::Triangles), 2 * cell_count, "{file_name}");
        for [first, second, third] in model.meshes[0].triangles() {
            // Each triangle covers half of a 25 cm cell, and faces up.
            let projected_area = (second - first).cross(third - first).z / 2.0;
            assert!((projected_area - 1.0 / 32.0).abs() < 1e-5, "{file_name}: {projected_area}");
        }
    }
}

#[test]
fn every_point_cloud_format_loads_the_same_points() {
    for file_name in POINT_CLOUD_FILE_NAMES {
        let model = round_trip_large_terrain(file_name);
        let expected_count = u64::from(LARGE_SIDE_COUNT).pow(2);
        assert_eq!(model.count_primitives(Topology::Points), expected_count, "{file_name}");
        for point in &model.meshes[0].points {
            assert_eq!(point.color, PackedColor::from_srgb([200, 120, 40]), "{file_name}");
        }
    }
}

#[test]
fn truncated_file_is_rejected_with_its_name() {
    let directory = TestDirectory::empty();
    // A truncated OBJ or XYZ file is often a valid smaller file.
    for file_name in list_file_names().filter(|name| !["a.obj", "a.xyz"].contains(name)) {
        let bytes = encode_small_terrain(file_name);
        for length in (0..bytes.len() - 20).step_by(3) {
            let Err(error) = write_and_load(&directory, file_name, &bytes[..length]) else {
                panic!("{file_name} was loaded from {length} of its {} bytes", bytes.len());
            };
            assert_contains_all(&error.to_string(), &[file_name]);
        }
    }
}

/// Replaces one to three bytes. A digit stays a digit, so that text formats still parse.
fn corrupt_bytes(bytes: &mut [u8], random: &mut Rng) {
    for _ in 0..random.u8(1..4) {
        let byte = &mut bytes[random.usize(..bytes.len())];
        *byte = if byte.is_ascii_digit() {
            random.u8(b'0'..=b'9')
        } else {
            [random.u8(..), 0xff, 0][random.usize(..3)]
        };
    }
}

#[test]
fn corrupt_file_never_panics() {
    let directory = TestDirectory::empty();
    for file_name in list_file_names() {
        let original = encode_small_terrain(file_name);
        let accepted_count = Cell::new(0);
        for_each_seed(400, |random| {
            let mut bytes = original.clone();
            corrupt_bytes(&mut bytes, random);
            let Ok(model) = write_and_load(&directory, file_name, bytes) else { return };
            let bounds = model.compute_bounds();
            assert!(bounds.size().is_finite(), "{file_name}: {bounds:?}");
            prepare_scene(PlacedScene::from_model(model), None, &PrepareSettings::default());
            accepted_count.set(accepted_count.get() + 1);
        });
        assert_ne!(accepted_count.get(), 0, "every corruption of {file_name} was rejected");
    }
}

/// Loads `content`, whether it is valid or not, and returns the reported fractions.
fn record_progress(file_name: &str, content: &[u8]) -> Vec<f32> {
    let fractions = Mutex::new(Vec::new());
    let record = |progress: LoadProgress| {
        assert_eq!(progress.file_name, file_name);
        fractions.lock().unwrap().push(progress.fraction);
    };
    _ = Model::load(&TestDirectory::empty().write(file_name, content), &record);
    fractions.into_inner().unwrap()
}

#[test]
fn progress_starts_at_zero_and_reaches_one_only_at_the_end() {
    for file_name in list_file_names() {
        let fractions = record_progress(file_name, &encode_small_terrain(file_name));
        let [0.0, intermediate @ .., 1.0] = fractions.as_slice() else {
            panic!("{file_name}: {fractions:?}");
        };
        for fraction in intermediate {
            assert!((0.001..1.0).contains(fraction), "{file_name}: {fractions:?}");
        }
    }
}

#[test]
fn progress_counts_both_passes_over_an_obj() {
    assert_eq!(record_progress("a.obj", &encode_small_terrain("a.obj")), [0.0, 0.5, 0.999, 1.0]);
}

#[test]
fn progress_ends_when_loading_fails() {
    assert_eq!(record_progress("a.glb", b"not a model"), [0.0, 1.0]);
}
