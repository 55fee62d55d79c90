//! Runs a benchmark in a copy of this program whose only network interface is its own loopback.

use std::env;
use std::process::Command;

use crate::support::TestSite;

/// This environment variable is set in the copy that runs inside the namespace.
const ISOLATED_VARIABLE: &str = "CAVE_BENCH_IS_ISOLATED";
const X_SOCKET_DIRECTORY: &str = "/tmp/.X11-unix";

pub fn is_inside() -> bool {
    env::var_os(ISOLATED_VARIABLE).is_some()
}

/// The loopback interface of a new namespace is down.
pub fn enable_loopback() {
    TestSite::empty().run("ip link set lo up");
}

/// Hides the machine's X sockets. An X server in a new network namespace finds every display number
/// free, and would replace the socket file of a server outside.
pub fn isolate_x_sockets() {
    assert!(is_inside(), "{ISOLATED_VARIABLE} is not set");
    let site = TestSite::empty();
    site.run(&format!("mkdir -p -m 1777 {X_SOCKET_DIRECTORY}"));
    site.run(&format!("mount -t tmpfs tmpfs {X_SOCKET_DIRECTORY}"));
}

pub fn run_in_child_process(benchmark_name: &str) {
    let is_root = TestSite::empty().run("id -u").trim() == "0";
    let mut command = Command::new("unshare");
    if !is_root {
        command.arg("--map-root-user");
    }
    command.args(["--net", "--mount"]).arg(env::current_exe().unwrap()).arg(benchmark_name);
    let status = command.env(ISOLATED_VARIABLE, "1").status().unwrap();
    assert!(status.success(), "the benchmark {benchmark_name} ended with {status}");
}
