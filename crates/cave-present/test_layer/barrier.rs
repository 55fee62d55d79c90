//! The present barrier, shared between processes through an append-only journal.
//!
//! The kernel orders all appends, and every process replays them through the same state machine, so
//! all agree on every flip. Since there is no lock, a process may be stopped at any point.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process;

use serde::{Deserialize, Serialize};

use crate::config::CONFIG;

const JOURNAL_FILE_NAME: &str = "barrier.jsonl";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct MemberId {
    process_id: u32,
    swapchain_id: u64,
}

impl MemberId {
    fn local(swapchain_id: u64) -> Self {
        Self { process_id: process::id(), swapchain_id }
    }
}

#[derive(Serialize, Deserialize)]
enum Event {
    Join(MemberId),
    Leave(MemberId),
    /// A present of `member` may flip from `eligible_ns` on.
    Present {
        member: MemberId,
        eligible_ns: u64,
    },
    /// The first of these for each refresh decides whether the members flip.
    Refresh {
        time_ns: u64,
    },
}

/// A flip of one swapchain of this process.
pub struct BarrierFlip {
    pub swapchain_id: u64,
    pub time_ns: u64,
    pub member_count: usize,
}

pub struct Barrier {
    writer: File,
    reader: BufReader<File>,
    partial_line: Vec<u8>,
    /// The `eligible_ns` of each member's queued presents.
    members: BTreeMap<MemberId, VecDeque<u64>>,
    last_refresh_ns: u64,
}

impl Barrier {
    pub fn open() -> Self {
        let path = CONFIG.directory.join(JOURNAL_FILE_NAME);
        let writer = File::options().create(true).append(true).open(&path);
        let mut barrier = Self {
            writer: writer.expect("cannot create the barrier's journal"),
            reader: BufReader::new(File::open(&path).expect("cannot open the barrier's journal")),
            partial_line: Vec::new(),
            members: BTreeMap::new(),
            last_refresh_ns: 0,
        };
        barrier.replay_events();
        barrier
    }

    pub fn add_member(&self, swapchain_id: u64) {
        self.append_event(&Event::Join(MemberId::local(swapchain_id)));
    }

    pub fn remove_member(&self, swapchain_id: u64) {
        self.append_event(&Event::Leave(MemberId::local(swapchain_id)));
    }

    pub fn add_present(&self, swapchain_id: u64, eligible_ns: u64) {
        self.append_event(&Event::Present { member: MemberId::local(swapchain_id), eligible_ns });
    }

    /// Decides the refresh at `time_ns`, unless another process has. Returns the flips of this
    /// process since the previous call.
    pub fn process_refresh(&mut self, time_ns: u64) -> Vec<BarrierFlip> {
        let mut flips = self.replay_events();
        if time_ns > self.last_refresh_ns {
            for (member, presents) in &self.members {
                if presents.is_empty() && !is_process_alive(member.process_id) {
                    self.append_event(&Event::Leave(*member));
                }
            }
            self.append_event(&Event::Refresh { time_ns });
            flips.extend(self.replay_events());
        }
        flips
    }

    fn append_event(&self, event: &Event) {
        let line = serde_json::to_string(event).unwrap() + "\n";
        (&self.writer).write_all(line.as_bytes()).expect("cannot write the barrier's journal");
    }

    fn read_event(&mut self) -> Option<Event> {
        let result = self.reader.read_until(b'\n', &mut self.partial_line);
        result.expect("cannot read the barrier's journal");
        if !self.partial_line.ends_with(b"\n") {
            return None;
        }
        let event = serde_json::from_slice(&self.partial_line).expect("invalid barrier event");
        self.partial_line.clear();
        Some(event)
    }

    fn replay_events(&mut self) -> Vec<BarrierFlip> {
        let mut flips = Vec::new();
        while let Some(event) = self.read_event() {
            match event {
                Event::Join(member) => _ = self.members.insert(member, VecDeque::new()),
                Event::Leave(member) => _ = self.members.remove(&member),
                Event::Present { member, eligible_ns } => {
                    if let Some(presents) = self.members.get_mut(&member) {
                        presents.push_back(eligible_ns);
                    }
                }
                Event::Refresh { time_ns } => flips.extend(self.apply_refresh(time_ns)),
            }
        }
        flips
    }

    fn apply_refresh(&mut self, time_ns: u64) -> Vec<BarrierFlip> {
        let mut flips = Vec::new();
        if time_ns <= self.last_refresh_ns {
            return flips;
        }
        self.last_refresh_ns = time_ns;
        let is_eligible = |presents: &VecDeque<u64>| {
            presents.front().is_some_and(|eligible_ns| *eligible_ns <= time_ns)
        };
        if !self.members.values().all(is_eligible) {
            return flips;
        }
        let member_count = self.members.len();
        let own_process_id = process::id();
        for (member, presents) in &mut self.members {
            presents.pop_front();
            if member.process_id == own_process_id {
                flips.push(BarrierFlip {
                    swapchain_id: member.swapchain_id,
                    time_ns,
                    member_count,
                });
            }
        }
        flips
    }
}

/// A stopped process is alive, and a zombie is not.
fn is_process_alive(process_id: u32) -> bool {
    let Ok(status) = fs::read_to_string(format!("/proc/{process_id}/stat")) else {
        return false;
    };
    // The state follows the command name, which is in parentheses.
    status.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with(['Z', 'X']))
}
