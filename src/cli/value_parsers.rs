//! Parsers for the option values that several subcommands take.

use std::time::Duration;

use anyhow::Result;
use cave_cluster::frame::TestPattern;
use cave_room::config::Config;
use cave_room::file_io::InputError;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use glam::DVec3;
use strum::VariantArray;
use tracing::warn;

/// The exclusive upper bound on an eye's distance from the origin, in metres.
const MAX_EYE_DISTANCE: f64 = 1e6;

/// Converts `text`, the value of `option`, from the config's units and axes to room space.
pub fn parse_eye_position(config: &Config, option: &str, text: &str) -> Result<DVec3, InputError> {
    let coordinates = config.coordinates;
    let point = coordinates.parse_point(text).filter(|point| point.length() < MAX_EYE_DISTANCE);
    let Some(position) = point else {
        let example = coordinates.format_point(config.view.head).replace(['[', ']', ' '], "");
        let unit = coordinates.unit;
        return Err(InputError::new(format!(
            "{option} is \"{text}\", but takes X,Y,Z in {unit}, like {example}"
        )));
    };
    for wall in &config.room.walls {
        if wall.shape.plane().distance(position) <= 0.0 {
            let name = &wall.name;
            warn!("{option} is on or behind the {name} wall, and is clamped to just inside it");
        }
    }
    Ok(position)
}

/// Parses a finite, non-negative number of seconds.
pub fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// Returns a parser that lists the patterns in `--help` and in shell completions.
pub fn create_test_pattern_parser() -> impl TypedValueParser<Value = TestPattern> {
    let values = TestPattern::VARIANTS.iter().map(|&pattern| {
        PossibleValue::new(<&str>::from(pattern)).help(describe_test_pattern(pattern))
    });
    // With `ignore_case`, the name arrives as it was typed.
    PossibleValuesParser::new(values).try_map(|name| name.to_lowercase().parse::<TestPattern>())
}

fn describe_test_pattern(pattern: TestPattern) -> &'static str {
    match pattern {
        TestPattern::Off => "The scene",
        TestPattern::Identify => {
            "Each projector's wall, node and monitor, its outline, and an arrow that points up"
        }
        TestPattern::Grid => {
            "Lines every 10 cm and every metre of the room, or every 3 inches and every foot"
        }
        TestPattern::Eyes => "L for the left eye and R for the right",
        TestPattern::Sync => "A moving bar and the frame number, for a slow-motion camera",
        TestPattern::Ramp => "Grey, red, green and blue, from black to full across each wall",
        TestPattern::White => "Full white, to check edge blending and gains",
        TestPattern::Black => "Black, to check black levels",
    }
}
