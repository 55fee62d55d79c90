//! Changes values in a config file, preserving its comments and formatting.

use std::path::Path;
use std::{fs, io};

use glam::{DMat3, DVec3};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use super::coordinates::format_axis_name;
use super::reader::is_same_key;
use super::{Config, ConfigError};
use crate::file_io::{Durability, InputError, write_atomically};

/// A new value for one key.
#[derive(Clone, Debug)]
pub struct ConfigEdit {
    /// The keys from the root table down, such as `["tracker", "units"]`.
    pub key_path: Vec<&'static str>,
    /// The value to set.
    pub value: Value,
}

/// The reason why a config file was left unchanged.
#[derive(Debug, thiserror::Error)]
pub enum RewriteError {
    /// The file cannot be read.
    #[error(transparent)]
    Read(#[from] InputError),
    /// The file has malformed characters, which rewriting it would destroy.
    #[error("the file is not valid UTF-8; save it as UTF-8")]
    InvalidEncoding,
    /// The file is not valid TOML.
    #[error(transparent)]
    Syntax(#[from] toml_edit::TomlError),
    /// The edited text is not a valid config.
    #[error(transparent)]
    InvalidResult(#[from] ConfigError),
    /// The file's permissions forbid writing.
    #[error("the file is read-only")]
    ReadOnly,
    /// The file cannot be replaced.
    #[error(transparent)]
    Write(#[from] io::Error),
}

impl RewriteError {
    /// Returns whether the file is unreadable, or the edited text is not a valid config.
    pub fn is_input_error(&self) -> bool {
        matches!(self, Self::Read(_) | Self::InvalidResult(_))
    }
}

/// Converts a vector to a TOML array.
pub fn to_toml_array(vector: DVec3) -> Value {
    Value::from_iter(vector.to_array())
}

/// Converts a signed permutation matrix to the value of an `axes` key.
pub fn format_axes(room_from_axes: DMat3) -> Value {
    let table = InlineTable::from_iter([
        ("right", format_axis_name(room_from_axes.row(0))),
        ("up", format_axis_name(room_from_axes.row(1))),
        ("forward", format_axis_name(-room_from_axes.row(2))),
    ]);
    table.into()
}

/// Applies `edits` to `file` atomically, if the result is a valid config. The file is written as
/// UTF-8, with its original line endings.
pub fn apply_edits(file: &Path, edits: &[ConfigEdit]) -> Result<(), RewriteError> {
    let original_text = Config::read_text(file)?;
    let mut document: DocumentMut = original_text.parse()?;
    for edit in edits {
        set_value(document.as_item_mut(), &edit.key_path, edit.value.clone());
    }
    replace_text(file, &original_text, document.to_string())
}

/// Replaces `file` atomically with `text`, an edited form of `original_text`, if that is a valid
/// config.
pub fn replace_text(
    file: &Path,
    original_text: &str,
    mut text: String,
) -> Result<(), RewriteError> {
    if original_text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(RewriteError::InvalidEncoding);
    }
    Config::parse(&text, file)?;
    // `toml_edit` writes LF line endings, whatever it has parsed.
    if original_text.contains("\r\n") {
        text = text.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    // If `file` is a symbolic link, its target is replaced.
    let target = file.canonicalize()?;
    if fs::metadata(&target)?.permissions().readonly() {
        return Err(RewriteError::ReadOnly);
    }
    write_atomically(&target, Durability::Synced, |writer| writer.write_all(text.as_bytes()))?;
    Ok(())
}

/// Sets the value at `key_path` below `item`, creating the missing tables.
pub(super) fn set_value(item: &mut Item, key_path: &[&str], value: Value) {
    let Some((&key, remaining_path)) = key_path.split_first() else {
        replace_value(item, value);
        return;
    };
    let child = get_entry_mut(item, key);
    // A table with a heading is updated key by key, which preserves the heading and its comments.
    if remaining_path.is_empty()
        && child.is_table()
        && let Some(entries) = value.as_inline_table()
    {
        for (name, value) in entries {
            set_value(child, &[name], value.clone());
        }
        return;
    }
    // Other missing tables are created inline.
    if child.is_none() && key == "tracker" {
        *child = toml_edit::table();
    }
    set_value(child, remaining_path, value);
    if !remaining_path.is_empty()
        && let Some(table) = child.as_inline_table_mut()
    {
        table.fmt();
    }
}

/// Replaces `item`, preserving its decor: the comments between array items and after the value.
fn replace_value(item: &mut Item, mut value: Value) {
    if let Some(old_array) = item.as_array_mut()
        && let Value::Array(new_array) = &value
        && old_array.len() == new_array.len()
    {
        for (index, new_item) in new_array.iter().enumerate() {
            old_array.replace(index, new_item);
        }
        return;
    }
    if let Some(old_value) = item.as_value() {
        *value.decor_mut() = old_value.decor().clone();
    }
    *item = value.into();
}

/// Returns the entry of `item` that matches `key` in any letter case, or inserts an empty one.
fn get_entry_mut<'a>(item: &'a mut Item, key: &str) -> &'a mut Item {
    let existing_key = item
        .as_table_like()
        .and_then(|table| table.iter().map(|(name, _)| name).find(|name| is_same_key(name, key)));
    let key = existing_key.unwrap_or(key).to_owned();
    &mut item[&key]
}

#[cfg(test)]
mod tests {
    use cave_test_support::configs::format_four_wall_config;
    use cave_test_support::directory::TestDirectory;

    use super::*;

    /// Asserts that setting `tracker.units` in a file with this `content` fails and leaves the file
    /// unchanged. Returns the error.
    fn expect_failed_edit(content: &[u8], unit_name: &str) -> RewriteError {
        let directory = TestDirectory::empty();
        let file = directory.write("cave.toml", content);
        let edit = ConfigEdit { key_path: vec!["tracker", "units"], value: unit_name.into() };
        let error = apply_edits(&file, &[edit]).unwrap_err();
        assert_eq!(fs::read(file).unwrap(), content);
        error
    }

    #[test]
    fn edits_keep_comments_and_line_endings_in_any_form_of_table() {
        let mirrored_axes = DMat3::from_diagonal(DVec3::new(-1.0, 1.0, 1.0));
        let edits = [
            ConfigEdit { key_path: vec!["tracker", "axes"], value: format_axes(mirrored_axes) },
            ConfigEdit {
                key_path: vec!["tracker", "wand", "offset"],
                value: to_toml_array(DVec3::Y),
            },
        ];
        let walls = format_four_wall_config("");
        let headed_tables =
            "[Tracker.axes] # kept\nright = 'x'\nup = 'z'\nforward = 'y'\n[Tracker.wand]\nid = 3\n";
        for original_text in [
            format!("{walls}# kept"),
            format!("tracker = {{ wand = {{ id = 3 }} }} # kept\n{walls}"),
            format!("tracker.wand.id = 3 # kept\n{walls}"),
            format!("{walls}{headed_tables}"),
        ] {
            let windows_text = format!("\u{feff}{}", original_text.replace('\n', "\r\n"));
            let directory = TestDirectory::with_config(&windows_text);
            let file = directory.path("cave.toml");
            apply_edits(&file, &edits).unwrap();

            let text = directory.read("cave.toml");
            assert!(text.contains("# kept"), "{text}");
            assert_eq!(text.matches('\n').count(), text.matches("\r\n").count(), "{text:?}");
            let tracker = Config::load(&file).unwrap().tracker;
            assert_eq!(tracker.coordinates.room_from_axes, mirrored_axes, "{text}");
            assert_eq!(tracker.wand.offset.position, DVec3::Y, "{text}");
            assert_eq!(
                fs::read_dir(directory.root()).unwrap().count(),
                1,
                "a temporary file is left"
            );
        }
    }

    #[test]
    fn edit_that_invalidates_the_config_is_not_saved() {
        let error = expect_failed_edit(format_four_wall_config("").as_bytes(), "yd");
        assert!(matches!(error, RewriteError::InvalidResult(_)), "{error:?}");
    }

    #[test]
    fn file_with_malformed_characters_is_not_rewritten() {
        let content = [b"# caf\xe9\n", format_four_wall_config("").as_bytes()].concat();
        let error = expect_failed_edit(&content, "mm");
        assert!(matches!(error, RewriteError::InvalidEncoding), "{error:?}");
    }
}
