//! Finds the edges that adjacent walls share, and the gaps between them.

use cave_geometry::Rectangle;
use cave_room::config::Room;
use glam::DVec3;

/// Edges that are farther apart than this many metres are not shared.
const MAX_EDGE_DISTANCE: f64 = 0.3;
/// Corners that are closer than this many metres count as the same corner.
const CORNER_TOLERANCE: f64 = 0.05;
/// The cosine of the largest angle at which two edges, or two walls, count as parallel.
const PARALLEL_COSINE: f64 = 0.999;
/// A space of more than this many metres between coplanar walls is a bezel.
const MIN_BEZEL_WIDTH: f64 = 1e-3;

/// A line segment's start and end, in room space.
type Segment = [DVec3; 2];

/// An edge at which two walls meet.
#[derive(Clone, Copy, Debug)]
pub struct SharedEdge {
    /// The indices of the two walls. With the edge upright, the first wall is on its left.
    pub wall_indices: [usize; 2],
    /// For each of the two walls, the bottom and the top of the edge in room space.
    pub endpoints: [[DVec3; 2]; 2],
    /// The distance between the two walls' edges in metres, excluding any bezel.
    pub gap: f64,
    /// Whether the walls are coplanar with a space between them, as tiled displays are.
    pub has_bezel: bool,
}

/// Returns every pair of wall edges that are parallel and close enough to count as shared.
pub fn find_shared_edges(room: &Room) -> Vec<SharedEdge> {
    let mut edges = Vec::new();
    for left_index in 0..room.walls.len() {
        for right_index in left_index + 1..room.walls.len() {
            let left = &room.walls[left_index].shape;
            let right = &room.walls[right_index].shape;
            for endpoints in find_overlapping_sides(left, right) {
                edges.push(measure_edge([left_index, right_index], left, right, endpoints));
            }
        }
    }
    edges
}

fn find_overlapping_sides(left: &Rectangle, right: &Rectangle) -> Vec<[Segment; 2]> {
    // A third wall can lie between two narrow walls, so the limit shrinks with their size.
    let max_distance = MAX_EDGE_DISTANCE.min(left.size().min(right.size()).min_element() / 2.0);
    let mut overlaps = Vec::new();
    for left_side in list_sides(left) {
        for [top, bottom] in list_sides(right) {
            overlaps.extend(find_overlap(left_side, [bottom, top], max_distance));
        }
    }
    overlaps
}

/// Returns the sides counterclockwise, so that the wall is on the left of each.
fn list_sides(wall: &Rectangle) -> [Segment; 4] {
    let corners = wall.corners();
    std::array::from_fn(|index| [corners[index], corners[(index + 1) % 4]])
}

fn measure_edge(
    wall_indices: [usize; 2],
    left: &Rectangle,
    right: &Rectangle,
    endpoints: [Segment; 2],
) -> SharedEdge {
    let [[left_bottom, left_top], [right_bottom, right_top]] = endpoints;
    let offsets = [right_bottom - left_bottom, right_top - left_top];
    let normal = left.plane().normal;
    let across = (left_top - left_bottom).normalize().cross(normal);
    let is_coplanar = normal.dot(right.plane().normal) > PARALLEL_COSINE;
    let has_bezel =
        is_coplanar && offsets.iter().all(|offset| offset.dot(across) > MIN_BEZEL_WIDTH);
    let [bottom_gap, top_gap] = offsets.map(|offset| {
        if has_bezel { offset.reject_from_normalized(across).length() } else { offset.length() }
    });
    SharedEdge { wall_indices, endpoints, gap: bottom_gap.max(top_gap), has_bezel }
}

/// Returns the part of each segment that runs beside the other, if the segments are parallel and
/// less than `max_distance` apart. Ends within [`CORNER_TOLERANCE`] of each other are kept.
fn find_overlap(left: Segment, right: Segment, max_distance: f64) -> Option<[Segment; 2]> {
    let match_ends = |end: usize| {
        if left[end].distance(right[end]) < CORNER_TOLERANCE {
            [left[end], right[end]]
        } else {
            [find_closest_point(left, right[end]), find_closest_point(right, left[end])]
        }
    };
    let [left_bottom, right_bottom] = match_ends(0);
    let [left_top, right_top] = match_ends(1);
    let is_shared = compute_direction(left).dot(compute_direction(right)) > PARALLEL_COSINE
        && left_bottom.distance(left_top) > CORNER_TOLERANCE
        && left_bottom.distance(right_bottom) < max_distance
        && left_top.distance(right_top) < max_distance;
    is_shared.then_some([[left_bottom, left_top], [right_bottom, right_top]])
}

fn compute_direction([start, end]: Segment) -> DVec3 {
    (end - start).normalize()
}

fn find_closest_point([start, end]: Segment, point: DVec3) -> DVec3 {
    let fraction = (point - start).dot(end - start) / start.distance_squared(end);
    start.lerp(end, fraction.clamp(0.0, 1.0))
}
