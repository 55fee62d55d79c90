//! A parsed glTF with its buffers, and checked access to its items by index.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use gltf::json::root::Get;
use gltf::json::{self, Index};

use super::container::read_uri;
use super::error::GltfError;
use super::{extensions, meshopt_compression};
use crate::formats::dependency_search::DependencyKind;
use crate::formats::resolver::FileResolver;

/// Meshes may declare this many indices in addition to one for each byte of the buffers.
const BASE_INDEX_LIMIT: usize = 100_000_000;
/// With Draco compression, meshes may declare this many indices for each byte instead.
const DRACO_INDICES_PER_BYTE: usize = 30;
/// Animations and morph targets, which are often sparse, may declare this many elements, plus
/// [`ANIMATION_ELEMENTS_PER_BYTE`] for each byte of the buffers.
const BASE_ANIMATION_ELEMENT_LIMIT: usize = 10_000_000;
const ANIMATION_ELEMENTS_PER_BYTE: usize = 30;

pub(super) struct Document<'a> {
    pub root: json::Root,
    /// A buffer that is unused, or is only a fallback for compressed data, is empty.
    buffers: Vec<Cow<'a, [u8]>>,
    /// The content of the meshopt-compressed buffer views, by view index.
    decompressed_views: BTreeMap<usize, Vec<u8>>,
}

impl<'a> Document<'a> {
    /// Reads and decompresses the buffers of `root`. `binary_chunk` is the `BIN` chunk of a GLB.
    pub fn load(
        root: json::Root,
        binary_chunk: Option<Cow<'a, [u8]>>,
        resolver: &mut FileResolver,
    ) -> Result<Self, GltfError> {
        let buffers = read_buffers(&root, binary_chunk, resolver)?;
        let decompressed_views =
            meshopt_compression::decompress_views(&root.buffer_views, &buffers)?;
        let document = Self { root, buffers, decompressed_views };
        document.check_declared_sizes()?;
        Ok(document)
    }

    /// Returns the item at `index`. `kind` names its type in the error message.
    pub fn get<T>(&self, index: Index<T>, kind: &'static str) -> Result<&T, GltfError>
    where
        json::Root: Get<T>,
    {
        let index_value = index.value();
        self.root.get(index).ok_or(GltfError::MissingItem { kind, index: index_value })
    }

    /// Returns the bytes of a buffer view, after any decompression.
    pub fn get_view_bytes(&self, index: Index<json::buffer::View>) -> Result<&[u8], GltfError> {
        if let Some(bytes) = self.decompressed_views.get(&index.value()) {
            return Ok(bytes);
        }
        let view = self.get(index, "buffer view")?;
        let offset = view.byte_offset.unwrap_or_default().0 as usize;
        let length = view.byte_length.0 as usize;
        self.buffers
            .get(view.buffer.value())
            .and_then(|buffer| buffer.get(offset..)?.get(..length))
            .ok_or(GltfError::BufferViewOutOfRange { index: index.value() })
    }

    /// Returns the total size of the buffers and the decompressed views.
    pub fn count_data_bytes(&self) -> usize {
        let buffer_bytes: usize = self.buffers.iter().map(|buffer| buffer.len()).sum();
        let decompressed_bytes: usize = self.decompressed_views.values().map(Vec::len).sum();
        buffer_bytes + decompressed_bytes
    }

    /// Accessors can be shared, so a small file can declare far more data than fits in memory.
    fn check_declared_sizes(&self) -> Result<(), GltfError> {
        let data_bytes = self.count_data_bytes();
        let primitives = self.root.meshes.iter().flat_map(|mesh| &mesh.primitives);

        let keyframe_accessors = self.root.animations.iter().flat_map(|animation| {
            let channels = animation.channels.iter();
            channels
                .filter_map(|channel| animation.samplers.get(channel.sampler.value()))
                .flat_map(|sampler| [sampler.input, sampler.output])
        });
        let morph_accessors = primitives
            .clone()
            .flat_map(|primitive| primitive.targets.iter().flatten())
            .filter_map(|target| target.positions.or(target.normals));
        let animation_limit =
            BASE_ANIMATION_ELEMENT_LIMIT + ANIMATION_ELEMENTS_PER_BYTE * data_bytes;
        if self.count_elements(keyframe_accessors.chain(morph_accessors)) > animation_limit as u128
        {
            return Err(GltfError::AnimationDataTooLarge);
        }

        // A primitive without indices has one for each element of any attribute.
        let index_accessors = primitives.filter_map(|primitive| {
            primitive.indices.or_else(|| primitive.attributes.values().next().copied())
        });
        let uses_draco =
            self.root.extensions_used.iter().any(|name| name == extensions::DRACO_COMPRESSION);
        let indices_per_byte = if uses_draco { DRACO_INDICES_PER_BYTE } else { 1 };
        let index_limit = BASE_INDEX_LIMIT + indices_per_byte * data_bytes;
        if self.count_elements(index_accessors) > index_limit as u128 {
            return Err(GltfError::MeshDataTooLarge);
        }
        Ok(())
    }

    fn count_elements(&self, accessors: impl Iterator<Item = Index<json::Accessor>>) -> u128 {
        let accessors = accessors.filter_map(|index| self.root.get(index));
        accessors.map(|accessor| u128::from(accessor.count.0)).sum()
    }
}

/// Reads only the buffers that are used, so that a model cannot attach unrelated files.
fn read_buffers<'a>(
    root: &json::Root,
    mut binary_chunk: Option<Cow<'a, [u8]>>,
    resolver: &mut FileResolver,
) -> Result<Vec<Cow<'a, [u8]>>, GltfError> {
    let used_indices = list_used_buffers(root);
    let mut buffers = Vec::with_capacity(root.buffers.len());
    for (index, buffer) in (0..).zip(&root.buffers) {
        let mut extensions = buffer.extensions.iter().flat_map(|set| set.others.values());
        let is_fallback = extensions.any(|extension| extension["fallback"] == true);
        let bytes = if is_fallback || !used_indices.contains(&index) {
            Cow::default()
        } else if let Some(uri) = &buffer.uri {
            Cow::Owned(read_uri(uri, DependencyKind::Buffer, resolver)?)
        } else {
            binary_chunk.take().unwrap_or_default()
        };
        buffers.push(bytes);
    }
    Ok(buffers)
}

/// Returns the indices of the buffers that a view references, directly or in an extension.
fn list_used_buffers(root: &json::Root) -> BTreeSet<u64> {
    let mut indices = BTreeSet::new();
    for view in &root.buffer_views {
        indices.insert(view.buffer.value() as u64);
        let extensions = view.extensions.iter().flat_map(|set| set.others.values());
        indices.extend(extensions.filter_map(|extension| extension["buffer"].as_u64()));
    }
    indices
}
