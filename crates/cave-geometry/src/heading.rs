//! The yaw component of a rotation.

use glam::{DQuat, DVec3};

/// A view direction whose vertical component exceeds this counts as straight up or down.
const VERTICAL_THRESHOLD: f64 = 0.99;

/// Returns the component of `rotation` that is about the vertical axis.
pub fn extract_heading(rotation: DQuat) -> DQuat {
    let mut back = rotation * DVec3::Z;
    if back.y.abs() >= VERTICAL_THRESHOLD {
        // A vertical view direction has no heading, but the local up axis still has one.
        back = rotation * DVec3::Y * -back.y.signum();
    }
    DQuat::from_rotation_y(back.x.atan2(back.z))
}
