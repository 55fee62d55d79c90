//! The failure detector: each peer's last heartbeat, and its timeout.

use std::time::Duration;

use super::message::Heartbeat;
use crate::node_set::{NodeId, NodeSet};

/// The peers from which heartbeats have been received.
pub(super) struct PeerTable {
    /// The peers that have not timed out. A follower has few, so iteration visits only these.
    reachable: NodeSet,
    /// Indexed by node. The local node's entry stays empty.
    peers: Vec<Option<Peer>>,
    /// Whether the last peer to become unreachable timed out, rather than disconnected cleanly.
    last_departure_was_timeout: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Peer {
    /// The arrival time of the last message of any kind.
    pub last_received: Duration,
    pub heartbeat: Heartbeat,
}

impl PeerTable {
    pub fn new(node_count: usize) -> Self {
        Self {
            reachable: NodeSet::EMPTY,
            peers: vec![None; node_count],
            last_departure_was_timeout: false,
        }
    }

    pub fn reachable(&self) -> NodeSet {
        self.reachable
    }

    pub fn last_departure_was_timeout(&self) -> bool {
        self.last_departure_was_timeout
    }

    /// Returns the entry of `node`, if that node is reachable.
    pub fn get(&self, node: NodeId) -> Option<&Peer> {
        if self.reachable.contains(node) { self.peers[node].as_ref() } else { None }
    }

    /// Iterates over the reachable peers.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Peer)> {
        self.reachable.iter().filter_map(|node| Some((node, self.peers[node].as_ref()?)))
    }

    /// Returns the reachable peers that satisfy `predicate`.
    pub fn filter(&self, predicate: impl Fn(&Peer) -> bool) -> NodeSet {
        self.iter().filter(|(_, peer)| predicate(peer)).map(|(node, _)| node).collect()
    }

    /// Returns whether a heartbeat that `node` sent later than `heartbeat` has already arrived.
    pub fn is_outdated(&self, node: NodeId, heartbeat: &Heartbeat) -> bool {
        self.get(node).is_some_and(|peer| heartbeat.sent_at < peer.heartbeat.sent_at)
    }

    pub fn record_heartbeat(&mut self, now: Duration, node: NodeId, heartbeat: Heartbeat) {
        self.peers[node] = Some(Peer { last_received: now, heartbeat });
        self.reachable.insert(node);
    }

    /// Restarts the timeout of `node` after a message other than a heartbeat.
    pub fn record_activity(&mut self, now: Duration, node: NodeId) {
        if let Some(peer) = &mut self.peers[node] {
            peer.last_received = now;
        }
    }

    pub fn record_disconnect(&mut self, node: NodeId) {
        self.reachable.remove(node);
        self.last_departure_was_timeout = false;
    }

    /// Marks as unreachable the peers from which nothing has been received for `timeout`.
    pub fn expire_peers(&mut self, now: Duration, timeout: Duration) {
        let timed_out = self.filter(|peer| now >= peer.last_received + timeout);
        if !timed_out.is_empty() {
            self.reachable -= timed_out;
            self.last_departure_was_timeout = true;
        }
    }

    /// Adds `suspended_duration` to each peer's `last_received`, so that a local suspension does
    /// not cause peer timeouts.
    pub fn extend_deadlines(&mut self, suspended_duration: Duration) {
        for peer in self.peers.iter_mut().flatten() {
            peer.last_received += suspended_duration;
        }
    }
}
