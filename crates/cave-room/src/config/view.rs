//! The `[view]` section.

use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::coordinates::CoordinateSystem;
use super::reader::{TableReader, ValueReader};
use super::room::{Room, Wall};

/// The height of the default rest position of the head above the floor, in metres.
pub(crate) const DEFAULT_EYE_HEIGHT: f64 = 1.7;
/// The ratio of the head's distance to a wall's size above which the units are probably wrong.
const MAX_HEAD_DISTANCE_RATIO: f64 = 20.0;

/// The camera and image quality settings. Lengths are in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ViewSettings {
    /// The distance to the near plane.
    pub near: f64,
    /// The distance to the far plane, if there is one.
    pub far: Option<f64>,
    /// The rest position of the head in room space, used without tracking.
    pub head: DVec3,
    /// The distance between the eyes.
    pub eye_separation: f64,
    /// The number of samples per pixel.
    pub msaa: u32,
    /// The permitted screen-space error of a simplified mesh, in pixels. Zero disables LOD.
    pub lod_error: f64,
    /// The limit to which the leader may raise `lod_error` to maintain the frame rate.
    pub max_lod_error: f64,
    /// The GPU memory for what is streamed.
    pub memory_budgets: MemoryBudgets,
}

/// The GPU memory that a scene may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryBudgets {
    /// For the geometry that is streamed.
    pub geometry_bytes: u64,
    /// For the textures of materials.
    pub texture_bytes: u64,
}

impl ViewSettings {
    /// Returns the maximum factor by which the leader may multiply `lod_error`.
    pub fn max_lod_error_scale(&self) -> f32 {
        if self.lod_error > 0.0 { (self.max_lod_error / self.lod_error) as f32 } else { 1.0 }
    }

    pub(super) fn read(mut table: TableReader, room: &Room, coordinates: CoordinateSystem) -> Self {
        let unit = coordinates.unit;
        let near = table.get_length("near", unit, 0.0001..=10.0).unwrap_or(0.05);
        let far = table.get_length("far", unit, near * 1.01..=1e9);
        let eye_separation = table.get_length("eye_separation", unit, 0.0..=1.0).unwrap_or(0.063);
        let msaa = table.get("msaa").and_then(|value| read_sample_count(&value)).unwrap_or(4);
        let lod_error = table.get_number("lod_error", 0.0..=100.0).unwrap_or(1.0);
        let max_lod_error =
            table.get_number("max_lod_error", lod_error..=400.0).unwrap_or(4.0 * lod_error);
        let mut read_budget = |key, default_gigabytes| {
            (table.get_number(key, 0.02..=1000.0).unwrap_or(default_gigabytes) * 1e9) as u64
        };
        let memory_budgets = MemoryBudgets {
            geometry_bytes: read_budget("geometry_gb", 2.0),
            texture_bytes: read_budget("texture_gb", 3.0),
        };
        let head = read_head_position(&mut table, room, coordinates, near);
        table.report_unknown_keys();
        Self { near, far, head, eye_separation, msaa, lod_error, max_lod_error, memory_budgets }
    }
}

/// Reads `head`, and reports a position that is behind a wall, closer to one than `near`, or
/// implausibly far from one.
fn read_head_position(
    table: &mut TableReader,
    room: &Room,
    coordinates: CoordinateSystem,
    near: f64,
) -> DVec3 {
    let value = table.get("head");
    let configured_head = value.as_ref().and_then(|value| coordinates.read_point(value));
    let head = configured_head.unwrap_or(room.floor_center + DVec3::Y * DEFAULT_EYE_HEIGHT);
    let measure_distance = |wall: &Wall| wall.shape.plane().distance(head);

    if let Some(wall) = room.walls.iter().find(|wall| measure_distance(wall) < 0.0) {
        let position = coordinates.format_point(head);
        let message = format!("is behind the {} wall, at {position}", wall.name);
        let help = "put the head inside the room; if it is inside, the wall's left and right \
                    corners are swapped";
        match value {
            Some(value) if configured_head.is_some() => value.report_error(message, help),
            _ => table.report_warning(&format!("the default `view.head` {message}: {help}")),
        }
        return head;
    }

    let near_wall = room.walls.iter().find(|wall| measure_distance(wall) < near);
    let distant_wall = room.walls.iter().find(|wall| {
        measure_distance(wall) > MAX_HEAD_DISTANCE_RATIO * wall.shape.size().max_element()
    });
    if let Some(wall) = near_wall.or(distant_wall) {
        table.report_warning(&format!(
            "the head's rest position is {} from the {} wall; \
             check `units`, `view.head` and `view.near`",
            coordinates.unit.format_length(measure_distance(wall)),
            wall.name
        ));
    }
    head
}

/// Reads an MSAA sample count. Zero reads as 1.
fn read_sample_count(value: &ValueReader) -> Option<u32> {
    let sample_count = value.read_integer(0..=16)?.max(1);
    if !sample_count.is_power_of_two() {
        return value.reject(format!("cannot be {sample_count}"), "use 1, 2, 4, 8 or 16");
    }
    Some(sample_count)
}
