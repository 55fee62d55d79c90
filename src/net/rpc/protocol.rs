//! RPC requests, errors and their wire format.
//!
//! A request is one postcard value and an optional payload, ended by the end of its stream.
//! A reply is a little-endian
//! `u32` length followed by a postcard `Result<T, RpcError>`. File contents follow their reply.

use std::fmt::Display;

use cave_cluster::frame::{SceneChange, SettingsUpdate};
use cave_scene::{ContentId, SceneId};
use quinn::{Connection, RecvStream, SendStream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cache_report::CacheAction;
use super::revocation::Revocation;

/// This is enough for a store with 100,000 viewpoints.
const MAX_REQUEST_BYTES: usize = 32 << 20;
/// This is enough for the descriptor of a scene with 100,000 files.
const MAX_REPLY_BYTES: usize = 32 << 20;

/// A request to a node. Scenes and files are identified by hash, so no request contains a path.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum RpcRequest {
    /// The reply is a `NodeStatus`.
    GetStatus,
    /// Asks the leader to download a scene from the client, and then to switch the room to it.
    LoadScene(SceneChange),
    /// Asks the leader to withdraw the pending change to a scene.
    CancelSceneChange(SceneId),
    /// Lists or clears the caches of the node's machine. The reply is a `CacheReport`.
    ManageCache(CacheAction),
    /// Asks the leader to change runtime settings.
    UpdateSettings(SettingsUpdate),
    /// The reply is a `Thumbnail` for each of the node's projectors.
    GetThumbnails,
    /// The reply is the `RevocationList` of the node's machine.
    GetRevocations,
    /// Asks the node to store a revocation of console tokens.
    RevokeTokens(Revocation),
    /// Asks the node to merge the `RoomData` in the payload. The reply is the result.
    MergeStore,
    /// Announces that the client reads a model. The reply comes when another client does so.
    WaitForNextLoad,
    /// Asks the node to exit.
    Shutdown,
    /// The reply is a `SceneDescriptor`.
    GetDescriptor(SceneId),
    /// The file's bytes from `offset` on follow the reply.
    GetFile { scene: SceneId, content: ContentId, offset: u64 },
}

/// Why a request failed. After any error but `Permanent`, a retry or another node may succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum RpcError {
    #[error("the node does not have the requested scene or file")]
    NotFound,
    #[error("the node has reached its limit of concurrent file transfers")]
    Busy,
    #[error("the received data does not match its hash")]
    Corrupt,
    #[error("{0}")]
    Permanent(String),
    /// The connection failed or timed out, or a message could not be decoded.
    #[error("{0}")]
    Connection(String),
}

impl RpcError {
    pub(in crate::net) fn from_connection_error(error: impl Display) -> Self {
        Self::Connection(error.to_string())
    }
}

/// A received request, with the stream for its reply.
pub struct IncomingRequest {
    pub request: RpcRequest,
    payload: Vec<u8>,
    reply_stream: SendStream,
}

impl IncomingRequest {
    pub(super) async fn receive(connection: &Connection) -> Result<Self, RpcError> {
        let (reply_stream, mut request_stream) =
            connection.accept_bi().await.map_err(RpcError::from_connection_error)?;
        let bytes = request_stream
            .read_to_end(MAX_REQUEST_BYTES)
            .await
            .map_err(RpcError::from_connection_error)?;
        let (request, payload) =
            postcard::take_from_bytes(&bytes).map_err(RpcError::from_connection_error)?;
        Ok(Self { request, payload: payload.to_vec(), reply_stream })
    }

    /// Decodes the value that follows the request.
    pub fn decode_payload<T: DeserializeOwned>(&self) -> Result<T, RpcError> {
        postcard::from_bytes(&self.payload).map_err(RpcError::from_connection_error)
    }

    /// Sends `reply`. The returned error concerns the connection, not the reply.
    pub async fn send_reply<T: Serialize>(
        &mut self,
        reply: Result<T, RpcError>,
    ) -> Result<(), RpcError> {
        let payload = postcard::to_vec(&reply).map_err(RpcError::from_connection_error)?;
        let length = u32::try_from(payload.len()).map_err(RpcError::from_connection_error)?;
        self.send_bytes(&[&length.to_le_bytes(), &payload[..]].concat()).await
    }

    /// Sends `error` as the reply.
    pub async fn send_error(&mut self, error: RpcError) -> Result<(), RpcError> {
        self.send_reply::<()>(Err(error)).await
    }

    /// Appends raw bytes to the reply stream.
    pub(in crate::net) async fn send_bytes(&mut self, bytes: &[u8]) -> Result<(), RpcError> {
        self.reply_stream.write_all(bytes).await.map_err(RpcError::from_connection_error)
    }
}

/// Sends an [`RpcRequest`], or a tuple of one and its payload, on a new stream, and
/// returns the stream on which its reply arrives.
pub(super) async fn write_request(
    connection: &Connection,
    request: impl Serialize,
) -> Result<RecvStream, RpcError> {
    let bytes = postcard::to_vec(&request).map_err(RpcError::from_connection_error)?;
    let (mut request_stream, reply_stream) =
        connection.open_bi().await.map_err(RpcError::from_connection_error)?;
    request_stream.write_all(&bytes).await.map_err(RpcError::from_connection_error)?;
    request_stream.finish().map_err(RpcError::from_connection_error)?;
    Ok(reply_stream)
}

/// Reads one reply, and checks its declared length before allocating memory for it.
pub(super) async fn read_reply<T: DeserializeOwned>(
    stream: &mut RecvStream,
) -> Result<T, RpcError> {
    let mut length_bytes = [0; 4];
    stream.read_exact(&mut length_bytes).await.map_err(RpcError::from_connection_error)?;
    let length = u32::from_le_bytes(length_bytes) as usize;
    if length > MAX_REPLY_BYTES {
        return Err(RpcError::Permanent(format!(
            "the scene has too many files: a reply of {length} bytes exceeds the limit of \
             {MAX_REPLY_BYTES}"
        )));
    }
    let mut payload = vec![0; length];
    stream.read_exact(&mut payload).await.map_err(RpcError::from_connection_error)?;
    postcard::from_bytes::<Result<T, RpcError>>(&payload)
        .map_err(RpcError::from_connection_error)?
}
