//! The frame rate and the present skew of four nodes on loopback.

use crate::harness::command::{create_cave_command, run_for_json};

/// Runs `cave demo`, which fails if two nodes present one frame with a different head or time.
pub fn run() {
    let output_directory = tempfile::tempdir().unwrap();
    let mut command = create_cave_command();
    command.args(["demo", "--headless", "--frames", "3600", "--out"]);
    let result = run_for_json(command.arg(output_directory.path().join("room.png")));
    let rate = result["rate"].as_f64().unwrap();
    let spread = &result["present_spread_ms"];
    println!("{} identical frames on four nodes, at {rate:.2} a second", result["frames"]);
    println!("first to last present: median {} ms, p99 {} ms", spread["p50"], spread["p99"]);
}
