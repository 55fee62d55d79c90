//! The leader's exchange with its frame loop: requests a step, and distributes the result.
//!
//! The frame lock keeps running during a step, so a slow application lowers the frame rate but
//! causes no timeout. A leader whose frame loop stalls can produce no frames, and resigns.

use std::time::Duration;

use super::FrameLock;
use crate::frame::SteppedFrame;
use crate::frame_lock::Action;
use crate::frame_lock::barrier::FrameRecipients;
use crate::frame_lock::leader::{ClusterScenes, FrameInputs};

impl FrameLock {
    /// Emits [`Action::Step`] if this node leads, a frame is due and the frame loop is idle.
    /// Because it waits for the frame loop, it samples the poses as late as possible.
    pub(super) fn request_step_if_due(&mut self, now: Duration) {
        let Some(leader) = &mut self.leader else { return };
        if !self.client.is_idle() || !leader.barrier.is_frame_due(now) {
            return;
        }
        let inputs = FrameInputs {
            scenes: ClusterScenes { local: self.available_scenes, peers: &self.peers },
            input: self.input.merged_input(),
            previous_frame: self.latest_frame.as_ref(),
            previous_snapshot: &self.snapshots.current,
        };
        let request = leader.create_step_request(now, &inputs);
        self.client.start_step(now, leader.term);
        self.actions.push_back(Action::Step(Box::new(request)));
    }

    /// Sends `frame` to the nodes if the term that requested it is still running.
    pub(super) fn accept_stepped_frame(&mut self, now: Duration, frame: SteppedFrame) {
        let Some(step) = self.client.finish_step(now) else { return };
        let Some(leader) = self.leader.as_ref().filter(|leader| leader.term == step.term) else {
            self.record_late_frame(frame, step.started_at);
            return;
        };
        let state = frame.state;
        let scenes = ClusterScenes { local: self.available_scenes, peers: &self.peers };
        let recipients = FrameRecipients {
            connected_nodes: leader.connected_nodes(),
            nodes_with_scene: leader.find_nodes_with_scene(scenes, state.scene_state.scene),
        };
        // The snapshot is sent first, so that it arrives before the `Draw` that references it.
        let up_to_date_nodes = leader.barrier.locked_nodes() & recipients.connected_nodes;
        self.publish_frame(now, frame, step.started_at, up_to_date_nodes);
        if let Some(leader) = &mut self.leader {
            leader.barrier.open_frame(now, state, step.started_at, &recipients, &mut self.actions);
        }
        self.coalesce_heartbeat(now);
    }

    /// Returns whether this node leads with a stalled frame loop. A stalled step ends the term if
    /// another node is connected. A stalled draw or present ends it only if a follower is waiting.
    pub(super) fn must_resign(&self, now: Duration) -> bool {
        let Some(leader) = &self.leader else { return false };
        if !self.client.is_stalled(now) {
            false
        } else if self.client.is_stepping() {
            leader.connected_nodes().len() > 1
        } else {
            leader.is_blocking_followers(now)
        }
    }
}
