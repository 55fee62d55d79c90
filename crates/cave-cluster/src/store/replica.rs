//! One process's copy of the store: when it is written to disk, and with whom it is merged.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::room_data::RoomData;
use crate::frame_lock::{NodeId, NodeSet};

/// A machine's persistent copy of the store, which its processes share.
pub trait Storage {
    /// Data that is stored in the same transaction, but not replicated.
    type Local;
    /// The reason why a transaction has changed nothing.
    type Error;

    /// Applies `change` to the stored data, atomically, durably and isolated from other processes.
    fn run_transaction<Output>(
        &mut self,
        change: impl FnOnce(&mut RoomData, &mut Self::Local) -> Output,
    ) -> Result<Output, Self::Error>;
}

/// Asks a peer to merge `data`, and to reply with its own.
pub struct SyncRequest {
    /// The recipient.
    pub peer: NodeId,
    /// The sender's data.
    pub data: Arc<RoomData>,
    generation: u64,
}

/// One process's copy of the store.
pub struct Replica<Disk> {
    storage: Disk,
    data: Arc<RoomData>,
    /// It increases with each change of `data`.
    generation: u64,
    stored_generation: Option<u64>,
    /// The last generation that each peer has merged. A peer that restarts has no such record, and
    /// so starts a merge itself.
    peer_generations: BTreeMap<NodeId, u64>,
}

impl<Disk: Storage> Replica<Disk> {
    /// Creates an empty replica. The first [`Self::flush`] reads `storage`.
    pub fn new(storage: Disk) -> Self {
        Self {
            storage,
            data: Arc::default(),
            generation: 0,
            stored_generation: None,
            peer_generations: BTreeMap::new(),
        }
    }

    /// Returns the current data.
    pub fn data(&self) -> &Arc<RoomData> {
        &self.data
    }

    /// Applies `change` and stores the result. After an error, the change has had no effect.
    pub fn commit<Output>(
        &mut self,
        change: impl FnOnce(&mut RoomData, &mut Disk::Local) -> Output,
    ) -> Result<Output, Disk::Error> {
        let (output, stored_data) = self.storage.run_transaction(|data, local| {
            data.merge(&self.data);
            (change(data, local), data.clone())
        })?;
        self.merge(&stored_data);
        self.stored_generation = Some(self.generation);
        Ok(output)
    }

    /// Adds the writes of `other` in memory, so that a machine with a full disk still passes them on.
    pub fn merge(&mut self, other: &RoomData) {
        let mut merged = RoomData::clone(&self.data);
        if merged.merge(other) {
            self.data = Arc::new(merged);
            self.generation += 1;
        }
    }

    /// Stores any writes that are only in memory.
    pub fn flush(&mut self) -> Result<(), Disk::Error> {
        if self.stored_generation == Some(self.generation) {
            return Ok(());
        }
        self.commit(|_, _| {})
    }

    /// Returns a request for each of `peers` that may lack some of this replica's writes. A leader's
    /// peers are its followers, and a follower's only peer is its leader.
    pub fn create_sync_requests(&self, peers: NodeSet) -> Vec<SyncRequest> {
        let generation = self.generation;
        let outdated_peers =
            peers.iter().filter(|peer| self.peer_generations.get(peer) != Some(&generation));
        outdated_peers
            .map(|peer| SyncRequest { peer, data: self.data.clone(), generation })
            .collect()
    }

    /// Handles the peer's `reply` to `request`.
    pub fn complete_sync(&mut self, request: &SyncRequest, reply: &RoomData) {
        self.merge(reply);
        self.peer_generations.insert(request.peer, request.generation);
    }
}
