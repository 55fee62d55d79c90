//! A blanked display, which flips once a second.

use crate::modelled_room::frames::Frame;
use crate::modelled_room::layer::{Control, set_control};
use crate::modelled_room::room::{ModelledRoom, RoomOptions};
use crate::support::now_ns;

/// More frames than a swapchain can queue.
const RUN_LENGTH: usize = 10;

/// Waits for [`RUN_LENGTH`] new frames with consecutive numbers, each of which meets `condition`.
#[track_caller]
fn wait_for_consecutive_frames(
    room: &mut ModelledRoom,
    description: &str,
    condition: impl Fn(&Frame) -> bool,
) {
    let start_ns = now_ns();
    room.wait_until(description, |room| {
        let frames = room.read_frames();
        let matching = frames.iter().filter(|frame| frame.start_ns > start_ns && condition(frame));
        let numbers: Vec<_> =
            matching.filter_map(|frame| Some(frame.entries.get("front")?.frame)).collect();
        let mut runs = numbers.chunk_by(|previous, next| previous + 1 == *next);
        runs.any(|run| run.len() >= RUN_LENGTH)
    });
}

fn is_shown_on(frame: &Frame, walls: &[&str]) -> bool {
    walls.iter().all(|wall| frame.flips.contains_key(*wall))
}

#[test]
fn blanked_displays_skip_frames_while_the_others_show_all_and_then_rejoin() {
    let wall_nodes = &["front", "left", "front"];
    let mut room = ModelledRoom::start(RoomOptions { wall_nodes, ..RoomOptions::DEFAULT });

    // The node `left` has no display left, and the node `front` has one.
    let blank_ns = now_ns();
    set_control(&room.site, &Control { blanked: &["left", "right"], ..Control::default() });
    room.wait_until("an unlocked frame of left", |room| {
        room.read_frame_log("left").iter().any(|entry| entry.ordered_ns > blank_ns && !entry.locked)
    });
    wait_for_consecutive_frames(&mut room, "locked frames on the front wall alone", |frame| {
        let is_locked = frame.entries.get("front").is_some_and(|entry| entry.locked);
        is_locked && frame.flips.len() == 1 && is_shown_on(frame, &["front"])
    });
    let stall_ns = now_ns();
    room.wait_until("a new frame on each blanked wall", |room| {
        let frames = room.read_frames();
        ["left", "right"].iter().all(|wall| {
            frames.iter().any(|frame| frame.start_ns > stall_ns && is_shown_on(frame, &[wall]))
        })
    });

    set_control(&room.site, &Control::default());
    wait_for_consecutive_frames(&mut room, "locked frames on all walls", |frame| {
        let locked_count = frame.entries.values().filter(|entry| entry.locked).count();
        locked_count == 2 && is_shown_on(frame, &["front", "left", "right"])
    });
}
