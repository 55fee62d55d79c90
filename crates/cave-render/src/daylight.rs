//! The colour of the sun and the brightness of the built-in sky, for a direction of the sun.

use cave_cluster::sun::SceneSun;
use cave_room::config::{SceneSettings, SunSettings};
use cave_scene::Environment;
use glam::{DVec3, FloatExt, Vec3, vec3};

const DEFAULT_SUN_COLOR: Vec3 = vec3(0.92, 0.82, 0.66);
/// The optical depth of a clear atmosphere at the zenith, for red, green and blue.
const OPTICAL_DEPTH: Vec3 = vec3(0.10, 0.17, 0.30);
/// The sun's disc sets between these elevations in degrees.
const SUNSET_ELEVATIONS: [f32; 2] = [-0.5, 1.0];
/// The sky brightens from night to day between these elevations in degrees.
const TWILIGHT_ELEVATIONS: [f32; 2] = [-8.0, 12.0];
/// The night sky is far brighter than a real one, so that scenes without lamps stay visible.
const NIGHT_SKY_BRIGHTNESS: f32 = 0.12;

/// The light of the sun and the sky in one frame.
#[derive(Clone, Copy)]
pub(crate) struct Daylight {
    /// The unit vector towards the sun.
    pub sun_direction: DVec3,
    /// The radiance that a white diffuse surface reflects when it faces the sun.
    pub sun_color: Vec3,
    /// A factor for the radiance of the built-in sky.
    pub sky_brightness: f32,
    /// Whether it belongs to the built-in sky. An environment map has no atmosphere.
    has_atmosphere: bool,
}

/// A scene's sun, and its light if nothing moves it.
pub(crate) struct DaylightModel {
    sun: SceneSun,
    default_daylight: Daylight,
}

impl DaylightModel {
    /// `environment` replaces the built-in sky.
    pub fn new(settings: &SceneSettings, environment: Option<&Environment>) -> Self {
        let default_daylight = Daylight::new(environment);
        Self { sun: SceneSun::new(settings, default_daylight.sun_direction), default_daylight }
    }

    /// `changes` are those of the operators.
    pub fn compute_daylight(&self, changes: &SunSettings) -> Daylight {
        match self.sun.compute_direction(changes) {
            Some(direction) => self.default_daylight.with_sun_direction(direction),
            None => self.default_daylight,
        }
    }
}

impl Daylight {
    /// Returns the default light of `environment`, or of the built-in sky.
    fn new(environment: Option<&Environment>) -> Self {
        Self {
            sun_direction: Environment::get_sun_direction(environment),
            sun_color: environment.map_or(DEFAULT_SUN_COLOR, |environment| environment.sun_color),
            sky_brightness: 1.0,
            has_atmosphere: environment.is_none(),
        }
    }

    /// Returns this default light with the sun moved to the unit vector `sun_direction`.
    fn with_sun_direction(self, sun_direction: DVec3) -> Self {
        let elevation = compute_elevation(sun_direction);
        let compute_ramp = |[start, end]: [f32; 2]| elevation.smoothstep(start, end);
        let mut sun_color = self.sun_color * compute_ramp(SUNSET_ELEVATIONS);
        if self.has_atmosphere {
            let default_air_mass = compute_air_mass(compute_elevation(self.sun_direction));
            sun_color *= (OPTICAL_DEPTH * (default_air_mass - compute_air_mass(elevation))).exp();
        }
        let sky_brightness = NIGHT_SKY_BRIGHTNESS.lerp(1.0, compute_ramp(TWILIGHT_ELEVATIONS));
        Self { sun_direction, sun_color, sky_brightness, ..self }
    }
}

/// Returns the angle above the horizon in degrees.
fn compute_elevation(direction: DVec3) -> f32 {
    direction.y.clamp(-1.0, 1.0).asin().to_degrees() as f32
}

/// Returns the length of the sun's path through the atmosphere, relative to that from the zenith, by
/// Kasten and Young, "Revised optical air mass tables and approximation formula", 1989.
fn compute_air_mass(elevation: f32) -> f32 {
    let degrees = elevation.max(0.0);
    1.0 / (degrees.to_radians().sin() + 0.50572 * (degrees + 6.07995).powf(-1.6364))
}
