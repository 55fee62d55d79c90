//! Decodes text files whose names are in a legacy encoding, such as GBK, Shift JIS or Latin-1.

use std::borrow::Cow;

use cave_room::file_io::decode_lines;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, WINDOWS_1252};

/// The encoding is detected from at most this many lines that are not UTF-8.
const DETECTION_LINE_COUNT: usize = 1000;

/// Decodes all files of one model with the same legacy encoding, so that their names match.
#[derive(Default)]
pub(super) struct TextDecoder {
    /// `None` until a file has a line that is not UTF-8.
    legacy_encoding: Option<&'static Encoding>,
}

impl TextDecoder {
    /// Like [`decode_lines`], but lines that are not UTF-8 are decoded instead of being replaced.
    pub fn decode(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        if Encoding::for_bom(&bytes).is_some() || is_utf_8(&bytes) {
            return decode_lines(bytes);
        }
        let lines = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        let encoding = *self.legacy_encoding.get_or_insert_with(|| detect_encoding(lines.clone()));
        let mut text = Vec::with_capacity(bytes.len());
        for line in lines {
            if is_utf_8(line) {
                text.extend_from_slice(line);
            } else {
                text.extend_from_slice(decode_line(line, encoding).as_bytes());
            }
        }
        decode_lines(text)
    }

    /// Returns the name under which a directory listing shows the file `name`, if the file system
    /// stores it in the legacy encoding too.
    pub fn get_undecoded_file_name(&self, name: &str) -> Option<String> {
        let (bytes, ..) = self.legacy_encoding?.encode(name);
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn is_utf_8(bytes: &[u8]) -> bool {
    Encoding::utf8_valid_up_to(bytes) == bytes.len()
}

fn detect_encoding<'a>(lines: impl Iterator<Item = &'a [u8]>) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    for line in lines.filter(|line| !is_utf_8(line)).take(DETECTION_LINE_COUNT) {
        detector.feed(line, false);
    }
    detector.guess(None, Utf8Detection::Deny)
}

/// A line that is malformed in `encoding` is decoded as Windows-1252, which maps each byte to its
/// own character, so different names stay different.
fn decode_line<'a>(line: &'a [u8], encoding: &'static Encoding) -> Cow<'a, str> {
    encoding
        .decode_without_bom_handling_and_without_replacement(line)
        .unwrap_or_else(|| WINDOWS_1252.decode_without_bom_handling(line).0)
}
