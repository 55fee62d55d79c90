//! Reads a model file and its dependencies (buffers, material libraries and images), and records
//! every file read, so that the same files can be sent to the other nodes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cave_room::file_io::{InputError, read_bytes};

use super::access_log::AccessLog;
use super::dependency_search::{DependencyKind, SearchError, find_dependency};
use super::images::{ImageError, read_dimensions};
use crate::content::FileStamp;
use crate::load_guard::reserve_memory;
use crate::{ContentId, ContentPaths, ManifestEntry};

const MAX_FILE_BYTES: u64 = 8 << 30;
/// The limit on the total size of dependencies whose content the model has referenced before.
const MAX_REPEATED_BYTES: u64 = 128 << 20;

/// Where a model and its dependencies are read from.
#[derive(Clone, Copy)]
pub(crate) enum ModelSource<'a> {
    /// A local file. Dependencies are found by name, near `path` or in `search_directories`.
    Disk { path: &'a Path, search_directories: &'a [PathBuf] },
    /// Files identified by content. The names in `entry` come from another machine, so they are
    /// only used as keys and never opened.
    Manifest { entry: &'a ManifestEntry, paths: &'a ContentPaths },
    /// A model without dependencies that is embedded in the application.
    Memory { name: &'a str, bytes: &'a [u8] },
}

impl<'a> ModelSource<'a> {
    /// Returns the path or name of the model, for selecting the format and for messages.
    pub fn path(self) -> &'a Path {
        match self {
            Self::Disk { path, .. } => path,
            Self::Manifest { entry, .. } => Path::new(&entry.name),
            Self::Memory { name, .. } => Path::new(name),
        }
    }
}

/// The files that were read for one [`ModelSource`].
pub(crate) struct SourceFiles {
    /// The content ids of the file and its dependencies.
    pub entry: ManifestEntry,
    /// The local path of each content id.
    pub paths: ContentPaths,
    pub access_log: AccessLog,
}

/// Reads the main file of `source`, without its dependencies.
pub(crate) fn read_source(source: ModelSource) -> Result<(Vec<u8>, SourceFiles), InputError> {
    match source {
        ModelSource::Disk { path, .. } => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            read_main_file(&name, path)
        }
        ModelSource::Manifest { entry, paths } => {
            let Some(path) = paths.get(&entry.content) else {
                return Err(InputError::in_file(source.path(), "its content has no local file"));
            };
            read_main_file(&entry.name, path)
        }
        ModelSource::Memory { name, bytes } => {
            let entry = create_entry(name, ContentId::from_bytes(bytes));
            let access_log = AccessLog::default();
            Ok((bytes.to_vec(), SourceFiles { entry, paths: ContentPaths::new(), access_log }))
        }
    }
}

fn read_main_file(name: &str, path: &Path) -> Result<(Vec<u8>, SourceFiles), InputError> {
    let mut access_log = AccessLog::default();
    let (bytes, content) = read_file(path, &mut access_log)?;
    let paths = ContentPaths::from([(content, path.to_owned())]);
    Ok((bytes, SourceFiles { entry: create_entry(name, content), paths, access_log }))
}

fn read_file(path: &Path, access_log: &mut AccessLog) -> Result<(Vec<u8>, ContentId), InputError> {
    // `read_bytes` reports a file that is missing or too large.
    if let Ok(metadata) = path.metadata()
        && metadata.len() <= MAX_FILE_BYTES
    {
        reserve_memory("the model's files", metadata.len() as usize);
    }
    let read_stamp = || FileStamp::from_metadata(&path.metadata().ok()?);
    let initial_stamp = read_stamp();
    let bytes = read_bytes(path, MAX_FILE_BYTES).inspect_err(|_| access_log.add_failed_read())?;
    let stamp = initial_stamp.filter(|_| read_stamp() == initial_stamp);
    let content = ContentId::from_bytes(&bytes);
    access_log.add_read(path, content, stamp);
    Ok((bytes, content))
}

fn create_entry(name: &str, content: ContentId) -> ManifestEntry {
    ManifestEntry { name: name.to_owned(), content, dependencies: BTreeMap::new() }
}

/// The reason why a file that a model references cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum DependencyError {
    #[error(transparent)]
    Search(#[from] SearchError),
    #[error("an embedded model cannot reference the file {name:?}; use a self-contained .glb")]
    NotEmbedded { name: String },
    #[error("{name:?} was not available when the model was read, so it was not transferred")]
    NotInManifest { name: String },
    #[error(transparent)]
    Read(#[from] InputError),
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(
        "{name:?} is referenced too many times: repeated files exceed {MAX_REPEATED_BYTES} bytes"
    )]
    TooManyReferences { name: String },
}

/// Reads the dependencies of one model.
pub(super) struct FileResolver<'a> {
    source: ModelSource<'a>,
    files: SourceFiles,
    repeated_byte_count: u64,
}

impl<'a> FileResolver<'a> {
    /// Creates a resolver. `files` is the result of [`read_source`] for `source`.
    pub fn new(source: ModelSource<'a>, files: SourceFiles) -> Self {
        Self { source, files, repeated_byte_count: 0 }
    }

    pub fn into_files(self) -> SourceFiles {
        self.files
    }

    /// Reads and records the file that the model references as `name`.
    pub fn read_dependency(
        &mut self,
        name: &str,
        kind: DependencyKind,
    ) -> Result<Vec<u8>, DependencyError> {
        let path = self.resolve_path(name, kind)?;
        let (bytes, content) = read_file(&path, &mut self.files.access_log)?;
        if kind == DependencyKind::Image {
            // A file that only has an image's extension must not be recorded and sent.
            read_dimensions(&bytes)?;
        }
        self.files.entry.dependencies.insert(name.to_owned(), content);
        let previous_path = self.files.paths.insert(content, path);
        if previous_path.is_some() {
            self.repeated_byte_count += content.byte_count;
        }
        if self.repeated_byte_count > MAX_REPEATED_BYTES {
            return Err(DependencyError::TooManyReferences { name: name.to_owned() });
        }
        Ok(bytes)
    }

    fn resolve_path(
        &mut self,
        name: &str,
        kind: DependencyKind,
    ) -> Result<PathBuf, DependencyError> {
        match self.source {
            ModelSource::Disk { path, search_directories } => {
                let result = find_dependency(path, search_directories, name, kind);
                self.files.access_log.add_search(path, name, kind, &result);
                Ok(result?)
            }
            ModelSource::Manifest { entry, paths } => {
                let path = entry.dependencies.get(name).and_then(|content| paths.get(content));
                path.cloned().ok_or_else(|| DependencyError::NotInManifest { name: name.into() })
            }
            ModelSource::Memory { .. } => Err(DependencyError::NotEmbedded { name: name.into() }),
        }
    }
}
