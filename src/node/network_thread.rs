//! Starts the network thread, which runs the QUIC endpoint and the frame lock, and the tracker
//! thread that feeds it.

use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::{Result, anyhow};
use cave_cluster::frame_lock::FrameLockSettings;
use cave_cluster::load_policy::LoadedScenes;
use cave_cluster::navigation::{Controls, InputDevice};
use cave_room::config::Config;
use tokio::sync::{Notify, mpsc, watch};

use super::channels::NetworkChannels;
use super::frame_lock_handle::{FrameLockChannels, FrameLockHandle};
use super::membership_log::log_membership_changes;
use super::rpc_server::RpcServer;
use crate::net::{
    ControlsSender, DriverInputs, DriverOutputs, FrameLockDriver, PeerConnections, TrackerListener,
    TrackerThread, create_runtime,
};
use crate::platform::{CancellationToken, PreciseTimer, SystemdWatchdog};

/// The frame loop and the frame lock take turns, so their channels hold one item at most.
const FRAME_QUEUE_CAPACITY: usize = 4;

/// What the network thread takes ownership of.
pub struct NetworkSetup {
    pub settings: FrameLockSettings,
    pub socket: UdpSocket,
    pub rpc_server: RpcServer,
    /// The tracker thread sends the wand's controls here.
    pub controls_sender: ControlsSender,
    pub controls: mpsc::Receiver<(InputDevice, Controls)>,
    pub loaded_scenes: watch::Receiver<LoadedScenes>,
    pub channels: NetworkChannels,
}

impl NetworkSetup {
    /// Joins the room. The node leaves it when the returned handle is dropped.
    pub fn spawn(self, config: &Config, shutdown: &CancellationToken) -> Result<FrameLockHandle> {
        let runtime = create_runtime()?;
        let nodes = &config.cluster.nodes;
        let (peers, peer_events) = {
            let _runtime_context = runtime.enter();
            let credentials = self.rpc_server.credentials.clone();
            let handshake = self.rpc_server.handshake.clone();
            let rpc_server = Arc::new(self.rpc_server);
            let accept_rpc = move |incoming| rpc_server.accept_client(incoming);
            PeerConnections::start(self.socket, nodes.clone(), credentials, handshake, accept_rpc)?
        };
        runtime.spawn(log_membership_changes(nodes.clone(), self.channels.cluster.subscribe()));
        let node_lost = Arc::new(Notify::new());
        let listener = TrackerListener::for_node(
            config,
            node_lost.clone(),
            self.channels.tracker_warnings,
            self.channels.applied_config,
        );
        let tracker = TrackerThread::start(listener, Some(self.controls_sender))?;

        let (events, frame_loop_events) = mpsc::channel(FRAME_QUEUE_CAPACITY);
        let (command_sender, commands) = sync_channel(FRAME_QUEUE_CAPACITY);
        let (outcome_sender, outcomes) = sync_channel(FRAME_QUEUE_CAPACITY);
        let event_count = Arc::new(AtomicU64::new(0));
        let inputs = DriverInputs {
            loaded_scenes: self.loaded_scenes,
            frame_loop_events,
            peer_events,
            operator_commands: self.channels.operator_commands,
            controls: self.controls,
            motions: tracker.motions.clone(),
        };
        let outputs = DriverOutputs {
            peers: peers.clone(),
            cluster: self.channels.cluster,
            frame_commands: command_sender,
            outcomes: outcome_sender,
            node_lost,
            event_count: event_count.clone(),
        };
        let node_name = nodes[self.settings.local_node].name.clone();
        let timer = runtime.block_on(async { PreciseTimer::new() })?;
        let driver = FrameLockDriver::new(self.settings, timer, inputs, outputs);
        let thread = thread::Builder::new().name("network".into()).spawn(move || {
            let result = runtime.block_on(driver.run());
            // The tracker's port is freed first, so that a peer can bind it when it sees the close.
            drop(tracker);
            runtime.block_on(peers.close());
            // Dropping the runtime would wait for any DNS lookup that is still blocked.
            runtime.shutdown_background();
            result.map_err(|error| {
                anyhow!("node `{node_name}` is already running, at {}", error.existing_address)
            })
        })?;

        let channels = FrameLockChannels { events, commands, outcomes, event_count };
        let mut watchdog = SystemdWatchdog::default();
        let feed_watchdog = move || watchdog.notify_alive();
        Ok(FrameLockHandle::new(channels, thread, feed_watchdog, shutdown.clone()))
    }
}
