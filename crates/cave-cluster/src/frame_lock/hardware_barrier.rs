//! The leader's side of the hardware barrier: decides for each frame which nodes use it.
//!
//! A present in the hardware barrier waits for every member without a time limit. The barrier is
//! therefore deactivated for all nodes as soon as one of them is absent or reports a timeout.

use std::time::Duration;

use crate::backoff::Backoff;
use crate::node_set::{NodeId, NodeSet};
use crate::presentation::HardwareBarrierReport;

/// The time from a failure to the next activation. A failed activation costs several refreshes.
const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(64));
/// The factor on that time while a former member is absent. If it hangs, it is still a member for
/// the driver; if it has exited, it is not; and the leader cannot tell which.
const ABSENT_MEMBER_FACTOR: u32 = 20;
/// An activation that lasts this long resets the backoff.
const STABLE_DURATION: Duration = Duration::from_secs(30);

pub(super) struct HardwareBarrier {
    /// The nodes that use the barrier. It is inactive if there are none.
    members: NodeSet,
    /// The nodes with a window that would join at the next activation.
    joinable_nodes: NodeSet,
    /// The former members that left the software barrier while this one was active.
    absent_nodes: NodeSet,
    /// The time of the last activation or failure.
    changed_at: Duration,
    retry_backoff: Backoff,
}

impl HardwareBarrier {
    pub const INACTIVE: Self = Self {
        members: NodeSet::EMPTY,
        joinable_nodes: NodeSet::EMPTY,
        absent_nodes: NodeSet::EMPTY,
        changed_at: Duration::ZERO,
        retry_backoff: RETRY_BACKOFF,
    };

    pub fn members(&self) -> NodeSet {
        self.members
    }

    pub fn handle_report(&mut self, now: Duration, node: NodeId, report: HardwareBarrierReport) {
        self.joinable_nodes.remove(node);
        match report {
            HardwareBarrierReport::Joinable => self.joinable_nodes.insert(node),
            HardwareBarrierReport::Failed if self.members.contains(node) => {
                self.record_failure(now);
            }
            _ => {}
        }
    }

    /// Selects the members for a new frame, for which the software barrier waits on `awaited_nodes`.
    pub fn open_frame(&mut self, now: Duration, awaited_nodes: NodeSet) {
        let joinable_nodes = self.joinable_nodes & awaited_nodes;
        if !self.members.is_empty() {
            self.retain_nodes(now, awaited_nodes);
            // All windows join in the same frame, so the members first leave for one frame.
            if !joinable_nodes.is_empty() {
                self.members = NodeSet::EMPTY;
            }
            return;
        }
        let has_absent_node = !(self.absent_nodes - awaited_nodes).is_empty();
        let factor = if has_absent_node { ABSENT_MEMBER_FACTOR } else { 1 };
        if !joinable_nodes.is_empty()
            && now >= self.changed_at + self.retry_backoff.delay() * factor
        {
            self.members = joinable_nodes;
            self.changed_at = now;
        }
    }

    /// Deactivates the barrier if a member is not among `nodes`.
    pub fn retain_nodes(&mut self, now: Duration, nodes: NodeSet) {
        if !self.members.is_empty() && now >= self.changed_at + STABLE_DURATION {
            self.retry_backoff.reset();
            self.absent_nodes = NodeSet::EMPTY;
        }
        if !(self.members - nodes).is_empty() {
            self.absent_nodes |= self.members - nodes;
            self.record_failure(now);
        }
    }

    /// Delays the first activation of a term whose predecessor used the barrier. If
    /// `previous_leader` hangs, the driver still waits for its presents.
    pub fn record_leader_change(&mut self, now: Duration, previous_leader: NodeId) {
        self.absent_nodes.insert(previous_leader);
        self.record_failure(now);
    }

    fn record_failure(&mut self, now: Duration) {
        self.members = NodeSet::EMPTY;
        self.changed_at = now;
        self.retry_backoff.increase();
    }
}
