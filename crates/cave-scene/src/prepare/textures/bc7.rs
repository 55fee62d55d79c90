//! BC7 block compression, with the analytical `bc7f` encoder of Basis Universal. It uses only
//! exactly rounded arithmetic, so its output is the same on every processor.

use basisu::fastenc::bc7f;
use glam::{USizeVec2, UVec2};
use image::RgbaImage;
use rayon::prelude::*;

use crate::load_guard::check_cancellation;

pub(super) const BLOCK_SIDE: usize = 4;
pub(super) const BLOCK_BYTES: usize = 16;
const TEXEL_BYTES: usize = 4;

/// The texels of a block, row by row.
type BlockTexels = [[u8; TEXEL_BYTES]; BLOCK_SIDE * BLOCK_SIDE];

/// Returns the number of blocks along each axis of an image of `size` texels.
pub(super) fn count_blocks(size: UVec2) -> USizeVec2 {
    size.as_usizevec2().map(|side| side.div_ceil(BLOCK_SIDE))
}

/// Returns the rows of blocks of `image`.
pub(super) fn encode(image: &RgbaImage) -> Vec<u8> {
    let block_counts = count_blocks(image.dimensions().into());
    let mut blocks = vec![[0; BLOCK_BYTES]; block_counts.element_product()];
    blocks.par_chunks_mut(block_counts.x).enumerate().for_each(|(block_y, row)| {
        check_cancellation();
        for (block_x, block) in row.iter_mut().enumerate() {
            let texels = read_block(image, block_x, block_y);
            bc7f::fast_pack_bc7_auto_rgba(block, &texels, bc7f::flags::DEFAULT);
        }
    });
    blocks.into_flattened()
}

/// Returns the rows of RGBA texels of the image of `size` texels that consists of `blocks`.
pub(super) fn decode(blocks: &[u8], size: UVec2) -> Vec<u8> {
    let row_bytes = TEXEL_BYTES * size.x as usize;
    let mut texels = vec![0; row_bytes * size.y as usize];
    let block_rows = blocks.par_chunks(BLOCK_BYTES * count_blocks(size).x);
    texels.par_chunks_mut(BLOCK_SIDE * row_bytes).zip(block_rows).for_each(|(rows, blocks)| {
        for (block_x, block) in blocks.as_chunks().0.iter().enumerate() {
            let start = block_x * BLOCK_SIDE * TEXEL_BYTES;
            let length = (BLOCK_SIDE * TEXEL_BYTES).min(row_bytes - start);
            let decoded = decode_block(block);
            for (row, source) in rows.chunks_mut(row_bytes).zip(decoded.chunks(BLOCK_SIDE)) {
                row[start..start + length].copy_from_slice(&source.as_flattened()[..length]);
            }
        }
    });
    texels
}

/// Returns the peak signal-to-noise ratio in decibels of `blocks`, which encode `image`. An error in
/// alpha counts like one in a colour channel, but alpha does not count as signal.
pub(super) fn compute_psnr(image: &RgbaImage, blocks: &[u8]) -> f64 {
    let column_count = count_blocks(image.dimensions().into()).x;
    let compute_squared_error = |(index, block): (usize, &[u8; BLOCK_BYTES])| {
        let expected = read_block(image, index % column_count, index / column_count);
        let decoded = decode_block(block);
        let mut sum = 0;
        for (&left, &right) in expected.as_flattened().iter().zip(decoded.as_flattened()) {
            sum += u32::from(left.abs_diff(right)).pow(2);
        }
        u64::from(sum)
    };
    let (blocks, _) = blocks.as_chunks();
    let squared_error: u64 = blocks.par_iter().enumerate().map(compute_squared_error).sum();
    let sample_count = 3 * BLOCK_SIDE * BLOCK_SIDE * blocks.len();
    10.0 * (255.0 * 255.0 * sample_count as f64 / squared_error as f64).log10()
}

/// A block that extends beyond the image repeats its last row and column.
fn read_block(image: &RgbaImage, block_x: usize, block_y: usize) -> BlockTexels {
    let (texels, _) = image.as_raw().as_chunks();
    let width = image.width() as usize;
    let height = image.height() as usize;
    let mut block = BlockTexels::default();
    for (index, texel) in block.iter_mut().enumerate() {
        let x = (block_x * BLOCK_SIDE + index % BLOCK_SIDE).min(width - 1);
        let y = (block_y * BLOCK_SIDE + index / BLOCK_SIDE).min(height - 1);
        *texel = texels[y * width + x];
    }
    block
}

fn decode_block(block: &[u8; BLOCK_BYTES]) -> BlockTexels {
    let mut texels = BlockTexels::default();
    bcdec_rs::bc7(block, texels.as_flattened_mut(), BLOCK_SIDE * TEXEL_BYTES);
    texels
}
