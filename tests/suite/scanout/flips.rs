//! The order of frames at scan-out, and the frame log's `scanout_ns`.

use crate::modelled_room::frames::Frame;
use crate::modelled_room::layer::{Blocking, Driver};
use crate::modelled_room::room::{ModelledRoom, REFRESH_RATE, RoomOptions};
use crate::support::now_ns;

const FRAME_COUNT: usize = 30;
/// Two nodes, one of which has two windows.
const WALL_NODES: [&str; 3] = ["front", "left", "left"];

/// Returns the frames of a steady room that every wall showed and both nodes logged, after
/// asserting that no wall showed a frame after a later one.
fn record_frames(driver: Driver) -> Vec<Frame> {
    let options = RoomOptions {
        driver,
        is_genlocked: false,
        wall_nodes: &WALL_NODES,
        ..RoomOptions::DEFAULT
    };
    let mut room = ModelledRoom::start(options);
    let start_ns = now_ns();
    let is_complete =
        |frame: &Frame| frame.flips.len() == WALL_NODES.len() && frame.entries.len() == 2;
    let mut frames = Vec::new();
    room.wait_until("frames on all walls", |room| {
        frames = room.read_frames();
        frames.retain(|frame| frame.start_ns > start_ns && !frame.entries.is_empty());
        frames.iter().filter(|frame| is_complete(frame)).count() >= FRAME_COUNT
    });
    frames.sort_by_key(|frame| frame.entries.values().next().unwrap().frame);
    for (wall, _) in options.list_walls() {
        let flips = frames.iter().filter_map(|frame| frame.flips.get(wall));
        let flip_times: Vec<_> = flips.map(|flip| flip.flip_ns).collect();
        assert!(flip_times.is_sorted_by(|first, next| first < next), "{wall}: {flip_times:?}");
    }
    frames.retain(is_complete);
    frames
}

/// The node learns of a flip when a thread wakes, so the median is checked, and only to within
/// half a refresh, which tells one refresh from the next.
fn assert_scanout_times_match_flips(frames: &[Frame]) {
    let mut errors_ns = Vec::new();
    for frame in frames {
        if let Some(scanout_ns) = frame.entries["front"].scanout_ns {
            errors_ns.push(scanout_ns.abs_diff(frame.flips["front"].flip_ns));
        }
    }
    errors_ns.sort();
    assert!(errors_ns.len() > frames.len() / 2, "{} frames have `scanout_ns`", errors_ns.len());
    let median_ns = errors_ns[errors_ns.len() / 2];
    assert!((median_ns as f64) < 0.5e9 / REFRESH_RATE, "the errors are {errors_ns:?} ns");
}

fn assert_scanout_times_are_null(frames: &[Frame]) {
    for entry in frames.iter().flat_map(|frame| frame.entries.values()) {
        assert_eq!(entry.scanout_ns, None, "frame {}", entry.frame);
    }
}

#[test]
fn frames_flip_in_order_with_scanout_times_when_acquire_blocks() {
    assert_scanout_times_match_flips(&record_frames(Driver::DEFAULT));
}

#[test]
fn frames_flip_in_order_with_scanout_times_when_present_blocks() {
    let driver = Driver { blocking: Blocking::Present, image_count: 2, ..Driver::DEFAULT };
    assert_scanout_times_match_flips(&record_frames(driver));
}

#[test]
fn frames_flip_in_order_without_scanout_times_when_the_only_queue_blocks() {
    let driver = Driver::MINIMAL;
    assert_scanout_times_are_null(&record_frames(driver));
}
