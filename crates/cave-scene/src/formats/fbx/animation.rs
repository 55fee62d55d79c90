//! Converts the node hierarchy, skins and animation stacks of an FBX file.

use glam::DAffine3;

use super::math::{convert_matrix, convert_quaternion, convert_vector};
use super::mesh::Primitive;
use crate::{
    AnimatedProperty, Channel, Clip, Deformer, Influence, Interpolation, Joint, Skin, SkinJoint,
    Trs,
};

/// A joint's index is its node's id. ufbx sorts nodes by depth, so parents precede their children.
pub(super) fn convert_joint(node: &ufbx::Node) -> Joint {
    let parent = node.parent.as_ref().map(|parent| parent.element.typed_id as usize);
    Joint {
        parent: parent.filter(|&parent| parent < node.element.typed_id as usize),
        local_transform: convert_matrix(node.node_to_parent),
        trs: Trs {
            scale: convert_vector(node.local_transform.scale),
            rotation: convert_quaternion(node.local_transform.rotation),
            translation: convert_vector(node.local_transform.translation),
        },
        morph_weights: Vec::new(),
    }
}

pub(super) fn convert_skin(skin_deformer: &ufbx::SkinDeformer, node_from_mesh: DAffine3) -> Skin {
    let convert_cluster = |cluster: &ufbx::SkinCluster| SkinJoint {
        joint: cluster.bone_node.as_ref().map_or(0, |node| node.element.typed_id as usize),
        joint_from_mesh: convert_matrix(cluster.geometry_to_bone) * node_from_mesh,
    };
    (&skin_deformer.clusters).into_iter().map(convert_cluster).collect()
}

pub(super) fn create_deformer(
    skin_deformer: &ufbx::SkinDeformer,
    primitive: &Primitive,
) -> Deformer {
    let position_indices = primitive.position_indices.iter();
    let read_set = |first_weight| {
        let indices = position_indices.clone();
        indices.map(|&index| read_influence(skin_deformer, index, first_weight)).collect()
    };
    let weight_count = skin_deformer.max_weights_per_vertex.min(Influence::MAX_JOINTS_PER_VERTEX);
    Deformer {
        rest_vertices: primitive.mesh.vertices.clone(),
        influence_sets: (0..weight_count).step_by(4).map(read_set).collect(),
        morph_targets: Vec::new(),
    }
}

/// Returns four weights of a position, from the index `first_weight`. ufbx sorts them from the
/// largest to the smallest.
fn read_influence(
    skin_deformer: &ufbx::SkinDeformer,
    position_index: u32,
    first_weight: usize,
) -> Influence {
    let mut influence = Influence { joints: [0; 4], weights: [0.0; 4] };
    let Some(vertex) = skin_deformer.vertices.get(position_index as usize) else {
        return influence;
    };
    let all_weights: &[ufbx::SkinWeight] = skin_deformer.weights.as_ref();
    let weights = &all_weights[vertex.weight_begin as usize..][..vertex.num_weights as usize];
    for (slot, weight) in
        weights.iter().skip(first_weight).take(influence.weights.len()).enumerate()
    {
        influence.joints[slot] = weight.cluster_index as u16;
        influence.weights[slot] = weight.weight as f32;
    }
    influence
}

/// Bakes each animation stack into linearly interpolated keyframes. Skips one that ufbx rejects.
pub(super) fn bake_clips(scene: &ufbx::Scene) -> Vec<Clip> {
    let mut clips = Vec::new();
    for stack in &scene.anim_stacks {
        let options = ufbx::BakeOpts { trim_start_time: true, ..Default::default() };
        let Ok(baked) = ufbx::bake_anim(scene, &stack.anim, options) else { continue };
        let mut channels = Vec::new();
        for node in baked.nodes.iter() {
            let joint = node.typed_id as usize;
            channels.extend(convert_vector_keys(
                joint,
                AnimatedProperty::Translation,
                &node.translation_keys,
            ));
            channels.extend(convert_rotation_keys(joint, &node.rotation_keys));
            channels.extend(convert_vector_keys(joint, AnimatedProperty::Scale, &node.scale_keys));
        }
        clips.push(Clip { name: stack.element.name.to_string(), channels });
    }
    clips
}

fn convert_vector_keys(
    joint: usize,
    property: AnimatedProperty,
    keys: &[ufbx::BakedVec3],
) -> Option<Channel> {
    let times = keys.iter().map(|key| key.time as f32).collect();
    let values = keys.iter().flat_map(|key| convert_vector(key.value).as_vec3().to_array());
    Channel::new(joint, property, Interpolation::Linear, times, values.collect())
}

fn convert_rotation_keys(joint: usize, keys: &[ufbx::BakedQuat]) -> Option<Channel> {
    let times = keys.iter().map(|key| key.time as f32).collect();
    let values = keys.iter().flat_map(|key| convert_quaternion(key.value).as_quat().to_array());
    Channel::new(joint, AnimatedProperty::Rotation, Interpolation::Linear, times, values.collect())
}
