//! Stereo modes, rotation, mirroring, regions and corner pins.

use std::f64::consts::FRAC_PI_2;

use cave_geometry::clip::SQUARE;
use cave_test_support::random::{RngExt, for_each_seed};
use fastrand::Rng;
use glam::{DQuat, DVec2, DVec3, dvec2, dvec3};

use super::marker::{
    Marker, MarkerTest, ProjectorCase, intersect_front_wall, map_to_sample_region, sample_head_pose,
};

const ALL_STEREO_MODES: [&str; 9] = [
    "mono",
    "left",
    "right",
    "side-by-side",
    "top-bottom",
    "rows",
    "columns",
    "checkerboard",
    "anaglyph",
];
const PACKED_STEREO_MODES: [&str; 3] = ["side-by-side", "top-bottom", "rows"];

#[test]
fn marker_is_accurate_in_every_stereo_mode() {
    for_each_seed(2, |rng| {
        let head = sample_head_pose(rng);
        let position = dvec3(0.0, 1.5, -6.0) + rng.sample_vector(1.5);
        let test = MarkerTest {
            wall_name: "front",
            wall_keys: "",
            cases: &[ProjectorCase::new("", intersect_front_wall)],
            stereo_modes: &ALL_STEREO_MODES,
            head,
            marker: Marker { position, rotation: DQuat::IDENTITY, size: 0.3 },
        };
        test.run();
    });
}

/// Returns the coordinates on the floor, which is 2.4 m deep, of the ray from `eye` through `marker`.
fn intersect_floor(eye: DVec3, marker: DVec3) -> DVec2 {
    let intersection = eye.lerp(marker, eye.y / (eye.y - marker.y));
    dvec2((intersection.x + 1.5) / 3.0, (0.9 - intersection.z) / 2.4)
}

#[test]
fn marker_is_accurate_on_the_floor() {
    for_each_seed(2, |rng| {
        let head = sample_head_pose(rng);
        let position = DVec3::Y * -4.0 + rng.sample_vector(1.0);
        let test = MarkerTest {
            wall_name: "floor",
            wall_keys: "",
            cases: &[ProjectorCase::new("", intersect_floor)],
            stereo_modes: &PACKED_STEREO_MODES,
            head,
            marker: Marker { position, rotation: DQuat::from_rotation_x(-FRAC_PI_2), size: 0.3 },
        };
        test.run();
    });
}

fn apply_sample_homography(uv: DVec2) -> DVec2 {
    let numerator = dvec2(0.03, 0.1) + dvec2(1.3, 0.05) * uv.x + dvec2(0.15, 0.95) * uv.y;
    numerator / (1.0 + 0.4 * uv.x + 0.2 * uv.y)
}

#[test]
fn marker_is_accurate_through_rotation_mirror_region_and_corner_pin() {
    let corners = SQUARE.map(|corner| apply_sample_homography(corner).to_array());
    let corner_pin = format!("corner_pin = {corners:?}");
    let all_keys =
        format!("{corner_pin}\nrotate = 90\nmirror = 'y'\nregion = [0.1, 0.2, 0.9, 0.9]");
    let create_case = |keys: &str, image_from_wall: fn(DVec2) -> DVec2| {
        ProjectorCase::new(keys, move |eye, marker| {
            image_from_wall(intersect_front_wall(eye, marker))
        })
    };
    let cases = [
        create_case("rotate = 90", |uv| dvec2(uv.y, 1.0 - uv.x)),
        create_case("rotate = 180", |uv| 1.0 - uv),
        create_case("rotate = 270", |uv| dvec2(1.0 - uv.y, uv.x)),
        create_case("mirror = 'x'", |uv| dvec2(1.0 - uv.x, uv.y)),
        create_case("mirror = 'y'", |uv| dvec2(uv.x, 1.0 - uv.y)),
        create_case(&corner_pin, apply_sample_homography),
        create_case(&all_keys, |uv| {
            let pinned = apply_sample_homography(map_to_sample_region(uv));
            dvec2(pinned.y, pinned.x)
        }),
    ];
    let test = MarkerTest {
        wall_name: "front",
        wall_keys: "",
        cases: &cases,
        stereo_modes: &PACKED_STEREO_MODES,
        head: sample_head_pose(&mut Rng::with_seed(0)),
        marker: Marker { position: dvec3(0.9, 2.3, -6.0), rotation: DQuat::IDENTITY, size: 0.3 },
    };
    test.run();
}
