//! Keeps the pages of geometry and the mip levels that a frame needs on the GPU, within fixed budgets.
//!
//! A frame waits for what it draws, so what is resident affects only its duration. What may be
//! needed soon is read on other threads, and uploaded a little at a time.

mod mip_selection;
mod page_reader;
mod page_slots;
mod page_streamer;
mod strip_reader;
mod texture_streamer;

use cave_scene::HierarchyQuery;
use glam::DVec3;
pub(crate) use page_streamer::PageStreamer;

use self::texture_streamer::TextureStreamer;
use crate::bind_groups::BindGroupLayouts;
use crate::error::RenderError;
use crate::gpu::Gpu;
use crate::gpu_scene::GpuScene;
use crate::settings::RenderSettings;

/// The fraction of each pool that the eyes may need, in all directions together.
pub(crate) const VIEW_POOL_FRACTION: f64 = 0.7;
/// The fraction that each of the three shadow maps may need.
pub(crate) const SHADOW_POOL_FRACTION: f64 = (1.0 - VIEW_POOL_FRACTION) / 3.0;
/// Pages and mip levels are prefetched for this fraction of the allowed error, that is, from further away.
const PREFETCH_ERROR_FRACTION: f64 = 0.75;

/// Streams one scene. Its methods are in the order of a frame's calls.
pub(crate) struct SceneStreamer {
    pub pages: PageStreamer,
    textures: TextureStreamer,
    geometry_warning: BudgetWarning,
    texture_warning: BudgetWarning,
}

/// Limits the warnings about a budget that lowers the detail.
struct BudgetWarning {
    logged_factor: f64,
}

impl BudgetWarning {
    /// Returns true whenever `factor` has grown by half since it last did.
    fn should_log(&mut self, factor: f64) -> bool {
        let has_grown = factor > 1.5 * self.logged_factor;
        if has_grown {
            self.logged_factor = factor;
        }
        has_grown
    }
}

impl SceneStreamer {
    pub fn new(scene: &GpuScene, settings: &RenderSettings) -> Self {
        Self {
            pages: PageStreamer::new(scene),
            textures: TextureStreamer::new(scene, settings.memory_budgets.texture_bytes),
            geometry_warning: BudgetWarning { logged_factor: 1.0 },
            texture_warning: BudgetWarning { logged_factor: 1.0 },
        }
    }

    /// `factor` is that by which the budget for geometry has raised the LOD error.
    pub fn report_geometry_budget(&mut self, factor: f64) {
        if self.geometry_warning.should_log(factor) {
            tracing::warn!(
                "the geometry around the viewer exceeds `view.geometry_gb`, so it is drawn with \
                 {factor:.1} times the LOD error"
            );
        }
    }

    /// `pixel_angle` is the angle in radians that a pixel subtends at `head_position`.
    pub fn select_mip_levels(&mut self, scene: &GpuScene, head_position: DVec3, pixel_angle: f64) {
        let factor = self.textures.select_levels(scene, head_position, pixel_angle);
        if self.texture_warning.should_log(factor) {
            let sources = scene.textures.sources.iter();
            let gigabytes = sources.map(|source| source.count_bytes(0)).sum::<u64>() as f64 / 1e9;
            tracing::warn!(
                "the textures around the viewer exceed `view.texture_gb`, so some have only \
                 1/{factor:.1} of the resolution that the walls can show; all of them take \
                 {gigabytes:.2} GB"
            );
        }
    }

    /// Records that the frame draws `pages`, and the textures in the frusta of `query`.
    pub fn require_view(&mut self, scene: &GpuScene, query: &HierarchyQuery, pages: &[u32]) {
        self.pages.require_pages(pages);
        self.textures.require_visible_arrays(scene, query);
    }

    /// It must precede the recording of the frame.
    pub fn upload_required_data(
        &mut self,
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        scene: &mut GpuScene,
    ) -> Result<(), RenderError> {
        self.pages.upload_required_pages(gpu, layouts, scene)?;
        self.textures.upload_required_levels(gpu, &mut scene.textures)?;
        scene.update_texture_bindings(gpu, layouts);
        Ok(())
    }

    /// Prefetches around `view_query`, and `shadow_pages`. It must follow the frame's submission.
    pub fn end_frame(
        &mut self,
        gpu: &Gpu,
        scene: &mut GpuScene,
        view_query: &HierarchyQuery,
        shadow_pages: impl Iterator<Item = u32>,
    ) -> Result<(), RenderError> {
        self.pages.prefetch_pages(gpu, scene, view_query, shadow_pages);
        self.textures.prefetch_levels(gpu, &mut scene.textures)
    }
}
