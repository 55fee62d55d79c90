//! Text decoding and decimal number parsing.

use std::borrow::Cow;
use std::str::FromStr;

/// What word processors and typeset tables write for a minus: the minus sign, the hyphen, the
/// non-breaking hyphen, the figure dash, the en dash, and the small and full-width hyphen-minus.
const UNICODE_MINUS_SIGNS: [char; 7] =
    ['\u{2212}', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{fe63}', '\u{ff0d}'];

/// Decodes the content of a text file to UTF-8 whose lines end in LF or CRLF.
///
/// A byte-order mark selects the encoding, and malformed sequences become U+FFFD, so `bytes` must
/// not be binary data. Plain UTF-8 is returned in the same allocation: a model may be gigabytes.
pub fn decode_lines(bytes: Vec<u8>) -> Vec<u8> {
    let (decoded, ..) = encoding_rs::UTF_8.decode(&bytes);
    let is_unchanged = matches!(decoded, Cow::Borrowed(text) if text.len() == bytes.len());
    let mut text = if is_unchanged { bytes } else { decoded.into_owned().into_bytes() };
    normalize_line_endings(&mut text);
    text
}

/// Converts CR line endings (classic Mac OS) to LF. Text that contains any LF is not changed.
pub(crate) fn normalize_line_endings(text: &mut [u8]) {
    if text.contains(&b'\n') {
        return;
    }
    for byte in text {
        if *byte == b'\r' {
            *byte = b'\n';
        }
    }
}

/// Replaces each Unicode minus sign in `text` with the ASCII one.
pub fn normalize_minus_signs(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.replace(UNICODE_MINUS_SIGNS, "-").into() }
}

/// Parses a number whose decimal mark is a point or a comma. Thousands separators are not
/// supported: `1,000` is 1. NaN and infinity are accepted, so the caller checks the range.
pub fn parse_decimal<T: FromStr>(text: &str) -> Option<T> {
    normalize_minus_signs(text).replace(',', ".").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_lines_does_not_copy_plain_utf_8() {
        let bytes = "g Küche\n".as_bytes().to_vec();
        let address = bytes.as_ptr();
        let decoded = decode_lines(bytes);
        assert_eq!(decoded.as_ptr(), address);
    }

    #[test]
    fn decode_lines_decodes_by_byte_order_mark() {
        let marked = "\u{feff}g Küche\n";
        let utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [marked.as_bytes().to_vec(), utf_16] {
            assert_eq!(decode_lines(bytes), "g Küche\n".as_bytes());
        }
    }

    #[test]
    fn decode_lines_replaces_malformed_bytes() {
        assert_eq!(decode_lines(b"g K\xfcche\n".to_vec()), "g K\u{fffd}che\n".as_bytes());
    }

    #[test]
    fn carriage_returns_are_converted_only_without_line_feeds() {
        assert_eq!(decode_lines(b"1\r2\r".to_vec()), b"1\n2\n");
        assert_eq!(decode_lines(b"1\r\n2\r".to_vec()), b"1\r\n2\r");
    }

    #[test]
    fn parse_decimal_accepts_one_decimal_mark() {
        let cases = [
            ("1.5", Some(1.5)),
            ("-1,5e1", Some(-15.0)),
            ("\u{2212}15e\u{2212}1", Some(-1.5)),
            ("1,000", Some(1.0)),
            ("1,000.5", None),
            ("1,2,3", None),
            ("", None),
        ];
        for (text, expected) in cases {
            assert_eq!(parse_decimal::<f64>(text), expected, "{text:?}");
        }
    }
}
