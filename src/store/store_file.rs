//! The store's file. Each config path on a machine has one, which that room's nodes share.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cave_cluster::store::{RoomData, Storage};
use cave_room::file_io::{Durability, write_atomically};
use cave_room::replicated_map::Author;
use serde::{Deserialize, Serialize};
use tracing::warn;

const FORMAT_VERSION: u32 = 1;
const PATH_HASH_DIGITS: usize = 16;
/// The state directory of the systemd units, which run the config in this directory.
const SYSTEM_STATE_DIRECTORY: &str = "/var/lib/cave";
const SYSTEM_CONFIG_DIRECTORY: &str = "/etc/cave";

/// The files that users edit, as the store last saw them. A difference is an edit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileBaselines {
    /// The text of the config.
    pub config: Option<String>,
    /// The text of each viewpoint file, indexed by its name.
    pub viewpoints: BTreeMap<String, String>,
    /// The texts that each viewpoint file had when it was rewritten, oldest first. An editor may
    /// still hold one of them.
    #[serde(default)]
    pub replaced_viewpoints: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoreContent {
    version: u32,
    pub data: RoomData,
    pub baselines: FileBaselines,
}

impl Default for StoreContent {
    fn default() -> Self {
        Self { version: FORMAT_VERSION, data: RoomData::default(), baselines: Default::default() }
    }
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

pub struct StoreFile {
    path: PathBuf,
}

/// Returns the directory of this user's stores and viewpoint files.
pub fn get_state_directory() -> PathBuf {
    dirs::state_dir().or_else(dirs::data_local_dir).unwrap_or_default().join("cave")
}

/// Creates the author of this process's writes.
pub fn create_author(name: &str) -> Result<Author> {
    Ok(Author::new(getrandom::u64()?, name))
}

impl StoreFile {
    /// Selects this user's store for the config at `config_file`.
    pub fn for_config(config_file: &Path) -> Self {
        Self::in_directory(&get_state_directory(), config_file)
    }

    /// Selects the store of the systemd units, if they run `config_file` and have one.
    pub(super) fn find_system_store(config_file: &Path) -> Option<Self> {
        let store = Self::in_directory(Path::new(SYSTEM_STATE_DIRECTORY), config_file);
        let is_system_config =
            std::path::absolute(config_file).ok()?.starts_with(SYSTEM_CONFIG_DIRECTORY);
        (is_system_config && store.path.exists()).then_some(store)
    }

    fn in_directory(state_directory: &Path, config_file: &Path) -> Self {
        // A link to the file is not followed, since an operator may point it at each new version.
        let mut absolute_path = std::path::absolute(config_file).unwrap_or_default();
        if let Ok(directory) = absolute_path.with_file_name("").canonicalize() {
            absolute_path = directory.join(absolute_path.file_name().unwrap_or_default());
        }
        let hash = blake3::hash(absolute_path.as_os_str().as_encoded_bytes()).to_hex();
        let file_name = format!("{}.json", &hash[..PATH_HASH_DIGITS]);
        Self { path: state_directory.join("store").join(file_name) }
    }

    /// Reads the file without changing it. A missing file is empty.
    pub(super) fn read(&self) -> Result<StoreContent> {
        self.read_and_parse().with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn read_and_parse(&self) -> Result<StoreContent> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Default::default()),
            result => result?,
        };
        let Header { version } = serde_json::from_slice(&bytes)?;
        ensure!(
            version == FORMAT_VERSION,
            "its format version is {version}, and this program reads {FORMAT_VERSION}; upgrade it"
        );
        Ok(serde_json::from_slice(&bytes)?)
    }

    /// Reads the file. A damaged one is renamed, so that the other machines' copies can replace it.
    fn read_or_set_aside(&self) -> Result<StoreContent> {
        match self.read() {
            Err(error) if error.is::<serde_json::Error>() => {
                let hash = blake3::hash(&fs::read(&self.path)?).to_hex();
                let new_path = self.path.with_extension(format!("damaged-{}", &hash[..8]));
                fs::rename(&self.path, &new_path)?;
                warn!("{error:#}; it is now {}", new_path.display());
                Ok(StoreContent::default())
            }
            result => result,
        }
    }

    /// Waits for the directory's lock, which lasts until the returned file is closed.
    fn lock(&self) -> io::Result<File> {
        let lock_path = self.path.with_file_name("lock");
        fs::create_dir_all(lock_path.parent().unwrap_or(Path::new("")))?;
        let lock_file = File::create(lock_path)?;
        lock_file.lock()?;
        Ok(lock_file)
    }

    fn write(&self, content: &StoreContent) -> io::Result<()> {
        write_atomically(&self.path, Durability::Synced, |file| {
            Ok(serde_json::to_writer(file, content)?)
        })?;
        #[cfg(unix)]
        {
            // Operators in the nodes' group read it, so that their commands see the room's edits.
            let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o640);
            fs::set_permissions(&self.path, permissions)?;
            // A rename survives a power failure only once its directory is flushed.
            File::open(self.path.with_file_name(""))?.sync_all()?;
        }
        Ok(())
    }
}

impl Storage for StoreFile {
    type Local = FileBaselines;
    type Error = anyhow::Error;

    fn run_transaction<Output>(
        &mut self,
        change: impl FnOnce(&mut RoomData, &mut FileBaselines) -> Output,
    ) -> Result<Output> {
        let describe_failure = || format!("cannot write {}", self.path.display());
        let _lock_file = self.lock().with_context(describe_failure)?;
        let previous_content = self.read_or_set_aside()?;
        let mut content = previous_content.clone();
        let output = change(&mut content.data, &mut content.baselines);
        if content != previous_content {
            self.write(&content).with_context(describe_failure)?;
        }
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use cave_test_support::directory::TestDirectory;

    use super::*;

    fn create_store(directory: &TestDirectory, content: &str) -> StoreFile {
        StoreFile { path: directory.write("store/room.json", content) }
    }

    fn set_baseline(store: &mut StoreFile) -> Result<()> {
        store.run_transaction(|_, baselines| baselines.config = Some("text".into()))
    }

    #[test]
    fn file_of_format_version_1_is_read() {
        let directory = TestDirectory::empty();
        let content = r#"{"version": 1, "baselines": {"config": null, "viewpoints": {}}, "data": {
            "viewpoints": {"entries": {}, "models": {}},
            "config_edits": {"walls.left.gain": {"seen_times": {"7": 20}, "versions": [{
                "stamp": {"time": 20, "author_id": 7}, "author": "left",
                "value": {"path": ["walls", "left", "gain"], "text": "0.5", "coordinates": null}
            }]}}}}"#;
        let edits = create_store(&directory, content).read().unwrap().data.config_edits;
        assert_eq!(edits.0.get("walls.left.gain").unwrap().text.as_deref(), Some("0.5"));
    }

    #[test]
    fn file_of_a_later_version_is_not_overwritten() {
        let directory = TestDirectory::empty();
        let error = set_baseline(&mut create_store(&directory, r#"{"version": 2}"#)).unwrap_err();
        assert!(format!("{error:#}").contains("format version is 2"), "{error:#}");
        assert_eq!(directory.read("store/room.json"), r#"{"version": 2}"#);
    }

    #[test]
    fn damaged_file_is_kept_under_another_name() {
        let directory = TestDirectory::empty();
        let mut store = create_store(&directory, "{\"version\": 1, \"da");
        set_baseline(&mut store).unwrap();
        assert_eq!(store.read().unwrap().baselines.config.as_deref(), Some("text"));
        let paths = fs::read_dir(directory.path("store")).unwrap();
        let mut texts = paths.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
        assert!(texts.any(|text| text == "{\"version\": 1, \"da"));
    }
}
