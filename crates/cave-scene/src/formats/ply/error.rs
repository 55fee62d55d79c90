//! The errors of the PLY loader.

use crate::formats::large_polygons::PolygonTooComplex;

#[derive(Debug, thiserror::Error)]
pub(in crate::formats) enum PlyError {
    #[error("the file is truncated or is not a PLY file: `end_header` is missing")]
    MissingEndHeader,
    #[error("invalid header: {description}")]
    InvalidHeader { description: String },
    #[error(
        "the file is truncated: it contains fewer than the {declared_count} rows of \
         `{element_name}` that it declares"
    )]
    MissingRows { element_name: String, declared_count: usize },
    #[error("a row of `{element_name}` does not match the header: {excerpt:?}")]
    InvalidRow { element_name: String, excerpt: String },
    #[error("the element `{element_name}` needs the properties {property_names}")]
    MissingProperties { element_name: String, property_names: &'static str },
    #[error("the {splat_count} compressed splats need more than {chunk_count} rows of `chunk`")]
    MissingSplatChunks { splat_count: usize, chunk_count: usize },
    #[error("a face has the vertex index {index}, but there are only {vertex_count} vertices")]
    InvalidFaceIndex { index: f64, vertex_count: usize },
    #[error(transparent)]
    Polygon(#[from] PolygonTooComplex),
    #[error("an edge has the vertex index {index}, but there are only {vertex_count} vertices")]
    InvalidEdgeIndex { index: u32, vertex_count: usize },
}
