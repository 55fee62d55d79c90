//! Frustum culling, occlusion culling, indirect draws and LOD selection.

use cave_geometry::Pose;
use cave_render::Gpu;
use cave_scene::{AlphaMode, Material, Model, PlacedScene};
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::random::RngExt;
use fastrand::Rng;
use glam::{DAffine3, DVec3, U8Vec3, Vec4, dvec3, vec4};
use image::RgbImage;

use crate::render_fixture::{
    FLOOR_WALL, FRONT_WALL, GPU, RenderFixture, add_quads, assert_images_match,
    count_different_pixels, create_frame_state, format_plain_config, load_configured_scene,
    quad_transform, unlit_material,
};

/// Creates 36,000 small quads in and around the room, including mirrored, non-uniformly scaled,
/// coplanar and transparent ones.
fn create_scattered_quads() -> Model {
    let mut model = Model::default();
    let mut rng = Rng::with_seed(3);
    for material_index in 0..12 {
        let material = Material {
            color: vec4(rng.f32(), rng.f32(), rng.f32(), 0.6),
            alpha_mode: if material_index == 0 { AlphaMode::Blend } else { AlphaMode::Opaque },
            ..Material::default()
        };
        let mut transforms = Vec::new();
        for index in 0..3000 {
            transforms.push(if index % 10 == 0 {
                quad_transform(rng.sample_vector(4.0).with_z(-3.0), 0.1)
            } else {
                let scale = rng.sample_vector(0.12);
                let rotation = rng.sample_rotation();
                DAffine3::from_scale_rotation_translation(scale, rotation, rng.sample_vector(5.0))
            });
        }
        add_quads(&mut model, material, transforms);
    }
    model
}

const STEREO_WALL_KEYS: &str = "resolution = [192, 96]\nstereo = 'side-by-side'";

/// Compares all four walls with and without culling, from head positions near the room's corners.
fn check_culling_changes_no_pixel(scene: PlacedScene) {
    let config_text = format_four_wall_config(STEREO_WALL_KEYS) + "[scene]\nshadows = false";
    let mut culled = RenderFixture::with_scene(&GPU, &config_text, scene.clone());
    let mut unculled = RenderFixture::with_scene(&GPU, &config_text, scene);
    unculled.renderer.disable_culling();
    let mut head_positions = vec![dvec3(1.4, 1.7, -1.4), dvec3(-1.49, 1.7, 0.8)];
    for corner_bits in 0..8_u8 {
        let offset = [1, 2, 4].map(|bit| if corner_bits & bit > 0 { 1.4 } else { -1.4 });
        head_positions.push(DVec3::from(offset) + DVec3::Y * 1.5);
    }
    for wall_index in 0..4 {
        for &head in &head_positions {
            println!("wall {wall_index}, head {head}");
            let image = culled.render_wall(wall_index, head);
            let is_uniform = image.pixels().all(|pixel| pixel == image.get_pixel(0, 0));
            assert!(!is_uniform, "every pixel is {:?}", image.get_pixel(0, 0));
            assert_images_match(&image, &unculled.render_wall(wall_index, head), 0);
        }
    }
}

#[test]
fn culling_changes_no_pixel_of_scattered_quads() {
    check_culling_changes_no_pixel(PlacedScene::from_model(create_scattered_quads()));
}

#[test]
fn culling_changes_no_pixel_of_the_built_in_scene() {
    check_culling_changes_no_pixel(load_configured_scene(&format_four_wall_config("")));
}

#[test]
fn occlusion_culling_is_immediate_and_keeps_objects_behind_a_subpixel_gap() {
    let mut model = create_scattered_quads();
    model.transform(DAffine3::from_translation(dvec3(0.0, 1.5, -9.0)));
    // Two occluders with a gap of less than one pixel between them.
    let occluders = [-20.005, 20.005].map(|x| quad_transform(dvec3(x, 0.0, -2.0), 20.0));
    add_quads(&mut model, unlit_material(Vec4::W), occluders);
    for sample_count in [1, 4] {
        let config_text = format_plain_config("resolution = [402, 150]\nstereo = 'side-by-side'")
            + &format!("[view]\nlod_error = 0\nmsaa = {sample_count}");
        let mut culled = RenderFixture::new(&config_text, model.clone());
        let mut unculled = RenderFixture::new(&config_text, model.clone());
        unculled.renderer.disable_culling();
        let mut target = culled.create_target(FRONT_WALL);
        let mut sees_through_gap = false;
        // The second frame jumps behind the occluders, and the third jumps back.
        for (x, z) in [(0.0, 0.0), (0.3, -2.5), (0.11, 0.0), (0.22, 0.0), (0.33, 0.0)] {
            let room_pose = Pose::at(dvec3(x, 0.0, z));
            let state = create_frame_state(DVec3::Y * 1.5).with_world_from_room(room_pose);
            let image = target.capture(&mut culled.renderer, &state).unwrap();
            assert_images_match(&image, &unculled.render_frame(FRONT_WALL, state), 0);
            let drawn_count = target.read_draw_stats(&GPU).unwrap().object_count;
            if z == 0.0 {
                assert!(drawn_count < 10_000, "{drawn_count} objects drawn behind the occluders");
                sees_through_gap |= image.iter().any(|&value| value > 0);
            } else {
                assert!(drawn_count > 25_000, "{drawn_count} objects drawn without occluders");
            }
        }
        assert!(sees_through_gap, "nothing is visible through the gap with msaa = {sample_count}");
    }
}

/// Renders one quad for each pixel, in a colour that identifies its mesh. The 90,000 objects need
/// more than one superblock of the visibility prefix sum.
fn check_every_object_is_drawn(gpu: &Gpu) {
    const IMAGE_SIZE: u32 = 300;
    let get_mesh_index = |x: u32, y: u32| (x * 7 + y * y) % 8;
    let get_color =
        |mesh_index: u32| [1, 2, 4].map(|bit| if mesh_index & bit > 0 { 255_u8 } else { 0 });
    let mut model = Model::default();
    for mesh_index in 0..8 {
        let mut transforms = Vec::new();
        for y in 0..IMAGE_SIZE {
            for x in (0..IMAGE_SIZE).filter(|&x| get_mesh_index(x, y) == mesh_index) {
                let center =
                    dvec3(f64::from(x) / 100.0 - 1.495, 2.995 - f64::from(y) / 100.0, -1.5);
                transforms.push(quad_transform(center, 0.005));
            }
        }
        let color = U8Vec3::from(get_color(mesh_index)).as_vec3() / 255.0;
        add_quads(&mut model, unlit_material(color.extend(1.0)), transforms);
    }
    let config_text = format_plain_config("resolution = [300, 300]") + "[view]\nlod_error = 0";
    let mut fixture = RenderFixture::with_scene(gpu, &config_text, PlacedScene::from_model(model));
    let expected =
        RgbImage::from_fn(IMAGE_SIZE, IMAGE_SIZE, |x, y| get_color(get_mesh_index(x, y)).into());
    assert_images_match(&fixture.render_wall(FRONT_WALL, dvec3(0.3, 1.2, 0.4)), &expected, 0);

    // The draws of the previous frame must not remain in the indirect buffers.
    let floor_image = fixture.render_wall(FLOOR_WALL, dvec3(0.0, 1.0, 1.0));
    assert_images_match(&floor_image, &RgbImage::new(IMAGE_SIZE, IMAGE_SIZE), 0);
}

#[test]
fn every_object_is_drawn_with_indirect_count() {
    check_every_object_is_drawn(&GPU);
}

#[test]
fn every_object_is_drawn_without_indirect_count() {
    let disabled_features = wgpu::Features::MULTI_DRAW_INDIRECT_COUNT;
    let gpu = Gpu::open(&Gpu::create_instance(), None, disabled_features).unwrap();
    check_every_object_is_drawn(&gpu);
}

#[test]
fn lod_changes_less_than_two_percent_of_the_pixels() {
    let render_with_lod_error = |lod_error: u32| {
        let config_text = format_four_wall_config("resolution = [512, 512]")
            + &format!("[view]\nlod_error = {lod_error}");
        let mut fixture = RenderFixture::with_configured_scene(&config_text);
        fixture.render_wall(FRONT_WALL, dvec3(0.4, 1.7, 0.2))
    };
    let count = count_different_pixels(&render_with_lod_error(1), &render_with_lod_error(0), 32);
    assert!((1..512 * 512 / 50).contains(&count), "{count} pixels changed");
}
