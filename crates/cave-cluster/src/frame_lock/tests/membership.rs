//! Joining, leaving, failover and network partitions.

use std::time::Duration;

use cave_test_support::random::for_each_seed;
use glam::DVec3;

use super::FIRST_CHANGE;
use crate::frame_lock::simulation::{SimulatedCluster, millis, run_random_faults};
use crate::frame_lock::{NodeId, NodeSet};

#[test]
fn clusters_of_up_to_96_nodes_recover_from_random_faults() {
    for_each_seed(150, |random| _ = run_random_faults(random));
}

#[test]
fn nodes_started_in_any_order_present_every_frame_simultaneously() {
    for_each_seed(60, |random| {
        let mut cluster = SimulatedCluster::locked(random.usize(1..=6), random);
        let first_number = cluster.last_frame(0).state.number;
        cluster.run_for(millis(1000));
        cluster.assert_consistent();
        let frame_count = cluster.last_frame(0).state.number - first_number;
        assert!((59..=61).contains(&frame_count), "{frame_count} frames in 1 s");
        for number in first_number + 1..first_number + 58 {
            let mut times = Vec::new();
            for node in &cluster.nodes {
                let frame = node.presented_frames.iter().find(|frame| frame.state.number == number);
                times.push(frame.unwrap().presented_at);
            }
            times.sort();
            let skew = times[times.len() - 1] - times[0];
            assert!(skew <= cluster.max_delay, "frame {number} is presented at {times:?}");
        }
    });
}

#[test]
fn node_that_starts_minutes_late_adopts_scene_head_and_time() {
    for_each_seed(4, |random| {
        let mut cluster = SimulatedCluster::new(3, random);
        cluster.start_node(0);
        cluster.start_node(1);
        cluster.run_for(millis(120_000));
        cluster.request_scene_change(FIRST_CHANGE);
        cluster.run_for(millis(500));
        cluster.send_head(1, DVec3::X);
        cluster.nodes[2].configured_scene = None;
        cluster.nodes[2].load_duration = millis(1000);
        cluster.start_node(2);
        cluster.run_with_max_gap(millis(1200), cluster.nodes_except(2), millis(25));
        cluster.assert_consistent();
        let frames = &cluster.nodes[2].presented_frames;
        let state = frames.iter().find(|frame| frame.locked).unwrap().state;
        assert_eq!(state.scene_state.scene, FIRST_CHANGE.scene);
        assert_eq!(state.head.pose.position, DVec3::X);
        assert!(state.time > millis(120_000), "time {:?}", state.time);
    });
}

#[test]
fn room_continues_without_killed_or_suspended_node_which_rejoins_as_follower() {
    for_each_seed(120, |random| {
        let mut cluster = SimulatedCluster::locked(random.choice([2, 4, 4, 12]).unwrap(), random);
        cluster.request_scene_change(FIRST_CHANGE);
        cluster.run_for(millis(300));
        let node = if random.bool() { cluster.leader() } else { cluster.choose_follower(random) };
        let max_gap = if node == cluster.leader() { millis(250) } else { millis(100) };
        if random.bool() {
            cluster.kill_node(node);
        } else {
            cluster.suspend_node(node);
        }
        let other_nodes = cluster.nodes_except(node);
        cluster.run_with_max_gap(millis(random.u64(300..1500)), other_nodes, max_gap);

        let leader = cluster.last_frame_among(other_nodes).term.leader;
        cluster.restore_node(node);
        cluster.run_with_max_gap(millis(600), other_nodes, millis(35));
        cluster.assert_consistent();
        assert_eq!(cluster.leader(), leader);
        assert_eq!(cluster.last_frame(node).state.scene_state.scene, FIRST_CHANGE.scene);
    });
}

#[test]
fn few_survivors_of_large_cluster_stay_in_lock() {
    for_each_seed(20, |random| {
        let mut cluster = SimulatedCluster::locked(16, random);
        let survivor_count = random.usize(1..4);
        let survivors = NodeSet::from_iter(random.choose_multiple(0..16, survivor_count));
        for node in cluster.node_ids() - survivors {
            cluster.kill_node(node);
        }
        cluster.run_with_max_gap(millis(1000), survivors, millis(250));
        for node in survivors {
            assert!(cluster.last_frame(node).locked, "node {node} is not locked");
        }
    });
}

#[test]
fn short_suspensions_leave_one_lock() {
    for_each_seed(150, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        for _ in 0..4 {
            let node = random.usize(..4);
            cluster.suspend_node(node);
            cluster.run_for(millis(random.u64(20..260)));
            cluster.restore_node(node);
            cluster.run_for(millis(random.u64(..200)));
        }
        cluster.run_for(millis(1200));
        cluster.assert_consistent();
    });
}

#[test]
fn suspension_of_all_nodes_adds_little_to_its_own_duration() {
    for_each_seed(40, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let suspension = millis(random.u64(20..390));
        for node in cluster.node_ids() {
            cluster.suspend_node(node);
        }
        cluster.run_for(suspension);
        for node in cluster.node_ids() {
            cluster.restore_node(node);
        }
        cluster.run_with_max_gap(millis(500), cluster.node_ids(), suspension + millis(120));
        cluster.assert_consistent();
    });
}

#[test]
fn both_sides_of_partition_keep_presenting_and_merge_afterwards() {
    for_each_seed(100, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let side_size = random.usize(1..4);
        let side = NodeSet::from_iter(random.choose_multiple(0..4, side_size));
        cluster.partition_network(side);
        let is_one_way = random.bool();
        if is_one_way {
            for node in cluster.node_ids() - side {
                cluster.nodes[node].blocked_recipients = NodeSet::EMPTY;
            }
        }
        cluster.run_with_max_gap(millis(2500), cluster.node_ids(), millis(300));
        cluster.restore_network();
        cluster.run_for(millis(300));
        cluster.clear_frame_history();
        cluster.run_for(millis(200));
        cluster.assert_consistent();
    });
}

#[test]
fn partitions_merge_while_every_update_is_slow() {
    for_each_seed(20, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let isolated_node = cluster.choose_follower(random);
        let leader = cluster.leader();
        // The isolated node runs at the full rate, so its frame number overtakes the room's.
        cluster.nodes[leader].step_duration = millis(500);
        cluster.partition_network(NodeSet::single(isolated_node));
        cluster.run_for(millis(3000));
        cluster.restore_network();
        cluster.run_for(millis(2000));
        let frame = cluster.last_frame(isolated_node);
        assert_eq!(frame.term.leader, leader);
        assert!(frame.locked, "{frame:?}");
    });
}

/// Runs for `duration`, while `receiver` gets a head pose every 100 ms.
fn run_with_tracker(cluster: &mut SimulatedCluster, receiver: NodeId, duration: Duration) {
    for _ in 0..duration.as_millis() / 100 {
        cluster.send_head(receiver, DVec3::X);
        cluster.run_for(millis(100));
    }
}

#[test]
fn isolated_node_fades_unless_it_has_poses_and_rejoins_without_disturbing_room() {
    for_each_seed(30, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let isolated_node = random.usize(..4);
        let other_nodes = cluster.nodes_except(isolated_node);
        let has_poses = random.bool();
        let receiver = if has_poses { isolated_node } else { other_nodes.iter().next().unwrap() };
        run_with_tracker(&mut cluster, receiver, millis(300));
        cluster.partition_network(NodeSet::single(isolated_node));
        run_with_tracker(&mut cluster, receiver, millis(500));
        let leader = cluster.last_frame_among(other_nodes).term.leader;
        cluster.call_lock(leader, |lock, now| lock.request_scene_change(now, FIRST_CHANGE));
        run_with_tracker(&mut cluster, receiver, millis(3500));

        let expected_fade = if has_poses { 0.0 } else { 1.0 };
        assert_eq!(cluster.last_frame(isolated_node).state.isolation_fade, expected_fade);
        for node in other_nodes {
            for frame in &cluster.nodes[node].presented_frames {
                assert_eq!(frame.state.isolation_fade, 0.0);
            }
        }

        let term = cluster.last_frame_among(other_nodes).term;
        cluster.restore_network();
        cluster.run_with_max_gap(millis(700), other_nodes, millis(35));
        assert!(cluster.is_in_lock(), "node {isolated_node} has not rejoined");
        let frame = cluster.last_frame(isolated_node);
        assert_eq!(frame.term, term);
        assert_eq!(frame.state.isolation_fade, 0.0);
        assert_eq!(frame.state.scene_state.scene, FIRST_CHANGE.scene);
    });
}

#[test]
fn node_that_reaches_all_but_leader_presents_unlocked_frames() {
    for_each_seed(20, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let leader = cluster.leader();
        let follower = cluster.choose_follower(random);
        cluster.nodes[leader].blocked_recipients = NodeSet::single(follower);
        cluster.run_with_max_gap(millis(1500), cluster.node_ids(), millis(300));
        assert!(!cluster.last_frame(follower).locked, "node {follower} is locked");
        cluster.restore_network();
        cluster.run_for(millis(300));
        cluster.assert_consistent();
        assert_eq!(cluster.leader(), leader);
    });
}

#[test]
fn barrier_does_not_wait_for_node_that_restarts_within_follower_timeout() {
    for_each_seed(20, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let node = cluster.choose_follower(random);
        cluster.nodes[node].load_duration = millis(1000);
        cluster.nodes[node].draw_duration = millis(12);
        cluster.run_for(millis(random.u64(..17)));
        cluster.start_node(node);
        cluster.run_with_max_gap(millis(1500), cluster.nodes_except(node), millis(100));
    });
}

#[test]
fn restart_clears_hung_status() {
    for_each_seed(20, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let node = cluster.choose_follower(random);
        cluster.nodes[node].draw_duration = Duration::MAX;
        cluster.run_for(millis(20_000));
        assert_eq!(cluster.membership_status().hung, NodeSet::single(node));
        cluster.start_node(node);
        cluster.run_for(millis(50));
        assert_eq!(cluster.membership_status().hung, NodeSet::EMPTY);
    });
}
