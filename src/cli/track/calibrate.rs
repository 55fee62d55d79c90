//! `cave track calibrate`: fits the tracker's units, axes and origin to points that the user
//! touches, and saves them in the config.

use std::fmt::{self, Write};
use std::sync::mpsc::{Receiver, sync_channel};
use std::{io, thread};

use anyhow::{Context as _, Result, ensure};
use cave_geometry::Pose;
use cave_room::config::rewrite::{self, ConfigEdit};
use cave_room::config::{Config, CoordinateSystem, TrackerSettings};
use cave_room::file_io::InputError;
use cave_room::tracking::calibrate::{
    self, CalibrationError, Landmark, PointSample, TrackerCalibration,
};
use cave_room::tracking::{BodyRole, TrackerEvent};
use serde_json::{Value, json};

use super::tracker_socket::bind_listener;
use crate::cli::Context;
use crate::platform::cancel_on_signals;
use crate::store::record_config_file;

const MAX_POINTS: usize = 32;
/// The limit of a point's distance from the room's origin, in metres.
const MAX_POINT_DISTANCE: f64 = 1e3;
/// The distance in metres by which the fitted tip must differ from `wand.offset` to replace it.
const MIN_TIP_CHANGE: f64 = 1e-3;

#[derive(clap::Args)]
pub struct Arguments {
    /// A point to touch, instead of the walls' corners and edges; give at least four
    #[arg(long = "point", value_name = "X,Y,Z", allow_hyphen_values = true)]
    points: Vec<String>,
    /// Touch the points with the glasses, in a room that has no wand
    #[arg(long)]
    with_head: bool,
    /// Print the result without changing the config
    #[arg(long)]
    dry_run: bool,
}

/// A landmark that the user touched, with the pose in the tracker's own coordinates.
struct Measurement<'a> {
    landmark: &'a Landmark,
    tracker_pose: Pose,
    implied_coordinates: Option<CoordinateSystem>,
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let config = context.load_config(None)?;
    let role = if arguments.with_head { BodyRole::Head } else { BodyRole::Wand };
    let landmarks = resolve_landmarks(&config, &arguments.points)?;
    let measurements = collect_measurements(&config, role, &landmarks)?;
    let calibration = fit_measurements(&config, role, &measurements)?;
    let edits = create_edits(&config, role, &calibration);

    let mut text = String::new();
    write_report(&mut text, &measurements, &calibration, &edits)?;
    let file = context.find_config_file()?;
    if !arguments.dry_run {
        // With the old text in the store, the next node to start finds the edit and replicates it.
        _ = record_config_file(&config, &gethostname::gethostname().to_string_lossy());
        rewrite::apply_edits(file, &edits)
            .with_context(|| format!("cannot save this in {}:\n{text}", file.display()))?;
        let file = file.display();
        write!(
            text,
            "\nSaved in {file}. This machine's node applies it, and passes it to the others."
        )?;
    }
    let tracker_values: serde_json::Map<_, _> = edits
        .iter()
        .map(|edit| (format_tracker_key(edit), Value::from(edit.value.to_string())))
        .collect();
    let residuals_mm: Vec<_> = calibration.residuals.iter().map(|metres| metres * 1e3).collect();
    let summary = json!({
        "residual_mm": calibration.rms_residual() * 1e3,
        "misses_mm": residuals_mm,
        "tracker": tracker_values,
        "saved": !arguments.dry_run,
    });
    context.print(summary, text)
}

/// Returns the landmarks of the `--point` arguments, or else the room's default landmarks.
fn resolve_landmarks(config: &Config, point_texts: &[String]) -> Result<Vec<Landmark>, InputError> {
    if point_texts.len() > MAX_POINTS {
        let message = format!("there are {} points; the limit is {MAX_POINTS}", point_texts.len());
        return Err(InputError::new(message));
    }
    let mut landmarks = Vec::new();
    for (index, text) in point_texts.iter().enumerate() {
        let point = config.coordinates.parse_point(text);
        let Some(point) = point.filter(|point| point.length() < MAX_POINT_DISTANCE) else {
            let message = format!("--point is \"{text}\", but must be X,Y,Z in the room");
            return Err(InputError::new(message));
        };
        landmarks.push(Landmark { name: format!("point {}", index + 1), point });
    }
    if landmarks.is_empty() {
        landmarks = calibrate::select_landmarks(config);
    }
    let points: Vec<_> = landmarks.iter().map(|landmark| landmark.point).collect();
    calibrate::check_spread(&points)
        .map_err(|error| InputError::new(format!("{error}; give points with --point X,Y,Z")))?;
    Ok(landmarks)
}

/// Prompts for each landmark in turn, and returns a measurement for each that was not skipped.
fn collect_measurements<'a>(
    config: &Config,
    role: BodyRole,
    landmarks: &'a [Landmark],
) -> Result<Vec<Measurement<'a>>> {
    let listener = bind_listener(config)?.without_position_checks();
    let shutdown = cancel_on_signals()?;
    let stdin_lines = spawn_stdin_reader()?;
    let device_name = if role == BodyRole::Head { "glasses" } else { "wand" };
    eprintln!(
        "Touch each point with the tip of the {device_name}, in a different orientation each time, \
         and press one of the\nwand's buttons or Enter. \
         Type s and Enter to skip a point that the tracker cannot see."
    );
    print_prompt(config, landmarks, 0);

    let mut measurements = Vec::new();
    let mut landmark_index = 0;
    let mut buttons = ButtonPressDetector::default();
    listener.run(&shutdown, |now, pipeline, events| {
        let is_pressed = buttons.detect_press(events);
        let line = stdin_lines.try_recv().ok();
        if shutdown.is_cancelled() || (!is_pressed && line.is_none()) {
            return Ok(());
        }
        let is_skipped = line.is_some_and(|line| line.trim().eq_ignore_ascii_case("s"));
        if !is_skipped {
            let body = pipeline.receiver().body_table.body_for_role(role);
            let Some(tracker_pose) = body.and_then(|(_, state)| state.live_pose(now)) else {
                let name = role.name();
                eprintln!("The tracker does not see the {name}. Try again, or skip this point.");
                return Ok(());
            };
            let implied_coordinates = body.and_then(|(_, state)| state.implied_coordinates);
            let landmark = &landmarks[landmark_index];
            measurements.push(Measurement { landmark, tracker_pose, implied_coordinates });
        }
        landmark_index += 1;
        if landmark_index < landmarks.len() {
            print_prompt(config, landmarks, landmark_index);
        } else {
            shutdown.cancel();
        }
        Ok(())
    })?;
    let is_complete = landmark_index == landmarks.len();
    ensure!(is_complete, "stopped at point {}; nothing was changed", landmark_index + 1);
    Ok(measurements)
}

#[derive(Default)]
struct ButtonPressDetector {
    held_buttons: u32,
}

impl ButtonPressDetector {
    /// Returns whether any button changes from released to pressed in `events`.
    fn detect_press(&mut self, events: &[TrackerEvent]) -> bool {
        let mut pressed_buttons = 0;
        for event in events {
            if let TrackerEvent::Input(input) = event {
                pressed_buttons |= input.buttons & !self.held_buttons;
                self.held_buttons = input.buttons;
            }
        }
        pressed_buttons != 0
    }
}

/// Starts a thread that sends each line of standard input. After the end of input, the wand's
/// buttons still confirm points.
fn spawn_stdin_reader() -> io::Result<Receiver<String>> {
    let (sender, receiver) = sync_channel(MAX_POINTS);
    thread::Builder::new().name("stdin".into()).spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    })?;
    Ok(receiver)
}

fn print_prompt(config: &Config, landmarks: &[Landmark], index: usize) {
    let Landmark { name, point } = &landmarks[index];
    let position = config.coordinates.format_point(*point);
    let unit = config.coordinates.unit;
    eprintln!("{} of {}: touch {name}, at {position} {unit}", index + 1, landmarks.len());
}

fn fit_measurements(
    config: &Config,
    role: BodyRole,
    measurements: &[Measurement],
) -> Result<TrackerCalibration, InputError> {
    let samples: Vec<_> = measurements
        .iter()
        .map(|measurement| PointSample {
            room_point: measurement.landmark.point,
            tracker_pose: measurement.tracker_pose,
        })
        .collect();
    let configured_tip = role.settings(&config.tracker).offset.position;
    // Coplanar points keep the handedness, which the body's messages may imply.
    let implied_coordinates = measurements.first().and_then(|first| first.implied_coordinates);
    let coordinates = config.tracker.resolve_coordinates(implied_coordinates);
    let settings = TrackerSettings { coordinates, ..config.tracker.clone() };
    calibrate::fit_calibration(&samples, &settings, configured_tip).map_err(|error| {
        let hint = format_hint(&error, measurements);
        InputError::new(format!("{error}.{hint} Nothing was changed"))
    })
}

/// Returns the likely cause of a poor fit as a sentence with a leading space, or an empty string.
fn format_hint(error: &CalibrationError, measurements: &[Measurement]) -> String {
    let CalibrationError::ResidualTooLarge { outlier_index, .. } = *error else {
        return String::new();
    };
    if let Some(index) = outlier_index {
        format!(" The others fit without {}.", measurements[index].landmark.name)
    } else if measurements.len() < calibrate::MIN_POINTS_FOR_TIP {
        let point_count = calibrate::MIN_POINTS_FOR_TIP;
        format!(" Check `wand.offset`, or touch {point_count} points to estimate it.")
    } else {
        " Check the walls' sizes in the config.".into()
    }
}

fn create_edits(
    config: &Config,
    role: BodyRole,
    calibration: &TrackerCalibration,
) -> Vec<ConfigEdit> {
    let create_edit = |key, value| ConfigEdit { key_path: vec!["tracker", key], value };
    let origin = config.coordinates.pose_to_config(calibration.origin);
    let mut edits = vec![
        create_edit("units", calibration.coordinates.unit.to_string().into()),
        create_edit("axes", rewrite::format_axes(calibration.coordinates.room_from_axes)),
        create_edit("position", rewrite::to_toml_array(origin.position)),
        create_edit("rotation", rewrite::to_toml_array(origin.rotation)),
    ];
    let tip_change = calibration.tip_offset.distance(config.tracker.wand.offset.position);
    if role == BodyRole::Wand && tip_change > MIN_TIP_CHANGE {
        let tip = config.coordinates.pose_to_config(Pose::at(calibration.tip_offset));
        edits.push(ConfigEdit {
            key_path: vec!["tracker", "wand", "offset"],
            value: rewrite::to_toml_array(tip.position),
        });
    }
    edits
}

/// Returns the dotted key of `edit` relative to `[tracker]`.
fn format_tracker_key(edit: &ConfigEdit) -> String {
    edit.key_path[1..].join(".")
}

/// Writes each landmark's residual, followed by `edits` as a `[tracker]` section.
fn write_report(
    text: &mut String,
    measurements: &[Measurement],
    calibration: &TrackerCalibration,
    edits: &[ConfigEdit],
) -> fmt::Result {
    for (measurement, residual) in measurements.iter().zip(&calibration.residuals) {
        writeln!(text, "{:5.1} mm  {}", residual * 1e3, measurement.landmark.name)?;
    }
    writeln!(text, "{:5.1} mm  RMS\n\n[tracker]", calibration.rms_residual() * 1e3)?;
    for edit in edits {
        writeln!(text, "{} = {}", format_tracker_key(edit), edit.value)?;
    }
    if calibration.is_coplanar {
        writeln!(text, "\nThe points are coplanar, so the configured handedness is kept.")?;
    }
    Ok(())
}
