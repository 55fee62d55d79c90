//! Replaces arrays by their locations during serialisation, and the reverse.
//!
//! Serde passes no context to a field's implementation, so the context is in a thread-local variable.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The alignment that the start of a data region must have.
pub const MAX_ALIGNMENT: usize = 64;
/// The alignment of an array of bytes, which suffices for any vertex or index.
const BYTES_ALIGNMENT: usize = 16;

thread_local! {
    static CONTEXT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Context {
    /// The existing data regions. While encoding, the new region has the next index.
    regions: Vec<Bytes>,
    referenced_regions: BTreeSet<usize>,
    /// The arrays and the padding of the new region.
    new_segments: Vec<Bytes>,
    new_length: usize,
}

/// The position of an array.
#[derive(Serialize, Deserialize)]
struct Location {
    region_index: usize,
    offset: usize,
    length: usize,
}

/// The result of [`encode`].
pub struct Encoded {
    /// The postcard encoding of everything but the arrays.
    pub metadata: Vec<u8>,
    /// Their concatenation is the new data region.
    pub data_segments: Vec<Bytes>,
    /// The indices of the existing regions that hold any of the arrays.
    pub referenced_regions: BTreeSet<usize>,
}

impl Context {
    fn add_array(&mut self, array: &Bytes, alignment: usize) -> Location {
        let length = array.len();
        for (region_index, region) in self.regions.iter().enumerate() {
            if region.as_ptr_range().contains(&array.as_ptr()) && length > 0 {
                let offset = array.as_ptr().addr() - region.as_ptr().addr();
                self.referenced_regions.insert(region_index);
                return Location { region_index, offset, length };
            }
        }
        let offset = self.new_length.next_multiple_of(alignment);
        let padding = Bytes::from_static(&[0; MAX_ALIGNMENT]).slice(..offset - self.new_length);
        self.new_segments.extend([padding, array.clone()]);
        self.new_length = offset + length;
        Location { region_index: self.regions.len(), offset, length }
    }

    fn get_array(&self, location: Location) -> Option<Bytes> {
        let region = self.regions.get(location.region_index)?;
        let end = location.offset.checked_add(location.length)?;
        (end <= region.len()).then(|| region.slice(location.offset..end))
    }
}

/// Restores the thread's previous context when it is dropped, even if a load unwinds.
struct ContextGuard(Option<Context>);

impl ContextGuard {
    fn enter(regions: Vec<Bytes>) -> Self {
        Self(CONTEXT.replace(Some(Context { regions, ..Context::default() })))
    }
}

impl Drop for ContextGuard {
    fn drop(&mut self) {
        CONTEXT.set(self.0.take());
    }
}

/// Encodes `value`. An array that is a slice of one of `regions` is referenced instead of copied.
pub fn encode(value: &impl Serialize, regions: Vec<Bytes>) -> io::Result<Encoded> {
    let _guard = ContextGuard::enter(regions);
    let metadata = postcard::to_vec(value).map_err(io::Error::other)?;
    let Context { new_segments, referenced_regions, .. } = CONTEXT.take().unwrap_or_default();
    Ok(Encoded { metadata, data_segments: new_segments, referenced_regions })
}

/// Decodes `metadata`. `regions` are those that were passed to [`encode`], followed by the new one.
pub fn decode<T: DeserializeOwned>(metadata: &[u8], regions: Vec<Bytes>) -> Option<T> {
    let _guard = ContextGuard::enter(regions);
    postcard::from_bytes(metadata).ok()
}

/// Serialises the location of `array`, which is stored at a multiple of `alignment` bytes.
pub(super) fn serialize_array<S: serde::Serializer>(
    array: &Bytes,
    alignment: usize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    CONTEXT
        .with_borrow_mut(|context| Some(context.as_mut()?.add_array(array, alignment)))
        .ok_or_else(|| serde::ser::Error::custom("an array is serialised outside `encode`"))?
        .serialize(serializer)
}

/// The functions for `#[serde(with)]` on a field of type `Bytes`.
pub mod shared_bytes {
    use bytes::Bytes;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{BYTES_ALIGNMENT, CONTEXT, Location, serialize_array};

    pub fn serialize<S: Serializer>(array: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_array(array, BYTES_ALIGNMENT, serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        let location = Location::deserialize(deserializer)?;
        CONTEXT
            .with_borrow(|context| context.as_ref()?.get_array(location))
            .ok_or_else(|| D::Error::custom("an array is outside its data region"))
    }
}
