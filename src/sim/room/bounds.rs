//! The bounding sphere of a room, which the orbit camera frames.

use cave_geometry::{Aabb, Sphere};
use cave_room::config::Config;
use glam::DVec3;

/// Enlarges the sphere, to leave space for the ends of the frusta.
const RADIUS_SCALE: f64 = 1.18;
/// Lowers the centre by this fraction of the radius, because the nearest part of a room extends
/// farthest down in a view from above.
const CENTER_OFFSET_FRACTION: f64 = 0.15;

/// Returns a sphere around the walls, the resting head and the floor below that head.
pub fn compute_room_sphere(config: &Config) -> Sphere {
    let head = config.view.head;
    let floor_point = head.with_y(config.room.floor_center.y);
    let wall_corners = config.room.walls.iter().flat_map(|wall| wall.shape.corners());
    let sphere = Sphere::around_box(&Aabb::around(wall_corners.chain([head, floor_point])));
    Sphere {
        center: sphere.center - DVec3::Y * CENTER_OFFSET_FRACTION * sphere.radius,
        radius: RADIUS_SCALE * sphere.radius,
    }
}
