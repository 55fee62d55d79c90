//! Tokenizes line-based text formats, and parses their lines in parallel.

use std::fmt;

use cave_room::file_io::normalize_minus_signs;
use glam::DVec3;
use rayon::prelude::*;

use super::parallel::collect_in_order;
use super::progress::ProgressReporter;

/// The approximate size of the chunks that threads parse.
const CHUNK_BYTES: usize = 1 << 20;
/// Error messages quote at most this many bytes of a line.
const MAX_EXCERPT_BYTES: usize = 80;

/// Consumes the first word of `text` if it is a number. Otherwise leaves `text` unchanged.
#[inline]
pub(super) fn take_number(text: &mut &[u8]) -> Option<f64> {
    let trimmed = text.trim_ascii_start();
    let (number, length) = match fast_float2::parse_partial(trimmed) {
        Ok((number, length)) if is_word_boundary(&trimmed[length..]) => (number, length),
        _ if trimmed.is_empty() => return None,
        _ => parse_unicode_number(trimmed).or_else(|| parse_microsoft_non_finite(trimmed))?,
    };
    *text = &trimmed[length..];
    Some(number)
}

/// Parses the first word of `text` as a number with Unicode minus signs, and returns its length too.
#[cold]
fn parse_unicode_number(text: &[u8]) -> Option<(f64, usize)> {
    let word = split_words(text).next().filter(|word| !word.is_ascii())?;
    let number = normalize_minus_signs(str::from_utf8(word).ok()?).parse().ok()?;
    Some((number, word.len()))
}

/// Returns NaN and the length of the first word of `text`, if that is a non-finite number as
/// Microsoft's C runtime prints it, such as `-nan(ind)` or `1.#INF00`.
#[cold]
fn parse_microsoft_non_finite(text: &[u8]) -> Option<(f64, usize)> {
    let word = split_words(text).next()?;
    let magnitude = word.strip_prefix(b"-").unwrap_or(word).to_ascii_lowercase();
    (magnitude.starts_with(b"nan(") || magnitude.starts_with(b"1.#"))
        .then_some((f64::NAN, word.len()))
}

/// Consumes three numbers from the start of `text`.
#[inline]
pub(super) fn take_vector(text: &mut &[u8]) -> Option<DVec3> {
    let x = take_number(text)?;
    let y = take_number(text)?;
    let z = take_number(text)?;
    Some(DVec3::new(x, y, z))
}

/// Returns whether `remaining` is empty or starts with whitespace.
#[inline]
pub(super) fn is_word_boundary(remaining: &[u8]) -> bool {
    remaining.first().is_none_or(u8::is_ascii_whitespace)
}

/// Returns the numbers at the start of `line`, up to the first word that is not a number.
pub(super) fn parse_leading_numbers(mut line: &[u8]) -> impl Iterator<Item = f64> {
    std::iter::from_fn(move || take_number(&mut line))
}

pub(super) fn split_words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Returns the lines of `text`, without their line feeds.
pub(super) fn split_lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let end = memchr::memchr(b'\n', text).unwrap_or(text.len());
        let line = &text[..end];
        text = &text[text.len().min(end + 1)..];
        Some(line)
    })
}

/// A line of an OBJ or MTL file.
pub(super) struct KeywordLine<'a> {
    /// The first word.
    pub keyword: &'a [u8],
    /// The remainder of the line, including its leading whitespace.
    pub arguments: &'a [u8],
}

/// Splits `line` after its first word. A word that equals one of `known_keywords` in any letter
/// case is replaced by that spelling.
#[inline]
pub(super) fn split_keyword<'a>(
    line: &'a [u8],
    known_keywords: &[&'static str],
) -> KeywordLine<'a> {
    let line = line.trim_ascii_start();
    let word_length = line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len());
    let (word, arguments) = line.split_at(word_length);
    let known_keyword = known_keywords
        .iter()
        .map(|keyword| keyword.as_bytes())
        .find(|keyword| keyword.eq_ignore_ascii_case(word));
    KeywordLine { keyword: known_keyword.unwrap_or(word), arguments }
}

/// The number and the beginning of a line, for error messages.
#[derive(Debug)]
pub(super) struct SourceLine {
    number: usize,
    excerpt: String,
}

impl SourceLine {
    /// Locates `line`, which must be a subslice of `text`.
    pub fn locate(text: &[u8], line: &[u8]) -> Self {
        let offset = line.as_ptr().addr() - text.as_ptr().addr();
        let number = 1 + memchr::memchr_iter(b'\n', &text[..offset]).count();
        Self { number, excerpt: extract_excerpt(line) }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {} ({:?})", self.number, self.excerpt)
    }
}

/// Returns the beginning of `line`, for an error message.
pub(super) fn extract_excerpt(line: &[u8]) -> String {
    String::from_utf8_lossy(&line[..line.len().min(MAX_EXCERPT_BYTES)]).trim().to_owned()
}

/// Splits `text` at line ends into chunks of about [`CHUNK_BYTES`].
pub(super) fn split_into_chunks(mut text: &[u8]) -> Vec<&[u8]> {
    let mut chunks = Vec::new();
    while !text.is_empty() {
        let line_feed = text.get(CHUNK_BYTES..).and_then(|tail| memchr::memchr(b'\n', tail));
        let length = line_feed.map_or(text.len(), |offset| CHUNK_BYTES + offset + 1);
        let (chunk, remaining) = text.split_at(length);
        chunks.push(chunk);
        text = remaining;
    }
    chunks
}

/// The error of a line parser. Its caller knows the line, and what was expected of it.
pub(super) struct InvalidLine;

/// Calls `parse_line` with each line of `text` and the output of that line's chunk, and returns the
/// outputs of all chunks in file order. The error is the first line that `parse_line` rejects.
pub(super) fn parse_lines_in_parallel<'a, T: Default + Send>(
    text: &'a [u8],
    progress: &ProgressReporter,
    parse_line: impl Fn(&'a [u8], &mut T) -> Result<(), InvalidLine> + Sync,
) -> Result<Vec<T>, &'a [u8]> {
    let parse_chunk = |chunk: &'a [u8]| {
        let mut output = T::default();
        for line in split_lines(chunk) {
            parse_line(line, &mut output).map_err(|InvalidLine| line)?;
        }
        progress.add_completed(chunk.len() as u64);
        Ok(output)
    };
    collect_in_order(split_into_chunks(text).into_par_iter().map(parse_chunk))
}
