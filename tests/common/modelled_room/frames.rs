//! Joins the flips and the frame logs of a room into one record for each frame.

use std::collections::BTreeMap;

use cave_test_support::frame_code::{CODE_COUNT, compute_code};

use super::logs::{Flip, LoggedFrame};

/// Two events with one code are of one frame if they are closer than this.
const MAX_FRAME_LIFETIME_NS: u64 = CODE_COUNT as u64 * 1_000_000 / 2;

#[derive(Default)]
pub struct Frame {
    /// The time of the frame's earliest draw command or flip.
    pub start_ns: u64,
    /// The frame's first flip on each wall that showed it.
    pub flips: BTreeMap<String, Flip>,
    /// The frame log entry of each node that has one.
    pub entries: BTreeMap<String, LoggedFrame>,
}

impl Frame {
    /// Returns the entry whose `ordered_ns` is the time of the frame's pose.
    pub fn find_leader_entry(&self) -> Option<&LoggedFrame> {
        self.entries.iter().find(|(node, entry)| entry.leader == **node).map(|(_, entry)| entry)
    }
}

enum Event<'a> {
    Flip(&'a Flip),
    Entry { node: &'a str, entry: &'a LoggedFrame },
}

/// Returns the frames in the order of their `start_ns`. `entries` has the name of each entry's node.
pub fn join_frames(flips: &[Flip], entries: &[(&str, &LoggedFrame)]) -> Vec<Frame> {
    let mut events = Vec::new();
    for flip in flips {
        if let Some(code) = flip.decode_frame() {
            events.push((flip.flip_ns, code, Event::Flip(flip)));
        }
    }
    for &(node, entry) in entries {
        events.push((entry.ordered_ns, compute_code(entry.time), Event::Entry { node, entry }));
    }
    events.sort_by_key(|(time_ns, ..)| *time_ns);

    let mut frames = Vec::<Frame>::new();
    let mut indices_by_code = BTreeMap::<u32, usize>::new();
    for (time_ns, code, event) in events {
        let index = match indices_by_code.get(&code) {
            Some(&index) if time_ns - frames[index].start_ns < MAX_FRAME_LIFETIME_NS => index,
            _ => {
                indices_by_code.insert(code, frames.len());
                frames.push(Frame { start_ns: time_ns, ..Frame::default() });
                frames.len() - 1
            }
        };
        let frame = &mut frames[index];
        match event {
            Event::Flip(flip) => {
                frame.flips.entry(flip.display.clone()).or_insert_with(|| flip.clone());
            }
            Event::Entry { node, entry } => {
                frame.entries.entry(node.into()).or_insert_with(|| entry.clone());
            }
        }
    }
    frames
}
