//! [`Drawing`], the interface through which an application records a [`DrawList`].

use std::sync::Arc;

use cave_geometry::{Plane, Pose, Similarity};
use glam::{DQuat, DVec3};

use super::color_override::ColorOverride;
use super::draw_list::{
    DrawList, DrawListError, Label, MAX_LABEL_CHARACTERS, PackedInstance, PartOverride,
    PartTransform, PickableProp,
};
use super::prop::{Prop, Shape};
use super::shape_library::ShapeLibrary;
use crate::model::Part;

/// The state of the frame that is drawn. Positions are in scene coordinates.
#[derive(Clone, Copy, Debug, Default)]
pub struct DrawContext {
    /// The value of [`Drawing::time`].
    pub time: f64,
    /// The value of [`Drawing::head`].
    pub head: Pose,
    /// The value of [`Drawing::wand`].
    pub wand: Pose,
    /// The value of [`Drawing::scale`].
    pub scale: f64,
    /// The value of [`DrawList::origin`].
    pub origin: DVec3,
}

/// Records what an application draws in one frame. Each frame starts as the room's scene,
/// unchanged. Positions are in scene coordinates: metres, with Y up.
#[derive(Clone, Default)]
pub struct Drawing {
    /// The time on the room's clock, in seconds.
    pub time: f64,
    /// The pose between the viewer's eyes. The viewer looks along its -Z.
    pub head: Pose,
    /// The pose of the wand's tip, which points along its -Z. Without a tracked wand, it is an
    /// estimate of the viewer's hand.
    pub wand: Pose,
    /// The number of scene metres that one metre of the room spans.
    pub scale: f64,
    /// An sRGB colour that replaces the sky or the configured background.
    pub background: Option<[u8; 3]>,
    list: DrawList,
    instance_capacity: usize,
    label_character_count: usize,
}

impl DrawList {
    /// Replaces the list with what `draw` records, reusing its allocations, and returns the result
    /// of `draw`. [`Self::error`] then tells whether anything was omitted.
    ///
    /// If `draw` unwinds, the list is left empty. To keep what was recorded before a panic, catch
    /// it inside `draw`.
    pub fn record<R>(
        &mut self,
        shape_library: &Arc<ShapeLibrary>,
        context: DrawContext,
        draw: impl FnOnce(&mut Drawing) -> R,
    ) -> R {
        self.clear();
        self.origin = context.origin;
        self.shape_library = Some(Arc::clone(shape_library));
        let mut drawing = Drawing {
            time: context.time,
            head: context.head,
            wand: context.wand,
            scale: context.scale,
            background: None,
            list: std::mem::take(self),
            instance_capacity: shape_library.instance_capacity(),
            label_character_count: 0,
        };
        let result = draw(&mut drawing);
        *self = drawing.list;
        self.background = drawing.background;
        self.head_position = drawing.head.position;
        self.merge_part_entries();
        result
    }
}

impl Drawing {
    /// Draws `prop`.
    #[inline]
    pub fn add(&mut self, prop: Prop) {
        let instance = PackedInstance {
            position: (prop.position - self.list.origin).as_vec3(),
            color_override: prop.color.map_or(ColorOverride::NONE, ColorOverride::new),
            rotation: prop.rotation.as_quat().into(),
            scale: prop.scale.as_vec3().abs(),
            mesh: prop.shape.library_index() as u32,
        };
        if matches!(prop.shape, Shape::Model(_)) || prop.id.is_some() {
            self.add_shape_meshes(prop.shape, prop.id, instance);
        } else if self.list.instances.len() < self.instance_capacity {
            // Fast path for large numbers of props: a built-in shape is a single mesh.
            self.list.instances.push(instance);
        } else {
            self.report_full_list();
        }
    }

    /// Adds a copy of `instance` for each mesh of `shape`.
    fn add_shape_meshes(&mut self, shape: Shape, id: Option<usize>, instance: PackedInstance) {
        let library = self.list.shape_library.as_ref();
        let Some(shape_meshes) = library.and_then(|library| library.find_shape(shape)) else {
            self.list.error = Some(DrawListError::UnknownShape { shape });
            return;
        };
        let meshes = shape_meshes.meshes.clone();
        let first_instance = self.list.instances.len();
        if first_instance + meshes.len() > self.instance_capacity {
            self.report_full_list();
            return;
        }
        if let Some(id) = id {
            self.list.pickable_props.push(PickableProp { id, shape, first_instance });
        }
        self.list.instances.extend(meshes.map(|mesh| PackedInstance { mesh, ..instance }));
    }

    #[inline]
    fn report_full_list(&mut self) {
        self.list.error =
            Some(DrawListError::TooManyInstances { capacity: self.instance_capacity });
    }

    /// Draws an unlit line from `start` to `end`, `width` metres thick, in the sRGB colour `color`.
    pub fn line(&mut self, start: DVec3, end: DVec3, width: f64, color: [u8; 3]) {
        let (direction, length) = (end - start).normalize_and_length();
        let rod = Shape::Rod
            .at(start.midpoint(end))
            .turn(DQuat::from_rotation_arc(DVec3::Y, direction))
            .stretch(DVec3::new(width, length, width))
            .color(color);
        self.add(rod);
    }

    /// Draws `text` just above `position`. It faces the viewer, and has the same angular size at
    /// any distance.
    pub fn label(&mut self, position: DVec3, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.label_character_count += text.chars().count() + 1;
        if self.label_character_count <= MAX_LABEL_CHARACTERS {
            self.list.labels.push(Label { position, text: text.into() });
        } else {
            self.list.error = Some(DrawListError::TooManyLabelCharacters);
        }
    }

    /// Hides one part of the scene.
    pub fn hide(&mut self, part: Part) {
        self.list.part_overrides.push(PartOverride { is_hidden: true, ..PartOverride::new(part) });
    }

    /// Hides all of the scene except `parts`, which may be empty.
    pub fn isolate(&mut self, parts: impl IntoIterator<Item = Part>) {
        self.list.isolates_parts = true;
        for part in parts {
            let part_override = PartOverride { is_isolated: true, ..PartOverride::new(part) };
            self.list.part_overrides.push(part_override);
        }
    }

    /// Replaces the colour of one part of the scene with the sRGB colour `color`.
    pub fn color(&mut self, part: Part, color: [u8; 3]) {
        let color_override = Some(ColorOverride::new(color));
        self.list.part_overrides.push(PartOverride { color_override, ..PartOverride::new(part) });
    }

    /// Draws one part of the scene displaced by `transform`, which is in scene coordinates.
    pub fn shift(&mut self, part: Part, transform: impl Into<Similarity>) {
        self.list.part_overrides.push(PartOverride { is_moved: true, ..PartOverride::new(part) });
        self.list.part_transforms.push(PartTransform { part, transform: transform.into() });
    }

    /// Clips away the scene on the side that the normal of `plane` points to. Props are not clipped.
    pub fn cut(&mut self, plane: Plane) {
        let (normal, length) = plane.normal.normalize_and_length();
        let offset = plane.offset / length;
        self.list.clip_plane = offset.is_finite().then_some(Plane { normal, offset });
    }

    /// Returns the number of objects that the props and lines drawn so far count as.
    pub fn objects(&self) -> usize {
        self.list.instances.len()
    }
}
