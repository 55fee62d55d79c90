//! Straggler detection: finds the node that lowers the room's frame rate.

use std::time::Duration;

use crate::node_set::NodeId;

const MEASUREMENT_WINDOW: Duration = Duration::from_secs(1);
/// A node is a straggler only if its delays exceed this fraction of the window.
const MIN_DELAY_FRACTION: f64 = 0.1;

pub(super) struct StragglerDetector {
    /// For each node, the total delay in this window of the frames that it was the last to draw.
    total_delays: Vec<Duration>,
    window_start: Duration,
    straggler: Option<NodeId>,
}

impl StragglerDetector {
    pub fn new(now: Duration, node_count: usize) -> Self {
        Self { total_delays: vec![Duration::ZERO; node_count], window_start: now, straggler: None }
    }

    /// Returns the straggler of the last complete window.
    pub fn straggler(&self) -> Option<NodeId> {
        self.straggler
    }

    /// Records that a frame was released `delay` late, and that `last_node` was the last to draw
    /// it. Call this for every frame, including those with zero delay.
    pub fn record_frame(&mut self, now: Duration, last_node: NodeId, delay: Duration) {
        self.total_delays[last_node] += delay;
        if now < self.window_start + MEASUREMENT_WINDOW {
            return;
        }
        let threshold = (now - self.window_start).mul_f64(MIN_DELAY_FRACTION);
        let slowest_node = (0..self.total_delays.len()).max_by_key(|&node| self.total_delays[node]);
        self.straggler = slowest_node.filter(|&node| self.total_delays[node] > threshold);
        self.total_delays.fill(Duration::ZERO);
        self.window_start = now;
    }
}
