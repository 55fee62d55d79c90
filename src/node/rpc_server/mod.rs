//! Answers RPC requests from read-only views of the node's state.
//!
//! Each client is served on its own thread, so that hashing files and encoding thumbnails takes no
//! time from the frame lock.

mod current_viewpoint;

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame::{SceneChange, SceneState};
use cave_scene::{CacheIndex, ScenePin};
use image::codecs::jpeg::JpegEncoder;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::debug;

use super::channels::{LoaderCommand, RawThumbnail, RequestSenders, StateReaders};
use crate::net::{
    CacheReport, Credentials, Handshake, IncomingConnection, IncomingRequest, NodeStatus,
    OperatorCommand, RevocationList, RpcConnection, RpcError, RpcRequest, SceneStore, Thumbnail,
    create_runtime, download_files, send_descriptor, send_file,
};
use crate::platform::{CancellationToken, clock};
use current_viewpoint::find_current_viewpoint;

const MAX_CLIENTS: usize = 32;
/// Further nodes get `Busy` and ask another peer, so a scene spreads through a large room as a tree.
const MAX_CONCURRENT_UPLOADS: usize = 3;
/// Thumbnails are reused for this long, which limits their cost for any number of clients.
const THUMBNAIL_TTL: Duration = Duration::from_millis(500);
/// If the frame loop presents no frame within this time, the previous thumbnails are returned.
const THUMBNAIL_TIMEOUT: Duration = Duration::from_millis(500);

/// The permits that limit concurrent clients and file uploads.
pub struct ConcurrencyLimits {
    clients: Arc<Semaphore>,
    uploads: Semaphore,
}

impl Default for ConcurrencyLimits {
    fn default() -> Self {
        Self {
            clients: Arc::new(Semaphore::new(MAX_CLIENTS)),
            uploads: Semaphore::new(MAX_CONCURRENT_UPLOADS),
        }
    }
}

/// The most recent thumbnails.
#[derive(Clone, Default)]
pub struct ThumbnailCache {
    thumbnails: Arc<[RawThumbnail]>,
    expires_at: Duration,
}

/// What a client holds until it disconnects.
#[derive(Default)]
struct ClientResources<'a> {
    /// With it, the client gets all of its files.
    upload_permit: Option<SemaphorePermit<'a>>,
    /// Protects the files that the client has sent, until the room has loaded them.
    scene_pin: Option<ScenePin>,
}

pub struct RpcServer {
    pub credentials: Credentials,
    pub handshake: Handshake,
    pub app: &'static DynApp,
    pub node_names: Vec<String>,
    pub store: Arc<SceneStore>,
    pub readers: StateReaders,
    pub senders: RequestSenders,
    pub shutdown: CancellationToken,
    pub limits: ConcurrencyLimits,
    pub load_announced: Notify,
    pub thumbnail_cache: Mutex<ThumbnailCache>,
}

impl RpcServer {
    /// Spawns a thread that serves `incoming`, or ignores it if [`MAX_CLIENTS`] are connected.
    pub fn accept_client(self: &Arc<Self>, incoming: IncomingConnection) {
        let Ok(permit) = self.limits.clients.clone().try_acquire_owned() else {
            incoming.ignore();
            return;
        };
        let server = self.clone();
        _ = thread::Builder::new().name("rpc".into()).spawn(move || {
            let result =
                create_runtime().map(|runtime| runtime.block_on(server.serve_client(incoming)));
            debug!("an RPC connection has ended: {result:?}");
            drop(permit);
        });
    }

    async fn serve_client(&self, incoming: IncomingConnection) -> Result<()> {
        let connection =
            RpcConnection::accept(incoming, &self.credentials, &self.handshake).await?;
        let mut resources = ClientResources::default();
        let result = self.handle_requests(&connection, &mut resources).await;
        if resources.scene_pin.take().is_some() {
            self.store.delete_transient_scenes();
        }
        result
    }

    async fn handle_requests<'a>(
        &'a self,
        connection: &RpcConnection,
        resources: &mut ClientResources<'a>,
    ) -> Result<()> {
        loop {
            let incoming = connection.receive_request().await?;
            self.handle_request(connection, incoming, resources).await?;
        }
    }

    async fn handle_request<'a>(
        &'a self,
        connection: &RpcConnection,
        mut incoming: IncomingRequest,
        ClientResources { upload_permit, scene_pin }: &mut ClientResources<'a>,
    ) -> Result<()> {
        match incoming.request {
            RpcRequest::GetStatus => incoming.send_reply(Ok(self.collect_status())).await?,
            RpcRequest::UpdateSettings(update) => {
                self.forward_command(incoming, OperatorCommand::UpdateSettings(update)).await?;
            }
            RpcRequest::GetThumbnails => self.send_thumbnails(incoming).await?,
            RpcRequest::GetRevocations => incoming.send_reply(self.read_revocations()).await?,
            RpcRequest::RevokeTokens(revocation) => {
                let result = self.readers.revocations.merge_list(&revocation.into());
                incoming.send_reply(result.map_err(to_rpc_error)).await?;
            }
            RpcRequest::MergeStore => {
                let data = self.readers.room_store.merge(incoming.decode_payload()?).await?;
                incoming.send_reply(Ok(&*data)).await?;
            }
            RpcRequest::WaitForNextLoad => self.wait_for_next_load(connection, incoming).await?,
            RpcRequest::Shutdown => {
                self.shutdown.cancel();
                incoming.send_reply(Ok(())).await?;
            }
            RpcRequest::LoadScene(change) => {
                let result = self.download_scene(connection, change, scene_pin).await;
                // A client that was interrupted during the download has withdrawn its request.
                if result.is_ok() && !connection.is_closed() {
                    self.request_scene_change(change).await?;
                }
                incoming.send_reply(result).await?;
            }
            RpcRequest::CancelSceneChange(scene) => {
                self.forward_command(incoming, OperatorCommand::CancelSceneChange(scene)).await?;
            }
            RpcRequest::ManageCache(action) => {
                let manage = move || CacheReport::from_action(&CacheIndex::for_user(), action);
                incoming.send_reply(Ok(spawn_blocking(manage).await?)).await?;
            }
            // A client may read only the room's active and pending scenes.
            RpcRequest::GetDescriptor(scene) | RpcRequest::GetFile { scene, .. }
                if !self.readers.cluster.borrow().requires_scene(scene) =>
            {
                incoming.send_error(RpcError::NotFound).await?;
            }
            RpcRequest::GetDescriptor(scene) => {
                send_descriptor(&mut incoming, &self.store, scene).await?;
            }
            RpcRequest::GetFile { scene, content, offset } => {
                if upload_permit.is_none() {
                    *upload_permit = self.limits.uploads.try_acquire().ok();
                }
                if upload_permit.is_some() {
                    send_file(&mut incoming, &self.store, scene, content, offset).await?;
                } else {
                    incoming.send_error(RpcError::Busy).await?;
                }
            }
        }
        Ok(())
    }

    async fn send_thumbnails(&self, mut incoming: IncomingRequest) -> Result<()> {
        let raw_thumbnails = self.get_or_capture_thumbnails().await;
        let thumbnails: Vec<_> =
            raw_thumbnails.iter().map(encode_thumbnail).collect::<Result<_>>()?;
        incoming.send_reply(Ok(thumbnails)).await?;
        Ok(())
    }

    /// Answers all earlier `WaitForNextLoad` requests, and answers `incoming` at the next one.
    async fn wait_for_next_load(
        &self,
        connection: &RpcConnection,
        mut incoming: IncomingRequest,
    ) -> Result<()> {
        self.load_announced.notify_waiters();
        tokio::select! {
            () = self.load_announced.notified() => incoming.send_reply(Ok(())).await?,
            // The client sends nothing more, so this ends when it disconnects.
            result = connection.receive_request() => drop(result?),
        }
        Ok(())
    }

    /// Queues `command` for the frame lock, and acknowledges `incoming`.
    async fn forward_command(
        &self,
        mut incoming: IncomingRequest,
        command: OperatorCommand,
    ) -> Result<()> {
        self.senders.operator_commands.send(command).await?;
        Ok(incoming.send_reply(Ok(())).await?)
    }

    fn read_revocations(&self) -> Result<RevocationList, RpcError> {
        self.readers.revocations.read_list().map_err(to_rpc_error)
    }

    fn get_scene_state(&self) -> Option<SceneState> {
        self.readers.cluster.borrow().scene_state
    }

    fn collect_status(&self) -> NodeStatus {
        let cluster = *self.readers.cluster.borrow();
        // The loader publishes an error before the failure that refers to it, so they are read in
        // the opposite order.
        let scenes = self.readers.loaded_scenes.borrow().clone();
        let load_report = self.readers.load_report.borrow().clone();
        let telemetry = self.readers.telemetry.borrow().clone();
        let config = self.readers.config_status.borrow().clone();
        let room_data = self.readers.room_store.get_data();
        let viewpoints = Vec::from_iter(scenes.active_navigation.iter().flat_map(|scene| {
            scene.viewpoints.iter().cloned().chain(room_data.viewpoints.list_for_scene(scene))
        }));
        let room_scene =
            cluster.scene_state.and_then(|state| scenes.find_navigation_scene(state.scene));
        NodeStatus {
            node_names: self.node_names.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            current_viewpoint: find_current_viewpoint(&viewpoints, &telemetry),
            viewpoint_names: viewpoints.into_iter().map(|viewpoint| viewpoint.name).collect(),
            scene_warnings: room_scene
                .as_ref()
                .map(|scene| scene.warnings.to_vec())
                .unwrap_or_default(),
            sun: room_scene.as_ref().map(|scene| scene.sun),
            application: self.handshake.application.clone(),
            commands: self.app.commands.iter().map(ToString::to_string).collect(),
            application_errors: self.app.errors(),
            tracker_warnings: self.readers.tracker_warnings.borrow().clone(),
            now: clock::now(),
            cluster,
            availability: scenes.availability,
            scene_label: cluster.scene_state.and_then(|state| self.store.get_label(state.scene)),
            load_status: load_report.status,
            last_load_error: load_report.last_error,
            config,
            store: self.readers.room_store.get_status(),
            telemetry,
        }
    }

    async fn get_or_capture_thumbnails(&self) -> Arc<[RawThumbnail]> {
        let lock_cache = || self.thumbnail_cache.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = lock_cache().clone();
        if clock::now() <= cached.expires_at {
            return cached.thumbnails;
        }
        let (reply_sender, reply) = oneshot::channel();
        // If the queue is full, `reply_sender` is dropped and the wait ends at once.
        _ = self.senders.thumbnail_requests.try_send(reply_sender);
        let Ok(Ok(thumbnails)) = timeout(THUMBNAIL_TIMEOUT, reply).await else {
            return cached.thumbnails;
        };
        let thumbnails: Arc<[RawThumbnail]> = thumbnails.into();
        let expires_at = clock::now() + THUMBNAIL_TTL;
        *lock_cache() = ThumbnailCache { thumbnails: thumbnails.clone(), expires_at };
        thumbnails
    }

    /// Downloads the scene of `change` from the client into the store, so that the other nodes can
    /// fetch it from this one.
    async fn download_scene(
        &self,
        client: &RpcConnection,
        change: SceneChange,
        scene_pin: &mut Option<ScenePin>,
    ) -> Result<(), RpcError> {
        let descriptor = client.fetch_descriptor(change.scene).await?;
        *scene_pin = self.store.pin_scene(&descriptor);
        let mut paths = self.store.find_local_files(&descriptor).await;
        if paths.len() < descriptor.content_ids().len() {
            self.store.reserve_cache_space(&descriptor, self.get_scene_state())?;
            download_files(client, &descriptor, &self.store.cache, &mut paths, |_| {}).await?;
        }
        self.store.insert(descriptor, paths, self.get_scene_state());
        Ok(())
    }

    async fn request_scene_change(&self, change: SceneChange) -> Result<()> {
        // A room that has never had a scene has no leader to commit the change.
        if self.get_scene_state().is_none() {
            _ = self.senders.loader_commands.try_send(LoaderCommand::LoadUploaded(change.scene));
        }
        self.senders.operator_commands.send(OperatorCommand::ChangeScene(change)).await?;
        Ok(())
    }
}

fn to_rpc_error(error: anyhow::Error) -> RpcError {
    RpcError::Permanent(format!("{error:#}"))
}

fn encode_thumbnail(raw: &RawThumbnail) -> Result<Thumbnail> {
    let mut jpeg = Vec::new();
    raw.image.write_with_encoder(JpegEncoder::new(&mut jpeg))?;
    Ok(Thumbnail {
        wall_index: raw.wall_index,
        area_min: raw.area.min,
        area_max: raw.area.max,
        jpeg,
    })
}

#[cfg(test)]
mod tests;
