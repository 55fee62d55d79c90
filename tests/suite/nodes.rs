//! Node processes on loopback: authentication, tracker input, the frame log and `cave demo`.
//! The benchmarks measure their speed.

use std::fs;
use std::net::SocketAddr;

use cave_room::tracking::TrackingStatus;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::{BOX_ROOM, WALL_NAMES};
use glam::dvec3;
use serde_json::{Value, json};

use crate::cluster_fixture::{
    TestRoom, assert_frames_agree, create_room, start_node, wait_for_node_state,
};
use crate::support::{
    Process, TestSite, allocate_addresses, send_udp, wait_until, wait_until_true,
};

const TRIANGLE_OBJ: &str = "v 0 0 -2\nv 1 0 -2\nv 0 1 -2\nf 1 2 3";

/// Writes `other.toml`, a copy of the site's config with another key.
fn write_config_with_other_key(site: &TestSite) {
    site.write("other.key", "an altogether different secret");
    site.write("other.toml", site.read("cave.toml").replace("cave.key", "other.key"));
}

/// Runs `front` with `cave.toml` and `left` with `other.toml`. Checks that both log
/// `expected_error`, and that each leads only itself. Returns the two nodes.
fn check_nodes_reject_each_other(room: &TestRoom, expected_error: &str) -> [Process; 2] {
    let front = start_node(&room.site, "front");
    front.wait_for_locked_frames(1);
    let left =
        room.site.spawn("left", "cave run left --headless --frame-log - --config other.toml");
    send_udp(room.tracker_address, "1 1 1");
    front.wait_for_stderr(expected_error);
    left.wait_for_stderr(expected_error);
    left.wait_for_locked_frames(5);
    for entry in left.read_frame_log() {
        assert_eq!(entry.leader, "left", "{entry:?}");
        assert_eq!(entry.tracking, TrackingStatus::Lost, "{entry:?}");
    }
    for entry in front.read_frame_log() {
        assert_eq!(entry.leader, "front", "{entry:?}");
    }
    [front, left]
}

#[test]
fn node_with_other_key_is_rejected() {
    let room = create_room();
    write_config_with_other_key(&room.site);
    let [front, _left] = check_nodes_reject_each_other(&room, "key differs");
    let status = wait_for_node_state(&room.site, "left", "refused");
    assert_contains_all(&status["nodes"][1]["detail"].to_string(), &["key differs"]);
    let stderr = front.read_stderr();
    assert!(!stderr.contains(room.site.read("cave.key").trim()), "the key is logged:\n{stderr}");
}

#[test]
fn node_with_other_walls_is_rejected() {
    let room = create_room();
    let config_text = room.site.read("cave.toml");
    room.site.write("other.toml", config_text.replace("floor_offset = 0.6", "floor_offset = 0.5"));
    let _nodes = check_nodes_reject_each_other(&room, "same cave.toml");
    assert_contains_all(
        &room.site.run_json("cave status")["notes"].to_string(),
        &["partitioned", "differ from this file"],
    );
}

#[test]
fn client_with_other_key_cannot_load_a_scene() {
    let site = create_room().site;
    write_config_with_other_key(&site);
    site.write("a.obj", TRIANGLE_OBJ);
    let front = start_node(&site, "front");
    front.wait_for_locked_frames(1);
    site.assert_fails("cave load a.obj --config other.toml", 1, &["key differs"]);
    front.wait_for_locked_frames(1);
    let entries = front.read_frame_log();
    for entry in &entries {
        assert_eq!(entry.scene, entries[0].scene, "frame {}", entry.frame);
    }
}

#[test]
fn new_head_pose_reaches_all_walls_on_same_frame() {
    let TestRoom { site, tracker_address, .. } = create_room();
    site.write("a.obj", TRIANGLE_OBJ);
    let nodes = WALL_NAMES.map(|name| {
        site.spawn(name, &format!("cave run {name} --headless --frame-log - --scene a.obj"))
    });
    for name in WALL_NAMES {
        wait_for_node_state(&site, name, "locked");
    }
    let expected_frame_count = nodes[0].count_frames() + 600;
    let mut pose_count = 0;
    wait_until_true("600 frames with a moving head", || {
        pose_count += 1;
        send_udp(tracker_address, format!("{} 1.7 0", f64::from(pose_count % 250) / 250.0));
        nodes[0].count_frames() >= expected_frame_count
    });
    assert_frames_agree(&nodes.each_ref());
}

/// Returns a site whose one-wall config uses centimetres with z up, and its tracker's address.
fn create_z_up_room() -> (TestSite, SocketAddr) {
    let [node_address, tracker_address] = allocate_addresses();
    let room_table = BOX_ROOM.replace('3', "300");
    let site = TestSite::new(&format!(
        "units = 'cm'\nup = 'z'\n{room_table}[console]\nlisten = 'off'\n\
         [tracker]\nlisten = '{tracker_address}'\n\
         [walls.front]\naddress = '{node_address}'\nresolution = [16, 16]"
    ));
    (site, tracker_address)
}

#[test]
fn node_logs_each_frame_and_exits_at_frame_limit() {
    let (site, _) = create_z_up_room();
    site.run("cave run front --headless --frames 3 --frame-log log.jsonl");
    let entries: Vec<Value> =
        site.read("log.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(entries.len(), 3);
    let expected = json!({
        "frame": 0,
        "leader": "front",
        "locked": true,
        "head": [0.0, 0.0, 170.0],
        "tracking": "lost",
        "pose_age_ms": null,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(entries[0].get(key), Some(value), "{key}");
    }
}

#[test]
fn node_holds_last_valid_pose_and_logs_it_in_config_coordinates() {
    let (site, tracker_address) = create_z_up_room();
    let front = start_node(&site, "front");
    front.wait_for_locked_frames(1);
    send_udp(tracker_address, "90 90 90\n20 30 160");
    send_udp(tracker_address, "nan 0 0");
    wait_until_true("a frame with the held head pose", || {
        front.read_frame_log().iter().any(|entry| {
            entry.tracking == TrackingStatus::Held && entry.head == dvec3(20.0, 30.0, 160.0)
        })
    });
    front.wait_for_stderr("(1 so far): a number is not finite");
}

#[test]
fn track_prints_received_poses_and_counts_dropped_packets() {
    let TestRoom { site, tracker_address, .. } = create_room();
    let mut track = site.spawn("track", "cave track --json");
    track.wait_for_stderr(&format!("no packets have arrived on {tracker_address}"));
    for packet in ["junk", "0 1700 0", "wand 1 1 0 0 1 0 0"] {
        send_udp(tracker_address, packet);
    }
    wait_until_true("two lines of output", || track.read_stdout_lines().len() >= 2);
    for (line, is_tracked) in track.read_stdout_lines().iter().zip([true, false]) {
        let expected = json!({
            "body": "wand",
            "tracked": is_tracked,
            "position": [1.0, 1.0, 0.0],
            "rotation": [0.0, 1.0, 0.0, 0.0],
        });
        assert_eq!(serde_json::from_str::<Value>(line).unwrap(), expected);
    }
    site.run("cave track simulate --seconds 0.1");
    wait_until_true("a line for the head", || {
        track.read_stdout_lines().iter().any(|line| line.contains("head"))
    });
    track.send_signal("INT");
    assert_eq!(track.wait_for_exit().code(), Some(0));
    assert_contains_all(&track.read_stderr(), &["2 tracker packets were dropped"]);
}

#[test]
fn track_rejects_sender_that_is_not_in_tracker_from() {
    let TestRoom { site, tracker_address, .. } = create_room();
    site.append_to_config("from = ['127.0.0.2']");
    let track = site.spawn("track", "cave track");
    track.wait_for_stderr("listening");
    send_udp(tracker_address, "0 1 0");
    track.wait_for_stderr("not in `tracker.from`");
}

#[test]
fn demo_locks_four_processes_and_saves_unfolded_image() {
    let site = TestSite::empty();
    let result = site.run_json("cave demo --frames 20");
    assert_eq!(result["frames"], json!(20));
    assert_eq!(result["nodes"], json!(WALL_NAMES));
    let image = image::open(site.path("cave-demo.png")).unwrap().into_rgb8();
    // Which pixels the arches cover depends on where the simulated head is in the last frame.
    let is_sky = |&x: &u32| {
        let [red, _, blue] = image.get_pixel(x, 5).0;
        blue > red
    };
    let sky_pixel_count = (0..image.width()).filter(is_sky).count() as u32;
    assert!(2 * sky_pixel_count > image.width(), "row 5 has only {sky_pixel_count} sky pixels");
    assert_eq!(image.get_pixel(5, image.height() - 5).0, [0; 3], "the area beside the floor");
}

/// Starts `cave demo`, and returns it with the process ids of its four nodes.
fn start_demo(site: &TestSite) -> (Process, Vec<String>) {
    let demo = site.spawn("demo", "cave demo --headless --frames 1000000");
    let children_path = format!("/proc/{0}/task/{0}/children", demo.id());
    let node_ids = wait_until("four node processes", || {
        let text = fs::read_to_string(&children_path).unwrap();
        let ids: Vec<_> = text.split_whitespace().map(String::from).collect();
        (ids.len() == 4).then_some(ids)
    });
    (demo, node_ids)
}

/// A zombie has an empty command line, and counts as not running.
fn is_running(process_id: &str) -> bool {
    !fs::read(format!("/proc/{process_id}/cmdline")).unwrap_or_default().is_empty()
}

#[test]
fn terminated_demo_stops_its_nodes_before_it_exits() {
    let site = TestSite::empty();
    let (mut demo, node_ids) = start_demo(&site);
    demo.send_signal("TERM");
    assert_eq!(demo.wait_for_exit().code(), Some(0));
    for id in node_ids {
        assert!(!is_running(&id), "process {id} is still running");
    }
}

#[test]
fn nodes_of_killed_demo_exit() {
    let site = TestSite::empty();
    let (mut demo, node_ids) = start_demo(&site);
    demo.send_signal("KILL");
    assert_eq!(demo.wait_for_exit().code(), None);
    wait_until_true("the nodes to exit", || !node_ids.iter().any(|id| is_running(id)));
}
