//! Loads the room, and reloads it on a background thread when a file changes or is dropped on the
//! window.

use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use cave_cluster::dyn_app::DynApp;
use cave_cluster::local_runner::{Interaction, LocalAppRunner};
use cave_cluster::scene_preparation::AppScene;
use cave_render::{Gpu, RenderSettings, Renderer};
use cave_room::config::{Config, DEFAULT_CONFIG, LOCAL_CONFIG, ModelAxes, get_model_settings_path};
use cave_room::file_io::InputError;
use cave_scene::{Model, SceneSource, apply_model_settings};
use tracing::{info, warn};

use crate::platform::{FileWatcher, create_progress_callback};

/// What a room is loaded from.
#[derive(Clone)]
pub struct RoomSource {
    /// The application that runs in the room.
    pub app: &'static DynApp,
    /// `None` selects the built-in config.
    pub config_path: Option<PathBuf>,
    /// A model that replaces those of the config.
    pub model_path: Option<PathBuf>,
    /// The values of `--units` and `--up`, which apply only to the first model.
    pub model_axes: ModelAxes,
}

impl RoomSource {
    /// Reads the config, without applying `model_path` to it.
    pub fn read_config(&self) -> Result<Config, InputError> {
        match &self.config_path {
            Some(path) => Config::load(path).map(crate::store::apply_stored_edits),
            None => Ok(Config::parse(DEFAULT_CONFIG, Path::new(LOCAL_CONFIG))?),
        }
    }

    /// Returns the config's path, or else the path at which a new config replaces the built-in one.
    fn get_watched_config_path(&self) -> PathBuf {
        self.config_path.clone().unwrap_or_else(|| LOCAL_CONFIG.into())
    }

    fn list_scene_paths(&self, config: &Config) -> Vec<PathBuf> {
        let mut scene = config.scene.clone();
        scene.replace_models(self.model_path.clone());
        let settings_paths = scene.model_files().map(|path| get_model_settings_path(path));
        scene.files().cloned().chain(settings_paths).collect()
    }

    fn create_watcher(&self, config: &Config) -> FileWatcher {
        let mut watcher = FileWatcher::new([self.get_watched_config_path()]);
        watcher.add_paths(self.list_scene_paths(config));
        watcher
    }
}

/// A room that is ready to draw.
pub struct LoadedRoom {
    pub source: RoomSource,
    /// The config as it is in its file, but with curved walls replaced by flat ones.
    pub config: Config,
    pub renderer: Renderer,
    pub runner: LocalAppRunner,
    pub warnings: Vec<String>,
    /// Whether the scene or the application changes with time, without any input.
    pub is_animated: bool,
}

impl LoadedRoom {
    fn load(gpu: &Gpu, source: RoomSource, config: &Config) -> Result<Self> {
        for warning in &config.warnings {
            warn!("{warning}");
        }
        let mut scene_config = config.clone();
        scene_config.scene.replace_models(source.model_path.clone());
        scene_config.scene.own.options = source.model_axes;
        let scene_config = apply_model_settings(&scene_config)?;
        let on_progress = create_progress_callback();
        let scene_source = SceneSource::open(&scene_config, &on_progress)?;
        let AppScene { navigation_scene, render_scene: scene } = AppScene::load(
            source.app,
            scene_source,
            &scene_config,
            gpu.has_block_compression(),
            &on_progress,
            |_| anyhow::Ok(()),
        )?;

        let mut warnings = config.warnings.clone();
        warnings
            .extend(navigation_scene.warnings.iter().map(|warning| format!("model: {warning}")));
        let runner =
            LocalAppRunner::new(source.app, navigation_scene, &scene_config, Interaction::Wand);
        let is_animated = !source.app.is_event_driven
            || !scene.orbiting_objects.is_empty()
            || !scene.rigs.is_empty();
        // Most of its views have one eye.
        let settings = RenderSettings::from_config(&scene_config).with_projectors([]);
        let renderer = gpu.with_error_scope(|| Renderer::new(gpu, settings, scene))?;
        let config = config.clone().with_flat_walls();
        Ok(Self { source, config, renderer, runner, warnings, is_animated })
    }
}

pub struct RoomLoader {
    gpu: Gpu,
    /// Watches the files of the current room and of the last attempt to replace it.
    watcher: FileWatcher,
    /// The files that were dropped on the window since the last attempt.
    dropped_paths: Vec<PathBuf>,
    /// Watches the dropped files of the last attempt. If it failed, saving one of them counts as
    /// dropping it again.
    previous_drop_watcher: FileWatcher,
    load_thread: Option<JoinHandle<Result<LoadedRoom>>>,
}

impl RoomLoader {
    /// Loads the first room on the calling thread, and starts watching its files.
    pub fn start(gpu: &Gpu, source: RoomSource) -> Result<(Self, LoadedRoom)> {
        let config = source.read_config()?;
        let loader = Self {
            gpu: gpu.clone(),
            watcher: source.create_watcher(&config),
            dropped_paths: Vec::new(),
            previous_drop_watcher: FileWatcher::default(),
            load_thread: None,
        };
        Ok((loader, LoadedRoom::load(gpu, source, &config)?))
    }

    pub fn is_loading(&self) -> bool {
        self.load_thread.is_some()
    }

    /// Queues a config or a model that was dropped on the window.
    pub fn add_dropped_file(&mut self, path: PathBuf) {
        self.dropped_paths.push(path);
    }

    /// Starts a reload if one is due. Returns the room that replaces `current`, or the error, when
    /// a reload has ended. It does not wait for the load thread.
    pub fn poll_reload(&mut self, current: &LoadedRoom) -> Option<Result<LoadedRoom>> {
        if let Some(thread) = self.load_thread.take_if(|thread| thread.is_finished()) {
            let result = thread.join();
            return Some(result.unwrap_or_else(|_| Err(anyhow!("the load thread panicked"))));
        }
        if self.is_loading() {
            return None;
        }
        if self.dropped_paths.is_empty() {
            let has_changed = self.watcher.poll_change();
            if !has_changed {
                return None;
            }
            self.dropped_paths = self.previous_drop_watcher.find_changed_paths();
        }
        match self.start_reload(current) {
            Ok(()) => None,
            Err(error) => Some(Err(error)),
        }
    }

    fn start_reload(&mut self, current: &LoadedRoom) -> Result<()> {
        let dropped_paths = std::mem::take(&mut self.dropped_paths);
        self.previous_drop_watcher = FileWatcher::new(dropped_paths.iter().cloned());
        let (mut dropped_configs, other_paths): (Vec<_>, Vec<_>) =
            dropped_paths.into_iter().partition(|path| has_extension(path, "toml"));
        dropped_configs
            .retain(|path| other_paths.iter().all(|model| get_model_settings_path(model) != *path));
        // A model's textures and buffers may be dropped together with it.
        let dropped_model = other_paths.into_iter().max_by_key(|path| Model::can_load(path));
        let config_path = dropped_configs
            .pop()
            .or_else(|| current.source.config_path.clone())
            .or_else(|| Some(PathBuf::from(LOCAL_CONFIG)).filter(|path| path.exists()));
        let mut source = RoomSource {
            app: current.source.app,
            config_path,
            model_path: None,
            model_axes: ModelAxes::default(),
        };

        // The new config is watched before it is read, so that correcting an error reloads it.
        self.watcher = current.source.create_watcher(&current.config);
        self.watcher.add_paths([source.get_watched_config_path()]);
        let config = source.read_config()?;

        // A model that was dropped or given with `--scene` stays until the config names another.
        if dropped_model.is_some() {
            source.model_path = dropped_model;
        } else if config.scene.file == current.config.scene.file {
            source.model_path = current.source.model_path.clone();
            source.model_axes = current.source.model_axes;
        }
        self.watcher.add_paths(source.list_scene_paths(&config));

        info!("reloading the room");
        let gpu = self.gpu.clone();
        let builder = thread::Builder::new().name("room loader".into());
        self.load_thread = Some(builder.spawn(move || LoadedRoom::load(&gpu, source, &config))?);
        Ok(())
    }
}

/// Returns whether `path` has `extension`, in any letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}
