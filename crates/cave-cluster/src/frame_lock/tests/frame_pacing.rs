//! Slow nodes and slow links.

use std::time::Duration;

use cave_test_support::random::for_each_seed;

use crate::frame_lock::simulation::{SimulatedCluster, millis};
use crate::frame_lock::{NodeId, NodeSet};

#[test]
fn nodes_slower_than_draw_timeout_reach_lock() {
    for_each_seed(40, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        for node in &mut cluster.nodes {
            node.draw_duration = millis(random.choice([5, 2500, 4000]).unwrap());
        }
        cluster.run_for(millis(20_000));
        for node in &mut cluster.nodes {
            node.presented_frames.clear();
        }
        cluster.run_for(millis(9000));
        cluster.assert_all_frames_locked(cluster.node_ids());
        for node in &cluster.nodes {
            assert!(node.presented_frames.len() >= 2, "{:?}", node.presented_frames);
        }
    });
}

#[test]
fn leader_keeps_term_when_all_nodes_exceed_draw_timeout() {
    for_each_seed(10, |random| {
        let mut cluster = SimulatedCluster::new(3, random);
        for node in &mut cluster.nodes {
            node.draw_duration = millis(random.u64(3000..3200));
        }
        cluster.start_all_nodes();
        cluster.run_for(millis(20_000));
        assert_eq!(cluster.last_frame(0).term.number, 1);
        cluster.clear_frame_history();
        cluster.assert_all_frames_locked(cluster.node_ids());
    });
}

#[test]
fn loss_duplication_and_reordering_skip_no_frame() {
    for_each_seed(30, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        cluster.clear_frame_history();
        cluster.set_packet_loss(0.05);
        cluster.run_with_max_gap(millis(3000), cluster.node_ids(), millis(50));
        cluster.assert_consistent();
        for node in &cluster.nodes {
            for [earlier, later] in node.presented_frames.array_windows() {
                assert!(later.locked, "{later:?}");
                assert_eq!(later.state.number, earlier.state.number + 1);
            }
        }
    });
}

#[test]
fn displays_with_different_rates_stay_in_lock() {
    for_each_seed(10, |random| {
        let mut cluster = SimulatedCluster::new(4, random);
        cluster.nodes[random.usize(..4)].frame_period = Duration::from_secs_f64(1.0 / 59.94);
        cluster.start_all_nodes();
        cluster.run_for(millis(1000));
        cluster.run_with_max_gap(millis(20_000), cluster.node_ids(), millis(20));
        cluster.assert_consistent();
        assert_eq!(cluster.membership_status().straggler, None);
    });
}

#[test]
fn slow_node_slows_room_and_is_reported_as_straggler() {
    for_each_seed(12, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        let slow_node = random.usize(..3);
        cluster.clear_frame_history();
        for draw_duration in [millis(25), millis(400)] {
            cluster.nodes[slow_node].draw_duration = draw_duration;
            let gap = cluster.measure_max_gap(millis(2500), cluster.nodes_except(slow_node));
            assert!((draw_duration..draw_duration + millis(30)).contains(&gap), "gap {gap:?}");
            assert_eq!(cluster.membership_status().straggler, Some(slow_node));
        }
        cluster.assert_all_frames_locked(NodeSet::single(slow_node));
    });
}

/// Makes `node` slow and then hang in its draw, and checks that the room continues without it.
fn check_hung_draw(cluster: &mut SimulatedCluster, node: NodeId) {
    let other_nodes = cluster.nodes_except(node);
    cluster.nodes[node].draw_duration = millis(400);
    cluster.run_for(millis(2500));

    // The draw timeout is 2 s plus twice the previous frame's 400 ms.
    cluster.nodes[node].draw_duration = Duration::MAX;
    cluster.run_with_max_gap(millis(5000), other_nodes, millis(2900));
    cluster.run_with_max_gap(millis(500), other_nodes, millis(35));
    assert_eq!(cluster.membership_status().hung, NodeSet::single(node));
    assert_eq!(cluster.membership_status().straggler, None);

    let late_frame_index = cluster.nodes[node].presented_frames.len();
    cluster.nodes[node].draw_duration = millis(2);
    cluster.run_for(millis(200));
    let late_frame = cluster.nodes[node].presented_frames[late_frame_index];
    assert!(!late_frame.locked, "{late_frame:?}");
    cluster.assert_consistent();
}

#[test]
fn follower_with_hung_draw_is_evicted_until_it_draws_again() {
    for_each_seed(12, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        let follower = cluster.choose_follower(random);
        check_hung_draw(&mut cluster, follower);
    });
}

#[test]
fn leader_with_hung_draw_is_replaced_and_rejoins_when_it_draws_again() {
    for_each_seed(12, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        let leader = cluster.leader();
        check_hung_draw(&mut cluster, leader);
    });
}

/// Disconnects `node` for longer than the follower timeout, and returns the other nodes' longest gap.
fn disconnect_briefly(cluster: &mut SimulatedCluster, node: NodeId) -> Duration {
    cluster.partition_network(NodeSet::single(node));
    let gap = cluster.measure_max_gap(millis(120), cluster.nodes_except(node));
    cluster.restore_network();
    gap
}

/// Disconnects `node` briefly, and returns how long it then takes to be in lock again. It must
/// present the room's frames meanwhile.
fn measure_rejoin_delay(cluster: &mut SimulatedCluster, node: NodeId) -> Duration {
    disconnect_briefly(cluster, node);
    let reconnect_time = cluster.now;
    cluster.run_for(millis(60));
    while !cluster.is_in_lock() {
        assert!(cluster.now < reconnect_time + millis(3000), "node {node} has not rejoined");
        let frame_age = cluster.now - cluster.last_frame(node).presented_at;
        assert!(frame_age < millis(50), "node {node} has presented nothing for {frame_age:?}");
        cluster.run_for(millis(10));
    }
    cluster.now - reconnect_time
}

#[test]
fn rejoin_delay_grows_with_each_dropout() {
    for_each_seed(10, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let node = cluster.choose_follower(random);
        let delays: Vec<_> = (0..5).map(|_| measure_rejoin_delay(&mut cluster, node)).collect();
        assert!(
            delays.is_sorted_by(|shorter, longer| *shorter + millis(150) < *longer),
            "{delays:?}"
        );
    });
}

#[test]
fn flapping_node_causes_no_gaps_and_rejoins_after_restart() {
    for_each_seed(10, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let node = cluster.choose_follower(random);
        for _ in 0..5 {
            measure_rejoin_delay(&mut cluster, node);
        }
        disconnect_briefly(&mut cluster, node);
        for _ in 0..20 {
            cluster.run_for(millis(1000));
            assert_eq!(cluster.membership_status().in_rejoin_backoff, NodeSet::single(node));
            let gap = disconnect_briefly(&mut cluster, node);
            assert!(gap < millis(25), "gap {gap:?}");
        }
        cluster.start_node(node);
        cluster.run_for(millis(1500));
        cluster.assert_consistent();
    });
}

/// Runs for `duration` with the given draw time on `node`, and returns the largest LOD error scale.
fn measure_lod_error_scale(
    cluster: &mut SimulatedCluster,
    node: NodeId,
    draw_duration: Duration,
    duration: Duration,
) -> f32 {
    cluster.nodes[node].draw_duration = draw_duration;
    cluster.run_for(duration);
    let scales =
        cluster.node_ids().iter().map(|node| cluster.last_frame(node).state.lod_error_scale);
    scales.fold(1.0, f32::max)
}

#[test]
fn lod_error_rises_during_overload_and_returns_afterwards() {
    for_each_seed(5, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let node = cluster.choose_follower(random);
        let early_scale = measure_lod_error_scale(&mut cluster, node, millis(30), millis(700));
        assert!(early_scale > 1.0, "scale {early_scale}");
        assert_eq!(measure_lod_error_scale(&mut cluster, node, millis(30), millis(4000)), 4.0);
        assert_eq!(measure_lod_error_scale(&mut cluster, node, millis(2), millis(5000)), 1.0);
    });
}

#[test]
fn single_slow_frame_does_not_raise_lod_error() {
    for_each_seed(5, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        let node = cluster.choose_follower(random);
        assert_eq!(measure_lod_error_scale(&mut cluster, node, millis(400), millis(300)), 1.0);
        assert_eq!(measure_lod_error_scale(&mut cluster, node, millis(2), millis(800)), 1.0);
    });
}

#[test]
fn slow_network_does_not_raise_lod_error() {
    for_each_seed(5, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        cluster.max_delay = millis(25);
        assert_eq!(measure_lod_error_scale(&mut cluster, 0, millis(2), millis(2000)), 1.0);
    });
}
