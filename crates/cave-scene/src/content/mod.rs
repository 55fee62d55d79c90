//! Content addressing: scenes and their files are identified by hashes, so that a node can tell
//! whether it has a scene, and can fetch the files that it lacks.

mod cache_directory;
mod cache_index;
mod content_id;
mod descriptor;
mod disk_space;
mod download;
mod entry_file;
mod file_cache;
mod file_hashes;
mod file_stamp;
mod manifest;
mod prepared_cache;
#[cfg(test)]
mod prepared_cache_tests;
mod scene_record;

pub use self::cache_index::{CacheContents, CacheIndex, CachedScene, ScenePin};
pub use self::content_id::{ContentId, ContentPaths};
pub use self::descriptor::{SceneDescriptor, SceneId};
pub use self::download::Download;
pub use self::file_cache::FileCache;
pub use self::file_hashes::FileHashes;
pub(crate) use self::file_stamp::FileStamp;
pub use self::manifest::{Manifest, ManifestEntry};
pub use self::prepared_cache::PreparedCache;
