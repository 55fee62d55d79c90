//! Measures the difference between an image and a supersampled reference.

use std::path::Path;

use image::RgbImage;

/// The reference has this many times the image's width and height.
pub const SUPERSAMPLING_FACTOR: u32 = 3;

/// Returns the RMS difference over all pixels and channels, in 8-bit sRGB levels.
///
/// `cave` resolves MSAA in linear light, and the peers in display colours. The reference is averaged
/// in both ways and the smaller error counts, so that this difference is not an error of either.
pub fn compute_rms_error(image_path: &Path, reference_path: &Path) -> f64 {
    let image = image::open(image_path).unwrap().into_rgb8();
    let reference = image::open(reference_path).unwrap().into_rgb8();
    let expected_size =
        (image.width() * SUPERSAMPLING_FACTOR, image.height() * SUPERSAMPLING_FACTOR);
    assert_eq!(reference.dimensions(), expected_size, "the size of {}", reference_path.display());
    let linear_error = compare_with_filtered(&image, &reference, decode_srgb, encode_srgb);
    linear_error.min(compare_with_filtered(&image, &reference, f64::from, std::convert::identity))
}

/// Returns the RMS difference from `reference`, which is box-filtered between `decode` and `encode`.
fn compare_with_filtered(
    image: &RgbImage,
    reference: &RgbImage,
    decode: fn(u8) -> f64,
    encode: fn(f64) -> f64,
) -> f64 {
    let decoded_levels: [f64; 256] = std::array::from_fn(|level| decode(level as u8));
    let mut squared_error_sum = 0.0;
    for (x, y, pixel) in image.enumerate_pixels() {
        for channel in 0..3 {
            let mut sum = 0.0;
            for row in y * SUPERSAMPLING_FACTOR..(y + 1) * SUPERSAMPLING_FACTOR {
                for column in x * SUPERSAMPLING_FACTOR..(x + 1) * SUPERSAMPLING_FACTOR {
                    sum += decoded_levels[usize::from(reference.get_pixel(column, row)[channel])];
                }
            }
            let expected = encode(sum / f64::from(SUPERSAMPLING_FACTOR.pow(2)));
            squared_error_sum += (f64::from(pixel[channel]) - expected).powi(2);
        }
    }
    (squared_error_sum / image.as_raw().len() as f64).sqrt()
}

fn decode_srgb(level: u8) -> f64 {
    let encoded = f64::from(level) / 255.0;
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}

/// Returns an unrounded level from 0 to 255.
fn encode_srgb(linear: f64) -> f64 {
    let encoded =
        if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
    255.0 * encoded
}
