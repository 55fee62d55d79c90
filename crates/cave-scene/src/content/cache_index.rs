//! The index of one user's caches on one machine: which scenes they hold, and which are in use.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cache_directory::{
    CachedFile, create_private_directory, is_on_network_file_system, list_files, lock_directory,
};
use super::manifest::Manifest;
use super::scene_record::{SceneRecord, is_record_locked};

/// The subdirectory for the files of scenes.
pub(super) const SCENE_FILES_DIRECTORY: &str = "scenes";
/// The subdirectory for prepared scenes.
pub(super) const PREPARED_DIRECTORY: &str = "prepared";
/// The subdirectory for the records of the files that scenes were read from.
pub(super) const SOURCE_DIRECTORY: &str = "sources";
const RECORD_DIRECTORY: &str = "index";
/// The wait for the index's lock is limited, because its holder may be suspended.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

/// The directory of all caches, which several processes may share.
#[derive(Clone)]
pub struct CacheIndex {
    root: PathBuf,
}

/// Marks a scene as in use, for all processes of the machine, until it is dropped.
pub struct ScenePin {
    _locked_record: Option<File>,
}

/// A scene that has files in the caches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CachedScene {
    /// The scene's display name.
    pub name: String,
    /// The size of its files and its prepared form.
    pub byte_count: u64,
    /// Whether a process shows or loads it.
    pub is_in_use: bool,
    /// Whether it is deleted once it is no longer in use.
    pub is_transient: bool,
}

/// The contents of the caches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CacheContents {
    /// Sorted by name. Scenes may share files.
    pub scenes: Vec<CachedScene>,
    /// The size of all files, including those that belong to no listed scene.
    pub total_bytes: u64,
}

/// A record, with the state of its lock.
struct IndexEntry {
    path: PathBuf,
    record: SceneRecord,
    is_in_use: bool,
}

impl CacheIndex {
    /// Does not access the disk.
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Returns the index in `$XDG_CACHE_HOME/cave` on Linux, by default `~/.cache/cave`.
    ///
    /// On a network file system each machine has its own, named `cave-HOSTNAME`. A map of a file that
    /// another machine replaces or evicts would otherwise end this process with `SIGBUS`.
    pub fn for_user() -> Self {
        let parent = dirs::cache_dir().unwrap_or_default();
        let mut name = OsString::from("cave");
        if is_on_network_file_system(&parent) {
            name.push("-");
            name.push(gethostname::gethostname());
        }
        Self::new(parent.join(name))
    }

    /// Returns the directory of all caches.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Creates the directory of all caches if necessary, and makes it accessible to its owner alone.
    pub fn create_root(&self) -> io::Result<()> {
        create_private_directory(&self.root)
    }

    /// Records the scene of `manifest`, and protects its files from deletion. With `is_transient`,
    /// [`Self::delete_transient_scenes`] deletes them once no pin is left.
    pub fn pin_scene(&self, manifest: &Manifest, is_transient: bool) -> ScenePin {
        let to_path = |hash: [u8; 32]| to_relative_path(SCENE_FILES_DIRECTORY, hash.into());
        let files = manifest.content_ids().into_iter().map(|content| to_path(content.hash));
        self.append_record(manifest, is_transient, files.collect())
    }

    /// Records that the entry `key` in `directory` belongs to the scene of `manifest`.
    pub(super) fn record_entry(
        &self,
        manifest: &Manifest,
        directory: &str,
        key: blake3::Hash,
    ) -> ScenePin {
        self.append_record(manifest, false, [to_relative_path(directory, key)].into())
    }

    fn append_record(
        &self,
        manifest: &Manifest,
        is_transient: bool,
        files: BTreeSet<PathBuf>,
    ) -> ScenePin {
        if files.is_empty() {
            return ScenePin { _locked_record: None };
        }
        let hashes: Vec<_> = manifest.content_ids().iter().map(|content| content.hash).collect();
        let path = to_relative_path(RECORD_DIRECTORY, blake3::hash(hashes.as_flattened()));
        let record = SceneRecord { name: manifest.display_name(), is_transient, files };
        _ = self.create_root();
        _ = create_private_directory(&self.root.join(RECORD_DIRECTORY));
        let _index_lock = self.lock_index();
        // If the record cannot be written, neither can the files that it would list.
        ScenePin { _locked_record: record.append_and_lock(&self.root.join(path)).ok() }
    }

    /// Returns what the caches hold.
    pub fn list_contents(&self) -> CacheContents {
        let _index_lock = self.lock_index();
        let file_sizes = self.measure_files();
        let mut scenes = Vec::new();
        for IndexEntry { record, is_in_use, .. } in self.read_entries() {
            let byte_count: u64 = record.files.iter().filter_map(|file| file_sizes.get(file)).sum();
            if byte_count > 0 {
                let SceneRecord { name, is_transient, .. } = record;
                scenes.push(CachedScene { name, byte_count, is_in_use, is_transient });
            }
        }
        scenes.sort_by(|left, right| left.name.cmp(&right.name));
        CacheContents { scenes, total_bytes: file_sizes.values().sum() }
    }

    /// Deletes all files but those of the scenes that are in use.
    pub fn clear(&self) -> io::Result<()> {
        let _index_lock = self.lock_index();
        self.delete_scenes(self.read_entries(), |_| true, |_| true)
    }

    /// Deletes the transient scenes that are not in use, and the records that list no existing file.
    pub fn delete_transient_scenes(&self) -> io::Result<()> {
        let _index_lock = self.lock_index();
        let entries = self.read_entries();
        let transient_files = collect_files(&entries, |entry| entry.record.is_transient);
        let file_sizes = self.measure_files();
        let is_obsolete = |record: &SceneRecord| {
            record.is_transient || !record.files.iter().any(|file| file_sizes.contains_key(file))
        };
        self.delete_scenes(entries, is_obsolete, |file| transient_files.contains(file))
    }

    /// Deletes the unused records that satisfy `is_obsolete_record`, and the files that satisfy
    /// `is_obsolete_file` and that no remaining record lists.
    fn delete_scenes(
        &self,
        entries: Vec<IndexEntry>,
        is_obsolete_record: impl Fn(&SceneRecord) -> bool,
        is_obsolete_file: impl Fn(&Path) -> bool,
    ) -> io::Result<()> {
        let is_retained =
            |entry: &IndexEntry| entry.is_in_use || !is_obsolete_record(&entry.record);
        let retained_files = collect_files(&entries, is_retained);
        for file in self.list_cached_files() {
            let key = self.to_record_key(&file);
            if is_obsolete_file(&key) && !retained_files.contains(&key) {
                delete_file(&file.path)?;
            }
        }
        // The records go last, so that an interrupted deletion is completed by the next one.
        let mut obsolete_entries = entries.iter().filter(|entry| !is_retained(entry));
        obsolete_entries.try_for_each(|entry| delete_file(&entry.path))
    }

    /// Returns the files that may be deleted to free disk space: all but the files of scenes that
    /// are in use. Deleting their prepared form would free no space while it is mapped.
    pub(super) fn list_evictable_files(&self) -> Vec<CachedFile> {
        let _index_lock = self.lock_index();
        let pinned_files = collect_files(&self.read_entries(), |entry| entry.is_in_use);
        let mut files = self.list_cached_files();
        files.retain(|file| !pinned_files.contains(&self.to_record_key(file)));
        files
    }

    fn lock_index(&self) -> Option<File> {
        lock_directory(&self.root.join(RECORD_DIRECTORY), LOCK_TIMEOUT)
    }

    fn read_entries(&self) -> Vec<IndexEntry> {
        let read_entry = |CachedFile { path, .. }| IndexEntry {
            record: SceneRecord::read(&path),
            is_in_use: is_record_locked(&path),
            path,
        };
        list_files(&self.root.join(RECORD_DIRECTORY)).into_iter().map(read_entry).collect()
    }

    fn list_cached_files(&self) -> Vec<CachedFile> {
        let directories = [SCENE_FILES_DIRECTORY, PREPARED_DIRECTORY, SOURCE_DIRECTORY];
        directories.iter().flat_map(|name| list_files(&self.root.join(name))).collect()
    }

    /// Returns the size of each cached file, by the path that records have for it.
    fn measure_files(&self) -> BTreeMap<PathBuf, u64> {
        let mut file_sizes = BTreeMap::new();
        for file in self.list_cached_files() {
            *file_sizes.entry(self.to_record_key(&file)).or_default() += file.byte_count;
        }
        file_sizes
    }

    /// Returns the path that records have for `file`, which may be partial.
    fn to_record_key(&self, file: &CachedFile) -> PathBuf {
        let path = file.to_complete_path();
        path.strip_prefix(&self.root).unwrap_or(&path).to_owned()
    }
}

fn to_relative_path(directory: &str, hash: blake3::Hash) -> PathBuf {
    Path::new(directory).join(hash.to_hex().as_str())
}

/// Returns the files of the entries that satisfy `predicate`.
fn collect_files(
    entries: &[IndexEntry],
    predicate: impl Fn(&IndexEntry) -> bool,
) -> BTreeSet<PathBuf> {
    let selected_entries = entries.iter().filter(|entry| predicate(entry));
    selected_entries.flat_map(|entry| entry.record.files.iter().cloned()).collect()
}

/// Succeeds if the file is already missing. An error names the file.
fn delete_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            let message = format!("cannot delete {}: {error}", path.display());
            Err(io::Error::new(error.kind(), message))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use cave_test_support::directory::TestDirectory;

    use super::*;
    use crate::content::content_id::ContentId;
    use crate::content::manifest::ManifestEntry;

    const TEXTURE: &str = "shared texture";
    const LOD_ENTRY: &str = "levels of detail";

    /// Stores a model whose content is its `name`, a texture that all models share, and an LOD entry.
    fn store_scene(index: &CacheIndex, name: &str, is_transient: bool) -> ScenePin {
        let store_file = |directory: &str, key: blake3::Hash, text: &str| {
            fs::create_dir_all(index.root.join(directory)).unwrap();
            fs::write(index.root.join(to_relative_path(directory, key)), text).unwrap();
        };
        let [content, texture] = [name, TEXTURE].map(|text| {
            let content = ContentId::from_bytes(text.as_bytes());
            store_file(SCENE_FILES_DIRECTORY, content.hash.into(), text);
            content
        });
        let dependencies = [("a.png".to_owned(), texture)].into();
        let model = Some(ManifestEntry { name: name.into(), content, dependencies });
        let manifest = Manifest { model, ..Manifest::default() };
        let pin = index.pin_scene(&manifest, is_transient);
        index.record_entry(&manifest, PREPARED_DIRECTORY, content.hash.into());
        store_file(PREPARED_DIRECTORY, content.hash.into(), LOD_ENTRY);
        pin
    }

    /// Asserts that the caches hold exactly the scene `name`.
    #[track_caller]
    fn assert_holds_only(index: &CacheIndex, name: &str, is_in_use: bool) {
        let byte_count = (name.len() + TEXTURE.len() + LOD_ENTRY.len()) as u64;
        let scene = CachedScene { name: name.into(), byte_count, is_in_use, is_transient: false };
        let expected = CacheContents { scenes: vec![scene], total_bytes: byte_count };
        assert_eq!(index.list_contents(), expected);
        assert_eq!(index.read_entries().len(), 1);
    }

    #[test]
    fn transient_scene_is_deleted_after_its_last_pin_but_shared_files_stay() {
        let directory = TestDirectory::empty();
        let index = CacheIndex::new(directory.path("cave"));
        store_scene(&index, "house.obj", false);
        let first_pin = store_scene(&index, "upload.obj", true);
        let second_pin = store_scene(&index, "upload.obj", true);
        drop(first_pin);
        index.delete_transient_scenes().unwrap();
        assert_eq!(index.list_contents().scenes.len(), 2);
        drop(second_pin);
        index.delete_transient_scenes().unwrap();
        assert_holds_only(&index, "house.obj", false);
    }

    #[test]
    fn clearing_keeps_only_the_scene_in_use() {
        let directory = TestDirectory::empty();
        let index = CacheIndex::new(directory.path("cave"));
        store_scene(&index, "old.obj", false);
        directory.write("cave/scenes/without-a-record", "data");
        let _pin = store_scene(&index, "active.obj", false);
        index.clear().unwrap();
        assert_holds_only(&index, "active.obj", true);
    }
}
