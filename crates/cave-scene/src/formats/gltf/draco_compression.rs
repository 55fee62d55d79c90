//! Decodes primitives with `KHR_draco_mesh_compression`.

use std::collections::BTreeMap;
use std::fmt::Display;

use draco_core::decode_limits::DecodeLimits;
use draco_core::status::ErrorKind;
use draco_core::{DecoderBuffer, MeshDecoder};
use gltf::json::mesh::Primitive;
use gltf::json::{Accessor, Index};
use serde::Deserialize;

use super::document::Document;
use super::error::GltfError;
use super::extensions::DRACO_COMPRESSION;
use crate::load_guard::reserve_memory;

/// The codec cannot produce this many triangle corners from one compressed byte.
const MAX_CORNERS_PER_BYTE: usize = 1100;
/// An estimate of a face's size in the mesh and in the decoder's corner tables.
const BYTES_PER_FACE: u64 = 100;
const MEMORY_PURPOSE: &str = "the Draco data";

/// The extension's properties on a primitive.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DracoExtension {
    buffer_view: u32,
    attributes: BTreeMap<String, u32>,
}

/// The decoded triangles and attributes of one primitive.
pub(super) struct DracoMesh {
    mesh: draco_core::Mesh,
    /// The Draco attribute id for each glTF semantic, such as `POSITION`.
    attribute_ids: BTreeMap<String, u32>,
}

/// One attribute of all vertices, as it is stored, before normalization.
pub(super) struct DracoAttribute {
    pub components: Vec<f32>,
    pub components_per_vertex: usize,
}

impl DracoMesh {
    /// Returns `None` if `primitive` is not compressed with Draco.
    pub fn decode(document: &Document, primitive: &Primitive) -> Result<Option<Self>, GltfError> {
        let extensions = primitive.extensions.as_ref();
        let Some(extension) = extensions.and_then(|set| set.others.get(DRACO_COMPRESSION)) else {
            return Ok(None);
        };
        let extension = DracoExtension::deserialize(extension).map_err(wrap_error)?;
        let bytes = document.get_view_bytes(Index::new(extension.buffer_view))?;
        let mesh = decode_mesh(bytes, DecodeBudget::from_accessors(document, primitive))?;
        Ok(Some(Self { mesh, attribute_ids: extension.attributes }))
    }

    pub fn vertex_count(&self) -> usize {
        self.mesh.num_points()
    }

    pub fn read_indices(&self) -> Vec<u32> {
        reserve_memory(MEMORY_PURPOSE, size_of_val(self.mesh.faces()));
        self.mesh.faces().iter().flatten().map(|index| index.0).collect()
    }

    /// Returns `None` if the compressed data has no attribute for `semantic`.
    pub fn read_attribute(&self, semantic: &str) -> Option<DracoAttribute> {
        let attribute = self.mesh.attribute_by_unique_id(*self.attribute_ids.get(semantic)?)?;
        let components_per_vertex = usize::from(attribute.num_components()).clamp(1, 4);
        // The caller copies the components into elements of up to four.
        reserve_memory(MEMORY_PURPOSE, 2 * self.vertex_count() * size_of::<[f32; 4]>());
        let components = attribute.read_f32s(self.vertex_count(), components_per_vertex);
        Some(DracoAttribute { components, components_per_vertex })
    }
}

/// The memory that a decoder may use. The decoder enforces it, because the sizes in the compressed
/// data may differ from those of the accessors.
struct DecodeBudget {
    face_count: u64,
    attribute_byte_count: u64,
}

impl DecodeBudget {
    fn from_accessors(document: &Document, primitive: &Primitive) -> Self {
        let get_count = |index: &Index<Accessor>| {
            document.root.get(*index).map_or(0, |accessor| accessor.count.0.min(u32::MAX.into()))
        };
        let element_count: u64 = primitive.attributes.values().map(get_count).sum();
        Self {
            face_count: primitive.indices.as_ref().map_or(0, get_count) / 3 + 1,
            attribute_byte_count: (element_count + 1) * size_of::<[f32; 4]>() as u64,
        }
    }
}

/// Decodes `bytes`, and doubles `budget` for as long as it is too small and memory allows it.
fn decode_mesh(bytes: &[u8], mut budget: DecodeBudget) -> Result<draco_core::Mesh, GltfError> {
    let max_count = (bytes.len() * MAX_CORNERS_PER_BYTE / 3) as u64;
    let defaults = DecodeLimits::default();
    let max_limits = defaults
        .with_max_points(defaults.max_points.min(max_count))
        .with_max_faces(defaults.max_faces.min(max_count));
    loop {
        let limits = max_limits
            .with_max_faces(max_limits.max_faces.min(budget.face_count))
            .with_max_decoded_bytes(max_limits.max_decoded_bytes.min(budget.attribute_byte_count));
        // Attributes are held both quantized and decoded.
        let byte_count = limits.max_faces * BYTES_PER_FACE + 2 * limits.max_decoded_bytes;
        reserve_memory(MEMORY_PURPOSE, byte_count as usize);
        let mut mesh = draco_core::Mesh::new();
        let mut buffer = DecoderBuffer::new(bytes).with_limits(limits);
        match MeshDecoder::new().decode(&mut buffer, &mut mesh) {
            Ok(()) => return Ok(mesh),
            Err(error) if error.kind() == ErrorKind::LimitExceeded && limits != max_limits => {
                budget.face_count = 2 * limits.max_faces;
                budget.attribute_byte_count = 2 * limits.max_decoded_bytes;
            }
            Err(error) => return Err(wrap_error(error)),
        }
    }
}

fn wrap_error(error: impl Display) -> GltfError {
    GltfError::InvalidDracoData { description: error.to_string() }
}
