//! The precision of targets with 10 bits for each colour.

use std::collections::BTreeSet;

use cave_cluster::frame::TestPattern;
use cave_render::{Compositor, DebugOptions, RenderSettings, Renderer};
use cave_scene::{Model, PlacedScene, PrepareSettings, Vertex, prepare_scene};
use glam::{UVec2, Vec2, Vec3, Vec4, dvec3, uvec2};
use wgpu::TextureFormat;

use super::layered_target::LayeredTarget;
use crate::render_fixture::{
    FRONT_WALL, GPU, RenderFixture, add_quads, assert_images_match, create_frame_state,
    format_plain_config, load_configured_scene, load_output, quad_transform, unlit_material,
};
use crate::support::parse_config;

const IMAGE_SIZE: UVec2 = uvec2(2048, 8);
const TEN_BIT_FORMAT: TextureFormat = TextureFormat::Rgb10a2Unorm;

/// Returns a fixture whose views are precise enough for a 10-bit target.
fn create_ten_bit_fixture(config_text: &str, scene: PlacedScene) -> RenderFixture {
    let config = parse_config(config_text);
    let prepare_settings = PrepareSettings { cache: None, ..PrepareSettings::from_config(&config) };
    let scene = prepare_scene(scene, None, &prepare_settings);
    let settings = RenderSettings::from_config(&config).with_target_format(TEN_BIT_FORMAT);
    RenderFixture { renderer: Renderer::new(&GPU, settings, scene).unwrap(), config }
}

/// Returns a quad that fills the front wall, from black on the left to white on the right.
fn create_gradient_scene() -> PlacedScene {
    let mut model = Model::default();
    add_quads(&mut model, unlit_material(Vec4::ONE), [quad_transform(dvec3(0.0, 1.5, -1.5), 1.5)]);
    for vertex in &mut model.meshes[0].vertices {
        let color = Vec3::splat(0.5 + 0.5 * vertex.position[0]).extend(1.0);
        *vertex = Vertex::new(vertex.position.into(), Vec3::Z, Vec2::ZERO, color);
    }
    PlacedScene::from_model(model)
}

/// Returns the red level of each pixel in the top row of the front wall.
fn render_top_row(pattern: TestPattern) -> Vec<u32> {
    let config_text = format_plain_config("resolution = [2048, 8]");
    let RenderFixture { config, mut renderer } =
        create_ten_bit_fixture(&config_text, create_gradient_scene());
    let outputs = load_output(&config, FRONT_WALL);
    let mut compositor =
        Compositor::new(&GPU, renderer.settings(), outputs, TEN_BIT_FORMAT).unwrap();
    let target = LayeredTarget::new(IMAGE_SIZE, TEN_BIT_FORMAT, 1);
    let mut state = create_frame_state(config.view.head);
    state.scene_state.settings.pattern = pattern;
    renderer.draw(&state, &mut compositor, None, &target.views, &DebugOptions::default()).unwrap();
    let pixels = target.read_pixels();
    pixels[..IMAGE_SIZE.x as usize].iter().map(|&pixel| u32::from_le_bytes(pixel) & 1023).collect()
}

#[test]
fn ramp_pattern_is_within_one_level_of_linear() {
    for (x, level) in render_top_row(TestPattern::Ramp).into_iter().enumerate() {
        let expected = 1023.0 * (x as f64 + 0.5) / f64::from(IMAGE_SIZE.x);
        assert!((f64::from(level) - expected).abs() < 1.0, "column {x} has level {level}");
    }
}

#[test]
fn gradient_in_a_scene_has_more_levels_than_8_bit_views_allow() {
    let levels = BTreeSet::from_iter(render_top_row(TestPattern::Off));
    // Dithering turns each of 256 levels into at most two.
    assert!(levels.len() > 800, "the gradient has {} levels", levels.len());
}

#[test]
fn high_precision_views_draw_the_same_8_bit_image_and_thumbnail() {
    let config_text = format_plain_config("resolution = [64, 64]");
    let render = |mut fixture: RenderFixture| {
        let state = create_frame_state(fixture.config.view.head);
        let mut target = fixture.create_target(FRONT_WALL);
        let image = target.capture(&mut fixture.renderer, &state).unwrap();
        let thumbnails = target.compositor.capture_thumbnails(&GPU, &state).unwrap();
        assert!(thumbnails[0].iter().any(|&level| level > 64), "the thumbnail is black");
        image
    };
    let actual = render(create_ten_bit_fixture(&config_text, load_configured_scene(&config_text)));
    let expected = render(RenderFixture::with_configured_scene(&config_text));
    assert_images_match(&actual, &expected, 2);
}
