//! The `[[viewpoints]]` list, in a config or in a file of saved viewpoints.

use std::fmt;
use std::path::Path;

use cave_geometry::Similarity;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::coordinates::{CoordinateSystem, PoseConfig};
use super::diagnostics::{ConfigError, Diagnostics};
use super::reader::{self, TableReader};

/// The minimum factor by which the viewer can scale a scene.
pub const MIN_VIEWPOINT_SCALE: f64 = 1e-5;
/// The maximum factor by which the viewer can scale a scene.
pub const MAX_VIEWPOINT_SCALE: f64 = 1e5;

/// A named position, orientation and scale of the room in the scene.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewpoint {
    /// The name that is logged and displayed.
    pub name: String,
    /// The transform from room space to world space.
    pub world_from_room: Similarity,
}

impl Viewpoint {
    /// The minimum and maximum factor by which the viewer can scale a scene.
    pub const SCALES: [f64; 2] = [MIN_VIEWPOINT_SCALE, MAX_VIEWPOINT_SCALE];

    /// Creates a viewpoint.
    pub fn new(name: impl Into<String>, world_from_room: Similarity) -> Self {
        Self { name: name.into(), world_from_room }
    }
}

/// A viewpoint's values as they are written in a config. `Display` formats them as TOML.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewpointConfig {
    /// The position in the config's units and axes.
    pub position: DVec3,
    /// Euler angles in degrees about X, then Y, then Z.
    pub rotation: DVec3,
    /// The magnification of the scene; 1 is life size.
    pub scale: f64,
}

impl ViewpointConfig {
    /// Converts `world_from_room` to the values for a config in `coordinates`.
    pub fn from_transform(world_from_room: Similarity, coordinates: CoordinateSystem) -> Self {
        let PoseConfig { position, rotation } = coordinates.pose_to_config(world_from_room.pose);
        let scale = (1e9 / world_from_room.scale).round() / 1e9;
        Self { position, rotation, scale }
    }
}

impl fmt::Display for ViewpointConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { position, rotation, scale } = self;
        writeln!(formatter, "position = {position}\nrotation = {rotation}\nscale = {scale}")
    }
}

/// Parses a file that contains only `units`, `up` and `[[viewpoints]]`. `path` labels the errors.
pub fn parse_viewpoints(text: &str, path: &Path) -> Result<Vec<Viewpoint>, ConfigError> {
    let diagnostics = Diagnostics::new(text, path);
    let document = reader::parse_toml(text, &diagnostics)?;
    let mut root = TableReader::from_root(&document, &diagnostics);
    let coordinates = CoordinateSystem::read(&mut root);
    let viewpoints = read_viewpoints(&mut root, coordinates);
    root.report_unknown_keys();
    diagnostics.check_errors()?;
    Ok(viewpoints)
}

pub(super) fn read_viewpoints(
    root: &mut TableReader,
    coordinates: CoordinateSystem,
) -> Vec<Viewpoint> {
    let items = root.get("viewpoints").and_then(|value| value.read_list("[[viewpoints]]"));
    let mut viewpoints = Vec::new();
    for (index, item) in items.unwrap_or_default().iter().enumerate() {
        let Some(mut table) = item.read_table() else { continue };
        let name = table.get_string("name").map_or((index + 1).to_string(), String::from);
        let magnification =
            table.get_number("scale", MIN_VIEWPOINT_SCALE..=MAX_VIEWPOINT_SCALE).unwrap_or(1.0);
        let pose = coordinates.read_pose(&mut table, "position");
        table.report_unknown_keys();
        viewpoints.push(Viewpoint::new(name, Similarity { pose, scale: 1.0 / magnification }));
    }
    viewpoints
}
