//! Remote procedure calls to a node: status, settings, scene changes and scene files.
//!
//! An RPC connection is separate from the frame lock's connections. Each request has its own
//! bidirectional stream, and either end may send requests.

mod cache_report;
mod cluster_client;
mod connection;
mod display_status;
mod protocol;
mod revocation;
mod status;

pub use cache_report::{CacheAction, CacheReport};
pub use cluster_client::{ClusterClient, FindLeaderError, StatusResult};
pub use connection::RpcConnection;
pub use display_status::{DisplayState, DisplayStatus, HardwareBarrierStatus, ScanoutTiming};
pub use protocol::{IncomingRequest, RpcError, RpcRequest};
pub use revocation::RevocationList;
pub use status::{
    ConfigStatus, FrameTiming, LoadStatus, NodeStatus, NodeTelemetry, SaveResult, StoreStatus,
    Thumbnail,
};
