//! The frame log: one line of JSON for each presented frame.
//!
//! A separate thread writes the lines, so that a stalled disk or pipe cannot stall the room.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cave_room::config::ViewpointConfig;
use cave_room::file_io::InputError;
use cave_room::tracking::TrackingStatus;
use glam::DVec3;
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::platform::{LineOutput, LineWriter};

/// One line of the frame log. `docs/commands.md` documents the field names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrameLogEntry {
    /// The cluster's frame number.
    pub frame: u64,
    /// The name of the node that computed the frame.
    pub leader: String,
    /// Whether the frame was presented in lock.
    pub locked: bool,
    /// The cluster's clock, in seconds.
    pub time: f64,
    /// The head position, in the config's units and axes.
    pub head: DVec3,
    pub tracking: TrackingStatus,
    /// The age of the newest pose when the frame was computed. `None` before the first pose.
    pub pose_age_ms: Option<f64>,
    /// The prediction horizon of the head pose.
    pub ahead_ms: f64,
    /// The position of the wand's tip in the config's units and axes, while it is tracked.
    pub wand: Option<DVec3>,
    /// The room's position, orientation and scale in the scene.
    pub viewpoint: ViewpointConfig,
    /// The hash of the scene that this node drew.
    pub scene: String,
    /// The hash of the settings that the room has applied from saved configs.
    pub revision: String,
    /// The hash of the application state that this node drew.
    pub state: String,
    /// The size of the application state.
    pub state_bytes: usize,
    /// The number of objects that the application added to the scene.
    pub props: usize,
    /// `CLOCK_MONOTONIC` when this node received the draw command.
    pub ordered_ns: u64,
    /// `CLOCK_MONOTONIC` at the call to present.
    pub presented_ns: u64,
    /// `CLOCK_MONOTONIC` when the frame reached the node's last display, if the driver reports it.
    pub scanout_ns: Option<u64>,
    /// The time from sampling the poses to that scan-out, or to an estimate of it.
    pub latency_ms: Option<f64>,
    /// The time from the first scan-out that the leader planned for any wall to that scan-out.
    pub skew_ms: Option<f64>,
    /// For how many additional refreshes a display repeated the previous frame.
    pub missed_refreshes: Option<u32>,
}

/// A handle to the log. It never blocks, and drops entries if the writer falls behind.
#[derive(Clone)]
pub struct FrameLog(LineWriter);

impl FrameLog {
    /// Creates or truncates the file at `path`, and starts the writer. `-` is standard output.
    pub fn start(path: &Path) -> Result<Self> {
        let output = if path == Path::new("-") {
            FrameLogOutput::Open(Box::new(io::stdout()))
        } else if path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            FrameLogOutput::Unopened(path.to_owned())
        } else {
            let file = File::create(path).map_err(|error| InputError::in_file(path, error))?;
            FrameLogOutput::Open(Box::new(file))
        };
        Ok(Self(LineWriter::spawn("frame-log", output)?))
    }

    pub fn append(&self, entry: FrameLogEntry) {
        if let Ok(mut line) = serde_json::to_vec(&entry) {
            line.push(b'\n');
            self.0.queue_line(line);
        }
    }

    /// Waits briefly for the queued entries to be written.
    pub fn flush_entries(&self) {
        let unwritten_count = self.0.flush_lines();
        if unwritten_count > 0 {
            warn_of_dropped_lines(unwritten_count);
        }
    }
}

enum FrameLogOutput {
    /// A FIFO or a device. Opening a FIFO blocks until it has a reader.
    Unopened(PathBuf),
    Open(Box<dyn Write + Send>),
}

impl FrameLogOutput {
    /// Uses one unbuffered write, so that a killed node leaves no partial line.
    fn open_and_write(&mut self, line: &[u8]) -> io::Result<()> {
        match self {
            Self::Unopened(path) => {
                *self = Self::Open(Box::new(File::create(path)?));
                self.open_and_write(line)
            }
            Self::Open(output) => output.write_all(line),
        }
    }
}

impl LineOutput for FrameLogOutput {
    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        // A full disk ends the log, but not the node.
        self.open_and_write(line)
            .inspect_err(|error| warn!("cannot write the frame log, which ends here: {error}"))
    }

    fn report_dropped_lines(&mut self, line_count: u64) {
        warn_of_dropped_lines(line_count);
    }
}

fn warn_of_dropped_lines(line_count: u64) {
    warn!("{line_count} lines of the frame log were dropped: it was not read or written in time");
}
