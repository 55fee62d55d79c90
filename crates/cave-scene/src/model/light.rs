//! Punctual lights, as in glTF's `KHR_lights_punctual`.

use glam::{DAffine3, Vec3};
use serde::{Deserialize, Serialize};

/// A directional, point or spot light of a model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Light {
    /// Transforms from light space, where the light shines along -Z, to scene space. Its scale also
    /// scales the range and intensity, so that a scaled model keeps its brightness.
    pub transform: DAffine3,
    /// The linear colour times the intensity: in lux for a directional light, otherwise in candela.
    pub color: Vec3,
    /// Whether the light is infinitely far away, so that only its direction matters.
    pub is_directional: bool,
    /// The distance in light space at which the intensity reaches zero.
    pub range: f32,
    /// The cone of a spot light, or `None` for other lights.
    pub cone: Option<SpotCone>,
}

/// The angular falloff of a spot light. Angles are in radians from the light's axis.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SpotCone {
    /// The angle at which the falloff begins.
    pub inner_angle: f32,
    /// The angle at which the intensity reaches zero.
    pub outer_angle: f32,
}
