//! Scenes whose textures exceed `view.texture_gb`.

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::{Gpu, OffscreenTarget};
use cave_scene::{
    AlphaMode, Model, PlacedScene, PrepareSettings, RenderScene, Texture, TextureSlot,
    prepare_scene,
};
use glam::{DVec3, Vec4, dvec3};
use image::RgbaImage;

use crate::app_drawing::fixture::AppFixture;
use crate::render_fixture::{
    FRONT_WALL, GPU, LEFT_WALL, PLAIN_SCENE, RenderFixture, add_quads, assert_images_differ,
    assert_images_match, create_frame_state, format_plain_config, load_output,
    open_gpu_with_block_compression, quad_transform, unlit_material, with_texture,
};
use crate::support::{parse_config, wait_until_true};

const HEAD_POSITION: DVec3 = dvec3(0.0, 1.5, 0.0);
const IMAGE_SIDE: u32 = 1024;
/// The smallest budget. It holds three images without compression, or 14 with it.
const BUDGET_GB: f64 = 0.02;
const BUDGET_BYTES: u64 = 20_000_000;

/// Returns panels behind the front wall, `spacing` metres apart. Each has its own checkerboard, which
/// only level 0 shows. A texel is as large as a pixel of a wall of 32 pixels.
fn create_panels(panel_count: u8, spacing: DVec3) -> Model {
    let mut model = Model::default();
    for index in 0..panel_count {
        let get_texel = |x: u32, y: u32| [200 * ((x + y) % 2) as u8, 8 * index, 100, 255].into();
        model.images.push(RgbaImage::from_fn(IMAGE_SIDE, IMAGE_SIDE, get_texel));
        let texture = Texture { image: index.into(), ..Texture::default() };
        let material = with_texture(unlit_material(Vec4::ONE), TextureSlot::BaseColor, texture);
        let center = dvec3(0.0, 1.5, -1.5) + f64::from(index) * spacing;
        add_quads(&mut model, material, [quad_transform(center, 48.0)]);
    }
    model
}

fn prepare_model(model: Model, compresses_images: bool) -> RenderScene {
    let settings = PrepareSettings { compresses_images, ..PrepareSettings::default() };
    prepare_scene(PlacedScene::from_model(model), None, &settings)
}

fn create_fixture(gpu: &Gpu, scene: &RenderScene, texture_gb: f64) -> RenderFixture {
    let walls = format_plain_config("resolution = [32, 32]");
    let config = parse_config(&format!("{walls}[view]\ntexture_gb = {texture_gb}"));
    RenderFixture::with_render_scene(gpu, config, scene.clone())
}

fn create_state(room_position: DVec3) -> FrameState {
    create_frame_state(HEAD_POSITION).with_world_from_room(Pose::at(room_position))
}

/// Jumps to each panel, and then backs away from it.
fn check_jumps(gpu: &Gpu, panel_count: u8) {
    let spacing = DVec3::X * 300.0;
    let scene = prepare_model(create_panels(panel_count, spacing), gpu.has_block_compression());
    let mut resident = create_fixture(gpu, &scene, 1.0);
    let mut streamed = create_fixture(gpu, &scene, BUDGET_GB);
    assert_eq!(resident.renderer.count_streamed_texture_bytes(), 0);
    for index in (0..panel_count).chain([0]) {
        for distance in [0.0, 8.0] {
            let state = create_state(f64::from(index) * spacing + DVec3::Z * distance);
            let image = streamed.render_frame(FRONT_WALL, state);
            assert_images_match(&image, &resident.render_frame(FRONT_WALL, state), 1);
            let byte_count = streamed.renderer.count_streamed_texture_bytes();
            assert!((1..=BUDGET_BYTES).contains(&byte_count), "{byte_count} bytes at {index}");
        }
    }
}

#[test]
fn streamed_textures_look_like_resident_ones_and_stay_within_the_budget() {
    check_jumps(&GPU, 8);
}

#[test]
fn streamed_compressed_textures_look_like_resident_ones_and_stay_within_the_budget() {
    check_jumps(&open_gpu_with_block_compression(), 18);
}

#[test]
fn levels_that_the_budget_selects_do_not_depend_on_earlier_frames() {
    let scene = prepare_model(create_panels(6, DVec3::Z * -0.001), false);
    let state = create_state(DVec3::ZERO);
    let image = create_fixture(&GPU, &scene, BUDGET_GB).render_frame(FRONT_WALL, state);
    let unlimited_image = create_fixture(&GPU, &scene, 1.0).render_frame(FRONT_WALL, state);
    assert_images_differ(&image, &unlimited_image, 20);

    let mut fixture = create_fixture(&GPU, &scene, BUDGET_GB);
    for z in [-3.2, 40.0, -1.0, 5.0] {
        let mut target = fixture.create_target(LEFT_WALL);
        for _ in 0..8 {
            target.capture(&mut fixture.renderer, &create_state(DVec3::Z * z)).unwrap();
        }
        assert_images_match(&fixture.render_frame(FRONT_WALL, state), &image, 0);
    }
}

/// The wall has more pixels than its config states, so it would show a finer level than is selected.
#[test]
fn level_that_is_finer_than_the_selected_one_is_not_sampled() {
    let scene = prepare_model(create_panels(4, DVec3::X * 300.0), false);
    let capture = |fixture: &mut RenderFixture, z| {
        let outputs = load_output(&fixture.config, FRONT_WALL);
        let scaled_outputs = outputs.iter().map(|output| output.to_scaled(16)).collect();
        let mut target = OffscreenTarget::new(&fixture.renderer, scaled_outputs).unwrap();
        target.capture(&mut fixture.renderer, &create_state(DVec3::Z * z)).unwrap()
    };
    let expected = capture(&mut create_fixture(&GPU, &scene, BUDGET_GB), 9.0);
    assert_images_differ(&capture(&mut create_fixture(&GPU, &scene, 1.0), 9.0), &expected, 20);
    let mut fixture = create_fixture(&GPU, &scene, BUDGET_GB);
    capture(&mut fixture, 0.0);
    assert_images_match(&capture(&mut fixture, 9.0), &expected, 0);
}

#[test]
fn texture_behind_the_viewer_is_prefetched() {
    let scene = prepare_model(create_panels(4, DVec3::X * 300.0), false);
    let mut fixture = create_fixture(&GPU, &scene, BUDGET_GB);
    let mut target = fixture.create_target(FRONT_WALL);
    let state = create_state(DVec3::Z * -3.0);
    wait_until_true("level 0 is on the GPU", || {
        let image = target.capture(&mut fixture.renderer, &state).unwrap();
        assert_eq!(image.iter().max(), Some(&0), "a panel is visible");
        let level_bytes = u64::from(4 * IMAGE_SIDE * IMAGE_SIDE);
        fixture.renderer.count_streamed_texture_bytes() > level_bytes
    });
    let state = create_state(DVec3::ZERO);
    let expected = create_fixture(&GPU, &scene, 1.0).render_frame(FRONT_WALL, state);
    assert_images_match(&fixture.render_frame(FRONT_WALL, state), &expected, 1);
}

/// Shadow maps sample a mask at any distance.
#[test]
fn distant_texture_keeps_its_finest_level_only_as_an_alpha_mask() {
    let level_bytes = u64::from(4 * IMAGE_SIDE * IMAGE_SIDE);
    for (alpha_mode, expected) in [(AlphaMode::Opaque, false), (AlphaMode::Mask, true)] {
        let mut model = create_panels(4, DVec3::X * 300.0);
        model.materials[0].alpha_mode = alpha_mode;
        let mut fixture = create_fixture(&GPU, &prepare_model(model, false), BUDGET_GB);
        fixture.render_frame(FRONT_WALL, create_state(DVec3::Z * 100.0));
        let byte_count = fixture.renderer.count_streamed_texture_bytes();
        assert_eq!(byte_count > level_bytes, expected, "{byte_count} bytes as {alpha_mode:?}");
    }
}

#[test]
fn texture_of_a_part_is_loaded_where_the_application_moves_it() {
    let offset = DVec3::X * 4096.0;
    let [resident, streamed] = [1.0, BUDGET_GB].map(|texture_gb| {
        let mut model = create_panels(4, DVec3::X * 4096.0);
        for object in &mut model.objects {
            object.transform.translation += offset;
        }
        let part = model.parts.find_part(0);
        let tables = format!("{PLAIN_SCENE}[view]\ntexture_gb = {texture_gb}\n");
        AppFixture::new(&tables, model).render(move |scene| scene.shift(part, Pose::at(-offset)))
    });
    assert_ne!(resident.iter().max(), Some(&0), "the panel is not visible");
    assert_images_match(&streamed, &resident, 1);
}
