//! Reads pages on a thread of its own, so that a read waits neither for a frame nor for a BVH build.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};

use crate::gpu::BufferBuilder;
use crate::gpu_scene::PAGE_BYTES;

const MAX_PENDING_READS: usize = 16;

/// The contents of a page.
pub(super) struct LoadedPage {
    pub page: u32,
    pub bytes: Vec<u8>,
}

/// Its thread ends when it is dropped.
pub(super) struct PageReader {
    pending_reads: BTreeSet<u32>,
    requests: mpsc::SyncSender<u32>,
    results: mpsc::Receiver<LoadedPage>,
}

impl PageReader {
    pub fn new(pages: Arc<[BufferBuilder]>) -> Self {
        let (requests, request_receiver) = mpsc::sync_channel(MAX_PENDING_READS);
        let (result_sender, results) = mpsc::sync_channel(MAX_PENDING_READS);
        let has_pages = !pages.is_empty();
        let serve_requests = move || {
            for page in request_receiver {
                _ = result_sender.send(read_page(&pages, page));
                release_pages(&pages, &[page]);
            }
        };
        let builder = std::thread::Builder::new().name("page-reader".to_owned());
        if has_pages && let Err(error) = builder.spawn(serve_requests) {
            tracing::warn!("cannot create a thread, so geometry is not loaded ahead: {error}");
        }
        Self { pending_reads: BTreeSet::new(), requests, results }
    }

    /// Does nothing if `page` is being read, or if too many pages are.
    pub fn start_read(&mut self, page: u32) {
        if self.pending_reads.len() < MAX_PENDING_READS && self.pending_reads.insert(page) {
            _ = self.requests.try_send(page);
        }
    }

    /// Returns a page whose read has finished, if there is one.
    pub fn take_loaded_page(&mut self) -> Option<LoadedPage> {
        let loaded = self.results.try_recv().ok()?;
        self.pending_reads.remove(&loaded.page);
        Some(loaded)
    }
}

/// This waits for the disk if the page is mapped from a file and is not in the system's cache.
pub(super) fn read_page(pages: &[BufferBuilder], page: u32) -> LoadedPage {
    LoadedPage { page, bytes: pages[page as usize].to_padded_bytes(PAGE_BYTES) }
}

/// Removes the mapped data of the pages with `indices` from the resident set.
pub(super) fn release_pages(pages: &[BufferBuilder], indices: &[u32]) {
    cave_mmap::release_pages(indices.iter().flat_map(|&page| pages[page as usize].segments()));
}
