//! Checks against independently computed results: `CAVE_CORPUS=DIRECTORY cargo test --test corpus`.
//!
//! The directory contains `frustum.json`, `cases/`, `layouts/`, `packets/`, `traces/`, `warp/`, and `scenes/`
//! with public models and their `expected.json`.

mod frusta;
mod head_prediction;
mod layouts;
mod mesh_files;
mod models;
mod scans;
mod tracker_packets;
mod warps;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use glam::DVec3;
use serde_json::Value;

/// `timeout` kills a command after this many seconds, so that no test can hang.
const COMMAND_TIMEOUT_SECONDS: &str = "120";

fn get_corpus_directory() -> PathBuf {
    std::env::var_os("CAVE_CORPUS").expect("set CAVE_CORPUS to the data directory").into()
}

fn read_corpus_json(relative_path: &str) -> Value {
    serde_json::from_slice(&fs::read(get_corpus_directory().join(relative_path)).unwrap()).unwrap()
}

/// Runs `cave --json` with `arguments`, which must succeed, and parses its standard output.
#[track_caller]
fn run_cave_json(arguments: &[&str]) -> Value {
    let output = Command::new("timeout")
        .args([COMMAND_TIMEOUT_SECONDS, env!("CARGO_BIN_EXE_cave"), "--json"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "cave {arguments:?}: {output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn parse_vector(value: &Value) -> DVec3 {
    serde_json::from_value(value.clone()).unwrap()
}
