//! The CPU's record of an alpha-blended object, which the transparency sort reads.

use cave_geometry::Aabb;

use super::lod_bound::LodBound;

pub(crate) struct TransparentObject {
    pub object_index: u32,
    pub batch_index: usize,
    /// If true, its back faces are drawn before its front faces.
    pub is_double_sided: bool,
    pub mesh_bounds: Aabb,
    pub world_bounds: Aabb,
    /// From where an opaque proxy replaces it, if it has one.
    pub proxy_bound: Option<LodBound>,
    /// The copy that replaces it while the application moves its part.
    pub moved_copy: Option<DrawnObject>,
}

#[derive(Clone, Copy)]
pub(crate) struct DrawnObject {
    pub object_index: u32,
    pub world_bounds: Aabb,
}

impl TransparentObject {
    /// Returns the moved copy if there is one, and otherwise the object itself.
    pub fn drawn_object(&self) -> DrawnObject {
        self.moved_copy.unwrap_or(DrawnObject {
            object_index: self.object_index,
            world_bounds: self.world_bounds,
        })
    }
}
