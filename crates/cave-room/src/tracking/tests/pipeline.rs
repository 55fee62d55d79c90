//! The pipeline's sender filter, motion estimates and server sessions, on a virtual clock.

use std::iter;
use std::time::Duration;

use cave_test_support::packets::{
    NATNET_CONNECT, NATNET_KEEP_ALIVE, NATNET_REQUEST_MODELS, NatNetLayout, VRPN_RIG,
    encode_natnet_frame, encode_natnet_models, encode_natnet_server_info, encode_vrpn_button,
    encode_vrpn_handshake, encode_vrpn_stick, sample_head_pose,
};
use glam::dvec3;

use super::{SENDER, VRPN_KEYS, create_pipeline, receive_datagram};
use crate::tracking::protocols::PacketError;
use crate::tracking::{
    BodyMotions, NatNetClientEvent, Packet, TrackerEvent, TrackerPipeline, WandInput,
};

/// Returns the message ids of all pending NatNet requests.
fn drain_request_ids(pipeline: &mut TrackerPipeline) -> Vec<u8> {
    iter::from_fn(|| pipeline.poll_transmit()).map(|request| request[0]).collect()
}

/// Asserts that the next deadline is at `millis`, and advances the pipeline to it.
#[track_caller]
fn advance_to_deadline(pipeline: &mut TrackerPipeline, millis: u64) {
    assert_eq!(pipeline.poll_timeout(), Some(Duration::from_millis(millis)));
    pipeline.handle_timeout(Duration::from_millis(millis));
}

/// Returns a pipeline that has sent its connect request at time 0.
fn start_natnet_session() -> TrackerPipeline {
    let mut pipeline = create_pipeline("protocol = 'natnet'\nserver = 'localhost'");
    pipeline.handle_connect(Duration::ZERO, SENDER);
    assert_eq!(drain_request_ids(&mut pipeline), [NATNET_CONNECT]);
    pipeline
}

/// Returns a pipeline that has received the server info and the model definitions at time 0.
fn establish_natnet_session() -> TrackerPipeline {
    let mut pipeline = start_natnet_session();
    receive_datagram(&mut pipeline, 0, &encode_natnet_server_info(None)).unwrap();
    let expected_event = NatNetClientEvent::Connected { multicast_group: None };
    assert_eq!(pipeline.poll_natnet_event(), Some(expected_event));
    assert_eq!(drain_request_ids(&mut pipeline), [NATNET_KEEP_ALIVE, NATNET_REQUEST_MODELS]);
    receive_datagram(&mut pipeline, 0, &encode_natnet_models(1, "Head")).unwrap();
    pipeline
}

#[test]
fn pose_packet_updates_the_motion_of_its_role() {
    let mut pipeline = create_pipeline("");
    receive_datagram(&mut pipeline, 40, b"wand 0.5 1 0").unwrap();
    let motions = pipeline.estimate_motions();
    assert_eq!(motions.head, None);
    let wand = motions.wand.unwrap();
    assert_eq!(wand.motion.measured.position, dvec3(0.5, 1.0, 0.0));
    assert_eq!(wand.received_at, Duration::from_millis(40));
}

#[test]
fn datagram_from_an_unlisted_sender_is_dropped() {
    let mut pipeline = create_pipeline("from = ['127.0.0.2']");
    assert_eq!(receive_datagram(&mut pipeline, 0, b"0 1.7 0"), Err(PacketError::SenderNotAllowed));
    assert_eq!(pipeline.estimate_motions(), BodyMotions::default());
}

#[test]
fn room_space_text_is_accepted_in_any_protocol() {
    for keys in ["protocol = 'dtrack'", VRPN_KEYS] {
        let mut pipeline = create_pipeline(keys);
        receive_datagram(&mut pipeline, 0, b"room\n0 1.7 0").unwrap();
        let position = pipeline.estimate_motions().head.map(|head| head.motion.measured.position);
        assert_eq!(position, Some(dvec3(0.0, 1.7, 0.0)), "{keys}");
    }
}

#[test]
fn vrpn_session_transmits_one_cookie() {
    let mut pipeline = create_pipeline(VRPN_KEYS);
    assert_eq!(pipeline.poll_transmit(), None);
    pipeline.handle_connect(Duration::ZERO, SENDER);
    let cookie = pipeline.poll_transmit().unwrap();
    assert!(cookie.starts_with(b"vrpn: ver. 07."), "{}", cookie.escape_ascii());
    assert_eq!(pipeline.poll_transmit(), None);
}

#[test]
fn vrpn_reconnect_releases_pressed_buttons() {
    let mut pipeline = create_pipeline("protocol = 'vrpn'\nserver = 'Rig@localhost'");
    for button_index in [0, 3] {
        pipeline.handle_connect(Duration::ZERO, SENDER);
        let stream =
            [encode_vrpn_handshake(), encode_vrpn_button(VRPN_RIG, button_index, true)].concat();
        let mut events = Vec::new();
        pipeline.handle_packet(Duration::ZERO, Packet::Stream(&stream), &mut events).unwrap();
        let expected = WandInput { buttons: 1 << button_index, stick: [0.0; 2] };
        assert_eq!(events, [TrackerEvent::Input(expected)]);
        pipeline.handle_disconnect();
    }
}

#[test]
fn natnet_connect_times_out_without_server_info() {
    let mut pipeline = start_natnet_session();
    pipeline.handle_timeout(Duration::from_millis(999));
    assert_eq!(pipeline.poll_natnet_event(), None);
    advance_to_deadline(&mut pipeline, 1000);
    assert_eq!(pipeline.poll_natnet_event(), Some(NatNetClientEvent::ConnectTimedOut));
    assert_eq!(pipeline.poll_timeout(), None);
}

#[test]
fn natnet_session_sends_a_keep_alive_each_second_while_frames_arrive() {
    let mut pipeline = establish_natnet_session();
    let frame = encode_natnet_frame(NatNetLayout::Sized, 1, sample_head_pose(), true);
    for start_millis in [0, 1000, 2000] {
        advance_to_deadline(&mut pipeline, start_millis + 250);
        receive_datagram(&mut pipeline, start_millis + 500, &frame).unwrap();
        advance_to_deadline(&mut pipeline, start_millis + 1000);
        assert_eq!(drain_request_ids(&mut pipeline), [NATNET_KEEP_ALIVE]);
        assert_eq!(pipeline.poll_natnet_event(), None);
    }
}

#[test]
fn natnet_session_ends_if_only_replies_arrive() {
    let mut pipeline = establish_natnet_session();
    advance_to_deadline(&mut pipeline, 250);
    advance_to_deadline(&mut pipeline, 1000);
    assert_eq!(pipeline.poll_natnet_event(), Some(NatNetClientEvent::StreamTimedOut));
    assert_eq!(pipeline.poll_transmit(), None);
}

#[test]
fn vrpn_stick_is_held_without_any_report_until_the_connection_ends() {
    let mut pipeline = create_pipeline("protocol = 'vrpn'\nserver = 'Rig@localhost'");
    pipeline.handle_connect(Duration::ZERO, SENDER);
    let stream = [encode_vrpn_handshake(), encode_vrpn_stick(VRPN_RIG, [0.0, 1.0])].concat();
    pipeline.handle_packet(Duration::ZERO, Packet::Stream(&stream), &mut Vec::new()).unwrap();
    let now = Duration::from_secs(3600);
    let expected = TrackerEvent::Input(WandInput { buttons: 0, stick: [0.0, 1.0] });
    assert_eq!(pipeline.repeat_held_input(now), Some(expected));
    pipeline.handle_disconnect();
    assert_eq!(pipeline.repeat_held_input(now), None);
}
