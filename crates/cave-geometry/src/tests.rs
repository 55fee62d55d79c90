//! Property tests, which compare with brute force or with an independent formula.

use std::f64::consts::TAU;

use cave_test_support::random::{RngExt, for_each_seed};
use fastrand::Rng;
use glam::{DMat4, DVec2, DVec3, dvec2, dvec3};

use crate::{
    Aabb, Camera, Containment, Plane, Pose, Rectangle, RectangleError, Side, Sphere, clip,
};

const CLIP_CORNERS: [DVec2; 4] =
    [dvec2(-1.0, -1.0), dvec2(1.0, -1.0), dvec2(1.0, 1.0), dvec2(-1.0, 1.0)];

/// Asserts that two `glam` values differ by at most `tolerance` in each component.
macro_rules! assert_near {
    ($actual:expr, $expected:expr, $tolerance:expr) => {{
        let actual = $actual;
        let expected = $expected;
        assert!(actual.abs_diff_eq(expected, $tolerance), "{actual} is not {expected}");
    }};
}

fn sample_wall(random: &mut Rng) -> Rectangle {
    let lower_left = random.sample_vector(3.0);
    let rotation = random.sample_rotation();
    let lower_right = lower_left + rotation * DVec3::X * random.sample_range(0.5..4.0);
    let upper_left = lower_left + rotation * DVec3::Y * random.sample_range(0.5..4.0);
    Rectangle::from_corners(lower_left, lower_right, upper_left).unwrap()
}

fn sample_camera(random: &mut Rng) -> Camera {
    let pose = Pose { position: random.sample_vector(3.0), rotation: random.sample_rotation() };
    let aspect = random.sample_range(0.5..2.0);
    let near = random.sample_range(0.05..1.0);
    let far = random.sample_range(5.0..20.0);
    match random.u8(..3) {
        0 => Camera::perspective(pose, random.sample_range(0.3..2.0), aspect, near, Some(far)),
        1 => Camera::orthographic(pose, random.sample_range(1.0..10.0), aspect, near, far),
        _ => sample_wall(random).camera(pose.position, near, Some(far)),
    }
}

#[test]
fn wall_corners_project_to_clip_space_corners() {
    for_each_seed(300, |random| {
        let wall = sample_wall(random);
        let eye = wall.point(random.sample_vector(1.5).truncate())
            + wall.plane().normal * random.sample_range(0.01..4.0);
        let clip_from_world = wall.camera(eye, 0.005, None).clip_from_world();
        for (corner, expected) in wall.corners().into_iter().zip(CLIP_CORNERS) {
            assert_near!(clip_from_world.project_point3(corner).truncate(), expected, 1e-9);
        }
    });
}

#[test]
fn eye_on_or_behind_a_wall_is_clamped_to_the_minimum_distance() {
    for_each_seed(100, |random| {
        let wall = sample_wall(random);
        let wall_point = wall.point(random.sample_vector(1.0).truncate());
        let create_camera =
            |distance: f64| wall.camera(wall_point + wall.plane().normal * distance, 0.05, None);
        let expected = create_camera(Rectangle::MIN_EYE_DISTANCE).clip_from_world();
        for distance in [0.0, -random.sample_range(0.0..5.0)] {
            let camera = create_camera(distance);
            assert!(camera.left < camera.right, "{camera:?}");
            assert!(camera.bottom < camera.top, "{camera:?}");
            assert_near!(camera.clip_from_world(), expected, 1e-6);
        }
    });
}

fn create_rectangle(upper_left: DVec3) -> Result<Rectangle, RectangleError> {
    Rectangle::from_corners(DVec3::ZERO, DVec3::X, upper_left)
}

#[test]
fn degenerate_corners_are_rejected() {
    assert_eq!(create_rectangle(DVec3::ZERO), Err(RectangleError::Degenerate));
    assert_eq!(create_rectangle(DVec3::NAN), Err(RectangleError::Degenerate));
}

#[test]
fn skewed_corners_are_rejected_with_the_corrected_corner() {
    for (upper_left, expected) in [(DVec3::X * 2.0, DVec3::ZERO), (dvec3(0.1, 1.0, 0.0), DVec3::Y)]
    {
        let result = create_rectangle(upper_left);
        let Err(RectangleError::Skewed { square_upper_left, .. }) = result else {
            panic!("{upper_left} gives {result:?}");
        };
        assert_eq!(square_upper_left, expected);
    }
}

#[test]
fn small_skew_is_removed() {
    assert_eq!(create_rectangle(dvec3(0.001, 1.0, 0.0)), create_rectangle(DVec3::Y));
}

#[test]
fn look_at_puts_the_target_ahead_without_roll() {
    for_each_seed(100, |random| {
        let eye = random.sample_vector(5.0);
        let target = random.sample_vector(5.0);
        let view_from_world = Pose::look_at(eye, target, DVec3::Y).local_from_world();
        let expected = DVec3::NEG_Z * eye.distance(target);
        assert_near!(view_from_world.transform_point3(target), expected, 1e-9);
        let up = view_from_world.transform_vector3(DVec3::Y);
        assert!(up.x.abs() < 1e-9, "{up}");
        assert!(up.y > 0.0, "{up}");
    });
}

#[test]
fn look_at_accepts_a_direction_parallel_to_up() {
    let pose = Pose::look_at(DVec3::ZERO, DVec3::Y, DVec3::Y);
    assert_near!(pose.transform_point(DVec3::NEG_Z), DVec3::Y, 1e-9);
}

#[test]
fn view_matrix_and_inverse_invert_the_pose() {
    for_each_seed(100, |random| {
        let point = random.sample_vector(5.0);
        let pose = Pose::look_at(random.sample_vector(5.0), point, DVec3::Y);
        let world_from_local = DMat4::from_rotation_translation(pose.rotation, pose.position);
        assert_near!(pose.local_from_world() * world_from_local, DMat4::IDENTITY, 1e-9);
        assert_near!((pose.inverse() * pose).transform_point(point), point, 1e-9);
    });
}

#[test]
fn symmetric_cameras_have_the_requested_extent() {
    let perspective = Camera::perspective(Pose::default(), 90_f64.to_radians(), 2.0, 0.1, None);
    assert_near!(perspective.corners_at(3.0)[2], dvec3(6.0, 3.0, -3.0), 1e-9);
    let orthographic = Camera::orthographic(Pose::default(), 4.0, 2.0, 0.1, 9.0);
    assert_eq!(orthographic.corners().unwrap()[6], dvec3(4.0, 2.0, -9.0));
}

#[test]
fn camera_without_far_plane_clips_nothing_distant() {
    let camera = Camera::perspective(Pose::default(), 90_f64.to_radians(), 2.0, 0.1, None);
    assert_eq!(camera.corners(), None);
    let near_depth = camera.clip_from_world().project_point3(DVec3::NEG_Z * 0.1).z;
    assert!((near_depth - 1.0).abs() < 1e-12, "{near_depth}");
    let distant = Sphere { center: DVec3::NEG_Z * 1e12, radius: 1.0 };
    let distant_depth = camera.clip_from_world().project_point3(distant.center).z;
    assert!(distant_depth > 0.0, "{distant_depth}");
    assert_eq!(camera.frustum().classify_sphere(&distant), Containment::Inside);
}

#[test]
fn corners_planes_and_matrix_describe_the_same_frustum() {
    for_each_seed(300, |random| {
        let camera = sample_camera(random);
        for (index, corner) in camera.corners().unwrap().into_iter().enumerate() {
            let expected = CLIP_CORNERS[index % 4].extend(if index < 4 { 1.0 } else { 0.0 });
            assert_near!(camera.clip_from_world().project_point3(corner), expected, 1e-7);
            let distances = camera.frustum().planes.map(|plane| plane.distance(corner));
            let incident_count = distances.iter().filter(|distance| distance.abs() < 1e-8).count();
            assert_eq!(incident_count, 3, "{distances:?}");
            assert!(distances.iter().all(|&distance| distance > -1e-8), "{distances:?}");
        }
    });
}

#[test]
fn sphere_that_touches_a_plane_intersects_it() {
    let plane = Plane::through(DVec3::Y, DVec3::Y * 5.0);
    let cases = [
        (3.1, Side::Front),
        (3.0, Side::Intersecting),
        (1.0, Side::Intersecting),
        (-1.0, Side::Intersecting),
        (-1.1, Side::Behind),
    ];
    for (y, expected) in cases {
        let sphere = Sphere { center: dvec3(7.0, y, 0.0), radius: 2.0 };
        assert_eq!(plane.classify_sphere(&sphere), expected, "{sphere:?}");
    }
}

/// Classifies the convex hull of `points` by the six clip-space inequalities.
fn classify_in_clip_space(camera: &Camera, points: &[DVec3]) -> Containment {
    let compute_margins = |point: &DVec3| {
        let [x, y, z, w] = (camera.clip_from_world() * point.extend(1.0)).to_array();
        [w + x, w - x, w + y, w - y, z, w - z]
    };
    let point_margins: Vec<_> = points.iter().map(compute_margins).collect();
    if (0..6).any(|plane_index| point_margins.iter().all(|margins| margins[plane_index] < 0.0)) {
        Containment::Outside
    } else if point_margins.iter().flatten().all(|&margin| margin > 0.0) {
        Containment::Inside
    } else {
        Containment::Intersecting
    }
}

#[test]
fn frustum_classification_matches_clip_space() {
    let mut results = Vec::new();
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let camera = sample_camera(random);
        let frustum = camera.frustum();
        let center = camera.pose.transform_point(random.sample_vector(3.0) - DVec3::Z * 4.0);
        let half_extent = random.sample_vector(0.8).abs();

        let corners: [DVec3; 8] = std::array::from_fn(|index| {
            let signs = [1, 2, 4].map(|bit| if index & bit > 0 { 1.0 } else { -1.0 });
            center + half_extent * DVec3::from_array(signs)
        });
        let box_result = frustum.classify_box(&Aabb::around(corners));
        assert_eq!(box_result, classify_in_clip_space(&camera, &corners), "seed {seed}");
        results.push(box_result);

        let radius = half_extent.x;
        let extreme_points = frustum
            .planes
            .map(|plane| [center - plane.normal * radius, center + plane.normal * radius]);
        let expected = classify_in_clip_space(&camera, extreme_points.as_flattened());
        assert_eq!(frustum.classify_sphere(&Sphere { center, radius }), expected, "seed {seed}");
    }
    for containment in [Containment::Inside, Containment::Intersecting, Containment::Outside] {
        assert!(results.contains(&containment), "no case was {containment:?}");
    }
}

/// Returns points whose minimal bounding sphere is the unit sphere: the vertices of a regular
/// tetrahedron, a regular polygon or a diameter, shuffled among interior points.
fn sample_unit_sphere_points(random: &mut Rng) -> Vec<DVec3> {
    let tetrahedron =
        [DVec3::ONE, dvec3(1.0, -1.0, -1.0), dvec3(-1.0, 1.0, -1.0), dvec3(-1.0, -1.0, 1.0)];
    let mut points: Vec<_> = match random.u32(1..9) {
        1 => tetrahedron.map(DVec3::normalize).into(),
        side_count => (0..side_count)
            .map(|index| TAU * f64::from(index) / f64::from(side_count))
            .map(|angle| DVec2::from_angle(angle).extend(0.0))
            .collect(),
    };
    for _ in 0..random.usize(..300) {
        points.push(random.sample_vector(1.0).clamp_length_max(0.999));
    }
    random.shuffle(&mut points);
    points
}

#[test]
fn tight_sphere_is_minimal_and_contains_all_points() {
    for_each_seed(200, |random| {
        let center = random.sample_vector(50.0);
        let radius = random.sample_range(0.01..9.0);
        let rotation = random.sample_rotation();
        let unit_points = sample_unit_sphere_points(random);
        let points = unit_points.iter().map(|&point| center + rotation * point * radius);
        let tight = Sphere::tight(points.clone()).unwrap();
        assert!((tight.radius / radius - 1.0).abs() < 1e-6, "{tight:?}, expected radius {radius}");
        let loose = Sphere::around_box(&Aabb::around(points.clone()));
        assert!(loose.radius >= tight.radius * (1.0 - 1e-9), "{loose:?} is within {tight:?}");
        for sphere in [tight, loose] {
            for point in points.clone() {
                let max_distance = sphere.radius * (1.0 + 1e-9);
                assert!(point.distance(sphere.center) <= max_distance, "{point}, {sphere:?}");
            }
        }
    });
}

#[test]
fn tight_sphere_handles_empty_and_coincident_points() {
    assert_eq!(Sphere::tight(std::iter::empty()), None);
    let expected = Sphere { center: DVec3::X, radius: 0.0 };
    assert_eq!(Sphere::tight([DVec3::X; 5].into_iter()), Some(expected));
}

/// Clips a triangle with these vertex depths to a near plane at depth 1.
fn clip_triangle([first, second, third]: [f64; 3]) -> Vec<DVec3> {
    let camera = Camera::perspective(Pose::default(), 1.0, 1.0, 1.0, None);
    let triangle = [dvec3(0.0, 0.0, -first), dvec3(2.0, 0.0, -second), dvec3(0.0, 2.0, -third)];
    clip::to_near_plane(&triangle, &camera)
}

#[test]
fn near_clipping_puts_new_vertices_on_the_plane() {
    let expected = [dvec3(0.0, 0.0, -3.0), dvec3(1.0, 0.0, -1.0), dvec3(0.0, 1.0, -1.0)];
    assert_eq!(clip_triangle([3.0, -1.0, -1.0]), expected);
}

#[test]
fn near_clipping_returns_a_triangle_a_quad_or_nothing() {
    let cases =
        [([2.0, 2.0, 2.0], 3), ([-1.0, 3.0, 3.0], 4), ([1.0, 3.0, -1.0], 3), ([0.5, 0.0, -4.0], 0)];
    for (depths, vertex_count) in cases {
        assert_eq!(clip_triangle(depths).len(), vertex_count, "{depths:?}");
    }
}

const DIAMOND: [DVec2; 4] = [dvec2(1.5, 0.0), dvec2(0.0, 1.5), dvec2(-1.5, 0.0), dvec2(0.0, -1.5)];

#[test]
fn diamond_clipped_to_the_screen_is_an_octagon() {
    let octagon = clip::to_screen(&DIAMOND);
    assert_eq!(octagon.len(), 8);
    assert_eq!(clip::signed_area(&octagon), 3.5);
}

#[test]
fn clipping_to_a_polygon_without_area_returns_nothing() {
    assert_eq!(clip::to_convex(&DIAMOND, &[DVec2::ZERO, DVec2::ONE]), [DVec2::ZERO; 0]);
}

fn contains_point(triangle: &[DVec2; 3], point: DVec2) -> bool {
    let is_left_of_edges = [0, 1, 2].map(|index| {
        let start = triangle[index];
        (triangle[(index + 1) % 3] - start).perp_dot(point - start) > 0.0
    });
    is_left_of_edges == [true; 3] || is_left_of_edges == [false; 3]
}

#[test]
fn clipped_area_matches_a_sampled_intersection() {
    for_each_seed(60, |random| {
        let subject: [DVec2; 3] = std::array::from_fn(|_| random.sample_vector(1.0).truncate());
        let boundary: [DVec2; 3] = std::array::from_fn(|_| random.sample_vector(1.0).truncate());
        // A grid of 200 by 200 cells of area 1e-4 covers the square from -1 to 1.
        let inside_count = (0..40_000)
            .map(|index| {
                (dvec2(f64::from(index % 200), f64::from(index / 200)) + 0.5) / 100.0 - 1.0
            })
            .filter(|&point| contains_point(&subject, point) && contains_point(&boundary, point))
            .count();
        let sampled_area = inside_count as f64 * 1e-4;
        let clipped = clip::to_convex(&subject, &boundary);
        let area = clip::signed_area(&clipped) * clip::signed_area(&subject).signum();
        assert!((area - sampled_area).abs() < 0.003, "{area} is not {sampled_area}");
    });
}
