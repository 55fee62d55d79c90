//! `cave scene` with model files that it must reject. The loaders' other tests are in `cave-scene`.

use std::fs;

use cave_test_support::samples::SampleTerrain;
use glam::DVec3;

use crate::support::TestSite;

const INPUT_ERROR_EXIT_CODE: i32 = 2;
/// The offsets of the 32-bit facet count of a binary STL, and of the point count of a LAS.
const STL_COUNT_OFFSET: usize = 80;
const LAS_COUNT_OFFSET: usize = 107;

/// Modifies the sample `file_name`, and checks that it is rejected under a 200 MB memory limit.
#[track_caller]
fn check_rejected_in_bounded_memory(file_name: &str, modify: impl FnOnce(&mut Vec<u8>)) {
    let site = TestSite::empty();
    SampleTerrain::new(4, DVec3::ZERO).save(&site.path(file_name));
    let mut bytes = fs::read(site.path(file_name)).unwrap();
    modify(&mut bytes);
    site.write(file_name, bytes);
    let command_line =
        format!("env RAYON_NUM_THREADS=2 prlimit --data=200000000 cave scene {file_name}");
    site.assert_fails(&command_line, INPUT_ERROR_EXIT_CODE, &[file_name, "truncated"]);
}

#[test]
fn excessive_count_in_binary_header_is_rejected_without_allocating() {
    for (file_name, offset) in
        [("binary.stl", STL_COUNT_OFFSET), ("a.las", LAS_COUNT_OFFSET), ("a.laz", LAS_COUNT_OFFSET)]
    {
        check_rejected_in_bounded_memory(file_name, |bytes| {
            bytes[offset..offset + 4].copy_from_slice(&900_000_000_u32.to_le_bytes());
        });
    }
}

#[test]
fn excessive_count_in_ply_header_is_rejected_without_allocating() {
    for (file_name, original, replacement) in [
        ("binary.ply", "vertex 16", "vertex 900000000000"),
        ("text.ply", "face 18", "face 900000000000"),
        ("cloud.ply", "vertex 16", "vertex 900000000"),
    ] {
        check_rejected_in_bounded_memory(file_name, |bytes| {
            let mut windows = bytes.windows(original.len());
            let offset = windows.position(|window| window == original.as_bytes()).unwrap();
            bytes.splice(offset..offset + original.len(), replacement.bytes());
        });
    }
}

#[test]
fn invalid_point_table_is_an_input_error() {
    let site = TestSite::empty();
    site.write("a.xyz", "1 2 3\n4 5 6\n7 eight 9");
    site.assert_fails("cave scene a.xyz", INPUT_ERROR_EXIT_CODE, &["a.xyz", "line 3"]);
}
