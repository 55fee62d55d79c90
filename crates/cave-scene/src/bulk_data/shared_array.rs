//! An immutable array that is on the heap or in a mapped file.

use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::Pod;
use bytes::Bytes;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::encoding::{MAX_ALIGNMENT, serialize_array, shared_bytes};

/// An immutable array whose clones share their items.
///
/// The items of an array from the cache have no checksum, so check an index that is read from one.
#[derive(Clone)]
pub struct SharedArray<T> {
    /// It is empty, or has the alignment of `T` and a whole number of items.
    bytes: Bytes,
    item_type: PhantomData<T>,
}

struct HeapItems<T>(Vec<T>);

impl<T: Pod> AsRef<[u8]> for HeapItems<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T> SharedArray<T> {
    /// Returns the memory of the items.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the memory of the items, without a copy.
    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }
}

impl<T> Default for SharedArray<T> {
    fn default() -> Self {
        Self { bytes: Bytes::new(), item_type: PhantomData }
    }
}

impl<T: Pod + Send> From<Vec<T>> for SharedArray<T> {
    fn from(items: Vec<T>) -> Self {
        Self { bytes: Bytes::from_owner(HeapItems(items)), item_type: PhantomData }
    }
}

impl<T: Pod + Send> FromIterator<T> for SharedArray<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: Pod> Deref for SharedArray<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // Only an empty array can be misaligned.
        bytemuck::try_cast_slice(&self.bytes).unwrap_or_default()
    }
}

impl<'a, T: Pod> IntoIterator for &'a SharedArray<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> Serialize for SharedArray<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const { assert!(align_of::<T>() <= MAX_ALIGNMENT) };
        serialize_array(&self.bytes, align_of::<T>(), serializer)
    }
}

impl<'de, T: Pod> Deserialize<'de> for SharedArray<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = shared_bytes::deserialize(deserializer)?;
        if !bytes.is_empty() {
            bytemuck::try_cast_slice::<u8, T>(&bytes).map_err(D::Error::custom)?;
        }
        Ok(Self { bytes, item_type: PhantomData })
    }
}

/// The functions for `#[serde(with)]` on a [`SharedArray`] whose items must be verified when it is
/// decoded, because their indices are followed without checks.
pub mod checksummed {
    use bytemuck::Pod;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::SharedArray;

    fn compute_checksum<T>(array: &SharedArray<T>) -> [u8; blake3::OUT_LEN] {
        blake3::Hasher::new().update_rayon(array.as_bytes()).finalize().into()
    }

    pub fn serialize<S: Serializer, T>(
        array: &SharedArray<T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        (array, compute_checksum(array)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Pod>(
        deserializer: D,
    ) -> Result<SharedArray<T>, D::Error> {
        let (array, checksum): (SharedArray<T>, [u8; blake3::OUT_LEN]) =
            Deserialize::deserialize(deserializer)?;
        if compute_checksum(&array) != checksum {
            return Err(D::Error::custom("an array has the wrong checksum"));
        }
        Ok(array)
    }
}
