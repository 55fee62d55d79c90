//! This machine's copy of the revocations of console tokens.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use cave_room::file_io::{Durability, write_atomically};

use crate::net::{ClusterClient, RevocationList};
use crate::store::get_state_directory;

/// A [`RevocationList`] in a file that all of the user's processes share. Clones share their state.
#[derive(Clone)]
pub struct RevocationStore {
    path: PathBuf,
    /// What this process has merged. It stays in effect even if the file cannot be written.
    merged: Arc<Mutex<RevocationList>>,
}

impl RevocationStore {
    /// Returns the store in the user's state directory. It does not access the disk.
    pub fn for_user() -> Self {
        Self::new(get_state_directory().join("console/revocations-v1.json"))
    }

    fn new(path: PathBuf) -> Self {
        Self { path, merged: Arc::default() }
    }

    /// Fails if the file exists but is unreadable, since a revoked token would otherwise be valid.
    pub fn read_list(&self) -> Result<RevocationList> {
        let mut list = self.read_file().with_context(|| {
            format!("cannot read the revoked console tokens from {}", self.path.display())
        })?;
        list.merge(&self.merged.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(list)
    }

    pub fn merge_list(&self, list: &RevocationList) -> Result<()> {
        self.merged.lock().unwrap_or_else(PoisonError::into_inner).merge(list);
        self.merge_into_file(list).with_context(|| {
            format!("cannot save the revoked console tokens in {}", self.path.display())
        })
    }

    /// Merges the lists of all nodes that respond.
    pub async fn pull_from_nodes(&self, client: &ClusterClient) -> Result<()> {
        self.merge_list(&client.fetch_revocations().await)
    }

    fn read_file(&self) -> io::Result<RevocationList> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match fs::read(&self.path) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes)?),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
                Ok(RevocationList::default())
            }
            Err(error) => Err(error),
        }
    }

    /// Returns the file's list with `list` merged, or `None` if that adds nothing.
    fn compute_update(&self, list: &RevocationList) -> io::Result<Option<RevocationList>> {
        let stored = self.read_file()?;
        let mut updated = stored.clone();
        updated.merge(list);
        Ok((updated != stored).then_some(updated))
    }

    fn merge_into_file(&self, list: &RevocationList) -> io::Result<()> {
        if self.compute_update(list)?.is_none() {
            return Ok(());
        }
        fs::create_dir_all(self.path.with_file_name(""))?;
        let lock_file = File::create(self.path.with_extension("lock"))?;
        lock_file.lock()?;
        // Another process may have written the file before the lock was acquired.
        let Some(updated) = self.compute_update(list)? else { return Ok(()) };
        write_atomically(&self.path, Durability::Synced, |file| {
            Ok(serde_json::to_writer(file, &updated)?)
        })
    }
}

#[cfg(test)]
mod tests {
    use cave_test_support::directory::TestDirectory;

    use super::*;

    fn create_list(scope: u64, min_generation: u64) -> RevocationList {
        RevocationList::default().create_revocation(scope, min_generation).into()
    }

    #[test]
    fn processes_merge_into_one_file() {
        let directory = TestDirectory::empty();
        let open_store = || RevocationStore::new(directory.path("state/list.json"));
        for (scope, min_generation) in [(1, 7), (u64::MAX, 3), (1, 5)] {
            open_store().merge_list(&create_list(scope, min_generation)).unwrap();
        }
        let list = open_store().read_list().unwrap();
        assert_eq!([1, u64::MAX].map(|scope| list.get_min_generation(scope)), [7, 3]);
    }

    #[test]
    fn revocation_that_cannot_be_saved_fails_but_takes_effect() {
        let directory = TestDirectory::empty();
        let store = RevocationStore::new(directory.write("file", "").join("list.json"));
        store.merge_list(&create_list(1, 7)).unwrap_err();
        assert_eq!(store.read_list().unwrap(), create_list(1, 7));
    }

    #[test]
    fn corrupt_file_is_an_error() {
        let directory = TestDirectory::empty();
        RevocationStore::new(directory.write("list.json", "{")).read_list().unwrap_err();
    }
}
