//! Loads point clouds from text tables (`.xyz`, `.pts`, `.asc`).
//!
//! Each row is one point, with three coordinates and optionally a name, a colour and an intensity.
//! There is no standard for these files, so the delimiter, the header and the column layout are
//! detected from the content.

mod column_layout;
mod row_names;

use cave_room::file_io::decode_lines;
use glam::DVec3;

use super::intensity::shade_by_intensity;
use super::number_format::{detect_comma_role, has_thousands_separator, normalize_table};
use super::origin::choose_origin;
use super::parallel::concatenate_chunks;
use super::point_cloud::{PointColoring, build_point_cloud};
use super::progress::ProgressReporter;
use super::text::{self, InvalidLine, SourceLine};
use crate::model::is_within_coordinate_limit;
use crate::{CloudPoint, Model};
use column_layout::ColumnLayout;

/// The limit on the title and header lines before the first row.
const MAX_HEADER_LINE_COUNT: usize = 100;
/// Detection samples this many rows at the start, and as many spread over the file.
const SAMPLE_ROW_COUNT: usize = 200;
/// Further columns are ignored.
const MAX_COLUMN_COUNT: usize = 32;

#[derive(Debug, thiserror::Error)]
pub(super) enum XyzError {
    #[error("the file is an Esri height grid; convert it with `gdal_translate -of XYZ`")]
    HeightGrid,
    #[error("{0}: a number has a thousands separator; save the file without them")]
    ThousandsSeparator(SourceLine),
    #[error("no line has three finite numbers x y z")]
    NoPoints,
    #[error("{line}: expected {column_count} columns of numbers, as in the first row")]
    InvalidRow { line: SourceLine, column_count: usize },
}

pub(super) fn load(bytes: Vec<u8>, progress: &ProgressReporter) -> Result<Model, XyzError> {
    let mut bytes = decode_lines(bytes);
    // Column names are split at the original delimiters, so these lines are copied first.
    let first_lines: Vec<_> = text::split_lines(&bytes)
        .take(MAX_HEADER_LINE_COUNT)
        .map(|line| String::from_utf8_lossy(line).to_lowercase())
        .collect();
    if first_lines.first().is_some_and(|line| line.trim_start().starts_with("ncols")) {
        return Err(XyzError::HeightGrid);
    }
    let has_row_names = row_names::has_row_names(sample_first_lines(&bytes));
    if has_row_names {
        row_names::replace_names(&mut bytes);
    }
    normalize_numbers(&mut bytes)?;

    let header_lines: Vec<_> = text::split_lines(&bytes)
        .take(MAX_HEADER_LINE_COUNT)
        .take_while(|line| parse_sample_row(line).is_none())
        .collect();
    let header_length: usize = header_lines.iter().map(|line| line.len() + 1).sum();
    let body = &bytes[header_length.min(bytes.len())..];
    let sample_rows = sample_rows(body);
    let first_row = sample_rows.first().ok_or(XyzError::NoPoints)?;
    let layout = ColumnLayout::from_header(&first_lines[..header_lines.len()], &sample_rows)
        .unwrap_or_else(|| {
            ColumnLayout::from_values(&sample_rows, find_x_column(body, has_row_names))
        });
    let column_count = first_row.len();
    let origin = find_origin(body, &layout, column_count);

    let create_error =
        |line| XyzError::InvalidRow { line: SourceLine::locate(&bytes, line), column_count };
    if let Some(&line) = header_lines.last()
        && is_corrupt_row(line, column_count)
    {
        return Err(create_error(line));
    }
    let parser = RowParser { layout, column_count, origin };
    let chunks =
        text::parse_lines_in_parallel(body, progress, |line, points| parser.parse(line, points))
            .map_err(create_error)?;
    drop(bytes);

    let mut points = concatenate_chunks(chunks);
    let count_warning = check_declared_count(&first_lines[0], points.len());
    let is_shaded =
        layout.has_intensities() && shade_by_intensity(&mut points, |point| &mut point.color);
    let coloring = if layout.has_colors() || is_shaded {
        PointColoring::FromFile
    } else {
        PointColoring::RampAlongThinnestAxis
    };
    let mut model = build_point_cloud(points, origin, coloring);
    model.warnings.extend(count_warning);
    model.warnings.extend(check_assumed_columns(&first_lines[0], &layout));
    Ok(model)
}

/// Returns the header and the first rows.
fn sample_first_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text::split_lines(bytes).take(MAX_HEADER_LINE_COUNT + SAMPLE_ROW_COUNT)
}

/// Returns the index of the first column after the point's name and number.
fn find_x_column(body: &[u8], has_row_names: bool) -> usize {
    let first_rows = Vec::from_iter(sample_first_lines(body).filter_map(parse_sample_row));
    let column = usize::from(has_row_names && first_rows.iter().all(|row| row.len() > 3));
    column + usize::from(row_names::is_point_number_column(&first_rows, column))
}

/// Chooses the origin from the first valid point.
fn find_origin(body: &[u8], layout: &ColumnLayout, column_count: usize) -> DVec3 {
    let first_position = text::split_lines(body)
        .filter_map(parse_sample_row)
        .filter(|row| row.len() == column_count)
        .map(|row| layout.read_position(&row))
        .find(|&position| is_within_coordinate_limit(position));
    choose_origin(first_position.unwrap_or_default())
}

/// Rewrites `bytes` to use decimal points, and spaces as delimiters.
fn normalize_numbers(bytes: &mut [u8]) -> Result<(), XyzError> {
    let first_lines = sample_first_lines(bytes);
    for line in first_lines.clone() {
        if !is_comment(line) && has_thousands_separator(line) {
            return Err(XyzError::ThousandsSeparator(SourceLine::locate(bytes, line)));
        }
    }
    let comma_role = detect_comma_role(first_lines);
    normalize_table(bytes, comma_role);
    Ok(())
}

/// Returns the numbers of a line that starts with at least three.
fn parse_sample_row(line: &[u8]) -> Option<Vec<f64>> {
    let row: Vec<_> = text::parse_leading_numbers(line).take(MAX_COLUMN_COUNT).collect();
    (row.len() >= 3).then_some(row)
}

/// Samples the whole of `body`, because a scan may start with uniform points, such as black sky.
fn sample_rows(body: &[u8]) -> Vec<Vec<f64>> {
    let spread_lines = (1..SAMPLE_ROW_COUNT).filter_map(|index| {
        let offset = body.len() * index / SAMPLE_ROW_COUNT;
        // The first line after an arbitrary offset is incomplete.
        text::split_lines(&body[offset..]).nth(1)
    });
    text::split_lines(body)
        .take(SAMPLE_ROW_COUNT)
        .chain(spread_lines)
        .filter_map(parse_sample_row)
        .filter(|row| row[..3].iter().all(|number| number.is_finite()))
        .collect()
}

/// Returns whether `line` is a row with one invalid cell, which must not be skipped as a title.
fn is_corrupt_row(line: &[u8], column_count: usize) -> bool {
    let word_count = text::split_words(line).count();
    let number_count =
        text::split_words(line).filter_map(|word| text::parse_leading_numbers(word).next()).count();
    number_count + 1 >= column_count && word_count <= column_count + 1 && !is_comment(line)
}

/// A comment starts with `#` or `/`. A spreadsheet's error value, such as `#DIV/0!`, is not one.
fn is_comment(line: &[u8]) -> bool {
    let first_word = text::split_words(line).next().unwrap_or_default();
    let is_error_value = matches!(first_word, b"#N/A" | [b'#', b'A'..=b'Z', .., b'!' | b'?']);
    matches!(first_word, [b'#' | b'/', ..]) && !is_error_value
}

/// Returns a warning if `first_line` is the point count of a `.pts` file, and points are missing.
fn check_declared_count(first_line: &str, actual_count: usize) -> Option<String> {
    let declared_count: usize = first_line.trim().parse().ok()?;
    (declared_count > actual_count).then(|| {
        format!(
            "the first line declares {declared_count} points, but the file contains \
             {actual_count}; it may be truncated"
        )
    })
}

/// Returns a warning if `layout` is a guess. A point count in `first_line` marks a `.pts` file,
/// whose columns have a fixed order.
fn check_assumed_columns(first_line: &str, layout: &ColumnLayout) -> Option<String> {
    let columns = layout.assumed_columns?;
    first_line.trim().parse::<usize>().is_err().then(|| {
        format!(
            "the columns are ambiguous, and were read as `{columns}`; if they are not, add a first \
             line with their names, such as `x y z r g b`"
        )
    })
}

struct RowParser {
    layout: ColumnLayout,
    column_count: usize,
    origin: DVec3,
}

impl RowParser {
    /// Appends the point in `line`, if there is one, to `points`.
    #[inline]
    fn parse(&self, line: &[u8], points: &mut Vec<CloudPoint>) -> Result<(), InvalidLine> {
        let mut row = [0.0; MAX_COLUMN_COUNT];
        let mut number_count = 0;
        for (cell, number) in row.iter_mut().zip(text::parse_leading_numbers(line)) {
            *cell = number;
            number_count += 1;
        }
        if number_count != self.column_count {
            // Each scan in a `.pts` file starts with its point count.
            let is_point_count =
                number_count == 1 && text::split_words(line).count() == 1 && !line.contains(&b'.');
            let is_ignored = is_point_count || is_comment(line) || line.trim_ascii().is_empty();
            return if is_ignored { Ok(()) } else { Err(InvalidLine) };
        }
        let position = self.layout.read_position(&row);
        points.push(CloudPoint {
            position: (position - self.origin).as_vec3().into(),
            color: self.layout.read_color(&row),
        });
        Ok(())
    }
}
