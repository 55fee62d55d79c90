//! Reads VESA's Multiple Projector Common Data Interchange format (MPCDI), versions 1 and 2.

use std::ops::RangeInclusive;

use glam::{DMat3, DVec2, DVec3, dvec2};

use super::archive::Archive;
use super::error::CalibrationFileError;
use super::grid::{Grid, GridValueKind};
use super::interpolation::Interpolation;
use super::pfm::{Pfm, VerticalDirection};
use super::read_context::{FileCamera, ReadContext};
use super::{BlendImage, Calibration};
use crate::config::{CalibrationFrustum, LengthUnit, PfmValueKind, Region};
use crate::element_tree::{Element, ElementError};

const DEFAULT_GAMMA: f64 = 2.2;
const GAMMA_RANGE: RangeInclusive<f64> = 0.1..=10.0;
/// A map whose gamma is outside this range, such as a linear one, does not describe a projector.
const PROJECTOR_GAMMA_RANGE: RangeInclusive<f64> = 1.5..=4.0;
const GEOMETRY_PATH: &str = "geometrywarpfile/path";
/// The children of `frustum`, in the order of [`CalibrationFrustum::from_degrees`].
const FRUSTUM_ANGLES: [&str; 7] =
    ["yaw", "pitch", "roll", "leftangle", "rightangle", "downangle", "upangle"];

/// What the geometry file of a region contains.
#[derive(Clone, Copy, PartialEq)]
enum GeometryKind {
    /// UV coordinates in a rectangle of the source image.
    RegionUv,
    /// UV coordinates in the image of the region's frustum.
    ViewUv,
    /// 3D points on the screen.
    Points,
}

/// A region's `coordinateFrame` element.
struct CoordinateFrame {
    room_from_axes: DMat3,
    /// The projector's position, in the file's unit and axes.
    position: DVec3,
}

/// Reads the region that `region` in the config selects, or the only one.
pub(super) fn read_calibration(
    context: &mut ReadContext,
) -> Result<Calibration, CalibrationFileError> {
    let settings = context.settings;
    let mut archive = Archive::open(&settings.file)?;
    let document = Element::from_xml(&archive.read_manifest()?)
        .map_err(CalibrationFileError::CorruptManifest)?;
    let manifest = document.find("mpcdi").ok_or(CalibrationFileError::NotMpcdi)?;
    let region = find_region(manifest, settings.region.as_deref())?;
    let empty_fileset = Element::default();
    let fileset = find_fileset(manifest, region).unwrap_or(&empty_fileset);
    let geometry_kind = resolve_geometry_kind(manifest, fileset, context)?;
    let width = region.find_number("xresolution")?;
    let height = region.find_number("yresolution")?;
    if let (Some(width), Some(height)) = (width, height) {
        context.image_size = Some(dvec2(width, height).as_uvec2());
    }

    let grid = read_grid(&mut archive, fileset, geometry_kind, context)?;
    let alpha = read_blend_image(&mut archive, fileset, "alphamap", context)?;
    let beta = read_blend_image(&mut archive, fileset, "betamap", context)?;

    let frame = region.find("coordinateframe").map(parse_coordinate_frame).transpose()?;
    let value_kind = match geometry_kind {
        GeometryKind::Points => resolve_points_kind(fileset, frame, context),
        GeometryKind::RegionUv => context.resolve_uv_kind(None, parse_subregion(region)?)?,
        GeometryKind::ViewUv => {
            let camera = parse_camera(region, fileset, frame, context)?;
            context.resolve_uv_kind(camera, Region::FULL)?
        }
    };
    let projector_gamma = [&alpha, &beta]
        .into_iter()
        .filter_map(|map| map.as_ref()?.gamma)
        .find(|gamma| PROJECTOR_GAMMA_RANGE.contains(gamma));
    Ok(Calibration {
        interpolation: parse_interpolation(fileset, context),
        alpha,
        beta,
        projector_gamma,
        ..Calibration::from_grid(grid, value_kind)
    })
}

fn parse_interpolation(fileset: &Element, context: &mut ReadContext) -> Interpolation {
    let name = fileset.find_text("geometrywarpfile/interpolation").unwrap_or_default();
    let (interpolation, description) = match name.to_lowercase().as_str() {
        "keystone" => (Interpolation::Keystone, "a homography in each cell"),
        "smooth" => (Interpolation::Smooth, "a bicubic spline"),
        _ => return Interpolation::Linear,
    };
    context.notes.push(format!("the grid is interpolated with {description}"));
    interpolation
}

fn find_region<'a>(
    manifest: &'a Element,
    requested_id: Option<&str>,
) -> Result<&'a Element, CalibrationFileError> {
    let regions: Vec<&Element> = manifest
        .find_all("display")
        .flat_map(|display| display.find_all("buffer"))
        .flat_map(|buffer| buffer.find_all("region"))
        .collect();
    let get_id = |region: &'a Element| region.find_text("id").unwrap_or_default();
    let matching_regions: Vec<&Element> = regions
        .iter()
        .copied()
        .filter(|region| requested_id.is_none_or(|id| id.eq_ignore_ascii_case(get_id(region))))
        .collect();
    let available = regions.iter().map(|region| get_id(region).to_owned()).collect();
    match (&matching_regions[..], requested_id) {
        ([region], _) => Ok(region),
        ([], None) => Err(CalibrationFileError::NoRegions),
        ([], Some(id)) => {
            Err(CalibrationFileError::RegionNotFound { requested: id.into(), available })
        }
        _ => Err(CalibrationFileError::AmbiguousRegion { available }),
    }
}

fn find_fileset<'a>(manifest: &'a Element, region: &Element) -> Option<&'a Element> {
    manifest
        .find_all("files")
        .flat_map(|files| files.find_all("fileset"))
        .find(|fileset| fileset.find_text("region") == region.find_text("id"))
}

fn resolve_geometry_kind(
    manifest: &Element,
    fileset: &Element,
    context: &mut ReadContext,
) -> Result<GeometryKind, CalibrationFileError> {
    let profile = manifest.find_text("profile").unwrap_or_default().to_lowercase();
    let is_configured_as_points = context.settings.value_kind == Some(PfmValueKind::Points);
    match profile.as_str() {
        "2d" | "3d" if is_configured_as_points => Ok(GeometryKind::Points),
        "2d" => Ok(GeometryKind::RegionUv),
        "3d" => Ok(GeometryKind::ViewUv),
        // The advanced 3D and shader lamp profiles measure the screen.
        "a3" | "sl" => {
            let has_geometry_file = fileset.find_text(GEOMETRY_PATH).is_some();
            if profile == "a3" {
                Ok(GeometryKind::Points)
            } else if has_geometry_file {
                let note = "the 3D points are used; the frustum and distortion map are ignored";
                context.notes.push(note.into());
                Ok(GeometryKind::Points)
            } else {
                Ok(GeometryKind::ViewUv)
            }
        }
        _ => Err(CalibrationFileError::UnknownProfile(profile)),
    }
}

fn read_grid(
    archive: &mut Archive,
    fileset: &Element,
    geometry_kind: GeometryKind,
    context: &mut ReadContext,
) -> Result<Grid, CalibrationFileError> {
    let Some(name) = fileset.find_text(GEOMETRY_PATH) else {
        return match geometry_kind {
            GeometryKind::Points => Err(CalibrationFileError::MissingGeometryFile),
            GeometryKind::RegionUv | GeometryKind::ViewUv => Ok(Grid::identity()),
        };
    };
    let bytes = archive.read_file(name)?;
    let pfm = Pfm::parse(&bytes).map_err(|error| CalibrationFileError::GeometryFile {
        name: name.into(),
        source: Box::new(error),
    })?;
    let value_kind = match geometry_kind {
        GeometryKind::Points => PfmValueKind::Points,
        GeometryKind::RegionUv | GeometryKind::ViewUv => pfm.resolve_value_kind(context),
    };
    let origin = fileset.find_text("geometrywarpfile/originof2ddata").unwrap_or_default();
    let v_direction = if origin.eq_ignore_ascii_case("topleft") {
        VerticalDirection::Downward
    } else {
        VerticalDirection::Upward
    };
    Ok(pfm.to_grid(value_kind, v_direction, context))
}

/// Reads the image that the fileset's child `element_name` refers to, if there is one.
fn read_blend_image(
    archive: &mut Archive,
    fileset: &Element,
    element_name: &str,
    context: &mut ReadContext,
) -> Result<Option<BlendImage>, CalibrationFileError> {
    let Some(name) = fileset.find_text(&format!("{element_name}/path")) else {
        return Ok(None);
    };
    let bytes = archive.read_file(name)?;
    let embedded_gamma = fileset.find_number(&format!("{element_name}/gammaembedded"))?;
    let default_gamma = fileset.find_number("alphamap/gammaembedded")?.unwrap_or(DEFAULT_GAMMA);
    let gamma = context.setting_or_default(
        context.settings.map_gamma.or(embedded_gamma),
        default_gamma,
        &format!("{name} has a gamma of {default_gamma}"),
        "map_gamma",
    );
    if !GAMMA_RANGE.contains(&gamma) {
        return Err(CalibrationFileError::GammaOutOfRange { name: name.into(), gamma });
    }
    let image = BlendImage::decode(&bytes, Some(gamma))
        .map_err(|source| CalibrationFileError::BlendImage { name: name.into(), source })?;
    Ok(Some(image))
}

fn resolve_points_kind(
    fileset: &Element,
    frame: Option<CoordinateFrame>,
    context: &mut ReadContext,
) -> GridValueKind {
    let config = context.config;
    let origin_name = fileset.find_text("geometrywarpfile/originof3ddata").map(str::to_lowercase);
    let origin = match origin_name.as_deref() {
        Some("idealeyepoint") => config.view.head,
        Some("floorcenter") => config.room.floor_center,
        _ => DVec3::ZERO,
    };
    let room_from_axes =
        frame.map_or(config.coordinates.room_from_axes, |frame| frame.room_from_axes);
    context.resolve_points_kind(parse_metres_per_unit(fileset), room_from_axes, origin)
}

/// Returns the normalized rectangle of the source image that a region of the 2D profile shows.
fn parse_subregion(region: &Element) -> Result<Region, ElementError> {
    if region.find("xsize").is_none() {
        return Ok(Region::FULL);
    }
    let [x, y, width, height] = region.require_numbers(["x", "y", "xsize", "ysize"])?;
    let min = dvec2(x, y);
    Ok(Region { min, max: min + DVec2::new(width, height) })
}

fn parse_camera(
    region: &Element,
    fileset: &Element,
    frame: Option<CoordinateFrame>,
    context: &ReadContext,
) -> Result<Option<FileCamera>, CalibrationFileError> {
    let Some(frustum_element) = region.find("frustum") else {
        return Ok(None);
    };
    let frustum =
        CalibrationFrustum::from_degrees(frustum_element.require_numbers(FRUSTUM_ANGLES)?)?;
    let configured_scale = context.settings.unit.map(LengthUnit::metres);
    let metres_per_unit = configured_scale.or(parse_metres_per_unit(fileset)).unwrap_or(1.0);
    // Writers store zero when they do not know the position.
    let eye = frame
        .map(|frame| frame.room_from_axes * frame.position * metres_per_unit)
        .filter(|&eye| eye != DVec3::ZERO);
    Ok(Some(FileCamera { frustum, eye }))
}

fn parse_metres_per_unit(fileset: &Element) -> Option<f64> {
    let unit_name = fileset.find_text("geometrywarpfile/geometricunit")?;
    LengthUnit::ALL
        .into_iter()
        .map(|(name, unit)| (name, unit.metres()))
        .chain([("dm", 0.1), ("yd", 0.9144)])
        .find(|(name, _)| unit_name.eq_ignore_ascii_case(name))
        .map(|(_, metres)| metres)
}

fn parse_coordinate_frame(element: &Element) -> Result<CoordinateFrame, ElementError> {
    let parse_vector = |prefix: &str| {
        let names = ["x", "y", "z"].map(|axis| format!("{prefix}{axis}"));
        element.require_numbers(names.each_ref().map(String::as_str)).map(DVec3::from)
    };
    let right = parse_vector("pitch")?;
    let down = parse_vector("yaw")?;
    let forward = parse_vector("roll")?;
    Ok(CoordinateFrame {
        room_from_axes: DMat3::from_cols(right, -down, -forward).transpose(),
        position: parse_vector("pos")?,
    })
}
