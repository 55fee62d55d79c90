//! Loads that run out of memory, lose a node, are superseded or are interrupted.

use std::fs;

use cave_scene::{ContentId, FileCache};
use cave_test_support::assertions::assert_contains_all;
use image::GrayImage;

use crate::cluster_fixture::{create_other_machine, create_room, start_node};
use crate::support::{Process, TestSite, wait_until_true};

const TRIANGLE: &str = "v 0 1 -2\nv 1 1 -2\nv 0 2 -2\nvt 0 0\nf 1/1 2/1 3/1\n";
const MEBIBYTE: u64 = 1 << 20;

/// The leader `front`, and `left` on a machine of its own.
struct TwoNodeRoom {
    front: Process,
    left: Process,
    site: TestSite,
    left_machine: TestSite,
}

impl TwoNodeRoom {
    fn start() -> Self {
        let site = create_room().site;
        site.write("small.obj", TRIANGLE);
        let left_machine = create_other_machine(&site);
        let front = start_node(&site, "front");
        front.wait_for_locked_frames(1);
        let left = start_node(&left_machine, "left");
        left.wait_for_locked_frames(1);
        Self { front, left, site, left_machine }
    }

    /// Starts a `cave load` that `left` never completes, since its partial file is an unread FIFO.
    fn start_stalled_load(&self) -> Process {
        let text = TRIANGLE.to_owned() + &"# padding\n".repeat(200_000);
        self.site.write("stalled.obj", &text);
        let directory = self.left_machine.path("cache/cave/scenes");
        fs::create_dir_all(&directory).unwrap();
        let path =
            FileCache::new(directory, 0).content_path(ContentId::from_bytes(text.as_bytes()));
        self.site.run(&format!("mkfifo {}.part", path.display()));
        let load = self.site.spawn("load", "cave load stalled.obj");
        load.wait_for_stderr("waiting for left to load");
        load
    }

    #[track_caller]
    fn assert_front_showed_one_scene(&self) {
        self.front.wait_for_locked_frames(3);
        let mut scenes =
            Vec::from_iter(self.front.read_frame_log().into_iter().map(|entry| entry.scene));
        scenes.dedup();
        assert_eq!(scenes.len(), 1, "{scenes:?}");
    }
}

/// Writes `textured.obj`, whose eight small texture files decode to 512 MiB.
fn write_textured_model(site: &TestSite) {
    GrayImage::new(4096, 4096).save(site.path("0.png")).unwrap();
    let image_bytes = fs::read(site.path("0.png")).unwrap();
    let mut model = "mtllib textured.mtl\n".to_owned();
    let mut materials = String::new();
    for index in 0..8 {
        // Trailing bytes give each file another content.
        site.write(&format!("{index}.png"), [&image_bytes[..], &[index]].concat());
        materials += &format!("newmtl m{index}\nmap_Kd {index}.png\n");
        model += &format!("usemtl m{index}\n{TRIANGLE}");
    }
    site.write("textured.mtl", materials);
    site.write("textured.obj", model);
}

/// Limits the address space of `node` to 250 MiB more than it uses.
fn limit_address_space(site: &TestSite, node: &Process) {
    let status = fs::read_to_string(format!("/proc/{}/status", node.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let used_kibibytes: u64 = line.trim_end_matches("kB").trim().parse().unwrap();
    let max_bytes = used_kibibytes * 1024 + 250 * MEBIBYTE;
    site.run(&format!("prlimit --pid {} --as={max_bytes}", node.id()));
}

/// Writes a binary STL of separate triangles, whose levels of detail take seconds to build.
fn write_slow_model(site: &TestSite, name: &str) {
    const TRIANGLE_COUNT: u32 = 1_200_000;
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = [&[0; 80][..], &TRIANGLE_COUNT.to_le_bytes()].concat();
    for _ in 0..TRIANGLE_COUNT {
        let center = [(); 3].map(|()| random.f32());
        bytes.extend([0; 12]);
        for coordinate in [center; 3].as_flattened() {
            bytes.extend((coordinate + 0.01 * random.f32()).to_le_bytes());
        }
        bytes.extend([0; 2]);
    }
    site.write(name, bytes);
}

#[test]
fn wall_without_memory_for_the_textures_refuses_them_and_loads_a_small_model() {
    let room = TwoNodeRoom::start();
    write_textured_model(&room.site);
    limit_address_space(&room.site, &room.left);
    let expected = ["`left`", "not enough memory for the decoded textures", "address space"];
    room.site.assert_fails("cave load textured.obj", 1, &expected);
    room.assert_front_showed_one_scene();

    let result = room.site.run_json("cave load small.obj");
    room.left.wait_for_locked_frames(3);
    assert_eq!(result["scene"], room.left.last_frame().unwrap().scene);
}

#[test]
fn load_fails_if_a_wall_ends_while_it_loads() {
    let room = TwoNodeRoom::start();
    let mut load = room.start_stalled_load();
    room.left.send_signal("KILL");
    assert_eq!(load.wait_for_exit().code(), Some(1));
    assert_contains_all(&load.read_stderr(), &["keeps its scene", "`left` ended"]);
    room.assert_front_showed_one_scene();
}

#[test]
fn interrupting_the_command_cancels_the_change() {
    let room = TwoNodeRoom::start();
    let mut load = room.start_stalled_load();
    load.send_signal("INT");
    assert_eq!(load.wait_for_exit().code(), Some(1));
    assert_contains_all(&load.read_stderr(), &["interrupted; the room keeps its scene"]);
    room.assert_front_showed_one_scene();
}

#[test]
fn superseded_load_stops_building_its_levels_of_detail() {
    let site = create_room().site;
    site.write("small.obj", TRIANGLE);
    write_slow_model(&site, "slow.stl");
    let front = start_node(&site, "front");
    front.wait_for_locked_frames(1);
    let mut slow_load = site.spawn("load", "cave load slow.stl");
    let lod_cache = site.path("cache/cave/prepared");
    wait_until_true("the LOD build to begin", || lod_cache.exists());

    site.run("cave load small.obj");
    assert_eq!(slow_load.wait_for_exit().code(), Some(1));
    assert_eq!(fs::read_dir(lod_cache).unwrap().count(), 0, "the LOD build has completed");
}
