//! Reads domeprojection's CSV tables: a 2D warp, or the 3D shape of a screen.

use glam::{DVec2, DVec3, Vec2, dvec2};

use super::Calibration;
use super::error::CalibrationFileError;
use super::grid::{Grid, GridPoint};
use super::read_context::ReadContext;
use crate::config::{LengthUnit, Region, UpAxis};
use crate::file_io::{self, CsvError, CsvRow};

/// Only a shape table has the last column.
const COLUMN_NAMES: [&str; 7] = ["column", "row", "x", "y", "u", "v", "z"];
const GRID_COLUMN: usize = 0;
const GRID_ROW: usize = 1;
const X_COLUMN: usize = 2;
const Y_COLUMN: usize = 3;
const U_COLUMN: usize = 4;
const V_COLUMN: usize = 5;
const Z_COLUMN: usize = 6;

/// Points may be missing, but a grid with more than this many cells for each point is rejected.
const MAX_CELLS_PER_POINT: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum TableKind {
    /// `x, y` is the raster position, and `u, v` the position in the source image.
    Warp,
    /// `u, v` is the raster position, and `x, y, z` the point on the screen.
    Shape,
}

struct IndexedPoint {
    /// The column and the row in the grid, both non-negative integers.
    index: DVec2,
    point: GridPoint,
}

pub(super) fn read_calibration(
    text: &str,
    context: &mut ReadContext,
) -> Result<Calibration, CalibrationFileError> {
    let mut table_kind = TableKind::Warp;
    let mut indexed_points = Vec::new();
    for row in file_io::parse_csv_rows(text, &COLUMN_NAMES, COLUMN_NAMES.len() - 1)? {
        if !row.get_cell(Z_COLUMN).is_empty() {
            table_kind = TableKind::Shape;
        }
        let point = parse_point(&row, table_kind)?;
        let index = dvec2(row.parse_number(GRID_COLUMN)?, row.parse_number(GRID_ROW)?);
        if index.min_element() < 0.0 || index != index.round() {
            return Err(CalibrationFileError::CsvGridIndex { line_number: row.line_number() });
        }
        indexed_points.push(IndexedPoint { index, point });
    }
    let grid = assemble_grid(&indexed_points)?;
    let value_kind = match table_kind {
        TableKind::Warp => context.resolve_uv_kind(None, Region::FULL)?,
        TableKind::Shape => {
            let configured_scale = context.settings.unit.map(LengthUnit::metres);
            let scale =
                context.setting_or_default(configured_scale, 1e-3, "the points are in mm", "units");
            context.resolve_points_kind(Some(scale), UpAxis::Z.room_from_axes(), DVec3::ZERO)
        }
    };
    Ok(Calibration::from_grid(grid, value_kind))
}

fn parse_point(row: &CsvRow, table_kind: TableKind) -> Result<GridPoint, CsvError> {
    let position = dvec2(parse_cell(row, X_COLUMN)?, parse_cell(row, Y_COLUMN)?);
    let uv = flip_vertically(dvec2(parse_cell(row, U_COLUMN)?, parse_cell(row, V_COLUMN)?));
    Ok(match table_kind {
        TableKind::Warp => {
            GridPoint { raster: flip_vertically(position), value: uv.extend(0.0), intensity: 1.0 }
        }
        TableKind::Shape => {
            let value = position.extend(parse_cell(row, Z_COLUMN)?).as_vec3();
            GridPoint { raster: uv, value, intensity: 1.0 }
        }
    })
}

/// Parses a number. Any spelling of NaN marks a point that was not measured.
fn parse_cell(row: &CsvRow, column: usize) -> Result<f64, CsvError> {
    if row.get_cell(column).to_lowercase().contains("nan") {
        Ok(f64::NAN)
    } else {
        row.parse_number(column)
    }
}

/// Moves the origin of normalized coordinates from the upper left to the lower left.
fn flip_vertically(position: DVec2) -> Vec2 {
    dvec2(position.x, 1.0 - position.y).as_vec2()
}

fn assemble_grid(indexed_points: &[IndexedPoint]) -> Result<Grid, CalibrationFileError> {
    let max_index = indexed_points.iter().map(|entry| entry.index).fold(DVec2::NEG_ONE, DVec2::max);
    let size = Grid::validate_size(max_index.x + 1.0, max_index.y + 1.0)?;
    let cell_count = size.element_product() as usize;
    if cell_count > MAX_CELLS_PER_POINT * indexed_points.len() {
        return Err(CalibrationFileError::CsvTooSparse {
            point_count: indexed_points.len(),
            column_count: size.x,
            row_count: size.y,
        });
    }
    let mut points = vec![GridPoint::MISSING; cell_count];
    for IndexedPoint { index, point } in indexed_points {
        points[(index.y * f64::from(size.x) + index.x) as usize] = *point;
    }
    Ok(Grid { size, points })
}
