//! Decimal commas, field delimiters and thousands separators in text models.
//!
//! Files are rewritten in place to use decimal points and spaces, so that the number parser needs
//! no special cases. A thousands separator is ambiguous, so it is rejected and never guessed.

use cave_room::file_io::normalize_minus_signs;

/// Besides whitespace, these separate the fields of a table. A comma may or may not.
const FIELD_DELIMITERS: &[u8] = b";|\"";
/// A table row has at least the coordinates x, y and z.
const MIN_FIELD_COUNT: usize = 3;

/// Rewrites decimal commas to points, and other commas and semicolons to spaces, in each line for
/// which `is_numeric_line` is true.
///
/// In a line that contains a point, a comma before a digit may be a thousands separator. It is left
/// unchanged, so that the parser rejects the line.
pub(super) fn normalize_decimal_commas(text: &mut [u8], is_numeric_line: impl Fn(&[u8]) -> bool) {
    let mut line_end = 0;
    while let Some(offset) = memchr::memchr2(b',', b';', &text[line_end..]) {
        let (before, after) = text.split_at(line_end + offset);
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |index| index + 1);
        line_end = before.len() + memchr::memchr(b'\n', after).unwrap_or(after.len());
        let line = &mut text[line_start..line_end];
        if is_numeric_line(line) {
            normalize_line(line);
        }
    }
}

fn normalize_line(line: &mut [u8]) {
    let has_decimal_point = line.contains(&b'.');
    for index in 0..line.len() {
        let precedes_digit = line.get(index + 1).is_some_and(u8::is_ascii_digit);
        line[index] = match line[index] {
            b';' => b' ',
            b',' if !precedes_digit => b' ',
            b',' if !has_decimal_point => b'.',
            other => other,
        };
    }
}

/// What the commas of a table mean.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CommaRole {
    DecimalMark,
    Delimiter,
}

/// Commas are decimal marks if every row of numbers that has a comma has no decimal point, has three
/// fields without splitting at commas, and has a digit after each comma.
pub(super) fn detect_comma_role<'a>(lines: impl Iterator<Item = &'a [u8]>) -> CommaRole {
    // Text may follow the numbers of a row.
    let mut rows_with_commas = lines
        .map(|line| {
            get_numeric_prefix(normalize_minus_signs(&String::from_utf8_lossy(line)).as_bytes())
                .to_vec()
        })
        .filter(|row| count_digit_runs(row) >= MIN_FIELD_COUNT && row.contains(&b','));
    if rows_with_commas.all(|row| can_have_decimal_commas(&row)) {
        CommaRole::DecimalMark
    } else {
        CommaRole::Delimiter
    }
}

fn get_numeric_prefix(line: &[u8]) -> &[u8] {
    let is_numeric = |byte: &u8| is_field_delimiter(byte) || b"0123456789+-.,eE".contains(byte);
    &line[..line.iter().take_while(|byte| is_numeric(byte)).count()]
}

fn count_digit_runs(row: &[u8]) -> usize {
    row.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty()).count()
}

fn can_have_decimal_commas(row: &[u8]) -> bool {
    !row.contains(&b'.')
        && split_fields(row).count() >= MIN_FIELD_COUNT
        && split_fields(row).all(|field| field != b",")
        && !row.array_windows().any(|&[byte, next]| byte == b',' && !next.is_ascii_digit())
}

/// Rewrites the decimal commas of a table to points, and all its delimiters to spaces.
pub(super) fn normalize_table(text: &mut [u8], comma_role: CommaRole) {
    let comma_replacement = match comma_role {
        CommaRole::DecimalMark => b'.',
        CommaRole::Delimiter => b' ',
    };
    for byte in text {
        *byte = match *byte {
            b',' => comma_replacement,
            b';' | b'|' | b'"' => b' ',
            other => other,
        };
    }
}

/// Returns whether `row` has a number like `1,000.5` or `1.000,5`, which would be parsed as two.
pub(super) fn has_thousands_separator(row: &[u8]) -> bool {
    // In a row like `100,200,312.5` the commas are the delimiters.
    let has_other_delimiters = row.contains(&b'"') || split_fields(row).count() >= MIN_FIELD_COUNT;
    has_other_delimiters
        && split_fields(row).any(|field| {
            is_grouped_number(field, b',', b'.') || is_grouped_number(field, b'.', b',')
        })
}

/// Returns whether `field` has one or more groups of three digits that each follow
/// `group_separator`, and then `decimal_mark` and a fraction.
fn is_grouped_number(field: &[u8], group_separator: u8, decimal_mark: u8) -> bool {
    let is_all_digits = |bytes: &[u8]| bytes.iter().all(u8::is_ascii_digit);
    let leading_length = field
        .iter()
        .take_while(|&&byte| byte == b'-' || byte.is_ascii_digit() || !byte.is_ascii())
        .count();
    let mut remaining = &field[leading_length..];
    let mut group_count = 0;
    while let Some(([separator, digits @ ..], after_group)) = remaining.split_first_chunk::<4>()
        && *separator == group_separator
        && is_all_digits(digits)
    {
        remaining = after_group;
        group_count += 1;
    }
    let Some(fraction) = remaining.strip_prefix(&[decimal_mark]) else { return false };
    group_count > 0 && !fraction.is_empty() && is_all_digits(fraction)
}

fn split_fields(row: &[u8]) -> impl Iterator<Item = &[u8]> {
    row.split(is_field_delimiter).filter(|field| !field.is_empty())
}

fn is_field_delimiter(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || FIELD_DELIMITERS.contains(byte)
}
