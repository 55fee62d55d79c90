//! The causes of a failed connection to a node.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;

use quinn::{ConnectionError, TransportErrorCode};

/// Why a connection to a node failed. `cave status` prints the message as the node's `detail`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectError {
    /// The attempt timed out, or the node closed the connection because it is shutting down.
    #[error("no response at {address}")]
    NoResponse { address: String },
    #[error("cannot resolve {address}: {reason}")]
    Dns { address: String, reason: String },
    /// The local socket or QUIC endpoint failed before a packet was sent.
    #[error("cannot open a connection: {reason}")]
    Socket { reason: String },
    #[error("its key differs; give every machine the same key file")]
    KeyMismatch,
    #[error("its protocol version is {remote}, but the local version is {local}")]
    VersionMismatch { local: u32, remote: u32 },
    #[error("its handshake is unreadable, so it runs another version of cave")]
    UnreadableHandshake,
    #[error("node {actual:?} responds at that address, not {expected:?}")]
    WrongNode { expected: String, actual: String },
    #[error("its node name {name:?} is not in the local config")]
    UnknownNode { name: String },
    #[error("its walls, nodes or `view.head` differ; give every machine the same cave.toml")]
    RoomMismatch,
    #[error(
        "it runs the application {remote:?}, but the local node runs {local:?}; \
         copy one program to every machine"
    )]
    ApplicationMismatch { local: String, remote: String },
    #[error("it uses the local node's name {name:?}")]
    LocalNodeName { name: String },
    #[error("another process already runs that node at {existing_address}")]
    DuplicateNode { existing_address: SocketAddr },
}

impl ConnectError {
    /// Returns whether a process answered at the address, and is therefore running.
    pub fn is_rejection(&self) -> bool {
        !matches!(self, Self::NoResponse { .. } | Self::Dns { .. } | Self::Socket { .. })
    }

    pub(in crate::net) fn no_response(address: impl Display) -> Self {
        Self::NoResponse { address: address.to_string() }
    }

    /// Classifies the loss of a connection to `address` during its handshake.
    pub(in crate::net) fn from_connection_error(
        error: &ConnectionError,
        address: impl Display,
    ) -> Self {
        match error {
            // The TLS handshake failed, so the certificates derive from different keys.
            ConnectionError::TransportError(_) => Self::KeyMismatch,
            // The node refused the connection token, which also derives from the key.
            ConnectionError::ConnectionClosed(close)
                if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
            {
                Self::KeyMismatch
            }
            _ => Self::no_response(address),
        }
    }

    /// Classifies the local endpoint's failure to start a connection to `address`.
    pub(in crate::net) fn from_endpoint_error(
        error: &quinn::ConnectError,
        address: impl Display,
    ) -> Self {
        match error {
            quinn::ConnectError::EndpointStopping => Self::no_response(address),
            _ => Self::Socket { reason: error.to_string() },
        }
    }
}

impl From<io::Error> for ConnectError {
    fn from(error: io::Error) -> Self {
        Self::Socket { reason: error.to_string() }
    }
}
