//! Reads a CRS from WKT 1 (OGC 01-009), Esri's dialect of it, or WKT 2 (ISO 19162).

use super::wkt_element::WktElement;
use super::{HorizontalKind, HorizontalSystem, ReferenceSystem, epsg, is_valid_unit};

const UNIT_KEYWORDS: &[&str] = &["unit", "lengthunit", "angleunit"];
const FOOT_CODE: u32 = 9002;
const US_SURVEY_FOOT_CODE: u32 = 9003;

pub(super) fn parse_system(text: &str) -> ReferenceSystem {
    let root = WktElement::parse(text);
    // Some writers store only a code, such as `EPSG:2263+6360`.
    let codes = root.name().strip_prefix("epsg:").unwrap_or_default().split('+');
    codes
        .take(2)
        .filter_map(|code| code.parse().ok())
        .map(epsg::find_system)
        .fold(read_components(&root), ReferenceSystem::with_fallback)
}

/// Combines the systems among the children of `element`.
fn read_components(element: &WktElement) -> ReferenceSystem {
    element
        .children
        .iter()
        .map(read_system)
        .fold(ReferenceSystem::default(), ReferenceSystem::with_fallback)
}

/// Returns an empty system if `element` is not a CRS.
fn read_system(element: &WktElement) -> ReferenceSystem {
    let stated_system = match element.keyword.as_str() {
        "compd_cs" | "compoundcrs" | "boundcrs" | "sourcecrs" | "coordinatemetadata" => {
            read_components(element)
        }
        "projcs" | "projcrs" | "projectedcrs" => {
            read_horizontal(element, classify_projection(element))
        }
        "local_cs" | "engcrs" | "engineeringcrs" | "derivedprojcrs" => {
            read_horizontal(element, HorizontalKind::Cartesian)
        }
        "geoccs" => read_horizontal(element, HorizontalKind::Geocentric),
        "geogcs" | "geogcrs" | "geographiccrs" | "geodcrs" | "geodeticcrs" => {
            let is_geocentric =
                element.find_children(&["cs"]).any(|axes| axes.name() == "cartesian");
            let kind =
                if is_geocentric { HorizontalKind::Geocentric } else { HorizontalKind::Geographic };
            read_horizontal(element, kind)
        }
        "vert_cs" | "vertcs" | "vertcrs" | "verticalcrs" => {
            ReferenceSystem { horizontal: None, vertical_unit: read_vertical_unit(element) }
        }
        _ => return ReferenceSystem::default(),
    };
    stated_system.with_fallback(find_epsg_code(element).map(epsg::find_system).unwrap_or_default())
}

fn read_horizontal(crs: &WktElement, kind: HorizontalKind) -> ReferenceSystem {
    let mut axes = crs.find_children(&["axis"]);
    let unit = axes.next().and_then(read_unit).or_else(|| read_unit(crs));
    // The unit of Z is on the third axis, in Esri's `LINUNIT`, or in a nested vertical system.
    let vertical_unit = axes
        .nth(1)
        .and_then(|axis| Some(read_unit(axis)? * get_axis_sign(axis)))
        .or_else(|| crs.find_children(&["linunit"]).find_map(parse_unit))
        .or_else(|| read_components(crs).vertical_unit);
    ReferenceSystem { horizontal: unit.map(|unit| HorizontalSystem { kind, unit }), vertical_unit }
}

fn read_vertical_unit(crs: &WktElement) -> Option<f64> {
    let axis = crs.find_children(&["axis"]).next();
    let unit = axis.and_then(read_unit).or_else(|| read_unit(crs))?;
    let is_esri_depth = crs
        .find_children(&["parameter"])
        .any(|parameter| parameter.name() == "direction" && parameter.number() == Some(-1.0));
    Some(if is_esri_depth { -unit } else { unit * axis.map_or(1.0, get_axis_sign) })
}

fn get_axis_sign(axis: &WktElement) -> f64 {
    if axis.values.get(1).is_some_and(|direction| direction == "down") { -1.0 } else { 1.0 }
}

/// Reads the unit that is a direct child of `element`.
fn read_unit(element: &WktElement) -> Option<f64> {
    element.find_children(UNIT_KEYWORDS).find_map(parse_unit)
}

/// Some writers give every unit a size of 1, so its code and its name take precedence over that.
fn parse_unit(unit: &WktElement) -> Option<f64> {
    let size = unit.number().filter(|&size| is_valid_unit(size));
    let is_foot = ["foot", "feet"].iter().any(|name| unit.name().contains(name));
    let foot_code = if unit.name().contains("us") { US_SURVEY_FOOT_CODE } else { FOOT_CODE };
    size.filter(|&size| size != 1.0)
        .or_else(|| epsg::find_unit(find_epsg_code(unit).or(is_foot.then_some(foot_code))?))
        .or(size)
}

fn find_epsg_code(element: &WktElement) -> Option<u32> {
    let mut identifiers = element.find_children(&["authority", "id"]);
    Some(identifiers.find(|identifier| identifier.name() == "epsg")?.number()? as u32)
}

/// Distinguishes the worldwide Mercator projections, whose scale depends on the latitude.
fn classify_projection(crs: &WktElement) -> HorizontalKind {
    let conversion = crs.find_children(&["conversion"]).next().unwrap_or(crs);
    let method = conversion.find_children(&["projection", "method"]).next();
    let method_name = method.map_or("", WktElement::name);
    let is_mercator = method_name.starts_with("mercator") || method_name.starts_with("popular");
    let is_regional = conversion.find_children(&["parameter"]).any(|parameter| {
        let name = parameter.name();
        (name.contains("scale") && parameter.number() != Some(1.0))
            || ((name.contains("parallel") || name.contains("northing"))
                && parameter.number() != Some(0.0))
    });
    let is_spherical = [method_name, crs.name()]
        .iter()
        .any(|name| ["pseudo", "popular", "sphere", "web"].iter().any(|word| name.contains(word)));
    if !is_mercator || is_regional {
        HorizontalKind::Cartesian
    } else if is_spherical {
        HorizontalKind::WebMercator
    } else {
        HorizontalKind::WorldMercator
    }
}
