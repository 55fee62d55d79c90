//! The loader's event loop: it asks the load policy for a step, executes it, and publishes the
//! result.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame_lock::NodeId;
use cave_cluster::load_policy::{ClusterStatus, LoadPolicy, LoadStep, LoadedScenes};
use cave_room::config::Config;
use cave_scene::{FileCache, LoadAbort, SceneId, run_cancellable_load};
use tokio::sync::{mpsc, watch};
use tracing::warn;

use super::cache_maintenance::CacheMaintenance;
use super::crash_log::CrashLog;
use super::preparation::{LoadedUpdate, ScenePreparer};
use super::stage_runner::{LoadTarget, StageRunner};
use super::upload::PipelineWarmup;
use crate::net::{ClusterClient, FetchError, LoadStatus, SceneFetcher, SceneStore, create_runtime};
use crate::node::channels::{LoaderChannels, LoaderCommand};
use crate::node::local_projectors::ProjectorCache;
use crate::node::render_targets::SceneGpu;
use crate::node::scene_handoff::{SceneHandoff, StagedUpdate};
use crate::node::store_handle::StoreHandle;
use crate::platform::{CancellationToken, clock};

/// Optional pipelines are compiled this long after a scene was staged, which leaves the CPU to the
/// scene's first frames.
const PIPELINE_WARMUP_DELAY: Duration = Duration::from_secs(2);
/// How soon the loader resumes a copy into the cache that a scene change has interrupted.
const COPY_RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// What the loader thread takes ownership of.
pub struct LoaderSetup {
    pub app: &'static DynApp,
    pub config: Config,
    pub local_node: NodeId,
    /// Whether a node whose model file is missing waits indefinitely for a peer that has it.
    pub waits_for_scene: bool,
    /// Whether the node has windows, in which a preview of its first scene can be seen.
    pub has_windows: bool,
    pub policy: LoadPolicy,
    pub gpus: Vec<SceneGpu>,
    pub projectors: ProjectorCache,
    pub room_store: StoreHandle,
    pub client: ClusterClient,
    pub store: Arc<SceneStore>,
    pub handoff: Arc<SceneHandoff>,
    pub cluster: watch::Receiver<ClusterStatus>,
    pub channels: LoaderChannels,
}

/// Work that a newly loaded scene leaves for later.
struct DeferredTasks {
    /// The scene whose files are still to be copied into the cache.
    uncached_scene: Option<SceneId>,
    warmups: Vec<PipelineWarmup>,
    warmup_at: Duration,
}

pub(super) struct SceneLoader {
    policy: LoadPolicy,
    preparer: ScenePreparer,
    waits_for_scene: bool,
    store: Arc<SceneStore>,
    handoff: Arc<SceneHandoff>,
    cluster: watch::Receiver<ClusterStatus>,
    commands: mpsc::Receiver<LoaderCommand>,
    loaded_scenes: watch::Sender<LoadedScenes>,
    /// Why the configured or uploaded scene failed. The node exits with it if no peer has a scene.
    local_scene_error: Option<Error>,
    deferred: Option<DeferredTasks>,
    cancellation: CancellationToken,
}

impl SceneLoader {
    pub fn new(setup: LoaderSetup, cancellation: CancellationToken) -> Result<Self> {
        let fetcher = SceneFetcher {
            client: setup.client,
            local_node: setup.local_node,
            store: setup.store.clone(),
            cluster: setup.cluster.clone(),
        };
        let node = &setup.config.cluster.nodes[setup.local_node];
        let stages = StageRunner {
            target: LoadTarget::Configured,
            cluster: setup.cluster.clone(),
            shutdown: cancellation.clone(),
            crash_log: CrashLog::open(&FileCache::root_directory(), node, clock::now()),
        };
        let preparer = ScenePreparer {
            app: setup.app,
            config: setup.config,
            gpus: setup.gpus,
            projectors: setup.projectors,
            room_store: setup.room_store,
            runtime: create_runtime()?,
            fetcher,
            load_report: setup.channels.load_report,
            has_read_configured_scene: false,
            preview_handoff: setup.has_windows.then(|| setup.handoff.clone()),
            stages,
            cache_maintenance: CacheMaintenance::new(setup.store.clone()),
        };
        Ok(Self {
            policy: setup.policy,
            preparer,
            waits_for_scene: setup.waits_for_scene,
            store: setup.store,
            handoff: setup.handoff,
            cluster: setup.cluster,
            commands: setup.channels.commands,
            loaded_scenes: setup.channels.loaded_scenes,
            local_scene_error: None,
            deferred: None,
            cancellation,
        })
    }

    /// Runs until it is cancelled or the network thread ends. Fails only if the node has no scene
    /// and no peer can supply one.
    pub fn run(mut self) -> Result<()> {
        while !self.cancellation.is_cancelled() && self.cluster.has_changed().is_ok() {
            // The cluster status is read second. It is then at least as new as the frame that
            // caused an activation, so the replaced scene cannot appear to be the room's.
            self.poll_activation();
            let cluster = *self.cluster.borrow_and_update();
            self.update_peer_wait_policy();
            match self.policy.next_step(clock::now(), &cluster) {
                LoadStep::Wait { deadline } => self.wait(deadline, &cluster),
                LoadStep::DiscardStaged => self.discard_staged_update(),
                LoadStep::LoadRoomScene(scene) => {
                    if self.load_room_scene(scene).is_err() {
                        self.policy.handle_room_scene_failed(clock::now(), scene);
                    }
                }
                LoadStep::LoadChange(change) => {
                    if self.load_room_scene(change.scene).is_err() {
                        self.policy.handle_change_failed(change);
                        self.publish_availability();
                    }
                }
                LoadStep::LoadConfiguredScene => self.load_local_scene(LoadTarget::Configured),
                LoadStep::LoadUploadedScene(scene) => {
                    self.publish_availability();
                    self.load_local_scene(LoadTarget::Uploaded(scene));
                }
                LoadStep::Exit => {
                    return Err(self.local_scene_error.context("no scene is loaded")?);
                }
            }
        }
        Ok(())
    }

    /// Publishes the policy's scene availability, with the navigation data unchanged.
    fn publish_availability(&self) {
        self.publish_scenes(|_| {});
    }

    /// Publishes the policy's scene availability together with a change to the navigation data.
    fn publish_scenes(&self, update_navigation: impl FnOnce(&mut LoadedScenes)) {
        let previous = self.loaded_scenes.borrow().clone();
        let mut scenes = previous.clone();
        scenes.availability = self.policy.availability();
        update_navigation(&mut scenes);
        self.loaded_scenes.send_replace(scenes);
        // Replaced navigation data is freed here, and not while the channel is locked.
        drop(previous);
    }

    /// If the frame loop has taken the staged update, publishes that and frees what it replaced.
    fn poll_activation(&mut self) {
        if self.policy.availability().staged.is_some() && !self.handoff.has_staged_update() {
            self.policy.handle_activated();
            self.preparer.preview_handoff = None;
            self.publish_scenes(|scenes| {
                scenes.active_navigation = scenes.staged_navigation.take();
            });
            drop(self.handoff.take_replaced());
            // The warm-up must not compete with the scene's first frames.
            if let Some(deferred) = &mut self.deferred {
                deferred.warmup_at = clock::now() + PIPELINE_WARMUP_DELAY;
            }
        }
    }

    fn update_peer_wait_policy(&mut self) {
        if self.waits_for_scene && self.policy.availability().load_failed {
            let is_missing = self.preparer.config.scene.files().any(|path| !path.exists());
            self.policy.set_waits_for_all_peers(is_missing);
        }
    }

    fn discard_staged_update(&mut self) {
        let Some(update) = self.handoff.unstage() else { return };
        self.policy.handle_discarded();
        self.publish_scenes(|scenes| scenes.staged_navigation = None);
        if matches!(update, StagedUpdate::Scene(_)) {
            self.deferred = None;
        }
    }

    /// Loads and stages a scene of the room. A failure has been logged and published on return.
    fn load_room_scene(&mut self, scene: SceneId) -> Result<()> {
        let loaded_scenes = self.loaded_scenes.borrow().clone();
        let error = match self.preparer.load_scene(LoadTarget::Room(scene), &loaded_scenes) {
            Ok(loaded) => {
                self.stage_update(loaded);
                return Ok(());
            }
            Err(error) => error,
        };
        if is_cancellation(&error) || !self.cluster.borrow().requires_scene(scene) {
            return Ok(());
        }
        let message = format!("{error:#}");
        warn!("{message}");
        self.preparer.load_report.send_modify(|report| {
            report.status = LoadStatus::Failed { error: message.clone() };
            report.last_error = Some(message);
        });
        Err(error)
    }

    fn load_local_scene(&mut self, target: LoadTarget) {
        let error = match self.preparer.load_scene(target, &LoadedScenes::default()) {
            Ok(loaded) => return self.stage_update(loaded),
            Err(error) if is_cancellation(&error) => return,
            Err(error) => error,
        };
        if self.has_peers() {
            warn!("{error:#}; waiting for another node to send its scene");
        }
        self.preparer.set_status(LoadStatus::WaitingForPeer { error: format!("{error:#}") });
        self.local_scene_error = Some(error);
        self.policy.handle_local_scene_failed(clock::now());
        self.publish_availability();
    }

    fn has_peers(&self) -> bool {
        self.preparer.config.cluster.nodes.len() > 1
    }

    fn stage_update(&mut self, loaded: LoadedUpdate) {
        let scene = loaded.update.id();
        if matches!(loaded.update, StagedUpdate::Scene(_)) {
            self.deferred = Some(DeferredTasks {
                uncached_scene: self.has_peers().then_some(scene),
                warmups: loaded.warmups,
                warmup_at: clock::now() + PIPELINE_WARMUP_DELAY,
            });
        }
        self.preparer.load_report.send_replace(Default::default());
        // The update must be in the handoff before the leader learns that this node has it.
        self.handoff.stage(loaded.update);
        self.policy.handle_staged(scene);
        self.publish_scenes(|scenes| scenes.staged_navigation = Some(loaded.navigation));
    }

    /// Runs deferred tasks, then blocks until a command, a new cluster status or `deadline`.
    fn wait(&mut self, deadline: Option<Duration>, cluster: &ClusterStatus) {
        let availability = self.policy.availability();
        if cluster.scene_state.is_some_and(|state| availability.active == Some(state.scene)) {
            self.preparer.set_status(LoadStatus::Idle);
        }
        // While a scene is staged, the loader stays free to publish its activation without delay.
        let task_deadline =
            if availability.staged.is_none() { self.run_deferred_tasks() } else { None };
        let is_used = |scene| availability.contains(scene) || cluster.requires_scene(scene);
        let maintenance_at = self.preparer.cache_maintenance.update(clock::now(), is_used);
        let deadline =
            deadline.into_iter().chain(task_deadline).fold(maintenance_at, Duration::min);
        let command = self.preparer.runtime.block_on(async {
            let timeout = deadline.saturating_sub(clock::now());
            tokio::select! {
                Some(command) = self.commands.recv() => Some(command),
                _ = self.cluster.changed() => None,
                () = self.cancellation.cancelled() => None,
                () = tokio::time::sleep(timeout) => None,
            }
        });
        self.poll_activation();
        match command {
            Some(LoaderCommand::LoadUploaded(scene)) => self.policy.handle_upload(scene),
            Some(LoaderCommand::Activated) | None => {}
        }
    }

    /// Runs the deferred tasks that are due, and returns the time of the next one.
    fn run_deferred_tasks(&mut self) -> Option<Duration> {
        let mut tasks = self.deferred.take()?;
        tasks.uncached_scene.take_if(|&mut scene| self.copy_files_to_cache(scene).is_ok());
        let warmup_at = tasks.warmup_at;
        if clock::now() < warmup_at || tasks.uncached_scene.is_some() {
            self.deferred = Some(tasks);
            return Some(warmup_at.max(clock::now() + COPY_RETRY_INTERVAL));
        }
        for warm_up_pipelines in tasks.warmups {
            warm_up_pipelines();
        }
        None
    }

    /// Copies a scene's files into the cache, so that peers can still fetch them after the originals
    /// have been overwritten. If that fails, the originals are served for as long as they match.
    ///
    /// The result is an error only if a scene change or a shutdown has interrupted the copy.
    fn copy_files_to_cache(&self, scene: SceneId) -> Result<(), LoadAbort> {
        let Some(stored) = self.store.get_scene(scene) else { return Ok(()) };
        let scene_state = self.cluster.borrow().scene_state;
        if stored.paths.is_empty()
            || self.store.reserve_cache_space(&stored.descriptor, scene_state).is_err()
        {
            return Ok(());
        }
        let is_interrupted = || {
            let scene_state = self.cluster.borrow().scene_state;
            self.cancellation.is_cancelled()
                || scene_state.is_some_and(|state| state.pending_change().is_some())
        };
        let cache = self.store.cache.clone();
        match run_cancellable_load(is_interrupted, move || cache.import_files(&stored.paths)) {
            Err(LoadAbort::Cancelled) => Err(LoadAbort::Cancelled),
            _ => Ok(()),
        }
    }
}

fn is_cancellation(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(FetchError::Cancelled))
        || matches!(error.downcast_ref(), Some(LoadAbort::Cancelled))
}
