//! Authenticated QUIC connections: sockets, TLS, the application handshake and the peer mesh.

mod address;
mod connect_error;
mod handshake;
mod peer_connections;
mod quic_config;
mod socket;
mod tls;

pub use address::{get_remote_host, is_local_address, resolve_address};
pub use connect_error::ConnectError;
pub use handshake::{HANDSHAKE_TIMEOUT, Handshake};
pub use peer_connections::{PeerConnections, PeerEvent};
pub use quic_config::ConnectionKind;
pub use socket::bind_node_socket;
pub use tls::{Credentials, CredentialsError, SERVER_NAME};

/// A connection attempt that has been neither accepted nor ignored yet.
pub type IncomingConnection = quinn::Incoming;
