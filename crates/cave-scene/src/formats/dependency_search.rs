//! Finds the local file that a model references by name.
//!
//! Dependencies are sent to other nodes, so a model must not be able to name an arbitrary file. It
//! may reference only files with an extension of the expected kind, in directories near itself.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A sibling of the model's directory is allowed if its name contains one of these words, or its
/// plural.
const ASSET_DIRECTORY_WORDS: [&str; 6] =
    ["tex", "texture", "map", "material", "mtl", "sourceimage"];
/// The conventional texture directories, as path components relative to the model's directory.
const TEXTURE_DIRECTORIES: [&[&str]; 2] = [&["textures"], &["..", "textures"]];

/// What a model uses a referenced file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum DependencyKind {
    Buffer,
    MaterialLibrary,
    Image,
}

impl DependencyKind {
    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Buffer => &["bin", "glbin", "glbuf", "drc"],
            Self::MaterialLibrary => &["mtl"],
            Self::Image => &[
                "png", "jpg", "jpeg", "jfif", "webp", "bmp", "tga", "tif", "tiff", "gif", "ktx2",
                "basis", "avif",
            ],
        }
    }

    fn matches_extension(self, path: &Path) -> bool {
        let Some(extension) = path.extension() else { return false };
        self.extensions().iter().any(|allowed| extension.eq_ignore_ascii_case(allowed))
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SearchError {
    #[error("the URL {url} is not fetched; put the file in the model's directory")]
    RemoteUrl { url: String },
    #[error("{name:?} is not read: its extension is not one of .{}", .kind.extensions().join(", ."))]
    WrongExtension { name: String, kind: DependencyKind },
    #[error(
        "{name:?} is hidden or outside the model's directory; move it there, or add its directory \
         to `scene.folders`"
    )]
    NotAllowed { name: String },
    #[error("{name:?} was not found in the model's directory")]
    NotFound { name: String },
}

/// Returns the canonical path of the file that the model at `model_path` references as `name`.
pub(super) fn find_dependency(
    model_path: &Path,
    search_directories: &[PathBuf],
    name: &str,
    kind: DependencyKind,
) -> Result<PathBuf, SearchError> {
    if name.contains("://") && !name.starts_with("file://") {
        return Err(SearchError::RemoteUrl { url: name.to_owned() });
    }
    if !kind.matches_extension(Path::new(name)) {
        return Err(SearchError::WrongExtension { name: name.to_owned(), kind });
    }
    let model_directory = model_path.parent().unwrap_or(Path::new("")).join(".");
    let allowed_directories = AllowedDirectories::new(&model_directory, search_directories);
    let mut has_rejected_file = false;
    for candidate in list_candidates(&model_directory, search_directories, name) {
        // Symbolic links are resolved before the checks, because a link can point anywhere.
        let Ok(path) = candidate.canonicalize() else { continue };
        if !path.is_file() {
            continue;
        }
        if allowed_directories.contains(&path, kind) && kind.matches_extension(&path) {
            return Ok(path);
        }
        has_rejected_file = true;
    }
    let name = name.to_owned();
    if has_rejected_file {
        Err(SearchError::NotAllowed { name })
    } else {
        Err(SearchError::NotFound { name })
    }
}

/// Lazily lists the paths that `name` may refer to, best match first.
///
/// Models exported on Windows use backslashes, the wrong letter case and directories that exist
/// only on the author's machine. So after the literal name, every suffix of its components is tried
/// in every base directory.
fn list_candidates(
    model_directory: &Path,
    search_directories: &[PathBuf],
    name: &str,
) -> impl Iterator<Item = PathBuf> {
    let texture_directories = TEXTURE_DIRECTORIES
        .into_iter()
        .filter_map(|components| join_ignoring_case(model_directory, components));
    let base_directories = std::iter::once(model_directory.to_owned())
        .chain(search_directories.iter().cloned())
        .chain(texture_directories);
    let suffix_matches = base_directories.flat_map(move |base| {
        let components: Vec<_> =
            name.split(['/', '\\']).filter(|component| !component.is_empty()).collect();
        (0..components.len())
            .filter_map(move |start| join_ignoring_case(&base, &components[start..]))
    });
    std::iter::once(model_directory.join(name)).chain(suffix_matches)
}

/// Returns the existing path that `components` name below `base`, in any letter case.
fn join_ignoring_case(base: &Path, components: &[&str]) -> Option<PathBuf> {
    let mut path = base.to_owned();
    for component in components {
        path = find_entry_ignoring_case(&path, component)?;
    }
    Some(path)
}

/// Prefers the exact name, and then the first match in sort order, to be deterministic.
fn find_entry_ignoring_case(directory: &Path, name: &str) -> Option<PathBuf> {
    let exact_path = directory.join(name);
    if exact_path.exists() {
        return Some(exact_path);
    }
    let lowercase_name = name.to_lowercase();
    fs::read_dir(directory)
        .ok()?
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().to_lowercase() == lowercase_name)
        .map(|entry| entry.path())
        .min()
}

/// The canonical directories that a model may read from.
struct AllowedDirectories {
    /// The search directories and the model's directory. All that is below them is allowed.
    roots: Vec<PathBuf>,
    /// The parent of the model's directory.
    parent: Option<PathBuf>,
}

impl AllowedDirectories {
    fn new(model_directory: &Path, search_directories: &[PathBuf]) -> Self {
        let roots = search_directories.iter().map(PathBuf::as_path).chain([model_directory]);
        Self {
            roots: roots.filter_map(|directory| directory.canonicalize().ok()).collect(),
            parent: model_directory.join("..").canonicalize().ok(),
        }
    }

    /// Returns whether the canonical `path` may be read as a dependency of this `kind`.
    fn contains(&self, path: &Path, kind: DependencyKind) -> bool {
        if self.roots.iter().any(|root| list_visible_components(path, root).is_some()) {
            return true;
        }
        let Some(parent) = &self.parent else { return false };
        match list_visible_components(path, parent).as_deref() {
            None => false,
            Some([sibling, _, ..]) => kind != DependencyKind::Buffer && is_asset_directory(sibling),
            Some(_) => kind == DependencyKind::MaterialLibrary,
        }
    }
}

/// Returns the lowercase components of `path` relative to `directory`. Returns `None` if `path` is
/// not below `directory`, or if one of these components is hidden.
fn list_visible_components(path: &Path, directory: &Path) -> Option<Vec<String>> {
    let relative_path = path.strip_prefix(directory).ok()?;
    let components: Vec<_> =
        relative_path.iter().map(|component| component.to_string_lossy().to_lowercase()).collect();
    let is_hidden = components.iter().any(|component| component.starts_with('.'));
    if is_hidden { None } else { Some(components) }
}

fn is_asset_directory(lowercase_name: &str) -> bool {
    lowercase_name
        .split(|character: char| !character.is_alphabetic())
        .any(|word| ASSET_DIRECTORY_WORDS.contains(&word.trim_end_matches('s')))
}
