//! Halves an image with a box filter, in linear light.

use std::sync::LazyLock;

use cave_room::color::linear_from_bytes;
use glam::{UVec2, Vec4, vec4};
use image::RgbaImage;
use rayon::prelude::*;

use crate::model::ColorSpace;

/// Linear values are quantised to this maximum, which resolves the darkest sRGB step 20 times over.
const MAX_LINEAR_VALUE: f32 = u16::MAX as f32;

static LINEAR_TABLES: LazyLock<TransferTables> =
    LazyLock::new(|| TransferTables::new(|value| f32::from(value) / 255.0));
static SRGB_TABLES: LazyLock<TransferTables> =
    LazyLock::new(|| TransferTables::new(|value| linear_from_bytes([value; 3]).x));

/// Converts between a channel's bytes and linear values from 0 to [`MAX_LINEAR_VALUE`].
struct TransferTables {
    /// The values are integers, so they do not depend on the last digit of the C library's `powf`.
    linear_values: [f32; 256],
    /// The nearest byte for each integral linear value.
    bytes: Vec<u8>,
}

/// A source texel's index along one axis, and its weight.
type Tap = (usize, f32);

impl TransferTables {
    fn new(to_linear: fn(u8) -> f32) -> Self {
        let linear_values: [f32; 256] =
            std::array::from_fn(|byte| (to_linear(byte as u8) * MAX_LINEAR_VALUE).round());
        let midpoints =
            Vec::from_iter(linear_values.windows(2).map(|pair| pair[0].midpoint(pair[1])));
        let find_nearest_byte =
            |value: u16| midpoints.partition_point(|&midpoint| midpoint <= f32::from(value)) as u8;
        Self { linear_values, bytes: (0..=u16::MAX).map(find_nearest_byte).collect() }
    }

    /// Alpha is always linear, and keeps its range from 0 to 255.
    fn decode(&self, [red, green, blue, alpha]: [u8; 4]) -> Vec4 {
        let to_linear = |byte: u8| self.linear_values[usize::from(byte)];
        vec4(to_linear(red), to_linear(green), to_linear(blue), alpha.into())
    }

    fn encode(&self, color: Vec4) -> [u8; 4] {
        let rounded = color + 0.5;
        let to_byte = |value: f32| self.bytes[usize::from(value as u16)];
        [to_byte(rounded.x), to_byte(rounded.y), to_byte(rounded.z), rounded.w as u8]
    }
}

/// Returns the next mip level of `image`. With `has_opacity`, colours are weighted by alpha, so that
/// those of invisible texels do not darken the visible ones.
pub(super) fn downsample(
    image: &RgbaImage,
    color_space: ColorSpace,
    has_opacity: bool,
) -> RgbaImage {
    let tables: &TransferTables = match color_space {
        ColorSpace::Linear => &LINEAR_TABLES,
        ColorSpace::Srgb => &SRGB_TABLES,
    };
    let size = (UVec2::from(image.dimensions()) / 2).max(UVec2::ONE);
    let source_width = image.width() as usize;
    let column_taps = Vec::from_iter((0..size.x).map(|x| list_taps(x, image.width())));
    let (source_texels, _) = image.as_raw().as_chunks();
    let mut result = RgbaImage::new(size.x, size.y);
    let (texels, _) = result.as_chunks_mut();
    texels.par_chunks_mut(size.x as usize).zip(0..size.y).for_each(|(row, y)| {
        let row_taps = list_taps(y, image.height());
        for (texel, column_taps) in row.iter_mut().zip(&column_taps) {
            let mut sum = Vec4::ZERO;
            let mut weighted_sum = Vec4::ZERO;
            for &(source_y, row_weight) in &row_taps {
                for &(source_x, column_weight) in column_taps {
                    let color = tables.decode(source_texels[source_y * source_width + source_x]);
                    let term = color * (row_weight * column_weight);
                    sum += term;
                    weighted_sum += term * color.w;
                }
            }
            if has_opacity && sum.w > 0.0 {
                sum = (weighted_sum / sum.w).with_w(sum.w);
            }
            *texel = tables.encode(sum);
        }
    });
    result
}

/// Returns the source texels that the texel at `index` covers, on an axis of `source_length` texels.
fn list_taps(index: u32, source_length: u32) -> Vec<Tap> {
    let first = 2 * index as usize;
    if source_length == 1 {
        return vec![(0, 1.0)];
    }
    if source_length.is_multiple_of(2) {
        return vec![(first, 0.5), (first + 1, 0.5)];
    }
    let length = source_length / 2;
    let overlaps = [length - index, length, index + 1];
    (first..).zip(overlaps.map(|overlap| overlap as f32 / source_length as f32)).collect()
}
