//! Mesh instances.

use std::f64::consts::TAU;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use glam::{DAffine3, DMat3, DVec3};
use serde::{Deserialize, Serialize};

/// An instance of a mesh.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize)]
pub struct Object {
    /// The index of its mesh in the scene's meshes.
    pub mesh: usize,
    /// Transforms from mesh space to scene space.
    pub transform: DAffine3,
}

/// Returns an upper bound of the largest singular value of `linear`, by the Gershgorin circle
/// theorem. It is exact for a transform without shear.
pub fn compute_max_scale(linear: DMat3) -> f64 {
    ((linear.transpose() * linear).abs() * DVec3::ONE).max_element().sqrt()
}

/// An instance of a mesh that rotates about an axis at a constant rate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OrbitingObject {
    /// The object at time zero. Its transform leads to axis space, not to scene space.
    pub object: Object,
    /// Transforms from axis space, whose Y axis is the axis of rotation, to scene space.
    pub axis: DAffine3,
    /// The duration of one revolution in seconds. A negative value rotates clockwise.
    pub period: f64,
}

impl OrbitingObject {
    /// Returns the object in scene space at `time` on the cluster's clock.
    pub fn object_at(&self, time: Duration) -> Object {
        let rotation = DAffine3::from_rotation_y(TAU * (time.as_secs_f64() / self.period).fract());
        Object { transform: self.axis * rotation * self.object.transform, ..self.object }
    }
}
