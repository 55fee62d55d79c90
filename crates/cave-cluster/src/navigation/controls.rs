//! The buttons and axes of a wand, a gamepad or a keyboard, in a device-independent form.

use std::time::Duration;

use cave_room::config::{Button, NavigationSettings};
use cave_room::tracking::WandInput;
use enum_map::{Enum, EnumMap};
use enumset::EnumSet;
use glam::{Vec3, vec3};
use serde::{Deserialize, Serialize};

/// A kind of input device. Each has its own controls, so that an idle device does not override an
/// active one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
pub enum InputDevice {
    /// Moves the room in the direction of the wand.
    Wand,
    /// Moves the room in the direction of the wand if one is tracked, because the tracked wand is
    /// often a gamepad with markers on it.
    Gamepad,
    /// Moves the room along the room's own axes.
    Keyboard,
}

/// A set of buttons.
pub type ButtonSet = EnumSet<Button>;

/// The controls of every device.
pub type DeviceControls = EnumMap<InputDevice, Controls>;

/// For each button, the time on the cluster's clock at which it was last triggered.
pub(crate) type PressTimes = EnumMap<Button, Duration>;

/// Returns the buttons that are triggered when the held buttons change from `previous` to
/// `current`. [`Button::Teleport`] is triggered on release, and all others on press.
pub(crate) fn find_triggered_buttons(previous: ButtonSet, current: ButtonSet) -> ButtonSet {
    let teleport = ButtonSet::only(Button::Teleport);
    (current - previous - teleport) | ((previous - current) & teleport)
}

/// The state of one device. Each axis ranges from -1 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    /// The movement to the right (X), up (Y) and back (Z).
    pub translation: Vec3,
    /// Positive values turn to the left.
    pub yaw_rate: f32,
    /// Positive values enlarge the scene.
    pub scale_rate: f32,
    /// The buttons that are down.
    pub held: ButtonSet,
}

impl Controls {
    /// Maps a wand's input. Its stick moves and turns, or scales while [`Button::Grab`] is held.
    pub fn from_wand(input: WandInput, settings: &NavigationSettings) -> Self {
        let mut held = ButtonSet::empty();
        for (button, bit_index) in settings.buttons {
            if bit_index.is_some_and(|index| (input.buttons >> index) & 1 == 1) {
                held.insert(button);
            }
        }
        let [right, forward] =
            input.stick.map(|axis| Self::apply_response_curve(axis, settings.dead_zone));
        let forward = if settings.inverts_stick { -forward } else { forward };
        if held.contains(Button::Grab) {
            Self { scale_rate: forward, held, ..Self::default() }
        } else {
            Self { translation: vec3(0.0, 0.0, -forward), yaw_rate: -right, scale_rate: 0.0, held }
        }
    }

    /// Returns zero while `axis` is within `dead_zone`, and a quadratic response beyond it, which
    /// gives fine control at small deflections.
    pub fn apply_response_curve(axis: f64, dead_zone: f64) -> f32 {
        let deflection = ((axis.abs() - dead_zone) / (1.0 - dead_zone)).clamp(0.0, 1.0);
        (deflection * deflection).copysign(axis) as f32
    }

    /// Returns whether any axis is nonzero.
    pub(crate) fn has_deflection(&self) -> bool {
        self.translation != Vec3::ZERO || self.yaw_rate != 0.0 || self.scale_rate != 0.0
    }
}

/// The controls that the application has captured, which therefore do not move the room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputCapture {
    pub buttons: ButtonSet,
    pub sticks: bool,
}

impl InputCapture {
    /// Returns `controls` without the captured buttons and sticks.
    pub(super) fn remove_from(self, controls: Controls) -> Controls {
        let held = controls.held - self.buttons;
        if self.sticks {
            return Controls { held, ..Controls::default() };
        }
        // A wand's stick scales the scene only as part of a grab, whose button may be captured.
        let scale_rate = if held == controls.held { controls.scale_rate } else { 0.0 };
        Controls { held, scale_rate, ..controls }
    }
}
