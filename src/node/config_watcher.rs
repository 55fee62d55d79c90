//! Applies config edits to the running room: those saved in this node's file, and on the leader those
//! that arrive through the store.
//!
//! Edits become a new revision of the room's scene, so that all nodes switch on the same frame. A
//! saved edit enters the store only once the room has accepted it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cave_cluster::backoff::Backoff;
use cave_cluster::load_policy::ClusterStatus;
use cave_cluster::store::RoomData;
use cave_room::config::{Config, ConfigEdits};
use cave_room::replicated_map::Author;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::config_saves::ConfigSaves;
use super::store_handle::StoreHandle;
use crate::control::{self, SceneChangeError, SceneFiles};
use crate::net::{ClusterClient, ConfigStatus, SceneStore};
use crate::platform::{FileWatcher, clock};
use crate::store::read_save_time;

const MAX_LISTED_KEYS: usize = 8;
/// The delay until stored edits that a node has rejected are proposed again.
const REJECTION_BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(64));
/// How long a save waits for this node to have the room's scene.
const SCENE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct ConfigWatcher {
    /// The config that the node started with, including the stored edits.
    pub startup_config: Config,
    /// The last version of the file that the room has applied, with the room's edits.
    pub applied_config: watch::Sender<Config>,
    pub status: watch::Sender<ConfigStatus>,
    pub cluster: watch::Receiver<ClusterStatus>,
    pub scenes: Arc<SceneStore>,
    pub store: StoreHandle,
    pub author: Author,
    pub client: ClusterClient,
}

/// The room's scene at a time without a pending change.
struct RoomScene {
    files: SceneFiles,
    /// A change with this serial fails if any other has been requested since.
    next_serial: u64,
}

impl RoomScene {
    fn edits(&self) -> &ConfigEdits {
        &self.files.descriptor.revision.edits
    }
}

impl ConfigWatcher {
    /// Runs until the node leaves the room.
    pub async fn run(mut self) {
        let mut saves = ConfigSaves::new(&self.startup_config);
        let mut backoff = REJECTION_BACKOFF;
        let mut retry_at = Duration::ZERO;
        let mut save_to_retry = None;
        let mut save_warning = None;
        let mut store_warning = None;
        while self.cluster.has_changed().is_ok() {
            sleep(FileWatcher::POLL_INTERVAL).await;
            if let Some(text) = saves.poll_save().or(save_to_retry.take()) {
                let result = self.apply_saved_config(&text).await;
                let is_transient = result.as_ref().is_err_and(|error| {
                    error.downcast_ref().is_some_and(SceneChangeError::is_transient)
                });
                save_to_retry = is_transient.then_some(text);
                save_warning = self.describe_save(result);
            }
            if clock::now() >= retry_at {
                store_warning =
                    self.apply_stored_edits().await.err().map(|error| {
                        format!("the stored config edits were not applied: {error:#}")
                    });
                if store_warning.is_some() {
                    retry_at = clock::now() + backoff.increase();
                } else {
                    backoff.reset();
                }
            }
            let warning = save_warning.clone().or(store_warning.clone());
            self.publish_warning(warning.or_else(|| self.describe_conflicts()));
        }
    }

    fn publish_warning(&self, warning: Option<String>) {
        if warning != self.status.borrow().warning {
            if let Some(warning) = &warning {
                warn!("{warning}");
            }
            self.status.send_modify(|status| status.warning = warning);
        }
    }

    fn get_room_scene(&self) -> Option<RoomScene> {
        let state = self.cluster.borrow().scene_state?;
        let active = self.scenes.get_scene(state.scene)?;
        let files = SceneFiles::new(active.descriptor.clone(), active.paths.clone());
        let scene = RoomScene { files, next_serial: state.next_serial() };
        state.pending_change().is_none().then_some(scene)
    }

    /// Waits for the end of any scene change, however long it takes.
    async fn wait_for_room_scene(&self) -> Result<RoomScene> {
        let mut deadline = clock::now() + SCENE_TIMEOUT;
        loop {
            if let Some(scene) = self.get_room_scene() {
                return Ok(scene);
            }
            if self
                .cluster
                .borrow()
                .scene_state
                .is_none_or(|state| state.pending_change().is_some())
            {
                deadline = clock::now() + SCENE_TIMEOUT;
            }
            ensure!(
                clock::now() < deadline,
                "this node lacks the room's scene; save the file again"
            );
            sleep(FileWatcher::POLL_INTERVAL).await;
        }
    }

    /// Applies `text` to the room and stores its edits. Returns whether the text has changed.
    async fn apply_saved_config(&mut self, text: &str) -> Result<bool> {
        let saved = Config::parse(text, &self.startup_config.file)?;
        self.status.send_modify(|status| status.digest = saved.digest());
        let previous = self.applied_config.borrow().clone();
        ensure!(
            self.startup_config.has_same_topology(&saved),
            "changes to the walls, nodes, projectors or `view.head` need a restart (changed: {})",
            format_keys(&previous.list_changed_keys(&saved))
        );
        self.author.advance_clock(read_save_time(&saved.file));
        let edits = loop {
            let scene = self.wait_for_room_scene().await?;
            let mut edits = self.store.get_data().config_edits.clone();
            edits.0.merge(&scene.edits().0);
            edits.record_save(&previous.text, text, &mut self.author);
            // A node that watches the same file may be first. Then nothing remains to be changed.
            if self.revise_room(scene, &previous, &saved, &edits).await? {
                break edits;
            }
            sleep(FileWatcher::POLL_INTERVAL).await;
        };
        self.applied_config.send_replace(saved.with_edits(&edits));
        // The store's status reports a failure, and the store repeats the write.
        self.store.record_config(edits, text.into()).await?;
        Ok(previous.text != text)
    }

    /// Copies the room's edits to the store, and on the leader also the store's to the room.
    async fn apply_stored_edits(&self) -> Result<()> {
        let Some(scene) = self.get_room_scene() else { return Ok(()) };
        let mut edits = self.store.get_data().config_edits.clone();
        if edits.0.merge(&scene.edits().0) {
            self.store
                .merge(RoomData { config_edits: edits.clone(), ..RoomData::default() })
                .await?;
        }
        let config = self.applied_config.borrow().clone();
        if !config.revision.edits.0.has_same_values(&scene.edits().0) {
            self.applied_config.send_replace(config.with_edits(scene.edits()));
        }
        let is_leader = self.cluster.borrow().membership.is_some();
        if is_leader && !edits.0.has_same_values(&scene.edits().0) {
            self.revise_room(scene, &config, &config, &edits).await?;
        }
        Ok(())
    }

    /// Changes the room from the file `previous` to the file `saved` with `edits`. Returns `false`
    /// if another change came first.
    async fn revise_room(
        &self,
        scene: RoomScene,
        previous: &Config,
        saved: &Config,
        edits: &ConfigEdits,
    ) -> Result<bool> {
        let active_id = scene.files.descriptor.compute_id();
        let edits = if edits.0.has_same_values(&scene.edits().0) { scene.edits() } else { edits };
        let saved = saved.with_edits(edits);
        let previous = previous.with_edits(scene.edits());
        let revised = revise_scene(scene.files, &previous, &saved).await?;
        if revised.descriptor.compute_id() == active_id {
            return Ok(true);
        }
        match control::change_scene(&self.client, revised, Some(scene.next_serial)).await {
            Err(SceneChangeError::Superseded) => Ok(false),
            result => result.map(|_| true).context("the room stays as it was"),
        }
    }

    /// Logs a successful save, and returns the warning for any other.
    fn describe_save(&self, result: Result<bool>) -> Option<String> {
        let config = self.applied_config.borrow();
        let path = config.file.display();
        let has_changed = match result {
            Ok(has_changed) => has_changed,
            Err(error) => return Some(format!("{path} was saved, but was not applied: {error:#}")),
        };
        let restart_keys = self.startup_config.list_restart_changes(&config);
        if !restart_keys.is_empty() {
            let keys = format_keys(&restart_keys);
            return Some(format!("{path} was saved; its change of {keys} waits for a restart"));
        }
        let overrides = config.revision.edits.list_overrides(&config.text);
        let keys =
            format_keys(&Vec::from_iter(overrides.iter().map(|(edit, _)| edit.format_key())));
        if overrides.is_empty() {
            info!("{path} was saved, and the room follows it");
        } else if has_changed {
            info!("{path} was saved, and the room follows it, except for other machines' {keys}");
        } else {
            warn!(
                "{path} is unchanged, and the room keeps other machines' {keys}; see `cave edits`"
            );
        }
        None
    }

    /// Describes the keys that have concurrent edits.
    fn describe_conflicts(&self) -> Option<String> {
        let data = self.store.get_data();
        let keys = Vec::from_iter(data.config_edits.list_conflicts().into_iter().map(String::from));
        (!keys.is_empty()).then(|| {
            format!(
                "machines that could not reach each other both edited {}; the later edit applies, \
                 and `cave edits` lists the other",
                format_keys(&keys)
            )
        })
    }
}

/// Formats the first [`MAX_LISTED_KEYS`] of `keys` for a message.
fn format_keys(keys: &[String]) -> String {
    let mut names = Vec::from_iter(keys.iter().take(MAX_LISTED_KEYS).map(|key| format!("`{key}`")));
    if keys.len() > MAX_LISTED_KEYS {
        names.push(format!("{} more", keys.len() - MAX_LISTED_KEYS));
    }
    names.join(", ")
}

/// Applies the differences between the configs `previous` and `saved` to the room's `scene`.
async fn revise_scene(
    mut scene: SceneFiles,
    previous: &Config,
    saved: &Config,
) -> Result<SceneFiles> {
    let revision = scene.descriptor.revision.clone().with_saved_changes(previous, saved);
    scene = control::apply_saved_scene(scene, previous, saved).await?;
    scene.descriptor.revision = revision;
    Ok(scene)
}
