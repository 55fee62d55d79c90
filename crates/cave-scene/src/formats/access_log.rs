//! Records what the loaders found on the disk, so that a later load can tell without parsing that it
//! would find the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::dependency_search::{DependencyKind, SearchError, find_dependency};
use crate::content::{ContentId, FileHashes, FileStamp};

/// Every file read and every search for a dependency, including those that failed. Relative paths
/// are valid only in the working directory of the load.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct AccessLog {
    reads: BTreeMap<PathBuf, ContentId>,
    searches: BTreeSet<DependencySearch>,
    /// Whether a file could not be read, or changed between two reads.
    is_unrepeatable: bool,
    #[serde(skip)]
    stamps: Vec<(FileStamp, ContentId)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct DependencySearch {
    model_path: PathBuf,
    name: String,
    kind: DependencyKind,
    /// The path that was found, or the error's message.
    outcome: Result<PathBuf, String>,
}

impl AccessLog {
    /// Records that the file at `path` had `content`. `stamp` was valid throughout the read.
    pub(super) fn add_read(&mut self, path: &Path, content: ContentId, stamp: Option<FileStamp>) {
        let previous_content = self.reads.insert(path.to_owned(), content);
        self.is_unrepeatable |= previous_content.is_some_and(|previous| previous != content);
        self.stamps.extend(stamp.map(|stamp| (stamp, content)));
    }

    pub(super) fn add_failed_read(&mut self) {
        self.is_unrepeatable = true;
    }

    pub(super) fn add_search(
        &mut self,
        model_path: &Path,
        name: &str,
        kind: DependencyKind,
        result: &Result<PathBuf, SearchError>,
    ) {
        self.searches.insert(DependencySearch {
            model_path: model_path.to_owned(),
            name: name.to_owned(),
            kind,
            outcome: to_outcome(result),
        });
    }

    pub fn append(&mut self, other: Self) {
        for (path, content) in other.reads {
            self.add_read(&path, content, None);
        }
        self.searches.extend(other.searches);
        self.is_unrepeatable |= other.is_unrepeatable;
        self.stamps.extend(other.stamps);
    }

    /// Passes the hashes that the loaders have computed to `hashes`.
    pub fn record_hashes(&self, hashes: &FileHashes) {
        for &(stamp, content) in &self.stamps {
            hashes.record_content(stamp, content);
        }
    }

    /// Returns whether every search still has the same outcome, and every file the same content.
    pub fn is_current(&self, search_directories: &[PathBuf], hashes: &FileHashes) -> bool {
        let has_same_outcome = |search: &DependencySearch| {
            let DependencySearch { model_path, name, kind, outcome } = search;
            to_outcome(&find_dependency(model_path, search_directories, name, *kind)) == *outcome
        };
        !self.is_unrepeatable
            && self.searches.iter().all(has_same_outcome)
            && self.reads.iter().all(|(path, &content)| hashes.matches_file(content, path))
    }
}

fn to_outcome(result: &Result<PathBuf, SearchError>) -> Result<PathBuf, String> {
    result.as_ref().cloned().map_err(ToString::to_string)
}
