//! Test patterns, in images and in a running room.

use cave_cluster::frame::TestPattern;
use cave_test_support::configs::{BOX_ROOM, format_four_wall_config};
use image::{RgbImage, imageops};

use crate::cluster_fixture::{create_room, start_node};
use crate::render_fixture::{
    FLOOR_WALL, FRONT_WALL, LEFT_WALL, assert_images_differ, assert_images_match, compute_centroid,
    render_pattern,
};
use crate::support::{TestSite, parse_config, wait_until};

/// Renders the grid at 200 pixels per metre.
fn render_grid(wall_index: usize) -> RgbImage {
    let config = parse_config(&format_four_wall_config("resolution = [600, 600]"));
    render_pattern(&config, wall_index, TestPattern::Grid)
}

#[test]
fn grid_lines_are_at_true_scale() {
    let image = render_grid(FRONT_WALL);
    // Column 10 lies between two vertical lines.
    let get_green = |y| image.get_pixel(10, y)[1];
    let bold_rows: Vec<u32> = (5..590).filter(|&y| get_green(y) == 255).collect();
    assert_eq!(bold_rows, [199, 200, 399, 400]);
    assert!(get_green(20) > 60, "a 10 cm line has level {}", get_green(20));
    assert_eq!(get_green(30), 0);
}

#[test]
fn grid_lines_are_continuous_across_corners() {
    let front = render_grid(FRONT_WALL);
    // Each strip lies between the two lines that are nearest and parallel to the edge.
    let front_column = imageops::crop_imm(&front, 10, 0, 1, 590).to_image();
    let left_column = imageops::crop_imm(&render_grid(LEFT_WALL), 589, 0, 1, 590).to_image();
    assert_images_match(&front_column, &left_column, 1);
    let front_row = imageops::crop_imm(&front, 0, 589, 600, 1).to_image();
    let floor_row = imageops::crop_imm(&render_grid(FLOOR_WALL), 0, 12, 600, 1).to_image();
    assert_images_match(&front_row, &floor_row, 1);
}

fn render_front_wall(wall_keys: &str, pattern: TestPattern) -> RgbImage {
    let config_text = format!("{BOX_ROOM}[walls.front]\nresolution = [300, 300]\n{wall_keys}");
    render_pattern(&parse_config(&config_text), 0, pattern)
}

#[test]
fn eyes_pattern_distinguishes_the_eyes_and_follows_swap_eyes() {
    let left = render_front_wall("stereo = 'left'", TestPattern::Eyes);
    let right = render_front_wall("stereo = 'right'", TestPattern::Eyes);
    let left_x = compute_centroid(&left, 0).x;
    let right_x = compute_centroid(&right, 0).x;
    assert!(left_x < 120.0, "the L is at x = {left_x}");
    assert!(right_x > 180.0, "the R is at x = {right_x}");
    let swapped = render_front_wall("stereo = 'left'\nswap_eyes = true", TestPattern::Eyes);
    assert_images_match(&swapped, &right, 0);
}

#[test]
fn identify_pattern_rotates_with_the_projector() {
    let upright = render_front_wall("", TestPattern::Identify);
    assert_eq!(upright.get_pixel(150, 90)[0], 255, "the arrow is in the upper half");
    assert_ne!(upright.get_pixel(150, 210)[0], 255, "the lower half has no arrow");
    let rotated = render_front_wall("rotate = 90", TestPattern::Identify);
    let expected = imageops::rotate90(&upright);
    // A pixel exactly on the arrow's edge may be inside or outside.
    let value_pairs = rotated.iter().zip(expected.iter());
    let count = value_pairs.filter(|(actual, expected)| actual.abs_diff(**expected) > 3).count();
    assert!(count < 300, "{count} channel values differ");
}

#[test]
fn identify_pattern_shows_the_monitor_name() {
    let named = render_front_wall("monitor = 'DP-1'", TestPattern::Identify);
    assert_images_differ(&named, &render_front_wall("", TestPattern::Identify), 100);
}

#[test]
fn sync_pattern_advances_with_the_frame_number_and_needs_no_scene() {
    let site = TestSite::new(&format!(
        "{BOX_ROOM}[cluster]\nrate = 10\n[scene]\nfile = 'absent.glb'\n\
         [walls.front]\nresolution = [300, 300]"
    ));
    let mut images = Vec::new();
    for (time, first_column) in [("0.1", 10), ("3.1", 10), ("0.7", 70)] {
        let image = site.render(&format!("front --pattern sync --time {time}"));
        let bar_columns: Vec<u32> = (0..300).filter(|&x| image.get_pixel(x, 0)[0] > 0).collect();
        assert_eq!(bar_columns, Vec::from_iter(first_column..first_column + 10), "time {time}");
        images.push(image);
    }
    // The bar is in the same position, but the frame numbers differ.
    assert_images_differ(&images[0], &images[1], 254);
}

#[test]
fn pattern_command_fails_without_a_running_node() {
    create_room().site.assert_fails("cave pattern grid", 1, &["no node"]);
}

#[test]
fn pattern_command_rejects_an_unknown_name() {
    create_room().site.assert_fails("cave pattern grit", 2, &["grid"]);
}

#[test]
fn pattern_persists_through_a_change_of_leader() {
    let site = create_room().site;
    let first_leader = start_node(&site, "front");
    first_leader.wait_for_locked_frames(1);
    assert_eq!(site.run_json("cave pattern Grid")["pattern"], "grid");
    let follower = start_node(&site, "left");
    follower.wait_for_locked_frames(3);

    drop(first_leader);
    wait_until("a new leader", || follower.last_frame().filter(|entry| entry.leader == "left"));

    assert_eq!(site.run_json("cave status")["pattern"], "grid");
    site.run("cave pattern off");
    assert_eq!(site.run_json("cave status")["pattern"], "off");
}
