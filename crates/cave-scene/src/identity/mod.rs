//! Recognises a model across copies and revisions, so that what users made for it stays with it.

mod sketch;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::sketch::GeometrySketch;
use crate::content::ManifestEntry;
use crate::model::Model;

/// The `file_name` of the built-in scene. No model file has it, because it has no extension.
const BUILTIN_SCENE_NAME: &str = "built-in";
/// The number of hexadecimal digits that are kept of each hash.
const HASH_DIGITS: usize = 16;

/// The identity of a scene's main model. Compare with [`Self::is_same_model`]; `==` is true only for
/// the same content from the same path. The default is the built-in scene's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelIdentity {
    /// The name of the model's file, without its directory.
    pub file_name: String,
    /// The hash of the file and of its dependencies.
    content_hash: String,
    /// The hash of the path at which the file was opened, on the machine that sent it to the room.
    source_path_hash: Option<String>,
    sketch: GeometrySketch,
}

impl Default for ModelIdentity {
    fn default() -> Self {
        Self {
            file_name: BUILTIN_SCENE_NAME.into(),
            content_hash: String::new(),
            source_path_hash: None,
            sketch: GeometrySketch::default(),
        }
    }
}

impl ModelIdentity {
    /// Identifies `model`, which was read from the files of `entry` and is in their coordinates.
    pub(crate) fn new(
        model: &Model,
        entry: &ManifestEntry,
        source_path_hash: Option<String>,
    ) -> Self {
        let contents = [&entry.content].into_iter().chain(entry.dependencies.values());
        Self {
            file_name: entry.name.clone(),
            content_hash: hash_to_hex(&Vec::from_iter(contents.flat_map(|content| content.hash))),
            source_path_hash,
            sketch: GeometrySketch::from_model(model),
        }
    }

    /// Returns whether `other` is this model or a revision of it: it has the same file name, and the
    /// same content, the same source path or mostly the same geometry. The relation is symmetric,
    /// but not transitive.
    pub fn is_same_model(&self, other: &Self) -> bool {
        let has_same_path =
            self.source_path_hash.is_some() && self.source_path_hash == other.source_path_hash;
        self.file_name == other.file_name
            && (self.content_hash == other.content_hash
                || has_same_path
                || self.has_shared_geometry(other))
    }

    /// Returns whether most of the smaller model's geometry is in the larger, at the same coordinates.
    pub fn has_shared_geometry(&self, other: &Self) -> bool {
        self.sketch.has_shared_geometry(&other.sketch)
    }

    /// Returns 16 hexadecimal digits that depend only on the file's name and content. Each revision
    /// of a model has its own.
    pub fn to_short_id(&self) -> String {
        hash_to_hex(format!("{}/{}", self.content_hash, self.file_name).as_bytes())
    }
}

/// Hashes the absolute form of `path`. A link to the file is not followed, because the link's name is
/// the model's name.
pub(crate) fn hash_source_path(path: &Path) -> Option<String> {
    let directory = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
    Some(hash_to_hex(directory.join(path.file_name()?).as_os_str().as_encoded_bytes()))
}

fn hash_to_hex(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..HASH_DIGITS].into()
}
