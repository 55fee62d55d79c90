//! The instances, labels and part overrides that an application recorded for one frame.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cave_geometry::{Aabb, Plane, Similarity};
use glam::{DVec3, Vec3};

use super::color_override::ColorOverride;
use super::prop::Shape;
use super::shape_library::ShapeLibrary;
use crate::model::Part;

/// The maximum number of characters in one frame's labels. Each label counts as one more character.
pub const MAX_LABEL_CHARACTERS: usize = 100_000;

/// One mesh of a prop, in the layout that `shaders/app_instances.wgsl` reads.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct PackedInstance {
    /// The position relative to [`DrawList::origin`].
    pub position: Vec3,
    /// The colour that replaces the mesh's own.
    pub color_override: ColorOverride,
    /// The rotation quaternion, as x, y, z and w.
    pub rotation: [f32; 4],
    /// The scale along each axis of the mesh. It is never negative.
    pub scale: Vec3,
    /// The index of the mesh in the shape library.
    pub mesh: u32,
}

/// Text that is drawn just above a point, facing the viewer.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    /// The anchor point, in scene coordinates.
    pub position: DVec3,
    /// The text to draw.
    pub text: String,
}

/// The changes to the colour and visibility of one part of the scene.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PartOverride {
    /// The part that is changed.
    pub part: Part,
    /// The colour that replaces the part's own.
    pub color_override: Option<ColorOverride>,
    /// Whether the part is hidden.
    pub is_hidden: bool,
    /// Whether the part stays visible while [`DrawList::isolates_parts`] is set.
    pub is_isolated: bool,
    /// Whether the part has an entry in [`DrawList::part_transforms`].
    pub is_moved: bool,
}

impl PartOverride {
    /// Returns an override that leaves `part` unchanged.
    pub fn new(part: Part) -> Self {
        Self { part, color_override: None, is_hidden: false, is_isolated: false, is_moved: false }
    }

    /// Returns whether the override can change which geometry is drawn, and not only its colour.
    pub fn affects_geometry(&self) -> bool {
        self.is_hidden || self.is_isolated || self.is_moved
    }

    /// Packs the colour and the flags into the value that shaders read.
    pub fn pack(&self) -> ColorOverride {
        let mut packed = self.color_override.unwrap_or(ColorOverride::NONE);
        if self.is_hidden {
            packed.flags |= ColorOverride::HIDDEN_FLAG;
        }
        if self.is_isolated {
            packed.flags |= ColorOverride::ISOLATED_FLAG;
        }
        if self.is_moved {
            packed.flags |= ColorOverride::MOVED_FLAG;
        }
        packed
    }

    fn merge(&mut self, later: &Self) {
        self.color_override = later.color_override.or(self.color_override);
        self.is_hidden |= later.is_hidden;
        self.is_isolated |= later.is_isolated;
        self.is_moved |= later.is_moved;
    }
}

/// The displacement of one part of the scene.
#[derive(Clone, Copy, Debug)]
pub struct PartTransform {
    /// The part that is moved.
    pub part: Part,
    /// The transform in scene coordinates, which is applied after the part's own.
    pub transform: Similarity,
}

/// A prop that has an id, and that rays can therefore hit.
#[derive(Clone, Copy, Debug)]
pub struct PickTarget<'a> {
    /// The id that the application gave the prop.
    pub id: usize,
    /// The shape of the prop.
    pub shape: Shape,
    /// The bounding box of the shape, before `instance` is applied.
    pub bounds: &'a Aabb,
    /// The position, rotation and scale of the prop.
    pub instance: &'a PackedInstance,
}

#[derive(Clone, Copy)]
pub(super) struct PickableProp {
    pub id: usize,
    pub shape: Shape,
    /// The index of the prop's first mesh in [`DrawList::instances`].
    pub first_instance: usize,
}

/// The reason that a draw list omits something that the application drew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DrawListError {
    /// The props and lines have more meshes than `App::MAX_OBJECTS`.
    #[error("props and lines beyond {capacity} objects are not drawn; raise `MAX_OBJECTS`")]
    TooManyInstances {
        /// The value of `App::MAX_OBJECTS`.
        capacity: usize,
    },
    /// A prop refers to a model that the application does not have.
    #[error("`Shape::{shape:?}` is not drawn: its index is out of range for `models`")]
    UnknownShape {
        /// The shape of the prop.
        shape: Shape,
    },
    /// The labels exceed [`MAX_LABEL_CHARACTERS`].
    #[error("labels beyond {MAX_LABEL_CHARACTERS} characters are not drawn")]
    TooManyLabelCharacters,
}

/// An application's changes to one frame. The default value leaves the scene unchanged.
/// [`DrawList::record`] fills it.
#[derive(Clone, Default)]
pub struct DrawList {
    /// The sRGB colour that replaces the sky or the configured background.
    pub background: Option<[u8; 3]>,
    /// The position that labels face, in scene coordinates.
    pub head_position: DVec3,
    /// The scene position that `instances` are relative to. It is near the viewer, so that `f32`
    /// is precise enough for a scene in map coordinates.
    pub origin: DVec3,
    /// One instance for each mesh of each prop.
    pub instances: Vec<PackedInstance>,
    /// The labels, in the order in which they were added.
    pub labels: Vec<Label>,
    /// Sorted by part, with at most one entry for each part.
    pub part_overrides: Vec<PartOverride>,
    /// Sorted by part, with at most one entry for each part.
    pub part_transforms: Vec<PartTransform>,
    /// Whether every part is hidden unless its override has `is_isolated` set.
    pub isolates_parts: bool,
    /// The plane on whose positive side the scene is clipped away. Its normal has unit length.
    pub clip_plane: Option<Plane>,
    /// The last error that occurred during recording.
    pub error: Option<DrawListError>,
    pub(super) shape_library: Option<Arc<ShapeLibrary>>,
    pub(super) pickable_props: Vec<PickableProp>,
}

impl DrawList {
    /// Removes everything that was recorded, but keeps the allocations.
    pub(super) fn clear(&mut self) {
        self.background = None;
        self.instances.clear();
        self.labels.clear();
        self.part_overrides.clear();
        self.part_transforms.clear();
        self.isolates_parts = false;
        self.clip_plane = None;
        self.error = None;
        self.pickable_props.clear();
    }

    /// Sorts the overrides and transforms by part, and merges those of the same part. Of two
    /// colours or two transforms, the later one applies.
    pub(super) fn merge_part_entries(&mut self) {
        self.part_overrides.sort_by_key(|entry| entry.part);
        merge_adjacent_entries(&mut self.part_overrides, |entry| entry.part, PartOverride::merge);
        self.part_transforms.sort_by_key(|entry| entry.part);
        merge_adjacent_entries(
            &mut self.part_transforms,
            |entry| entry.part,
            |earlier, later| *earlier = *later,
        );
    }

    /// Returns the override of `part`, or `None` if the part is not drawn.
    pub fn visible_part_override(&self, part: Part) -> Option<PartOverride> {
        let part_override =
            match self.part_overrides.binary_search_by_key(&part, |entry| entry.part) {
                Ok(index) => self.part_overrides[index],
                Err(_) => PartOverride::new(part),
            };
        let is_excluded_by_isolation = self.isolates_parts && !part_override.is_isolated;
        if part_override.is_hidden || is_excluded_by_isolation {
            return None;
        }
        Some(part_override)
    }

    /// Returns the props that rays can hit.
    pub fn pick_targets(&self) -> impl Iterator<Item = PickTarget<'_>> {
        self.pickable_props.iter().filter_map(|prop| {
            let shape_meshes = self.shape_library.as_ref()?.find_shape(prop.shape)?;
            Some(PickTarget {
                id: prop.id,
                shape: prop.shape,
                bounds: &shape_meshes.bounds,
                instance: self.instances.get(prop.first_instance)?,
            })
        })
    }
}

/// Replaces each sequence of entries that have the same part with one entry, by calling
/// `merge(earlier, later)`.
fn merge_adjacent_entries<T: Copy>(
    entries: &mut Vec<T>,
    get_part: impl Fn(&T) -> Part,
    merge: impl Fn(&mut T, &T),
) {
    let mut merged_count = 0;
    for index in 0..entries.len() {
        let entry = entries[index];
        if merged_count > 0 && get_part(&entries[merged_count - 1]) == get_part(&entry) {
            merge(&mut entries[merged_count - 1], &entry);
        } else {
            entries[merged_count] = entry;
            merged_count += 1;
        }
    }
    entries.truncate(merged_count);
}
