//! An 8-wide bounding volume hierarchy (BVH), for coarse frustum culling and ray casting on the CPU.
//!
//! Objects are sorted so that every node covers one contiguous range of them. A node inside a
//! frustum therefore has a constant cost, and culling time depends on the frustum's boundary, not
//! on its content. The GPU then tests each object of the visible ranges (`shaders/gpu_culling.wgsl`).

mod node;
mod spatial_sort;
#[cfg(test)]
mod tests;

use std::ops::Range;

use cave_geometry::{Aabb, Frustum};
use glam::{DVec3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::node::{BRANCHING_FACTOR, Node};
use self::spatial_sort::MIN_PARALLEL_ITEMS;
pub(crate) use self::spatial_sort::{compute_size_class, sort_spatially};
use crate::bulk_data::SharedArray;
use crate::load_guard::reserve_memory;

/// Limits the reciprocal of a ray's direction, so that axis-parallel rays produce no NaN.
const MAX_INVERSE_DIRECTION: f32 = 1e20;

/// A bounding volume hierarchy over static objects, with `LEAF_SIZE` objects in each leaf.
#[derive(Serialize, Deserialize)]
pub struct Bvh<const LEAF_SIZE: usize = 32> {
    /// Level 0 holds the boxes of the leaves, and the last level holds the root's children.
    /// Lane `l` of node `n` bounds node `8n + l` of the level below.
    levels: Vec<SharedArray<Node>>,
    object_count: usize,
}

struct ObjectCenter {
    position: Vec3,
    object: u32,
}

/// A subtree that a ray enters and that has not been traversed yet.
struct PendingSubtree {
    entry_distance: f32,
    /// Zero for a leaf; otherwise one more than the level of the subtree's root node.
    height: usize,
    index: usize,
}

impl<const LEAF_SIZE: usize> Bvh<LEAF_SIZE> {
    /// Builds the hierarchy over the objects `0..object_count`.
    ///
    /// Also returns the object indices in sorted order. Every range that the hierarchy reports
    /// indexes into that list.
    pub fn build(
        object_count: usize,
        get_bounds: impl Fn(usize) -> Aabb + Sync,
    ) -> (Self, Vec<u32>) {
        let leaf_bytes = object_count / LEAF_SIZE * 2 * size_of::<Aabb>();
        reserve_memory("the BVH", object_count * size_of::<ObjectCenter>() + leaf_bytes);
        let mut centers: Vec<_> = (0..object_count)
            .into_par_iter()
            .with_min_len(MIN_PARALLEL_ITEMS)
            .map(|object| ObjectCenter {
                position: get_bounds(object).center().as_vec3(),
                object: object as u32,
            })
            .collect();
        sort_spatially(&mut centers, LEAF_SIZE, |center| center.position);
        let sorted_objects: Vec<_> = centers.into_iter().map(|center| center.object).collect();

        let mut boxes: Vec<_> = sorted_objects
            .par_chunks(LEAF_SIZE)
            .with_min_len(MIN_PARALLEL_ITEMS / LEAF_SIZE)
            .map(|leaf| merge_boxes(leaf.iter().map(|&object| get_bounds(object as usize))))
            .collect();
        let mut levels: Vec<SharedArray<Node>> = Vec::new();
        while !boxes.is_empty() {
            levels.push(boxes.chunks(BRANCHING_FACTOR).map(Node::new).collect());
            if boxes.len() <= BRANCHING_FACTOR {
                break;
            }
            boxes = boxes
                .chunks(BRANCHING_FACTOR)
                .map(|children| merge_boxes(children.iter().copied()))
                .collect();
        }
        (Self { levels, object_count }, sorted_objects)
    }

    /// Returns the largest number of ranges that [`Self::cull`] can produce.
    pub fn max_range_count(&self) -> usize {
        self.object_count.div_ceil(2 * LEAF_SIZE)
    }

    /// Replaces `visible_ranges` with the ranges that may be visible in any of `frusta`.
    /// They are in ascending order, and adjacent ranges are merged.
    pub fn cull(&self, frusta: &[Frustum], visible_ranges: &mut Vec<Range<u32>>) {
        visible_ranges.clear();
        self.visit_visible_ranges(frusta, |range, _| match visible_ranges.last_mut() {
            Some(previous) if previous.end == range.start => previous.end = range.end,
            _ => visible_ranges.push(range),
        });
    }

    /// Calls `visit(range, is_contained)` for each range that may be visible, in ascending order.
    /// `is_contained` is true if the range lies entirely inside one frustum.
    ///
    /// Returns the number of boxes that were tested.
    pub fn visit_visible_ranges(
        &self,
        frusta: &[Frustum],
        mut visit: impl FnMut(Range<u32>, bool),
    ) -> usize {
        match self.levels.len().checked_sub(1) {
            Some(root_level) => self.visit_node(root_level, 0, frusta, &mut visit),
            None => 0,
        }
    }

    /// Calls `test_leaf(range, max_distance)` for each leaf whose box the ray enters within
    /// `max_distance`, visiting nearer children first. Distances are in multiples of `direction`.
    ///
    /// `test_leaf` reduces `max_distance` when it finds a hit, which prunes the remaining leaves.
    pub fn cast_ray(
        &self,
        origin: DVec3,
        direction: DVec3,
        max_distance: &mut f64,
        mut test_leaf: impl FnMut(Range<u32>, &mut f64),
    ) {
        if self.object_count == 0 {
            return;
        }
        let limit = Vec3::splat(MAX_INVERSE_DIRECTION);
        let inverse_direction = direction.as_vec3().recip().clamp(-limit, limit);
        let mut stack =
            vec![PendingSubtree { entry_distance: 0.0, height: self.levels.len(), index: 0 }];
        while let Some(PendingSubtree { entry_distance, height, index }) = stack.pop() {
            if f64::from(entry_distance) > *max_distance {
                continue;
            }
            let Some(level) = height.checked_sub(1) else {
                test_leaf(self.object_range(index, LEAF_SIZE), max_distance);
                continue;
            };
            let intervals =
                self.levels[level][index].intersect_ray(origin.as_vec3(), inverse_direction);
            let first_child = stack.len();
            for lane in 0..self.count_children(level, index) {
                if intervals.entries[lane] <= intervals.exits[lane] {
                    stack.push(PendingSubtree {
                        entry_distance: intervals.entries[lane],
                        height: level,
                        index: index * BRANCHING_FACTOR + lane,
                    });
                }
            }
            // The nearest child goes last, so that it is popped first.
            stack[first_child..]
                .sort_by(|left, right| right.entry_distance.total_cmp(&left.entry_distance));
        }
    }

    /// Returns the number of objects that one lane of a node at `level` covers.
    fn objects_per_child(level: usize) -> usize {
        LEAF_SIZE * BRANCHING_FACTOR.pow(level as u32)
    }

    fn count_children(&self, level: usize, node_index: usize) -> usize {
        let children_in_level = self.object_count.div_ceil(Self::objects_per_child(level));
        BRANCHING_FACTOR.min(children_in_level - node_index * BRANCHING_FACTOR)
    }

    fn object_range(&self, child_index: usize, objects_per_child: usize) -> Range<u32> {
        let start = child_index * objects_per_child;
        let end = self.object_count.min(start + objects_per_child);
        start as u32..end as u32
    }

    /// Visits the visible ranges below one node, and returns the number of boxes tested.
    fn visit_node(
        &self,
        level: usize,
        node_index: usize,
        frusta: &[Frustum],
        visit: &mut impl FnMut(Range<u32>, bool),
    ) -> usize {
        let masks = self.levels[level][node_index].test_frusta(frusta);
        let objects_per_child = Self::objects_per_child(level);
        let child_count = self.count_children(level, node_index);
        let mut tested_count = child_count;
        for lane in (0..child_count).filter(|lane| masks.visible >> lane & 1 == 1) {
            let child_index = node_index * BRANCHING_FACTOR + lane;
            let is_contained = masks.contained >> lane & 1 == 1;
            if level > 0 && !is_contained {
                tested_count += self.visit_node(level - 1, child_index, frusta, visit);
            } else {
                visit(self.object_range(child_index, objects_per_child), is_contained);
            }
        }
        tested_count
    }
}

fn merge_boxes(boxes: impl Iterator<Item = Aabb>) -> Aabb {
    boxes.fold(Aabb::EMPTY, Aabb::union)
}
