//! CSV tables with named columns, as trackers and calibration tools export them.

use std::rc::Rc;

use csv::StringRecord;

use super::text::parse_decimal;

/// The supported delimiters, in order of preference.
const DELIMITERS: &[u8] = b",;\t| ";
/// The exclusive limit of a cell's absolute value.
const MAX_MAGNITUDE: f64 = 1e12;

/// An invalid CSV table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CsvError {
    /// No row contains the names of all required columns.
    #[error("no header has all of the columns {}", required_columns.join(","))]
    MissingHeader {
        /// The names that the header must contain.
        required_columns: Vec<String>,
    },
    /// A cell is not a finite number.
    #[error("line {line_number}: `{column_name}` is \"{cell}\", not a number")]
    InvalidNumber {
        /// The line of the cell, from 1.
        line_number: u64,
        /// The name of the cell's column.
        column_name: String,
        /// The text of the cell.
        cell: String,
    },
}

struct Column<'a> {
    name: &'a str,
    /// The index of the column in the file, or `None` if the header lacks it.
    field_index: Option<usize>,
}

/// A data row. Cells are addressed by an index into the `column_names` of [`parse_csv_rows`].
pub struct CsvRow<'a> {
    record: StringRecord,
    columns: Rc<[Column<'a>]>,
    header_length: usize,
}

impl CsvRow<'_> {
    /// Returns the row's line in the file, from 1.
    pub fn line_number(&self) -> u64 {
        self.record.position().map_or(0, csv::Position::line)
    }

    /// Returns whether the row has a cell for each column of the header.
    pub fn has_all_cells(&self) -> bool {
        self.record.len() >= self.header_length
    }

    /// Returns the text of a cell, which is empty if the table or the row lacks that column.
    pub fn get_cell(&self, column_index: usize) -> &str {
        let field_index = self.columns[column_index].field_index;
        field_index.and_then(|index| self.record.get(index)).unwrap_or_default()
    }

    /// Parses a cell as a finite number, with a decimal point or comma.
    pub fn parse_number(&self, column_index: usize) -> Result<f64, CsvError> {
        let cell = self.get_cell(column_index);
        match parse_decimal::<f64>(cell) {
            Some(number) if number.abs() < MAX_MAGNITUDE => Ok(number),
            _ => Err(CsvError::InvalidNumber {
                line_number: self.line_number(),
                column_name: self.columns[column_index].name.into(),
                cell: cell.into(),
            }),
        }
    }
}

/// Returns the data rows of a table whose header contains the first `required_count` of
/// `column_names`, in any order and letter case.
///
/// Title rows above the header, unit rows below it, empty rows and other columns are skipped.
pub fn parse_csv_rows<'a>(
    text: &'a str,
    column_names: &[&'a str],
    required_count: usize,
) -> Result<impl Iterator<Item = CsvRow<'a>> + use<'a>, CsvError> {
    let required_names = &column_names[..required_count];
    let Some(header) = detect_header(text, required_names) else {
        let required_columns = required_names.iter().map(|&name| name.into()).collect();
        return Err(CsvError::MissingHeader { required_columns });
    };
    let columns: Rc<[Column]> = column_names
        .iter()
        .map(|&name| Column { name, field_index: find_field(&header.record, name) })
        .collect();
    let header_length = header.record.len();
    Ok(read_records(text, header.delimiter)
        .skip(header.record_index + 1)
        .filter(|record| !record.as_slice().is_empty())
        .skip_while(|record| !record.as_slice().bytes().any(|byte| byte.is_ascii_digit()))
        .map(move |record| CsvRow { record, columns: Rc::clone(&columns), header_length }))
}

struct Header {
    delimiter: u8,
    record_index: usize,
    record: StringRecord,
}

/// Finds the first delimiter that splits some record into all of `required_names`.
fn detect_header(text: &str, required_names: &[&str]) -> Option<Header> {
    for &delimiter in DELIMITERS {
        for (record_index, record) in read_records(text, delimiter).enumerate() {
            if required_names.iter().all(|name| find_field(&record, name).is_some()) {
                return Some(Header { delimiter, record_index, record });
            }
        }
    }
    None
}

fn find_field(record: &StringRecord, name: &str) -> Option<usize> {
    record.iter().position(|field| field.eq_ignore_ascii_case(name))
}

fn read_records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_pairs(text: &str) -> Result<Vec<[f64; 2]>, CsvError> {
        parse_csv_rows(text, &["x", "y"], 2)?
            .map(|row| Ok([row.parse_number(0)?, row.parse_number(1)?]))
            .collect()
    }

    #[test]
    fn delimiter_is_detected_from_the_header() {
        for text in ["x,y\n1.5,2", "Y;X\n2;1,5", "x\ty\n1.5\t2", "x|y\n1.5|2", "x y\n1.5 2"] {
            assert_eq!(parse_pairs(text), Ok(vec![[1.5, 2.0]]), "{text:?}");
        }
    }

    #[test]
    fn title_unit_and_empty_rows_are_skipped() {
        let text = "Take 1\nx,y,comment\nmm,mm,\n1,2,first\n,,\n3,4\n";
        assert_eq!(parse_pairs(text), Ok(vec![[1.0, 2.0], [3.0, 4.0]]));
    }

    #[test]
    fn missing_column_is_reported() {
        let required_columns = vec!["x".into(), "y".into()];
        assert_eq!(parse_pairs("x,z\n1,2"), Err(CsvError::MissingHeader { required_columns }));
    }

    #[test]
    fn invalid_number_is_reported_with_line_and_column() {
        let expected =
            CsvError::InvalidNumber { line_number: 3, column_name: "y".into(), cell: "inf".into() };
        assert_eq!(parse_pairs("x,y\n1,2\n3,inf"), Err(expected));
    }
}
