//! Records the frame logs of several nodes over an interval, and summarises them.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use super::{ms_from_ns, now_ns};
use crate::support::{FrameLogEntry, Process};

/// The time for every node to log a frame after the end of the interval.
const LOG_FLUSH_DELAY: Duration = Duration::from_millis(300);

/// The frames that some nodes presented during one interval.
pub struct FrameRecording {
    /// One log for each node. It includes the last frame before the interval and the first one
    /// after it, so that a gap at either end is measured.
    pub logs: Vec<Vec<FrameLogEntry>>,
}

impl FrameRecording {
    /// Records the frames of `nodes` while `action` runs.
    pub fn record(nodes: &[Process], action: impl FnOnce()) -> Self {
        let start_ns = now_ns();
        action();
        let end_ns = now_ns();
        sleep(LOG_FLUSH_DELAY);
        let mut logs = Vec::new();
        for node in nodes {
            let log = node.read_frame_log();
            let start_index = log.partition_point(|entry| entry.presented_ns < start_ns);
            let end_index = log.partition_point(|entry| entry.presented_ns < end_ns);
            logs.push(log[start_index - 1..=end_index].to_vec());
        }
        Self { logs }
    }

    /// Returns the intervals between consecutive presents of every node.
    pub fn present_intervals_ms(&self) -> impl Iterator<Item = f64> {
        self.logs.iter().flat_map(|log| compute_present_intervals_ms(log))
    }

    pub fn find_longest_gap_ms(&self) -> f64 {
        self.present_intervals_ms().reduce(f64::max).unwrap()
    }

    /// Returns the numbers of the first and last frames that lie within every node's log.
    fn find_common_frame_range(&self) -> std::ops::RangeInclusive<u64> {
        let first_frame = self.logs.iter().map(|log| log[0].frame).max().unwrap();
        let last_frame = self.logs.iter().map(|log| log[log.len() - 1].frame).min().unwrap();
        first_frame..=last_frame
    }

    fn group_locked_entries_by_frame(&self) -> BTreeMap<u64, Vec<&FrameLogEntry>> {
        let mut entries_by_frame = BTreeMap::<_, Vec<_>>::new();
        for entry in self.logs.iter().flatten().filter(|entry| entry.locked) {
            entries_by_frame.entry(entry.frame).or_default().push(entry);
        }
        entries_by_frame
    }

    /// Asserts that the nodes that presented a frame in lock had the same head, time and scene.
    pub fn assert_frames_agree(&self) {
        for (frame, entries) in self.group_locked_entries_by_frame() {
            for entry in &entries {
                assert_eq!(entry.head, entries[0].head, "the head of frame {frame}");
                assert_eq!(entry.time, entries[0].time, "the time of frame {frame}");
                assert_eq!(entry.scene, entries[0].scene, "the scene of frame {frame}");
            }
        }
    }

    /// Returns all nodes' entries for each frame that every node presented in lock.
    pub fn find_complete_frames(&self) -> Vec<Vec<&FrameLogEntry>> {
        let common_range = self.find_common_frame_range();
        self.group_locked_entries_by_frame()
            .into_iter()
            .filter(|(frame, entries)| {
                entries.len() == self.logs.len() && common_range.contains(frame)
            })
            .map(|(_, entries)| entries)
            .collect()
    }

    /// Checks that the nodes agree, and formats the frame counts, the rate and the longest gap.
    pub fn format_summary(&self) -> String {
        self.assert_frames_agree();
        let complete_frames = self.find_complete_frames();
        let complete_count = complete_frames.len();
        let frame_count = self.find_common_frame_range().count();
        let seconds = complete_frames[complete_count - 1][0].time - complete_frames[0][0].time;
        let rate = (frame_count - 1) as f64 / seconds;
        format!(
            "{complete_count} of {frame_count} frames on all walls, {rate:.2} a second; \
             longest gap {:.0} ms",
            self.find_longest_gap_ms()
        )
    }
}

/// Returns the intervals between the consecutive presents of one node's log.
pub fn compute_present_intervals_ms(log: &[FrameLogEntry]) -> impl Iterator<Item = f64> {
    log.array_windows()
        .map(|[previous, next]| ms_from_ns(next.presented_ns - previous.presented_ns))
}
