//! Computes textures from other textures, for material models that the renderer does not have.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use cave_room::color::linear_from_bytes;
use glam::{U8Vec4, U64Vec4, UVec2, Vec3, Vec4};
use image::RgbaImage;
use image::imageops::{self, FilterType};
use rayon::prelude::*;

use crate::{Model, PARALLEL_CHUNK_SIZE, Texture};

/// Baked images may have this many pixels in total, plus twice those of the model's own images.
const BASE_PIXEL_BUDGET: u64 = 1 << 26;
/// The budget reduces no image below this many pixels.
const MIN_REDUCED_PIXEL_COUNT: u64 = 64 * 64;

static LINEAR_FROM_SRGB: LazyLock<[f32; 256]> =
    LazyLock::new(|| std::array::from_fn(|value| linear_from_bytes([value as u8; 3]).x));

/// An 8-bit RGBA texel.
#[derive(Clone, Copy)]
pub(super) struct Texel(pub [u8; 4]);

impl Texel {
    /// The value of an absent texture.
    pub const WHITE: Self = Self([255; 4]);

    /// Encodes linear data. Each channel is clamped to the range from 0 to 1.
    pub fn from_data(data: Vec4) -> Self {
        Self((data * 255.0 + 0.5).as_u8vec4().into())
    }

    /// Encodes a linear colour as sRGB, with a linear `alpha`.
    pub fn from_color(color: Vec3, alpha: f32) -> Self {
        let srgb = color.map(|linear| {
            if linear <= 0.003_130_8 {
                12.92 * linear
            } else {
                1.055 * linear.powf(1.0 / 2.4) - 0.055
            }
        });
        Self::from_data(srgb.extend(alpha))
    }

    /// Returns the channels in the range from 0 to 1.
    pub fn to_data(self) -> Vec4 {
        U8Vec4::from(self.0).as_vec4() / 255.0
    }

    /// Decodes the sRGB channels to a linear colour.
    pub fn to_color(self) -> Vec3 {
        let Self([srgb @ .., _]) = self;
        srgb.map(|value| LINEAR_FROM_SRGB[usize::from(value)]).into()
    }

    /// Replaces alpha with `alpha`, which ranges from 0 to 1.
    pub fn with_alpha(mut self, alpha: f32) -> Self {
        self.0[3] = (alpha * 255.0 + 0.5) as u8;
        self
    }
}

/// Identifies a per-texel function, so that materials with equal inputs share the result.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Operation {
    name: &'static str,
    parameter_bits: Vec<u32>,
}

impl Operation {
    /// `parameters` are all values, other than texels, on which the function's result depends.
    pub fn new(name: &'static str, parameters: &[f32]) -> Self {
        Self { name, parameter_bits: parameters.iter().map(|value| value.to_bits()).collect() }
    }
}

/// Appends baked images to the images of one model.
pub(super) struct TextureBaker<'a> {
    images: &'a mut Vec<RgbaImage>,
    image_by_key: BTreeMap<(Operation, Vec<Option<Texture>>), usize>,
    remaining_pixel_count: u64,
}

impl<'a> TextureBaker<'a> {
    pub fn new(images: &'a mut Vec<RgbaImage>) -> Self {
        let pixel_count: u64 = images.iter().map(|image| image.pixels().len() as u64).sum();
        let remaining_pixel_count = BASE_PIXEL_BUDGET + 2 * pixel_count;
        Self { images, image_by_key: BTreeMap::new(), remaining_pixel_count }
    }

    pub fn get_image(&self, texture: Texture) -> &RgbaImage {
        &self.images[texture.image]
    }

    /// Returns a texture of `compute_texel` over the texels of `inputs`, or `None` without inputs.
    ///
    /// The result has the sampler and UV set of the first input. An input with the other UV set
    /// contributes its mean, and an absent one is white. No input's image may be empty.
    pub fn bake<const N: usize>(
        &mut self,
        operation: Operation,
        inputs: [Option<Texture>; N],
        compute_texel: impl Fn([Texel; N]) -> Texel + Sync,
    ) -> Option<Texture> {
        let primary = *inputs.iter().flatten().next()?;
        let key = (operation, inputs.to_vec());
        if let Some(&image) = self.image_by_key.get(&key) {
            return Some(Texture { image, ..primary });
        }
        let is_aligned = |input: &Texture| input.uses_second_uv_set == primary.uses_second_uv_set;
        let aligned_inputs = inputs.map(|input| input.filter(is_aligned));
        let size = self.reserve_size(&aligned_inputs);
        let constants = inputs.map(|input| match input {
            Some(input) if !is_aligned(&input) => compute_mean(self.get_image(input)),
            _ => Texel::WHITE,
        });
        let resized_images = aligned_inputs.map(|input| {
            let image = self.get_image(input?);
            (UVec2::from(image.dimensions()) != size)
                .then(|| imageops::resize(image, size.x, size.y, FilterType::Triangle))
        });
        let sources: [&[[u8; 4]]; N] = std::array::from_fn(|slot| {
            let original = aligned_inputs[slot].map(|input| self.get_image(input));
            let image = resized_images[slot].as_ref().or(original);
            image.map_or(&[][..], |image| image.as_raw().as_chunks().0)
        });
        let mut baked = RgbaImage::new(size.x, size.y);
        let texels = baked.as_chunks_mut::<4>().0.par_iter_mut().enumerate();
        texels.with_min_len(PARALLEL_CHUNK_SIZE).for_each(|(index, texel)| {
            let read =
                |slot: usize| sources[slot].get(index).copied().map_or(constants[slot], Texel);
            *texel = compute_texel(std::array::from_fn(read)).0;
        });
        let image = self.images.len();
        self.images.push(baked);
        self.image_by_key.insert(key, image);
        Some(Texture { image, ..primary })
    }

    /// Returns the size of the largest of `inputs`, halved until it fits in the pixel budget.
    fn reserve_size(&mut self, inputs: &[Option<Texture>]) -> UVec2 {
        let count_pixels = |size: &UVec2| size.as_u64vec2().element_product();
        let sizes = inputs.iter().flatten().map(|&input| self.get_image(input).dimensions().into());
        let mut size = sizes.max_by_key(count_pixels).unwrap_or(UVec2::ONE);
        while count_pixels(&size) > MIN_REDUCED_PIXEL_COUNT.max(self.remaining_pixel_count / 2) {
            size = (size / 2).max(UVec2::ONE);
        }
        self.remaining_pixel_count = self.remaining_pixel_count.saturating_sub(count_pixels(&size));
        size
    }
}

fn compute_mean(image: &RgbaImage) -> Texel {
    let sum: U64Vec4 = image.pixels().map(|pixel| U8Vec4::from(pixel.0).as_u64vec4()).sum();
    Texel((sum / image.pixels().len() as u64).as_u8vec4().into())
}

/// Frees the images that no material uses, such as the inputs of baked textures.
pub(super) fn free_unused_images(model: &mut Model) {
    let textures = model.materials.iter().flat_map(|material| material.textures).flatten();
    let used_indices: BTreeSet<_> = textures.map(|texture| texture.image).collect();
    for (index, image) in model.images.iter_mut().enumerate() {
        if !used_indices.contains(&index) {
            *image = RgbaImage::default();
        }
    }
}
