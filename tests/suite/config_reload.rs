//! Saving the config file while the room runs.

use serde_json::json;

use crate::cluster_fixture::start_node;
use crate::render_fixture::assert_images_match;
use crate::support::{FrameLogEntry, Process, TestSite, wait_until, wait_until_true};
use crate::triangle_room::{OTHER_TRIANGLE_OBJ, create_second_machine, create_triangle_room};

/// The node `front` on one machine and `left` on another, in frame lock.
struct TwoMachines {
    nodes: Vec<Process>,
    site: TestSite,
    second_site: TestSite,
    /// The initial config. It is also the file `original.toml` of `site`.
    original_text: String,
    initial_frame: FrameLogEntry,
}

impl TwoMachines {
    fn start() -> Self {
        let site = create_triangle_room().site;
        let original_text = site.read("cave.toml");
        site.write("original.toml", &original_text);
        let second_site = create_second_machine(&site);
        let nodes = vec![start_node(&site, "front"), start_node(&second_site, "left")];
        for node in &nodes {
            node.wait_for_locked_frames(3);
        }
        let initial_frame = nodes[0].last_frame().unwrap();
        Self { nodes, site, second_site, original_text, initial_frame }
    }

    /// Saves a config with a gain, an eye separation of 50 mm and the viewpoint `door` at x = 2.
    /// Returns the first frame that has them.
    fn save_live_edit(&self) -> FrameLogEntry {
        let text = self.original_text.replace("[walls.left]", "[walls.left]\ngain = 0.5")
            + "[view]\neye_separation = '50 mm'\n"
            + "[[viewpoints]]\nname = 'door'\nposition = [2, 0, 0]";
        self.site.write("cave.toml", text);
        self.wait_for_switch(&self.initial_frame)
    }

    /// Waits until all nodes show another scene or revision than `previous`, asserts that they
    /// switched on the same frame, and returns that frame.
    #[track_caller]
    fn wait_for_switch(&self, previous: &FrameLogEntry) -> FrameLogEntry {
        let is_new = |entry: &FrameLogEntry| {
            let has_changed = entry.scene != previous.scene || entry.revision != previous.revision;
            entry.frame > previous.frame && has_changed
        };
        let mut first_frames = Vec::new();
        for node in &self.nodes {
            let find_frame = || node.read_frame_log().into_iter().find(is_new);
            first_frames.push(wait_until("a new scene or revision", find_frame));
        }
        for entry in &first_frames {
            assert!(entry.locked, "{entry:?}");
            assert_eq!(entry.frame, first_frames[0].frame);
            assert_eq!(entry.revision, first_frames[0].revision);
        }
        first_frames.remove(0)
    }

    #[track_caller]
    fn wait_for_status_note(&self, expected: &str) {
        wait_until_true(expected, || {
            let status = self.site.run_json("cave status --config original.toml");
            status["notes"].to_string().contains(expected)
        });
    }
}

#[test]
fn invalid_save_is_reported_and_changes_nothing() {
    let room = TwoMachines::start();
    let original = &room.original_text;
    for (text, expected_note) in [
        (format!("{original}[view]\neye_seperation = 0"), "eye_separation"),
        (original.replace("[walls.left]", "[walls.left]\nblend = 'mask.png'"), "mask.png"),
        (original.replace("width = 3", "width = 4"), "need a restart (changed: `room.width`)"),
    ] {
        room.site.write("cave.toml", text);
        room.wait_for_status_note(expected_note);
    }
    for entry in room.nodes.iter().flat_map(Process::read_frame_log) {
        assert_eq!(entry.revision, room.initial_frame.revision, "frame {}", entry.frame);
    }
    // A valid save still takes effect afterwards.
    room.save_live_edit();
}

#[test]
fn save_reaches_all_walls_on_one_frame_and_nodes_that_start_later() {
    let mut room = TwoMachines::start();
    let edited_frame = room.save_live_edit();
    assert_eq!(edited_frame.scene, room.initial_frame.scene);
    assert_eq!(room.site.run_json("cave status")["eye_separation_mm"], 50.0);
    room.site.run("cave set --viewpoint DOOR");

    // This node starts from the unedited file.
    room.nodes.push(start_node(&room.second_site, "right"));
    room.nodes[2].wait_for_locked_frames(3);
    let late_frame = room.nodes[2].last_frame().unwrap();
    assert_eq!(late_frame.revision, edited_frame.revision);
    assert_eq!(late_frame.viewpoint.position.x, 2.0);
}

#[test]
fn save_on_a_second_machine_keeps_the_edits_of_the_first() {
    let mut room = TwoMachines::start();
    room.save_live_edit();
    room.nodes.push(start_node(&room.second_site, "right"));
    room.nodes[2].wait_for_locked_frames(3);
    let frame_before_save = room.nodes[2].last_frame().unwrap();

    let text = room
        .original_text
        .replace("[walls.front]", "[walls.front]\ngain = 0.7")
        .replace("[scene]", "[scene]\nexposure = 2");
    room.second_site.write("cave.toml", text);
    room.wait_for_switch(&frame_before_save);
    // Both nodes that watch the file request the change, and both must see it succeed.
    for node in &room.nodes[1..] {
        node.wait_for_stderr("the room follows it");
    }
    assert_eq!(room.site.run_json("cave status")["viewpoints"], json!(["start", "door"]));
}

#[test]
fn save_changes_the_model_and_defers_sections_that_need_a_restart() {
    let room = TwoMachines::start();
    room.site.write("b.obj", OTHER_TRIANGLE_OBJ);
    let text = room
        .original_text
        .replace("a.obj", "b.obj")
        .replace("[tracker]", "[tracker]\npredict = 'off'");
    room.site.write("cave.toml", text);
    assert_ne!(room.wait_for_switch(&room.initial_frame).scene, room.initial_frame.scene);
    room.wait_for_status_note("`tracker.predict` waits for a restart");
}

#[test]
fn load_keeps_live_edits() {
    let room = TwoMachines::start();
    let edited_frame = room.save_live_edit();
    room.site.write("b.obj", OTHER_TRIANGLE_OBJ);
    room.site.run("cave load b.obj --config original.toml");
    room.wait_for_switch(&edited_frame);
    assert_eq!(room.site.run_json("cave status")["eye_separation_mm"], 50.0);
}

#[test]
fn loaded_model_has_its_own_settings_and_keeps_them_and_the_room_when_the_look_changes() {
    let room = TwoMachines::start();
    let edited_frame = room.save_live_edit();
    room.site.write("b.obj", OTHER_TRIANGLE_OBJ);
    room.site.write(
        "b.obj.cave.toml",
        "[scene]\nunits = 'ft'\n[[viewpoints]]\nname = 'roof'\nposition = [0, 3, 0]",
    );
    room.site.run("cave load b.obj");
    let loaded_frame = room.wait_for_switch(&edited_frame);
    room.site.run("cave set --viewpoint roof");

    // The second machine has neither the model nor its settings file.
    let text = room.original_text.replace("[scene]", "[scene]\nexposure = 2.5\nunits = 'mm'");
    room.second_site.write("cave.toml", text);
    let revised_frame = room.wait_for_switch(&loaded_frame);
    assert_eq!(revised_frame.viewpoint.position.y, 3.0);
    let status = room.site.run_json("cave status");
    assert_eq!(status["scene_name"], "b.obj");
    assert_eq!(status["viewpoints"], json!(["start", "roof"]));

    room.site.run("cave load");
    assert_eq!(room.wait_for_switch(&revised_frame).viewpoint.position.y, 0.0);
    assert_eq!(room.site.run_json("cave status")["viewpoints"], json!(["start", "door"]));
}

#[test]
fn units_option_overrides_the_settings_file_when_rendering() {
    let site = create_triangle_room().site;
    let expected = site.render("front");
    site.write("b.obj", "v -900 300 0\nv 900 300 0\nv 0 300 900\nf 1 2 3\n");
    site.write("b.obj.cave.toml", "[scene]\nunits = 'in'\nup = 'z'");
    assert_ne!(site.render("front --scene b.obj"), expected);
    assert_images_match(&site.render("front --scene b.obj --units CM"), &expected, 1);
}
