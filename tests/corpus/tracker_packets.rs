//! Decodes the packets in `packets/`, which come from the trackers' own software, and compares the
//! result with each sample's `expect` object.

#[path = "../../crates/cave-room/src/tracking/tests/corruption.rs"]
mod corruption;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cave_geometry::Pose;
use cave_room::config::{Config, Protocol, TrackerSettings};
use cave_room::tracking::protocols::{BodyReport, BodyUpdate, Decoder};
use cave_room::tracking::{TrackerEvent, TrackerReceiver};
use cave_test_support::configs::format_four_wall_config;
use glam::{DQuat, EulerRot};
use serde_json::{Value, from_value, json};

use crate::{get_corpus_directory, parse_vector};
use corruption::assert_handles_corruption;

const NATNET_SERVER_INFO_ID: u32 = 1;
const NATNET_FRAME_ID: u32 = 7;
/// The offset of the major version, which the minor version follows, in a server info packet.
const NATNET_VERSION_OFFSET: usize = 264;
/// The number of the DTrack sample frame that has a Flystick in the legacy format.
const DTRACK_LEGACY_FLYSTICK_FRAME: u32 = 16;

struct SamplePacket {
    name: String,
    /// What an independent decoder found in `bytes`.
    expectation: Value,
    bytes: Vec<u8>,
}

#[derive(Debug)]
struct ExpectedReport {
    body: String,
    update: BodyUpdate,
}

impl ExpectedReport {
    fn new(body: impl Into<String>, update: BodyUpdate) -> Self {
        Self { body: body.into(), update }
    }

    fn matches(&self, report: &BodyReport) -> bool {
        let has_same_update = match (report.update, self.update) {
            (BodyUpdate::Pose(actual), BodyUpdate::Pose(expected)) => {
                let alignment =
                    actual.rotation.normalize().dot(expected.rotation.normalize()).abs();
                actual.position.abs_diff_eq(expected.position, 1e-6) && alignment > 1.0 - 1e-10
            }
            (actual, expected) => actual == expected,
        };
        report.body.to_string() == self.body && has_same_update
    }
}

fn create_settings(protocol: Protocol) -> TrackerSettings {
    let server_key = if protocol == Protocol::Vrpn { "server = 'localhost'" } else { "" };
    let walls = format_four_wall_config("");
    let text = format!("{walls}[tracker]\nprotocol = '{protocol}'\n{server_key}");
    Config::parse(&text, Path::new("cave.toml")).unwrap().tracker
}

/// Loads the samples that a tracker or server sent. Those that a client sent are skipped.
fn load_samples(protocol: Protocol) -> Vec<SamplePacket> {
    let file = get_corpus_directory().join(format!("packets/{protocol}.jsonl"));
    let mut samples = Vec::new();
    for line in fs::read_to_string(file).unwrap().lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        if record["from"] == "client" {
            continue;
        }
        let hex = record["hex"].as_str().unwrap();
        let bytes = (0..hex.len())
            .step_by(2)
            .map(|offset| u8::from_str_radix(&hex[offset..offset + 2], 16).unwrap())
            .collect();
        let name = format_value(&record["name"]);
        samples.push(SamplePacket { name, expectation: record["expect"].clone(), bytes });
    }
    samples
}

/// Returns the elements of an array, or nothing for any other value.
fn iterate_array(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Formats a string without quotes, and any other value as JSON.
fn format_value(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), String::from)
}

fn parse_pose(body: &Value) -> BodyUpdate {
    if body["tracked"] == false {
        return BodyUpdate::Lost;
    }
    let rotation = from_value(body["quat_xyzw"].clone()).unwrap();
    BodyUpdate::Pose(Pose { position: parse_vector(&body["position"]), rotation })
}

fn parse_buttons<'a>(states: impl Iterator<Item = &'a Value>) -> BodyUpdate {
    let pressed = states.enumerate().map(|(index, state)| u32::from(*state == 1) << index).sum();
    BodyUpdate::Buttons { mask: u32::MAX, pressed }
}

fn parse_button(index: &Value, state: &Value) -> BodyUpdate {
    let mask = 1 << index.as_u64().unwrap();
    BodyUpdate::Buttons { mask, pressed: if *state == 1 { mask } else { 0 } }
}

fn parse_stick(axes: &Value) -> BodyUpdate {
    BodyUpdate::Stick([0, 1].map(|axis| axes[axis].as_f64().unwrap()))
}

fn list_expected_reports(protocol: Protocol, expectation: &Value) -> Vec<ExpectedReport> {
    let messages = iterate_array(&expectation["messages"]);
    match protocol {
        Protocol::Freed => {
            vec![ExpectedReport::new(
                format_value(&expectation["camera_id"]),
                parse_pose(expectation),
            )]
        }
        Protocol::Opentrack => {
            let degrees = parse_vector(&expectation["yaw_pitch_roll_deg"]);
            let [yaw, pitch, roll] = degrees.to_array().map(f64::to_radians);
            let rotation = DQuat::from_euler(EulerRot::YXZ, yaw, pitch, -roll);
            let pose = Pose { position: parse_vector(&expectation["position"]), rotation };
            vec![ExpectedReport::new("head", BodyUpdate::Pose(pose))]
        }
        Protocol::Osc => messages.map(parse_osc_message).collect(),
        Protocol::Vrpn => messages.filter_map(parse_vrpn_message).collect(),
        _ => list_bodies_and_flysticks(expectation),
    }
}

fn list_bodies_and_flysticks(expectation: &Value) -> Vec<ExpectedReport> {
    let mut reports = Vec::new();
    for body in iterate_array(&expectation["bodies"]).chain(iterate_array(&expectation["inertial"]))
    {
        let id = format_value(body.get("id").unwrap_or(&body["name"]));
        reports.push(ExpectedReport::new(id, parse_pose(body)));
    }
    // The legacy format's upper four buttons are a hat switch, which is decoded as the stick.
    let button_count =
        if expectation["frame"] == DTRACK_LEGACY_FLYSTICK_FRAME { 4 } else { usize::MAX };
    for flystick in iterate_array(&expectation["flysticks"]) {
        let buttons = parse_buttons(iterate_array(&flystick["buttons"]).take(button_count));
        for update in [parse_pose(flystick), buttons, parse_stick(&flystick["axes"])] {
            reports.push(ExpectedReport::new(format!("flystick {}", flystick["id"]), update));
        }
    }
    reports
}

fn parse_osc_message(message: &Value) -> ExpectedReport {
    let address = message["address"].as_str().unwrap();
    let (parent_address, _) = address.rsplit_once('/').unwrap();
    let arguments = &message["args"];
    let parse_flat_pose = |numbers: &[Value]| {
        parse_pose(&json!({ "position": numbers[..3], "quat_xyzw": numbers[3..] }))
    };
    match (address, &arguments.as_array().unwrap()[..]) {
        ("/head" | "/wand", numbers) => ExpectedReport::new(address, parse_flat_pose(numbers)),
        ("/VMC/Ext/Hmd/Pos", [serial_number, numbers @ ..]) => {
            ExpectedReport::new(format_value(serial_number), parse_flat_pose(numbers))
        }
        ("/bridge/quat", [w, x, y, z]) => {
            let rotation = from_value(json!([x, y, z, w])).unwrap();
            ExpectedReport::new(parent_address, BodyUpdate::Rotation(rotation))
        }
        ("/wand/b0", _) => ExpectedReport::new(parent_address, parse_button(&json!(0), &json!(1))),
        ("/wand/button", [index, state]) => {
            ExpectedReport::new(parent_address, parse_button(index, state))
        }
        ("/wand/axes", _) => ExpectedReport::new(parent_address, parse_stick(arguments)),
        (_, [_, _, _]) => {
            ExpectedReport::new(parent_address, BodyUpdate::Position(parse_vector(arguments)))
        }
        _ => ExpectedReport::new(address, BodyUpdate::Other),
    }
}

fn parse_vrpn_message(message: &Value) -> Option<ExpectedReport> {
    let device = format_value(&message["device"]);
    Some(match message["kind"].as_str()? {
        "pose" => {
            ExpectedReport::new(format!("{device}/{}", message["sensor"]), parse_pose(message))
        }
        "button" => {
            ExpectedReport::new(device, parse_button(&message["button"], &message["state"]))
        }
        "button_states" => {
            ExpectedReport::new(device, parse_buttons(iterate_array(&message["buttons"])))
        }
        "analog" => ExpectedReport::new(device, parse_stick(&message["axes"])),
        _ => return None,
    })
}

/// Returns the server info sample, changed to announce `version`, such as `4.1`.
fn create_natnet_server_info(version: &str) -> Vec<u8> {
    let mut samples = load_samples(Protocol::Natnet).into_iter();
    let is_server_info =
        |sample: &SamplePacket| sample.expectation["message_id"] == NATNET_SERVER_INFO_ID;
    let mut bytes = samples.find(is_server_info).unwrap().bytes;
    for (index, number) in version.split('.').take(2).enumerate() {
        bytes[NATNET_VERSION_OFFSET + index] = number.parse().unwrap();
    }
    bytes
}

/// Calls `check` with each sample of `protocol`, and with the packets that precede it in a session.
fn for_each_sample(protocol: Protocol, mut check: impl FnMut(&SamplePacket, &[Vec<u8>])) {
    let mut earlier_packets = Vec::new();
    for sample in load_samples(protocol) {
        println!("{protocol}: {}", sample.name);
        if sample.expectation["messages"][0]["kind"] == "cookie" {
            earlier_packets.clear();
        }
        if let Some(version) = sample.expectation["natnet_version"].as_str() {
            earlier_packets = vec![create_natnet_server_info(version)];
        }
        check(&sample, &earlier_packets);
        if protocol == Protocol::Vrpn {
            earlier_packets.push(sample.bytes);
        }
    }
}

fn create_decoder(protocol: Protocol, earlier_packets: &[Vec<u8>]) -> Decoder {
    let mut decoder = Decoder::new(protocol);
    for packet in earlier_packets {
        decoder.decode(packet).unwrap();
    }
    decoder
}

const PROTOCOLS: [Protocol; 7] = [
    Protocol::Dtrack,
    Protocol::Natnet,
    Protocol::Vrpn,
    Protocol::Osc,
    Protocol::Opentrack,
    Protocol::Freed,
    Protocol::Vicon,
];

#[test]
fn sample_packets_decode_as_expected() {
    for protocol in PROTOCOLS {
        let mut report_count = 0;
        for_each_sample(protocol, |sample, earlier_packets| {
            let result = create_decoder(protocol, earlier_packets).decode(&sample.bytes);
            assert_eq!(result.is_err(), sample.expectation["ok"] == false, "{result:?}");
            let Ok(reports) = result else { return };
            let expected_reports = list_expected_reports(protocol, &sample.expectation);
            assert_eq!(reports.len(), expected_reports.len(), "{reports:?}");
            for expected in &expected_reports {
                let is_found = reports.iter().any(|report| expected.matches(report));
                assert!(is_found, "{expected:?} is not in {reports:?}");
            }
            report_count += reports.len();
        });
        assert!(report_count >= 3, "the {protocol} samples have only {report_count} reports");
    }
}

#[test]
fn corrupt_sample_packets_cause_no_false_pose_or_panic() {
    for protocol in PROTOCOLS {
        let settings = create_settings(protocol);
        for_each_sample(protocol, |sample, earlier_packets| {
            assert_handles_corruption(&settings, earlier_packets, &sample.bytes);
        });
    }
}

#[test]
fn natnet_session_records_body_names_and_server_info() {
    for_each_sample(
        Protocol::Natnet,
        |SamplePacket { expectation, bytes, .. }, earlier_packets| {
            let mut decoder = create_decoder(Protocol::Natnet, earlier_packets);
            _ = decoder.decode(bytes);
            let expected_names: BTreeMap<u32, String> = iterate_array(&expectation["rigid_bodies"])
                .map(|body| (body["id"].as_u64().unwrap() as u32, format_value(&body["name"])))
                .collect();
            assert_eq!(decoder.natnet_session().body_names(), &expected_names);
            if expectation["message_id"] == NATNET_SERVER_INFO_ID {
                let server_info = decoder.natnet_session().server_info().unwrap();
                let expected_group = (expectation["multicast"] == true).then(|| {
                    format!("{}:{}", format_value(&expectation["group"]), expectation["data_port"])
                });
                assert_eq!(
                    server_info.multicast_group.map(|group| group.to_string()),
                    expected_group
                );
                assert_eq!(server_info.ticks_per_second, expectation["ticks_per_s"]);
            }
        },
    );
}

#[test]
fn natnet_frames_decode_without_server_info() {
    for_each_sample(Protocol::Natnet, |SamplePacket { expectation, bytes, .. }, _| {
        if expectation["message_id"] != NATNET_FRAME_ID {
            return;
        }
        let reports = Decoder::new(Protocol::Natnet).decode(bytes).unwrap();
        let expected_reports = list_expected_reports(Protocol::Natnet, expectation);
        assert_eq!(reports.len(), expected_reports.len(), "{reports:?}");
        for (report, expected) in reports.iter().zip(&expected_reports) {
            assert!(expected.matches(report), "expected {expected:?}, got {report:?}");
            let expected_timestamp = expectation["timestamp_s"].as_f64().unwrap();
            let timestamp_error = (report.timing.timestamp.unwrap() - expected_timestamp).abs();
            assert!(timestamp_error < 1e-9, "expected {expected_timestamp} s in {report:?}");
        }
    });
}
