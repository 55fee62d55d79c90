//! Units of length, and lengths written with a unit.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::file_io::parse_decimal;

/// A unit of length. Its serialized form is part of a scene's id, so it is a number, not an enum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LengthUnit {
    metres: f64,
}

/// A number with its unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Length {
    /// The finite number of units.
    pub value: f64,
    /// The unit of `value`.
    pub unit: LengthUnit,
}

impl Length {
    /// Converts the length to metres.
    pub fn to_metres(self) -> f64 {
        self.value * self.unit.metres
    }
}

impl LengthUnit {
    /// The metre.
    pub const METRE: Self = Self { metres: 1.0 };
    /// The centimetre.
    pub const CENTIMETRE: Self = Self { metres: 0.01 };
    /// The millimetre.
    pub const MILLIMETRE: Self = Self { metres: 0.001 };
    /// The international inch.
    pub const INCH: Self = Self { metres: 0.0254 };
    /// The international foot.
    pub const FOOT: Self = Self { metres: 0.3048 };
    /// Every unit, with its name in the config.
    pub const ALL: [(&str, Self); 5] = [
        ("m", Self::METRE),
        ("cm", Self::CENTIMETRE),
        ("mm", Self::MILLIMETRE),
        ("in", Self::INCH),
        ("ft", Self::FOOT),
    ];

    /// Returns the unit that is `metres` long, which must be positive and finite.
    pub fn from_metres(metres: f64) -> Self {
        Self { metres }
    }

    fn from_name(name: &str) -> Option<Self> {
        let entry = Self::ALL.iter().find(|(known_name, _)| known_name.eq_ignore_ascii_case(name));
        entry.map(|&(_, unit)| unit)
    }

    /// Returns whether the unit is a power of ten of the metre.
    pub fn is_metric(self) -> bool {
        self != Self::INCH && self != Self::FOOT
    }

    /// Returns the length of one unit in metres.
    pub fn metres(self) -> f64 {
        self.metres
    }

    /// Parses a length such as `60 cm` or `0,6 m`. A number without a unit is in this unit.
    ///
    /// Exactly three digits after a comma are rejected, because `1,000` may mean 1 or 1000.
    pub fn parse_length(self, text: &str) -> Option<Length> {
        let text = text.trim();
        let number_text = text.trim_end_matches(char::is_alphabetic);
        let unit = match &text[number_text.len()..] {
            "" => self,
            name => Self::from_name(name)?,
        };
        let number_text = number_text.trim();
        if number_text.split_once(',').is_some_and(|(_, fraction)| fraction.len() == 3) {
            return None;
        }
        let value = parse_decimal::<f64>(number_text).filter(|value| value.is_finite())?;
        Some(Length { value, unit })
    }

    /// Formats a length of `metres` in this unit, with at most four decimals and the unit's name.
    pub fn format_length(self, metres: f64) -> String {
        format!("{} {self}", round_to_steps(metres / self.metres, 1e4))
    }
}

impl fmt::Display for LengthUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::ALL.iter().find(|(_, unit)| unit == self) {
            Some((name, _)) => formatter.write_str(name),
            None => write!(formatter, "units of {} m", round_to_steps(self.metres, 1e7)),
        }
    }
}

/// Rounds `number` to a multiple of `1 / steps_per_unit`. Adding zero converts -0 to 0.
pub(super) fn round_to_steps(number: f64, steps_per_unit: f64) -> f64 {
    (number * steps_per_unit).round() / steps_per_unit + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_length_reads_number_and_optional_unit() {
        let cases = [
            ("60 cm", 60.0, LengthUnit::CENTIMETRE),
            (" 3000MM ", 3000.0, LengthUnit::MILLIMETRE),
            ("0,6 m", 0.6, LengthUnit::METRE),
            ("1.000 m", 1.0, LengthUnit::METRE),
            ("-2", -2.0, LengthUnit::FOOT),
        ];
        for (text, value, unit) in cases {
            assert_eq!(LengthUnit::FOOT.parse_length(text), Some(Length { value, unit }), "{text}");
        }
    }

    #[test]
    fn parse_length_rejects_ambiguous_and_invalid_text() {
        for text in ["1,000 mm", "1,000", "1,000.5", "3 yd", "1e999", "nan", "cm", ""] {
            assert_eq!(LengthUnit::METRE.parse_length(text), None, "{text}");
        }
    }
}
