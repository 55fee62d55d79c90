//! Compares the frame logs of all nodes as their entries arrive.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::control::Percentiles;
use crate::node::FrameLogEntry;

/// The number of incomplete frames above which the oldest is discarded.
const MAX_PENDING_FRAMES: usize = 600;

/// Statistics of the complete frames: those that every node presented in frame lock.
pub struct FrameLogChecker {
    node_count: usize,
    /// The entries of the frames that are not yet complete, by frame number.
    pending_frames: BTreeMap<u64, Vec<FrameLogEntry>>,
    /// For each complete frame, the time between the first and the last node's present.
    spreads_ms: Vec<f64>,
    first_entry: Option<FrameLogEntry>,
    last_entry: Option<FrameLogEntry>,
}

impl FrameLogChecker {
    pub fn new(node_count: usize) -> Self {
        Self {
            node_count,
            pending_frames: BTreeMap::new(),
            spreads_ms: Vec::new(),
            first_entry: None,
            last_entry: None,
        }
    }

    /// Fails if another node presented the same frame with a different head position or time.
    pub fn add_entry(&mut self, entry: FrameLogEntry) -> Result<()> {
        if !entry.locked {
            return Ok(());
        }
        let frame_number = entry.frame;
        let entries = self.pending_frames.entry(frame_number).or_default();
        // Frames with the same number from different leaders are unrelated.
        entries.retain(|other| other.leader == entry.leader);
        for other in &*entries {
            ensure!(
                other.head == entry.head && other.time == entry.time,
                "the walls disagree on frame {frame_number}: head {} at {} s, and head {} at {} s",
                other.head,
                other.time,
                entry.head,
                entry.time
            );
        }
        entries.push(entry.clone());

        if entries.len() == self.node_count {
            self.spreads_ms.extend(compute_present_spread_ms(entries));
            self.pending_frames.remove(&frame_number);
            self.first_entry.get_or_insert_with(|| entry.clone());
            self.last_entry = Some(entry);
        } else if self.pending_frames.len() > MAX_PENDING_FRAMES {
            self.pending_frames.pop_first();
        }
        Ok(())
    }

    pub fn frame_count(&self) -> u64 {
        self.spreads_ms.len() as u64
    }

    /// Returns an entry of the last complete frame.
    pub fn last_entry(&self) -> Option<&FrameLogEntry> {
        self.last_entry.as_ref()
    }

    /// Returns the mean frames per second, or 0 with fewer than two complete frames.
    pub fn compute_frame_rate(&self) -> f64 {
        match (&self.first_entry, &self.last_entry) {
            (Some(first), Some(last)) if last.time > first.time => {
                (last.frame - first.frame) as f64 / (last.time - first.time)
            }
            _ => 0.0,
        }
    }

    pub fn compute_spread_ms(&self) -> Option<Percentiles> {
        Percentiles::from_samples(self.spreads_ms.iter().copied())
    }
}

fn compute_present_spread_ms(entries: &[FrameLogEntry]) -> Option<f64> {
    let earliest_ns = entries.iter().map(|entry| entry.presented_ns).min()?;
    let latest_ns = entries.iter().map(|entry| entry.presented_ns).max()?;
    Some((latest_ns - earliest_ns) as f64 / 1e6)
}
