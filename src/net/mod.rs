//! Network transport: QUIC connections between nodes, RPC, scene transfer and tracker sockets.
//!
//! This module carries messages and files. [`cave_cluster::frame_lock`] decides what the frame lock
//! sends and when, and `node` decides how requests are answered.

mod frame_lock_driver;
mod rpc;
mod runtime;
mod scene_transfer;
mod tracker;
mod transport;

pub use frame_lock_driver::{
    DrawCommand, DriverInputs, DriverOutputs, FrameCommand, FrameLockDriver, FrameLoopEvent,
    FrameOutcome, OperatorCommand,
};
pub use rpc::{
    CacheAction, CacheReport, ClusterClient, ConfigStatus, DisplayState, DisplayStatus,
    FindLeaderError, FrameTiming, HardwareBarrierStatus, IncomingRequest, LoadStatus, NodeStatus,
    NodeTelemetry, RevocationList, RpcConnection, RpcError, RpcRequest, SaveResult, ScanoutTiming,
    StatusResult, StoreStatus, Thumbnail,
};
pub use runtime::create_runtime;
pub use scene_transfer::{
    FetchError, SceneFetcher, SceneStore, download_files, send_descriptor, send_file, serve_scene,
};
pub use tracker::{ControlsSender, TrackerListener, TrackerThread, TrackerWarning};
pub use transport::{
    ConnectError, Credentials, CredentialsError, Handshake, IncomingConnection, PeerConnections,
    bind_node_socket, get_remote_host, is_local_address,
};
