//! Groups objects into parts: the units that users pick, hide and move.
//!
//! A part is a node or group of the model file. It consists of one object for each of its materials.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Identifies one part of the room's scene. It is valid on every node until the scene changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part(
    /// The index of the part's first object.
    u32,
);

/// Consecutive parts that have the same name and the same number of objects.
#[derive(Clone, Serialize, Deserialize)]
struct PartRange {
    objects: Range<u32>,
    objects_per_part: u32,
    /// The byte range of the name in [`PartTable::names`].
    name_range: Range<usize>,
}

/// Maps objects to parts, and parts to names. An object that is not listed is an unnamed part by
/// itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PartTable {
    /// Sorted by object index, and not overlapping.
    ranges: Vec<PartRange>,
    /// All names, concatenated.
    names: String,
}

impl PartTable {
    /// Lists `part_count` consecutive parts called `name`. `first_object` must follow every object
    /// that is already listed.
    pub(crate) fn push_parts(
        &mut self,
        first_object: usize,
        part_count: usize,
        objects_per_part: usize,
        name: &str,
    ) {
        let object_count = part_count * objects_per_part;
        let is_implied = objects_per_part == 1 && name.is_empty();
        if object_count == 0 || is_implied {
            return;
        }
        let name_start = self.names.len();
        self.names.push_str(name);
        self.ranges.push(PartRange {
            objects: first_object as u32..(first_object + object_count) as u32,
            objects_per_part: objects_per_part as u32,
            name_range: name_start..self.names.len(),
        });
    }

    /// Adds the parts of `other`, whose objects were appended after `object_offset` other objects.
    pub(super) fn append(&mut self, other: &Self, object_offset: usize) {
        for range in &other.ranges {
            let objects_per_part = range.objects_per_part as usize;
            self.push_parts(
                object_offset + range.objects.start as usize,
                range.objects.len() / objects_per_part,
                objects_per_part,
                other.range_name(range),
            );
        }
    }

    fn find_range(&self, object: u32) -> Option<&PartRange> {
        let index = self.ranges.partition_point(|range| range.objects.end <= object);
        self.ranges.get(index).filter(|range| range.objects.contains(&object))
    }

    fn range_name(&self, range: &PartRange) -> &str {
        &self.names[range.name_range.clone()]
    }

    /// Returns the part that contains the object with index `object`.
    pub fn find_part(&self, object: u32) -> Part {
        match self.find_range(object) {
            Some(range) => Part(object - (object - range.objects.start) % range.objects_per_part),
            None => Part(object),
        }
    }

    /// Returns the indices of a part's objects.
    pub fn object_range(&self, Part(first_object): Part) -> Range<u32> {
        let object_count = self.find_range(first_object).map_or(1, |range| range.objects_per_part);
        first_object..first_object.saturating_add(object_count)
    }

    /// Returns a part's name, or an empty string if it has none.
    pub fn part_name(&self, Part(first_object): Part) -> &str {
        self.find_range(first_object).map_or("", |range| self.range_name(range))
    }

    /// Returns the parts of `other` that have the names of `parts`, in the same order. Parts that
    /// share a name are matched by their order, but only if both tables have equally many of them.
    pub fn match_parts_by_name(&self, parts: &[Part], other: &Self) -> Vec<Part> {
        let mut namesakes: BTreeMap<&str, [Vec<Part>; 2]> =
            parts.iter().map(|&part| (self.part_name(part), Default::default())).collect();
        for (table_index, table) in [self, other].into_iter().enumerate() {
            for (part, name) in table.named_parts() {
                if let Some(lists) = namesakes.get_mut(name) {
                    lists[table_index].push(part);
                }
            }
        }
        let find_match = |part: &Part| {
            let [own_parts, other_parts] = &namesakes[self.part_name(*part)];
            let index = own_parts.binary_search(part).ok()?;
            (own_parts.len() == other_parts.len()).then(|| other_parts[index])
        };
        parts.iter().filter_map(find_match).collect()
    }

    /// Returns every part that has a name, together with that name, in the order of their objects.
    pub fn named_parts(&self) -> impl Iterator<Item = (Part, &str)> {
        self.ranges.iter().filter(|range| !range.name_range.is_empty()).flat_map(|range| {
            let first_objects = range.objects.clone().step_by(range.objects_per_part as usize);
            first_objects.map(|first_object| (Part(first_object), self.range_name(range)))
        })
    }
}
