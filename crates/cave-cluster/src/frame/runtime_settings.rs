//! The settings that an operator changes while the room runs.

use cave_room::config::SunSettings;
use serde::{Deserialize, Serialize};

use super::test_pattern::TestPattern;

/// The runtime settings. They are part of every frame, so they persist while any node runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuntimeSettings {
    /// A counter that each [`SettingsUpdate`] increments, so that its sender can confirm it.
    pub serial: u8,
    /// The pattern that is shown instead of the scene.
    pub pattern: TestPattern,
    /// Whether every projector swaps the left and right eye.
    pub swap_eyes: bool,
    /// The eye separation in millimetres, which overrides `view.eye_separation`.
    pub eye_separation_mm: Option<f32>,
    /// Whether the head keeps its pose, regardless of the tracker.
    pub frozen: bool,
    /// Whether the image fades to black.
    pub dark: bool,
    /// The changes to the scene's sun, by operators and by the application.
    pub sun: SunSettings,
}

/// A partial update of the [`RuntimeSettings`]. It is idempotent, except for `command`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsUpdate {
    /// The new [`RuntimeSettings::pattern`].
    pub pattern: Option<TestPattern>,
    /// The new [`RuntimeSettings::swap_eyes`].
    pub swap_eyes: Option<bool>,
    /// The new [`RuntimeSettings::eye_separation_mm`].
    pub eye_separation_mm: Option<f32>,
    /// The new [`RuntimeSettings::frozen`].
    pub frozen: Option<bool>,
    /// The new [`RuntimeSettings::dark`].
    pub dark: Option<bool>,
    /// Whether [`RuntimeSettings::sun`] is cleared first.
    pub reset_sun: bool,
    /// The further changes to the sun.
    pub sun: SunSettings,
    /// The index of a viewpoint to go to.
    pub viewpoint: Option<usize>,
    /// The index of an application command to run. A repeated update runs the command again.
    pub command: Option<usize>,
}

impl RuntimeSettings {
    /// Returns these settings with `update` applied.
    pub fn with_update(self, update: &SettingsUpdate) -> Self {
        let sun = if update.reset_sun { SunSettings::default() } else { self.sun };
        Self {
            serial: self.serial.wrapping_add(1),
            pattern: update.pattern.unwrap_or(self.pattern),
            swap_eyes: update.swap_eyes.unwrap_or(self.swap_eyes),
            eye_separation_mm: update.eye_separation_mm.or(self.eye_separation_mm),
            frozen: update.frozen.unwrap_or(self.frozen),
            dark: update.dark.unwrap_or(self.dark),
            sun: sun.with_changes(&update.sun),
        }
    }

    /// Returns the distance in metres from the left view's eye to the right view's eye, which is
    /// negative when the eyes are swapped. `configured_separation` is `view.eye_separation`.
    pub fn signed_eye_separation(&self, configured_separation: f64) -> f64 {
        let separation = match self.eye_separation_mm {
            Some(millimetres) => f64::from(millimetres) / 1e3,
            None => configured_separation,
        };
        if self.swap_eyes { -separation } else { separation }
    }
}
