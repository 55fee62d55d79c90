//! Nodes whose frame log or standard error is a pipe that nobody reads.

use std::fs::File;

use crate::cluster_fixture::{create_room, wait_for_node_state};

#[test]
fn frame_log_on_an_unopened_fifo_blocks_neither_frames_nor_signals() {
    let site = create_room().site;
    site.run("mkfifo frames");
    let mut front = site.spawn("front", "cave run front --headless --frame-log frames");
    wait_for_node_state(&site, "front", "locked");
    front.send_signal("TERM");
    assert_eq!(front.wait_for_exit().code(), Some(0));
    front.wait_for_stderr("lines of the frame log were dropped");
}

#[test]
fn full_standard_error_blocks_neither_loads_nor_signals() {
    let site = create_room().site;
    site.write("a.obj", "v 0 1 -2\nv 1 1 -2\nv 0 2 -2\nf 1 2 3\n");
    site.run("mkfifo errors");
    let _unread_end = File::options().read(true).write(true).open(site.path("errors")).unwrap();
    // It fails once the pipe is full.
    site.run_for_output("dd if=/dev/zero of=errors bs=1 oflag=nonblock");

    site.write("run.sh", "exec \"$1\" run front --headless --frame-log - 2> errors");
    let mut front = site.spawn("front", "sh run.sh cave");
    front.wait_for_locked_frames(1);
    site.run("cave load a.obj");
    front.wait_for_locked_frames(3);
    front.send_signal("TERM");
    assert_eq!(front.wait_for_exit().code(), Some(0));
}
