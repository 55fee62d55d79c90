//! Tests of the whole protocol, on a simulated cluster with a virtual clock.

mod app_state;
mod frame_pacing;
mod input_replication;
mod membership;
mod scanout;
mod scene_changes;
mod stepping;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::simulation::{PresentedFrame, SimulatedCluster, create_scene_id, millis};
use super::{MembershipStatus, NodeId, NodeSet};
use crate::frame::SceneChange;

const FIRST_CHANGE: SceneChange = SceneChange { serial: 0, scene: create_scene_id(10) };

impl SimulatedCluster {
    /// Starts the nodes in a random order, and runs until they are in lock.
    fn start_in_random_order(mut self, random: &mut Rng) -> Self {
        let mut start_order = Vec::from_iter(self.node_ids());
        random.shuffle(&mut start_order);
        for node in start_order {
            self.start_node(node);
            let delays = [0, 0, 1, random.u64(..900)];
            self.run_for(millis(delays[random.usize(..delays.len())]));
        }
        self.run_for(millis(700));
        self
    }

    /// Creates a cluster that runs the stock viewer in lock.
    fn locked(node_count: usize, random: &mut Rng) -> Self {
        Self::new(node_count, random).start_in_random_order(random)
    }

    fn start_all_nodes(&mut self) {
        for node in self.node_ids() {
            self.start_node(node);
        }
    }

    fn last_frame(&self, node: NodeId) -> PresentedFrame {
        *self.nodes[node].presented_frames.last().expect("the node has presented no frame")
    }

    /// Returns the last frame of the lowest-numbered node in `nodes`.
    fn last_frame_among(&self, nodes: NodeSet) -> PresentedFrame {
        self.last_frame(nodes.iter().next().expect("the set is empty"))
    }

    /// Returns the leader of the last frame of node 0.
    fn leader(&self) -> NodeId {
        self.last_frame(0).term.leader
    }

    fn membership_status(&self) -> MembershipStatus {
        let status = self.nodes.iter().find_map(|node| node.lock.as_ref()?.membership_status());
        status.expect("no node leads")
    }

    fn nodes_except(&self, node: NodeId) -> NodeSet {
        self.node_ids() - NodeSet::single(node)
    }

    fn choose_follower(&self, random: &mut Rng) -> NodeId {
        random.choice(Vec::from_iter(self.nodes_except(self.leader()))).expect("no node follows")
    }

    fn set_packet_loss(&mut self, loss_rate: f64) {
        self.loss_rate = loss_rate;
        self.max_delay = millis(3);
    }

    /// Discards each node's record of presented frames, except for the last frame.
    fn clear_frame_history(&mut self) {
        for node in &mut self.nodes {
            node.presented_frames.drain(..node.presented_frames.len() - 1);
        }
    }

    /// Runs for `duration`, and returns the longest time for which any of `nodes` presented no frame.
    fn measure_max_gap(&mut self, duration: Duration, nodes: NodeSet) -> Duration {
        let frame_counts: Vec<_> =
            self.nodes.iter().map(|node| node.presented_frames.len()).collect();
        self.run_for(duration);
        let mut max_gap = Duration::ZERO;
        for node in nodes {
            let frames = &self.nodes[node].presented_frames[frame_counts[node].saturating_sub(1)..];
            let mut times: Vec<_> = frames.iter().map(|frame| frame.presented_at).collect();
            times.push(self.now);
            for [earlier, later] in times.array_windows() {
                max_gap = max_gap.max(*later - *earlier);
            }
        }
        max_gap
    }

    /// Runs for `duration`, and asserts that each of `nodes` presents a frame at least every `limit`.
    #[track_caller]
    fn run_with_max_gap(&mut self, duration: Duration, nodes: NodeSet, limit: Duration) {
        let gap = self.measure_max_gap(duration, nodes);
        assert!(gap < limit, "nodes {nodes:?} had a gap of {gap:?}; the limit is {limit:?}");
    }

    #[track_caller]
    fn assert_all_frames_locked(&self, nodes: NodeSet) {
        for node in nodes {
            let unlocked = self.nodes[node].presented_frames.iter().find(|frame| !frame.locked);
            assert!(unlocked.is_none(), "node {node} presented {unlocked:?}");
        }
    }

    /// Asserts that all nodes are in one lock now, and that across all terms no locked frame had
    /// two states or was out of order.
    #[track_caller]
    fn assert_consistent(&self) {
        assert!(self.is_in_lock(), "not in lock at {:?}", self.now);
        let mut states = BTreeMap::new();
        for node in &self.nodes {
            let frames: Vec<_> =
                node.presented_frames.iter().filter(|frame| frame.locked).collect();
            for PresentedFrame { state, .. } in &frames {
                assert_eq!(*states.entry(state.number).or_insert(state), state);
            }
            for [earlier, later] in frames.array_windows() {
                assert!(earlier.state.number < later.state.number, "{later:?} follows {earlier:?}");
                assert!(earlier.state.time <= later.state.time, "{later:?} follows {earlier:?}");
            }
        }
    }
}
