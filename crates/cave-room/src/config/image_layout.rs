//! The stereo packing, rotation, mirroring and corner pin of a projector's image.

use cave_geometry::{clip, homography};
use glam::{DMat3, DVec2, DVec3, UVec2, dvec2, uvec2};
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::reader::{TableReader, ValueReader};

/// How the eyes' views are packed into a projector's image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StereoMode {
    /// One view, from the midpoint between the eyes.
    Mono,
    /// The left eye only.
    Left,
    /// The right eye only.
    Right,
    /// The left eye in the left half, and the right eye in the right half.
    SideBySide,
    /// The left eye in the upper half, and the right eye in the lower half.
    TopBottom,
    /// Interleaved rows, with the left eye on the monitor's top row.
    Rows,
    /// Interleaved columns, with the left eye on the monitor's leftmost column.
    Columns,
    /// A checkerboard, with the left eye on the monitor's top left pixel.
    Checkerboard,
    /// The left eye in the red channel, and the right eye in green and blue.
    Anaglyph,
    /// The left eye in layer 0 and the right eye in layer 1, which the display shows alternately.
    QuadBuffer,
}

impl StereoMode {
    /// Returns the value of the `stereo` key for this mode.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns the number of columns and rows of views that tile the image.
    pub fn grid_size(self) -> UVec2 {
        match self {
            Self::SideBySide => uvec2(2, 1),
            Self::TopBottom => uvec2(1, 2),
            _ => UVec2::ONE,
        }
    }

    /// Returns each view's offset to the right of the head's centre, in eye separations.
    pub fn eye_offsets(self) -> &'static [f64] {
        match self {
            Self::Mono => &[0.0],
            Self::Left => &[-0.5],
            Self::Right => &[0.5],
            _ => &[-0.5, 0.5],
        }
    }

    /// Returns the number of array layers that a swapchain image needs for this mode.
    pub fn layer_count(self) -> u32 {
        match self {
            Self::QuadBuffer => 2,
            _ => 1,
        }
    }
}

/// The transform from the upright view to the projector's image: the corner pin, then the rotation,
/// then the mirroring.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImageTransform {
    /// A homography between normalized coordinates, both with the origin at the lower left.
    pub image_from_upright: DMat3,
    /// Whether the rotation swaps width and height.
    pub swaps_axes: bool,
    /// Whether there is a corner pin, so that the image must be resampled.
    pub has_corner_pin: bool,
}

impl ImageTransform {
    /// The transform that leaves the image unchanged.
    pub const IDENTITY: Self =
        Self { image_from_upright: DMat3::IDENTITY, swaps_axes: false, has_corner_pin: false };

    pub(super) fn read(table: &mut TableReader) -> Self {
        let quarter_turns =
            table.get("rotate").and_then(|value| read_quarter_turns(&value)).unwrap_or(0);
        let mirror_scales =
            [("none", DVec2::ONE), ("x", dvec2(-1.0, 1.0)), ("y", dvec2(1.0, -1.0))];
        let mirror_scale = table.get_choice("mirror", &mirror_scales).unwrap_or(DVec2::ONE);
        let corner_pin = table.get("corner_pin").and_then(|value| read_corner_pin(&value));
        let pinned_from_upright = corner_pin.unwrap_or(DMat3::IDENTITY);

        let clockwise_turn = DMat3::from_cols(DVec3::NEG_Y, DVec3::X, DVec3::Y + DVec3::Z);
        let mut rotated_from_upright = pinned_from_upright;
        for _ in 0..quarter_turns {
            rotated_from_upright = clockwise_turn * rotated_from_upright;
        }
        let image_from_rotated =
            DMat3::from_translation((1.0 - mirror_scale) / 2.0) * DMat3::from_scale(mirror_scale);
        Self {
            image_from_upright: image_from_rotated * rotated_from_upright,
            swaps_axes: quarter_turns % 2 == 1,
            has_corner_pin: pinned_from_upright != DMat3::IDENTITY,
        }
    }

    /// Converts an image's `size` to its upright size, or the reverse.
    pub fn rotate_size(&self, size: UVec2) -> UVec2 {
        if self.swaps_axes { uvec2(size.y, size.x) } else { size }
    }
}

/// Reads an angle in degrees as 0 to 3 clockwise quarter turns.
fn read_quarter_turns(value: &ValueReader) -> Option<u32> {
    let degrees = value.read_number(-360.0..=360.0)?;
    if degrees % 90.0 != 0.0 {
        return value.reject(format!("cannot be {degrees}"), "use 0, 90, 180 or 270");
    }
    Some((degrees / 90.0).rem_euclid(4.0) as u32)
}

fn read_corner_pin(value: &ValueReader) -> Option<DMat3> {
    let example = "[[0, 0], [1, 0], [1, 1], [0, 1]]";
    let read_corner = |corner: &ValueReader| {
        corner.read_array("[0, 1]", |item| item.read_number(-1.0..=2.0)).map(DVec2::from)
    };
    let corners = value.read_array(example, read_corner)?;
    if clip::to_convex(&corners, &clip::SQUARE).is_empty() {
        return value.reject("lies outside the image", format!("the full image is {example}"));
    }
    let Some(pinned_from_upright) = homography(corners) else {
        let help = "list the positions of the lower left, lower right, upper right and upper left \
                    corners, in that order";
        return value.reject("is not a convex quadrilateral", help);
    };
    Some(pinned_from_upright)
}
