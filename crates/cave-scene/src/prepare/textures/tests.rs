use glam::{DAffine3, UVec2, Vec3};
use image::{Rgba, RgbaImage};

use super::{PreparedImage, TexelEncoding, bc7};
use crate::model::{
    AlphaMode, ColorSpace, Material, Mesh, Model, Object, SamplerSettings, Texture, TextureSlot,
    Topology, Vertex,
};
use crate::placement::PlacedScene;
use crate::prepare::{PrepareSettings, RenderScene, prepare_scene};

/// Returns a gradient with seeded noise of up to `noise` levels in each colour channel.
fn create_image(width: u32, height: u32, noise: u8) -> RgbaImage {
    let mut random = fastrand::Rng::with_seed(1);
    RgbaImage::from_fn(width, height, |x, y| {
        let color = [100 * x / width, 100 * y / height, 50];
        let [red, green, blue] = color.map(|value| value as u8 + random.u8(..=noise));
        Rgba([red, green, blue, 255])
    })
}

fn create_material(slot: TextureSlot, image: usize) -> Material {
    let mut material = Material::default();
    *material.texture_mut(slot) = Some(Texture { image, ..Texture::default() });
    material
}

/// Prepares a scene with one triangle for each of `materials`.
fn prepare(images: Vec<RgbaImage>, materials: Vec<Material>) -> RenderScene {
    let mut model = Model { images, materials, ..Model::default() };
    for index in 0..model.materials.len() {
        let vertices = Vec3::AXES.map(Vertex::from_position).to_vec();
        model.meshes.push(Mesh::new(Topology::Triangles, vertices, vec![0, 1, 2], index));
        model.objects.push(Object { mesh: index, transform: DAffine3::IDENTITY });
    }
    let settings = PrepareSettings { compresses_images: true, ..PrepareSettings::default() };
    prepare_scene(PlacedScene::from_model(model), None, &settings)
}

fn decompress_image(image: &PreparedImage) -> PreparedImage {
    let encoding = TexelEncoding::Rgba8;
    let strips = image.list_strips(0, 1000);
    let texels = Vec::from_iter(strips.iter().flat_map(|strip| strip.read_texels(encoding)));
    PreparedImage { encoding, data: texels.into(), ..*image }
}

#[test]
fn image_is_compressed_unless_the_loss_could_be_visible() {
    let color = create_material(TextureSlot::BaseColor, 0);
    let normal = create_material(TextureSlot::Normal, 0);
    let mask = Material { alpha_mode: AlphaMode::Mask, ..color };
    let mut pixel_art = color;
    let sampler = SamplerSettings { nearest_filter: true, ..SamplerSettings::default() };
    *pixel_art.texture_mut(TextureSlot::BaseColor) =
        Some(Texture { sampler, ..Texture::default() });
    for (name, height, noise, materials, expected_encoding) in [
        ("smooth", 64, 0, vec![color], TexelEncoding::Bc7),
        ("smooth mask", 64, 0, vec![mask], TexelEncoding::Bc7),
        ("smooth normals", 64, 0, vec![normal], TexelEncoding::Bc7),
        ("grainy", 64, 20, vec![color], TexelEncoding::Bc7),
        ("grainy normals", 64, 20, vec![normal], TexelEncoding::Rgba8),
        ("noise", 64, 150, vec![color], TexelEncoding::Rgba8),
        ("palette", 8, 0, vec![color], TexelEncoding::Rgba8),
        ("pixel art", 64, 0, vec![color, pixel_art], TexelEncoding::Rgba8),
        ("high cutoff", 64, 0, vec![Material { alpha_cutoff: 1.0, ..mask }], TexelEncoding::Rgba8),
    ] {
        let scene = prepare(vec![create_image(64, height, noise)], materials);
        let encodings = Vec::from_iter(scene.images.iter().map(|image| image.encoding));
        assert_eq!(encodings, [expected_encoding], "{name}");
    }
}

#[test]
fn equal_images_are_merged_within_a_color_space() {
    let images = vec![create_image(4, 4, 9), create_image(2, 8, 9), create_image(4, 4, 9)];
    let uses = [(TextureSlot::BaseColor, 2), (TextureSlot::Emissive, 0), (TextureSlot::Normal, 0)];
    let scene = prepare(images, uses.map(|(slot, image)| create_material(slot, image)).to_vec());
    let indices =
        [0, 1, 2].map(|index| scene.materials[index].texture(uses[index].0).unwrap().image);
    assert_eq!(indices, [0, 0, 1]);
    let color_spaces = Vec::from_iter(scene.images.iter().map(|image| image.color_space));
    assert_eq!(color_spaces, [ColorSpace::Srgb, ColorSpace::Linear]);
}

#[test]
fn image_of_odd_size_is_stretched_to_whole_blocks_and_has_all_levels() {
    let scene =
        prepare(vec![create_image(101, 66, 0)], vec![create_material(TextureSlot::Normal, 0)]);
    assert_eq!(scene.images[0].encoding, TexelEncoding::Bc7);
    let actual = decompress_image(&scene.images[0]);
    let expected =
        PreparedImage::without_compression(&create_image(104, 68, 0), ColorSpace::Linear);
    assert_eq!((actual.size, actual.data.len()), (expected.size, expected.data.len()));
    // The levels of a few texels have steeper gradients than a block can represent exactly.
    for ((size, left), (_, right)) in actual.list_levels().zip(expected.list_levels()) {
        let error =
            left.iter().zip(right).map(|(left, &right)| left.abs_diff(right)).max().unwrap();
        assert!(
            u32::from(error) <= 3 + 200 / size.x,
            "the level of {size} has an error of {error}"
        );
    }
}

#[test]
fn last_level_is_the_mean_in_linear_light() {
    // One texel in five is white and opaque, and a filter with two taps would skip it.
    let image = RgbaImage::from_fn(5, 3, |x, _| Rgba([if x == 2 { 255 } else { 0 }; 4]));
    for (color_space, expected) in [(ColorSpace::Linear, 51), (ColorSpace::Srgb, 124)] {
        let prepared = PreparedImage::without_compression(&image, color_space);
        let last_level = prepared.list_levels().last().unwrap();
        assert_eq!(last_level, (UVec2::ONE, &[expected, expected, expected, 51][..]));
    }
}

#[test]
fn compression_keeps_the_coverage_of_an_alpha_mask() {
    let mut image = create_image(64, 64, 10);
    for (x, y, texel) in image.enumerate_pixels_mut() {
        texel[3] = if (x * x + y * y) % 500 < 250 { 255 } else { 0 };
    }
    let decoded = bc7::decode(&bc7::encode(&image), UVec2::splat(64));
    let list_coverage =
        |texels: &[u8]| Vec::from_iter(texels.chunks(4).map(|texel| texel[3] > 127));
    assert_eq!(list_coverage(&decoded), list_coverage(&image));
}

/// Returns the fraction of each mip level whose alpha is at least one half, for the last of `alpha_modes`.
fn list_coverages(image: RgbaImage, alpha_modes: &[AlphaMode]) -> Vec<f32> {
    let material = create_material(TextureSlot::BaseColor, 0);
    let materials = alpha_modes.iter().map(|&alpha_mode| Material { alpha_mode, ..material });
    let scene = prepare(vec![image], materials.collect());
    let texture = scene.materials[alpha_modes.len() - 1].texture(TextureSlot::BaseColor).unwrap();
    let prepared = decompress_image(&scene.images[texture.image]);
    let compute_coverage = |(size, texels): (UVec2, &[u8])| {
        let kept_count = texels.chunks(4).filter(|texel| texel[3] > 127).count();
        kept_count as f32 / size.element_product() as f32
    };
    prepared.list_levels().map(compute_coverage).collect()
}

/// Returns an image of which randomly placed leaves of 4 x 4 texels cover a fifth.
fn create_leaf_image() -> RgbaImage {
    let mut random = fastrand::Rng::with_seed(2);
    let leaves = RgbaImage::from_fn(64, 64, |_, _| {
        Rgba([40, 160, 30, if random.f32() < 0.2 { 255 } else { 0 }])
    });
    RgbaImage::from_fn(256, 256, |x, y| leaves[(x / 4, y / 4)])
}

#[test]
fn mipmaps_keep_the_coverage_of_an_alpha_mask() {
    let coverages = list_coverages(create_leaf_image(), &[AlphaMode::Blend, AlphaMode::Mask]);
    assert!(coverages[..6].iter().all(|coverage| (0.15..0.4).contains(coverage)), "{coverages:?}");
}

#[test]
fn blended_use_of_a_mask_keeps_the_mean_alpha() {
    let coverages = list_coverages(create_leaf_image(), &[AlphaMode::Mask, AlphaMode::Blend]);
    assert_eq!(coverages[5..], [0.0; 4]);
}

#[test]
fn sparse_wire_mesh_does_not_become_closed() {
    let image = RgbaImage::from_fn(64, 64, |x, _| Rgba([if x % 4 == 0 { 255 } else { 0 }; 4]));
    let coverages = list_coverages(image, &[AlphaMode::Mask]);
    assert!(coverages.iter().all(|&coverage| coverage <= 0.5), "{coverages:?}");
}

#[test]
fn only_a_mask_with_holes_omits_its_coarsest_levels() {
    let mask =
        Material { alpha_mode: AlphaMode::Mask, ..create_material(TextureSlot::BaseColor, 0) };
    let level_counts = [create_leaf_image(), create_image(256, 256, 0)]
        .map(|image| prepare(vec![image], vec![mask]).images[0].count_levels());
    assert_eq!(level_counts, [7, 9]);
}
