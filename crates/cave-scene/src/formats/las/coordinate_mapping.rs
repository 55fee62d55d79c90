//! Maps a scan's coordinates to Cartesian ones, with Z up and the same unit on every axis.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::ops::Range;

use cave_room::config::LengthUnit;
use glam::{DAffine3, DVec3};

use super::crs::{HorizontalKind, HorizontalSystem, ReferenceSystem};
use super::geodesy;

/// The distances in metres from the Earth's centre at which geocentric coordinates are plausible.
const SURFACE_RADIUS_RANGE: Range<f64> = 6.2e6..6.6e6;
/// Without a CRS, X and Y are degrees if their resolution is at most this, and also at most
/// [`MAX_DEGREE_RESOLUTION_RATIO`] times that of Z.
const MAX_DEGREE_RESOLUTION: f64 = 1.01e-6;
const MAX_DEGREE_RESOLUTION_RATIO: f64 = 1.01e-3;

const METRES: HorizontalSystem = HorizontalSystem { kind: HorizontalKind::Cartesian, unit: 1.0 };
const DEGREES: HorizontalSystem =
    HorizontalSystem { kind: HorizontalKind::Geographic, unit: 1.0_f64.to_radians() };

pub(super) struct CoordinateMapping {
    kind: HorizontalKind,
    /// Converts the file's coordinates to the model's unit, or to metres and radians.
    scale: DVec3,
    /// The unit of the mapped coordinates.
    pub unit: LengthUnit,
    /// From geocentric coordinates to east, north and up. A Cartesian system does not use it.
    local_from_geocentric: DAffine3,
}

impl CoordinateMapping {
    /// `center` is a typical position, and `resolution` the step of each coordinate, both in the
    /// file's coordinates.
    pub fn new(
        system: ReferenceSystem,
        center: DVec3,
        resolution: DVec3,
        warnings: &mut Vec<String>,
    ) -> Self {
        let HorizontalSystem { kind, unit } =
            resolve_horizontal(system.horizontal, center, resolution, warnings);
        let (scale, model_unit) = match kind {
            HorizontalKind::Cartesian => {
                let z_scale = system.vertical_unit.map_or(1.0, |z_unit| z_unit / unit);
                (DVec3::ONE.with_z(z_scale), LengthUnit::from_metres(unit))
            }
            HorizontalKind::Geocentric => (DVec3::splat(unit), LengthUnit::METRE),
            _ => {
                (DVec3::splat(unit).with_z(system.vertical_unit.unwrap_or(1.0)), LengthUnit::METRE)
            }
        };
        let mut mapping =
            Self { kind, scale, unit: model_unit, local_from_geocentric: DAffine3::IDENTITY };
        let angles = geodesy::compute_geodetic_angles(mapping.map_position(center));
        mapping.local_from_geocentric = geodesy::create_local_frame(angles).inverse();
        mapping
    }

    /// Returns the pose of the mapped coordinates on the Earth, unless the file's are Cartesian.
    pub fn compute_local_frame(&self) -> Option<DAffine3> {
        (self.kind != HorizontalKind::Cartesian).then(|| self.local_from_geocentric.inverse())
    }

    #[inline]
    pub fn map_position(&self, position: DVec3) -> DVec3 {
        let position = position * self.scale;
        let angles = match self.kind {
            HorizontalKind::Cartesian => return position,
            HorizontalKind::Geocentric => {
                return self.local_from_geocentric.transform_point3(position);
            }
            HorizontalKind::Geographic => position.truncate(),
            HorizontalKind::WebMercator => geodesy::invert_mercator(position.truncate(), 0.0),
            HorizontalKind::WorldMercator => {
                geodesy::invert_mercator(position.truncate(), geodesy::ECCENTRICITY)
            }
        };
        let geocentric = geodesy::compute_geocentric_position(angles, position.z);
        self.local_from_geocentric.transform_point3(geocentric)
    }
}

/// Checks the declared system against the coordinates, or infers one from them.
fn resolve_horizontal(
    declared: Option<HorizontalSystem>,
    center: DVec3,
    resolution: DVec3,
    warnings: &mut Vec<String>,
) -> HorizontalSystem {
    let has_degree_resolution = resolution.truncate().max_element()
        <= MAX_DEGREE_RESOLUTION.min(MAX_DEGREE_RESOLUTION_RATIO * resolution.z);
    let (system, warning) = match declared {
        Some(system) if is_plausible(system, center) => return system,
        Some(_) => (
            METRES,
            "the coordinates are outside the range of the file's coordinate system, so they are \
             read as metres",
        ),
        None if has_degree_resolution && is_plausible(DEGREES, center) => {
            (DEGREES, "x and y are read as degrees, because of their range and resolution")
        }
        None => return METRES,
    };
    warnings.push(warning.into());
    system
}

fn is_plausible(system: HorizontalSystem, center: DVec3) -> bool {
    let position = center * system.unit;
    match system.kind {
        HorizontalKind::Geographic => position.x.abs() <= TAU && position.y.abs() <= FRAC_PI_2,
        HorizontalKind::Geocentric => SURFACE_RADIUS_RANGE.contains(&position.length()),
        _ => true,
    }
}
