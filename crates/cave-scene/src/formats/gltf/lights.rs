//! Reads the lights of `KHR_lights_punctual`.

use std::f32::consts::FRAC_PI_4;

use cave_geometry::Pose;
use glam::{DAffine3, DVec3, Vec3};
use gltf::json::{Node, Root};
use serde::Deserialize;

use super::extensions::{LIGHTS_PUNCTUAL, read_f32_or};
use crate::{Light, SpotCone};

/// Returns the light of `node`, if it has a valid one.
pub(super) fn read_node_light(
    root: &Root,
    node: &Node,
    model_from_node: DAffine3,
) -> Option<Light> {
    let index = node.extensions.as_ref()?.others.get(LIGHTS_PUNCTUAL)?["light"].as_u64()?;
    let lights = &root.extensions.as_ref()?.others.get(LIGHTS_PUNCTUAL)?["lights"];
    let source = lights.get(index as usize)?;
    let cone = SpotCone {
        inner_angle: read_f32_or(&source["spot"]["innerConeAngle"], 0.0),
        outer_angle: read_f32_or(&source["spot"]["outerConeAngle"], FRAC_PI_4),
    };
    // A node's scale does not affect its light.
    let rotation = Pose::look_at(DVec3::ZERO, -model_from_node.z_axis, DVec3::Y).rotation;
    let color = Vec3::deserialize(&source["color"]).unwrap_or(Vec3::ONE);
    let light = Light {
        transform: DAffine3::from_rotation_translation(rotation, model_from_node.translation),
        color: color * read_f32_or(&source["intensity"], 1.0),
        is_directional: source["type"] == "directional",
        range: read_f32_or(&source["range"], f32::INFINITY),
        cone: (source["type"] == "spot").then_some(cone),
    };
    (light.transform.is_finite() && light.color.is_finite()).then_some(light)
}
