//! Access to the files of an MPCDI calibration, in a zip archive or a directory.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use zip::ZipArchive;
use zip::result::ZipError;

use super::grid::MAX_FILE_BYTES;
use crate::file_io::{self, InputError};

/// A manifest of this size can describe thousands of projectors.
const MAX_MANIFEST_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum ArchiveError {
    #[error(transparent)]
    FileSystem(#[from] io::Error),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("the path is neither a regular file nor a directory")]
    NotAFile,
    #[error("cannot find the manifest: expected mpcdi.xml, or exactly one other XML file")]
    NoManifest,
    #[error("the manifest refers to {0}, which is outside its directory")]
    PathOutsideDirectory(String),
    #[error("the archive does not contain {0}")]
    MissingEntry(String),
    #[error("{name} decompresses to {byte_count} bytes, which is over the limit of {max_bytes}")]
    EntryTooLarge { name: String, byte_count: u64, max_bytes: u64 },
    #[error("the archive is corrupt: {0}")]
    CorruptZip(#[from] ZipError),
    #[error("the archive is corrupt: {name}: {source}")]
    CorruptEntry { name: String, source: io::Error },
    #[error("the archive is corrupt: {name} does not have its declared size of {byte_count} bytes")]
    EntrySizeMismatch { name: String, byte_count: u64 },
}

/// A manifest, and the storage of the files that it refers to.
pub(super) struct Archive {
    storage: Storage,
    manifest_name: String,
}

enum Storage {
    Zip(ZipArchive<fs::File>),
    Directory(PathBuf),
}

impl Archive {
    /// Opens a zip archive, a directory, or a manifest together with its parent directory.
    pub fn open(path: &Path) -> Result<Self, ArchiveError> {
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            let entries = fs::read_dir(path)?.flatten();
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            let manifest_name = find_manifest(names)?;
            return Ok(Self { storage: Storage::Directory(path.into()), manifest_name });
        }
        if !metadata.is_file() {
            return Err(ArchiveError::NotAFile);
        }
        if has_xml_extension(path) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let manifest_name = find_manifest([name.into_owned()])?;
            return Ok(Self {
                storage: Storage::Directory(path.with_file_name("")),
                manifest_name,
            });
        }
        let zip = ZipArchive::new(fs::File::open(path)?)?;
        let manifest_name = find_manifest(zip.file_names().flatten().map(String::from))?;
        Ok(Self { storage: Storage::Zip(zip), manifest_name })
    }

    pub fn read_manifest(&mut self) -> Result<String, ArchiveError> {
        let bytes = self.storage.read_file(&self.manifest_name, MAX_MANIFEST_BYTES)?;
        Ok(String::from_utf8_lossy(&file_io::decode_lines(bytes)).into())
    }

    /// Reads a file that the manifest refers to by `name`.
    pub fn read_file(&mut self, name: &str) -> Result<Vec<u8>, ArchiveError> {
        self.storage.read_file(name, MAX_FILE_BYTES)
    }
}

impl Storage {
    fn read_file(&mut self, name: &str, max_bytes: u64) -> Result<Vec<u8>, ArchiveError> {
        let name = name.replace('\\', "/");
        match self {
            Self::Zip(zip) => read_zip_entry(zip, name, max_bytes),
            Self::Directory(directory) => {
                let is_inside_directory = Path::new(&name)
                    .components()
                    .all(|component| matches!(component, Component::Normal(_) | Component::CurDir));
                if !is_inside_directory {
                    return Err(ArchiveError::PathOutsideDirectory(name));
                }
                Ok(file_io::read_bytes(&directory.join(name), max_bytes)?)
            }
        }
    }
}

fn find_manifest(names: impl IntoIterator<Item = String>) -> Result<String, ArchiveError> {
    // macOS adds a hidden metadata file, named `._NAME`, for each file.
    let mut candidates: Vec<String> = names
        .into_iter()
        .filter(|name| has_xml_extension(Path::new(name)))
        .filter(|name| !to_lowercase_base_name(name).starts_with("._"))
        .collect();
    if candidates.len() > 1 {
        candidates.retain(|name| to_lowercase_base_name(name) == "mpcdi.xml");
    }
    let [name] = candidates.try_into().map_err(|_| ArchiveError::NoManifest)?;
    Ok(name)
}

fn read_zip_entry(
    zip: &mut ZipArchive<fs::File>,
    name: String,
    max_bytes: u64,
) -> Result<Vec<u8>, ArchiveError> {
    let Some(index) = find_zip_entry(zip, &name) else {
        return Err(ArchiveError::MissingEntry(name));
    };
    let entry = zip.by_index(index)?;
    let byte_count = entry.size();
    if byte_count > max_bytes {
        return Err(ArchiveError::EntryTooLarge { name, byte_count, max_bytes });
    }
    // Requesting one extra byte makes the reader reach the end, where it verifies the checksum.
    let mut bytes = Vec::new();
    if let Err(source) = entry.take(byte_count + 1).read_to_end(&mut bytes) {
        return Err(ArchiveError::CorruptEntry { name, source });
    }
    if bytes.len() as u64 != byte_count {
        return Err(ArchiveError::EntrySizeMismatch { name, byte_count });
    }
    Ok(bytes)
}

/// Returns the index of the entry called `name`, or else of the only entry with the same base name
/// in any letter case. Zipping a directory prefixes each name, and Windows ignores letter case.
fn find_zip_entry(zip: &ZipArchive<fs::File>, name: &str) -> Option<usize> {
    if let Some(index) = zip.index_for_name(name) {
        return Some(index);
    }
    let base_name = to_lowercase_base_name(name);
    let mut matches = zip.file_names().enumerate().filter(|(_, entry_name)| {
        entry_name
            .as_deref()
            .is_ok_and(|entry_name| to_lowercase_base_name(entry_name) == base_name)
    });
    let (index, _) = matches.next()?;
    matches.next().is_none().then_some(index)
}

fn has_xml_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}

fn to_lowercase_base_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase()
}
