//! The scenes that a node has loaded, as the scene loader publishes them.

use std::sync::Arc;

use cave_scene::SceneId;

use crate::frame_lock::SceneAvailability;
use crate::navigation::NavigationScene;

/// The ids and the navigation data of a node's active and staged scenes. They are published as one
/// value, so that a reader never sees an id without its data.
#[derive(Clone, Default)]
pub struct LoadedScenes {
    /// The scene ids and load failures that the node's heartbeats report.
    pub availability: SceneAvailability,
    /// The navigation data of `availability.active`.
    pub active_navigation: Option<Arc<NavigationScene>>,
    /// The navigation data of `availability.staged`.
    pub staged_navigation: Option<Arc<NavigationScene>>,
}

impl LoadedScenes {
    /// Returns the navigation data of `scene`, or else that of another revision of the same files.
    ///
    /// The staged scene is searched too, because the leader computes the first frame of a scene
    /// before its frame loop switches to it.
    pub fn find_navigation_scene(&self, scene: SceneId) -> Option<Arc<NavigationScene>> {
        let SceneAvailability { active, staged, .. } = self.availability;
        let has_same_content = |id: SceneId| id.has_same_content(scene);
        if staged != Some(scene) && active.is_some_and(has_same_content) {
            self.active_navigation.clone()
        } else if staged.is_some_and(has_same_content) {
            self.staged_navigation.clone()
        } else {
            None
        }
    }
}
