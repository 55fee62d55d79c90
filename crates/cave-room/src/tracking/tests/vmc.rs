//! The OSC conventions of VMC and VRChat.

use cave_test_support::packets::{encode_named_osc_message, encode_osc_bundle, encode_osc_message};
use glam::{DVec3, dvec3};

use super::{create_receiver, receive_packet};
use crate::tracking::{BodyRole, TrackerEvent};

const LOCAL_POSITION: [f32; 3] = [0.25, 1.75, 0.5];
const ROOM_POSITION: DVec3 = dvec3(0.25, 1.75, -0.5);

fn encode_pose(address: &str, name: &str, [x, y, z]: [f32; 3]) -> Vec<u8> {
    encode_named_osc_message(address, Some(name), &[x, y, z, 0.0, 0.0, 0.0, 1.0])
}

fn decode_head_positions(keys: &str, packets: &[Vec<u8>]) -> Vec<DVec3> {
    let receiver = &mut create_receiver(&format!("protocol = 'osc'\n{keys}"));
    let events = packets.iter().flat_map(|packet| receive_packet(receiver, 0, packet).unwrap());
    let get_position = |event| match event {
        TrackerEvent::Pose(BodyRole::Head, pose, _) => Some(pose.position),
        _ => None,
    };
    events.filter_map(get_position).collect()
}

#[test]
fn head_is_only_the_local_pose_of_the_headset() {
    let frame = [
        encode_pose("/VMC/Ext/Root/Pos", "root", [0.0; 3]),
        encode_pose("/VMC/Ext/Bone/Pos", "Head", [0.0, 0.08, 0.0]),
        encode_pose("/VMC/Ext/Con/Pos/Local", "LHR-2", [1.0; 3]),
        encode_pose("/VMC/Ext/Hmd/Pos", "LHR-1", [0.2, 1.4, 0.4]),
        encode_pose("/VMC/Ext/Hmd/Pos/Local", "LHR-1", LOCAL_POSITION),
    ];
    let packets = [&frame[..], &frame, &[encode_osc_bundle(&frame)]].concat();
    for keys in [
        "",
        "head.id = 'LHR-1'",
        "head.id = '/VMC/Ext/Hmd/Pos'",
        "head.id = '/VMC/Ext/Hmd/Pos/Local'",
    ] {
        assert_eq!(decode_head_positions(keys, &packets), [ROOM_POSITION; 3], "{keys}");
    }
}

#[test]
fn sender_without_local_poses_is_used_from_its_second_pose() {
    let packets = vec![encode_pose("/VMC/Ext/Tra/Pos", "T1", LOCAL_POSITION); 3];
    assert_eq!(decode_head_positions("head.id = 'T1'", &packets), [ROOM_POSITION; 2]);
}

#[test]
fn explicit_axes_override_those_of_the_address() {
    let packets = [encode_pose("/VMC/Ext/Hmd/Pos/Local", "LHR-1", LOCAL_POSITION)];
    let keys = "axes = { right = 'x', up = 'y', forward = '-z' }";
    assert_eq!(decode_head_positions(keys, &packets), [dvec3(0.25, 1.75, 0.5)]);
}

#[test]
fn vrchat_address_selects_the_head_and_implies_its_axes() {
    let packets = [encode_osc_message("/tracking/trackers/head/position", &LOCAL_POSITION)];
    assert_eq!(decode_head_positions("", &packets), [ROOM_POSITION]);
}
