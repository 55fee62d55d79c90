//! The private, temporary directory of one upload.
//!
//! Its process holds a lock on a file in it. The lock ends with the process, so any node can tell
//! the directory of a killed node from that of an upload in progress.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cave_scene::FileCache;
use tempfile::TempDir;

const LOCK_FILE_NAME: &str = ".lock";

/// The directory is removed when this is dropped.
pub struct UploadDirectory {
    _lock: File,
    directory: TempDir,
}

impl UploadDirectory {
    pub fn create() -> io::Result<Self> {
        let parent = get_parent_directory();
        create_private_directory(&parent)?;
        // This keeps other nodes from removing the new directory before it is locked.
        let parent_lock = open_lock_file(&parent)?;
        parent_lock.lock_shared()?;
        let directory = tempfile::Builder::new().prefix("upload").tempdir_in(parent)?;
        create_private_directory(directory.path())?;
        let lock = open_lock_file(directory.path())?;
        lock.lock()?;
        Ok(Self { _lock: lock, directory })
    }

    /// Returns the directory for the uploaded files. A model may reference files in the parent of
    /// its own directory, so this is a subdirectory.
    pub fn get_content_path(&self) -> PathBuf {
        self.directory.path().join("content")
    }

    /// Returns the path for a zip archive, which is outside the content.
    pub fn get_archive_path(&self) -> PathBuf {
        self.directory.path().join(".archive")
    }
}

/// Removes the directories of the uploads whose process has ended.
pub fn remove_abandoned_uploads() {
    let parent = get_parent_directory();
    let Some(_parent_lock) = try_lock_directory(&parent) else { return };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if try_lock_directory(&entry.path()).is_some() {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn get_parent_directory() -> PathBuf {
    FileCache::root_directory().join("uploads")
}

fn open_lock_file(directory: &Path) -> io::Result<File> {
    File::create(directory.join(LOCK_FILE_NAME))
}

fn try_lock_directory(directory: &Path) -> Option<File> {
    open_lock_file(directory).ok().filter(|file| file.try_lock().is_ok())
}

/// Creates `path` if necessary, and makes it accessible only to its owner.
fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}
