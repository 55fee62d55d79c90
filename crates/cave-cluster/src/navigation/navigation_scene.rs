//! The data of a scene that navigation and picking use: its extent, its viewpoints and its BVH.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cave_geometry::{Pose, Similarity, extract_heading};
use cave_room::config::{Config, LengthUnit, PlacementSettings, Viewpoint};
use cave_scene::{DrawList, ManifestEntry, ModelIdentity, PartTable, PlacedScene};
use glam::{DAffine3, DVec3};

use super::navigation_data::{CollisionData, NavigationData};
use super::picking::{Hit, PickQuery};
use super::scene_bvh::{CollisionGeometry, Ray, SceneBvh};
use crate::sun::SceneSun;

/// A model's camera that is at least this many metres from the origin is not a viewpoint.
const MAX_CAMERA_DISTANCE: f64 = 1e8;

/// A scene as navigation sees it. Clones share the BVH.
#[derive(Clone)]
pub struct NavigationScene {
    /// The diagonal of the scene in metres, excluding outliers such as a wide ground plane.
    pub extent: f64,
    /// In order: the start, the config's viewpoints, the model's cameras, and any saved viewpoints.
    pub viewpoints: Vec<Viewpoint>,
    /// What the loader passed over or changed in the scene.
    pub warnings: Arc<[String]>,
    /// The scene's parts.
    pub parts: Arc<PartTable>,
    /// The name of the scene in messages, such as `house.glb and 2 more`.
    pub label: String,
    /// The identity of the main model.
    pub identity: ModelIdentity,
    /// The transform from the coordinates in the main model's file to world space.
    pub world_from_model: Similarity,
    /// The value of `world_from_model` under the placement rules of version 1 viewpoint files.
    pub version_1_world_from_model: Similarity,
    /// The scene's sun.
    pub sun: SceneSun,
    /// The ratio of the displayed size to the model's true size.
    pub(crate) display_scale: f64,
    /// The config's unit of length.
    pub(crate) unit: LengthUnit,
    /// Whether the model may be in another unit, which would make its true lengths wrong.
    pub(crate) is_unit_suspect: bool,
    pub(super) placement_settings: PlacementSettings,
    /// The files of all models. Scenes with the same files have the same parts.
    pub(super) model_contents: Vec<ManifestEntry>,
    configured_viewpoint_count: usize,
    /// The BVH's input, until its build starts. A large scene's BVH is built only on demand,
    /// because most nodes never lead and so never cast a ray.
    pending_geometry: Arc<Mutex<Option<CollisionGeometry>>>,
    bvh: Arc<OnceLock<SceneBvh>>,
}

impl NavigationScene {
    /// Copies the triangles of `scene`. Builds their BVH too if the scene is small.
    pub fn new(scene: &PlacedScene, config: &Config) -> Self {
        Self::from_data(NavigationData::new(scene, false), scene.list_warnings(), config)
    }

    pub(crate) fn from_data(data: NavigationData, warnings: Vec<String>, config: &Config) -> Self {
        let mut viewpoints = vec![Viewpoint::new("start", Similarity::default())];
        viewpoints.extend(config.list_model_viewpoints());
        let configured_viewpoint_count = viewpoints.len() - 1;
        for (index, camera) in data.cameras.iter().enumerate() {
            let world_from_room = align_room_to_camera(camera, config.view.head);
            if world_from_room.pose.position.length() < MAX_CAMERA_DISTANCE {
                viewpoints.push(Viewpoint::new(format!("camera {}", index + 1), world_from_room));
            }
        }
        let (pending_geometry, bvh) = match data.collision {
            CollisionData::Pending(geometry) => (Some(geometry), OnceLock::new()),
            CollisionData::Built(bvh) => (None, OnceLock::from(bvh)),
        };
        Self {
            extent: data.extent,
            viewpoints,
            warnings: warnings.into(),
            parts: Arc::new(data.parts),
            label: data.manifest.display_name(),
            identity: data.identity,
            world_from_model: data.world_from_model,
            version_1_world_from_model: data.version_1_world_from_model,
            sun: SceneSun::new(&config.scene, data.default_sun_direction),
            display_scale: data.display_scale,
            unit: config.coordinates.unit,
            is_unit_suspect: data.is_unit_suspect,
            placement_settings: config.scene.to_placement_settings(),
            model_contents: data.manifest.model_entries().cloned().collect(),
            configured_viewpoint_count,
            pending_geometry: Arc::new(Mutex::new(pending_geometry)),
            bvh: Arc::new(bvh),
        }
    }

    /// Returns a clone whose configured viewpoints are those of `config`.
    pub fn with_config(&self, config: &Config) -> Self {
        let mut scene = self.clone();
        let configured_range = 1..1 + self.configured_viewpoint_count;
        let viewpoints = config.list_model_viewpoints();
        scene.configured_viewpoint_count = viewpoints.len();
        scene.viewpoints.splice(configured_range, viewpoints);
        scene
    }

    fn take_pending_geometry(&self) -> Option<CollisionGeometry> {
        self.pending_geometry.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Builds the BVH on the calling thread, unless its build has already started.
    pub fn build_bvh(&self) {
        if let Some(geometry) = self.take_pending_geometry() {
            _ = self.bvh.set(SceneBvh::build(geometry));
        }
    }

    /// Starts the BVH build in the background if necessary, and returns whether it has finished.
    pub fn poll_bvh(&self) -> bool {
        if let Some(geometry) = self.take_pending_geometry() {
            let bvh = Arc::clone(&self.bvh);
            // In rayon's global pool, the build would delay each frame's skinning until it ends.
            cave_scene::spawn_in_background_pool(move || {
                let required_bytes = geometry.estimate_build_bytes();
                _ = bvh.set(SceneBvh::build_within_memory(geometry, required_bytes));
            });
        }
        self.bvh.get().is_some()
    }

    /// Returns the nearest hit of a ray in world space, whose `direction` is a unit vector. It
    /// never blocks: until the BVH is built, the ray hits only the props in `draw_list`.
    pub fn cast_ray(&self, origin: DVec3, direction: DVec3, draw_list: &DrawList) -> Option<Hit> {
        let bvh = if self.poll_bvh() { self.bvh.get() } else { None };
        let query =
            PickQuery { ray: Ray { origin, direction }, bvh, parts: &self.parts, draw_list };
        query.find_nearest_hit()
    }

    #[cfg(test)]
    pub(super) fn was_bvh_built_in_background(&self) -> Option<bool> {
        self.bvh.get().map(|bvh| bvh.was_built_in_background)
    }
}

/// Returns the level transform of the room that puts the room-space point `head_position` at
/// `camera`, with the camera's heading.
fn align_room_to_camera(camera: &DAffine3, head_position: DVec3) -> Similarity {
    let camera_rotation = Pose::look_at(DVec3::ZERO, -camera.z_axis, camera.y_axis).rotation;
    let pose = Pose { position: DVec3::ZERO, rotation: extract_heading(camera_rotation) };
    Similarity::from(pose).pinned(head_position, camera.translation)
}
