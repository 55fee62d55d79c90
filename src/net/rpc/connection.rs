//! One RPC connection, with a method for each request.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use cave_cluster::frame::{SceneChange, SettingsUpdate};
use cave_cluster::store::RoomData;
use cave_room::config::{Address, NodeSettings};
use cave_scene::{ContentId, SceneDescriptor, SceneId};
use quinn::{Connection, Endpoint, Incoming, RecvStream, VarInt};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::cache_report::{CacheAction, CacheReport};
use super::protocol::{IncomingRequest, RpcError, RpcRequest, read_reply, write_request};
use super::revocation::{Revocation, RevocationList};
use super::status::{NodeStatus, Thumbnail};
use crate::net::transport::{
    ConnectError, ConnectionKind, Credentials, HANDSHAKE_TIMEOUT, Handshake, SERVER_NAME,
    resolve_address,
};

/// The time limit of the requests that transfer no scene.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
/// The time limit of a merge, which includes a write to the node's disk.
const MERGE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long [`RpcConnection::close`] lets the runtime send the close frame.
const CLOSE_DELAY: Duration = Duration::from_millis(1);

/// Either end of an RPC connection.
pub struct RpcConnection {
    connection: Connection,
    /// Whether the remote end's walls, nodes or `view.head` differ from the local config.
    pub(super) has_room_mismatch: bool,
}

impl RpcConnection {
    /// Connects to `node` from a new local socket, within [`HANDSHAKE_TIMEOUT`].
    pub(super) async fn connect(
        credentials: &Credentials,
        handshake: &Handshake,
        node: &NodeSettings,
    ) -> Result<Self, ConnectError> {
        let validate = |remote: &Handshake| {
            if remote.node_name == node.name {
                return Ok(());
            }
            let actual = remote.node_name.clone();
            Err(ConnectError::WrongNode { expected: node.name.clone(), actual })
        };
        let attempt = async {
            let connection = open_quic_connection(credentials, &node.address).await?;
            let remote = handshake.exchange(&connection, &node.address, validate).await?;
            let has_room_mismatch = remote.room_fingerprint != handshake.room_fingerprint;
            Ok(Self { connection, has_room_mismatch })
        };
        timeout(HANDSHAKE_TIMEOUT, attempt)
            .await
            .unwrap_or_else(|_| Err(ConnectError::no_response(&node.address)))
    }

    /// Accepts a client within [`HANDSHAKE_TIMEOUT`]. quinn drives the connection on the runtime
    /// that calls this function.
    pub async fn accept(
        incoming: Incoming,
        credentials: &Credentials,
        handshake: &Handshake,
    ) -> Result<Self, ConnectError> {
        let address = incoming.remote_address();
        let classify = |error| ConnectError::from_connection_error(&error, address);
        let server_config = Arc::new(credentials.create_server_config(ConnectionKind::Rpc));
        let attempt = async {
            let connecting = incoming.accept_with(server_config).map_err(classify)?;
            let connection = connecting.await.map_err(classify)?;
            let remote = handshake.exchange(&connection, address, |_| Ok(())).await?;
            let has_room_mismatch = remote.room_fingerprint != handshake.room_fingerprint;
            Ok(Self { connection, has_room_mismatch })
        };
        timeout(HANDSHAKE_TIMEOUT, attempt)
            .await
            .unwrap_or_else(|_| Err(ConnectError::no_response(address)))
    }

    /// Closes the connection, so that the remote end need not wait for the idle timeout.
    pub async fn close(&self) {
        self.connection.close(VarInt::from_u32(0), b"");
        sleep(CLOSE_DELAY).await;
    }

    pub fn is_closed(&self) -> bool {
        self.connection.close_reason().is_some()
    }

    /// Waits for the next request from the remote end.
    pub async fn receive_request(&self) -> Result<IncomingRequest, RpcError> {
        IncomingRequest::receive(&self.connection).await
    }

    pub async fn fetch_status(&self) -> Result<NodeStatus, RpcError> {
        self.send_request_with_timeout(RpcRequest::GetStatus).await
    }

    pub(super) async fn fetch_thumbnails(&self) -> Result<Vec<Thumbnail>, RpcError> {
        self.send_request_with_timeout(RpcRequest::GetThumbnails).await
    }

    pub(super) async fn fetch_revocations(&self) -> Result<RevocationList, RpcError> {
        self.send_request_with_timeout(RpcRequest::GetRevocations).await
    }

    /// Returns once the node has written `revocation` to its disk.
    pub(super) async fn revoke_tokens(&self, revocation: Revocation) -> Result<(), RpcError> {
        self.send_request(RpcRequest::RevokeTokens(revocation)).await
    }

    pub(super) async fn request_shutdown(&self) -> Result<(), RpcError> {
        self.send_request_with_timeout(RpcRequest::Shutdown).await
    }

    /// Announces a load, and returns when another client has announced one.
    pub async fn wait_for_next_load(&self) -> Result<(), RpcError> {
        self.send_request(RpcRequest::WaitForNextLoad).await
    }

    /// Adds `data` to the node's store, and returns that store's content.
    pub async fn merge_store(&self, data: &RoomData) -> Result<RoomData, RpcError> {
        let request = async {
            let mut stream =
                write_request(&self.connection, (RpcRequest::MergeStore, data)).await?;
            read_reply(&mut stream).await
        };
        timeout(MERGE_TIMEOUT, request).await.map_err(RpcError::from_connection_error)?
    }

    /// Returns once the node has queued `update`. Only a leader applies it.
    pub async fn update_settings(&self, update: SettingsUpdate) -> Result<(), RpcError> {
        self.send_request(RpcRequest::UpdateSettings(update)).await
    }

    /// Returns once the node has the scene's files and has queued `change`. The caller must answer
    /// the node's requests for the files meanwhile, with `serve_scene`.
    pub async fn request_scene_change(&self, change: SceneChange) -> Result<(), RpcError> {
        self.send_request(RpcRequest::LoadScene(change)).await
    }

    /// Returns once the node has queued the cancellation. Only a leader applies it.
    pub async fn cancel_scene_change(&self, scene: SceneId) -> Result<(), RpcError> {
        self.send_request_with_timeout(RpcRequest::CancelSceneChange(scene)).await
    }

    pub(super) async fn manage_cache(&self, action: CacheAction) -> Result<CacheReport, RpcError> {
        self.send_request(RpcRequest::ManageCache(action)).await
    }

    /// Fetches a scene's descriptor, and verifies that it hashes to `scene`.
    pub async fn fetch_descriptor(&self, scene: SceneId) -> Result<SceneDescriptor, RpcError> {
        let descriptor: SceneDescriptor =
            self.send_request(RpcRequest::GetDescriptor(scene)).await?;
        if descriptor.compute_id() != scene {
            return Err(RpcError::Corrupt);
        }
        Ok(descriptor)
    }

    /// Returns a stream of a scene file's bytes from `offset` on.
    pub async fn open_file(
        &self,
        scene: SceneId,
        content: ContentId,
        offset: u64,
    ) -> Result<RecvStream, RpcError> {
        let request = RpcRequest::GetFile { scene, content, offset };
        let mut stream = write_request(&self.connection, request).await?;
        read_reply::<()>(&mut stream).await?;
        Ok(stream)
    }

    async fn send_request<T: DeserializeOwned>(&self, request: RpcRequest) -> Result<T, RpcError> {
        let mut stream = write_request(&self.connection, request).await?;
        read_reply(&mut stream).await
    }

    async fn send_request_with_timeout<T: DeserializeOwned>(
        &self,
        request: RpcRequest,
    ) -> Result<T, RpcError> {
        timeout(REQUEST_TIMEOUT, self.send_request(request)).await.unwrap_or_else(|_| {
            Err(RpcError::Connection(format!("no reply to {request:?} within {REQUEST_TIMEOUT:?}")))
        })
    }
}

async fn open_quic_connection(
    credentials: &Credentials,
    address: &Address,
) -> Result<Connection, ConnectError> {
    // A node that is configured with a host name listens on IPv4.
    let requires_ipv4 = matches!(address, Address::Named { .. });
    let remote_address =
        resolve_address(address, |candidate| candidate.is_ipv4() || !requires_ipv4).await?;
    let local_ip: IpAddr = match remote_address {
        _ if address.is_loopback() => remote_address.ip(),
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let client_config = credentials.create_client_config(ConnectionKind::Rpc);
    Endpoint::client(SocketAddr::new(local_ip, 0))?
        .connect_with(client_config, remote_address, SERVER_NAME)
        .map_err(|error| ConnectError::from_endpoint_error(&error, address))?
        .await
        .map_err(|error| ConnectError::from_connection_error(&error, address))
}
