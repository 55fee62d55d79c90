//! Answers requests for scene descriptors and files.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use cave_scene::{ContentId, SceneId};

use super::CHUNK_BYTES;
use super::store::SceneStore;
use crate::net::rpc::{IncomingRequest, RpcConnection, RpcError, RpcRequest};

/// Answers the remote end's descriptor and file requests from scene `id` alone. Returns only when
/// the connection fails, with that error.
pub async fn serve_scene(connection: &RpcConnection, store: &SceneStore, id: SceneId) -> RpcError {
    loop {
        let mut incoming = match connection.receive_request().await {
            Ok(incoming) => incoming,
            Err(error) => return error,
        };
        // A reply fails if the remote end has cancelled its request. The connection remains usable.
        _ = match incoming.request {
            RpcRequest::GetDescriptor(_) => send_descriptor(&mut incoming, store, id).await,
            RpcRequest::GetFile { content, offset, .. } => {
                send_file(&mut incoming, store, id, content, offset).await
            }
            _ => Ok(()),
        };
    }
}

/// Replies with the descriptor of scene `id`, or with `NotFound`.
pub async fn send_descriptor(
    incoming: &mut IncomingRequest,
    store: &SceneStore,
    id: SceneId,
) -> Result<(), RpcError> {
    incoming.send_reply(store.get_descriptor(id).ok_or(RpcError::NotFound)).await
}

/// Replies with a file of scene `id` from byte `offset` on, or with `NotFound`.
pub async fn send_file(
    incoming: &mut IncomingRequest,
    store: &SceneStore,
    id: SceneId,
    content: ContentId,
    offset: u64,
) -> Result<(), RpcError> {
    let Some(path) = store.find_scene_file(id, content).await else {
        return incoming.send_error(RpcError::NotFound).await;
    };
    let create_error = |error: io::Error| {
        RpcError::Connection(format!("cannot upload {}: {error}", path.display()))
    };
    let mut file = File::open(&path).map_err(create_error)?;
    file.seek(SeekFrom::Start(offset)).map_err(create_error)?;
    incoming.send_reply(Ok(())).await?;
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        let length = file.read(&mut chunk).map_err(create_error)?;
        if length == 0 {
            return Ok(());
        }
        incoming.send_bytes(&chunk[..length]).await?;
    }
}
