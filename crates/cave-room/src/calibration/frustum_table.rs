//! Reads domeprojection's frustum table, which `frustum` may name for a file of any format.

use crate::config::{CalibrationFrustum, FrustumAngleError};
use crate::file_io::{self, CsvError};

/// The columns, in the order of [`CalibrationFrustum::from_degrees`].
const COLUMN_NAMES: [&str; 7] = ["heading", "pitch", "bank", "left", "right", "bottom", "top"];
const LEFT_COLUMN: usize = 3;
const RIGHT_COLUMN: usize = 4;

#[derive(Debug, thiserror::Error)]
pub(super) enum FrustumTableError {
    #[error(transparent)]
    Csv(#[from] CsvError),
    #[error("the table has no row below its header")]
    NoRows,
    #[error("the frustum {0}")]
    Angles(#[from] FrustumAngleError),
}

/// Parses the table's first row, and adds to `notes` if the left angle has to be negated.
pub(super) fn parse_frustum(
    text: &str,
    notes: &mut Vec<String>,
) -> Result<CalibrationFrustum, FrustumTableError> {
    let mut rows = file_io::parse_csv_rows(text, &COLUMN_NAMES, COLUMN_NAMES.len())?;
    let row = rows.next().ok_or(FrustumTableError::NoRows)?;
    let mut degrees = [0.0; COLUMN_NAMES.len()];
    for (column, angle) in degrees.iter_mut().enumerate() {
        *angle = row.parse_number(column)?;
    }
    if degrees[LEFT_COLUMN] >= degrees[RIGHT_COLUMN] {
        degrees[LEFT_COLUMN] *= -1.0;
        notes.push(format!(
            "the frustum's left angle is negated to {:.3}°, since its width must be positive",
            degrees[LEFT_COLUMN]
        ));
    }
    Ok(CalibrationFrustum::from_degrees(degrees)?)
}
