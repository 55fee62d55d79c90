//! Image-based lighting from an HDR environment map, which is also drawn as the sky.
//!
//! The map is split into a directional sun, which casts shadows, and the remaining light, which is
//! prefiltered for several roughness values.

use std::f32::consts::{PI, TAU};

use glam::{DVec3, UVec2, Vec3, dvec3, uvec2, vec3};
use image::ImageFormat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::formats::{self, ImageError};
use crate::load_guard::reserve_memory;

/// The built-in sky's sun is left of and behind the viewer, at 33° elevation.
const BUILT_IN_SUN_DIRECTION: DVec3 = dvec3(-8.0 / 11.0, 6.0 / 11.0, 4.582_575_694_955_84 / 11.0);
/// Every map is scaled to this mean radiance, which is about that of the built-in sky with its sun.
const TARGET_MEAN_RADIANCE: f32 = 0.5;
/// Radiance above this multiple of the mean belongs to the sun, within [`SUN_ANGULAR_RADIUS`].
const SUN_THRESHOLD_RATIO: f32 = 20.0;
/// The angle around the brightest pixel in which the sun is extracted, in radians.
const SUN_ANGULAR_RADIUS: f32 = 0.12;
/// Pixel values are clamped to this, so that sums of them stay finite.
const MAX_RADIANCE: f32 = 1e15;
/// The maximum width in pixels of the map that is drawn as the sky.
const MAX_SKY_WIDTH: u32 = 4096;
/// The maximum width in pixels at which the mean radiance and the sun are measured.
const MAX_ANALYSIS_WIDTH: u32 = 1024;
/// The size of one layer of [`Environment::prefiltered`].
const PREFILTERED_LAYER_SIZE: UVec2 = uvec2(64, 32);
const PREFILTERED_LAYER_COUNT: u32 = 5;

/// An equirectangular image of linear radiance. Its centre is the direction -Z.
#[derive(Clone, Serialize, Deserialize)]
pub struct EnvironmentMap {
    /// The width and height in pixels.
    pub size: UVec2,
    /// The pixels in row-major order, from the top.
    pub pixels: Vec<Vec3>,
}

/// The region of the unit sphere that one pixel covers.
#[derive(Clone, Copy)]
struct PixelFootprint {
    direction: Vec3,
    solid_angle: f32,
}

impl EnvironmentMap {
    /// Returns the next mip level: half the width and height, computed with a box filter.
    pub fn downsample(&self) -> Self {
        let size = (self.size / 2).max(UVec2::ONE);
        let average_block = |index: u32| {
            let block_origin = 2 * uvec2(index % size.x, index / size.x);
            let block_pixels = [UVec2::ZERO, UVec2::X, UVec2::Y, UVec2::ONE].map(|offset| {
                let source = (block_origin + offset).min(self.size - 1);
                self.pixels[(source.y * self.size.x + source.x) as usize]
            });
            block_pixels.into_iter().sum::<Vec3>() / 4.0
        };
        Self { size, pixels: (0..size.x * size.y).into_par_iter().map(average_block).collect() }
    }

    fn limit_width(mut self, max_width: u32) -> Self {
        while self.size.x > max_width {
            self = self.downsample();
        }
        self
    }
}

/// The reason that an environment map cannot be decoded.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EnvironmentError {
    #[error("the file is not a Radiance .hdr panorama; convert it with ImageMagick or Blender")]
    NotRadianceHdr,
    #[error(transparent)]
    Image(#[from] ImageError),
}

/// The sky and the lighting that are derived from an environment map.
#[derive(Clone, Serialize, Deserialize)]
pub struct Environment {
    /// The map as it is seen directly and in mirror reflections.
    pub sky: EnvironmentMap,
    /// The map without the sun, prefiltered for roughness 0.2, 0.4, 0.6, 0.8 and 1. The layers are
    /// stacked from top to bottom. The last one also serves as the diffuse irradiance.
    pub prefiltered: EnvironmentMap,
    /// The unit vector towards the sun.
    pub sun_direction: Vec3,
    /// The radiance that a white diffuse surface reflects when it faces the sun.
    pub sun_color: Vec3,
}

struct Sun {
    direction: Vec3,
    color: Vec3,
}

impl Environment {
    /// Returns the unit vector towards the sun of `environment`, or of the built-in sky.
    pub fn get_sun_direction(environment: Option<&Self>) -> DVec3 {
        environment.map_or(BUILT_IN_SUN_DIRECTION, |environment| environment.sun_direction.into())
    }

    /// Decodes the content of a Radiance `.hdr` file.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, EnvironmentError> {
        // The `image` crate recognises only one of the format's two signatures.
        let normalized_bytes =
            bytes.strip_prefix(b"#?RGBE").map(|body| [b"#?RADIANCE", body].concat());
        let bytes = normalized_bytes.as_deref().unwrap_or(bytes);
        if image::guess_format(bytes).ok() != Some(ImageFormat::Hdr) {
            return Err(EnvironmentError::NotRadianceHdr);
        }
        let image = formats::decode_dynamic_image(bytes)?.into_rgb32f();
        reserve_memory("the environment map", 2 * size_of_val(image.as_raw().as_slice()));
        let pixels = image
            .pixels()
            .map(|pixel| Vec3::from(pixel.0).min(Vec3::splat(MAX_RADIANCE)))
            .collect();
        let map = EnvironmentMap { size: image.dimensions().into(), pixels };
        Ok(Self::new(map.limit_width(MAX_SKY_WIDTH)))
    }

    /// Normalizes the exposure of `sky`, extracts the sun and prefilters the remaining light.
    ///
    /// The exposure is computed from the whole map, so it is the same on every wall.
    pub fn new(mut sky: EnvironmentMap) -> Self {
        let mut ambient = sky.clone().limit_width(MAX_ANALYSIS_WIDTH);
        let footprints = compute_footprints(ambient.size);
        let gain = TARGET_MEAN_RADIANCE / compute_mean_radiance(&ambient, &footprints).max(1e-20);
        for pixel in sky.pixels.iter_mut().chain(&mut ambient.pixels) {
            *pixel *= gain;
        }
        let sun = extract_sun(&mut ambient, &footprints);
        let prefiltered = prefilter_map(&ambient.limit_width(2 * PREFILTERED_LAYER_SIZE.x));
        Self { sky, prefiltered, sun_direction: sun.direction, sun_color: sun.color }
    }
}

fn compute_footprints(size: UVec2) -> Vec<PixelFootprint> {
    let pixel_count = size.x * size.y;
    let compute_footprint = |index: u32| {
        let uv = (uvec2(index % size.x, index / size.x).as_vec2() + 0.5) / size.as_vec2();
        let (sin_polar, cos_polar) = (PI * uv.y).sin_cos();
        let (sin_azimuth, cos_azimuth) = (TAU * (uv.x - 0.5)).sin_cos();
        PixelFootprint {
            direction: vec3(sin_polar * sin_azimuth, cos_polar, -sin_polar * cos_azimuth),
            solid_angle: sin_polar * TAU * PI / pixel_count as f32,
        }
    };
    (0..pixel_count).into_par_iter().map(compute_footprint).collect()
}

fn average_channels(color: Vec3) -> f32 {
    color.element_sum() / 3.0
}

fn compute_mean_radiance(map: &EnvironmentMap, footprints: &[PixelFootprint]) -> f32 {
    let integral: f64 = map
        .pixels
        .iter()
        .zip(footprints)
        .map(|(&pixel, footprint)| f64::from(average_channels(pixel) * footprint.solid_angle))
        .sum();
    integral as f32 / (4.0 * PI)
}

/// Removes the radiance above the sun threshold around the brightest pixel of `map`, and returns
/// it as a directional light.
fn extract_sun(map: &mut EnvironmentMap, footprints: &[PixelFootprint]) -> Sun {
    let peak_direction = map
        .pixels
        .iter()
        .zip(footprints)
        .max_by(|(left, _), (right, _)| {
            average_channels(**left).total_cmp(&average_channels(**right))
        })
        .map_or(Vec3::Y, |(_, footprint)| footprint.direction);
    let threshold = SUN_THRESHOLD_RATIO * TARGET_MEAN_RADIANCE;
    let mut weighted_direction = Vec3::ZERO;
    let mut color = Vec3::ZERO;
    for (pixel, footprint) in map.pixels.iter_mut().zip(footprints) {
        if footprint.direction.dot(peak_direction) > SUN_ANGULAR_RADIUS.cos() {
            let excess = *pixel * (1.0 - threshold / average_channels(*pixel)).max(0.0);
            *pixel -= excess;
            weighted_direction +=
                footprint.direction * average_channels(excess) * footprint.solid_angle;
            color += excess * footprint.solid_angle / PI;
        }
    }
    Sun { direction: weighted_direction.normalize_or(peak_direction), color }
}

fn prefilter_map(map: &EnvironmentMap) -> EnvironmentMap {
    let source_footprints = compute_footprints(map.size);
    let layer_footprints = compute_footprints(PREFILTERED_LAYER_SIZE);
    let mut pixels = Vec::new();
    for layer in 1..=PREFILTERED_LAYER_COUNT {
        let roughness = layer as f32 / PREFILTERED_LAYER_COUNT as f32;
        pixels.par_extend(layer_footprints.par_iter().map(|footprint| {
            convolve_ggx(map, &source_footprints, roughness, footprint.direction)
        }));
    }
    EnvironmentMap { size: PREFILTERED_LAYER_SIZE * uvec2(1, PREFILTERED_LAYER_COUNT), pixels }
}

/// Averages `map` over the GGX lobe around `normal`, assuming that the view direction equals the
/// normal (Karis, "Real Shading in Unreal Engine 4").
fn convolve_ggx(
    map: &EnvironmentMap,
    footprints: &[PixelFootprint],
    roughness: f32,
    normal: Vec3,
) -> Vec3 {
    let alpha_squared = roughness.powi(4);
    let mut weighted_sum = Vec3::ZERO;
    let mut total_weight = 1e-20;
    for (pixel, footprint) in map.pixels.iter().zip(footprints) {
        let n_dot_l = normal.dot(footprint.direction).max(0.0);
        let n_dot_h_squared = (1.0 + n_dot_l) / 2.0;
        let denominator = (n_dot_h_squared * (alpha_squared - 1.0) + 1.0).powi(2);
        let weight = n_dot_l * footprint.solid_angle / denominator;
        weighted_sum += pixel * weight;
        total_weight += weight;
    }
    weighted_sum / total_weight
}
