use cave_geometry::Pose;
use cave_room::config::Config;
use cave_scene::PlacedScene;
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::directory::TestDirectory;
use glam::DVec3;

use super::*;

const VERSION_1_TEXT: &str = "\n[[viewpoints]]\nname = \"saved 1\"\nposition = [1.5, 0.25, -4]\n\
                              rotation = [0, 90, 0]\nscale = 2\n";

struct Machine {
    directory: TestDirectory,
    viewpoints: SavedViewpoints,
    baselines: FileBaselines,
    author: Author,
}

impl Machine {
    fn new() -> Self {
        let author = Author::new(getrandom::u64().unwrap(), "front");
        let directory = TestDirectory::empty();
        Self { directory, viewpoints: Default::default(), baselines: Default::default(), author }
    }

    /// Loads a triangle of the given `size` from `path`, with the extra `[scene]` keys `settings`.
    fn load_scene(&self, path: &str, size: u32, settings: &str) -> NavigationScene {
        let model = format!("v {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\nf 1 2 3\n");
        self.directory.write(path, model);
        let text = format!("{BOX_ROOM}[walls.front]\n[scene]\nfile = '{path}'\n{settings}");
        let config = Config::parse(&text, &self.directory.path("cave.toml")).unwrap();
        NavigationScene::new(&PlacedScene::load(&config, &|_| {}).unwrap(), &config)
    }

    fn synchronize(&mut self, scene: &NavigationScene) -> Result<()> {
        let file = ViewpointFile::in_directory(&self.directory.path("viewpoints"), scene);
        file.synchronize(scene, &mut self.viewpoints, &mut self.baselines, &mut self.author)
    }

    fn save_at(&mut self, scene: &NavigationScene, x: f64) -> String {
        let id = getrandom::u64().unwrap().to_string();
        let world_from_room = Pose::at(DVec3::X * x).into();
        let name = self.viewpoints.save(&id, scene, world_from_room, &mut self.author);
        _ = self.synchronize(scene);
        name
    }

    fn list_names(&mut self, scene: &NavigationScene) -> Vec<String> {
        _ = self.synchronize(scene);
        self.viewpoints.list_for_scene(scene).into_iter().map(|saved| saved.name).collect()
    }

    fn edit_file(&self, edit: impl FnOnce(String) -> String) {
        let path = "viewpoints/house-obj.toml";
        self.directory.write(path, edit(self.directory.read(path)));
    }
}

#[test]
fn scene_name_cannot_select_another_directory() {
    let mut scene = Machine::new().load_scene("house.obj", 1, "");
    scene.label = "../a b.glb".into();
    let file = ViewpointFile::in_directory(Path::new("viewpoints"), &scene);
    assert_eq!(file.path, PathBuf::from("viewpoints/---a-b-glb.toml"));
}

#[test]
fn file_of_format_version_1_is_migrated_once_and_kept() {
    let mut machine = Machine::new();
    machine.directory.write("viewpoints/house-obj.toml", VERSION_1_TEXT);
    let scene = machine.load_scene("house.obj", 9, "place = 'as-is'\nposition = [1, 0, 0]");
    assert_eq!(machine.list_names(&scene), ["saved 1"]);
    assert_eq!(machine.list_names(&scene), ["saved 1"]);
    let Similarity { pose, scale } = machine.viewpoints.list_for_scene(&scene)[0].world_from_room;
    assert!(pose.position.abs_diff_eq(DVec3::new(1.5, 0.25, -4.0), 1e-9), "{pose:?}");
    assert!((pose.rotation * DVec3::NEG_Z).abs_diff_eq(DVec3::NEG_X, 1e-9), "{pose:?}");
    assert_eq!(scale, 0.5);
    assert_eq!(machine.directory.read("viewpoints/house-obj.toml.v1"), VERSION_1_TEXT);
    assert_eq!(machine.save_at(&scene, 1.0), "saved 2");
}

#[test]
fn viewpoint_moves_with_its_model() {
    let mut machine = Machine::new();
    let scene = machine.load_scene("house.obj", 9, "place = 'as-is'");
    machine.save_at(&scene, 2.0);
    let moved =
        machine.load_scene("house.obj", 9, "place = 'as-is'\nposition = [5, 0, 0]\nscale = 3");
    let world_from_room = machine.viewpoints.list_for_scene(&moved)[0].world_from_room;
    assert_eq!(world_from_room.pose.position, DVec3::X * 11.0);
    assert_eq!(world_from_room.scale, 3.0);
}

#[test]
fn different_models_share_no_viewpoints() {
    for paths in [["plant a.obj", "plant_a.obj"], ["old/scene.obj", "new/scene.obj"]] {
        let mut machine = Machine::new();
        let first = machine.load_scene(paths[0], 1, "");
        let second = machine.load_scene(paths[1], 2, "");
        machine.save_at(&first, 1.0);
        machine.save_at(&first, 2.0);
        assert_eq!(machine.list_names(&second), [""; 0]);
        assert_eq!(machine.save_at(&second, 3.0), "saved 1");
        assert_eq!(machine.list_names(&first), ["saved 1", "saved 2"]);
        assert_eq!(machine.list_names(&second), ["saved 1"]);
    }
}

#[test]
fn entries_can_be_renamed_deleted_and_added_and_no_name_is_reused() {
    let mut machine = Machine::new();
    let scene = machine.load_scene("house.obj", 1, "");
    for x in [1.0, 1.0, 2.0, 3.0] {
        machine.save_at(&scene, x);
    }
    machine.edit_file(|text| {
        let mut sections = Vec::from_iter(text.split("[[viewpoints]]"));
        sections.retain(|section| !section.contains("saved 3"));
        sections.join("[[viewpoints]]").replace("saved 1", "door").replace('\n', "\r\n")
    });
    assert_eq!(machine.list_names(&scene), ["door", "saved 2"]);
    assert_eq!(machine.save_at(&scene, 4.0), "saved 4");
    machine.edit_file(|text| text + "[[viewpoints]]\nname = 'roof'\nposition = [0, 9, 0]");
    assert_eq!(machine.list_names(&scene), ["door", "saved 2", "saved 4", "roof"]);
}

#[test]
fn invalid_or_missing_file_loses_no_viewpoint() {
    let mut machine = Machine::new();
    let scene = machine.load_scene("house.obj", 1, "");
    machine.save_at(&scene, 1.0);
    machine.edit_file(|text| text.replace("\"saved 1\"", "door"));
    let error = machine.synchronize(&scene).unwrap_err();
    assert!(format!("{error:#}").contains("house-obj.toml is invalid"), "{error:#}");
    assert_eq!(machine.save_at(&scene, 2.0), "saved 2");

    machine.edit_file(|text| text.replace("door", "'door'"));
    assert_eq!(machine.list_names(&scene), ["door", "saved 2"]);
    fs::remove_dir_all(machine.directory.path("viewpoints")).unwrap();
    assert_eq!(machine.list_names(&scene), ["door", "saved 2"]);
    assert!(machine.directory.read("viewpoints/house-obj.toml").contains("door"));
}

#[test]
fn outdated_editor_buffer_does_not_delete_a_later_viewpoint() {
    let mut machine = Machine::new();
    let scene = machine.load_scene("house.obj", 1, "");
    machine.save_at(&scene, 1.0);
    let buffer = machine.directory.read("viewpoints/house-obj.toml");
    machine.save_at(&scene, 2.0);
    machine.edit_file(|_| buffer.replace("saved 1", "door"));
    assert_eq!(machine.list_names(&scene), ["door", "saved 2"]);
}

#[test]
fn outdated_editor_buffer_applies_only_its_own_changes() {
    let mut machine = Machine::new();
    let scene = machine.load_scene("house.obj", 1, "");
    for x in [1.0, 2.0, 3.0, 4.0] {
        machine.save_at(&scene, x);
    }
    let buffer = machine.directory.read("viewpoints/house-obj.toml");
    let mut other_machine = Machine::new();
    other_machine.viewpoints = machine.viewpoints.clone();
    other_machine.synchronize(&scene).unwrap();
    other_machine.edit_file(|text| remove_last_entry(&text).replace("saved 1", "foyer"));
    other_machine.synchronize(&scene).unwrap();
    machine.viewpoints.entries.merge(&other_machine.viewpoints.entries);
    assert_eq!(machine.list_names(&scene), ["foyer", "saved 2", "saved 3"]);

    let mut sections = Vec::from_iter(buffer.split("[[viewpoints]]"));
    sections.retain(|section| !section.contains("saved 3"));
    machine.edit_file(|_| sections.join("[[viewpoints]]").replace("saved 2", "door"));
    assert_eq!(machine.list_names(&scene), ["foyer", "door"]);
}

fn remove_last_entry(text: &str) -> String {
    text.rsplit_once("[[viewpoints]]").unwrap().0.into()
}

#[test]
fn copied_and_retyped_entries_are_kept() {
    let mut machine = Machine::new();
    let scene = machine.load_scene("house.obj", 1, "");
    machine.save_at(&scene, 1.0);
    let roof = "[[viewpoints]]\nname = 'roof'\n";
    for _ in 0..2 {
        machine.edit_file(|text| text + roof);
        assert_eq!(machine.list_names(&scene), ["saved 1", "roof"]);
        machine.edit_file(|text| remove_last_entry(&text));
        assert_eq!(machine.list_names(&scene), ["saved 1"]);
    }
    machine.edit_file(|text| {
        let copy = text[text.find("[[viewpoints]]").unwrap()..].replace("saved 1", "copy");
        text + &copy
    });
    let mut names = machine.list_names(&scene);
    names.sort();
    assert_eq!(names, ["copy", "saved 1"]);
}
