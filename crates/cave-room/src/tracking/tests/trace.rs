//! Reading traces.

use cave_geometry::Pose;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use cave_test_support::packets::{assert_poses_near, sample_head_pose};
use glam::dvec3;

use super::create_config;
use crate::config::{CoordinateSystem, LengthUnit, UpAxis};
use crate::tracking::trace::{
    RECORDING_HEADER, TimedPose, TraceRow, load_for_playback, load_head_poses,
};
use crate::tracking::{BodyRole, WandInput};

const TRACE: &str = "t,x,y,z,qx,qy,qz,qw\n0.5,1.5,2,3,0,0,0,1\n";
/// A recording in the format that has no version, unit and axes.
const UNVERSIONED_RECORDING: &str = "t,x,y,z,qx,qy,qz,qw,body,buttons,stick_x,stick_y\n\
    0,0.1000000,1.7000000,-0.5000000,0.00000000,0.70710678,0.00000000,0.70710678,head,,,\n\
    0.01,,,,,,,,input,6,0.5,0\n\
    0.02,1.0000000,1.0000000,0.0000000,0.00000000,0.00000000,0.00000000,1.00000000,wand,,,\n";

fn format_recording() -> String {
    let coordinates = CoordinateSystem::new(LengthUnit::FOOT, UpAxis::Z);
    let lines = create_recorded_rows().map(|row| row.format_csv_line(0.0, coordinates) + "\n");
    format!("{RECORDING_HEADER}\n{}", lines.concat())
}

fn create_recorded_rows() -> [TraceRow; 3] {
    [
        TraceRow::Pose(BodyRole::Head, sample_head_pose()),
        TraceRow::Input(WandInput { buttons: 6, stick: [0.5, 0.0] }),
        TraceRow::Pose(BodyRole::Wand, Pose::at(dvec3(1.0, 1.0, 0.0))),
    ]
}

/// Loads `text` for a room in metres with Y up.
fn load_playback(text: &str) -> Result<Vec<TraceRow>, String> {
    let directory = TestDirectory::empty();
    let rows = load_for_playback(&directory.write("path.csv", text), &create_config(""));
    Ok(rows.map_err(|error| error.to_string())?.iter().map(|timed_row| timed_row.row).collect())
}

#[track_caller]
fn assert_plays_recorded_rows(text: &str, row_count: usize) {
    let rows = load_playback(text).unwrap();
    assert_eq!(rows.len(), row_count, "{text}");
    for pair in rows.into_iter().zip(create_recorded_rows()) {
        match pair {
            (TraceRow::Pose(role, pose), TraceRow::Pose(expected_role, expected_pose)) => {
                assert_eq!(role, expected_role);
                assert_poses_near(pose, expected_pose);
            }
            (actual, expected) => assert_eq!(actual, expected),
        }
    }
}

fn load_trace(text: &str) -> Result<Vec<TimedPose>, String> {
    let directory = TestDirectory::empty();
    load_head_poses(&directory.write("path.csv", text), CoordinateSystem::ROOM)
        .map_err(|error| error.to_string())
}

#[test]
fn trace_accepts_spreadsheet_variations() {
    let expected = TimedPose { time: 0.5, pose: Pose::at(dvec3(1.5, 2.0, 3.0)) };
    for text in [
        TRACE.into(),
        format!("\u{feff}{}", TRACE.to_uppercase().replace('\n', "\r\n")),
        format!("My walk\n\n{TRACE},,,,,,,\n"),
        TRACE.replace(',', ";").replace('.', ","),
        TRACE.replace(',', "\t"),
    ] {
        assert_eq!(load_trace(&text), Ok(vec![expected]), "{text}");
    }
}

#[test]
fn invalid_number_is_reported_with_file_line_and_column() {
    let message = load_trace(&TRACE.replace("1.5", "nan")).unwrap_err();
    assert_contains_all(&message, &["path.csv", "line 2", "`x`"]);
}

#[test]
fn trace_without_a_header_is_rejected() {
    assert_contains_all(&load_trace("0,0,0,0,0,0,0,1").unwrap_err(), &["header"]);
}

#[test]
fn times_may_repeat_but_not_decrease() {
    let format_trace = |times: [f64; 3]| {
        format!(
            "t,x,y,z,qx,qy,qz,qw\n{}",
            times.map(|time| format!("{time},0,1,0,0,0,0,1\n")).concat()
        )
    };
    load_playback(&format_trace([0.0, 1.0, 1.0])).unwrap();
    let message = load_playback(&format_trace([0.0, 2.0, 1.5])).unwrap_err();
    assert_contains_all(&message, &["path.csv", "from 2 to 1.5"]);
}

#[test]
fn recording_in_feet_with_z_up_plays_in_a_room_in_metres() {
    assert_plays_recorded_rows(&format_recording(), 3);
}

#[test]
fn unversioned_recording_plays_in_the_coordinates_of_the_config() {
    assert_plays_recorded_rows(UNVERSIONED_RECORDING, 3);
}

#[test]
fn unversioned_trace_in_other_coordinates_is_rejected() {
    let message = load_playback("t,x,y,z,qx,qy,qz,qw\n0,1.48,-1.53,5.53,0,0,0,1\n").unwrap_err();
    assert_contains_all(&message, &["`units` ft and `up` z"]);
}

#[test]
fn recording_that_is_truncated_at_any_byte_plays_its_whole_rows() {
    for text in [format_recording(), UNVERSIONED_RECORDING.into()] {
        let last_row_start = text.trim_end().rfind('\n').unwrap() + 1;
        for length in last_row_start..text.len() - 1 {
            assert_plays_recorded_rows(&text[..length], 2);
        }
        assert_plays_recorded_rows(text.trim_end(), 3);
        assert_plays_recorded_rows(&(text + "\0\0\0"), 3);
    }
}

#[test]
fn unknown_version_unit_or_up_axis_is_rejected() {
    for (cells, expected) in [(",2,ft,z", "trace_version"), (",1,yd,z", "units"), (",1,ft,x", "up")]
    {
        let message = load_playback(&format_recording().replace(",1,ft,z", cells)).unwrap_err();
        assert_contains_all(&message, &["line 2", expected]);
    }
}
