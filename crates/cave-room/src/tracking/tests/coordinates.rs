//! Poses in the wrong unit or axes produce no motion estimate.

use cave_geometry::Pose;
use cave_test_support::packets::{encode_dtrack_body, encode_dtrack_flystick};
use glam::DVec3;

use super::{create_pipeline, receive_datagram};
use crate::config::tests::parse_config;
use crate::tracking::TrackerPipeline;

const Y_UP_KEY: &str = "axes = { right = 'x', up = 'y', forward = '-z' }";
const Z_UP_KEY: &str = "axes = { right = 'x', up = 'z', forward = 'y' }";
/// In millimetres. With Y up, it is also the position of a viewer who crouches.
const Z_UP_POSITION: [f64; 3] = [200.0, 500.0, 1700.0];
const Y_UP_POSITION: [f64; 3] = [200.0, 1700.0, 0.0];
/// At eye height with either up axis.
const AMBIGUOUS_POSITION: [f64; 3] = [200.0, 1200.0, 1700.0];

/// Sends a DTrack head and wand at each of `positions`, and returns whether each was used.
fn list_used_positions(keys: &str, positions: &[[f64; 3]]) -> Vec<bool> {
    let mut pipeline = create_pipeline(&format!("protocol = 'dtrack'\n{keys}"));
    let mut results = Vec::new();
    for (index, &position) in positions.iter().enumerate() {
        let pose = Pose::at(DVec3::from_array(position));
        let packet = encode_dtrack_body(0, pose) + &encode_dtrack_flystick(pose, 0, [0.0; 2]);
        receive_datagram(&mut pipeline, index as u64 * 1000, packet.as_bytes()).unwrap();
        let motions = pipeline.estimate_motions();
        assert_eq!(motions.head.is_some(), motions.wand.is_some(), "{position:?}");
        results.push(motions.head.is_some());
    }
    results
}

#[test]
fn z_up_poses_are_not_used_until_a_position_fits_only_y_up() {
    let positions = [Z_UP_POSITION, AMBIGUOUS_POSITION, Y_UP_POSITION, AMBIGUOUS_POSITION];
    assert_eq!(list_used_positions("", &positions), [false, false, true, true]);
}

#[test]
fn explicit_axes_are_overruled_only_by_a_head_outside_the_room() {
    assert_eq!(list_used_positions(Y_UP_KEY, &[Z_UP_POSITION]), [true]);
    assert_eq!(list_used_positions(Z_UP_KEY, &[Z_UP_POSITION, Y_UP_POSITION]), [true, false]);
}

#[test]
fn crouching_is_tracked_once_a_moving_head_has_confirmed_the_axes() {
    let walk = [Y_UP_POSITION, [-400.0, 1700.0, 0.0], Z_UP_POSITION];
    assert_eq!(list_used_positions("", &walk), [true; 3]);
    let rest = [Y_UP_POSITION, Y_UP_POSITION, Z_UP_POSITION];
    assert_eq!(list_used_positions("", &rest), [true, true, false]);
}

#[test]
fn poses_in_another_unit_are_not_used() {
    for position in [[0.2, 1.7, 0.0], [20.0, 170.0, 0.0]] {
        assert_eq!(list_used_positions("", &[position]), [false], "{position:?}");
    }
}

#[test]
fn head_behind_a_wall_is_used_if_no_other_coordinates_fit() {
    assert_eq!(list_used_positions("", &[[-1800.0, 1700.0, 0.0]]), [true]);
}

#[test]
fn viewer_who_steps_back_from_a_single_wall_is_tracked() {
    for keys in ["", Y_UP_KEY] {
        let mut pipeline = TrackerPipeline::new(&parse_config(&format!(
            "[room]\nwidth = 4\ndepth = 4\nheight = 3\n[walls.front]\n\
             [tracker]\nprotocol = 'dtrack'\n{keys}"
        )));
        // With Z up, this position would be at eye height too, and nearer to the wall.
        let packet = encode_dtrack_body(0, Pose::at(DVec3::new(0.0, 1700.0, 1200.0)));
        receive_datagram(&mut pipeline, 0, packet.as_bytes()).unwrap();
        assert!(pipeline.estimate_motions().head.is_some(), "{keys}");
    }
}
