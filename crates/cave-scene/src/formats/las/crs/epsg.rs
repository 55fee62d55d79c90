//! Looks up the kind and the unit of a coordinate reference system by its EPSG code.

use super::{HorizontalKind, HorizontalSystem, ReferenceSystem};

const TABLE: &str = include_str!("epsg_table.txt");

/// Returns the kind and the unit of each row of [`TABLE`] that contains `code`.
fn find_rows(code: u32) -> impl Iterator<Item = (&'static str, f64)> {
    let contains_code = move |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&code))
    };
    TABLE.lines().filter_map(move |line| {
        let mut fields = line.split_ascii_whitespace();
        let kind = fields.next()?;
        let unit = fields.next()?.parse().ok()?;
        fields.any(contains_code).then_some((kind, unit))
    })
}

/// Returns the horizontal, vertical or compound system `code`, which is empty if that is unknown.
pub(super) fn find_system(code: u32) -> ReferenceSystem {
    let mut system = ReferenceSystem::default();
    for (kind_name, unit) in find_rows(code) {
        let kind = match kind_name {
            "cartesian" => HorizontalKind::Cartesian,
            "geocentric" => HorizontalKind::Geocentric,
            "geographic" => HorizontalKind::Geographic,
            "web-mercator" => HorizontalKind::WebMercator,
            "world-mercator" => HorizontalKind::WorldMercator,
            "vertical" => {
                system.vertical_unit = Some(unit);
                continue;
            }
            _ => continue,
        };
        system.horizontal = Some(HorizontalSystem { kind, unit });
    }
    system
}

/// Returns the size of the unit `code`, in metres or radians.
pub(super) fn find_unit(code: u32) -> Option<f64> {
    find_rows(code).find(|(kind, _)| kind.ends_with("-unit")).map(|(_, unit)| unit)
}
