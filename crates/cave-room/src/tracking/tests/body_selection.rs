//! The assignment of bodies to the head and the wand.

use cave_geometry::Pose;
use cave_test_support::packets::{
    assert_poses_near, encode_dtrack_body, encode_dtrack_flystick, encode_osc_message,
    encode_vicon, sample_head_pose, to_millimetres,
};
use glam::{DVec3, dvec3};

use super::{create_receiver, receive_packet};
use crate::tracking::{BodyRole, TrackerEvent};

#[test]
fn dtrack_body_and_flystick_with_one_number_are_distinct() {
    let receiver = &mut create_receiver(
        "protocol = 'dtrack'\nhead = { id = 0, offset = [0, 0, '-10 cm'] }\nwand.id = 0",
    );
    let flystick_line = encode_dtrack_flystick(to_millimetres(Pose::at(DVec3::X)), 0, [0.0; 2]);
    let events = receive_packet(receiver, 0, &flystick_line).unwrap();
    let [TrackerEvent::Pose(BodyRole::Wand, ..), TrackerEvent::Input(_)] = events[..] else {
        panic!("expected the wand and its input, got {events:?}");
    };

    let packet = encode_dtrack_body(0, to_millimetres(sample_head_pose())) + &flystick_line;
    let events = receive_packet(receiver, 10, packet).unwrap();
    let [
        TrackerEvent::Pose(BodyRole::Head, eye_pose, _),
        TrackerEvent::Pose(BodyRole::Wand, tip_pose, _),
        TrackerEvent::Input(_),
    ] = events[..]
    else {
        panic!("expected the head, the wand and its input, got {events:?}");
    };
    assert_poses_near(eye_pose, Pose { position: dvec3(0.0, 1.7, -0.5), ..sample_head_pose() });
    assert_poses_near(tip_pose, Pose::at(DVec3::X));
}

#[test]
fn sole_body_other_than_the_wand_is_the_head() {
    let receiver = &mut create_receiver("protocol = 'vicon'");
    for (name, expected_role) in
        [("Glasses", BodyRole::Head), ("Wand", BodyRole::Wand), ("Glasses", BodyRole::Head)]
    {
        let events = receive_packet(receiver, 0, encode_vicon(name, [1.0; 6])).unwrap();
        let [TrackerEvent::Pose(role, ..)] = events[..] else {
            panic!("expected one pose for {name}, got {events:?}");
        };
        assert_eq!(role, expected_role, "{name}");
    }
}

#[test]
fn eviction_limits_the_body_count_and_keeps_the_head() {
    let receiver = &mut create_receiver("protocol = 'osc'");
    receive_packet(receiver, 0, encode_osc_message("/head", &[0.0, 1.0, 0.0])).unwrap();
    for index in 1..1000 {
        receive_packet(receiver, index, encode_osc_message(&format!("/{index}"), &[0.0; 3]))
            .unwrap();
    }
    assert_eq!(receiver.body_table.bodies.len(), 256);
    let head_id = receiver.body_table.body_for_role(BodyRole::Head).map(|(id, _)| id.to_string());
    assert_eq!(head_id.as_deref(), Some("/head"));
}
