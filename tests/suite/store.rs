//! Config edits and saved viewpoints through partitions, restarts and disks that fail.

use std::fs;
use std::net::UdpSocket;

use cave_room::config::Config;
use serde_json::{Value, json};

use crate::cluster_fixture::start_node;
use crate::support::{Process, TestSite, wait_until, wait_until_true};
use crate::triangle_room::{
    OTHER_TRIANGLE_OBJ, TRIANGLE_OBJ, create_second_machine, create_triangle_room,
};

/// Returns the machines of the nodes `front` and `left`.
fn create_machines() -> (TestSite, TestSite) {
    let front_site = create_triangle_room().site;
    front_site.append_to_config("[[viewpoints]]\nname = 'door'\nposition = [2, 0, 0]\n");
    let left_site = create_second_machine(&front_site);
    left_site.write("a.obj", TRIANGLE_OBJ);
    (front_site, left_site)
}

fn start_locked_node(site: &TestSite, node_name: &str) -> Process {
    let node = start_node(site, node_name);
    node.wait_for_locked_frames(3);
    node
}

#[track_caller]
fn wait_for_status(site: &TestSite, key: &str, expected: Value) {
    wait_until_true(&format!("`{key}` to be {expected}"), || {
        let output = site.run_for_output("cave status --json");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()[key] == expected
    });
}

#[track_caller]
fn wait_for_stored_edits(site: &TestSite, expected: &str) {
    wait_until_true(expected, || {
        let entries = fs::read_dir(site.path("state/cave/store")).unwrap().flatten();
        let mut texts = entries.filter_map(|entry| fs::read_to_string(entry.path()).ok());
        texts.any(|text| text.contains(expected))
    });
}

fn render_white_level(site: &TestSite) -> u8 {
    site.render("left --pattern white").get_pixel(8, 8)[0]
}

#[test]
fn edit_during_a_partition_reaches_the_room_and_outlasts_its_restart() {
    let (front_site, left_site) = create_machines();
    let front = start_locked_node(&front_site, "front");
    let left = start_locked_node(&left_site, "left");
    front.send_signal("STOP");
    left_site.replace_in_config("[walls.left]", "[walls.left]\ngain = 0.5");
    left_site.append_to_config("[view]\neye_separation = '50 mm'");
    left.wait_for_stderr("the room follows it");
    let revision = wait_until("a frame", || left.last_frame()).revision;
    front.send_signal("CONT");
    wait_for_stored_edits(&front_site, "50 mm");
    wait_until_true("the edit on `front`", || {
        front.last_frame().is_some_and(|frame| frame.locked && frame.revision == revision)
    });
    drop((front, left));

    // This machine's file has no edit.
    assert_eq!(render_white_level(&front_site), 188);
    let _front = start_locked_node(&front_site, "front");
    wait_for_status(&front_site, "eye_separation_mm", json!(50.0));
}

#[test]
fn edit_of_a_stopped_machine_replaces_its_earlier_live_edit() {
    let (front_site, left_site) = create_machines();
    let _front = start_locked_node(&front_site, "front");
    let left = start_locked_node(&left_site, "left");
    left_site.append_to_config("[view]\neye_separation = '50 mm'");
    wait_for_status(&front_site, "eye_separation_mm", json!(50.0));
    left.wait_for_stderr("the room follows it");
    drop(left);
    left_site.replace_in_config("50 mm", "40 mm");
    assert_eq!(left_site.run_json("cave edits write")["written"], json!([]));
    let _left = start_node(&left_site, "left");
    wait_for_status(&front_site, "eye_separation_mm", json!(40.0));
}

#[test]
fn machine_that_was_off_gets_the_tracker_calibration_and_the_look() {
    const SUN: &str = "sun = { time = 2027-06-21T19:00:00+02:00, latitude = 48, longitude = 16 }";
    let (front_site, left_site) = create_machines();
    let tracker_address = Config::load(&front_site.path("cave.toml")).unwrap().tracker.listen;
    let front = start_locked_node(&front_site, "front");
    front_site.replace_in_config("[tracker]", "[tracker]\nposition = [0, 0.25, 0]");
    front_site.replace_in_config("[scene]", &format!("[scene]\nexposure = 0.125\n{SUN}"));
    front.wait_for_stderr("the room follows it");
    drop(front);

    // The machine without the edits leads.
    let left = start_locked_node(&left_site, "left");
    let unedited_scene = left.last_frame().unwrap().scene;
    let _front = start_node(&front_site, "front");
    let socket = UdpSocket::bind((tracker_address.ip(), 0)).unwrap();
    wait_until_true("the calibrated head", || {
        socket.send_to(b"0 1.5 0", tracker_address).unwrap();
        (left.last_frame().unwrap().head.y - 1.75).abs() < 1e-6
    });
    assert_ne!(left.last_frame().unwrap().scene, unedited_scene);
    assert_eq!(left_site.render("front"), front_site.render("front"));

    let written = left_site.run_json("cave edits write")["written"].clone();
    assert_eq!(written, json!(["scene.exposure", "scene.sun", "tracker.position"]));
    assert!(left_site.read("cave.toml").contains("position = [0, 0.25, 0]"));
}

#[test]
fn concurrent_edits_of_one_key_are_reported_and_can_be_reverted() {
    let (front_site, left_site) = create_machines();
    for (site, node_name, value) in [(&front_site, "front", "50 mm"), (&left_site, "left", "40 mm")]
    {
        let node = start_locked_node(site, node_name);
        site.append_to_config(&format!("[view]\neye_separation = '{value}'"));
        node.wait_for_stderr("the room follows it");
    }
    let front = start_locked_node(&front_site, "front");
    let _left = start_node(&left_site, "left");
    wait_for_status(&front_site, "eye_separation_mm", json!(40.0));
    front.wait_for_stderr("both edited");
    let edit = front_site.run_json("cave edits")["edits"][0].clone();
    assert_eq!(edit["node"], "left");
    assert_eq!(edit["conflicts"], json!([{ "value": "\"50 mm\"", "node": "front" }]));

    front_site.assert_fails("cave edits revert view.near", 2, &["view.eye_separation"]);
    front_site.run("cave edits revert view.eye_separation");
    wait_for_status(&front_site, "eye_separation_mm", json!(50.0));
}

#[test]
fn viewpoints_of_separate_machines_are_merged() {
    let (front_site, left_site) = create_machines();
    let front = start_locked_node(&front_site, "front");
    assert_eq!(front_site.run_json("cave tell save-viewpoint")["viewpoint"], "saved 1");
    front_site.run("cave set --viewpoint door");
    assert_eq!(front_site.run_json("cave tell save-viewpoint")["viewpoint"], "saved 2");
    drop(front);
    let left = start_locked_node(&left_site, "left");
    left_site.run("cave tell save-viewpoint");

    let _front = start_node(&front_site, "front");
    let expected = json!(["start", "door", "saved 1", "saved 1 (2)", "saved 2"]);
    wait_for_status(&front_site, "viewpoints", expected.clone());
    wait_until_true("the merged file", || {
        front_site.read("state/cave/viewpoints/a-obj.toml").matches("[[viewpoints]]").count() == 3
    });
    drop(left);
    wait_for_status(&front_site, "leader", json!("front"));
    wait_for_status(&front_site, "viewpoints", expected);
}

#[test]
fn viewpoint_belongs_to_the_model_that_was_visible() {
    let (site, _) = create_machines();
    let _front = start_locked_node(&site, "front");
    site.run("cave tell save-viewpoint");
    site.write("b.obj", OTHER_TRIANGLE_OBJ);
    let has_viewpoint =
        || site.run_json("cave status")["viewpoints"].to_string().contains("saved 1");
    site.run("cave load b.obj");
    wait_until_true("no saved viewpoint", || !has_viewpoint());
    site.run("cave load a.obj");
    wait_until_true("the saved viewpoint", has_viewpoint);
}

#[test]
fn failed_save_is_reported_to_its_sender_and_in_the_status() {
    let (site, _) = create_machines();
    // A file in place of the directory stops even a privileged process.
    site.write("state/cave", "");
    let _front = start_locked_node(&site, "front");
    site.assert_fails("cave tell save-viewpoint", 1, &["was not saved", "state/cave/store"]);
    let status = site.run_json("cave status");
    assert_eq!(status["viewpoints"], json!(["start", "door"]));
    assert!(status["notes"].to_string().contains("cannot write"), "{status}");

    fs::remove_file(site.path("state/cave")).unwrap();
    assert_eq!(site.run_json("cave tell save-viewpoint")["viewpoint"], "saved 1");
}

#[test]
fn deploying_a_config_keeps_the_alignment_on_the_machine() {
    let site = create_triangle_room().site;
    let deployed_text = site.read("cave.toml");
    site.write("old.toml", &deployed_text);
    site.write("new.toml", &deployed_text);
    site.replace_in_config("[walls.left]", "[walls.left]\ngain = 0.5");
    let aligned_text = site.read("cave.toml");
    let command = "cave edits merge new.toml --base old.toml";
    assert_eq!(site.run_json(command), json!({ "changed": false, "kept": ["walls.left.gain"] }));

    site.write("new.toml", deployed_text + "latency = '5 ms'\n");
    assert_eq!(site.run_json(command)["changed"], true);
    assert!(site.read("cave.toml").contains("5 ms"));
    assert_eq!(render_white_level(&site), 188);
    assert_eq!(site.read("cave.toml.backup"), aligned_text);
}

#[test]
fn stored_edit_that_a_node_cannot_load_does_not_stop_it() {
    let (front_site, left_site) = create_machines();
    drop(start_locked_node(&left_site, "left"));
    left_site.replace_in_config("[walls.front]", "[walls.front]\nblend = 'mask.png'");
    let front = start_locked_node(&front_site, "front");
    let _left = start_node(&left_site, "left");
    front.wait_for_stderr("`walls.front.blend` is ignored");
    front_site.render("front");
    assert_eq!(front_site.run_json("cave edits write")["skipped"], json!(["walls.front.blend"]));
    front_site.append_to_config("[view]\neye_separation = '50 mm'");
    wait_for_status(&front_site, "eye_separation_mm", json!(50.0));
    drop(front);

    let _front = start_locked_node(&front_site, "front");
    let notes = front_site.run_json("cave status")["notes"].to_string();
    assert!(notes.contains("mask.png"), "{notes}");
}
