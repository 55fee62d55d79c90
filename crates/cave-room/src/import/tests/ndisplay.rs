//! Tests of the nDisplay reader.

use glam::{DVec3, dvec3};

use super::{NDISPLAY, assert_diagonal, assert_rejected, import_config};

/// Converts from Unreal's axes to the room's axes.
fn convert_axes(vector: DVec3) -> DVec3 {
    dvec3(vector.y, vector.z, -vector.x)
}

#[test]
fn rotation_has_the_axes_of_an_unreal_rotator() {
    let (sin_yaw, cos_yaw) = 30_f64.to_radians().sin_cos();
    let (sin_pitch, cos_pitch) = 20_f64.to_radians().sin_cos();
    let (sin_roll, cos_roll) = 10_f64.to_radians().sin_cos();
    // Yaw turns forward to the right, pitch raises it, and roll lowers the right axis.
    let forward = dvec3(cos_pitch * cos_yaw, cos_pitch * sin_yaw, sin_pitch);
    let level_right = dvec3(-sin_yaw, cos_yaw, 0.0);
    let right = level_right * cos_roll - forward.cross(level_right) * sin_roll;
    let up = forward.cross(right);
    let center = DVec3::Z * 0.5 + forward - up * 0.5;

    let angles = r#""pitch": 20, "yaw": 30, "roll": 10"#;
    let config = import_config(&NDISPLAY.replace(r#""pitch": 0, "yaw": -90, "roll": 0"#, angles));
    let diagonal = [center - right - up, center + right + up];
    assert_diagonal(&config, 0, diagonal.map(|corner| convert_axes(corner).to_array()));
}

#[test]
fn viewport_without_a_camera_uses_the_first() {
    let cameras = r#""cameras": {"eye": {"interpupillaryDistance": 7,
        "location": {"x": 0, "y": 0, "z": 50}, "rotation": {"pitch": 0, "yaw": 0, "roll": 0}}}, "screens""#;
    let view = import_config(&NDISPLAY.replace(r#""screens""#, cameras)).view;
    assert_eq!((view.head, view.eye_separation), (dvec3(0.0, 0.5, 0.0), 0.07));
}

#[test]
fn other_projection_policy_is_named_with_its_line() {
    assert_rejected(&NDISPLAY.replace("simple", "mpcdi"), &["line 15", "\"mpcdi\""]);
}
