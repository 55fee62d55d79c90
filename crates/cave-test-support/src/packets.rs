//! Encoders for the packets of each tracker protocol.

use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::FRAC_PI_2;
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::BufMut;
use cave_geometry::Pose;
use glam::{DMat3, DQuat, dvec3};

/// Returns `x y z qx qy qz qw`.
fn flatten_pose(pose: Pose) -> impl Iterator<Item = f64> {
    pose.position.to_array().into_iter().chain(pose.rotation.to_array())
}

/// Returns `pose` with its position converted from metres to millimetres.
pub fn to_millimetres(pose: Pose) -> Pose {
    Pose { position: pose.position * 1e3, ..pose }
}

/// Encodes DTrack's position and rotation matrix blocks. `angles` is appended to the position.
pub fn encode_dtrack_blocks(pose: Pose, angles: &str) -> String {
    let format_numbers = |numbers: &[f64]| {
        let fields: Vec<String> = numbers.iter().map(|number| format!("{number:.6}")).collect();
        fields.join(" ")
    };
    let position = format_numbers(&pose.position.to_array());
    let matrix = format_numbers(&DMat3::from_quat(pose.rotation).to_cols_array());
    format!("[{position}{angles}][{matrix}]")
}

/// Encodes a DTrack frame with one body.
pub fn encode_dtrack_body(id: u32, pose: Pose) -> String {
    format!("fr 1\r\n6d 1 [{id} 1.000]{}\r\n", encode_dtrack_blocks(pose, " 0 0 0"))
}

/// Encodes the DTrack line of Flystick 0, with a button mask and the stick's deflection.
pub fn encode_dtrack_flystick(pose: Pose, buttons: u32, [x, y]: [f64; 2]) -> String {
    format!("6df2 1 1 [0 1.000 6 2]{}[{buttons} {x} {y}]\r\n", encode_dtrack_blocks(pose, ""))
}

/// Encodes an OSC message with `f32` arguments.
pub fn encode_osc_message(address: &str, numbers: &[f32]) -> Vec<u8> {
    encode_named_osc_message(address, None, numbers)
}

/// Encodes an OSC message whose `f32` arguments follow the string `name`, as in the VMC protocol.
pub fn encode_named_osc_message(address: &str, name: Option<&str>, numbers: &[f32]) -> Vec<u8> {
    let type_tags = format!(",{}{}", name.map_or("", |_| "s"), "f".repeat(numbers.len()));
    let mut packet = Vec::new();
    for text in [address, &type_tags].into_iter().chain(name) {
        packet.put_slice(text.as_bytes());
        packet.put_bytes(0, 4 - text.len() % 4);
    }
    for &number in numbers {
        packet.put_f32(number);
    }
    packet
}

/// Encodes an OSC bundle of messages or other bundles.
pub fn encode_osc_bundle(elements: &[Vec<u8>]) -> Vec<u8> {
    let mut packet = b"#bundle\0\0\0\0\0\0\0\0\x01".to_vec();
    for element in elements {
        packet.put_u32(element.len() as u32);
        packet.put_slice(element);
    }
    packet
}

/// Encodes opentrack's position in centimetres, then yaw, pitch and roll in degrees.
pub fn encode_opentrack(numbers: [f64; 6]) -> Vec<u8> {
    numbers.map(f64::to_le_bytes).concat()
}

/// Encodes a Vicon frame with one object: a position in millimetres, then Euler angles in radians.
pub fn encode_vicon(name: &str, numbers: [f64; 6]) -> Vec<u8> {
    let frame_and_item_header = [1, 0, 0, 0, 1, 0, 72, 0];
    let padded_name = format!("{name:\0<24}");
    let pose = numbers.map(f64::to_le_bytes).concat();
    [&frame_and_item_header, padded_name.as_bytes(), &pose].concat()
}

/// Encodes a FreeD D1 message from pan, tilt and roll in degrees, and a position in millimetres.
pub fn encode_freed(angles: [i64; 3], position: [i64; 3]) -> Vec<u8> {
    let mut packet = vec![0xd1, 1];
    for degrees in angles {
        packet.put_int(degrees * 32768, 3);
    }
    for millimetres in position {
        packet.put_int(millimetres * 64, 3);
    }
    packet.resize(28, 0);
    let checksum = packet.iter().fold(0x40_u8, |remainder, &byte| remainder.wrapping_sub(byte));
    packet.push(checksum);
    packet
}

/// The id of NatNet's connect request.
pub const NATNET_CONNECT: u8 = 0;
/// The id of NatNet's request for the model definitions.
pub const NATNET_REQUEST_MODELS: u8 = 4;
/// The id of NatNet's keep-alive message.
pub const NATNET_KEEP_ALIVE: u8 = 10;

/// The layout of a NatNet frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NatNetLayout {
    /// NatNet 3.0.
    Unsized,
    /// NatNet 4.1, in which each section states its size.
    Sized,
}

fn encode_natnet_message(message_id: u16, payload: &[u8]) -> Vec<u8> {
    [&message_id.to_le_bytes(), &(payload.len() as u16).to_le_bytes(), payload].concat()
}

/// Encodes a NatNet frame with one rigid body.
pub fn encode_natnet_frame(layout: NatNetLayout, id: u32, pose: Pose, is_tracked: bool) -> Vec<u8> {
    const RIGID_BODY_SECTION: u32 = 2;
    let is_sized = layout == NatNetLayout::Sized;
    let section_count = if is_sized { 8 } else { 7 };
    let trailer_size = if is_sized { 54 } else { 46 };
    let mut rigid_body = id.to_le_bytes().to_vec();
    for number in flatten_pose(pose).chain([0.0]) {
        rigid_body.put_f32_le(number as f32);
    }
    rigid_body.put_u16_le(is_tracked.into());

    let mut payload = vec![0; 4];
    for section in 0..section_count {
        let items: &[u8] = if section == RIGID_BODY_SECTION { &rigid_body } else { &[] };
        payload.put_u32_le((!items.is_empty()).into());
        if is_sized {
            payload.put_u32_le(items.len() as u32);
        }
        payload.put_slice(items);
    }
    payload.put_bytes(0, trailer_size);
    encode_natnet_message(7, &payload)
}

/// Encodes the server info of NatNet 4.1. Without `multicast_group`, it announces unicast.
pub fn encode_natnet_server_info(multicast_group: Option<SocketAddrV4>) -> Vec<u8> {
    let group = multicast_group.unwrap_or(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0));
    let ticks_per_second = 1000;
    let mut payload = vec![0; 260];
    payload.put_slice(&[4, 1, 0, 0]);
    payload.put_u64_le(ticks_per_second);
    payload.put_u16_le(group.port());
    payload.put_u8(multicast_group.is_some().into());
    payload.put_slice(&group.ip().octets());
    encode_natnet_message(1, &payload)
}

/// Encodes NatNet 4.1 model definitions with one rigid body.
pub fn encode_natnet_models(id: u32, name: &str) -> Vec<u8> {
    let definition = [name.as_bytes(), &[0], &id.to_le_bytes(), &[0; 20]].concat();
    let count_type_and_size = [1, 1, definition.len() as u32].map(u32::to_le_bytes).concat();
    encode_natnet_message(5, &[count_type_and_size, definition].concat())
}

/// The sender id of the VRPN device `Rig` in [`encode_vrpn_handshake`].
pub const VRPN_RIG: i32 = 0;
/// The sender id of the VRPN device `Pad` in [`encode_vrpn_handshake`].
pub const VRPN_PAD: i32 = 1;
const VRPN_POSE_TYPE: i32 = 0;
const VRPN_BUTTON_TYPE: i32 = 1;
const VRPN_ANALOG_TYPE: i32 = 2;

fn encode_vrpn_message(sender_id: i32, type_id: i32, payload: &[u8]) -> Vec<u8> {
    let length = 24 + payload.len();
    let mut message = [length as i32, 0, 0, sender_id, type_id, 0].map(i32::to_be_bytes).concat();
    message.put_slice(payload);
    message.resize(length.next_multiple_of(8), 0xee);
    message
}

/// Encodes a VRPN server's cookie, and the names of its two devices and three message types.
pub fn encode_vrpn_handshake() -> Vec<u8> {
    const SENDER_DESCRIPTION: i32 = -1;
    const TYPE_DESCRIPTION: i32 = -2;
    let mut stream = b"vrpn: ver. 07.35  0\0\0\0\0\0".to_vec();
    for (description_type, id, name) in [
        (SENDER_DESCRIPTION, VRPN_RIG, "Rig"),
        (SENDER_DESCRIPTION, VRPN_PAD, "Pad"),
        (TYPE_DESCRIPTION, VRPN_POSE_TYPE, "vrpn_Tracker Pos_Quat"),
        (TYPE_DESCRIPTION, VRPN_BUTTON_TYPE, "vrpn_Button Change"),
        (TYPE_DESCRIPTION, VRPN_ANALOG_TYPE, "vrpn_Analog Channel"),
    ] {
        let payload = [&(name.len() as u32 + 1).to_be_bytes(), name.as_bytes(), &[0]].concat();
        stream.extend(encode_vrpn_message(id, description_type, &payload));
    }
    stream
}

/// Encodes the pose of one sensor of a VRPN device.
pub fn encode_vrpn_pose(device_id: i32, sensor_index: u32, pose: Pose) -> Vec<u8> {
    let mut payload = [sensor_index, 0].map(u32::to_be_bytes).concat();
    payload.extend(flatten_pose(pose).flat_map(f64::to_be_bytes));
    encode_vrpn_message(device_id, VRPN_POSE_TYPE, &payload)
}

/// Encodes the change of one button of a VRPN device.
pub fn encode_vrpn_button(device_id: i32, button_index: u32, is_pressed: bool) -> Vec<u8> {
    let payload = [button_index, is_pressed.into()].map(u32::to_be_bytes).concat();
    encode_vrpn_message(device_id, VRPN_BUTTON_TYPE, &payload)
}

/// Encodes two analog channels of a VRPN device.
pub fn encode_vrpn_stick(device_id: i32, [x, y]: [f64; 2]) -> Vec<u8> {
    encode_vrpn_message(device_id, VRPN_ANALOG_TYPE, &[2.0, x, y].map(f64::to_be_bytes).concat())
}

/// A datagram that reports [`sample_head_pose`].
pub struct SampleDatagram {
    /// The keys under `[tracker]` with which it decodes to that pose.
    pub tracker_keys: String,
    /// The payload.
    pub bytes: Vec<u8>,
}

/// Returns a room-space head pose that is rotated 90° to the left.
pub fn sample_head_pose() -> Pose {
    Pose { position: dvec3(0.1, 1.7, -0.5), rotation: DQuat::from_rotation_y(FRAC_PI_2) }
}

/// Returns at least one datagram of each UDP protocol.
pub fn create_sample_datagrams() -> Vec<SampleDatagram> {
    let head = sample_head_pose();
    let z_up_head =
        Pose { position: dvec3(100.0, 500.0, 1700.0), rotation: DQuat::from_rotation_z(FRAC_PI_2) };
    let osc_pose = [0.1, 1.7, -0.5, 0.0, FRAC_1_SQRT_2, 0.0, FRAC_1_SQRT_2];
    let unity_bundle = encode_osc_bundle(&[
        encode_osc_message("/t/head/rotation", &[0.0, -90.0, 0.0]),
        encode_osc_message("/t/head/position", &[0.1, 1.7, 0.5]),
    ]);
    let y_up_axes = "axes = { right = 'x', up = 'y', forward = '-z' }";
    let z_up_axes = "axes = { right = 'x', up = 'z', forward = 'y' }";
    let unity_keys = "head.id = '/t/head'\naxes = { right = 'x', up = 'y', forward = 'z' }";
    let vicon_pose = [100.0, 500.0, 1700.0, 0.0, 0.0, FRAC_PI_2];
    let create_sample = |protocol: &str, keys: &str, bytes: Vec<u8>| SampleDatagram {
        tracker_keys: format!("protocol = '{protocol}'\n{keys}\n"),
        bytes,
    };
    vec![
        create_sample("text", "", b"0.1 1.7 -0.5 0 0.7071068 0 0.7071068".into()),
        create_sample("dtrack", y_up_axes, encode_dtrack_body(0, to_millimetres(head)).into()),
        create_sample("dtrack", z_up_axes, encode_dtrack_body(0, z_up_head).into()),
        create_sample("natnet", "", encode_natnet_frame(NatNetLayout::Unsized, 7, head, true)),
        create_sample(
            "natnet",
            "head.id = 12",
            encode_natnet_frame(NatNetLayout::Sized, 12, head, true),
        ),
        create_sample("osc", "", encode_osc_message("/head", &osc_pose)),
        create_sample("osc", unity_keys, unity_bundle),
        create_sample("opentrack", "", encode_opentrack([-10.0, 170.0, -50.0, -90.0, 0.0, 0.0])),
        create_sample("freed", "", encode_freed([-90, 0, 0], [100, 500, 1700])),
        create_sample("vicon", "head.id = 'glasses'", encode_vicon("Glasses", vicon_pose)),
    ]
}

/// Asserts that two poses agree to 10 µm and 10 µrad.
#[track_caller]
pub fn assert_poses_near(actual: Pose, expected: Pose) {
    let is_position_near = actual.position.abs_diff_eq(expected.position, 1e-5);
    assert!(is_position_near, "expected {expected:?}, got {actual:?}");
    let angle = actual.rotation.normalize().angle_between(expected.rotation);
    assert!(angle < 1e-5, "expected {expected:?}, got {actual:?}, which differs by {angle} rad");
}
