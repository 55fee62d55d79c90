//! Lays out a room's walls side by side in one 2D image, like the net of a box.

use cave_geometry::Rectangle;
use glam::{DVec2, UVec2, dvec2};

use crate::config::{Region, Room, Viewport};

/// Overlaps and differences between gaps that are smaller than this many metres are ignored.
const TOLERANCE: f64 = 1e-4;
/// The midpoint of each edge of a wall, in UV coordinates.
const EDGE_MIDPOINTS: [DVec2; 4] =
    [dvec2(0.0, 0.5), dvec2(1.0, 0.5), dvec2(0.5, 0.0), dvec2(0.5, 1.0)];

/// A candidate position for a wall, next to another wall.
#[derive(Clone, Copy)]
struct Attachment {
    /// The distance in the room between the midpoints of the facing edges, in metres.
    gap: f64,
    /// The wall's lower left corner in the layout, in metres.
    position: DVec2,
}

/// Returns each wall's viewport in an image of the unfolded room. The scale is
/// `pixels_per_metre`, or less if the image would exceed `max_size`.
pub fn unfold_walls(room: &Room, pixels_per_metre: f64, max_size: UVec2) -> Vec<Viewport> {
    let layout = lay_out_walls(room);
    let corners = || layout.iter().flat_map(|bounds| [bounds.min, bounds.max]);
    let min = corners().fold(DVec2::ZERO, DVec2::min);
    let max = corners().fold(DVec2::ZERO, DVec2::max);
    let scale = (max_size.as_dvec2() / (max - min)).min_element().min(pixels_per_metre);
    let to_pixel = |x: f64, y: f64| (dvec2(x - min.x, max.y - y) * scale).round().as_uvec2();
    let to_viewport = |bounds: &Region| {
        let origin = to_pixel(bounds.min.x, bounds.max.y);
        let end = to_pixel(bounds.max.x, bounds.min.y);
        Viewport { origin, size: (end - origin).max(UVec2::ONE) }
    };
    layout.iter().map(to_viewport).collect()
}

/// Returns each wall's rectangle in the layout, in metres with Y up.
///
/// Starting from the main wall, the wall with the nearest facing edge is attached next, upright.
/// A wall that would overlap another is moved to the right of all others.
fn lay_out_walls(room: &Room) -> Vec<Region> {
    let shapes: Vec<Rectangle> = room.walls.iter().map(|wall| wall.shape).collect();
    let mut layout: Vec<Option<Region>> = vec![None; shapes.len()];
    let mut best_attachments =
        vec![Attachment { gap: f64::INFINITY, position: DVec2::ZERO }; shapes.len()];
    best_attachments[room.main_wall_index()].gap = 0.0;
    while let Some(wall_index) = (0..shapes.len())
        .filter(|&index| layout[index].is_none())
        .min_by(|&left, &right| best_attachments[left].gap.total_cmp(&best_attachments[right].gap))
    {
        let shape = &shapes[wall_index];
        let position = avoid_overlap(best_attachments[wall_index].position, shape.size(), &layout);
        layout[wall_index] = Some(Region { min: position, max: position + shape.size() });
        for (best, other_shape) in best_attachments.iter_mut().zip(&shapes) {
            for edge_midpoint in EDGE_MIDPOINTS {
                let attachment = attach_at_edge(shape, position, edge_midpoint, other_shape);
                if attachment.gap < best.gap - TOLERANCE {
                    *best = attachment;
                }
            }
        }
    }
    layout.into_iter().flatten().collect()
}

/// Returns `position` if a rectangle of `size` fits there, or else a position right of `layout`.
fn avoid_overlap(position: DVec2, size: DVec2, layout: &[Option<Region>]) -> DVec2 {
    let has_overlap = layout.iter().flatten().any(|other| {
        let overlap = (position + size).min(other.max) - position.max(other.min);
        overlap.min_element() > TOLERANCE
    });
    if has_overlap {
        dvec2(layout.iter().flatten().map(|other| other.max.x).fold(0.0, f64::max), 0.0)
    } else {
        position
    }
}

/// Attaches `wall` to one edge of the wall `anchor`, which is at `anchor_position` in the layout.
fn attach_at_edge(
    anchor: &Rectangle,
    anchor_position: DVec2,
    edge_midpoint: DVec2,
    wall: &Rectangle,
) -> Attachment {
    let facing_midpoint = DVec2::ONE - edge_midpoint;
    let outward = edge_midpoint - facing_midpoint;
    let displacement =
        anchor.local(wall.point(facing_midpoint)).truncate() - edge_midpoint * anchor.size();
    // A bezel's gap and any shift along the edge are kept, but not a shift into the anchor.
    let displacement = displacement - outward * displacement.dot(outward).min(0.0);
    let offset = edge_midpoint * anchor.size() + displacement - facing_midpoint * wall.size();
    Attachment {
        gap: anchor.point(edge_midpoint).distance(wall.point(facing_midpoint)),
        position: anchor_position + offset,
    }
}
