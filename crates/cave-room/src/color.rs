//! Conversion from sRGB to linear light.

use glam::{U8Vec3, Vec3};

/// Converts an sRGB colour with channels from 0 to 1 to linear RGB (IEC 61966-2-1).
pub fn linear_from_srgb(srgb: Vec3) -> Vec3 {
    srgb.map(|x| if x <= 0.04045 { x / 12.92 } else { ((x + 0.055) / 1.055).powf(2.4) })
}

/// Converts an sRGB colour with channels from 0 to 255 to linear RGB.
pub fn linear_from_bytes(srgb: [u8; 3]) -> Vec3 {
    linear_from_srgb(U8Vec3::from(srgb).as_vec3() / 255.0)
}
