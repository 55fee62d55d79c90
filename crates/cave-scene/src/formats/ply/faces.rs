//! Triangulates the `face` or `tristrips` element of a PLY file.

use glam::vec2;

use super::colors::ColorProperties;
use super::element::Element;
use super::error::PlyError;
use super::rows::PlyRow;
use crate::formats::large_polygons::PolygonTooComplex;
use crate::formats::parallel::concatenate_chunks;
use crate::formats::polygons::triangulate;
use crate::{Mesh, Topology, Vertex};

/// The index that ends one triangle strip and starts the next.
const STRIP_RESTART_INDEX: f64 = -1.0;
/// A face's `texnumber` is stored as `u` of this otherwise unused UV set, so that it survives
/// welding, and so that faces with different textures do not share vertices.
const TEXTURE_NUMBER_UV_SET: usize = 1;

/// The triangles of one chunk of rows.
#[derive(Default)]
struct TriangleChunk {
    indices: Vec<u32>,
    /// One vertex for each index, if faces have their own colours or texture coordinates.
    corners: Vec<Vertex>,
    invalid_index: Option<f64>,
    polygon_error: Option<PolygonTooComplex>,
}

struct FaceReader<'a> {
    vertices: &'a [Vertex],
    is_strip: bool,
    indices_property: usize,
    uvs_property: Option<usize>,
    texture_number_property: Option<usize>,
    colors: Option<ColorProperties>,
}

/// Builds a mesh of triangles. With `face_colors`, those replace the colours of `vertices`.
pub(super) fn build_triangle_mesh(
    faces: Element,
    vertices: Vec<Vertex>,
    face_colors: Option<ColorProperties>,
    warnings: &mut Vec<String>,
) -> Result<Mesh, PlyError> {
    let reader = FaceReader {
        vertices: &vertices,
        is_strip: faces.name() == "tristrips",
        indices_property: faces
            .find_property(&["vertex_indices", "vertex_index"])
            .ok_or_else(|| faces.create_missing_properties_error("`vertex_indices`"))?,
        uvs_property: faces.find_property(&["texcoord"]),
        texture_number_property: faces.find_property(&["texnumber"]),
        colors: face_colors,
    };
    let used_properties =
        [Some(reader.indices_property), reader.uvs_property, reader.texture_number_property];
    let color_properties = face_colors.into_iter().flat_map(ColorProperties::list_properties);
    let used_properties = used_properties.into_iter().flatten().chain(color_properties);
    warnings.extend(faces.describe_unused_properties(used_properties));
    let chunks = faces.fold_chunks(|row, chunk| reader.add_face(row, chunk))?;
    if let Some(index) = chunks.iter().find_map(|chunk| chunk.invalid_index) {
        return Err(PlyError::InvalidFaceIndex { index, vertex_count: vertices.len() });
    }
    if let Some(error) = chunks.iter().find_map(|chunk| chunk.polygon_error) {
        return Err(error.into());
    }
    let (index_chunks, corner_chunks) =
        chunks.into_iter().map(|chunk| (chunk.indices, chunk.corners)).unzip();
    let indices = concatenate_chunks(index_chunks);
    let corners: Vec<Vertex> = concatenate_chunks(corner_chunks);
    if corners.is_empty() {
        return Ok(Mesh::new(Topology::Triangles, vertices, indices, 0));
    }
    let (vertex_count, welded_indices) = meshopt::generate_vertex_remap(&corners, None);
    let welded_vertices = meshopt::remap_vertex_buffer(&corners, vertex_count, &welded_indices);
    Ok(Mesh::new(Topology::Triangles, welded_vertices, welded_indices, 0))
}

impl FaceReader<'_> {
    #[inline]
    fn add_face(&self, row: &PlyRow, chunk: &mut TriangleChunk) {
        let indices = row.get_list(self.indices_property);
        if let Some(&index) = indices.iter().find(|&&index| !self.is_valid_index(index)) {
            chunk.invalid_index = Some(index);
        } else if self.is_strip {
            self.add_strips(row, indices, chunk);
        } else if indices.len() == 3 {
            self.add_corners(row, indices, 0..3, chunk);
        } else if indices.len() > 3 {
            let polygon: Vec<_> =
                indices.iter().map(|&index| self.vertices[index as usize].position).collect();
            match triangulate(&polygon) {
                Ok(corners) => self.add_corners(row, indices, corners, chunk),
                Err(error) => chunk.polygon_error = Some(error),
            }
        }
    }

    #[inline]
    fn is_valid_index(&self, index: f64) -> bool {
        (0.0..self.vertices.len() as f64).contains(&index)
            || (self.is_strip && index == STRIP_RESTART_INDEX)
    }

    fn add_strips(&self, row: &PlyRow, indices: &[f64], chunk: &mut TriangleChunk) {
        let mut strip_start = 0;
        for (last, &index) in indices.iter().enumerate() {
            if index == STRIP_RESTART_INDEX {
                strip_start = last + 1;
            }
            let Some(triangle_number) = last.checked_sub(strip_start + 2) else { continue };
            // Every second triangle of a strip has the opposite winding.
            let corners = if triangle_number.is_multiple_of(2) {
                [last - 2, last - 1, last]
            } else {
                [last - 1, last - 2, last]
            };
            self.add_corners(row, indices, corners, chunk);
        }
    }

    /// Appends triangle corners. Each of `corners` is a position in `indices`, the row's index list.
    #[inline]
    fn add_corners(
        &self,
        row: &PlyRow,
        indices: &[f64],
        corners: impl IntoIterator<Item = usize>,
        chunk: &mut TriangleChunk,
    ) {
        let has_corner_attributes = self.uvs_property.is_some() || self.colors.is_some();
        for corner in corners {
            chunk.indices.push(indices[corner] as u32);
            if has_corner_attributes {
                let vertex = self.vertices[indices[corner] as usize];
                chunk.corners.push(self.apply_face_attributes(vertex, row, corner));
            }
        }
    }

    fn apply_face_attributes(&self, mut vertex: Vertex, row: &PlyRow, corner: usize) -> Vertex {
        if let Some(property) = self.uvs_property {
            let (uvs, _) = row.get_list(property).as_chunks();
            if let Some(&[u, v]) = uvs.get(corner) {
                vertex = vertex.with_uv(0, vec2(u as f32, 1.0 - v as f32));
            }
        }
        if let Some(property) = self.texture_number_property {
            vertex.uv[TEXTURE_NUMBER_UV_SET] = [row.get_scalar(property) as f32, 0.0];
        }
        if let Some(colors) = self.colors {
            vertex.color = colors.read_color(row);
        }
        vertex
    }
}

/// Splits `mesh` into one mesh for each texture, whose material index is the texture's number.
pub(super) fn split_by_texture(mesh: Mesh, texture_count: usize) -> Vec<Mesh> {
    if texture_count < 2 {
        return vec![mesh];
    }
    let mut indices_by_texture = vec![Vec::new(); texture_count];
    for primitive in mesh.indices.chunks(mesh.topology.indices_per_primitive()) {
        let [texture_number, _] = mesh.vertices[primitive[0] as usize].uv[TEXTURE_NUMBER_UV_SET];
        indices_by_texture[(texture_number as usize).min(texture_count - 1)].extend(primitive);
    }
    indices_by_texture
        .into_iter()
        .enumerate()
        .map(|(material, indices)| Mesh { material, ..mesh.extract_submesh(indices) })
        .collect()
}
