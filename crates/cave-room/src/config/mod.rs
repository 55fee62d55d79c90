//! Parses and validates `cave.toml`.
//!
//! Whatever the file's units and up axis, a [`Config`] is in *room space*: metres, Y up, front
//! wall at -Z, with the file's origin. [`CoordinateSystem`] converts back for output to users.
//! Parsing uses no network, display or GPU.

mod address;
mod calibration;
mod changed_keys;
mod cluster;
mod console;
mod coordinates;
mod diagnostics;
mod edits;
mod image_layout;
pub mod key;
mod key_location;
mod length;
mod model_settings;
mod model_settings_file;
mod navigation;
mod node_list;
mod photometry;
mod projectors;
mod reader;
mod revision;
pub mod rewrite;
mod room;
mod scene;
mod shared_keys;
mod sun;
#[cfg(test)]
pub(crate) mod tests;
mod tracker;
mod tracker_protocol;
mod view;
mod viewpoints;
mod x_display;

use std::path::{Path, PathBuf};

pub use address::Address;
pub use calibration::{
    CalibrationFrustum, CalibrationSettings, FieldOfView, FrustumAngleError, PfmValueKind,
};
pub use cluster::{ClusterSettings, SwapBarrier};
pub use console::ConsoleSettings;
pub use coordinates::{CoordinateSystem, PoseConfig, UpAxis};
pub use diagnostics::{ConfigError, Diagnostic, suggest_name};
pub use edits::{ConfigEdits, EditedText, IgnoredEdit};
pub use image_layout::{ImageTransform, StereoMode};
pub use length::{Length, LengthUnit};
pub use model_settings::{ModelAxes, ModelSettings};
pub use model_settings_file::get_model_settings_path;
pub use navigation::{Button, NavigationSettings};
pub use node_list::{FIRST_PORT, MAX_NODES, NodeSettings};
pub use photometry::{BlendMode, ColorResponse};
pub(crate) use projectors::MAX_GPU_INDEX;
pub use projectors::{Projector, Region, Viewport};
pub use revision::ConfigRevision;
pub(crate) use room::WALL_SIZE_RANGE;
pub use room::{Room, Wall};
pub use scene::{ModelEntry, ModelPlacement, PlacementMode, PlacementSettings, SceneSettings};
pub use shared_keys::SharedValue;
pub use sun::{SunError, SunSettings};
pub use tracker::{BodySettings, MAX_PREDICTION_HORIZON, PredictionMode, TrackerSettings};
pub(crate) use tracker_protocol::BodyNaming;
pub use tracker_protocol::{Protocol, ProtocolTraits, Transport};
pub(crate) use view::DEFAULT_EYE_HEIGHT;
pub use view::{MemoryBudgets, ViewSettings};
pub use viewpoints::{
    MAX_VIEWPOINT_SCALE, MIN_VIEWPOINT_SCALE, Viewpoint, ViewpointConfig, parse_viewpoints,
};
pub use x_display::XDisplay;

use crate::file_io::{self, InputError};
use diagnostics::Diagnostics;
use node_list::NodeListBuilder;
use reader::TableReader;

/// The config that `cave init` writes: a four-wall room on one machine.
pub const DEFAULT_CONFIG: &str = include_str!("../../../../config/cave.toml");
/// The JSON schema that editors validate a config against.
pub const SCHEMA: &str = include_str!("../../../../config/cave.schema.json");
/// The name of the config file in the working directory, which is searched first.
pub const LOCAL_CONFIG: &str = "cave.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The validated content of `cave.toml`.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The room's name, if it has one.
    pub name: Option<String>,
    /// The file's units and up axis.
    pub coordinates: CoordinateSystem,
    /// The walls.
    pub room: Room,
    /// All projectors, ordered by wall.
    pub projectors: Vec<Projector>,
    /// The `[cluster]` section and the nodes.
    pub cluster: ClusterSettings,
    /// The `[view]` section.
    pub view: ViewSettings,
    /// The `[scene]` section.
    pub scene: SceneSettings,
    /// The `[tracker]` section.
    pub tracker: TrackerSettings,
    /// The `[navigation]` section.
    pub navigation: NavigationSettings,
    /// The `[[viewpoints]]` list.
    pub viewpoints: Vec<Viewpoint>,
    /// Formatted warnings about values that are valid but probably unintended.
    pub warnings: Vec<String>,
    /// The `[console]` section.
    pub console: ConsoleSettings,
    /// The settings that a running room replicates to all nodes.
    pub revision: ConfigRevision,
    /// The path of the file.
    pub file: PathBuf,
    /// The text of the file.
    pub text: String,
}

impl Config {
    /// Reads and parses the file at `path`. The error lists every diagnostic with its line.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        Ok(Self::parse(&Self::read_text(path)?, path)?)
    }

    /// Reads the text of the config file at `path` without parsing it.
    pub fn read_text(path: &Path) -> Result<String, InputError> {
        file_io::read_text(path, MAX_FILE_BYTES)
    }

    /// Parses `text` as the content of the file at `path`. Relative paths in `text` are resolved
    /// against that file's directory.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let diagnostics = Diagnostics::new(text, path);
        let document = reader::parse_toml(text, &diagnostics)?;
        let mut root = TableReader::from_root(&document, &diagnostics);
        let directory = path.parent().unwrap_or(Path::new(""));

        let name = root.get_string("name").map(String::from);
        let coordinates = CoordinateSystem::read(&mut root);
        // With invalid `units` or `up`, every length would cause a secondary error.
        diagnostics.check_errors()?;

        let (room, mut wall_tables) = Room::read(&mut root, coordinates);
        let mut node_list = NodeListBuilder::read(&root.get_table("nodes"), &room);
        let mut projectors = projectors::read_projectors(
            &room,
            &mut wall_tables,
            &mut node_list,
            coordinates,
            directory,
        );
        let cluster =
            ClusterSettings::read(root.get_table("cluster"), node_list, &mut projectors, directory);
        let view = ViewSettings::read(root.get_table("view"), &room, coordinates);
        let scene = SceneSettings::read(root.get_table("scene"), coordinates, directory);
        let tracker = TrackerSettings::read(root.get_table("tracker"), coordinates, &cluster);
        let navigation = NavigationSettings::read(root.get_table("navigation"), coordinates, &room);
        let viewpoints = viewpoints::read_viewpoints(&mut root, coordinates);
        let console = ConsoleSettings::read(root.get_table("console"), &cluster, directory);
        root.report_unknown_keys();
        diagnostics.check_errors()?;

        Ok(Self {
            name,
            coordinates,
            room,
            projectors,
            cluster,
            view,
            scene,
            tracker,
            navigation,
            viewpoints,
            warnings: diagnostics.take_warnings(),
            console,
            revision: ConfigRevision::from_view(&view),
            file: path.into(),
            text: text.into(),
        })
    }

    /// Returns the index of the wall with this `name`, in any letter case.
    pub fn find_wall_index(&self, name: &str) -> Result<usize, InputError> {
        let wall_names: Vec<_> = self.room.walls.iter().map(|wall| wall.name.as_str()).collect();
        find_name_index("wall", name, &wall_names)
    }

    /// Returns the index of the node with this `name`, in any letter case.
    pub fn find_node_index(&self, name: &str) -> Result<usize, InputError> {
        let node_names: Vec<_> = self.cluster.nodes.iter().map(|node| node.name.as_str()).collect();
        let result = find_name_index("node", name, &node_names);
        if result.is_err()
            && let Ok(wall_index) = self.find_wall_index(name)
            && let Some(projector) = self.wall_projectors(wall_index).next()
        {
            let node_name = node_names[projector.node_index];
            let message = format!("`{name}` is a wall, which node `{node_name}` draws");
            return Err(InputError::new(message));
        }
        result
    }

    /// Returns the projectors of one wall in file order. There is at least one.
    pub fn wall_projectors(&self, wall_index: usize) -> impl Iterator<Item = &Projector> {
        self.projectors.iter().filter(move |projector| projector.wall_index == wall_index)
    }

    /// Returns a copy in which each cylinder is approximated by flat walls.
    pub fn with_flat_walls(&self) -> Self {
        let mut walls = Vec::new();
        let mut projectors = Vec::new();
        for (wall_index, wall) in self.room.walls.iter().enumerate() {
            for strip in wall.split_into_strips() {
                for projector in self.wall_projectors(wall_index) {
                    projectors.push(Projector { wall_index: walls.len(), ..projector.clone() });
                }
                walls.push(strip);
            }
        }
        Self { room: Room { walls, ..self.room.clone() }, projectors, ..self.clone() }
    }

    /// Returns a hash of the names and geometry that all nodes must agree on.
    pub fn fingerprint(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        let wall_names = self.room.walls.iter().map(|wall| &wall.name);
        let node_names = self.cluster.nodes.iter().map(|node| &node.name);
        for name in wall_names.chain(node_names) {
            hasher.update(name.as_bytes()).update(&[0]);
        }
        let corners = self.room.walls.iter().flat_map(|wall| wall.shape.corners());
        // The head and the floor determine the automatic placement of a scene.
        let points = corners.chain([self.view.head, self.room.floor_center]);
        let radii = self.room.walls.iter().filter_map(|wall| wall.radius);
        for metres in points.flat_map(|point| point.to_array()).chain(radii) {
            // Rounding hides floating-point differences between machines.
            let micrometres = (metres * 1e6).round() as i64;
            hasher.update(&micrometres.to_le_bytes());
        }
        hasher.finalize()
    }
}

/// Returns the index of `name` in `known_names`, in any letter case. `kind` is the noun for the
/// error message, such as "wall".
pub fn find_name_index(kind: &str, name: &str, known_names: &[&str]) -> Result<usize, InputError> {
    known_names.iter().position(|known_name| known_name.eq_ignore_ascii_case(name)).ok_or_else(
        || {
            InputError::new(format!(
                "there is no {kind} `{name}`: {}",
                suggest_name(name, known_names)
            ))
        },
    )
}
