//! Parses the header of a PLY file, with `ply-rs-bw`.

use ply_rs_bw::parser::Parser;
use ply_rs_bw::ply::{DefaultElement, ElementDef, Encoding};

use super::error::PlyError;

const MAX_HEADER_BYTES: usize = 1 << 20;

pub(super) struct Header {
    pub encoding: Encoding,
    /// The elements that have at least one row, in file order.
    pub elements: Vec<ElementDef>,
    /// The images named by `TextureFile` comments, in the order of their `texnumber`.
    pub texture_names: Vec<String>,
    /// Whether MeshLab wrote the file. It stores a vertex alpha that it does not display.
    pub is_from_meshlab: bool,
    /// The length of the header, including the line feed after `end_header`.
    pub byte_count: usize,
}

pub(super) fn parse_header(bytes: &[u8]) -> Result<Header, PlyError> {
    let byte_count = measure_header(bytes).ok_or(PlyError::MissingEndHeader)?;
    let text = String::from_utf8_lossy(&bytes[..byte_count]);

    // Exporters add arbitrary lines to a header, not always as comments, which the parser rejects.
    let mut declarations = String::from("ply\n");
    for line in text.lines() {
        let keyword = line.split_whitespace().next();
        if matches!(keyword, Some("format" | "element" | "property" | "end_header")) {
            declarations.push_str(line.trim());
            declarations.push('\n');
        }
    }
    let header =
        Parser::<DefaultElement>::new().read_ply_header(&mut declarations.as_bytes()).map_err(
            |error| PlyError::InvalidHeader { description: error.to_string().replace('\n', " ") },
        )?;

    let texture_names = text
        .lines()
        .filter_map(|line| line.split_once("TextureFile"))
        .map(|(_, name)| name.trim().to_owned())
        .collect();
    let elements = header.elements.into_values().filter(|element| element.count > 0).collect();
    let is_from_meshlab = text.contains("VCGLIB generated");
    Ok(Header { encoding: header.encoding, elements, texture_names, is_from_meshlab, byte_count })
}

fn measure_header(bytes: &[u8]) -> Option<usize> {
    let searched_bytes = &bytes[..bytes.len().min(MAX_HEADER_BYTES)];
    let keyword_offset = memchr::memmem::find(searched_bytes, b"end_header")?;
    let line_length = memchr::memchr(b'\n', &bytes[keyword_offset..])? + 1;
    Some(keyword_offset + line_length)
}
