//! The first pass over an OBJ file: positions, colours, texture coordinates and normals.

use std::collections::BTreeSet;

use glam::{DVec3, Vec2, Vec3};

use crate::formats::progress::ProgressReporter;
use crate::formats::text::{self, InvalidLine, KeywordLine};
use crate::{CloudPoint, PackedColor};

/// The most frequent keywords come first, because they are compared in this order.
const KEYWORDS: [&str; 10] = ["v", "f", "vt", "vn", "l", "p", "o", "g", "usemtl", "mtllib"];
/// The statements that affect the picture, but are not read.
const IGNORED_KEYWORDS: [&str; 4] = ["curv", "surf", "call", "usemap"];
/// A vertex colour with a larger channel ranges from 0 to 255, and any other from 0 to 1.
const MAX_UNIT_RANGE_CHANNEL: f64 = 1.5;

#[inline]
pub(super) fn split_keyword(line: &[u8]) -> KeywordLine<'_> {
    text::split_keyword(line, &KEYWORDS)
}

/// The lists that the indices of elements refer to.
#[derive(Default)]
pub(super) struct VertexAttributes {
    /// The position and colour of each `v` line.
    pub points: Vec<CloudPoint>,
    pub uvs: Vec<Vec2>,
    pub normals: Vec<Vec3>,
    pub has_colors: bool,
}

/// The lengths of the attribute lists at some line, from which negative indices count back.
#[derive(Clone, Copy)]
pub(super) struct AttributeCounts {
    pub positions: usize,
    pub uvs: usize,
    pub normals: usize,
}

/// The result of the first pass.
#[derive(Default)]
pub(super) struct ParsedAttributes<'a> {
    pub attributes: VertexAttributes,
    /// The counts before each chunk of [`text::split_into_chunks`].
    pub chunk_offsets: Vec<AttributeCounts>,
    /// The arguments of each `mtllib` line.
    pub library_names: Vec<&'a [u8]>,
    /// The entries of [`IGNORED_KEYWORDS`] that the file uses.
    pub ignored_keywords: BTreeSet<&'static str>,
}

/// Parses all attributes, with positions relative to `origin`. The error is an invalid `v` line.
pub(super) fn parse_attributes<'a>(
    bytes: &'a [u8],
    origin: DVec3,
    progress: &ProgressReporter,
) -> Result<ParsedAttributes<'a>, &'a [u8]> {
    let chunks = text::parse_lines_in_parallel(bytes, progress, |line, chunk: &mut Chunk| {
        chunk.parse_line(line, origin)
    })?;
    let mut parsed = ParsedAttributes::default();
    let mut polypaint_colors = Vec::new();
    let attributes = &mut parsed.attributes;
    for chunk in chunks {
        parsed.chunk_offsets.push(AttributeCounts {
            positions: attributes.points.len(),
            uvs: attributes.uvs.len(),
            normals: attributes.normals.len(),
        });
        attributes.points.extend(chunk.attributes.points);
        attributes.uvs.extend(chunk.attributes.uvs);
        attributes.normals.extend(chunk.attributes.normals);
        attributes.has_colors |= chunk.attributes.has_colors;
        polypaint_colors.extend(chunk.polypaint_colors);
        parsed.library_names.extend(chunk.library_names);
        parsed.ignored_keywords.extend(chunk.ignored_keywords);
    }
    for (point, color) in attributes.points.iter_mut().zip(polypaint_colors) {
        point.color = color;
    }
    Ok(parsed)
}

/// What one thread has parsed from a chunk of lines.
#[derive(Default)]
struct Chunk<'a> {
    attributes: VertexAttributes,
    /// ZBrush's vertex colours, which it writes in `#MRGB` comments in the order of the positions.
    polypaint_colors: Vec<PackedColor>,
    library_names: Vec<&'a [u8]>,
    ignored_keywords: BTreeSet<&'static str>,
}

impl<'a> Chunk<'a> {
    fn parse_line(&mut self, line: &'a [u8], origin: DVec3) -> Result<(), InvalidLine> {
        let KeywordLine { keyword, mut arguments } = split_keyword(line);
        let attributes = &mut self.attributes;
        match keyword {
            b"v" => {
                let position = text::take_vector(&mut arguments).ok_or(InvalidLine)?;
                let color = text::take_vector(&mut arguments)
                    .map(|srgb| pack_vertex_color(srgb, text::take_number(&mut arguments)));
                attributes.has_colors |= color.is_some();
                attributes.points.push(CloudPoint {
                    position: (position - origin).as_vec3().into(),
                    color: color.unwrap_or(PackedColor::WHITE),
                });
            }
            b"vn" => {
                // Exporters write values like `1.#QNAN` here, which is no reason to reject a model.
                let normal = text::take_vector(&mut arguments).unwrap_or_default();
                attributes.normals.push(normal.as_vec3());
            }
            b"vt" => {
                let u = text::take_number(&mut arguments).unwrap_or(0.0);
                let v = text::take_number(&mut arguments).unwrap_or(0.0);
                attributes.uvs.push(Vec2::new(u as f32, v as f32));
            }
            b"#MRGB" => {
                let (entries, _) = arguments.trim_ascii().as_chunks();
                self.polypaint_colors.extend(entries.iter().map_while(parse_polypaint_color));
                attributes.has_colors = true;
            }
            b"mtllib" => self.library_names.push(arguments.trim_ascii()),
            b"f" => {}
            _ => {
                let ignored = IGNORED_KEYWORDS.into_iter().find(|name| name.as_bytes() == keyword);
                self.ignored_keywords.extend(ignored);
            }
        }
        Ok(())
    }
}

fn pack_vertex_color(srgb: DVec3, alpha: Option<f64>) -> PackedColor {
    let bytes = if srgb.max_element() > MAX_UNIT_RANGE_CHANNEL { srgb } else { srgb * 255.0 };
    let alpha = alpha
        .map_or(1.0, |alpha| if alpha > MAX_UNIT_RANGE_CHANNEL { alpha / 255.0 } else { alpha });
    PackedColor::from_srgb((bytes + 0.5).as_u8vec3().into()).with_alpha(alpha as f32)
}

/// Parses the hexadecimal digits `MMRRGGBB`, and ignores the mask `MM`.
fn parse_polypaint_color(digits: &[u8; 8]) -> Option<PackedColor> {
    let value = u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    let [_mask, srgb @ ..] = value.to_be_bytes();
    Some(PackedColor::from_srgb(srgb))
}
