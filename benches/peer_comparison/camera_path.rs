//! The camera paths of the comparison.

use glam::Quat;

/// A straight path along -Z, along which the camera's yaw oscillates.
pub struct CameraPath {
    pub name: &'static str,
    /// The height of the room's floor, in metres.
    height: f32,
    /// The downward angle, in radians.
    pitch: f32,
    /// In metres per second.
    speed: f32,
}

impl CameraPath {
    pub const STREET: Self = Self { name: "street", height: 0.0, pitch: 0.0, speed: 8.0 };
    pub const WALK: Self = Self { name: "walk", height: 0.0, pitch: 0.0, speed: 2.0 };

    pub const fn aerial(height: f32) -> Self {
        Self { name: "air", height, pitch: 0.4, speed: 8.0 }
    }

    /// Returns the path file of `cave bench`, with one row for each of `frames` at 60 Hz.
    pub fn format_csv(&self, frames: impl Iterator<Item = usize>) -> String {
        let mut text = String::from("t,x,y,z,qx,qy,qz,qw\n");
        for frame in frames {
            let time = frame as f32 / 60.0;
            let yaw = 0.5 * (1.5 * time).sin();
            let rotation = Quat::from_rotation_y(yaw) * Quat::from_rotation_x(-self.pitch);
            let [x, y, z, w] = rotation.to_array();
            text += &format!("{time},0,{},{},{x},{y},{z},{w}\n", self.height, -self.speed * time);
        }
        text
    }
}
