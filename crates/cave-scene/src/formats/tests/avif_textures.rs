//! AVIF textures.
//!
//! Each file in `avif/` is an image of 33x17 pixels with the four [`QUADRANT_COLORS`], encoded by
//! `avifenc --min 0 --max 4` with the options in its name. Only `alpha` files have the alphas.

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use image::{RgbaImage, imageops};

use super::fixtures::{get_base_color_image, load_extension_texture};
use super::{TRIANGLE_OBJ, write_and_load};
use crate::Model;

const QUADRANT_COLORS: [[u8; 4]; 4] =
    [[200, 30, 40, 255], [20, 180, 60, 192], [40, 60, 220, 128], [240, 240, 240, 160]];
const TOLERANCE: u8 = 3;

macro_rules! include_fixtures {
    ($($name:literal),+) => { [$(($name, include_bytes!(concat!("avif/", $name, ".avif")))),+] };
}

const FIXTURES: [(&str, &[u8]); 7] = include_fixtures!(
    "8-420-full-bt601",
    "8-444-full-identity",
    "8-422-limited-bt709-icc",
    "10-420-limited-bt709-alpha",
    "10-444-full-bt2020",
    "12-444-full-ycgco",
    "8-444-full-bt601-alpha-premultiplied"
);

fn load_avif(bytes: &[u8]) -> Model {
    load_extension_texture("EXT_texture_avif", bytes)
}

#[track_caller]
fn check_quadrants(image: &RgbaImage, name: &str) {
    assert_eq!(image.dimensions(), (33, 17), "{name}");
    for ((x, y), mut expected) in
        [(0, 0), (32, 0), (0, 16), (32, 16)].into_iter().zip(QUADRANT_COLORS)
    {
        if !name.contains("alpha") {
            expected[3] = 255;
        }
        let actual = image.get_pixel(x, y).0;
        let is_close =
            (0..4).all(|channel| actual[channel].abs_diff(expected[channel]) <= TOLERANCE);
        assert!(is_close, "{name}: {actual:?}; expected {expected:?}");
    }
}

#[test]
fn gltf_texture_is_decoded_in_each_pixel_format() {
    for (name, bytes) in FIXTURES {
        let model = load_avif(bytes);
        assert_eq!(model.warnings, [""; 0], "{name}");
        check_quadrants(get_base_color_image(&model, &model.meshes[0]), name);
    }
}

#[test]
fn rotation_precedes_mirroring() {
    let model = load_avif(include_bytes!("avif/irot-1-imir-0.avif"));
    check_quadrants(&imageops::rotate90(&imageops::flip_vertical(&model.images[0])), "rotated");
}

#[test]
fn mtl_map_is_decoded() {
    let (name, bytes) = FIXTURES[0];
    let directory = TestDirectory::empty();
    directory.write("a.avif", bytes);
    directory.write("a.mtl", "newmtl a\nmap_Kd a.avif");
    let model =
        write_and_load(&directory, "a.obj", format!("mtllib a.mtl\n{TRIANGLE_OBJ}")).unwrap();
    check_quadrants(get_base_color_image(&model, &model.meshes[0]), name);
}

#[test]
fn truncated_file_is_skipped_with_a_warning() {
    let (_, bytes) = FIXTURES[0];
    let warnings = load_avif(&bytes[..bytes.len() - 10]).warnings;
    assert_contains_all(&warnings.concat(), &["is skipped", "AVIF"]);
}

#[test]
fn corrupt_byte_never_fails_the_model() {
    let (_, original) = FIXTURES[3];
    let mut frame_error_count = 0;
    for index in 0..original.len() {
        let mut bytes = original.to_vec();
        bytes[index] ^= 1 << (index % 8);
        frame_error_count += usize::from(load_avif(&bytes).warnings.concat().contains("AV1 data"));
    }
    assert!(frame_error_count > 0, "no corruption reached the AV1 decoder");
}
