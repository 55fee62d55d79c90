//! One projector's image: the views that it needs, and the viewport that it is drawn into.

use std::ops::Range;
use std::sync::Arc;

use cave_geometry::Rectangle;
use glam::{DVec2, UVec2};
use tracing::{info, warn};

use super::blend_maps::BlendMaps;
use super::unfold::unfold_walls;
use super::view_group::{CameraSource, ViewGroup};
use super::warp_mesh::{Warp, WarpKind};
use crate::config::{ColorResponse, Config, Projector, StereoMode, Viewport};
use crate::file_io::InputError;

/// The upper limit of a view's width and height in pixels.
const MAX_VIEW_SIDE: f64 = 16_384.0;

/// One projector's image, and its position in a window or offscreen target.
#[derive(Clone)]
pub struct ProjectorOutput {
    /// The warp mesh and the blending.
    pub warp: Arc<Warp>,
    /// How the images of the two eyes are packed.
    pub stereo: StereoMode,
    /// Whether the left and right images are exchanged.
    pub swaps_eyes: bool,
    /// The projector's transfer function from signal to light.
    pub response: ColorResponse,
    /// The part of the render target that the image fills.
    pub viewport: Viewport,
    /// The render target's position on its monitor in pixels, which sets the phase of interleaved
    /// stereo.
    pub monitor_offset: UVec2,
    /// The index of the projector's wall; 0 for an output that belongs to no projector.
    pub wall_index: usize,
    /// The text that identifies the output in test patterns.
    pub caption: String,
    /// The projector's path in the config, for log messages.
    config_path: String,
    /// The size to render at, if it is not the viewport's.
    resolution: Option<UVec2>,
    /// The camera source to use in place of the warp's facets.
    camera_override: Option<CameraSource>,
    precomputed_blend_maps: Option<PrecomputedBlendMaps>,
}

/// Blend maps, and the viewport size that they are valid for.
#[derive(Clone)]
struct PrecomputedBlendMaps {
    viewport_size: UVec2,
    maps: BlendMaps,
}

impl ProjectorOutput {
    /// Returns an output for each of `projectors`, with a viewport of its offscreen size. This
    /// reads their calibration files and blend masks.
    pub fn load_for_projectors(
        config: &Config,
        projectors: &[&Projector],
    ) -> Result<Vec<Self>, InputError> {
        let warps = Warp::load_for_projectors(config, projectors.iter().copied())?;
        let pairs = projectors.iter().zip(warps);
        Ok(pairs.map(|(projector, warp)| Self::from_projector(config, projector, warp)).collect())
    }

    fn from_projector(config: &Config, projector: &Projector, warp: Warp) -> Self {
        Self {
            stereo: projector.stereo,
            wall_index: projector.wall_index,
            swaps_eyes: projector.swap_eyes,
            response: ColorResponse {
                gamma: warp.default_gamma.or(projector.color_response.gamma),
                ..projector.color_response
            },
            monitor_offset: projector.viewport.map_or(UVec2::ZERO, |viewport| viewport.origin),
            caption: format_caption(config, projector),
            config_path: projector.config_path.clone(),
            resolution: projector.resolution,
            ..Self::new(warp, Viewport::from_size(projector.offscreen_size))
        }
    }

    /// Returns a mono output for each wall, laid out by [`unfold_walls`] in one image.
    pub fn for_unfolded_walls(
        config: &Config,
        pixels_per_metre: f64,
        max_size: UVec2,
    ) -> Vec<Self> {
        let viewports = unfold_walls(&config.room, pixels_per_metre, max_size);
        let outputs = config.room.walls.iter().zip(viewports).map(|(wall, viewport)| {
            let warp = Warp::from_surface(wall.surface(), config.view.head);
            Self { caption: wall.name.clone(), ..Self::new(warp, viewport) }
        });
        outputs.collect()
    }

    /// Returns an output that fills `viewport` with one unwarped view from between the eyes.
    pub fn mono(camera_source: CameraSource, viewport: Viewport) -> Self {
        let warp = Warp::from_rectangle(Rectangle::UNIT);
        Self { camera_override: Some(camera_source), ..Self::new(warp, viewport) }
    }

    fn new(warp: Warp, viewport: Viewport) -> Self {
        Self {
            warp: Arc::new(warp),
            stereo: StereoMode::Mono,
            swaps_eyes: false,
            response: ColorResponse::IDEAL,
            viewport,
            monitor_offset: UVec2::ZERO,
            wall_index: 0,
            caption: String::new(),
            config_path: String::new(),
            resolution: None,
            camera_override: None,
            precomputed_blend_maps: None,
        }
    }

    /// Logs the calibration's warning and interpretation notes, if it has any.
    pub fn log_calibration_notes(&self) {
        if let Some(warning) = &self.warp.warning {
            warn!("{warning}");
        }
        let notes = &self.warp.interpretation_notes;
        if !notes.is_empty() {
            info!("`{}.calibration`: {}", self.config_path, notes.join("; "));
        }
    }

    /// Returns an output that shows the first eye's image as it appears on the wall, with
    /// `max_side` pixels along its longer side.
    pub fn to_thumbnail(&self, max_side: u32) -> Self {
        let proportions = DVec2::new(self.warp.aspect_ratio, 1.0);
        let size = proportions / proportions.max_element() * f64::from(max_side);
        let viewport = Viewport::from_size(size.as_uvec2().max(UVec2::ONE));
        Self { caption: self.caption.clone(), ..Self::new(self.warp.to_upright(), viewport) }
    }

    /// Returns a thumbnail that has this output's eyes, side by side if there are two.
    pub fn to_stereo_thumbnail(&self, max_side: u32) -> Self {
        let has_both_eyes = self.eye_offsets().count() > 1;
        let stereo = if has_both_eyes { StereoMode::SideBySide } else { self.stereo };
        let thumbnail = self.to_thumbnail(max_side);
        // A wall that is one pixel wide has no room for two eyes.
        if thumbnail.viewport.size.x < 2 {
            return thumbnail;
        }
        Self { stereo, swaps_eyes: self.swaps_eyes, ..thumbnail }
    }

    /// Returns a copy that is drawn into `viewport`.
    pub fn with_viewport(&self, viewport: Viewport) -> Self {
        Self { viewport, ..self.clone() }
    }

    /// Returns a copy that is drawn at `scale` times the width and height.
    pub fn to_scaled(&self, scale: u32) -> Self {
        Self {
            resolution: self.resolution.map(|resolution| resolution * scale),
            ..self.with_viewport(Viewport::from_size(self.viewport.size * scale))
        }
    }

    /// Computes the blend maps for a viewport of `viewport_size` and stores them, so that
    /// [`Self::compute_blend_maps`] does not stall the thread that later draws at that size.
    pub fn with_precomputed_blend_maps(self, viewport_size: UVec2) -> Self {
        let maps = self.with_viewport(Viewport::from_size(viewport_size)).compute_blend_maps();
        Self { precomputed_blend_maps: Some(PrecomputedBlendMaps { viewport_size, maps }), ..self }
    }

    /// Returns the blend maps, with a texel for each pixel. This can take many frame periods,
    /// unless they were precomputed for the current viewport size.
    pub fn compute_blend_maps(&self) -> BlendMaps {
        if let Some(precomputed) = &self.precomputed_blend_maps
            && precomputed.viewport_size == self.viewport.size
        {
            return precomputed.maps.clone();
        }
        let map_size = match self.view_groups().next() {
            Some(view_group) if self.warp.kind != WarpKind::Curved => view_group.size,
            _ => self.eye_viewport(0).size,
        };
        self.warp.blending.compute_maps(map_size.max(UVec2::ONE))
    }

    /// Returns each view's eye offset to the right of the head's centre, in eye separations.
    pub fn eye_offsets(&self) -> impl Iterator<Item = f64> {
        let offsets = self.stereo.eye_offsets().iter();
        offsets.map(|&offset| if self.swaps_eyes { -offset } else { offset })
    }

    /// Returns the indices of the eyes that are drawn into the target's layer `layer_index`. A mode
    /// with one layer draws the same image into every layer.
    pub fn eye_indices_in_layer(&self, layer_index: usize) -> Range<usize> {
        match self.stereo {
            StereoMode::QuadBuffer => layer_index..layer_index + 1,
            _ => 0..self.stereo.eye_offsets().len(),
        }
    }

    /// Returns the part of the render target that one eye's image fills.
    pub fn eye_viewport(&self, eye_index: usize) -> Viewport {
        let grid_size = self.stereo.grid_size();
        let size = self.viewport.size / grid_size;
        Viewport { origin: self.viewport.origin + size * (grid_size - 1) * eye_index as u32, size }
    }

    /// Returns whether the views are rendered at the size at which they are displayed.
    pub fn is_unscaled(&self) -> bool {
        self.resolution.is_none_or(|resolution| resolution == self.viewport.size)
    }

    /// Returns the views to render for each of the warp's facets.
    pub fn view_groups(&self) -> impl Iterator<Item = ViewGroup> {
        let resolution = self.resolution.unwrap_or(self.viewport.size);
        let eye_image_size = (resolution / self.stereo.grid_size()).as_dvec2();
        // Without this limit, a warp that magnifies a tiny area would request an enormous view.
        let max_side = (2.0 * eye_image_size.max_element()).clamp(1.0, MAX_VIEW_SIDE);
        self.warp.facets.iter().map(move |facet| {
            let sides = facet
                .image_spans
                .map(|span| (span * eye_image_size).length().round().max(1.0).min(max_side));
            ViewGroup {
                camera_source: self.camera_override.unwrap_or(CameraSource::Slab(facet.slab)),
                eye_offsets: self.eye_offsets().collect(),
                size: DVec2::from(sides).as_uvec2(),
            }
        })
    }
}

fn format_caption(config: &Config, projector: &Projector) -> String {
    let mut title = config.room.walls[projector.wall_index].name.clone();
    if config.wall_projectors(projector.wall_index).count() > 1 {
        title += &format!(", projector {}", projector.index_in_wall);
    }
    let node_name = &config.cluster.nodes[projector.node_index].name;
    let monitor_name = projector.monitor.as_deref().unwrap_or("(primary)");
    format!("{title}\nnode {node_name}\nmonitor {monitor_name}")
}
