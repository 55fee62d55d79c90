//! Similarity transforms, such as that of the room in a scene that the viewer has scaled.

use std::ops::Mul;

use glam::{DAffine3, DVec3};
use serde::{Deserialize, Serialize};

use super::{Camera, Pose};

/// A uniform scale followed by a rigid transform, from an inner frame to an outer frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Similarity {
    /// The rotation and translation.
    pub pose: Pose,
    /// The scale factor, which is positive.
    pub scale: f64,
}

impl Default for Similarity {
    fn default() -> Self {
        Pose::default().into()
    }
}

impl From<Pose> for Similarity {
    fn from(pose: Pose) -> Self {
        Self { pose, scale: 1.0 }
    }
}

/// Composes transforms from right to left: `world_from_model * model_from_room`.
impl Mul for Similarity {
    type Output = Self;

    fn mul(self, inner: Self) -> Self {
        Self { pose: self.transform_pose(inner.pose), scale: self.scale * inner.scale }
    }
}

impl Similarity {
    /// Converts `transform`, which must scale uniformly and must not mirror.
    pub fn from_affine(transform: DAffine3) -> Self {
        let (scale, rotation, position) = transform.to_scale_rotation_translation();
        Self { pose: Pose { position, rotation: rotation.normalize() }, scale: scale.x }
    }

    /// Returns the same transform as a matrix.
    pub fn to_affine(&self) -> DAffine3 {
        let Pose { position, rotation } = self.pose;
        DAffine3::from_scale_rotation_translation(DVec3::splat(self.scale), rotation, position)
    }

    /// Returns the transform from the outer frame to the inner frame.
    pub fn inverse(&self) -> Self {
        let pose = self.pose.inverse();
        Self {
            pose: Pose { position: pose.position / self.scale, ..pose },
            scale: 1.0 / self.scale,
        }
    }

    /// Transforms `point` from the inner frame to the outer frame.
    pub fn transform_point(&self, point: DVec3) -> DVec3 {
        self.pose.transform_point(point * self.scale)
    }

    /// Transforms `pose` from the inner frame to the outer frame.
    pub fn transform_pose(&self, pose: Pose) -> Pose {
        self.pose * Pose { position: pose.position * self.scale, ..pose }
    }

    /// Transforms `camera` to the outer frame, so that it renders the same image.
    pub fn transform_camera(&self, camera: &Camera) -> Camera {
        Camera {
            pose: self.transform_pose(camera.pose),
            projection: camera.projection,
            left: camera.left * self.scale,
            right: camera.right * self.scale,
            bottom: camera.bottom * self.scale,
            top: camera.top * self.scale,
            near: camera.near * self.scale,
            far: camera.far.map(|far| far * self.scale),
        }
    }

    /// Returns this transform translated so that it maps the point `inner` to `outer`.
    pub fn pinned(mut self, inner: DVec3, outer: DVec3) -> Self {
        self.pose.position += outer - self.transform_point(inner);
        self
    }
}
