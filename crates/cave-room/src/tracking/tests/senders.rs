//! The selection of one sender at a time.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use cave_test_support::assertions::assert_contains_all;

use super::create_pipeline;
use crate::tracking::protocols::PacketError;
use crate::tracking::{Packet, TrackerDiagnostic, TrackerPipeline};

const LISTEN_KEY: &str = "listen = '0.0.0.0:5000'";
const TRACKER: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));
const OTHER: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 3));
const POSE: &str = "0 1.7 0";
const ROOM_POSE: &str = "room\n0 1.7 0";

fn receive_from(
    pipeline: &mut TrackerPipeline,
    millis: u64,
    sender: IpAddr,
    text: &str,
) -> Result<(), PacketError> {
    let packet = Packet::Datagram { sender, bytes: text.as_bytes() };
    pipeline.handle_packet(Duration::from_millis(millis), packet, &mut Vec::new())
}

#[test]
fn second_sender_is_counted_and_named_until_the_first_is_silent() {
    let pipeline = &mut create_pipeline(LISTEN_KEY);
    receive_from(pipeline, 0, TRACKER, POSE).unwrap();
    for packet in [POSE, ROOM_POSE, POSE] {
        let result = receive_from(pipeline, 1900, OTHER, packet);
        assert_eq!(result, Err(PacketError::OtherSenderActive(TRACKER)));
    }
    assert_eq!(pipeline.estimate_motions().head.unwrap().received_at, Duration::ZERO);
    let diagnostics = TrackerDiagnostic::diagnose(pipeline, Duration::from_millis(1900));
    assert_contains_all(&diagnostics[0].message, &["127.0.0.3 (3 so far)"]);

    receive_from(pipeline, 2000, OTHER, POSE).unwrap();
    assert_eq!(
        receive_from(pipeline, 2010, TRACKER, POSE),
        Err(PacketError::OtherSenderActive(OTHER))
    );
}

#[test]
fn sender_without_the_head_or_the_wand_does_not_exclude_the_tracker() {
    let pipeline = &mut create_pipeline(&format!("protocol = 'dtrack'\n{LISTEN_KEY}"));
    receive_from(pipeline, 0, OTHER, "noise").unwrap_err();
    receive_from(pipeline, 0, OTHER, "fr 1").unwrap();
    receive_from(pipeline, 10, TRACKER, "6d2 1 1 [0 0 1][0 1700 0][1 0 0 0]").unwrap();
}

#[test]
fn listed_senders_are_combined_but_not_with_a_replay() {
    let pipeline = &mut create_pipeline(&format!("{LISTEN_KEY}\nfrom = ['{TRACKER}', '{OTHER}']"));
    receive_from(pipeline, 0, TRACKER, POSE).unwrap();
    receive_from(pipeline, 10, OTHER, "input 1").unwrap();
    assert_eq!(
        receive_from(pipeline, 20, OTHER, ROOM_POSE),
        Err(PacketError::OtherSenderActive(TRACKER))
    );
}

#[test]
fn senders_on_loopback_are_combined() {
    let pipeline = &mut create_pipeline("");
    receive_from(pipeline, 0, TRACKER, POSE).unwrap();
    receive_from(pipeline, 10, OTHER, ROOM_POSE).unwrap();
}

#[test]
fn tracker_that_has_lost_its_bodies_does_not_exclude_a_replay() {
    let pipeline = &mut create_pipeline(&format!("protocol = 'dtrack'\n{LISTEN_KEY}"));
    receive_from(pipeline, 0, TRACKER, "6d2 1 1 [0 0 1][0 1700 0][1 0 0 0]").unwrap();
    receive_from(pipeline, 1900, TRACKER, "fr 1").unwrap();
    receive_from(pipeline, 2100, OTHER, ROOM_POSE).unwrap();
}
