//! The LOD hierarchy: binary trees over the parts of a scene, in which a distant subtree is drawn as
//! one *aggregate* of splats. Each tree has parts of similar size, so that small parts merge early.

use std::ops::Range;

use cave_geometry::{Aabb, Containment, Frustum};
use glam::DVec3;
use serde::{Deserialize, Serialize};

/// The GPU selects proxies in `f32`. The CPU skips the objects that they replace only beyond this
/// multiple of their error.
const PROXY_ERROR_MARGIN: f64 = 1.01;

/// An aggregate that is seen edge-on may have this multiple of the allowed error, so that its cells
/// keep their area on the screen. A plain would otherwise cost ever more towards the horizon.
const MAX_GRAZING_ERROR_FACTOR: f64 = 2.0;

/// The trees of a scene, without its animated and very large objects.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LodHierarchy {
    /// The indices of its objects in the scene. Queries refer to positions in this list.
    pub object_order: Vec<u32>,
    pub(super) roots: Vec<Node>,
    pub(super) node_count: usize,
}

/// What a camera needs from the hierarchy. The levels do not depend on `frusta`.
#[derive(Clone, Copy, Default)]
pub struct HierarchyQuery<'a> {
    /// An object must intersect one of them, unless there are none.
    pub frusta: &'a [Frustum],
    /// The position from which distances are measured.
    pub head_position: DVec3,
    /// The LOD error in metres that is allowed at any distance.
    pub lod_error_floor: f64,
    /// The additional LOD error that is allowed for each metre of distance.
    pub lod_error_per_metre: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Node {
    /// Contains every level of every object below it, and their LOD spheres.
    pub bounds: Aabb,
    /// The objects that draw the parts' proxies.
    pub proxy_objects: Range<u32>,
    /// The parts' other objects.
    pub other_objects: Range<u32>,
    /// The LOD error in metres from which all parts are drawn as proxies.
    pub proxy_error: f64,
    pub aggregate: Option<Aggregate>,
    /// There are two, or none.
    pub children: Vec<Self>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Aggregate {
    pub object: u32,
    /// In metres.
    pub error: f64,
    /// The areas of the faces of the parts' bounding box, relative to the largest one.
    pub face_areas: DVec3,
}

impl HierarchyQuery<'_> {
    /// Returns whether the frusta do not exclude `bounds`.
    pub fn may_see_box(&self, bounds: &Aabb) -> bool {
        let mut containments = self.frusta.iter().map(|frustum| frustum.classify_box(bounds));
        self.frusta.is_empty() || containments.any(|result| result != Containment::Outside)
    }
}

impl Aggregate {
    /// Returns the factor for the allowed error, for a view along the unit vector `direction`.
    fn compute_grazing_factor(&self, direction: DVec3) -> f64 {
        let foreshortening = direction.abs().dot(self.face_areas);
        foreshortening.sqrt().recip().clamp(1.0, MAX_GRAZING_ERROR_FACTOR)
    }
}

impl LodHierarchy {
    /// Returns the largest number of ranges that [`Self::visit_selected_ranges`] can produce.
    pub fn max_range_count(&self) -> usize {
        2 * self.node_count
    }

    /// Calls `visit` with ranges of `object_order` that contain all objects which `query` may draw.
    /// No aggregate replaces any of the sorted `overridden_objects`.
    pub fn visit_selected_ranges(
        &self,
        query: &HierarchyQuery,
        overridden_objects: &[u32],
        mut visit: impl FnMut(Range<u32>),
    ) {
        let mut stack = Vec::from_iter(self.roots.iter().map(|root| (root, query.frusta)));
        while let Some((node, mut frusta)) = stack.pop() {
            let containments = frusta.iter().map(|frustum| frustum.classify_box(&node.bounds));
            match containments.min_by_key(|&containment| containment as u8) {
                Some(Containment::Outside) => continue,
                Some(Containment::Inside) => frusta = &[],
                Some(Containment::Intersecting) | None => {}
            }
            let nearest_point = query.head_position.max(node.bounds.min).min(node.bounds.max);
            let distance = nearest_point.distance(query.head_position);
            let distance_error = query.lod_error_per_metre * distance;
            let max_error = query.lod_error_floor + distance_error;
            let direction = (node.bounds.center() - query.head_position).normalize_or_zero();
            if let Some(aggregate) = node.aggregate
                && aggregate.error
                    <= query.lod_error_floor
                        + distance_error * aggregate.compute_grazing_factor(direction)
                && !contains_any(&node.proxy_objects, overridden_objects)
            {
                visit(aggregate.object..aggregate.object + 1);
            } else if node.children.is_empty() {
                visit(node.proxy_objects.clone());
                if max_error < PROXY_ERROR_MARGIN * node.proxy_error {
                    visit(node.other_objects.clone());
                }
            } else {
                stack.extend(node.children.iter().map(|child| (child, frusta)));
            }
        }
    }
}

fn contains_any(range: &Range<u32>, sorted_values: &[u32]) -> bool {
    let index = sorted_values.partition_point(|&value| value < range.start);
    sorted_values.get(index).is_some_and(|value| range.contains(value))
}
