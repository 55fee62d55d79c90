//! One node's frame lock: dispatches each event to the election, the barrier and the replication
//! of input and snapshots.

mod failover;
mod heartbeat;
mod stepping;

use std::collections::VecDeque;
use std::time::Duration;

use cave_room::tracking::{BodyRole, MotionEstimate};
use cave_scene::SceneId;

use super::barrier::ReadyMessage;
use super::barrier_client::{BarrierClient, DrawMessage};
use super::election::Election;
use super::input_replication::{InputAggregator, Timestamped};
use super::leader::Leader;
use super::message::{Heartbeat, Message, SceneAvailability, Term};
use super::peers::PeerTable;
use super::snapshot_store::SnapshotStore;
use super::{
    Action, FOLLOWER_TIMEOUT, FrameLockSettings, HEARTBEAT_INTERVAL, LEADER_TIMEOUT,
    MembershipStatus,
};
use crate::frame::{FrameState, SceneChange, SceneState, SettingsUpdate, SteppedFrame};
use crate::navigation::{Controls, InputDevice};
use crate::node_set::{NodeId, NodeSet};
use crate::presentation::PresentReport;

/// The longest time between two events of a process that is running normally.
const MAX_EVENT_GAP: Duration = HEARTBEAT_INTERVAL.saturating_mul(2);
/// After a suspension of this length, the other nodes may have timed this node out.
const SUSPEND_THRESHOLD: Duration = LEADER_TIMEOUT.saturating_sub(MAX_EVENT_GAP);

/// A scene state that came from the leader which this node followed at the time.
#[derive(Clone, Copy)]
struct LeaderSceneState {
    term: Term,
    frame_number: u64,
    scene_state: SceneState,
}

/// The frame lock of one node. After each call that takes `now`, drain [`Self::poll_action`].
pub struct FrameLock {
    settings: FrameLockSettings,
    election: Election,
    /// `Some` while this node leads.
    leader: Option<Leader>,
    client: BarrierClient,
    peers: PeerTable,
    input: InputAggregator,
    available_scenes: SceneAvailability,
    snapshots: SnapshotStore,
    /// A `Draw` message whose snapshot has not arrived yet.
    deferred_draw: Option<DrawMessage>,
    /// The frame from which this node would resume as leader. Its snapshot is `snapshots.current`.
    latest_frame: Option<Timestamped<FrameState>>,
    leader_scene_state: Option<LeaderSceneState>,
    process_start_time: Duration,
    last_event_time: Duration,
    next_heartbeat_time: Duration,
    actions: VecDeque<Action>,
}

impl FrameLock {
    /// Creates the frame lock of a node that has just started. Once the node can draw, call
    /// [`Self::set_available_scenes`] and [`Self::handle_idle`].
    pub fn new(now: Duration, settings: FrameLockSettings) -> Self {
        Self {
            settings,
            election: Election::new(now, settings.local_node),
            leader: None,
            client: BarrierClient::default(),
            peers: PeerTable::new(settings.node_count),
            input: InputAggregator::new(settings.local_node, settings.node_count),
            available_scenes: SceneAvailability::default(),
            snapshots: SnapshotStore::new(settings.node_count),
            deferred_draw: None,
            latest_frame: None,
            leader_scene_state: None,
            process_start_time: now,
            last_event_time: now,
            next_heartbeat_time: now,
            actions: VecDeque::new(),
        }
    }

    /// Returns the node that this node follows, which may be itself.
    pub fn leader(&self) -> Option<NodeId> {
        self.election.term().map(|term| term.leader)
    }

    /// Returns this node, and the nodes that it or its leader currently receives from.
    pub fn reachable_nodes(&self) -> NodeSet {
        let mut nodes = self.peers.reachable();
        nodes.insert(self.settings.local_node);
        if let Some(heartbeat) = self.leader_heartbeat() {
            nodes |= heartbeat.reachable_nodes;
        }
        nodes
    }

    /// Returns the nodes that failed to load any scene, out of this node and its reachable peers.
    pub fn nodes_without_scene(&self) -> NodeSet {
        let mut nodes = self.peers.filter(|peer| peer.heartbeat.scenes.load_failed);
        if self.available_scenes.load_failed {
            nodes.insert(self.settings.local_node);
        }
        nodes
    }

    /// Returns the latest scene state from this node's leader, or from its last leader.
    pub fn scene_state(&self) -> Option<SceneState> {
        self.leader_scene_state.map(|state| state.scene_state)
    }

    /// Returns the status of the nodes if this node leads.
    pub fn membership_status(&self) -> Option<MembershipStatus> {
        self.leader.as_ref().map(|leader| leader.membership_status(self.last_event_time))
    }

    /// Returns whether local input is waiting for its relay deadline. Until that deadline, further
    /// poses need not wake the caller.
    pub fn has_pending_input_relay(&self) -> bool {
        self.input.next_deadline().is_some()
    }

    /// Returns the time at which to call [`Self::handle_timeout`] if no other event occurs.
    pub fn next_deadline(&self) -> Duration {
        let barrier_deadline = match &self.leader {
            Some(leader) => leader.barrier.next_deadline(self.last_event_time),
            None => self.client.next_deadline(),
        };
        let deadlines = barrier_deadline.into_iter().chain(self.input.next_deadline());
        deadlines.fold(self.next_heartbeat_time, Duration::min)
    }

    /// Removes and returns the oldest pending action.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Handles the timers that have expired by `now`.
    pub fn handle_timeout(&mut self, now: Duration) {
        self.process_event(now, |_| {});
    }

    /// Reports that the frame loop is ready for an [`Action::Step`] or an [`Action::Draw`].
    pub fn handle_idle(&mut self, now: Duration) {
        self.process_event(now, |lock| {
            lock.client.handle_idle();
            if let Some(term) = lock.election.term() {
                let message = Message::Presented { term };
                lock.actions.push_back(Action::Send { recipient: term.leader, message });
            }
            if lock.leader.is_none() {
                lock.coalesce_heartbeat(now);
            }
        });
    }

    /// Completes an [`Action::Step`], after which the frame loop is idle. If this node still leads
    /// the same term, the frame is sent to all nodes at once.
    pub fn submit_frame(&mut self, now: Duration, frame: SteppedFrame) {
        // The election runs first, because only a term that is still valid may send the frame.
        self.apply_event(now, |_| {});
        self.accept_stepped_frame(now, frame);
        self.generate_actions(now);
    }

    /// Completes an [`Action::Draw`]: the frame can be presented without further delay, on the
    /// displays that `report` describes.
    pub fn handle_drawn(&mut self, now: Duration, report: PresentReport) {
        self.process_event(now, |lock| lock.actions.extend(lock.client.handle_drawn(now, report)));
    }

    /// Sets the scenes that this node can draw.
    pub fn set_available_scenes(&mut self, now: Duration, scenes: SceneAvailability) {
        self.process_event(now, |lock| lock.available_scenes = scenes);
    }

    /// Requests a scene change. A node that does not lead ignores the request, so repeat it until
    /// [`Self::scene_state`] contains the change.
    pub fn request_scene_change(&mut self, now: Duration, change: SceneChange) {
        self.process_event(now, |lock| {
            if let Some(leader) = &mut lock.leader {
                leader.request_scene_change(change);
            }
        });
    }

    /// Withdraws the requested or pending change to `scene`, in any config revision. A node that
    /// does not lead ignores the call.
    pub fn cancel_scene_change(&mut self, now: Duration, scene: SceneId) {
        self.process_event(now, |lock| {
            if let Some(leader) = &mut lock.leader {
                leader.cancel_scene_change(scene);
            }
        });
    }

    /// Applies `update` in the next step. A node that does not lead ignores the update.
    pub fn update_settings(&mut self, now: Duration, update: SettingsUpdate) {
        self.process_event(now, |lock| {
            if let Some(leader) = &mut lock.leader {
                leader.queue_settings_update(update);
            }
        });
    }

    /// Handles a motion estimate from this node's tracker, whose last packet arrived at
    /// `received_at`.
    pub fn handle_motion(
        &mut self,
        now: Duration,
        role: BodyRole,
        motion: MotionEstimate,
        received_at: Duration,
    ) {
        self.process_event(now, |lock| lock.input.handle_motion(now, role, motion, received_at));
    }

    /// Handles the controls of a local device. Controls time out after 500 ms, so the device must
    /// resend them while any is held.
    pub fn handle_controls(&mut self, now: Duration, device: InputDevice, controls: Controls) {
        self.process_event(now, |lock| {
            lock.input.handle_controls(now, device, controls, lock.latest_frame.as_ref());
        });
    }

    /// Handles the clean shutdown of `node`, so that no timeout is needed to detect it.
    pub fn handle_disconnect(&mut self, now: Duration, node: NodeId) {
        self.process_event(now, |lock| lock.peers.record_disconnect(node));
    }

    /// Handles a message from another node.
    pub fn handle_message(&mut self, now: Duration, sender: NodeId, message: Message) {
        self.process_event(now, |lock| lock.dispatch_message(now, sender, message));
    }

    fn process_event(&mut self, now: Duration, event: impl FnOnce(&mut Self)) {
        self.apply_event(now, event);
        self.generate_actions(now);
    }

    /// Advances the clock to `now`, runs `event`, and updates this node's role.
    fn apply_event(&mut self, now: Duration, event: impl FnOnce(&mut Self)) {
        let previous_state = self.election.state();
        let was_broadcasting = self.election.broadcasts_heartbeats();
        self.advance_clock(now);
        event(self);
        self.update_election(now);
        if self.election.state() != previous_state
            || self.election.broadcasts_heartbeats() != was_broadcasting
        {
            self.next_heartbeat_time = now;
            let local_term = self.election.local_term();
            self.leader = local_term.map(|term| Leader::new(now, term, &self.settings));
            if let Some(Leader { barrier, .. }) = &mut self.leader
                && let Some(previous_leader) = self.client.hardware_barrier_leader()
            {
                barrier.hardware_barrier.record_leader_change(now, previous_leader);
            }
        }
    }

    /// Compensates for any time during which the process was suspended.
    fn advance_clock(&mut self, now: Duration) {
        let suspended_at = self.last_event_time;
        let gap = now - suspended_at;
        self.last_event_time = now;
        if gap > MAX_EVENT_GAP {
            self.peers.extend_deadlines(gap - MAX_EVENT_GAP);
        }
        if gap >= FOLLOWER_TIMEOUT {
            self.input.record_suspension(now, suspended_at);
        }
        if gap >= SUSPEND_THRESHOLD && !self.peers.reachable().is_empty() {
            self.election.restart_discovery(now, gap);
            self.peers.expire_peers(now, Duration::ZERO);
        }
    }

    fn update_election(&mut self, now: Duration) {
        self.peers.expire_peers(now, LEADER_TIMEOUT);
        if let Some(leader) = &mut self.leader {
            leader.update_members(now, &self.peers, self.client.frame_loop_status(now));
        }
        if self.must_resign(now) {
            self.election.resign(now);
        }
        let can_lead = self.available_scenes.active.is_some()
            && self.client.is_responsive(now)
            && !self.lacks_newer_snapshot();
        self.election.update(now, &self.peers, self.lock_size(), can_lead);
    }

    /// Runs both sides of the barrier until neither makes progress, then the timers.
    fn generate_actions(&mut self, now: Duration) {
        let local_node = self.settings.local_node;
        loop {
            self.actions.extend(self.client.poll_action(now, self.election.term()));
            if let Some(leader) = &mut self.leader {
                if self.client.is_idle() {
                    leader.barrier.membership.request_join(now, local_node);
                }
                leader.barrier.advance(now, &mut self.actions);
            }
            // The leader is a member of its own barrier, and uses the same messages as followers.
            let Some(message) = self.take_loopback_message() else { break };
            self.dispatch_message(now, local_node, message);
        }
        self.request_step_if_due(now);
        self.send_input_and_heartbeat(now);
    }

    /// Removes and returns the oldest queued message that is addressed to this node.
    fn take_loopback_message(&mut self) -> Option<Message> {
        let index = self.actions.iter().position(|action| match action {
            Action::Send { recipient, .. } | Action::SendTwice { recipient, .. } => {
                *recipient == self.settings.local_node
            }
            _ => false,
        })?;
        match self.actions.remove(index)? {
            Action::Send { message, .. } | Action::SendTwice { message, .. } => Some(message),
            _ => None,
        }
    }

    fn dispatch_message(&mut self, now: Duration, sender: NodeId, message: Message) {
        if message.term().is_some_and(|term| Some(term) != self.election.term()) {
            return;
        }
        match message {
            // An outdated heartbeat and relayed input do not restart the sender's timeout.
            Message::Heartbeat(heartbeat) => {
                self.handle_heartbeat(now, sender, *heartbeat);
                return;
            }
            Message::Input { sent_at, input } => {
                self.input.handle_remote_input(now, sender, sent_at, *input);
                return;
            }
            Message::Draw { term, state, uses_hardware_barrier } => {
                let draw = DrawMessage { term, state, uses_hardware_barrier, received_at: now };
                self.handle_draw(now, draw);
            }
            Message::Ready { frame_number, sent_at, report, .. } => {
                if let Some(Leader { barrier, .. }) = &mut self.leader {
                    let ready = ReadyMessage { frame_number, sent_at, report: *report };
                    self.actions.extend(barrier.handle_ready(now, sender, ready));
                }
            }
            Message::Release { term, frame_number, mut release } => {
                release.locked &= !self.is_minority_partition();
                self.actions.extend(self.client.handle_release(now, term, frame_number, release));
            }
            Message::Presented { .. } => {
                if let Some(leader) = &mut self.leader {
                    leader.barrier.handle_presented(now, sender);
                }
            }
            Message::SnapshotRequest { known_snapshots } => {
                if let Some(delta) = self.snapshots.handle_request(now, sender, &known_snapshots) {
                    self.send_snapshot_delta(sender, delta);
                }
            }
            Message::SnapshotDelta { state, delta } => {
                self.snapshots.apply_delta(&delta);
                self.observe_frame(now, sender, *state);
                if let Some(draw) = self.deferred_draw.take()
                    && Some(draw.term) == self.election.term()
                {
                    self.handle_draw(now, draw);
                }
            }
        }
        self.peers.record_activity(now, sender);
    }

    fn handle_draw(&mut self, now: Duration, draw: DrawMessage) {
        self.record_frame(now, draw.term.leader, *draw.state);
        match self.snapshots.get(draw.state.snapshot) {
            Some(snapshot) => self.actions.extend(self.client.handle_draw(now, draw, snapshot)),
            None => self.deferred_draw = Some(draw),
        }
    }

    /// Returns whether a reachable peer belongs to a different and larger lock.
    fn is_minority_partition(&self) -> bool {
        let lock_size = self.lock_size();
        self.peers.iter().any(|(_, peer)| {
            peer.heartbeat.election_state != self.election.state()
                && peer.heartbeat.lock_size > lock_size
        })
    }

    /// Returns the number of nodes in this node's lock, which is zero without a leader.
    fn lock_size(&self) -> usize {
        match &self.leader {
            Some(leader) => leader.connected_nodes().len(),
            None => self.leader_heartbeat().map_or(0, |heartbeat| heartbeat.lock_size),
        }
    }

    /// Returns the last heartbeat of the leader, if that is another node.
    fn leader_heartbeat(&self) -> Option<&Heartbeat> {
        self.peers.get(self.leader()?).map(|leader| &leader.heartbeat)
    }
}
