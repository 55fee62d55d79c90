//! The leader's state for one term: its followers, scene changes, and the inputs of each step.

use std::time::Duration;

use cave_room::config::{MAX_PREDICTION_HORIZON, PredictionMode};
use cave_room::tracking::BodyRole;
use cave_scene::SceneId;

use super::barrier::Barrier;
use super::input_replication::{InputState, Timestamped};
use super::lod_controller::LodController;
use super::message::{ElectionState, FrameLoopStatus, SceneAvailability, Term};
use super::peers::PeerTable;
use super::{FOLLOWER_TIMEOUT, FrameLockSettings, MembershipStatus};
use crate::frame::{
    FrameState, SceneChange, SceneChangeRecord, SceneChangeStatus, SceneState, SettingsUpdate,
    Snapshot, StepRequest, UserInput,
};
use crate::node_set::NodeSet;

/// If no node has the room's scene for this long, the room switches to the leader's scene.
const SCENE_UNAVAILABLE_TIMEOUT: Duration = Duration::from_secs(1);
/// A scene change fails if a node that was loading it is missing for this long. A shorter absence
/// may be packet loss, or a machine that the load keeps busy.
const LOADING_NODE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long an idle follower waits for a leader whose draw or present has stalled, before that
/// leader resigns. The delay keeps the leader when all nodes are about equally slow.
const BLOCKED_FOLLOWER_TIMEOUT: Duration = Duration::from_millis(250);

/// The scenes that the nodes can draw.
#[derive(Clone, Copy)]
pub(super) struct ClusterScenes<'a> {
    pub local: SceneAvailability,
    pub peers: &'a PeerTable,
}

/// The state of the frame lock from which the leader builds a [`StepRequest`].
pub(super) struct FrameInputs<'a> {
    pub scenes: ClusterScenes<'a>,
    pub input: &'a InputState,
    pub previous_frame: Option<&'a Timestamped<FrameState>>,
    pub previous_snapshot: &'a Snapshot,
}

pub(super) struct Leader {
    pub term: Term,
    pub barrier: Barrier,
    prediction: PredictionMode,
    lod_controller: LodController,
    /// The leader, and the followers that have not timed out.
    connected_nodes: NodeSet,
    /// The followers whose heartbeats report a stalled frame loop.
    stalled_followers: NodeSet,
    /// Since when a follower has been idle while the leader's frame loop is stalled.
    follower_blocked_since: Option<Duration>,
    requested_change: Option<SceneChange>,
    /// The scene whose change a client has withdrawn since the last step.
    cancelled_scene: Option<SceneId>,
    /// The updates that operators have sent since the last step.
    settings_updates: Vec<SettingsUpdate>,
    /// The nodes that the pending scene change waits for.
    loading_nodes: NodeSet,
    /// Since when a node that was loading the pending change has been missing.
    loading_node_missing_since: Option<Duration>,
    /// The last time at which any node had the room's scene.
    scene_available_at: Duration,
}

impl Leader {
    pub fn new(now: Duration, term: Term, settings: &FrameLockSettings) -> Self {
        Self {
            term,
            barrier: Barrier::new(now, term, settings),
            prediction: settings.prediction,
            lod_controller: LodController::new(settings.max_lod_error_scale),
            connected_nodes: NodeSet::single(term.leader),
            stalled_followers: NodeSet::EMPTY,
            follower_blocked_since: None,
            requested_change: None,
            cancelled_scene: None,
            settings_updates: Vec::new(),
            loading_nodes: NodeSet::EMPTY,
            loading_node_missing_since: None,
            scene_available_at: now,
        }
    }

    pub fn connected_nodes(&self) -> NodeSet {
        self.connected_nodes
    }

    pub fn membership_status(&self, now: Duration) -> MembershipStatus {
        MembershipStatus {
            connected: self.connected_nodes,
            hung: self.hung_nodes(),
            in_rejoin_backoff: self.barrier.membership.nodes_in_rejoin_backoff(),
            loading: self.loading_nodes,
            straggler: self.barrier.find_straggler(now),
        }
    }

    /// Returns the nodes that this term evicted, and those that stalled before they joined it,
    /// such as a previous leader that resigned.
    fn hung_nodes(&self) -> NodeSet {
        let membership = &self.barrier.membership;
        let joined_nodes = membership.members() | membership.join_requests();
        membership.hung_nodes() | (self.stalled_followers - joined_nodes)
    }

    pub fn request_scene_change(&mut self, change: SceneChange) {
        self.requested_change = Some(change);
        self.cancelled_scene.take_if(|scene| scene.has_same_content(change.scene));
    }

    pub fn cancel_scene_change(&mut self, scene: SceneId) {
        self.cancelled_scene = Some(scene);
    }

    pub fn queue_settings_update(&mut self, update: SettingsUpdate) {
        self.settings_updates.push(update);
    }

    /// Updates the followers from their heartbeats, and removes the disconnected ones from the
    /// barrier. `local_status` is the status of the leader's own frame loop.
    pub fn update_members(
        &mut self,
        now: Duration,
        peers: &PeerTable,
        local_status: FrameLoopStatus,
    ) {
        let mut has_idle_follower = false;
        self.connected_nodes = NodeSet::single(self.term.leader);
        self.stalled_followers = NodeSet::EMPTY;
        for (node, peer) in peers.iter() {
            let is_follower = peer.heartbeat.election_state == ElectionState::Following(self.term);
            if is_follower && now < peer.last_received + FOLLOWER_TIMEOUT {
                self.connected_nodes.insert(node);
                match peer.heartbeat.frame_loop {
                    FrameLoopStatus::Idle => has_idle_follower = true,
                    FrameLoopStatus::Stalled => self.stalled_followers.insert(node),
                    FrameLoopStatus::Busy => {}
                }
            }
        }
        self.barrier.membership.retain_nodes(now, self.connected_nodes);

        if has_idle_follower && local_status == FrameLoopStatus::Stalled {
            self.follower_blocked_since.get_or_insert(now);
        } else {
            self.follower_blocked_since = None;
        }
    }

    /// Returns whether followers could draw another frame, but wait for the leader's stalled
    /// frame loop to step it.
    pub fn is_blocking_followers(&self, now: Duration) -> bool {
        if self.barrier.has_open_frame() {
            return false;
        }
        let followers_met_draw_timeout =
            self.barrier.membership.hung_nodes().contains(self.term.leader)
                && !self.barrier.locked_nodes().is_empty();
        followers_met_draw_timeout
            || self
                .follower_blocked_since
                .is_some_and(|since| now >= since + BLOCKED_FOLLOWER_TIMEOUT)
    }

    /// Returns the nodes of this term that can draw `scene`.
    pub fn find_nodes_with_scene(&self, scenes: ClusterScenes, scene: SceneId) -> NodeSet {
        self.filter_nodes(scenes, |availability| availability.contains(scene))
    }

    /// Returns the nodes of this term whose available scenes satisfy `predicate`.
    fn filter_nodes(
        &self,
        scenes: ClusterScenes,
        predicate: impl Fn(&SceneAvailability) -> bool,
    ) -> NodeSet {
        let mut nodes = scenes.peers.filter(|peer| {
            peer.heartbeat.election_state == ElectionState::Following(self.term)
                && predicate(&peer.heartbeat.scenes)
        });
        if predicate(&scenes.local) {
            nodes.insert(self.term.leader);
        }
        nodes
    }

    /// Samples the input at `now`, and consumes the operators' requests, for the next frame.
    pub fn create_step_request(&mut self, now: Duration, inputs: &FrameInputs) -> StepRequest {
        let previous_frame = inputs.previous_frame.map(|frame| frame.value);
        let forecast = self.barrier.pacer.forecast_frame(now);
        let step_spacing = inputs.previous_frame.map(|frame| now - frame.received_at);
        let elapsed = forecast.scanout_spacing.or(step_spacing).unwrap_or_default();
        let number = previous_frame.map_or(0, |frame| frame.number + 1);

        let previous_scene_state = match previous_frame {
            Some(frame) => frame.scene_state,
            None => SceneState {
                scene: inputs.scenes.local.active.unwrap_or_default(),
                ..SceneState::default()
            },
        };
        let mut scene_state = self.advance_scene(now, inputs.scenes, previous_scene_state, number);
        // A newly saved config takes precedence over the operator's eye separation.
        if scene_state.scene.revision_hash != previous_scene_state.scene.revision_hash {
            scene_state.settings.eye_separation_mm = None;
        }
        let updates = std::mem::take(&mut self.settings_updates);
        for update in &updates {
            scene_state.settings = scene_state.settings.with_update(update);
        }

        let horizon = self.compute_prediction_horizon(forecast.time_to_display);
        let lod_error_scale = self.lod_controller.update(
            previous_frame.map_or(1.0, |frame| frame.lod_error_scale),
            self.barrier.get_frame_load(),
            elapsed,
        );
        StepRequest {
            number,
            scene_state,
            time: previous_frame.map_or(Duration::ZERO, |frame| frame.time + elapsed),
            elapsed,
            previous_frame,
            previous_snapshot: inputs.previous_snapshot.clone(),
            user_input: UserInput::Tracked {
                head: inputs.input.sample_pose(now, BodyRole::Head, horizon),
                wand: inputs.input.sample_pose(now, BodyRole::Wand, horizon),
                press_times: inputs.input.press_times,
            },
            controls: inputs.input.sample_controls(now),
            viewpoint_indices: updates.iter().filter_map(|update| update.viewpoint).collect(),
            command_indices: updates.iter().filter_map(|update| update.command).collect(),
            prediction_horizon: horizon.unwrap_or_default(),
            is_isolated: self.connected_nodes.len() == 1
                && inputs.scenes.peers.last_departure_was_timeout(),
            lod_error_scale,
        }
    }

    fn compute_prediction_horizon(&self, time_to_display: Duration) -> Option<Duration> {
        match self.prediction {
            PredictionMode::Off => None,
            PredictionMode::Fixed(horizon) => Some(horizon),
            PredictionMode::Auto(unmeasured_latency) => {
                Some((time_to_display + unmeasured_latency).min(MAX_PREDICTION_HORIZON))
            }
        }
    }

    /// Returns the scene state of frame `frame_number`: accepts a requested scene change, and
    /// commits or rejects the pending one.
    fn advance_scene(
        &mut self,
        now: Duration,
        scenes: ClusterScenes,
        mut state: SceneState,
        frame_number: u64,
    ) -> SceneState {
        let nodes_with_scene = self.find_nodes_with_scene(scenes, state.scene);
        if !nodes_with_scene.is_empty() {
            self.scene_available_at = now;
        } else if let Some(local_scene) = scenes.local.active
            && now >= self.scene_available_at + SCENE_UNAVAILABLE_TIMEOUT
        {
            state.scene = local_scene;
        }
        if let Some(request) = self.requested_change.take()
            && request.serial == state.next_serial()
        {
            state.change = Some(SceneChangeRecord::from_request(request));
            self.loading_node_missing_since = None;
        }

        self.loading_nodes = NodeSet::EMPTY;
        let cancelled_scene = self.cancelled_scene.take();
        if let Some(record) = &mut state.change
            && record.status == SceneChangeStatus::Pending
        {
            let scene = record.request.scene;
            if cancelled_scene.is_some_and(|cancelled| cancelled.has_same_content(scene)) {
                record.status = SceneChangeStatus::Cancelled;
            } else {
                self.advance_change(now, scenes, state.scene, record, frame_number);
            }
            if matches!(record.status, SceneChangeStatus::Committed { .. }) {
                state.scene = scene;
            }
        }
        state
    }

    /// Updates the pending `record` from the progress of the nodes that have `active_scene`.
    fn advance_change(
        &mut self,
        now: Duration,
        scenes: ClusterScenes,
        active_scene: SceneId,
        record: &mut SceneChangeRecord,
        frame_number: u64,
    ) {
        let request = record.request;
        // A node that is hung, or is still loading the active scene, can neither delay nor reject
        // the change.
        let participants = self.find_nodes_with_scene(scenes, active_scene) - self.hung_nodes();
        let failed_nodes =
            self.filter_nodes(scenes, |availability| availability.failed_change == Some(request));
        let finished_nodes = self.find_nodes_with_scene(scenes, request.scene);
        // A config revision loads no files, so it is not the cause if a node ends.
        if !request.scene.has_same_content(active_scene) {
            record.loading_nodes |= participants & self.connected_nodes;
            record.loading_nodes -= finished_nodes | self.hung_nodes();
        }
        let missing_nodes = record.loading_nodes - participants;
        self.loading_node_missing_since =
            (!missing_nodes.is_empty()).then(|| self.loading_node_missing_since.unwrap_or(now));
        let has_timed_out = self
            .loading_node_missing_since
            .is_some_and(|since| now >= since + LOADING_NODE_TIMEOUT);

        let awaited_nodes = (participants - finished_nodes) | missing_nodes;
        if let Some(node) = (participants & failed_nodes).iter().next() {
            record.status = SceneChangeStatus::Rejected { node };
        } else if has_timed_out && let Some(node) = missing_nodes.iter().next() {
            record.status = SceneChangeStatus::NodeLost { node };
        } else if awaited_nodes.is_empty() && !participants.is_empty() {
            record.status = SceneChangeStatus::Committed { frame_number };
        } else {
            self.loading_nodes = awaited_nodes;
        }
    }
}
