//! The units and axes that a user writes in, and their conversion to room space.

use glam::{DMat3, DQuat, DVec3, EulerRot};
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::length::{Length, LengthUnit, round_to_steps};
use super::reader::{TableReader, ValueReader};
use cave_geometry::Pose;

/// The axis that points up in a right-handed coordinate system.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[expect(clippy::min_ident_chars, reason = "the variants are axis names")]
pub enum UpAxis {
    /// X right, Y up, front wall at -Z.
    Y,
    /// X right, Z up, front wall at +Y.
    Z,
}

impl UpAxis {
    /// Returns the matrix that transforms vectors along these axes to room space.
    pub fn room_from_axes(self) -> DMat3 {
        match self {
            Self::Y => DMat3::IDENTITY,
            Self::Z => DMat3::from_cols(DVec3::X, DVec3::NEG_Z, DVec3::Y),
        }
    }
}

/// A pose as the `position` and `rotation` keys of a config table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoseConfig {
    /// The position in the config's units and axes.
    pub position: DVec3,
    /// Euler angles in degrees about X, then Y, then Z.
    pub rotation: DVec3,
}

/// The unit and axes in which poses are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CoordinateSystem {
    /// The unit of lengths that are written without one.
    pub unit: LengthUnit,
    /// A signed permutation matrix. Its determinant is -1 if the axes are left-handed.
    pub room_from_axes: DMat3,
}

impl CoordinateSystem {
    /// The coordinate system of room space: metres, with Y up.
    pub const ROOM: Self = Self { unit: LengthUnit::METRE, room_from_axes: DMat3::IDENTITY };

    /// Creates a right-handed coordinate system.
    pub fn new(unit: LengthUnit, up_axis: UpAxis) -> Self {
        Self { unit, room_from_axes: up_axis.room_from_axes() }
    }

    pub(super) fn read(root: &mut TableReader) -> Self {
        let unit = root.get_choice("units", &LengthUnit::ALL).unwrap_or(LengthUnit::METRE);
        let up_axis = root.get_enum("up").unwrap_or(UpAxis::Y);
        Self::new(unit, up_axis)
    }

    /// Reads a point and converts it to room space.
    pub(super) fn read_point(&self, value: &ValueReader) -> Option<DVec3> {
        Some(self.room_from_axes * value.read_point(self.unit)?)
    }

    /// Reads `position_key` and `rotation` (degrees about X, then Y, then Z) as a room-space pose.
    pub(super) fn read_pose(&self, table: &mut TableReader, position_key: &'static str) -> Pose {
        let position = table.get(position_key).and_then(|value| self.read_point(&value));
        let read_angle = |item: &ValueReader| item.read_number(-360.0..=360.0).map(f64::to_radians);
        let angles =
            table.get("rotation").and_then(|value| value.read_array("[0, 90, 0]", read_angle));
        let [x, y, z] = angles.unwrap_or_default();
        let rotation = DQuat::from_euler(EulerRot::XYZEx, x, y, z);
        Pose {
            position: position.unwrap_or_default(),
            rotation: change_rotation_basis(self.room_from_axes, rotation),
        }
    }

    /// Converts a room-space pose to config values, rounded to five decimals.
    pub fn pose_to_config(&self, pose: Pose) -> PoseConfig {
        let Pose { position, rotation } = self.from_room(pose);
        let degrees = DVec3::from(rotation.to_euler(EulerRot::XYZEx)).map(f64::to_degrees);
        PoseConfig { position: round_vector(position, 1e5), rotation: round_vector(degrees, 1e5) }
    }

    /// Parses `X,Y,Z` and converts it to room space. Each length may have its own unit.
    pub fn parse_point(&self, text: &str) -> Option<DVec3> {
        let parse_metres = |text| self.unit.parse_length(text).map(Length::to_metres);
        let lengths: Vec<_> = text.split(',').map(parse_metres).collect::<Option<_>>()?;
        Some(self.room_from_axes * DVec3::from_array(lengths.try_into().ok()?))
    }

    /// Converts a pose from this system to room space. The body's local axes are converted too.
    pub fn to_room(&self, pose: Pose) -> Pose {
        Pose {
            position: self.room_from_axes * pose.position * self.unit.metres(),
            rotation: change_rotation_basis(self.room_from_axes, pose.rotation),
        }
    }

    /// Converts a pose from room space to this system.
    pub fn from_room(&self, pose: Pose) -> Pose {
        Pose {
            position: self.point_from_room(pose.position),
            rotation: change_rotation_basis(self.room_from_axes.transpose(), pose.rotation),
        }
    }

    /// Converts a point from room space to this system, rounded to nine decimals to remove the
    /// floating-point error of the conversion.
    pub fn point_from_room(&self, point: DVec3) -> DVec3 {
        round_vector(self.room_from_axes.transpose() * point / self.unit.metres(), 1e9)
    }

    /// Returns a description such as "X right, Y up and -Z forward".
    pub fn describe_axes(&self) -> String {
        let right = self.format_axis(DVec3::X);
        let upward = self.format_axis(DVec3::Y);
        let forward = self.format_axis(DVec3::NEG_Z);
        format!("{right} right, {upward} up and {forward} forward")
    }

    fn format_axis(&self, room_direction: DVec3) -> String {
        format_axis_name(self.room_from_axes.transpose() * room_direction).to_uppercase()
    }

    /// Formats a room-space point as a config value in this system, with at most four decimals.
    pub fn format_point(&self, point: DVec3) -> String {
        round_vector(self.point_from_room(point), 1e4).to_string()
    }
}

fn round_vector(vector: DVec3, steps_per_unit: f64) -> DVec3 {
    vector.map(|component| round_to_steps(component, steps_per_unit))
}

/// Expresses `rotation` in another basis. A rotation axis is a pseudovector, so a reflection
/// negates it.
fn change_rotation_basis(new_from_old: DMat3, rotation: DQuat) -> DQuat {
    let axis = new_from_old * rotation.xyz() * new_from_old.determinant();
    DQuat::from_vec4(axis.extend(rotation.w))
}

/// Returns the config name of a signed unit `axis`, such as `-z`.
pub(super) fn format_axis_name(axis: DVec3) -> String {
    let index = axis.abs().max_position();
    let sign = if axis[index] < 0.0 { "-" } else { "" };
    format!("{sign}{}", ["x", "y", "z"][index])
}

/// Reads a table such as `{ right = "x", up = "z", forward = "y" }` as a `room_from_axes` matrix.
pub(super) fn read_axes(value: &ValueReader) -> Option<DMat3> {
    let axis_names = [
        ("x", DVec3::X),
        ("y", DVec3::Y),
        ("z", DVec3::Z),
        ("-x", -DVec3::X),
        ("-y", -DVec3::Y),
        ("-z", -DVec3::Z),
        ("+x", DVec3::X),
        ("+y", DVec3::Y),
        ("+z", DVec3::Z),
    ];
    let mut table = value.read_table()?;
    // A missing axis reads as zero, which makes the matrix singular.
    let mut read_axis = |key| match table.get(key) {
        Some(axis) => axis.read_choice(&axis_names),
        None => Some(DVec3::ZERO),
    };
    let right = read_axis("right");
    let upward = read_axis("up");
    let forward = read_axis("forward");
    table.report_unknown_keys();
    let room_from_axes = DMat3::from_cols(right?, upward?, -forward?).transpose();
    if room_from_axes.determinant() == 0.0 {
        let help = "write it like { right = \"x\", up = \"z\", forward = \"y\" }";
        return value.reject("needs three different axes", help);
    }
    Some(room_from_axes)
}
