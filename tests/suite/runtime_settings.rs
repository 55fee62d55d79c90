//! `cave set` in a running room.

use crate::cluster_fixture::{TestRoom, start_node};
use crate::support::{send_udp, wait_until_true};
use crate::triangle_room::create_triangle_room;

#[test]
fn frozen_head_ignores_the_tracker_until_it_is_unfrozen() {
    let TestRoom { site, tracker_address, .. } = create_triangle_room();
    let node = start_node(&site, "front");
    let send_head = |x: f64| send_udp(tracker_address, format!("{x} 1.7 0"));
    let move_head_to = |x: f64| {
        wait_until_true(&format!("the head to reach x = {x}"), || {
            send_head(x);
            node.last_frame().is_some_and(|entry| (entry.head.x - x).abs() < 1e-6)
        });
    };
    move_head_to(0.5);

    assert_eq!(site.run_json("cave set --frozen on")["frozen"], true);
    for _ in 0..10 {
        send_head(-0.5);
        node.wait_for_locked_frames(1);
    }
    let head = node.last_frame().unwrap().head;
    assert!((head.x - 0.5).abs() < 1e-3, "the head moved to {head}");

    site.run("cave set --frozen off");
    move_head_to(-0.5);
}

#[test]
fn status_reports_the_stereo_settings() {
    let site = create_triangle_room().site;
    let node = start_node(&site, "front");
    node.wait_for_locked_frames(1);
    site.run("cave set --swap-eyes on --eye-separation 40mm");
    let status = site.run_json("cave status");
    assert_eq!(status["swap_eyes"], true);
    assert_eq!(status["eye_separation_mm"], 40.0);
}

#[test]
fn unknown_viewpoint_is_rejected_with_the_valid_names() {
    let site = create_triangle_room().site;
    let node = start_node(&site, "front");
    node.wait_for_locked_frames(1);
    site.assert_fails("cave set --viewpoint attic", 2, &["attic", "start"]);
}
