//! Rewrites MTL files in the dialect that ufbx accepts.

use crate::formats::number_format::normalize_decimal_commas;
use crate::formats::text::{self, KeywordLine};

/// The keywords whose arguments are numbers.
const NUMERIC_KEYWORDS: [&str; 11] =
    ["Ka", "Kd", "Ks", "Ke", "Ns", "d", "Tr", "Tf", "Pr", "Pm", "illum"];
/// The keywords whose argument is a material name or a file name.
const NAME_KEYWORDS: [&str; 9] =
    ["newmtl", "map_Kd", "map_Ke", "map_d", "map_opacity", "map_Tr", "map_bump", "bump", "norm"];
/// The values of `illum` with which the transmission filter `Tf` applies.
const TRANSPARENT_ILLUMINATION_MODELS: [f64; 4] = [4.0, 6.0, 7.0, 9.0];

/// Returns the rewritten lines of all `files`.
pub(super) fn normalize_lines(files: &mut [Vec<u8>]) -> Vec<Vec<u8>> {
    for file in &mut *files {
        normalize_decimal_commas(file, is_numeric_line);
    }
    let keywords = [&NUMERIC_KEYWORDS[..], &NAME_KEYWORDS].concat();
    let lines: Vec<_> = files
        .iter()
        .flat_map(|file| text::split_lines(file))
        .map(|line| text::split_keyword(line, &keywords))
        .collect();
    let mut normalized_lines = Vec::new();
    for material_lines in lines.chunk_by(|_, next_line| next_line.keyword != b"newmtl") {
        let other_lines = material_lines.iter().filter(|line| line.keyword != b"d");
        normalized_lines.extend(other_lines.map(normalize_line));
        let opacity = read_opacity(material_lines);
        normalized_lines.extend(opacity.map(|opacity| format!("d {opacity}").into_bytes()));
    }
    normalized_lines
}

fn normalize_line(line: &KeywordLine) -> Vec<u8> {
    match (line.keyword, line.arguments.trim_ascii_end()) {
        // ufbx rejects the unnamed material that Blender writes.
        (b"newmtl", []) => b"newmtl unnamed".to_vec(),
        (b"map_opacity", arguments) => [b"map_d", arguments].concat(),
        (keyword, arguments) => [keyword, arguments].concat(),
    }
}

/// Returns one material's opacity: `d`, else the complement of `Tr`, else the mean of `Tf`, which
/// Maya writes instead. ufbx reads only `d`.
fn read_opacity(material_lines: &[KeywordLine]) -> Option<f64> {
    let read_numbers = |keyword: &[u8]| {
        let line = material_lines.iter().rfind(|line| line.keyword == keyword);
        let arguments = line.map_or(&[][..], |line| line.arguments.trim_ascii_start());
        text::parse_leading_numbers(arguments.strip_prefix(b"-halo").unwrap_or(arguments))
    };
    let read_filter_opacity = || {
        let illumination_model = read_numbers(b"illum").next()?;
        let mean = read_numbers(b"Tf").sum::<f64>() / read_numbers(b"Tf").count() as f64;
        (TRANSPARENT_ILLUMINATION_MODELS.contains(&illumination_model) && mean > 0.0)
            .then_some(mean)
    };
    let transparency = read_numbers(b"Tr").next();
    read_numbers(b"d")
        .next()
        .or(transparency.map(|transparency| 1.0 - transparency))
        .or_else(read_filter_opacity)
}

fn is_numeric_line(line: &[u8]) -> bool {
    let keyword = text::split_keyword(line, &NUMERIC_KEYWORDS).keyword;
    NUMERIC_KEYWORDS.iter().any(|numeric_keyword| numeric_keyword.as_bytes() == keyword)
}
