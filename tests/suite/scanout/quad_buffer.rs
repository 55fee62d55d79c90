//! `stereo = "quad-buffer"`: each layer of the swapchain against `cave render` of that eye.

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::warps::encode_png;
use image::{GrayImage, Luma, RgbImage};

use crate::modelled_room::layer::{Control, Driver, set_control};
use crate::modelled_room::room::{
    ModelledRoom, Program, RoomOptions, SCENE_TABLE, get_monitor_area,
};

const QUAD_BUFFER_KEY: &str = "stereo = 'quad-buffer'\n";
const WARP_AND_BLEND_KEYS: &str =
    "corner_pin = [[0.1, 0], [1, 0.1], [0.9, 1], [0, 0.8]]\nblend = 'mask.png'\n";

/// Creates a room of one quad-buffer wall with the further keys `wall_keys`.
fn create_room(layer_count: u32, wall_keys: &str) -> ModelledRoom {
    let room = ModelledRoom::new(RoomOptions {
        driver: Driver { layer_count, ..Driver::DEFAULT },
        program: Program::Cave,
        wall_nodes: &["front"],
        wall_keys: QUAD_BUFFER_KEY,
        view_keys: "",
        ..RoomOptions::DEFAULT
    });
    room.site.append_to_config(wall_keys);
    room.site.write(
        "mask.png",
        encode_png(GrayImage::from_fn(16, 16, |x, _| Luma([255 - 12 * x as u8]))),
    );
    set_control(&room.site, &Control { captured: &["front"], ..Control::default() });
    room
}

/// Returns the left and the right eye's image of a wall with `wall_keys`.
fn render_eyes(room: &ModelledRoom, wall_keys: &str, pattern: &str) -> [RgbImage; 2] {
    let area = get_monitor_area(0);
    let images = ["left", "right"].map(|eye| {
        let wall_table = format!(
            "[walls.front]\nresolution = [{}, {}]\nstereo = '{eye}'\n{wall_keys}",
            area.width, area.height
        );
        room.site.write("reference.toml", format!("{BOX_ROOM}{SCENE_TABLE}{wall_table}"));
        room.site.render(&format!("front --config reference.toml --pattern {pattern}"))
    });
    assert!(images[0] != images[1], "both eyes have the same reference image");
    images
}

#[track_caller]
fn wait_for_layers(room: &mut ModelledRoom, description: &str, expected: [&RgbImage; 2]) {
    room.wait_until(description, |room| {
        let Some(flip) = room.flips.read_entries().last() else { return false };
        let layers: Vec<_> = flip.layers.iter().map(|layer| layer.decode_image()).collect();
        layers.iter().eq(expected)
    });
}

#[test]
fn layers_show_the_left_and_right_eye_of_the_scene_and_of_a_pattern() {
    let mut room = create_room(2, "");
    room.start_node("front");
    let [left, right] = render_eyes(&room, "", "off");
    wait_for_layers(&mut room, "the scene", [&left, &right]);

    room.site.run("cave set --swap-eyes on");
    wait_for_layers(&mut room, "the scene with swapped eyes", [&right, &left]);

    room.site.run("cave set --swap-eyes off");
    room.site.run("cave pattern eyes");
    let [left, right] = render_eyes(&room, "", "eyes");
    wait_for_layers(&mut room, "the pattern", [&left, &right]);
}

#[test]
fn swap_eyes_warp_and_blend_apply_to_both_layers() {
    let mut room = create_room(2, &format!("{WARP_AND_BLEND_KEYS}swap_eyes = true"));
    room.start_node("front");
    let [left, right] = render_eyes(&room, WARP_AND_BLEND_KEYS, "off");
    wait_for_layers(&mut room, "the warped and blended scene", [&right, &left]);
}

#[test]
fn driver_with_one_layer_gives_an_error_that_names_the_x_option() {
    let mut room = create_room(1, "");
    room.start_node("front");
    let node = &room.processes["front"];
    node.wait_for_stderr("quad-buffer");
    assert_contains_all(&node.read_stderr(), &["Stereo"]);
}

#[test]
fn live_edit_to_quad_buffer_is_rejected_by_a_driver_with_one_layer() {
    let options =
        RoomOptions { program: Program::Cave, wall_nodes: &["front"], ..RoomOptions::DEFAULT };
    let room = ModelledRoom::start(options);
    room.site.append_to_config(QUAD_BUFFER_KEY);
    room.processes["front"].wait_for_stderr("offers no quad-buffer stereo");
}
