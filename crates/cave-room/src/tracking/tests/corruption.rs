//! Checks a decoder against truncated and mutated copies of a packet.
//!
//! The corpus tests include this file too, so it takes the crate's types from its parent module.

use std::time::Duration;

use fastrand::Rng;

use super::{BodyUpdate, Decoder, Protocol, TrackerEvent, TrackerReceiver, TrackerSettings};

const MUTATION_COUNT: usize = 300;

/// Asserts that corrupt copies of `packet` cause no panic and no false pose. `earlier_packets` is
/// what the server has sent before it.
pub fn assert_handles_corruption(
    settings: &TrackerSettings,
    earlier_packets: &[Vec<u8>],
    packet: &[u8],
) {
    // In the text protocol, a truncated number is a valid number, so truncation is undetectable.
    if settings.protocol != Protocol::Text {
        assert_truncation_adds_no_report(settings.protocol, earlier_packets, packet);
    }
    assert_mutation_gives_valid_poses(settings, earlier_packets, packet);
}

/// Truncation between two lines, messages or items leaves a valid packet with fewer reports.
fn assert_truncation_adds_no_report(
    protocol: Protocol,
    earlier_packets: &[Vec<u8>],
    packet: &[u8],
) {
    let decode = |bytes: &[u8]| {
        let mut decoder = Decoder::new(protocol);
        for earlier_packet in earlier_packets {
            _ = decoder.decode(earlier_packet);
        }
        decoder.decode(bytes)
    };
    let Ok(full_reports) = decode(packet) else { return };
    for length in 0..packet.len() {
        for report in decode(&packet[..length]).unwrap_or_default() {
            let is_in_full_packet = full_reports
                .iter()
                .any(|other| other.body == report.body && other.update == report.update);
            assert!(
                is_in_full_packet || report.update == BodyUpdate::Lost,
                "the first {length} bytes gave {report:?}, which is not among {full_reports:?}"
            );
        }
    }
}

fn assert_mutation_gives_valid_poses(
    settings: &TrackerSettings,
    earlier_packets: &[Vec<u8>],
    packet: &[u8],
) {
    let mut random = Rng::with_seed(packet.len() as u64);
    for _ in 0..MUTATION_COUNT {
        let mut mutated_packet = packet.to_vec();
        for _ in 0..random.u8(1..5) {
            let replacement = [random.u8(..), 0xff, 0x7f, 0][random.usize(..4)];
            mutated_packet[random.usize(..packet.len())] = replacement;
        }
        let mut receiver = TrackerReceiver::new(settings);
        let mut events = Vec::new();
        for bytes in earlier_packets.iter().chain([&mutated_packet]) {
            _ = receiver.handle_bytes(Duration::ZERO, bytes, &mut events);
        }
        for event in events {
            if let TrackerEvent::Pose(_, pose, _) = event {
                assert!(pose.position.length() <= 100.0, "{pose:?} from {mutated_packet:?}");
                assert!(pose.rotation.is_normalized(), "{pose:?} from {mutated_packet:?}");
            }
        }
    }
}
