//! `swap_barrier = "hardware"`.

use std::collections::BTreeMap;

use crate::modelled_room::room::{ModelledRoom, RoomOptions};
use crate::support::{now_ns, wait_until_true};

const WALL_NODES: [&str; 3] = ["front", "left", "right"];
const FRAME_COUNT: usize = 20;

/// Waits for [`FRAME_COUNT`] refreshes at which all walls flip in the barrier, and asserts that they
/// show the same frame at each.
#[track_caller]
fn assert_barrier_flips_agree(room: &mut ModelledRoom) {
    room.wait_for_hardware_barrier();
    let start_ns = now_ns();
    let mut codes_by_refresh = BTreeMap::<u64, Vec<Option<u32>>>::new();
    room.wait_until("frames in the hardware barrier", |room| {
        codes_by_refresh.clear();
        for flip in room.flips.read_entries() {
            if flip.flip_ns > start_ns && flip.barrier_member_count == WALL_NODES.len() {
                codes_by_refresh.entry(flip.flip_ns).or_default().push(flip.decode_frame());
            }
        }
        let is_complete =
            |codes: &&Vec<Option<u32>>| codes.len() == WALL_NODES.len() && codes[0].is_some();
        let mut frame_codes: Vec<_> =
            codes_by_refresh.values().filter(is_complete).map(|codes| codes[0]).collect();
        frame_codes.dedup();
        frame_codes.len() >= FRAME_COUNT
    });
    for (flip_ns, codes) in codes_by_refresh {
        assert!(codes.iter().all(|code| *code == codes[0]), "frames {codes:?} at {flip_ns} ns");
    }
}

#[test]
fn walls_flip_together_and_continue_while_a_member_is_stopped() {
    let cluster_keys = "swap_barrier = 'hardware'";
    let mut room = ModelledRoom::start(RoomOptions {
        wall_nodes: &WALL_NODES,
        cluster_keys,
        ..RoomOptions::DEFAULT
    });
    assert_barrier_flips_agree(&mut room);

    let (leader, follower) = room.find_leader_and_follower();
    room.processes[follower].send_signal("STOP");
    let stop_ns = now_ns();
    room.wait_until("new frames on the other walls", |room| {
        let mut frames = room.read_frames();
        frames
            .retain(|frame| frame.start_ns > stop_ns && frame.flips.len() == WALL_NODES.len() - 1);
        frames.len() >= FRAME_COUNT
    });
    wait_until_true("the cause of the exit in the leader's log", || {
        let log = room.processes[leader].read_stderr();
        ["barrier: the leader deactivated", "barrier: a present timed out"]
            .iter()
            .any(|cause| log.contains(cause))
    });

    room.processes[follower].send_signal("CONT");
    assert_barrier_flips_agree(&mut room);
}
