//! Tables whose rows start with the point's name or number, as surveyors' tables do.

use crate::formats::text;

/// The delimiters that allow spaces in a name. The comma is last, since it may be a decimal mark.
const NAME_DELIMITERS: &[u8] = b";|\t,";
const COORDINATE_COUNT: usize = 3;
/// Fewer rows do not show that a column counts the points.
const MIN_NUMBERED_ROW_COUNT: usize = 3;

/// Returns whether the rows among `lines` start with names, some of which may be numbers.
pub(super) fn has_row_names<'a>(lines: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut named_count = 0;
    let mut numeric_count = 0;
    let mut are_numbered = true;
    for line in lines {
        if measure_name(line).is_some() {
            named_count += 1;
        } else if let numbers @ [first, _, _, ..] = &parse_leading_fields(line)[..] {
            numeric_count += 1;
            are_numbered &= numbers.len() > COORDINATE_COUNT
                && first.fract() == 0.0
                && !split_fields(line).take(1).any(|field| field.contains(&b'.'))
                && line.contains(&b'.');
        }
    }
    named_count > numeric_count || (named_count > 0 && are_numbered)
}

/// Overwrites each row's name with the number 0, so that every row has the same numeric columns.
pub(super) fn replace_names(table: &mut [u8]) {
    for line in table.split_mut(|&byte| byte == b'\n') {
        if let Some(name_length) = measure_name(line) {
            line[..name_length].fill(b' ');
            line[name_length - 1] = b'0';
        }
    }
}

/// Returns whether `column` of `rows` counts the points: it has increasing integers, and is
/// followed by coordinates with fractions.
pub(super) fn is_point_number_column(rows: &[Vec<f64>], column: usize) -> bool {
    let has_fractions = |column: usize| rows.iter().any(|row| row[column].fract() != 0.0);
    rows.len() >= MIN_NUMBERED_ROW_COUNT
        && rows.iter().all(|row| row.len() > column + COORDINATE_COUNT)
        && rows.is_sorted_by(|first, second| first[column] < second[column])
        && !has_fractions(column)
        && has_fractions(column + 1)
        && has_fractions(column + 2)
}

/// Returns the length of the name, if `line` starts with one and three numbers follow it.
fn measure_name(line: &[u8]) -> Option<usize> {
    let first_field = split_fields(line).next()?;
    if super::is_comment(line) || text::parse_leading_numbers(first_field).next().is_some() {
        return None;
    }
    let precedes_coordinates =
        |&length: &usize| parse_leading_fields(&line[length..]).len() >= COORDINATE_COUNT;
    if let [b'"', quoted @ ..] = line {
        return memchr::memchr(b'"', quoted).map(|length| length + 2).filter(precedes_coordinates);
    }
    let delimited_length = NAME_DELIMITERS.iter().find_map(|&delimiter| {
        let mut fields = line.split(|&byte| byte == delimiter);
        let name = fields.next()?;
        // In `P1 1,5 2,5 3,5`, the commas are decimal marks.
        let is_one_word = |field: &&[u8]| text::split_words(field).count() == 1;
        let coordinate_count = fields.take(COORDINATE_COUNT).filter(is_one_word).count();
        (coordinate_count == COORDINATE_COUNT && !name.is_empty()).then_some(name.len())
    });
    let indentation = line.len() - line.trim_ascii_start().len();
    let first_word_length = text::split_words(line).next().map(|word| indentation + word.len());
    delimited_length.or(first_word_length).filter(precedes_coordinates)
}

/// Returns up to four numbers from the start of `line`. A number with a decimal comma counts as two.
fn parse_leading_fields(line: &[u8]) -> Vec<f64> {
    let numbers = split_fields(line).map_while(|field| text::parse_leading_numbers(field).next());
    numbers.take(COORDINATE_COUNT + 1).collect()
}

fn split_fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| byte.is_ascii_whitespace() || *byte == b'"' || NAME_DELIMITERS.contains(byte))
        .filter(|field| !field.is_empty())
}
