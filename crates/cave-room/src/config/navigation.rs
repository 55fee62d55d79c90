//! The `[navigation]` section.

use enum_map::{Enum, EnumMap};
use enumset::EnumSetType;
use strum::{IntoStaticStr, VariantArray};

use super::coordinates::CoordinateSystem;
use super::reader::TableReader;
use super::room::Room;

/// The action of a wand, gamepad or keyboard button.
// The variants are in the order of the wand buttons that they have by default.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Enum,
    EnumSetType,
    IntoStaticStr,
    VariantArray,
    strum::VariantNames,
)]
#[enumset(no_ops, no_super_impls, serialize_repr = "u8")]
#[strum(serialize_all = "lowercase")]
pub enum Button {
    /// Moves the scene with the wand while it is held.
    Grab,
    /// Aims while it is held, and teleports to the target when it is released.
    Teleport,
    /// Moves to the next viewpoint.
    Next,
    /// Toggles between flying and walking.
    Mode,
    /// Returns to the initial position.
    Reset,
    /// Moves to the previous viewpoint.
    Previous,
    /// Selects the next review tool.
    Tool,
}

impl Button {
    /// Every button with its key in `navigation.buttons`, in the order of the default wand buttons.
    pub const ALL: [(&str, Self); Self::VARIANTS.len()] = {
        let names = <Self as strum::VariantNames>::VARIANTS;
        let mut entries = [("", Self::Grab); Self::VARIANTS.len()];
        let mut index = 0;
        while index < entries.len() {
            entries[index] = (names[index], Self::VARIANTS[index]);
            index += 1;
        }
        entries
    };
}

/// The settings for moving through the scene.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NavigationSettings {
    /// Whether the initial mode is walking rather than flying.
    pub starts_walking: bool,
    /// The maximum speed in room metres per second, or `None` to derive it from the scene's size.
    pub speed: Option<f64>,
    /// The maximum turn rate in radians per second.
    pub turn_speed: f64,
    /// The fraction of a stick's deflection that is ignored.
    pub dead_zone: f64,
    /// Whether the wand's stick reports negative values when it is pushed forward.
    pub inverts_stick: bool,
    /// Whether a tracked wand always shows its ray. Otherwise it shows it only while aiming.
    pub shows_ray: bool,
    /// Whether gamepads are read.
    pub gamepads_enabled: bool,
    /// The number of the wand button that is bound to each action.
    pub buttons: EnumMap<Button, Option<u32>>,
    /// The Y coordinate of the floor in room space.
    pub floor_height: f64,
}

impl Default for NavigationSettings {
    fn default() -> Self {
        Self {
            starts_walking: false,
            speed: None,
            turn_speed: 60_f64.to_radians(),
            dead_zone: 0.15,
            inverts_stick: false,
            shows_ray: true,
            gamepads_enabled: true,
            buttons: EnumMap::from_fn(|button| Some(button as u32)),
            floor_height: 0.0,
        }
    }
}

impl NavigationSettings {
    pub(super) fn read(mut table: TableReader, coordinates: CoordinateSystem, room: &Room) -> Self {
        let defaults = Self::default();
        let turn_degrees = table.get_number("turn_speed", 0.0..=720.0);
        let starts_walking = table.get_choice("mode", &[("fly", false), ("walk", true)]);
        let settings = Self {
            starts_walking: starts_walking.unwrap_or(defaults.starts_walking),
            speed: table.get_length("speed", coordinates.unit, 0.0..=1e4),
            turn_speed: turn_degrees.map_or(defaults.turn_speed, f64::to_radians),
            dead_zone: table.get_number("dead_zone", 0.0..=0.9).unwrap_or(defaults.dead_zone),
            inverts_stick: table.get_bool("invert_stick").unwrap_or(defaults.inverts_stick),
            shows_ray: table.get_bool("ray").unwrap_or(defaults.shows_ray),
            gamepads_enabled: table.get_bool("gamepad").unwrap_or(defaults.gamepads_enabled),
            buttons: read_buttons(table.get_table("buttons")).unwrap_or(defaults.buttons),
            floor_height: room.floor_center.y,
        };
        table.report_unknown_keys();
        settings
    }
}

/// Reads `navigation.buttons`. The table replaces all default bindings, so that no wand button
/// keeps a second, default action.
fn read_buttons(mut table: TableReader) -> Option<EnumMap<Button, Option<u32>>> {
    if !table.exists() {
        return None;
    }
    let mut bindings = EnumMap::<Button, Option<u32>>::default();
    for &button in Button::VARIANTS {
        let Some(value) = table.get(button.into()) else { continue };
        let Some(number) = value.read_integer(0..=31) else { continue };
        match bindings.iter().find(|(_, bound_number)| **bound_number == Some(number)) {
            Some((other, _)) => value.report_error(
                format!("has the same button as `{}`", <&str>::from(other)),
                "bind each action to a different button",
            ),
            None => bindings[button] = Some(number),
        }
    }
    table.report_unknown_keys();
    Some(bindings)
}
