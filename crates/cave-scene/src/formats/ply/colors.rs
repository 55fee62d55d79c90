//! Decodes the colour and the opacity of a PLY vertex or face.

use super::element::Element;
use super::rows::PlyRow;
use crate::PackedColor;

const COLOR_NAMES: [&[&str]; 3] = [
    &["red", "r", "diffuse_red"],
    &["green", "g", "diffuse_green"],
    &["blue", "b", "diffuse_blue"],
];
const ALPHA_NAMES: &[&str] = &["alpha", "a", "diffuse_alpha", "opacity"];
/// Floating-point colours range from 0 to 1 if no channel is larger than this.
const MAX_UNIT_RANGE_CHANNEL: f64 = 1.5;

/// A Gaussian splat's base colour is the constant term of its spherical harmonics.
const SPLAT_COLOR_NAMES: [&[&str]; 3] = [&["f_dc_0"], &["f_dc_1"], &["f_dc_2"]];
const SPLAT_SHAPE_NAMES: [&[&str]; 2] = [&["scale_0"], &["rot_0"]];
/// The spherical harmonic of degree 0: `1 / (2 sqrt(pi))`.
const CONSTANT_HARMONIC: f64 = 0.282_094_791_773_878_14;
/// Splats are drawn opaque, so those with a lower opacity are removed.
pub(super) const MIN_SPLAT_OPACITY: f64 = 0.1;

#[derive(Clone, Copy)]
enum AlphaProperty {
    /// `scale` maps the values to the range from 0 to 255.
    Linear { index: usize, scale: f64 },
    /// The logit of a splat's opacity.
    SplatLogit { index: usize },
}

/// The properties that hold an element's colour.
#[derive(Clone, Copy)]
pub(super) struct ColorProperties {
    /// The property indices of red, green and blue.
    indices: [usize; 3],
    /// `value * scale + offset` ranges from 0 to 255.
    scale: f64,
    offset: f64,
    alpha: Option<AlphaProperty>,
}

impl ColorProperties {
    pub fn find(element: &Element) -> Option<Self> {
        let splat_indices = element.find_properties(SPLAT_COLOR_NAMES);
        let indices = splat_indices.or_else(|| element.find_properties(COLOR_NAMES))?;
        let (scale, offset) = match splat_indices {
            Some(_) => (255.0 * CONSTANT_HARMONIC, 255.0 / 2.0),
            None => (detect_scale(element, &indices), 0.0),
        };
        let is_splat =
            splat_indices.is_some() || element.find_properties(SPLAT_SHAPE_NAMES).is_some();
        let alpha = match element.find_property(&["opacity"]) {
            Some(index) if is_splat => Some(AlphaProperty::SplatLogit { index }),
            _ => element.find_property(ALPHA_NAMES).map(|index| AlphaProperty::Linear {
                index,
                scale: detect_scale(element, &[index]),
            }),
        };
        Some(Self { indices, scale, offset, alpha })
    }

    pub fn has_alpha(self) -> bool {
        self.alpha.is_some()
    }

    /// Returns the indices of the properties that [`Self::read_color`] reads.
    pub fn list_properties(self) -> impl Iterator<Item = usize> {
        let alpha_index = self.alpha.map(
            |(AlphaProperty::Linear { index, .. } | AlphaProperty::SplatLogit { index })| index,
        );
        self.indices.into_iter().chain(alpha_index)
    }

    #[inline]
    pub fn read_color(self, row: &PlyRow) -> PackedColor {
        let offset = self.offset + 0.5;
        let srgb = self.indices.map(|index| (row.get_scalar(index) * self.scale + offset) as u8);
        let PackedColor([red, green, blue, _]) = PackedColor::from_srgb(srgb);
        let alpha = match self.alpha {
            Some(AlphaProperty::Linear { index, scale }) => {
                (row.get_scalar(index) * scale + 0.5) as u8
            }
            Some(AlphaProperty::SplatLogit { index })
                if 1.0 / (1.0 + (-row.get_scalar(index)).exp()) < MIN_SPLAT_OPACITY =>
            {
                0
            }
            _ => u8::MAX,
        };
        PackedColor([red, green, blue, alpha])
    }
}

/// Returns the factor that maps the properties `indices` to the range from 0 to 255. It follows from
/// their values, because `float` and `ushort` properties often hold 8-bit values too.
fn detect_scale(element: &Element, indices: &[usize]) -> f64 {
    let max_value = element.sample_value_range(indices).end;
    if element.is_float_property(indices[0]) && max_value <= MAX_UNIT_RANGE_CHANNEL {
        255.0
    } else if max_value > 255.0 {
        1.0 / 257.0
    } else {
        1.0
    }
}
