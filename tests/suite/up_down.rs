//! `cave up` and `cave down`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::BOX_ROOM;
use serde_json::Value;

use crate::support::{TestSite, allocate_addresses};
use crate::triangle_room::create_triangle_room;

/// Stops the room when it is dropped. The nodes of `cave up` are not children of the test.
pub struct RoomGuard<'a>(pub &'a TestSite);

impl Drop for RoomGuard<'_> {
    fn drop(&mut self) {
        self.0.run_for_output("cave down");
    }
}

/// Writes a shell script to `bin/NAME`.
fn write_mock_program(site: &TestSite, name: &str, script: &str) {
    let path = site.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Returns a command line for `cave` on whose `PATH` are only the mock programs.
fn format_mocked_command(site: &TestSite, arguments: &str) -> String {
    format!("env PATH={} cave {arguments}", site.path("bin").display())
}

/// Creates a room with one node, whose host name cannot be resolved. Its first label exceeds the 63
/// bytes that DNS allows, so the resolver rejects it without sending a query.
pub fn create_unresolvable_room() -> TestSite {
    let [tracker_address] = allocate_addresses();
    let host = format!("{}.invalid", "x".repeat(64));
    let site = TestSite::new(&format!(
        "{BOX_ROOM}[cluster]\nkey_file = 'cave.key'\n[tracker]\nlisten = '{tracker_address}'\n\
         [walls.front]\naddress = '{host}:7400'\n"
    ));
    site.run("cave init");
    site
}

#[test]
fn up_starts_all_nodes_and_is_idempotent() {
    let site = create_triangle_room().site;
    let _guard = RoomGuard(&site);
    for _ in 0..2 {
        let summary = site.run_json("cave up --headless");
        let nodes = summary["nodes"].as_array().unwrap();
        let states: Vec<&Value> = nodes.iter().map(|node| &node["state"]).collect();
        assert_eq!(states, ["locked"; 4]);
    }
}

#[test]
fn up_reports_why_a_node_failed() {
    let site = create_triangle_room().site;
    let _guard = RoomGuard(&site);
    let output = site.run_for_output("cave up");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_contains_all(&stderr, &["node front failed", "cannot open a display"]);
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn room_is_controlled_and_stopped_after_its_config_is_edited() {
    let site = create_triangle_room().site;
    let _guard = RoomGuard(&site);
    let original_text = site.read("cave.toml");
    site.write("original.toml", &original_text);
    site.run("cave up --headless");

    site.write("cave.toml", "[walls");
    site.run("cave set --dark on");

    // A node that is started from the edited file must not displace the copy of the original.
    site.write("cave.toml", original_text.replace("walls.floor", "walls.back"));
    site.run_for_output("cave run front --headless --frames 0");
    site.run("cave down");
    let output = site.run_for_output("cave status --config original.toml");
    assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn node_name_is_not_interpreted_by_the_remote_shell() {
    let name = "a b';touch x;$(touch y)-ü";
    // An IPv4-mapped address reaches loopback, but `cave up` treats it as another machine's.
    let [address] = allocate_addresses();
    let host = format!("::ffff:{}", address.ip());
    let port = address.port();
    let site = TestSite::new(&format!(
        "{BOX_ROOM}[cluster]\nkey_file = 'cave.key'\n\
         [nodes.{name:?}]\naddress = '[{host}]:{port}'\n[walls.front]\nnode = {name:?}"
    ));
    site.run("cave init");
    // Like the real ssh, the mock passes the arguments after the host to a shell.
    let ssh_script = "while [ \"$1\" != -- ]; do shift; done; shift 2; exec /bin/sh -c \"$*\"";
    write_mock_program(&site, "ssh", ssh_script);
    let systemctl_script = "printf '%s\\n' \"$@\" > arguments; echo 'Access denied' >&2; exit 1";
    write_mock_program(&site, "systemctl", systemctl_script);
    write_mock_program(&site, "touch", ": > \"$1\"");

    let output = site.run_for_output(&format_mocked_command(&site, "up"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_contains_all(&stderr, &[&format!("ssh {host} failed: Access denied")]);
    let escaped = site.command("systemd-escape --template cave@.service").arg(name).output();
    let unit_name = String::from_utf8(escaped.unwrap().stdout).unwrap();
    assert_eq!(site.read("arguments"), format!("--no-ask-password\nstart\n{unit_name}"));
    for file in ["x", "y"] {
        assert!(!site.path(file).exists(), "the shell ran `touch {file}`");
    }
}

#[test]
fn status_reports_an_unresolvable_host_as_missing() {
    let output = create_unresolvable_room().run_for_output("cave status --json");
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    let node = &summary["nodes"][0];
    assert_eq!(node["state"], "missing");
    assert_contains_all(node["detail"].as_str().unwrap(), &["resolve", ".invalid"]);
}

#[test]
fn down_does_not_count_an_unresolvable_host_as_running() {
    let site = create_unresolvable_room();
    write_mock_program(&site, "ssh", "echo 'Could not resolve hostname' >&2; exit 255");
    let result = site.run_json(&format_mocked_command(&site, "down"));
    assert_eq!(result["running"], 0);
    assert_contains_all(&result["warnings"].to_string(), &["Could not resolve hostname"]);
}
