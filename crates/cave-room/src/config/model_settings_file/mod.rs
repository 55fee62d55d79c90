//! Applies a model's settings file, `MODEL.cave.toml`, and the command line's
//! options. Each overrides the one before it, and both override the config.

use std::path::{Component, Path, PathBuf};

use super::Config;
use super::coordinates::{CoordinateSystem, UpAxis};
use super::diagnostics::{ConfigError, Diagnostics};
use super::length::LengthUnit;
use super::model_settings::ModelAxes;
use super::reader::{self, TableReader, ValueReader};
use super::scene::{ModelPlacement, SceneSettings};
use super::viewpoints::{Viewpoint, read_viewpoints};
use crate::file_io::InputError;

const SETTINGS_FILE_SUFFIX: &str = ".cave.toml";

/// Returns the path of the settings file of the model at `model_path`.
pub fn get_model_settings_path(model_path: &Path) -> PathBuf {
    let mut path = model_path.as_os_str().to_owned();
    path.push(SETTINGS_FILE_SUFFIX);
    path.into()
}

/// Returns the path and the text of a model's settings file. The text is empty if there is no file.
fn read_settings_file(model_path: &Path) -> Result<(PathBuf, String), InputError> {
    let path = get_model_settings_path(model_path);
    let text = if path.exists() { Config::read_text(&path)? } else { String::new() };
    Ok((path, text))
}

impl SceneSettings {
    /// Reads the settings files of the models, and applies them and `own.options`.
    /// `is_same_model` tells whether two files are copies or revisions of one model.
    pub fn load_model_settings(
        &mut self,
        is_same_model: impl Fn(&Path, &Path) -> bool,
    ) -> Result<(), InputError> {
        for index in 0..self.models.len() {
            let (path, text) = read_settings_file(&self.models[index].file)?;
            let mut entry_settings = Self::new(self.default_unit);
            entry_settings.apply_settings_text(&text, &path)?;
            self.models[index].own_axes =
                self.own.options.with_fallback(entry_settings.placement.axes);
        }
        let Some(model_path) = self.file.clone() else { return Ok(()) };
        self.own.detached_axes = self.find_detached_axes(|path| is_same_model(path, &model_path));
        let (path, text) = read_settings_file(&model_path)?;
        self.own.text = text;
        Ok(self.apply_own_settings(&path)?)
    }

    fn find_detached_axes(&self, is_main_model: impl Fn(&Path) -> bool) -> Option<ModelAxes> {
        let (file, entries) = self.get_configured_models();
        let has_no_model = file.is_none() && entries.is_empty();
        if has_no_model || file.is_some_and(&is_main_model) {
            return None;
        }
        let entry = entries.iter().find(|entry| is_main_model(&entry.file));
        Some(entry.map(|entry| entry.placement.axes).unwrap_or_default())
    }

    /// Returns these settings, which are a config's, for the models that `active` shows.
    pub fn apply_to_models_of(&self, active: &Self) -> Result<Self, InputError> {
        let mut settings = self.clone();
        settings.own = active.own.clone();
        // `cave load` may have replaced the config's list of models.
        if settings.models.len() != active.models.len() {
            settings.models = active.models.clone();
        }
        for (entry, active_entry) in settings.models.iter_mut().zip(&active.models) {
            entry.own_axes = active_entry.own_axes;
        }
        settings.apply_own_settings(Path::new(SETTINGS_FILE_SUFFIX))?;
        Ok(settings)
    }

    /// `path` is the path of the settings file.
    fn apply_own_settings(&mut self, path: &Path) -> Result<(), ConfigError> {
        if let Some(axes) = self.own.detached_axes {
            self.placement = ModelPlacement { axes, ..ModelPlacement::default() };
            self.animation = None;
        }
        self.apply_settings_text(&self.own.text.clone(), path)?;
        self.placement.axes = self.own.options.with_fallback(self.placement.axes);
        Ok(())
    }

    /// A settings file has the syntax of a config. Without a `[scene]` heading, its top-level keys
    /// are those of `[scene]`.
    fn apply_settings_text(&mut self, text: &str, path: &Path) -> Result<(), ConfigError> {
        let diagnostics = Diagnostics::new(text, path);
        let document = reader::parse_toml(text, &diagnostics)?;
        let mut root = TableReader::from_root(&document, &diagnostics);
        let directory = path.parent().unwrap_or(Path::new(""));
        let mut coordinates = CoordinateSystem::new(LengthUnit::METRE, UpAxis::Y);
        let mut scene_table = root.get_table("scene");
        if scene_table.exists() {
            coordinates = CoordinateSystem::read(&mut root);
            if root.contains_key("units") {
                self.default_unit = coordinates.unit;
            }
        }
        let table = if scene_table.exists() { &mut scene_table } else { &mut root };
        for value in ["file", "models"].into_iter().filter_map(|key| table.get(key)) {
            value.report_error("is not a setting of one model", "move it to cave.toml");
        }
        self.own.has_environment = table.contains_key("environment");
        self.apply_table(table, coordinates, |value| read_contained_path(&value, directory));
        self.own.viewpoints = read_viewpoints(&mut root, coordinates);
        scene_table.report_unknown_keys();
        root.report_unknown_keys();
        diagnostics.check_errors()
    }
}

/// Reads a path that stays within `directory`. A settings file comes with a visitor's model, so it
/// must not be able to send other files to the room.
fn read_contained_path(value: &ValueReader, directory: &Path) -> Option<PathBuf> {
    let path = value.read_path(Path::new(""))?;
    if path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Some(directory.join(path));
    }
    value.reject("is outside the model's directory", "use a relative path without `..`")
}

impl Config {
    /// Returns the viewpoints that are written for the scene's model: the config's, if they belong
    /// to it, and then those of its settings file, which replace any of the same name.
    pub fn list_model_viewpoints(&self) -> Vec<Viewpoint> {
        let own = &self.scene.own;
        let is_offered = |configured: &&Viewpoint| {
            let has_same_name =
                |other: &Viewpoint| other.name.eq_ignore_ascii_case(&configured.name);
            own.is_configured_model() && !own.viewpoints.iter().any(has_same_name)
        };
        self.viewpoints.iter().filter(is_offered).chain(&own.viewpoints).cloned().collect()
    }
}

#[cfg(test)]
mod tests;
