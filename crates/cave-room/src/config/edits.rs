//! The edits of shared keys that users have saved on any machine. They override each machine's file.

use serde::{Deserialize, Serialize};
use toml_edit::DocumentMut;

use super::Config;
use super::shared_keys::{SharedValue, SharedValues};
use crate::file_io::InputError;
use crate::replicated_map::{Author, ReplicatedMap};

/// The last edit of each shared key, indexed by [`SharedValue::format_key`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfigEdits(pub ReplicatedMap<SharedValue>);

impl ConfigEdits {
    /// Records that a file has changed from `previous_text` to `saved_text`.
    ///
    /// A save that changes nothing repeats this file's edits that lost to concurrent ones.
    pub fn record_save(&mut self, previous_text: &str, saved_text: &str, author: &mut Author) {
        let saved = SharedValues::parse(saved_text);
        let mut changes = saved.list_changes_since(&SharedValues::parse(previous_text));
        if previous_text == saved_text {
            for (key, value) in self.0.iter() {
                let own_value = saved.get_counterpart(value);
                if self.0.get_versions(key).iter().any(|version| version.value == own_value) {
                    changes.push(own_value);
                }
            }
        }
        for change in changes {
            self.0.write(&change.format_key(), change, author);
        }
    }

    /// Returns the value that the file's `text` has for each edited key, in the order of the keys.
    pub fn list_file_values(&self, text: &str) -> Vec<SharedValue> {
        let file = SharedValues::parse(text);
        self.0.iter().map(|(_, edit)| file.get_counterpart(edit)).collect()
    }

    /// Returns each edit that differs from the file's `text`, followed by the file's value.
    pub fn list_overrides(&self, text: &str) -> Vec<(SharedValue, SharedValue)> {
        let pairs = self.0.iter().map(|(_, edit)| edit.clone()).zip(self.list_file_values(text));
        pairs.filter(|(edit, file_value)| edit != file_value).collect()
    }

    /// Returns the keys that were given different values by machines that could not reach each other.
    pub fn list_conflicts(&self) -> Vec<&str> {
        let has_conflict = |key: &str, value: &SharedValue| {
            self.0.get_versions(key).iter().any(|version| version.value != *value)
        };
        self.0.iter().filter(|(key, value)| has_conflict(key, value)).map(|(key, _)| key).collect()
    }
}

/// A config's text with other values for some shared keys.
pub struct EditedText {
    /// A valid config, with the comments and formatting of the original.
    pub text: String,
    /// The keys that keep the original's value, because the new one would make it invalid or refers
    /// to other units or another list of projectors.
    pub skipped_keys: Vec<String>,
}

/// A stored edit whose files this machine cannot load.
#[derive(Debug, thiserror::Error)]
#[error("the room's edit of `{key}` is ignored: {cause}")]
pub struct IgnoredEdit {
    /// The key, as [`SharedValue::format_key`] returns it.
    pub key: String,
    cause: InputError,
}

impl Config {
    /// Returns this config's text with all of `values` that are valid in it.
    pub fn edit_text(&self, values: Vec<SharedValue>) -> EditedText {
        let file = SharedValues::parse(&self.text);
        let (mut pending, mut skipped): (Vec<_>, Vec<_>) =
            values.into_iter().partition(|value| value.has_same_meaning_in(&file));
        let mut text = self.text.clone();
        if let Some(edited_text) = self.apply_if_valid(&text, &pending) {
            text = edited_text;
            pending.clear();
        }
        // Edits from different machines can contradict each other, or this machine's file.
        for value in pending {
            match self.apply_if_valid(&text, std::slice::from_ref(&value)) {
                Some(edited_text) => text = edited_text,
                None => skipped.push(value),
            }
        }
        EditedText { text, skipped_keys: skipped.iter().map(SharedValue::format_key).collect() }
    }

    fn apply_if_valid(&self, text: &str, values: &[SharedValue]) -> Option<String> {
        let mut document: DocumentMut = text.parse().ok()?;
        for value in values {
            value.apply_to(&mut document);
        }
        let edited_text = document.to_string();
        Self::parse(&edited_text, &self.file).is_ok().then_some(edited_text)
    }

    /// Returns the settings of this config's text with `edits` applied. Its `text` stays the file's.
    pub fn with_edits(&self, edits: &ConfigEdits) -> Self {
        let overrides = edits.list_overrides(&self.text);
        let edited = self.edit_text(overrides.into_iter().map(|(edit, _)| edit).collect());
        let mut config = Self::parse(&edited.text, &self.file).unwrap_or_else(|_| self.clone());
        config.text = self.text.clone();
        config.revision.edits = edits.clone();
        for key in edited.skipped_keys {
            config.warnings.push(format!(
                "the room's edit of `{key}` is not valid in {}, and is ignored; see `cave edits`",
                self.file.display()
            ));
        }
        config
    }

    /// Returns this config without those projector edits of `stored` that make `load` fail, and
    /// those edits. They cannot be refused any more, and must not stop the node. Fails if there are
    /// projector edits and `load` fails for another reason.
    pub fn without_unloadable_edits(
        &self,
        stored: &ConfigEdits,
        mut load: impl FnMut(&Self) -> Result<(), InputError>,
    ) -> Result<(Self, Vec<IgnoredEdit>), InputError> {
        let is_optional = |edit: &SharedValue| {
            let versions = stored.0.get_versions(&edit.format_key());
            edit.depends_on_machine() && versions.iter().any(|version| version.value == *edit)
        };
        let overrides = self.revision.edits.list_overrides(&self.text);
        let (optional_edits, mut edits): (Vec<_>, Vec<_>) =
            overrides.into_iter().map(|(edit, _)| edit).partition(is_optional);
        if optional_edits.is_empty() {
            return Ok((self.clone(), Vec::new()));
        }
        let mut load_edits = |edits: Vec<SharedValue>| {
            let projectors = Self::parse(&self.edit_text(edits).text, &self.file)?.projectors;
            let config = Self { projectors, ..self.clone() };
            load(&config).map(|()| config)
        };
        let mut config = load_edits(edits.clone())?;
        let mut ignored_edits = Vec::new();
        for edit in optional_edits {
            match load_edits([&edits[..], std::slice::from_ref(&edit)].concat()) {
                Ok(edited_config) => {
                    config = edited_config;
                    edits.push(edit);
                }
                Err(cause) => ignored_edits.push(IgnoredEdit { key: edit.format_key(), cause }),
            }
        }
        Ok((config, ignored_edits))
    }

    /// Returns the shared values that were changed in `current_text` since `base_text`, and that
    /// this config has not changed since then too.
    pub fn list_unopposed_changes(&self, base_text: &str, current_text: &str) -> Vec<SharedValue> {
        let base = SharedValues::parse(base_text);
        let own = SharedValues::parse(&self.text);
        let mut changes = SharedValues::parse(current_text).list_changes_since(&base);
        changes.retain(|change| own.get_counterpart(change) == base.get_counterpart(change));
        changes
    }
}

#[cfg(test)]
mod tests;
