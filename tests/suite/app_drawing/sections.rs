//! The application's clip plane.

use std::f64::consts::PI;

use cave_geometry::Plane;
use cave_scene::{Material, Model};
use glam::{DAffine3, DVec3, dvec3};

use super::fixture::{AppFixture, BLACK, add_horizontal_quad};
use crate::render_fixture::{
    PLAIN_SCENE, add_quads, assert_color, assert_images_differ, assert_images_match, quad_transform,
};

/// Creates a ground plane with enough small objects to enable occlusion culling.
fn create_ground_model() -> Model {
    let mut model = Model::default();
    add_horizontal_quad(&mut model, DVec3::ZERO, 20.0);
    let transforms = (0..900).map(|index| {
        let x = f64::from(index % 30) / 10.0 - 1.5;
        let z = -4.0 - f64::from(index / 30) / 10.0;
        quad_transform(dvec3(x, 0.1, z), 0.04)
    });
    add_quads(&mut model, Material::default(), transforms);
    model
}

fn create_roofed_model() -> Model {
    let mut model = create_ground_model();
    add_horizontal_quad(&mut model, dvec3(0.0, 4.0, -3.0), 15.0);
    model
}

#[test]
fn clipped_geometry_casts_no_shadow() {
    let without_roof = AppFixture::new("", create_ground_model()).render(|_| {});
    let mut fixture = AppFixture::new("", create_roofed_model());
    assert_images_differ(&fixture.render(|_| {}), &without_roof, 30);
    let clipped = fixture.render(|scene| scene.cut(Plane::through(DVec3::Y * 3.0, DVec3::Y)));
    assert_images_match(&clipped, &without_roof, 2);
}

#[test]
fn clipped_geometry_is_not_an_occluder() {
    let mut model = create_roofed_model();
    add_quads(&mut model, Material::default(), [quad_transform(dvec3(0.0, 1.5, -1.0), 1.4)]);
    let mut fixture = AppFixture::new("", model);
    let clip_plane = Plane::through(DVec3::Y, DVec3::Y);
    let culled = fixture.render(move |scene| scene.cut(clip_plane));
    fixture.render.renderer.disable_culling();
    assert_images_match(&culled, &fixture.render(move |scene| scene.cut(clip_plane)), 0);
}

#[test]
fn back_faces_have_the_cap_color_while_a_clip_plane_is_set() {
    let mut model = Model::default();
    let facing_away = quad_transform(dvec3(0.0, 1.5, -3.0), 1.0) * DAffine3::from_rotation_y(PI);
    add_quads(&mut model, Material::default(), [facing_away]);
    let mut fixture = AppFixture::new(PLAIN_SCENE, model);
    assert_color(&fixture.render(|_| {}), [30, 30], BLACK);
    let clipped = fixture.render(|scene| scene.cut(Plane::through(DVec3::NEG_Z, DVec3::Z)));
    assert_color(&clipped, [30, 30], [149, 72, 25]);
}
