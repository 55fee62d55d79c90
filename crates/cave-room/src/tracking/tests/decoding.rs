//! Decoding, validation and conversion to room space.

use cave_geometry::Pose;
use cave_test_support::packets::{
    NatNetLayout, VRPN_PAD, VRPN_RIG, assert_poses_near, create_sample_datagrams,
    encode_natnet_frame, encode_opentrack, encode_osc_bundle, encode_osc_message, encode_vicon,
    encode_vrpn_button, encode_vrpn_handshake, encode_vrpn_pose, encode_vrpn_stick,
    sample_head_pose,
};
use glam::{DQuat, DVec3, dvec3};
use strum::VariantArray;

use super::corruption::assert_handles_corruption;
use super::{VRPN_KEYS, create_receiver, parse_settings, receive_packet};
use crate::config::Protocol;
use crate::tracking::protocols::{PacketError, text};
use crate::tracking::{BodyRole, SampleTiming, TrackerEvent, WandInput};

fn decode_packet(keys: &str, packet: impl AsRef<[u8]>) -> Result<Vec<TrackerEvent>, PacketError> {
    receive_packet(&mut create_receiver(keys), 0, packet)
}

#[track_caller]
fn check_decodes_to_sample_head(keys: &str, packet: impl AsRef<[u8]>) {
    println!("{keys}");
    let events = decode_packet(keys, packet).unwrap();
    let [TrackerEvent::Pose(BodyRole::Head, pose, _)] = events[..] else {
        panic!("expected one head pose, got {events:?}");
    };
    assert_poses_near(pose, sample_head_pose());
}

fn create_pose_event(role: BodyRole, position: DVec3) -> TrackerEvent {
    TrackerEvent::Pose(role, Pose::at(position), SampleTiming::default())
}

#[test]
fn each_udp_protocol_decodes_to_room_space() {
    for sample in create_sample_datagrams() {
        check_decodes_to_sample_head(&sample.tracker_keys, &sample.bytes);
    }
}

#[test]
fn text_protocol_accepts_any_separators_and_letter_case() {
    let expected = create_pose_event(BodyRole::Head, dvec3(0.2, 1.7, 0.0));
    for packet in [
        "0.2 1.7 0",
        "head 0.2,1.7,0\r\n",
        " HEAD\t.2, 17e-1, +0 0 0 0 1\0",
        "\n0.2 1.7 0 0 0 0 0.999\n\n",
    ] {
        assert_eq!(decode_packet("", packet), Ok(vec![expected]), "{packet:?}");
    }
}

#[test]
fn text_packet_yields_an_event_for_each_line() {
    let expected = vec![
        create_pose_event(BodyRole::Wand, DVec3::X),
        TrackerEvent::Input(WandInput { buttons: 5, stick: [0.5, -1.0] }),
        create_pose_event(BodyRole::Head, dvec3(0.2, 1.7, 0.0)),
    ];
    assert_eq!(decode_packet("", "wand 1 0 0\ninput 5 0.5 -1\n0.2 1.7 0"), Ok(expected));
}

#[test]
fn invalid_text_packets_are_rejected_with_their_cause() {
    let malformed = decode_packet("", "?").unwrap_err();
    assert!(matches!(malformed, PacketError::Malformed(_)), "{malformed:?}");
    for (packet, expected) in [
        (&b""[..], malformed),
        (b"\xff\xfe", malformed),
        (b"1 2", malformed),
        (b"1 2 3 4", malformed),
        (b"foot 1 2 3", malformed),
        (b"0,2 1,7 0", malformed),
        (b"input -1", malformed),
        (b"1 1 1\n1 1", malformed),
        (b"nan 1 1", PacketError::NotFinite),
        (b"1 1 1 0 0 0 inf", PacketError::NotFinite),
        (b"1e999 0 0", PacketError::NotFinite),
        (b"0 1700 0", PacketError::PositionOutOfRange),
        (b"1e308 1e308 0", PacketError::PositionOutOfRange),
        (b"0 1 0 0 0 0 0", PacketError::InvalidRotation),
    ] {
        assert_eq!(decode_packet("", packet), Err(expected), "{}", packet.escape_ascii());
    }
}

#[test]
fn tracker_unit_axes_and_origin_are_converted() {
    for (keys, packet) in [
        ("units = 'mm'", "100 1700 -500 0 0.7071068 0 0.7071068"),
        ("axes = { right = 'x', up = 'z', forward = 'y' }", "0.1 0.5 1.7 0 0 0.7071068 0.7071068"),
        (
            "axes = { right = 'x', up = 'y', forward = '+z' }",
            "0.1 1.7 0.5 0 -0.7071068 0 0.7071068",
        ),
        ("position = [0, 1, 0]\nrotation = [0, 90, 0]", "0.5 0.7 0.1"),
    ] {
        check_decodes_to_sample_head(keys, packet);
        let tracker_pose = parse_settings(keys).from_room(sample_head_pose());
        check_decodes_to_sample_head(keys, text::encode_pose("head", tracker_pose));
    }
}

#[test]
fn occluded_head_is_lost_and_not_at_the_origin() {
    let zero_pose = Pose { position: DVec3::ZERO, rotation: DQuat::from_array([0.0; 4]) };
    let untracked_frame = encode_natnet_frame(NatNetLayout::Sized, 1, sample_head_pose(), false);
    for (keys, packet) in [
        ("protocol = 'dtrack'", b"fr 1\n6dcal 1\n6d 0".to_vec()),
        ("protocol = 'natnet'", untracked_frame),
        ("protocol = 'vicon'", encode_vicon("Head", [0.0; 6])),
        (VRPN_KEYS, [encode_vrpn_handshake(), encode_vrpn_pose(VRPN_RIG, 0, zero_pose)].concat()),
    ] {
        let expected = vec![TrackerEvent::Lost(BodyRole::Head)];
        assert_eq!(decode_packet(keys, packet), Ok(expected), "{keys}");
    }
}

#[test]
fn occluded_flystick_still_reports_its_input() {
    let packet = "6df2 1 1 [0 -1.000 6 2][0 0 0][0 0 0 0 0 0 0 0 0][5 0.00 -1.00]";
    let expected = vec![
        TrackerEvent::Lost(BodyRole::Wand),
        TrackerEvent::Input(WandInput { buttons: 5, stick: [0.0, -1.0] }),
    ];
    assert_eq!(decode_packet("protocol = 'dtrack'", packet), Ok(expected));
}

#[test]
fn unchanged_vrpn_stick_is_repeated_without_a_timeout() {
    let receiver = &mut create_receiver(&format!("{VRPN_KEYS}\nwand.controls = 'pad'"));
    let head_message = encode_vrpn_pose(VRPN_RIG, 0, sample_head_pose());
    let create_input = |buttons, stick| TrackerEvent::Input(WandInput { buttons, stick });

    let stream = [encode_vrpn_handshake(), encode_vrpn_stick(VRPN_PAD, [0.0, 1.0])].concat();
    assert_eq!(receive_packet(receiver, 0, stream), Ok(vec![create_input(0, [0.0, 1.0])]));
    let events = receive_packet(receiver, 9_000, &head_message).unwrap();
    assert_eq!(events[1..], [create_input(0, [0.0, 1.0])]);
    let events = receive_packet(receiver, 11_000, &head_message).unwrap();
    assert_eq!(events[1..], [create_input(0, [0.0, 1.0])]);
    let events = receive_packet(receiver, 12_000, encode_vrpn_button(VRPN_PAD, 0, true)).unwrap();
    assert_eq!(events, [create_input(1, [0.0, 1.0])]);
}

#[test]
fn corrupt_datagrams_cause_no_false_pose_or_panic() {
    for sample in create_sample_datagrams() {
        assert_handles_corruption(&parse_settings(&sample.tracker_keys), &[], &sample.bytes);
    }
}

#[test]
fn corrupt_vrpn_stream_causes_no_false_pose_or_panic() {
    let messages = [
        encode_vrpn_handshake(),
        encode_vrpn_pose(VRPN_RIG, 0, sample_head_pose()),
        encode_vrpn_stick(VRPN_RIG, [1.0; 2]),
    ];
    assert_handles_corruption(&parse_settings(VRPN_KEYS), &[], &messages.concat());
}

#[test]
fn deeply_nested_osc_bundle_is_rejected() {
    let bundle = (0..3000).fold(Vec::new(), |inner, _| encode_osc_bundle(&[inner]));
    let result = decode_packet("protocol = 'osc'", bundle);
    assert!(matches!(result, Err(PacketError::Malformed(_))), "{result:?}");
}

#[test]
fn error_names_the_protocol_of_a_mismatched_packet() {
    for sample in create_sample_datagrams() {
        let actual_protocol = parse_settings(&sample.tracker_keys).protocol;
        for &protocol in Protocol::VARIANTS {
            if protocol == actual_protocol || protocol == Protocol::Vrpn {
                continue;
            }
            let result = decode_packet(&format!("protocol = '{protocol}'"), &sample.bytes);
            assert_eq!(result, Err(PacketError::WrongProtocol(actual_protocol)), "as {protocol}");
        }
    }
}

#[test]
fn unchanged_osc_stick_times_out() {
    let receiver = &mut create_receiver("protocol = 'osc'");
    receive_packet(receiver, 0, encode_osc_message("/wand/stick", &[0.0, 1.0])).unwrap();
    for (millis, stick) in [(9_000, [0.0, 1.0]), (11_000, [0.0; 2])] {
        let events =
            receive_packet(receiver, millis, encode_osc_message("/head", &[0.0, 1.7, 0.0]));
        assert_eq!(events.unwrap()[1..], [TrackerEvent::Input(WandInput { buttons: 0, stick })]);
    }
}

#[test]
fn dtrack_6d2_yields_the_first_tracked_target_of_a_body() {
    let pose = "[100.0 1700.0 -500.0][0.7071068 0.0 0.7071068 0.0]";
    let other_pose = "[0 0 0][1 0 0 0]";
    for line in [
        format!("6d2 1 1 [0 0 1.000]{pose}"),
        format!("6d2 3 3 [0 1 1.000]{other_pose} [2 0 1.000]{other_pose} [0 0 1.000]{pose}"),
        format!("6d2 1 2 [0 0 -1.000]{other_pose} [0 1 1.000]{pose}"),
    ] {
        check_decodes_to_sample_head("protocol = 'dtrack'", format!("fr 1\r\n{line}\r\n"));
    }
}

#[test]
fn dtrack_6d2_reports_an_absent_body_as_lost_and_rejects_a_missing_block() {
    let expected = vec![TrackerEvent::Lost(BodyRole::Head)];
    assert_eq!(decode_packet("protocol = 'dtrack'", "6d2 1 0"), Ok(expected));
    let result = decode_packet("protocol = 'dtrack'", "6d2 1 1 [0 0 1.000][0 0 0]");
    assert!(matches!(result, Err(PacketError::Malformed(_))), "{result:?}");
}

/// Returns the room-space direction of the head's local `axis`.
fn decode_head_axis(keys: &str, packet: Vec<u8>, axis: DVec3) -> DVec3 {
    let events = decode_packet(keys, packet).unwrap();
    let [TrackerEvent::Pose(BodyRole::Head, pose, _)] = events[..] else {
        panic!("expected one head pose, got {events:?}");
    };
    pose.rotation * axis
}

#[test]
fn positive_opentrack_roll_tilts_the_head_to_the_left() {
    let packet = encode_opentrack([0.0, 170.0, 0.0, 0.0, 0.0, 90.0]);
    let upward = decode_head_axis("protocol = 'opentrack'", packet, DVec3::Y);
    assert!(upward.abs_diff_eq(DVec3::NEG_X, 1e-9), "{upward}");
}

#[test]
fn vicon_angles_are_intrinsic_xyz() {
    let [x, y, z] = [0.3_f64, -0.7, 1.1];
    let packet = encode_vicon("head", [0.0, 1700.0, 0.0, x, y, z]);
    let keys = "protocol = 'vicon'\naxes = { right = 'x', up = 'y', forward = '-z' }";
    // This is the last column of Rx * Ry * Rz, which no other order has.
    let expected = dvec3(y.sin(), -x.sin() * y.cos(), x.cos() * y.cos());
    let actual = decode_head_axis(keys, packet, DVec3::Z);
    assert!(actual.abs_diff_eq(expected, 1e-9), "expected {expected}, got {actual}");
}
