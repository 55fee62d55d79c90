//! The description of a scene that nodes exchange, and the id that is derived from it.

use std::collections::BTreeSet;
use std::fmt;

use cave_room::config::{Config, ConfigRevision, SceneSettings};
use serde::{Deserialize, Serialize};

use super::content_id::ContentId;
use super::manifest::Manifest;

/// Everything that determines how a scene looks in a room. Any node can reproduce the scene from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SceneDescriptor {
    /// The files of the scene.
    pub manifest: Manifest,
    /// The `[scene]` settings, which place and light the models.
    pub settings: SceneSettings,
    /// The view settings that can change while the room runs.
    pub revision: ConfigRevision,
    /// Whether every machine deletes the scene from its caches once it is replaced. It is not part
    /// of the id.
    pub is_transient: bool,
}

/// The hashes of a [`SceneDescriptor`]. `Display` prints only `content_hash`, in hexadecimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SceneId {
    /// The hash of the files' contents and of the `[scene]` settings.
    pub content_hash: [u8; 16],
    /// The hash of the config revision.
    pub revision_hash: [u8; 8],
}

impl SceneId {
    /// Returns whether the two scenes differ at most in their config revision.
    pub fn has_same_content(self, other: Self) -> bool {
        self.content_hash == other.content_hash
    }
}

impl fmt::Display for SceneId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", u128::from_be_bytes(self.content_hash))
    }
}

impl SceneDescriptor {
    /// Describes the files of `manifest`, placed and viewed as `config` specifies.
    pub fn new(manifest: Manifest, config: &Config) -> Self {
        Self {
            manifest,
            settings: config.scene.clone(),
            revision: config.revision.clone(),
            is_transient: false,
        }
    }

    /// Hashes the descriptor. Model file names are excluded, so a renamed copy has the same id.
    pub fn compute_id(&self) -> SceneId {
        let files: Vec<_> =
            self.manifest.entries().map(|entry| (entry.content, &entry.dependencies)).collect();
        let has_main_model = self.manifest.model.is_some();
        SceneId {
            content_hash: hash_serialized(&(files, has_main_model, &self.settings)),
            revision_hash: hash_serialized(&self.revision),
        }
    }

    /// Returns the scene's name for messages, such as `house.glb and 2 more`.
    pub fn display_name(&self) -> String {
        self.manifest.display_name()
    }

    /// Returns the content of every file of the scene, including dependencies.
    pub fn content_ids(&self) -> BTreeSet<ContentId> {
        self.manifest.content_ids()
    }
}

/// Returns the first `LENGTH` bytes of the BLAKE3 hash of the postcard encoding of `value`.
fn hash_serialized<const LENGTH: usize>(value: &impl Serialize) -> [u8; LENGTH] {
    let mut hash = [0; LENGTH];
    let encoded = postcard::to_vec(value).unwrap_or_default();
    blake3::Hasher::new().update(&encoded).finalize_xof().fill(&mut hash);
    hash
}
