//! Keyframe animation, skinning and morph targets.
//!
//! A pose depends only on the cluster's clock, so every wall computes the same one.

mod channel;
mod deformer;
mod joint;
mod optional_arc;
mod rig;

pub use self::channel::{AnimatedProperty, Channel, Interpolation};
pub use self::deformer::{Deformer, Influence, MorphTarget};
pub use self::joint::{Joint, Trs};
pub use self::rig::{AnimatedObject, Clip, Rig, RigPose, Skin, SkinJoint};
