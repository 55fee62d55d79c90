//! Loads the files that a config or a manifest lists, and merges them into a [`PlacedScene`].

use std::path::Path;

use cave_geometry::Similarity;
use cave_room::config::{Config, LengthUnit, UpAxis};
use cave_room::file_io::InputError;

use super::layout::{SceneLayout, place_builtin_scene, place_scene};
use super::{PlacedScene, log_warnings};
use crate::content::{ContentPaths, Manifest, ManifestEntry};
use crate::environment_map::Environment;
use crate::formats::{self, AccessLog, ModelSource, ProgressCallback};
use crate::identity::{ModelIdentity, hash_source_path};
use crate::model_loader::load_validated_model;

/// The sources of `scene.file`, `scene.models` and `scene.environment`.
struct SceneSources<'a> {
    main_model: Option<ModelSource<'a>>,
    additional_models: Vec<ModelSource<'a>>,
    environment: Option<ModelSource<'a>>,
    source_path_hash: Option<String>,
}

impl PlacedScene {
    /// Loads and places the models that `config` names, or the built-in scene if it names none.
    /// Warnings are logged as well as returned in the model. `config` is the result of
    /// [`apply_model_settings`](super::apply_model_settings).
    pub fn load(config: &Config, on_progress: ProgressCallback) -> Result<Self, InputError> {
        let (scene, _) = load_from_disk(config, on_progress)?;
        Ok(scene)
    }

    /// Loads the files of `manifest`, whose contents are at `paths`, and places them as `config`
    /// specifies. Fails if a file no longer has the content that `manifest` lists.
    pub fn load_from_manifest(
        manifest: &Manifest,
        paths: &ContentPaths,
        config: &Config,
        on_progress: ProgressCallback,
    ) -> Result<Self, InputError> {
        let to_source = |entry| ModelSource::Manifest { entry, paths };
        let sources = SceneSources {
            main_model: manifest.model.as_ref().map(to_source),
            additional_models: manifest.additional_models.iter().map(to_source).collect(),
            environment: manifest.environment.as_ref().map(to_source),
            source_path_hash: manifest.source_path_hash.clone(),
        };
        let (scene, _) = load_sources(sources, config, on_progress)?;
        check_manifest(scene, manifest)
    }

    /// Loads one model and treats its coordinates as room space, for a caller that places it itself.
    /// Unlike [`Self::from_model`], it records the manifest, which the cache requires.
    pub fn load_unplaced(path: &Path, on_progress: ProgressCallback) -> Result<Self, InputError> {
        let source = ModelSource::Disk { path, search_directories: &[] };
        let (model, files) = load_validated_model(source, on_progress)?;
        let manifest = Manifest { model: Some(files.entry), ..Manifest::default() };
        Ok(Self { manifest, paths: files.paths, ..Self::from_model(model) })
    }
}

/// Implements [`PlacedScene::load`], and also returns what the loaders found on the disk.
pub(super) fn load_from_disk(
    config: &Config,
    on_progress: ProgressCallback,
) -> Result<(PlacedScene, AccessLog), InputError> {
    let settings = &config.scene;
    let to_source =
        |path| ModelSource::Disk { path, search_directories: &settings.search_directories };
    let sources = SceneSources {
        main_model: settings.file.as_deref().map(to_source),
        additional_models: settings
            .models
            .iter()
            .map(|entry| to_source(entry.file.as_path()))
            .collect(),
        environment: settings.environment.as_deref().map(to_source),
        source_path_hash: settings.model_files().next().and_then(|path| hash_source_path(path)),
    };
    load_sources(sources, config, on_progress)
}

/// Returns `scene` if it was loaded from the files of `expected_manifest`.
pub(super) fn check_manifest(
    scene: PlacedScene,
    expected_manifest: &Manifest,
) -> Result<PlacedScene, InputError> {
    if scene.manifest != *expected_manifest {
        return Err(InputError::new(format!(
            "{}: one of the scene's files has changed or is missing",
            scene.manifest.display_name()
        )));
    }
    Ok(scene)
}

fn load_sources(
    sources: SceneSources,
    config: &Config,
    on_progress: ProgressCallback,
) -> Result<(PlacedScene, AccessLog), InputError> {
    let mut merger = ModelMerger::new(config, sources.source_path_hash.clone(), on_progress);
    let mut manifest =
        Manifest { source_path_hash: sources.source_path_hash, ..Manifest::default() };
    if let Some(source) = sources.main_model {
        manifest.model = Some(merger.add_model(source, None)?);
    }
    for (source, index) in sources.additional_models.into_iter().zip(0..config.scene.models.len()) {
        manifest.additional_models.push(merger.add_model(source, Some(index))?);
    }

    let mut scene = match merger.scene {
        Some(scene) => place_scene(scene, config, &merger.layout, &merger.version_1_layout),
        None => place_builtin_scene(config),
    };
    scene.manifest = manifest;
    scene.paths = merger.paths;
    if let Some(source) = sources.environment {
        merger.access_log.append(load_environment(source, &mut scene)?);
    }

    let scene_name = scene.manifest.display_name();
    log_warnings(&scene.manifest, &scene.model.warnings);
    match scene.model.validate() {
        Ok(()) => Ok((scene, merger.access_log)),
        Err(error) => Err(InputError::new(format!("{scene_name}, after placement: {error}"))),
    }
}

/// Loads models one by one, converts each to metres with Y up, and merges them.
struct ModelMerger<'a> {
    animation: Option<&'a str>,
    on_progress: ProgressCallback<'a>,
    source_path_hash: Option<String>,
    scene: Option<PlacedScene>,
    paths: ContentPaths,
    access_log: AccessLog,
    layout: SceneLayout,
    version_1_layout: SceneLayout,
}

impl<'a> ModelMerger<'a> {
    fn new(
        config: &'a Config,
        source_path_hash: Option<String>,
        on_progress: ProgressCallback<'a>,
    ) -> Self {
        Self {
            animation: config.scene.animation.as_deref(),
            on_progress,
            source_path_hash,
            scene: None,
            paths: ContentPaths::new(),
            access_log: AccessLog::default(),
            layout: SceneLayout::new(config.scene.to_placement_settings()),
            version_1_layout: SceneLayout::new(config.scene.to_version_1_placement_settings()),
        }
    }

    /// `entry_index` is an index into `scene.models`, or `None` for `scene.file`.
    fn add_model(
        &mut self,
        source: ModelSource,
        entry_index: Option<usize>,
    ) -> Result<ManifestEntry, InputError> {
        let (mut model, files) = load_validated_model(source, self.on_progress)?;
        let identity = self
            .scene
            .is_none()
            .then(|| ModelIdentity::new(&model, &files.entry, self.source_path_hash.take()));
        self.version_1_layout.add_model(&model, entry_index);
        let scene_from_model = self.layout.add_model(&model, entry_index);

        model.start_animation(self.animation);
        if let Some(scene) = &self.scene {
            model.adopt_local_frame(&scene.model);
        }
        model.transform(scene_from_model);
        model.unit = Some(LengthUnit::METRE);
        model.up_axis = Some(UpAxis::Y);
        if let Some(scene) = &mut self.scene {
            scene.model.merge(model);
        } else {
            self.scene = Some(PlacedScene {
                identity: identity.unwrap_or_default(),
                world_from_model: Similarity::from_affine(scene_from_model),
                ..PlacedScene::from_model(model)
            });
        }
        self.paths.extend(files.paths);
        self.access_log.append(files.access_log);
        Ok(files.entry)
    }
}

/// Reads the environment map at `path`, and returns its manifest entry and its local path.
pub fn read_environment_entry(path: &Path) -> Result<(ManifestEntry, ContentPaths), InputError> {
    let (_, files) = formats::read_source(ModelSource::Disk { path, search_directories: &[] })?;
    Ok((files.entry, files.paths))
}

fn load_environment(source: ModelSource, scene: &mut PlacedScene) -> Result<AccessLog, InputError> {
    let (bytes, files) = formats::read_source(source)?;
    let environment = Environment::decode(&bytes)
        .map_err(|error| InputError::new(format!("{}: {error}", files.entry.name)))?;
    scene.environment = Some(environment);
    scene.manifest.environment = Some(files.entry);
    scene.paths.extend(files.paths);
    Ok(files.access_log)
}
