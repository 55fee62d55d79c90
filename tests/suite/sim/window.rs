//! The simulator's window under Xvfb, with real key presses, drags and file drops.

use cave_test_support::configs::format_four_wall_config;
use glam::{DVec2, DVec3, dvec2};
use image::RgbImage;
use serde_json::{Value, json};

use super::fixture::{parse_value, render_sim};
use crate::display::{Display, ScreenArea};
use crate::support::{Process, TestSite, compute_max_difference, wait_until, wait_until_true};

const WIDTH: u32 = 720;
const HEIGHT: u32 = 400;
const SCENE_TABLE: &str = "[scene]\nfile = 'a.obj'\nplace = 'as-is'\nshadows = false\n";
/// A floor with a different colour in each corner.
const FLOOR_OBJ: &str =
    "v -9 0 -9 1 0 0\nv 9 0 -9 0 1 0\nv 9 0 9 0 0 1\nv -9 0 9 1 1 0\nf 1 2 3 4\n";
const ERROR_BACKGROUND: [u8; 3] = [110, 22, 28];

struct SimWindow {
    process: Process,
    display: Display,
    site: TestSite,
    window_id: u32,
}

impl SimWindow {
    /// Opens a window with `arguments`, and waits for its first frame.
    fn open(arguments: &str) -> Self {
        let mut site = TestSite::new(&(format_four_wall_config("") + SCENE_TABLE));
        site.write("a.obj", FLOOR_OBJ);
        let display = Display::start(&mut site, &format!("Xvfb -screen 0 {WIDTH}x{HEIGHT}x24"));
        let command_line = format!("cave sim --json --size {WIDTH}x{HEIGHT} {arguments}");
        let process = site.spawn("sim", &command_line);
        let id = wait_until("the window", || site.find_window("sim"));
        site.run(&format!("xdotool windowmove {id} 0 0 windowfocus --sync {id} mousemove 0 0"));
        let window = Self { process, display, site, window_id: id.parse().unwrap() };
        window.wait_for_headless_image(arguments);
        window
    }

    fn capture_screenshot(&self) -> RgbImage {
        self.display.capture_screenshot(ScreenArea { left: 0, width: WIDTH, height: HEIGHT })
    }

    /// Waits until the window shows the image of a headless run with `arguments`, and returns the
    /// report of that run.
    #[track_caller]
    fn wait_for_headless_image(&self, arguments: &str) -> Value {
        let expected = render_sim(&self.site, &format!("--size {WIDTH}x{HEIGHT} {arguments}"));
        wait_until_true(&format!("the image of `{arguments}`"), || {
            compute_max_difference(&self.capture_screenshot(), &expected.image) == 0
        });
        expected.report
    }

    #[track_caller]
    fn wait_for_error_message(&self) {
        wait_until_true("the error message", || {
            self.capture_screenshot().get_pixel(14, 14).0 == ERROR_BACKGROUND
        });
    }

    /// Runs `xdotool` with `arguments`, and waits until the window's image changes.
    #[track_caller]
    fn send_input_and_wait(&self, arguments: &str) {
        let previous_image = self.capture_screenshot();
        self.site.run(&format!("xdotool {arguments}"));
        wait_until_true(arguments, || self.capture_screenshot() != previous_image);
    }

    fn type_keys(&self, keys: &str) {
        self.site.run(&format!("xdotool type {keys}"));
    }

    /// Drags by `offset` from a pixel in a report, and releases once the image has followed.
    fn drag_pointer(&self, start_pixel: &Value, offset: DVec2) {
        let start = parse_value::<DVec2>(start_pixel).round();
        let end = start + offset;
        self.send_input_and_wait(&format!(
            "mousemove {} {} mousedown 1 mousemove {} {}",
            start.x, start.y, end.x, end.y
        ));
        self.site.run("xdotool mouseup 1");
    }

    fn drop_file(&self, file_name: &str, content: &str) {
        self.display.drop_file(&self.site.write(file_name, content), self.window_id);
    }

    /// Closes the window with Escape, and returns its report.
    fn close(mut self) -> Value {
        self.site.run("xdotool key Escape");
        let status = self.process.wait_for_exit();
        assert!(status.success(), "{status}");
        serde_json::from_str(&self.process.read_stdout_lines().concat()).unwrap()
    }
}

#[test]
fn typed_keys_act_like_the_keys_option() {
    let window = SimWindow::open("--keys h");
    let mut all_keys = String::from("h");
    for keys in ["v", "o", "oooov", "wwj", "vm", "mm"] {
        window.type_keys(keys);
        all_keys += keys;
        window.wait_for_headless_image(&format!("--keys {all_keys}"));
    }
    window.site.run("xdotool key Up");
    window.wait_for_headless_image(&format!("--keys {all_keys}i"));
}

#[test]
fn dragged_head_moves_horizontally_and_stays_under_the_pointer() {
    let window = SimWindow::open("--keys hwwi");
    let before = window.wait_for_headless_image("--keys hwwi");
    window.drag_pointer(&before["head_pixel"], dvec2(40.0, 0.0));
    let after = window.close();
    let offset = parse_value::<DVec3>(&after["head"]) - parse_value::<DVec3>(&before["head"]);
    assert!(offset.x > 0.4, "the head moved by {offset}");
    assert!(offset.y.abs() < 1e-9, "the head moved by {offset}");
    let pixel_offset =
        parse_value::<DVec2>(&after["head_pixel"]) - parse_value::<DVec2>(&before["head_pixel"]);
    assert!((pixel_offset.x - 40.0).abs() <= 1.0, "the head moved by {pixel_offset} pixels");
}

#[test]
fn stick_key_moves_the_room_in_an_idle_window() {
    let window = SimWindow::open("--keys h");
    window.send_input_and_wait("type y");
    let position: DVec3 = parse_value(&window.close()["viewpoint"]["position"]);
    assert!(position.z < 0.0, "the room is at {position}");
}

#[test]
fn teleport_button_moves_the_room_to_the_floor_under_the_mouse() {
    let window = SimWindow::open("--view eye --keys h");
    window.site.run("xdotool mousemove 360 200");
    // The wand follows the mouse one frame later, which this change of the view waits for.
    window.send_input_and_wait("type m");
    window.send_input_and_wait("type 1");
    let viewpoint = window.close()["viewpoint"].take();
    assert!(parse_value::<DVec3>(&viewpoint["position"]).z < -1.0, "{viewpoint}");
    assert_eq!(viewpoint["scale"], json!(1.0));
}

#[test]
fn saved_config_and_model_are_reloaded() {
    let window = SimWindow::open("--keys h");
    window.site.replace_in_config("width = 3", "width = 5");
    window.wait_for_headless_image("--keys h");
    window.site.write("a.obj", FLOOR_OBJ.replace("1 1 0", "0 1 1"));
    window.wait_for_headless_image("--keys h");
}

#[test]
fn invalid_config_keeps_the_last_room_until_it_is_corrected() {
    let window = SimWindow::open("--keys h");
    let capture_below_message =
        || image::imageops::crop_imm(&window.capture_screenshot(), 0, 250, WIDTH, 150).to_image();
    let valid_image = capture_below_message();
    window.site.replace_in_config("floor_offset = 0.6", "floor_offset = 60");
    window.wait_for_error_message();
    window.process.wait_for_stderr("floor_offset");
    assert_eq!(compute_max_difference(&capture_below_message(), &valid_image), 0);
    window.site.replace_in_config("floor_offset = 60", "floor_offset = 0.6");
    window.wait_for_headless_image("--keys h");
}

#[test]
fn dropped_model_stays_until_the_config_names_another() {
    let window = SimWindow::open("--keys h");
    window.drop_file("b.obj", &FLOOR_OBJ.replace("0 0 1", "1 0 1"));
    window.wait_for_headless_image("--keys h --scene b.obj");

    window.drop_file("c.glb", "not a model");
    window.wait_for_error_message();
    window.site.replace_in_config("width = 3", "width = 5");
    window.wait_for_headless_image("--keys h --scene b.obj");

    window.site.replace_in_config("a.obj", "d.obj");
    window.wait_for_error_message();
    window.site.write("d.obj", FLOOR_OBJ);
    window.wait_for_headless_image("--keys h");
}

#[test]
fn lab_handles_panel_clicks_and_typed_keys() {
    let window = SimWindow::open("--lab --time 2 --keys p");
    // The panel's first button is `x`.
    window.site.run("xdotool mousemove 391 48 click 1 mousemove 0 0");
    window.wait_for_headless_image("--lab --time 2 --keys px");
    window.type_keys("caawmgbt");
    window.wait_for_headless_image("--lab --time 2 --keys pxcaawmgbt");
    window.type_keys("x");
    window.wait_for_headless_image("--lab --keys pxx");
}

#[test]
fn dragging_a_handle_moves_one_corner_of_the_triangle() {
    let window = SimWindow::open("--lab --keys pxx");
    let before = window.wait_for_headless_image("--lab --keys pxx");
    window.drag_pointer(&before["handle_pixels"][1], dvec2(90.0, -60.0));
    let after = window.close();
    let has_moved = [0, 1, 2].map(|index| before["triangle"][index] != after["triangle"][index]);
    assert_eq!(has_moved, [false, true, false]);
    let corner_counts =
        [before, after].map(|report| report["after"]["near"].as_array().unwrap().len());
    assert_eq!(corner_counts, [4, 3]);
}
