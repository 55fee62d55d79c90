//! Evicts cached files so that the caches never fill their disk.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::PathBuf;

use super::cache_index::CacheIndex;

/// The caches keep this fraction of their disk free, up to [`MAX_FREE_BYTES`].
const FREE_SPACE_DIVISOR: u64 = 10;
const MAX_FREE_BYTES: u64 = 2_000_000_000;

/// Whether a write may use the space that is normally kept free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WritePriority {
    /// The scene cannot be shown without it.
    Required,
    /// It only saves time later.
    Optional,
}

/// Deletes the least recently used files of all caches of `index`, until `byte_count` more bytes fit
/// beside the space that is kept free. The files of `required_paths` and of scenes in use stay. If
/// the write cannot succeed, nothing is deleted.
pub(super) fn make_disk_space(
    index: &CacheIndex,
    required_paths: &BTreeSet<PathBuf>,
    byte_count: u64,
    priority: WritePriority,
) -> io::Result<()> {
    // Some network file systems report no size.
    let Some(disk) = fs4::statvfs(index.root()).ok().filter(|disk| disk.total_space() > 0) else {
        return Ok(());
    };
    let target_bytes = byte_count + MAX_FREE_BYTES.min(disk.total_space() / FREE_SPACE_DIVISOR);
    let mut available_bytes = disk.available_space();
    if available_bytes >= target_bytes {
        return Ok(());
    }
    let mut files = index.list_evictable_files();
    files.retain(|file| !required_paths.contains(&file.to_complete_path()));
    files.sort();
    let max_bytes = available_bytes + files.iter().map(|file| file.byte_count).sum::<u64>();
    let min_bytes = if priority == WritePriority::Required { byte_count } else { target_bytes };
    if max_bytes < min_bytes {
        let [min_mb, max_mb] = [min_bytes, max_bytes].map(|bytes| bytes as f64 / 1e6);
        let message = format!(
            "the disk is full: {min_mb:.1} MB are needed, but deleting all unused scenes would \
             leave {max_mb:.1} MB"
        );
        return Err(io::Error::new(io::ErrorKind::StorageFull, message));
    }
    for file in files {
        if available_bytes < target_bytes && fs::remove_file(&file.path).is_ok() {
            available_bytes += file.byte_count;
        }
    }
    Ok(())
}
