//! The settings that belong to one model, as they are sent with its scene.

use serde::{Deserialize, Serialize};

use super::coordinates::UpAxis;
use super::length::LengthUnit;
use super::viewpoints::Viewpoint;

/// The unit and the up axis of a model's coordinates. `None` leaves the choice to a later source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelAxes {
    /// The length unit.
    pub unit: Option<LengthUnit>,
    /// The up axis.
    pub up: Option<UpAxis>,
}

impl ModelAxes {
    /// Takes each missing value from `fallback`.
    pub fn with_fallback(self, fallback: Self) -> Self {
        Self { unit: self.unit.or(fallback.unit), up: self.up.or(fallback.up) }
    }
}

/// What the main model adds to the config's `[scene]`. It is sent with the scene, so that a node
/// without the model's files can apply it to a config that is saved later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelSettings {
    /// `None` if the config's placement, animation and viewpoints apply to this model. Otherwise they
    /// belong to another, and this holds what `scene.models` states about this one.
    pub(super) detached_axes: Option<ModelAxes>,
    /// The text of the settings file, which is empty if there is none.
    pub(super) text: String,
    /// The values of `--units` and `--up`.
    pub options: ModelAxes,
    /// The settings file's `[[viewpoints]]`.
    pub(super) viewpoints: Vec<Viewpoint>,
    /// Whether the settings file sets `environment`.
    pub has_environment: bool,
}

impl ModelSettings {
    /// Returns whether the config's placement, animation and viewpoints apply to this model.
    pub fn is_configured_model(&self) -> bool {
        self.detached_axes.is_none()
    }
}
