//! The application snapshots that a node has, and the deltas that it has sent to other nodes.

use std::collections::VecDeque;
use std::time::Duration;

use super::delta::SnapshotDelta;
use crate::frame::{Snapshot, SnapshotId};
use crate::node_set::NodeId;

/// The number of recent snapshots to keep. It covers reordered deltas, and a node that has missed
/// a frame or two.
const RECENT_CAPACITY: usize = 4;
/// How long after sending a delta as a datagram a request for it is answered again.
const DATAGRAM_RESEND_DELAY: Duration = Duration::from_millis(1);
/// The resend delay of a delta on a stream, which is lost only if its connection is.
const STREAM_RESEND_DELAY: Duration = Duration::from_secs(10);

/// The ids of the snapshots that a node has, with the best base for a delta first.
pub type KnownSnapshots = [SnapshotId; RECENT_CAPACITY + 1];

#[derive(Clone)]
struct InFlightDelta {
    base_id: SnapshotId,
    /// Kept so that a node which has fallen far behind can catch up with a delta from it.
    target: Snapshot,
    resend_time: Duration,
}

pub(super) struct SnapshotStore {
    /// The snapshot of the latest frame from which this node could resume as leader.
    pub current: Snapshot,
    /// Ordered from newest to oldest.
    recent: VecDeque<Snapshot>,
    /// The last delta that was sent to each node.
    in_flight: Vec<Option<InFlightDelta>>,
}

impl SnapshotStore {
    pub fn new(node_count: usize) -> Self {
        Self {
            current: Snapshot::default(),
            recent: VecDeque::new(),
            in_flight: vec![None; node_count],
        }
    }

    /// Returns the snapshot with `id`. The empty snapshot is always available.
    pub fn get(&self, id: SnapshotId) -> Option<Snapshot> {
        if id == SnapshotId::default() {
            return Some(Snapshot::default());
        }
        self.recent.iter().chain([&self.current]).find(|snapshot| snapshot.id == id).cloned()
    }

    pub fn list_known_snapshots(&self) -> KnownSnapshots {
        std::array::from_fn(|index| self.recent.get(index).unwrap_or(&self.current).id)
    }

    /// Stores `snapshot` as the newest, and evicts the oldest if the store is full.
    pub fn insert(&mut self, snapshot: Snapshot) {
        self.recent.retain(|existing| existing.id != snapshot.id);
        self.recent.truncate(RECENT_CAPACITY - 1);
        self.recent.push_front(snapshot);
    }

    /// Stores the snapshot that `delta` produces. Does nothing if the delta's base is missing.
    pub fn apply_delta(&mut self, delta: &SnapshotDelta) {
        if let Some(base) = self.get(delta.base_id)
            && let Some(snapshot) = delta.apply_to(&base)
        {
            self.insert(snapshot);
        }
    }

    /// Records that `delta`, whose target is the current snapshot, is being sent to `node`.
    pub fn record_sent_delta(&mut self, now: Duration, node: NodeId, delta: &SnapshotDelta) {
        let resend_delay =
            if delta.exceeds_datagram() { STREAM_RESEND_DELAY } else { DATAGRAM_RESEND_DELAY };
        self.in_flight[node] = Some(InFlightDelta {
            base_id: delta.base_id,
            target: self.current.clone(),
            resend_time: now + resend_delay,
        });
    }

    /// Discards the record of the delta sent to `node`, whose process has restarted.
    pub fn clear_sent_delta(&mut self, node: NodeId) {
        self.in_flight[node] = None;
    }

    /// Returns the delta to send to `node`, which has the snapshots `known`. Returns `None` if the
    /// node has the current snapshot, or if a delta that it can apply is still in flight.
    pub fn handle_request(
        &mut self,
        now: Duration,
        node: NodeId,
        known: &KnownSnapshots,
    ) -> Option<SnapshotDelta> {
        let is_known = |id| id == SnapshotId::default() || known.contains(&id);
        let in_flight = self.in_flight[node].as_ref();
        let awaits_delta = in_flight.is_some_and(|sent| {
            now < sent.resend_time && is_known(sent.base_id) && !is_known(sent.target.id)
        });
        if is_known(self.current.id) || awaits_delta {
            return None;
        }
        let find_snapshot = |&id: &SnapshotId| match in_flight {
            Some(sent) if sent.target.id == id => Some(sent.target.clone()),
            _ => self.get(id),
        };
        let base = known.iter().find_map(find_snapshot).unwrap_or_default();
        let delta = SnapshotDelta::compute(&base, &self.current);
        self.record_sent_delta(now, node, &delta);
        Some(delta)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::simulation::millis;

    const PEER: NodeId = 1;

    /// Returns a snapshot that exceeds a datagram, and differs from other versions in one byte.
    fn create_snapshot(version: u8) -> Snapshot {
        let mut bytes = vec![7; 2000];
        bytes[0] = version;
        Snapshot::from_bytes(bytes)
    }

    /// Returns a store that has received `versions` in order. The last is its current snapshot.
    fn create_store(versions: impl IntoIterator<Item = u8>) -> SnapshotStore {
        let mut store = SnapshotStore::new(2);
        for version in versions {
            store.current = create_snapshot(version);
            store.insert(create_snapshot(version));
        }
        store
    }

    #[test]
    fn store_keeps_only_recent_snapshots() {
        let store = create_store(0..6);
        let is_stored = |&version: &u8| store.get(create_snapshot(version).id).is_some();
        assert_eq!((0..6).filter(is_stored).collect::<Vec<_>>(), [2, 3, 4, 5]);
    }

    #[test]
    fn empty_snapshot_is_always_available() {
        assert_eq!(create_store(0..6).get(SnapshotId::default()), Some(Snapshot::default()));
    }

    #[test]
    fn delta_is_based_on_newest_common_snapshot() {
        let mut sender = create_store(1..=3);
        let mut receiver = create_store(1..=2);
        let known = receiver.list_known_snapshots();
        let delta = sender.handle_request(Duration::ZERO, PEER, &known).unwrap();
        assert_eq!(delta.base_id, create_snapshot(2).id);
        receiver.apply_delta(&delta);
        assert_eq!(receiver.get(sender.current.id), Some(create_snapshot(3)));
    }

    #[test]
    fn peer_with_current_snapshot_gets_no_delta() {
        let known = create_store([3]).list_known_snapshots();
        assert_eq!(create_store(1..=3).handle_request(Duration::ZERO, PEER, &known), None);
    }

    #[test]
    fn delta_with_unknown_base_is_ignored() {
        let mut store = create_store([1]);
        store.apply_delta(&SnapshotDelta::compute(&create_snapshot(2), &create_snapshot(3)));
        assert_eq!(store.get(create_snapshot(3).id), None);
    }

    #[test]
    fn delta_is_resent_only_after_delay_of_its_transport() {
        let cases =
            [(create_store([1]), DATAGRAM_RESEND_DELAY), (create_store([]), STREAM_RESEND_DELAY)];
        for (receiver, delay) in cases {
            let mut sender = create_store(1..=2);
            let known = receiver.list_known_snapshots();
            let is_sent = [Duration::ZERO, delay / 2, delay]
                .map(|now| sender.handle_request(now, PEER, &known).is_some());
            assert_eq!(is_sent, [true, false, true], "resend delay {delay:?}");
        }
    }

    #[test]
    fn restarted_peer_gets_delta_at_once() {
        let mut sender = create_store([1]);
        let known = create_store([]).list_known_snapshots();
        let delta = sender.handle_request(Duration::ZERO, PEER, &known).unwrap();
        sender.clear_sent_delta(PEER);
        assert_eq!(sender.handle_request(millis(1), PEER, &known), Some(delta));
    }

    #[test]
    fn peer_that_is_far_behind_gets_delta_from_last_sent_snapshot() {
        let mut sender = create_store([1]);
        sender.handle_request(Duration::ZERO, PEER, &create_store([]).list_known_snapshots());
        for version in 2..20 {
            sender.current = create_snapshot(version);
            sender.insert(create_snapshot(version));
        }
        let known = create_store([1]).list_known_snapshots();
        let delta = sender.handle_request(millis(1), PEER, &known).unwrap();
        assert_eq!(delta.base_id, create_snapshot(1).id);
    }
}
