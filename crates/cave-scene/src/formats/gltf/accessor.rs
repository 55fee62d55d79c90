//! Reads glTF accessors of any component type, including interleaved and sparse ones.
//!
//! Several functions take a `selection`: the ascending indices of the elements to read, or `None`
//! for all. Many primitives may each use a few elements of one long accessor.

use bytemuck::pod_read_unaligned;
use gltf::json::accessor::sparse::Sparse;
use gltf::json::accessor::{Accessor, ComponentType};
use gltf::json::validation::Checked::Valid;
use gltf::json::{Index, buffer};
use rayon::prelude::*;

use super::document::Document;
use super::error::GltfError;
use crate::PARALLEL_CHUNK_SIZE;
use crate::load_guard::reserve_memory;

/// An accessor without a buffer view is all zeros, so no data bounds its count. It may have this
/// many elements in addition to one for each byte of the buffers.
const BASE_ZERO_ELEMENT_LIMIT: usize = 1 << 16;

/// Reads elements as `N` floats each. A component that the accessor does not have is 1.
pub(super) fn read_floats<const N: usize>(
    document: &Document,
    index: Index<Accessor>,
    selection: Option<&[u32]>,
) -> Result<Vec<[f32; N]>, GltfError> {
    let reader = AccessorReader::new(document, index)?;
    let component_type = reader.component_type;
    let is_normalized = reader.accessor.normalized;
    reader.read_elements(selection, |bytes| {
        if component_type == ComponentType::F32
            && let Some(float_bytes) = bytes.get(..size_of::<[f32; N]>())
        {
            let (components, _) = float_bytes.as_chunks();
            return std::array::from_fn(|index| f32::from_le_bytes(components[index]));
        }
        let mut element = [1.0; N];
        for (component, bytes) in element.iter_mut().zip(bytes.chunks_exact(component_type.size()))
        {
            let mut value = decode_component(component_type, bytes);
            if is_normalized {
                value = (value / get_full_scale(component_type)).max(-1.0);
            }
            *component = value as f32;
        }
        element
    })
}

/// Applies [`read_floats`] to an optional accessor. Returns no elements if it is absent.
pub(super) fn read_optional_floats<const N: usize>(
    document: &Document,
    index: Option<Index<Accessor>>,
    selection: Option<&[u32]>,
) -> Result<Vec<[f32; N]>, GltfError> {
    match index {
        Some(index) => read_floats(document, index, selection),
        None => Ok(Vec::new()),
    }
}

/// Reads the first component of every element as an integer.
pub(super) fn read_integers(
    document: &Document,
    index: Index<Accessor>,
) -> Result<Vec<u32>, GltfError> {
    let reader = AccessorReader::new(document, index)?;
    let component_type = reader.component_type;
    reader.read_elements(None, |bytes| {
        decode_component(component_type, &bytes[..component_type.size()]) as u32
    })
}

/// Returns the element count, after checking that the buffer views contain that many elements.
pub(super) fn read_validated_count(
    document: &Document,
    index: Index<Accessor>,
) -> Result<usize, GltfError> {
    let reader = AccessorReader::new(document, index)?;
    reader.read_elements(Some(&[]), |_| ())?;
    Ok(reader.element_count)
}

/// Returns the divisor that converts the accessor's stored components to their values.
pub(super) fn get_normalization_divisor(accessor: &Accessor) -> f32 {
    match accessor.component_type {
        Valid(component_type) if accessor.normalized => get_full_scale(component_type.0) as f32,
        _ => 1.0,
    }
}

/// Returns the stored value that represents 1 in a normalized accessor.
fn get_full_scale(component_type: ComponentType) -> f64 {
    match component_type {
        ComponentType::I8 => i8::MAX.into(),
        ComponentType::U8 => u8::MAX.into(),
        ComponentType::I16 => i16::MAX.into(),
        ComponentType::U16 => u16::MAX.into(),
        ComponentType::U32 => u32::MAX.into(),
        ComponentType::F32 => 1.0,
    }
}

#[inline]
fn decode_component(component_type: ComponentType, bytes: &[u8]) -> f64 {
    match component_type {
        ComponentType::I8 => pod_read_unaligned::<i8>(bytes).into(),
        ComponentType::U8 => pod_read_unaligned::<u8>(bytes).into(),
        ComponentType::I16 => pod_read_unaligned::<i16>(bytes).into(),
        ComponentType::U16 => pod_read_unaligned::<u16>(bytes).into(),
        ComponentType::U32 => pod_read_unaligned::<u32>(bytes).into(),
        ComponentType::F32 => pod_read_unaligned::<f32>(bytes).into(),
    }
}

/// The location of an array of elements in a buffer view.
struct ArrayLocation {
    view: Index<buffer::View>,
    byte_offset: u64,
    element_size: usize,
    element_count: usize,
}

/// An array of elements that is known to lie within its buffer view.
#[derive(Clone, Copy)]
struct StridedArray<'a> {
    bytes: &'a [u8],
    stride: usize,
    element_size: usize,
}

impl<'a> StridedArray<'a> {
    #[inline]
    fn get_element(self, index: usize) -> &'a [u8] {
        &self.bytes[index * self.stride..][..self.element_size]
    }
}

struct AccessorReader<'a> {
    document: &'a Document<'a>,
    index: Index<Accessor>,
    accessor: &'a Accessor,
    component_type: ComponentType,
    element_size: usize,
    element_count: usize,
}

impl<'a> AccessorReader<'a> {
    fn new(document: &'a Document, index: Index<Accessor>) -> Result<Self, GltfError> {
        let accessor = document.get(index, "accessor")?;
        let (Valid(component_type), Valid(element_type)) =
            (accessor.component_type, accessor.type_)
        else {
            return Err(GltfError::InvalidAccessor { index: index.value() });
        };
        Ok(Self {
            document,
            index,
            accessor,
            component_type: component_type.0,
            element_size: component_type.0.size() * element_type.multiplicity(),
            element_count: accessor.count.0 as usize,
        })
    }

    fn create_error(&self) -> GltfError {
        GltfError::InvalidAccessor { index: self.index.value() }
    }

    /// Returns the result of `decode` for the bytes of each selected element that exists.
    fn read_elements<T: Clone + Send>(
        &self,
        selection: Option<&[u32]>,
        decode: impl Fn(&[u8]) -> T + Sync,
    ) -> Result<Vec<T>, GltfError> {
        let output_count = match selection {
            Some(indices) => {
                indices.partition_point(|&index| (index as usize) < self.element_count)
            }
            None => self.element_count,
        };
        let mut values = if let Some(view) = self.accessor.buffer_view {
            let array = self.locate_array(ArrayLocation {
                view,
                byte_offset: self.accessor.byte_offset.unwrap_or_default().0,
                element_size: self.element_size,
                element_count: self.element_count,
            })?;
            reserve_memory("the geometry", output_count * size_of::<T>());
            (0..output_count)
                .into_par_iter()
                .with_min_len(PARALLEL_CHUNK_SIZE)
                .map(|output_index| {
                    let index =
                        selection.map_or(output_index, |indices| indices[output_index] as usize);
                    decode(array.get_element(index))
                })
                .collect()
        } else if self.element_count <= self.document.count_data_bytes() + BASE_ZERO_ELEMENT_LIMIT {
            reserve_memory("the geometry", output_count * size_of::<T>());
            vec![decode(&vec![0; self.element_size]); output_count]
        } else {
            return Err(self.create_error());
        };
        if let Some(sparse) = &self.accessor.sparse {
            self.apply_sparse_values(sparse, selection, &mut values, decode)?;
        }
        Ok(values)
    }

    fn apply_sparse_values<T>(
        &self,
        sparse: &Sparse,
        selection: Option<&[u32]>,
        values: &mut [T],
        decode: impl Fn(&[u8]) -> T,
    ) -> Result<(), GltfError> {
        let Valid(index_type) = sparse.indices.component_type else {
            return Err(self.create_error());
        };
        let index_type = index_type.0;
        let element_count = sparse.count.0 as usize;
        let sparse_indices = self.locate_array(ArrayLocation {
            view: sparse.indices.buffer_view,
            byte_offset: sparse.indices.byte_offset.0,
            element_size: index_type.size(),
            element_count,
        })?;
        let sparse_values = self.locate_array(ArrayLocation {
            view: sparse.values.buffer_view,
            byte_offset: sparse.values.byte_offset.0,
            element_size: self.element_size,
            element_count,
        })?;
        for entry in 0..element_count {
            let index = decode_component(index_type, sparse_indices.get_element(entry)) as u32;
            let output_index = match selection {
                Some(indices) => indices.binary_search(&index).ok(),
                None => Some(index as usize),
            };
            if let Some(output_index) = output_index {
                let value = values.get_mut(output_index).ok_or_else(|| self.create_error())?;
                *value = decode(sparse_values.get_element(entry));
            }
        }
        Ok(())
    }

    fn locate_array(&self, location: ArrayLocation) -> Result<StridedArray<'a>, GltfError> {
        let ArrayLocation { view, byte_offset, element_size, element_count } = location;
        let declared_stride = self.document.get(view, "buffer view")?.byte_stride;
        let stride = declared_stride.map_or(element_size, |stride| stride.0.max(element_size));
        let view_bytes = self.document.get_view_bytes(view)?;
        let bytes = view_bytes.get(byte_offset as usize..).unwrap_or_default();
        if let Some(last_index) = element_count.checked_sub(1)
            && last_index.saturating_mul(stride).saturating_add(element_size) > bytes.len()
        {
            return Err(self.create_error());
        }
        Ok(StridedArray { bytes, stride, element_size })
    }
}
