//! Frame sync at scan-out, on the simulated cluster's virtual clock and modelled displays.

use std::time::Duration;

use cave_cluster::frame_lock::simulation::{
    DriverModel, ScanoutRoom, ScanoutScenario, ScanoutStatistics,
};
use fastrand::Rng;
use rayon::prelude::*;

/// Each scenario, and its duration in refreshes for each driver. In 3,000 refreshes, the fastest
/// free-running display overtakes the slowest three times.
const SCENARIOS: [(ScanoutScenario, u32); 8] = [
    (ScanoutScenario::FreeRunningWithFaults, 3000),
    (ScanoutScenario::FreeRunning, 1000),
    (ScanoutScenario::Genlocked, 1000),
    (ScanoutScenario::HardwareBarrier, 1000),
    (ScanoutScenario::BlankedDisplay, 1000),
    (ScanoutScenario::ThreeWindows, 500),
    (ScanoutScenario::HungFollower, 200),
    (ScanoutScenario::HungLeader, 200),
];

/// Prints the worst value over all drivers for each scenario and room.
pub fn run() {
    println!(
        "| Scenario | Nodes | Hz | Within one refresh | Same refresh | Walls in lock | Frame rate \
         | Mean latency | Last wall's latency | Horizon error | Longest gap |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|");
    for (scenario, refresh_count) in SCENARIOS {
        for (node_count, refresh_rate) in [(4, 60), (4, 120), (96, 60), (96, 120)] {
            let run_driver = |(seed, driver): (usize, DriverModel)| {
                let room = ScanoutRoom { node_count, refresh_rate, driver };
                let duration = room.period() * refresh_count;
                room.run_scenario(scenario, duration, &mut Rng::with_seed(seed as u64))
            };
            let results: Vec<_> =
                DriverModel::list_all().into_par_iter().enumerate().map(run_driver).collect();
            println!(
                "| {scenario:?} | {node_count} | {refresh_rate} | {} |",
                format_worst(&results)
            );
        }
    }
}

fn format_worst(results: &[ScanoutStatistics]) -> String {
    let format_lowest = |select: fn(&ScanoutStatistics) -> f64| {
        format!("{:.2}%", 100.0 * results.iter().map(select).fold(f64::INFINITY, f64::min))
    };
    let format_highest = |select: fn(&ScanoutStatistics) -> f64| {
        format!("{:.3}", results.iter().map(select).fold(0.0, f64::max))
    };
    let max_gap = results.iter().map(|result| result.max_gap).fold(Duration::ZERO, Duration::max);
    let cells = [
        format_lowest(|result| result.within_refresh_fraction),
        format_lowest(|result| result.same_refresh_fraction),
        format_lowest(|result| result.locked_fraction),
        format_lowest(|result| result.relative_frame_rate),
        format_highest(|result| result.mean_latency_refreshes),
        format_highest(|result| result.last_latency_refreshes),
        format_highest(|result| result.horizon_error_refreshes),
        format!("{} ms", max_gap.as_millis()),
    ];
    cells.join(" | ")
}
