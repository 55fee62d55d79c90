//! The disk cache of values that take long to compute from a scene's files.
//!
//! An entry's key is a hash of its inputs and of the running executable. Programs that were built with
//! different dependencies may compute different results, so they never share entries, and a cache hit
//! always equals what this program would compute.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache_index::{CacheIndex, PREPARED_DIRECTORY, SOURCE_DIRECTORY};
use super::entry_file::{MappedEntry, write_entry};
use super::file_cache::FileCache;
use super::file_hashes::FileHashes;
use super::manifest::Manifest;
use crate::build_hash::open_executable;
use crate::load_guard::check_cancellation;

/// The capacity of the cache of source records, each of which takes a few kilobytes.
const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// A handle of the cache for the preparation of one scene. An entry that it stores references the
/// arrays of the entries that it has returned before, instead of copying them.
#[derive(Clone)]
pub struct PreparedCache {
    index: CacheIndex,
    directory_name: &'static str,
    files: FileCache,
    state: Arc<Mutex<HandleState>>,
}

#[derive(Default)]
struct HandleState {
    build_hash: Option<[u8; blake3::OUT_LEN]>,
    returned_entries: Vec<MappedEntry>,
    /// Whether a write has failed. The scene's other entries would fail too.
    has_failed: bool,
}

impl PreparedCache {
    /// Selects the prepared scenes of `index`, which may take `max_bytes`. Does not access the disk.
    pub fn new(index: CacheIndex, max_bytes: u64) -> Self {
        Self::in_directory(index, PREPARED_DIRECTORY, max_bytes)
    }

    /// Selects the records of the files that scenes were read from.
    pub(crate) fn for_source_records(index: CacheIndex, max_bytes: u64) -> Self {
        Self::in_directory(index, SOURCE_DIRECTORY, max_bytes.min(MAX_SOURCE_BYTES))
    }

    fn in_directory(index: CacheIndex, directory_name: &'static str, max_bytes: u64) -> Self {
        let files = FileCache::in_index(index.clone(), directory_name, max_bytes);
        Self { index, directory_name, files, state: Arc::default() }
    }

    /// Makes this handle behave like that of another executable.
    #[cfg(test)]
    pub(crate) fn set_build_hash(&self, build_hash: blake3::Hash) {
        self.lock_state().build_hash = Some(build_hash.into());
    }

    /// Returns the value that was stored for `input_hash`, unless it is missing or corrupt.
    pub(crate) fn load<T: DeserializeOwned>(&self, input_hash: blake3::Hash) -> Option<T> {
        // This saves hashing the executable if no scene has been large enough to be cached.
        if !self.index.root().join(self.directory_name).exists() {
            return None;
        }
        let entry = MappedEntry::open(&self.files, self.compute_key(input_hash).ok()?)?;
        let value = entry.decode(&self.files)?;
        self.lock_state().returned_entries.push(entry);
        Some(value)
    }

    /// Creates or replaces the entry for `input_hash`, which belongs to the scene of `manifest`. It
    /// references no other entry.
    pub(crate) fn store(
        &self,
        manifest: &Manifest,
        input_hash: blake3::Hash,
        value: &impl Serialize,
    ) -> io::Result<()> {
        let key = self.compute_key(input_hash)?;
        let _pin = self.index.record_entry(manifest, self.directory_name, key);
        write_entry(&self.files, key, value, &[])
    }

    /// Returns the value for `input_hash`, which belongs to the scene of `manifest`. If there is none,
    /// stores the result of `build`, and returns its mapped copy. A failure of the cache is logged.
    ///
    /// It waits up to `lock_timeout` for another process that is building a value.
    pub(crate) fn load_or_build<T: Serialize + DeserializeOwned>(
        &self,
        manifest: &Manifest,
        input_hash: blake3::Hash,
        lock_timeout: Duration,
        build: impl FnOnce() -> T,
    ) -> T {
        check_cancellation();
        if self.lock_state().has_failed {
            return build();
        }
        let key = match self.compute_key(input_hash) {
            Ok(key) => key,
            Err(error) => {
                self.report_failure(format!("cannot hash the executable: {error}"));
                return build();
            }
        };
        let _pin = self.index.record_entry(manifest, self.directory_name, key);
        if let Some(value) = self.load(input_hash) {
            return value;
        }
        // The nodes of one machine start simultaneously. With the lock, one does the work for all.
        let _directory_lock = self.files.lock_directory(lock_timeout);
        if let Some(value) = self.load(input_hash) {
            return value;
        }
        let value = build();
        let other_entries = self.lock_state().returned_entries.clone();
        if let Err(error) = write_entry(&self.files, key, &value, &other_entries) {
            self.report_failure(self.files.format_error(error));
            return value;
        }
        self.load(input_hash).unwrap_or(value)
    }

    fn compute_key(&self, input_hash: blake3::Hash) -> io::Result<blake3::Hash> {
        let mut state = self.lock_state();
        let build_hash = match state.build_hash {
            Some(hash) => hash,
            None => FileHashes::new(self.index.clone()).get_content_id(&open_executable()?)?.hash,
        };
        state.build_hash = Some(build_hash);
        Ok(blake3::keyed_hash(&build_hash, input_hash.as_bytes()))
    }

    fn report_failure(&self, reason: String) {
        self.lock_state().has_failed = true;
        tracing::warn!("the scene will be prepared again next time: {reason}");
    }

    fn lock_state(&self) -> MutexGuard<'_, HandleState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
