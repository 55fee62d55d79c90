//! The text of a viewpoint file.
//!
//! An entry with an `id` is in the coordinates of the model's file. An entry without one is in world
//! space, as in a config. Format version 1 has no `version` key, and only entries of that kind.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cave_cluster::store::SavedViewpoint;
use cave_geometry::{Pose, Similarity};
use cave_room::config::{Viewpoint, parse_viewpoints};
use glam::{DQuat, DVec3};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

pub(super) const ID_DIGITS: usize = 16;
const FORMAT_VERSION: i64 = 2;
const HEADING: &str = "# Saved viewpoints, in the units and axes of the model's file.\n\
                       # Rename or delete entries here, and every machine follows.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    position: DVec3,
    quaternion: DQuat,
    model_units_per_metre: f64,
    number: u64,
    model_id: Option<String>,
    id: String,
}

#[derive(Serialize)]
struct Document<'a> {
    version: i64,
    model: &'a str,
    generation: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    viewpoints: Vec<Entry>,
}

#[derive(Default)]
pub(super) struct ParsedFile {
    /// The model's file name. It is `None` in format version 1.
    pub model_name: Option<String>,
    /// The number of times that the store has written the file.
    pub generation: usize,
    /// The entries with an id.
    pub saved: Vec<(String, SavedViewpoint)>,
    pub in_world_space: Vec<Viewpoint>,
}

/// Parses `text`. `path` labels the errors.
pub(super) fn parse_file(text: &str, path: &Path) -> Result<ParsedFile> {
    let mut root: Table = text.parse()?;
    let Some(version) = root.remove("version") else {
        return Ok(ParsedFile {
            in_world_space: parse_viewpoints(text, path)?,
            ..Default::default()
        });
    };
    ensure!(
        version.as_integer() == Some(FORMAT_VERSION),
        "`version` is {version}, and this program reads {FORMAT_VERSION}"
    );
    let model_name: String = root.remove("model").context("`model` is missing")?.try_into()?;
    let generation = root.remove("generation").map_or(Ok(0), Value::try_into)?;
    let mut saved = Vec::new();
    let mut ids = BTreeSet::new();
    if let Some(Value::Array(items)) = root.get_mut("viewpoints") {
        for item in items.extract_if(.., |item| item.get("id").is_some()) {
            let mut entry: Entry = item.try_into()?;
            // A user has copied an entry. The copy's id follows from its content.
            while !ids.insert(entry.id.clone()) {
                entry.id =
                    blake3::hash(toml::to_string(&entry)?.as_bytes()).to_hex()[..ID_DIGITS].into();
            }
            saved.push(convert_entry(entry, &model_name)?);
        }
    }
    let in_world_space = parse_viewpoints(&root.to_string(), path)?;
    Ok(ParsedFile { model_name: Some(model_name), generation, saved, in_world_space })
}

fn convert_entry(entry: Entry, model_name: &str) -> Result<(String, SavedViewpoint)> {
    let scale = entry.model_units_per_metre;
    ensure!(
        entry.position.is_finite()
            && entry.quaternion.is_normalized()
            && scale.is_finite()
            && scale > 0.0,
        "\"{}\" needs a finite position, a unit quaternion and a positive scale",
        entry.name
    );
    let pose = Pose { position: entry.position, rotation: entry.quaternion };
    let viewpoint = SavedViewpoint {
        model_name: model_name.into(),
        model_id: entry.model_id,
        name: entry.name,
        number: entry.number,
        model_from_room: Similarity { pose, scale },
        is_deleted: false,
    };
    Ok((entry.id, viewpoint))
}

/// Formats those of `saved` that are not deleted.
pub(super) fn format_file(
    model_name: &str,
    generation: usize,
    saved: &[(&str, &SavedViewpoint)],
) -> Result<String> {
    let create_entry = |&(id, viewpoint): &(&str, &SavedViewpoint)| Entry {
        name: viewpoint.name.clone(),
        position: viewpoint.model_from_room.pose.position,
        quaternion: viewpoint.model_from_room.pose.rotation,
        model_units_per_metre: viewpoint.model_from_room.scale,
        number: viewpoint.number,
        model_id: viewpoint.model_id.clone(),
        id: id.into(),
    };
    let viewpoints =
        saved.iter().filter(|(_, entry)| !entry.is_deleted).map(create_entry).collect();
    let document = Document { version: FORMAT_VERSION, model: model_name, generation, viewpoints };
    Ok(format!("{HEADING}{}", toml::to_string(&document)?))
}
