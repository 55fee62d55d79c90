//! Off-axis projection, stereo and depth.

use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_cluster::navigation::{RayState, WandRay};
use cave_geometry::{Pose, Rectangle, Similarity};
use cave_scene::{AlphaMode, Material, Model};
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::random::{RngExt, for_each_seed};
use fastrand::Rng;
use glam::{DAffine3, DVec2, DVec3, Vec4, dvec2, dvec3, vec3, vec4};
use image::{RgbImage, imageops};

use crate::render_fixture::{
    FRONT_WALL, GPU, LEFT_WALL, PLAIN_SCENE, RenderFixture, add_quads, assert_color,
    assert_images_match, compute_centroid, create_frame_state, format_plain_config,
    load_configured_scene, quad_transform, unlit_material,
};
use crate::support::parse_config;

/// A small quad on the line from an eye through a point of a wall. It is parallel to the wall, so
/// perspective does not move its centroid.
struct Marker {
    transform: DAffine3,
    /// The point on the wall, in pixels from the top left corner.
    expected_pixel: DVec2,
}

fn sample_marker(wall: &Rectangle, eye: DVec3, resolution: DVec2, rng: &mut Rng) -> Marker {
    let wall_uv = dvec2(rng.sample_range(0.1..0.9), rng.sample_range(0.1..0.9));
    let distance_ratio = rng.sample_range(0.6..8.0);
    let [lower_left, lower_right, _, upper_left] = wall.corners();
    let half_size_in_pixels = 3.3 * distance_ratio;
    let x_axis = (lower_right - lower_left) / resolution.x * half_size_in_pixels;
    let y_axis = (upper_left - lower_left) / resolution.y * half_size_in_pixels;
    let center = eye.lerp(wall.point(wall_uv), distance_ratio);
    Marker {
        transform: DAffine3::from_cols(x_axis, y_axis, wall.plane().normal, center),
        expected_pixel: dvec2(wall_uv.x, 1.0 - wall_uv.y) * resolution,
    }
}

#[test]
fn marker_appears_where_the_eye_ray_intersects_the_wall() {
    for_each_seed(8, |rng| {
        let width = rng.sample_range(2.0..6.0);
        let height = rng.sample_range(2.2..4.0);
        let depth = rng.sample_range(2.0..6.0);
        let resolution = dvec2(rng.u32(150..400).into(), rng.u32(150..400).into());
        let wall_keys = format!("resolution = {resolution}\n");
        let wall_tables = ["front", "left", "right", "floor", "back", "ceiling"]
            .map(|name| format!("[walls.{name}]\n{wall_keys}"))
            .concat();
        let head = dvec3(width, height, depth) * (rng.sample_vector(0.42) + DVec3::Y / 2.0);
        let rotation = rng.sample_rotation();
        let lower_left = head + rotation * dvec3(-0.3, -0.9, -1.2);
        let lower_right = head + rotation * dvec3(1.4, -0.9, -1.2);
        let upper_left = head + rotation * dvec3(-0.3, 0.4, -1.2);
        let config_text = format!(
            "{PLAIN_SCENE}[room]\nwidth = {width}\nheight = {height}\ndepth = {depth}\n\
             floor_offset = 0.6\n{wall_tables}[walls.free]\n{wall_keys}lower_left = {lower_left}\n\
             lower_right = {lower_right}\nupper_left = {upper_left}",
        );
        for (wall_index, wall) in parse_config(&config_text).room.walls.iter().enumerate() {
            let marker = sample_marker(&wall.shape, head, resolution, rng);
            let mut model = Model::default();
            add_quads(&mut model, unlit_material(vec4(1.0, 0.0, 0.0, 1.0)), [marker.transform]);
            let image = RenderFixture::new(&config_text, model).render_wall(wall_index, head);
            let error = compute_centroid(&image, 0).distance(marker.expected_pixel);
            assert!(error < 0.5, "wall {}: the error is {error} pixels", wall.name);
        }
    });
}

#[test]
fn side_by_side_halves_match_the_eyes_of_a_rotated_head_in_a_moved_room() {
    for_each_seed(8, |rng| {
        let wall_index = rng.usize(..4);
        let eye_index = rng.u32(..2);
        let swaps_eyes = rng.bool();
        let config_text = format_plain_config(&format!(
            "resolution = [600, 300]\nstereo = 'side-by-side'\nswap_eyes = {swaps_eyes}"
        ));
        let head = Pose {
            position: dvec3(0.0, 1.5, 0.0) + rng.sample_vector(0.8),
            rotation: rng.sample_rotation(),
        };
        let scale = rng.sample_range(-5.0..5.0).exp();
        let pose =
            Pose { position: rng.sample_vector(300.0 * scale), rotation: rng.sample_rotation() };
        let eye = head.transform_point(DVec3::X * 0.063 * (f64::from(eye_index) - 0.5));
        let wall = parse_config(&config_text).room.walls[wall_index].shape;
        let marker = sample_marker(&wall, eye, DVec2::splat(300.0), rng);
        let world_from_room = DAffine3::from_scale_rotation_translation(
            DVec3::splat(scale),
            pose.rotation,
            pose.position,
        );
        let mut model = Model::default();
        add_quads(&mut model, unlit_material(Vec4::ONE), [world_from_room * marker.transform]);
        let state = FrameState::standalone(head, Duration::ZERO)
            .with_world_from_room(Similarity { pose, scale });

        let image = RenderFixture::new(&config_text, model).render_frame(wall_index, state);

        let half_index = eye_index ^ u32::from(swaps_eyes);
        let half = imageops::crop_imm(&image, 300 * half_index, 0, 300, 300).to_image();
        let error = compute_centroid(&half, 0).distance(marker.expected_pixel);
        assert!(error < 0.5, "the error is {error} pixels");
    });
}

#[test]
fn both_eyes_match_with_zero_eye_separation() {
    let config_text = format!(
        "{BOX_ROOM}[view]\neye_separation = 0\n\
         [walls.front]\nresolution = [256, 128]\nstereo = 'side-by-side'"
    );
    let mut scene = load_configured_scene(&config_text);
    let glass = Material {
        color: vec4(0.2, 0.9, 0.4, 0.4),
        alpha_mode: AlphaMode::Blend,
        ..Material::default()
    };
    add_quads(&mut scene.model, glass, [quad_transform(dvec3(0.3, 1.0, -1.0), 0.3)]);
    let mut fixture = RenderFixture::with_scene(&GPU, &config_text, scene);
    let image = fixture.render_wall(FRONT_WALL, DVec3::Y);
    let left_eye = imageops::crop_imm(&image, 0, 0, 128, 128).to_image();
    let right_eye = imageops::crop_imm(&image, 128, 0, 128, 128).to_image();
    assert_images_match(&left_eye, &right_eye, 0);
}

#[test]
fn wand_ray_is_continuous_across_a_corner() {
    let mut model = Model::default();
    add_quads(&mut model, unlit_material(Vec4::ONE), [quad_transform(DVec3::Z * 1e4, 1.0)]);
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [600, 600]"), model);
    for scale in [1.0, 0.01] {
        let world_from_room = Similarity { pose: Pose::at(DVec3::X * scale), scale };
        let mut state =
            create_frame_state(dvec3(0.5, 1.7, 0.5)).with_world_from_room(world_from_room);
        // The ray crosses the edge between the front and left walls at a height of 1 m, in row 400.
        state.navigation.ray = Some(WandRay {
            start: vec3(-0.5, 0.5, -1.5),
            end: vec3(-2.5, 1.5, -1.5),
            state: RayState::TeleportTarget,
        });
        for (wall_index, column) in [(FRONT_WALL, 0), (LEFT_WALL, 599)] {
            let image = fixture.render_frame(wall_index, state);
            let edge = imageops::crop_imm(&image, column, 0, 1, 600).to_image();
            let row = compute_centroid(&edge, 1).y;
            assert!((row - 400.0).abs() < 1.0, "wall {wall_index}, scale {scale}: row {row}");
        }
    }
}

/// Renders a red quad at 100 km, 1 m in front of a green one.
fn render_distant_quads(view_keys: &str) -> RgbImage {
    let mut model = Model::default();
    let red_transform = quad_transform(DVec3::NEG_Z * 100_000.0, 1e5);
    let green_transform = quad_transform(DVec3::NEG_Z * 100_001.0, 1e5);
    add_quads(&mut model, unlit_material(Vec4::X), [red_transform]);
    add_quads(&mut model, unlit_material(Vec4::Y), [green_transform]);
    let config_text = format_plain_config("resolution = [16, 16]") + "[view]\n" + view_keys;
    RenderFixture::new(&config_text, model).render_wall(FRONT_WALL, DVec3::Y)
}

#[test]
fn depth_resolves_one_metre_at_100_km() {
    assert_color(&render_distant_quads(""), [8, 8], [255, 0, 0]);
}

#[test]
fn far_plane_clips_distant_objects() {
    assert_color(&render_distant_quads("far = 1000"), [8, 8], [0, 0, 0]);
}

#[test]
fn image_is_not_flipped_for_an_eye_on_or_behind_the_wall() {
    let mut model = Model::default();
    let upper_left_quadrant = quad_transform(dvec3(-1000.0, 1001.5, -2.5), 1000.0);
    add_quads(&mut model, unlit_material(Vec4::X), [upper_left_quadrant]);
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [32, 32]"), model);
    for z in [-1.5, -1.6, -9.0] {
        let image = fixture.render_wall(FRONT_WALL, dvec3(0.0, 1.5, z));
        for (pixel, red) in [([4, 4], 255), ([28, 4], 0), ([4, 28], 0), ([28, 28], 0)] {
            assert_color(&image, pixel, [red, 0, 0]);
        }
    }
}
