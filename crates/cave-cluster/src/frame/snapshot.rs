//! An application's serialised state in one frame.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The truncated BLAKE3 hash of a [`Snapshot`]. It is zero for the empty snapshot, with which a
/// cluster starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotId(pub [u8; 8]);

/// An application's serialised state. Clones share their bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// The id by which frames reference this snapshot.
    pub id: SnapshotId,
    /// The state in postcard's format.
    pub bytes: Bytes,
}

impl Snapshot {
    /// The size limit. A gigabit link transfers this much in 140 ms, which is how long a joining
    /// node can delay the room.
    pub const MAX_BYTES: usize = 16 << 20;

    /// Creates a snapshot of `bytes`, and computes its id.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        let mut id = SnapshotId::default();
        if !bytes.is_empty() {
            blake3::Hasher::new().update(&bytes).finalize_xof().fill(&mut id.0);
        }
        Self { id, bytes: bytes.into() }
    }
}
