//! `scene.sun`, and the operators' changes to it.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, FixedOffset};
use serde::{Deserialize, Serialize};

use super::reader::ValueReader;

const YEARS: RangeInclusive<i32> = 1..=5999;
const EXAMPLE_TIME: &str = "2027-06-21T15:00:00+02:00";

/// The sun's direction, or the time and location that determine it. Angles are in degrees, because
/// the config, the command line and the console's API share this type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SunSettings {
    /// Clockwise from north, as seen from above. It takes precedence over `time`.
    pub azimuth: Option<f64>,
    /// Above the horizon. It takes precedence over `time`.
    pub elevation: Option<f64>,
    /// The local date and time.
    pub time: Option<DateTime<FixedOffset>>,
    /// Positive north of the equator.
    pub latitude: Option<f64>,
    /// Positive east of Greenwich.
    pub longitude: Option<f64>,
    /// The direction of north, clockwise from the scene's forward direction.
    pub north: Option<f64>,
}

/// The reason why [`SunSettings`] are invalid.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SunError {
    /// An angle is outside its range.
    #[error("the sun's `{key}` is {degrees}, but must be from -{limit} to {limit} degrees")]
    InvalidAngle {
        /// The name of the field.
        key: &'static str,
        /// Its value.
        degrees: f64,
        /// The largest absolute value.
        limit: f64,
    },
    /// The solar position algorithm does not cover the year.
    #[error("the year of the sun's `time` is {0}, but must be from {first} to {last}", first = YEARS.start(), last = YEARS.end())]
    InvalidYear(i32),
    /// The text is not a date and time, or has no offset.
    #[error("\"{0}\" is not a date and time with an offset from UTC, like {EXAMPLE_TIME}")]
    InvalidTime(String),
    /// Only some of `time`, `latitude` and `longitude` are set.
    #[error("the sun has no `{0}`; `time`, `latitude` and `longitude` are needed together")]
    MissingKey(&'static str),
    /// A time was given together with an azimuth or an elevation.
    #[error("the sun has both a time and a direction; remove one of them")]
    TimeWithDirection,
}

impl SunSettings {
    /// Returns these settings with the values that `changes` has. A new time replaces a direction.
    pub fn with_changes(self, changes: &Self) -> Self {
        let keeps_direction = changes.time.is_none();
        Self {
            azimuth: changes.azimuth.or(self.azimuth.filter(|_| keeps_direction)),
            elevation: changes.elevation.or(self.elevation.filter(|_| keeps_direction)),
            time: changes.time.or(self.time),
            latitude: changes.latitude.or(self.latitude),
            longitude: changes.longitude.or(self.longitude),
            north: changes.north.or(self.north),
        }
    }

    /// Checks that these settings, or changes, do not give the sun's position twice.
    pub fn check_single_position(&self) -> Result<(), SunError> {
        if self.time.is_some() && self.azimuth.or(self.elevation).is_some() {
            return Err(SunError::TimeWithDirection);
        }
        Ok(())
    }

    /// Checks the range of each value, and that a time has a location.
    pub fn validate(&self) -> Result<(), SunError> {
        for (key, angle, limit) in [
            ("azimuth", self.azimuth, 360.0),
            ("elevation", self.elevation, 90.0),
            ("latitude", self.latitude, 90.0),
            ("longitude", self.longitude, 180.0),
            ("north", self.north, 360.0),
        ] {
            if let Some(degrees) = angle.filter(|degrees| !(-limit..=limit).contains(degrees)) {
                return Err(SunError::InvalidAngle { key, degrees, limit });
            }
        }
        if let Some(time) = self.time.filter(|time| !YEARS.contains(&time.year())) {
            return Err(SunError::InvalidYear(time.year()));
        }
        match (self.time, self.latitude, self.longitude) {
            (None, None, None) | (Some(_), Some(_), Some(_)) => Ok(()),
            (None, ..) => Err(SunError::MissingKey("time")),
            (_, None, _) => Err(SunError::MissingKey("latitude")),
            (.., None) => Err(SunError::MissingKey("longitude")),
        }
    }

    /// Parses a date and time with an offset, as TOML writes them. The seconds are optional.
    pub fn parse_time(text: &str) -> Result<DateTime<FixedOffset>, SunError> {
        let create_error = || SunError::InvalidTime(text.into());
        let mut datetime: toml::value::Datetime =
            text.trim().parse().map_err(|_| create_error())?;
        if let Some(time) = &mut datetime.time {
            time.second.get_or_insert(0);
        }
        DateTime::parse_from_rfc3339(&datetime.to_string()).map_err(|_| create_error())
    }

    pub(super) fn read(value: &ValueReader) -> Option<Self> {
        let mut table = value.read_table()?;
        let time_value = table.get("time");
        let mut get_angle = |key| table.get_number(key, f64::MIN..=f64::MAX);
        let mut settings = Self {
            azimuth: get_angle("azimuth"),
            elevation: get_angle("elevation"),
            time: None,
            latitude: get_angle("latitude"),
            longitude: get_angle("longitude"),
            north: get_angle("north"),
        };
        table.report_unknown_keys();
        if let Some(time_value) = time_value {
            settings.time = Some(read_time(&time_value)?);
        }
        match settings.check_single_position().and(settings.validate()) {
            Ok(()) => Some(settings),
            Err(error) => value.reject("is not valid", error.to_string()),
        }
    }
}

fn read_time(value: &ValueReader) -> Option<DateTime<FixedOffset>> {
    match SunSettings::parse_time(&value.read_datetime_text(EXAMPLE_TIME)?) {
        Ok(time) => Some(time),
        Err(error) => value.reject("is not a valid time", error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::config::Config;

    const LOCATION: &str = "latitude = 48.2, longitude = 16.4";

    fn parse_sun(keys: &str) -> Result<SunSettings, String> {
        let text = format!(
            "[room]\nwidth = 3\ndepth = 3\nheight = 3\n[walls.front]\n[scene]\nsun = {{ {keys} }}"
        );
        let config = Config::parse(&text, Path::new("cave.toml"));
        config.map(|config| config.scene.sun).map_err(|error| error.to_string())
    }

    #[test]
    fn time_is_read_in_each_notation() {
        for time in [
            "2027-06-21T15:00:00+02:00",
            "2027-06-21 15:00+02:00",
            "2027-06-21t13:00:00z",
            "' 2027-06-21 15:00:00+02:00'",
        ] {
            let sun = parse_sun(&format!("Time = {time}, {LOCATION}")).unwrap();
            assert_eq!(sun.time.unwrap().timestamp(), 1_813_582_800, "{time}");
        }
    }

    #[test]
    fn invalid_sun_is_rejected_with_the_cause() {
        for (keys, expected) in [
            ("elevation = 91".into(), "`elevation` is 91"),
            ("azimut = 9".into(), "azimuth"),
            (LOCATION.into(), "has no `time`"),
            ("time = 2027-06-21T15:00:00Z, latitude = 3".into(), "has no `longitude`"),
            (format!("time = 2027-06-21T15:00:00, {LOCATION}"), "offset from UTC"),
            (format!("time = 15, {LOCATION}"), "must be a date and time"),
            (format!("time = 7027-06-21T15:00:00Z, {LOCATION}"), "is 7027"),
            (format!("time = 2027-06-21T15:00:00Z, azimuth = 3, {LOCATION}"), "both"),
        ] {
            let error = parse_sun(&keys).unwrap_err();
            assert!(error.contains(expected), "{keys}: {error}");
        }
    }

    #[test]
    fn new_time_replaces_a_direction_and_keeps_the_location() {
        let configured = parse_sun(&format!("time = 2027-06-21T15:00:00Z, {LOCATION}")).unwrap();
        let with_azimuth = configured.with_changes(&parse_sun("azimuth = 10").unwrap());
        assert_eq!(with_azimuth, SunSettings { azimuth: Some(10.0), ..configured });
        let time = SunSettings::parse_time("2027-12-21T09:00Z").ok();
        let changes = SunSettings { time, ..SunSettings::default() };
        assert_eq!(with_azimuth.with_changes(&changes), SunSettings { time, ..configured });
    }
}
