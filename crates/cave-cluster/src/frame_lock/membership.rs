//! Barrier membership: the nodes that the leader waits for.
//!
//! A node that drops out repeatedly must wait exponentially longer to rejoin, so that it cannot
//! make the room stutter.

use std::time::Duration;

use crate::backoff::Backoff;
use crate::node_set::{NodeId, NodeSet};

/// The rejoin delay. It is zero after the first dropout, and increases with each further one.
const REJOIN_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(32));
/// The longest rejoin delay of a restarted process, because the restart may have fixed the cause.
const MAX_DELAY_AFTER_RESTART: Duration = Duration::from_secs(1);
/// A dropout after this long as a member counts as the first.
const BACKOFF_RESET_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
struct MemberRecord {
    /// For a member, the time of its admission. For a node that requests to join, the time of the
    /// request. For a hung node, the start of the frame that it did not draw.
    state_entered_at: Duration,
    has_dropped_out: bool,
    rejoin_backoff: Backoff,
    /// The start time of the node's process, on that node's clock.
    process_start_time: Duration,
    /// The time that the node took to draw the frame on which it was evicted; otherwise zero.
    evicted_frame_duration: Duration,
}

pub(super) struct Membership {
    members: NodeSet,
    join_requests: NodeSet,
    hung: NodeSet,
    /// Indexed by node.
    records: Vec<MemberRecord>,
}

impl Membership {
    pub fn new(node_count: usize) -> Self {
        let record = MemberRecord {
            state_entered_at: Duration::ZERO,
            has_dropped_out: false,
            rejoin_backoff: REJOIN_BACKOFF,
            process_start_time: Duration::ZERO,
            evicted_frame_duration: Duration::ZERO,
        };
        Self {
            members: NodeSet::EMPTY,
            join_requests: NodeSet::EMPTY,
            hung: NodeSet::EMPTY,
            records: vec![record; node_count],
        }
    }

    pub fn members(&self) -> NodeSet {
        self.members
    }

    pub fn join_requests(&self) -> NodeSet {
        self.join_requests
    }

    /// Returns the nodes that were evicted for not drawing a frame, and have not drawn it since.
    pub fn hung_nodes(&self) -> NodeSet {
        self.hung
    }

    /// Returns the nodes whose join request has a nonzero delay.
    pub fn nodes_in_rejoin_backoff(&self) -> NodeSet {
        let has_delay = |&node: &NodeId| !self.records[node].rejoin_backoff.delay().is_zero();
        self.join_requests.iter().filter(has_delay).collect()
    }

    /// Removes `node` if `process_start_time` shows that it has restarted. The new process does
    /// not have the open frame, even if it started before the old process timed out.
    pub fn detect_restart(&mut self, now: Duration, node: NodeId, process_start_time: Duration) {
        if self.records[node].process_start_time != process_start_time {
            self.records[node].process_start_time = process_start_time;
            self.remove_nodes(now, NodeSet::single(node));
            self.records[node].rejoin_backoff.limit_to(MAX_DELAY_AFTER_RESTART);
        }
    }

    /// Removes every node that is not in `connected_nodes`.
    pub fn retain_nodes(&mut self, now: Duration, connected_nodes: NodeSet) {
        self.remove_nodes(now, NodeSet::all(self.records.len()) - connected_nodes);
    }

    fn remove_nodes(&mut self, now: Duration, nodes: NodeSet) {
        for node in self.members & nodes {
            let record = &mut self.records[node];
            if record.has_dropped_out && now < record.state_entered_at + BACKOFF_RESET_TIME {
                record.rejoin_backoff.increase();
            } else {
                record.rejoin_backoff.reset();
            }
            record.has_dropped_out = true;
        }
        self.members -= nodes;
        self.join_requests -= nodes;
        self.hung -= nodes;
    }

    /// Removes `nodes`, which have not drawn the frame that was opened at `frame_opened_at`.
    pub fn evict_hung_nodes(&mut self, now: Duration, nodes: NodeSet, frame_opened_at: Duration) {
        self.remove_nodes(now, nodes);
        self.hung |= nodes;
        for node in nodes {
            self.records[node].state_entered_at = frame_opened_at;
        }
    }

    /// Records that `node` can draw, so that it is admitted once its rejoin delay has passed.
    pub fn request_join(&mut self, now: Duration, node: NodeId) {
        if self.members.contains(node) || self.join_requests.contains(node) {
            return;
        }
        let record = &mut self.records[node];
        record.evicted_frame_duration =
            if self.hung.contains(node) { now - record.state_entered_at } else { Duration::ZERO };
        record.state_entered_at = now;
        self.join_requests.insert(node);
        self.hung.remove(node);
    }

    /// Admits the nodes whose rejoin delay has passed. Returns the longest time that one of them
    /// took to draw the frame on which it was evicted.
    pub fn admit_nodes(&mut self, now: Duration) -> Duration {
        let mut max_frame_duration = Duration::ZERO;
        for node in self.join_requests {
            let record = &mut self.records[node];
            if now >= record.state_entered_at + record.rejoin_backoff.delay() {
                record.state_entered_at = now;
                max_frame_duration = max_frame_duration.max(record.evicted_frame_duration);
                self.members.insert(node);
            }
        }
        self.join_requests -= self.members;
        max_frame_duration
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame_lock::simulation::millis;

    const NODE: NodeId = 1;

    struct Fixture {
        membership: Membership,
        now: Duration,
    }

    impl Fixture {
        /// Creates a membership in which [`NODE`] is a member.
        fn new() -> Self {
            let mut fixture = Self { membership: Membership::new(2), now: Duration::ZERO };
            assert_eq!(fixture.measure_join_delay(), Duration::ZERO);
            fixture
        }

        fn measure_join_delay(&mut self) -> Duration {
            let request_time = self.now;
            self.membership.request_join(self.now, NODE);
            for delay in (0..=40_000).step_by(50).map(millis) {
                self.now = request_time + delay;
                self.membership.admit_nodes(self.now);
                if self.membership.members().contains(NODE) {
                    return delay;
                }
            }
            panic!("the node is not admitted within 40 s");
        }

        fn disconnect_and_rejoin(&mut self) -> Duration {
            self.membership.retain_nodes(self.now, NodeSet::EMPTY);
            self.measure_join_delay()
        }
    }

    #[test]
    fn rejoin_delay_doubles_from_second_dropout() {
        let mut fixture = Fixture::new();
        let delays: Vec<_> = (0..10).map(|_| fixture.disconnect_and_rejoin().as_millis()).collect();
        assert_eq!(delays, [0, 250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 32_000]);
    }

    #[test]
    fn long_membership_resets_rejoin_delay() {
        let mut fixture = Fixture::new();
        for _ in 0..4 {
            fixture.disconnect_and_rejoin();
        }
        fixture.now += BACKOFF_RESET_TIME;
        assert_eq!(fixture.disconnect_and_rejoin(), Duration::ZERO);
    }

    #[test]
    fn restart_removes_member_and_limits_rejoin_delay() {
        let mut fixture = Fixture::new();
        for _ in 0..6 {
            fixture.disconnect_and_rejoin();
        }
        fixture.membership.detect_restart(fixture.now, NODE, millis(123));
        assert_eq!(fixture.membership.members(), NodeSet::EMPTY);
        assert_eq!(fixture.measure_join_delay(), MAX_DELAY_AFTER_RESTART);
    }

    #[test]
    fn only_delayed_join_requests_are_reported_as_in_backoff() {
        let mut fixture = Fixture::new();
        for expected in [NodeSet::EMPTY, NodeSet::single(NODE)] {
            fixture.membership.retain_nodes(fixture.now, NodeSet::EMPTY);
            fixture.membership.request_join(fixture.now, NODE);
            assert_eq!(fixture.membership.nodes_in_rejoin_backoff(), expected);
            fixture.membership.admit_nodes(fixture.now);
        }
    }

    #[test]
    fn evicted_node_is_hung_until_it_draws_and_then_reports_its_frame_duration() {
        let mut membership = Fixture::new().membership;
        membership.evict_hung_nodes(millis(3000), NodeSet::single(NODE), millis(1000));
        assert_eq!(membership.hung_nodes(), NodeSet::single(NODE));
        membership.request_join(millis(4500), NODE);
        assert_eq!(membership.hung_nodes(), NodeSet::EMPTY);
        assert_eq!(membership.admit_nodes(millis(4500)), millis(3500));
    }
}
