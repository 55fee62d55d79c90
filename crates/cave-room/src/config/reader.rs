//! Typed access to TOML values.
//!
//! An invalid value is reported to [`Diagnostics`] and reads as `None`, so parsing continues and one
//! run finds every error. Keys match in any letter case.

use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use glam::DVec3;
use strum::VariantArray;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostics::{ConfigError, Diagnostic, Diagnostics};
use super::key_location::find_headings_with_key;
use super::length::{Length, LengthUnit};

/// The limit of a coordinate's absolute value in metres, which exceeds any map projection's range.
const MAX_COORDINATE: f64 = 1e8;
/// Keys of the root table that users often put below a heading by accident.
const ROOT_KEYS: [&str; 3] = ["name", "units", "up"];

/// Parses the TOML syntax of `text`.
pub(super) fn parse_toml<'a>(
    text: &'a str,
    diagnostics: &Diagnostics,
) -> Result<DeTable<'a>, ConfigError> {
    let table = DeTable::parse(text).map_err(|error| {
        // The `toml` crate has no error kinds. The message only selects the help text.
        let help = if error.message().contains("duplicate") {
            "remove the duplicate"
        } else {
            "in TOML, strings need straight quotes (\"60 cm\", or 'C:\\models' for backslashes), \
             numbers need a decimal point, and a comment starts with #"
        };
        let diagnostic = Diagnostic::new(error.span().unwrap_or_default(), error.message(), help);
        diagnostics.create_error(vec![diagnostic])
    })?;
    Ok(merge_top_level_tables(table.into_inner()))
}

/// Returns whether two keys are equal, ignoring letter case.
pub(super) fn is_same_key(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right)
}

/// Merges top-level tables whose names differ only in letter case, such as those that
/// `[Walls.front]` and `[walls.left]` create. Tables that have a key in common stay separate, and
/// are later reported as duplicates.
fn merge_top_level_tables(root: DeTable) -> DeTable {
    let mut merged = DeTable::new();
    for (key, value) in root {
        let existing = merged
            .iter_mut()
            .find(|(existing_key, _)| is_same_key(existing_key.get_ref(), key.get_ref()))
            .map(|(_, existing_value)| existing_value.get_mut());
        if let Some(DeValue::Table(existing)) = existing
            && let DeValue::Table(additional) = value.get_ref()
            && !additional.keys().any(|key| existing.contains_key(key))
        {
            existing.extend(additional.clone());
        } else {
            merged.insert(key, value);
        }
    }
    merged
}

/// Reads a table, which may be absent from the file, and records the keys that were requested.
#[derive(Clone)]
pub(super) struct TableReader<'a> {
    entries: Option<&'a DeTable<'a>>,
    /// The dotted path, such as `walls.front`.
    pub path: String,
    span: Range<usize>,
    known_keys: Vec<&'static str>,
    diagnostics: &'a Diagnostics<'a>,
}

impl<'a> TableReader<'a> {
    pub fn from_root(entries: &'a DeTable<'a>, diagnostics: &'a Diagnostics<'a>) -> Self {
        Self {
            entries: Some(entries),
            path: String::new(),
            span: 0..0,
            known_keys: Vec::new(),
            diagnostics,
        }
    }

    /// Returns the table's byte offset in the file.
    pub fn start_offset(&self) -> usize {
        self.span.start
    }

    pub fn exists(&self) -> bool {
        self.entries.is_some()
    }

    pub fn report_error(&self, message: impl Into<String>, help: impl Into<String>) {
        self.diagnostics.add_error(Diagnostic::new(self.span.clone(), message, help));
    }

    /// Reports an error whose `message` follows the table's path, and returns `None`.
    pub fn reject<T>(&self, message: impl AsRef<str>, help: impl Into<String>) -> Option<T> {
        self.report_error(format!("`{}` {}", self.path, message.as_ref()), help);
        None
    }

    pub fn report_warning(&self, message: &str) {
        self.diagnostics.add_warning(message);
    }

    fn key_path(&self, key: &str) -> String {
        if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) }
    }

    fn create_value_reader(&self, key: &str, raw: &'a Spanned<DeValue<'a>>) -> ValueReader<'a> {
        ValueReader { raw, path: self.key_path(key), diagnostics: self.diagnostics }
    }

    /// Returns every key with its value, in file order.
    pub fn entries(&self) -> Vec<(&'a str, ValueReader<'a>)> {
        let mut raw_entries: Vec<_> = self.entries.into_iter().flatten().collect();
        raw_entries.sort_by_key(|(key, _)| key.span().start);
        let mut entries = Vec::new();
        for (key, raw) in raw_entries {
            let key: &str = key.get_ref();
            entries.push((key, self.create_value_reader(key, raw)));
        }
        entries
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.entries.into_iter().flatten().any(|(name, _)| is_same_key(name.get_ref(), key))
    }

    /// Returns the value of `key`, and records `key` as known.
    pub fn get(&mut self, key: &'static str) -> Option<ValueReader<'a>> {
        self.known_keys.push(key);
        let mut matches = self.entries?.iter().filter(|(name, _)| is_same_key(name.get_ref(), key));
        let (_, raw) = matches.next()?;
        let value = self.create_value_reader(key, raw);
        if let Some((duplicate, _)) = matches.next() {
            let message = format!("`{}` is defined twice", value.path);
            let diagnostic = Diagnostic::new(duplicate.span(), message, "remove the duplicate");
            self.diagnostics.add_error(diagnostic);
        }
        Some(value)
    }

    /// Returns the table at `key`. If there is none, every key of the result is absent.
    pub fn get_table(&mut self, key: &'static str) -> Self {
        self.get(key).and_then(|value| value.read_table()).unwrap_or_else(|| Self {
            entries: None,
            path: self.key_path(key),
            span: self.span.clone(),
            known_keys: Vec::new(),
            diagnostics: self.diagnostics,
        })
    }

    pub fn get_string(&mut self, key: &'static str) -> Option<&'a str> {
        self.get(key)?.read_string()
    }

    pub fn get_bool(&mut self, key: &'static str) -> Option<bool> {
        self.get(key)?.read_bool()
    }

    pub fn get_number(&mut self, key: &'static str, range: RangeInclusive<f64>) -> Option<f64> {
        self.get(key)?.read_number(range)
    }

    pub fn get_length(
        &mut self,
        key: &'static str,
        default_unit: LengthUnit,
        range: RangeInclusive<f64>,
    ) -> Option<f64> {
        self.get(key)?.read_length(default_unit, range)
    }

    pub fn get_choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Option<T> {
        self.get(key)?.read_choice(choices)
    }

    pub fn get_enum<T>(&mut self, key: &'static str) -> Option<T>
    where
        T: Copy + VariantArray + Into<&'static str>,
    {
        self.get(key)?.read_enum()
    }

    /// Reports every key of the table that was never requested.
    pub fn report_unknown_keys(&self) {
        for (key, _) in self.entries.into_iter().flatten() {
            let name: &str = key.get_ref();
            if self.known_keys.iter().any(|known_key| is_same_key(known_key, name)) {
                continue;
            }
            let message = format!("unknown key `{}`", self.key_path(name));
            let mut diagnostic =
                Diagnostic::for_unknown_name(key.span(), message, name, &self.known_keys);
            if let Some(help) = self.describe_key_location(name, &diagnostic.help) {
                diagnostic.help = help;
            }
            self.diagnostics.add_error(diagnostic);
        }
    }

    /// Returns help for an unknown `key` that is valid in another table. It includes `spelling_help`
    /// if `key` may as well be a wrong name for a key of this table.
    fn describe_key_location(&self, key: &str, spelling_help: &str) -> Option<String> {
        if ROOT_KEYS.contains(&key) {
            return Some("move it to the top of the file, above every [heading]".into());
        }
        let headings = find_headings_with_key(key, &self.path);
        if headings.is_empty() {
            return None;
        }
        let help = format!("`{key}` belongs under {}", headings.join(" or "));
        let is_ambiguous = headings.len() > 1
            || self.known_keys.iter().any(|known_key| strsim::levenshtein(known_key, key) <= 1);
        Some(if is_ambiguous { format!("{help}; in this table, {spelling_help}") } else { help })
    }
}

/// Reads one value.
#[derive(Clone)]
pub(super) struct ValueReader<'a> {
    raw: &'a Spanned<DeValue<'a>>,
    /// The dotted path, such as `room.width`.
    pub path: String,
    diagnostics: &'a Diagnostics<'a>,
}

impl<'a> ValueReader<'a> {
    /// Reports an error whose `message` follows the value's path, as in "must be positive".
    pub fn report_error(&self, message: impl AsRef<str>, help: impl Into<String>) {
        let message = format!("`{}` {}", self.path, message.as_ref());
        self.diagnostics.add_error(Diagnostic::new(self.raw.span(), message, help));
    }

    /// Calls [`Self::report_error`], and returns `None`.
    pub fn reject<T>(&self, message: impl AsRef<str>, help: impl Into<String>) -> Option<T> {
        self.report_error(message, help);
        None
    }

    pub fn is_list(&self) -> bool {
        self.raw.get_ref().is_array()
    }

    /// Returns whether the value is a string that is not blank.
    pub fn has_text(&self) -> bool {
        !self.to_lowercase().is_empty()
    }

    /// Returns a string trimmed and in lower case, and any other type as an empty string. Reports
    /// nothing, so that the caller can give more specific help than [`Self::read_string`].
    pub fn to_lowercase(&self) -> String {
        self.raw.get_ref().as_str().unwrap_or_default().trim().to_lowercase()
    }

    /// Reads a date and time, or a string, as text. `example` is a valid value for the help text.
    pub fn read_datetime_text(&self, example: &str) -> Option<String> {
        match self.raw.get_ref() {
            DeValue::Datetime(datetime) => Some(datetime.to_string()),
            DeValue::String(text) => Some(text.to_string()),
            _ => self.reject("must be a date and time", format!("write it like {example}")),
        }
    }

    pub fn read_table(&self) -> Option<TableReader<'a>> {
        let Some(entries) = self.raw.get_ref().as_table() else {
            let help = format!("write [{}] on a separate line", self.path);
            return self.reject("must be a table", help);
        };
        Some(TableReader {
            entries: Some(entries),
            path: self.path.clone(),
            span: self.raw.span(),
            known_keys: Vec::new(),
            diagnostics: self.diagnostics,
        })
    }

    /// Reads a list of any length. `example` is a valid value for the help text.
    pub fn read_list(&self, example: &str) -> Option<Vec<Self>> {
        match self.raw.get_ref().as_array() {
            Some(items) => Some(items.iter().map(|raw| Self { raw, ..self.clone() }).collect()),
            None => self.reject("must be a list", format!("write it like {example}")),
        }
    }

    /// Reads a list of exactly `N` items. `example` is a valid value for the help text.
    pub fn read_array<T, const N: usize>(
        &self,
        example: &str,
        read_item: impl Fn(&Self) -> Option<T>,
    ) -> Option<[T; N]> {
        let items = self.read_list(example)?;
        if items.len() != N {
            let message = format!("needs {N} values, not {}", items.len());
            return self.reject(message, format!("write it like {example}, with decimal points"));
        }
        let values: Vec<T> = items.iter().map(read_item).collect::<Option<_>>()?;
        values.try_into().ok()
    }

    pub fn read_string(&self) -> Option<&'a str> {
        match self.raw.get_ref().as_str() {
            // Decoding has replaced the bytes of another encoding.
            Some(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                self.reject("is not valid UTF-8", "save the file as UTF-8")
            }
            Some(text) => Some(text.trim()),
            None => self.reject("must be a string", "put it in quotes"),
        }
    }

    /// Reads a path that is relative to `directory`.
    pub fn read_path(&self, directory: &Path) -> Option<PathBuf> {
        Some(directory.join(self.read_string()?))
    }

    pub fn read_bool(&self) -> Option<bool> {
        match self.raw.get_ref().as_bool() {
            Some(value) => Some(value),
            None => self.reject("must be true or false", "write it without quotes"),
        }
    }

    /// Reads the name of one of `choices`, and returns the value that is paired with it.
    pub fn read_choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let text = self.to_lowercase();
        if let Some(&(_, choice)) = choices.iter().find(|(name, _)| *name == text) {
            return Some(choice);
        }
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        let message = format!("`{}` has an unknown value", self.path);
        let diagnostic = Diagnostic::for_unknown_name(self.raw.span(), message, &text, &names);
        self.diagnostics.add_error(diagnostic);
        None
    }

    /// Reads the name of a variant of `T`.
    pub fn read_enum<T>(&self) -> Option<T>
    where
        T: Copy + VariantArray + Into<&'static str>,
    {
        let choices: Vec<_> =
            T::VARIANTS.iter().map(|&variant| (variant.into(), variant)).collect();
        self.read_choice(&choices)
    }

    fn read_finite_number(&self) -> Option<f64> {
        let number = match self.raw.get_ref() {
            DeValue::Integer(integer) => {
                let value = i64::from_str_radix(integer.as_str(), integer.radix()).ok();
                value.map(|value| value as f64)
            }
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => None,
        };
        match number {
            Some(number) if number.is_finite() => Some(number),
            _ => self.reject("must be a finite number", "write it like 2.5, without quotes"),
        }
    }

    pub fn read_number(&self, range: RangeInclusive<f64>) -> Option<f64> {
        let number = self.read_finite_number()?;
        if !range.contains(&number) {
            let help = format!("use a number from {} to {}", range.start(), range.end());
            return self.reject(format!("cannot be {number}"), help);
        }
        Some(number)
    }

    pub fn read_integer(&self, range: RangeInclusive<u32>) -> Option<u32> {
        let number = self.read_number(f64::from(*range.start())..=f64::from(*range.end()))?;
        if number.fract() != 0.0 {
            return self.reject("must be an integer", format!("use {}", number.round()));
        }
        Some(number as u32)
    }

    /// Reads a length and returns it in metres. `range` is in metres, and a number without a unit
    /// is in `default_unit`.
    pub fn read_length(&self, default_unit: LengthUnit, range: RangeInclusive<f64>) -> Option<f64> {
        let length = self.read_length_with_unit(default_unit)?;
        if range.contains(&length.to_metres()) {
            return Some(length.to_metres());
        }
        let Length { value, unit } = length;
        let min = unit.format_length(*range.start());
        let max = unit.format_length(*range.end());
        let message = format!("is {value} {unit}, but must be from {min} to {max}");
        self.reject(message, suggest_units(value, &range))
    }

    fn read_length_with_unit(&self, default_unit: LengthUnit) -> Option<Length> {
        let Some(text) = self.raw.get_ref().as_str() else {
            return Some(Length { value: self.read_finite_number()?, unit: default_unit });
        };
        let Some(length) = default_unit.parse_length(text) else {
            let help = "write a number with a decimal point, then m, cm, mm, in or ft: \"60 cm\"";
            return self.reject("is not a valid length", help);
        };
        Some(length)
    }

    /// Reads three lengths and returns them in metres, still along the file's axes.
    pub fn read_point(&self, default_unit: LengthUnit) -> Option<DVec3> {
        let read_coordinate =
            |item: &Self| item.read_length(default_unit, -MAX_COORDINATE..=MAX_COORDINATE);
        self.read_array("[0, 1.7, 0]", read_coordinate).map(DVec3::from_array)
    }
}

/// Returns help that names up to two units in which `value` would be within `range` (in metres).
fn suggest_units(value: f64, range: &RangeInclusive<f64>) -> String {
    let suggestions: Vec<_> = LengthUnit::ALL
        .iter()
        .filter(|(_, unit)| range.contains(&(value * unit.metres())))
        .take(2)
        .map(|(name, _)| format!("\"{value} {name}\""))
        .collect();
    if suggestions.is_empty() {
        return "use a length in that range".into();
    }
    format!("did you mean {}? Bare numbers are in the file's `units`", suggestions.join(" or "))
}
