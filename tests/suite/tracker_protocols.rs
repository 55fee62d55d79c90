//! Each tracker protocol, sent over loopback sockets to `cave track`.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use cave_geometry::Pose;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::packets::{
    NATNET_CONNECT, NATNET_REQUEST_MODELS, NatNetLayout, VRPN_PAD, VRPN_RIG,
    create_sample_datagrams, encode_dtrack_body, encode_dtrack_flystick, encode_natnet_frame,
    encode_natnet_models, encode_natnet_server_info, encode_vrpn_button, encode_vrpn_handshake,
    encode_vrpn_pose, encode_vrpn_stick, sample_head_pose, to_millimetres,
};
use glam::DVec3;
use serde_json::{Value, json};

use crate::support::{
    Process, TestSite, allocate_addresses, send_udp, wait_until, wait_until_true,
};

const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);

/// A four-wall room whose tracker listens on an address of its own.
struct TrackedRoom {
    site: TestSite,
    address: SocketAddr,
}

impl TrackedRoom {
    fn new(tracker_keys: &str) -> Self {
        let [address] = allocate_addresses();
        let walls = format_four_wall_config("");
        let site =
            TestSite::new(&format!("{walls}[tracker]\nlisten = '{address}'\n{tracker_keys}"));
        Self { site, address }
    }

    fn spawn_track(&self) -> Process {
        self.site.spawn("track", "cave track --json")
    }
}

/// Calls `send` repeatedly until `cave track --json` prints a new line that `is_expected` accepts.
#[track_caller]
fn wait_for_line(
    track: &Process,
    mut send: impl FnMut(),
    is_expected: impl Fn(&Value) -> bool,
) -> Value {
    let old_line_count = track.read_stdout_lines().len();
    wait_until("a matching line from `cave track`", || {
        send();
        let lines = track.read_stdout_lines();
        let mut new_lines =
            lines[old_line_count..].iter().map(|line| serde_json::from_str(line).unwrap());
        new_lines.find(&is_expected)
    })
}

/// Calls `send` until the head is tracked, and asserts that it has [`sample_head_pose`].
#[track_caller]
fn wait_for_sample_head(track: &Process, send: impl FnMut()) {
    let line = wait_for_line(track, send, |line| line["body"] == "head" && line["tracked"] == true);
    let pose: Pose = serde_json::from_value(line).unwrap();
    let expected = sample_head_pose();
    assert!(pose.position.abs_diff_eq(expected.position, 1e-5), "{pose:?}");
    assert!(pose.rotation.angle_between(expected.rotation) < 1e-3, "{pose:?}");
}

/// Acts as a VRPN server: accepts a client, checks its cookie, and sends the handshake.
fn accept_vrpn_client(address: SocketAddr) -> TcpStream {
    let listener = TcpListener::bind(address).unwrap();
    listener.set_nonblocking(true).unwrap();
    let (mut stream, _) = wait_until("a VRPN client", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    stream.set_read_timeout(Some(SOCKET_TIMEOUT)).unwrap();
    stream.set_write_timeout(Some(SOCKET_TIMEOUT)).unwrap();
    let mut cookie = [0; 24];
    stream.read_exact(&mut cookie).unwrap();
    assert!(cookie.starts_with(b"vrpn: ver. 07."), "{}", cookie.escape_ascii());
    stream.write_all(&encode_vrpn_handshake()).unwrap();
    stream
}

/// Writes `messages` in small chunks, so that the client has to reassemble them.
fn write_fragmented(stream: &mut TcpStream, messages: &[Vec<u8>]) {
    for chunk in messages.concat().chunks(7) {
        stream.write_all(chunk).unwrap();
    }
}

/// Acts as Motive until a client has connected and requested the models. Returns its address.
fn accept_natnet_client(socket: &UdpSocket, server_info: &[u8], models: &[u8]) -> SocketAddr {
    socket.set_nonblocking(true).unwrap();
    let mut request = [0; 1024];
    let mut has_connected = false;
    wait_until("a NatNet client", || {
        let (length, client_address) = socket.recv_from(&mut request).ok()?;
        match (request[0], length) {
            (NATNET_CONNECT, 268) => {
                socket.send_to(server_info, client_address).unwrap();
                has_connected = true;
                None
            }
            (NATNET_REQUEST_MODELS, 4) if has_connected => {
                socket.send_to(models, client_address).unwrap();
                Some(client_address)
            }
            _ => None,
        }
    })
}

#[test]
fn track_prints_each_udp_protocol_in_room_coordinates() {
    for sample in create_sample_datagrams() {
        println!("{}", sample.tracker_keys);
        let room = TrackedRoom::new(&sample.tracker_keys);
        wait_for_sample_head(&room.spawn_track(), || send_udp(room.address, &sample.bytes));
    }
}

#[test]
fn oscsend_sets_the_head_a_button_and_the_stick() {
    let room = TrackedRoom::new("protocol = 'osc'");
    let track = room.spawn_track();
    let send_osc = |message: &str| {
        room.site.run(&format!("oscsend {} {} {message}", room.address.ip(), room.address.port()));
    };
    wait_for_sample_head(&track, || send_osc("/head fffdddd 0.1 1.7 -0.5 0 0.7071068 0 0.7071068"));
    wait_for_line(&track, || send_osc("/wand/button ii 2 1"), |line| line["buttons"] == 4);
    let expected_stick = json!([-0.75, 0.5]);
    wait_for_line(
        &track,
        || send_osc("/wand/axes ff -0.75 0.5"),
        |line| line["stick"] == expected_stick,
    );
}

#[test]
fn vrpn_client_retries_until_the_server_starts_and_after_it_restarts() {
    let [server_address] = allocate_addresses();
    let room =
        TrackedRoom::new(&format!("protocol = 'vrpn'\nserver = 'Rig@tcp://{server_address}'"));
    let track = room.spawn_track();
    track.wait_for_stderr("retrying");
    let poses = [
        encode_vrpn_pose(VRPN_PAD, 0, Pose::at(DVec3::ONE)),
        encode_vrpn_pose(VRPN_RIG, 0, sample_head_pose()),
        encode_vrpn_pose(VRPN_RIG, 1, sample_head_pose()),
    ];
    for button_index in [0, 3] {
        let mut stream = accept_vrpn_client(server_address);
        wait_for_sample_head(&track, || write_fragmented(&mut stream, &poses));
        let inputs = [
            encode_vrpn_button(VRPN_RIG, button_index, true),
            encode_vrpn_stick(VRPN_RIG, [0.5, 1.0]),
            encode_vrpn_button(VRPN_PAD, 1, true),
        ];
        let expected =
            json!({ "body": "input", "buttons": 1 << button_index, "stick": [0.5, 1.0] });
        wait_for_line(&track, || write_fragmented(&mut stream, &inputs), |line| *line == expected);
    }
}

#[test]
fn natnet_client_follows_a_server_that_restarts_from_unicast_to_multicast() {
    let [server_address, data_address] = allocate_addresses();
    let room = TrackedRoom::new(&format!(
        "protocol = 'natnet'\nserver = '{server_address}'\nhead.id = 'Glasses'"
    ));
    let track = room.spawn_track();
    // Multicast packets that are sent from a loopback address stay on this machine.
    let group_ip = Ipv4Addr::new(239, 255, fastrand::u8(..255), fastrand::u8(1..));
    let group = SocketAddrV4::new(group_ip, data_address.port());
    for (body_id, multicast_group) in [(4, None), (9, Some(group))] {
        let server = UdpSocket::bind(server_address).unwrap();
        let server_info = encode_natnet_server_info(multicast_group);
        let models = encode_natnet_models(body_id, "Glasses");
        let client_address = accept_natnet_client(&server, &server_info, &models);
        let destination = multicast_group.map_or(client_address, SocketAddr::from);
        let send_frame = |is_tracked| {
            let frame =
                encode_natnet_frame(NatNetLayout::Sized, body_id, sample_head_pose(), is_tracked);
            server.send_to(&frame, destination).unwrap();
        };
        wait_for_sample_head(&track, || send_frame(true));
        wait_for_line(&track, || send_frame(false), |line| line["tracked"] == false);
    }
}

#[test]
fn track_warns_when_no_packets_arrive() {
    let room = TrackedRoom::new("protocol = 'dtrack'");
    room.spawn_track().wait_for_stderr(&format!("no packets have arrived on {}", room.address));
}

#[test]
fn track_lists_the_received_bodies_when_the_head_is_missing() {
    let room = TrackedRoom::new("protocol = 'dtrack'\nhead = { id = 0 }");
    let track = room.site.spawn("track", "cave track");
    wait_until_true("the diagnostic and the table", || {
        send_udp(room.address, encode_dtrack_body(3, to_millimetres(sample_head_pose())));
        let has_table_row = track.read_stdout_lines().iter().any(|line| line.contains("1.700"));
        has_table_row && track.read_stderr().contains("They contain id 3")
    });
    assert_contains_all(&track.read_stderr(), &["packets arrive", "id 0"]);
}

#[test]
fn recording_replays_into_a_room_of_another_protocol() {
    let room = TrackedRoom::new("protocol = 'dtrack'");
    let pose = to_millimetres(sample_head_pose());
    let packet = encode_dtrack_body(0, pose) + &encode_dtrack_flystick(pose, 6, [0.5, 0.0]);
    let mut record = room.site.spawn("record", "cave track record trace.csv");
    wait_until_true("ten recorded lines", || {
        send_udp(room.address, &packet);
        room.site.read("trace.csv").lines().count() >= 10
    });
    record.send_signal("INT");
    assert_eq!(record.wait_for_exit().code(), Some(0));

    let track = room.spawn_track();
    let _replay = room.site.spawn("replay", "cave track replay trace.csv --loop");
    wait_for_sample_head(&track, || {});
    for expected in ["\"wand\"", "\"buttons\":6,\"stick\":[0.5,0.0]"] {
        wait_until_true(expected, || {
            track.read_stdout_lines().iter().any(|line| line.contains(expected))
        });
    }
}

#[test]
fn record_does_not_overwrite_a_file() {
    let room = TrackedRoom::new("");
    room.site.write("trace.csv", "earlier recording");
    room.site.assert_fails("cave track record trace.csv", 2, &["trace.csv", "exists"]);
    assert_eq!(room.site.read("trace.csv"), "earlier recording");
}
