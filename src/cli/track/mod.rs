//! `cave track` and its subcommands.

mod body_table;
mod calibrate;
mod event_log;
mod pose_sender;
mod predict;
mod record;
mod replay;
mod simulate;
mod tracker_socket;

use anyhow::Result;

pub use simulate::{SIMULATED_RATE, send_simulated_head};

use super::Context;
use crate::platform::cancel_on_signals;
use body_table::BodyTablePrinter;
use event_log::EventLogPrinter;
use tracker_socket::bind_listener;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find the tracker's units, axes and origin by touching points of the room, and save them
    Calibrate(calibrate::Arguments),
    /// Record the head, the wand and its controls to a CSV file
    Record(record::Arguments),
    /// Send a recording to the room, with its original timing
    Replay(replay::Arguments),
    /// Send the poses of a simulated head that walks around the room
    Simulate(simulate::Arguments),
    /// Print the predicted pose for each row of a CSV file, and the prediction error
    Predict(predict::Arguments),
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    match arguments.command {
        None => watch_tracker(context),
        Some(Command::Calibrate(arguments)) => calibrate::run(context, &arguments),
        Some(Command::Record(arguments)) => record::run(context, &arguments),
        Some(Command::Replay(arguments)) => replay::run(context, &arguments),
        Some(Command::Simulate(arguments)) => simulate::run(context, &arguments),
        Some(Command::Predict(arguments)) => predict::run(context, &arguments),
    }
}

/// Prints what the tracker sends until a signal arrives: a table of all bodies, or with `--json` a
/// line for each event.
fn watch_tracker(context: &Context) -> Result<()> {
    let config = context.load_config(None)?;
    let shutdown = cancel_on_signals()?;
    let listener = bind_listener(&config)?;
    if context.json {
        let mut printer = EventLogPrinter::new(context, config.coordinates);
        listener.run(&shutdown, |now, _, events| printer.print_events(now, events))
    } else {
        let mut printer = BodyTablePrinter::new(&config);
        listener
            .run(&shutdown, |now, pipeline, events| printer.refresh_table(now, pipeline, events))
    }
}
