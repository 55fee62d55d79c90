//! Converts glTF animations and skins.
//!
//! In both functions, `joint_by_node` has the joint index of each node of the loaded scene, and
//! `None` for the other nodes.

use glam::{DAffine3, Mat4};
use gltf::json::animation::{self as json_animation, Animation};
use gltf::json::validation::Checked::{self, Valid};
use gltf::json::{self, Index};

use super::accessor::{read_floats, read_optional_floats};
use super::document::Document;
use super::error::GltfError;
use crate::{AnimatedProperty, Channel, Clip, Interpolation, Skin, SkinJoint};

/// Converts `source`, the animation with this `index`. Skips channels of nodes outside the scene.
pub(super) fn convert_animation(
    document: &Document,
    index: usize,
    source: &Animation,
    joint_by_node: &[Option<usize>],
) -> Result<Clip, GltfError> {
    let mut channels = Vec::new();
    for channel in &source.channels {
        let sampler = source
            .samplers
            .get(channel.sampler.value())
            .ok_or(GltfError::InvalidKeyframes { index })?;
        let Some(&Some(joint)) = joint_by_node.get(channel.target.node.value()) else { continue };
        let Valid(path) = channel.target.path else { continue };
        let property = convert_property(path);
        let values = read_keyframe_values(document, sampler.output, property)?;
        let times = read_floats::<1>(document, sampler.input, None)?.into_flattened();
        let interpolation = convert_interpolation(sampler.interpolation);
        let channel = Channel::new(joint, property, interpolation, times, values);
        channels.push(channel.ok_or(GltfError::InvalidKeyframes { index })?);
    }
    Ok(Clip { name: source.name.clone().unwrap_or_else(|| index.to_string()), channels })
}

fn convert_property(path: json_animation::Property) -> AnimatedProperty {
    match path {
        json_animation::Property::Translation => AnimatedProperty::Translation,
        json_animation::Property::Rotation => AnimatedProperty::Rotation,
        json_animation::Property::Scale => AnimatedProperty::Scale,
        json_animation::Property::MorphTargetWeights => AnimatedProperty::MorphWeights,
    }
}

fn convert_interpolation(interpolation: Checked<json_animation::Interpolation>) -> Interpolation {
    match interpolation {
        Valid(json_animation::Interpolation::Step) => Interpolation::Step,
        Valid(json_animation::Interpolation::CubicSpline) => Interpolation::Cubic,
        _ => Interpolation::Linear,
    }
}

fn read_keyframe_values(
    document: &Document,
    accessor: Index<json::Accessor>,
    property: AnimatedProperty,
) -> Result<Vec<f32>, GltfError> {
    Ok(match property {
        AnimatedProperty::Translation | AnimatedProperty::Scale => {
            read_floats::<3>(document, accessor, None)?.into_flattened()
        }
        AnimatedProperty::Rotation => read_floats::<4>(document, accessor, None)?.into_flattened(),
        AnimatedProperty::MorphWeights => {
            read_floats::<1>(document, accessor, None)?.into_flattened()
        }
    })
}

/// Returns `None` if one of the skin's joints is not in the scene.
pub(super) fn convert_skin(
    document: &Document,
    index: Index<json::Skin>,
    joint_by_node: &[Option<usize>],
) -> Result<Option<Skin>, GltfError> {
    let source = document.get(index, "skin")?;
    let inverse_bind_matrices =
        read_optional_floats::<16>(document, source.inverse_bind_matrices, None)?;
    let mut joints = Vec::with_capacity(source.joints.len());
    for (slot, node) in source.joints.iter().enumerate() {
        let Some(&Some(joint)) = joint_by_node.get(node.value()) else { return Ok(None) };
        let joint_from_mesh = match inverse_bind_matrices.get(slot) {
            Some(columns) => DAffine3::from_mat4(Mat4::from_cols_array(columns).as_dmat4()),
            None => DAffine3::IDENTITY,
        };
        joints.push(SkinJoint { joint, joint_from_mesh });
    }
    Ok(Some(joints.into()))
}
