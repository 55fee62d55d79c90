//! Delta encoding of snapshots, so that only the changed part of an application's state is sent.
//!
//! Each block of the new snapshot is compared with the base snapshot at two offsets: the same
//! distance from the start, and the same distance from the end. The second finds the data that
//! follows a list whose length changed, at the cost of one comparison.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::frame::{Snapshot, SnapshotId};

const BLOCK_BYTES: usize = 32;
/// The space that remains in a datagram beside a frame's state.
const MAX_DATAGRAM_DELTA_BYTES: usize = 500;
/// An upper limit on the encoded size of a [`Run`].
const MAX_RUN_BYTES: usize = 5;

/// The location of a block's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum BlockSource {
    /// In the base snapshot, at the same distance from the start.
    AlignedToStart,
    /// In the base snapshot, at the same distance from the end.
    AlignedToEnd,
    /// In the delta's `literal_bytes`.
    Literal,
}

/// Consecutive blocks that have the same source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    source: BlockSource,
    byte_count: u32,
}

/// The data that reconstructs one snapshot from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SnapshotDelta {
    pub(super) base_id: SnapshotId,
    runs: Vec<Run>,
    literal_bytes: Bytes,
}

impl SnapshotDelta {
    /// Computes the delta that reconstructs `target` from `base`.
    pub(super) fn compute(base: &Snapshot, target: &Snapshot) -> Self {
        let aligned_base = AlignedBase { bytes: &base.bytes, target_length: target.bytes.len() };
        let mut runs: Vec<Run> = Vec::new();
        let mut literal_bytes = Vec::new();
        for (block_index, block) in target.bytes.chunks(BLOCK_BYTES).enumerate() {
            let offset = block_index * BLOCK_BYTES;
            // The previous block's source is tried first, because it extends the current run.
            let previous_source = runs.last().map(|run| run.source);
            let source = previous_source
                .into_iter()
                .chain([BlockSource::AlignedToStart, BlockSource::AlignedToEnd])
                .find(|&source| aligned_base.get(source, offset, block.len()) == Some(block))
                .unwrap_or(BlockSource::Literal);
            if source == BlockSource::Literal {
                literal_bytes.extend(block);
            }
            let byte_count = block.len() as u32;
            match runs.last_mut() {
                Some(run) if run.source == source => run.byte_count += byte_count,
                _ => runs.push(Run { source, byte_count }),
            }
        }
        Self { base_id: base.id, runs, literal_bytes: literal_bytes.into() }
    }

    /// Reconstructs the target snapshot. Returns `None` if a run is out of bounds, or if the
    /// result would exceed [`Snapshot::MAX_BYTES`].
    pub(super) fn apply_to(&self, base: &Snapshot) -> Option<Snapshot> {
        let target_length = self.runs.iter().map(|run| run.byte_count as usize).sum();
        if target_length > Snapshot::MAX_BYTES {
            return None;
        }
        let aligned_base = AlignedBase { bytes: &base.bytes, target_length };
        let mut target = Vec::with_capacity(target_length);
        let mut remaining_literals = &self.literal_bytes[..];
        for run in &self.runs {
            let length = run.byte_count as usize;
            let run_bytes = match run.source {
                BlockSource::Literal => remaining_literals.split_off(..length)?,
                source => aligned_base.get(source, target.len(), length)?,
            };
            target.extend(run_bytes);
        }
        Some(Snapshot::from_bytes(target))
    }

    pub(super) fn exceeds_datagram(&self) -> bool {
        self.literal_bytes.len() + MAX_RUN_BYTES * self.runs.len() > MAX_DATAGRAM_DELTA_BYTES
    }
}

/// A base snapshot that is addressed by offsets in the target snapshot.
struct AlignedBase<'a> {
    bytes: &'a [u8],
    target_length: usize,
}

impl AlignedBase<'_> {
    fn get(&self, source: BlockSource, target_offset: usize, length: usize) -> Option<&[u8]> {
        let start = match source {
            BlockSource::AlignedToStart => target_offset,
            BlockSource::AlignedToEnd => {
                (target_offset + self.bytes.len()).checked_sub(self.target_length)?
            }
            BlockSource::Literal => return None,
        };
        self.bytes.get(start..start + length)
    }
}

#[cfg(test)]
mod tests {
    use cave_test_support::random::for_each_seed;
    use fastrand::Rng;

    use super::*;

    /// Replaces a random range of a random snapshot by `inserted_length` bytes, and checks the delta.
    fn check_random_edit(random: &mut Rng, inserted_length: usize, expected_to_exceed: bool) {
        let length = random.usize(..20_000);
        let base_bytes: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
        let start = random.usize(..=length);
        let end = random.usize(start..=length);
        let mut target_bytes = base_bytes.clone();
        target_bytes.splice(start..end, (0..inserted_length).map(|_| random.u8(..)));
        // The first byte changes too, as the length prefix of a list does.
        if let Some(first_byte) = target_bytes.first_mut() {
            *first_byte ^= 1;
        }
        let base = Snapshot::from_bytes(base_bytes);
        let target = Snapshot::from_bytes(target_bytes);
        let delta = SnapshotDelta::compute(&base, &target);
        assert_eq!(delta.apply_to(&base), Some(target));
        assert_eq!(delta.exceeds_datagram(), expected_to_exceed);
    }

    #[test]
    fn small_edit_round_trips_in_one_datagram() {
        for_each_seed(200, |random| {
            let inserted_length = random.usize(..100);
            check_random_edit(random, inserted_length, false);
        });
    }

    #[test]
    fn large_edit_round_trips_and_exceeds_datagram() {
        for_each_seed(100, |random| check_random_edit(random, 5000, true));
    }

    #[test]
    fn delta_is_rejected_if_base_is_too_short() {
        let base = Snapshot::from_bytes(vec![1; 100]);
        let delta = SnapshotDelta::compute(&base, &Snapshot::from_bytes(vec![1; 200]));
        assert_eq!(delta.apply_to(&Snapshot::default()), None);
    }
}
