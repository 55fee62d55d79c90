//! The nodes of a model's transform hierarchy.

use glam::{DAffine3, DQuat, DVec3};
use serde::{Deserialize, Serialize};

/// A transform, decomposed into translation, rotation and scale.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Trs {
    /// The scale along each axis, which is applied first.
    pub scale: DVec3,
    /// The rotation, which is applied second.
    pub rotation: DQuat,
    /// The translation, which is applied last.
    pub translation: DVec3,
}

impl Trs {
    /// Decomposes `transform`, which must have no shear.
    pub fn from_affine(transform: &DAffine3) -> Self {
        let (scale, rotation, translation) = transform.to_scale_rotation_translation();
        Self { scale, rotation, translation }
    }

    /// Composes the three components into one transform.
    pub fn to_affine(&self) -> DAffine3 {
        DAffine3::from_scale_rotation_translation(self.scale, self.rotation, self.translation)
    }
}

/// A node of a model's transform hierarchy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Joint {
    /// The index of its parent joint, which is lower than its own index.
    pub parent: Option<usize>,
    /// Transforms from the joint's space to its parent's, while no channel animates it.
    pub local_transform: DAffine3,
    /// The components of `local_transform`. Each channel replaces one of them.
    pub trs: Trs,
    /// The weight of each morph target of the joint's mesh.
    pub morph_weights: Vec<f32>,
}
