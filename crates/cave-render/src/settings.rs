//! The part of the config that affects pixels, and the cameras that follow from it.

use std::num::NonZeroU32;

use cave_cluster::frame::{EyeView, FrameState};
use cave_geometry::Rectangle;
use cave_room::config::{Config, MemoryBudgets, Projector, Region, SceneSettings};
use cave_room::warp::CameraSource;
use glam::{DVec2, DVec3, uvec2};

use crate::gpu::{
    COLOR_FORMAT, HIGH_PRECISION_COLOR_FORMAT, STEREO_MULTIVIEW_MASK, ViewFormat, is_ten_bit_format,
};

/// The image width in pixels of a projector whose config states no resolution.
const ASSUMED_IMAGE_WIDTH: u32 = 3840;

/// The settings that the renderer reads. They are the same on every node of a room, except for
/// [`Self::with_target_format`] and [`Self::with_projectors`].
#[derive(Clone, Debug)]
pub struct RenderSettings {
    pub(crate) view_format: ViewFormat,
    /// The maximum error of a level of detail, in pixels.
    pub(crate) lod_error: f64,
    pub(crate) memory_budgets: MemoryBudgets,
    /// The distance of the near plane, in room metres.
    pub(crate) near: f64,
    /// The distance of the far plane in room metres, or `None` for infinity.
    pub(crate) far: Option<f64>,
    /// The renderer reads its shadows, exposure, sun, background and point size.
    pub(crate) scene: SceneSettings,
    /// Whether the grid pattern has metric spacing, instead of inches and feet.
    pub(crate) uses_metric_grid: bool,
    eye_separation: f64,
    walls: Vec<Rectangle>,
    pixel_densities: Vec<PixelDensity>,
}

/// One projector's resolution at the centre of its wall.
#[derive(Clone, Debug)]
struct PixelDensity {
    /// In room space.
    wall_center: DVec3,
    pixels_per_metre: f64,
}

impl RenderSettings {
    /// Copies the settings from `config`.
    pub fn from_config(config: &Config) -> Self {
        Self {
            view_format: ViewFormat {
                color_format: COLOR_FORMAT,
                sample_count: config.view.msaa,
                multiview_mask: select_multiview_mask(&config.projectors),
            },
            lod_error: config.view.lod_error,
            memory_budgets: config.view.memory_budgets,
            near: config.view.near,
            far: config.view.far,
            scene: config.scene.clone(),
            uses_metric_grid: config.coordinates.unit.is_metric(),
            eye_separation: config.view.eye_separation,
            walls: config.room.walls.iter().map(|wall| wall.shape).collect(),
            pixel_densities: config
                .projectors
                .iter()
                .map(|projector| PixelDensity::new(config, projector))
                .collect(),
        }
    }

    /// Returns settings with which [`Renderer::new`](crate::Renderer::new) creates a renderer whose
    /// views are precise enough for a target with `format`. A 10-bit target doubles the memory of
    /// their colour. Any renderer can draw into any target, with the lower of the two precisions.
    pub fn with_target_format(mut self, format: wgpu::TextureFormat) -> Self {
        self.view_format.color_format =
            if is_ten_bit_format(format) { HIGH_PRECISION_COLOR_FORMAT } else { COLOR_FORMAT };
        self
    }

    /// Returns settings for a renderer that draws only `projectors`, instead of all of the config's.
    /// If all of them show both eyes, it uses multiview where the device has it. Such a renderer can
    /// draw a single eye too, but at the cost of two.
    pub fn with_projectors<'a>(
        mut self,
        projectors: impl IntoIterator<Item = &'a Projector>,
    ) -> Self {
        self.view_format.multiview_mask = select_multiview_mask(projectors);
        self
    }

    /// Returns the view through `camera_source` of the eye that is `eye_offset` eye separations to
    /// the right of the head's centre.
    pub(crate) fn compute_eye_view(
        &self,
        state: &FrameState,
        camera_source: &CameraSource,
        eye_offset: f64,
    ) -> EyeView {
        let near = self.compute_near_distance(camera_source, state.head.pose.position);
        let separation = state.scene_state.settings.signed_eye_separation(self.eye_separation);
        state.compute_eye_view(camera_source, eye_offset * separation, near, self.far)
    }

    /// Each wall's near plane is at the same fraction of the head's distance to that wall. The
    /// planes then meet, and clip the scene identically on both sides of a wall edge.
    fn compute_near_distance(&self, camera_source: &CameraSource, head_position: DVec3) -> f64 {
        let CameraSource::Slab(slab) = camera_source else {
            return self.near;
        };
        let distance_to =
            |wall: &Rectangle| wall.local(head_position).z.max(Rectangle::MIN_EYE_DISTANCE);
        let max_distance = self.walls.iter().map(distance_to).fold(0.0, f64::max);
        self.near * (distance_to(&slab.front) / max_distance).min(1.0)
    }

    /// Returns the smallest angle in radians that a pixel at the centre of any wall subtends at the
    /// room-space `head_position`. It never depends on a node's own monitor, so every wall selects
    /// the same levels of detail and point sizes.
    pub(crate) fn compute_pixel_angle(&self, head_position: DVec3) -> f64 {
        let pixels_per_radian = |density: &PixelDensity| {
            density.pixels_per_metre * density.wall_center.distance(head_position)
        };
        1.0 / self.pixel_densities.iter().map(pixels_per_radian).fold(1.0, f64::max)
    }
}

fn select_multiview_mask<'a>(
    projectors: impl IntoIterator<Item = &'a Projector>,
) -> Option<NonZeroU32> {
    let eye_counts = projectors.into_iter().map(|projector| projector.stereo.eye_offsets().len());
    STEREO_MULTIVIEW_MASK.filter(|_| eye_counts.min() == Some(2))
}

impl PixelDensity {
    fn new(config: &Config, projector: &Projector) -> Self {
        let assumed_size = uvec2(ASSUMED_IMAGE_WIDTH / projector.stereo.grid_size().x, 0);
        let view_size = projector.configured_view_size().unwrap_or(assumed_size);
        // Calibrated projectors rarely have a region, so they are assumed to tile their wall.
        let is_tile = projector.region == Region::FULL && projector.calibration.is_some();
        let tiles_per_axis = if is_tile {
            let tiles = config
                .wall_projectors(projector.wall_index)
                .filter(|other| other.stereo == projector.stereo);
            (tiles.count() as f64).sqrt()
        } else {
            1.0
        };
        let pixels_per_metre = (view_size.as_dvec2() / projector.shape.size()).max_element();
        Self {
            wall_center: config.room.walls[projector.wall_index].shape.point(DVec2::splat(0.5)),
            pixels_per_metre: pixels_per_metre * tiles_per_axis,
        }
    }
}
