//! Splits a curved screen into facets, each of which one perspective view can cover from any
//! viewer position.

use cave_geometry::{Rectangle, Slab};
use glam::{DMat2, DVec2, DVec3};

use super::error::WarpError;
use super::{Facet, Triangle, WarpVertex};

/// A facet's maximum depth for each metre of distance from the head's rest position, which
/// corresponds to 43° of a cylinder. Deeper facets blur when the viewer comes close.
const MAX_DEPTH_RATIO: f64 = 0.07;
/// The recursion limit, which allows at most 16 facets.
const MAX_SPLIT_DEPTH: u32 = 4;
/// The views of curved facets are resampled, so they have this many times the pixels on each axis.
const SUPERSAMPLING_FACTOR: f64 = 1.2;
/// The weight of a half's size, relative to its depth, in the cost of a split. Sliver triangles
/// along the split can leave a half as deep as the whole, so depth alone may not decide.
const SIZE_COST_WEIGHT: f64 = 0.01;
/// A facet is enlarged to this UV range, since texture filtering reads slightly beyond its edge.
const PADDED_UV_MIN: DVec2 = DVec2::splat(-0.004);
const PADDED_UV_MAX: DVec2 = DVec2::splat(1.004);

/// Returns the single facet of a screen whose triangles all lie in the rectangle `front`.
pub(super) fn create_planar_facet(
    front: Rectangle,
    vertices: &[WarpVertex],
    triangles: &[Triangle],
) -> Facet {
    Facet {
        slab: Slab { front, depth: 0.0 },
        indices: 0..3 * triangles.len() as u32,
        image_spans: compute_image_spans(vertices, triangles, |vertex| vertex.uv.as_dvec2()),
    }
}

/// Splits a screen into facets, and reorders `triangles` so that each facet's are contiguous.
pub(super) fn split_into_facets(
    vertices: &[WarpVertex],
    triangles: &mut [Triangle],
    head: DVec3,
) -> Result<Vec<Facet>, WarpError> {
    let mut splitter = FacetSplitter { vertices, head, facets: Vec::new() };
    splitter.split_recursively(triangles, MAX_SPLIT_DEPTH)?;
    Ok(splitter.facets)
}

struct FacetSplitter<'a> {
    vertices: &'a [WarpVertex],
    head: DVec3,
    facets: Vec<Facet>,
}

impl FacetSplitter<'_> {
    fn split_recursively(
        &mut self,
        triangles: &mut [Triangle],
        remaining_depth: u32,
    ) -> Result<(), WarpError> {
        let slab = self.fit_slab(triangles).ok_or(WarpError::DegenerateScreen)?;
        let head_distance = slab.front.point(DVec2::splat(0.5)).distance(self.head);
        if remaining_depth > 0
            && slab.depth > MAX_DEPTH_RATIO * head_distance
            && let Some(axis) = self.choose_split_axis(triangles, &slab.front)
        {
            let first_count = self.partition_triangles(triangles, &slab.front, axis);
            let (first_half, second_half) = triangles.split_at_mut(first_count);
            self.split_recursively(first_half, remaining_depth - 1)?;
            return self.split_recursively(second_half, remaining_depth - 1);
        }
        self.push_facet(slab, triangles);
        Ok(())
    }

    /// Returns the axis of `front`, 0 for X or 1 for Y, along which a split costs less. Returns
    /// `None` if both splits leave a half without area. This reorders `triangles`.
    fn choose_split_axis(&self, triangles: &mut [Triangle], front: &Rectangle) -> Option<usize> {
        let horizontal_cost = self.compute_split_cost(triangles, front, 0);
        let vertical_cost = self.compute_split_cost(triangles, front, 1);
        if !horizontal_cost.min(vertical_cost).is_finite() {
            return None;
        }
        Some(if vertical_cost < horizontal_cost { 1 } else { 0 })
    }

    fn compute_split_cost(
        &self,
        triangles: &mut [Triangle],
        front: &Rectangle,
        axis: usize,
    ) -> f64 {
        let first_count = self.partition_triangles(triangles, front, axis);
        let (first_half, second_half) = triangles.split_at(first_count);
        let compute_cost = |half| match self.fit_slab(half) {
            Some(slab) => slab.depth + SIZE_COST_WEIGHT * slab.front.size().max_element(),
            None => f64::INFINITY,
        };
        compute_cost(first_half) + compute_cost(second_half)
    }

    /// Sorts `triangles` by their centroids along an axis of `front`, and returns how many lie
    /// before the rectangle's centre.
    fn partition_triangles(
        &self,
        triangles: &mut [Triangle],
        front: &Rectangle,
        axis: usize,
    ) -> usize {
        let project_centroid = |triangle: &Triangle| {
            let centroid = self.get_corners(triangle).iter().sum::<DVec3>() / 3.0;
            front.local(centroid)[axis]
        };
        triangles.sort_by(|left, right| project_centroid(left).total_cmp(&project_centroid(right)));
        triangles.partition_point(|triangle| project_centroid(triangle) < front.size()[axis] / 2.0)
    }

    /// Returns the bounding slab of `triangles`, oriented by their area-weighted mean normal.
    fn fit_slab(&self, triangles: &[Triangle]) -> Option<Slab> {
        let compute_normal_towards_head = |[first, second, third]: [DVec3; 3]| {
            let normal = (second - first).cross(third - first);
            if normal.dot(self.head - first) < 0.0 { -normal } else { normal }
        };
        let corners = || triangles.iter().map(|triangle| self.get_corners(triangle));
        let normal_sum: DVec3 = corners().map(compute_normal_towards_head).sum();
        // The bias gives a direction to a full cylinder, whose normals cancel out.
        Slab::round(corners().flatten(), normal_sum + DVec3::Z * 1e-12)
    }

    fn get_corners(&self, triangle: &Triangle) -> [DVec3; 3] {
        triangle.map(|index| self.vertices[index as usize].point.as_dvec3())
    }

    fn push_facet(&mut self, slab: Slab, triangles: &[Triangle]) {
        let front = slab.front.part(PADDED_UV_MIN, PADDED_UV_MAX);
        let first_index = self.facets.last().map_or(0, |facet| facet.indices.end);
        let image_spans = compute_image_spans(self.vertices, triangles, |vertex| {
            front.local(vertex.point.as_dvec3()).truncate() / front.size()
        });
        self.facets.push(Facet {
            slab: Slab { front, ..slab },
            indices: first_index..first_index + 3 * triangles.len() as u32,
            image_spans: image_spans.map(|span| span * SUPERSAMPLING_FACTOR),
        });
    }
}

/// Returns the area-weighted mean absolute derivatives of the image position with respect to U
/// and to V, where `get_uv` gives a vertex's coordinates in the facet.
fn compute_image_spans(
    vertices: &[WarpVertex],
    triangles: &[Triangle],
    get_uv: impl Fn(&WarpVertex) -> DVec2,
) -> [DVec2; 2] {
    let image_position =
        |vertex: &WarpVertex| (vertex.image.truncate() / vertex.image.z).as_dvec2();
    let mut jacobian_sum = DMat2::ZERO;
    let mut area_sum = f64::MIN_POSITIVE;
    for triangle in triangles {
        let [first, second, third] = triangle.map(|index| &vertices[index as usize]);
        let first_edge = get_uv(second) - get_uv(first);
        let second_edge = get_uv(third) - get_uv(first);
        // The adjugate is the inverse times the determinant, which provides the area weight.
        let adjugate =
            DMat2::from_cols_array(&[second_edge.y, -first_edge.y, -second_edge.x, first_edge.x]);
        let image_edges = DMat2::from_cols(
            image_position(second) - image_position(first),
            image_position(third) - image_position(first),
        );
        jacobian_sum += (image_edges * adjugate).abs();
        area_sum += first_edge.perp_dot(second_edge).abs();
    }
    [jacobian_sum.x_axis / area_sum, jacobian_sum.y_axis / area_sum]
}
