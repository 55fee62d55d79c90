//! The memory that decoding images takes, estimated from their headers.

use glam::UVec2;

use crate::load_guard::reserve_memory;

const PURPOSE: &str = "the decoded textures";
/// The size of a pixel in the RGBA image that is kept.
const RESULT_BYTES_PER_PIXEL: usize = 4;
/// What a decoder holds besides its result: the pixels in the file's own format, which may have 16
/// bits for each channel, or a progressive JPEG's coefficients.
const SCRATCH_BYTES_PER_PIXEL: usize = 8;

/// Ends the load unless all images of `sizes` fit in memory while they are decoded in parallel.
pub(super) fn reserve_memory_for_images(sizes: impl Iterator<Item = UVec2>) {
    let mut pixel_counts: Vec<_> = sizes.map(count_pixels).collect();
    pixel_counts.sort_unstable();
    let total_count: usize = pixel_counts.iter().sum();
    let concurrent_count: usize =
        pixel_counts.iter().rev().take(rayon::current_num_threads()).sum();
    // The usual scratch memory is the image in RGB, which is smaller than the result.
    reserve_memory(PURPOSE, (total_count + concurrent_count) * RESULT_BYTES_PER_PIXEL);
}

/// Ends the load unless an image of `size` can be decoded now. Other processes may have taken
/// memory since [`reserve_memory_for_images`].
pub(super) fn reserve_memory_for_image(size: UVec2) {
    reserve_memory(
        PURPOSE,
        count_pixels(size) * (RESULT_BYTES_PER_PIXEL + SCRATCH_BYTES_PER_PIXEL),
    );
}

fn count_pixels(size: UVec2) -> usize {
    size.as_u64vec2().element_product() as usize
}
