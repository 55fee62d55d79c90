//! The `[scene]` section.
//!
//! The serialized form of these types is part of a scene's id, so the order and types of their
//! fields and variants are fixed.

use std::mem;
use std::path::{Path, PathBuf};

use cave_geometry::Pose;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::coordinates::CoordinateSystem;
use super::length::LengthUnit;
use super::model_settings::{ModelAxes, ModelSettings};
use super::reader::{TableReader, ValueReader};
use super::sun::SunSettings;

/// The maximum length of `scene.models`.
const MAX_MODELS: usize = 1024;

/// How a scene is positioned and scaled in the room.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum PlacementMode {
    /// The scene keeps its own size and position.
    AsIs,
    /// The scene is scaled and moved to the centre of the main wall.
    Fit,
    /// The scene keeps its size and position, unless it would be barely visible there.
    Auto,
}

/// The units, axes and transform of a model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelPlacement {
    /// The model's unit and up axis. Each defaults to its format's, or else to the config's unit and Y.
    pub axes: ModelAxes,
    /// The translation and rotation, in room space.
    pub pose: Pose,
    /// The uniform scale, which is applied before `pose`.
    pub scale: f64,
}

impl Default for ModelPlacement {
    fn default() -> Self {
        Self { axes: ModelAxes::default(), pose: Pose::default(), scale: 1.0 }
    }
}

impl ModelPlacement {
    /// Replaces each value that `table` has a key for.
    fn apply_table(&mut self, table: &mut TableReader, coordinates: CoordinateSystem) {
        let axes = ModelAxes {
            unit: table.get_choice("units", &LengthUnit::ALL),
            up: table.get_enum("up"),
        };
        self.axes = axes.with_fallback(self.axes);
        let pose = coordinates.read_pose(table, "position");
        if table.contains_key("position") {
            self.pose.position = pose.position;
        }
        if table.contains_key("rotation") {
            self.pose.rotation = pose.rotation;
        }
        self.scale = table.get_number("scale", 1e-9..=1e9).unwrap_or(self.scale);
    }
}

/// The settings that determine where a scene's models are in the room.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlacementSettings {
    /// The transform of the whole scene, and the unit and up axis of `scene.file`.
    pub scene: ModelPlacement,
    /// The placement of each of `scene.models`.
    pub models: Vec<ModelPlacement>,
    /// The unit of a model that has none.
    pub default_unit: LengthUnit,
    /// The automatic placement.
    pub mode: PlacementMode,
}

/// One item of `[[scene.models]]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelEntry {
    /// The model file on this machine.
    #[serde(skip)]
    pub file: PathBuf,
    /// The model's transform within the scene, as the config states it.
    pub(super) placement: ModelPlacement,
    /// The unit and up axis from the command line or the model's settings file.
    pub(super) own_axes: ModelAxes,
}

impl ModelEntry {
    fn read(
        value: &ValueReader,
        coordinates: CoordinateSystem,
        directory: &Path,
        default_axes: ModelAxes,
    ) -> Option<Self> {
        let mut table = value.read_table()?;
        let file_value = table.get("file");
        let mut placement = ModelPlacement { axes: default_axes, ..ModelPlacement::default() };
        placement.apply_table(&mut table, coordinates);
        table.report_unknown_keys();
        let Some(file_value) = file_value else {
            return value.reject("has no `file`", "set it to a model's path");
        };
        let file = file_value.read_path(directory)?;
        Some(Self { file, placement, own_axes: ModelAxes::default() })
    }

    pub(super) fn get_placement(&self) -> ModelPlacement {
        ModelPlacement { axes: self.own_axes.with_fallback(self.placement.axes), ..self.placement }
    }
}

/// The content and lighting of the scene. Paths are local to a machine, and are not serialized.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SceneSettings {
    /// The model file. If there is none and `models` is empty, the built-in scene is used.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// Additional models.
    pub models: Vec<ModelEntry>,
    /// An environment map that replaces the built-in sky and sun.
    #[serde(skip)]
    pub environment: Option<PathBuf>,
    /// Additional directories that may contain the files that models reference.
    #[serde(skip)]
    pub search_directories: Vec<PathBuf>,
    /// The transform of the whole scene. Its unit and up axis are those of `file`.
    pub placement: ModelPlacement,
    /// The config's unit, which applies to models that have none.
    pub default_unit: LengthUnit,
    /// The automatic placement.
    pub placement_mode: PlacementMode,
    /// An sRGB colour that replaces the sky.
    pub background: Option<[u8; 3]>,
    /// The position of the sun.
    pub sun: SunSettings,
    /// Whether the sun casts shadows.
    pub shadows: bool,
    /// The factor that multiplies all light.
    pub exposure: f64,
    /// The diameter of a point cloud's points in metres, or `None` for their spacing.
    pub point_size: Option<f64>,
    /// The name of the only animation to play.
    pub animation: Option<String>,
    /// The settings that belong to the main model.
    pub own: ModelSettings,
    /// `placement`, `default_unit` and `placement_mode` as the config states them.
    configured_placement: (ModelPlacement, LengthUnit, PlacementMode),
    /// The config's `file` and `models`, if [`Self::replace_models`] has replaced them.
    #[serde(skip)]
    replaced_models: Option<(Option<PathBuf>, Vec<ModelEntry>)>,
}

impl SceneSettings {
    /// Returns the default settings of a config whose unit is `default_unit`.
    pub(super) fn new(default_unit: LengthUnit) -> Self {
        let (placement, placement_mode) = (ModelPlacement::default(), PlacementMode::Auto);
        Self {
            file: None,
            models: Vec::new(),
            environment: None,
            search_directories: Vec::new(),
            placement,
            default_unit,
            placement_mode,
            background: None,
            sun: SunSettings::default(),
            shadows: true,
            exposure: 1.0,
            point_size: None,
            animation: None,
            own: ModelSettings::default(),
            configured_placement: (placement, default_unit, placement_mode),
            replaced_models: None,
        }
    }

    pub(super) fn read(
        mut table: TableReader,
        coordinates: CoordinateSystem,
        directory: &Path,
    ) -> Self {
        let read_path = |value: ValueReader| value.read_path(directory);
        let mut settings = Self::new(coordinates.unit);
        let models = table.get("models").and_then(|value| read_model_list(&value));
        settings.file = table.get("file").and_then(read_path);
        settings.apply_table(&mut table, coordinates, read_path);
        table.report_unknown_keys();

        let Self { placement, default_unit, placement_mode, .. } = settings;
        let read_model = |value| ModelEntry::read(&value, coordinates, directory, placement.axes);
        settings.models = models.into_iter().flatten().filter_map(read_model).collect();
        settings.configured_placement = (placement, default_unit, placement_mode);
        settings
    }

    /// Replaces each value that `table` has a key for, except for the model files.
    pub(super) fn apply_table(
        &mut self,
        table: &mut TableReader,
        coordinates: CoordinateSystem,
        read_path: impl Fn(ValueReader) -> Option<PathBuf>,
    ) {
        let directories = table.get("folders").and_then(|value| value.read_list("[\"textures\"]"));
        self.search_directories.extend(directories.into_iter().flatten().filter_map(&read_path));
        self.environment = table.get("environment").and_then(read_path).or(self.environment.take());
        self.placement.apply_table(table, coordinates);
        self.placement_mode = table.get_enum("place").unwrap_or(self.placement_mode);
        self.background =
            table.get("background").and_then(|value| read_color(&value)).or(self.background);
        self.sun = table.get("sun").and_then(|value| SunSettings::read(&value)).unwrap_or(self.sun);
        self.shadows = table.get_bool("shadows").unwrap_or(self.shadows);
        self.exposure = table.get_number("exposure", 0.001..=1000.0).unwrap_or(self.exposure);
        self.point_size =
            table.get_length("point_size", coordinates.unit, 0.0..=100.0).or(self.point_size);
        self.animation = table.get_string("animation").map(String::from).or(self.animation.take());
    }

    /// Returns the model files. The first is the main model.
    pub fn model_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.file.iter().chain(self.models.iter().map(|model| &model.file))
    }

    /// Returns the model files, followed by the environment map.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.model_files().chain(&self.environment)
    }

    /// Replaces all configured models with `file`. Does nothing if `file` is `None`.
    pub fn replace_models(&mut self, file: Option<PathBuf>) {
        if file.is_some() {
            let replaced = (mem::replace(&mut self.file, file), mem::take(&mut self.models));
            self.replaced_models.get_or_insert(replaced);
        }
    }

    /// Returns `file` and `models` as the config states them.
    pub(super) fn get_configured_models(&self) -> (Option<&Path>, &[ModelEntry]) {
        match &self.replaced_models {
            Some((file, models)) => (file.as_deref(), models),
            None => (self.file.as_deref(), &self.models),
        }
    }

    /// Returns the model files that the config names.
    pub(super) fn list_configured_files(&self) -> Vec<&Path> {
        let (file, models) = self.get_configured_models();
        file.into_iter().chain(models.iter().map(|entry| entry.file.as_path())).collect()
    }

    /// Returns the settings that place the models.
    pub fn to_placement_settings(&self) -> PlacementSettings {
        PlacementSettings {
            scene: self.placement,
            models: self.models.iter().map(ModelEntry::get_placement).collect(),
            default_unit: self.default_unit,
            mode: self.placement_mode,
        }
    }

    /// Returns the settings under which version 1 viewpoint files were saved: the config's, whichever
    /// model it names.
    pub fn to_version_1_placement_settings(&self) -> PlacementSettings {
        let (scene, default_unit, mode) = self.configured_placement;
        let models = self.models.iter().map(|entry| entry.placement).collect();
        PlacementSettings { scene, models, default_unit, mode }
    }
}

fn read_model_list<'a>(value: &ValueReader<'a>) -> Option<Vec<ValueReader<'a>>> {
    let items = value.read_list("[[scene.models]]")?;
    if items.len() > MAX_MODELS {
        let message = format!("has {} entries", items.len());
        return value.reject(message, format!("list up to {MAX_MODELS}"));
    }
    Some(items)
}

/// Reads `#rrggbb`, in which the `#` is optional.
fn read_color(value: &ValueReader) -> Option<[u8; 3]> {
    let digits = value.read_string()?.trim_start_matches('#');
    if digits.len() != 6 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        let help = "write six hex digits, like \"#203040\", or remove it for a sky";
        return value.reject("is not a valid colour", help);
    }
    let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    Some([red, green, blue])
}
