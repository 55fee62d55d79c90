//! Detects which columns of a point table hold the position, the colour and the intensity.

use glam::{DVec2, DVec3};

use crate::PackedColor;
use crate::formats::intensity::{INTENSITY_NAMES, pack_intensity};

const HEADER_DELIMITERS: [char; 4] = [',', ';', '|', '\t'];
/// The accepted lowercase names of three columns.
type ColumnNames = [&'static [&'static str]; 3];
const POSITION_NAMES: ColumnNames =
    [&["x", "easting", "east"], &["y", "northing", "north"], &["z", "elevation", "height"]];
const COLOR_NAMES: ColumnNames = [&["r", "red"], &["g", "green"], &["b", "blue"]];
/// Three columns are a normal if their length differs from 1 by less than this in every row.
const NORMAL_LENGTH_TOLERANCE: f64 = 0.02;
/// The smallest difference of mean correlations that tells a colour channel from an intensity.
const MIN_CORRELATION_DIFFERENCE: f64 = 0.25;
const MIN_CORRELATED_ROW_COUNT: usize = 50;

/// The factors that scale a colour channel to the range from 0 to 255.
const UNIT_RANGE_SCALE: f64 = 255.0;
const EIGHT_BIT_SCALE: f64 = 1.0;
const SIXTEEN_BIT_SCALE: f64 = 1.0 / 257.0;

#[derive(Clone, Copy)]
pub(super) struct ColumnLayout {
    /// The column indices of x, y and z.
    position: [usize; 3],
    color: Option<ColorColumns>,
    /// It is `None` if there are colours.
    intensity: Option<usize>,
    /// The names of the columns, if the values would fit another layout too.
    pub assumed_columns: Option<&'static str>,
}

#[derive(Clone, Copy)]
struct ColorColumns {
    /// The column indices of red, green and blue.
    indices: [usize; 3],
    /// Scales the values to the range from 0 to 255.
    scale: f64,
}

impl ColumnLayout {
    /// Uses the first of the lowercase `header_lines` that names the coordinates. `sample_rows` must
    /// not be empty.
    pub fn from_header(header_lines: &[String], sample_rows: &[Vec<f64>]) -> Option<Self> {
        header_lines.iter().find_map(|line| {
            let names = split_column_names(line);
            let names = names.get(..sample_rows[0].len())?;
            let position = find_columns(names, POSITION_NAMES)?;
            let color = find_columns(names, COLOR_NAMES).map(|indices| ColorColumns {
                indices,
                scale: detect_color_scale(sample_rows, indices).unwrap_or(UNIT_RANGE_SCALE),
            });
            let intensity = names.iter().position(|name| INTENSITY_NAMES.contains(name));
            Some(Self::new(position, color, intensity, sample_rows))
        })
    }

    /// Assumes that the coordinates start at `x_column`. The colour follows directly, or after an
    /// intensity, or after a normal. `sample_rows` must not be empty.
    pub fn from_values(sample_rows: &[Vec<f64>], x_column: usize) -> Self {
        let column_count = sample_rows[0].len();
        let after_position = x_column + 3;
        let after_intensity = after_position + 1;
        let after_normal = after_position + 3;
        let mut assumed_columns = None;
        let mut starts_with_intensity = false;
        if column_count == after_intensity + 3 {
            let detected = detect_leading_intensity(sample_rows, after_position);
            assumed_columns = detected.is_none().then_some("x y z intensity r g b");
            starts_with_intensity = detected.unwrap_or(true);
        }
        let starts_with_normal = are_normals(sample_rows, list_three_columns(after_position));
        let red_candidates: &[usize] = if starts_with_normal {
            &[after_normal]
        } else if starts_with_intensity {
            &[after_intensity, after_position, after_normal]
        } else {
            &[after_position, after_intensity, after_normal]
        };
        let color = red_candidates.iter().copied().map(list_three_columns).find_map(|indices| {
            Some(ColorColumns { indices, scale: detect_color_scale(sample_rows, indices)? })
        });
        if starts_with_normal {
            // Saturated colours from 0 to 1 have unit length too.
            let has_negative_value =
                |row: &Vec<f64>| row[after_position..].iter().any(|&value| value < 0.0);
            let is_certain = color.is_some() || sample_rows.iter().any(has_negative_value);
            assumed_columns = (!is_certain).then_some("x y z nx ny nz");
        }
        let intensity = Some(if starts_with_normal { after_normal } else { after_position })
            .filter(|&column| column < column_count);
        let layout = Self::new(list_three_columns(x_column), color, intensity, sample_rows);
        Self { assumed_columns, ..layout }
    }

    /// Uses `intensity` only if `color` is missing or has no information.
    fn new(
        position: [usize; 3],
        color: Option<ColorColumns>,
        intensity: Option<usize>,
        sample_rows: &[Vec<f64>],
    ) -> Self {
        let intensity = intensity.filter(|&column| {
            color.is_none_or(|color| {
                is_placeholder_color(sample_rows, color.indices)
                    && !is_constant(sample_rows, column)
            })
        });
        Self {
            position,
            color: color.filter(|_| intensity.is_none()),
            intensity,
            assumed_columns: None,
        }
    }

    pub fn has_colors(&self) -> bool {
        self.color.is_some()
    }

    pub fn has_intensities(&self) -> bool {
        self.intensity.is_some()
    }

    #[inline]
    pub fn read_position(&self, row: &[f64]) -> DVec3 {
        DVec3::from(self.position.map(|column| row[column]))
    }

    /// Returns the colour or the packed intensity, or black if the table has neither.
    #[inline]
    pub fn read_color(&self, row: &[f64]) -> PackedColor {
        if let Some(column) = self.intensity {
            return pack_intensity(row[column]);
        }
        PackedColor::from_srgb(match self.color {
            Some(color) => color.indices.map(|column| (row[column] * color.scale + 0.5) as u8),
            None => [0; 3],
        })
    }
}

/// Returns the first word of each field of a header, without quotes or a unit like `(m)`.
fn split_column_names(line: &str) -> Vec<&str> {
    let line = line.trim_start_matches(['#', '/', ' ']).trim_end();
    if line.contains(HEADER_DELIMITERS) {
        line.split(HEADER_DELIMITERS).map(extract_column_name).collect()
    } else {
        let fields = line.split_whitespace().filter(|field| !field.starts_with(['(', '[']));
        fields.map(extract_column_name).collect()
    }
}

fn extract_column_name(field: &str) -> &str {
    field.trim_start_matches([' ', '"']).split([' ', '"', '(', '[']).next().unwrap_or_default()
}

fn find_columns(names: &[&str], accepted_names: ColumnNames) -> Option<[usize; 3]> {
    let [first, second, third] =
        accepted_names.map(|synonyms| names.iter().position(|name| synonyms.contains(name)));
    Some([first?, second?, third?])
}

fn read_vector(row: &[f64], indices: [usize; 3]) -> Option<DVec3> {
    let [x, y, z] = indices.map(|column| row.get(column).copied());
    Some(DVec3::new(x?, y?, z?))
}

fn are_normals(sample_rows: &[Vec<f64>], indices: [usize; 3]) -> bool {
    let is_normal = |vector: DVec3| (vector.length() - 1.0).abs() < NORMAL_LENGTH_TOLERANCE;
    sample_rows.iter().all(|row| read_vector(row, indices).is_some_and(is_normal))
}

/// Returns whether the four columns from `first` are `intensity r g b`, as opposed to `r g b` with an
/// intensity or alpha after it. Returns `None` if the values fit both.
fn detect_leading_intensity(sample_rows: &[Vec<f64>], first: usize) -> Option<bool> {
    let last = first + 3;
    if is_constant(sample_rows, last) {
        let is_placeholder = is_placeholder_color(sample_rows, list_three_columns(first + 1));
        return Some(is_placeholder && !is_constant(sample_rows, first));
    }
    let scales =
        [first, first + 1].map(|red| detect_color_scale(sample_rows, list_three_columns(red)));
    match scales {
        [Some(leading), Some(trailing)] if leading == trailing => {}
        // An intensity with a larger range would change the scale of the colour that includes it.
        [leading, trailing] => return Some(trailing >= leading),
    }
    if sample_rows.len() < MIN_CORRELATED_ROW_COUNT {
        return None;
    }
    // A colour's channels correlate with each other more than with an intensity.
    let [first_correlation, last_correlation] = [first, last].map(|column| {
        let [second, third] = [first + 1, first + 2]
            .map(|middle| compute_correlation(sample_rows, [column, middle]).abs());
        second.midpoint(third)
    });
    let difference = last_correlation - first_correlation;
    (difference.abs() > MIN_CORRELATION_DIFFERENCE).then_some(difference > 0.0)
}

/// Returns Pearson's correlation coefficient of two `columns`, or zero if one is constant.
fn compute_correlation(sample_rows: &[Vec<f64>], columns: [usize; 2]) -> f64 {
    let read_pair = |row: &Vec<f64>| Some(DVec2::new(*row.get(columns[0])?, *row.get(columns[1])?));
    let pairs = Vec::from_iter(sample_rows.iter().filter_map(read_pair));
    let mean = pairs.iter().sum::<DVec2>() / pairs.len() as f64;
    let covariance: f64 = pairs.iter().map(|pair| (pair - mean).element_product()).sum();
    let variances: DVec2 = pairs.iter().map(|pair| (pair - mean).powf(2.0)).sum();
    covariance / variances.element_product().sqrt().max(f64::MIN_POSITIVE)
}

fn is_constant(sample_rows: &[Vec<f64>], column: usize) -> bool {
    sample_rows.iter().all(|row| row.get(column) == sample_rows[0].get(column))
}

/// Returns whether the columns `indices` hold one grey in every row, as they do in the export of a
/// scan without colours.
fn is_placeholder_color(sample_rows: &[Vec<f64>], indices: [usize; 3]) -> bool {
    let grey = sample_rows[0].get(indices[0]).map(|&level| DVec3::splat(level));
    grey.is_some() && sample_rows.iter().all(|row| read_vector(row, indices) == grey)
}

fn list_three_columns(first: usize) -> [usize; 3] {
    [first, first + 1, first + 2]
}

/// Returns the scale for [`ColorColumns`], or `None` if these columns cannot hold a colour.
fn detect_color_scale(sample_rows: &[Vec<f64>], indices: [usize; 3]) -> Option<f64> {
    let mut are_integers = true;
    let mut max_value: f64 = 0.0;
    for row in sample_rows {
        let values = read_vector(row, indices)?;
        if !values.cmpge(DVec3::ZERO).all() {
            return None;
        }
        are_integers &= values.fract() == DVec3::ZERO;
        max_value = max_value.max(values.max_element());
    }
    if are_normals(sample_rows, indices) {
        return None;
    }
    match max_value {
        ..=1.0 => Some(UNIT_RANGE_SCALE),
        ..=255.0 if are_integers => Some(EIGHT_BIT_SCALE),
        ..=65535.0 if are_integers => Some(SIXTEEN_BIT_SCALE),
        _ => None,
    }
}
