//! The config keys that all machines of a room share, and their values in a file's text.
//!
//! The other keys describe one machine, or what a room starts with, and stay in each machine's file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};
use toml_edit::{DocumentMut, Item};

use super::reader::is_same_key;
use super::rewrite::set_value;

const PROJECTOR_KEYS: [&str; 12] = [
    "resolution",
    "stereo",
    "swap_eyes",
    "region",
    "corner_pin",
    "rotate",
    "mirror",
    "blend",
    "gamma",
    "gain",
    "black_level",
    "calibration",
];
const VIEW_KEYS: [&str; 4] = ["near", "far", "eye_separation", "lod_error"];
const LOOK_KEYS: [&str; 5] = ["background", "exposure", "sun", "shadows", "point_size"];
const TRACKER_KEYS: [&str; 4] = ["units", "axes", "position", "rotation"];
const BODY_KEYS: [&str; 2] = ["offset", "rotation"];

/// The value of one shared key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedValue {
    /// The lower-case keys and array indices from the root table down.
    path: Vec<String>,
    /// The value as inline TOML, or `None` if the key is absent.
    pub text: Option<String>,
    /// The file's `units` and `up`, if the value may contain a length or an axis.
    coordinates: Option<String>,
    /// The length of the wall's `projectors`, if `path` has an index into it.
    projector_count: Option<usize>,
}

impl SharedValue {
    /// Returns the dotted path, such as `walls.front.projectors.0.gain`.
    pub fn format_key(&self) -> String {
        self.path.join(".")
    }

    /// Returns whether the value means the same in `file` as in the file that it came from.
    pub(super) fn has_same_meaning_in(&self, file: &SharedValues) -> bool {
        self.coordinates.as_ref().is_none_or(|coordinates| *coordinates == file.coordinates)
            && self.projector_count == file.count_projectors(&self.path)
    }

    /// Returns whether the value needs a file or a driver feature that a machine may lack.
    pub(super) fn depends_on_machine(&self) -> bool {
        self.path
            .last()
            .is_some_and(|key| ["blend", "calibration", "stereo"].contains(&key.as_str()))
    }

    /// Sets or removes the key in `document`. Does nothing if its wall or projector is missing.
    pub(super) fn apply_to(&self, document: &mut DocumentMut) {
        let path = Vec::from_iter(self.path.iter().map(String::as_str));
        let Some((&key, table_path)) = path.split_last() else { return };
        let value = self.text.as_deref().and_then(|text| text.parse::<toml_edit::Value>().ok());
        match (find_table_mut(document.as_item_mut(), table_path), value) {
            (Some(table), None) => remove_key(table, key),
            (Some(root), Some(value)) if table_path.is_empty() => {
                remove_key(root, key);
                root[key] =
                    Item::from(value).into_array_of_tables().map_or_else(|item| item, Item::from);
            }
            (Some(table), Some(value)) => {
                // A table with a heading would keep the keys that `value` lacks.
                if value.is_inline_table() {
                    remove_key(table, key);
                }
                set_value(table, &[key], value);
            }
            (None, Some(value)) if path[0] != "walls" => {
                set_value(document.as_item_mut(), &path, value);
            }
            (None, _) => {}
        }
    }
}

fn remove_key(table: &mut Item, key: &str) {
    let Some(table) = table.as_table_like_mut() else { return };
    let name = table.iter().map(|(name, _)| name.to_owned()).find(|name| is_same_key(name, key));
    table.remove(name.as_deref().unwrap_or(key));
}

/// Returns the table at `path` below `item`. Several tables can match a key, in different cases.
fn find_table_mut<'a>(item: &'a mut Item, path: &[&str]) -> Option<&'a mut Item> {
    let Some((&key, remaining_path)) = path.split_first() else {
        return item.is_table_like().then_some(item);
    };
    if !item.is_table_like() {
        return find_table_mut(item.get_mut(key.parse::<usize>().ok()?)?, remaining_path);
    }
    let entries = item.as_table_like_mut()?.iter_mut();
    let mut children = entries.filter(|(name, _)| is_same_key(name.get(), key));
    children.find_map(|(_, child)| find_table_mut(child, remaining_path))
}

/// The shared keys that one file sets.
#[derive(Debug)]
pub(super) struct SharedValues {
    /// Indexed by [`SharedValue::format_key`].
    pub values: BTreeMap<String, SharedValue>,
    coordinates: String,
    /// The length of `projectors`, if present, for each wall.
    walls: BTreeMap<String, Option<usize>>,
}

impl SharedValues {
    /// Reads the shared keys of `text`. A text that is not TOML has none.
    pub fn parse(text: &str) -> Self {
        let root: Table = text.parse().unwrap_or_default();
        let get_choice = |key| {
            let entry = root.iter().find(|(name, _)| is_same_key(name, key));
            entry.and_then(|(_, value)| value.as_str()).map(str::to_lowercase)
        };
        let unit = get_choice("units").unwrap_or("m".into());
        let up_axis = get_choice("up").unwrap_or("y".into());
        let coordinates = format!("{unit}, {up_axis} up");
        let mut file = Self { values: BTreeMap::new(), coordinates, walls: BTreeMap::new() };
        file.collect_values(&mut Vec::new(), &Value::Table(root));
        file
    }

    fn collect_values(&mut self, path: &mut Vec<String>, value: &Value) {
        let keys = Vec::from_iter(path.iter().map(String::as_str));
        if let ["walls", wall_name] | ["walls", wall_name, "projectors"] = keys[..] {
            self.walls.insert(wall_name.into(), value.as_array().map(Vec::len));
        }
        if is_shared_key(&keys) {
            let has_lengths = path[0] != "walls" || path.ends_with(&["calibration".into()]);
            let shared_value = SharedValue {
                path: path.clone(),
                text: Some(value.to_string()),
                coordinates: has_lengths.then(|| self.coordinates.clone()),
                projector_count: self.count_projectors(path),
            };
            self.values.insert(shared_value.format_key(), shared_value);
            return;
        }
        let children: Vec<(String, &Value)> = match value {
            Value::Table(table) => {
                table.iter().map(|(key, child)| (key.to_ascii_lowercase(), child)).collect()
            }
            Value::Array(items) => (0..).map(|index: usize| index.to_string()).zip(items).collect(),
            _ => return,
        };
        for (key, child) in children {
            path.push(key);
            self.collect_values(path, child);
            path.pop();
        }
    }

    fn count_projectors(&self, path: &[String]) -> Option<usize> {
        match path {
            [_, wall_name, _, _, _] => *self.walls.get(wall_name)?,
            _ => None,
        }
    }

    /// Returns this file's value for the key of `other`.
    pub fn get_counterpart(&self, other: &SharedValue) -> SharedValue {
        self.values.get(&other.format_key()).cloned().unwrap_or_else(|| SharedValue {
            path: other.path.clone(),
            text: None,
            coordinates: None,
            projector_count: self.count_projectors(&other.path),
        })
    }

    /// Returns the values that differ from those of `previous`, including removed ones. Adding or
    /// removing a wall, as by commenting it out for a while, changes none of its keys.
    pub fn list_changes_since(&self, previous: &Self) -> Vec<SharedValue> {
        let mut changes = BTreeMap::new();
        for (key, value) in self.values.iter().chain(&previous.values) {
            let has_wall =
                |file: &Self| value.path[0] != "walls" || file.walls.contains_key(&value.path[1]);
            let new_value = self.get_counterpart(value);
            if has_wall(self) && has_wall(previous) && new_value != previous.get_counterpart(value)
            {
                changes.insert(key, new_value);
            }
        }
        changes.into_values().collect()
    }
}

fn is_shared_key(path: &[&str]) -> bool {
    match path {
        ["viewpoints"] => true,
        ["walls", _, key] | ["walls", _, "projectors", _, key] => PROJECTOR_KEYS.contains(key),
        ["view", key] => VIEW_KEYS.contains(key),
        ["scene", key] => LOOK_KEYS.contains(key),
        ["tracker", key] => TRACKER_KEYS.contains(key),
        ["tracker", "head" | "wand", key] => BODY_KEYS.contains(key),
        _ => false,
    }
}
