//! Replaces array textures by ones that start with finer or coarser mip levels.

use std::collections::BTreeMap;
use std::sync::Arc;

use cave_scene::HierarchyQuery;
use glam::DVec3;

use super::mip_selection::{MipSelection, MipSelector};
use super::strip_reader::{ReadMessage, ReadRequest, StripReader};
use crate::error::RenderError;
use crate::gpu::{Gpu, UPLOAD_CHUNK_SIZE};
use crate::gpu_scene::{ArrayTexture, GpuScene, MaterialTextures};

/// This limits the time that a frame spends on creating textures that it does not sample.
const MAX_PENDING_TEXTURES: usize = 16;

/// A texture that is being filled from the reader's strips.
struct PendingTexture {
    /// It keeps the read from being cancelled.
    request: Arc<ReadRequest>,
    texture: ArrayTexture,
}

pub(super) struct TextureStreamer {
    selector: MipSelector,
    reader: StripReader,
    selection: MipSelection,
    /// For each array, whether the current frame may sample it.
    is_visible: Vec<bool>,
    /// The key is the array's index.
    pending_textures: BTreeMap<usize, PendingTexture>,
}

impl TextureStreamer {
    pub fn new(scene: &GpuScene, budget_bytes: u64) -> Self {
        let sources = &scene.textures.sources;
        Self {
            selector: MipSelector::new(sources, &scene.texture_index.is_pinned, budget_bytes),
            reader: StripReader::new(Arc::clone(sources)),
            selection: MipSelection::default(),
            is_visible: Vec::new(),
            pending_textures: BTreeMap::new(),
        }
    }

    /// Starts a frame. Returns the factor by which the budget has enlarged the texels.
    pub fn select_levels(&mut self, scene: &GpuScene, head: DVec3, pixel_angle: f64) -> f64 {
        let texel_angles = scene.texture_index.compute_texel_angles(head);
        self.selection = self.selector.select_levels(&texel_angles, pixel_angle);
        self.is_visible.clone_from(&scene.texture_index.is_pinned);
        let levels = &self.selection.prefetched_levels;
        self.pending_textures
            .retain(|&index, pending| pending.texture.first_level >= levels[index]);
        self.selection.bias.exp2()
    }

    /// Records that the current frame draws what is in the frusta of `query`.
    pub fn require_visible_arrays(&mut self, scene: &GpuScene, query: &HierarchyQuery) {
        if !list_missing_arrays(&scene.textures, &self.selection.sampled_levels).is_empty() {
            scene.texture_index.mark_visible_arrays(query, &mut self.is_visible);
        }
    }

    /// Uploads the visible levels that are missing, and selects those that the frame samples.
    pub fn upload_required_levels(
        &mut self,
        gpu: &Gpu,
        textures: &mut MaterialTextures,
    ) -> Result<(), RenderError> {
        let sampled_levels = &self.selection.sampled_levels;
        let mut missing_arrays = list_missing_arrays(textures, sampled_levels);
        missing_arrays.retain(|&array_index| self.is_visible[array_index]);
        let has_evicted = self.evict_levels(gpu, textures)?;
        if has_evicted && !missing_arrays.is_empty() {
            // The evicted levels are freed once their copies have finished.
            gpu.wait_idle()?;
        }
        let mut pending_bytes = 0;
        for array_index in missing_arrays {
            self.pending_textures.remove(&array_index);
            let source = &textures.sources[array_index];
            let texture =
                source.upload_texture(gpu, sampled_levels[array_index], &mut pending_bytes)?;
            textures.replace_texture(array_index, texture);
        }
        for (array_index, &level) in sampled_levels.iter().enumerate() {
            textures.bind_level(array_index, level);
        }
        Ok(())
    }

    /// Ends the frame. It must follow the frame's submission, so that it overlaps with the GPU's work.
    pub fn prefetch_levels(
        &mut self,
        gpu: &Gpu,
        textures: &mut MaterialTextures,
    ) -> Result<(), RenderError> {
        self.write_loaded_strips(gpu, textures);
        let MipSelection { sampled_levels, prefetched_levels, .. } = &self.selection;
        // The arrays that a turn of the room would wait for come first.
        let missing_arrays =
            [sampled_levels, prefetched_levels].map(|levels| list_missing_arrays(textures, levels));
        for array_index in missing_arrays.concat() {
            if self.pending_textures.len() == MAX_PENDING_TEXTURES {
                break;
            }
            if self.pending_textures.contains_key(&array_index) {
                continue;
            }
            let first_level = prefetched_levels[array_index];
            let Some(request) = self.reader.start_read(ReadRequest { array_index, first_level })
            else {
                break;
            };
            let texture = textures.sources[array_index].create_texture(gpu, first_level)?;
            self.pending_textures.insert(array_index, PendingTexture { request, texture });
        }
        Ok(())
    }

    fn write_loaded_strips(&mut self, gpu: &Gpu, textures: &mut MaterialTextures) {
        let mut written_bytes = 0;
        while written_bytes < UPLOAD_CHUNK_SIZE
            && let Some(ReadMessage { request, strip }) = self.reader.take_message()
        {
            let Some(request) = request.upgrade() else { continue };
            let array_index = request.array_index;
            // The reader may briefly keep a cancelled request alive.
            let pending = self.pending_textures.get(&array_index);
            let Some(pending) = pending.filter(|pending| Arc::ptr_eq(&pending.request, &request))
            else {
                continue;
            };
            if let Some(strip) = strip {
                pending.texture.write_strip(gpu, &strip);
                written_bytes += strip.texels.len();
            } else {
                textures.replace_texture(array_index, pending.texture.clone());
                self.pending_textures.remove(&array_index);
            }
        }
    }

    /// Drops levels that are not needed, until the rest and all prefetched levels fit into the budget.
    /// Returns whether it has dropped any.
    fn evict_levels(
        &self,
        gpu: &Gpu,
        textures: &mut MaterialTextures,
    ) -> Result<bool, RenderError> {
        let prefetched_levels = &self.selection.prefetched_levels;
        let mut total_bytes = 0;
        for (array_index, &level) in prefetched_levels.iter().enumerate() {
            let first_level = level.min(textures.get_texture(array_index).first_level);
            total_bytes += self.selector.get_byte_count(array_index, first_level);
        }
        if total_bytes <= self.selector.budget_bytes {
            return Ok(false);
        }
        let mut encoder = gpu.create_encoder("texture eviction");
        let mut evicted_textures = Vec::new();
        for (array_index, &level) in prefetched_levels.iter().enumerate() {
            let resident = textures.get_texture(array_index).clone();
            if total_bytes > self.selector.budget_bytes && resident.first_level < level {
                total_bytes -= self.selector.get_byte_count(array_index, resident.first_level);
                total_bytes += self.selector.get_byte_count(array_index, level);
                let texture = textures.sources[array_index].create_texture(gpu, level)?;
                texture.copy_from(&mut encoder, &resident);
                textures.replace_texture(array_index, texture);
                evicted_textures.push(resident);
            }
        }
        gpu.submit([encoder.finish()]);
        // The bind groups would otherwise keep them until the frame's uploads have ended.
        evicted_textures.into_iter().for_each(ArrayTexture::destroy);
        Ok(true)
    }
}

/// Returns the arrays that lack their entry of `levels`.
fn list_missing_arrays(textures: &MaterialTextures, levels: &[u32]) -> Vec<usize> {
    (0..levels.len())
        .filter(|&index| levels[index] < textures.get_texture(index).first_level)
        .collect()
}
