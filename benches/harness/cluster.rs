//! A room of real node processes on fixed loopback ports. It needs its own network namespace.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use cave_test_support::configs::{BOX_ROOM, WALL_NAMES};
use serde_json::Value;

use crate::support::{Process, TestSite, wait_until};

pub const TRACKER_ADDRESS: &str = "127.0.0.1:40999";
/// The console's default address.
pub const CONSOLE_URL: &str = "http://127.0.0.1:7480/";
/// Nodes listen on consecutive ports, starting with this one.
pub const FIRST_NODE_PORT: u16 = 41000;
/// A ground plane and a wedge: so little that four nodes reach 60 Hz in software on two cores.
const MODEL_OBJ: &str =
    "v -9 0 -9\nv 9 0 -9\nv 9 0 9\nv -9 0 9\nv 0 3 -4\nf 1 2 3 4\nf 1 2 5\nf 4 1 5\n";
/// Status queries cost the nodes CPU time, so they are infrequent.
const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(200);
const PAGES_PER_MIB: f64 = 256.0;

/// Creates a site with four walls of 64 x 64 pixels, the model `a.obj` and a cluster key.
///
/// `wallless_node_count` further nodes draw nothing. `extra_config` follows the `[scene]` keys.
pub fn create_site(wallless_node_count: usize, extra_config: &str) -> TestSite {
    let wall_tables = WALL_NAMES.map(|name| format!("[walls.{name}]\nresolution = [64, 64]"));
    let node_tables =
        (0..wallless_node_count).map(|index| format!("[nodes.{}]", format_wallless_name(index)));
    let mut config_text = BOX_ROOM.to_owned();
    for (table, port) in wall_tables.into_iter().chain(node_tables).zip(FIRST_NODE_PORT..) {
        config_text += &format!("{table}\naddress = '127.0.0.1:{port}'\n");
    }
    config_text += &format!(
        "[cluster]\nkey_file = 'cave.key'\n[tracker]\nlisten = '{TRACKER_ADDRESS}'\n\
         [scene]\nfile = 'a.obj'\nplace = 'as-is'\nshadows = false\nbackground = '#203040'\n\
         {extra_config}"
    );
    let site = TestSite::new(&config_text);
    site.write("a.obj", MODEL_OBJ);
    site.run("cave init");
    site
}

pub fn format_wallless_name(index: usize) -> String {
    format!("desk{index}")
}

/// Starts a process that sends the poses of a moving head until it is dropped.
pub fn start_simulated_tracker(site: &TestSite) -> Process {
    site.spawn("tracker", "cave track simulate")
}

pub fn start_node(site: &TestSite, node_name: &str) -> Process {
    site.spawn(node_name, &format!("cave run {node_name} --headless --frame-log -"))
}

/// Starts the node of each wall, in the order of [`WALL_NAMES`], and waits for frame lock.
pub fn start_wall_nodes(site: &TestSite) -> [Process; 4] {
    let nodes = WALL_NAMES.map(|name| start_node(site, name));
    wait_for_frame_lock(site, nodes.len());
    nodes
}

/// Waits until `node_count` nodes are in frame lock, and returns the leader's name.
pub fn wait_for_frame_lock(site: &TestSite, node_count: usize) -> String {
    wait_until(&format!("{node_count} nodes in frame lock"), || {
        sleep(STATUS_POLL_INTERVAL);
        let stdout = site.run_for_output("cave status --json").stdout;
        let status: Value = serde_json::from_slice(&stdout).ok()?;
        let nodes = status["nodes"].as_array()?;
        let locked_count = nodes.iter().filter(|node| node["state"] == "locked").count();
        if locked_count != node_count {
            return None;
        }
        status["leader"].as_str().map(String::from)
    })
}

pub fn find_wall_index(wall_name: &str) -> usize {
    WALL_NAMES.iter().position(|name| *name == wall_name).unwrap()
}

/// Returns the resident set size of a process, in MiB.
pub fn read_resident_mib(process: &Process) -> f64 {
    let page_counts = fs::read_to_string(format!("/proc/{}/statm", process.id())).unwrap();
    let resident_pages: f64 = page_counts.split(' ').nth(1).unwrap().parse().unwrap();
    resident_pages / PAGES_PER_MIB
}
