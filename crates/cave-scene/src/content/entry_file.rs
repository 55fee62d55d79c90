//! The format of a cache entry: a value whose arrays are slices of the mapped file.
//!
//! | Section | Content |
//! |---|---|
//! | Header | The lengths of the next two sections, and a checksum of the lengths and the metadata |
//! | Metadata | The entries that hold some of its arrays, and then the value without its arrays |
//! | Data | The other arrays, from the next multiple of [`MAX_ALIGNMENT`] bytes |
//!
//! The data may take gigabytes and is not read here. It is trusted because it reached the disk before
//! the file got its name, and because the file is still sealed.

use std::io;

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file_cache::FileCache;
use crate::bulk_data::{self, MAX_ALIGNMENT};
use crate::load_guard::{check_cancellation, reserve_memory};

/// An estimate of the memory that decoding takes for each byte of metadata.
const DECODED_BYTES_PER_METADATA_BYTE: usize = 3;
/// A write checks for cancellation at intervals of this many bytes.
const WRITE_CHUNK_BYTES: usize = 16 << 20;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    metadata_length: usize,
    data_length: usize,
    checksum: [u8; blake3::OUT_LEN],
}

/// Identifies an entry and the positions of its arrays.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct EntryReference {
    key: [u8; blake3::OUT_LEN],
    checksum: [u8; blake3::OUT_LEN],
}

/// An entry whose file has the length that its header states.
#[derive(Clone)]
pub(super) struct MappedEntry {
    key: blake3::Hash,
    header: Header,
    metadata: Bytes,
    data: Bytes,
}

impl Header {
    fn new(key: blake3::Hash, metadata: &[u8], data_length: usize) -> Self {
        let checksum = blake3::Hasher::new_keyed(key.as_bytes())
            .update(&data_length.to_le_bytes())
            .update_rayon(metadata)
            .finalize();
        Self { metadata_length: metadata.len(), data_length, checksum: checksum.into() }
    }

    fn compute_data_offset(&self) -> Option<usize> {
        let metadata_end = size_of::<Self>().checked_add(self.metadata_length)?;
        metadata_end.checked_next_multiple_of(MAX_ALIGNMENT)
    }
}

impl MappedEntry {
    /// Returns `None` if the entry is missing, modified or truncated.
    pub fn open(files: &FileCache, key: blake3::Hash) -> Option<Self> {
        let file = files.map_entry(key).ok()?;
        let header: Header = bytemuck::pod_read_unaligned(file.get(..size_of::<Header>())?);
        let data_offset = header.compute_data_offset()?;
        if data_offset.checked_add(header.data_length)? != file.len() {
            return None;
        }
        let metadata = file.slice(size_of::<Header>()..).slice(..header.metadata_length);
        Some(Self { key, header, metadata, data: file.slice(data_offset..) })
    }

    /// Returns `None` if the metadata is corrupt, or if an entry that it references is unusable.
    pub fn decode<T: DeserializeOwned>(&self, files: &FileCache) -> Option<T> {
        reserve_memory("the prepared scene", self.metadata.len() * DECODED_BYTES_PER_METADATA_BYTE);
        if Header::new(self.key, &self.metadata, self.data.len()).checksum != self.header.checksum {
            return None;
        }
        let (references, encoded_value): (Vec<Option<EntryReference>>, _) =
            postcard::take_from_bytes(&self.metadata).ok()?;
        let mut regions = Vec::new();
        for reference in references {
            let Some(reference) = reference else {
                regions.push(Bytes::new());
                continue;
            };
            let entry = Self::open(files, reference.key.into());
            regions.push(entry.filter(|entry| entry.to_reference() == reference)?.data);
        }
        regions.push(self.data.clone());
        let value = bulk_data::decode(encoded_value, regions);
        cave_mmap::release_pages([&self.metadata[..]]);
        value
    }

    fn to_reference(&self) -> EntryReference {
        EntryReference { key: self.key.into(), checksum: self.header.checksum }
    }
}

/// Stores `value` under `key`. Its arrays that are slices of `other_entries` are not copied.
pub(super) fn write_entry(
    files: &FileCache,
    key: blake3::Hash,
    value: &impl Serialize,
    other_entries: &[MappedEntry],
) -> io::Result<()> {
    let regions = other_entries.iter().map(|entry| entry.data.clone()).collect();
    let encoded = bulk_data::encode(value, regions)?;
    let mut references = vec![None; other_entries.len()];
    for &index in &encoded.referenced_regions {
        references[index] = Some(other_entries[index].to_reference());
    }
    let mut metadata = postcard::to_vec(&references).map_err(io::Error::other)?;
    metadata.extend(encoded.metadata);
    let data_length = encoded.data_segments.iter().map(Bytes::len).sum();
    let header = Header::new(key, &metadata, data_length);
    let data_offset = header.compute_data_offset().ok_or(io::ErrorKind::FileTooLarge)?;
    let padding = vec![0; data_offset - size_of::<Header>() - metadata.len()];

    let referenced_keys = references.iter().flatten().map(|reference| reference.key.into());
    files.write_entry(key, (data_offset + data_length) as u64, referenced_keys, |file| {
        file.write_all(bytemuck::bytes_of(&header))?;
        file.write_all(&metadata)?;
        file.write_all(&padding)?;
        let segments = encoded.data_segments.iter();
        for chunk in segments.flat_map(|segment| segment.chunks(WRITE_CHUNK_BYTES)) {
            check_cancellation();
            file.write_all(chunk)?;
        }
        Ok(())
    })
}
