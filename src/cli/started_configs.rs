//! Cached copies of the configs that rooms were started with, so that a running room can still be
//! controlled and stopped after its config file has been edited or broken.

use std::fs;
use std::path::{Path, PathBuf};

use cave_room::config::Config;
use cave_scene::{CacheIndex, FileCache};

const HASH_HEX_DIGITS: usize = 16;

/// Returns an id that is equal for configs with the same node names and addresses.
pub fn compute_room_id(config: &Config) -> String {
    let nodes =
        config.cluster.nodes.iter().map(|node| format!("{:?} {}\n", node.name, node.address));
    compute_short_hash(String::from_iter(nodes).as_bytes())
}

/// Stores the text of `config`. Errors are ignored, because the room runs without the copy.
pub fn save_config_copy(config: &Config) {
    let directory = get_copy_directory(&config.file);
    _ = CacheIndex::for_user().create_root();
    _ = fs::create_dir_all(&directory);
    _ = fs::write(directory.join(compute_room_id(config)), &config.text);
}

/// Returns the config of each room that was started from `config_file` since the last `cave down`,
/// from the oldest to the newest.
pub fn load_config_copies(config_file: &Path) -> Vec<Config> {
    let Ok(entries) = fs::read_dir(get_copy_directory(config_file)) else { return Vec::new() };
    let mut entries = Vec::from_iter(entries.flatten());
    entries.sort_by_cached_key(|entry| entry.metadata().and_then(|data| data.modified()).ok());
    let mut configs = Vec::new();
    for entry in entries {
        // Relative paths in a copy are resolved against the original file.
        if let Ok(text) = Config::read_text(&entry.path())
            && let Ok(config) = Config::parse(&text, config_file)
        {
            configs.push(config);
        }
    }
    configs
}

pub fn delete_config_copies(config_file: &Path) {
    _ = fs::remove_dir_all(get_copy_directory(config_file));
}

fn get_copy_directory(config_file: &Path) -> PathBuf {
    let absolute_path = std::path::absolute(config_file).unwrap_or_default();
    let path_hash = compute_short_hash(absolute_path.as_os_str().as_encoded_bytes());
    FileCache::root_directory().join("started").join(path_hash)
}

fn compute_short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..HASH_HEX_DIGITS].into()
}
