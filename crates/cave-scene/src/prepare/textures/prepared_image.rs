//! One image with its mipmaps, in the layout of a GPU texture.

use std::borrow::Cow;

use bytes::Bytes;
use glam::UVec2;
use image::RgbaImage;
use image::imageops::{FilterType, resize};
use serde::{Deserialize, Serialize};

use super::alpha_coverage::MaskCoverage;
use super::bc7::{self, BLOCK_BYTES, BLOCK_SIDE};
use super::mipmaps::downsample;
use crate::load_guard::reserve_memory;
use crate::model::ColorSpace;

/// An image with a shorter side is not compressed. It takes little memory, and is often a palette.
const MIN_COMPRESSED_SIDE: u32 = 64;
/// Resampling takes a copy of the image and an intermediate one with four floats for each texel.
const RESAMPLING_BYTES_PER_BYTE: usize = 5;

/// How the texels of an image are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TexelEncoding {
    /// Rows of texels with four bytes each.
    Rgba8,
    /// Rows of BC7 blocks. The sides of the first level are multiples of the block size.
    Bc7,
}

/// An image that is ready for upload.
#[derive(Clone, Serialize, Deserialize)]
pub struct PreparedImage {
    /// The size of the first level in texels.
    pub size: UVec2,
    /// The colour space of red, green and blue.
    pub color_space: ColorSpace,
    /// The encoding of all levels.
    pub encoding: TexelEncoding,
    /// The mip levels, from the largest down to one texel. An alpha mask lacks the coarsest.
    #[serde(with = "crate::bulk_data::shared_bytes")]
    pub data: Bytes,
}

/// The loss that the uses of an image tolerate.
#[derive(Clone, Copy, Serialize)]
pub(super) struct ImageOptions {
    pub allows_compression: bool,
    /// The image stays uncompressed if its peak signal-to-noise ratio in decibels would be lower.
    pub min_psnr: u32,
    pub alpha_use: AlphaUse,
}

/// What the mip levels of an image keep of its alpha. Of two uses that are not masks, the greater applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) enum AlphaUse {
    Ignored,
    /// The fraction of the texels whose alpha is at least `cutoff`.
    Mask {
        cutoff: u8,
    },
    Mean,
}

impl TexelEncoding {
    /// Returns the size in bytes of an image of `size` texels.
    pub fn count_bytes(self, size: UVec2) -> usize {
        match self {
            Self::Rgba8 => 4 * size.as_usizevec2().element_product(),
            Self::Bc7 => BLOCK_BYTES * bc7::count_blocks(size).element_product(),
        }
    }
}

impl AlphaUse {
    pub fn get_mask_cutoff(self) -> Option<u8> {
        match self {
            Self::Mask { cutoff } => Some(cutoff),
            Self::Ignored | Self::Mean => None,
        }
    }
}

impl ImageOptions {
    pub fn restrict_to(&mut self, other: Self) {
        self.allows_compression &= other.allows_compression;
        self.min_psnr = self.min_psnr.max(other.min_psnr);
        self.alpha_use = self.alpha_use.max(other.alpha_use);
    }
}

impl PreparedImage {
    pub(super) fn new(image: &RgbaImage, color_space: ColorSpace, options: ImageOptions) -> Self {
        reserve_memory("the mipmaps", 2 * image.len());
        if options.allows_compression && image.width().min(image.height()) >= MIN_COMPRESSED_SIDE {
            let aligned_image = resample_to_whole_blocks(image);
            let blocks = bc7::encode(&aligned_image);
            if bc7::compute_psnr(&aligned_image, &blocks) >= options.min_psnr.into() {
                let encoding = TexelEncoding::Bc7;
                return Self::with_mipmaps(
                    &aligned_image,
                    blocks,
                    color_space,
                    encoding,
                    options.alpha_use,
                );
            }
        }
        Self::with_mipmaps(
            image,
            image.to_vec(),
            color_space,
            TexelEncoding::Rgba8,
            options.alpha_use,
        )
    }

    /// Returns `image` unchanged, with mipmaps.
    pub fn without_compression(image: &RgbaImage, color_space: ColorSpace) -> Self {
        Self::with_mipmaps(
            image,
            image.to_vec(),
            color_space,
            TexelEncoding::Rgba8,
            AlphaUse::Ignored,
        )
    }

    /// `data` is `image` in `encoding`.
    fn with_mipmaps(
        image: &RgbaImage,
        mut data: Vec<u8>,
        color_space: ColorSpace,
        encoding: TexelEncoding,
        alpha_use: AlphaUse,
    ) -> Self {
        let mask_cutoff = alpha_use.get_mask_cutoff();
        let coverage = mask_cutoff.map(|cutoff| MaskCoverage::from_image(image, cutoff));
        let omitted_count = coverage.as_ref().map_or(0, MaskCoverage::count_omitted_levels);
        let last_level = image.width().max(image.height()).max(1).ilog2();
        let mut level = Cow::Borrowed(image);
        for _ in 0..last_level.saturating_sub(omitted_count) {
            level = Cow::Owned(downsample(&level, color_space, alpha_use != AlphaUse::Ignored));
            let scaled_level = coverage.as_ref().map(|coverage| coverage.scale_alpha(&level));
            let stored_level = scaled_level.as_ref().unwrap_or(&level);
            match encoding {
                TexelEncoding::Rgba8 => data.extend(stored_level.as_raw()),
                TexelEncoding::Bc7 => data.extend(bc7::encode(stored_level)),
            }
        }
        data.shrink_to_fit();
        Self { size: image.dimensions().into(), color_space, encoding, data: data.into() }
    }

    /// Returns the size of mip level `level` in texels.
    pub fn get_level_size(&self, level: u32) -> UVec2 {
        (self.size >> level).max(UVec2::ONE)
    }

    /// Returns the number of mip levels.
    pub fn count_levels(&self) -> u32 {
        self.list_levels().count() as u32
    }

    /// Returns the size and the data of each mip level, from the largest.
    pub(super) fn list_levels(&self) -> impl Iterator<Item = (UVec2, &[u8])> {
        let mut remaining_data = &self.data[..];
        (0..=self.size.max_element().ilog2()).map_while(move |level| {
            let size = self.get_level_size(level);
            Some((size, remaining_data.split_off(..self.encoding.count_bytes(size))?))
        })
    }
}

/// Enlarges `image` by up to three texels on each axis. Padding would change where it repeats.
fn resample_to_whole_blocks(image: &RgbaImage) -> Cow<'_, RgbaImage> {
    let width = image.width().next_multiple_of(BLOCK_SIDE as u32);
    let height = image.height().next_multiple_of(BLOCK_SIDE as u32);
    if image.dimensions() == (width, height) {
        return Cow::Borrowed(image);
    }
    reserve_memory("the mipmaps", RESAMPLING_BYTES_PER_BYTE * image.len());
    // Unlike the Lanczos filter, this one needs no function of the C library, so nodes agree exactly.
    Cow::Owned(resize(image, width, height, FilterType::CatmullRom))
}
