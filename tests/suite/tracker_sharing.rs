//! The tracker's port and poses, shared between nodes, commands and other programs.

use std::net::UdpSocket;

use cave_test_support::assertions::assert_contains_all;

use crate::cluster_fixture::start_node;
use crate::doctor::run_doctor;
use crate::support::{TestSite, send_udp, wait_until, wait_until_true};
use crate::triangle_room::create_triangle_room;
use crate::up_down::RoomGuard;

const HEAD_PACKET: &str = "0.25 1.5 0";
const HEAD_JSON: &str = "[0.25,1.5,0.0]";

fn read_status(site: &TestSite) -> String {
    String::from_utf8(site.run_for_output("cave status --json").stdout).unwrap()
}

#[test]
fn commands_get_the_poses_while_a_node_has_the_port() {
    let room = create_triangle_room();
    let node = start_node(&room.site, "front");
    node.wait_for_stderr("listening for");
    let track = room.site.spawn("track", "cave track --json");
    let _record = room.site.spawn("record", "cave track record trace.csv");
    wait_until_true("the pose in the room and in both commands", || {
        send_udp(room.tracker_address, HEAD_PACKET);
        track.read_stdout_lines().concat().contains(HEAD_JSON)
            && room.site.read("trace.csv").contains("0.2500000,1.5000000")
            && read_status(&room.site).contains(HEAD_JSON)
    });
    assert_contains_all(&track.read_stderr(), &["through the process that has the port"]);
}

#[test]
fn node_gets_the_poses_and_reports_the_command_that_has_the_port() {
    let room = create_triangle_room();
    let calibrate = room.site.spawn("calibrate", "cave track calibrate");
    calibrate.wait_for_stderr("listening");
    assert_contains_all(&run_doctor(&room.site, "cave.toml"), &["is in use by `cave track`"]);

    let _node = start_node(&room.site, "front");
    wait_until_true("the relayed pose and the note", || {
        send_udp(room.tracker_address, HEAD_PACKET);
        let status = read_status(&room.site);
        status.contains(HEAD_JSON) && status.contains("is in use by `cave track`")
    });
    drop(calibrate);
    wait_until_true("the note to disappear", || !read_status(&room.site).contains("is in use"));
}

#[test]
fn up_doctor_and_track_report_another_program_that_has_the_port() {
    let room = create_triangle_room();
    let _socket = UdpSocket::bind(room.tracker_address).unwrap();
    let expected = "is in use by another program";
    room.site.assert_fails("cave track", 1, &[expected]);
    assert_contains_all(&run_doctor(&room.site, "cave.toml"), &[expected]);

    let _guard = RoomGuard(&room.site);
    wait_until_true("the note of `cave up`", || {
        room.site.run("cave up --headless").contains(expected)
    });
    let findings = run_doctor(&room.site, "cave.toml");
    assert_contains_all(&findings, &["problem tracker", expected]);
    assert!(!findings.contains("start the tracker"), "{findings}");
}

#[test]
fn room_reports_a_z_up_head_instead_of_drawing_from_it() {
    let room = create_triangle_room();
    room.site.replace_in_config("[tracker]", "[tracker]\nprotocol = 'dtrack'");
    let node = start_node(&room.site, "front");
    node.wait_for_locked_frames(1);
    let status = wait_until("the note", || {
        send_udp(room.tracker_address, "6d2 1 1 [0 0 1][200 500 1700][1 0 0 0]");
        Some(read_status(&room.site)).filter(|status| status.contains("poses are not used"))
    });
    assert_contains_all(&status, &[r#"up = \"z\""#, r#""tracking":"lost""#]);
}
