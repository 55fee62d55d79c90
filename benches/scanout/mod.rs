//! Frame sync at scan-out: four walls at 30 Hz on modelled displays, for each driver behaviour.
//!
//! [`settings`] lists the environment variables that select runs and drivers, and [`statistics`]
//! defines the figures. The results are also written to `target/tmp/scanout.jsonl`.

mod report;
mod runs;
mod settings;
mod statistics;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::report::Report;
use self::runs::RUNS;
use self::settings::Settings;
use crate::harness::network_namespace::isolate_x_sockets;

pub fn run() {
    isolate_x_sockets();
    let settings = Settings::from_env();
    let mut report = Report::start();
    let mut failed_runs = Vec::new();
    for run in RUNS.iter().filter(|run| settings.is_run_selected(run.name)) {
        for &driver in &settings.drivers {
            // One room that fails must not cost the results of the others.
            let measure = AssertUnwindSafe(|| (run.measure)(&settings, driver));
            match catch_unwind(measure) {
                Ok(rows) => report.add_rows(driver, rows),
                Err(_) => failed_runs.push(format!("{} with {driver}", run.name)),
            }
        }
    }
    report.print_pooled_rows();
    assert!(failed_runs.is_empty(), "these runs failed: {}", failed_runs.join(", "));
}
