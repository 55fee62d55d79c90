//! The leader's side of the swap barrier: send `Draw`, wait for every member's `Ready`, and send
//! `Release`.

use std::collections::VecDeque;
use std::time::Duration;

use super::clock_offset::RoundTrip;
use super::frame_pacer::FramePacer;
use super::hardware_barrier::HardwareBarrier;
use super::lod_controller::FrameLoad;
use super::membership::Membership;
use super::message::{DrawReport, Message, Term};
use super::straggler::StragglerDetector;
use super::{Action, FRAME_LOOP_TIMEOUT, FrameLockSettings, HEARTBEAT_INTERVAL};
use crate::backoff::Backoff;
use crate::frame::FrameState;
use crate::node_set::{NodeId, NodeSet};
use crate::presentation::{FrameTimes, Release};

/// How long the next frame waits for all members to present the previous one. On a shared machine,
/// drawing at once would take the CPU from the nodes that have yet to present.
const PRESENT_WAIT: Duration = Duration::from_millis(2);
/// The upper limit of the draw timeout, which is [`FRAME_LOOP_TIMEOUT`] plus twice the duration of
/// the previous frame.
const MAX_DRAW_TIMEOUT: Duration = Duration::from_secs(10);
/// A node that delays a single frame for this long is reported as the straggler at once.
const STRAGGLER_WAIT: Duration = Duration::from_millis(250);
/// The time without a response after which `Draw` or `Release` is resent.
const RESEND_BACKOFF: Backoff = Backoff::new(Duration::from_micros(1500), Duration::from_millis(8));
/// The resend delay for a frame that is scheduled for a refresh, which a late resend would miss.
const SCHEDULED_RESEND_BACKOFF: Backoff =
    Backoff::new(Duration::from_micros(500), Duration::from_millis(8));

/// A frame that the nodes are drawing.
struct OpenFrame {
    state: FrameState,
    /// The nodes that the barrier waits for.
    members: NodeSet,
    /// The nodes that have drawn the frame, including those that are not members.
    ready: NodeSet,
    last_ready_member: NodeId,
    /// The time at which the frame's poses were sampled.
    step_started_at: Duration,
    opened_at: Duration,
}

#[derive(Clone, Copy)]
struct ReleasedFrame {
    number: u64,
    opened_at: Duration,
    /// The members that were ready, and therefore present the frame in lock.
    locked_nodes: NodeSet,
    /// On the leader's clock.
    times: FrameTimes,
    hardware_barrier_members: NodeSet,
}

/// A node's `Ready` message.
pub(super) struct ReadyMessage {
    pub frame_number: u64,
    pub sent_at: Duration,
    pub report: DrawReport,
}

/// The recipients of a frame.
pub(super) struct FrameRecipients {
    pub connected_nodes: NodeSet,
    pub nodes_with_scene: NodeSet,
}

pub(super) struct Barrier {
    term: Term,
    pub membership: Membership,
    pub pacer: FramePacer,
    pub hardware_barrier: HardwareBarrier,
    straggler_detector: StragglerDetector,
    open_frame: Option<OpenFrame>,
    released_frame: Option<ReleasedFrame>,
    released_at: Duration,
    /// The members that have not yet presented the released frame.
    presenting_nodes: NodeSet,
    resend_time: Duration,
    resend_backoff: Backoff,
    /// The slowest node's time from `Draw` to `Ready`. The draw timeout grows with it, so that a
    /// slow node is not evicted as hung.
    slowest_frame_duration: Duration,
    /// The longest draw time of the last frame, excluding waits for the display and the network.
    max_draw_duration: Duration,
    /// The time that the leader took to compute the last frame.
    step_duration: Duration,
}

impl Barrier {
    pub fn new(now: Duration, term: Term, settings: &FrameLockSettings) -> Self {
        let mut resend_backoff = RESEND_BACKOFF;
        let resend_time = now + resend_backoff.restart();
        // The delay lets followers join, and reveals a term that started at the same time.
        let first_frame_time = now + HEARTBEAT_INTERVAL * 3 / 2;
        Self {
            term,
            pacer: FramePacer::new(first_frame_time, settings.frame_period, settings.node_count),
            hardware_barrier: HardwareBarrier::INACTIVE,
            membership: Membership::new(settings.node_count),
            straggler_detector: StragglerDetector::new(now, settings.node_count),
            open_frame: None,
            released_frame: None,
            released_at: now,
            presenting_nodes: NodeSet::EMPTY,
            resend_time,
            resend_backoff,
            slowest_frame_duration: Duration::ZERO,
            max_draw_duration: Duration::ZERO,
            step_duration: Duration::ZERO,
        }
    }

    pub fn has_open_frame(&self) -> bool {
        self.open_frame.is_some()
    }

    pub fn is_frame_due(&self, now: Duration) -> bool {
        !self.has_open_frame() && now >= self.frame_due_time()
    }

    fn frame_due_time(&self) -> Duration {
        let present_wait =
            if self.presenting_nodes.is_empty() { Duration::ZERO } else { PRESENT_WAIT };
        self.pacer.next_frame_time().max(self.released_at + present_wait)
    }

    /// Returns the time of the next resend or frame. A frame that is already due waits for the
    /// frame loop, and needs no timer.
    pub fn next_deadline(&self, now: Duration) -> Option<Duration> {
        if self.has_open_frame() {
            return Some(self.resend_time);
        }
        let resend_time = (!self.presenting_nodes.is_empty()).then_some(self.resend_time);
        let frame_time = Some(self.frame_due_time()).filter(|&time| time > now);
        resend_time.into_iter().chain(frame_time).min()
    }

    /// Returns the nodes that were released from the last frame in lock, and so have its snapshot.
    pub fn locked_nodes(&self) -> NodeSet {
        self.released_frame.map_or(NodeSet::EMPTY, |frame| frame.locked_nodes)
    }

    /// Returns how much of its time the last frame needed.
    pub fn get_frame_load(&self) -> FrameLoad {
        let period = self.pacer.frame_period();
        // Less detail cannot make up for a slow application.
        let is_step_bound = self.step_duration > self.max_draw_duration.max(period / 2);
        FrameLoad {
            utilization: self.max_draw_duration.div_duration_f64(period),
            has_missed_refresh: self.pacer.has_missed_refresh() && !is_step_bound,
        }
    }

    pub fn find_straggler(&self, now: Duration) -> Option<NodeId> {
        if let Some(frame) = &self.open_frame
            && now >= frame.opened_at + STRAGGLER_WAIT
            && let Some(node) = (frame.members - frame.ready).iter().next()
        {
            return Some(node);
        }
        self.straggler_detector.straggler()
    }

    /// Sends `Draw` to every node in `connected_nodes`. The barrier waits only for the members that
    /// are also in `nodes_with_scene`.
    pub fn open_frame(
        &mut self,
        now: Duration,
        state: FrameState,
        step_started_at: Duration,
        recipients: &FrameRecipients,
        actions: &mut VecDeque<Action>,
    ) {
        let rejoined_frame_duration = self.membership.admit_nodes(now);
        self.slowest_frame_duration = self.slowest_frame_duration.max(rejoined_frame_duration);
        self.max_draw_duration = Duration::ZERO;
        self.step_duration = now - step_started_at;
        let members = self.membership.members() & recipients.nodes_with_scene;
        self.hardware_barrier.open_frame(now, members);
        self.open_frame = Some(OpenFrame {
            state,
            members,
            ready: NodeSet::EMPTY,
            last_ready_member: self.term.leader,
            step_started_at,
            opened_at: now,
        });
        self.restart_resend_timer(now);
        for node in recipients.connected_nodes {
            let message = self.create_draw_message(node, state);
            actions.push_back(Action::SendTwice { recipient: node, message });
        }
    }

    /// Handles a node's `Ready`, and returns the `Release` to resend if the frame is not open.
    pub fn handle_ready(
        &mut self,
        now: Duration,
        node: NodeId,
        message: ReadyMessage,
    ) -> Option<Action> {
        let ReadyMessage { frame_number, sent_at, report } = message;
        self.membership.request_join(now, node);
        let open_frame =
            self.open_frame.as_mut().filter(|frame| frame.state.number == frame_number);
        let released_frame = self.released_frame.filter(|frame| frame.number == frame_number);
        let opened_at = open_frame.as_ref().map(|frame| frame.opened_at);
        // Only these two frames have times to convert, and each reveals a jump of the node's clock.
        if let Some(request_sent_at) = opened_at.or(released_frame.map(|frame| frame.opened_at)) {
            let trip = RoundTrip {
                request_sent_at,
                request_received_at: report.received_at,
                reply_sent_at: sent_at,
                reply_received_at: now,
            };
            self.pacer.record_round_trip(node, trip);
        }
        let Some(frame) = open_frame else {
            // The node's `Release` was lost, or the barrier released the frame without the node.
            let message = self.create_release_message(node, frame_number);
            return Some(Action::Send { recipient: node, message });
        };
        let was_awaited = (frame.members - frame.ready).contains(node);
        frame.ready.insert(node);
        self.hardware_barrier.handle_report(now, node, report.presentation.hardware_barrier);
        self.pacer.record_report(node, report.presentation);
        if was_awaited {
            frame.last_ready_member = node;
            self.max_draw_duration = self.max_draw_duration.max(report.draw_duration);
            self.restart_resend_timer(now);
        }
        None
    }

    pub fn handle_presented(&mut self, now: Duration, node: NodeId) {
        if self.presenting_nodes.contains(node) && !self.has_open_frame() {
            self.restart_resend_timer(now);
            self.pacer.record_presented(now);
        }
        self.presenting_nodes.remove(node);
    }

    /// Releases the open frame if it is complete, and resends the messages that had no response.
    pub fn advance(&mut self, now: Duration, actions: &mut VecDeque<Action>) {
        self.release_frame_if_complete(now, actions);
        if now >= self.resend_time {
            self.resend_time = now + self.resend_backoff.increase();
            self.resend_messages(actions);
        }
    }

    /// Each response restarts the timer: while responses keep arriving, the missing ones are more
    /// likely in flight than lost.
    fn restart_resend_timer(&mut self, now: Duration) {
        self.resend_backoff =
            if self.pacer.has_schedule() { SCHEDULED_RESEND_BACKOFF } else { RESEND_BACKOFF };
        self.resend_time = now + self.resend_backoff.restart();
    }

    fn resend_messages(&self, actions: &mut VecDeque<Action>) {
        if let Some(frame) = &self.open_frame {
            for node in frame.members - frame.ready {
                let message = self.create_draw_message(node, frame.state);
                actions.push_back(Action::Send { recipient: node, message });
            }
        } else if let Some(frame) = self.released_frame {
            for node in self.presenting_nodes & self.membership.members() {
                let message = self.create_release_message(node, frame.number);
                actions.push_back(Action::SendTwice { recipient: node, message });
            }
        }
    }

    /// Releases the open frame once every member is ready, or once the draw timeout has passed.
    fn release_frame_if_complete(&mut self, now: Duration, actions: &mut VecDeque<Action>) {
        let Some(frame) = &mut self.open_frame else { return };
        frame.members &= self.membership.members();
        let late_nodes = frame.members - frame.ready;
        let frame_duration = now - frame.opened_at;
        let timeout = MAX_DRAW_TIMEOUT.min(FRAME_LOOP_TIMEOUT + 2 * self.slowest_frame_duration);
        if late_nodes.is_empty() {
            self.slowest_frame_duration = frame_duration;
        } else if frame_duration >= timeout {
            self.membership.evict_hung_nodes(now, late_nodes, frame.opened_at);
            self.slowest_frame_duration = Duration::ZERO;
        } else {
            return;
        }

        let lateness = (now - self.released_at).saturating_sub(self.pacer.frame_period());
        let delay = self.slowest_frame_duration.min(lateness);
        self.straggler_detector.record_frame(now, frame.last_ready_member, delay);

        let number = frame.state.number;
        let opened_at = frame.opened_at;
        let ready_nodes = frame.ready;
        let locked_nodes = frame.ready & frame.members;
        let times = self.pacer.release_frame(now, frame.step_started_at, locked_nodes);
        self.hardware_barrier.retain_nodes(now, locked_nodes);
        let hardware_barrier_members = self.hardware_barrier.members();
        self.open_frame = None;
        self.released_frame = Some(ReleasedFrame {
            number,
            opened_at,
            locked_nodes,
            times,
            hardware_barrier_members,
        });
        self.released_at = now;
        self.presenting_nodes = locked_nodes;
        self.restart_resend_timer(now);
        for node in ready_nodes {
            let message = self.create_release_message(node, number);
            actions.push_back(Action::SendTwice { recipient: node, message });
        }
    }

    fn create_draw_message(&self, node: NodeId, state: FrameState) -> Message {
        let uses_hardware_barrier = self.hardware_barrier.members().contains(node);
        Message::Draw { term: self.term, state: Box::new(state), uses_hardware_barrier }
    }

    fn create_release_message(&self, node: NodeId, frame_number: u64) -> Message {
        let release = match self.released_frame {
            Some(frame) if frame.number == frame_number => Release {
                locked: frame.locked_nodes.contains(node),
                uses_hardware_barrier: frame.hardware_barrier_members.contains(node),
                times: Some(self.pacer.convert_times(frame.times, node)),
            },
            _ => Release::default(),
        };
        Message::Release { term: self.term, frame_number, release }
    }
}
