//! The thread that waits for each frame's scan-out, and then passes the frame to the telemetry.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use cave_cluster::presentation::ShownFrame;

use super::telemetry::{ReleasedFrame, TelemetryWriter};
use crate::platform::clock;

/// A frame that a display has not shown this long after its release is recorded without it.
const SCANOUT_TIMEOUT: Duration = Duration::from_millis(250);
/// More frames than the highest frame rate releases within that timeout.
const QUEUE_CAPACITY: usize = 1024;

struct PendingFrame {
    frame: ReleasedFrame,
    /// Disconnects once every window has shown or dropped the frame.
    scanouts: Receiver<ShownFrame>,
}

/// The frame loop's end of the recorder. Dropping it waits until the queued frames are recorded.
pub struct FrameRecorder {
    frames: Option<SyncSender<PendingFrame>>,
    thread: Option<JoinHandle<()>>,
}

impl FrameRecorder {
    pub fn spawn(mut writer: TelemetryWriter) -> io::Result<Self> {
        let (sender, frames) = sync_channel(QUEUE_CAPACITY);
        let thread = thread::Builder::new().name("recorder".into()).spawn(move || {
            for PendingFrame { frame, scanouts } in frames {
                let deadline = frame.released_at + SCANOUT_TIMEOUT;
                let receive = || scanouts.recv_timeout(deadline.saturating_sub(clock::now())).ok();
                let shown_frames: Vec<_> = std::iter::from_fn(receive).collect();
                writer.record_frame(frame, &shown_frames);
            }
        })?;
        Ok(Self { frames: Some(sender), thread: Some(thread) })
    }

    /// Queues `frame` without blocking.
    pub fn record_frame(&self, frame: ReleasedFrame, scanouts: Receiver<ShownFrame>) {
        if let Some(frames) = &self.frames {
            _ = frames.try_send(PendingFrame { frame, scanouts });
        }
    }
}

impl Drop for FrameRecorder {
    fn drop(&mut self) {
        self.frames = None;
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}
