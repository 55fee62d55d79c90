//! The per-object colour and visibility override that shaders read.

use bytemuck::{Pod, Zeroable};

/// An sRGB colour that replaces an object's own, and flags. `shaders/lib/types.wgsl` defines the
/// same bits.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct ColorOverride {
    srgb: [u8; 3],
    pub(super) flags: u8,
}

impl ColorOverride {
    /// Leaves the object unchanged.
    pub const NONE: Self = Self { srgb: [0; 3], flags: 0 };

    pub(super) const HIDDEN_FLAG: u8 = 1 << 0;
    pub(super) const ISOLATED_FLAG: u8 = 1 << 1;
    pub(super) const MOVED_FLAG: u8 = 1 << 2;
    const HAS_COLOR_FLAG: u8 = 1 << 7;

    /// Returns the override that gives an object the colour `srgb`.
    #[inline]
    pub fn new(srgb: [u8; 3]) -> Self {
        Self { srgb, flags: Self::HAS_COLOR_FLAG }
    }
}
