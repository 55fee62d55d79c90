//! Identifies a file by its content, independently of its name and location.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The hash and length of a file's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ContentId {
    /// The BLAKE3 hash of the content.
    pub hash: [u8; 32],
    /// The length of the content in bytes.
    pub byte_count: u64,
}

/// The path of each content on this machine. Paths are never sent to other nodes.
pub type ContentPaths = BTreeMap<ContentId, PathBuf>;

impl ContentId {
    /// Hashes `bytes`, in parallel.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self {
            hash: blake3::Hasher::new().update_rayon(bytes).finalize().into(),
            byte_count: bytes.len() as u64,
        }
    }

    /// Hashes all that remains in `reader`.
    pub(super) fn from_reader(reader: impl io::Read) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(reader)?;
        Ok(Self { hash: hasher.finalize().into(), byte_count: hasher.count() })
    }

    /// Returns whether `path` is a regular file with exactly this content. If its length matches,
    /// the whole file is read and hashed.
    pub fn matches_file(&self, path: &Path) -> bool {
        self.matches_length(path)
            && File::open(path).and_then(Self::from_reader).is_ok_and(|content| content == *self)
    }

    /// Returns whether `path` is a regular file with the length of this content.
    pub(super) fn matches_length(&self, path: &Path) -> bool {
        path.metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() == self.byte_count)
    }
}
