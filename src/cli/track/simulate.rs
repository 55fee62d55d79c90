//! `cave track simulate`: sends the poses of a simulated head.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use cave_room::config::Config;
use cave_room::tracking::{BodyRole, simulate_head_pose};
use tracing::info;

use super::pose_sender::PoseSender;
use crate::cli::{Context, parse_seconds};
use crate::platform::{CancellationToken, cancel_on_signals, clock, sleep_unless_cancelled};

/// The default number of poses per second.
pub const SIMULATED_RATE: u32 = 120;

#[derive(clap::Args)]
pub struct Arguments {
    /// The destination [default: the config's `tracker.listen`]
    #[arg(long = "to", value_name = "IP:PORT")]
    destination: Option<SocketAddr>,
    /// Poses per second
    #[arg(
        long,
        value_name = "HZ",
        default_value_t = SIMULATED_RATE,
        value_parser = clap::value_parser!(u32).range(1..=10_000)
    )]
    rate: u32,
    /// Stop after this many seconds
    #[arg(long = "seconds", value_name = "S", value_parser = parse_seconds)]
    duration: Option<Duration>,
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let config = context.load_config(None)?;
    let shutdown = cancel_on_signals()?;
    let destination = arguments.destination.unwrap_or(config.tracker.listen);
    info!("sending a simulated head to {destination}; Ctrl-C ends");
    let duration = arguments.duration.unwrap_or(Duration::MAX);
    send_simulated_head(&config, Some(destination), arguments.rate, duration, &shutdown)
}

/// Sends `rate` head poses per second to `destination`, or else to `tracker.listen`, until
/// `duration` has elapsed or `shutdown` is cancelled.
pub fn send_simulated_head(
    config: &Config,
    destination: Option<SocketAddr>,
    rate: u32,
    duration: Duration,
    shutdown: &CancellationToken,
) -> Result<()> {
    let sender = PoseSender::new(&config.tracker, destination)?;
    let period = Duration::from_secs(1) / rate;
    let start_time = clock::now();
    let mut next_send_time = start_time;
    while !shutdown.is_cancelled() && clock::now() - start_time < duration {
        sender.send_pose(BodyRole::Head, simulate_head_pose(config, clock::now() - start_time))?;
        // After a stall, the missed poses are skipped rather than sent in a burst.
        next_send_time = clock::now().max(next_send_time + period);
        sleep_unless_cancelled(shutdown, next_send_time.saturating_sub(clock::now()));
    }
    Ok(())
}
