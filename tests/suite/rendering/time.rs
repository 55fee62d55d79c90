//! An image depends on the frame's time, and not on earlier frames.

use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_scene::{Model, OrbitingObject};
use cave_test_support::configs::format_four_wall_config;
use glam::{DAffine3, DVec3, Vec4, dvec3};
use image::RgbImage;

use crate::render_fixture::{
    FRONT_WALL, RenderFixture, add_quads, assert_images_differ, assert_images_match,
    format_plain_config, unlit_material,
};

fn render_at_time(fixture: &mut RenderFixture, seconds: f64) -> RgbImage {
    let state = FrameState::standalone(Pose::at(DVec3::Y), Duration::from_secs_f64(seconds));
    fixture.render_frame(FRONT_WALL, state)
}

#[test]
fn built_in_scene_is_a_function_of_time() {
    let config_text = format_four_wall_config("resolution = [128, 128]");
    let mut fixture = RenderFixture::with_configured_scene(&config_text);
    let first = render_at_time(&mut fixture, 0.0);
    assert_images_differ(&render_at_time(&mut fixture, 2.0), &first, 50);
    assert_images_match(&render_at_time(&mut fixture, 0.0), &first, 0);
}

#[test]
fn orbit_phase_is_exact_after_one_day() {
    let mut model = Model::default();
    let transform = DAffine3::from_translation(dvec3(2.0, 1.0, -1.0));
    add_quads(&mut model, unlit_material(Vec4::ONE), [transform]);
    model.materials[0].double_sided = true;
    model.orbiting_objects.push(OrbitingObject {
        object: model.objects[0],
        axis: DAffine3::from_translation(DVec3::Z * -6.0),
        period: 2.0,
    });
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [200, 200]"), model);
    let first = render_at_time(&mut fixture, 0.5);
    assert_images_match(&render_at_time(&mut fixture, 86_400.5), &first, 0);
    assert_images_differ(&render_at_time(&mut fixture, 0.51), &first, 0);
}
