//! The file that records a cached scene's name, and which files in the caches belong to it.
//!
//! It has one fact in each line, and lines are only appended, so several processes may write it. A
//! process that uses the scene holds a shared lock on it.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::cache_directory::open_private_file;

const NAME_PREFIX: &str = "name ";
const FILE_PREFIX: &str = "file ";
const TRANSIENT_LINE: &str = "transient";

/// The facts about one scene.
#[derive(Default)]
pub(super) struct SceneRecord {
    /// The scene's display name, which has no control characters.
    pub name: String,
    /// Whether the scene is deleted once no process uses it.
    pub is_transient: bool,
    /// Paths relative to the root of the caches. They are only compared, never opened.
    pub files: BTreeSet<PathBuf>,
}

impl SceneRecord {
    pub fn read(path: &Path) -> Self {
        let mut record = Self::default();
        for line in String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).lines() {
            if let Some(name) = line.strip_prefix(NAME_PREFIX) {
                record.name = name.to_owned();
            } else if let Some(file) = line.strip_prefix(FILE_PREFIX) {
                record.files.insert(file.into());
            } else if line == TRANSIENT_LINE {
                record.is_transient = true;
            }
        }
        record
    }

    /// Appends the facts that the file at `path` lacks, and returns that file with a shared lock.
    pub fn append_and_lock(&self, path: &Path) -> io::Result<File> {
        let mut file = open_private_file(path)?;
        // A file system without locks only loses the protection from deletion.
        _ = file.try_lock_shared();
        let mut existing_bytes = Vec::new();
        file.read_to_end(&mut existing_bytes)?;
        let existing_text = String::from_utf8_lossy(&existing_bytes);
        let existing_lines: BTreeSet<_> = existing_text.lines().collect();

        let mut lines = vec![format!("{NAME_PREFIX}{}", self.name)];
        lines.extend(self.is_transient.then(|| TRANSIENT_LINE.to_owned()));
        lines.extend(self.files.iter().map(|file| format!("{FILE_PREFIX}{}", file.display())));
        lines.retain(|line| !existing_lines.contains(line.as_str()));
        if !lines.is_empty() {
            // The first line feed ends a line that a full disk has cut off.
            file.write_all(format!("\n{}\n", lines.join("\n")).as_bytes())?;
        }
        Ok(file)
    }
}

/// Returns whether any process holds a lock on the record at `path`.
pub(super) fn is_record_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}
