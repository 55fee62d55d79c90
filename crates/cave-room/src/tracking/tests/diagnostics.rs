//! The diagnostics for implausible head positions.

use std::time::Duration;

use cave_test_support::assertions::assert_contains_all;

use super::{create_pipeline, receive_datagram};
use crate::tracking::{DiagnosticKind, TrackerDiagnostic};

fn diagnose_packet(packet: &str) -> Vec<TrackerDiagnostic> {
    let mut pipeline = create_pipeline("");
    // A position that is out of range is an error, but is recorded for the diagnostics.
    _ = receive_datagram(&mut pipeline, 0, packet.as_bytes());
    TrackerDiagnostic::diagnose(&pipeline, Duration::ZERO)
}

#[test]
fn implausible_head_position_is_reported_with_a_fix() {
    use DiagnosticKind::{HeadPosition, WrongCoordinates};
    for (packet, expected_kind, expected) in [
        ("100 1700 -500", WrongCoordinates, ["not used", "units = \"mm\""]),
        ("0.001 0.0017 0", HeadPosition, ["above the floor", "calibrate"]),
        ("0.1 -0.2 1.7", WrongCoordinates, ["not used", "up = \"z\""]),
        ("100 -200 1700", WrongCoordinates, ["units = \"mm\"", "up = \"z\""]),
        ("-1.8 1.7 0", HeadPosition, ["outside the room", "left wall"]),
    ] {
        let diagnostics = diagnose_packet(packet);
        let [TrackerDiagnostic { kind, message }] = &diagnostics[..] else {
            panic!("expected one diagnostic for {packet}, got {diagnostics:?}");
        };
        assert_eq!(*kind, expected_kind, "{packet}");
        assert_contains_all(message, &expected);
    }
}

#[test]
fn plausible_head_position_has_no_diagnostic() {
    assert_eq!(diagnose_packet("0.1 1.7 -0.5"), []);
}
