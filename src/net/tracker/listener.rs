//! Runs all sockets of one tracker, whatever its protocol, on the calling thread.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cave_room::config::Config;
use cave_room::tracking::{TrackerEvent, TrackerPipeline};
use tokio::sync::{Notify, watch};

use super::packet_handler::{LogOptions, PacketHandler};
use super::udp::{self, AddressReuse, PortOwnership};
use super::warnings::TrackerWarning;
use super::{relay, server_connection};
use crate::net::create_runtime;
use crate::platform::CancellationToken;

/// The period at which the callback is invoked even if no packet arrives.
const TICK_INTERVAL: Duration = Duration::from_millis(25);

/// The settings and the port of a tracker that is about to be received.
pub struct TrackerListener {
    config: Config,
    port_ownership: PortOwnership,
    warnings: watch::Sender<Vec<TrackerWarning>>,
    checks_position: bool,
    /// The running room's config, whose calibration replaces that of `config`.
    live_config: Option<watch::Receiver<Config>>,
}

impl TrackerListener {
    /// Creates the listener of a command. It binds `tracker.listen`, unless a node or another
    /// command has done so and relays the packets. If the tracker has a server, the port is optional.
    pub fn for_command(config: &Config) -> io::Result<Self> {
        let socket = match config.tracker.server {
            Some(_) => None,
            None => bind_unless_relayed(config.tracker.listen)?,
        };
        Ok(Self::new(config, PortOwnership::Command { socket }, watch::Sender::default()))
    }

    /// Creates the listener of a node, which shares the port with the other nodes of its machine.
    /// It takes the port over whenever `node_lost` is notified.
    pub fn for_node(
        config: &Config,
        node_lost: Arc<Notify>,
        warnings: watch::Sender<Vec<TrackerWarning>>,
        live_config: watch::Receiver<Config>,
    ) -> Self {
        Self {
            live_config: Some(live_config),
            ..Self::new(config, PortOwnership::Node { node_lost }, warnings)
        }
    }

    fn new(
        config: &Config,
        port_ownership: PortOwnership,
        warnings: watch::Sender<Vec<TrackerWarning>>,
    ) -> Self {
        Self {
            config: config.clone(),
            port_ownership,
            warnings,
            checks_position: true,
            live_config: None,
        }
    }

    /// Returns a receiver of the current problems.
    pub fn subscribe_to_warnings(&self) -> watch::Receiver<Vec<TrackerWarning>> {
        self.warnings.subscribe()
    }

    /// Suppresses the warnings about implausible positions, for a tracker that is being calibrated.
    pub fn without_position_checks(self) -> Self {
        Self { checks_position: false, ..self }
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    /// Receives packets and logs problems until `shutdown` is cancelled or `on_events` fails.
    ///
    /// `on_events` is called with the arrival time and the events of each packet that has any, and
    /// also every 25 ms.
    pub fn run(
        self,
        shutdown: &CancellationToken,
        on_events: impl FnMut(Duration, &TrackerPipeline, &[TrackerEvent]) -> Result<()>,
    ) -> Result<()> {
        let Self { config, port_ownership, warnings, checks_position, live_config } = self;
        let runtime = create_runtime()?;
        let log_options = LogOptions {
            // Most nodes are not the one that the tracker sends to.
            expects_data: matches!(port_ownership, PortOwnership::Command { .. }),
            checks_position,
        };
        let handler =
            RefCell::new(PacketHandler::new(&config, log_options, warnings, Box::new(on_events)));
        let result = runtime.block_on(async {
            tokio::select! {
                biased;
                result = tick_until_cancelled(&handler, live_config, shutdown) => result,
                never = server_connection::maintain_connection(&config.tracker, &handler) => never,
                never = udp::listen_on_port(&config.tracker, port_ownership, &handler) => never,
            }
        });
        // A host name lookup may still be blocking, so the runtime's threads are not joined.
        runtime.shutdown_background();
        result
    }
}

/// Returns `None` if the port's holder relays the packets.
fn bind_unless_relayed(address: SocketAddr) -> io::Result<Option<UdpSocket>> {
    let bind = || udp::bind_socket(address, AddressReuse::Forbidden).map(Some);
    let is_in_use = |error: &io::Error| error.kind() == ErrorKind::AddrInUse;
    match bind() {
        Err(error) if is_in_use(&error) => {}
        result => return result,
    }
    if relay::probe_holder(address)? {
        return Ok(None);
    }
    // The holder may have exited in the meantime.
    bind().map_err(|error| {
        if is_in_use(&error) {
            io::Error::new(error.kind(), "the tracker's port is in use by another program")
        } else {
            error
        }
    })
}

async fn tick_until_cancelled(
    handler: &RefCell<PacketHandler<'_>>,
    mut live_config: Option<watch::Receiver<Config>>,
    shutdown: &CancellationToken,
) -> Result<()> {
    while !shutdown.is_cancelled() {
        if let Some(config) = &mut live_config
            && config.has_changed().unwrap_or(false)
        {
            handler.borrow_mut().pipeline.set_calibration(&config.borrow_and_update().tracker);
        }
        handler.borrow_mut().handle_tick()?;
        tokio::time::sleep(TICK_INTERVAL).await;
    }
    Ok(())
}
