//! Readers for projector calibration files.
//!
//! Every format is read into one [`Calibration`]: a grid that maps the projector's image to the
//! content shown there, and optional blend images. This module knows nothing of walls or GPUs.

mod archive;
mod bourke;
mod domeprojection;
mod error;
mod frustum_table;
mod grid;
mod interpolation;
mod mpcdi;
mod pfm;
mod read_context;
#[cfg(test)]
pub(crate) mod tests;

use std::io::Cursor;

use glam::UVec2;
use image::{DynamicImage, ImageReader};

use error::CalibrationFileError;
use grid::MAX_FILE_BYTES;
pub(crate) use grid::{Grid, GridPoint, GridValueKind};
use interpolation::Interpolation;
use read_context::ReadContext;

use crate::config::{CalibrationSettings, Config, Region};
use crate::file_io::{self, InputError};

/// An image of per-pixel light factors, stored top row first.
pub(crate) struct BlendImage {
    /// The greyscale or RGB pixels.
    pub image: DynamicImage,
    /// The exponent that converts the pixel values to linear light. `None` means sRGB.
    pub gamma: Option<f64>,
}

/// The error for a blend image in an unknown or corrupt format.
#[derive(Debug, thiserror::Error)]
#[error("cannot decode the image: {0}")]
pub(crate) struct BlendImageError(#[from] image::ImageError);

impl BlendImage {
    /// Decodes the bytes of an image file, detecting the format from its content.
    pub fn decode(bytes: &[u8], gamma: Option<f64>) -> Result<Self, BlendImageError> {
        let reader = ImageReader::new(Cursor::new(bytes))
            .with_guessed_format()
            .map_err(image::ImageError::from)?;
        Ok(Self { image: reader.decode()?, gamma })
    }
}

/// The contents of one projector's calibration file.
pub(crate) struct Calibration {
    pub grid: Grid,
    pub interpolation: Interpolation,
    /// The meaning of the grid's values.
    pub value_kind: GridValueKind,
    /// The edge blending weights, which MPCDI calls the alpha map.
    pub alpha: Option<BlendImage>,
    /// The black level lift, which MPCDI calls the beta map.
    pub beta: Option<BlendImage>,
    /// The projector's gamma that `alpha` and `beta` were encoded for.
    pub projector_gamma: Option<f64>,
    /// The interpretation that was chosen wherever the file is ambiguous, for display to the user.
    pub interpretation_notes: Vec<String>,
}

impl Calibration {
    /// Returns the calibration of a projector that has no calibration file.
    pub fn identity() -> Self {
        Self::from_grid(Grid::identity(), GridValueKind::RegionUv(Region::FULL))
    }

    fn from_grid(grid: Grid, value_kind: GridValueKind) -> Self {
        Self {
            grid,
            interpolation: Interpolation::Linear,
            value_kind,
            alpha: None,
            beta: None,
            projector_gamma: None,
            interpretation_notes: Vec::new(),
        }
    }

    /// Reads `settings.file`, choosing the format by the file's extension.
    ///
    /// `image_size` is the size of the projector's image in pixels, if the config states it.
    pub fn load(
        config: &Config,
        settings: &CalibrationSettings,
        image_size: Option<UVec2>,
    ) -> Result<Self, InputError> {
        let file = &settings.file;
        let mut context = ReadContext { config, settings, image_size, notes: Vec::new() };
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        let result = match extension.to_str().unwrap_or_default() {
            _ if file.is_dir() => mpcdi::read_calibration(&mut context),
            "mpcdi" | "zip" | "xml" => mpcdi::read_calibration(&mut context),
            _ if settings.region.is_some() => Err(CalibrationFileError::RegionWithoutMpcdi),
            "pfm" => {
                let bytes = file_io::read_bytes(file, MAX_FILE_BYTES)?;
                pfm::read_calibration(&bytes, &mut context)
            }
            "data" => {
                let text = file_io::read_text(file, MAX_FILE_BYTES)?;
                bourke::read_calibration(&text, &mut context)
            }
            "csv" => {
                let text = file_io::read_text(file, MAX_FILE_BYTES)?;
                domeprojection::read_calibration(&text, &mut context)
            }
            _ => Err(CalibrationFileError::UnknownFormat),
        };
        let calibration = result.map_err(|error| InputError::in_file(file, error))?;
        Ok(Self { interpretation_notes: context.notes, ..calibration })
    }
}
