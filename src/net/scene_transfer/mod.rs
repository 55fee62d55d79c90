//! Transfers scene descriptors and files between processes, addressed by content hash.

mod download;
mod fetcher;
mod store;
mod upload;

pub use download::download_files;
pub use fetcher::{FetchError, SceneFetcher};
pub use store::SceneStore;
pub use upload::{send_descriptor, send_file, serve_scene};

/// The size of the buffer through which a file is read from and written to a stream.
const CHUNK_BYTES: usize = 128 << 10;
