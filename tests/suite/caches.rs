//! `cave cache`, the deletion of uploaded models, and writes to a full disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;
use walkdir::WalkDir;

use crate::browser::send_request;
use crate::cluster_fixture::{create_other_machine, create_room, start_node};
use crate::support::{Process, TestSite, wait_until, wait_until_true};

/// Writes an OBJ of about 0.5 MB with enough triangles to be cached. Its geometry depends on
/// `height`.
fn write_grid_model(site: &TestSite, name: &str, height: u32) {
    const SIDE: u32 = 102;
    let mut text = String::new();
    for index in 0..SIDE * SIDE {
        text += &format!("v {} {} {}\n", index % SIDE, index % 2 * height, index / SIDE);
    }
    for index in (1..SIDE * (SIDE - 1)).filter(|index| index % SIDE != 0) {
        text += &format!("f {index} {} {} {}\n", index + SIDE, index + SIDE + 1, index + 1);
    }
    site.write(name, text);
}

/// Starts `front` on `site`, and `left` on another machine.
fn start_two_machines(site: &TestSite) -> ([Process; 2], TestSite) {
    let machine = create_other_machine(site);
    let nodes = [(site, "front"), (&machine, "left")].map(|(site, name)| {
        let node = start_node(site, name);
        node.wait_for_locked_frames(1);
        node
    });
    (nodes, machine)
}

/// Returns the files in a machine's caches.
fn list_cached_files(site: &TestSite) -> Vec<PathBuf> {
    let directories =
        ["scenes", "prepared", "sources"].map(|name| site.path("cache/cave").join(name));
    let entries = directories.iter().flat_map(fs::read_dir).flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Returns the names of the scenes in the output of `cave cache --json`, for each machine.
fn list_scene_names(output: &Value) -> Vec<Vec<&str>> {
    let machines = output["machines"].as_array().unwrap().iter();
    let scene_lists = machines.map(|machine| machine["scenes"].as_array().unwrap());
    scene_lists
        .map(|scenes| scenes.iter().map(|scene| scene["name"].as_str().unwrap()).collect())
        .collect()
}

/// Returns a command line that runs `script` with a disk of `size` mounted on `directory`.
fn format_small_disk_command(site: &TestSite, directory: &str, size: &str, script: &str) -> String {
    fs::create_dir_all(site.path(directory)).unwrap();
    site.write(
        "disk.sh",
        format!("set -e\nmount -t tmpfs -o size={size} none {directory}\n{script}"),
    );
    "unshare --map-root-user --mount sh disk.sh cave".into()
}

#[test]
fn cache_command_lists_and_clears_all_machines_and_then_the_local_one() {
    let site = create_room().site;
    let (nodes, machine) = start_two_machines(&site);
    for (name, height) in [("old.obj", 1), ("shown.obj", 2)] {
        write_grid_model(&site, name, height);
        site.run(&format!("cave load {name}"));
    }
    assert_eq!(list_scene_names(&site.run_json("cave cache")), [["old.obj", "shown.obj"]; 2]);
    for entry in WalkDir::new(machine.path("cache/cave/scenes")) {
        let metadata = fs::metadata(entry.unwrap().path()).unwrap();
        let expected_mode = if metadata.is_dir() { 0o700 } else { 0o600 };
        assert_eq!(metadata.permissions().mode() & 0o777, expected_mode);
    }
    let root_mode = machine.path("cache/cave").metadata().unwrap().permissions().mode();
    assert_eq!(root_mode & 0o777, 0o700);

    wait_until_true("the nodes to release the old scene", || {
        list_scene_names(&site.run_json("cave cache --clear")) == [["shown.obj"]; 2]
    });
    assert_eq!(list_cached_files(&machine).len(), 3);

    drop(nodes);
    machine.run("cave cache --clear");
    assert_eq!(list_cached_files(&machine), [] as [PathBuf; 0]);
    assert_eq!(list_scene_names(&site.run_json("cave cache")), [["shown.obj"]]);
}

#[test]
fn uploaded_model_is_deleted_from_every_machine_when_it_is_replaced() {
    let site = create_room().site;
    let (_nodes, machine) = start_two_machines(&site);
    write_grid_model(&site, "visitor.obj", 1);
    let console = site.run_json("cave console");
    let base_url = console["links"][0].as_str().unwrap().split('#').next().unwrap();
    let url = format!("{base_url}api/upload?name=visitor.obj");
    let authorization = format!("Bearer {}", console["token"].as_str().unwrap_or_default());
    let headers = [("authorization", authorization.as_str())];
    let model = site.read("visitor.obj");
    let response =
        wait_until("the console", || send_request("POST", &url, &headers, model.as_bytes()));
    assert_eq!(response.status, 200, "{}", response.body);
    assert_eq!([&site, &machine].map(|site| list_cached_files(site).len()), [4, 3]);

    site.run("cave load");
    wait_until_true("both machines to delete the model", || {
        list_cached_files(&site).is_empty() && list_cached_files(&machine).is_empty()
    });
}

#[test]
fn caches_give_way_on_a_small_disk_and_keep_a_tenth_of_it_free() {
    const DISK_BYTES: u64 = 4 << 20;
    let site = create_room().site;
    let script = "exec \"$1\" run front --headless --frame-log -";
    let command = format_small_disk_command(&site, "cache", &DISK_BYTES.to_string(), script);
    let front = site.spawn("front", &command);
    front.wait_for_locked_frames(1);
    for height in 1..=10 {
        write_grid_model(&site, "model.obj", height);
        site.write("model.obj", site.read("model.obj") + &"# padding\n".repeat(30_000));
        site.run("cave load model.obj");
        let used_bytes = site.run_json("cave cache")["machines"][0]["bytes"].as_u64().unwrap();
        assert!(used_bytes <= DISK_BYTES * 9 / 10, "the caches have {used_bytes} bytes");
    }
}

#[test]
fn init_on_a_full_disk_leaves_no_files_and_succeeds_later() {
    let site = TestSite::empty();
    let script = "cd room\n\
        head -c 1M /dev/zero > filler || true\n\
        \"$1\" init || echo \"status $?\"\n\
        rm filler\nls\n\
        \"$1\" init > /dev/null\nls";
    let output = site.run(&format_small_disk_command(&site, "room", "256k", script));
    assert_eq!(output, "status 2\ncave.key\ncave.schema.json\ncave.toml\n");
}
