//! A synthetic head path, for testing a room without a tracker.

use std::f64::consts::TAU;
use std::time::Duration;

use cave_geometry::Pose;
use glam::{DQuat, dvec3};

use crate::config::Config;

const LAP_SECONDS: f64 = 12.0;
/// The path's half width, as a fraction of the distance to the nearest wall.
const RADIUS_FRACTION: f64 = 0.6;
/// Walls that are farther away than this many metres do not enlarge the path.
const MAX_WALL_DISTANCE: f64 = 1.5;
/// The amplitude of the head's yaw, in radians.
const YAW_AMPLITUDE: f64 = 0.6;
const STEPS_PER_LAP: f64 = 20.0;

/// Returns the room-space pose, at `time`, of a head that walks a figure of eight around
/// `view.head`, clear of every wall, while turning left and right.
pub fn simulate_head_pose(config: &Config, time: Duration) -> Pose {
    let center = config.view.head;
    let wall_distances =
        config.room.walls.iter().map(|wall| wall.shape.plane().distance(center).abs());
    let radius = RADIUS_FRACTION * wall_distances.fold(MAX_WALL_DISTANCE, f64::min);
    let phase = TAU * time.as_secs_f64() / LAP_SECONDS;
    let vertical_offset = 0.02 * (STEPS_PER_LAP * phase).sin();
    Pose {
        position: center + radius * dvec3(phase.sin(), vertical_offset, 0.6 * (2.0 * phase).sin()),
        rotation: DQuat::from_rotation_y(YAW_AMPLITUDE * phase.sin()),
    }
}
