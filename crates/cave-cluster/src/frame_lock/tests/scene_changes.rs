//! The two-phase commit of scene changes.

use cave_scene::SceneId;
use cave_test_support::random::for_each_seed;
use fastrand::Rng;

use super::FIRST_CHANGE;
use crate::frame::{SceneChange, SceneChangeStatus};
use crate::frame_lock::simulation::{SimulatedCluster, create_scene_id, millis};
use crate::frame_lock::{NodeId, NodeSet};

const SECOND_CHANGE: SceneChange = SceneChange { serial: 1, scene: create_scene_id(11) };

#[test]
fn repeated_request_takes_effect_once_despite_loss_and_failover() {
    // These are config revisions, which unlike other files do not fail when a node is lost.
    let [first_change, second_change] = [0, 1].map(|serial| SceneChange {
        serial,
        scene: SceneId { revision_hash: [1 + serial as u8; 8], ..create_scene_id(1) },
    });
    for_each_seed(150, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        cluster.set_packet_loss(0.1);
        let leader = cluster.leader();
        let kill_tick = random.usize(..30);
        for tick in 0..200 {
            // The first request is still repeated after the second has taken effect.
            let is_second = tick > 80 && tick % 20 < 10;
            cluster.request_scene_change(if is_second { second_change } else { first_change });
            cluster.run_for(millis(10));
            if tick == kill_tick {
                cluster.kill_node(leader);
            }
        }
        for node in cluster.nodes_except(leader) {
            let frames = cluster.nodes[node].presented_frames.iter();
            let mut scenes: Vec<_> = frames.map(|frame| frame.state.scene_state.scene).collect();
            scenes.dedup();
            assert_eq!(scenes, [create_scene_id(1), first_change.scene, second_change.scene]);
        }
        cluster.restore_node(leader);
        cluster.loss_rate = 0.0;
        cluster.max_delay = millis(1);
        cluster.run_for(millis(1500));
        cluster.assert_consistent();
    });
}

/// The result of a scene change for which one wall takes 30 s, while another node is joining.
struct SlowChange {
    slow_node: NodeId,
    status: SceneChangeStatus,
    /// For each of the four walls, the number of its first frame with the new scene.
    switch_frames: Vec<Option<u64>>,
}

fn run_slow_change(random: &mut Rng, load_fails: bool) -> SlowChange {
    let mut cluster = SimulatedCluster::locked(5, random);
    let term = cluster.last_frame(0).term;
    let joining_node = cluster.choose_follower(random);
    let walls = cluster.nodes_except(joining_node);
    let slow_node = random.choice(Vec::from_iter(walls)).unwrap();
    cluster.nodes[slow_node].load_duration = millis(30_000);
    cluster.nodes[slow_node].failing_scene = load_fails.then_some(FIRST_CHANGE.scene);
    cluster.nodes[joining_node].load_duration = millis(random.u64(20_000..40_000));
    cluster.start_node(joining_node);
    cluster.run_for(millis(200));
    cluster.clear_frame_history();

    cluster.request_scene_change(FIRST_CHANGE);
    cluster.run_with_max_gap(millis(10_000), walls, millis(25));
    assert_eq!(cluster.membership_status().loading, NodeSet::single(slow_node));
    // If the joining node loads the old scene in time, the change waits for that node too.
    cluster.run_with_max_gap(millis(65_000), walls, millis(25));
    cluster.assert_consistent();
    cluster.assert_all_frames_locked(walls);

    let mut switch_frames = Vec::new();
    for node in walls {
        let frames = &cluster.nodes[node].presented_frames;
        for frame in frames {
            assert_eq!(frame.term, term);
        }
        let first = frames.iter().find(|frame| frame.state.scene_state.scene == FIRST_CHANGE.scene);
        switch_frames.push(first.map(|frame| frame.state.number));
    }
    let status = cluster.last_frame(0).state.scene_state.change.unwrap().status;
    SlowChange { slow_node, status, switch_frames }
}

#[test]
fn all_walls_switch_on_same_frame_however_long_one_loads() {
    for_each_seed(12, |random| {
        let change = run_slow_change(random, false);
        let SceneChangeStatus::Committed { frame_number } = change.status else {
            panic!("the status is {:?}", change.status);
        };
        assert_eq!(change.switch_frames, [Some(frame_number); 4]);
    });
}

#[test]
fn no_wall_switches_if_one_fails_to_load() {
    for_each_seed(12, |random| {
        let change = run_slow_change(random, true);
        assert_eq!(change.status, SceneChangeStatus::Rejected { node: change.slow_node });
        assert_eq!(change.switch_frames, [None; 4]);
    });
}

/// Requests [`FIRST_CHANGE`] in a room of four nodes, of which `slow_node` needs 5 s to load it.
fn begin_slow_change(random: &mut Rng, slow_node: NodeId) -> SimulatedCluster {
    let mut cluster = SimulatedCluster::locked(4, random);
    cluster.nodes[slow_node].load_duration = millis(5000);
    cluster.request_scene_change(FIRST_CHANGE);
    cluster.run_for(millis(500));
    cluster
}

/// Asserts that the change has `expected` status, and that `nodes` have only shown the first scene.
#[track_caller]
fn assert_scene_is_kept(cluster: &SimulatedCluster, nodes: NodeSet, expected: SceneChangeStatus) {
    for node in nodes {
        assert_eq!(cluster.last_frame(node).state.scene_state.change.unwrap().status, expected);
        for frame in &cluster.nodes[node].presented_frames {
            assert_eq!(frame.state.scene_state.scene, create_scene_id(1));
        }
    }
}

#[test]
fn no_wall_switches_if_a_follower_or_the_leader_ends_while_loading() {
    for_each_seed(4, |random| {
        for node in 0..4 {
            let mut cluster = begin_slow_change(random, node);
            cluster.kill_node(node);
            cluster.run_for(millis(6000));
            let survivors = cluster.nodes_except(node);
            assert_scene_is_kept(&cluster, survivors, SceneChangeStatus::NodeLost { node });
        }
    });
}

#[test]
fn change_waits_for_a_loading_node_that_is_briefly_unresponsive() {
    for_each_seed(4, |random| {
        for node in 0..4 {
            let mut cluster = begin_slow_change(random, node);
            cluster.suspend_node(node);
            cluster.run_for(millis(1000));
            assert_scene_is_kept(&cluster, cluster.nodes_except(node), SceneChangeStatus::Pending);
            cluster.restore_node(node);
            cluster.run_for(millis(7000));
            assert_eq!(cluster.last_frame(node).state.scene_state.scene, FIRST_CHANGE.scene);
        }
    });
}

#[test]
fn only_a_cancellation_of_the_pending_scene_ends_the_change() {
    for_each_seed(4, |random| {
        let mut cluster = begin_slow_change(random, 0);
        for (scene, expected) in [
            (SECOND_CHANGE.scene, SceneChangeStatus::Pending),
            (FIRST_CHANGE.scene, SceneChangeStatus::Cancelled),
        ] {
            cluster.call_lock(cluster.leader(), |lock, now| lock.cancel_scene_change(now, scene));
            cluster.run_for(millis(3000));
            assert_scene_is_kept(&cluster, cluster.node_ids(), expected);
        }
    });
}

#[test]
fn scene_that_no_node_has_is_replaced_by_leaders_scene() {
    for_each_seed(20, |random| {
        let mut cluster = SimulatedCluster::new(3, random);
        cluster.nodes[0].configured_scene = Some(create_scene_id(2));
        cluster.start_node(0);
        cluster.run_for(millis(1000));
        cluster.start_node(1);
        cluster.start_node(2);
        cluster.run_for(millis(1));
        cluster.kill_node(0);
        cluster.run_for(millis(3000));
        cluster.restore_node(0);
        cluster.run_for(millis(1000));
        assert!(cluster.is_in_lock(), "the nodes are not in lock");
        assert_eq!(cluster.last_frame(0).state.scene_state.scene, create_scene_id(1));
    });
}
