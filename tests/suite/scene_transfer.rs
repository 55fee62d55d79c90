//! Scene transfer between node processes, `cave load`, and recovery of the file cache.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;

use cave_scene::{ContentId, FileCache};
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::WALL_NAMES;
use glam::dvec3;

use crate::cluster_fixture::{
    TestRoom, create_other_machine, create_room, start_node, wait_for_node_state,
};
use crate::support::{FrameLogEntry, Process, TestSite, send_udp, wait_until, wait_until_true};

const MODEL: &str =
    "mtllib ../shared.mtl\nusemtl wood\nv 0 1 -2\nv 1 1 -2\nv 0 2 -2\nvt 0 0\nf 1/1 2/1 3/1\n";
const MATERIALS: &str = "newmtl wood\nmap_Kd Maps\\Wood.png\n";
const MODEL_PATH: &str = "models/a.obj";
const MATERIALS_PATH: &str = "shared.mtl";
const TEXTURE_PATH: &str = "models/maps/wood.png";
const CACHE_PATH: &str = "cache/cave/scenes";

/// Writes a model whose material library and texture are in other directories.
fn write_model(site: &TestSite) {
    site.write(MODEL_PATH, MODEL);
    site.write(MATERIALS_PATH, MATERIALS);
    image::RgbImage::new(3, 2).save(site.write(TEXTURE_PATH, "")).unwrap();
}

/// Creates a room whose config names the model of [`write_model`].
fn create_site_with_model() -> TestSite {
    let site = create_room().site;
    site.replace_in_config("[scene]", &format!("[scene]\nfile = '{MODEL_PATH}'"));
    write_model(&site);
    site
}

fn limit_cache_to_1000_bytes(site: &TestSite) {
    site.replace_in_config("[cluster]", "[cluster]\ncache_gb = 1e-6");
}

fn read_files(site: &TestSite, paths: &[&str]) -> BTreeSet<Vec<u8>> {
    paths.iter().map(|path| fs::read(site.path(path)).unwrap()).collect()
}

fn read_model_files(site: &TestSite) -> BTreeSet<Vec<u8>> {
    read_files(site, &[MODEL_PATH, MATERIALS_PATH, TEXTURE_PATH])
}

fn read_cached_files(site: &TestSite) -> BTreeSet<Vec<u8>> {
    let entries = fs::read_dir(site.path(CACHE_PATH)).into_iter().flatten();
    entries.filter_map(|entry| fs::read(entry.unwrap().path()).ok()).collect()
}

/// Opens the site's scene cache, and creates its directory.
fn open_cache(site: &TestSite) -> FileCache {
    fs::create_dir_all(site.path(CACHE_PATH)).unwrap();
    FileCache::new(site.path(CACHE_PATH), 1000)
}

fn find_first_locked_frame(node: &Process) -> Option<FrameLogEntry> {
    node.read_frame_log().into_iter().find(|entry| entry.locked)
}

/// Returns the hash of the scene in the node's first locked frame.
#[track_caller]
fn wait_for_first_scene(node: &Process) -> String {
    wait_until("a locked frame", || find_first_locked_frame(node)).scene
}

#[test]
fn node_without_model_fetches_it_once_a_peer_starts() {
    let site = create_site_with_model();
    let machine = create_other_machine(&site);
    let left = start_node(&machine, "left");
    let status = wait_for_node_state(&site, "left", "no scene");
    assert_contains_all(&status["nodes"][1]["detail"].to_string(), &["a.obj"]);

    let front = start_node(&site, "front");
    assert_eq!(wait_for_first_scene(&left), wait_for_first_scene(&front));
    assert_eq!(read_cached_files(&machine), read_model_files(&site));
    assert!(!machine.path(MATERIALS_PATH).exists(), "a fetched file was written under its name");
}

#[test]
fn nodes_with_other_versions_fetch_the_scene_after_its_original_is_overwritten() {
    let site = create_site_with_model();
    let outdated = create_other_machine(&site);
    outdated.write(MODEL_PATH, MODEL.replace("v 0 2", "v 0 3"));
    let retextured = create_other_machine(&site);
    retextured.write(MODEL_PATH, MODEL);
    retextured.write(MATERIALS_PATH, "newmtl wood\nKd 1 0 0");

    let front = start_node(&site, "front");
    let scene = wait_for_first_scene(&front);
    let model_files = read_model_files(&site);
    wait_until_true("the leader to cache its files", || read_cached_files(&site) == model_files);
    site.write(MODEL_PATH, "another model");

    let right = start_node(&outdated, "right");
    let floor = start_node(&retextured, "floor");
    assert_eq!(wait_for_first_scene(&right), scene);
    assert_eq!(wait_for_first_scene(&floor), scene);
    let cached_files = read_cached_files(&retextured);
    let dependencies = read_files(&site, &[MATERIALS_PATH, TEXTURE_PATH]);
    assert!(dependencies.is_subset(&cached_files), "the cache has only {cached_files:?}");
    let stderr = right.read_stderr();
    assert!(!stderr.contains("WARN"), "unexpected warning in:\n{stderr}");
}

#[test]
fn single_node_exits_with_status_2_if_its_scene_argument_is_missing() {
    let site = create_site_with_model();
    site.assert_fails("cave run front --headless --scene absent.glb", 2, &["absent.glb"]);
}

#[test]
fn all_nodes_exit_with_status_2_if_none_has_the_model() {
    let machine = create_other_machine(&create_site_with_model());
    for mut node in WALL_NAMES.map(|name| start_node(&machine, name)) {
        assert_eq!(node.wait_for_exit().code(), Some(2));
        assert_contains_all(&node.read_stderr(), &["error: ", "a.obj"]);
    }
}

#[test]
fn corrupt_and_partial_cache_files_are_repaired() {
    let site = create_site_with_model();
    let front = start_node(&site, "front");
    let scene = wait_for_first_scene(&front);
    let machine = create_other_machine(&site);
    let cache = open_cache(&machine);
    let get_cache_path =
        |path| cache.content_path(ContentId::from_bytes(&fs::read(site.path(path)).unwrap()));
    fs::write(get_cache_path(MODEL_PATH), MODEL.replace('1', "2")).unwrap();
    fs::write(get_cache_path(MATERIALS_PATH).with_extension("part"), &MATERIALS[..9]).unwrap();
    fs::write(get_cache_path(TEXTURE_PATH).with_extension("part"), "a wrong prefix").unwrap();

    assert_eq!(wait_for_first_scene(&start_node(&machine, "left")), scene);
    assert_eq!(read_cached_files(&machine), read_model_files(&site));
}

#[test]
fn full_disk_is_reported_and_download_is_retried() {
    let site = create_site_with_model();
    let front = start_node(&site, "front");
    let scene = wait_for_first_scene(&front);
    let machine = create_other_machine(&site);
    let cache_path = open_cache(&machine).content_path(ContentId::from_bytes(MODEL.as_bytes()));
    std::os::unix::fs::symlink("/dev/full", cache_path.with_extension("part")).unwrap();

    let left = start_node(&machine, "left");
    left.wait_for_stderr("No space left on device");
    assert_eq!(wait_for_first_scene(&left), scene);
}

#[test]
fn node_takes_over_download_that_another_process_has_stalled() {
    let site = create_site_with_model();
    let front = start_node(&site, "front");
    let scene = wait_for_first_scene(&front);
    let machine = create_other_machine(&site);
    let cache = open_cache(&machine);
    let model = ContentId::from_bytes(MODEL.as_bytes());
    // This simulates another node of the machine that is suspended in the middle of the file.
    let mut stalled_download = cache.begin_download(model).unwrap().unwrap();

    assert_eq!(wait_for_first_scene(&start_node(&machine, "left")), scene);
    stalled_download.write_all(MODEL.as_bytes()).unwrap();
    assert_eq!(stalled_download.finish().unwrap(), Some(cache.content_path(model)));
}

#[test]
fn load_fails_if_no_node_runs() {
    create_room().site.assert_fails("cave load", 1, &["no node responds"]);
}

#[test]
fn load_switches_all_walls_on_one_frame_or_none() {
    let site = create_room().site;
    let client = create_other_machine(&site);
    write_model(&client);
    client.write("broken.glb", "glTF");
    client.write("large.obj", MODEL.to_owned() + &"# padding\n".repeat(200));
    let small_machine = create_other_machine(&site);
    limit_cache_to_1000_bytes(&small_machine);
    let front = start_node(&site, "front");
    let builtin_scene = wait_for_first_scene(&front);
    let nodes = [front, start_node(&site, "left"), start_node(&small_machine, "right")];
    for node in &nodes {
        node.wait_for_locked_frames(1);
    }

    client.assert_fails("cave load broken.glb", 2, &["broken.glb"]);
    let expected_error = ["keeps its scene", "`right`", "cluster.cache_gb"];
    client.assert_fails("cave load large.obj", 1, &expected_error);
    let result = client.run_json("cave load models/a.obj");
    let switch_frame = result["frame"].as_u64().unwrap();
    let new_scene = result["scene"].as_str().unwrap();
    for node in &nodes {
        node.wait_for_locked_frames(3);
        for entry in node.read_frame_log().into_iter().filter(|entry| entry.locked) {
            let expected = if entry.frame < switch_frame { &builtin_scene } else { new_scene };
            assert_eq!(entry.scene, expected, "frame {}", entry.frame);
        }
    }
}

#[test]
fn first_frame_of_late_node_has_the_loaded_scene_and_current_head() {
    let TestRoom { site, tracker_address, .. } = create_room();
    write_model(&site);
    let front = start_node(&site, "front");
    front.wait_for_locked_frames(1);
    let result = site.run_json("cave load models/a.obj");

    let floor = start_node(&site, "floor");
    let first = wait_until("a locked frame", || {
        send_udp(tracker_address, "0.5 1.5 0");
        find_first_locked_frame(&floor)
    });
    let leader_entry = wait_until("the same frame on the leader", || {
        front.read_frame_log().into_iter().find(|entry| entry.frame == first.frame)
    });
    assert_eq!(result["scene"], first.scene);
    assert_eq!(first.head, dvec3(0.5, 1.5, 0.0));
    assert_eq!(first.time, leader_entry.time);
}

#[test]
fn new_leader_keeps_the_loaded_scene_and_accepts_another() {
    let site = create_room().site;
    write_model(&site);
    let front = start_node(&site, "front");
    let builtin_scene = wait_for_first_scene(&front);
    let left = start_node(&site, "left");
    left.wait_for_locked_frames(1);
    site.run("cave load models/a.obj");

    front.send_signal("KILL");
    left.wait_for_stderr("`left` leads; missing: front");
    assert_eq!(wait_for_node_state(&site, "front", "missing")["scene_name"], "a.obj");
    assert_eq!(site.run_json("cave load")["scene"], builtin_scene);
}

#[test]
fn scene_uploaded_to_a_waiting_room_is_not_evicted_by_a_later_load() {
    let client = create_site_with_model();
    let first_machine = create_other_machine(&client);
    let second_machine = create_other_machine(&client);
    limit_cache_to_1000_bytes(&first_machine);
    let _front = start_node(&first_machine, "front");
    wait_for_node_state(&client, "front", "no scene");
    let result = client.run_json("cave load");

    client.write("b.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n".to_owned() + &"#".repeat(900));
    client.assert_fails("cave load b.obj", 1, &["keeps its scene", "cluster.cache_gb"]);
    assert_eq!(result["scene"], wait_for_first_scene(&start_node(&second_machine, "left")));
}
