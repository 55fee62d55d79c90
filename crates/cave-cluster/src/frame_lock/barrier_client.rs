//! The drawing side of the swap barrier, which tracks the state of the local frame loop.
//!
//! Every node has one. The leader's client exchanges the same messages as any other.

use std::time::Duration;

use super::message::{DrawReport, FrameLoopStatus, Message, Term};
use super::{Action, FRAME_LOOP_TIMEOUT, NodeId};
use crate::frame::{FrameState, Snapshot};
use crate::presentation::{PresentReport, Release};

/// The interval at which `Ready` is resent. The leader resends `Draw` if `Ready` is lost, but only
/// while the barrier waits for this node.
const READY_RESEND_INTERVAL: Duration = Duration::from_millis(8);
/// A `Draw` that arrives this soon after `Ready` was sent is the second copy of the original.
const DUPLICATE_WINDOW: Duration = Duration::from_micros(350);

#[derive(Clone, Copy, PartialEq)]
struct FrameId {
    term: Term,
    number: u64,
}

/// A step that the frame loop is running for the local leader.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct RunningStep {
    pub term: Term,
    pub started_at: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// The frame loop has not been idle yet.
    #[default]
    Starting,
    Idle,
    Stepping(RunningStep),
    Drawing {
        frame: FrameId,
        started_at: Duration,
    },
    /// The frame is drawn, and the frame loop waits for its release.
    Ready {
        frame: FrameId,
        last_sent_at: Duration,
    },
    /// The frame loop presents or discards the frame, or waits for its display.
    Presenting {
        started_at: Duration,
    },
}

/// The leader's `Draw` message.
pub(super) struct DrawMessage {
    pub term: Term,
    pub state: Box<FrameState>,
    pub uses_hardware_barrier: bool,
    pub received_at: Duration,
}

struct PendingDraw {
    message: DrawMessage,
    snapshot: Snapshot,
}

#[derive(Default)]
pub(super) struct BarrierClient {
    phase: Phase,
    /// The newest frame to draw, held until the frame loop is idle.
    pending_draw: Option<PendingDraw>,
    /// The highest frame number accepted in any term, so that a wall never shows an earlier one.
    max_frame_number: Option<u64>,
    /// The report of the frame that is being drawn, or was drawn last.
    report: DrawReport,
    /// The duration of this node's most recent step.
    last_step_duration: Duration,
    /// The leader of the last frame that was drawn, if that frame used the hardware barrier.
    hardware_barrier_leader: Option<NodeId>,
}

impl BarrierClient {
    pub fn is_idle(&self) -> bool {
        self.phase == Phase::Idle
    }

    pub fn is_stepping(&self) -> bool {
        matches!(self.phase, Phase::Stepping(_))
    }

    /// Returns whether the current step, draw or present has exceeded [`FRAME_LOOP_TIMEOUT`].
    /// A step also gets twice the duration of the previous one, so that an application whose every
    /// update exceeds the timeout still presents frames.
    pub fn is_stalled(&self, now: Duration) -> bool {
        match self.phase {
            Phase::Stepping(RunningStep { started_at, .. }) => {
                now >= started_at + FRAME_LOOP_TIMEOUT + 2 * self.last_step_duration
            }
            Phase::Drawing { started_at, .. } | Phase::Presenting { started_at } => {
                now >= started_at + FRAME_LOOP_TIMEOUT
            }
            Phase::Starting | Phase::Idle | Phase::Ready { .. } => false,
        }
    }

    /// Returns whether the frame loop is running and not stalled, as a leader's must be.
    pub fn is_responsive(&self, now: Duration) -> bool {
        self.phase != Phase::Starting && !self.is_stalled(now)
    }

    pub fn frame_loop_status(&self, now: Duration) -> FrameLoopStatus {
        if self.is_idle() {
            FrameLoopStatus::Idle
        } else if self.is_stalled(now) {
            FrameLoopStatus::Stalled
        } else {
            FrameLoopStatus::Busy
        }
    }

    pub fn hardware_barrier_leader(&self) -> Option<NodeId> {
        self.hardware_barrier_leader
    }

    /// Returns the time at which `Ready` is next resent.
    pub fn next_deadline(&self) -> Option<Duration> {
        match self.phase {
            Phase::Ready { last_sent_at, .. } => Some(last_sent_at + READY_RESEND_INTERVAL),
            _ => None,
        }
    }

    pub fn handle_idle(&mut self) {
        self.phase = Phase::Idle;
    }

    pub fn start_step(&mut self, now: Duration, term: Term) {
        self.phase = Phase::Stepping(RunningStep { term, started_at: now });
    }

    /// Ends the running step and returns it. Returns `None` if no step is running.
    pub fn finish_step(&mut self, now: Duration) -> Option<RunningStep> {
        let Phase::Stepping(step) = self.phase else { return None };
        self.phase = Phase::Idle;
        self.last_step_duration = now - step.started_at;
        Some(step)
    }

    pub fn handle_drawn(&mut self, now: Duration, presentation: PresentReport) -> Option<Action> {
        let Phase::Drawing { frame, started_at } = self.phase else { return None };
        self.report.draw_duration = now - started_at;
        self.report.presentation = presentation;
        self.phase = Phase::Ready { frame, last_sent_at: now };
        let message = create_ready_message(now, frame, self.report.clone());
        Some(Action::SendTwice { recipient: frame.term.leader, message })
    }

    /// Handles the leader's `Draw` message, whose `snapshot` this node has.
    pub fn handle_draw(
        &mut self,
        now: Duration,
        message: DrawMessage,
        snapshot: Snapshot,
    ) -> Option<Action> {
        let frame = FrameId { term: message.term, number: message.state.number };
        if self.max_frame_number.is_none_or(|max_number| frame.number > max_number) {
            self.max_frame_number = Some(frame.number);
            self.pending_draw = Some(PendingDraw { message, snapshot });
            None
        } else if self.is_idle() {
            // An outdated frame is acknowledged without drawing, so that no barrier waits for it.
            let report = DrawReport { received_at: message.received_at, ..DrawReport::default() };
            let message = create_ready_message(now, frame, report);
            Some(Action::Send { recipient: frame.term.leader, message })
        } else {
            self.resend_ready(now, DUPLICATE_WINDOW)
        }
    }

    /// Resends `Ready` if a frame is drawn and the last `Ready` is at least `min_interval` old.
    fn resend_ready(&mut self, now: Duration, min_interval: Duration) -> Option<Action> {
        let Phase::Ready { frame, last_sent_at } = &mut self.phase else { return None };
        if now < *last_sent_at + min_interval {
            return None;
        }
        *last_sent_at = now;
        let message = create_ready_message(now, *frame, self.report.clone());
        Some(Action::Send { recipient: frame.term.leader, message })
    }

    pub fn handle_release(
        &mut self,
        now: Duration,
        term: Term,
        frame_number: u64,
        release: Release,
    ) -> Option<Action> {
        match self.phase {
            Phase::Ready { frame, .. } if frame == (FrameId { term, number: frame_number }) => {
                self.phase = Phase::Presenting { started_at: now };
                Some(Action::Present(release))
            }
            _ => None,
        }
    }

    /// Returns the next action of a node that follows `followed_term`. A frame of another term is
    /// discarded even if it is drawn, since no release would schedule it for all walls together.
    pub fn poll_action(&mut self, now: Duration, followed_term: Option<Term>) -> Option<Action> {
        if self.pending_draw.as_ref().is_some_and(|draw| Some(draw.message.term) != followed_term) {
            self.pending_draw = None;
        }
        match self.phase {
            Phase::Idle => {
                let PendingDraw { message, snapshot } = self.pending_draw.take()?;
                let DrawMessage { term, state, uses_hardware_barrier, received_at } = message;
                self.report.received_at = received_at;
                self.hardware_barrier_leader = uses_hardware_barrier.then_some(term.leader);
                let frame = FrameId { term, number: state.number };
                self.phase = Phase::Drawing { frame, started_at: now };
                Some(Action::Draw { state, snapshot, term, uses_hardware_barrier })
            }
            Phase::Ready { frame, .. } if Some(frame.term) != followed_term => {
                self.phase = Phase::Presenting { started_at: now };
                Some(Action::Discard)
            }
            _ => self.resend_ready(now, READY_RESEND_INTERVAL),
        }
    }
}

fn create_ready_message(now: Duration, frame: FrameId, report: DrawReport) -> Message {
    let report = Box::new(report);
    Message::Ready { term: frame.term, frame_number: frame.number, sent_at: now, report }
}
