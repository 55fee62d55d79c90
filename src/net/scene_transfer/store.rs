//! An index of the scenes whose files this process has, and can therefore load and serve.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cave_cluster::frame::SceneState;
use cave_scene::{ContentId, ContentPaths, FileCache, SceneDescriptor, SceneId, ScenePin};
use tokio::task::spawn_blocking;
use tracing::warn;

use crate::net::rpc::RpcError;

/// How many scenes are kept that the room does not require: the node's configured scene, and one
/// that a client has just uploaded.
const MAX_UNUSED_SCENES: usize = 2;

/// A scene's descriptor, and the local path of each of its files.
pub struct StoredScene {
    pub id: SceneId,
    pub descriptor: SceneDescriptor,
    pub paths: ContentPaths,
}

/// A thread-safe cache of immutable scene entries, keyed by content hash.
pub struct SceneStore {
    /// The directory that downloaded files go to.
    pub cache: FileCache,
    /// The entries, newest first.
    scenes: Mutex<Vec<Arc<StoredScene>>>,
}

impl SceneStore {
    pub fn new(cache: FileCache) -> Self {
        Self { cache, scenes: Mutex::default() }
    }

    fn lock_scenes(&self) -> MutexGuard<'_, Vec<Arc<StoredScene>>> {
        self.scenes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a scene, and evicts the oldest entries that are neither active nor pending in
    /// `scene_state`.
    pub fn insert(
        &self,
        descriptor: SceneDescriptor,
        paths: ContentPaths,
        scene_state: Option<SceneState>,
    ) {
        let id = descriptor.compute_id();
        let mut retained = vec![Arc::new(StoredScene { id, descriptor, paths })];
        // The new entry counts as unused, since the room may never switch to it.
        let mut unused_count = 1;
        let mut scenes = self.lock_scenes();
        for scene in scenes.drain(..).filter(|scene| scene.id != id) {
            if scene_state.is_some_and(|state| state.is_active_or_pending(scene.id)) {
                retained.push(scene);
            } else if unused_count < MAX_UNUSED_SCENES {
                unused_count += 1;
                retained.push(scene);
            }
        }
        *scenes = retained;
    }

    pub fn get_scene(&self, id: SceneId) -> Option<Arc<StoredScene>> {
        self.lock_scenes().iter().find(|scene| scene.id == id).cloned()
    }

    pub fn get_descriptor(&self, id: SceneId) -> Option<SceneDescriptor> {
        self.get_scene(id).map(|scene| scene.descriptor.clone())
    }

    /// Returns a scene's display name.
    pub fn get_label(&self, id: SceneId) -> Option<String> {
        self.get_scene(id).map(|scene| scene.descriptor.display_name())
    }

    /// Returns those files of `descriptor` that are in the cache or at a path of any stored scene.
    /// A file is hashed only if it has been written to since it was last verified.
    pub async fn find_local_files(&self, descriptor: &SceneDescriptor) -> ContentPaths {
        let cache = self.cache.clone();
        let content_ids = descriptor.content_ids();
        let scenes = self.lock_scenes().clone();
        let verify_files = move || {
            // The paths of newer scenes overwrite those of older ones.
            let known_paths = scenes.iter().rev().flat_map(|scene| scene.paths.clone()).collect();
            let mut paths = ContentPaths::new();
            for content in content_ids {
                if let Some(path) = cache.find_unmodified_file(content, &known_paths) {
                    paths.insert(content, path);
                }
            }
            paths
        };
        // Hashing is slow, and the runtime must keep its connections alive meanwhile.
        spawn_blocking(verify_files).await.unwrap_or_default()
    }

    /// Hashes the cached files of `descriptor`, and deletes the corrupt ones. Returns whether there
    /// were any.
    pub fn delete_corrupt_files(&self, descriptor: &SceneDescriptor) -> bool {
        let mut has_deleted = false;
        for content in descriptor.content_ids() {
            has_deleted |= self.cache.delete_if_corrupt(content);
        }
        has_deleted
    }

    /// Returns the path of a file, if it belongs to scene `id` and still matches its hash.
    pub(super) async fn find_scene_file(&self, id: SceneId, content: ContentId) -> Option<PathBuf> {
        let scene = self.get_scene(id).filter(|scene| scene.paths.contains_key(&content))?;
        let cache = self.cache.clone();
        spawn_blocking(move || cache.find_file(content, &scene.paths)).await.ok()?
    }

    /// Protects a scene's cached files from deletion by any process, until the pin is dropped.
    pub fn pin_scene(&self, descriptor: &SceneDescriptor) -> Option<ScenePin> {
        Some(self.cache.index()?.pin_scene(&descriptor.manifest, descriptor.is_transient))
    }

    /// Deletes the transient scenes that no process has pinned from the machine's caches.
    pub fn delete_transient_scenes(&self) {
        if let Some(index) = self.cache.index()
            && let Err(error) = index.delete_transient_scenes()
        {
            warn!("an uploaded model stays in the cache: {error}");
        }
    }

    /// Evicts cached files until those of `descriptor` fit beside those of the room's active scene.
    pub fn reserve_cache_space(
        &self,
        descriptor: &SceneDescriptor,
        scene_state: Option<SceneState>,
    ) -> Result<(), RpcError> {
        let mut required = descriptor.content_ids();
        if let Some(active) = scene_state.and_then(|state| self.get_scene(state.scene)) {
            let active_ids = active.descriptor.content_ids().into_iter();
            required.extend(active_ids.filter(|&id| self.cache.content_path(id).exists()));
        }
        self.cache
            .evict_to_fit(&required)
            .map_err(|error| RpcError::Permanent(self.cache.format_error(error)))
    }
}
