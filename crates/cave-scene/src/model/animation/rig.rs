//! A model's joint hierarchy, the clips that animate it, and the objects that follow it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use glam::{DAffine3, DMat4, Mat4};
use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::deformer::Deformer;
use super::joint::Joint;
use crate::model::mesh::{Mesh, compute_bounds};
use crate::model::object::Object;
use crate::model::vertex::Vertex;

/// The value of `scene.animation` that turns animation off.
const NO_ANIMATION: &str = "none";

/// A named animation, which plays in a loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clip {
    /// The name by which `scene.animation` selects it.
    pub name: String,
    /// The keyframes of each animated property.
    pub channels: Vec<Channel>,
}

impl Clip {
    /// Converts a time on the cluster's clock to seconds since the start of the current loop.
    fn wrap_time(&self, time: Duration) -> f32 {
        let duration = self.channels.iter().map(Channel::end_time).fold(0.0, f32::max);
        if duration > 0.0 { (time.as_secs_f64() % f64::from(duration)) as f32 } else { 0.0 }
    }
}

/// A joint that a skinned mesh is bound to.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SkinJoint {
    /// The index of the joint in [`Rig::joints`].
    pub joint: usize,
    /// The inverse bind matrix, which transforms from mesh space to the joint's space.
    pub joint_from_mesh: DAffine3,
}

/// The joints of a skinned mesh, in the order that its vertices' influences refer to.
pub type Skin = Arc<[SkinJoint]>;

/// An object that a rig moves or deforms.
#[derive(Clone, Serialize, Deserialize)]
pub struct AnimatedObject {
    /// The index of the object in the scene's objects.
    pub object: usize,
    /// The index of the joint that it is attached to.
    pub joint: usize,
    /// Transforms from mesh space to the space of `joint`.
    pub offset: DAffine3,
    /// The morph targets and skinning weights of its mesh, if it has any.
    #[serde(with = "super::optional_arc")]
    pub deformer: Option<Arc<Deformer>>,
    /// If present, these joints position the vertices, and the transform of `joint` is ignored.
    #[serde(with = "super::optional_arc")]
    pub skin: Option<Skin>,
}

impl AnimatedObject {
    /// Returns whether its vertices change, in which case no other object shares its mesh.
    pub fn is_deformed(&self) -> bool {
        self.deformer.is_some()
    }

    fn skin_joints(&self) -> &[SkinJoint] {
        self.skin.as_deref().unwrap_or_default()
    }
}

/// The joint hierarchy of one model file, with its clips and animated objects.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rig {
    /// Transforms from the model file's space to scene space.
    pub scene_from_model: DAffine3,
    /// The joints, with every parent before its children.
    pub joints: Vec<Joint>,
    /// The clips, which all play simultaneously.
    pub clips: Vec<Clip>,
    /// The objects that follow the joints.
    pub animated_objects: Vec<AnimatedObject>,
}

/// `scene.animation` names a clip that the model does not have.
#[derive(Debug, thiserror::Error)]
#[error(
    "`scene.animation`: the model has no animation {requested_name:?}; it has {available_names:?}"
)]
pub(in crate::model) struct UnknownClipError {
    requested_name: String,
    available_names: Vec<String>,
}

impl Rig {
    /// Evaluates all clips at `time` on the cluster's clock.
    pub fn evaluate_pose(&self, time: Duration) -> RigPose<'_> {
        let mut animated_joints = self.joints.clone();
        for clip in &self.clips {
            let clip_time = clip.wrap_time(time);
            for channel in &clip.channels {
                channel.apply(clip_time, &mut animated_joints[channel.joint]);
            }
        }
        let mut joint_poses: Vec<JointPose> = Vec::with_capacity(animated_joints.len());
        for joint in animated_joints {
            let model_from_joint = match joint.parent {
                Some(parent) => joint_poses[parent].model_from_joint * joint.local_transform,
                None => joint.local_transform,
            };
            joint_poses.push(JointPose { model_from_joint, morph_weights: joint.morph_weights });
        }
        RigPose { rig: self, joint_poses }
    }

    /// Keeps the clips called `clip_name`, ignoring case. Without a name, keeps each clip that
    /// animates no property that an earlier kept clip animates.
    ///
    /// If the name matches nothing, no clip is kept and an error is returned.
    pub(in crate::model) fn select_clips(
        &mut self,
        clip_name: Option<&str>,
    ) -> Result<(), UnknownClipError> {
        let Some(clip_name) = clip_name else {
            self.remove_conflicting_clips();
            return Ok(());
        };
        let available_names: Vec<_> = self.clips.iter().map(|clip| clip.name.clone()).collect();
        self.clips.retain(|clip| clip.name.eq_ignore_ascii_case(clip_name));
        let removed_all_clips = self.clips.is_empty() && !available_names.is_empty();
        if removed_all_clips && !clip_name.eq_ignore_ascii_case(NO_ANIMATION) {
            return Err(UnknownClipError { requested_name: clip_name.into(), available_names });
        }
        Ok(())
    }

    fn remove_conflicting_clips(&mut self) {
        let mut animated_targets = BTreeSet::new();
        for clip in std::mem::take(&mut self.clips) {
            let targets: BTreeSet<_> =
                clip.channels.iter().map(|channel| (channel.joint, channel.property)).collect();
            if targets.is_disjoint(&animated_targets) {
                animated_targets.extend(targets);
                self.clips.push(clip);
            }
        }
    }

    /// Sets each animated object to its pose at time zero. A deformed object gets its own copy of
    /// its mesh, which is appended to `meshes`.
    pub(in crate::model) fn apply_initial_pose(
        &self,
        objects: &mut [Object],
        meshes: &mut Vec<Mesh>,
    ) {
        let pose = self.evaluate_pose(Duration::ZERO);
        for animated_object in &self.animated_objects {
            let object = &mut objects[animated_object.object];
            object.transform = pose.object_transform(animated_object);
            if let Some(vertices) = pose.deform_vertices(animated_object) {
                let mut mesh = meshes[object.mesh].clone();
                mesh.bounds = compute_bounds(&vertices, |vertex| vertex.position);
                mesh.vertices = vertices;
                object.mesh = meshes.len();
                meshes.push(mesh);
            }
        }
    }

    /// Removes the entries of `animated_objects` that no selected clip affects.
    pub(in crate::model) fn remove_static_objects(&mut self) {
        let mut is_animated = vec![false; self.joints.len()];
        for channel in self.clips.iter().flat_map(|clip| &clip.channels) {
            is_animated[channel.joint] = true;
        }
        for (index, joint) in self.joints.iter().enumerate() {
            is_animated[index] |= joint.parent.is_some_and(|parent| is_animated[parent]);
        }
        self.animated_objects.retain(|object| {
            is_animated[object.joint]
                || object.skin_joints().iter().any(|skin_joint| is_animated[skin_joint.joint])
        });
    }
}

struct JointPose {
    model_from_joint: DAffine3,
    morph_weights: Vec<f32>,
}

/// A rig, evaluated at one time.
pub struct RigPose<'a> {
    rig: &'a Rig,
    joint_poses: Vec<JointPose>,
}

impl RigPose<'_> {
    /// Returns the transform from the mesh space of `object` to scene space.
    pub fn object_transform(&self, object: &AnimatedObject) -> DAffine3 {
        // Skinning already yields vertices in model space.
        let model_from_mesh = match object.skin {
            Some(_) => DAffine3::IDENTITY,
            None => self.joint_poses[object.joint].model_from_joint * object.offset,
        };
        self.rig.scene_from_model * model_from_mesh
    }

    /// Returns the morphed and skinned vertices of `object`, or `None` if it is rigid.
    pub fn deform_vertices(&self, object: &AnimatedObject) -> Option<Vec<Vertex>> {
        let deformer = object.deformer.as_ref()?;
        let joint_matrices: Vec<Mat4> = object
            .skin_joints()
            .iter()
            .map(|skin_joint| {
                let model_from_joint = self.joint_poses[skin_joint.joint].model_from_joint;
                DMat4::from(model_from_joint * skin_joint.joint_from_mesh).as_mat4()
            })
            .collect();
        Some(deformer.deform(&self.joint_poses[object.joint].morph_weights, &joint_matrices))
    }
}
