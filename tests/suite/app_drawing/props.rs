//! Props, lines and labels.

use std::f64::consts::FRAC_PI_2;

use cave_cluster::app::{Drawing, Shape};
use cave_geometry::Plane;
use cave_scene::{AlphaMode, Model};
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::random::RngExt;
use fastrand::Rng;
use glam::{DQuat, DVec3, dvec2, dvec3};

use super::fixture::{AppFixture, BLUE, HEAD, RED, add_horizontal_quad};
use crate::render_fixture::{FRONT_WALL, assert_color, assert_images_match, compute_centroid};

#[test]
fn props_and_lines_are_positioned_exactly_in_georeferenced_coordinates() {
    for origin in [DVec3::ZERO, dvec3(412_345.678, 310.0, -5_432_109.876)] {
        let mut fixture = AppFixture::with_quads(AlphaMode::Opaque, origin);
        let get_wall_point = move |x, y| origin + dvec3(x, y, -1.5);
        let image = fixture.render(move |scene| {
            scene.isolate([]);
            scene.line(get_wall_point(-1.0, 2.0), get_wall_point(0.0, 2.5), 0.1, RED);
            let plate = Shape::Cube.at(get_wall_point(0.7, 0.6)).stretch(dvec3(1.0, 0.2, 1e-3));
            scene.add(plate.color(BLUE).turn(DQuat::from_rotation_z(FRAC_PI_2)).id(7));
        });
        assert_color(&image, [20, 15], RED);
        let pixels = [(44, 39), (44, 56), (44, 36), (40, 48), (47, 48)];
        let coverage = pixels.map(|(x, y)| image.get_pixel(x, y)[2] > 100);
        assert_eq!(coverage, [true, true, false, false, false], "coverage at {pixels:?}");

        let hit = fixture.pick(0.75, 1.05).unwrap();
        assert!(hit.point.distance(get_wall_point(0.75, 1.05)) < 2e-3, "{hit:?}");
        assert!(hit.normal.z > 0.999, "{hit:?}");
        assert_eq!(hit.id, Some(7));
        assert_eq!(hit.part, None);
        let beside_plate = fixture.pick(0.85, 0.6);
        assert!(beside_plate.is_none(), "{beside_plate:?}");
    }
}

#[test]
fn each_shape_has_its_silhouette_area() {
    let mut fixture = AppFixture::with_opaque_quads();
    // From 150 m the projection is nearly orthographic, and the shape spans 40 x 40 pixels.
    for (shape, expected) in
        [(Shape::Ball, 0.785), (Shape::Cube, 1.0), (Shape::Cylinder, 1.0), (Shape::Cone, 0.5)]
    {
        let image = fixture.render(move |scene| {
            scene.isolate([]);
            let prop = shape.at(HEAD - DVec3::Z * 150.0).stretch(dvec3(200.0, 200.0, 1.0));
            scene.add(prop.color(RED));
        });
        let area = image.pixels().filter(|pixel| pixel[0] > 110).count() as f64 / 1600.0;
        assert!((area - expected).abs() < 0.06, "{shape:?} covers {area}; expected {expected}");
    }
}

#[test]
fn model_prop_rotates_counterclockwise() {
    let image = AppFixture::with_opaque_quads().render(|scene| {
        scene.isolate([]);
        let triangle = Shape::Model(0).at(dvec3(0.0, 1.5, -1.5)).color(RED);
        scene.add(triangle.turn(DQuat::from_rotation_z(FRAC_PI_2)));
    });
    let centroid = compute_centroid(&image, 0);
    assert!(centroid.distance(dvec2(30.0, 30.0) - 20.0 / 3.0) < 0.3, "the centroid is {centroid}");
}

#[test]
fn ray_intersects_a_ball_exactly() {
    let mut fixture = AppFixture::with_opaque_quads();
    fixture.upload(|scene| scene.add(Shape::Ball.at(dvec3(-1.0, 1.5, -1.5)).size(0.2).id(1)));
    let hit = fixture.pick(-1.0, 1.5).unwrap();
    assert!((hit.distance - (1.5_f64.hypot(1.0) - 0.1)).abs() < 1e-5, "{hit:?}");
    // This ray intersects the ball's bounding box, but not the ball.
    assert_eq!(fixture.pick(-0.87, 1.59).unwrap().id, None);
}

#[test]
fn prop_casts_a_shadow() {
    let mut model = Model::default();
    add_horizontal_quad(&mut model, DVec3::ZERO, 20.0);
    let mut fixture = AppFixture::new("", model);
    let roof = Shape::Cube.at(dvec3(0.0, 2.5, -2.0)).stretch(dvec3(12.0, 0.1, 12.0));
    let lit = fixture.render(|_| {}).get_pixel(30, 55)[1];
    let shadowed = fixture.render(move |scene| scene.add(roof)).get_pixel(30, 55)[1];
    assert!(shadowed + 20 < lit, "shadowed {shadowed}, lit {lit}");
}

#[test]
fn label_is_centered_above_its_point_at_any_distance() {
    let mut fixture = AppFixture::with_opaque_quads();
    for distance in [1.0, 300.0] {
        let image = fixture.render(move |scene| {
            scene.isolate([]);
            scene.label(HEAD - DVec3::Z * distance, "ÅÅÅÅÅÅÅÅÅÅÅÅ");
        });
        let centroid = compute_centroid(&image, 0);
        assert!(centroid.distance(dvec2(30.0, 29.0)) < 0.5, "{centroid} at {distance} m");
    }
}

#[test]
fn label_is_not_cut_by_nearer_geometry() {
    let mut fixture = AppFixture::with_opaque_quads();
    let mut render_label = |has_door_frame: bool| {
        fixture.render(move |scene| {
            scene.isolate([]);
            scene.label(HEAD - DVec3::Z * 8.0, "ÅÅÅÅÅÅÅÅÅÅÅÅ");
            if has_door_frame {
                scene.add(Shape::Cube.at(HEAD + dvec3(0.5, 0.0, -2.0)).size(1.0).color([0; 3]));
            }
        })
    };
    let expected = compute_centroid(&render_label(false), 0);
    let image = render_label(true);
    let get_brightness = |x: u32| (25..33).map(|y| image.get_pixel(x, y)[0]).max().unwrap();
    let (left, right) = (expected.x as u32 - 2, expected.x as u32 + 2);
    assert!(get_brightness(right) > get_brightness(left) / 4 * 3, "the right half is hidden");
}

#[test]
fn invalid_draw_calls_are_skipped_and_reported() {
    let mut fixture = AppFixture::with_opaque_quads();
    let expected = fixture.render(|_| {});
    let actual = fixture.render(|scene| {
        scene.add(Shape::Ball.at(DVec3::NAN));
        scene.add(Shape::Cube.at(HEAD).size(0.0).turn(DQuat::NAN));
        scene.line(DVec3::ZERO, DVec3::ZERO, 0.0, RED);
        scene.label(DVec3::NAN, "\0\u{202e}".repeat(9000));
        scene.cut(Plane { normal: DVec3::ZERO, offset: 1.0 });
        scene.add(Shape::Model(usize::MAX).at(HEAD));
    });
    assert_images_match(&actual, &expected, 0);
    assert_contains_all(&fixture.app.errors().concat(), &["models"]);
}

#[test]
fn exceeding_max_objects_is_reported() {
    let mut fixture = AppFixture::with_opaque_quads();
    fixture.render(|scene| {
        for _ in 0..3000 {
            scene.add(Shape::Cube.at(DVec3::Z * 9.0));
        }
    });
    assert_contains_all(&fixture.app.errors().concat(), &["MAX_OBJECTS"]);
}

#[test]
fn panic_in_draw_is_reported_and_the_scene_is_still_rendered() {
    let mut fixture = AppFixture::with_opaque_quads();
    let expected = fixture.render(|_| {});
    assert_images_match(&fixture.render(|_| panic!("test panic")), &expected, 0);
    assert_contains_all(&fixture.app.errors().concat(), &["`draw`", "panicked", "test panic"]);
}

const BACKGROUND: [u8; 3] = [0, 90, 0];

/// Draws 1,500 balls behind a cube that moves by 1 m in each frame.
fn draw_moving_occluder(scene: &mut Drawing, frame_index: u8) {
    let mut rng = Rng::with_seed(1);
    scene.background = Some(BACKGROUND);
    scene.add(Shape::Cube.at(dvec3(f64::from(frame_index) - 2.0, 1.5, -3.0)).size(2.0));
    for _ in 0..1500 {
        let position = dvec3(0.0, 1.5, -9.0) + rng.sample_vector(4.0);
        scene.add(Shape::Ball.at(position).size(0.4).color([rng.u8(..), 0, 200]));
    }
}

#[test]
fn occlusion_culling_of_moving_props_changes_no_pixel() {
    let mut culled = AppFixture::with_opaque_quads();
    let mut unculled = AppFixture::with_opaque_quads();
    unculled.render.renderer.disable_culling();
    let mut target = culled.render.create_target(FRONT_WALL);
    for frame_index in 0..5 {
        let expected = unculled.render(move |scene| draw_moving_occluder(scene, frame_index));
        let state = culled.upload(move |scene| draw_moving_occluder(scene, frame_index));
        let actual = target.capture(&mut culled.render.renderer, &state).unwrap();
        assert_images_match(&actual, &expected, 0);
        assert_color(&expected, [30, 0], BACKGROUND);
    }
}
