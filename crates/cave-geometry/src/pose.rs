//! Rigid transforms, such as the pose of a head, a camera or the room.

use std::ops::Mul;

use glam::{DMat3, DMat4, DQuat, DVec3};
use serde::{Deserialize, Serialize};

/// A body's position and orientation. Without rotation, it looks along -Z with +X to its right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pose {
    /// The body's origin.
    pub position: DVec3,
    /// A unit quaternion.
    pub rotation: DQuat,
}

impl Pose {
    /// Creates a pose at `position` without rotation.
    #[expect(clippy::min_ident_chars, reason = "the name is stable public API")]
    pub fn at(position: DVec3) -> Self {
        Self { position, rotation: DQuat::IDENTITY }
    }

    /// Creates the pose at `eye` that looks at `target`, with its local +Y towards `up`.
    ///
    /// If the view direction is parallel to `up`, the roll is arbitrary. If `target` equals `eye`,
    /// the pose looks along -Z.
    pub fn look_at(eye: DVec3, target: DVec3, up: DVec3) -> Self {
        let back = (eye - target).normalize_or(DVec3::Z);
        let right = up.cross(back).normalize_or(back.any_orthonormal_vector());
        let axes = DMat3::from_cols(right, back.cross(right), back);
        Self { position: eye, rotation: DQuat::from_mat3(&axes).normalize() }
    }

    /// Returns the inverse transform.
    pub fn inverse(&self) -> Self {
        let rotation = self.rotation.conjugate();
        Self { position: -(rotation * self.position), rotation }
    }

    /// Returns the inverse of this pose as a matrix. For a camera, this is the view matrix.
    pub fn local_from_world(&self) -> DMat4 {
        let transposed = DMat3::from_quat(self.rotation).transpose();
        DMat4::from_mat3_translation(transposed, -(transposed * self.position))
    }

    /// Transforms a point from the body's local frame to the parent frame.
    pub fn transform_point(&self, local: DVec3) -> DVec3 {
        self.position + self.rotation * local
    }

    /// Interpolates towards `other` by `fraction`, rotating along the shorter arc.
    pub fn lerp(&self, other: &Self, fraction: f64) -> Self {
        Self {
            position: self.position.lerp(other.position, fraction),
            rotation: self.rotation.slerp(other.rotation, fraction).normalize(),
        }
    }
}

/// Composes transforms from right to left: `world_from_room * room_from_head`.
impl Mul for Pose {
    type Output = Self;

    fn mul(self, inner: Self) -> Self {
        Self {
            position: self.transform_point(inner.position),
            rotation: self.rotation * inner.rotation,
        }
    }
}
