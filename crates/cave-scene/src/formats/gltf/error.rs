//! The errors of the glTF loader.

use crate::MAX_OBJECTS;
use crate::formats::resolver::DependencyError;

#[derive(Debug, thiserror::Error)]
pub(in crate::formats) enum GltfError {
    #[error("the file is glTF 1.0; convert it to 2.0 with `assimp export` or gltf-pipeline")]
    UnsupportedVersion,
    #[error("the GLB header is corrupt: its length is shorter than the header")]
    InvalidGlbLength,
    #[error("the file is corrupt or truncated: {0}")]
    InvalidGlb(gltf::Error),
    #[error("invalid glTF 2.0: {0}")]
    InvalidJson(serde_json::Error),
    #[error("the required extension {name} is not supported; export the model without it")]
    UnsupportedExtension { name: String },
    #[error(transparent)]
    Dependency(#[from] DependencyError),
    #[error("a data URI is corrupt: {0}")]
    InvalidDataUri(#[from] base64::DecodeError),
    #[error("{kind} {index} is referenced but does not exist")]
    MissingItem { kind: &'static str, index: usize },
    #[error("buffer view {index} extends past the end of its buffer; the file may be truncated")]
    BufferViewOutOfRange { index: usize },
    #[error("accessor {index} has an unknown type, or declares more data than its buffer view has")]
    InvalidAccessor { index: usize },
    #[error("the meshopt data of buffer view {index} is corrupt or truncated")]
    InvalidMeshoptData { index: usize },
    #[error("the Draco data is corrupt: {description}")]
    InvalidDracoData { description: String },
    #[error("the Draco data has {actual_count} positions, but {expected_count} are indexed")]
    DracoVertexCountMismatch { expected_count: usize, actual_count: usize },
    #[error("the animations and morph targets declare far more data than the file contains")]
    AnimationDataTooLarge,
    #[error(
        "the meshes declare far more data than the file contains; instance meshes through nodes \
         instead of sharing accessors"
    )]
    MeshDataTooLarge,
    #[error("it has no `source` image")]
    MissingTextureSource,
    #[error("a material has an invalid `alphaMode`")]
    InvalidAlphaMode,
    #[error("mesh {index}: {cause}")]
    InMesh { index: usize, cause: Box<GltfError> },
    #[error("a primitive has the vertex index {index}, but only {vertex_count} vertices")]
    InvalidVertexIndex { index: u32, vertex_count: usize },
    #[error("a primitive has an invalid `mode`")]
    InvalidPrimitiveMode,
    #[error("node {index} has two parents, or is its own ancestor")]
    InvalidHierarchy { index: usize },
    #[error("the model exceeds the limit of {MAX_OBJECTS} objects")]
    TooManyObjects,
    #[error("the model exceeds the limit of {max_count} animated vertices")]
    TooManyDeformedVertices { max_count: usize },
    #[error("animation {index} has keyframes that are missing, out of order or not finite")]
    InvalidKeyframes { index: usize },
}
