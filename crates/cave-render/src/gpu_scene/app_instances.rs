//! The application's draw list on the GPU: its instances, its moved parts, its part overrides and
//! its clip plane. Instances and moved parts become objects at the end of the object table.

use std::ops::Range;

use cave_geometry::{Plane, Pose, Similarity};
use cave_scene::{DrawList, PackedInstance, PartTransform, RenderScene, ShapeRanges};
use glam::{DVec3, Vec3};
use wgpu::BufferUsages;

use super::page_index::ObjectSet;
use super::part_overrides::PartOverrides;
use super::table_buffers::TableBuffers;
use super::transparent_object::{DrawnObject, TransparentObject};
use crate::error::RenderError;
use crate::gpu::{ComputePipelineBuilder, Gpu, declare_bind_group};
use crate::shader_types::{OverrideUniform, VisibilityMode, WORKGROUP_SIZE, encode_plane};
use crate::shaders;

/// Marks `PackedInstance::mesh` as the index of an object to copy; see `app_instances.wgsl`.
const COPY_FLAG: u32 = 1 << 31;

declare_bind_group! {
    struct AppInstanceBindings in COMPUTE {
        0 => overrides: UniformBuffer,
        1 => packed_instances: ReadOnlyBuffer,
        2 => objects: ReadWriteBuffer,
        3 => color_overrides: ReadWriteBuffer,
    }
}

pub(super) struct AppInstances {
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    packed_instances: wgpu::Buffer,
    shape_ranges: ShapeRanges,
    /// The scene's origin in the draw list's coordinates. It is subtracted from all positions.
    scene_origin: DVec3,
    part_overrides: PartOverrides,
    /// The entries of the object table that the current draw list uses.
    object_range: Range<u32>,
    /// Relative to `scene_origin`.
    clip_plane: Option<Plane>,
    isolates_parts: bool,
    /// The indices of the transparent objects that have a `moved_copy`.
    moved_transparent_objects: Vec<usize>,
    /// The index of each moved object, and its transform relative to `scene_origin`.
    moved_objects: Vec<(u32, Similarity)>,
    has_logged_overflow: bool,
}

impl AppInstances {
    pub fn new(
        gpu: &Gpu,
        tables: &TableBuffers,
        scene: &RenderScene,
        part_overrides: PartOverrides,
        first_object: u32,
    ) -> Result<Self, RenderError> {
        let packed_instances = gpu.create_buffer(
            "application instances",
            size_of::<PackedInstance>() * scene.shape_ranges.capacity.max(1),
            BufferUsages::STORAGE | BufferUsages::COPY_DST,
        )?;
        let layout = gpu.create_bind_group_layout::<AppInstanceBindings>();
        let bindings = AppInstanceBindings {
            overrides: &tables.overrides,
            packed_instances: &packed_instances,
            objects: &tables.objects,
            color_overrides: &tables.color_overrides,
        };
        let module = shaders::APP_INSTANCES.create_module(&gpu.device);
        let builder = ComputePipelineBuilder::new(gpu, module, &[&layout], Vec::new());
        Ok(Self {
            pipeline: builder.build(gpu, "expand_instances"),
            bind_group: gpu.create_bind_group(&layout, &bindings),
            packed_instances,
            shape_ranges: scene.shape_ranges.clone(),
            scene_origin: scene.origin,
            part_overrides,
            object_range: first_object..first_object,
            clip_plane: None,
            isolates_parts: false,
            moved_transparent_objects: Vec::new(),
            moved_objects: Vec::new(),
            has_logged_overflow: false,
        })
    }

    pub fn object_range(&self) -> Range<u32> {
        self.object_range.clone()
    }

    /// Returns the sorted indices of the objects of the parts that the draw list overrides.
    pub fn overridden_objects(&self, object_set: ObjectSet) -> &[u32] {
        self.part_overrides.overridden_objects(object_set)
    }

    pub fn moved_objects(&self) -> &[(u32, Similarity)] {
        &self.moved_objects
    }

    pub fn moved_transparent_objects(&self) -> &[usize] {
        &self.moved_transparent_objects
    }

    pub fn clip_plane(&self) -> Option<Plane> {
        self.clip_plane
    }

    pub fn casts_shadows(&self) -> bool {
        self.shape_ranges.casts_shadows
    }

    /// Uploads `draw_list`. Returns whether it changes which static geometry is drawn.
    pub fn upload_draw_list(
        &mut self,
        gpu: &Gpu,
        tables: &TableBuffers,
        transparent_objects: &mut [TransparentObject],
        draw_list: &DrawList,
    ) -> bool {
        let instance_count = draw_list.instances.len().min(self.shape_ranges.capacity);
        let copies = self.copy_moved_objects(transparent_objects, draw_list, instance_count);
        gpu.write_buffer(&self.packed_instances, 0, &draw_list.instances[..instance_count]);
        gpu.write_buffer(&self.packed_instances, instance_count, &copies);
        self.object_range.end = self.object_range.start + (instance_count + copies.len()) as u32;

        let clip_plane = draw_list
            .clip_plane
            .map(|plane| Plane { offset: plane.distance(self.scene_origin), ..plane });
        let uniform = OverrideUniform {
            clip_plane: encode_plane(clip_plane, DVec3::ZERO),
            app_origin: (draw_list.origin - self.scene_origin).as_vec3(),
            app_instance_count: self.object_range.len() as u32,
            first_app_object: self.object_range.start,
            first_app_mesh: self.shape_ranges.meshes.start as u32,
            padding: 0,
            visibility_mode: select_visibility_mode(draw_list) as u32,
        };
        gpu.write_buffer(&tables.overrides, 0, &[uniform]);

        let has_changed_parts = self.part_overrides.apply_overrides(
            gpu,
            &tables.color_overrides,
            &draw_list.part_overrides,
        );
        let has_changed_geometry = has_changed_parts
            || self.clip_plane != clip_plane
            || self.isolates_parts != draw_list.isolates_parts;
        self.clip_plane = clip_plane;
        self.isolates_parts = draw_list.isolates_parts;
        has_changed_geometry
    }

    /// Returns an instance for each object of the moved parts, and sets the `moved_copy` of the
    /// transparent ones. These instances follow the application's own `instance_count` instances.
    fn copy_moved_objects(
        &mut self,
        transparent_objects: &mut [TransparentObject],
        draw_list: &DrawList,
        instance_count: usize,
    ) -> Vec<PackedInstance> {
        for index in self.moved_transparent_objects.drain(..) {
            transparent_objects[index].moved_copy = None;
        }
        self.moved_objects.clear();
        let origin = self.scene_origin;
        let mut copies = Vec::new();
        let moves = draw_list.part_transforms.iter().filter(|moved| moved.transform.scale > 0.0);
        for PartTransform { part, transform } in moves {
            let rotation = transform.pose.rotation;
            let translation = transform.transform_point(origin) - origin;
            let movement =
                Similarity { pose: Pose { position: translation, rotation }, ..*transform };
            let instance = PackedInstance {
                position: (translation - (draw_list.origin - origin)).as_vec3(),
                rotation: rotation.as_quat().into(),
                scale: Vec3::splat(transform.scale as f32),
                ..PackedInstance::default()
            };
            for object_index in self.part_overrides.find_gpu_objects(*part) {
                let instance_index = instance_count + copies.len();
                if instance_index == self.shape_ranges.capacity {
                    if !self.has_logged_overflow {
                        self.has_logged_overflow = true;
                        tracing::warn!(
                            "moved parts exceed the limit of {instance_index} objects, and the \
                            excess is not drawn; raise `MAX_OBJECTS`"
                        );
                    }
                    return copies;
                }
                let search_result = transparent_objects
                    .binary_search_by_key(&object_index, |object| object.object_index);
                if let Ok(index) = search_result {
                    let original = &mut transparent_objects[index];
                    original.moved_copy = Some(DrawnObject {
                        object_index: self.object_range.start + instance_index as u32,
                        world_bounds: original.world_bounds.transformed(&movement.to_affine()),
                    });
                    self.moved_transparent_objects.push(index);
                }
                self.moved_objects.push((object_index, movement));
                copies.push(PackedInstance { mesh: COPY_FLAG | object_index, ..instance });
            }
        }
        copies
    }

    /// Records the compute pass that writes the instances into the object table.
    pub fn expand_instances(&self, encoder: &mut wgpu::CommandEncoder) {
        if self.object_range.is_empty() {
            return;
        }
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some("application instances"),
            timestamp_writes: None,
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups((self.object_range.len() as u32).div_ceil(WORKGROUP_SIZE), 1, 1);
    }
}

fn select_visibility_mode(draw_list: &DrawList) -> VisibilityMode {
    if draw_list.isolates_parts {
        VisibilityMode::Isolate
    } else if draw_list.part_overrides.is_empty() {
        VisibilityMode::ShowAll
    } else {
        VisibilityMode::ApplyFlags
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::assert_bindings_match;

    #[test]
    fn bindings_match_wgsl() {
        assert_bindings_match::<AppInstanceBindings>(&shaders::APP_INSTANCES, 0);
    }
}
