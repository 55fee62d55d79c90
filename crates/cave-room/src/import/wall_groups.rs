//! Groups the screens of an imported layout into named walls.

use cave_geometry::{Rectangle, clip};

use super::layout::{Screen, ScreenCorners};
use super::unique_names::NameAllocator;

/// Corners that are closer than this many metres are considered equal.
const CORNER_TOLERANCE: f64 = 1e-4;

/// The screens that have the same corners.
pub(super) struct WallGroup<'a> {
    pub name: String,
    pub first_screen: &'a Screen,
    pub screen_indices: Vec<usize>,
}

/// Returns a wall for each distinct rectangle of `screens`. A wall has its first screen's name if no
/// other wall has it, and is otherwise named after its direction.
pub(super) fn group_screens(screens: &[Screen]) -> Vec<WallGroup<'_>> {
    let mut walls = Vec::<WallGroup>::new();
    for (index, screen) in screens.iter().enumerate() {
        let is_same_wall =
            |wall: &&mut WallGroup| are_corners_equal(wall.first_screen.corners, screen.corners);
        match walls.iter_mut().find(is_same_wall) {
            Some(wall) => wall.screen_indices.push(index),
            None => walls.push(WallGroup {
                name: String::new(),
                first_screen: screen,
                screen_indices: vec![index],
            }),
        }
    }
    let screen_names = Vec::from_iter(walls.iter().map(|wall| wall.first_screen.name.as_deref()));
    let is_unique =
        |name: &&str| screen_names.iter().filter(|&&other| other == Some(name)).count() == 1;
    let mut names = NameAllocator::default();
    for (wall, screen_name) in walls.iter_mut().zip(&screen_names) {
        let direction_name = get_direction_name(wall.first_screen.corners);
        wall.name = names.allocate_name(screen_name.filter(is_unique).unwrap_or(direction_name));
    }
    walls
}

/// Returns the side of a box whose orientation is closest to that of the screen.
fn get_direction_name(corners: ScreenCorners) -> &'static str {
    let Some(shape) = corners.to_rectangle() else { return "screen" };
    let normal = shape.plane().normal;
    let axis = normal.abs().max_position();
    let names = [["right", "left"], ["ceiling", "floor"], ["back", "front"]];
    names[axis][usize::from(normal[axis] > 0.0)]
}

fn are_corners_equal(first: ScreenCorners, second: ScreenCorners) -> bool {
    let mut pairs = first.to_array().into_iter().zip(second.to_array());
    pairs.all(|(corner, other)| corner.distance(other) < CORNER_TOLERANCE)
}

pub(super) fn has_overlapping_walls(walls: &[WallGroup]) -> bool {
    let shapes: Vec<_> =
        walls.iter().filter_map(|wall| wall.first_screen.corners.to_rectangle()).collect();
    for (index, shape) in shapes.iter().enumerate() {
        if shapes[..index].iter().any(|other| is_overlapped_by(shape, other)) {
            return true;
        }
    }
    false
}

/// Returns whether the walls' normals are within 60°, and the orthogonal projection of `other`
/// covers more than 1% of `wall`.
fn is_overlapped_by(wall: &Rectangle, other: &Rectangle) -> bool {
    let projected = other.corners().map(|corner| wall.local(corner).truncate() / wall.size());
    let covered_fraction = clip::signed_area(&clip::to_convex(&projected, &clip::SQUARE)).abs();
    wall.plane().normal.dot(other.plane().normal) > 0.5 && covered_fraction > 0.01
}
