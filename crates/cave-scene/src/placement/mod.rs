//! The second stage of a scene: the configured models, merged and placed in room space.

mod auto_placement;
mod layout;
mod machine_part_check;
#[cfg(test)]
mod machine_part_tests;
mod model_settings;
mod outliers;
mod scene_loading;
mod scene_source;
mod source_record;
#[cfg(test)]
mod tests;
mod unit_check;
mod visibility_check;

use cave_geometry::Similarity;
use cave_room::config::Config;
use glam::DAffine3;

pub use self::model_settings::apply_model_settings;
pub use self::scene_loading::read_environment_entry;
pub use self::scene_source::{Prepared, SceneSource};
use crate::content::{ContentPaths, Manifest, SceneDescriptor};
use crate::environment_map::Environment;
use crate::identity::ModelIdentity;
use crate::model::Model;

/// The maximum number of warnings that [`PlacedScene::list_warnings`] returns in full.
const MAX_LISTED_WARNINGS: usize = 50;

/// A scene in room space (metres, with Y up), with the record of the files that it came from.
#[derive(Clone)]
pub struct PlacedScene {
    /// The content of all of its model files. Its warnings include those of the placement.
    pub model: Model,
    /// The environment map that replaces the built-in sky and sun.
    pub environment: Option<Environment>,
    /// The fraction of light that fog absorbs per metre.
    pub fog_density: f32,
    /// The ratio of its displayed size to its true size.
    pub display_scale: f64,
    /// Whether the models' size suggests that they are not in the unit that they were read in.
    pub is_unit_suspect: bool,
    /// The identity of the main model, which is `scene.file` or else the first of `scene.models`.
    pub identity: ModelIdentity,
    /// The transform from the coordinates in the main model's file to those of `model`.
    pub world_from_model: Similarity,
    /// The value of `world_from_model` under the placement rules of version 1 viewpoint files.
    pub version_1_world_from_model: Similarity,
    /// The files that it was loaded from.
    pub manifest: Manifest,
    /// The paths of those files on this machine.
    pub paths: ContentPaths,
}

impl Default for PlacedScene {
    fn default() -> Self {
        Self::from_model(Model::default())
    }
}

impl PlacedScene {
    /// Wraps a model whose coordinates are already in room space. The manifest is empty.
    pub fn from_model(model: Model) -> Self {
        Self {
            model,
            environment: None,
            fog_density: 0.0,
            display_scale: 1.0,
            is_unit_suspect: false,
            identity: ModelIdentity::default(),
            world_from_model: Similarity::default(),
            version_1_world_from_model: Similarity::default(),
            manifest: Manifest::default(),
            paths: ContentPaths::new(),
        }
    }

    /// Returns what another node needs to reproduce this scene, which was loaded with `config`.
    pub fn to_descriptor(&self, config: &Config) -> SceneDescriptor {
        SceneDescriptor::new(self.manifest.clone(), config)
    }

    /// Returns the scene's name for messages, if it was loaded from files.
    pub fn to_label(&self) -> Option<String> {
        self.manifest.entries().next().map(|_| self.manifest.display_name())
    }

    /// Returns the warnings for display. They may quote a model file, so control characters are
    /// replaced by `?`.
    pub fn list_warnings(&self) -> Vec<String> {
        list_warnings(&self.model.warnings)
    }

    /// Applies `transform`, which must scale uniformly, and updates `display_scale` and
    /// `world_from_model`.
    pub fn transform(&mut self, transform: DAffine3) {
        self.model.transform(transform);
        self.display_scale *= transform.x_axis.length();
        self.world_from_model = Similarity::from_affine(transform) * self.world_from_model;
    }
}

fn list_warnings(warnings: &[String]) -> Vec<String> {
    let listed = warnings.iter().take(MAX_LISTED_WARNINGS);
    let mut lines = Vec::from_iter(listed.map(|warning| warning.replace(char::is_control, "?")));
    if warnings.len() > lines.len() {
        lines.push(format!("{} more warnings are in the log", warnings.len() - lines.len()));
    }
    lines
}

fn log_warnings(manifest: &Manifest, warnings: &[String]) {
    let scene_name = manifest.display_name();
    for warning in warnings {
        tracing::warn!("{scene_name}: {warning}");
    }
}
