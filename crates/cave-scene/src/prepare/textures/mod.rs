//! Converts a scene's images to the form in which they are uploaded: with mipmaps, and compressed to
//! BC7 where that is not visible. Every node must compute the same texels.

mod alpha_coverage;
mod bc7;
mod mipmaps;
mod prepared_image;
mod strips;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use image::RgbaImage;
use rayon::prelude::*;

use self::prepared_image::{AlphaUse, ImageOptions};
pub use self::prepared_image::{PreparedImage, TexelEncoding};
pub use self::strips::ImageStrip;
use super::image_hash::hash_image;
use super::lod::LodCache;
use crate::model::{AlphaMode, ColorSpace, Material, Texture, TextureSlot};

/// The smallest peak signal-to-noise ratio in decibels at which an image is compressed. It is an RMS
/// error of 4.5 levels of 255, which BC7 reaches only in noisy images, where it is masked.
const MIN_COLOR_PSNR: u32 = 35;
/// The same limit for a normal map. It is an RMS error of 0.9 degrees, which reflections amplify.
const MIN_NORMAL_PSNR: u32 = 42;
/// With an alpha cutoff outside this range, a small error would cut holes in a surface.
const ROBUST_ALPHA_CUTOFFS: RangeInclusive<f32> = 0.1..=0.9;
/// Images with fewer bytes than this in total are faster to prepare than to cache.
const MIN_CACHED_BYTES: usize = 4 << 20;
/// The time per byte of the images to wait for another process that holds the cache's lock.
const LOCK_TIMEOUT_PER_BYTE: Duration = Duration::from_nanos(50);

/// One use of an image's content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ImageKey {
    content_hash: [u8; blake3::OUT_LEN],
    color_space: ColorSpace,
    /// The cutoff of an alpha test, whose levels differ from those of any other use.
    mask_cutoff: Option<u8>,
}

struct ImageInput {
    key: ImageKey,
    source_index: usize,
    options: ImageOptions,
}

/// Returns the images that `materials` use, and makes `materials` refer to them. Images with equal
/// texels are merged.
pub(super) fn prepare_images(
    images: Vec<RgbaImage>,
    materials: &mut [Material],
    allows_compression: bool,
    cache: Option<LodCache>,
) -> Vec<PreparedImage> {
    let mut inputs = assign_inputs(&images, materials);
    for input in &mut inputs {
        input.options.allows_compression &= allows_compression;
    }
    let byte_count: usize = inputs.iter().map(|input| images[input.source_index].len()).sum();
    let input_hash = hash_inputs(&inputs);
    let build = move || {
        let prepare = |input: ImageInput| {
            PreparedImage::new(&images[input.source_index], input.key.color_space, input.options)
        };
        inputs.into_par_iter().map(prepare).collect()
    };
    let Some(cache) = cache.filter(|_| byte_count >= MIN_CACHED_BYTES) else { return build() };
    let lock_timeout = LOCK_TIMEOUT_PER_BYTE.mul_f64(byte_count as f64);
    cache.entries.load_or_build(cache.manifest, input_hash, lock_timeout, build)
}

/// Returns an input for each distinct use of `images`, and stores its index in the textures.
fn assign_inputs(images: &[RgbaImage], materials: &mut [Material]) -> Vec<ImageInput> {
    let content_hashes: Vec<_> = images.par_iter().map(hash_image).collect();
    let mut inputs = Vec::new();
    let mut input_indices = BTreeMap::new();
    for material in materials {
        for slot in TextureSlot::ALL {
            let Some(texture) = material.texture(slot) else { continue };
            let options = select_options(material, slot, texture);
            let key = ImageKey {
                content_hash: content_hashes[texture.image],
                color_space: ColorSpace::from_slot(slot),
                mask_cutoff: options.alpha_use.get_mask_cutoff(),
            };
            let input_index = *input_indices.entry(key).or_insert_with(|| {
                inputs.push(ImageInput { key, source_index: texture.image, options });
                inputs.len() - 1
            });
            inputs[input_index].options.restrict_to(options);
            *material.texture_mut(slot) = Some(Texture { image: input_index, ..texture });
        }
    }
    inputs
}

fn select_options(material: &Material, slot: TextureSlot, texture: Texture) -> ImageOptions {
    let cutoff = material.alpha_cutoff / material.color.w;
    let alpha_mode =
        if slot == TextureSlot::BaseColor { material.alpha_mode } else { AlphaMode::Opaque };
    let has_fragile_mask = alpha_mode == AlphaMode::Mask && !ROBUST_ALPHA_CUTOFFS.contains(&cutoff);
    let alpha_use = match alpha_mode {
        AlphaMode::Opaque => AlphaUse::Ignored,
        AlphaMode::Mask if !has_fragile_mask => {
            AlphaUse::Mask { cutoff: (255.0 * cutoff).ceil() as u8 }
        }
        AlphaMode::Mask | AlphaMode::Blend => AlphaUse::Mean,
    };
    ImageOptions {
        // Nearest-neighbour filtering shows each texel, as in a palette or in pixel art.
        allows_compression: !texture.sampler.nearest_filter && !has_fragile_mask,
        min_psnr: if slot == TextureSlot::Normal { MIN_NORMAL_PSNR } else { MIN_COLOR_PSNR },
        alpha_use,
    }
}

fn hash_inputs(inputs: &[ImageInput]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new_derive_key("cave prepared images");
    for ImageInput { key, options, .. } in inputs {
        let fields = (key.content_hash, key.color_space, options);
        hasher.update(&postcard::to_vec(&fields).unwrap_or_default());
    }
    hasher.finalize()
}
