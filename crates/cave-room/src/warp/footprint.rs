//! The polygon that one projector lights on the screen.

use cave_geometry::clip::{self, SQUARE};
use glam::{DVec2, dvec2, uvec2};

use super::grid_sampler::GridSampler;
use super::parameterization::Parameterization;
use crate::config::{BlendMode, Projector, Region, StereoMode};

/// An edge is not faded if its distance from the wall's edge is within this fraction of the
/// footprint's size.
const WALL_EDGE_TOLERANCE: f64 = 0.01;
/// The maximum number of segments on each side of a calibrated outline.
const OUTLINE_SEGMENT_COUNT: u32 = 24;
/// A polygon with a smaller area than this, in UV coordinates, counts as empty.
pub(super) const MIN_AREA: f64 = 1e-9;

#[derive(Clone, Copy)]
struct Edge {
    start: DVec2,
    end: DVec2,
}

/// The area that one projector lights. All polygons are in the coordinates of `parameterization`.
#[derive(Clone)]
pub(super) struct Footprint {
    pub parameterization: Parameterization,
    /// The area that receives the projector's image.
    image_polygon: Vec<DVec2>,
    /// The area that receives the projector's black level, which a corner pin does not trim.
    pub black_polygon: Vec<DVec2>,
    /// The edges of `image_polygon` that lie inside the wall, towards which the image fades out.
    inner_edges: Vec<Edge>,
    /// The bounding rectangle of `image_polygon`.
    bounds: Region,
    /// The light that the projector emits for black, as a fraction of white.
    pub black_level: f64,
    /// Whether the projector takes part in edge blending.
    pub is_blended: bool,
    /// The only eye that sees the projector, or `None` if both do.
    pub exclusive_eye: Option<StereoMode>,
}

impl Footprint {
    pub fn new(projector: &Projector, sampler: &GridSampler) -> Self {
        let uv_limits = sampler.uv_limits();
        let outline = if sampler.is_calibrated {
            trace_calibrated_outline(sampler)
        } else {
            compute_pinned_outline(sampler)
        };
        let image_polygon = clip::to_convex(&outline, &SQUARE.map(|uv| uv_limits.point(uv)));
        let black_polygon = if sampler.is_calibrated {
            outline
        } else {
            let corners =
                SQUARE.into_iter().map(|corner| unproject_image_position(sampler, corner));
            corners.collect::<Option<_>>().unwrap_or(outline)
        };
        let bounds = Region::from_points(image_polygon.iter().copied());
        let is_inner_edge = |&Edge { start, end }: &Edge| {
            let margin = start.max(end).min(1.0 - start.min(end)) / bounds.size();
            let is_inside_wall = sampler.parameterization.is_stereographic()
                || margin.min_element() > WALL_EDGE_TOLERANCE;
            start != end && is_inside_wall
        };
        let inner_edges: Vec<Edge> = clip::edges(&image_polygon)
            .map(|(start, end)| Edge { start, end })
            .filter(is_inner_edge)
            .collect();
        let is_for_one_eye = matches!(projector.stereo, StereoMode::Left | StereoMode::Right);
        Self {
            parameterization: sampler.parameterization,
            is_blended: !inner_edges.is_empty() && projector.blend != BlendMode::Off,
            image_polygon,
            black_polygon,
            inner_edges,
            bounds,
            black_level: projector.color_response.black_level,
            exclusive_eye: is_for_one_eye.then_some(projector.stereo),
        }
    }

    /// Returns whether both projectors show the same part of the wall.
    pub fn coincides_with(&self, other: &Self) -> bool {
        self.parameterization == other.parameterization
            && self.shares_all_vertices_with(other)
            && other.shares_all_vertices_with(self)
    }

    fn shares_all_vertices_with(&self, other: &Self) -> bool {
        self.image_polygon.iter().all(|vertex| {
            other.image_polygon.iter().any(|other_vertex| vertex.abs_diff_eq(*other_vertex, 1e-6))
        })
    }

    /// Tests conservatively whether light from `other` reaches this footprint.
    pub fn may_overlap(&self, other: &Self) -> bool {
        if self.parameterization != other.parameterization {
            return self.has_probe_near(other) || other.has_probe_near(self);
        }
        let bounding_polygon = SQUARE.map(|uv| self.bounds.point(uv));
        let intersection = clip::to_convex(&other.black_polygon, &bounding_polygon);
        clip::signed_area(&intersection).abs() > MIN_AREA
    }

    /// Returns whether any of 9 × 9 probe points over this footprint's bounds lies in those of
    /// `other`, enlarged by 30% of their size on each side.
    fn has_probe_near(&self, other: &Self) -> bool {
        let mut probes = (0..9).flat_map(|y| (0..9).map(move |x| dvec2(x.into(), y.into()) / 8.0));
        probes.any(|probe| {
            let uv = self.bounds.point(probe);
            let other_uv = self.parameterization.convert_uv(&other.parameterization, uv);
            let offset_from_center = (other_uv - other.bounds.min) / other.bounds.size() - 0.5;
            offset_from_center.abs().max_element() < 0.8
        })
    }

    /// Returns whether the projector's black level reaches `uv`.
    pub fn emits_black_at(&self, uv: DVec2) -> bool {
        polygon_contains(&self.black_polygon, uv)
    }

    /// Returns the projector's unnormalized blend weight at `uv`. It is 0 outside the image, and
    /// grows smoothly with the square of the distance from the nearest inner edge.
    pub fn compute_blend_weight(&self, uv: DVec2) -> f64 {
        let is_in_bounds = uv.cmpge(self.bounds.min).all() && uv.cmple(self.bounds.max).all();
        if !is_in_bounds || !polygon_contains(&self.image_polygon, uv) {
            return 0.0;
        }
        let size = self.bounds.size();
        let compute_proximity = |&Edge { start, end }: &Edge| {
            let fraction = (uv - start).dot(end - start) / start.distance_squared(end);
            let nearest_point = start.lerp(end, fraction.clamp(0.0, 1.0));
            let distance_squared = ((uv - nearest_point) / size).length_squared();
            ((end - start) / size).length() / distance_squared.max(1e-18)
        };
        1.0 / self.inner_edges.iter().map(compute_proximity).sum::<f64>()
    }
}

/// Returns the outline of an uncalibrated projector's region, less what its corner pin moves
/// outside the image.
fn compute_pinned_outline(sampler: &GridSampler) -> Vec<DVec2> {
    let pinned_corners = SQUARE.map(|corner| {
        let position = sampler.image_transform.image_from_upright * corner.extend(1.0);
        position.truncate() / position.z
    });
    clip::to_convex(&pinned_corners, &SQUARE)
        .into_iter()
        .filter_map(|position| unproject_image_position(sampler, position))
        .collect()
}

/// Maps a normalized position in an uncalibrated projector's image to wall UV coordinates. Returns
/// `None` if the position is beyond the horizon of the corner pin's homography.
fn unproject_image_position(sampler: &GridSampler, image_position: DVec2) -> Option<DVec2> {
    let upright = sampler.image_transform.image_from_upright.inverse() * image_position.extend(1.0);
    (upright.z > 0.0).then(|| sampler.uv_limits().point(upright.truncate() / upright.z))
}

/// Returns the outline of the grid points that lie inside the projector's image.
fn trace_calibrated_outline(sampler: &GridSampler) -> Vec<DVec2> {
    let sample_visible_uv = |x, y| {
        let sample = sampler.sample(uvec2(x, y))?;
        let position = sampler.compute_image_position(&sample);
        let is_visible = (position.truncate() / position.z - 0.5).abs().max_element() < 0.5 + 1e-6;
        is_visible.then_some(sample.uv)
    };
    let sample_row = |y| (0..sampler.size.x).filter_map(move |x| sample_visible_uv(x, y));
    let mut visible_rows = (0..sampler.size.y).filter(|&y| sample_row(y).next().is_some());
    let Some(first_y) = visible_rows.next() else { return Vec::new() };
    let Some(last_y) = visible_rows.next_back() else { return Vec::new() };

    let subsample_row = |y| {
        let row: Vec<DVec2> = sample_row(y).collect();
        spread_indices(row.len() as u32 - 1).map(move |index| row[index as usize])
    };
    let side_rows = || spread_indices(last_y - first_y).map(|offset| sample_row(first_y + offset));
    let boundary = subsample_row(first_y)
        .chain(side_rows().filter_map(|mut row| row.next_back()))
        .chain(subsample_row(last_y).rev())
        .chain(side_rows().rev().filter_map(|mut row| row.next()));
    remove_collinear_vertices(boundary)
}

/// Returns evenly spaced indices from 0 to `max_index`, inclusive.
fn spread_indices(max_index: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..=OUTLINE_SEGMENT_COUNT).map(move |step| step * max_index / OUTLINE_SEGMENT_COUNT)
}

fn remove_collinear_vertices(vertices: impl Iterator<Item = DVec2>) -> Vec<DVec2> {
    let mut polygon: Vec<DVec2> = Vec::new();
    for next in vertices {
        if let [.., previous, current] = polygon[..]
            && (current - previous).perp_dot(next - previous).abs()
                <= 1e-5 * previous.distance(next)
        {
            polygon.pop();
        }
        polygon.push(next);
    }
    polygon
}

/// Tests whether `point` is inside `polygon` by the even-odd rule.
fn polygon_contains(polygon: &[DVec2], point: DVec2) -> bool {
    let crossings = clip::edges(polygon).filter(|&(start, end)| {
        let spans_scanline = (start.y > point.y) != (end.y > point.y);
        spans_scanline && ((end - start).perp_dot(point - start) > 0.0) == (end.y > start.y)
    });
    crossings.count() % 2 == 1
}
