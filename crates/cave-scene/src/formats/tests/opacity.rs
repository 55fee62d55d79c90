//! The ways in which OBJ, FBX and PLY files state opacity.

use cave_test_support::directory::TestDirectory;
use glam::vec2;
use image::RgbaImage;

use super::fixtures::{TextFbx, create_image, get_base_color_image, get_first_material, load_mtl};
use super::{load_content, write_and_load};
use crate::AlphaMode::{self, Blend, Mask, Opaque};
use crate::{Model, TextureSlot};

/// Checks the first mesh's alpha mode, and its opacity at its first vertex and first texel.
#[track_caller]
fn check_opacity(model: &Model, expected_mode: AlphaMode, expected_opacity: f32) {
    let material = get_first_material(model);
    let texel_alpha = material
        .texture(TextureSlot::BaseColor)
        .map_or(255, |texture| model.images[texture.image].get_pixel(0, 0)[3]);
    let vertex_alpha = model.meshes[0].vertices[0].color.alpha();
    let opacity = material.color.w * vertex_alpha * f32::from(texel_alpha) / 255.0;
    assert_eq!(material.alpha_mode, expected_mode);
    assert!((opacity - expected_opacity).abs() < 0.01, "the opacity is {opacity}");
}

#[test]
fn mtl_constants_set_the_opacity() {
    for (statements, mode, opacity) in [
        ("d 0.3", Blend, 0.3),
        ("d -halo 0.3", Blend, 0.3),
        ("Tr 0.75", Blend, 0.25),
        ("Tr 0.75\nnewmtl B\nd 1", Blend, 0.25),
        ("d 0.3\nTr 0.1", Blend, 0.3),
        ("illum 4\nTf 0.4 0.4 0.4", Blend, 0.4),
        ("illum 4\nTf 1 1 1", Opaque, 1.0),
        ("illum 2\nTf 0.4 0.4 0.4", Opaque, 1.0),
        ("d 0\nnewmtl B\nd 1", Blend, 0.0),
        ("d 0", Opaque, 1.0),
    ] {
        println!("{statements}");
        check_opacity(&load_mtl(statements, &[]), mode, opacity);
    }
}

#[test]
fn mtl_maps_set_the_opacity() {
    let texels = [[9, 9, 9, 76], [51, 178, 178, 255], [9, 9, 9, 0], [9, 9, 9, 204]];
    let images = texels.map(|texel| create_image(&[texel]));
    for (statements, mode, opacity) in [
        ("map_Kd 0.png", Blend, 0.3),
        ("map_Kd 0.png\nmap_d 0.png", Blend, 0.3),
        ("map_d 1.png", Blend, 0.7),
        ("map_d 1.png\nd 0.5", Blend, 0.35),
        ("map_d 1.png\nd 0\nnewmtl B", Blend, 0.7),
        ("map_d -imfchan r 1.png", Blend, 0.2),
        ("map_opacity 1.png", Blend, 0.7),
        ("map_Tr 1.png", Blend, 0.3),
        ("map_Kd 1.png\nmap_d 3.png", Blend, 0.8),
        ("map_Kd 1.png\nmap_d 1.png", Opaque, 1.0),
        ("map_Kd 2.png", Opaque, 1.0),
    ] {
        println!("{statements}");
        let model = load_mtl(statements, &images);
        check_opacity(&model, mode, opacity);
        assert_eq!(model.warnings, [""; 0]);
    }
}

#[test]
fn opacity_map_keeps_its_resolution_beside_a_smaller_color_map() {
    let images = [create_image(&[[200, 0, 0, 255]]), create_image(&[[0, 0, 0, 255], [255; 4]])];
    let model = load_mtl("map_Kd 0.png\nmap_d 1.png", &images);
    let expected = create_image(&[[200, 0, 0, 0], [200, 0, 0, 255]]);
    assert_eq!(*get_base_color_image(&model, &model.meshes[0]), expected);
    assert_eq!(get_first_material(&model).alpha_mode, Mask);
}

/// Returns an opaque disc on a transparent background, with an antialiased edge of 3 texels.
fn create_cutout() -> RgbaImage {
    RgbaImage::from_fn(64, 64, |x, y| {
        let radius = vec2(x as f32, y as f32).distance(vec2(32.0, 32.0));
        [0, 128, 0, ((20.0 - radius) / 3.0 * 255.0) as u8].into()
    })
}

#[test]
fn antialiased_cutout_is_not_blended() {
    check_opacity(&load_mtl("map_Kd 0.png", &[create_cutout()]), Mask, 0.0);
}

#[test]
fn translucent_pane_beside_a_cutout_is_blended() {
    let mut image = create_cutout();
    image::imageops::replace(&mut image, &RgbaImage::from_pixel(10, 10, [76; 4].into()), 0, 0);
    check_opacity(&load_mtl("map_Kd 0.png", &[image]), Blend, 0.3);
}

#[test]
fn obj_vertex_alpha_sets_the_opacity_unless_it_is_all_zero() {
    for (alpha, mode, opacity) in [(0.4, Blend, 0.4), (1.0, Opaque, 1.0), (0.0, Opaque, 1.0)] {
        let text =
            "v 0 0 0 @\nv 1 0 0 @\nv 0 1 0 @\nf 1 2 3".replace('@', &format!("1 0 0 {alpha}"));
        check_opacity(&load_content("a.obj", text), mode, opacity);
    }
}

#[test]
fn fbx_properties_set_the_opacity() {
    let (factor, color) = ("TransparencyFactor", "TransparentColor");
    for (properties, mode, opacity) in [
        (&[("Opacity", "0.3")][..], Blend, 0.3),
        (&[(factor, "0.75")], Blend, 0.25),
        (&[(factor, "0.75"), (color, "1,1,1")], Blend, 0.25),
        (&[(factor, "1"), (color, "0.6,0.6,0.6")], Blend, 0.4),
        (&[(factor, "1"), (color, "0,0,0")], Opaque, 1.0),
        (&[(factor, "0"), (color, "1,1,1")], Opaque, 1.0),
    ] {
        println!("{properties:?}");
        check_opacity(&TextFbx { properties, ..TextFbx::TRIANGLE }.load(None), mode, opacity);
    }
}

#[test]
fn fbx_textures_set_the_opacity() {
    for (property, texel) in [
        ("DiffuseColor", [9, 9, 9, 76]),
        ("TransparentColor", [76, 76, 76, 255]),
        ("TransparencyFactor", [9, 9, 9, 76]),
    ] {
        let fbx = TextFbx { textured_property: Some(property), ..TextFbx::TRIANGLE };
        check_opacity(&fbx.load(Some(create_image(&[texel]))), Blend, 0.3);
    }
}

#[test]
fn fbx_vertex_alpha_sets_the_opacity() {
    let layers = &[("Color", "1,0,0,0.4,1,0,0,1,1,0,0,1")];
    check_opacity(&TextFbx { layers, ..TextFbx::TRIANGLE }.load(None), Blend, 0.4);
}

#[test]
fn ply_texture_alpha_sets_the_opacity() {
    let directory = TestDirectory::empty();
    create_image(&[[9, 9, 9, 76]]).save(directory.path("a.png")).unwrap();
    let text = "ply\nformat ascii 1.0\ncomment TextureFile a.png\nelement vertex 3\n\
        property float x\nproperty float y\nproperty float z\nelement face 1\n\
        property list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n";
    check_opacity(&write_and_load(&directory, "a.ply", text).unwrap(), Blend, 0.3);
}
