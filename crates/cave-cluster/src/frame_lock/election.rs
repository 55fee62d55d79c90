//! Leader election: which term a node follows, and when it starts its own.

use std::time::Duration;

use super::HEARTBEAT_INTERVAL;
use super::message::{ElectionState, Term};
use super::peers::{Peer, PeerTable};
use crate::node_set::NodeId;

/// How long a new node listens for a running leader before it becomes a candidate.
const DISCOVERY_DURATION: Duration = Duration::from_millis(400);
/// The time in which a heartbeat is received and acknowledged over an established connection.
const RESPONSE_TIMEOUT: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);
/// A follower that has received nothing from its leader for this long starts to broadcast
/// heartbeats, so that it already knows the other candidates if the leader times out.
const LEADER_SUSPECT_TIMEOUT: Duration = Duration::from_millis(80);
/// How long a candidate defers to other nodes before it starts a term regardless.
const DEFERRAL_TIMEOUT: Duration = Duration::from_millis(300);

pub(super) struct Election {
    local_node: NodeId,
    state: ElectionState,
    state_entered_at: Duration,
    discovery_deadline: Duration,
    /// The last time at which this node followed another node that it did not suspect.
    leader_confirmed_at: Duration,
    broadcasts_heartbeats: bool,
    /// The greatest term number that this node has seen.
    max_term_number: u64,
}

/// The rank of a running term. The larger lock wins, so that a node which was partitioned from
/// the room cannot take the room over. Between equal sizes, the later term wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TermRank {
    lock_size: usize,
    term: Term,
}

impl Election {
    pub fn new(now: Duration, local_node: NodeId) -> Self {
        Self {
            local_node,
            state: ElectionState::Discovering,
            state_entered_at: now,
            discovery_deadline: now + DISCOVERY_DURATION,
            leader_confirmed_at: now,
            broadcasts_heartbeats: true,
            max_term_number: 0,
        }
    }

    pub fn state(&self) -> ElectionState {
        self.state
    }

    pub fn broadcasts_heartbeats(&self) -> bool {
        self.broadcasts_heartbeats
    }

    /// Returns the term that this node follows, which may be its own.
    pub fn term(&self) -> Option<Term> {
        match self.state {
            ElectionState::Following(term) => Some(term),
            ElectionState::Discovering | ElectionState::Candidate => None,
        }
    }

    /// Returns the term that this node leads.
    pub fn local_term(&self) -> Option<Term> {
        self.term().filter(|term| term.leader == self.local_node)
    }

    /// Records the term number in a peer's state, so that this node's next term exceeds it.
    pub fn observe_peer_state(&mut self, state: ElectionState) {
        if let ElectionState::Following(term) = state {
            self.max_term_number = self.max_term_number.max(term.number);
        }
    }

    /// Restarts discovery after the process was suspended. The node's view of the cluster is
    /// stale, so it rejoins like a new node rather than disturb the running lock.
    pub fn restart_discovery(&mut self, now: Duration, suspended_duration: Duration) {
        self.set_state(now, ElectionState::Discovering);
        // The connections survive a short suspension, so a running leader responds at once.
        let is_short = suspended_duration < DISCOVERY_DURATION;
        self.discovery_deadline =
            now + if is_short { RESPONSE_TIMEOUT } else { DISCOVERY_DURATION };
    }

    /// Ends this node's term. The node becomes a candidate again once `can_lead` is true.
    pub fn resign(&mut self, now: Duration) {
        self.set_state(now, ElectionState::Discovering);
    }

    /// Follows the highest-ranked running term, or starts a term if it is this node's turn.
    /// `lock_size` is the number of nodes in this node's lock, and is used only while it leads.
    pub fn update(&mut self, now: Duration, peers: &PeerTable, lock_size: usize, can_lead: bool) {
        let best_term = self.find_best_term(peers, lock_size);
        let remote_leader = best_term.and_then(|term| peers.get(term.leader));
        self.broadcasts_heartbeats =
            remote_leader.is_none_or(|leader| now >= leader.last_received + LEADER_SUSPECT_TIMEOUT);
        if !self.broadcasts_heartbeats {
            self.leader_confirmed_at = now;
        }

        let is_discovering =
            self.state == ElectionState::Discovering && now < self.discovery_deadline;
        if let Some(term) = best_term {
            self.set_state(now, ElectionState::Following(term));
        } else if is_discovering || !can_lead {
            self.set_state(now, ElectionState::Discovering);
        } else {
            self.set_state(now, ElectionState::Candidate);
            if now >= self.state_entered_at + self.compute_candidate_delay(peers)
                && now >= self.leader_confirmed_at + HEARTBEAT_INTERVAL
            {
                self.start_term(now);
            }
        }
    }

    /// Iterates over the peers whose link to this node works in both directions.
    fn iter_mutual_peers<'a>(
        &self,
        peers: &'a PeerTable,
    ) -> impl Iterator<Item = (NodeId, &'a Peer)> {
        peers.iter().filter(|(_, peer)| peer.heartbeat.reachable_nodes.contains(self.local_node))
    }

    fn find_best_term(&self, peers: &PeerTable, lock_size: usize) -> Option<Term> {
        let mut best = self.local_term().map(|term| TermRank { lock_size, term });
        for (node, peer) in self.iter_mutual_peers(peers) {
            if let ElectionState::Following(term) = peer.heartbeat.election_state
                && term.leader == node
            {
                best = best.max(Some(TermRank { lock_size: peer.heartbeat.lock_size, term }));
            }
        }
        best.map(|rank| rank.term)
    }

    /// Returns how long this node must be a candidate before it starts a term.
    fn compute_candidate_delay(&self, peers: &PeerTable) -> Duration {
        let has_precedence = |(node, peer): (NodeId, &Peer)| match peer.heartbeat.election_state {
            ElectionState::Discovering => false,
            ElectionState::Candidate => node < self.local_node,
            // A follower that suspects its leader is about to become a candidate too.
            ElectionState::Following(_) => peer.heartbeat.broadcasts_heartbeats,
        };
        if self.iter_mutual_peers(peers).any(has_precedence) {
            DEFERRAL_TIMEOUT
        } else if self.iter_mutual_peers(peers).count() < peers.reachable().len() {
            // A peer that has not acknowledged this node may just not have processed its heartbeat.
            RESPONSE_TIMEOUT
        } else {
            Duration::ZERO
        }
    }

    fn start_term(&mut self, now: Duration) {
        self.max_term_number += 1;
        let term = Term { number: self.max_term_number, leader: self.local_node, start_time: now };
        self.set_state(now, ElectionState::Following(term));
    }

    fn set_state(&mut self, now: Duration, state: ElectionState) {
        if self.state != state {
            self.state = state;
            self.state_entered_at = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::NodeSet;
    use crate::frame_lock::message::{FrameLoopStatus, Heartbeat, SceneAvailability};
    use crate::frame_lock::simulation::millis;

    const LOCAL_NODE: NodeId = 1;

    /// Returns a heartbeat from a peer that receives from the local node.
    fn create_heartbeat(election_state: ElectionState, lock_size: usize) -> Heartbeat {
        Heartbeat {
            sent_at: Duration::ZERO,
            process_start_time: Duration::ZERO,
            election_state,
            lock_size,
            reachable_nodes: NodeSet::single(LOCAL_NODE),
            broadcasts_heartbeats: true,
            frame_loop: FrameLoopStatus::Idle,
            scenes: SceneAvailability::default(),
            latest_frame: None,
        }
    }

    fn create_term(number: u64, leader: NodeId) -> Term {
        Term { number, leader, start_time: Duration::ZERO }
    }

    fn create_peers(node: NodeId, heartbeat: Heartbeat) -> PeerTable {
        let mut peers = PeerTable::new(3);
        peers.record_heartbeat(Duration::ZERO, node, heartbeat);
        peers
    }

    /// Returns the time within the first second at which a new node starts a term.
    fn find_term_start(peers: &PeerTable, can_lead: bool) -> Option<Duration> {
        let mut election = Election::new(Duration::ZERO, LOCAL_NODE);
        for now in (0..1000).map(millis) {
            election.update(now, peers, 1, can_lead);
        }
        election.local_term().map(|term| term.start_time)
    }

    fn create_leading_election() -> Election {
        let mut election = Election::new(Duration::ZERO, LOCAL_NODE);
        election.update(DISCOVERY_DURATION, &PeerTable::new(3), 0, true);
        assert_eq!(election.local_term().map(|term| term.number), Some(1));
        election
    }

    #[test]
    fn single_node_leads_after_discovery() {
        assert_eq!(find_term_start(&PeerTable::new(3), true), Some(DISCOVERY_DURATION));
    }

    #[test]
    fn node_that_cannot_lead_starts_no_term() {
        assert_eq!(find_term_start(&PeerTable::new(3), false), None);
    }

    #[test]
    fn candidate_defers_only_to_lower_index() {
        let candidate = create_heartbeat(ElectionState::Candidate, 0);
        let deferred_start = DISCOVERY_DURATION + DEFERRAL_TIMEOUT;
        assert_eq!(find_term_start(&create_peers(0, candidate), true), Some(deferred_start));
        assert_eq!(find_term_start(&create_peers(2, candidate), true), Some(DISCOVERY_DURATION));
    }

    #[test]
    fn leader_behind_one_way_link_is_not_followed() {
        let mut heartbeat = create_heartbeat(ElectionState::Following(create_term(1, 0)), 2);
        heartbeat.reachable_nodes = NodeSet::EMPTY;
        let start_time = find_term_start(&create_peers(0, heartbeat), true);
        assert_eq!(start_time, Some(DISCOVERY_DURATION + RESPONSE_TIMEOUT));
    }

    #[test]
    fn follower_broadcasts_heartbeats_only_while_it_suspects_leader() {
        let term = create_term(1, 0);
        let peers = create_peers(0, create_heartbeat(ElectionState::Following(term), 2));
        let mut election = Election::new(Duration::ZERO, LOCAL_NODE);
        for (now, expected) in [(millis(1), false), (LEADER_SUSPECT_TIMEOUT, true)] {
            election.update(now, &peers, 2, true);
            assert_eq!(election.term(), Some(term));
            assert_eq!(election.broadcasts_heartbeats(), expected, "at {now:?}");
        }
    }

    #[test]
    fn larger_lock_wins_and_later_term_breaks_tie() {
        let later_term = create_term(9, 0);
        let peers = create_peers(0, create_heartbeat(ElectionState::Following(later_term), 2));
        for (local_lock_size, expected_leader) in [(1, 0), (2, 0), (3, LOCAL_NODE)] {
            let mut election = create_leading_election();
            election.update(millis(500), &peers, local_lock_size, true);
            let leader = election.term().map(|term| term.leader);
            assert_eq!(leader, Some(expected_leader), "local lock size {local_lock_size}");
        }
    }

    #[test]
    fn new_term_number_exceeds_every_observed_number() {
        let mut election = Election::new(Duration::ZERO, LOCAL_NODE);
        election.observe_peer_state(ElectionState::Following(create_term(7, 0)));
        election.update(DISCOVERY_DURATION, &PeerTable::new(3), 0, true);
        assert_eq!(election.local_term().map(|term| term.number), Some(8));
    }

    #[test]
    fn resigned_leader_starts_new_term_once_it_can_lead() {
        let mut election = create_leading_election();
        election.resign(millis(500));
        election.update(millis(500), &PeerTable::new(3), 1, false);
        assert_eq!(election.state(), ElectionState::Discovering);
        election.update(millis(600), &PeerTable::new(3), 0, true);
        assert_eq!(election.local_term().map(|term| term.number), Some(2));
    }

    #[test]
    fn discovery_is_shorter_after_short_suspension() {
        for (suspension, expects_term) in [(millis(200), true), (millis(2000), false)] {
            let mut election = create_leading_election();
            election.restart_discovery(millis(5000), suspension);
            election.update(millis(5000) + RESPONSE_TIMEOUT, &PeerTable::new(3), 0, true);
            assert_eq!(election.local_term().is_some(), expects_term, "after {suspension:?}");
        }
    }
}
