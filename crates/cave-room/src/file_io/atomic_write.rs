//! Atomic file replacement.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;

const WRITE_BUFFER_BYTES: usize = 1 << 20;

/// Whether a file's content must survive a power failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The content is flushed to the disk before the rename. Use this for files that are not verified.
    Synced,
    /// The operating system flushes the content later. Use this for files that are verified.
    Unsynced,
}

/// Creates or replaces the file at `path` with the output of `write`.
///
/// The output goes to a temporary file in the same directory, which must exist, and is then renamed,
/// so a reader sees either the old content or the new. An existing file's permissions are preserved,
/// and so are its owner and group as far as the process may set them.
pub fn write_atomically(
    path: &Path,
    durability: Durability,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let directory = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    let mut writer =
        BufWriter::with_capacity(WRITE_BUFFER_BYTES, NamedTempFile::new_in(directory)?);
    write(&mut writer)?;
    let temporary_file = writer.into_inner()?;
    if let Ok(metadata) = fs::metadata(path) {
        #[cfg(unix)]
        copy_ownership(&metadata, temporary_file.as_file());
        temporary_file.as_file().set_permissions(metadata.permissions())?;
    }
    if durability == Durability::Synced {
        temporary_file.as_file().sync_all()?;
    }
    temporary_file.persist(path)?;
    Ok(())
}

/// Any user may select one of their own groups, but only root may change the owner.
#[cfg(unix)]
fn copy_ownership(source: &fs::Metadata, target: &fs::File) {
    use std::os::unix::fs::{MetadataExt, fchown};

    _ = fchown(target, None, Some(source.gid()));
    _ = fchown(target, Some(source.uid()), None);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn successful_write_replaces_the_content() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        for content in ["old", "new"] {
            write_atomically(&path, Durability::Synced, |file| write!(file, "{content}")).unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), content);
        }
    }

    #[test]
    fn failed_write_leaves_only_the_old_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        fs::write(&path, "old").unwrap();
        let result = write_atomically(&path, Durability::Unsynced, |file| {
            file.write_all(b"partial")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(result.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn replacement_preserves_owner_and_group() {
        use std::os::unix::fs::{MetadataExt, chown};

        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        fs::write(&path, "old").unwrap();
        // Root can set any ids. Another user can only select a supplementary group.
        if chown(&path, Some(1234), Some(5678)).is_err() {
            let output = std::process::Command::new("id").arg("-G").output().unwrap();
            let groups = String::from_utf8(output.stdout).unwrap();
            chown(&path, None, groups.split_whitespace().last().unwrap().parse().ok()).unwrap();
        }
        let read_ids =
            || fs::metadata(&path).map(|metadata| (metadata.uid(), metadata.gid())).unwrap();
        let expected = read_ids();
        write_atomically(&path, Durability::Synced, |file| file.write_all(b"new")).unwrap();
        assert_eq!(read_ids(), expected);
    }

    #[cfg(unix)]
    #[test]
    fn replacement_preserves_permissions() {
        use std::os::unix::fs::PermissionsExt;

        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o664)).unwrap();
        write_atomically(&path, Durability::Synced, |file| file.write_all(b"new")).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o664);
    }
}
