//! The second pass over an OBJ file: faces, lines and points, with their groups and materials.

use super::attributes::{AttributeCounts, split_keyword};
use crate::formats::large_polygons::PolygonTooComplex;
use crate::formats::polygons::triangulate;
use crate::formats::text::{self, InvalidLine, KeywordLine};
use crate::{CloudPoint, Topology};

/// An index that is absent or invalid. It is out of range for every list.
const NO_INDEX: u32 = u32::MAX;

/// The zero-based attribute indices of one corner of an element.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub position: u32,
    /// Out of range if the corner has no texture coordinates.
    pub uv: u32,
    /// Out of range if the corner has no normal.
    pub normal: u32,
}

pub(super) enum Statement<'a> {
    Group(&'a [u8]),
    UseMaterial(&'a [u8]),
    /// Consecutive elements of one topology, as a list of triangles, line segments or points.
    Elements {
        topology: Topology,
        corners: Vec<Corner>,
    },
}

pub(super) enum ElementError<'a> {
    /// This line has an invalid index.
    InvalidIndex(&'a [u8]),
    Polygon(PolygonTooComplex),
}

/// Parses the statements of `chunk`. `counts` are those of the attributes before the chunk, and
/// `points` are the positions of the whole file.
pub(super) fn parse_chunk<'a>(
    chunk: &'a [u8],
    mut counts: AttributeCounts,
    points: &[CloudPoint],
) -> Result<Vec<Statement<'a>>, ElementError<'a>> {
    let mut statements = Vec::new();
    let mut element = Vec::new();
    for line in text::split_lines(chunk) {
        let KeywordLine { keyword, arguments } = split_keyword(line);
        match keyword {
            b"v" => counts.positions += 1,
            b"vt" => counts.uvs += 1,
            b"vn" => counts.normals += 1,
            b"o" | b"g" => statements.push(Statement::Group(arguments.trim_ascii())),
            b"usemtl" => statements.push(Statement::UseMaterial(arguments.trim_ascii())),
            b"f" | b"l" | b"p" => {
                parse_corners(arguments, counts, points.len(), &mut element)
                    .map_err(|InvalidLine| ElementError::InvalidIndex(line))?;
                let topology = select_topology(keyword, element.len());
                if let Some(Statement::Elements { topology: last_topology, corners }) =
                    statements.last_mut()
                    && *last_topology == topology
                {
                    append_element(corners, topology, &element, points)?;
                } else {
                    let mut corners = Vec::new();
                    append_element(&mut corners, topology, &element, points)?;
                    statements.push(Statement::Elements { topology, corners });
                }
            }
            _ => {}
        }
    }
    Ok(statements)
}

/// An element with too few corners for its keyword gets the topology that its corners allow.
fn select_topology(keyword: &[u8], corner_count: usize) -> Topology {
    if keyword == b"p" || corner_count <= 1 {
        Topology::Points
    } else if keyword == b"l" || corner_count == 2 {
        Topology::Lines
    } else {
        Topology::Triangles
    }
}

/// Appends `element` to `corners`, splitting a polyline into segments and a polygon into triangles.
#[inline]
fn append_element(
    corners: &mut Vec<Corner>,
    topology: Topology,
    element: &[Corner],
    points: &[CloudPoint],
) -> Result<(), ElementError<'static>> {
    match topology {
        Topology::Lines => corners.extend(element.windows(2).flatten()),
        Topology::Triangles if element.len() > 3 => {
            let polygon: Vec<_> =
                element.iter().map(|corner| points[corner.position as usize].position).collect();
            let indices = triangulate(&polygon).map_err(ElementError::Polygon)?;
            corners.extend(indices.into_iter().map(|index| element[index]));
        }
        Topology::Triangles | Topology::Points => corners.extend_from_slice(element),
    }
    Ok(())
}

/// Replaces the content of `element` with the corners in `arguments`, up to a comment.
#[inline]
fn parse_corners(
    mut arguments: &[u8],
    counts: AttributeCounts,
    total_position_count: usize,
    element: &mut Vec<Corner>,
) -> Result<(), InvalidLine> {
    element.clear();
    while !matches!(arguments.trim_ascii_start(), [] | [b'#', ..]) {
        let corner = take_corner(&mut arguments, counts).ok_or(InvalidLine)?;
        if corner.position as usize >= total_position_count {
            return Err(InvalidLine);
        }
        element.push(corner);
    }
    Ok(())
}

/// Consumes a word like `7`, `7/8`, `7//9` or `-1/-1/-1`.
#[inline]
fn take_corner(text: &mut &[u8], counts: AttributeCounts) -> Option<Corner> {
    let mut remaining = text.trim_ascii_start();
    let position = take_index(&mut remaining, counts.positions)?;
    let mut corner = Corner { position, uv: NO_INDEX, normal: NO_INDEX };
    if let [b'/', after_slash @ ..] = remaining {
        remaining = after_slash;
        corner.uv = take_index(&mut remaining, counts.uvs)?;
    }
    if let [b'/', after_slash @ ..] = remaining {
        remaining = after_slash;
        corner.normal = take_index(&mut remaining, counts.normals)?;
        remaining = remaining.strip_prefix(b"/").unwrap_or(remaining);
    }
    if !text::is_word_boundary(remaining) {
        return None;
    }
    *text = remaining;
    Some(corner)
}

/// Consumes an index that counts from 1, or back from `count` if it is negative, and returns it
/// zero-based. Returns [`NO_INDEX`] for an empty index, and `None` on overflow.
#[inline]
fn take_index(text: &mut &[u8], count: usize) -> Option<u32> {
    let is_relative = text.first() == Some(&b'-');
    let mut remaining = &text[usize::from(is_relative)..];
    let mut number = 0_u32;
    while let [digit @ b'0'..=b'9', after_digit @ ..] = remaining {
        number = number.checked_mul(10)?.checked_add(u32::from(digit - b'0'))?;
        remaining = after_digit;
    }
    *text = remaining;
    let index =
        if is_relative { (count as u32).checked_sub(number) } else { number.checked_sub(1) };
    Some(index.unwrap_or(NO_INDEX))
}
