//! Remembers the hashes of large files, so that an unchanged file is not read again.
//!
//! Each record is named by a file's device and inode. It holds the file's hash, and a checksum of that
//! hash and the file's [`FileStamp`]. It has no path or name.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::cache_directory::{create_private_directory, list_files, open_private_file};
use super::cache_index::CacheIndex;
use super::content_id::ContentId;
use super::file_stamp::FileStamp;

const HASH_DIRECTORY: &str = "hashes";
/// A smaller file is hashed about as fast as its record is read.
const MIN_RECORDED_BYTES: u64 = 64 << 10;
const MAX_RECORD_COUNT: usize = 10_000;

/// The recorded file hashes of one user on one machine.
pub struct FileHashes {
    index: CacheIndex,
}

impl FileHashes {
    /// Does not access the disk.
    pub fn new(index: CacheIndex) -> Self {
        Self { index }
    }

    /// Returns whether `path` is a regular file with exactly `content`.
    pub fn matches_file(&self, content: ContentId, path: &Path) -> bool {
        content.matches_length(path)
            && File::open(path)
                .and_then(|file| self.get_content_id(&file))
                .is_ok_and(|file_content| file_content == content)
    }

    /// Returns the id of the content of `file`, which is read only if it has no valid record.
    pub(crate) fn get_content_id(&self, file: &File) -> io::Result<ContentId> {
        let metadata = file.metadata()?;
        let stamp = FileStamp::from_metadata(&metadata);
        if let Some(hash) = stamp.and_then(|stamp| self.read_record(stamp)) {
            return Ok(ContentId { hash, byte_count: metadata.len() });
        }
        let content = ContentId::from_reader(file)?;
        if let Some(stamp) = stamp
            && FileStamp::from_metadata(&file.metadata()?) == Some(stamp)
        {
            self.record_content(stamp, content);
        }
        Ok(content)
    }

    /// Records that the file had `content` while it had `stamp`. A failure only costs time later.
    pub(crate) fn record_content(&self, stamp: FileStamp, content: ContentId) {
        if content.byte_count >= MIN_RECORDED_BYTES {
            _ = self.write_record(stamp, content.hash);
        }
    }

    /// Deletes the least recently used records above the limit.
    pub(crate) fn delete_excess_records(&self) {
        let mut records = list_files(&self.get_directory());
        records.sort();
        for record in records.iter().rev().skip(MAX_RECORD_COUNT) {
            _ = fs::remove_file(&record.path);
        }
    }

    fn get_directory(&self) -> PathBuf {
        self.index.root().join(HASH_DIRECTORY)
    }

    fn get_record_path(&self, stamp: FileStamp) -> PathBuf {
        self.get_directory().join(format!("{:x}-{:x}", stamp.device, stamp.inode))
    }

    fn read_record(&self, stamp: FileStamp) -> Option<[u8; blake3::OUT_LEN]> {
        let record = fs::read(self.get_record_path(stamp)).ok()?;
        let (hash, checksum) = record.split_first_chunk()?;
        (compute_checksum(stamp, hash)? == *checksum).then_some(*hash)
    }

    /// The write need not be atomic, because a damaged record has the wrong checksum.
    fn write_record(&self, stamp: FileStamp, hash: [u8; blake3::OUT_LEN]) -> io::Result<()> {
        let checksum = compute_checksum(stamp, &hash).ok_or(io::ErrorKind::InvalidData)?;
        self.index.create_root()?;
        create_private_directory(&self.get_directory())?;
        let mut file = open_private_file(&self.get_record_path(stamp))?;
        file.set_len(0)?;
        file.write_all(&[hash, checksum.into()].concat())
    }
}

fn compute_checksum(stamp: FileStamp, hash: &[u8; blake3::OUT_LEN]) -> Option<blake3::Hash> {
    Some(blake3::keyed_hash(hash, &postcard::to_vec(&stamp).ok()?))
}

#[cfg(all(test, unix))]
mod tests {
    use cave_test_support::directory::TestDirectory;

    use super::*;

    #[test]
    fn record_replaces_reading_only_while_the_stamp_is_unchanged() {
        let directory = TestDirectory::empty();
        let hashes = FileHashes::new(CacheIndex::new(directory.path("cave")));
        // A file that the test writes would be too recent to have a stamp.
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../Cargo.lock");
        let stamp = FileStamp::from_metadata(&path.metadata().unwrap()).unwrap();
        let true_content = ContentId::from_bytes(&fs::read(&path).unwrap());
        let other_content = ContentId { hash: [0; 32], ..true_content };

        hashes.record_content(stamp, other_content);
        assert!(hashes.matches_file(other_content, &path));
        let earlier_stamp = FileStamp { changed: stamp.changed / 2, ..stamp };
        hashes.record_content(earlier_stamp, other_content);
        assert!(hashes.matches_file(true_content, &path));
        assert_eq!(hashes.read_record(stamp), Some(true_content.hash));
    }
}
