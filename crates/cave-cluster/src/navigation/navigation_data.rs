//! The part of a navigation scene that is computed from the models, and is cached with them.

use cave_geometry::Similarity;
use cave_scene::{Environment, Manifest, ModelIdentity, PartTable, PlacedScene};
use glam::{DAffine3, DVec3};
use serde::{Deserialize, Serialize};

use super::scene_bvh::{CollisionGeometry, SceneBvh};

/// The BVH of a scene with at most this many triangles and objects is built at once, which takes
/// a few milliseconds.
const MAX_EAGER_BVH_PRIMITIVES: usize = 100_000;
/// The fraction of the vertices that a scene's extent omits at each end of each axis.
const EXTENT_TRIMMED_FRACTION: f64 = 0.05;

/// The fields have the meanings of those of `NavigationScene` and [`PlacedScene`].
#[derive(Serialize, Deserialize)]
pub(crate) struct NavigationData {
    pub(super) extent: f64,
    pub(super) cameras: Vec<DAffine3>,
    pub(super) parts: PartTable,
    pub(super) manifest: Manifest,
    pub(super) identity: ModelIdentity,
    pub(super) world_from_model: Similarity,
    pub(super) version_1_world_from_model: Similarity,
    pub(super) display_scale: f64,
    pub(super) is_unit_suspect: bool,
    pub(super) default_sun_direction: DVec3,
    pub(super) collision: CollisionData,
}

/// A scene's BVH, or its input.
#[derive(Serialize, Deserialize)]
pub(super) enum CollisionData {
    Pending(CollisionGeometry),
    Built(SceneBvh),
}

impl NavigationData {
    /// Copies the triangles of `scene`. Builds their BVH too with `requires_bvh`, or if the scene is
    /// small.
    pub fn new(scene: &PlacedScene, requires_bvh: bool) -> Self {
        let model = &scene.model;
        let geometry = CollisionGeometry::from_model(model);
        let is_small = geometry.count_primitives() <= MAX_EAGER_BVH_PRIMITIVES;
        Self {
            extent: model.estimate_trimmed_bounds(EXTENT_TRIMMED_FRACTION).size().length(),
            cameras: model.cameras.clone(),
            parts: model.parts.clone(),
            manifest: scene.manifest.clone(),
            identity: scene.identity.clone(),
            world_from_model: scene.world_from_model,
            version_1_world_from_model: scene.version_1_world_from_model,
            display_scale: scene.display_scale,
            is_unit_suspect: scene.is_unit_suspect,
            default_sun_direction: Environment::get_sun_direction(scene.environment.as_ref()),
            collision: if requires_bvh || is_small {
                CollisionData::Built(SceneBvh::build(geometry))
            } else {
                CollisionData::Pending(geometry)
            },
        }
    }
}
