//! The textures with which the output pass computes `light * scale * (1 - lift) + lift` in linear
//! light. They come from image files or from automatic edge blending.

use std::path::Path;
use std::sync::Arc;

use cave_geometry::clip::SQUARE;
use glam::{DVec2, FloatExt, UVec2, Vec3, dvec2, uvec2};
use rayon::prelude::*;

use super::edge_blending::{BlendFactors, EdgeBlend};
use super::error::create_setting_error;
use crate::calibration::{BlendImage, Calibration};
use crate::color::linear_from_srgb;
use crate::config::{BlendMode, Config, Projector};
use crate::file_io::{self, InputError};

const MAX_MASK_BYTES: u64 = 256 << 20;
/// The largest value of a 10-bit channel.
const MAX_LEVEL: f64 = 1023.0;
/// Maps are computed in square blocks with this many texels on a side. Most blocks are smooth
/// enough to be interpolated from their corners.
const BLOCK_SIZE: u32 = 16;
/// A block is interpolated if that is accurate to half a level at each of these points.
const BLOCK_PROBES: [DVec2; 5] =
    [dvec2(0.5, 0.5), dvec2(0.5, 0.0), dvec2(0.5, 1.0), dvec2(0.0, 0.5), dvec2(1.0, 0.5)];

/// The coordinates with which a blend map is sampled. The output shader uses the discriminants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlendMapSpace {
    /// The bounding rectangle of the lit part of the wall.
    WallUv = 1,
    /// The image as it was calibrated.
    Raster,
    /// One eye's image, as it is sent to the projector.
    Image,
}

/// A texture with three 10-bit channels. It stores square roots, whose steps are perceptually
/// more uniform than those of linear values.
pub struct BlendMap {
    /// The coordinates that it is sampled with.
    pub space: BlendMapSpace,
    /// The width and height in texels.
    pub size: UVec2,
    /// The texels, top row first, with red in the lowest bits.
    pub texels: Vec<u32>,
}

impl BlendMap {
    /// Creates a greyscale map from a function that returns the square root of the value at a
    /// normalized position, whose origin is at the upper left.
    fn from_fn(size: UVec2, compute_root: impl Fn(DVec2) -> f64 + Sync) -> Self {
        let compute_level =
            |texel: DVec2| MAX_LEVEL * compute_root((texel + 0.5) / size.as_dvec2());
        let mut texels = vec![0; size.element_product() as usize];
        let bands = texels.par_chunks_mut((BLOCK_SIZE * size.x) as usize);
        bands.enumerate().for_each(|(band_index, band)| {
            for left in (0..size.x).step_by(BLOCK_SIZE as usize) {
                let block_origin = uvec2(left, band_index as u32 * BLOCK_SIZE);
                fill_block(band, size, block_origin, compute_level);
            }
        });
        Self { space: BlendMapSpace::WallUv, size, texels }
    }

    fn from_image(BlendImage { image, gamma }: BlendImage, space: BlendMapSpace) -> Self {
        let to_level = |channel: u16| {
            let encoded = f64::from(channel) / 65535.0;
            let linear = match gamma {
                Some(gamma) => encoded.powf(gamma),
                None => linear_from_srgb(Vec3::splat(encoded as f32)).x.into(),
            };
            (linear.sqrt() * MAX_LEVEL).round() as u32
        };
        let level_table: Vec<u32> = (0..=u16::MAX).map(to_level).collect();
        let image = image.into_rgba16();
        // Some tools save a mask as a black overlay with varying opacity.
        let is_overlay = image.pixels().all(|pixel| pixel.0[..3] == [0; 3]);
        let convert_pixel = |&[red, green, blue, alpha]: &[u16; 4]| {
            let channels = if is_overlay { [!alpha; 3] } else { [red, green, blue] };
            let [red, green, blue] = channels.map(|channel| level_table[usize::from(channel)]);
            blue << 20 | green << 10 | red
        };
        Self {
            space,
            size: image.dimensions().into(),
            texels: image.as_chunks().0.par_iter().map(convert_pixel).collect(),
        }
    }
}

/// Computes the block at `block_origin` of a map. `band` holds the full rows of that block.
fn fill_block(
    band: &mut [u32],
    map_size: UVec2,
    block_origin: UVec2,
    compute_level: impl Fn(DVec2) -> f64,
) {
    let max_offset = (map_size - block_origin).min(UVec2::splat(BLOCK_SIZE)) - 1;
    let evaluate =
        |fraction: DVec2| compute_level(block_origin.as_dvec2() + fraction * max_offset.as_dvec2());
    let [top_left, top_right, bottom_right, bottom_left] = SQUARE.map(evaluate);
    let interpolate = |fraction: DVec2| {
        let top = FloatExt::lerp(top_left, top_right, fraction.x);
        let bottom = FloatExt::lerp(bottom_left, bottom_right, fraction.x);
        FloatExt::lerp(top, bottom, fraction.y)
    };
    let is_smooth =
        BLOCK_PROBES.iter().all(|&probe| (evaluate(probe) - interpolate(probe)).abs() < 0.5);
    for y in 0..=max_offset.y {
        for x in 0..=max_offset.x {
            let fraction = uvec2(x, y).as_dvec2() / max_offset.max(UVec2::ONE).as_dvec2();
            let level = if is_smooth { interpolate(fraction) } else { evaluate(fraction) };
            let grey_texel = (level + 0.5) as u32 * (1 << 20 | 1 << 10 | 1);
            band[(y * map_size.x + block_origin.x + x) as usize] = grey_texel;
        }
    }
}

/// The blend maps of one projector.
#[derive(Clone, Default)]
pub struct BlendMaps {
    /// The factor applied to linear light. `None` means 1 everywhere.
    pub scale: Option<Arc<BlendMap>>,
    /// The level that black is raised to. `None` means 0 everywhere.
    pub lift: Option<Arc<BlendMap>>,
}

/// The sources of one projector's blend maps. A map from a file takes precedence.
#[derive(Default)]
pub struct Blending {
    file_maps: BlendMaps,
    /// Whether `blend` is `auto`, so that a missing scale map is computed from `edge_blend`.
    is_automatic: bool,
    pub(super) edge_blend: Option<EdgeBlend>,
}

impl Blending {
    /// Reads the projector's blend mask, and takes the blend images out of `calibration`.
    pub(super) fn load(
        projector: &Projector,
        calibration: &mut Calibration,
    ) -> Result<Self, InputError> {
        let to_raster_map = |image| BlendMap::from_image(image, BlendMapSpace::Raster);
        let scale = match &projector.blend {
            BlendMode::Off => None,
            BlendMode::Auto => calibration.alpha.take().map(to_raster_map),
            BlendMode::Mask(file) => {
                let mask = load_mask(file)
                    .map_err(|error| create_setting_error(projector, "blend", error))?;
                Some(BlendMap::from_image(mask, BlendMapSpace::Image))
            }
        };
        let lift = calibration.beta.take().map(to_raster_map);
        let lift = lift.filter(|map| map.texels.iter().any(|&texel| texel != 0));
        Ok(Self {
            file_maps: BlendMaps { scale: scale.map(Arc::new), lift: lift.map(Arc::new) },
            is_automatic: projector.blend == BlendMode::Auto,
            edge_blend: None,
        })
    }

    /// Returns whether a map that no file provides may follow from the wall's other projectors.
    pub(super) fn needs_edge_blend(&self, config: &Config, wall_index: usize) -> bool {
        let has_black_level = config
            .wall_projectors(wall_index)
            .any(|projector| projector.color_response.black_level > 0.0);
        let needs_scale = self.is_automatic && self.file_maps.scale.is_none();
        let needs_lift = has_black_level && self.file_maps.lift.is_none();
        config.wall_projectors(wall_index).count() > 1 && (needs_scale || needs_lift)
    }

    /// Returns the maps. Those that no file provides are computed with `size` texels.
    pub fn compute_maps(&self, size: UVec2) -> BlendMaps {
        let mut maps = self.file_maps.clone();
        let Some(edge_blend) = &self.edge_blend else {
            return maps;
        };
        if maps.scale.is_none() && self.is_automatic {
            maps.scale = Some(rasterize_edge_blend(edge_blend, size, |factors| factors.scale));
        }
        if maps.lift.is_none() && edge_blend.has_lift() {
            maps.lift = Some(rasterize_edge_blend(edge_blend, size, |factors| factors.lift));
        }
        maps
    }
}

fn load_mask(file: &Path) -> Result<BlendImage, InputError> {
    let bytes = file_io::read_bytes(file, MAX_MASK_BYTES)?;
    BlendImage::decode(&bytes, None).map_err(|error| InputError::in_file(file, error))
}

fn rasterize_edge_blend(
    edge_blend: &EdgeBlend,
    size: UVec2,
    select_factor: impl Fn(BlendFactors) -> f64 + Sync,
) -> Arc<BlendMap> {
    Arc::new(BlendMap::from_fn(size, |position| {
        let factors = edge_blend.evaluate(dvec2(position.x, 1.0 - position.y));
        select_factor(factors).min(1.0).sqrt()
    }))
}
