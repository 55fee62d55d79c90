//! Downloads a scene's files over one connection into the file cache, resuming partial files.

use std::io::{self, Write};
use std::time::Duration;

use cave_scene::{ContentId, ContentPaths, Download, FileCache, SceneDescriptor, SceneId};
use tokio::time::sleep;

use super::CHUNK_BYTES;
use crate::net::rpc::{RpcConnection, RpcError};
use crate::platform::clock;

/// If another process on this machine is downloading the same file and makes no progress for this
/// long, its partial file is deleted and the download starts again.
const STALL_TIMEOUT: Duration = Duration::from_secs(4);
/// How often the other process's progress is checked.
const STALL_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Downloads the files of `descriptor` that are not in `paths`, and adds each one to `paths`.
/// `on_progress` receives the fraction of the scene's bytes that is present, from 0 to 1.
pub async fn download_files(
    connection: &RpcConnection,
    descriptor: &SceneDescriptor,
    cache: &FileCache,
    paths: &mut ContentPaths,
    mut on_progress: impl FnMut(f64),
) -> Result<(), RpcError> {
    let scene = descriptor.compute_id();
    let content_ids = descriptor.content_ids();
    let total_bytes: f64 = content_ids.iter().map(|content| content.byte_count as f64).sum();
    let mut complete_bytes: u64 = paths.keys().map(|content| content.byte_count).sum();
    for content in content_ids {
        if paths.contains_key(&content) {
            continue;
        }
        let mut on_file_progress = |received_bytes: u64| {
            on_progress((complete_bytes + received_bytes) as f64 / total_bytes);
        };
        let transfer = FileTransfer { connection, cache, scene, content };
        transfer.download_or_wait(&mut on_file_progress).await?;
        paths.insert(content, cache.content_path(content));
        complete_bytes += content.byte_count;
    }
    Ok(())
}

struct FileTransfer<'a> {
    connection: &'a RpcConnection,
    cache: &'a FileCache,
    scene: SceneId,
    content: ContentId,
}

impl FileTransfer<'_> {
    /// Downloads the file, or waits for another process that shares the cache to download it.
    async fn download_or_wait(&self, on_progress: &mut impl FnMut(u64)) -> Result<(), RpcError> {
        let mut last_byte_count = 0;
        let mut last_progress_at = clock::now();
        loop {
            let download = self.cache.begin_download(self.content);
            if let Some(download) = download.map_err(|error| self.create_cache_error(error))? {
                self.receive_file(download, on_progress).await?;
            }
            if self.cache.content_path(self.content).exists() {
                return Ok(());
            }
            let byte_count = self.cache.downloaded_bytes(self.content);
            if byte_count != last_byte_count {
                last_byte_count = byte_count;
                last_progress_at = clock::now();
                on_progress(byte_count);
            } else if clock::now() >= last_progress_at + STALL_TIMEOUT {
                self.cache.abandon_download(self.content);
                last_progress_at = clock::now();
            }
            sleep(STALL_POLL_INTERVAL).await;
        }
    }

    /// Receives the bytes that `download` lacks, and verifies the whole file.
    async fn receive_file(
        &self,
        mut download: Download,
        on_progress: &mut impl FnMut(u64),
    ) -> Result<(), RpcError> {
        let offset = download.received_bytes();
        let mut stream = self.connection.open_file(self.scene, self.content, offset).await?;
        let mut chunk = vec![0; CHUNK_BYTES];
        while download.remaining_bytes() > 0 {
            let length = stream.read(&mut chunk).await.map_err(RpcError::from_connection_error)?;
            let Some(length) = length else { break };
            download.write_all(&chunk[..length]).map_err(|error| self.create_cache_error(error))?;
            on_progress(download.received_bytes());
        }
        match download.finish() {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(RpcError::Corrupt),
            Err(error) => Err(self.create_cache_error(error)),
        }
    }

    fn create_cache_error(&self, error: io::Error) -> RpcError {
        RpcError::Permanent(self.cache.format_error(error))
    }
}
