//! Converts the planes of a decoded AV1 frame to 8-bit RGBA, as ITU-T H.273 specifies.

use glam::{Mat3, UVec2, Vec2, Vec3, vec3};
use image::{Rgba, RgbaImage};
use re_rav1d::dav1d::pixel::YUVRange;
use re_rav1d::dav1d::{Picture, PixelLayout, PlanarImageComponent, Plane};

use super::AvifError;

/// The matrix code of planes that hold green, blue and red.
const IDENTITY_MATRIX_CODE: u16 = 0;

#[derive(Clone, Copy)]
pub(super) struct ColorEncoding {
    /// The `MatrixCoefficients` of H.273.
    pub matrix_code: u16,
    pub is_full_range: bool,
}

/// Reads one plane as values from 0 to 1, or from -0.5 to 0.5 for a colour difference.
struct PlaneReader {
    plane: Plane,
    stride: usize,
    is_16_bit: bool,
    /// The number of pixels for each sample, along each axis.
    subsampling: UVec2,
    last_sample: UVec2,
    zero_level: f32,
    level_range: f32,
}

impl PlaneReader {
    fn new(frame: &Picture, component: PlanarImageComponent, encoding: ColorEncoding) -> Self {
        let is_luma = component == PlanarImageComponent::Y;
        let subsampling = match frame.pixel_layout() {
            PixelLayout::I420 if !is_luma => UVec2::new(2, 2),
            PixelLayout::I422 if !is_luma => UVec2::new(2, 1),
            _ => UVec2::ONE,
        };
        let is_difference = !is_luma && encoding.matrix_code != IDENTITY_MATRIX_CODE;
        let depth_scale = (1 << (frame.bit_depth() - 8)) as f32;
        let full_range = 256.0 * depth_scale - 1.0;
        let (zero_level, level_range) = match (is_difference, encoding.is_full_range) {
            (false, true) => (0.0, full_range),
            (false, false) => (16.0 * depth_scale, 219.0 * depth_scale),
            (true, true) => (128.0 * depth_scale, full_range),
            (true, false) => (128.0 * depth_scale, 224.0 * depth_scale),
        };
        Self {
            plane: frame.plane(component),
            stride: frame.stride(component) as usize,
            is_16_bit: frame.bit_depth() > 8,
            subsampling,
            last_sample: (UVec2::new(frame.width(), frame.height()) - 1) / subsampling,
            zero_level,
            level_range,
        }
    }

    /// Returns the value at `pixel`. A subsampled plane is interpolated bilinearly.
    fn read_value(&self, pixel: UVec2) -> f32 {
        let bytes: &[u8] = &self.plane;
        let read_level = |x: u32, y: u32| {
            let row = &bytes[y as usize * self.stride..];
            if self.is_16_bit {
                f32::from(u16::from_ne_bytes(row.as_chunks().0[x as usize]))
            } else {
                f32::from(row[x as usize])
            }
        };
        let level = if self.subsampling == UVec2::ONE {
            read_level(pixel.x, pixel.y)
        } else {
            let position = (pixel.as_vec2() + 0.5) / self.subsampling.as_vec2() - 0.5;
            let first = position.as_uvec2();
            let second = (first + 1).min(self.last_sample);
            let weight = (position - first.as_vec2()).max(Vec2::ZERO);
            let [top, bottom] = [first.y, second.y].map(|y| {
                read_level(first.x, y) * (1.0 - weight.x) + read_level(second.x, y) * weight.x
            });
            top * (1.0 - weight.y) + bottom * weight.y
        };
        (level - self.zero_level) / self.level_range
    }
}

/// Returns the matrix that converts the values of the three planes to RGB.
fn create_rgb_matrix(code: u16) -> Result<Mat3, AvifError> {
    let (red_weight, blue_weight) = match code {
        IDENTITY_MATRIX_CODE => return Ok(Mat3::from_cols(Vec3::Y, Vec3::Z, Vec3::X)),
        // YCgCo
        8 => return Ok(Mat3::from_cols(Vec3::ONE, vec3(-1.0, 1.0, -1.0), vec3(1.0, 0.0, -1.0))),
        // BT.709
        1 => (0.2126, 0.0722),
        // BT.601, which is also the default for the unspecified code 2
        2 | 5 | 6 => (0.299, 0.114),
        // FCC
        4 => (0.30, 0.11),
        // SMPTE 240M
        7 => (0.212, 0.087),
        // BT.2020
        9 => (0.2627, 0.0593),
        _ => return Err(AvifError::UnsupportedMatrix { code }),
    };
    let green_weight = 1.0 - red_weight - blue_weight;
    Ok(Mat3::from_cols(
        Vec3::ONE,
        2.0 * (1.0 - blue_weight) * vec3(0.0, -blue_weight / green_weight, 1.0),
        2.0 * (1.0 - red_weight) * vec3(1.0, -red_weight / green_weight, 0.0),
    ))
}

/// Returns the colours of `frame` as an opaque image.
pub(super) fn convert_to_rgba(
    frame: &Picture,
    encoding: ColorEncoding,
) -> Result<RgbaImage, AvifError> {
    let create_reader = |component| PlaneReader::new(frame, component, encoding);
    let luma = create_reader(PlanarImageComponent::Y);
    let chroma = (frame.pixel_layout() != PixelLayout::I400)
        .then(|| [PlanarImageComponent::U, PlanarImageComponent::V].map(create_reader));
    let rgb_from_yuv = create_rgb_matrix(encoding.matrix_code)?;
    Ok(RgbaImage::from_fn(frame.width(), frame.height(), |x, y| {
        let read_plane = |reader: &PlaneReader| reader.read_value(UVec2::new(x, y));
        let rgb = match &chroma {
            Some([blue, red]) => rgb_from_yuv * Vec3::from([&luma, blue, red].map(read_plane)),
            None => Vec3::splat(read_plane(&luma)),
        };
        quantize_color(rgb, 1.0)
    }))
}

/// Sets the alpha of `image` from the luma plane of `frame`, which has the same size.
pub(super) fn apply_alpha(image: &mut RgbaImage, frame: &Picture, is_premultiplied: bool) {
    let is_full_range = frame.color_range() == YUVRange::Full;
    let encoding = ColorEncoding { matrix_code: IDENTITY_MATRIX_CODE, is_full_range };
    let reader = PlaneReader::new(frame, PlanarImageComponent::Y, encoding);
    for (x, y, pixel) in image.enumerate_pixels_mut() {
        let alpha = reader.read_value(UVec2::new(x, y));
        let rgb = Vec3::from_slice(&pixel.0.map(f32::from)) / 255.0;
        let divisor = if is_premultiplied && alpha > 0.0 { alpha } else { 1.0 };
        *pixel = quantize_color(rgb / divisor, alpha);
    }
}

fn quantize_color(rgb: Vec3, alpha: f32) -> Rgba<u8> {
    // The cast saturates, which clamps values outside the range.
    Rgba((rgb.extend(alpha) * 255.0 + 0.5).as_u8vec4().to_array())
}
