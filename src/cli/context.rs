//! The global options of all subcommands, with config lookup and result printing.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use cave_cluster::dyn_app::DynApp;
use cave_room::config::{Config, LOCAL_CONFIG};
use cave_room::file_io::InputError;
use cave_scene::{SceneSource, apply_model_settings};
use tracing::warn;

use super::model_options::ModelOptions;
use super::started_configs::load_config_copies;
use crate::platform::create_progress_callback;
use crate::store::apply_stored_edits;

/// The config file of the systemd units.
pub const SYSTEM_CONFIG: &str = "/etc/cave/cave.toml";

pub struct Context {
    /// The application that this executable runs.
    pub program: &'static DynApp,
    /// The value of `--config` or `CAVE_CONFIG`.
    pub config_file: Option<PathBuf>,
    /// Whether `--json` was given.
    pub json: bool,
    /// The monotonic time at which the process started.
    pub start_time: Duration,
}

impl Context {
    /// Returns the file named on the command line, or else the first default path that exists.
    pub fn find_config_file(&self) -> Result<&Path, InputError> {
        if let Some(file) = &self.config_file {
            return Ok(file);
        }
        let default_files = [LOCAL_CONFIG, SYSTEM_CONFIG].map(Path::new);
        default_files.into_iter().find(|file| file.exists()).ok_or_else(|| {
            InputError::new(
                "there is no cave.toml here or in /etc/cave; write one with `cave init`, or name \
                 one with --config",
            )
        })
    }

    /// Loads the config with the room's edits, and logs its warnings. `model_file`, if given, replaces its models.
    pub fn load_config(&self, model_file: Option<PathBuf>) -> Result<Config, InputError> {
        let mut config = apply_stored_edits(Config::load(self.find_config_file()?)?);
        for warning in &config.warnings {
            warn!("{warning}");
        }
        config.scene.replace_models(model_file);
        Ok(config)
    }

    /// Loads the config for drawing `model_file`, or its own scene, with the model's own settings.
    pub fn load_scene_config(
        &self,
        model_file: Option<PathBuf>,
        options: ModelOptions,
    ) -> Result<Config, InputError> {
        let mut config = self.load_config(model_file)?;
        config.scene.own.options = options.to_axes();
        apply_model_settings(&config)
    }

    /// Loads the config. If it is invalid, returns the one that the room was last started with.
    pub fn load_running_config(&self) -> Result<Config, InputError> {
        let error = match self.load_config(None) {
            Ok(config) => return Ok(config),
            Err(error) => error,
        };
        let Some(started_config) = load_config_copies(self.find_config_file()?).pop() else {
            return Err(error);
        };
        warn!("{error}\nuntil that is fixed, the config that the room was started with is used");
        Ok(started_config)
    }

    /// Prints `json` with `--json`, and `text` otherwise.
    pub fn print(&self, json: serde_json::Value, text: impl AsRef<str>) -> Result<()> {
        let output = if self.json { &json.to_string() } else { text.as_ref().trim_end() };
        Ok(writeln!(io::stdout(), "{output}")?)
    }
}

/// Opens the scene of `config`, with a progress bar on a terminal if it has to be read.
pub fn open_scene(config: &Config) -> Result<SceneSource, InputError> {
    SceneSource::open(config, &create_progress_callback())
}
