//! Conversions between geodetic, geocentric and Mercator coordinates on the WGS 84 ellipsoid.
//!
//! Other ellipsoids differ from it by about 0.01% in size, so it stands for all of them.

use glam::{DAffine3, DMat3, DVec2, DVec3, dvec2, dvec3};

pub(super) const EQUATORIAL_RADIUS: f64 = 6_378_137.0;
pub(super) const ECCENTRICITY: f64 = 0.081_819_190_842_621_5;
const ECCENTRICITY_SQUARED: f64 = ECCENTRICITY * ECCENTRICITY;
/// Each iteration divides the error of a latitude by more than 100.
const LATITUDE_ITERATION_COUNT: usize = 4;

/// Converts longitude and latitude in radians, and a height in metres, to a geocentric position.
pub(super) fn compute_geocentric_position(angles: DVec2, height: f64) -> DVec3 {
    let normal = compute_normal(angles);
    let normal_length =
        EQUATORIAL_RADIUS / (1.0 - ECCENTRICITY_SQUARED * normal.z * normal.z).sqrt();
    normal * (normal_length + height) - DVec3::Z * ECCENTRICITY_SQUARED * normal_length * normal.z
}

/// Returns the longitude and latitude of a geocentric `position` near the Earth's surface.
pub(super) fn compute_geodetic_angles(position: DVec3) -> DVec2 {
    let axis_distance = position.truncate().length();
    let mut latitude = position.z.atan2(axis_distance * (1.0 - ECCENTRICITY_SQUARED));
    for _ in 0..LATITUDE_ITERATION_COUNT {
        let sine = latitude.sin();
        let normal_length = EQUATORIAL_RADIUS / (1.0 - ECCENTRICITY_SQUARED * sine * sine).sqrt();
        latitude = (position.z + ECCENTRICITY_SQUARED * normal_length * sine).atan2(axis_distance);
    }
    dvec2(position.y.atan2(position.x), latitude)
}

/// Returns the longitude and latitude of a Mercator `position` in metres. An `eccentricity` of zero
/// selects the formulas of a sphere.
pub(super) fn invert_mercator(position: DVec2, eccentricity: f64) -> DVec2 {
    let [longitude, isometric_latitude] = (position / EQUATORIAL_RADIUS).to_array();
    let mut sine = isometric_latitude.tanh();
    if eccentricity > 0.0 {
        for _ in 0..LATITUDE_ITERATION_COUNT {
            sine = (isometric_latitude + eccentricity * (eccentricity * sine).atanh()).tanh();
        }
    }
    dvec2(longitude, sine.asin())
}

/// Returns the transform from east, north and up to geocentric coordinates. Its origin is on the
/// ellipsoid at `angles`.
pub(super) fn create_local_frame(angles: DVec2) -> DAffine3 {
    let up = compute_normal(angles);
    let east = DVec2::from_angle(angles.x).perp().extend(0.0);
    let axes = DMat3::from_cols(east, up.cross(east), up);
    DAffine3::from_mat3_translation(axes, compute_geocentric_position(angles, 0.0))
}

fn compute_normal(angles: DVec2) -> DVec3 {
    let (longitude_sine, longitude_cosine) = angles.x.sin_cos();
    let (latitude_sine, latitude_cosine) = angles.y.sin_cos();
    dvec3(latitude_cosine * longitude_cosine, latitude_cosine * longitude_sine, latitude_sine)
}
