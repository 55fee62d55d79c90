//! Sets up logging and panic reports on standard error.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::{panic, thread};

use tracing_subscriber::EnvFilter;

use crate::platform::{LineOutput, LineWriter};

/// The filter without `RUST_LOG`: every crate of the workspace, and none of their dependencies.
const DEFAULT_FILTER: &str = "cave_node=info,cave_present=info,cave_cluster=info,cave_geometry=info,cave_mmap=info,\
    cave_render=info,cave_room=info,cave_scene=info";

/// A writer to standard error. Each `write` must be one or more whole lines.
#[derive(Clone)]
pub enum LogOutput {
    /// It waits for the reader, and so loses no line.
    Direct,
    /// It never waits, and drops lines if the reader falls behind.
    Queued(LineWriter),
}

impl LogOutput {
    /// Returns a queued output, or a direct one if no thread can be created.
    pub fn spawn_queue() -> Self {
        LineWriter::spawn("stderr", io::stderr()).map_or(Self::Direct, Self::Queued)
    }

    /// Returns a guard that waits briefly for the queued lines when it is dropped.
    pub fn flush_on_drop(&self) -> FlushGuard {
        FlushGuard(self.clone())
    }
}

impl Write for LogOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Direct => io::stderr().write_all(bytes)?,
            Self::Queued(writer) => writer.queue_line(bytes.to_vec()),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct FlushGuard(LogOutput);

impl Drop for FlushGuard {
    fn drop(&mut self) {
        if let LogOutput::Queued(writer) = &self.0 {
            writer.flush_lines();
        }
    }
}

impl LineOutput for io::Stderr {
    /// Errors are ignored, so that the log resumes when a full disk has space again.
    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        _ = self.write_all(line);
        Ok(())
    }

    fn report_dropped_lines(&mut self, line_count: u64) {
        _ = writeln!(self, "{line_count} log lines were dropped: standard error was not read");
    }
}

pub fn install_subscriber(output: LogOutput) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(move || output.clone())
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .init();
}

/// Reports only the first panic at each source location. An application that panics usually does so
/// in every frame, which would flood the log.
pub fn install_panic_hook(output: LogOutput) {
    let reported_locations = Mutex::new(BTreeSet::new());
    panic::set_hook(Box::new(move |info| {
        let location = info.location().map(ToString::to_string);
        let is_first =
            reported_locations.lock().unwrap_or_else(PoisonError::into_inner).insert(location);
        if is_first {
            _ = output.clone().write_all(format_panic(info).as_bytes());
        }
    }));
}

/// Formats a panic as the default hook does, which would write to standard error directly.
fn format_panic(info: &panic::PanicHookInfo) -> String {
    let thread = thread::current();
    let report = format!("thread '{}' {info}\n", thread.name().unwrap_or("<unnamed>"));
    let backtrace = Backtrace::capture();
    match backtrace.status() {
        BacktraceStatus::Captured => format!("{report}stack backtrace:\n{backtrace}"),
        _ => report,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_filter_covers_every_product_crate() {
        let crates_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/crates");
        let mut expected = BTreeSet::from([format!("{}=info", env!("CARGO_CRATE_NAME"))]);
        for entry in std::fs::read_dir(crates_directory).unwrap() {
            let crate_name = entry.unwrap().file_name().to_string_lossy().replace('-', "_");
            if crate_name != "cave_test_support" {
                expected.insert(format!("{crate_name}=info"));
            }
        }
        assert_eq!(BTreeSet::from_iter(DEFAULT_FILTER.split(',').map(String::from)), expected);
    }
}
