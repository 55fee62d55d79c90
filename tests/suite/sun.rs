//! The sun's position: from the config, from `cave set`, and in the rendered shadows.

use std::f64::consts::FRAC_PI_2;

use cave_room::config::SunSettings;
use cave_scene::{Material, Model};
use glam::{DAffine3, DVec2, DVec3, dvec2};
use image::RgbImage;
use serde_json::json;

use crate::cluster_fixture::start_node;
use crate::render_fixture::{
    FLOOR_WALL, RenderFixture, add_quads, assert_images_match, compute_centroid,
    create_frame_state, quad_transform,
};
use crate::support::wait_until_true;
use crate::triangle_room::create_triangle_room;

const HEAD: DVec3 = DVec3::new(0.0, 1.7, 0.0);
/// The floor is 3 m wide and deep.
const PIXELS_PER_METRE: f64 = 40.0;

/// Returns a room with a ground, and a small roof 2 m above the floor's centre.
fn create_fixture(scene_keys: &str) -> RenderFixture {
    let horizontal = DAffine3::from_rotation_x(-FRAC_PI_2);
    let ground = quad_transform(DVec3::ZERO, 3.0) * horizontal;
    let roof = quad_transform(DVec3::Y * 2.0, 0.15) * horizontal;
    let mut model = Model::default();
    add_quads(&mut model, Material { roughness: 1.0, ..Material::default() }, [ground, roof]);
    let walls = "[room]\nwidth = 3\ndepth = 3\nheight = 3\n[walls.front]\n[walls.left]\n\
                 [walls.right]\n[walls.floor]\nresolution = [120, 120]";
    RenderFixture::new(&format!("{walls}\n[scene]\n{scene_keys}"), model)
}

fn render_floor(fixture: &mut RenderFixture, changes: SunSettings) -> RgbImage {
    let mut state = create_frame_state(HEAD);
    state.scene_state.settings.sun = changes;
    fixture.render_frame(FLOOR_WALL, state)
}

fn create_direction(azimuth: f64, elevation: f64) -> SunSettings {
    SunSettings { azimuth: Some(azimuth), elevation: Some(elevation), ..SunSettings::default() }
}

/// Returns the centre of the shadow in metres, towards the right and the back.
fn find_shadow(image: &RgbImage) -> DVec2 {
    let lit_level = image.get_pixel(2, 2)[0];
    let mask = RgbImage::from_fn(image.width(), image.height(), |x, y| {
        [if image.get_pixel(x, y)[0] < lit_level - 40 { 255 } else { 0 }; 3].into()
    });
    compute_centroid(&mask, 0) / PIXELS_PER_METRE - 1.5
}

#[test]
fn shadow_follows_the_sun_from_one_frame_to_the_next() {
    let mut fixture = create_fixture("");
    // The shadow is half the roof's height from the centre.
    let elevation = 2_f64.atan().to_degrees();
    for (changes, expected) in [
        (create_direction(0.0, elevation), dvec2(0.0, 1.0)),
        (create_direction(90.0, elevation), dvec2(-1.0, 0.0)),
        (create_direction(0.0, 90.0), DVec2::ZERO),
    ] {
        let shadow = find_shadow(&render_floor(&mut fixture, changes));
        assert!(shadow.distance(expected) < 0.03, "{changes:?}: the shadow is at {shadow}");
    }
}

#[test]
fn configured_sun_and_changed_sun_give_the_same_image() {
    let mut configured = create_fixture("sun = { azimuth = 135, elevation = 70 }");
    let mut changed = create_fixture("sun = { azimuth = 10, elevation = 70 }");
    let expected = render_floor(&mut configured, SunSettings::default());
    let changes = SunSettings { azimuth: Some(135.0), ..SunSettings::default() };
    assert_images_match(&render_floor(&mut changed, changes), &expected, 0);
}

#[test]
fn ground_darkens_as_the_sun_sets_and_stays_visible_at_night() {
    let mut fixture = create_fixture("");
    let levels = [60.0, 20.0, 4.0, -3.0, -30.0].map(|elevation| {
        render_floor(&mut fixture, create_direction(0.0, elevation)).get_pixel(2, 2)[1]
    });
    assert!(levels.is_sorted_by(|left, right| left > right) && levels[4] > 15, "{levels:?}");
}

#[test]
fn set_changes_the_sun_until_a_reset_or_an_edit_of_the_config() {
    let site = create_triangle_room().site;
    site.replace_in_config("[scene]", "[scene]\nsun = { azimuth = 135, elevation = 40 }");
    let node = start_node(&site, "front");
    node.wait_for_locked_frames(1);
    let get_position = || {
        let sun = &site.run_json("cave status")["sun"];
        json!([sun["azimuth"], sun["elevation"]])
    };
    site.run("cave set --sun-azimuth -90");
    assert_eq!(get_position(), json!([270.0, 40.0]));
    site.assert_fails("cave set --sun-elevation 95", 2, &["`elevation` is 95"]);
    site.assert_fails("cave set --sun-time 2003-10-17T12:30:30", 2, &["offset from UTC"]);
    site.assert_fails("cave set --sun-time 2003-10-17T12:30:30Z", 2, &["has no `latitude`"]);
    site.run(
        "cave set --sun-time 2003-10-17T12:30:30-07:00 --latitude 39.7425 --longitude -105.1786",
    );
    assert_eq!(get_position(), json!([194.34, 39.89]));
    site.run("cave set --reset-sun");
    assert_eq!(get_position(), json!([135.0, 40.0]));

    site.run("cave set --sun-elevation 5");
    site.replace_in_config("azimuth = 135", "azimuth = 100");
    wait_until_true("the edited sun", || get_position() == json!([100.0, 40.0]));
}
