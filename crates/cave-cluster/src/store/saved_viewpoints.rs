//! The viewpoints that users have saved, in the coordinates of their models' files.

use std::collections::{BTreeMap, BTreeSet};

use cave_geometry::Similarity;
use cave_room::config::Viewpoint;
use cave_room::replicated_map::{Author, ReplicatedMap};
use cave_scene::ModelIdentity;
use serde::{Deserialize, Serialize};

use crate::navigation::NavigationScene;

const NAME_PREFIX: &str = "saved ";

/// One saved viewpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedViewpoint {
    /// The file name of its model.
    pub model_name: String,
    /// The short id of the model that it was saved in. Without one, the file name suffices.
    pub model_id: Option<String>,
    /// Its name.
    pub name: String,
    /// Its position in the list, from 1. A new viewpoint's number exceeds those of deleted ones.
    pub number: u64,
    /// The transform from room space to the coordinates of the model's file.
    pub model_from_room: Similarity,
    /// Whether a user has deleted it.
    pub is_deleted: bool,
}

/// The saved viewpoints of all models.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedViewpoints {
    /// Indexed by an id that is unique in the room.
    pub entries: ReplicatedMap<SavedViewpoint>,
    /// Indexed by [`SavedViewpoint::model_id`].
    models: ReplicatedMap<ModelIdentity>,
}

impl SavedViewpoints {
    pub(super) fn merge(&mut self, other: &Self) -> bool {
        let has_new_entries = self.entries.merge(&other.entries);
        let has_new_models = self.models.merge(&other.models);
        has_new_entries || has_new_models
    }

    /// Returns the ids and viewpoints of all models called `model_name`, in order, with deleted ones.
    pub fn list_by_name(&self, model_name: &str) -> Vec<(&str, &SavedViewpoint)> {
        let entries = self.entries.iter().filter(|(_, entry)| entry.model_name == model_name);
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|(_, entry)| entry.number);
        entries
    }

    /// Returns the viewpoints of `model` and of its other revisions, in order, with deleted ones.
    fn list_by_model(&self, model: &ModelIdentity) -> Vec<&SavedViewpoint> {
        let mut is_match_by_id = BTreeMap::new();
        let mut entries = Vec::new();
        for (_, entry) in self.list_by_name(&model.file_name) {
            let is_match = is_match_by_id.entry(&entry.model_id).or_insert_with(|| {
                let saved_model = entry.model_id.as_ref().and_then(|id| self.models.get(id));
                saved_model.is_none_or(|saved_model| saved_model.is_same_model(model))
            });
            if *is_match {
                entries.push(entry);
            }
        }
        entries
    }

    /// Returns the viewpoints of `scene` in world space. A name that is already in use, as after
    /// saves on both sides of a partition, gets a suffix.
    pub fn list_for_scene(&self, scene: &NavigationScene) -> Vec<Viewpoint> {
        let configured_names =
            scene.viewpoints.iter().map(|viewpoint| viewpoint.name.to_lowercase());
        let mut used_names = BTreeSet::from_iter(configured_names);
        let mut viewpoints = Vec::new();
        for entry in self.list_by_model(&scene.identity) {
            if entry.is_deleted {
                continue;
            }
            let mut name = entry.name.clone();
            for suffix in 2_usize.. {
                if used_names.insert(name.to_lowercase()) {
                    break;
                }
                name = format!("{} ({suffix})", entry.name);
            }
            viewpoints.push(Viewpoint::new(name, scene.world_from_model * entry.model_from_room));
        }
        viewpoints
    }

    /// Adds a viewpoint of `model` under `id`, unless that id exists. Its name is `name`, or else
    /// made from its number.
    pub fn add(
        &mut self,
        id: &str,
        name: Option<&str>,
        model: &ModelIdentity,
        model_from_room: Similarity,
        author: &mut Author,
    ) {
        if self.entries.get(id).is_some() {
            return;
        }
        let get_number = |entry: &SavedViewpoint| {
            let named_number =
                entry.name.strip_prefix(NAME_PREFIX).and_then(|text| text.parse().ok());
            entry.number.max(named_number.unwrap_or(0))
        };
        let last_number = self.list_by_model(model).into_iter().map(get_number).max();
        let number = last_number.unwrap_or(0).saturating_add(1);
        let model_id = model.to_short_id();
        self.models.write(&model_id, model.clone(), author);
        let viewpoint = SavedViewpoint {
            model_name: model.file_name.clone(),
            model_id: Some(model_id),
            name: name.map_or(format!("{NAME_PREFIX}{number}"), String::from),
            number,
            model_from_room,
            is_deleted: false,
        };
        self.entries.write(id, viewpoint, author);
    }

    /// Saves `world_from_room` in `scene` under `id`, unless it equals the last viewpoint. Returns
    /// the viewpoint's name.
    pub fn save(
        &mut self,
        id: &str,
        scene: &NavigationScene,
        world_from_room: Similarity,
        author: &mut Author,
    ) -> String {
        let model_from_room = scene.world_from_model.inverse() * world_from_room;
        let entries = self.list_by_model(&scene.identity);
        let last_entry = entries.into_iter().rfind(|entry| !entry.is_deleted);
        if last_entry.is_none_or(|entry| entry.model_from_room != model_from_room) {
            self.add(id, None, &scene.identity, model_from_room, author);
        }
        self.list_for_scene(scene).pop().map(|viewpoint| viewpoint.name).unwrap_or_default()
    }
}
