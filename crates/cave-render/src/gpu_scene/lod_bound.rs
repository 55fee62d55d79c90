//! The CPU's conservative test of whether coarser geometry replaces some objects.

use cave_geometry::{Similarity, Sphere};
use cave_scene::{HierarchyQuery, ParentLod, compute_max_scale};
use glam::{DAffine3, Vec4Swizzles};

/// The GPU selects levels in `f32`, so objects are needed from this fraction of the allowed error on.
const MIN_RELATIVE_ERROR: f64 = 0.99;
/// LOD spheres grow by this fraction of their coordinates, for the same reason.
const POSITION_TOLERANCE: f64 = 1e-5;

/// Bounds the parents of some objects in world space. The objects are not drawn where its error is
/// allowed.
#[derive(Clone, Copy)]
pub(crate) struct LodBound {
    pub sphere: Sphere,
    /// In metres.
    pub error: f64,
}

impl LodBound {
    pub fn from_parent(parent: ParentLod, world_from_mesh: &DAffine3) -> Self {
        let scale = compute_max_scale(world_from_mesh.matrix3);
        let center = world_from_mesh.transform_point3(parent.sphere.xyz().into());
        let sphere = Sphere { center, radius: scale * f64::from(parent.sphere.w) };
        Self { sphere, error: scale * f64::from(parent.error) }
    }

    /// `bounds` must not be empty.
    pub fn enclose(bounds: impl Iterator<Item = Self> + Clone) -> Self {
        Self {
            sphere: Sphere::around_spheres(bounds.clone().map(|bound| bound.sphere)),
            error: bounds.map(|bound| bound.error).fold(0.0, f64::max),
        }
    }

    pub fn transform(&self, transform: &Similarity) -> Self {
        let center = transform.transform_point(self.sphere.center);
        let sphere = Sphere { center, radius: transform.scale * self.sphere.radius };
        Self { sphere, error: transform.scale * self.error }
    }

    /// Returns the factor by which the query's errors must grow until the objects are not needed.
    /// They are needed if it exceeds 1.
    pub fn compute_priority(&self, query: &HierarchyQuery) -> f64 {
        let Sphere { center, radius } = self.sphere;
        let tolerance = POSITION_TOLERANCE * (center.abs().element_sum() + radius);
        let distance = (center.distance(query.head_position) - radius - tolerance).max(0.0);
        let allowed_error = query.lod_error_floor + query.lod_error_per_metre * distance;
        self.error / (MIN_RELATIVE_ERROR * allowed_error).max(f64::MIN_POSITIVE)
    }
}
