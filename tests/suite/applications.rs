//! The example applications and the stock viewer, run as node processes through leader failover.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::{WALL_NAMES, format_four_wall_config};
use image::RgbImage;
use serde_json::json;

use crate::cluster_fixture::{TestRoom, create_room, start_node, wait_for_node_state};
use crate::support::{
    FrameLogEntry, Process, TestSite, compute_max_difference, example_path, send_udp,
    wait_until_true,
};

/// The indices of wand buttons in the default `navigation.buttons`.
const GRAB_BUTTON: u32 = 0;
const TELEPORT_BUTTON: u32 = 1;
const NEXT_BUTTON: u32 = 2;

/// A running room of one application.
struct ApplicationRoom {
    /// The nodes are dropped before `site`, which contains their logs.
    nodes: BTreeMap<&'static str, Process>,
    site: TestSite,
    tracker_address: SocketAddr,
    program: String,
    killed_node_frames: Vec<FrameLogEntry>,
}

impl ApplicationRoom {
    /// Starts the first `node_count` nodes with the executable `program`, and waits for their lock.
    fn start(program: &str, node_count: usize) -> Self {
        let TestRoom { site, tracker_address, .. } = create_room();
        let mut room = Self {
            nodes: BTreeMap::new(),
            site,
            tracker_address,
            program: program.into(),
            killed_node_frames: Vec::new(),
        };
        for name in &WALL_NAMES[..node_count] {
            room.start_node(name);
        }
        room.wait_for_new_frame();
        room
    }

    fn start_node(&mut self, name: &'static str) {
        let command_line = format!("{} run {name} --headless --frame-log -", self.program);
        self.nodes.insert(name, self.site.spawn(name, &command_line));
    }

    fn get_any_node(&self) -> &Process {
        self.nodes.values().next().unwrap()
    }

    /// Waits until every node has presented three more frames in lock, and returns the newest.
    fn wait_for_new_frame(&self) -> FrameLogEntry {
        for node in self.nodes.values() {
            node.wait_for_locked_frames(3);
        }
        self.get_any_node().last_frame().unwrap()
    }

    /// Kills the leader, waits for another to lead, and returns the killed node's name.
    fn kill_leader(&mut self) -> &'static str {
        let leader = self.wait_for_new_frame().leader;
        let (name, mut node) = self.nodes.remove_entry(leader.as_str()).unwrap();
        node.send_signal("KILL");
        node.wait_for_exit();
        self.killed_node_frames.extend(node.read_frame_log());
        wait_until_true("a new leader", || self.wait_for_new_frame().leader != leader);
        name
    }

    /// Presses and releases a button. `wand_pose` is in the tracker's text protocol.
    fn click_button(&self, button_index: u32, wand_pose: &str) {
        for button_mask in [0, 1 << button_index, 0] {
            for _ in 0..3 {
                send_udp(self.tracker_address, format!("wand {wand_pose}\ninput {button_mask}"));
                self.get_any_node().wait_for_locked_frames(2);
            }
        }
    }

    fn read_locked_frames_of_running_nodes(&self) -> Vec<FrameLogEntry> {
        let entries = self.nodes.values().flat_map(Process::read_frame_log);
        entries.filter(|entry| entry.locked).collect()
    }

    /// Asserts that all nodes drew the same state and object count in each locked frame.
    #[track_caller]
    fn assert_states_agree(&self) {
        let mut entries = self.read_locked_frames_of_running_nodes();
        entries.extend(self.killed_node_frames.iter().filter(|entry| entry.locked).cloned());
        let mut first_entries = BTreeMap::new();
        for entry in &entries {
            let first = first_entries.entry((&entry.leader, entry.frame)).or_insert(entry);
            assert_eq!(entry.state, first.state, "frame {}", entry.frame);
            assert_eq!(entry.props, first.props, "frame {}", entry.frame);
        }
    }
}

#[test]
fn sketch_example_has_fewer_than_60_lines() {
    let line_count = include_str!("../../examples/sketch.rs").lines().count();
    assert!(line_count < 60, "it has {line_count} lines");
}

#[test]
fn state_larger_than_a_datagram_survives_failover_and_reaches_a_new_node() {
    let mut room = ApplicationRoom::start(&example_path("sketch"), 3);
    let mut wand_x = 0.0;
    wait_until_true("a stroke of more than 2500 bytes", || {
        wand_x += 0.01;
        send_udp(room.tracker_address, format!("wand {wand_x} 1 0\ninput 1"));
        room.get_any_node().last_frame().unwrap().state_bytes > 2500
    });
    room.click_button(NEXT_BUTTON, &format!("{wand_x} 1 0"));
    let expected = room.wait_for_new_frame();
    assert!(expected.props > 100, "{expected:?}");
    assert_eq!(expected.viewpoint.position.length(), 0.0, "a captured trigger must not grab");

    let killed_node = room.kill_leader();
    room.start_node(killed_node);
    room.kill_leader();
    for entry in room.read_locked_frames_of_running_nodes() {
        if entry.frame > expected.frame {
            assert_eq!(entry.state, expected.state, "frame {}", entry.frame);
            assert_eq!(entry.props, expected.props, "frame {}", entry.frame);
        }
    }

    // Command names ignore case. Only the wand's tip remains after this one.
    room.site.run("cave tell Clear");
    assert_eq!(room.wait_for_new_frame().props, 1);
    room.assert_states_agree();
}

#[test]
fn unknown_command_is_rejected_with_the_known_commands() {
    let room = ApplicationRoom::start(&example_path("sketch"), 1);
    room.site.assert_fails("cave tell clean", 2, &["no command `clean`", "clear"]);
}

#[test]
fn node_with_other_application_is_rejected() {
    let room = ApplicationRoom::start(&example_path("sketch"), 1);
    let viewer_node = start_node(&room.site, "floor");
    viewer_node.wait_for_stderr("it runs the application \"sketch::Sketch, build");
    assert_contains_all(
        &room.site.run("cave status"),
        &["different programs", "Viewer\" on floor"],
    );
    drop(viewer_node);
    room.site.assert_fails("cave up --headless", 1, &["the room runs", "sketch::Sketch"]);
}

#[test]
fn node_with_other_build_of_same_application_is_rejected() {
    let room = ApplicationRoom::start(&example_path("sketch"), 1);
    // A shell writes the copy. A descriptor for writing in this process could be inherited by
    // another test's child, and executing the file would then fail with ETXTBSY.
    let script = "cp \"$1\" rebuilt && echo >> rebuilt && exec ./rebuilt run floor --headless";
    room.site.write("rebuild.sh", script);
    let rebuilt_node = room.site.spawn("rebuilt", &format!("sh rebuild.sh {}", room.program));
    rebuilt_node.wait_for_stderr("copy one program to every machine");
}

#[test]
fn animation_of_100_000_objects_continues_after_failover() {
    let mut room = ApplicationRoom::start(&example_path("galaxy"), 3);
    room.kill_leader();
    let earlier = room.wait_for_new_frame();
    let later = room.wait_for_new_frame();
    assert_ne!(later.state, earlier.state);
    assert_eq!(later.props, 100_000);
    room.assert_states_agree();
}

/// Runs an example with `arguments` and `--out`, and returns the image that it writes.
fn render_example(example_name: &str, arguments: &str) -> RgbImage {
    let site = TestSite::new(&format_four_wall_config("resolution = [48, 48]"));
    site.run(&format!("{} {arguments} --out a.png", example_path(example_name)));
    image::open(site.path("a.png")).unwrap().into_rgb8()
}

#[test]
fn application_render_depends_only_on_time() {
    let [first, repeated, later] =
        [0, 0, 9].map(|time| render_example("galaxy", &format!("render front --time {time}")));
    assert_eq!(compute_max_difference(&first, &repeated), 0);
    let difference = compute_max_difference(&first, &later);
    assert!(difference > 50, "the images at 0 s and 9 s differ by only {difference}");
}

#[test]
#[cfg(feature = "sim")]
fn application_runs_in_headless_simulator() {
    assert_eq!(render_example("galaxy", "sim --headless --size 64x64").dimensions(), (64, 64));
}

#[test]
#[cfg(feature = "sim")]
fn simulator_keys_press_application_buttons() {
    let [without_strokes, with_strokes] = ["h", "h000"].map(|keys| {
        render_example("sketch", &format!("sim --headless --view eye --size 640x360 --keys {keys}"))
    });
    let difference = compute_max_difference(&without_strokes, &with_strokes);
    assert_ne!(difference, 0, "the label must display another stroke count");
}

/// Returns the pose of a wand at (`x`, 1, 2) that points down, in the tracker's text protocol.
fn format_downward_pose(x: f64) -> String {
    format!("{x} 1 2 -0.7071068 0 0 0.7071068")
}

#[test]
fn viewer_measurement_survives_failover() {
    let mut room = ApplicationRoom::start("cave", 2);
    assert_contains_all(&room.site.run("cave status"), &["`cave tell` takes: section, measure"]);
    room.site.run("cave tell measure");
    for x in [0.0, 1.0] {
        room.click_button(GRAB_BUTTON, &format_downward_pose(x));
    }
    room.site.run("cave tell no-tool");
    let expected = room.wait_for_new_frame();
    assert_eq!(expected.props, 3, "a line and its two end points");
    room.click_button(TELEPORT_BUTTON, &format_downward_pose(1.0));
    room.kill_leader();
    assert_eq!(room.wait_for_new_frame().state, expected.state);
}

#[test]
fn saved_viewpoint_survives_restart_of_room() {
    let mut room = ApplicationRoom::start("cave", 2);
    room.click_button(TELEPORT_BUTTON, &format_downward_pose(1.0));
    room.kill_leader();
    let expected = room.wait_for_new_frame().viewpoint;
    assert!(expected.position.length() > 1.0, "no teleport: {expected:?}");

    let path = "state/cave/viewpoints/the-built-in-scene.toml";
    room.site.run("cave tell save-viewpoint");
    wait_until_true("the viewpoint file", || room.site.read(path).contains("saved 1"));
    // Saving the same viewpoint again adds none.
    room.site.run("cave tell save-viewpoint");
    room.wait_for_new_frame();
    assert_eq!(room.site.run_json("cave status")["viewpoints"], json!(["start", "saved 1"]));

    room.nodes.clear();
    room.site.write(path, room.site.read(path).replace("saved 1", "terrace"));
    room.start_node("floor");
    wait_for_node_state(&room.site, "floor", "locked");
    room.site.run("cave set --viewpoint terrace");
    assert_eq!(room.wait_for_new_frame().viewpoint, expected);
}
