//! Traces: CSV tables with a row `t,x,y,z,qx,qy,qz,qw` for each pose.
//!
//! A recording states its version, unit and up axis in further columns of each row, so that it
//! remains a plain table and any range of its rows is a trace.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use cave_geometry::Pose;
use glam::{DQuat, DVec3};
use strum::VariantArray;
use tracing::warn;

use super::coordinate_check::{is_in_room, is_plausible_head_position, list_alternatives};
use super::{BodyRole, WandInput};
use crate::config::{Config, CoordinateSystem, LengthUnit, UpAxis};
use crate::file_io::{self, CsvError, CsvRow, InputError};

/// The columns that every trace has.
pub const POSE_HEADER: &str = "t,x,y,z,qx,qy,qz,qw";
/// The columns of a recording, whose rows hold the head, the wand or the wand's input.
pub const RECORDING_HEADER: &str =
    "t,x,y,z,qx,qy,qz,qw,body,buttons,stick_x,stick_y,trace_version,units,up";
const TRACE_VERSION: &str = "1";

// Indices into `RECORDING_HEADER`. A vector's components are in consecutive columns.
const TIME_COLUMN: usize = 0;
const POSITION_COLUMN: usize = 1;
const ROTATION_COLUMN: usize = 4;
const BODY_COLUMN: usize = 8;
const BUTTONS_COLUMN: usize = 9;
const STICK_COLUMN: usize = 10;
const VERSION_COLUMN: usize = 12;
const UNIT_COLUMN: usize = 13;
const UP_AXIS_COLUMN: usize = 14;
const REQUIRED_COLUMN_COUNT: usize = 8;

const MAX_FILE_BYTES: u64 = 1 << 30;
const QUATERNION_LENGTH_RANGE: RangeInclusive<f64> = 0.9..=1.1;

#[derive(Debug, thiserror::Error)]
enum TraceError {
    #[error(transparent)]
    Csv(#[from] CsvError),
    #[error("line {line_number}: qx,qy,qz,qw is not a unit quaternion; the identity is 0,0,0,1")]
    InvalidRotation { line_number: u64 },
    #[error(
        "line {line_number}: `trace_version` is {version:?}, but this program reads only version {TRACE_VERSION}"
    )]
    UnsupportedVersion { line_number: u64, version: String },
    #[error("line {line_number}: `units` must be m, cm, mm, in or ft, and `up` must be y or z")]
    InvalidCoordinates { line_number: u64 },
    #[error(
        "the trace does not state its coordinates, and its head is never in the room with the \
         config's. It fits with `units` {} and `up` {}; add those columns, and `trace_version` \
         {TRACE_VERSION}, to each row",
        .0.unit, format_up_axis(*.0)
    )]
    WrongCoordinates(CoordinateSystem),
    #[error("the table has no rows below its header")]
    NoRows,
    #[error("the table has no head poses")]
    NoHeadPoses,
    #[error("`t` decreases from {previous} to {next}")]
    DecreasingTime { previous: f64, next: f64 },
}

/// The content of a row. A pose is in room space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceRow {
    /// A pose. It is the head's unless the column `body` is `wand`.
    Pose(BodyRole, Pose),
    /// The wand's buttons and stick, if the column `body` is `input`.
    Input(WandInput),
}

/// A row of a trace, with its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimedRow {
    /// The column `t`, in seconds.
    pub time: f64,
    /// The other columns.
    pub row: TraceRow,
    states_coordinates: bool,
}

/// A pose of a trace, with its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimedPose {
    /// The column `t`, in seconds.
    pub time: f64,
    /// The pose in room space.
    pub pose: Pose,
}

impl TraceRow {
    /// Formats the row with the columns of [`RECORDING_HEADER`], in a config's `coordinates`.
    pub fn format_csv_line(&self, time: f64, coordinates: CoordinateSystem) -> String {
        let columns = match *self {
            Self::Pose(role, pose) => {
                format!(
                    "{},{},,,",
                    format_pose_columns(time, coordinates.from_room(pose)),
                    role.name()
                )
            }
            Self::Input(WandInput { buttons, stick: [x, y] }) => {
                format!("{time},,,,,,,,input,{buttons},{x},{y}")
            }
        };
        format!("{columns},{TRACE_VERSION},{},{}", coordinates.unit, format_up_axis(coordinates))
    }
}

fn format_up_axis(coordinates: CoordinateSystem) -> &'static str {
    let is_z_up = coordinates.room_from_axes == UpAxis::Z.room_from_axes();
    if is_z_up { UpAxis::Z } else { UpAxis::Y }.into()
}

/// Formats the columns of [`POSE_HEADER`].
pub fn format_pose_columns(time: f64, Pose { position, rotation }: Pose) -> String {
    format!(
        "{time},{:.7},{:.7},{:.7},{:.8},{:.8},{:.8},{:.8}",
        position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w
    )
}

/// Reads all rows of a trace. There is at least one. Rows that do not state their unit and axes are
/// in `default_coordinates`.
pub fn load_rows(
    file: &Path,
    default_coordinates: CoordinateSystem,
) -> Result<Vec<TimedRow>, InputError> {
    let text = file_io::read_text(file, MAX_FILE_BYTES)?;
    parse_rows(&text, default_coordinates).map_err(|error| InputError::in_file(file, error))
}

/// Reads a trace like [`load_rows`], to play it in the room of `config`. Fails if its time
/// decreases, or if it evidently is not in the coordinates that are assumed for it.
pub fn load_for_playback(file: &Path, config: &Config) -> Result<Vec<TimedRow>, InputError> {
    let rows = load_rows(file, config.coordinates)?;
    check_time_order(&rows)
        .and_then(|()| check_assumed_coordinates(&rows, config))
        .map_err(|error| InputError::in_file(file, error))?;
    Ok(rows)
}

/// Reads the head poses of a trace like [`load_rows`]. There is at least one.
pub fn load_head_poses(
    file: &Path,
    default_coordinates: CoordinateSystem,
) -> Result<Vec<TimedPose>, InputError> {
    extract_head_poses(file, &load_rows(file, default_coordinates)?)
}

/// Returns the head poses among `rows`, or an error that names `file` if there is none.
pub fn extract_head_poses(file: &Path, rows: &[TimedRow]) -> Result<Vec<TimedPose>, InputError> {
    let poses: Vec<TimedPose> = rows.iter().filter_map(get_head_pose).collect();
    if poses.is_empty() {
        return Err(InputError::in_file(file, TraceError::NoHeadPoses));
    }
    Ok(poses)
}

fn get_head_pose(&TimedRow { time, row, .. }: &TimedRow) -> Option<TimedPose> {
    match row {
        TraceRow::Pose(BodyRole::Head, pose) => Some(TimedPose { time, pose }),
        _ => None,
    }
}

fn check_time_order(rows: &[TimedRow]) -> Result<(), TraceError> {
    match rows.array_windows().find(|[previous, next]| next.time < previous.time) {
        Some([previous, next]) => {
            Err(TraceError::DecreasingTime { previous: previous.time, next: next.time })
        }
        None => Ok(()),
    }
}

/// Fails if the head is never in the room, and mostly plausible in other coordinates.
fn check_assumed_coordinates(rows: &[TimedRow], config: &Config) -> Result<(), TraceError> {
    let assumed_rows = rows.iter().filter(|row| !row.states_coordinates);
    let poses = Vec::from_iter(assumed_rows.filter_map(get_head_pose).map(|head| head.pose));
    if poses.iter().any(|pose| is_in_room(config, pose.position)) {
        return Ok(());
    }
    let fits = |coordinates: &CoordinateSystem| {
        let converted =
            poses.iter().map(|&pose| coordinates.to_room(config.coordinates.from_room(pose)));
        let plausible = converted.filter(|pose| is_plausible_head_position(config, pose.position));
        plausible.count() > poses.len() / 2
    };
    match list_alternatives(config.coordinates).into_iter().find(fits) {
        Some(coordinates) => Err(TraceError::WrongCoordinates(coordinates)),
        None => Ok(()),
    }
}

/// Returns the pose `elapsed` after the first of `poses`, which are sorted by time and repeat.
pub fn sample_looping(poses: &[TimedPose], elapsed: Duration) -> Pose {
    let (Some(first), Some(last)) = (poses.first(), poses.last()) else {
        return Pose::default();
    };
    let time = first.time + elapsed.as_secs_f64() % (last.time - first.time);
    interpolate_pose(poses, time).unwrap_or(first.pose)
}

/// Interpolates `poses`, which are sorted by time. Returns `None` if `time` is outside their range.
pub fn interpolate_pose(poses: &[TimedPose], time: f64) -> Option<Pose> {
    let next_index = poses.partition_point(|entry| entry.time <= time);
    let previous = poses.get(next_index.checked_sub(1)?)?;
    let next = poses.get(next_index)?;
    Some(previous.pose.lerp(&next.pose, (time - previous.time) / (next.time - previous.time)))
}

fn parse_rows(
    text: &str,
    default_coordinates: CoordinateSystem,
) -> Result<Vec<TimedRow>, TraceError> {
    // After a power failure, a file system may fill the end of a file with zeros.
    let text = text.trim_end_matches('\0');
    let column_names: Vec<&str> = RECORDING_HEADER.split(',').collect();
    let mut csv_rows =
        file_io::parse_csv_rows(text, &column_names, REQUIRED_COLUMN_COUNT)?.peekable();
    let mut rows = Vec::new();
    while let Some(csv_row) = csv_rows.next() {
        let result = parse_row(&csv_row, default_coordinates);
        let is_unterminated = csv_rows.peek().is_none() && !text.ends_with(['\n', '\r']);
        if is_unterminated && !rows.is_empty() && (result.is_err() || !csv_row.has_all_cells()) {
            warn!("the trace is truncated, so its line {} is skipped", csv_row.line_number());
        } else {
            rows.push(result?);
        }
    }
    if rows.is_empty() { Err(TraceError::NoRows) } else { Ok(rows) }
}

fn parse_row(
    csv_row: &CsvRow,
    default_coordinates: CoordinateSystem,
) -> Result<TimedRow, TraceError> {
    let coordinates = parse_coordinates(csv_row)?;
    let time = csv_row.parse_number(TIME_COLUMN)?;
    let body = csv_row.get_cell(BODY_COLUMN);
    let row = if body.eq_ignore_ascii_case("input") {
        let buttons = csv_row.parse_number(BUTTONS_COLUMN)? as u32;
        TraceRow::Input(WandInput { buttons, stick: parse_columns(csv_row, STICK_COLUMN)? })
    } else {
        let is_wand = body.eq_ignore_ascii_case(BodyRole::Wand.name());
        let role = if is_wand { BodyRole::Wand } else { BodyRole::Head };
        TraceRow::Pose(
            role,
            coordinates.unwrap_or(default_coordinates).to_room(parse_pose(csv_row)?),
        )
    };
    Ok(TimedRow { time, row, states_coordinates: coordinates.is_some() })
}

/// Returns `None` for a row without a version.
fn parse_coordinates(csv_row: &CsvRow) -> Result<Option<CoordinateSystem>, TraceError> {
    let line_number = csv_row.line_number();
    match csv_row.get_cell(VERSION_COLUMN) {
        "" => return Ok(None),
        TRACE_VERSION => {}
        version => {
            return Err(TraceError::UnsupportedVersion { line_number, version: version.into() });
        }
    }
    let has_cell = |column, text: &str| csv_row.get_cell(column).eq_ignore_ascii_case(text);
    let unit = LengthUnit::ALL.into_iter().find(|(name, _)| has_cell(UNIT_COLUMN, name));
    let up_axis = UpAxis::VARIANTS.iter().find(|&&axis| has_cell(UP_AXIS_COLUMN, axis.into()));
    match (unit, up_axis) {
        (Some((_, unit)), Some(&up_axis)) => Ok(Some(CoordinateSystem::new(unit, up_axis))),
        _ => Err(TraceError::InvalidCoordinates { line_number }),
    }
}

fn parse_pose(csv_row: &CsvRow) -> Result<Pose, TraceError> {
    let position = DVec3::from_array(parse_columns(csv_row, POSITION_COLUMN)?);
    let rotation = DQuat::from_array(parse_columns(csv_row, ROTATION_COLUMN)?);
    if !QUATERNION_LENGTH_RANGE.contains(&rotation.length()) {
        return Err(TraceError::InvalidRotation { line_number: csv_row.line_number() });
    }
    Ok(Pose { position, rotation: rotation.normalize() })
}

fn parse_columns<const N: usize>(
    csv_row: &CsvRow,
    first_column: usize,
) -> Result<[f64; N], CsvError> {
    let mut numbers = [0.0; N];
    for (offset, number) in numbers.iter_mut().enumerate() {
        *number = csv_row.parse_number(first_column + offset)?;
    }
    Ok(numbers)
}
