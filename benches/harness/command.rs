//! Runs `cave` and other programs that print JSON.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// Returns the path in the environment variable `variable`, or else `default`. The variables allow
/// the benchmark executable to be copied to another machine.
pub fn get_path_from_env(variable: &str, default: &str) -> PathBuf {
    env::var_os(variable).unwrap_or(default.into()).into()
}

pub fn get_cave_path() -> PathBuf {
    get_path_from_env("CAVE_BIN", env!("CARGO_BIN_EXE_cave"))
}

/// Returns the command `cave --json`.
pub fn create_cave_command() -> Command {
    let mut command = Command::new(get_cave_path());
    command.arg("--json");
    command
}

/// Runs a command that must succeed, and returns its standard output.
pub fn run_for_stdout(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Runs a command that must succeed, and parses its standard output.
pub fn run_for_json(command: &mut Command) -> Value {
    serde_json::from_slice(&run_for_stdout(command)).unwrap()
}
