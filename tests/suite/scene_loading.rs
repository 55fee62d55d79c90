//! `cave load` does not interrupt the running room.

use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixDatagram;

use image::{Rgb, RgbImage};

use crate::cluster_fixture::start_node;
use crate::support::{TestSite, wait_until_true};
use crate::triangle_room::{
    OTHER_TRIANGLE_OBJ, TRIANGLE_OBJ, create_second_machine, create_triangle_room,
};

/// Returns whether a watchdog notification was waiting on the non-blocking `socket`.
fn receive_notification(socket: &UnixDatagram) -> bool {
    let mut buffer = [0; 64];
    let Ok(length) = socket.recv(&mut buffer) else { return false };
    assert_eq!(String::from_utf8_lossy(&buffer[..length]), "READY=1\nWATCHDOG=1\n");
    true
}

#[test]
fn slow_download_keeps_the_leader_and_feeds_the_watchdog() {
    let site = create_triangle_room().site;
    let follower_site = create_second_machine(&site);
    let socket_path = follower_site.path("notify");
    let notify_socket = UnixDatagram::bind(&socket_path).unwrap();
    notify_socket.set_nonblocking(true).unwrap();
    let leader = start_node(&site, "front");
    leader.wait_for_locked_frames(1);
    let command_line = format!(
        "env NOTIFY_SOCKET={} cave run left --headless --frame-log -",
        socket_path.display()
    );
    let follower = follower_site.spawn("left", &command_line);
    follower.wait_for_locked_frames(1);

    // A node waits for a file as long as another process holds its lock and keeps appending to it.
    let model = OTHER_TRIANGLE_OBJ.to_owned() + &" ".repeat(100_000);
    site.write("b.obj", &model);
    let hash = blake3::hash(model.as_bytes());
    let partial_path = follower_site.write(&format!("cache/cave/scenes/{hash}.part"), "");
    let mut partial_file = File::create(partial_path).unwrap();
    partial_file.lock().unwrap();

    let mut load = site.spawn("load", "cave load b.obj");
    while receive_notification(&notify_socket) {}
    for _ in 0..3 {
        wait_until_true("a watchdog notification", || {
            partial_file.write_all(b" ").unwrap();
            receive_notification(&notify_socket)
        });
    }
    assert_eq!(load.child.try_wait().unwrap(), None);

    partial_file.set_len(0).unwrap();
    drop(partial_file);
    assert_eq!(load.wait_for_exit().code(), Some(0));
    leader.wait_for_locked_frames(2);
    follower.wait_for_locked_frames(2);
    assert_eq!(leader.last_frame().unwrap().scene, follower.last_frame().unwrap().scene);
    for entry in leader.read_frame_log() {
        assert_eq!(entry.leader, "front", "frame {}", entry.frame);
    }
}

/// Writes `b.obj`, with 50 materials that each have a texture of 512 x 512 pixels.
fn write_textured_model(site: &TestSite) {
    let mut model = format!("mtllib b.mtl\nvt 0 0\n{TRIANGLE_OBJ}");
    let mut materials = String::new();
    for index in 0..50 {
        let texture = RgbImage::from_pixel(512, 512, Rgb([index; 3]));
        texture.save(site.path(&format!("{index}.png"))).unwrap();
        materials += &format!("newmtl m{index}\nmap_Kd {index}.png\n");
        model += &format!("usemtl m{index}\nf 1/1 2/1 3/1\n");
    }
    site.write("b.obj", model);
    site.write("b.mtl", materials);
}

#[test]
fn texture_upload_skips_no_frame() {
    let site = create_triangle_room().site;
    write_textured_model(&site);
    let node = start_node(&site, "front");
    let _tracker = site.spawn("tracker", "cave track simulate");
    node.wait_for_locked_frames(1);

    let request_frame = node.last_frame().unwrap().frame;
    let switch_frame = site.run_json("cave load b.obj")["frame"].as_u64().unwrap();
    node.wait_for_locked_frames(2);
    let mut entries = node.read_frame_log();
    entries.retain(|entry| (request_frame..=switch_frame).contains(&entry.frame));
    assert_eq!(entries.len() as u64, switch_frame - request_frame + 1);
    assert!(entries.len() > 3, "only {} frames were presented during the load", entries.len());
    assert_ne!(entries[0].head, entries[entries.len() - 1].head);
}
