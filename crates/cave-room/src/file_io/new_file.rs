//! Creates a file that is either complete or absent.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileAccess {
    /// Whoever the process's umask admits.
    Default,
    /// Its owner alone.
    Private,
}

/// Writes `content` to a new file, and fails if `path` exists. If the content cannot be written, as
/// on a full disk, the file is deleted again.
pub fn create_new_file(path: &Path, access: FileAccess, content: &[u8]) -> io::Result<()> {
    let mut options = OpenOptions::new();
    if access == FileAccess::Private {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let mut file = options.write(true).create_new(true).open(path)?;
    // A network file system may report a full disk only when the data is flushed.
    let result = file.write_all(content).and_then(|()| file.sync_all());
    if result.is_err() {
        drop(file);
        _ = fs::remove_file(path);
    }
    result
}
