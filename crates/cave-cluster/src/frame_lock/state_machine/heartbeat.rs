//! Sends and receives heartbeats.
//!
//! A follower normally exchanges heartbeats with its leader only, so that traffic grows linearly
//! with the number of nodes. During an election, all nodes exchange them.

use std::time::Duration;

use super::FrameLock;
use crate::frame_lock::message::{FrameLoopStatus, Heartbeat};
use crate::frame_lock::{Action, HEARTBEAT_INTERVAL, Message, NodeId, NodeSet};

impl FrameLock {
    pub(super) fn handle_heartbeat(&mut self, now: Duration, sender: NodeId, heartbeat: Heartbeat) {
        let known_start_time = self.peers.get(sender).map(|peer| peer.heartbeat.process_start_time);
        if known_start_time != Some(heartbeat.process_start_time) {
            self.snapshots.clear_sent_delta(sender);
        }
        if self.peers.is_outdated(sender, &heartbeat) {
            return;
        }
        self.peers.record_heartbeat(now, sender, heartbeat);
        self.election.observe_peer_state(heartbeat.election_state);
        if let Some(state) = heartbeat.latest_frame {
            self.observe_frame(now, sender, state);
        }
        if let Some(leader) = &mut self.leader {
            let membership = &mut leader.barrier.membership;
            membership.detect_restart(now, sender, heartbeat.process_start_time);
            if heartbeat.election_state == self.election.state()
                && heartbeat.frame_loop == FrameLoopStatus::Idle
            {
                membership.request_join(now, sender);
            }
        }
    }

    /// Makes the next heartbeat due now if it is due soon, so that it shares a packet with the
    /// messages that are being sent.
    pub(super) fn coalesce_heartbeat(&mut self, now: Duration) {
        if self.next_heartbeat_time < now + HEARTBEAT_INTERVAL * 2 / 3 {
            self.next_heartbeat_time = now;
        }
    }

    /// Relays new local input to the leader, and sends the heartbeat if it is due.
    pub(super) fn send_input_and_heartbeat(&mut self, now: Duration) {
        let is_heartbeat_due = now >= self.next_heartbeat_time;
        let input = self.input.poll_relay(now, is_heartbeat_due);
        if let Some(input) = input
            && let Some(leader) = self.leader()
            && leader != self.settings.local_node
        {
            let message = Message::Input { sent_at: now, input: Box::new(input) };
            self.actions.push_back(Action::Send { recipient: leader, message });
        }
        if is_heartbeat_due {
            self.send_heartbeat(now);
        }
    }

    fn send_heartbeat(&mut self, now: Duration) {
        let heartbeat = Heartbeat {
            sent_at: now,
            process_start_time: self.process_start_time,
            election_state: self.election.state(),
            lock_size: self.lock_size(),
            reachable_nodes: self.peers.reachable(),
            broadcasts_heartbeats: self.election.broadcasts_heartbeats(),
            frame_loop: self.client.frame_loop_status(now),
            scenes: self.available_scenes,
            latest_frame: self.latest_frame.map(|frame| frame.value),
        };
        let mut recipients = if heartbeat.broadcasts_heartbeats {
            NodeSet::all(self.settings.node_count)
        } else {
            self.peers.filter(|peer| peer.heartbeat.broadcasts_heartbeats)
        };
        recipients.remove(self.settings.local_node);
        for node in recipients {
            let message = Message::Heartbeat(Box::new(heartbeat));
            self.actions.push_back(Action::Send { recipient: node, message });
        }
        self.next_heartbeat_time = now + HEARTBEAT_INTERVAL;
    }
}
