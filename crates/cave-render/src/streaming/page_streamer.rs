//! Copies pages from the prepared scene into their pools.

use std::sync::Arc;

use cave_scene::{HierarchyQuery, check_cancellation, is_load_thread};
use rayon::prelude::*;

use super::PREFETCH_ERROR_FRACTION;
use super::page_reader::{LoadedPage, PageReader, read_page, release_pages};
use super::page_slots::{Demand, PageSlots};
use crate::bind_groups::BindGroupLayouts;
use crate::error::RenderError;
use crate::gpu::{Gpu, UPLOAD_CHUNK_SIZE};
use crate::gpu_scene::{GpuScene, ObjectSet, PAGE_BYTES};

/// The fraction of each pool that the pages prefetched for the eyes may fill.
const VIEW_PREFETCH_POOL_FRACTION: f64 = 0.8;
/// This limits the time that a frame spends on pages that it does not draw.
const MAX_PREFETCH_UPLOADS_PER_FRAME: usize = 4;
/// Uploads are submitted after this many pages, so that their staging memory is reused.
const PAGES_PER_SUBMISSION: usize = 32;

pub(crate) struct PageStreamer {
    reader: PageReader,
    slots: PageSlots,
    /// The pages that the current frame draws, and that were not resident. They may repeat.
    missing_pages: Vec<u32>,
    has_changed_slots: bool,
}

impl PageStreamer {
    pub fn new(scene: &GpuScene) -> Self {
        Self {
            reader: PageReader::new(Arc::clone(&scene.geometry.pages)),
            slots: PageSlots::new(&scene.page_index.pools),
            missing_pages: Vec::new(),
            has_changed_slots: true,
        }
    }

    /// Records that the current frame draws `pages`.
    pub fn require_pages(&mut self, pages: &[u32]) {
        for &page in pages {
            self.slots.mark_used(page, Demand::Drawn);
            if !self.slots.is_resident(page) {
                self.missing_pages.push(page);
            }
        }
    }

    /// Uploads the required pages that are missing. It must precede the recording of the frame.
    pub fn upload_required_pages(
        &mut self,
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        scene: &mut GpuScene,
    ) -> Result<(), RenderError> {
        let mut pages = std::mem::take(&mut self.missing_pages);
        pages.retain(|&page| {
            !self.slots.is_resident(page) && self.slots.allocate_slot(page).is_some()
        });
        self.has_changed_slots |= !pages.is_empty();
        let sources = &scene.geometry.pages;
        let slots = &self.slots;
        // The first frame of a load shares the queue with the frames of the current scene.
        let chunk_size =
            if is_load_thread() { UPLOAD_CHUNK_SIZE / PAGE_BYTES } else { PAGES_PER_SUBMISSION };
        for (chunk_index, chunk) in pages.chunks(chunk_size).enumerate() {
            if chunk_index > 0 {
                gpu.submit([]);
            }
            if is_load_thread() {
                check_cancellation();
                gpu.wait_idle()?;
            }
            chunk.par_iter().for_each(|&page| {
                write_page(gpu, scene, slots, &read_page(sources, page));
            });
            release_pages(sources, chunk);
        }
        if std::mem::take(&mut self.has_changed_slots) {
            scene.geometry.write_page_table(gpu, self.slots.slots());
            scene.geometry.set_used_slot_counts(gpu, layouts, self.slots.count_used_slots());
        }
        Ok(())
    }

    /// Ends the frame, and prefetches the pages around `view_query` in all directions, and then
    /// `shadow_pages`. It must follow the frame's submission, so that it overlaps with the GPU's work.
    pub fn prefetch_pages(
        &mut self,
        gpu: &Gpu,
        scene: &GpuScene,
        view_query: &HierarchyQuery,
        shadow_pages: impl Iterator<Item = u32>,
    ) {
        let query = HierarchyQuery {
            frusta: &[],
            head_position: view_query.head_position,
            lod_error_floor: PREFETCH_ERROR_FRACTION * view_query.lod_error_floor,
            lod_error_per_metre: PREFETCH_ERROR_FRACTION * view_query.lod_error_per_metre,
        };
        let view_pages = scene.page_index.list_fitting_pages(
            &query,
            ObjectSet::All,
            VIEW_PREFETCH_POOL_FRACTION,
        );
        for page in view_pages.into_iter().chain(shadow_pages) {
            self.slots.mark_used(page, Demand::Prefetched);
            if !self.slots.is_resident(page) {
                self.reader.start_read(page);
            }
        }
        for _ in 0..MAX_PREFETCH_UPLOADS_PER_FRAME {
            let Some(loaded) = self.reader.take_loaded_page() else { break };
            if !self.slots.is_resident(loaded.page)
                && self.slots.allocate_slot(loaded.page).is_some()
            {
                self.has_changed_slots = true;
                write_page(gpu, scene, &self.slots, &loaded);
            }
        }
        self.slots.end_frame();
    }
}

fn write_page(gpu: &Gpu, scene: &GpuScene, slots: &PageSlots, loaded: &LoadedPage) {
    let pool = scene.geometry.buffer(scene.page_index.pools.get_pool(loaded.page));
    let slot = slots.slots()[loaded.page as usize] as usize;
    gpu.write_buffer(pool, slot * PAGE_BYTES, &loaded.bytes);
}
