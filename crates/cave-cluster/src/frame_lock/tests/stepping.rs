//! Fast, slow and hanging steps on the leader's frame loop.

use std::time::Duration;

use cave_test_support::random::for_each_seed;
use fastrand::Rng;
use glam::DVec3;

use crate::frame_lock::simulation::{MutatingApp, SimulatedCluster, millis};
use crate::frame_lock::{FRAME_LOOP_TIMEOUT, NodeSet};

fn start_cluster(node_count: usize, random: &mut Rng) -> SimulatedCluster {
    let cluster = SimulatedCluster::new(node_count, random).with_app::<MutatingApp>();
    let mut cluster = cluster.start_in_random_order(random);
    cluster.clear_frame_history();
    cluster
}

fn set_step_duration(cluster: &mut SimulatedCluster, duration: Duration) {
    for node in &mut cluster.nodes {
        node.step_duration = duration;
    }
}

#[test]
fn update_of_500_ms_in_every_frame_slows_room_but_keeps_leader_and_members() {
    for_each_seed(20, |random| {
        let mut cluster = start_cluster(random.usize(1..=6), random);
        let first_frame = cluster.last_frame(0);
        cluster.loss_rate = 0.02;
        set_step_duration(&mut cluster, millis(500));
        for _ in 0..200 {
            cluster.run_with_max_gap(millis(100), cluster.node_ids(), millis(530));
            let status = cluster.membership_status();
            assert_eq!(status.connected, cluster.node_ids());
            assert_eq!(status.hung | status.in_rejoin_backoff, NodeSet::EMPTY);
        }
        cluster.assert_all_frames_locked(cluster.node_ids());
        for node in &cluster.nodes {
            for [earlier, later] in node.presented_frames.array_windows() {
                assert_eq!(later.term, first_frame.term);
                assert_eq!(later.update_count, earlier.update_count + 1);
            }
        }
        let frame_count = cluster.last_frame(0).state.number - first_frame.state.number;
        assert!((38..=41).contains(&frame_count), "{frame_count} frames in 20 s");
    });
}

#[test]
fn slow_update_keeps_cluster_clock_at_real_time() {
    let mut cluster = start_cluster(3, &mut Rng::with_seed(1));
    set_step_duration(&mut cluster, millis(500));
    cluster.run_for(millis(2000));
    let earlier = cluster.last_frame(0);
    cluster.run_for(millis(10_000));
    let later = cluster.last_frame(0);
    let error =
        (later.state.time - earlier.state.time).abs_diff(later.presented_at - earlier.presented_at);
    assert!(error < millis(5), "the cluster's clock is off by {error:?}");
}

#[test]
fn slow_update_does_not_reduce_detail() {
    let mut cluster = start_cluster(3, &mut Rng::with_seed(1));
    set_step_duration(&mut cluster, millis(500));
    cluster.run_for(millis(10_000));
    assert_eq!(cluster.last_frame(0).state.lod_error_scale, 1.0);
}

#[test]
fn node_joins_while_every_update_is_slow() {
    for_each_seed(10, |random| {
        let mut cluster = start_cluster(3, random);
        let term = cluster.last_frame(0).term;
        let follower = cluster.choose_follower(random);
        set_step_duration(&mut cluster, millis(500));
        cluster.start_node(follower);
        cluster.run_for(millis(3000));
        let frame = cluster.last_frame(follower);
        assert!(frame.locked, "{frame:?}");
        assert!(frame.presented_at > cluster.now - millis(600), "{frame:?}");
        assert_eq!(frame.term, term);
    });
}

#[test]
fn leader_whose_update_never_returns_resigns_after_timeout() {
    for_each_seed(20, |random| {
        let mut cluster = start_cluster(random.usize(2..=6), random);
        let leader = cluster.leader();
        let followers = cluster.nodes_except(leader);
        cluster.nodes[leader].step_duration = Duration::MAX;

        cluster.run_for(FRAME_LOOP_TIMEOUT - millis(20));
        for node in &cluster.nodes {
            assert_eq!(node.lock.as_ref().unwrap().leader(), Some(leader));
        }
        cluster.run_with_max_gap(millis(500), followers, FRAME_LOOP_TIMEOUT + millis(150));
        let new_term = cluster.last_frame_among(followers).term;
        assert_ne!(new_term.leader, leader);

        cluster.run_with_max_gap(millis(10_000), followers, millis(25));
        assert_eq!(cluster.last_frame_among(followers).term, new_term);
        assert_eq!(cluster.membership_status().hung, NodeSet::single(leader));
    });
}

#[test]
fn node_with_hung_update_is_not_elected_again() {
    let mut cluster = start_cluster(2, &mut Rng::with_seed(1));
    let leader = cluster.leader();
    cluster.nodes[leader].step_duration = Duration::MAX;
    cluster.run_for(millis(3000));
    cluster.kill_node(1 - leader);
    cluster.run_for(millis(3000));
    assert_eq!(cluster.nodes[leader].lock.as_ref().unwrap().leader(), None);
}

#[test]
fn resigned_leader_rejoins_as_follower_when_update_returns() {
    for_each_seed(20, |random| {
        let mut cluster = start_cluster(4, random);
        let leader = cluster.leader();
        cluster.nodes[leader].step_duration = millis(random.u64(2200..4000));
        cluster.run_for(millis(5000));
        cluster.assert_consistent();
        assert_ne!(cluster.leader(), leader);
    });
}

#[test]
fn update_that_exceeds_timeout_on_every_node_still_takes_effect() {
    for node_count in 1..=3 {
        let mut cluster = start_cluster(node_count, &mut Rng::with_seed(1));
        set_step_duration(&mut cluster, millis(3000));
        cluster.run_for(millis(100));
        let initial_count = cluster.last_frame(0).update_count;
        cluster.run_for(millis(12_000));
        cluster.clear_frame_history();
        set_step_duration(&mut cluster, Duration::ZERO);
        cluster.run_for(millis(500));
        let first_count = cluster.nodes[0].presented_frames[1].update_count;
        assert!(first_count > initial_count + 2, "{initial_count} and then {first_count} updates");
    }
}

#[test]
fn room_presents_frames_although_every_update_exceeds_timeout() {
    for node_count in 1..=4 {
        let mut cluster = start_cluster(node_count, &mut Rng::with_seed(1));
        set_step_duration(&mut cluster, millis(3000));
        cluster.run_for(millis(15_000));
        cluster.clear_frame_history();
        cluster.run_for(millis(15_000));
        for node in &cluster.nodes {
            let frame_count = node.presented_frames.len();
            assert!(frame_count >= 4, "{frame_count} frames in 15 s with {node_count} nodes");
        }
    }
}

#[test]
fn pose_is_presented_in_first_frame_that_is_stepped_after_it_arrives() {
    for_each_seed(20, |random| {
        let mut cluster = start_cluster(4, random);
        let leader = cluster.leader();
        set_step_duration(&mut cluster, millis(2));
        for node in &mut cluster.nodes {
            node.draw_duration = millis(3);
        }
        cluster.run_for(millis(100));
        // After a frame is presented, the next step is about 11 ms away.
        let previous_number = cluster.last_frame(leader).state.number;
        for _ in 0..200 {
            if cluster.last_frame(leader).state.number == previous_number {
                cluster.run_for(Duration::from_micros(100));
            }
        }
        cluster.run_for(millis(10));
        let next_number = cluster.last_frame(leader).state.number + 1;
        cluster.send_head(leader, DVec3::X);
        cluster.run_for(millis(8));
        for node in cluster.node_ids() {
            let state = cluster.last_frame(node).state;
            assert_eq!(state.number, next_number);
            assert_eq!(state.head.pose.position, DVec3::X);
        }
    });
}

#[test]
fn update_within_frame_period_keeps_frame_rate() {
    for_each_seed(10, |random| {
        let mut cluster = start_cluster(4, random);
        set_step_duration(&mut cluster, millis(8));
        cluster.run_for(millis(100));
        cluster.run_with_max_gap(millis(2000), cluster.node_ids(), millis(18));
    });
}
