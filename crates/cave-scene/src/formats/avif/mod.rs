//! Decodes AVIF images: one AV1 frame for the colours, and optionally one for alpha.

mod yuv;

use std::panic::{AssertUnwindSafe, catch_unwind};

use glam::UVec2;
use image::metadata::Orientation;
use image::{DynamicImage, RgbaImage};
use re_rav1d::dav1d::pixel::YUVRange;
use re_rav1d::dav1d::{self, Decoder, Picture, Settings};
use zenavif_parse::{AvifParser, ColorInformation};

use self::yuv::ColorEncoding;

#[derive(Debug, thiserror::Error)]
pub(crate) enum AvifError {
    #[error("invalid AVIF container: {0}")]
    Container(#[from] zenavif_parse::Error),
    #[error("the AV1 data is corrupt or truncated ({0})")]
    Frame(#[from] dav1d::Error),
    #[error("an AVIF grid of tiles is not supported; encode the image as one tile, or as PNG")]
    Grid,
    #[error("the AVIF matrix coefficients {code} are not supported; convert the image to PNG")]
    UnsupportedMatrix { code: u16 },
    #[error("the AVIF alpha plane is {alpha_size}, but the image is {color_size}")]
    AlphaSizeMismatch { alpha_size: UVec2, color_size: UVec2 },
}

/// Returns whether the `ftyp` box at the start of `bytes` lists an AVIF brand.
pub(super) fn is_avif(bytes: &[u8]) -> bool {
    let [size, [b'f', b't', b'y', b'p'], brands @ ..] = bytes.as_chunks::<4>().0 else {
        return false;
    };
    let brand_count = (u32::from_be_bytes(*size) as usize / 4).saturating_sub(2);
    brands.iter().take(brand_count).any(|brand| matches!(brand, b"avif" | b"avis"))
}

/// Returns the frame size from the AV1 sequence header, before any rotation.
pub(super) fn read_dimensions(bytes: &[u8]) -> Result<UVec2, AvifError> {
    let header = parse_container(bytes)?.primary_metadata()?;
    Ok(UVec2::new(header.max_frame_width.get(), header.max_frame_height.get()))
}

/// Decodes an image, and rejects a frame of more than `max_pixel_count` pixels.
pub(super) fn decode_image(bytes: &[u8], max_pixel_count: u32) -> Result<DynamicImage, AvifError> {
    let container = parse_container(bytes)?;
    let mut image = decode_colors(&container, max_pixel_count)?;
    if let Some(data) = container.alpha_data() {
        let alpha = decode_frame(&data?, max_pixel_count)?;
        let alpha_size = UVec2::new(alpha.width(), alpha.height());
        let color_size = UVec2::from(image.dimensions());
        if alpha_size != color_size {
            return Err(AvifError::AlphaSizeMismatch { alpha_size, color_size });
        }
        yuv::apply_alpha(&mut image, &alpha, container.premultiplied_alpha());
    }
    let mut image = DynamicImage::from(image);
    image.apply_orientation(match container.rotation().map(|rotation| rotation.angle) {
        // AVIF's angle is counter-clockwise.
        Some(90) => Orientation::Rotate270,
        Some(180) => Orientation::Rotate180,
        Some(270) => Orientation::Rotate90,
        _ => Orientation::NoTransforms,
    });
    image.apply_orientation(match container.mirror().map(|mirror| mirror.axis) {
        Some(0) => Orientation::FlipVertical,
        Some(_) => Orientation::FlipHorizontal,
        None => Orientation::NoTransforms,
    });
    Ok(image)
}

fn parse_container(bytes: &[u8]) -> Result<AvifParser<'_>, AvifError> {
    let container = AvifParser::from_bytes(bytes)?;
    if container.grid_config().is_some() { Err(AvifError::Grid) } else { Ok(container) }
}

fn decode_colors(container: &AvifParser, max_pixel_count: u32) -> Result<RgbaImage, AvifError> {
    let frame = decode_frame(&container.primary_data()?, max_pixel_count)?;
    // The container's colour description overrides that of the AV1 data.
    let encoding = match container.color_info() {
        Some(&ColorInformation::Nclx { matrix_coefficients, full_range, .. }) => {
            ColorEncoding { matrix_code: matrix_coefficients, is_full_range: full_range }
        }
        _ => {
            // The getter panics for the reserved code 3.
            let matrix = catch_unwind(AssertUnwindSafe(|| frame.matrix_coefficients()));
            let is_full_range = frame.color_range() == YUVRange::Full;
            ColorEncoding { matrix_code: matrix.map_or(3, |matrix| matrix as u16), is_full_range }
        }
    };
    yuv::convert_to_rgba(&frame, encoding)
}

fn decode_frame(data: &[u8], max_pixel_count: u32) -> Result<Picture, dav1d::Error> {
    if data.is_empty() {
        return Err(dav1d::Error::InvalidArgument);
    }
    let mut settings = Settings::new();
    // Images are decoded in parallel, so each decoder runs on the calling thread.
    settings.set_n_threads(1);
    settings.set_max_frame_delay(1);
    settings.set_all_layers(false);
    settings.set_frame_size_limit(max_pixel_count);
    let mut decoder = Decoder::with_settings(&settings)?;
    match decoder.send_data(data.to_vec(), None, None, None) {
        Ok(()) | Err(dav1d::Error::Again) => decoder.get_picture(),
        Err(error) => Err(error),
    }
}
