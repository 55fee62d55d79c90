//! Serialises values whose large arrays are stored as they are in memory, beside the postcard
//! encoding of the rest. A decoded array is a slice of the file, and is neither copied nor read.
//!
//! A field is such an array if it is a [`SharedArray`], or a `Bytes` with the attribute
//! `#[serde(with = "crate::bulk_data::shared_bytes")]`. Only [`encode`] and [`decode`] can process it.

mod encoding;
mod shared_array;

pub(crate) use self::encoding::{MAX_ALIGNMENT, decode, encode, shared_bytes};
pub use self::shared_array::SharedArray;
pub(crate) use self::shared_array::checksummed;
