//! Decodes texture images, with limits against decompression bombs.

use std::fmt::Display;
use std::io::Cursor;

use basisu::{DecodeFlags, TargetFormat, Transcoder};
use glam::{UVec2, Vec3};
use image::{DynamicImage, ImageFormat, ImageReader, Rgba, RgbaImage, imageops};
use rayon::prelude::*;

use super::avif::{self, AvifError, is_avif};
use super::image_memory::{reserve_memory_for_image, reserve_memory_for_images};
use crate::load_guard::reserve_memory;
use crate::{Material, Model, TextureSlot};

/// A texture is scaled down to at most this many pixels on a side, which is what GPUs support.
const MAX_TEXTURE_SIDE: u32 = 16_384;
const MAX_IMAGE_PIXEL_COUNT: u64 = 1 << 30;
/// An image with more pixels than this must stay within [`MAX_PIXELS_PER_BYTE`].
const LARGE_IMAGE_PIXEL_COUNT: u64 = 1 << 24;
const MAX_PIXELS_PER_BYTE: u64 = 20_000;
/// All images of a model together may have this many pixels, plus [`BUDGET_PIXELS_PER_BYTE`] for
/// each byte of their files.
const BASE_PIXEL_BUDGET: u64 = 1 << 27;
const BUDGET_PIXELS_PER_BYTE: u64 = 1000;
const KTX2_SIGNATURE: &[u8] = b"\xabKTX";
const KTX2_LEVEL_SIZE_OFFSET: usize = 96;

/// The reason why an image cannot be decoded.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ImageError {
    #[error("invalid image: {0}")]
    Decode(#[from] image::ImageError),
    #[error("invalid image: {0:?}")]
    Transcode(basisu::Error),
    #[error("the image is truncated")]
    Truncated,
    #[error(transparent)]
    Avif(#[from] AvifError),
    #[error("the image is empty")]
    Empty,
    #[error("the image is {}x{}, but the limit is {MAX_IMAGE_PIXEL_COUNT} pixels", .size.x, .size.y)]
    TooLarge { size: UVec2 },
    #[error("the image declares {}x{} pixels in only {byte_count} bytes", .size.x, .size.y)]
    TooCompressed { size: UVec2, byte_count: usize },
    #[error("the image declares a level of {level_byte_count} bytes in only {byte_count} bytes")]
    LevelTooCompressed { level_byte_count: u64, byte_count: usize },
    #[error("the model's textures declare far more pixels than their files can contain")]
    PixelBudgetExceeded,
}

/// An image that a model uses. `E` is the loader's error for an image that it could not read.
pub(super) struct EncodedImage<E> {
    /// The file name or index that identifies the image in warnings.
    pub name: String,
    pub bytes: Result<Vec<u8>, E>,
}

#[derive(Debug, thiserror::Error)]
enum TextureError<E> {
    #[error("{0}")]
    Read(E),
    #[error("{0}")]
    Image(ImageError),
}

/// Decodes `images` in parallel into `model.images`. An image that fails becomes an empty image and
/// a warning, and is removed from the materials that use it.
pub(super) fn decode_images<E: Display + Send>(model: &mut Model, images: Vec<EncodedImage<E>>) {
    let images = apply_pixel_budget(images);
    let encoded_images = images.iter().filter_map(|image| image.bytes.as_ref().ok());
    reserve_memory_for_images(encoded_images.filter_map(|bytes| read_dimensions(bytes).ok()));
    let results: Vec<_> = images
        .into_par_iter()
        .map(|EncodedImage { name, bytes }| {
            let result = bytes.and_then(|bytes| decode_rgba(&bytes).map_err(TextureError::Image));
            (name, result.map(limit_texture_size))
        })
        .collect();
    let mut has_failed = Vec::with_capacity(results.len());
    for (name, result) in results {
        if let Err(error) = &result {
            model.warnings.push(format!("texture {name} is skipped: {error}"));
        }
        has_failed.push(result.is_err());
        model.images.push(result.unwrap_or_default());
    }
    for material in &mut model.materials {
        remove_failed_textures(material, &has_failed);
    }
}

/// Scales down each side of `image` that exceeds [`MAX_TEXTURE_SIDE`], by averaging pixels.
fn limit_texture_size(image: RgbaImage) -> RgbaImage {
    let size = UVec2::from(image.dimensions());
    let limited_size = size.min(UVec2::splat(MAX_TEXTURE_SIDE));
    if limited_size == size {
        return image;
    }
    reserve_memory("a scaled texture", count_pixels(limited_size) as usize * size_of::<Rgba<u8>>());
    imageops::thumbnail(&image, limited_size.x, limited_size.y)
}

/// Replaces the bytes of each image that does not fit in the model's pixel budget with an error.
fn apply_pixel_budget<E>(images: Vec<EncodedImage<E>>) -> Vec<EncodedImage<TextureError<E>>> {
    let mut budget = BASE_PIXEL_BUDGET;
    let mut checked_images = Vec::with_capacity(images.len());
    for EncodedImage { name, bytes } in images {
        let mut bytes = bytes.map_err(TextureError::Read);
        if let Ok(encoded) = &bytes {
            let pixel_count = read_dimensions(encoded).map_or(0, count_pixels);
            let available = budget + BUDGET_PIXELS_PER_BYTE * encoded.len() as u64;
            match available.checked_sub(pixel_count) {
                Some(remaining) => budget = remaining,
                None => bytes = Err(TextureError::Image(ImageError::PixelBudgetExceeded)),
            }
        }
        checked_images.push(EncodedImage { name, bytes });
    }
    checked_images
}

/// `has_failed` has one entry for each image of the model.
fn remove_failed_textures(material: &mut Material, has_failed: &[bool]) {
    let uses_failed_image = |material: &Material, slot| {
        material.texture(slot).is_some_and(|texture| has_failed[texture.image])
    };
    // These two factors are usually 1, and are meaningless without their texture.
    if uses_failed_image(material, TextureSlot::Emissive) {
        material.emissive = Vec3::ZERO;
    }
    if uses_failed_image(material, TextureSlot::MetallicRoughness) {
        material.metallic = 0.0;
    }
    for texture in &mut material.textures {
        *texture = texture.filter(|texture| !has_failed[texture.image]);
    }
}

/// Returns the width and height from the image's header, if they are within the limits.
pub(super) fn read_dimensions(bytes: &[u8]) -> Result<UVec2, ImageError> {
    let size = UVec2::from(if is_avif(bytes) {
        avif::read_dimensions(bytes)?.into()
    } else if is_basis_universal(bytes) {
        Transcoder::new(bytes).map_err(ImageError::Transcode)?.base_dimensions()
    } else {
        create_reader(bytes).into_dimensions()?
    });
    let pixel_count = count_pixels(size);
    if pixel_count == 0 {
        return Err(ImageError::Empty);
    }
    if pixel_count > MAX_IMAGE_PIXEL_COUNT {
        return Err(ImageError::TooLarge { size });
    }
    if pixel_count > compute_max_pixel_count(bytes) {
        return Err(ImageError::TooCompressed { size, byte_count: bytes.len() });
    }
    Ok(size)
}

/// Returns the largest number of pixels that a file of the size of `bytes` may declare.
fn compute_max_pixel_count(bytes: &[u8]) -> u64 {
    LARGE_IMAGE_PIXEL_COUNT.max(MAX_PIXELS_PER_BYTE * bytes.len() as u64)
}

/// Decodes an image in its own pixel format. Basis Universal is not supported here.
pub(crate) fn decode_dynamic_image(bytes: &[u8]) -> Result<DynamicImage, ImageError> {
    let size = read_dimensions(bytes)?;
    reserve_memory_for_image(size);
    if is_avif(bytes) {
        return Ok(avif::decode_image(bytes, count_pixels(size) as u32)?);
    }
    Ok(create_reader(bytes).decode()?)
}

fn decode_rgba(bytes: &[u8]) -> Result<RgbaImage, ImageError> {
    if !is_basis_universal(bytes) {
        return Ok(decode_dynamic_image(bytes)?.into_rgba8());
    }
    // A level takes at most one byte for each pixel.
    let level_byte_count = read_ktx2_level_size(bytes).unwrap_or(0);
    if level_byte_count > compute_max_pixel_count(bytes).min(MAX_IMAGE_PIXEL_COUNT) {
        return Err(ImageError::LevelTooCompressed { level_byte_count, byte_count: bytes.len() });
    }
    let size = read_dimensions(bytes)?;
    reserve_memory("a decompressed texture", level_byte_count as usize);
    reserve_memory_for_image(size);
    let pixels = Transcoder::new(bytes)
        .and_then(|transcoder| transcoder.transcode(0, TargetFormat::Rgba32, DecodeFlags::NONE))
        .map_err(ImageError::Transcode)?;
    RgbaImage::from_raw(size.x, size.y, pixels).ok_or(ImageError::Truncated)
}

/// Returns the `uncompressedByteLength` of a KTX2 file's first level, which the transcoder
/// allocates whatever the image's size.
fn read_ktx2_level_size(bytes: &[u8]) -> Option<u64> {
    let field = bytes.get(KTX2_LEVEL_SIZE_OFFSET..)?.first_chunk()?;
    bytes.starts_with(KTX2_SIGNATURE).then(|| u64::from_le_bytes(*field))
}

/// Returns whether `bytes` start with the signature of a `.ktx2` or a `.basis` file.
fn is_basis_universal(bytes: &[u8]) -> bool {
    bytes.starts_with(KTX2_SIGNATURE) || bytes.starts_with(b"sB")
}

fn create_reader(bytes: &[u8]) -> ImageReader<Cursor<&[u8]>> {
    // TGA is the only supported format without a signature.
    let format = image::guess_format(bytes).unwrap_or(ImageFormat::Tga);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.no_limits();
    reader
}

fn count_pixels(size: UVec2) -> u64 {
    size.as_u64vec2().element_product()
}
