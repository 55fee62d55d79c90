//! Failover state: replicates the latest frame and its snapshot, from which any node resumes if it
//! becomes the leader.

use std::time::Duration;

use super::{FrameLock, LeaderSceneState};
use crate::frame::{FrameState, SteppedFrame};
use crate::frame_lock::delta::SnapshotDelta;
use crate::frame_lock::input_replication::Timestamped;
use crate::frame_lock::{Action, Message, NodeId, NodeSet};

impl FrameLock {
    /// Returns whether a peer that takes part in the election has a newer application state, and
    /// can send it to this node. This node must not lead before it has that state.
    pub(super) fn lacks_newer_snapshot(&self) -> bool {
        let is_missing = |state: &FrameState| {
            self.is_newer_than_latest(state) && self.snapshots.get(state.snapshot).is_none()
        };
        self.peers.iter().any(|(_, peer)| {
            peer.heartbeat.broadcasts_heartbeats
                && peer.heartbeat.reachable_nodes.contains(self.settings.local_node)
                && peer.heartbeat.latest_frame.as_ref().is_some_and(is_missing)
        })
    }

    fn is_newer_than_latest(&self, state: &FrameState) -> bool {
        self.latest_frame.as_ref().is_none_or(|latest| state.number > latest.value.number)
    }

    /// Records a frame that `sender` announced, unless the two nodes are in different locks. Two
    /// locks that can reach each other must not mix their frames.
    pub(super) fn observe_frame(&mut self, now: Duration, sender: NodeId, state: FrameState) {
        let is_same_lock = self
            .peers
            .get(sender)
            .is_some_and(|peer| peer.heartbeat.election_state == self.election.state());
        if is_same_lock || self.leader().is_none() {
            self.record_frame(now, sender, state);
        }
    }

    /// Makes `state` the latest frame if it is newer, or requests its snapshot if that is missing.
    pub(super) fn record_frame(&mut self, now: Duration, sender: NodeId, state: FrameState) {
        self.record_scene_state(sender, &state);
        // Once a leader has sent a frame, it adopts only the number and time of a joining node.
        let has_sent_frame = self
            .leader_scene_state
            .is_some_and(|recorded| self.election.local_term() == Some(recorded.term));
        let is_newer = !has_sent_frame && self.is_newer_than_latest(&state);
        match self.snapshots.get(state.snapshot) {
            Some(snapshot) if is_newer => {
                self.snapshots.current = snapshot;
                let replaced =
                    self.latest_frame.replace(Timestamped { value: state, received_at: now });
                if let Some(replaced) = replaced {
                    self.merge_number_and_time(&replaced.value);
                }
            }
            None if is_newer || self.leader() == Some(sender) => {
                let known_snapshots = self.snapshots.list_known_snapshots();
                let message = Message::SnapshotRequest { known_snapshots };
                self.actions.push_back(Action::Send { recipient: sender, message });
            }
            _ => self.merge_number_and_time(&state),
        }
    }

    /// Records the scene state of `state` if it is the newest that this node's leader has sent.
    fn record_scene_state(&mut self, sender: NodeId, state: &FrameState) {
        let Some(term) = self.election.term().filter(|term| term.leader == sender) else { return };
        let is_outdated = self
            .leader_scene_state
            .is_some_and(|recorded| recorded.term == term && recorded.frame_number > state.number);
        if !is_outdated {
            self.leader_scene_state = Some(LeaderSceneState {
                term,
                frame_number: state.number,
                scene_state: state.scene_state,
            });
        }
    }

    /// Raises the latest frame's number and time to those of `other`, so that neither decreases.
    fn merge_number_and_time(&mut self, other: &FrameState) {
        if let Some(Timestamped { value: latest, .. }) = &mut self.latest_frame {
            latest.number = latest.number.max(other.number);
            latest.time = latest.time.max(other.time);
        }
    }

    /// Sends `node` the latest frame, with the `delta` that produces its snapshot.
    pub(super) fn send_snapshot_delta(&mut self, node: NodeId, delta: SnapshotDelta) {
        let Some(latest) = &self.latest_frame else { return };
        let message =
            Message::SnapshotDelta { state: Box::new(latest.value), delta: Box::new(delta) };
        if message.exceeds_datagram() {
            self.actions.push_back(Action::Send { recipient: node, message });
        } else {
            self.actions.push_back(Action::SendTwice { recipient: node, message });
        }
    }

    /// Makes the leader's new `frame` the latest. If its snapshot has changed, sends the delta to
    /// `up_to_date_nodes`, which have the previous snapshot, so that they need not request it.
    pub(super) fn publish_frame(
        &mut self,
        now: Duration,
        frame: SteppedFrame,
        step_started_at: Duration,
        up_to_date_nodes: NodeSet,
    ) {
        let latest = Timestamped { value: frame.state, received_at: step_started_at };
        let replaced = self.latest_frame.replace(latest);
        let base = std::mem::replace(&mut self.snapshots.current, frame.snapshot.clone());
        if base.id != frame.snapshot.id {
            let delta = SnapshotDelta::compute(&base, &frame.snapshot);
            self.snapshots.insert(frame.snapshot);
            for node in up_to_date_nodes - NodeSet::single(self.settings.local_node) {
                self.snapshots.record_sent_delta(now, node, &delta);
                self.send_snapshot_delta(node, delta.clone());
            }
        }
        // A node with a higher frame number or time may have joined during the step.
        if let Some(replaced) = replaced {
            self.merge_number_and_time(&replaced.value);
        }
    }

    /// Keeps the result of a step that outlasted its term, unless another leader has already
    /// produced that frame. Otherwise an update that exceeds the timeout on every node, such as a
    /// slow first one, would be repeated by each leader and never take effect.
    pub(super) fn record_late_frame(&mut self, frame: SteppedFrame, step_started_at: Duration) {
        if self.is_newer_than_latest(&frame.state) {
            self.publish_frame(self.last_event_time, frame, step_started_at, NodeSet::EMPTY);
        }
    }
}
