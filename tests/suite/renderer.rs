//! The renderer's errors, and the lifetime of its view targets.

use cave_render::{Gpu, RenderError, RenderSettings, Renderer};
use cave_scene::{
    Material, Model, PlacedScene, PrepareSettings, RenderScene, Texture, TextureSlot, prepare_scene,
};
use cave_test_support::assertions::assert_contains_all;
use glam::{Vec4, dvec3, vec4};
use image::RgbaImage;

use crate::render_fixture::{
    FRONT_WALL, GPU, RenderFixture, add_quads, assert_color, create_frame_state,
    format_plain_config, quad_transform, unlit_material, with_texture,
};
use crate::support::parse_config;

const WALL_KEYS: &str = "resolution = [32, 32]";

/// Returns a model with one quad that fills the front wall.
fn create_quad_model(material: Material) -> Model {
    let mut model = Model::default();
    add_quads(&mut model, material, [quad_transform(dvec3(0.0, 1.5, -2.0), 9.0)]);
    model
}

/// Uploads `model` as if it had been loaded from `model.glb`, and returns the error.
fn expect_upload_error(gpu: &Gpu, model: Model) -> RenderError {
    let scene = RenderScene {
        label: Some("model.glb".to_owned()),
        ..prepare_scene(PlacedScene::from_model(model), None, &PrepareSettings::default())
    };
    let settings = RenderSettings::from_config(&parse_config(&format_plain_config(WALL_KEYS)));
    Renderer::new(gpu, settings, scene).err().expect("the upload succeeded")
}

#[test]
fn device_loss_during_upload_is_not_reported_as_too_large() {
    let gpu = Gpu::open_headless().unwrap();
    gpu.device.destroy();
    let error = expect_upload_error(&gpu, create_quad_model(Material::default()));
    assert!(matches!(error, RenderError::DeviceLost { .. }), "{error:?}");
    assert!(!error.is_input_error(), "{error:?}");
}

#[test]
fn device_loss_takes_precedence_over_errors_in_an_error_scope() {
    let gpu = Gpu::open_headless().unwrap();
    gpu.device.destroy();
    let result: Result<(), _> = gpu.with_error_scope(|| {
        Err(expect_upload_error(&gpu, create_quad_model(Material::default())))
    });
    assert!(matches!(result, Err(RenderError::DeviceLost { .. })), "{result:?}");
}

#[test]
fn device_limits_are_checked_before_the_scene_is_prepared() {
    let max_side = GPU.device.limits().max_texture_dimension_2d;
    let check_texture = |width| {
        let material =
            with_texture(Material::default(), TextureSlot::BaseColor, Texture::default());
        let model = Model { images: vec![RgbaImage::new(width, 1)], ..create_quad_model(material) };
        GPU.check_scene_limits(&PlacedScene::from_model(model))
    };
    check_texture(max_side).unwrap();
    let error = check_texture(max_side + 1).unwrap_err();
    assert_contains_all(&error.to_string(), &["material texture", &max_side.to_string()]);
}

#[test]
fn texture_beyond_the_device_limit_is_reported_as_too_large() {
    let width = GPU.device.limits().max_texture_dimension_2d + 1;
    let material = with_texture(Material::default(), TextureSlot::BaseColor, Texture::default());
    let model = Model { images: vec![RgbaImage::new(width, 1)], ..create_quad_model(material) };
    let error = expect_upload_error(&GPU, model);
    assert!(error.is_input_error(), "{error:?}");
    assert_contains_all(&error.to_string(), &["model.glb: too large", &format!("{width}x1")]);
}

#[test]
fn target_shows_the_scene_of_whichever_renderer_draws_it() {
    let create_fixture = |color: Vec4| {
        RenderFixture::new(
            &format_plain_config(WALL_KEYS),
            create_quad_model(unlit_material(color)),
        )
    };
    let mut red_fixture = create_fixture(vec4(1.0, 0.0, 0.0, 1.0));
    let mut blue_fixture = create_fixture(vec4(0.0, 0.0, 1.0, 1.0));
    let mut target = red_fixture.create_target(FRONT_WALL);
    let state = create_frame_state(dvec3(0.2, 1.7, 0.0));

    let mut capture =
        |fixture: &mut RenderFixture| target.capture(&mut fixture.renderer, &state).unwrap();
    assert_color(&capture(&mut red_fixture), [16, 16], [255, 0, 0]);
    assert_color(&capture(&mut blue_fixture), [16, 16], [0, 0, 255]);
    assert_color(&capture(&mut red_fixture), [16, 16], [255, 0, 0]);
}
