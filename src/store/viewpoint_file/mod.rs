//! The editable copy of one model's saved viewpoints. Changes of the file are written to the store,
//! and changes of the store to the file.

mod format;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cave_cluster::navigation::NavigationScene;
use cave_cluster::store::{SavedViewpoint, SavedViewpoints};
use cave_geometry::Similarity;
use cave_room::config::Viewpoint;
use cave_room::file_io::{Durability, read_text, write_atomically};
use cave_room::replicated_map::Author;

use super::store_file::{FileBaselines, get_state_directory};
use super::stored_config::read_save_time;
use format::{ID_DIGITS, ParsedFile, format_file, parse_file};

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_FILE_STEM_CHARACTERS: usize = 60;
/// The limits of one file's replaced texts.
const MAX_REPLACED_TEXT_COUNT: usize = 32;
const MAX_REPLACED_TEXT_BYTES: usize = 1 << 20;
const NAME_HASH_DIGITS: usize = 8;

pub struct ViewpointFile {
    pub path: PathBuf,
    /// The file that format version 1 uses for this name, and for any that differs in punctuation.
    version_1_path: PathBuf,
}

impl ViewpointFile {
    /// Selects the file of the main model of `scene`.
    pub fn for_scene(scene: &NavigationScene) -> Self {
        Self::in_directory(&get_state_directory().join("viewpoints"), scene)
    }

    fn in_directory(directory: &Path, scene: &NavigationScene) -> Self {
        let model_name = &scene.identity.file_name;
        // The name may come from another machine, so it must not be able to select a path.
        let file_stem: String = scene
            .label
            .chars()
            .take(MAX_FILE_STEM_CHARACTERS)
            .map(|character| if character.is_alphanumeric() { character } else { '-' })
            .collect();
        let hash = blake3::hash(model_name.as_bytes()).to_hex();
        let unique_path = directory.join(format!("{file_stem}-{}.toml", &hash[..NAME_HASH_DIGITS]));
        let version_1_path = directory.join(file_stem + ".toml");
        let owner = read_file(&version_1_path).ok().and_then(|(_, file)| file.model_name);
        let needs_hash = unique_path.exists() || owner.is_some_and(|owner| owner != *model_name);
        Self { path: if needs_hash { unique_path } else { version_1_path.clone() }, version_1_path }
    }

    /// Writes the file's changes to `viewpoints`, and then `viewpoints` to the file. An invalid file
    /// changes nothing, and is left as it is.
    pub fn synchronize(
        &self,
        scene: &NavigationScene,
        viewpoints: &mut SavedViewpoints,
        baselines: &mut FileBaselines,
        author: &mut Author,
    ) -> Result<()> {
        let model_name = &scene.identity.file_name;
        let file_name = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (text, file) = read_file(&self.path)?;
        author.advance_clock(read_save_time(&self.path));
        let backup_path = self.version_1_path.with_added_extension("v1");
        let baseline_text = baselines.viewpoints.get(&file_name).map_or("", String::as_str);
        let baseline = parse_file(baseline_text, &self.path)?;
        let replaced_texts = baselines.replaced_viewpoints.entry(file_name.clone()).or_default();
        if file.model_name.is_some() {
            // The user's changes are relative to the text that the editor opened.
            let mut replaced_files =
                replaced_texts.iter().rev().filter_map(|text| parse_file(text, &self.path).ok());
            let mut original = None;
            if file.generation < baseline.generation {
                original = replaced_files.find(|replaced| replaced.generation == file.generation);
            }
            record_changes(original.as_ref().unwrap_or(&baseline), &file, viewpoints, author);
            for id in
                import(&file.in_world_space, scene, scene.world_from_model, viewpoints, author)
            {
                // The user may have typed an entry again after deleting it.
                if let Some(entry) = viewpoints.entries.get(&id).cloned() {
                    viewpoints.entries.write(
                        &id,
                        SavedViewpoint { is_deleted: false, ..entry },
                        author,
                    );
                }
            }
        } else {
            let mut migrated = file.in_world_space.clone();
            if !migrated.is_empty() {
                write_file(&backup_path, &text)?;
            } else if viewpoints.list_by_name(model_name).is_empty() {
                migrated = read_file(&backup_path)?.1.in_world_space;
            }
            import(&migrated, scene, scene.version_1_world_from_model, viewpoints, author);
        }

        let entries = viewpoints.list_by_name(model_name);
        if entries.is_empty() {
            return Ok(());
        }
        let mut new_text = format_file(model_name, file.generation, &entries)?;
        // A file that differs only in its formatting may be open in an editor. The file is written
        // before its baseline, since an entry that only the baseline has counts as deleted.
        if file.saved != parse_file(&new_text, &self.path)?.saved
            || file.generation < baseline.generation
            || !file.in_world_space.is_empty()
        {
            let generation = file.generation.max(baseline.generation).saturating_add(1);
            new_text = format_file(model_name, generation, &entries)?;
            write_file(&self.path, &new_text)?;
            append_replaced_text(replaced_texts, text);
        }
        baselines.viewpoints.insert(file_name, new_text);
        Ok(())
    }
}

fn append_replaced_text(texts: &mut Vec<String>, text: String) {
    texts.push(text);
    while texts.len() > MAX_REPLACED_TEXT_COUNT
        || texts.iter().map(String::len).sum::<usize>() > MAX_REPLACED_TEXT_BYTES
    {
        texts.remove(0);
    }
}

/// Returns a file's text and content. A missing file is empty.
fn read_file(path: &Path) -> Result<(String, ParsedFile)> {
    let text = if path.exists() { read_text(path, MAX_FILE_BYTES)? } else { String::new() };
    let file = parse_file(&text, path).with_context(|| format!("{} is invalid", path.display()))?;
    Ok((text, file))
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| {
            write_atomically(path, Durability::Synced, |file| file.write_all(text.as_bytes()))
        })
        .with_context(|| format!("cannot write {}", path.display()))
}

fn record_changes(
    baseline: &ParsedFile,
    file: &ParsedFile,
    viewpoints: &mut SavedViewpoints,
    author: &mut Author,
) {
    let old_entries = BTreeMap::from_iter(baseline.saved.iter().cloned());
    let new_entries = BTreeMap::from_iter(file.saved.iter().cloned());
    for (id, entry) in &new_entries {
        let is_edited = match old_entries.get(id) {
            Some(old_entry) => old_entry != entry,
            // Another room on this machine has added it, or the user has undone its deletion.
            None => viewpoints.entries.get(id).is_none_or(|stored| stored.is_deleted),
        };
        if is_edited {
            viewpoints.entries.write(id, entry.clone(), author);
        }
    }
    // The original of this outdated copy is unknown, so a missing entry may have been saved later.
    if file.generation < baseline.generation {
        return;
    }
    for (id, entry) in old_entries {
        if !new_entries.contains_key(&id) {
            viewpoints.entries.write(&id, SavedViewpoint { is_deleted: true, ..entry }, author);
        }
    }
}

/// Adds viewpoints from world space, and returns their ids. Those follow from their content, so that
/// machines with the same file add the same entries.
fn import(
    imported: &[Viewpoint],
    scene: &NavigationScene,
    world_from_model: Similarity,
    viewpoints: &mut SavedViewpoints,
    author: &mut Author,
) -> Vec<String> {
    let mut ids = Vec::new();
    for Viewpoint { name, world_from_room } in imported {
        let content = postcard::to_vec(&(&scene.identity.file_name, name, world_from_room));
        let hash = blake3::hash(&content.unwrap_or_default()).to_hex();
        let model_from_room = world_from_model.inverse() * *world_from_room;
        viewpoints.add(&hash[..ID_DIGITS], Some(name), &scene.identity, model_from_room, author);
        ids.push(hash[..ID_DIGITS].into());
    }
    ids
}
