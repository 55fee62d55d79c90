//! Compressed data is counted against the memory budget before it is decoded.

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use cave_test_support::glb::GlbBuilder;
use image::RgbaImage;
use serde_json::json;

use super::fixtures::{TRIANGLE, create_gltf, load_extension_texture, load_mtl};
use super::{check_rejected, load_content};
use crate::load_guard::{get_reserved_bytes, run_load};
use crate::{CloudPoint, Model};

/// Returns the result of `load`, and the number of bytes that it reserved.
fn measure_reservations<R: Send>(load: impl FnOnce() -> R + Send) -> (R, usize) {
    run_load(|| (load(), get_reserved_bytes())).unwrap()
}

/// Checks that `glb` reserves at least `min_byte_count` before it fails with `expected_error`.
#[track_caller]
fn check_reserved_before_error(mut glb: GlbBuilder, min_byte_count: usize, expected_error: &str) {
    let directory = TestDirectory::empty();
    glb.save(&directory.path("a.glb"));
    let (error, byte_count) =
        measure_reservations(|| Model::load(&directory.path("a.glb"), &|_| {}).err());
    assert_contains_all(&error.unwrap().to_string(), &[expected_error]);
    assert!(byte_count >= min_byte_count, "{byte_count} bytes; expected {min_byte_count}");
}

#[test]
fn meshopt_view_is_reserved_before_it_is_decoded() {
    let mut glb = create_gltf(&TRIANGLE, json!({}));
    let view = glb.add_buffer_view(&[0; 4000]);
    let extension = json!({
        "buffer": 0, "byteLength": 4000, "byteStride": 4, "count": 1_000_000, "mode": "ATTRIBUTES",
    });
    glb.json["bufferViews"][view]["extensions"] = json!({ "EXT_meshopt_compression": extension });
    check_reserved_before_error(glb, 4_000_000, "meshopt data");
}

#[test]
fn draco_face_count_is_reserved_even_if_the_accessors_understate_it() {
    const FACE_COUNT: u32 = 20_000;
    // Version 2.1 of a sequential mesh, with uncompressed indices of 3 points and no further data.
    let mut bytes = b"DRACO\x02\x01\x01\x00\x00\x00".to_vec();
    bytes.extend([FACE_COUNT, 3].map(u32::to_le_bytes).as_flattened());
    bytes.push(1);
    bytes.resize(bytes.len() + 3 * FACE_COUNT as usize, 0);
    let mut glb = create_gltf(&TRIANGLE, json!({}));
    let extension =
        json!({ "bufferView": glb.add_buffer_view(&bytes), "attributes": { "POSITION": 0 } });
    glb.json["meshes"][0]["primitives"][0]["extensions"] =
        json!({ "KHR_draco_mesh_compression": extension });
    check_reserved_before_error(glb, 100 * FACE_COUNT as usize, "Draco data is corrupt");
}

#[test]
fn ktx2_level_of_a_huge_declared_size_is_skipped() {
    let mut bytes = b"\xabKTX 20\xbb\r\n\x1a\n".to_vec();
    // A Zstandard-compressed UASTC image of 4x4 pixels, whose format descriptor is at offset 104.
    bytes.extend([0, 1, 4, 4, 0, 0, 1, 1, 2, 104, 44, 0, 0].map(u32::to_le_bytes).as_flattened());
    bytes.extend([0, 0, 148, 6, 1 << 50].map(u64::to_le_bytes).as_flattened());
    bytes.extend(
        [44, 0, 0x28_0002, 166, 0x303, 16, 0, 0, 0, 0, 0].map(u32::to_le_bytes).as_flattened(),
    );
    bytes.extend(b"\x28\xb5\x2f\xfd\x00\x00");
    let warnings = load_extension_texture("KHR_texture_basisu", &bytes).warnings;
    assert_contains_all(&warnings.concat(), &["level of 1125899906842624 bytes"]);
}

#[test]
fn scaled_texture_is_reserved() {
    let [unscaled, scaled] = [16_384, 16_385].map(|width| {
        measure_reservations(|| load_mtl("map_Kd 0.png", &[RgbaImage::new(width, 1)])).1
    });
    assert!(scaled >= unscaled + 4 * 16_384, "{scaled} and {unscaled} bytes");
}

fn format_compressed_splats(chunk_count: usize, splat_count: usize) -> String {
    let bounds = ["min_x", "min_y", "min_z", "max_x", "max_y", "max_z"];
    format!(
        "ply\nformat binary_little_endian 1.0\nelement chunk {chunk_count}\n{}\
         element vertex {splat_count}\nproperty uint packed_position\n\
         property uint packed_color\nend_header\n{}",
        bounds.map(|name| format!("property float {name}\n")).concat(),
        "@".repeat(24 * chunk_count + 8 * splat_count),
    )
}

#[test]
fn compressed_splats_reserve_their_points() {
    let content = format_compressed_splats(40, 10_000);
    let (_, byte_count) = measure_reservations(|| load_content("a.ply", &content));
    // The file, its rows and the points
    let expected = content.len() + 10_000 * (8 + size_of::<CloudPoint>());
    assert!(byte_count >= expected, "{byte_count} bytes; expected {expected}");
}

#[test]
fn compressed_file_without_splats_is_rejected() {
    check_rejected("a.ply", &format_compressed_splats(0, 0), &["nothing to draw"]);
}
