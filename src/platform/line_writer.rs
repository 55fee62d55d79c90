//! Writes lines on a thread of their own, so that a stalled disk, pipe or terminal blocks no other
//! thread. Lines that do not fit in the queue are dropped and counted.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread;
use std::time::Duration;

use super::clock;

/// How many lines may wait for the writer: about a minute of frames at 60 Hz.
const QUEUE_CAPACITY: usize = 4096;
/// How long an exiting process waits for the queued lines to be written.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
const FLUSH_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The destination of a [`LineWriter`]. Its methods run on the writer's thread, and may block.
pub trait LineOutput: Send + 'static {
    /// Writes `line`, which ends in a line feed. After an error the writer ends.
    fn write_line(&mut self, line: &[u8]) -> io::Result<()>;

    /// Reports that `line_count` lines have been dropped since the last report.
    fn report_dropped_lines(&mut self, line_count: u64);
}

#[derive(Default)]
struct LineCounts {
    /// The lines that are queued or being written.
    pending: AtomicU64,
    /// The dropped lines that have not been reported yet.
    dropped: AtomicU64,
}

/// The sending end of the queue. Clones share the thread, which ends after the last of them.
#[derive(Clone)]
pub struct LineWriter {
    lines: SyncSender<Vec<u8>>,
    counts: Arc<LineCounts>,
    thread: Arc<thread::JoinHandle<()>>,
}

impl LineWriter {
    pub fn spawn(thread_name: &str, output: impl LineOutput) -> io::Result<Self> {
        let (lines, receiver) = sync_channel(QUEUE_CAPACITY);
        let counts = Arc::<LineCounts>::default();
        let thread_counts = counts.clone();
        let thread = thread::Builder::new()
            .name(thread_name.into())
            .spawn(move || _ = write_lines(&receiver, output, &thread_counts))?;
        Ok(Self { lines, counts, thread: Arc::new(thread) })
    }

    /// Queues `line`, or drops it if the queue is full or the output has failed. It never blocks.
    pub fn queue_line(&self, line: Vec<u8>) {
        self.counts.pending.fetch_add(1, Relaxed);
        if let Err(error) = self.lines.try_send(line) {
            self.counts.pending.fetch_sub(1, Relaxed);
            if matches!(error, TrySendError::Full(_)) {
                self.counts.dropped.fetch_add(1, Relaxed);
            }
        }
    }

    /// Waits at most [`FLUSH_TIMEOUT`] for the queued lines. Returns the number of lines that have
    /// been neither written nor reported as dropped, unless the output has failed.
    pub fn flush_lines(&self) -> u64 {
        let deadline = clock::now() + FLUSH_TIMEOUT;
        while !self.thread.is_finished() {
            let pending_count = self.counts.pending.load(Relaxed);
            if pending_count == 0 || clock::now() >= deadline {
                return pending_count + self.counts.dropped.load(Relaxed);
            }
            thread::sleep(FLUSH_POLL_INTERVAL);
        }
        0
    }
}

fn write_lines(
    lines: &Receiver<Vec<u8>>,
    mut output: impl LineOutput,
    counts: &LineCounts,
) -> io::Result<()> {
    for line in lines {
        output.write_line(&line)?;
        // Drops are reported once the writer has caught up, so that one stall gives one report.
        if counts.pending.load(Relaxed) == 1 {
            let dropped_count = counts.dropped.swap(0, Relaxed);
            if dropped_count > 0 {
                output.report_dropped_lines(dropped_count);
            }
        }
        counts.pending.fetch_sub(1, Relaxed);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEST_TIMEOUT: Duration = Duration::from_secs(60);

    /// Blocks in each call until the test receives its text.
    struct RendezvousOutput(SyncSender<String>);

    impl LineOutput for RendezvousOutput {
        fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
            self.0.send(String::from_utf8_lossy(line).into()).map_err(io::Error::other)
        }

        fn report_dropped_lines(&mut self, line_count: u64) {
            _ = self.0.send(format!("dropped {line_count}"));
        }
    }

    #[test]
    fn stalled_output_gets_the_oldest_lines_in_order_and_the_count_of_the_others() {
        let line_count = QUEUE_CAPACITY + 100;
        let (sender, received) = sync_channel(0);
        let writer = LineWriter::spawn("test", RendezvousOutput(sender)).unwrap();
        for index in 0..line_count {
            writer.queue_line(format!("{index}\n").into());
        }
        assert_eq!(writer.flush_lines(), line_count as u64);
        drop(writer);

        let mut lines =
            Vec::from_iter(std::iter::from_fn(|| received.recv_timeout(TEST_TIMEOUT).ok()));
        let report = lines.pop().unwrap();
        assert_eq!(report, format!("dropped {}", line_count - lines.len()));
        let expected = Vec::from_iter((0..QUEUE_CAPACITY).map(|index| format!("{index}\n")));
        assert_eq!(lines[..QUEUE_CAPACITY], expected);
    }
}
