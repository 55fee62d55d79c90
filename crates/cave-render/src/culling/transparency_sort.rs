//! Sorts alpha-blended objects back to front. The order depends on the head position alone, so all
//! walls blend in the same order.

use std::cmp::Reverse;
use std::ops::Range;

use cave_geometry::Aabb;
use cave_scene::HierarchyQuery;
use glam::DVec3;

use crate::gpu_scene::TransparentObject;
use crate::shader_types::Side;

/// An entry has an object index below this bit, and a [`Side`] from this bit on.
const SIDE_SHIFT: u32 = 30;

/// The transparent draws of one view group, back to front.
#[derive(Default)]
pub(crate) struct SortedDrawList {
    entries: Vec<u32>,
    batch_ranges: Vec<SortedBatchRange>,
    /// Scratch space, which is kept to avoid an allocation in each frame.
    sort_keys: Vec<SortKey>,
}

/// Consecutive entries that belong to the same batch.
#[derive(Debug, PartialEq)]
pub(crate) struct SortedBatchRange {
    pub batch_index: usize,
    pub entries: Range<u32>,
}

/// Distances are the bits of squared `f64` distances from the head, which order like their values.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    /// Measured to the nearest point of the box, so that a large object is in front of a small one
    /// that is just behind it.
    nearest_distance: Reverse<u64>,
    center_distance: Reverse<u64>,
    /// The index among the transparent objects, which makes the order total.
    index: usize,
}

impl SortedDrawList {
    /// Returns one packed object index and side for each draw.
    pub fn entries(&self) -> &[u32] {
        &self.entries
    }

    pub fn batch_ranges(&self) -> &[SortedBatchRange] {
        &self.batch_ranges
    }

    /// Replaces the list with those of `objects` that have one of `indices`, and that `query` may see.
    pub fn sort_objects(
        &mut self,
        objects: &[TransparentObject],
        indices: impl IntoIterator<Item = usize>,
        query: &HierarchyQuery,
    ) {
        let head_position = query.head_position;
        self.sort_keys.clear();
        for index in indices {
            let bounds = objects[index].drawn_object().world_bounds;
            if query.may_see_box(&bounds) {
                self.sort_keys.push(SortKey::new(&bounds, head_position, index));
            }
        }
        self.sort_keys.sort_unstable();

        self.entries.clear();
        self.batch_ranges.clear();
        for key in &self.sort_keys {
            let object = &objects[key.index];
            let sides: &[Side] =
                if object.is_double_sided { &[Side::Back, Side::Front] } else { &[Side::Both] };
            let start = self.entries.len() as u32;
            let object_index = object.drawn_object().object_index;
            self.entries.extend(sides.iter().map(|&side| pack_entry(object_index, side)));
            let end = self.entries.len() as u32;
            match self.batch_ranges.last_mut() {
                Some(range) if range.batch_index == object.batch_index => range.entries.end = end,
                _ => self.batch_ranges.push(SortedBatchRange {
                    batch_index: object.batch_index,
                    entries: start..end,
                }),
            }
        }
    }
}

impl SortKey {
    fn new(bounds: &Aabb, head_position: DVec3, index: usize) -> Self {
        let distance_to = |point: DVec3| Reverse(point.distance_squared(head_position).to_bits());
        Self {
            nearest_distance: distance_to(head_position.clamp(bounds.min, bounds.max)),
            center_distance: distance_to(bounds.min.midpoint(bounds.max)),
            index,
        }
    }
}

fn pack_entry(object_index: u32, side: Side) -> u32 {
    (side as u32) << SIDE_SHIFT | object_index
}

#[cfg(test)]
mod tests {
    use glam::dvec3;

    use super::*;

    /// Returns a single-sided square that faces the origin from `distance` along -Z.
    fn create_square(
        object_index: u32,
        center_x: f64,
        distance: f64,
        side: f64,
    ) -> TransparentObject {
        let center = dvec3(center_x, 0.0, -distance);
        let half_extent = dvec3(side, side, 0.0) / 2.0;
        let bounds = Aabb { min: center - half_extent, max: center + half_extent };
        TransparentObject {
            object_index,
            batch_index: 0,
            is_double_sided: false,
            mesh_bounds: bounds,
            world_bounds: bounds,
            proxy_bound: None,
            moved_copy: None,
        }
    }

    fn sort_from_origin(objects: &[TransparentObject]) -> SortedDrawList {
        let mut list = SortedDrawList::default();
        list.sort_objects(objects, 0..objects.len(), &HierarchyQuery::default());
        list
    }

    #[test]
    fn objects_are_sorted_back_to_front() {
        let objects = [
            create_square(0, 0.0, 2.0, 1.0),
            create_square(1, 0.0, 3.0, 1.0),
            create_square(2, 0.0, 1.0, 1.0),
        ];
        assert_eq!(sort_from_origin(&objects).entries(), [1, 0, 2]);
    }

    #[test]
    fn large_object_with_a_distant_center_is_in_front_of_a_small_one_behind_it() {
        let objects = [create_square(0, 9.0, 1.0, 20.0), create_square(1, 0.0, 1.1, 0.1)];
        assert_eq!(sort_from_origin(&objects).entries(), [1, 0]);
    }

    #[test]
    fn back_faces_precede_front_faces() {
        let object = TransparentObject { is_double_sided: true, ..create_square(7, 0.0, 1.0, 1.0) };
        let expected = [pack_entry(7, Side::Back), pack_entry(7, Side::Front)];
        assert_eq!(sort_from_origin(&[object]).entries(), expected);
    }

    #[test]
    fn consecutive_entries_of_a_batch_share_a_range() {
        let objects = [
            create_square(0, 0.0, 3.0, 1.0),
            create_square(1, 0.0, 2.0, 1.0),
            TransparentObject { batch_index: 5, ..create_square(2, 0.0, 1.0, 1.0) },
        ];
        let expected = [
            SortedBatchRange { batch_index: 0, entries: 0..2 },
            SortedBatchRange { batch_index: 5, entries: 2..3 },
        ];
        assert_eq!(sort_from_origin(&objects).batch_ranges(), expected);
    }
}
