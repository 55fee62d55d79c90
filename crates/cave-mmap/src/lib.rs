//! Read-only memory maps of files that are never modified.
//!
//! A map is sound only while no process writes to its file or truncates it, which no operating system
//! interface can guarantee. The caches meet that condition by construction: a file is written under
//! a temporary name in a directory that only its owner can access, and is then only renamed over or
//! unlinked, both of which leave an existing map intact. On a network file system they do not, so
//! no two machines share a cache directory. Map no other file, and in particular no model.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use bytes::Bytes;
use memmap2::Mmap;

/// Pages are released in blocks of this size, because one page fault maps up to a huge page.
const RELEASE_BLOCK_BYTES: usize = 2 << 20;

/// The maps of this process, by which [`release_pages`] tells mapped memory from other memory.
static MAPS: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());

struct SharedMap(Arc<Mmap>);

impl AsRef<[u8]> for SharedMap {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Returns the content of the cache file `file`, which starts at a page boundary and is read from the
/// disk on first access. The file is unmapped when the last slice of the result is dropped.
pub fn map_immutable_file(file: &File) -> io::Result<Bytes> {
    // SAFETY: cache files are not modified or truncated, as the crate's documentation explains.
    let map = Arc::new(unsafe { Mmap::map(file) }?);
    lock_maps().push(Arc::downgrade(&map));
    Ok(Bytes::from_owner(SharedMap(map)))
}

/// Removes the mapped pages of `slices`, and those around them, from the process's resident set. They
/// stay readable, and stay in the page cache. Slices that are not mapped are ignored.
pub fn release_pages<'a>(slices: impl IntoIterator<Item = &'a [u8]>) {
    let maps: Vec<Arc<Mmap>> = lock_maps().iter().filter_map(Weak::upgrade).collect();
    let mut blocks = BTreeSet::new();
    for slice in slices {
        let contains_slice = |map: &Arc<Mmap>| map.as_ptr_range().contains(&slice.as_ptr());
        let Some(map_index) = maps.iter().position(contains_slice) else { continue };
        let start = slice.as_ptr().addr() - maps[map_index].as_ptr().addr();
        let end_block = (start + slice.len()).div_ceil(RELEASE_BLOCK_BYTES);
        for block_index in start / RELEASE_BLOCK_BYTES..end_block {
            blocks.insert((map_index, block_index));
        }
    }
    for (map_index, block_index) in blocks {
        release_block(&maps[map_index], block_index * RELEASE_BLOCK_BYTES);
    }
}

#[cfg(unix)]
fn release_block(map: &Mmap, offset: usize) {
    let length = RELEASE_BLOCK_BYTES.min(map.len() - offset);
    // SAFETY: the range is within the map. The map is shared and read-only, so the next access reads
    // the same bytes from the file again, and no borrowed slice changes.
    _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, length) };
}

#[cfg(not(unix))]
fn release_block(_map: &Mmap, _offset: usize) {}

/// Returns the list of maps, without those that have been dropped.
fn lock_maps() -> MutexGuard<'static, Vec<Weak<Mmap>>> {
    let mut maps = MAPS.lock().unwrap_or_else(PoisonError::into_inner);
    maps.retain(|map| map.strong_count() > 0);
    maps
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    fn read_resident_kib(map: &Bytes) -> usize {
        let text = fs::read_to_string("/proc/self/smaps").unwrap();
        let (_, section) = text.split_once(&format!("{:x}-", map.as_ptr().addr())).unwrap();
        let (_, value) = section.split_once("Rss:").unwrap();
        value.split_whitespace().next().unwrap().parse().unwrap()
    }

    #[test]
    fn released_pages_leave_the_resident_set_and_keep_their_content() {
        let content = vec![7; 2 * RELEASE_BLOCK_BYTES + 100];
        let heap_copy = content.clone();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&content).unwrap();
        let map = map_immutable_file(&file).unwrap();
        assert!(map == content);
        assert!(read_resident_kib(&map) >= content.len() / 1024);

        release_pages([&map[1..], &heap_copy[..]]);
        assert_eq!(read_resident_kib(&map), 0);
        assert!(map == content && heap_copy == content);
    }
}
