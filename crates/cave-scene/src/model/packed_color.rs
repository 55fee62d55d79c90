//! The 32-bit colour format of vertices and points.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use cave_room::color::linear_from_bytes;
use glam::{U8Vec3, Vec3, Vec4};
use serde::{Deserialize, Serialize};

/// The square roots of linear red, green and blue, followed by linear alpha.
///
/// This encoding is about as perceptually uniform as sRGB, and a shader decodes it with one
/// multiplication.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
pub struct PackedColor(pub [u8; 4]);

/// The packed value of each sRGB channel value.
static PACKED_FROM_SRGB: LazyLock<[u8; 256]> = LazyLock::new(|| {
    std::array::from_fn(|srgb_value| {
        let gray = linear_from_bytes([srgb_value as u8; 3]);
        let PackedColor([packed_value, ..]) = PackedColor::from_linear(gray.extend(1.0));
        packed_value
    })
});

impl PackedColor {
    /// Opaque white.
    pub const WHITE: Self = Self([255; 4]);

    /// Packs a linear RGBA colour, clamping each channel to the range from 0 to 1.
    #[inline]
    pub fn from_linear(color: Vec4) -> Self {
        let encoded = color.truncate().max(Vec3::ZERO).map(f32::sqrt).extend(color.w);
        Self((encoded * 255.0 + 0.5).as_u8vec4().into())
    }

    /// Packs an opaque sRGB colour.
    #[inline]
    pub fn from_srgb(srgb: [u8; 3]) -> Self {
        let [red, green, blue] = srgb.map(|value| PACKED_FROM_SRGB[usize::from(value)]);
        Self([red, green, blue, 255])
    }

    /// Returns the linear RGB colour, without alpha.
    #[inline]
    pub fn to_linear(self) -> Vec3 {
        let encoded = U8Vec3::from_slice(&self.0).as_vec3() / 255.0;
        encoded * encoded
    }

    /// Replaces alpha with `alpha`, which is clamped to the range from 0 to 1.
    #[inline]
    pub(crate) fn with_alpha(mut self, alpha: f32) -> Self {
        self.0[3] = (alpha * 255.0 + 0.5) as u8;
        self
    }

    /// Returns alpha in the range from 0 to 1.
    pub(crate) fn alpha(self) -> f32 {
        let Self([.., alpha]) = self;
        f32::from(alpha) / 255.0
    }
}
