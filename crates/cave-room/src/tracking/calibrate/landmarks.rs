//! Selects the points of a room that the user is asked to touch.

use glam::{DVec3, dvec2};

use crate::config::{Config, Wall};

const MAX_LANDMARK_COUNT: usize = 8;
/// A height above the floor that every user can reach, in metres.
const REACHABLE_HEIGHT: f64 = 1.5;
/// The greatest height above the floor that a user is asked to reach, in metres.
const MAX_HEIGHT: f64 = 2.0;
/// The minimum distance between landmarks, as a fraction of the smaller of
/// [`REACHABLE_HEIGHT`] and the wall's shorter side.
const MIN_SPACING_FRACTION: f64 = 0.7;

/// A point of the room that can be described to the user.
#[derive(Clone, Debug)]
pub struct Landmark {
    /// A description that completes the instruction "touch ...".
    pub name: String,
    /// The position in room space.
    pub point: DVec3,
}

/// Returns up to eight reachable points on the walls' corners and edges, spread over the room.
pub fn select_landmarks(config: &Config) -> Vec<Landmark> {
    let mut walls: Vec<&Wall> = config.room.walls.iter().collect();
    // Horizontal walls come last, since a floor's corners are easier to name by the upright walls.
    walls.sort_by_key(|wall| wall.shape.plane().normal.y.abs() > 0.9);

    let mut landmarks: Vec<Landmark> = Vec::new();
    for wall in &walls {
        let min_spacing =
            MIN_SPACING_FRACTION * REACHABLE_HEIGHT.min(wall.shape.size().min_element());
        let left_edge = list_edge_landmarks(config, wall, "left", 0.0);
        let right_edge = list_edge_landmarks(config, wall, "right", 1.0);
        for candidate in left_edge.into_iter().chain(right_edge) {
            if landmarks.iter().all(|other| other.point.distance(candidate.point) > min_spacing) {
                landmarks.push(candidate);
            }
        }
    }
    if let Some(first_wall) = walls.first() {
        add_single_wall_midpoints(&mut landmarks, first_wall);
    }
    while landmarks.len() > MAX_LANDMARK_COUNT {
        landmarks.remove(find_most_redundant_index(&landmarks));
    }
    landmarks
}

/// Returns a low and a high point of the wall's vertical edge at the coordinate `u`, or nothing if
/// the edge is out of reach.
fn list_edge_landmarks(config: &Config, wall: &Wall, side: &str, u: f64) -> Vec<Landmark> {
    let floor_height = config.room.floor_center.y;
    let bottom = wall.surface().point(dvec2(u, 0.0));
    let top = wall.surface().point(dvec2(u, 1.0));
    if bottom.y.min(top.y) >= floor_height + REACHABLE_HEIGHT {
        return Vec::new();
    }
    let wall_name = &wall.name;
    let lower = Landmark {
        name: format!("the lower {side} corner of the {wall_name} wall"),
        point: bottom,
    };
    let upper = if top.y - floor_height > MAX_HEIGHT {
        let height = config.coordinates.unit.format_length(REACHABLE_HEIGHT);
        let fraction = (floor_height + REACHABLE_HEIGHT - bottom.y) / (top.y - bottom.y);
        Landmark {
            name: format!("the {side} edge of the {wall_name} wall, {height} above the floor"),
            point: bottom.lerp(top, fraction),
        }
    } else {
        Landmark { name: format!("the upper {side} corner of the {wall_name} wall"), point: top }
    };
    vec![lower, upper]
}

/// Adds two midpoints if there are only the four landmarks of a single wall, which are too few to
/// estimate the wand's tip.
fn add_single_wall_midpoints(landmarks: &mut Vec<Landmark>, wall: &Wall) {
    let [lower_left, upper_left, lower_right, upper_right] = &landmarks[..] else {
        return;
    };
    let create_midpoint = |line_name: &str, left: &Landmark, right: &Landmark| Landmark {
        name: format!("the middle of the {} wall's {line_name}", wall.name),
        point: left.point.midpoint(right.point),
    };
    let lower = create_midpoint("lower edge", lower_left, lower_right);
    let upper = create_midpoint("line between the two upper points", upper_left, upper_right);
    landmarks.extend([lower, upper]);
}

/// Returns the index of the landmark that is closest to an earlier one; the last of equals.
fn find_most_redundant_index(landmarks: &[Landmark]) -> usize {
    let measure_spacing = |index: usize| {
        let distances =
            landmarks[..index].iter().map(|earlier| earlier.point.distance(landmarks[index].point));
        distances.fold(f64::INFINITY, f64::min)
    };
    (1..landmarks.len())
        .rev()
        .min_by(|&left, &right| measure_spacing(left).total_cmp(&measure_spacing(right)))
        .unwrap_or(0)
}
