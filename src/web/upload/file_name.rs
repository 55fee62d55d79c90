//! Validates the names of uploaded files, so that none refers outside the upload's directory.

use super::error::UploadError;
use super::limits::{MAX_COMPONENT_BYTES, MAX_COMPONENT_COUNT};

/// Returns `name` as a relative path that is separated by `/`.
pub fn normalize_file_name(name: &str) -> Result<String, UploadError> {
    // Some Windows programs write backslashes into zip archives.
    let components = Vec::from_iter(name.split(['/', '\\']).filter(|&component| component != "."));
    let has_valid_count = (1..=MAX_COMPONENT_COUNT).contains(&components.len());
    if !has_valid_count || !components.iter().copied().all(is_valid_component) {
        return Err(UploadError::InvalidName(name.to_owned()));
    }
    Ok(components.join("/"))
}

fn is_valid_component(component: &str) -> bool {
    // On Windows, a colon selects a drive or a data stream.
    let is_forbidden =
        |character: char| character.is_control() || (cfg!(windows) && character == ':');
    (1..=MAX_COMPONENT_BYTES).contains(&component.len())
        && component != ".."
        && !component.contains(is_forbidden)
}

/// Returns whether the normalized `name` is metadata, such as the `._a.obj` that macOS archives.
pub fn is_hidden(name: &str) -> bool {
    name.split('/').any(|component| component.starts_with('.') || component == "__MACOSX")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_names_are_normalized() {
        for (name, expected) in [("scan 1..2.glb", "scan 1..2.glb"), ("./a\\b.png", "a/b.png")] {
            assert_eq!(normalize_file_name(name).unwrap(), expected);
        }
    }

    #[test]
    fn names_outside_the_directory_or_the_limits_are_rejected() {
        let [long_name, deep_name] = ["a".repeat(256), "a/".repeat(12) + "a"];
        for name in ["", ".", "../a", "a/../../b", "..\\a", "/a", "a\0", &long_name, &deep_name] {
            assert!(normalize_file_name(name).is_err(), "{name:?}");
        }
    }
}
