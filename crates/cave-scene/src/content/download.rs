//! A resumable download into the file cache, verified by its hash.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::cache_directory::{open_private_file, seal_file};
use super::content_id::ContentId;
use crate::load_guard::check_cancellation;

/// A partially written cache file. It stays on disk when dropped, so that it can be resumed.
pub struct Download {
    /// Holds an exclusive lock, which keeps other processes from writing the same content.
    partial_file: File,
    /// The hash state of all bytes in `partial_file`.
    hasher: blake3::Hasher,
    expected_content: ContentId,
    destination: PathBuf,
}

/// Returns the path that a file has until it is complete and verified.
pub(super) fn to_partial_path(destination: &Path) -> PathBuf {
    destination.with_extension("part")
}

impl Download {
    /// Returns `None` if `destination` exists or another process holds the partial file's lock.
    pub(super) fn open(
        expected_content: ContentId,
        destination: PathBuf,
    ) -> io::Result<Option<Self>> {
        if destination.exists() {
            return Ok(None);
        }
        let partial_path = to_partial_path(&destination);
        let partial_file = open_private_file(&partial_path)?;
        match partial_file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // Another process may have finished between the first check and the lock.
        if destination.exists() {
            return Ok(None);
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader((&partial_file).take(partial_file.metadata()?.len()))?;
        Ok(Some(Self { partial_file, hasher, expected_content, destination }))
    }

    /// Returns the number of bytes written so far, including those of earlier attempts.
    pub fn received_bytes(&self) -> u64 {
        self.hasher.count()
    }

    /// Returns the number of bytes that are still missing.
    pub fn remaining_bytes(&self) -> u64 {
        self.expected_content.byte_count.saturating_sub(self.received_bytes())
    }

    /// Moves the file into the cache and returns its path. If its hash is not the expected one,
    /// deletes the file and returns `None`.
    pub fn finish(self) -> io::Result<Option<PathBuf>> {
        // Another process took the download over while this one was suspended.
        if self.destination.exists() {
            return Ok(Some(self.destination));
        }
        let partial_path = to_partial_path(&self.destination);
        if self.hasher.finalize() != self.expected_content.hash {
            fs::remove_file(partial_path)?;
            return Ok(None);
        }
        // An unsealed file only costs the time to hash it again.
        _ = seal_file(&partial_path);
        fs::rename(partial_path, &self.destination)?;
        Ok(Some(self.destination))
    }
}

impl Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_cancellation();
        match self.partial_file.write(bytes) {
            Ok(written_count) => {
                self.hasher.update(&bytes[..written_count]);
                Ok(written_count)
            }
            Err(error) => {
                // If the disk is full, the partial file must not keep it full.
                _ = fs::remove_file(to_partial_path(&self.destination));
                Err(error)
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
