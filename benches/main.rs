//! `cargo bench -- [NAME]...` runs the named benchmarks, by default all except the soak runs.
//! `docs/performance.md` describes the methods.

mod applications;
#[expect(dead_code, reason = "the tests use the other items")]
#[path = "../tests/common/browser.rs"]
mod browser;
mod commands;
mod console;
#[expect(dead_code, reason = "the tests use the other items")]
#[path = "../tests/suite/display.rs"]
mod display;
mod faults;
mod frame_lock;
mod frustum_culling;
mod harness;
mod model_loading;
#[expect(dead_code, reason = "the tests use the other items")]
#[path = "../tests/common/modelled_room/mod.rs"]
mod modelled_room;
mod models;
mod peer_comparison;
#[path = "../src/control/percentiles.rs"]
mod percentiles;
mod projectors;
mod remote_start;
mod scanout;
mod scanout_model;
mod sim;
mod soak;
mod store;
mod streaming;
#[expect(dead_code, unused_imports, reason = "the tests use the other items")]
#[path = "../tests/suite/support/mod.rs"]
mod support;
mod tracking;

use std::env;
use std::process::ExitCode;

use crate::harness::network_namespace;

/// Benchmarks whose name has this prefix take up to an hour, and run only when they are named.
const SOAK_PREFIX: &str = "soak";

struct Benchmark {
    name: &'static str,
    run: fn(),
    /// Whether it uses fixed ports or firewall rules, and so runs in its own network namespace.
    is_isolated: bool,
}

const BENCHMARKS: [Benchmark; 18] = [
    Benchmark { name: "cull", run: frustum_culling::run, is_isolated: false },
    Benchmark { name: "lock", run: frame_lock::run, is_isolated: false },
    Benchmark { name: "scanout-model", run: scanout_model::run, is_isolated: false },
    Benchmark { name: "store", run: store::run, is_isolated: false },
    Benchmark { name: "faults", run: faults::run, is_isolated: true },
    Benchmark { name: "scanout", run: scanout::run, is_isolated: true },
    Benchmark { name: "tracking", run: tracking::run, is_isolated: true },
    Benchmark { name: "console", run: console::run, is_isolated: true },
    Benchmark { name: "up", run: remote_start::run, is_isolated: true },
    Benchmark { name: "commands", run: commands::run, is_isolated: true },
    Benchmark { name: "applications", run: applications::run, is_isolated: true },
    Benchmark { name: "load", run: model_loading::run, is_isolated: false },
    Benchmark { name: "peer", run: peer_comparison::run, is_isolated: false },
    Benchmark { name: "streaming", run: streaming::run, is_isolated: false },
    Benchmark { name: "projectors", run: projectors::run, is_isolated: false },
    Benchmark { name: "sim", run: sim::run, is_isolated: false },
    Benchmark { name: "soak-seeds", run: soak::run_simulation_seeds, is_isolated: false },
    Benchmark { name: "soak-memory", run: soak::measure_memory_growth, is_isolated: true },
];

fn main() -> ExitCode {
    if env::var_os(applications::STATE_SIZE_VARIABLE).is_some() {
        return cave_node::run::<applications::LargeStateApp>();
    }
    let requested_names: Vec<_> =
        env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for benchmark in BENCHMARKS {
        let is_selected = if requested_names.is_empty() {
            !benchmark.name.starts_with(SOAK_PREFIX)
        } else {
            requested_names.iter().any(|name| name == benchmark.name)
        };
        if is_selected {
            run_benchmark(&benchmark);
        }
    }
    ExitCode::SUCCESS
}

fn run_benchmark(benchmark: &Benchmark) {
    if network_namespace::is_inside() {
        // The parent process has printed the heading.
        network_namespace::enable_loopback();
        (benchmark.run)();
        return;
    }
    println!("\n## {}\n", benchmark.name);
    if benchmark.is_isolated {
        network_namespace::run_in_child_process(benchmark.name);
    } else {
        (benchmark.run)();
    }
}
