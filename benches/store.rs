//! The store's simulation, with far more schedules than the tests run.

use cave_cluster::store::simulation::run_random_schedule;
use fastrand::Rng;
use rayon::prelude::*;

const SCHEDULE_COUNT: u64 = 100_000;

pub fn run() {
    let run_seed = |seed| run_random_schedule(&mut Rng::with_seed(seed));
    let write_count: usize = (0..SCHEDULE_COUNT).into_par_iter().map(run_seed).sum();
    println!(
        "{SCHEDULE_COUNT} schedules with {write_count} acknowledged writes: none was lost, and all \
         machines converged."
    );
}
