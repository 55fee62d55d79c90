//! `cave edits`: lists the room's stored config edits, and reconciles them with a config file.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use cave_cluster::store::RoomData;
use cave_room::config::{Config, ConfigEdits, SharedValue, find_name_index, rewrite};
use serde_json::json;

use super::context::Context;
use crate::net::{ClusterClient, FindLeaderError, create_runtime};
use crate::store::{apply_loadable_edits, create_author, read_room_data};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write the room's edits into this machine's config file
    Write,
    /// Make the running room follow this machine's file, for one key or for all
    Revert {
        /// The key, as `cave edits` lists it
        key: Option<String>,
    },
    /// Replace the config with a new one, but keep the shared keys that were edited on this machine
    Merge {
        /// The new config
        #[arg(value_name = "NEW")]
        new_file: PathBuf,
        /// The config that was last installed. If it is missing, all shared keys are kept
        #[arg(long = "base", value_name = "OLD")]
        base_file: PathBuf,
    },
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let file = context.find_config_file()?;
    match arguments.command {
        None => print_edits(context, &Config::load(file)?),
        Some(Command::Write) => write_edits(context, &Config::load(file)?),
        Some(Command::Revert { key }) => {
            revert_edits(context, &Config::load(file)?, key.as_deref())
        }
        Some(Command::Merge { new_file, base_file }) => {
            merge_configs(context, file, &new_file, &base_file)
        }
    }
}

/// Merges `data` with the leader's store, and returns the result.
fn merge_with_room(config: &Config, data: &RoomData) -> Result<RoomData> {
    let client = ClusterClient::new(config)?;
    create_runtime()?.block_on(async {
        let leader = client.connect_to_leader().await?;
        let result = leader.merge_store(data).await;
        leader.close().await;
        Ok(result?)
    })
}

/// Returns the edits of this machine, which include those that its file got while no node ran,
/// merged with those of the room if it is running.
fn fetch_edits(config: &Config) -> Result<ConfigEdits> {
    let mut data = read_room_data(config)?;
    match merge_with_room(config, &RoomData::default()) {
        Err(error) if matches!(error.downcast_ref(), Some(FindLeaderError::NoNodeResponds)) => {}
        result => _ = data.merge(&result?),
    }
    Ok(data.config_edits)
}

fn format_value(value: &SharedValue) -> &str {
    value.text.as_deref().unwrap_or("the default")
}

fn print_edits(context: &Context, config: &Config) -> Result<()> {
    let edits = fetch_edits(config)?;
    let overrides = edits.list_overrides(&config.text);
    let mut text = String::new();
    let mut entries = Vec::new();
    for (key, value) in edits.0.iter() {
        let [concurrent_versions @ .., version] = edits.0.get_versions(key) else { continue };
        let override_pair = overrides.iter().find(|(edit, _)| edit == value);
        let file_value = override_pair.map_or(value, |(_, file_value)| file_value);
        writeln!(text, "{key} = {}, from {}", format_value(value), version.author)?;
        if override_pair.is_some() {
            writeln!(text, "  this file has {}", format_value(file_value))?;
        }
        let mut conflicts = Vec::new();
        for other in concurrent_versions.iter().filter(|other| other.value != *value) {
            writeln!(text, "  {} set {} concurrently", other.author, format_value(&other.value))?;
            conflicts.push(json!({ "value": other.value.text, "node": other.author }));
        }
        entries.push(json!({
            "key": key,
            "value": value.text,
            "node": version.author,
            "file_value": file_value.text,
            "conflicts": conflicts,
        }));
    }
    if entries.is_empty() {
        text = "The room has no stored edits; each machine follows its own file.".into();
    }
    context.print(json!({ "edits": entries }), text)
}

fn write_edits(context: &Context, config: &Config) -> Result<()> {
    let edits = fetch_edits(config)?;
    let (_, ignored_edits) = apply_loadable_edits(config, &edits);
    let ignored_keys = Vec::from_iter(ignored_edits.into_iter().map(|edit| edit.key));
    let mut values =
        Vec::from_iter(edits.list_overrides(&config.text).into_iter().map(|(edit, _)| edit));
    values.retain(|value| !ignored_keys.contains(&value.format_key()));
    let mut keys = Vec::from_iter(values.iter().map(SharedValue::format_key));
    let mut edited = config.edit_text(values);
    edited.skipped_keys.extend(ignored_keys);
    keys.retain(|key| !edited.skipped_keys.contains(key));
    let path = config.file.display();
    if !keys.is_empty() {
        rewrite::replace_text(&config.file, &config.text, edited.text)
            .with_context(|| format!("cannot write {path}"))?;
    }
    let mut text = format!("Keys written to {path}: {}.", keys.len());
    for key in &edited.skipped_keys {
        write!(text, "\nThe room's `{key}` is not valid in this file, and was skipped.")?;
    }
    context.print(json!({ "written": keys, "skipped": edited.skipped_keys }), text)
}

fn revert_edits(context: &Context, config: &Config, key: Option<&str>) -> Result<()> {
    let mut config_edits = merge_with_room(config, &RoomData::default())?.config_edits;
    let mut file_values = config_edits.list_file_values(&config.text);
    if let Some(key) = key {
        let keys = Vec::from_iter(config_edits.0.iter().map(|(key, _)| key));
        file_values = vec![file_values.swap_remove(find_name_index("edit", key, &keys)?)];
    }
    let mut author = create_author(&gethostname::gethostname().to_string_lossy())?;
    let keys = Vec::from_iter(file_values.iter().map(SharedValue::format_key));
    for value in file_values {
        config_edits.0.write(&value.format_key(), value, &mut author);
    }
    merge_with_room(config, &RoomData { config_edits, ..RoomData::default() })?;
    let text = format!("Keys reset to the values in {}: {}.", config.file.display(), keys.len());
    context.print(json!({ "reverted": keys }), text)
}

fn merge_configs(context: &Context, file: &Path, new_file: &Path, base_file: &Path) -> Result<()> {
    let new_config = Config::parse(&Config::read_text(new_file)?, file)?;
    let read_if_present = |path: &Path| path.exists().then(|| Config::read_text(path)).transpose();
    let stored_base_text = read_if_present(base_file)?;
    let base_text = stored_base_text.clone().unwrap_or(new_config.text.clone());
    let current_text = read_if_present(file)?;
    let mut changes = Vec::new();
    if let Some(text) = &current_text {
        changes = new_config.list_unopposed_changes(&base_text, text);
        // A missing key may be one that is new, or that follows a syntax error.
        if stored_base_text.is_none() || text.parse::<toml::Table>().is_err() {
            changes.retain(|change| change.text.is_some());
        }
    }
    let mut kept_keys = Vec::from_iter(changes.iter().map(SharedValue::format_key));
    let merged = new_config.edit_text(changes);
    kept_keys.retain(|key| !merged.skipped_keys.contains(key));

    // The merge may order keys differently from the user, which is no reason to replace the file.
    let is_changed = current_text.as_ref().is_none_or(|text| {
        text.parse::<toml::Table>().ok() != merged.text.parse().ok() || new_config.text != base_text
    });
    let describe_failure = || format!("cannot write {}", file.display());
    if current_text.is_none() {
        fs::copy(new_file, file).with_context(describe_failure)?;
    } else if is_changed {
        fs::copy(file, file.with_added_extension("backup")).with_context(describe_failure)?;
        rewrite::replace_text(file, &new_config.text, merged.text)
            .with_context(describe_failure)?;
    }
    let outcome = if is_changed { "was replaced" } else { "is unchanged" };
    let text = format!("{} {outcome}. Local edits kept: {}.", file.display(), kept_keys.len());
    context.print(json!({ "changed": is_changed, "kept": kept_keys }), text)
}
