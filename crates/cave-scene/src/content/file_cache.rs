//! A size-limited directory of files that are named by a hash, with least-recently-used eviction.
//!
//! Several nodes may share the directory. A file is sealed when it is complete, and one that has been
//! written to since then is verified by its hash or replaced.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use cave_room::file_io::{Durability, write_atomically};

use super::cache_directory::{
    create_private_directory, is_sealed, list_files, lock_directory, mark_as_used, seal_file,
};
use super::cache_index::{CacheIndex, SCENE_FILES_DIRECTORY};
use super::content_id::{ContentId, ContentPaths};
use super::disk_space::{WritePriority, make_disk_space};
use super::download::{Download, to_partial_path};
use super::file_hashes::FileHashes;

const COPY_BUFFER_BYTES: usize = 1 << 20;

/// A cache directory and its size limit. It holds scene files, or geometry prepared from them.
#[derive(Clone)]
pub struct FileCache {
    directory: PathBuf,
    max_bytes: u64,
    /// The index of the caches that share its disk space, if it is one of the user's caches.
    index: Option<CacheIndex>,
}

impl FileCache {
    /// Does not access the disk: `directory` is created when it is first written to.
    pub fn new(directory: PathBuf, max_bytes: u64) -> Self {
        Self { directory, max_bytes, index: None }
    }

    /// Returns the user's cache of scene files.
    pub fn for_scene_files(max_bytes: u64) -> Self {
        Self::in_index(CacheIndex::for_user(), SCENE_FILES_DIRECTORY, max_bytes)
    }

    /// Returns the cache in the subdirectory `name` of `index`.
    pub(super) fn in_index(index: CacheIndex, name: &str, max_bytes: u64) -> Self {
        Self { directory: index.root().join(name), max_bytes, index: Some(index) }
    }

    /// Returns the directory of all of this user's caches.
    pub fn root_directory() -> PathBuf {
        CacheIndex::for_user().root().to_owned()
    }

    /// Returns the index of the user's caches, if this is one of them.
    pub fn index(&self) -> Option<&CacheIndex> {
        self.index.as_ref()
    }

    /// Returns the path that `content` has in the cache. The file need not exist.
    pub fn content_path(&self, content: ContentId) -> PathBuf {
        self.entry_path(content.hash.into())
    }

    fn entry_path(&self, key: blake3::Hash) -> PathBuf {
        self.directory.join(key.to_hex().as_str())
    }

    /// Returns a file that is verified to have `content`: the one in `local_paths`, or else the
    /// cached one. A cached file that is corrupt is deleted.
    pub fn find_file(&self, content: ContentId, local_paths: &ContentPaths) -> Option<PathBuf> {
        let cached_path = self.content_path(content);
        if let Some(local_path) = local_paths.get(&content)
            && *local_path != cached_path
            && content.matches_file(local_path)
        {
            return Some(local_path.clone());
        }
        if !content.matches_file(&cached_path) {
            _ = fs::remove_file(&cached_path);
            return None;
        }
        _ = seal_file(&cached_path);
        mark_as_used(&cached_path);
        Some(cached_path)
    }

    /// Like [`Self::find_file`], but does not read a file that has not been written to since it was
    /// last hashed. It therefore misses damage by the disk or by a power failure.
    pub fn find_unmodified_file(
        &self,
        content: ContentId,
        local_paths: &ContentPaths,
    ) -> Option<PathBuf> {
        let cached_path = self.content_path(content);
        if let Some(local_path) = local_paths.get(&content)
            && *local_path != cached_path
            && let Some(index) = &self.index
            && FileHashes::new(index.clone()).matches_file(content, local_path)
        {
            return Some(local_path.clone());
        }
        if content.matches_length(&cached_path)
            && cached_path.metadata().is_ok_and(|metadata| is_sealed(&metadata))
        {
            mark_as_used(&cached_path);
            return Some(cached_path);
        }
        self.find_file(content, local_paths)
    }

    /// Deletes the cached file of `content` if it has the wrong hash, and returns whether it did.
    pub fn delete_if_corrupt(&self, content: ContentId) -> bool {
        let path = self.content_path(content);
        !content.matches_file(&path) && fs::remove_file(path).is_ok()
    }

    /// Maps the entry that was stored under `key`. Fails if it has been written to since then.
    pub(super) fn map_entry(&self, key: blake3::Hash) -> io::Result<Bytes> {
        let path = self.entry_path(key);
        let file = File::open(&path)?;
        if !is_sealed(&file.metadata()?) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        mark_as_used(&path);
        cave_mmap::map_immutable_file(&file)
    }

    /// Atomically and durably stores the output of `write`, which is `byte_count` bytes long, under
    /// `key`. The entries of `retained_keys` are not evicted for it.
    pub(super) fn write_entry(
        &self,
        key: blake3::Hash,
        byte_count: u64,
        retained_keys: impl Iterator<Item = blake3::Hash>,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut contents = BTreeSet::from([ContentId { hash: key.into(), byte_count }]);
        for retained_key in retained_keys {
            let byte_count = self.entry_path(retained_key).metadata()?.len();
            contents.insert(ContentId { hash: retained_key.into(), byte_count });
        }
        self.make_space(&contents, WritePriority::Optional)?;
        let path = self.entry_path(key);
        write_atomically(&path, Durability::Synced, write)?;
        seal_file(&path)
    }

    /// Takes an exclusive advisory lock on the directory, which lasts until the returned file is
    /// dropped. Returns `None` after `timeout`, or if the directory cannot be locked at all.
    pub(crate) fn lock_directory(&self, timeout: Duration) -> Option<File> {
        self.create_directory().ok()?;
        lock_directory(&self.directory, timeout)
    }

    fn create_directory(&self) -> io::Result<()> {
        self.index.as_ref().map_or(Ok(()), CacheIndex::create_root)?;
        create_private_directory(&self.directory)
    }

    /// Deletes the least recently used files until all of `required_contents` fits within the size
    /// limit and on the disk. Complete and partial files of `required_contents` are never deleted.
    pub fn evict_to_fit(&self, required_contents: &BTreeSet<ContentId>) -> io::Result<()> {
        self.make_space(required_contents, WritePriority::Required)
    }

    /// Deletes unused files if other programs have taken the space that the caches keep free.
    pub fn restore_free_disk_space(&self) {
        // A write of no bytes cannot fail.
        _ = self.evict_for_disk_space(&BTreeSet::new(), WritePriority::Required);
    }

    fn make_space(
        &self,
        contents: &BTreeSet<ContentId>,
        priority: WritePriority,
    ) -> io::Result<()> {
        self.evict_for_size_limit(contents)?;
        self.evict_for_disk_space(contents, priority)
    }

    fn evict_for_disk_space(
        &self,
        contents: &BTreeSet<ContentId>,
        priority: WritePriority,
    ) -> io::Result<()> {
        let Some(index) = &self.index else { return Ok(()) };
        let missing_bytes = contents
            .iter()
            .filter(|&&content| !self.content_path(content).exists())
            .map(|&content| content.byte_count.saturating_sub(self.downloaded_bytes(content)))
            .sum();
        make_disk_space(index, &self.to_paths(contents), missing_bytes, priority)
    }

    fn to_paths(&self, contents: &BTreeSet<ContentId>) -> BTreeSet<PathBuf> {
        contents.iter().map(|&content| self.content_path(content)).collect()
    }

    fn evict_for_size_limit(&self, required_contents: &BTreeSet<ContentId>) -> io::Result<()> {
        let required_bytes =
            required_contents.iter().map(|content| content.byte_count).fold(0, u64::saturating_add);
        let Some(mut free_bytes) = self.max_bytes.checked_sub(required_bytes) else {
            let required_gb = required_bytes.div_ceil(1_000_000) as f64 / 1e3;
            let max_gb = self.max_bytes as f64 / 1e9;
            return Err(io::Error::other(format!(
                "the scene needs {required_gb} GB, but `cluster.cache_gb` is {max_gb}"
            )));
        };
        self.create_directory()?;
        let required_paths = self.to_paths(required_contents);
        let mut evictable_files = list_files(&self.directory);
        evictable_files.retain(|file| !required_paths.contains(&file.to_complete_path()));
        evictable_files.sort();
        for file in evictable_files.into_iter().rev() {
            if file.byte_count <= free_bytes {
                free_bytes -= file.byte_count;
            } else {
                _ = fs::remove_file(file.path);
            }
        }
        Ok(())
    }

    /// Starts or resumes the download of `content`. Returns `None` if another process is
    /// downloading it or has just finished.
    pub fn begin_download(&self, content: ContentId) -> io::Result<Option<Download>> {
        Download::open(content, self.content_path(content))
    }

    /// Returns the length of the partial file of `content`, whichever process is writing it.
    pub fn downloaded_bytes(&self, content: ContentId) -> u64 {
        let partial_path = to_partial_path(&self.content_path(content));
        partial_path.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Deletes the partial file of `content`, so that a download can restart although a stalled
    /// process holds the lock on it.
    pub fn abandon_download(&self, content: ContentId) {
        _ = fs::remove_file(to_partial_path(&self.content_path(content)));
    }

    /// Copies the files of `paths` into the cache, so that they can still be served to other nodes
    /// after the originals have been overwritten. Fails if that would fill the disk.
    pub fn import_files(&self, paths: &ContentPaths) -> io::Result<()> {
        self.make_space(&paths.keys().copied().collect(), WritePriority::Optional)?;
        for (&content, path) in paths {
            let Some(mut download) = self.begin_download(content)? else { continue };
            let mut source = File::open(path)?;
            source.seek(io::SeekFrom::Start(download.received_bytes()))?;
            let remainder = source.take(download.remaining_bytes());
            let mut reader = io::BufReader::with_capacity(COPY_BUFFER_BYTES, remainder);
            io::copy(&mut reader, &mut download)?;
            download.finish()?;
        }
        Ok(())
    }

    /// Formats a write error together with the cache directory, which system errors do not name.
    pub fn format_error(&self, error: io::Error) -> String {
        format!("cannot write to the cache in {}: {error}", self.directory.display())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::FileTimes;
    use std::time::SystemTime;

    use cave_test_support::assertions::assert_contains_all;
    use cave_test_support::directory::TestDirectory;

    use super::*;

    /// There is room for three of the files that the tests store.
    const MAX_BYTES: u64 = 350;
    const FILE_BYTES: usize = 100;

    fn create_cache(directory: &TestDirectory) -> FileCache {
        FileCache::new(directory.path("cache"), MAX_BYTES)
    }

    fn begin_new_download(cache: &FileCache, content: ContentId) -> Download {
        cache.evict_to_fit(&BTreeSet::from([content])).unwrap();
        cache.begin_download(content).unwrap().unwrap()
    }

    #[test]
    fn eviction_deletes_the_least_recently_used_file() {
        let directory = TestDirectory::empty();
        let cache = create_cache(&directory);
        let first_content = ContentId::from_bytes(&[0; FILE_BYTES]);
        for file_index in 0..4 {
            let bytes = [file_index; FILE_BYTES];
            let mut download = begin_new_download(&cache, ContentId::from_bytes(&bytes));
            download.write_all(&bytes).unwrap();
            let file = File::open(download.finish().unwrap().unwrap()).unwrap();
            let last_used = SystemTime::UNIX_EPOCH + Duration::from_secs(file_index.into());
            file.set_times(FileTimes::new().set_accessed(last_used).set_modified(last_used))
                .unwrap();
            // This makes the first file the most recently used one.
            assert_ne!(cache.find_file(first_content, &ContentPaths::new()), None);
        }
        let files = list_files(&cache.directory);
        let remaining: BTreeSet<_> =
            files.iter().map(|file| fs::read(&file.path).unwrap()).collect();
        assert_eq!(remaining, [0, 2, 3].map(|file_index| vec![file_index; FILE_BYTES]).into());
    }

    #[test]
    fn content_larger_than_the_cache_is_rejected() {
        let directory = TestDirectory::empty();
        let content = ContentId::from_bytes(&[0; MAX_BYTES as usize + 1]);
        let error = create_cache(&directory).evict_to_fit(&BTreeSet::from([content])).unwrap_err();
        assert_contains_all(&error.to_string(), &["cluster.cache_gb"]);
    }

    #[test]
    fn second_download_of_the_same_content_is_refused() {
        let directory = TestDirectory::empty();
        let cache = create_cache(&directory);
        let content = ContentId::from_bytes(&[0; FILE_BYTES]);
        let _first_download = begin_new_download(&cache, content);
        let second_download = cache.begin_download(content).unwrap();
        assert!(second_download.is_none(), "two downloads write the same partial file");
    }
}
