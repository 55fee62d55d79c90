//! The simulation's pending timers and packets, ordered by time.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::frame_lock::{Message, NodeId};

pub enum Event {
    Timer,
    Packet { sender: NodeId, message: Message },
}

pub struct ScheduledEvent {
    pub time: Duration,
    pub recipient: NodeId,
    pub event: Event,
}

#[derive(Default)]
pub struct EventQueue {
    /// Keyed by time and then by sequence number, so that simultaneous events keep their order.
    events: BTreeMap<(Duration, u64), ScheduledEvent>,
    next_sequence_number: u64,
}

impl EventQueue {
    pub fn push(&mut self, time: Duration, recipient: NodeId, event: Event) {
        let scheduled = ScheduledEvent { time, recipient, event };
        self.events.insert((time, self.next_sequence_number), scheduled);
        self.next_sequence_number += 1;
    }

    /// Removes and returns the earliest event, unless it is later than `end_time`.
    pub fn pop_due(&mut self, end_time: Duration) -> Option<ScheduledEvent> {
        let earliest = self.events.first_entry()?;
        if earliest.get().time <= end_time { Some(earliest.remove()) } else { None }
    }
}
