//! `cave track replay`: sends a recorded trace with its original timing.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cave_room::tracking::trace::{self, TraceRow};
use tracing::info;

use super::pose_sender::PoseSender;
use super::simulate::SIMULATED_RATE;
use crate::cli::Context;
use crate::platform::{cancel_on_signals, clock, sleep_unless_cancelled};

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording, or any CSV file with the columns t,x,y,z,qx,qy,qz,qw
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
    /// The destination [default: the config's `tracker.listen`]
    #[arg(long = "to", value_name = "IP:PORT")]
    destination: Option<SocketAddr>,
    /// Restart at the end of the file
    #[arg(long = "loop")]
    repeats: bool,
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let config = context.load_config(None)?;
    let shutdown = cancel_on_signals()?;
    let rows = trace::load_for_playback(&arguments.file, &config)?;
    let sender = PoseSender::new(&config.tracker, arguments.destination)?;
    let first_time = rows.first().map_or(0.0, |row| row.time);
    let last_time = rows.last().map_or(0.0, |row| row.time);
    info!("sending {:.1} s to {}; Ctrl-C ends", last_time - first_time, sender.destination());
    loop {
        let start_time = clock::now();
        for timed_row in &rows {
            let send_time = start_time + Duration::from_secs_f64(timed_row.time - first_time);
            sleep_unless_cancelled(&shutdown, send_time.saturating_sub(clock::now()));
            if shutdown.is_cancelled() {
                return Ok(());
            }
            match timed_row.row {
                TraceRow::Pose(role, pose) => sender.send_pose(role, pose)?,
                TraceRow::Input(input) => sender.send_input(input)?,
            }
        }
        if !arguments.repeats {
            return Ok(());
        }
        // One typical sample period separates the last row from the first.
        sleep_unless_cancelled(&shutdown, Duration::from_secs(1) / SIMULATED_RATE);
    }
}
