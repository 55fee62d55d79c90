//! Maps the parts that an application hides, isolates, colours or moves to objects on the GPU.

use std::ops::Range;

use cave_scene::{ColorOverride, Part, PartOverride, PartTable, RenderScene};

use super::page_index::ObjectSet;
use crate::gpu::Gpu;

pub(super) struct PartOverrides {
    parts: PartTable,
    /// For each object of the source model, its index in the GPU's object table.
    gpu_indices: Vec<u32>,
    /// The additional objects that preparation made by splitting meshes. They are sorted.
    split_objects: Vec<SplitObject>,
    /// The overrides that the GPU has.
    applied: Vec<PartOverride>,
    /// The GPU indices of the objects of `applied`. They are sorted.
    overridden_objects: Vec<u32>,
    /// Those of them that are hidden, isolated or moved.
    changed_casters: Vec<u32>,
    object_count: usize,
    /// A copy of the GPU's colour overrides, which is allocated for the first override.
    color_overrides: Vec<ColorOverride>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SplitObject {
    /// The object of the source model that it is a fragment of.
    source_index: u32,
    gpu_index: u32,
}

impl PartOverrides {
    /// `object_order` has the indices of all of the scene's objects, in the GPU's order.
    pub fn new(scene: &RenderScene, object_order: &[u32]) -> Self {
        let mut gpu_indices = vec![0; scene.objects.len()];
        for (gpu_index, &object_index) in (0..).zip(object_order) {
            gpu_indices[object_index as usize] = gpu_index;
        }
        let mut split_objects: Vec<_> = scene
            .split_object_sources
            .iter()
            .zip(gpu_indices.split_off(scene.source_object_count))
            .map(|(&source_index, gpu_index)| SplitObject { source_index, gpu_index })
            .collect();
        split_objects.sort_unstable();
        Self {
            parts: scene.parts.clone(),
            gpu_indices,
            split_objects,
            applied: Vec::new(),
            overridden_objects: Vec::new(),
            changed_casters: Vec::new(),
            object_count: object_order.len(),
            color_overrides: Vec::new(),
        }
    }

    /// Returns the GPU indices of the objects of `part`. There are none if `part` is from another
    /// scene and out of range in this one.
    pub fn find_gpu_objects(&self, part: Part) -> impl Iterator<Item = u32> {
        let source_range = self.parts.object_range(part);
        let first_split =
            self.split_objects.partition_point(|split| split.source_index < source_range.start);
        let end_split =
            self.split_objects.partition_point(|split| split.source_index < source_range.end);
        source_range
            .filter_map(|source_index| self.gpu_indices.get(source_index as usize).copied())
            .chain(self.split_objects[first_split..end_split].iter().map(|split| split.gpu_index))
    }

    pub fn overridden_objects(&self, object_set: ObjectSet) -> &[u32] {
        // A change of colour does not redraw the shadow maps, so it must not affect them.
        if object_set == ObjectSet::All { &self.overridden_objects } else { &self.changed_casters }
    }

    fn list_sorted_objects(&self, overrides: impl Iterator<Item = PartOverride>) -> Vec<u32> {
        let mut objects =
            Vec::from_iter(overrides.flat_map(|applied| self.find_gpu_objects(applied.part)));
        objects.sort_unstable();
        objects
    }

    /// Updates the buffer `color_overrides` to `overrides`. Returns whether the hidden, isolated
    /// or moved parts have changed.
    pub fn apply_overrides(
        &mut self,
        gpu: &Gpu,
        color_overrides: &wgpu::Buffer,
        overrides: &[PartOverride],
    ) -> bool {
        if self.applied == overrides {
            return false;
        }
        if let Some(dirty_range) = self.update_color_overrides(overrides) {
            gpu.write_buffer(
                color_overrides,
                dirty_range.start,
                &self.color_overrides[dirty_range],
            );
        }
        let has_changed_geometry =
            !get_geometry_overrides(&self.applied).eq(get_geometry_overrides(overrides));
        self.applied = overrides.to_vec();
        self.overridden_objects = self.list_sorted_objects(overrides.iter().copied());
        self.changed_casters = self.list_sorted_objects(get_geometry_overrides(overrides));
        has_changed_geometry
    }

    /// Resets the objects of the applied overrides, and then sets those of `overrides`. Returns the
    /// range that contains all those objects, if there are any.
    fn update_color_overrides(&mut self, overrides: &[PartOverride]) -> Option<Range<usize>> {
        let mut colors = std::mem::take(&mut self.color_overrides);
        colors.resize(self.object_count, ColorOverride::NONE);
        let resets = self.applied.iter().map(|applied| PartOverride::new(applied.part));
        let mut start = usize::MAX;
        let mut end = 0;
        for part_override in resets.chain(overrides.iter().copied()) {
            let color = part_override.pack();
            for gpu_index in self.find_gpu_objects(part_override.part) {
                let index = gpu_index as usize;
                colors[index] = color;
                start = start.min(index);
                end = end.max(index + 1);
            }
        }
        self.color_overrides = colors;
        (start < end).then_some(start..end)
    }
}

/// Returns the overrides that hide, isolate or move a part, without their colours.
fn get_geometry_overrides(overrides: &[PartOverride]) -> impl Iterator<Item = PartOverride> {
    overrides
        .iter()
        .filter(|part_override| part_override.affects_geometry())
        .map(|&part_override| PartOverride { color_override: None, ..part_override })
}
