//! A projector's `calibration` table: the file, and the settings that its format leaves ambiguous.

use std::path::{Path, PathBuf};

use glam::{DMat3, DQuat, DVec2, DVec3, EulerRot, dvec2};
use strum::{IntoStaticStr, VariantArray};

use super::coordinates::{CoordinateSystem, read_axes};
use super::length::LengthUnit;
use super::reader::ValueReader;

/// The view that a calibration's image coordinates refer to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CalibrationFrustum {
    /// The rotation from the default orientation, which faces the front wall.
    pub rotation: DQuat,
    /// The projection and its angular extent.
    pub field_of_view: FieldOfView,
}

/// The directions that an image spans.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldOfView {
    /// A planar projection, which may be asymmetric.
    Perspective {
        /// The tangents of the angles of the left and bottom edges.
        min_tangent: DVec2,
        /// The tangents of the angles of the right and top edges.
        max_tangent: DVec2,
    },
    /// An equidistant fisheye projection.
    Fisheye {
        /// The angular diameter of the image circle, in radians.
        angle: f64,
    },
}

/// Frustum edge angles, in degrees, that do not form a perspective view.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(
    "spans {left}° to {right}° horizontally and {bottom}° to {top}° vertically; \
     each pair must be increasing and within ±90°"
)]
pub struct FrustumAngleError {
    left: f64,
    right: f64,
    bottom: f64,
    top: f64,
}

impl CalibrationFrustum {
    /// The config keys of the angles, in the order of [`Self::from_degrees`].
    const ANGLE_KEYS: [&str; 7] = ["yaw", "pitch", "roll", "left", "right", "down", "up"];

    /// Converts `[yaw, pitch, roll]` in degrees to a rotation. Positive yaw turns right, positive
    /// pitch turns up, and positive roll lowers the right side.
    pub fn rotation_from_degrees(degrees: [f64; 3]) -> DQuat {
        let [yaw, pitch, roll] = degrees.map(f64::to_radians);
        DQuat::from_euler(EulerRot::YXZ, -yaw, pitch, -roll)
    }

    /// Creates a perspective frustum from `[yaw, pitch, roll, left, right, bottom, top]` in degrees.
    /// The first three are as for [`Self::rotation_from_degrees`].
    pub fn from_degrees(angles: [f64; 7]) -> Result<Self, FrustumAngleError> {
        let [yaw, pitch, roll, edges @ ..] = angles;
        let [left, right, bottom, top] = edges;
        let is_valid = edges.iter().all(|edge| edge.abs() < 90.0) && left < right && bottom < top;
        if !is_valid {
            return Err(FrustumAngleError { left, right, bottom, top });
        }
        let [left, right, bottom, top] = edges.map(|edge| edge.to_radians().tan());
        Ok(Self {
            rotation: Self::rotation_from_degrees([yaw, pitch, roll]),
            field_of_view: FieldOfView::Perspective {
                min_tangent: dvec2(left, bottom),
                max_tangent: dvec2(right, top),
            },
        })
    }

    fn read(value: &ValueReader) -> Option<Self> {
        let mut table = value.read_table()?;
        let angles =
            Self::ANGLE_KEYS.map(|key| table.get_number(key, -360.0..=360.0).unwrap_or(0.0));
        let fisheye_degrees = table.get_number("fisheye", 1.0..=360.0);
        table.report_unknown_keys();
        if let Some(degrees) = fisheye_degrees {
            let [yaw, pitch, roll, ..] = angles;
            return Some(Self {
                rotation: Self::rotation_from_degrees([yaw, pitch, roll]),
                field_of_view: FieldOfView::Fisheye { angle: degrees.to_radians() },
            });
        }
        match Self::from_degrees(angles) {
            Ok(frustum) => Some(frustum),
            Err(error) => value.reject(
                error.to_string(),
                "write it like { yaw = 30, left = -25, right = 25, down = -15, up = 15 }",
            ),
        }
    }
}

/// The meaning of the values in a PFM warp file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum PfmValueKind {
    /// The image coordinates that are displayed at each grid point.
    Absolute,
    /// The displacement of the image at each grid point.
    Offsets,
    /// The 3D point of the screen at each grid point.
    Points,
}

/// A calibration file, and how to interpret it. For each setting that is `None`, the file or its
/// format's default decides.
#[derive(Clone, Debug, PartialEq)]
pub struct CalibrationSettings {
    /// The calibration file. Only processes that draw or check the projector read it.
    pub file: PathBuf,
    /// The id of the projector's region in an MPCDI file.
    pub region: Option<String>,
    /// The frustum, for a file that has none.
    pub frustum: Option<CalibrationFrustum>,
    /// A domeprojection CSV file that contains the frustum.
    pub frustum_file: Option<PathBuf>,
    /// The distance from the frustum's eye to the screen, in metres.
    pub distance: Option<f64>,
    /// The meaning of a PFM file's values.
    pub value_kind: Option<PfmValueKind>,
    /// Whether the file's first row is the top of the image.
    pub first_row_is_top: Option<bool>,
    /// Whether the V coordinate increases upwards.
    pub v_is_up: Option<bool>,
    /// Whether the grid points are cell centres. Otherwise they span the image from edge to edge.
    pub is_cell_centered: Option<bool>,
    /// The gamma of the alpha and beta maps.
    pub map_gamma: Option<f64>,
    /// The unit of the file's 3D points.
    pub unit: Option<LengthUnit>,
    /// The axes of the file's 3D points.
    pub room_from_axes: Option<DMat3>,
    /// The room-space position of the points' origin, or of the frustum's eye.
    pub position: Option<DVec3>,
    /// The rotation of the points or the frustum about `position`.
    pub rotation: DQuat,
}

impl CalibrationSettings {
    pub(super) fn read(
        value: &ValueReader,
        coordinates: CoordinateSystem,
        directory: &Path,
    ) -> Option<Self> {
        if value.has_text() {
            let help = format!("write it like {{ file = \"{}\" }}", value.read_string()?);
            return value.reject("must be a table", help);
        }
        let mut table = value.read_table()?;
        let pose = coordinates.read_pose(&mut table, "position");
        let mut frustum = None;
        let mut frustum_file = None;
        if let Some(value) = table.get("frustum") {
            if value.has_text() {
                frustum_file = value.read_path(directory);
            } else {
                frustum = CalibrationFrustum::read(&value);
            }
        }
        let file = match table.get("file") {
            Some(file) => file.read_path(directory),
            None => value.reject("lacks `file`", "set it to the calibration file's path"),
        };
        let settings = Self {
            file: file.unwrap_or_default(),
            region: table.get_string("region").map(String::from),
            frustum,
            frustum_file,
            distance: table.get_length("distance", coordinates.unit, 0.1..=1e3),
            value_kind: table.get_enum("values"),
            first_row_is_top: table.get_choice("first_row", &[("top", true), ("bottom", false)]),
            v_is_up: table.get_choice("v", &[("up", true), ("down", false)]),
            is_cell_centered: table.get_choice("nodes", &[("centres", true), ("corners", false)]),
            map_gamma: table.get_number("map_gamma", 0.5..=4.0),
            unit: table.get_choice("units", &LengthUnit::ALL),
            room_from_axes: table.get("axes").and_then(|value| read_axes(&value)),
            position: table.contains_key("position").then_some(pose.position),
            rotation: pose.rotation,
        };
        table.report_unknown_keys();
        Some(settings)
    }
}
