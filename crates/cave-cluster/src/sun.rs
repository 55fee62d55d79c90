//! Computes the sun's direction in a scene from the scene's settings and the operators' changes.

#[cfg(test)]
mod tests;

use cave_geometry::extract_heading;
use cave_room::config::{SceneSettings, SunSettings};
use chrono::{DateTime, FixedOffset, NaiveTime, TimeDelta};
use glam::{DQuat, DVec3, dvec3};
use serde::{Deserialize, Serialize};
use solar_positioning::{Location, RefractionCorrection, SolarPositions};

/// Terrestrial minus universal time in seconds. An error of an hour would move the sun by 0.04°.
const DELTA_T_SECONDS: f64 = 69.0;
const MINUTES_PER_DAY: i64 = 24 * 60;
/// A day is searched in steps of this many minutes, and then the best step by the minute.
const SEARCH_STEP_MINUTES: i64 = 30;

/// The sun of one scene. The `changes` of its methods are those of
/// [`RuntimeSettings`](crate::frame::RuntimeSettings).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SceneSun {
    /// The value of `scene.sun`.
    pub settings: SunSettings,
    /// The rotation of the scene about the vertical axis, which north follows.
    pub heading: DQuat,
    /// The unit vector towards the sun of the sky or of the environment map.
    pub default_direction: DVec3,
}

/// In degrees, as in [`SunSettings`].
#[derive(Clone, Copy)]
struct SunPosition {
    azimuth: f64,
    elevation: f64,
}

impl SceneSun {
    /// `default_direction` is the unit vector towards the sun if no setting determines it.
    pub fn new(scene: &SceneSettings, default_direction: DVec3) -> Self {
        let heading = extract_heading(scene.placement.pose.rotation);
        Self { settings: scene.sun, heading, default_direction }
    }

    /// Returns the unit vector towards the sun in world space, or `None` if it is the default one.
    pub fn compute_direction(&self, changes: &SunSettings) -> Option<DVec3> {
        let settings = self.settings.with_changes(changes);
        let is_set = settings.azimuth.or(settings.elevation).is_some() || settings.time.is_some();
        is_set.then(|| {
            self.get_world_from_compass(&settings) * self.compute_position(&settings).to_vector()
        })
    }

    /// Returns the settings in effect, with the resulting azimuth and elevation to 0.01°.
    pub fn resolve_settings(&self, changes: &SunSettings) -> SunSettings {
        let settings = self.settings.with_changes(changes);
        settings.with_changes(&self.compute_position(&settings).to_settings())
    }

    /// Returns the further change that moves the sun to the world-space `direction`. If the sun has a
    /// location, that is the time of the current day at which it is nearest to `direction`.
    pub(crate) fn compute_changes_for_direction(
        &self,
        changes: &SunSettings,
        direction: DVec3,
    ) -> SunSettings {
        let settings = self.settings.with_changes(changes);
        let target = self.get_world_from_compass(&settings).inverse() * direction;
        match find_nearest_time(&settings, target) {
            Some(time) => SunSettings { time: Some(time), ..SunSettings::default() },
            None => SunPosition::from_vector(target).to_settings(),
        }
    }

    /// Returns `changes` without their direction and time. The time stays if the scene has none for the
    /// location of `changes`.
    pub(crate) fn remove_position(&self, changes: &SunSettings) -> SunSettings {
        let time = changes.time.filter(|_| self.settings.time.is_none());
        SunSettings { azimuth: None, elevation: None, time, ..*changes }
    }

    /// Returns the local time if it determines the sun, and otherwise the azimuth and the elevation.
    pub(crate) fn format_position(&self, changes: &SunSettings) -> String {
        let settings = self.settings.with_changes(changes);
        if let (Some(time), None, None) = (settings.time, settings.azimuth, settings.elevation) {
            return time.format("%Y-%m-%d %H:%M").to_string();
        }
        let SunPosition { azimuth, elevation } = self.compute_position(&settings);
        format!("azimuth {azimuth:.0}°, elevation {elevation:.0}°")
    }

    /// In compass space, north is -Z and east is +X.
    fn get_world_from_compass(&self, settings: &SunSettings) -> DQuat {
        self.heading * DQuat::from_rotation_y(-settings.north.unwrap_or(0.0).to_radians())
    }

    fn compute_position(&self, settings: &SunSettings) -> SunPosition {
        let compass_from_world = self.get_world_from_compass(settings).inverse();
        let base_position = settings
            .time
            .and_then(|time| compute_solar_position(settings, time))
            .unwrap_or(SunPosition::from_vector(compass_from_world * self.default_direction));
        SunPosition {
            azimuth: settings.azimuth.unwrap_or(base_position.azimuth).rem_euclid(360.0),
            elevation: settings.elevation.unwrap_or(base_position.elevation),
        }
    }
}

impl SunPosition {
    fn from_vector(direction: DVec3) -> Self {
        Self {
            azimuth: direction.x.atan2(-direction.z).to_degrees().rem_euclid(360.0),
            elevation: direction.y.atan2(direction.x.hypot(direction.z)).to_degrees(),
        }
    }

    /// Returns the unit vector in compass space.
    fn to_vector(self) -> DVec3 {
        let (east, north) = self.azimuth.to_radians().sin_cos();
        let (up, horizontal) = self.elevation.to_radians().sin_cos();
        dvec3(east * horizontal, up, -north * horizontal)
    }

    fn to_settings(self) -> SunSettings {
        let round = |degrees: f64| Some((100.0 * degrees).round() / 100.0);
        SunSettings {
            azimuth: round(self.azimuth),
            elevation: round(self.elevation),
            ..SunSettings::default()
        }
    }
}

/// Returns the apparent position by NREL's algorithm, or `None` if `settings` have no location.
fn compute_solar_position(
    settings: &SunSettings,
    time: DateTime<FixedOffset>,
) -> Option<SunPosition> {
    let location = Location { latitude: settings.latitude?, longitude: settings.longitude? };
    let refraction = Some(RefractionCorrection::standard());
    let position =
        SolarPositions::new().at(&time, location, 0.0, DELTA_T_SECONDS, refraction).ok()?;
    Some(SunPosition { azimuth: position.azimuth(), elevation: position.elevation_angle() })
}

/// Returns the minute of the day of `settings` at which the sun is nearest to `target` in compass space.
fn find_nearest_time(settings: &SunSettings, target: DVec3) -> Option<DateTime<FixedOffset>> {
    let midnight = settings.time?.with_time(NaiveTime::MIN).single()?;
    let to_time = |minute: i64| midnight + TimeDelta::minutes(minute.rem_euclid(MINUTES_PER_DAY));
    let find_nearest_minute = |minutes: &mut dyn Iterator<Item = i64>| {
        let candidates = minutes.filter_map(|minute| {
            let position = compute_solar_position(settings, to_time(minute))?;
            Some((minute, position.to_vector().dot(target)))
        });
        candidates.max_by(|left, right| left.1.total_cmp(&right.1)).map(|(minute, _)| minute)
    };
    let coarse_minute =
        find_nearest_minute(&mut (0..MINUTES_PER_DAY).step_by(SEARCH_STEP_MINUTES as usize))?;
    find_nearest_minute(
        &mut (coarse_minute - SEARCH_STEP_MINUTES..coarse_minute + SEARCH_STEP_MINUTES),
    )
    .map(to_time)
}
