//! A scene whose files are known, and which is decoded only if the cache lacks its prepared form.

use std::path::PathBuf;
use std::time::Duration;

use cave_room::config::Config;
use cave_room::file_io::InputError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::scene_loading::{check_manifest, load_from_disk};
use super::source_record::{SourceRecord, is_worth_caching};
use super::{PlacedScene, list_warnings, log_warnings};
use crate::content::{CacheIndex, ContentPaths, Manifest, PreparedCache, SceneDescriptor};
use crate::formats::ProgressCallback;
use crate::identity::hash_source_path;

/// The time to wait for another process that is storing an entry.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The files of a scene, and the config that places them.
pub struct SceneSource {
    /// The files of the scene.
    pub manifest: Manifest,
    /// The paths of those files on this machine.
    pub paths: ContentPaths,
    config: Config,
    /// The warnings of a scene that the config names. Those of a manifest are not known yet.
    warnings: Option<Vec<String>>,
    decoded_scene: Option<PlacedScene>,
}

/// What a load from the disk yields besides the scene's content.
#[derive(Serialize, Deserialize)]
struct SceneSummary {
    manifest: Manifest,
    paths: ContentPaths,
    warnings: Vec<String>,
}

/// A value that was computed from a scene.
#[derive(Serialize, Deserialize)]
pub struct Prepared<T> {
    /// The result of the preparation.
    pub value: T,
    /// The scene's warnings.
    warnings: Vec<String>,
}

impl<T> Prepared<T> {
    /// Returns the scene's warnings as [`PlacedScene::list_warnings`] does.
    pub fn list_warnings(&self) -> Vec<String> {
        list_warnings(&self.warnings)
    }
}

impl SceneSource {
    /// Finds the files of the scene that `config` names, as [`PlacedScene::load`] does. They are read
    /// only if the user's cache has no record of them, or if one of them has changed.
    pub fn open(config: &Config, on_progress: ProgressCallback) -> Result<Self, InputError> {
        Self::open_with_index(&CacheIndex::for_user(), config, on_progress)
    }

    pub(crate) fn open_with_index(
        index: &CacheIndex,
        config: &Config,
        on_progress: ProgressCallback,
    ) -> Result<Self, InputError> {
        let record = find_summary_record(index, config);
        if let Some(summary) = record.load(&config.scene.search_directories) {
            return Ok(Self::from_summary(summary, config, None));
        }
        let (scene, access_log) = load_from_disk(config, on_progress)?;
        let summary = SceneSummary {
            manifest: scene.manifest.clone(),
            paths: scene.paths.clone(),
            warnings: scene.model.warnings.clone(),
        };
        if is_worth_caching(&scene.model, &scene.paths) {
            record.store(&scene.manifest, &access_log, &summary);
        }
        Ok(Self::from_summary(summary, config, Some(scene)))
    }

    fn from_summary(
        summary: SceneSummary,
        config: &Config,
        decoded_scene: Option<PlacedScene>,
    ) -> Self {
        let SceneSummary { manifest, paths, warnings } = summary;
        Self { manifest, paths, config: config.clone(), warnings: Some(warnings), decoded_scene }
    }

    /// Describes the scene that [`PlacedScene::load_from_manifest`] returns, and reads no file.
    pub fn from_manifest(manifest: Manifest, paths: ContentPaths, config: &Config) -> Self {
        Self { manifest, paths, config: config.clone(), warnings: None, decoded_scene: None }
    }

    /// Returns what another node needs to reproduce this scene with `config`.
    pub fn to_descriptor(&self, config: &Config) -> SceneDescriptor {
        SceneDescriptor::new(self.manifest.clone(), config)
    }

    /// Returns the warnings of a scene from [`Self::open`], as [`PlacedScene::list_warnings`] does.
    pub fn list_warnings(&self) -> Vec<String> {
        list_warnings(self.warnings.as_deref().unwrap_or_default())
    }

    /// Returns the result of `prepare` for this scene, from `cache` if possible. `settings` must have
    /// everything besides the scene that determines the result. The scene's warnings are logged.
    pub fn load_or_prepare<T: Serialize + DeserializeOwned, E: From<InputError>>(
        mut self,
        cache: &PreparedCache,
        settings: &impl Serialize,
        on_progress: ProgressCallback,
        prepare: impl FnOnce(PlacedScene) -> Result<T, E>,
    ) -> Result<Prepared<T>, E> {
        let inputs = (&self.manifest, format_placement_inputs(&self.config), settings);
        let input_hash = blake3::hash(&postcard::to_vec(&inputs).unwrap_or_default());
        if let Some(Prepared { value, warnings }) = cache.load(input_hash) {
            // Only a search on this machine can tell why a dependency is missing.
            let warnings = self.warnings.unwrap_or(warnings);
            if self.decoded_scene.is_none() {
                log_warnings(&self.manifest, &warnings);
            }
            return Ok(Prepared { value, warnings });
        }
        let scene = self.take_or_decode_scene(on_progress)?;
        let is_cached = is_worth_caching(&scene.model, &scene.paths);
        let warnings = scene.model.warnings.clone();
        let mut prepared = Prepared { value: prepare(scene)?, warnings: warnings.clone() };
        if is_cached {
            prepared = cache.load_or_build(&self.manifest, input_hash, LOCK_TIMEOUT, || prepared);
        }
        Ok(Prepared { value: prepared.value, warnings })
    }

    fn take_or_decode_scene(
        &mut self,
        on_progress: ProgressCallback,
    ) -> Result<PlacedScene, InputError> {
        let Self { manifest, paths, config, warnings, decoded_scene } = self;
        if let Some(scene) = decoded_scene.take() {
            Ok(scene)
        } else if warnings.is_some() {
            check_manifest(PlacedScene::load(config, on_progress)?, manifest)
        } else {
            PlacedScene::load_from_manifest(manifest, paths, config, on_progress)
        }
    }
}

fn find_summary_record(index: &CacheIndex, config: &Config) -> SourceRecord {
    let scene = &config.scene;
    let model_files: Vec<&PathBuf> = scene.model_files().collect();
    let source_path_hash = model_files.first().and_then(|path| hash_source_path(path));
    let files = (&scene.file, model_files, &scene.environment, &scene.search_directories);
    // The warnings depend on the placement.
    let inputs = ("summary", files, source_path_hash, format_placement_inputs(config));
    let paths = scene.files().chain(&scene.search_directories).map(PathBuf::as_path);
    SourceRecord::new(index, config, paths, inputs)
}

/// Returns all of `config` that determines a [`PlacedScene`], given its files.
fn format_placement_inputs(config: &Config) -> String {
    let Config { scene, room, view, .. } = config;
    let settings = [scene.to_placement_settings(), scene.to_version_1_placement_settings()];
    // The debug format of a float is exact.
    format!("{:?}", (settings, &scene.animation, room, view.head, view.near, view.far))
}
