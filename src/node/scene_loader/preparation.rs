//! Turns a scene id or the node's config into an update that the frame loop can activate: it fetches
//! the files, decodes them, and prepares and uploads the scene.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Context, Result};
use cave_cluster::dyn_app::DynApp;
use cave_cluster::load_policy::LoadedScenes;
use cave_cluster::navigation::NavigationScene;
use cave_cluster::scene_preparation::AppScene;
use cave_render::{RenderSettings, Renderer};
use cave_room::config::Config;
use cave_room::file_io::InputError;
use cave_scene::{
    CacheIndex, ContentPaths, FileHashes, LoadAbort, Manifest, PlacedScene, RenderScene,
    SceneDescriptor, SceneId, SceneSource, apply_model_settings, run_in_background_pool,
};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tracing::info;

use super::cache_maintenance::CacheMaintenance;
use super::stage_runner::{LoadTarget, StageRunner};
use super::upload::{PipelineWarmup, create_preview_renderers, create_warm_renderers};
use crate::net::{LoadStatus, SceneFetcher};
use crate::node::channels::LoadReport;
use crate::node::local_projectors::ProjectorCache;
use crate::node::render_targets::SceneGpu;
use crate::node::scene_handoff::{PreparedConfig, PreparedScene, SceneHandoff, StagedUpdate};
use crate::node::store_handle::StoreHandle;

/// The result of a successful load.
pub(super) struct LoadedUpdate {
    pub update: StagedUpdate,
    pub navigation: Arc<NavigationScene>,
    pub warmups: Vec<PipelineWarmup>,
}

/// Loads scenes. Its methods block, and report their progress in `load_report`.
pub(super) struct ScenePreparer {
    pub app: &'static DynApp,
    /// The config that the node started with.
    pub config: Config,
    pub gpus: Vec<SceneGpu>,
    pub projectors: ProjectorCache,
    pub room_store: StoreHandle,
    pub runtime: Runtime,
    pub fetcher: SceneFetcher,
    pub load_report: watch::Sender<LoadReport>,
    pub has_read_configured_scene: bool,
    /// The receiver of previews, while the node has windows but no scene.
    pub preview_handoff: Option<Arc<SceneHandoff>>,
    pub stages: StageRunner,
    pub cache_maintenance: CacheMaintenance,
}

impl ScenePreparer {
    pub fn set_status(&self, status: LoadStatus) {
        self.load_report.send_modify(|report| report.status = status);
    }

    /// Loads the scene of `target`. A panic is an error like any other.
    pub fn load_scene(
        &mut self,
        target: LoadTarget,
        loaded: &LoadedScenes,
    ) -> Result<LoadedUpdate> {
        self.stages.target = target;
        let load = || match target {
            LoadTarget::Configured => self.load_configured_scene(),
            LoadTarget::Uploaded(id) => self.load_uploaded_scene(id),
            LoadTarget::Room(id) => self.load_room_scene(id, loaded),
        };
        let result = catch_unwind(AssertUnwindSafe(load))
            .unwrap_or_else(|payload| Err(LoadAbort::from_unwind_payload(payload).into()));
        if result.is_err()
            && let Some(handoff) = &self.preview_handoff
        {
            handoff.offer_preview(Vec::new());
        }
        result
    }

    /// Loads the scene that the node's own config names.
    fn load_configured_scene(&mut self) -> Result<LoadedUpdate> {
        self.set_status(LoadStatus::Loading { label: None });
        let (scene, config) = self.read_configured_scene()?;
        self.prepare_scene(scene, config.with_revision(&config.revision))
    }

    /// Loads a scene of the room, whose descriptor may have to be fetched from a peer.
    fn load_room_scene(&mut self, id: SceneId, loaded: &LoadedScenes) -> Result<LoadedUpdate> {
        self.set_status(LoadStatus::Loading { label: None });
        let descriptor = self.runtime.block_on(self.fetcher.fetch_descriptor(id))?;
        let active = loaded.availability.active;
        self.load_descriptor(&descriptor, loaded).with_context(|| {
            if active.is_some_and(|active| active.has_same_content(id)) {
                "cannot apply the saved config".to_owned()
            } else {
                format!("cannot load {}", descriptor.display_name())
            }
        })
    }

    /// Loads a scene that a client has uploaded into the store.
    fn load_uploaded_scene(&mut self, id: SceneId) -> Result<LoadedUpdate> {
        let descriptor = self.fetcher.store.get_descriptor(id);
        let descriptor = descriptor.context("a later upload has replaced the scene")?;
        self.load_descriptor(&descriptor, &LoadedScenes::default())
    }

    fn load_descriptor(
        &mut self,
        descriptor: &SceneDescriptor,
        loaded: &LoadedScenes,
    ) -> Result<LoadedUpdate> {
        self.cache_maintenance.pin_scene(descriptor);
        let mut config = self.config.with_revision(&descriptor.revision);
        config.scene = descriptor.settings.clone();
        if let Some(update) = self.prepare_revision(descriptor, &config, loaded)? {
            return Ok(update);
        }
        self.set_status(LoadStatus::Loading { label: Some(descriptor.display_name()) });
        if let Some(scene) = self.read_configured_scene_if_equal(descriptor) {
            self.add_to_store(descriptor.clone(), scene.paths.clone());
            return self.prepare_scene(scene, config);
        }
        match self.fetch_and_prepare_scene(descriptor, config.clone(), loaded) {
            // Decoding is the first check that notices a file which a power failure has damaged.
            Err(error)
                if error.is::<InputError>()
                    && self.fetcher.store.delete_corrupt_files(descriptor) =>
            {
                self.fetch_and_prepare_scene(descriptor, config, loaded)
            }
            result => result,
        }
    }

    fn fetch_and_prepare_scene(
        &mut self,
        descriptor: &SceneDescriptor,
        config: Config,
        loaded: &LoadedScenes,
    ) -> Result<LoadedUpdate> {
        let label = descriptor.display_name();
        let on_progress =
            |percent| self.set_status(LoadStatus::Fetching { label: label.clone(), percent });
        let paths = self.runtime.block_on(self.fetcher.fetch_files(descriptor, on_progress))?;
        self.set_status(LoadStatus::Loading { label: Some(label.clone()) });
        self.add_to_store(descriptor.clone(), paths.clone());
        let is_joining = loaded.availability.active.is_none()
            && self.fetcher.cluster.borrow().scene_state.is_some();
        if is_joining && !self.is_configured_builtin_scene(descriptor) {
            info!(
                "showing the room's scene, {label}, instead of this node's; `cave load` changes it"
            );
        }
        let scene = SceneSource::from_manifest(descriptor.manifest.clone(), paths, &config);
        self.prepare_scene(scene, config)
    }

    fn add_to_store(&self, descriptor: SceneDescriptor, paths: ContentPaths) {
        let scene_state = self.fetcher.cluster.borrow().scene_state;
        self.fetcher.store.insert(descriptor, paths, scene_state);
    }

    /// Opens the configured scene, and adds its files to the store. Also returns the config with
    /// the model's own settings.
    fn read_configured_scene(&mut self) -> Result<(SceneSource, Config)> {
        self.has_read_configured_scene = true;
        let config = self.config.clone();
        let config = self.stages.run_stage(move || apply_model_settings(&config))??;
        let scene_config = config.clone();
        let scene = self.stages.run_stage(move || SceneSource::open(&scene_config, &|_| {}))??;
        let descriptor = scene.to_descriptor(&config);
        self.cache_maintenance.pin_scene(&descriptor);
        self.add_to_store(descriptor, scene.paths.clone());
        Ok((scene, config))
    }

    /// Returns the configured scene if it has the contents of `descriptor`, which avoids a download.
    ///
    /// The model's dependencies are found by decoding the local model, never by opening a name that
    /// came from the network. This is tried once; afterwards the store knows those files.
    fn read_configured_scene_if_equal(
        &mut self,
        descriptor: &SceneDescriptor,
    ) -> Option<SceneSource> {
        let local_model = self.config.scene.files().next()?;
        let room_model = descriptor.manifest.entries().next()?;
        let hashes = FileHashes::new(CacheIndex::for_user());
        if self.has_read_configured_scene || !hashes.matches_file(room_model.content, local_model) {
            return None;
        }
        let (scene, config) = self.read_configured_scene().ok()?;
        let local_id = scene.to_descriptor(&config).compute_id();
        local_id.has_same_content(descriptor.compute_id()).then_some(scene)
    }

    /// Returns whether the config names no model, and `descriptor` is the resulting built-in scene.
    fn is_configured_builtin_scene(&self, descriptor: &SceneDescriptor) -> bool {
        let builtin_id = SceneDescriptor::new(Manifest::default(), &self.config).compute_id();
        self.config.scene.files().next().is_none()
            && builtin_id.has_same_content(descriptor.compute_id())
    }

    /// Prepares `descriptor` as a config update, or returns `None` if it cannot reuse the renderers
    /// of the active scene. That requires the same files and the same geometry.
    fn prepare_revision(
        &mut self,
        descriptor: &SceneDescriptor,
        config: &Config,
        loaded: &LoadedScenes,
    ) -> Result<Option<LoadedUpdate>> {
        let id = descriptor.compute_id();
        let active = loaded.availability.active.and_then(|id| self.fetcher.store.get_scene(id));
        let (Some(active), Some(navigation)) = (active, &loaded.active_navigation) else {
            return Ok(None);
        };
        if !active.id.has_same_content(id)
            || !active.descriptor.revision.has_same_gpu_resources(&descriptor.revision)
        {
            return Ok(None);
        }
        let prepared = self.prepare_config(id, config.clone())?;
        self.add_to_store(descriptor.clone(), active.paths.clone());
        Ok(Some(LoadedUpdate {
            update: StagedUpdate::Config(prepared),
            navigation: Arc::new(navigation.with_config(config)),
            warmups: Vec::new(),
        }))
    }

    fn prepare_config(&mut self, id: SceneId, mut config: Config) -> Result<PreparedConfig> {
        let local_node = self.fetcher.local_node;
        let cache = &mut self.projectors;
        let mut load =
            |config: &Config| run_in_background_pool(|| cache.get_or_load(config, local_node));
        let mut ignored_edits = Vec::new();
        if load(&config).is_err() {
            let stored = &self.room_store.get_data().config_edits;
            (config, ignored_edits) =
                config.without_unloadable_edits(stored, |config| load(config).map(drop))?;
        }
        let projectors = load(&config)?;
        self.room_store
            .report_ignored_edits(ignored_edits.iter().map(ToString::to_string).collect());
        let render_settings = RenderSettings::from_config(&config);
        Ok(PreparedConfig { id, config, render_settings, projectors })
    }

    /// Takes `scene` from the cache or prepares it, and uploads it to every GPU.
    fn prepare_scene(&mut self, scene: SceneSource, config: Config) -> Result<LoadedUpdate> {
        let descriptor = scene.to_descriptor(&config);
        let prepared = self.prepare_config(descriptor.compute_id(), config)?;
        let AppScene { navigation_scene, render_scene } =
            self.build_app_scene(scene, prepared.config.clone())?;

        let renderers = self.upload_scene(render_scene, prepared.config.clone())?;
        let mut warmups = Vec::<PipelineWarmup>::new();
        for renderer in &renderers {
            warmups.push(Box::new(renderer.clipped_pipeline_warmup()));
        }
        Ok(LoadedUpdate {
            update: StagedUpdate::Scene(PreparedScene { config: prepared, renderers }),
            navigation: Arc::new(navigation_scene),
            warmups,
        })
    }

    /// A scene that has to be prepared is first checked against the limits of every GPU, and previewed.
    fn build_app_scene(&self, source: SceneSource, config: Config) -> Result<AppScene> {
        let app = self.app;
        let gpus = self.gpus.clone();
        let compresses_images = gpus.iter().any(|target| target.gpu.has_block_compression());
        let preview_handoff = self.preview_handoff.clone();
        self.stages.run_stage(move || {
            let check_and_preview = |scene: &PlacedScene| {
                for target in &gpus {
                    target.gpu.check_scene_limits(scene)?;
                }
                if let Some(handoff) = preview_handoff {
                    match create_preview_renderers(&gpus, &config, scene) {
                        Ok(renderers) => handoff.offer_preview(renderers),
                        Err(error) => info!("cannot show a preview of the scene: {error}"),
                    }
                }
                anyhow::Ok(())
            };
            AppScene::load(app, source, &config, compresses_images, &|_| {}, check_and_preview)
        })?
    }

    /// Returns a renderer of `scene` for each GPU.
    fn upload_scene(&self, scene: RenderScene, config: Config) -> Result<Vec<Renderer>> {
        let gpus = self.gpus.clone();
        Ok(self.stages.run_stage(move || create_warm_renderers(&gpus, &config, scene))??)
    }
}
