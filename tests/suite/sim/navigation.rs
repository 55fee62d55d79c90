//! Navigation in the simulator, with the keys that emulate the wand.

use glam::{DVec3, dvec3};
use serde_json::{Value, json};

use super::fixture::{create_marker_site, parse_value, render_sim};
use crate::support::{TestSite, compute_max_difference};

/// Creates a room with one marker behind the viewer, and a viewpoint that has it in front.
fn create_site() -> TestSite {
    let site = create_marker_site(&[dvec3(0.0, 1.5, 3.0)]);
    site.append_to_config("[[viewpoints]]\nposition = [0, 0, 6]\n");
    site
}

fn run_keys(site: &TestSite, arguments: &str) -> Value {
    render_sim(site, &format!("--size 64x64 --view unfolded --keys {arguments}")).report
}

#[test]
fn next_button_moves_the_room_to_the_next_viewpoint() {
    let site = create_site();
    let before = run_keys(&site, "h");
    assert_eq!(before["viewpoint"]["position"], json!([0.0, 0.0, 0.0]));
    assert_eq!(before["walls"]["front"]["drawn"], 0);
    let after = run_keys(&site, "h2");
    assert_eq!(after["viewpoint"]["position"], json!([0.0, 0.0, 6.0]));
    assert_eq!(after["walls"]["front"]["drawn"], 1);
}

#[test]
fn reset_button_returns_to_the_start() {
    let report = run_keys(&create_site(), "h24");
    assert_eq!(report["viewpoint"]["position"], json!([0.0, 0.0, 0.0]));
}

#[test]
fn stick_key_flies_forward_for_a_quarter_of_a_second() {
    let site = create_site();
    site.append_to_config("[navigation]\nspeed = 1\n");
    let report = run_keys(&site, "hy --frames 30");
    let position: DVec3 = parse_value(&report["viewpoint"]["position"]);
    // The pulse may last one frame longer.
    assert!(position.abs_diff_eq(dvec3(0.0, 0.0, -0.26), 0.015), "the room is at {position}");
}

#[test]
fn stick_key_turns_left() {
    let report = run_keys(&create_site(), "hz --frames 5");
    let rotation: DVec3 = parse_value(&report["viewpoint"]["rotation"]);
    assert!(rotation.y > 0.0, "the room's rotation is {rotation}");
}

/// Moving the room must look the same as moving the scene in the opposite direction.
#[test]
fn walls_move_with_the_room_in_the_outside_view() {
    let navigated = render_sim(&create_site(), "--size 200x150 --keys h2").image;
    let shifted_site = create_marker_site(&[dvec3(0.0, 1.5, -3.0)]);
    let shifted = render_sim(&shifted_site, "--size 200x150 --keys h").image;
    let difference = compute_max_difference(&navigated, &shifted);
    assert!(difference <= 2, "the images differ by {difference}");
}
