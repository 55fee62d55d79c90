//! The test patterns that projectors can show.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// The image that every projector shows instead of the scene. The test pattern shader numbers the
/// patterns in the same order.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TestPattern {
    /// No pattern: the scene is shown.
    #[default]
    Off,
    /// Each projector's wall, node and monitor, its outline, and an arrow that points up.
    Identify,
    /// Lines every 10 cm and every metre of the room, or every 3 inches and every foot.
    Grid,
    /// The letter L for the left eye, and R for the right eye.
    Eyes,
    /// A moving bar and the frame number, for checking frame lock with a slow-motion camera.
    Sync,
    /// Grey, red, green and blue ramps from black to full intensity across each wall.
    Ramp,
    /// Full white, for checking edge blending and gains.
    White,
    /// Black, for checking black levels.
    Black,
}
