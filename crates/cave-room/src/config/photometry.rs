//! A projector's edge blending mode and colour response.

use std::path::{Path, PathBuf};

use glam::DVec3;

use super::reader::{TableReader, ValueReader};

/// How a projector is attenuated where it overlaps others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlendMode {
    /// No attenuation.
    Off,
    /// By the calibration's alpha map if it has one, and otherwise computed from the overlaps.
    Auto,
    /// By this sRGB mask image, in the projector's pixel space.
    Mask(PathBuf),
}

impl BlendMode {
    pub(super) fn read(value: &ValueReader, directory: &Path) -> Option<Self> {
        match value.to_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "off" => Some(Self::Off),
            name if name.contains('.') => value.read_path(directory).map(Self::Mask),
            _ => value.reject(
                "has an unknown value",
                "write \"auto\", \"off\" or the file name of a mask image",
            ),
        }
    }
}

/// The transfer function from a projector's input signal to its light output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColorResponse {
    /// The exponent of the transfer function, or `None` for the sRGB curve.
    pub gamma: Option<f64>,
    /// The factors for red, green and blue, in linear light.
    pub gain: DVec3,
    /// The output for a black signal, as a fraction of the wall's white.
    pub black_level: f64,
}

impl ColorResponse {
    /// The response of an ideal sRGB monitor.
    pub const IDEAL: Self = Self { gamma: None, gain: DVec3::ONE, black_level: 0.0 };

    pub(super) fn read(table: &mut TableReader) -> Self {
        Self {
            gamma: table.get("gamma").and_then(|value| read_gamma(&value)),
            gain: table.get("gain").and_then(|value| read_gain(&value)).unwrap_or(DVec3::ONE),
            black_level: table.get_number("black_level", 0.0..=0.25).unwrap_or(0.0),
        }
    }
}

fn read_gamma(value: &ValueReader) -> Option<f64> {
    match value.to_lowercase().as_str() {
        "srgb" => None,
        "" => value.read_number(0.5..=4.0),
        _ => value.reject("has an unknown value", "write \"srgb\", or a number without quotes"),
    }
}

/// Reads one factor for all channels, or a list with one for each.
fn read_gain(value: &ValueReader) -> Option<DVec3> {
    let read_factor = |value: &ValueReader| value.read_number(0.0..=4.0);
    if value.is_list() {
        value.read_array("[1, 1, 1]", read_factor).map(DVec3::from_array)
    } else {
        read_factor(value).map(DVec3::splat)
    }
}
