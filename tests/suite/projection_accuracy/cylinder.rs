//! A half cylinder with a radius of 2 m and a height of 3 m.

use std::f64::consts::PI;

use cave_geometry::Pose;
use cave_test_support::directory::TestDirectory;
use cave_test_support::warps::{encode_pfm, encode_zip, format_mpcdi_manifest};
use glam::{DQuat, DVec2, DVec3, dvec2, dvec3};

use super::marker::{
    Marker, MarkerTest, ProjectorCase, apply_sample_warp, invert_sample_warp, map_to_sample_region,
};

/// Returns the cylinder's coordinates, from 0 to 1, of the ray from `eye` through `marker`. It
/// finds the intersection by bisection.
fn intersect_cylinder(eye: DVec3, marker: DVec3) -> DVec2 {
    let mut inside = eye;
    let mut outside = marker;
    for _ in 0..50 {
        let midpoint = inside.midpoint(outside);
        if midpoint.x.hypot(midpoint.z) < 2.0 {
            inside = midpoint;
        } else {
            outside = midpoint;
        }
    }
    dvec2(0.5 + inside.x.atan2(-inside.z) / PI, inside.y / 3.0)
}

/// Returns the cylinder's point at `uv`, in centimetres.
fn compute_screen_point(uv: DVec2) -> DVec3 {
    let (sine, cosine) = ((uv.x - 0.5) * PI).sin_cos();
    dvec3(2.0 * sine, 3.0 * uv.y, -2.0 * cosine) * 100.0
}

#[test]
fn marker_is_accurate_on_a_configured_or_calibrated_cylinder() {
    let directory = TestDirectory::empty();
    let screen_points = encode_pfm([97, 33], |uv| compute_screen_point(apply_sample_warp(uv)));
    let manifest = format_mpcdi_manifest("a3", "", "");
    let archive = encode_zip(&[("a.xml", manifest.as_bytes()), ("w.pfm", &screen_points)]);
    let warp_grid = encode_pfm([33, 33], |uv| apply_sample_warp(uv).extend(0.0));
    let create_calibrated_case = |file_name: &str, content: Vec<u8>| {
        let keys = format!("calibration = {{ file = {:?} }}", directory.write(file_name, content));
        ProjectorCase::new(&keys, |eye, marker| invert_sample_warp(intersect_cylinder(eye, marker)))
    };
    let cases = [
        ProjectorCase::new("", intersect_cylinder),
        ProjectorCase::new("region = [0.1, 0.2, 0.9, 0.9]", |eye, marker| {
            map_to_sample_region(intersect_cylinder(eye, marker))
        }),
        create_calibrated_case("a.mpcdi", archive),
        create_calibrated_case("a.pfm", warp_grid),
    ];
    // At a yaw of 0 the marker is on the boundary of two facets. The last head position is 40 cm
    // from the screen.
    for (marker_yaw, head_position) in
        [(0.0, DVec3::Y * 1.7), (0.8, dvec3(0.9, 1.2, 0.3)), (-0.3, dvec3(0.2, 1.5, -1.6))]
    {
        let head_rotation = DQuat::from_scaled_axis(dvec3(0.2, 0.5, 0.3));
        let rotation = DQuat::from_rotation_y(marker_yaw);
        let position = head_position + rotation * dvec3(0.0, 0.4, -8.0);
        let test = MarkerTest {
            wall_name: "arc",
            wall_keys: "cylinder = { radius = 2, height = 3, arc = 180 }",
            cases: &cases,
            stereo_modes: &["top-bottom"],
            head: Pose { position: head_position, rotation: head_rotation },
            marker: Marker { position, rotation, size: 0.35 },
        };
        test.run();
    }
}
