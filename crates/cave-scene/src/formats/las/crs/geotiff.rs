//! Reads a CRS from GeoTIFF keys (OGC 19-008r4).

use super::{HorizontalKind, HorizontalSystem, ReferenceSystem, epsg, is_valid_unit, wkt};

const MODEL_TYPE_KEY: u16 = 1024;
const GEODETIC_CRS_KEY: u16 = 2048;
const GEOCENTRIC_UNIT_KEY: u16 = 2052;
const GEOCENTRIC_UNIT_SIZE_KEY: u16 = 2053;
const ANGULAR_UNIT_KEY: u16 = 2054;
const ANGULAR_UNIT_SIZE_KEY: u16 = 2055;
const PROJECTED_CRS_KEY: u16 = 3072;
const PROJECTED_UNIT_KEY: u16 = 3076;
const PROJECTED_UNIT_SIZE_KEY: u16 = 3077;
const VERTICAL_CRS_KEY: u16 = 4096;
const VERTICAL_UNIT_KEY: u16 = 4099;

const PROJECTED_MODEL: u16 = 1;
const GEOGRAPHIC_MODEL: u16 = 2;
const GEOCENTRIC_MODEL: u16 = 3;

/// The locations of a key's value: the key's own entry, or the record of doubles.
const INLINE_LOCATION: u16 = 0;
const DOUBLES_LOCATION: u16 = super::GEOTIFF_DOUBLES_RECORD_ID;
/// ArcGIS writes a system without an EPSG code as WKT, in a citation with this prefix.
const ESRI_CITATION_PREFIX: &str = "ESRI PE String = ";

struct KeyDirectory<'a> {
    /// Each has four 16-bit fields: the key, the value's location, its count, and the value or its
    /// index.
    entries: &'a [[u8; 8]],
    doubles: &'a [[u8; 8]],
}

/// The arguments are the payloads of the three GeoTIFF records.
pub(super) fn parse_system(keys: &[u8], doubles: &[u8], citations: &str) -> ReferenceSystem {
    let (entries, _) = keys.as_chunks();
    // The first entry is the directory's header.
    let entries = entries.get(1..).unwrap_or_default();
    let directory = KeyDirectory { entries, doubles: doubles.as_chunks().0 };
    let (_, esri_wkt) = citations.split_once(ESRI_CITATION_PREFIX).unwrap_or_default();

    let mut named_system =
        directory.find_system(PROJECTED_CRS_KEY).with_fallback(wkt::parse_system(esri_wkt));
    // In a projected model, the geodetic system is only the base of the projection.
    if !directory.is_projected() {
        named_system = named_system.with_fallback(directory.find_system(GEODETIC_CRS_KEY));
    }
    let named_vertical_unit =
        directory.find_system(VERTICAL_CRS_KEY).vertical_unit.or(named_system.vertical_unit);
    // Files often name a metric vertical system for its datum, and state feet in the unit key.
    let vertical_unit = directory
        .find_unit(VERTICAL_UNIT_KEY)
        .map(|unit| unit.copysign(named_vertical_unit.unwrap_or(1.0)))
        .or(named_vertical_unit);
    ReferenceSystem {
        horizontal: directory.resolve_horizontal(named_system.horizontal),
        vertical_unit,
    }
}

impl KeyDirectory<'_> {
    fn find_value(&self, key: u16, location: u16) -> Option<u16> {
        self.entries.iter().find_map(|entry| {
            let get_field = |index: usize| u16::from_le_bytes(entry.as_chunks().0[index]);
            (get_field(0) == key && get_field(1) == location).then(|| get_field(3))
        })
    }

    /// Returns the code of `key`, unless it is 0, which means undefined.
    fn find_code(&self, key: u16) -> Option<u16> {
        self.find_value(key, INLINE_LOCATION).filter(|&code| code != 0)
    }

    fn find_system(&self, key: u16) -> ReferenceSystem {
        self.find_code(key).map(|code| epsg::find_system(code.into())).unwrap_or_default()
    }

    fn find_unit(&self, key: u16) -> Option<f64> {
        epsg::find_unit(self.find_code(key)?.into())
    }

    fn find_unit_size(&self, key: u16) -> Option<f64> {
        let index = self.find_value(key, DOUBLES_LOCATION)?;
        let size = f64::from_le_bytes(*self.doubles.get(usize::from(index))?);
        is_valid_unit(size).then_some(size)
    }

    fn is_projected(&self) -> bool {
        match self.find_code(MODEL_TYPE_KEY) {
            Some(PROJECTED_MODEL) => true,
            Some(GEOGRAPHIC_MODEL | GEOCENTRIC_MODEL) => false,
            _ => self.find_code(PROJECTED_CRS_KEY).or(self.find_code(PROJECTED_UNIT_KEY)).is_some(),
        }
    }

    /// Applies the model type and the unit keys, which take precedence over `named_system`.
    fn resolve_horizontal(
        &self,
        named_system: Option<HorizontalSystem>,
    ) -> Option<HorizontalSystem> {
        let kind = match (self.find_code(MODEL_TYPE_KEY), named_system) {
            (Some(GEOCENTRIC_MODEL), _) => HorizontalKind::Geocentric,
            (_, Some(system)) => system.kind,
            (Some(GEOGRAPHIC_MODEL), None) => HorizontalKind::Geographic,
            (_, None) => HorizontalKind::Cartesian,
        };
        let (unit_key, size_key, default_unit) = match kind {
            HorizontalKind::Geographic => {
                (ANGULAR_UNIT_KEY, ANGULAR_UNIT_SIZE_KEY, Some(1.0_f64.to_radians()))
            }
            HorizontalKind::Geocentric => {
                (GEOCENTRIC_UNIT_KEY, GEOCENTRIC_UNIT_SIZE_KEY, Some(1.0))
            }
            _ => (PROJECTED_UNIT_KEY, PROJECTED_UNIT_SIZE_KEY, None),
        };
        let named_unit =
            named_system.filter(|system| system.kind == kind).map(|system| system.unit);
        let stated_unit = self.find_unit(unit_key).or_else(|| self.find_unit_size(size_key));
        Some(HorizontalSystem { kind, unit: stated_unit.or(named_unit).or(default_unit)? })
    }
}
