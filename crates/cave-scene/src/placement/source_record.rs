//! Remembers small results of parsing a scene's files, such as its manifest. A record is used only if
//! the loaders would find the same files again.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use cave_room::config::Config;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::content::{CacheIndex, ContentPaths, FileHashes, Manifest, PreparedCache};
use crate::formats::AccessLog;
use crate::model::Model;

/// A model is cached if it has this many objects and primitives.
const MIN_CACHED_ELEMENTS: usize = 20_000;
/// A model is also cached if its files and its decoded images have this many bytes.
const MIN_CACHED_BYTES: u64 = 1 << 20;

/// The location of one record in the cache.
pub(super) struct SourceRecord {
    cache: PreparedCache,
    hashes: FileHashes,
    input_hash: blake3::Hash,
}

impl SourceRecord {
    /// `inputs` identifies the kind of result, and has the paths and settings that it depends on.
    /// `paths` are the files and directories among them.
    pub fn new<'a>(
        index: &CacheIndex,
        config: &Config,
        paths: impl IntoIterator<Item = &'a Path>,
        inputs: impl Debug,
    ) -> Self {
        let has_relative_path = paths.into_iter().any(Path::is_relative);
        let working_directory = has_relative_path.then(|| std::env::current_dir().ok());
        Self {
            cache: PreparedCache::for_source_records(index.clone(), config.cluster.cache_bytes),
            hashes: FileHashes::new(index.clone()),
            input_hash: blake3::hash(format!("{working_directory:?} {inputs:?}").as_bytes()),
        }
    }

    /// Returns the stored result, if there is one and no file has changed.
    pub fn load<T: DeserializeOwned>(&self, search_directories: &[PathBuf]) -> Option<T> {
        let (access_log, value): (AccessLog, T) = self.cache.load(self.input_hash)?;
        access_log.is_current(search_directories, &self.hashes).then_some(value)
    }

    /// Stores `value`, which was computed from the files of `manifest`. A failure is not logged,
    /// because it recurs when the prepared scene is stored.
    pub fn store(&self, manifest: &Manifest, access_log: &AccessLog, value: &impl Serialize) {
        if self.cache.store(manifest, self.input_hash, &(access_log, value)).is_ok() {
            access_log.record_hashes(&self.hashes);
            self.hashes.delete_excess_records();
        }
    }
}

/// Returns whether `model`, which was read from `paths`, takes longer to load than a cache entry.
pub(super) fn is_worth_caching(model: &Model, paths: &ContentPaths) -> bool {
    let primitive_count: usize = model.meshes.iter().map(|mesh| mesh.primitive_count()).sum();
    let file_bytes: u64 = paths.keys().map(|content| content.byte_count).sum();
    let image_bytes: u64 = model.images.iter().map(|image| image.len() as u64).sum();
    !paths.is_empty()
        && (primitive_count + model.objects.len() >= MIN_CACHED_ELEMENTS
            || file_bytes + image_bytes >= MIN_CACHED_BYTES)
}
