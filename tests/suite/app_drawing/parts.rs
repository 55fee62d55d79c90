//! Hiding, isolating, colouring and moving the scene's parts.

use std::f64::consts::PI;

use cave_cluster::app::Drawing;
use cave_geometry::{Plane, Pose};
use cave_scene::{AlphaMode, Model};
use glam::{DQuat, DVec3, dvec3};
use image::RgbImage;

use super::fixture::{AppFixture, BLACK, BLUE, RED};
use crate::render_fixture::{PLAIN_SCENE, assert_color, assert_images_match};
use crate::support::TestSite;

/// Checks the pixel and the ray intersection at x = -1, 0 and 1 on the front wall.
#[track_caller]
fn check_colors(
    fixture: &mut AppFixture,
    expected_colors: [[u8; 3]; 3],
    draw: impl Fn(&mut Drawing) + 'static,
) {
    let image = fixture.render(draw);
    for (x, expected) in [-1.0, 0.0, 1.0].into_iter().zip(expected_colors) {
        assert_color(&image, [(30.0 + 20.0 * x) as u32, 30], expected);
        assert_eq!(fixture.pick(x, 1.5).is_some(), expected != BLACK, "intersection at x = {x}");
    }
}

fn check_part_overrides(alpha_mode: AlphaMode, room_position: DVec3) {
    const GREEN: [u8; 3] = [30, 200, 90];
    let fixture = &mut AppFixture::with_quads(alpha_mode, room_position);
    let left = fixture.pick_part(-1.0);
    let right = fixture.pick_part(1.0);
    let original = fixture.render(|_| {});
    // A rotation of 180° about this pivot moves the left quad to the centre.
    let pivot = room_position + dvec3(-0.5, 1.5, -1.5);
    let motion = Pose { position: pivot, rotation: DQuat::from_rotation_z(PI) } * Pose::at(-pivot);
    let clip_plane = Plane::through(room_position + DVec3::X * 0.9, DVec3::X * 3.0);

    check_colors(fixture, [BLACK, BLACK, BLUE], move |scene| scene.hide(left));
    check_colors(fixture, [RED, BLACK, BLACK], move |scene| scene.isolate([left]));
    check_colors(fixture, [RED, BLACK, GREEN], move |scene| scene.color(right, GREEN));
    check_colors(fixture, [BLACK, RED, BLUE], move |scene| scene.shift(left, motion));
    check_colors(fixture, [BLACK, BLUE, BLACK], move |scene| {
        scene.shift(left, motion);
        scene.color(left, BLUE);
        scene.isolate([left]);
    });
    check_colors(fixture, [BLACK, BLACK, BLUE], move |scene| {
        scene.shift(left, motion);
        scene.hide(left);
    });
    check_colors(fixture, [RED, BLACK, BLACK], move |scene| scene.cut(clip_plane));
    assert_images_match(&fixture.render(|_| {}), &original, 0);
}

#[test]
fn overrides_of_opaque_parts_affect_pixels_and_rays() {
    check_part_overrides(AlphaMode::Opaque, dvec3(50_000.0, 0.0, 7000.0));
}

#[test]
fn overrides_of_transparent_parts_affect_pixels_and_rays() {
    check_part_overrides(AlphaMode::Blend, DVec3::ZERO);
}

/// Writes `a.obj` with the parts `great door` (x > 0) and `knob` (x < 0). The door has one material
/// with enough triangles for clustering, and a transparent one with two separate triangles.
fn create_door_site() -> TestSite {
    let site = TestSite::empty();
    site.write("a.mtl", "newmtl a\nKd 1 0 0\nnewmtl b\nKd 0 0 1\nd 0.5\n");
    let mut text = String::from("mtllib a.mtl\no great door\n");
    for (triangle_count, material, bottom) in [(6000, "a", 1.0), (2, "b", 2.0)] {
        text += &format!("usemtl {material}\n");
        for index in 0..triangle_count {
            let left = f64::from(index) / f64::from(triangle_count);
            let right = left + 0.9 / f64::from(triangle_count);
            let top = bottom + 0.9;
            text += &format!(
                "v {left} {bottom} -1.5\nv {right} {bottom} -1.5\nv {left} {top} -1.5\nf -3 -2 -1\n"
            );
        }
    }
    site.write("a.obj", text + "o knob\nv -1 1 -1.5\nv 0 1 -1.5\nv -1 2 -1.5\nf -3 -2 -1\n");
    site
}

fn count_right_half_pixels(image: &RgbImage) -> usize {
    image.enumerate_pixels().filter(|(x, _, pixel)| *x > 30 && pixel.0 != BLACK).count()
}

#[test]
fn part_spans_all_meshes_and_clusters_of_its_group() {
    let site = create_door_site();
    let model = Model::load(&site.path("a.obj"), &|_| {}).unwrap();
    let mut fixture = AppFixture::new(PLAIN_SCENE, model);
    let door = fixture.pick(0.1, 2.1).unwrap().part.unwrap();
    let knob = fixture.pick_part(-0.9);
    let parts = &fixture.runner.navigation_scene().unwrap().parts;
    assert_eq!(Vec::from_iter(parts.named_parts()), [(door, "great door"), (knob, "knob")]);

    let door_pixel_count = count_right_half_pixels(&fixture.render(|_| {}));
    assert!(door_pixel_count > 300, "the door covers {door_pixel_count} pixels");
    assert_eq!(count_right_half_pixels(&fixture.render(move |scene| scene.hide(door))), 0);
}

#[test]
fn scene_command_lists_part_names() {
    assert_eq!(create_door_site().run("cave scene a.obj --parts"), "great door\nknob\n");
}
