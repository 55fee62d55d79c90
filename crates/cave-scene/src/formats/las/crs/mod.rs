//! Reads what a LAS file's coordinate reference system (CRS) says about its coordinates.

mod epsg;
mod geotiff;
mod wkt;
mod wkt_element;

use super::records::ProjectionRecords;

const WKT_RECORD_ID: u16 = 2112;
const GEOTIFF_KEYS_RECORD_ID: u16 = 34735;
const GEOTIFF_DOUBLES_RECORD_ID: u16 = 34736;
const GEOTIFF_TEXT_RECORD_ID: u16 = 34737;

/// The meaning of X and Y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum HorizontalKind {
    /// Distances on a local grid, or in a map projection whose scale is close to 1.
    Cartesian,
    /// Longitude and latitude.
    Geographic,
    /// With Z, a position relative to the Earth's centre.
    Geocentric,
    /// Mercator's projection with the formulas of a sphere.
    WebMercator,
    /// Mercator's projection of the ellipsoid, with true scale on the equator.
    WorldMercator,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HorizontalSystem {
    pub kind: HorizontalKind,
    /// In radians for a geographic system, and otherwise in metres.
    pub unit: f64,
}

/// The parts of a CRS that determine a scan's size and shape. An unknown part is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ReferenceSystem {
    pub horizontal: Option<HorizontalSystem>,
    /// The unit of Z in metres. It is negative if Z is a depth.
    pub vertical_unit: Option<f64>,
}

impl ReferenceSystem {
    /// Reads the well-known text (WKT) and the GeoTIFF keys. The one that the header selects takes
    /// precedence, and the other supplies what it lacks.
    pub fn read(records: &ProjectionRecords, prefers_wkt: bool) -> Self {
        let from_wkt = wkt::parse_system(&records.get_text(WKT_RECORD_ID));
        let from_geotiff = geotiff::parse_system(
            records.get_payload(GEOTIFF_KEYS_RECORD_ID),
            records.get_payload(GEOTIFF_DOUBLES_RECORD_ID),
            &records.get_text(GEOTIFF_TEXT_RECORD_ID),
        );
        if prefers_wkt {
            from_wkt.with_fallback(from_geotiff)
        } else {
            from_geotiff.with_fallback(from_wkt)
        }
    }

    /// Takes each unknown part from `fallback`.
    fn with_fallback(self, fallback: Self) -> Self {
        Self {
            horizontal: self.horizontal.or(fallback.horizontal),
            vertical_unit: self.vertical_unit.or(fallback.vertical_unit),
        }
    }
}

/// Returns whether `unit` is a plausible size in metres or radians. NaN is not.
fn is_valid_unit(unit: f64) -> bool {
    (1e-10..=1e5).contains(&unit)
}
