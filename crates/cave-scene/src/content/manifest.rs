//! The list of files that a scene was loaded from.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::content_id::ContentId;

/// A file that the config names, with the files that it references.
///
/// The names may come from another machine. They are only compared and displayed, never opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestEntry {
    /// The file name, without its directory.
    pub name: String,
    /// The content of the file.
    pub content: ContentId,
    /// The buffers, material libraries and images that the file references, by the name it uses.
    pub dependencies: BTreeMap<String, ContentId>,
}

/// The files that a scene was loaded from. The built-in scene needs none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The file of `scene.file`.
    pub model: Option<ManifestEntry>,
    /// The files of `scene.models`.
    pub additional_models: Vec<ManifestEntry>,
    /// The file of `scene.environment`.
    pub environment: Option<ManifestEntry>,
    /// The hash of the path at which the first model was opened. It is part of the
    /// [`ModelIdentity`](crate::ModelIdentity), but not of the scene's id.
    pub source_path_hash: Option<String>,
}

impl Manifest {
    /// Returns all entries, in the order of
    /// [`SceneSettings::files`](cave_room::config::SceneSettings::files).
    pub fn entries(&self) -> impl Iterator<Item = &ManifestEntry> {
        self.model_entries().chain(&self.environment)
    }

    /// Returns the content of every file, including dependencies.
    pub(crate) fn content_ids(&self) -> BTreeSet<ContentId> {
        let mut content_ids = BTreeSet::new();
        for entry in self.entries() {
            content_ids.insert(entry.content);
            content_ids.extend(entry.dependencies.values());
        }
        content_ids
    }

    /// Returns the entries of the models, without the environment map.
    pub fn model_entries(&self) -> impl Iterator<Item = &ManifestEntry> {
        self.model.iter().chain(&self.additional_models)
    }

    /// Returns the scene's name for messages, with control characters replaced by `?`.
    pub fn display_name(&self) -> String {
        let mut models = self.model_entries();
        let Some(first_model) = models.next() else {
            return "the built-in scene".into();
        };
        let first_name = first_model.name.replace(char::is_control, "?");
        match models.count() {
            0 => first_name,
            other_count => format!("{first_name} and {other_count} more"),
        }
    }
}
