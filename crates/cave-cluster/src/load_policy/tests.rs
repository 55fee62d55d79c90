//! Tests of the load policy on a virtual clock.

use std::time::Duration;

use cave_scene::SceneId;

use super::policy::{DISCOVERY_DELAY, EXIT_DELAY, PEER_TIMEOUT};
use super::{ClusterStatus, LoadPolicy, LoadStep};
use crate::frame::{SceneChange, SceneChangeRecord, SceneState};
use crate::frame_lock::NodeSet;

const NODE_COUNT: usize = 3;
const FIRST_SCENE: SceneId = SceneId { content_hash: [1; 16], revision_hash: [0; 8] };
const SECOND_SCENE: SceneId = SceneId { content_hash: [2; 16], revision_hash: [0; 8] };
const THIRD_SCENE: SceneId = SceneId { content_hash: [3; 16], revision_hash: [0; 8] };
const CHANGE: SceneChange = SceneChange { serial: 0, scene: SECOND_SCENE };
/// [`SimulatedNode::advance_to_next_action`] stops after this much virtual time.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Node 0's policy, its view of the cluster, and the virtual clock.
struct SimulatedNode {
    policy: LoadPolicy,
    cluster: ClusterStatus,
    now: Duration,
}

impl SimulatedNode {
    /// Creates a node that has just started, and reaches no peer.
    fn new() -> Self {
        Self {
            policy: LoadPolicy::new(Duration::ZERO, NODE_COUNT),
            cluster: ClusterStatus { reachable_nodes: NodeSet::single(0), ..Default::default() },
            now: Duration::ZERO,
        }
    }

    /// Creates a node that displays [`FIRST_SCENE`], as its room does.
    fn with_active_scene() -> Self {
        let mut node = Self::new();
        node.set_room_scene(FIRST_SCENE, None);
        node.policy.handle_staged(FIRST_SCENE);
        node.policy.handle_activated();
        node
    }

    /// Creates a node whose configured scene has failed, and that reaches no peer.
    fn with_failed_scene() -> Self {
        let mut node = Self::new();
        assert_eq!(node.advance_to_next_action(), Some(LoadStep::LoadConfiguredScene));
        node.policy.handle_local_scene_failed(node.now);
        node.cluster.nodes_without_scene = NodeSet::single(0);
        node
    }

    fn set_room_scene(&mut self, scene: SceneId, pending_change: Option<SceneChange>) {
        let change = pending_change.map(SceneChangeRecord::from_request);
        self.cluster.scene_state = Some(SceneState { scene, change, ..SceneState::default() });
        self.cluster.reachable_nodes = NodeSet::all(NODE_COUNT);
    }

    /// Jumps the clock from deadline to deadline, and returns the first step that is not a wait.
    fn advance_to_next_action(&mut self) -> Option<LoadStep> {
        let end = self.now + TIME_LIMIT;
        while self.now < end {
            match self.policy.next_step(self.now, &self.cluster) {
                LoadStep::Wait { deadline: None } => return None,
                LoadStep::Wait { deadline: Some(deadline) } => {
                    assert!(deadline > self.now, "deadline {deadline:?} at {:?}", self.now);
                    self.now = deadline;
                }
                step => return Some(step),
            }
        }
        None
    }

    /// Asserts that the next step other than a wait is `expected_step`, after `expected_delay`.
    #[track_caller]
    fn assert_next_action(&mut self, expected_step: LoadStep, expected_delay: Duration) {
        let start = self.now;
        assert_eq!(self.advance_to_next_action(), Some(expected_step));
        assert_eq!(self.now - start, expected_delay, "delay before {expected_step:?}");
    }
}

#[test]
fn node_loads_configured_scene_after_discovery_delay() {
    SimulatedNode::new().assert_next_action(LoadStep::LoadConfiguredScene, DISCOVERY_DELAY);
}

#[test]
fn node_that_discovers_a_room_loads_the_room_scene_without_delay() {
    let mut node = SimulatedNode::new();
    node.set_room_scene(FIRST_SCENE, None);
    node.assert_next_action(LoadStep::LoadRoomScene(FIRST_SCENE), Duration::ZERO);
}

#[test]
fn first_staged_scene_is_activated_before_the_room_scene_is_loaded() {
    let mut node = SimulatedNode::new();
    node.policy.handle_staged(FIRST_SCENE);
    node.set_room_scene(SECOND_SCENE, None);
    assert_eq!(node.advance_to_next_action(), None);
    node.policy.handle_activated();
    node.assert_next_action(LoadStep::LoadRoomScene(SECOND_SCENE), Duration::ZERO);
}

#[test]
fn retry_delay_doubles_from_1_to_15_seconds() {
    let mut node = SimulatedNode::with_active_scene();
    node.set_room_scene(SECOND_SCENE, None);
    for delay_seconds in [0, 1, 2, 4, 8, 15, 15] {
        let delay = Duration::from_secs(delay_seconds);
        node.assert_next_action(LoadStep::LoadRoomScene(SECOND_SCENE), delay);
        node.policy.handle_room_scene_failed(node.now, SECOND_SCENE);
    }
}

#[test]
fn retry_delay_restarts_for_another_scene() {
    let mut node = SimulatedNode::with_active_scene();
    for _ in 0..3 {
        node.policy.handle_room_scene_failed(node.now, SECOND_SCENE);
    }
    node.set_room_scene(THIRD_SCENE, None);
    node.assert_next_action(LoadStep::LoadRoomScene(THIRD_SCENE), Duration::ZERO);
    node.policy.handle_room_scene_failed(node.now, THIRD_SCENE);
    node.assert_next_action(LoadStep::LoadRoomScene(THIRD_SCENE), Duration::from_secs(1));
}

#[test]
fn node_without_scene_loads_configured_scene_between_retries() {
    let mut node = SimulatedNode::new();
    node.set_room_scene(FIRST_SCENE, None);
    node.policy.handle_room_scene_failed(node.now, FIRST_SCENE);
    node.assert_next_action(LoadStep::LoadConfiguredScene, DISCOVERY_DELAY);
}

#[test]
fn node_whose_configured_scene_failed_keeps_retrying_the_room_scene() {
    let mut node = SimulatedNode::with_failed_scene();
    node.set_room_scene(FIRST_SCENE, None);
    node.policy.handle_room_scene_failed(node.now, FIRST_SCENE);
    node.assert_next_action(LoadStep::LoadRoomScene(FIRST_SCENE), Duration::from_secs(1));
}

#[test]
fn pending_change_stays_staged_until_it_is_activated() {
    let mut node = SimulatedNode::with_active_scene();
    node.set_room_scene(FIRST_SCENE, Some(CHANGE));
    node.assert_next_action(LoadStep::LoadChange(CHANGE), Duration::ZERO);
    node.policy.handle_staged(SECOND_SCENE);
    assert_eq!(node.advance_to_next_action(), None, "while the change is pending");
    node.set_room_scene(SECOND_SCENE, None);
    assert_eq!(node.advance_to_next_action(), None, "after the commit");
    node.policy.handle_activated();
    assert_eq!(node.advance_to_next_action(), None, "after the activation");
    assert_eq!(node.policy.availability().active, Some(SECOND_SCENE));
    assert_eq!(node.policy.availability().staged, None);
}

#[test]
fn change_to_the_active_scene_loads_nothing() {
    let mut node = SimulatedNode::with_active_scene();
    node.set_room_scene(FIRST_SCENE, Some(SceneChange { serial: 0, scene: FIRST_SCENE }));
    assert_eq!(node.advance_to_next_action(), None);
}

#[test]
fn joining_node_loads_the_room_scene_before_the_pending_change() {
    let mut node = SimulatedNode::new();
    node.set_room_scene(FIRST_SCENE, Some(CHANGE));
    node.assert_next_action(LoadStep::LoadRoomScene(FIRST_SCENE), Duration::ZERO);
}

#[test]
fn failed_change_is_reported_and_not_retried() {
    let mut node = SimulatedNode::with_active_scene();
    node.set_room_scene(FIRST_SCENE, Some(CHANGE));
    node.policy.handle_change_failed(CHANGE);
    assert_eq!(node.policy.availability().failed_change, Some(CHANGE));
    assert_eq!(node.advance_to_next_action(), None);
}

#[test]
fn new_request_for_a_failed_scene_is_loaded() {
    let mut node = SimulatedNode::with_active_scene();
    node.policy.handle_change_failed(CHANGE);
    let second_request = SceneChange { serial: 1, ..CHANGE };
    node.set_room_scene(FIRST_SCENE, Some(second_request));
    node.assert_next_action(LoadStep::LoadChange(second_request), Duration::ZERO);
}

#[test]
fn staged_scene_is_discarded_when_its_change_is_rejected() {
    let mut node = SimulatedNode::with_active_scene();
    node.policy.handle_staged(SECOND_SCENE);
    node.assert_next_action(LoadStep::DiscardStaged, Duration::ZERO);
    node.policy.handle_discarded();
    assert_eq!(node.advance_to_next_action(), None);
}

#[test]
fn staged_scene_is_discarded_before_another_load() {
    let mut node = SimulatedNode::with_active_scene();
    node.policy.handle_staged(SECOND_SCENE);
    node.set_room_scene(THIRD_SCENE, Some(CHANGE));
    node.assert_next_action(LoadStep::DiscardStaged, Duration::ZERO);
    node.policy.handle_discarded();
    node.assert_next_action(LoadStep::LoadRoomScene(THIRD_SCENE), Duration::ZERO);
}

#[test]
fn node_without_scene_or_peers_exits_after_peer_timeout() {
    let mut node = SimulatedNode::with_failed_scene();
    node.assert_next_action(LoadStep::Exit, PEER_TIMEOUT + EXIT_DELAY);
}

#[test]
fn node_that_waits_for_all_peers_has_no_timeout() {
    let mut node = SimulatedNode::with_failed_scene();
    node.policy.set_waits_for_all_peers(true);
    assert_eq!(node.advance_to_next_action(), None);
}

#[test]
fn node_exits_once_all_nodes_report_no_scene() {
    let mut node = SimulatedNode::with_failed_scene();
    node.policy.set_waits_for_all_peers(true);
    node.cluster.reachable_nodes = NodeSet::all(NODE_COUNT);
    node.cluster.nodes_without_scene = NodeSet::all(NODE_COUNT);
    node.assert_next_action(LoadStep::Exit, EXIT_DELAY);
}

#[test]
fn node_does_not_exit_while_a_peer_is_loading() {
    let mut node = SimulatedNode::with_failed_scene();
    node.cluster.reachable_nodes.insert(1);
    assert_eq!(node.advance_to_next_action(), None);
}

#[test]
fn uploaded_scene_replaces_a_failed_scene() {
    let mut node = SimulatedNode::with_failed_scene();
    node.policy.handle_upload(FIRST_SCENE);
    node.assert_next_action(LoadStep::LoadUploadedScene(FIRST_SCENE), Duration::ZERO);
    assert!(!node.policy.availability().load_failed, "{:?}", node.policy);
}

#[test]
fn failed_upload_is_not_retried() {
    let mut node = SimulatedNode::with_failed_scene();
    node.policy.handle_upload(FIRST_SCENE);
    node.assert_next_action(LoadStep::LoadUploadedScene(FIRST_SCENE), Duration::ZERO);
    node.policy.handle_local_scene_failed(node.now);
    node.assert_next_action(LoadStep::Exit, PEER_TIMEOUT + EXIT_DELAY);
}
