//! Decodes the colours of a binary STL file, which two conventions store in each facet's attribute.
//!
//! | Convention | Header | Bit 15 is set | Bits 10 to 14, 5 to 9, 0 to 4 |
//! |---|---|---|---|
//! | VisCAM, SolidView | | The facet has a colour | Red, green, blue |
//! | Materialise Magics | `COLOR=` and RGBA | The facet has the header's colour | Blue, green, red |

use glam::Vec3;
use rayon::prelude::*;

use super::FACET_BYTES;
use crate::formats::default_material::DEFAULT_GREY;
use crate::{PARALLEL_CHUNK_SIZE, PackedColor};

const FLAG_BIT: u16 = 1 << 15;

pub(super) enum FacetColors {
    VisCam,
    Magics {
        object_color: PackedColor,
    },
    /// A Magics header, from an exporter that leaves all attributes zero.
    Uniform {
        object_color: PackedColor,
    },
}

impl FacetColors {
    /// Returns `None` if the file has no colours.
    pub fn detect(header: &[u8], facets: &[[u8; FACET_BYTES]]) -> Option<Self> {
        let attributes = facets.par_iter().with_min_len(PARALLEL_CHUNK_SIZE).map(read_attribute);
        let used_bits = attributes.reduce(|| 0, |left, right| left | right);
        let Some(color) = read_header_color(header, b"COLOR=") else {
            return (used_bits & FLAG_BIT != 0).then_some(Self::VisCam);
        };
        // The material's first colour is the diffuse one, which takes precedence.
        let object_color = read_header_color(header, b"MATERIAL=").unwrap_or(color);
        Some(if used_bits == 0 {
            Self::Uniform { object_color }
        } else {
            Self::Magics { object_color }
        })
    }

    pub fn read_color(&self, facet: &[u8; FACET_BYTES]) -> PackedColor {
        let attribute = read_attribute(facet);
        let has_flag = attribute & FLAG_BIT != 0;
        let decode = |shifts: [u16; 3]| {
            PackedColor::from_srgb(
                shifts.map(|shift| (((attribute >> shift) & 31) * 255 / 31) as u8),
            )
        };
        match *self {
            Self::VisCam if has_flag => decode([10, 5, 0]),
            Self::VisCam => PackedColor::from_linear(Vec3::splat(DEFAULT_GREY).extend(1.0)),
            Self::Magics { .. } if !has_flag => decode([0, 5, 10]),
            Self::Magics { object_color } | Self::Uniform { object_color } => object_color,
        }
    }
}

fn read_attribute(&[.., low_byte, high_byte]: &[u8; FACET_BYTES]) -> u16 {
    u16::from_le_bytes([low_byte, high_byte])
}

/// Returns the RGBA colour after `label`, unless it is only the header's padding. An alpha of zero
/// is a placeholder, and is read as opaque.
fn read_header_color(header: &[u8], label: &[u8]) -> Option<PackedColor> {
    let start = memchr::memmem::find(header, label)? + label.len();
    let &[red, green, blue, alpha] =
        header[start..].first_chunk().filter(|&bytes| bytes != b"    ")?;
    let alpha = if alpha == 0 { 1.0 } else { f32::from(alpha) / 255.0 };
    Some(PackedColor::from_srgb([red, green, blue]).with_alpha(alpha))
}
