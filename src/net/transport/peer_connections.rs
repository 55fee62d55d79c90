//! Maintains a QUIC connection to every other node, and carries frame lock messages over them.
//!
//! Each node connects to all others, so a node that starts is reachable within a round trip. If two
//! nodes connect to each other at the same time, both connections are read and the newer is written.

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Duration;

use cave_cluster::frame::Snapshot;
use cave_cluster::frame_lock::{Message, NodeId};
use cave_room::config::{MAX_NODES, NodeSettings};
use quinn::{Connection, ConnectionError, Endpoint, Incoming, RecvStream, VarInt, WriteError};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::address::resolve_address;
use super::connect_error::ConnectError;
use super::handshake::{HANDSHAKE_TIMEOUT, Handshake};
use super::quic_config::ConnectionKind;
use super::tls::{Credentials, SERVER_NAME};

/// A streamed message that has not been written after this time is abandoned.
const STREAM_TIMEOUT: Duration = Duration::from_secs(10);
/// Streams are written in chunks because quinn frees its send window one whole write at a time,
/// and the last packets of a write may wait 25 ms for their acknowledgement.
const STREAM_CHUNK_BYTES: usize = 8 << 10;
const MAX_STREAM_BYTES: usize = 2 * Snapshot::MAX_BYTES;
const RECONNECT_INTERVAL: Duration = Duration::from_millis(200);
/// How long [`PeerConnections::close`] waits for its close frames to be sent.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(20);
/// Connection attempts beyond this number of open connections are ignored.
const MAX_CONNECTIONS: usize = 4 * MAX_NODES;
const EVENT_QUEUE_CAPACITY: usize = 1024;
/// The close code of a node that is shutting down.
const CLOSE_SHUTDOWN: VarInt = VarInt::from_u32(1);
/// The close code for a peer whose node name another process uses. The reason is that process's
/// address.
const CLOSE_DUPLICATE_NODE: VarInt = VarInt::from_u32(2);

/// An event from another node.
pub enum PeerEvent {
    Message {
        from: NodeId,
        message: Message,
    },
    /// The node closed its connection because it is shutting down.
    Shutdown(NodeId),
    /// A peer is connected to another process that uses the local node's name.
    DuplicateNode {
        existing_address: String,
    },
}

#[derive(Clone)]
struct PeerConnection {
    connection: Connection,
    instance_id: u64,
    /// The last other process that claimed the same node name. Each is logged once.
    rejected_instance_id: Option<u64>,
}

/// The node's QUIC endpoint and its connections to the other nodes.
pub struct PeerConnections {
    endpoint: Endpoint,
    nodes: Vec<NodeSettings>,
    handshake: Handshake,
    /// The connection that is written to, for each node.
    connections: Vec<watch::Sender<Option<PeerConnection>>>,
    events: mpsc::Sender<PeerEvent>,
}

impl PeerConnections {
    /// Spawns the tasks that accept and open connections on the current runtime. Authenticated RPC
    /// connection attempts are passed to `accept_rpc`, which must not block.
    pub fn start(
        socket: UdpSocket,
        nodes: Vec<NodeSettings>,
        credentials: Credentials,
        handshake: Handshake,
        accept_rpc: impl Fn(Incoming) + Send + 'static,
    ) -> io::Result<(Arc<Self>, mpsc::Receiver<PeerEvent>)> {
        let mut endpoint = Endpoint::new(
            quinn::EndpointConfig::default(),
            Some(credentials.create_server_config(ConnectionKind::Peer)),
            socket,
            Arc::new(quinn::TokioRuntime),
        )?;
        endpoint.set_default_client_config(credentials.create_client_config(ConnectionKind::Peer));
        let (events, event_receiver) = mpsc::channel(EVENT_QUEUE_CAPACITY);
        let connections = nodes.iter().map(|_| watch::Sender::new(None)).collect();
        let peers = Arc::new(Self { endpoint, nodes, handshake, connections, events });
        tokio::spawn(peers.clone().accept_connections(credentials, accept_rpc));
        for (peer, node) in peers.nodes.iter().enumerate() {
            if node.name != peers.handshake.node_name {
                tokio::spawn(peers.clone().maintain_connection(peer));
            }
        }
        Ok((peers, event_receiver))
    }

    /// Sends `message` if `peer` is connected. Delivery is not guaranteed.
    pub(in crate::net) fn send_message(&self, peer: NodeId, message: &Message) {
        let connection = match &*self.connections[peer].borrow() {
            Some(current) => current.connection.clone(),
            None => return,
        };
        let Ok(bytes) = postcard::to_vec(message) else { return };
        if message.exceeds_datagram() {
            tokio::spawn(timeout(STREAM_TIMEOUT, write_stream(connection, bytes)));
        } else {
            _ = connection.send_datagram(bytes.into());
        }
    }

    /// Closes all connections, so that the peers need not wait for a heartbeat timeout.
    pub async fn close(&self) {
        // A closed endpoint with a server config refuses new connections, which the peers would
        // report as a key mismatch.
        self.endpoint.set_server_config(None);
        self.endpoint.close(CLOSE_SHUTDOWN, b"shutdown");
        _ = timeout(CLOSE_TIMEOUT, self.endpoint.wait_idle()).await;
    }

    async fn accept_connections(
        self: Arc<Self>,
        credentials: Credentials,
        accept_rpc: impl Fn(Incoming),
    ) {
        while let Some(incoming) = self.endpoint.accept().await {
            match credentials.verify_connection_token(incoming.orig_dst_cid()) {
                // If this is a node with another key, `maintain_connection` logs the mismatch.
                None => incoming.refuse(),
                _ if self.endpoint.open_connections() >= MAX_CONNECTIONS => incoming.ignore(),
                Some(ConnectionKind::Rpc) => accept_rpc(incoming),
                Some(ConnectionKind::Peer) => {
                    tokio::spawn(timeout(HANDSHAKE_TIMEOUT, self.clone().accept_peer(incoming)));
                }
            }
        }
    }

    /// Failures are not logged here, since the outgoing connection to the same peer fails alike.
    async fn accept_peer(self: Arc<Self>, incoming: Incoming) {
        if let Ok(connection) = incoming.await {
            _ = self.register_connection(connection).await;
        }
    }

    /// Reconnects to `peer` whenever it has no connection, and logs each distinct error once.
    async fn maintain_connection(self: Arc<Self>, peer: NodeId) {
        let NodeSettings { name, address, .. } = &self.nodes[peer];
        let mut connection = self.connections[peer].subscribe();
        let mut logged_error = None;
        while connection.wait_for(Option::is_none).await.is_ok() {
            match timeout(HANDSHAKE_TIMEOUT, self.connect(peer)).await {
                Ok(Ok(())) => logged_error = None,
                Err(_) | Ok(Err(ConnectError::NoResponse { .. })) => {
                    debug!("no response from node `{name}` at {address}");
                }
                Ok(Err(error)) if logged_error.as_ref() == Some(&error) => {}
                Ok(Err(error)) => {
                    warn!("cannot lock with `{name}` at {address}: {error}");
                    logged_error = Some(error);
                }
            }
            sleep(RECONNECT_INTERVAL).await;
        }
    }

    async fn connect(self: &Arc<Self>, peer: NodeId) -> Result<(), ConnectError> {
        let node = &self.nodes[peer];
        let is_ipv4 = self.endpoint.local_addr()?.is_ipv4();
        let address =
            resolve_address(&node.address, |candidate| candidate.is_ipv4() == is_ipv4).await?;
        let connection = self
            .endpoint
            .connect(address, SERVER_NAME)
            .map_err(|error| ConnectError::from_endpoint_error(&error, address))?
            .await
            .map_err(|error| ConnectError::from_connection_error(&error, address))?;
        let actual_peer = self.register_connection(connection).await?;
        if actual_peer != peer {
            return Err(ConnectError::WrongNode {
                expected: node.name.clone(),
                actual: self.nodes[actual_peer].name.clone(),
            });
        }
        Ok(())
    }

    /// Exchanges handshakes. If the remote end is a node of this room, makes `connection` its
    /// current connection, starts reading from it, and returns the node.
    async fn register_connection(
        self: &Arc<Self>,
        connection: Connection,
    ) -> Result<NodeId, ConnectError> {
        let validate = |remote: &Handshake| self.handshake.validate_peer(remote);
        let remote =
            self.handshake.exchange(&connection, connection.remote_address(), validate).await?;
        let Some(peer) = self.nodes.iter().position(|node| node.name == remote.node_name) else {
            return Err(ConnectError::UnknownNode { name: remote.node_name });
        };
        self.reject_duplicate_node(peer, remote.instance_id, &connection)?;
        self.connections[peer].send_replace(Some(PeerConnection {
            connection: connection.clone(),
            instance_id: remote.instance_id,
            rejected_instance_id: None,
        }));
        tokio::spawn(self.clone().receive_messages(peer, connection));
        Ok(peer)
    }

    /// Closes `connection` and fails if another process is already connected as `peer`.
    fn reject_duplicate_node(
        &self,
        peer: NodeId,
        instance_id: u64,
        connection: &Connection,
    ) -> Result<(), ConnectError> {
        let Some(mut existing) = self.connections[peer].borrow().clone() else { return Ok(()) };
        let existing_address = existing.connection.remote_address();
        let new_address = connection.remote_address();
        // A restarted node has a new instance id, but the same address.
        if existing.instance_id == instance_id || existing_address == new_address {
            return Ok(());
        }
        connection.close(CLOSE_DUPLICATE_NODE, existing_address.to_string().as_bytes());
        if existing.rejected_instance_id != Some(instance_id) {
            let name = &self.nodes[peer].name;
            warn!(
                "refused a second node `{name}` from {new_address}: \
                 the first runs at {existing_address}"
            );
            existing.rejected_instance_id = Some(instance_id);
            self.connections[peer].send_replace(Some(existing));
        }
        Err(ConnectError::DuplicateNode { existing_address })
    }

    async fn receive_messages(self: Arc<Self>, peer: NodeId, connection: Connection) {
        let error = loop {
            tokio::select! {
                datagram = connection.read_datagram() => match datagram {
                    Ok(bytes) => self.deliver_message(peer, &bytes).await,
                    Err(error) => break error,
                },
                Ok(stream) = connection.accept_uni() => {
                    tokio::spawn(self.clone().receive_stream(peer, stream));
                }
            }
        };
        self.handle_disconnect(peer, &connection, error).await;
    }

    async fn receive_stream(self: Arc<Self>, peer: NodeId, mut stream: RecvStream) {
        match stream.read_to_end(MAX_STREAM_BYTES).await {
            Ok(bytes) => self.deliver_message(peer, &bytes).await,
            Err(error) => debug!("cannot read a streamed message from node {peer}: {error}"),
        }
    }

    async fn deliver_message(&self, peer: NodeId, bytes: &[u8]) {
        match postcard::from_bytes(bytes) {
            Ok(message) => _ = self.events.send(PeerEvent::Message { from: peer, message }).await,
            Err(error) => debug!("cannot decode a message from node {peer}: {error}"),
        }
    }

    async fn handle_disconnect(&self, peer: NodeId, closed: &Connection, error: ConnectionError) {
        let was_current = self.connections[peer]
            .borrow()
            .as_ref()
            .is_some_and(|current| current.connection.stable_id() == closed.stable_id());
        if was_current {
            self.connections[peer].send_replace(None);
        }
        let ConnectionError::ApplicationClosed(close) = error else { return };
        let event = match close.error_code {
            CLOSE_SHUTDOWN if was_current => PeerEvent::Shutdown(peer),
            CLOSE_DUPLICATE_NODE => PeerEvent::DuplicateNode {
                existing_address: close.reason.escape_ascii().to_string(),
            },
            _ => return,
        };
        _ = self.events.send(event).await;
    }
}

/// Sends `bytes` on a new unidirectional stream.
async fn write_stream(connection: Connection, bytes: Vec<u8>) -> Result<(), WriteError> {
    let mut stream = connection.open_uni().await?;
    for chunk in bytes.chunks(STREAM_CHUNK_BYTES) {
        stream.write_all(chunk).await?;
    }
    Ok(())
}
