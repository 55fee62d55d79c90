//! Blending, texturing, face orientation and normals.

use std::f64::consts::PI;

use cave_render::Gpu;
use cave_scene::{
    AlphaMode, CloudPoint, Material, Mesh, Model, Object, PackedColor, PlacedScene,
    PrepareSettings, SamplerSettings, TexelEncoding, Texture, TextureSlot, prepare_scene,
};
use cave_test_support::configs::format_four_wall_config;
use glam::{DAffine3, DVec3, Vec4, dvec3, vec4};
use image::{RgbImage, RgbaImage};
use wgpu::Features;

use crate::render_fixture::{
    FRONT_WALL, RenderFixture, add_quads, assert_color, assert_images_match, format_plain_config,
    open_gpu_with_block_compression, quad_transform, render_material, unlit_material, with_texture,
};
use crate::support::parse_config;

/// The sRGB encoding of a linear intensity of 0.5.
const HALF_INTENSITY: u8 = 188;
const BACKGROUND: [u8; 3] = [0, 0, 255];

#[test]
fn msaa_resolves_in_linear_light() {
    let red = unlit_material(vec4(1.0, 0.0, 0.0, 0.5));
    let edge_at_pixel_center = DAffine3::from_translation(DVec3::X * (1.0 + 1.0 / 32.0));
    let image = render_material(red, Vec::new(), edge_at_pixel_center);
    assert_color(&image, [16, 9], [HALF_INTENSITY, 0, HALF_INTENSITY]);
}

#[test]
fn point_alpha_applies_unless_the_material_is_opaque() {
    for (alpha_mode, expected) in
        [(AlphaMode::Blend, [HALF_INTENSITY, 0, HALF_INTENSITY]), (AlphaMode::Opaque, [255, 0, 0])]
    {
        let point = CloudPoint { position: [0.0, 1.5, -1.5], color: PackedColor([255, 0, 0, 127]) };
        let mut model = Model {
            meshes: vec![Mesh::from_points(vec![point], 0)],
            materials: vec![Material { alpha_mode, ..Material::default() }],
            objects: vec![Object { mesh: 0, transform: DAffine3::IDENTITY }],
            ..Model::default()
        };
        let blue = unlit_material(vec4(0.0, 0.0, 1.0, 1.0));
        add_quads(&mut model, blue, [quad_transform(dvec3(0.0, 1.5, -2.0), 9.0)]);
        let mut fixture = RenderFixture::new(&format_plain_config("resolution = [65, 65]"), model);
        let image = fixture.render_wall(FRONT_WALL, dvec3(0.0, 1.5, 0.0));
        assert_color(&image, [32, 32], expected);
    }
}

#[test]
fn alpha_blending_mixes_in_linear_light() {
    let red = unlit_material(vec4(1.0, 0.0, 0.0, 0.5));
    let glass = Material { alpha_mode: AlphaMode::Blend, ..red };
    let image = render_material(glass, Vec::new(), DAffine3::IDENTITY);
    assert_color(&image, [9, 9], [HALF_INTENSITY, 0, HALF_INTENSITY]);
}

#[test]
fn mipmaps_average_in_linear_light() {
    let checkerboard = RgbaImage::from_fn(256, 256, |x, y| [255 * ((x + y) % 2) as u8; 4].into());
    let white = unlit_material(Vec4::ONE);
    let material = with_texture(white, TextureSlot::BaseColor, Texture::default());
    let image = render_material(material, vec![checkerboard], DAffine3::IDENTITY);
    assert_color(&image, [9, 9], [HALF_INTENSITY; 3]);
}

#[test]
fn compressed_texture_of_odd_size_looks_the_same_with_and_without_adapter_support() {
    let gradient = RgbaImage::from_fn(102, 70, |x, y| [2 * x as u8, 3 * y as u8, 60, 255].into());
    let material =
        with_texture(unlit_material(Vec4::ONE), TextureSlot::BaseColor, Texture::default());
    let mut model = Model { images: vec![gradient], ..Model::default() };
    // The first quad fills the wall, and the others show smaller mip levels.
    for (x, half_size) in [(0.0, 1.5), (-1.0, 0.3), (1.0, 0.1)] {
        let center = dvec3(x, 1.5, -1.5 + 0.01 * x * x);
        add_quads(&mut model, material, [quad_transform(center, half_size)]);
    }
    let settings = PrepareSettings { compresses_images: true, ..PrepareSettings::default() };
    let scene = prepare_scene(PlacedScene::from_model(model), None, &settings);
    assert_eq!(scene.images[0].encoding, TexelEncoding::Bc7);
    let gpu_without_support =
        Gpu::open(&Gpu::create_instance(), None, Features::TEXTURE_COMPRESSION_BC).unwrap();
    let [sampled, decompressed] =
        [open_gpu_with_block_compression(), gpu_without_support].map(|gpu| {
            let config = parse_config(&format_plain_config("resolution = [100, 100]"));
            RenderFixture::with_render_scene(&gpu, config, scene.clone())
                .render_wall(FRONT_WALL, dvec3(0.0, 1.5, 0.0))
        });
    assert_images_match(&sampled, &decompressed, 1);
    assert_color(&sampled, [50, 20], [102, 42, 60]);
}

#[test]
fn alpha_masked_texture_is_upright_and_discards_transparent_texels() {
    let texture_image = RgbaImage::from_fn(2, 2, |x, y| {
        let alpha = if x + y == 2 { 0 } else { 255 };
        [200 * x as u8, 100 * y as u8, 0, alpha].into()
    });
    let sampler = SamplerSettings { nearest_filter: true, ..SamplerSettings::default() };
    let texture = Texture { sampler, ..Texture::default() };
    let masked = Material { alpha_mode: AlphaMode::Mask, ..unlit_material(Vec4::ONE) };
    let material = with_texture(masked, TextureSlot::BaseColor, texture);
    let image = render_material(material, vec![texture_image], DAffine3::IDENTITY);
    assert_color(&image, [8, 8], [0, 0, 0]);
    assert_color(&image, [24, 8], [200, 0, 0]);
    assert_color(&image, [8, 24], [0, 100, 0]);
    assert_color(&image, [24, 24], BACKGROUND);
}

fn render_front_face() -> RgbImage {
    let image = render_material(Material::default(), Vec::new(), DAffine3::IDENTITY);
    assert!(image.get_pixel(9, 9)[0] > 150, "the front face is {:?}", image.get_pixel(9, 9));
    image
}

#[test]
fn mirrored_object_keeps_its_front_face() {
    let mirror = DAffine3::from_scale(dvec3(-1.0, 1.0, 1.0));
    let image = render_material(Material::default(), Vec::new(), mirror);
    assert_images_match(&image, &render_front_face(), 1);
}

#[test]
fn double_sided_back_face_is_lit_like_the_front_face() {
    let material = Material { double_sided: true, ..Material::default() };
    let image = render_material(material, Vec::new(), DAffine3::from_rotation_y(PI));
    assert_images_match(&image, &render_front_face(), 1);
}

#[test]
fn single_sided_back_face_is_culled() {
    let image = render_material(Material::default(), Vec::new(), DAffine3::from_rotation_y(PI));
    assert_color(&image, [9, 9], BACKGROUND);
}

#[test]
fn face_without_normals_is_lit_like_a_face_with_normals() {
    let transform = quad_transform(dvec3(0.0, 1.5, -3.0), 9.0) * DAffine3::from_rotation_y(-0.3);
    let mut with_normals = Model::default();
    add_quads(&mut with_normals, Material::default(), [transform]);
    let mut without_normals = with_normals.clone();
    for vertex in &mut without_normals.meshes[0].vertices {
        vertex.normal = 0;
    }
    let render_model = |model| {
        let config_text = format_four_wall_config("resolution = [32, 32]");
        RenderFixture::new(&config_text, model).render_wall(FRONT_WALL, dvec3(0.2, 1.7, 0.0))
    };
    assert_images_match(&render_model(without_normals), &render_model(with_normals), 1);
}
