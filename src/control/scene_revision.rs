//! Applies a saved `[scene]` section to the scene that the room shows.

use anyhow::Result;
use cave_room::config::Config;
use cave_scene::read_environment_entry;

use super::scene_change::{SceneFiles, read_scene};

/// Returns the room's `scene` after the config has changed from `previous` to `saved`. The room keeps
/// its model, which `cave load` may have replaced, unless `saved` names another.
pub async fn apply_saved_scene(
    mut scene: SceneFiles,
    previous: &Config,
    saved: &Config,
) -> Result<SceneFiles> {
    let settings = &scene.descriptor.settings;
    let shows_configured_files =
        settings.own.is_configured_model() && saved.scene.model_files().next().is_some();
    let has_new_directories = previous.scene.search_directories != saved.scene.search_directories;
    if previous.has_different_models(saved) || (has_new_directories && shows_configured_files) {
        return read_scene(saved.clone(), |_| {}).await;
    }
    if previous.scene.environment != saved.scene.environment && !settings.own.has_environment {
        scene.descriptor.manifest.environment = None;
        if let Some(path) = saved.scene.environment.clone() {
            let (entry, paths) =
                tokio::task::spawn_blocking(move || read_environment_entry(&path)).await??;
            scene.descriptor.manifest.environment = Some(entry);
            scene.paths.extend(paths);
        }
    }
    if previous.has_different_scene(saved) {
        scene.descriptor.settings = saved.scene.apply_to_models_of(settings)?;
    }
    Ok(scene)
}
