//! A BVH node: eight bounding boxes that are tested together with SIMD instructions.

use bytemuck::{Pod, Zeroable};
use cave_geometry::{Aabb, Frustum};
use glam::{DVec3, Vec3};
use wide::f32x8;

/// The number of children of a node. Each occupies one SIMD lane.
pub(super) const BRANCHING_FACTOR: usize = 8;
/// Boxes grow by this fraction of their distance from the origin, which covers `f32` rounding.
const RELATIVE_PADDING: f64 = 2e-6;

/// The bounding boxes of a node's children, indexed by axis and then by lane.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Node {
    center: [f32x8; 3],
    half_extent: [f32x8; 3],
}

/// The ray parameters at which a ray enters and exits each lane's box. It misses if entry > exit.
pub(super) struct RayIntervals {
    pub entries: [f32; BRANCHING_FACTOR],
    pub exits: [f32; BRANCHING_FACTOR],
}

/// The result of a frustum test, with one bit for each lane.
pub(super) struct VisibilityMasks {
    /// The boxes that intersect at least one frustum.
    pub visible: u32,
    /// The boxes that lie entirely inside one frustum.
    pub contained: u32,
}

impl Node {
    /// Packs up to [`BRANCHING_FACTOR`] boxes. Unused lanes are zero.
    pub fn new(boxes: &[Aabb]) -> Self {
        Self {
            center: pack_lanes(boxes, Aabb::center),
            half_extent: pack_lanes(boxes, compute_padded_half_extent),
        }
    }

    /// Intersects a ray with every box by the slab method.
    #[inline]
    pub fn intersect_ray(&self, origin: Vec3, inverse_direction: Vec3) -> RayIntervals {
        let mut entry = f32x8::ZERO;
        let mut exit = f32x8::splat(f32::INFINITY);
        for axis in 0..3 {
            let slab_center = (self.center[axis] - origin[axis]) * inverse_direction[axis];
            let slab_half_width = self.half_extent[axis] * inverse_direction[axis].abs()
                + slab_center.abs() * RELATIVE_PADDING as f32;
            entry = entry.max(slab_center - slab_half_width);
            exit = exit.min(slab_center + slab_half_width);
        }
        RayIntervals { entries: entry.to_array(), exits: exit.to_array() }
    }

    /// Tests every box against the planes of every frustum.
    #[inline]
    pub fn test_frusta(&self, frusta: &[Frustum]) -> VisibilityMasks {
        let mut masks = VisibilityMasks { visible: 0, contained: 0 };
        for frustum in frusta {
            // These accumulate sign bits: a negative distance to any plane sets its lane's bit.
            let mut outside = f32x8::ZERO;
            let mut not_contained = f32x8::ZERO;
            for plane in frustum.planes.iter().filter(|plane| plane.offset.is_finite()) {
                let normal = plane.normal.as_vec3();
                let offset = plane.offset + RELATIVE_PADDING * plane.offset.abs();
                let distance = dot_lanes(&self.center, normal) + offset as f32;
                let projected_radius = dot_lanes(&self.half_extent, normal.abs());
                outside |= distance + projected_radius;
                not_contained |= distance - projected_radius;
            }
            masks.visible |= !outside.to_bitmask();
            masks.contained |= !not_contained.to_bitmask();
        }
        masks
    }
}

fn compute_padded_half_extent(bounds: &Aabb) -> DVec3 {
    bounds.size() / 2.0 + RELATIVE_PADDING * (bounds.center().length() + bounds.size().length())
}

/// Transposes one vector for each box into one SIMD register for each axis.
fn pack_lanes(boxes: &[Aabb], get_vector: fn(&Aabb) -> DVec3) -> [f32x8; 3] {
    let mut lanes_by_axis = [[0.0; BRANCHING_FACTOR]; 3];
    for (lane, bounds) in boxes.iter().enumerate() {
        let vector = get_vector(bounds).as_vec3();
        for (axis, lanes) in lanes_by_axis.iter_mut().enumerate() {
            lanes[lane] = vector[axis];
        }
    }
    lanes_by_axis.map(f32x8::from_array)
}

#[inline]
fn dot_lanes(lanes: &[f32x8; 3], vector: Vec3) -> f32x8 {
    lanes[0] * vector.x + lanes[1] * vector.y + lanes[2] * vector.z
}
