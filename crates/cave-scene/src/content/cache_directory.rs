//! File system operations on the directories of the caches.

use std::fs::{self, DirBuilder, File, FileTimes, Metadata, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::load_guard::check_cancellation;

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The modification time of a sealed file, since the epoch. Every file system can store it exactly.
const SEAL_TIME: Duration = Duration::from_secs(1_000_000_000);

/// A file in a cache directory. The derived order is the eviction order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CachedFile {
    pub last_used: SystemTime,
    pub byte_count: u64,
    pub path: PathBuf,
}

impl CachedFile {
    /// Returns the path that the file has when it is complete.
    pub fn to_complete_path(&self) -> PathBuf {
        self.path.with_extension("")
    }
}

/// Returns the files in `directory`, and none if it cannot be read.
pub(super) fn list_files(directory: &Path) -> Vec<CachedFile> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        // Another process may have deleted the file since it was listed.
        if let Ok(metadata) = entry.metadata()
            && let Ok(modified) = metadata.modified()
        {
            let last_used = metadata.accessed().map_or(modified, |accessed| accessed.max(modified));
            files.push(CachedFile { last_used, byte_count: metadata.len(), path: entry.path() });
        }
    }
    files
}

/// Marks the complete and correct file at `path` as such, by a modification time in the past. Any
/// later write breaks the seal, since it sets the current time.
pub(super) fn seal_file(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.set_modified(SystemTime::UNIX_EPOCH + SEAL_TIME)
}

pub(super) fn is_sealed(metadata: &Metadata) -> bool {
    metadata.modified().is_ok_and(|modified| modified == SystemTime::UNIX_EPOCH + SEAL_TIME)
}

/// Sets the file's access time, by which eviction finds the least recently used files.
pub(super) fn mark_as_used(path: &Path) {
    #[expect(clippy::disallowed_methods, reason = "file times only order the evictions")]
    let times = FileTimes::new().set_accessed(SystemTime::now());
    _ = File::options().write(true).open(path).and_then(|file| file.set_times(times));
}

/// Creates `directory` if necessary, and makes it accessible to its owner alone.
pub(super) fn create_private_directory(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)?;
    // Some file systems have no permissions.
    #[cfg(unix)]
    {
        _ = fs::set_permissions(directory, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    }
    Ok(())
}

/// Returns whether `path`, which need not exist, is on a file system that machines commonly share.
#[cfg(target_os = "linux")]
pub(super) fn is_on_network_file_system(path: &Path) -> bool {
    /// The values of `f_type` for NFS, CIFS, SMB2, AFS, Ceph, Lustre, GPFS and BeeGFS.
    const NETWORK_TYPES: [u32; 8] = [
        0x6969,
        0xff53_4d42,
        0xfe53_4d42,
        0x5346_414f,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
    ];
    let status = path.ancestors().find_map(|ancestor| rustix::fs::statfs(ancestor).ok());
    status.is_some_and(|status| NETWORK_TYPES.contains(&(status.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_on_network_file_system(_path: &Path) -> bool {
    false
}

/// Opens `path` for reading and appending. A new file is accessible to its owner alone.
pub(super) fn open_private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// Takes an exclusive advisory lock on `directory`, which lasts until the returned file is dropped.
/// Returns `None` after `timeout`, or if the directory cannot be locked at all.
pub(super) fn lock_directory(directory: &Path, timeout: Duration) -> Option<File> {
    let directory = File::open(directory).ok()?;
    let retry_count = timeout.div_duration_f64(LOCK_POLL_INTERVAL) as u64;
    for _ in 0..=retry_count {
        check_cancellation();
        match directory.try_lock() {
            Ok(()) => return Some(directory),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_POLL_INTERVAL),
            Err(TryLockError::Error(_)) => return None,
        }
    }
    None
}
