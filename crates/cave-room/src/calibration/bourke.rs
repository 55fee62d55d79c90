//! Reads Paul Bourke's warp meshes: a mesh type, a grid size, then `x y u v i` for each point.

use glam::{UVec2, vec2, vec3};

use super::Calibration;
use super::error::CalibrationFileError;
use super::grid::{Grid, GridPoint};
use super::read_context::ReadContext;
use crate::config::Region;
use crate::file_io;

/// The format's own viewers multiply the gamma-encoded signal by `i`, not the linear light.
const INTENSITY_GAMMA: f32 = 2.2;
const POLAR_MESH: f32 = 1.0;
const RECTANGULAR_MESH: f32 = 2.0;

/// A line that is not blank.
struct MeshLine {
    line_number: u64,
    /// `None` if the line has a field that is not a number.
    numbers: Option<Vec<f32>>,
}

pub(super) fn read_calibration(
    text: &str,
    context: &mut ReadContext,
) -> Result<Calibration, CalibrationFileError> {
    // A title may precede the header.
    let mut lines = parse_lines(text).skip_while(|line| line.numbers.is_none());
    let type_line = lines.next().and_then(|line| line.numbers);
    let size_line = lines.next().and_then(|line| line.numbers);
    let Some(&[mesh_type @ (POLAR_MESH | RECTANGULAR_MESH)]) = type_line.as_deref() else {
        return Err(CalibrationFileError::BourkeHeader);
    };
    let Some(&[column_count, row_count]) = size_line.as_deref() else {
        return Err(CalibrationFileError::BourkeHeader);
    };
    let size = Grid::validate_size(column_count.into(), row_count.into())?;
    let points: Vec<GridPoint> = lines.map(parse_point).collect::<Result<_, _>>()?;
    if points.len() != size.element_product() as usize {
        return Err(CalibrationFileError::BourkePointCount {
            point_count: points.len(),
            column_count: size.x,
            row_count: size.y,
        });
    }

    let mut grid = Grid { size, points };
    normalize_raster_positions(&mut grid, context);
    context.notes.push(format!("the intensities multiply a signal of gamma {INTENSITY_GAMMA}"));
    if mesh_type == POLAR_MESH {
        grid = close_polar_mesh(&grid);
    }
    Ok(Calibration::from_grid(grid, context.resolve_uv_kind(None, Region::FULL)?))
}

fn parse_lines(text: &str) -> impl Iterator<Item = MeshLine> {
    let is_separator = |character: char| character.is_whitespace() || character == ';';
    let lines = text.lines().zip(1..).map(move |(line, line_number)| {
        let numbers = line
            .split(is_separator)
            .filter(|field| !field.is_empty())
            .map(|field| file_io::parse_decimal(field.trim_end_matches(',')))
            .collect();
        MeshLine { line_number, numbers }
    });
    lines.filter(|line| line.numbers.as_ref().is_none_or(|numbers| !numbers.is_empty()))
}

fn parse_point(line: MeshLine) -> Result<GridPoint, CalibrationFileError> {
    let Some(&[x, y, u, v, intensity]) = line.numbers.as_deref() else {
        return Err(CalibrationFileError::BourkeRow { line_number: line.line_number });
    };
    if intensity >= 0.0 {
        let intensity = intensity.powf(INTENSITY_GAMMA);
        Ok(GridPoint { raster: vec2(x, y), value: vec3(u, v, 0.0), intensity })
    } else {
        Ok(GridPoint::MISSING)
    }
}

/// Maps the file's raster positions to 0..1. In the file, X spans ± the image's aspect ratio and
/// Y spans ±1.
fn normalize_raster_positions(grid: &mut Grid, context: &mut ReadContext) {
    let max_x = grid.points.iter().map(|point| point.raster.x.abs()).fold(0.0, f32::max);
    let configured_ratio = context.image_size.map(|size| size.x as f32 / size.y as f32);
    let description = format!("the image's aspect ratio is {max_x:.3}");
    let aspect_ratio =
        context.setting_or_default(configured_ratio, max_x, &description, "resolution");
    for point in &mut grid.points {
        point.raster = point.raster / vec2(aspect_ratio, 1.0) / 2.0 + 0.5;
    }
}

/// Appends a copy of the first column, since the last column of a polar mesh joins the first.
fn close_polar_mesh(grid: &Grid) -> Grid {
    let rows = grid.points.chunks(grid.size.x as usize);
    let points = rows.flat_map(|row| row.iter().chain(&row[..1])).copied().collect();
    Grid { size: grid.size + UVec2::X, points }
}
