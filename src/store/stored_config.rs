//! Combines a config file with the store. A change of the file since a node last read it is an edit.

use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use cave_cluster::store::{RoomData, Storage};
use cave_room::config::{Config, ConfigEdits, IgnoredEdit};
use cave_room::replicated_map::Author;
use cave_room::warp::ProjectorOutput;

use super::store_file::{FileBaselines, StoreContent, StoreFile, create_author};

/// Returns the modification time of `file` in microseconds since the Unix epoch, or else zero.
pub fn read_save_time(file: &Path) -> u64 {
    let modified = file.metadata().and_then(|metadata| metadata.modified()).unwrap_or(UNIX_EPOCH);
    modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

fn record_changes(
    data: &mut RoomData,
    baselines: &mut FileBaselines,
    config: &Config,
    author: &mut Author,
) {
    if let Some(previous_text) = baselines.config.replace(config.text.clone())
        && previous_text != config.text
    {
        author.advance_clock(read_save_time(&config.file));
        data.config_edits.record_save(&previous_text, &config.text, author);
    }
}

/// Stores the edits that were made to the file of `config` while no node ran.
pub fn record_config_file(config: &Config, node_name: &str) -> Result<()> {
    let mut author = create_author(node_name)?;
    StoreFile::for_config(&config.file)
        .run_transaction(|data, baselines| record_changes(data, baselines, config, &mut author))
}

/// Returns the data that a node would have if it started on this machine now. Writes nothing.
pub fn read_room_data(config: &Config) -> Result<RoomData> {
    let store = StoreFile::find_system_store(&config.file);
    let StoreContent { mut data, mut baselines, .. } =
        store.unwrap_or_else(|| StoreFile::for_config(&config.file)).read()?;
    record_changes(&mut data, &mut baselines, config, &mut create_author("this machine")?);
    Ok(data)
}

/// Returns `config` with those of `edits` whose files this machine can load, and the other edits.
pub fn apply_loadable_edits(config: &Config, edits: &ConfigEdits) -> (Config, Vec<IgnoredEdit>) {
    let edited = config.with_edits(edits);
    let result = edited.without_unloadable_edits(edits, |config| {
        ProjectorOutput::load_for_projectors(config, &Vec::from_iter(&config.projectors)).map(drop)
    });
    // An error of the file itself is reported by the command that needs that projector.
    result.unwrap_or((edited, Vec::new()))
}

/// Returns `config` with the room's edits. If the store is unreadable, that is one of its warnings.
pub fn apply_stored_edits(mut config: Config) -> Config {
    match read_room_data(&config) {
        Ok(data) => {
            let ignored_edits;
            (config, ignored_edits) = apply_loadable_edits(&config, &data.config_edits);
            config.warnings.extend(ignored_edits.iter().map(ToString::to_string));
        }
        Err(error) => config.warnings.push(format!("{error:#}")),
    }
    config
}
