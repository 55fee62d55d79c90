//! The visible ray from the wand.

use cave_geometry::Pose;
use glam::{DVec3, Vec3};
use serde::{Deserialize, Serialize};

/// The length, in metres of the room, of a ray that hits nothing.
const MISS_LENGTH: f64 = 6.0;

/// The state of the wand's ray, which determines its colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RayState {
    /// The ray hits nothing.
    #[default]
    Miss,
    /// The ray hits a surface.
    Hit,
    /// The ray ends at the destination of a teleport.
    TeleportTarget,
    /// The scene moves with the wand.
    Grabbing,
}

/// The wand's ray, in room space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WandRay {
    /// The wand's tip.
    pub start: Vec3,
    /// The hit point, or a point at a fixed distance if the ray hits nothing.
    pub end: Vec3,
    /// The state that selects the ray's colour.
    pub state: RayState,
}

impl WandRay {
    /// Creates the ray along the -Z axis of `pointer`. `hit_distance` is in metres of the room.
    pub(super) fn from_pointer(pointer: Pose, hit_distance: Option<f64>, state: RayState) -> Self {
        let end = pointer.transform_point(DVec3::NEG_Z * hit_distance.unwrap_or(MISS_LENGTH));
        Self { start: pointer.position.as_vec3(), end: end.as_vec3(), state }
    }
}
