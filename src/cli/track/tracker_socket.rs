//! Opens the tracker's port for a command.

use anyhow::{Context, Result};
use cave_room::config::Config;

use crate::net::TrackerListener;

/// Returns a listener that shares the tracker's packets with the nodes of this machine.
pub(super) fn bind_listener(config: &Config) -> Result<TrackerListener> {
    TrackerListener::for_command(config)
        .with_context(|| format!("cannot listen on {}", config.tracker.listen))
}
