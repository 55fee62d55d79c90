//! `cave track record`: writes the tracker's events to a CSV trace.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use cave_room::file_io::InputError;
use cave_room::tracking::TrackerEvent;
use cave_room::tracking::trace::{RECORDING_HEADER, TraceRow};
use tracing::info;

use super::tracker_socket::bind_listener;
use crate::cli::{Context, parse_seconds};
use crate::platform::{cancel_on_signals, clock};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file that does not exist yet, or - for standard output
    #[arg(value_name = "FILE.csv", default_value = "-")]
    file: PathBuf,
    /// Stop after this many seconds
    #[arg(long = "seconds", value_name = "S", value_parser = parse_seconds)]
    duration: Option<Duration>,
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let config = context.load_config(None)?;
    let shutdown = cancel_on_signals()?;
    let listener = bind_listener(&config)?;
    let path = &arguments.file;
    let is_stdout = path == Path::new("-");
    let mut output: Box<dyn Write> = if is_stdout {
        Box::new(io::stdout())
    } else {
        Box::new(File::create_new(path).map_err(|error| InputError::in_file(path, error))?)
    };
    writeln!(output, "{RECORDING_HEADER}")?;

    let start_time = clock::now();
    let mut first_row_time = None;
    let mut row_count = 0_u64;
    listener.run(&shutdown, |now, pipeline, events| {
        if arguments.duration.is_some_and(|duration| now - start_time >= duration) {
            shutdown.cancel();
        }
        // The rows would state a unit and axes that the poses do not have.
        if pipeline.get_coordinate_correction().is_some() {
            return Ok(());
        }
        for row in events.iter().filter_map(convert_event) {
            let time_origin = *first_row_time.get_or_insert(now);
            let seconds = (now - time_origin).as_micros() as f64 / 1e6;
            // Each row is one write, so the file has no partial row if the process is killed.
            let line = row.format_csv_line(seconds, config.coordinates) + "\n";
            output.write_all(line.as_bytes()).with_context(|| {
                format!("cannot write {}; its first {row_count} rows are complete", path.display())
            })?;
            row_count += 1;
        }
        Ok(())
    })?;

    if row_count == 0 {
        if !is_stdout {
            fs::remove_file(path)?;
        }
        bail!("nothing was recorded; run `cave track` to see which packets arrive");
    }
    info!("recorded {row_count} rows");
    Ok(())
}

/// Converts `event` to a row, or returns `None` if traces do not store its kind.
fn convert_event(event: &TrackerEvent) -> Option<TraceRow> {
    match *event {
        TrackerEvent::Pose(role, pose, _) => Some(TraceRow::Pose(role, pose)),
        TrackerEvent::Input(input) => Some(TraceRow::Input(input)),
        TrackerEvent::RotationAmended(..) | TrackerEvent::Lost(_) => None,
    }
}
