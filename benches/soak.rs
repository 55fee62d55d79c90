//! The long runs: the frame lock simulation over many seeds, and the memory use of real nodes
//! under repeated outages.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::thread::sleep;
use std::time::Duration;

use cave_cluster::frame_lock::simulation::run_random_faults;
use cave_test_support::configs::WALL_NAMES;
use fastrand::Rng;
use rayon::prelude::*;

use crate::harness::cluster::{
    create_site, read_resident_mib, start_node, start_simulated_tracker, wait_for_frame_lock,
};
use crate::support::{Process, TestSite, now};

const SEED_COUNT: u64 = 100_000;
/// The node count of the largest simulated room.
const MAX_NODE_COUNT: usize = 96;
/// The first nodes are only ever suspended, so that they live long enough for a leak to show.
/// The others are killed.
const LONG_LIVED_NODE_COUNT: usize = 2;
/// One outage in this many is a suspension. That is rare enough for the rejoin backoff to reset.
const OUTAGES_PER_SUSPENSION: usize = 8;
const OUTAGES_PER_SCENE_CHANGE: usize = 4;

pub fn run_simulation_seeds() {
    let results: Vec<_> = (0..SEED_COUNT).into_par_iter().map(simulate_seed).collect();
    let failure_count = results.iter().filter(|node_count| node_count.is_none()).count();
    assert_eq!(failure_count, 0, "some seeds failed");

    let mut room_counts_by_size = BTreeMap::new();
    for node_count in results.into_iter().flatten() {
        let size_limit = node_count.next_power_of_two().min(MAX_NODE_COUNT);
        *room_counts_by_size.entry(size_limit).or_insert(0) += 1;
    }
    for (size_limit, room_count) in room_counts_by_size {
        println!("{room_count} rooms of up to {size_limit} nodes");
    }
}

/// Returns the node count of the simulated room, or `None` if the simulation fails.
fn simulate_seed(seed: u64) -> Option<usize> {
    let result = catch_unwind(|| run_random_faults(&mut Rng::with_seed(seed)));
    if result.is_err() {
        println!("seed {seed} fails");
    }
    result.ok()
}

pub fn measure_memory_growth() {
    let site = create_site(0, "");
    let _tracker = start_simulated_tracker(&site);
    let mut nodes = WALL_NAMES.map(|name| start_node(&site, name));
    let mut rng = Rng::with_seed(1);
    let mut outage_count = 0;
    let start_time = now();
    println!("| Minute | Outages | MiB of the two long-lived nodes |\n|---|---|---|");
    for minute in [1, 5, 10, 15, 20, 25, 30] {
        while now() < start_time + Duration::from_secs(60 * minute) {
            inject_outage(&site, &mut nodes, outage_count, &mut rng);
            wait_for_frame_lock(&site, nodes.len());
            outage_count += 1;
            if outage_count.is_multiple_of(OUTAGES_PER_SCENE_CHANGE) {
                // The comment gives the model a new content hash.
                site.write("b.obj", site.read("a.obj") + &format!("# {outage_count}"));
                site.run("cave load b.obj");
            }
            sleep(Duration::from_secs(1));
        }
        println!(
            "| {minute} | {outage_count} | {:.1}, {:.1} |",
            read_resident_mib(&nodes[0]),
            read_resident_mib(&nodes[1])
        );
    }
}

/// Suspends or kills one node for a random duration, and then resumes or restarts it.
fn inject_outage(site: &TestSite, nodes: &mut [Process], outage_index: usize, rng: &mut Rng) {
    if outage_index.is_multiple_of(OUTAGES_PER_SUSPENSION) {
        let node = &nodes[outage_index / OUTAGES_PER_SUSPENSION % LONG_LIVED_NODE_COUNT];
        node.send_signal("STOP");
        sleep(sample_outage_duration(rng));
        node.send_signal("CONT");
    } else {
        let node_index = rng.usize(LONG_LIVED_NODE_COUNT..nodes.len());
        nodes[node_index].send_signal("KILL");
        sleep(sample_outage_duration(rng));
        nodes[node_index].wait_for_exit();
        nodes[node_index] = start_node(site, WALL_NAMES[node_index]);
    }
}

fn sample_outage_duration(rng: &mut Rng) -> Duration {
    Duration::from_millis(rng.u64(20..2000))
}
