//! `cave set`, `cave pattern` and `cave tell`: update the runtime settings of the running room.

use anyhow::Result;
use cave_cluster::frame::{SettingsUpdate, TestPattern};
use cave_room::config::{Config, SunSettings};
use cave_room::file_io::InputError;
use clap::builder::BoolishValueParser;
use serde_json::json;

use super::context::Context;
use crate::control::{find_command_index, find_viewpoint_index, update_settings};
use crate::net::{ClusterClient, create_runtime};

#[derive(clap::Args)]
#[group(id = "setting", required = true)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// Whether the left and right eyes are swapped on every projector
    #[arg(long, value_name = "on|off", hide_possible_values = true)]
    #[arg(value_parser = BoolishValueParser::new())]
    swap_eyes: Option<bool>,
    /// The distance between the eyes, like 60mm
    #[arg(long, value_name = "LENGTH")]
    eye_separation: Option<String>,
    /// Whether the head pose is held constant, for a group of viewers
    #[arg(long, value_name = "on|off", hide_possible_values = true)]
    #[arg(value_parser = BoolishValueParser::new())]
    frozen: Option<bool>,
    /// Whether the image fades to black
    #[arg(long, value_name = "on|off", hide_possible_values = true)]
    #[arg(value_parser = BoolishValueParser::new())]
    dark: Option<bool>,
    /// A viewpoint to jump to
    #[arg(long, value_name = "NAME")]
    viewpoint: Option<String>,
    /// The sun's direction, clockwise from north
    #[arg(long, value_name = "DEGREES")]
    sun_azimuth: Option<f64>,
    /// The sun's angle above the horizon
    #[arg(long, value_name = "DEGREES")]
    sun_elevation: Option<f64>,
    /// The date and time that determine the sun, like 2027-06-21T15:00+02:00
    #[arg(long, value_name = "TIME", conflicts_with_all = ["sun_azimuth", "sun_elevation"])]
    sun_time: Option<String>,
    /// The site's latitude, for the sun
    #[arg(long, value_name = "DEGREES")]
    latitude: Option<f64>,
    /// The site's longitude, for the sun
    #[arg(long, value_name = "DEGREES")]
    longitude: Option<f64>,
    /// The direction of north, clockwise from the scene's forward direction
    #[arg(long, value_name = "DEGREES")]
    north: Option<f64>,
    /// Returns the sun to the position in the scene's settings
    #[arg(long)]
    reset_sun: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let config = context.load_running_config()?;
    let sun_time = arguments.sun_time.as_deref().map(SunSettings::parse_time).transpose();
    let sun = SunSettings {
        azimuth: arguments.sun_azimuth,
        elevation: arguments.sun_elevation,
        time: sun_time.map_err(|error| InputError::new(format!("--sun-time: {error}")))?,
        latitude: arguments.latitude,
        longitude: arguments.longitude,
        north: arguments.north,
    };
    let mut update = SettingsUpdate {
        sun,
        reset_sun: arguments.reset_sun,
        swap_eyes: arguments.swap_eyes,
        frozen: arguments.frozen,
        dark: arguments.dark,
        ..SettingsUpdate::default()
    };
    if let Some(text) = &arguments.eye_separation {
        update.eye_separation_mm = Some(parse_eye_separation_mm(&config, text)?);
    }
    let client = ClusterClient::new(&config)?;
    let runtime = create_runtime()?;
    if let Some(name) = &arguments.viewpoint {
        update.viewpoint = Some(runtime.block_on(find_viewpoint_index(&client, name))?);
    }
    runtime.block_on(update_settings(&client, update))?;
    context.print(json!(update), "The update is applied on all walls.")
}

pub fn run_pattern(context: &Context, pattern: TestPattern) -> Result<()> {
    let client = ClusterClient::new(&context.load_running_config()?)?;
    let update = SettingsUpdate { pattern: Some(pattern), ..SettingsUpdate::default() };
    create_runtime()?.block_on(update_settings(&client, update))?;
    let text = if pattern == TestPattern::Off {
        "The room shows its scene.".into()
    } else {
        format!("The room shows the pattern \"{pattern}\"; `cave pattern off` ends it.")
    };
    context.print(json!({ "pattern": pattern }), text)
}

pub fn run_tell(context: &Context, command: &str) -> Result<()> {
    let client = ClusterClient::new(&context.load_running_config()?)?;
    let runtime = create_runtime()?;
    let command_index = runtime.block_on(find_command_index(&client, command))?;
    let update = SettingsUpdate { command: Some(command_index), ..SettingsUpdate::default() };
    match runtime.block_on(update_settings(&client, update))? {
        Some(name) => context.print(
            json!({ "command": command, "viewpoint": name }),
            format!("The viewpoint is saved as \"{name}\"."),
        ),
        None => context
            .print(json!({ "command": command }), "The application has received the command."),
    }
}

/// Parses a length, which is in the config's unit unless it names another.
fn parse_eye_separation_mm(config: &Config, text: &str) -> Result<f32, InputError> {
    let length = config.coordinates.unit.parse_length(text).ok_or_else(|| {
        InputError::new(format!("--eye-separation is \"{text}\", but takes a length like 60mm"))
    })?;
    Ok((1e3 * length.to_metres()) as f32)
}
