//! The review tools, checked by what a ray hits and by the labels that they draw.

use cave_geometry::Pose;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use glam::{DVec3, dvec3};

use super::Viewer;
use crate::app::Button::{self, Grab, Reset, Tool};
use crate::app_harness::AppHarness;

const HAND: DVec3 = dvec3(0.0, 1.0, 0.0);
const TRUE_SIZE: &str = "place = 'as-is'";
const SCREEN_DEPTH: Option<f64> = Some(2.0);
const WALL_DEPTH: Option<f64> = Some(4.0);

/// Creates a room in centimetres. At true size, its scene has a screen 2 m ahead and a wall 4 m
/// ahead.
fn create_harness(scene_keys: &str) -> AppHarness<Viewer> {
    let room = format_four_wall_config("").replace("= 3", "= 300");
    let directory = TestDirectory::with_config(&format!(
        "units = 'cm'\n[scene]\nfile = 'model.obj'\nunits = 'm'\n{scene_keys}\n{room}"
    ));
    let format_triangle =
        |name, z| format!("o {name}\nv -9 -9 {z}\nv 9 -9 {z}\nv 0 9 {z}\nf -3 -2 -1\n");
    directory.write("model.obj", format_triangle("screen", -2) + &format_triangle("wall", -4));
    AppHarness::with_config_file(directory.path("cave.toml")).unwrap()
}

/// Clicks `buttons` in order, with the wand at `wand_position` and pointing ahead.
fn click_buttons(harness: &mut AppHarness<Viewer>, wand_position: DVec3, buttons: &[Button]) {
    harness.set_wand(Some(Pose::at(wand_position)));
    for &button in buttons {
        harness.click_button(button);
    }
}

/// Returns the distance in whole metres to the first visible surface ahead.
fn measure_depth(harness: &AppHarness<Viewer>) -> Option<f64> {
    let point = harness.runner().cast_room_ray(HAND, DVec3::NEG_Z)?;
    Some(point.distance(HAND).round())
}

#[test]
fn section_tool_cuts_scene_until_reset() {
    let mut harness = create_harness(TRUE_SIZE);
    click_buttons(&mut harness, HAND.with_z(-2.0), &[Tool, Grab]);
    click_buttons(&mut harness, HAND, &[]);
    harness.step();
    assert_eq!(measure_depth(&harness), WALL_DEPTH);
    click_buttons(&mut harness, HAND, &[Reset]);
    assert_eq!(measure_depth(&harness), SCREEN_DEPTH);
}

#[test]
fn hide_tool_hides_parts_and_reset_restores_them() {
    let mut harness = create_harness(TRUE_SIZE);
    click_buttons(&mut harness, HAND, &[Tool, Tool, Tool]);
    for (button, expected) in
        [(Grab, WALL_DEPTH), (Grab, None), (Reset, WALL_DEPTH), (Reset, SCREEN_DEPTH)]
    {
        click_buttons(&mut harness, HAND, &[button]);
        assert_eq!(measure_depth(&harness), expected, "after {button:?}");
    }
}

#[test]
fn isolate_tool_shows_one_part_until_next_trigger() {
    let mut harness = create_harness(TRUE_SIZE);
    click_buttons(&mut harness, HAND.with_z(-3.0), &[Tool, Tool, Tool, Tool, Grab]);
    assert_eq!(measure_depth(&harness), WALL_DEPTH);
    click_buttons(&mut harness, HAND, &[Grab]);
    assert_eq!(measure_depth(&harness), SCREEN_DEPTH);
}

#[test]
fn trigger_changes_nothing_before_first_and_after_last_tool() {
    for tool_press_count in [0, 7] {
        let mut harness = create_harness(TRUE_SIZE);
        click_buttons(&mut harness, HAND, &vec![Tool; tool_press_count]);
        click_buttons(&mut harness, HAND.with_z(-3.0), &[Grab]);
        assert_eq!(measure_depth(&harness), SCREEN_DEPTH);
        assert_eq!(harness.labels(), [""; 0]);
    }
}

#[test]
fn measure_tool_shows_true_length_in_config_unit_until_reset() {
    for (scene_keys, expected) in [(TRUE_SIZE, "50.0 cm"), ("scale = 0.25", "200.0 cm")] {
        let mut harness = create_harness(scene_keys);
        click_buttons(&mut harness, HAND, &[Tool, Tool, Grab]);
        click_buttons(&mut harness, HAND + dvec3(0.3, -0.4, 0.0), &[Grab]);
        assert!(harness.labels().contains(&expected), "{:?}", harness.labels());
        // The line, its two end markers, and the marker of the current target.
        assert_eq!(harness.object_count(), 4);
        click_buttons(&mut harness, HAND, &[Reset]);
        assert!(!harness.labels().contains(&expected), "{:?}", harness.labels());
    }
}

#[test]
fn sun_tool_moves_the_sun_to_the_wand_until_reset() {
    let mut harness = create_harness("sun = { azimuth = 135, elevation = 40 }");
    click_buttons(&mut harness, HAND, &[Tool; 6]);
    harness.set_wand(Some(Pose::look_at(HAND, HAND + dvec3(-1.0, 1.0, 0.0), DVec3::Y)));
    for (button, expected) in
        [(Grab, "azimuth 270°, elevation 45°"), (Reset, "azimuth 135°, elevation 40°")]
    {
        harness.click_button(button);
        harness.step();
        assert!(harness.labels().contains(&expected), "{:?}", harness.labels());
    }
}

#[test]
fn commands_select_tools_by_name() {
    let mut harness = create_harness(TRUE_SIZE);
    for (command, expected) in [
        ("section", Some("Section")),
        ("measure", Some("Measure")),
        ("hide", Some("Hide")),
        ("isolate", Some("Isolate")),
        ("sun", Some("Sun")),
        ("no-tool", None),
    ] {
        harness.send_command(command);
        harness.step();
        assert_eq!(harness.labels().last().copied(), expected, "after {command}");
    }
}

#[test]
fn section_tool_cuts_nothing_before_the_trigger() {
    let mut harness = create_harness(TRUE_SIZE);
    harness.set_wand(Some(Pose::at(HAND.with_z(-2.0))));
    harness.send_command("section");
    harness.step();
    assert_eq!(measure_depth(&harness), SCREEN_DEPTH);
}

/// Returns OBJ text for a named triangle across the Z axis at `z`.
fn format_part(name: &str, half_width: f64, z: f64) -> String {
    format!(
        "o {name}\nv -{half_width} -9 {z}\nv {half_width} -9 {z}\nv 0 {half_width} {z}\nf -3 -2 -1\n"
    )
}

/// A review of `house.obj` in which the viewer has measured 50 cm, cut away the first of four parts,
/// hidden the second, and moved the room.
struct Review {
    directory: TestDirectory,
    harness: AppHarness<Viewer>,
}

impl Review {
    fn format_house() -> String {
        let parts = [("porch", -2.0), ("door", -4.0), ("stairs", -6.0), ("wall", -8.0)];
        parts.map(|(name, z)| format_part(name, 9.0, z)).concat()
    }

    fn write_scene(directory: &TestDirectory, file: &str, obj_text: &str, scene_keys: &str) {
        let room = format_four_wall_config("");
        directory.write("cave.toml", format!("[scene]\nfile = '{file}'\n{scene_keys}\n{room}"));
        directory.write(file, obj_text);
    }

    fn start() -> Self {
        let directory = TestDirectory::empty();
        Self::write_scene(&directory, "house.obj", &Self::format_house(), "");
        let mut harness = AppHarness::with_config_file(directory.path("cave.toml")).unwrap();
        click_buttons(&mut harness, HAND.with_z(-2.0), &[Tool, Grab, Tool]);
        click_buttons(&mut harness, HAND, &[Grab]);
        click_buttons(&mut harness, HAND + dvec3(0.3, -0.4, 0.0), &[Grab, Tool, Grab]);
        harness.send_command("no-tool");
        harness.set_stick(glam::Vec2::Y);
        harness.step();
        harness.step();
        harness.set_stick(glam::Vec2::ZERO);
        harness.step();
        assert_ne!(harness.room(), Default::default());
        let review = Self { directory, harness };
        review.assert_is_intact();
        review
    }

    fn load(&mut self, file: &str, obj_text: &str, scene_keys: &str) {
        Self::write_scene(&self.directory, file, obj_text, scene_keys);
        self.harness.load_scene(self.directory.path("cave.toml")).unwrap();
        self.harness.step();
    }

    #[track_caller]
    fn assert_is_intact(&self) {
        assert_eq!(measure_depth(&self.harness), Some(6.0));
        let labels = self.harness.labels();
        assert!(labels.len() == 1 && labels[0].starts_with("0.500"), "{labels:?}");
    }
}

#[test]
fn new_look_keeps_the_room_and_the_review() {
    let mut review = Review::start();
    let room = review.harness.room();
    review.load("house.obj", &Review::format_house(), "exposure = 2.5");
    assert_eq!(review.harness.room(), room);
    review.assert_is_intact();
}

#[test]
fn revision_with_another_placement_keeps_the_room_and_the_review_on_the_model() {
    let mut review = Review::start();
    let room = review.harness.room();
    // The site shifts the parts' indices, and makes the model so large that it is fitted.
    let obj_text = format_part("site", 400.0, -300.0) + &Review::format_house();
    review.load("revised/house.obj", &obj_text, "");
    let scene = review.harness.runner().navigation_scene().unwrap();
    assert!(scene.world_from_model.scale < 0.01);
    let model_from_room = scene.world_from_model.inverse() * review.harness.room();
    assert!(model_from_room.to_affine().abs_diff_eq(room.to_affine(), 1e-9), "{model_from_room:?}");
    review.assert_is_intact();
}

#[test]
fn new_unit_resets_the_room_and_corrects_the_measurements() {
    let mut review = Review::start();
    review.load("house.obj", &Review::format_house(), "units = 'ft'");
    assert_eq!(review.harness.room(), Default::default());
    assert_eq!(review.harness.labels(), ["0.152 m"]);
}

#[test]
fn another_model_resets_the_room_and_the_review() {
    for (file, obj_text) in
        [("barn.obj", Review::format_house()), ("other/house.obj", format_part("door", 7.0, -2.0))]
    {
        let mut review = Review::start();
        review.load(file, &obj_text, "");
        assert_eq!(review.harness.room(), Default::default(), "{file}");
        assert_eq!(review.harness.labels(), [""; 0], "{file}");
        assert_eq!(measure_depth(&review.harness), SCREEN_DEPTH, "{file}");
    }
}

#[test]
fn measurement_is_marked_until_a_suspect_unit_is_stated() {
    let mut review = Review::start();
    let obj_text = format_part("site", 400.0, -300.0) + &Review::format_house();
    review.load("house.obj", &obj_text, "");
    assert!(review.harness.labels()[0].ends_with("(check the model's units)"));
    review.directory.write("house.obj.cave.toml", "[scene]\nunits = 'm'");
    review.load("house.obj", &obj_text, "");
    assert_eq!(review.harness.labels(), ["0.500 m"]);
}
