//! Detects a model whose size suggests that it is not in the unit that it was read in.

use std::ops::RangeInclusive;

use cave_geometry::Aabb;
use cave_room::config::LengthUnit;

/// The extents in metres at which a model that has to be rescaled raises no suspicion.
const PLAUSIBLE_EXTENT_RANGE: RangeInclusive<f64> = 0.03..=10.0;
/// A model that is this many metres, and many times its extent, from its origin is in map coordinates.
const MIN_MAP_DISTANCE: f64 = 1e4;
const MIN_MAP_DISTANCE_RATIO: f64 = 10.0;

/// Where the unit of a model came from, from the least reliable source to the most reliable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum UnitSource {
    /// The config's unit, for a format that has none.
    Assumed,
    /// The format or the file of a mesh. Exporters often write the author's numbers unconverted.
    MeshFormat,
    /// The user, or the coordinate system of a scan.
    Stated,
}

/// Returns whether a model with `bounds`, in metres, is probably in another unit.
pub(super) fn is_unit_suspect(bounds: &Aabb, source: UnitSource) -> bool {
    let extent = bounds.size().max_element();
    let is_georeferenced =
        bounds.center().length() > MIN_MAP_DISTANCE.max(MIN_MAP_DISTANCE_RATIO * extent);
    source != UnitSource::Stated
        && extent > 0.0
        && !PLAUSIBLE_EXTENT_RANGE.contains(&extent)
        && !is_georeferenced
}

/// Describes the suspicion for the model `file_name`, which spans `extent` metres if read in `unit`.
pub(super) fn format_unit_warning(file_name: &str, extent: f64, unit: LengthUnit) -> String {
    let is_too_large = extent > *PLAUSIBLE_EXTENT_RANGE.end();
    let candidate = if is_too_large { LengthUnit::MILLIMETRE } else { LengthUnit::METRE };
    let alternative = if candidate == unit {
        String::new()
    } else {
        let candidate_extent = extent / unit.metres() * candidate.metres();
        format!(", or {} if it was drawn in {candidate}", format_extent(candidate_extent))
    };
    format!(
        "check the units: read in {unit}, the model spans {}{alternative}. Measurements are marked \
         until its unit is stated, with `--units` or as `scene.units` in {}.cave.toml",
        format_extent(extent),
        file_name.replace(char::is_control, "?"),
    )
}

fn format_extent(metres: f64) -> String {
    if metres < 1.0 { format!("{:.1} mm", metres * 1e3) } else { format!("{metres:.1} m") }
}
