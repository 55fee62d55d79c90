//! The two colour conventions of binary STL.

use super::fixtures::{TRIANGLE, encode_stl, get_first_material};
use super::load_content;
use crate::{AlphaMode, PackedColor};

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];

/// Checks the colours of two coincident facets, which have the two `attributes`.
#[track_caller]
fn check_colors(header: &[u8], attributes: [u16; 2], expected: [[u8; 3]; 2]) {
    let bytes = encode_stl(header, &attributes.map(|attribute| (TRIANGLE, attribute)));
    let model = load_content("a.stl", bytes);
    let mesh = &model.meshes[0];
    let colors: Vec<_> =
        mesh.indices.iter().map(|&index| mesh.vertices[index as usize].color).collect();
    assert_eq!(colors, expected.map(|srgb| [PackedColor::from_srgb(srgb); 3]).as_flattened());
    assert_eq!(get_first_material(&model).color.to_array(), [1.0; 4]);
}

#[test]
fn viscam_facets_have_red_in_their_high_bits() {
    check_colors(b"", [0xfc00, 0x801f], [RED, BLUE]);
}

#[test]
fn magics_facets_have_red_in_their_low_bits_or_the_header_color() {
    check_colors(b"part COLOR=\0\0\xff\xff", [0x001f, 0x8000], [RED, BLUE]);
    check_colors(b"COLOR=\0\0\xff\xff", [0, 0], [BLUE, BLUE]);
    check_colors(b"COLOR=\0\0\xff\xff,MATERIAL=\xff\0\0\xff", [0x7c00, 0xffff], [BLUE, RED]);
}

#[test]
fn magics_header_alpha_blends_the_part() {
    let model = load_content("a.stl", encode_stl(b"COLOR=\0\0\xff\x33", &[(TRIANGLE, 0x8000)]));
    assert_eq!(get_first_material(&model).alpha_mode, AlphaMode::Blend);
    assert_eq!(model.meshes[0].vertices[0].color.alpha(), 0.2);
}

#[test]
fn padding_in_the_attribute_is_no_color() {
    let model = load_content("a.stl", encode_stl(b"", &[(TRIANGLE, 0x2020)]));
    assert_eq!(model.meshes[0].vertices[0].color, PackedColor::WHITE);
    assert!(get_first_material(&model).color.x < 1.0);
}
