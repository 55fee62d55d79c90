//! Connects a node's threads with their channels, and starts and stops them in order.

use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame_lock::{FrameLockSettings, NodeId};
use cave_cluster::load_policy::LoadPolicy;
use cave_cluster::navigation::{Controls, InputDevice};
use cave_room::config::Config;
use cave_scene::FileCache;
use tokio::sync::mpsc;

use super::channels::{NodeChannels, RequestSenders, StateReaders};
use super::control_thread::spawn_control_thread;
use super::frame_log::FrameLog;
use super::frame_loop::FrameLoop;
use super::frame_recorder::FrameRecorder;
use super::local_projectors::{ProjectorCache, ProjectorsByWindow};
use super::network_thread::NetworkSetup;
use super::render_targets::RenderTargets;
use super::rpc_server::RpcServer;
use super::scene_handoff::SceneHandoff;
use super::scene_loader::{LoaderSetup, SceneLoaderHandle};
use super::store_service::spawn_store_thread;
use super::telemetry::TelemetryWriter;
use super::window_surface::ViewportScaling;
use crate::net::{ClusterClient, ControlsSender, Credentials, Handshake, SceneStore};
use crate::platform::windows::WindowHandle;
use crate::platform::{CancellationToken, clock};

/// If no display's refreshes can be measured, the leader's timer runs slower than its monitor by
/// this factor, so that no queue of frames builds up in a driver.
const FRAME_RATE_MARGIN: f64 = 0.998;

/// What the main thread has validated and acquired for a node.
pub struct NodeSetup {
    pub app: &'static DynApp,
    pub app_identity: String,
    pub config: Config,
    pub local_node: NodeId,
    pub projectors: ProjectorsByWindow,
    pub viewport_scaling: ViewportScaling,
    pub credentials: Credentials,
    pub socket: UdpSocket,
    pub controls_sender: ControlsSender,
    pub controls: mpsc::Receiver<(InputDevice, Controls)>,
    pub frame_log: Option<FrameLog>,
    pub frame_limit: Option<u64>,
    pub waits_for_scene: bool,
}

impl NodeSetup {
    /// Starts the other threads, and runs the frame loop on the calling thread. `windows` has one
    /// window for each group of projectors, or is empty in headless mode.
    pub fn run(self, windows: Vec<WindowHandle>, shutdown: &CancellationToken) -> Result<()> {
        let (config, node) = (&self.config, self.local_node);
        let refresh_rate = find_lowest_refresh_rate(&windows);
        let channels = NodeChannels::new(config);
        let readers = &channels.readers;
        let senders = &channels.senders;
        let cache = FileCache::for_scene_files(config.cluster.cache_bytes);
        let store = Arc::new(SceneStore::new(cache));
        let client = ClusterClient::from_credentials(config, self.credentials.clone());

        // The node joins the room first, so that it discovers the room while the GPUs are opened.
        let network = NetworkSetup {
            settings: self.create_frame_lock_settings(refresh_rate),
            rpc_server: self.create_rpc_server(&store, readers, senders, shutdown),
            socket: self.socket,
            controls_sender: self.controls_sender,
            controls: self.controls,
            loaded_scenes: readers.loaded_scenes.clone(),
            channels: channels.network,
        };
        let frame_lock = network.spawn(config, shutdown)?;
        let policy = LoadPolicy::new(clock::now(), config.cluster.nodes.len());
        let has_windows = !windows.is_empty();
        let targets =
            RenderTargets::open(config, &self.projectors, windows, self.viewport_scaling)?;
        let telemetry =
            TelemetryWriter::new(config, readers, channels.frame_loop.telemetry, self.frame_log);
        telemetry.record_adapters(&targets, refresh_rate);
        spawn_store_thread(config, node, &client, readers, channels.room_store)?;
        spawn_control_thread(config, node, &client, &store, readers, channels.config)?;

        let handoff = Arc::new(SceneHandoff::default());
        let sizes = targets.subscribe_to_viewport_sizes();
        let stereo_errors = targets.list_stereo_errors();
        let loader = LoaderSetup {
            app: self.app,
            config: config.clone(),
            local_node: self.local_node,
            waits_for_scene: self.waits_for_scene,
            has_windows,
            policy,
            gpus: targets.list_scene_gpus(),
            projectors: ProjectorCache::new(config, self.projectors, sizes, stereo_errors),
            room_store: readers.room_store.clone(),
            client,
            store: store.clone(),
            handoff: handoff.clone(),
            cluster: readers.cluster.clone(),
            channels: channels.loader,
        };
        FrameLoop {
            frame_lock,
            targets,
            loader: SceneLoaderHandle::spawn(loader, senders.loader_commands.clone(), shutdown)?,
            app: self.app,
            local_node: self.local_node,
            handoff,
            store,
            readers: channels.readers,
            thumbnail_requests: channels.frame_loop.thumbnail_requests,
            recorder: FrameRecorder::spawn(telemetry)?,
        }
        .run(config, self.frame_limit, shutdown)
    }

    fn create_frame_lock_settings(&self, refresh_rate: Option<f64>) -> FrameLockSettings {
        let frame_rate = match refresh_rate {
            Some(refresh_rate) => refresh_rate * FRAME_RATE_MARGIN,
            None => self.config.cluster.frame_rate,
        };
        FrameLockSettings {
            local_node: self.local_node,
            node_count: self.config.cluster.nodes.len(),
            frame_period: Duration::from_secs_f64(1.0 / frame_rate),
            prediction: self.config.tracker.prediction,
            max_lod_error_scale: self.config.view.max_lod_error_scale(),
        }
    }

    fn create_rpc_server(
        &self,
        store: &Arc<SceneStore>,
        readers: &StateReaders,
        senders: &RequestSenders,
        shutdown: &CancellationToken,
    ) -> RpcServer {
        let nodes = &self.config.cluster.nodes;
        let node_name = &nodes[self.local_node].name;
        RpcServer {
            credentials: self.credentials.clone(),
            handshake: Handshake::for_node(&self.config, node_name, self.app_identity.clone()),
            app: self.app,
            node_names: nodes.iter().map(|node| node.name.clone()).collect(),
            store: store.clone(),
            readers: readers.clone(),
            senders: senders.clone(),
            shutdown: shutdown.clone(),
            limits: Default::default(),
            load_announced: Default::default(),
            thumbnail_cache: Default::default(),
        }
    }
}

fn find_lowest_refresh_rate(windows: &[WindowHandle]) -> Option<f64> {
    windows.iter().filter_map(|window| window.get_state()?.refresh_rate).reduce(f64::min)
}
