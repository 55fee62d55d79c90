//! Temporary directories.

use std::fs;
use std::path::{Path, PathBuf};

/// A temporary directory that is deleted on drop.
pub struct TestDirectory {
    directory: tempfile::TempDir,
}

impl TestDirectory {
    /// Creates an empty directory.
    pub fn empty() -> Self {
        Self { directory: tempfile::tempdir().unwrap() }
    }

    /// Creates a directory whose `cave.toml` contains `config_text`.
    pub fn with_config(config_text: &str) -> Self {
        let directory = Self::empty();
        directory.write("cave.toml", config_text);
        directory
    }

    /// Returns the absolute path of the directory.
    pub fn root(&self) -> &Path {
        self.directory.path()
    }

    /// Returns the absolute path of `relative_path`.
    pub fn path(&self, relative_path: &str) -> PathBuf {
        self.root().join(relative_path)
    }

    /// Writes a file, creating its parent directories, and returns its absolute path.
    pub fn write(&self, relative_path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Returns the text of a file, or an empty string if the file cannot be read.
    pub fn read(&self, relative_path: &str) -> String {
        fs::read_to_string(self.path(relative_path)).unwrap_or_default()
    }
}
