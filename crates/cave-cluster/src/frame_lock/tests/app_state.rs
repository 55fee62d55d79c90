//! Replication of the application's state.

use cave_test_support::random::for_each_seed;
use fastrand::Rng;

use crate::frame_lock::simulation::{MutatingApp, SimulatedCluster, millis};

fn start_cluster(loss_rate: f64, random: &mut Rng) -> SimulatedCluster {
    let mut cluster = SimulatedCluster::new(4, random).with_app::<MutatingApp>();
    cluster.loss_rate = loss_rate;
    cluster.start_all_nodes();
    cluster.run_for(millis(1500));
    cluster
}

#[test]
fn failover_keeps_presented_updates_even_if_next_candidate_has_just_started() {
    for_each_seed(30, |random| {
        let mut cluster = start_cluster(0.05, random);
        for _ in 0..4 {
            let leader = cluster.leader();
            cluster.kill_node(leader);
            // The restarted node has precedence in the election, but has no state.
            cluster.start_node(if leader == 0 { 1 } else { 0 });
            cluster.run_for(millis(random.u64(..600)));
            cluster.start_node(leader);
            cluster.run_for(millis(2500));
        }
        cluster.assert_consistent();
        for node in &cluster.nodes {
            let locked_frames = node.presented_frames.iter().filter(|frame| frame.locked);
            let counts: Vec<_> = locked_frames.map(|frame| frame.update_count).collect();
            assert!(counts.is_sorted_by(|earlier, later| earlier < later), "{counts:?}");
        }
        let update_count = cluster.last_frame(0).update_count;
        assert!(update_count > 500, "only {update_count} updates");
    });
}

#[test]
fn state_that_changes_in_every_frame_causes_no_gap_under_packet_loss() {
    for_each_seed(20, |random| {
        let mut cluster = start_cluster(0.0, random);
        cluster.loss_rate = 0.05;
        cluster.run_with_max_gap(millis(3000), cluster.node_ids(), millis(34));
        cluster.assert_consistent();
    });
}
