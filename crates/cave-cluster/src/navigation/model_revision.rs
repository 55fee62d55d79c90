//! Relates a scene to the one that it replaces, if both show the same model.

use cave_geometry::Similarity;
use cave_scene::Part;

use super::navigation_scene::NavigationScene;

/// Two files that share no geometry, and whose displayed scales differ by more than this factor, are
/// in different units. Positions in one then mean nothing in the other.
const MAX_UNRELATED_SCALE_RATIO: f64 = 10.0;

/// A scene change that keeps the model: a new revision of its file, or other `[scene]` settings.
#[derive(Clone, Copy)]
pub struct ModelRevision<'a> {
    /// Maps a position in the previous scene to the same position on the model in this one.
    pub new_from_old: Similarity,
    old_scene: &'a NavigationScene,
    new_scene: &'a NavigationScene,
}

impl<'a> ModelRevision<'a> {
    /// Returns `None` if the scenes show different models.
    pub(crate) fn between(
        old_scene: &'a NavigationScene,
        new_scene: &'a NavigationScene,
    ) -> Option<Self> {
        // An unchanged placement must not add rounding errors.
        let new_from_old = if old_scene.world_from_model == new_scene.world_from_model {
            Similarity::default()
        } else {
            new_scene.world_from_model * old_scene.world_from_model.inverse()
        };
        let (old_identity, new_identity) = (&old_scene.identity, &new_scene.identity);
        let scale_ratio = new_from_old.scale.max(new_from_old.scale.recip());
        let has_same_coordinates = scale_ratio <= MAX_UNRELATED_SCALE_RATIO
            || old_identity.has_shared_geometry(new_identity);
        let revision = Self { new_from_old, old_scene, new_scene };
        (old_identity.is_same_model(new_identity) && has_same_coordinates).then_some(revision)
    }

    /// Returns the parts of this scene that correspond to `old_parts`, in the same order. If the
    /// model's files have changed, parts are matched by name, and those without a match are omitted.
    pub fn map_parts(&self, old_parts: &[Part]) -> Vec<Part> {
        if self.old_scene.model_contents == self.new_scene.model_contents {
            return old_parts.to_vec();
        }
        self.old_scene.parts.match_parts_by_name(old_parts, &self.new_scene.parts)
    }

    /// Returns whether the user has changed the unit, axes or placement. A room that moved with the
    /// model would hide that change.
    pub(crate) fn has_new_placement_settings(&self) -> bool {
        self.old_scene.placement_settings != self.new_scene.placement_settings
            && self.new_from_old != Similarity::default()
    }
}
